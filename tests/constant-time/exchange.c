/*
 * constant-time KERNEL [control] < KEYS, under Valgrind.
 *
 * Runs both ends of exchanges, tickets, requests, downloads and streams with every seed and secret
 * key marked undefined, so that Valgrind reports any branch or address that depends on one. This
 * file declassifies only what is sent in clear, and prints how often each outcome came about. With
 * "control" it branches on derived secrets instead, to show that the marks reach them.
 */
#include "core/handshake/responder.h"
#include "core/keys/identity.h"
#include "core/session/session.h"
#include "crypto/secrets.h"
#include "harness.h"
#include "links.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Without Valgrind's header the linter can still read this file, but main() would refuse to run. */
#ifndef MCTINY_VALGRIND
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_COUNT_ERRORS 0U
#define VALGRIND_MAKE_MEM_UNDEFINED(memory, bytes) 0
#endif

#define CLASSIFY(memory, bytes) ((void)VALGRIND_MAKE_MEM_UNDEFINED(memory, bytes))

/* A server forgets between batches, and must then recover the exchange from its cookie. */
enum { BATCH = 64 };

static struct {
    uint8_t public_file[MCTINY_PUBLIC_FILE_BYTES];
    struct secret_file secret_file;
    uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
} keys;

static uint8_t *one_time_secret_key;
static struct mctiny_server_key server_key;
static struct mctiny_client_key client_key;
static struct mctiny_identity identity;
static struct mctiny_ring ring;
static struct mctiny_responder responder;
static struct mctiny_response response;
static struct mctiny_session session;
static struct mctiny_client *client;
static uint32_t outcomes[MCTINY_OUTCOMES];
static uint64_t now;
static bool is_control;

_Noreturn void fail(const char *condition)
{
    fprintf(stderr, "this does not hold: %s\n", condition);
    exit(1);
}

__attribute__((noinline)) void leak(const char *name, const uint8_t *secret)
{
    if (is_control) {
        unsigned before = VALGRIND_COUNT_ERRORS;
        if (secret[0] & 1) {
            fflush(stdout);
        }
        printf("%s: %s\n", name, VALGRIND_COUNT_ERRORS > before ? "caught" : "missed");
    }
}

const uint8_t *secret_seed(void)
{
    static uint8_t seed[SEED_BYTES];
    static uint8_t count;
    memset(seed, ++count, sizeof seed);
    CLASSIFY(seed, sizeof seed);
    return seed;
}

static void load_keys(void)
{
    struct secret_file *file = &keys.secret_file;
    size_t secret_key_bytes = mctiny_one_time_secret_key_bytes();
    one_time_secret_key = malloc(secret_key_bytes);
    CHECK(fread(&keys, sizeof keys, 1, stdin) == 1);
    CHECK(fread(one_time_secret_key, secret_key_bytes, 1, stdin) == 1);
    CLASSIFY(one_time_secret_key, secret_key_bytes);
    CLASSIFY(file->mceliece, sizeof file->mceliece);
    CLASSIFY(file->mlkem_seed, sizeof file->mlkem_seed);
    CLASSIFY(file->x25519, sizeof file->x25519);

    CHECK(!mctiny_read_server_key(&server_key, keys.public_file, sizeof keys.public_file));
    CHECK(!mctiny_read_identity(&identity, server_key.id, (const uint8_t *)file, sizeof *file));
    mctiny_new_cookie_key(ring.keys[0], secret_seed());
    ring.present = 1;
    CHECK(!mctiny_responder_start(&responder, &ring, false, secret_seed()));
}

static void make_client_key(void)
{
    char text[MCTINY_CLIENT_KEY_TEXT_BYTES];
    mctiny_generate_client_key(&client_key, secret_seed());
    mctiny_write_client_key(text, &client_key);
    CHECK(!mctiny_read_client_key(&client_key, (const uint8_t *)text, sizeof text - 1));
    leak("the client key's seed", client_key.seed);
}

static void rotate(void)
{
    memcpy(ring.keys[ring.latest + 1], ring.keys[ring.latest], MCTINY_COOKIE_KEY_BYTES);
    mctiny_ratchet_cookie_key(ring.keys[++ring.latest]);
    ring.present |= 1U << ring.latest;
    CHECK(!mctiny_responder_start(&responder, &ring, false, secret_seed()));
}

static void respond(const struct mctiny_datagram *query)
{
    DECLASSIFY(query->bytes, query->length);
    outcomes[mctiny_respond(&response, &responder, &identity, 1, query->bytes, query->length)]++;
    DECLASSIFY(response.reply, response.length);
}

/* In its authenticator, and then in its cookie, ciphertext or ticket. */
static void send_damaged_copies(const struct mctiny_datagram *query)
{
    const size_t places[] = {0, query->length - NONCE_BYTES - SESSION_COOKIE_BYTES};
    for (size_t i = 0; i < 2; i++) {
        struct mctiny_datagram damaged = *query;
        damaged.bytes[places[i]] ^= 1;
        respond(&damaged);
        CHECK(response.length == 0);
    }
}

