/*
 * The responder's CPU time for one recorded exchange, against the symmetric work that no server can
 * avoid. Prints one line of microseconds per round: unbatched, in batches, and that floor.
 * With an argument it times the floor alone, for less long.
 */
#include "bench.h"

#include <sodium.h>

enum { ROUNDS = 101, BATCH = 32 };
enum { FLOOR_ROUNDS = 41, FLOOR_OPENED_BYTES = 1105, FLOOR_SEALED_BYTES = 100 };

static const uint8_t SEED[MCTINY_SEED_BYTES];
static struct mctiny_server_key server_key;
static struct mctiny_identity identity;
static struct mctiny_responder *responder;
static struct mctiny_response response;
static struct mctiny_datagram queries[MCTINY_STEPS];

static void respond(const struct mctiny_datagram *query)
{
    mctiny_respond(&response, responder, &identity, 1, query->bytes, query->length);
    require(response.length > 0, "a query");
}

static void record_exchange(void)
{
    static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
    const struct mctiny_client_options options = {MCTINY_MODE_MCELIECE, 1, 1};
    struct mctiny_client *client = allocate(mctiny_client_bytes());
    struct mctiny_event event;
    require(mctiny_client_start(client, &server_key, &options, SEED) == MCTINY_OK, "the client");
    make_public_key(public_key);
    mctiny_client_set_public_key(client, public_key);
    for (size_t i = 0; i < MCTINY_STEPS; i++) {
        require(mctiny_client_next_query(&queries[i], &event, client, i), "a step");
        respond(&queries[i]);
        require(mctiny_client_receive(&event, client, response.reply, response.length, 0, i),
                "a reply");
    }
    free(client);
}

static unsigned long time_responder(size_t batch)
{
    uint64_t start = microseconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < MCTINY_STEPS; i++) {
        respond(&queries[i]);
        if ((i + 1) % batch == 0 || i + 1 == MCTINY_STEPS) {
            mctiny_responder_forget(responder);
        }
    }
    return microseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static unsigned long time_floor(void)
{
    static const uint8_t nonce[crypto_secretbox_NONCEBYTES];
    static uint8_t message[FLOOR_OPENED_BYTES];
    static uint8_t query[crypto_secretbox_MACBYTES + FLOOR_OPENED_BYTES];
    static uint8_t reply[crypto_secretbox_MACBYTES + FLOOR_SEALED_BYTES];
    crypto_secretbox_easy(query, message, sizeof message, nonce, SEED);

    uint64_t start = microseconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < MCTINY_STEPS; i++) {
        require(crypto_secretbox_open_easy(message, query, sizeof query, nonce, SEED) == 0,
                "opening");
        crypto_secretbox_easy(reply, message, FLOOR_SEALED_BYTES, nonce, SEED);
    }
    return microseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv)
{
    (void)argv;
    require(mctiny_init() == MCTINY_OK, "mctiny_init");
    if (argc > 1) {
        for (int round = 0; round < FLOOR_ROUNDS; round++) {
            printf("%lu\n", time_floor());
        }
        return EXIT_SUCCESS;
    }
    responder = start_responder(&server_key, &identity);
    record_exchange();
    for (int round = 0; round < ROUNDS; round++) {
        unsigned long unbatched = time_responder(1);
        unsigned long batched = time_responder(BATCH);
        printf("%lu %lu %lu\n", unbatched, batched, time_floor());
    }
    return EXIT_SUCCESS;
}
