/*
 * bench-load PUBLIC_KEY_FILE PORT CLIENTS EXCHANGES
 * Runs exchanges with a server on loopback, CLIENTS at a time. They share one public key and never
 * decapsulate, so that the load is cheap to make; the server cannot tell.
 */
#include "bench.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_CLIENTS = 100, MAX_SECONDS = 120 };

static struct mctiny_server_key server_key;
static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
static struct mctiny_client *clients[MAX_CLIENTS];
static struct pollfd sockets[MAX_CLIENTS];
static long started;

static void read_server_key(const char *path)
{
    static uint8_t bytes[MCTINY_PUBLIC_FILE_BYTES];
    FILE *file = fopen(path, "rb");
    require(file != NULL, "opening the key");
    size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    require(mctiny_read_server_key(&server_key, bytes, length) == MCTINY_OK, "reading the key");
}

static void start_exchange(struct mctiny_client *client)
{
    const struct mctiny_client_options options = {MCTINY_MODE_HYBRID, 1, 0};
    uint8_t seed[MCTINY_SEED_BYTES] = {0};
    started++;
    memcpy(seed, &started, sizeof started);
    require(mctiny_client_start(client, &server_key, &options, seed) == MCTINY_OK, "the client");
    mctiny_client_set_public_key(client, public_key);
}

/* Returns whether the exchange is complete. */
static bool take_turn(struct mctiny_client *client, int socket)
{
    struct mctiny_datagram datagram;
    struct mctiny_event event;
    ssize_t length = 0;
    while ((length = recv(socket, datagram.bytes, sizeof datagram.bytes, MSG_DONTWAIT)) > 0) {
        mctiny_client_receive(&event, client, datagram.bytes, (size_t)length, 0,
                              microseconds(CLOCK_MONOTONIC));
    }
    while (mctiny_client_next_query(&datagram, &event, client, microseconds(CLOCK_MONOTONIC))) {
        send(socket, datagram.bytes, datagram.length, 0);
    }
    return mctiny_client_ciphertext(datagram.bytes, client);
}

int main(int argc, char **argv)
{
    require(argc == 5 && mctiny_init() == MCTINY_OK, "starting");
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)strtol(argv[2], NULL, 10)),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    long count = strtol(argv[3], NULL, 10);
    long exchanges = strtol(argv[4], NULL, 10);
    require(count >= 1 && count <= MAX_CLIENTS && exchanges >= count, "reading the counts");
    read_server_key(argv[1]);
    make_public_key(public_key);

    uint64_t start = microseconds(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++) {
        sockets[i] = (struct pollfd){.fd = socket(AF_INET, SOCK_DGRAM, 0), .events = POLLIN};
        require(connect(sockets[i].fd, (struct sockaddr *)&server, sizeof server) == 0, "connect");
        clients[i] = allocate(mctiny_client_bytes());
        start_exchange(clients[i]);
    }
    for (long finished = 0; finished < exchanges;) {
        uint64_t deadline = MCTINY_NEVER;
        for (long i = 0; i < count; i++) {
            if (sockets[i].fd >= 0 && take_turn(clients[i], sockets[i].fd)) {
                finished++;
                if (started < exchanges) {
                    start_exchange(clients[i]);
                } else {
                    sockets[i].fd = -1;
                }
            }
            uint64_t own = mctiny_client_deadline(clients[i]);
            deadline = own < deadline ? own : deadline;
        }
        uint64_t now = microseconds(CLOCK_MONOTONIC);
        require(now - start < MAX_SECONDS * 1000000ULL, "finishing in time");
        poll(sockets, (nfds_t)count, deadline > now + 1000 ? 1 : 0);
    }
    printf("%llu\n", (unsigned long long)(microseconds(CLOCK_MONOTONIC) - start));
    return EXIT_SUCCESS;
}