static void exchange_packets(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], enum plan plan)
{
    enum mctiny_mode mode = plan == PLAN_MCELIECE ? MCTINY_MODE_MCELIECE : MCTINY_MODE_HYBRID;
    const struct mctiny_client_options options = {mode, .route_count = 1};
    CHECK(!mctiny_client_start(client, &server_key, &options, secret_seed()));
    CHECK(plan != PLAN_CLIENT_KEY || !mctiny_client_use_key(client, &client_key));
    mctiny_client_set_public_key(client, keys.public_key);
    while (!mctiny_client_ciphertext(ciphertext, client)) {
        struct mctiny_datagram query;
        struct mctiny_event event;
        CHECK(mctiny_client_next_query(&query, &event, client, now));
        if (event.step == BLOCKS / 2) {
            rotate();
        }
        if (event.step % BATCH == 0 || event.step >= FINAL_NUMBER) {
            mctiny_responder_forget(&responder);
            send_damaged_copies(&query);
        }
        respond(&query);
        now += MILLISECOND;
        CHECK(mctiny_client_receive(&event, client, response.reply, response.length, 0, now));
    }
    leak("S", responder.exchange.binding.transport_key);
    leak("e", (const uint8_t *)responder.exchange.error.at);
}

static void check_ticket(void)
{
    uint8_t ticket[MCTINY_CLIENT_TICKET_BYTES];
    uint8_t key[KEY_BYTES];
    uint8_t exported[2][KEY_BYTES];
    struct mctiny_peer peer;
    size_t length = mctiny_session_any_ticket(ticket, &session);
    /* The client sends it in clear. */
    DECLASSIFY(ticket, length);
    CHECK(!mctiny_open_ticket(key, &peer, &ring, ticket, length, false));
    CHECK(!mctiny_export_key(exported[0], KEY_BYTES, &peer, ticket, 1));
    CHECK(!mctiny_export_key(exported[1], KEY_BYTES, &session.keys.peer, ticket, 1));
    CHECK(mct_equal(key, session.keys.key, KEY_BYTES));
    CHECK(mct_equal(exported[0], exported[1], KEY_BYTES));
    mctiny_prove(exported[0], &session.keys.peer, ticket, length);
    CHECK(mctiny_verify(exported[0], HASH_BYTES, &peer, ticket, length));
    CHECK(mct_session_tag(&peer) == mct_session_tag(&session.keys.peer));
    leak("the client's key", session.keys.key);
    leak("the ticket's key", key);
    ticket[length / 2] ^= 1;
    CHECK(mctiny_open_ticket(key, &peer, &ring, ticket, length, false) == MCTINY_TICKET_INVALID);
}

static void check_request(void)
{
    struct mctiny_request *request = &response.request;
    struct mctiny_datagram query;
    struct mctiny_reply reply;
    const uint8_t *payload = secret_seed();
    uint32_t slot = 0;
    CHECK(!mctiny_session_submit(&slot, &session, payload, SEED_BYTES));
    now += 1000 * MILLISECOND;
    CHECK(mctiny_session_next_query(&query, &session, now));
    send_damaged_copies(&query);
    respond(&query);
    leak("the payload", request->payload);
    size_t length =
        mctiny_answer_request(query.bytes, request, MCTINY_OK, request->payload, request->length);
    DECLASSIFY(query.bytes, length);
    CHECK(mctiny_session_receive(&reply, &session, query.bytes, length, 0, now + MILLISECOND));
    CHECK(reply.length == SEED_BYTES && mct_equal(reply.payload, payload, SEED_BYTES));
}

static void check_ping(void)
{
    struct mctiny_datagram query;
    struct mctiny_reply reply;
    now += 1000 * MILLISECOND;
    mctiny_session_ping(&session);
    CHECK(mctiny_session_next_query(&query, &session, now));
    respond(&query);
    CHECK(!mctiny_session_receive(&reply, &session, response.reply, response.length, 0, now));
    CHECK(!session.ping.request.active);
}

static void save_and_resume(void)
{
    const struct mctiny_client_options options = {session.keys.peer.mode, 1, 0};
    const struct mctiny_caller caller = session.keys.caller;
    struct mctiny_session_dates dates = {0};
    uint8_t saved[MCTINY_SAVED_SESSION_BYTES];
    mctiny_session_save(saved, &session, server_key.fingerprint, &dates);
    /* It is stored where others may read it. */
    DECLASSIFY(saved, sizeof saved);
    CHECK(mctiny_session_resume(&session, &dates, saved, sizeof saved, server_key.fingerprint,
                                caller.has_key ? &client_key : NULL, &options, secret_seed()));
}

static void run(enum plan plan)
{
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    uint8_t decapsulated[KEY_BYTES];
    exchange_packets(ciphertext, plan);
    mctiny_decapsulate(decapsulated, ciphertext, one_time_secret_key);
    CHECK(!mctiny_client_finish(&session, client, decapsulated));
    check_ticket();
    /* The second has a ratcheted key, and in McEliece mode another type of ticket. */
    check_request();
    check_request();
    check_ping();
    check_download(&session, &responder, &identity, now);
    save_and_resume();
    struct ticket_keys ticket_keys = {.ring = ring, .identity_count = 1};
    memcpy(ticket_keys.fingerprints[0], identity.fingerprint, HASH_BYTES);
    check_stream(&session, &ticket_keys);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2 && RUNNING_ON_VALGRIND);
    is_control = argc > 2;
    limit_cpu_to(argv[1]);
    CHECK(!mctiny_init() && strcmp(mct_kernel_name(), argv[1]) == 0);
    client = malloc(mctiny_client_bytes());
    load_keys();
    make_client_key();
    check_handover(&identity);
    run(PLAN_CLIENT_KEY);
    if (!is_control) {
        run(PLAN_HYBRID);
        run(PLAN_MCELIECE);
        for (size_t i = 0; i < MCTINY_OUTCOMES; i++) {
            printf("%u\n", outcomes[i]);
        }
    }
    return 0;
}
