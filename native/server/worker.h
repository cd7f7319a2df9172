/* A thread that answers packets. Once started, it allocates nothing and touches no file. */
#ifndef MCT_WORKER_H
#define MCT_WORKER_H

#include "server/server.h"

/* Where a worker's packets come from and return to: see their namesakes in platform/net.h. */
struct mct_port {
    size_t (*receive)(struct mct_port *port, struct mct_packet packets[MCT_BATCH_PACKETS]);
    size_t (*send_back)(struct mct_port *port, struct mct_packet *packets, size_t count);
    void (*wait)(struct mct_port *port, uint32_t timeout_ms);
    void *context;
    mct_socket socket;
    bool offload;
    struct mct_receiver *receiver; /* the worker's own, with offload */
};

/* With `offload`, it uses segmentation offload where the system has it. */
struct mct_port mct_socket_port(mct_socket socket, bool offload);

/* Adds a running worker to the server, or says why it cannot. */
MCTINY_MUST_CHECK bool mct_start_worker(struct mct_server *server, struct mct_port port);

uint64_t mct_worker_count(const struct mct_worker *worker, unsigned counter);

void mct_join_worker(struct mct_worker *worker);
void mct_release_worker(struct mct_worker *worker);

#endif
