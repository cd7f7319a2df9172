/*
 * One hybrid exchange with libmctiny, over UDP:
 *
 *   cc client.c $(pkg-config --cflags --libs mctiny) -o client
 *   ./client PUBLIC_KEY_FILE ADDRESS PORT
 *
 * It prints the ticket, and a key exported for the label "example". A real program would use that
 * key, and never print it.
 */
#include <mctiny.h>

#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { TIMEOUT_US = 30 * 1000 * 1000 };

static void require(bool condition, const char *problem)
{
    if (!condition) {
        fprintf(stderr, "client: %s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static void check(enum mctiny_status status)
{
    require(status == MCTINY_OK, mctiny_status_text(status));
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    require(memory != NULL, "out of memory");
    return memory;
}

static uint64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void print_hex(const char *name, const uint8_t *bytes, size_t length)
{
    printf("%s ", name);
    for (size_t i = 0; i < length; i++) {
        printf("%02x", bytes[i]);
    }
    printf("\n");
}

static void read_key(struct mctiny_server_key *key, const char *path)
{
    static uint8_t text[MCTINY_MAX_KEY_TEXT_BYTES];
    FILE *file = fopen(path, "rb");
    require(file != NULL, "cannot open the key file");
    const size_t length = fread(text, 1, sizeof text, file);
    fclose(file);
    check(mctiny_read_server_key(key, text, length));
}

static int connect_udp(const char *host, const char *port)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
    struct addrinfo *address = NULL;
    require(getaddrinfo(host, port, &hints, &address) == 0, "cannot find the address");
    const int udp = socket(address->ai_family, SOCK_DGRAM, 0);
    require(udp >= 0 && connect(udp, address->ai_addr, address->ai_addrlen) == 0, "no route");
    freeaddrinfo(address);
    return udp;
}

/* The library says what to send and when; this loop only carries datagrams. */
static void carry(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], struct mctiny_client *client,
                  int udp)
{
    const uint64_t give_up = now_us() + TIMEOUT_US;
    struct mctiny_datagram query;
    struct mctiny_event event;
    uint8_t reply[MCTINY_MAX_DATAGRAM_BYTES];

    while (!mctiny_client_ciphertext(ciphertext, client)) {
        const uint64_t now = now_us();
        require(now < give_up, "the server does not answer");
        while (mctiny_client_next_query(&query, &event, client, now)) {
            send(udp, query.bytes, query.length, 0); /* A failure is one more lost packet. */
        }

        const uint64_t deadline = mctiny_client_deadline(client);
        const uint64_t wake = deadline < give_up ? deadline : give_up;
        const int wait_ms = wake > now ? (int)((wake - now + 999) / 1000) : 0;
        poll(&(struct pollfd){.fd = udp, .events = POLLIN}, 1, wait_ms);

        const ssize_t length = recv(udp, reply, sizeof reply, MSG_DONTWAIT);
        if (length > 0) {
            mctiny_client_receive(&event, client, reply, (size_t)length, 0, now_us());
        }
    }
}

static void exchange(struct mctiny_session *session, const struct mctiny_server_key *key, int udp)
{
    static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
    uint8_t *secret_key = allocate(mctiny_one_time_secret_key_bytes());
    void *workspace = allocate(mctiny_keygen_workspace_bytes());
    struct mctiny_client *client = allocate(mctiny_client_bytes());
    const struct mctiny_client_options options = {.mode = MCTINY_MODE_HYBRID, .route_count = 1};
    uint8_t seeds[2][MCTINY_SEED_BYTES];
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    uint8_t decapsulated[MCTINY_KEY_BYTES];

    require(getentropy(seeds, sizeof seeds) == 0, "no random bytes");
    mctiny_generate_one_time_key(public_key, secret_key, workspace, seeds[0]);
    check(mctiny_client_start(client, key, &options, seeds[1]));
    mctiny_wipe(seeds, sizeof seeds);
    mctiny_client_set_public_key(client, public_key);

    carry(ciphertext, client, udp);

    mctiny_decapsulate(decapsulated, ciphertext, secret_key);
    mctiny_wipe(secret_key, mctiny_one_time_secret_key_bytes());
    const enum mctiny_status status = mctiny_client_finish(session, client, decapsulated);
    mctiny_wipe(decapsulated, sizeof decapsulated);
    check(status);
    free(client);
    free(workspace);
    free(secret_key);
}

int main(int argc, char **argv)
{
    static struct mctiny_server_key server_key;
    require(argc == 4, "give a public key file, an address and a port");
    check(mctiny_init());
    read_key(&server_key, argv[1]);

    struct mctiny_session *session = allocate(mctiny_session_bytes());
    const int udp = connect_udp(argv[2], argv[3]);
    exchange(session, &server_key, udp);
    close(udp);

    const char *label = "example";
    uint8_t ticket[MCTINY_MAX_TICKET_BYTES];
    uint8_t key[MCTINY_KEY_BYTES];
    struct mctiny_peer peer;
    print_hex("ticket", ticket, mctiny_session_ticket(ticket, session));
    mctiny_session_key(key, &peer, session);
    check(mctiny_export_key(key, sizeof key, &peer, (const uint8_t *)label, strlen(label)));
    print_hex("exported", key, sizeof key);

    mctiny_wipe(key, sizeof key);
    mctiny_wipe(&peer, sizeof peer);
    mctiny_wipe(session, mctiny_session_bytes());
    free(session);
    return EXIT_SUCCESS;
}
