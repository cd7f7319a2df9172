/*
 * The loop of every server: it takes a batch of packets, answers them client by client, sends the
 * replies, and forgets. Once added, it allocates nothing and touches no file.
 */
#ifndef MCT_LOOP_H
#define MCT_LOOP_H

#include "server/server.h"

/* Where a loop's packets come from and return to: see their namesakes in platform/net.h. */
struct mct_port {
    size_t (*receive)(struct mct_port *port, struct mct_packet packets[MCT_BATCH_PACKETS]);
    size_t (*send_back)(struct mct_port *port, struct mct_packet *packets, size_t count);
    void (*wait)(struct mct_port *port, uint32_t timeout_ms);
    void *context;
    mct_socket socket;
    bool offload;
    struct mct_receiver *receiver; /* the loop's own, with offload */
};

/* With `offload`, it uses segmentation offload where the system has it. */
struct mct_port mct_socket_port(mct_socket socket, bool offload);

/* Adds a loop that runs on a thread of its own, or says why it cannot. */
MCTINY_MUST_CHECK bool mct_start_loop(struct mct_server *server, struct mct_port port);

/* Waits for those threads, and the readers of files, to end. Their counts stay readable. */
void mct_stop_loops(struct mct_server *server);

/* Adds a loop that its program turns, as in WASM, which has no threads. NULL after a note. */
struct mct_loop *mct_add_loop(struct mct_server *server, struct mct_port port);

/* Takes the keys that the server has published. */
void mct_key_loop(struct mct_loop *loop, const uint8_t seed[MCTINY_SEED_BYTES]);

/* Answers one batch, and at most one first query. Returns whether to turn it again at once. */
bool mct_turn_loop(struct mct_loop *loop, int64_t wall_ms);

uint64_t mct_loop_count(const struct mct_loop *loop, unsigned counter);
void mct_release_loop(struct mct_loop *loop);

#endif
