/* Addresses and sockets. No socket ever blocks: wait with mct_wait_readable(). */
#ifndef MCT_NET_H
#define MCT_NET_H

#include "mctiny.h"

typedef intptr_t mct_socket;

enum { MCT_NO_SOCKET = -1, MCT_MAX_WAITED = 32, MCT_BATCH_PACKETS = 64 };

struct mct_address {
    _Alignas(8) uint8_t bytes[28]; /* a sockaddr_in or sockaddr_in6 */
    uint32_t length;
};

struct mct_address_text {
    char host[64];     /* ::1 */
    char endpoint[80]; /* [::1]:4433 */
    uint16_t port;
};

/* Returns how many addresses `host` has, up to `capacity`; or 0, with the cause. */
size_t mct_resolve(struct mct_address *addresses, size_t capacity, const char *host, uint16_t port,
                   const char **cause);

struct mct_address_text mct_describe_address(const struct mct_address *address);

/* Why the last call here failed, such as "Address already in use". */
const char *mct_net_error(void);

/* Each of these returns MCT_NO_SOCKET on failure. A port of 0 is replaced by the one chosen. */
mct_socket mct_udp_listen(struct mct_address *address, bool shared); /* with other processes */
mct_socket mct_udp_connect(const struct mct_address *address);
mct_socket mct_tcp_listen(struct mct_address *address);
mct_socket mct_tcp_accept(mct_socket listener);

/* A socket that takes a share of `first`'s clients, or `first` itself on a system without them. */
mct_socket mct_udp_listen_beside(mct_socket first, const struct mct_address *address);

void mct_close(mct_socket socket);

/* Returns when a socket has something, or after the time. Skips MCT_NO_SOCKET. */
void mct_wait_readable(const mct_socket *sockets, size_t count, uint64_t timeout_us);

enum { MCT_WOULD_BLOCK = -1, MCT_TRANSFER_FAILED = -2 };

/* On a connected socket. Both return the length, or one of the two values above. */
int mct_send(mct_socket socket, const void *bytes, size_t length);
int mct_receive(mct_socket socket, void *bytes, size_t capacity);

/* Where a datagram came from, with what it takes to reply from the queried address. */
struct mct_origin {
    uint32_t channel; /* 0 at a socket; a program that brings its own datagrams numbers them */
    uint32_t control_length;
    struct mct_address peer;
    _Alignas(8) uint8_t control[64]; /* on a channel, any return address that the program gave */
};

struct mct_packet {
    struct mct_origin origin;
    uint32_t length; /* sizeof bytes if the datagram is too long to be ours */
    uint8_t bytes[MCTINY_MAX_DATAGRAM_BYTES + 1];
};

/* Returns how many packets were waiting, up to MCT_BATCH_PACKETS. */
size_t mct_receive_packets(mct_socket socket, struct mct_packet packets[MCT_BATCH_PACKETS]);

/*
 * Segmentation offload, on Linux: the system takes a run of datagrams to one address as one large
 * message, and hands over a run from one address in the same way. The wire sees no difference.
 * Sending uses it while `*offload` is true, and clears that when a device refuses.
 */
enum { MCT_RUN_BYTES = 65536 };

/* Room for a run on its way to becoming packets. Zero it before use. */
struct mct_receiver {
    struct mct_origin origin;
    uint32_t segment_bytes;
    uint32_t taken;
    uint32_t length;
    uint8_t bytes[MCT_RUN_BYTES];
};

/* Whether the system has offload. If so, the socket must from now on be read with a receiver. */
bool mct_start_offload(mct_socket socket);

/* As mct_receive_packets(). After a full batch, the receiver may still hold some of this socket. */
size_t mct_receive_runs(mct_socket socket, struct mct_packet packets[MCT_BATCH_PACKETS],
                        struct mct_receiver *receiver);

bool mct_same_origin(const struct mct_origin *a, const struct mct_origin *b);

/* Lists a batch with each origin's packets together, and otherwise in their order. */
void mct_group_packets(struct mct_packet **grouped, struct mct_packet *packets, size_t count);

/* Sends a batch back where it came from, except packets of length 0. Returns how many failed. */
size_t mct_return_packets(mct_socket socket, struct mct_packet *packets, size_t count,
                          bool *offload);

/*
 * Sends datagrams that lie end to end, on a connected socket. False if any failed for another cause
 * than a full buffer; mct_net_error() then has the first.
 */
bool mct_send_burst(mct_socket socket, const uint8_t *bytes, const uint32_t *lengths, size_t count,
                    bool *offload);

#endif
