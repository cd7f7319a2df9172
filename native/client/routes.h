/* The client's sockets: one route for each of the server's addresses. Any network error is loss. */
#ifndef MCT_ROUTES_H
#define MCT_ROUTES_H

#include "mctiny.h"
#include "platform/net.h"

/* A flood of junk must not keep the client from sending, or from giving up. */
enum { ARRIVALS_PER_TURN = 256 };

struct routes {
    uint32_t count;
    struct mct_address addresses[MCTINY_MAX_ROUTES];
    /* Route r sends on socket 2r. Socket 2r + 1 is its last one, where replies may still arrive. */
    mct_socket sockets[2 * MCTINY_MAX_ROUTES];
    uint32_t polled;
    bool offload;

    /* Queries for the same routes leave together. The core's pacing decides how many are due. */
    uint32_t burst_routes;
    uint32_t burst_count;
    uint32_t burst_length;
    uint32_t burst_lengths[MCT_BATCH_PACKETS];
    uint8_t burst[MCT_BATCH_PACKETS * MCTINY_MAX_DATAGRAM_BYTES];

    /* From the socket `polled`. */
    struct mct_receiver receiver;
    struct mct_packet arrived[MCT_BATCH_PACKETS];
    size_t arrived_count;
    size_t arrived_taken;
};

struct arrival {
    uint32_t route;
    uint32_t length;
    const uint8_t *bytes; /* until the next arrival */
};

/* Adds up to `room` of a host's addresses to `routes`, zeroed at first. Returns why it cannot, or
 * NULL. */
MCTINY_MUST_CHECK const char *mct_add_routes(struct routes *routes, const char *host, uint16_t port,
                                             size_t room);

/* It leaves by the next mct_await_arrival() at the latest. */
void mct_send_query(struct routes *routes, const struct mctiny_datagram *query);

/* Returns false when nothing is waiting. */
MCTINY_MUST_CHECK bool mct_next_arrival(struct arrival *arrival, struct routes *routes);

/* Waits for a datagram, until a time on mct_steady_us() at the latest. */
void mct_await_arrival(struct routes *routes, uint64_t until_us);

#endif
