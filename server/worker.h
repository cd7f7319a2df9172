/* A thread that answers packets. Once started, it allocates nothing and touches no file. */
#ifndef MCT_WORKER_H
#define MCT_WORKER_H

#include "keys.h"
#include "platform/net.h"
#include "platform/system.h"

enum { MAX_WORKERS = 64, WAITING_FIRST_QUERIES = 128 };

/* The core's outcomes, and then the server's own. */
enum { DROPPED_OVERLOAD = MCTINY_OUTCOMES, DROPPED_UNSENDABLE, COUNTERS };

struct server;

struct worker {
    struct server *server;
    struct mct_thread thread;
    mct_socket socket;
    struct key_copy keys;
    struct mctiny_responder *responder;
    struct mctiny_response response;
    struct mct_packet batch[MCT_BATCH_PACKETS];

    struct mct_packet waiting[WAITING_FIRST_QUERIES];
    uint32_t waiting_head;
    uint32_t waiting_count;

    _Atomic uint64_t counters[COUNTERS];
};

/* What all threads share. */
struct server {
    struct server_keys keys;
    bool require_hybrid;
    atomic_bool stopping;
    atomic_bool failed;
    uint32_t worker_count;
    struct worker *workers[MAX_WORKERS];
};

/* Adds a running worker to the server, or says why it cannot. */
MCTINY_MUST_CHECK bool mct_start_worker(struct server *server, mct_socket socket);

/* Waits for the workers, once `stopping` is set, and erases their keys. */
void mct_stop_workers(struct server *server);

#endif
