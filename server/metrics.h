/* Serves /metrics and /healthz on a thread of its own, so that no scraper can delay a packet. */
#ifndef MCT_METRICS_H
#define MCT_METRICS_H

#include "server/server.h"

enum { SCRAPERS = 8 };

struct scraper {
    uint64_t deadline_us;
    uint32_t length;
    uint32_t line_ends; /* in a row: two end the request */
    char start[16];     /* of the request */
};

struct metrics {
    struct mct_server *server;
    struct mct_thread thread;
    mct_socket sockets[SCRAPERS + 1]; /* the last one listens */
    struct scraper scrapers[SCRAPERS];
};

/* Call once the workers run. Join `thread` once the server is stopping, before the workers. */
MCTINY_MUST_CHECK bool mct_start_metrics(struct metrics *metrics, struct mct_server *server,
                                         mct_socket listener);

#endif
