/*
 * A running server. One thread keeps the keys, and it alone reads the disk; workers take copies of
 * what it publishes, so that no packet ever waits for a file.
 */
#ifndef MCT_SERVER_H
#define MCT_SERVER_H

#include <stdatomic.h>

#include "platform/net.h"
#include "platform/system.h"
#include "server/counters.h"
#include "server/keys.h"

enum { MCT_MAX_WORKERS = 64 };

/* What becomes of authenticated requests. Both functions run on the workers' threads. */
struct mct_request_handler {
    /*
     * Answers into `packet`, or keeps the request for later and leaves the packet empty. Either way
     * it wipes `request`. False if it has no room.
     */
    bool (*take)(void *context, struct mctiny_request *request, struct mct_packet *packet);
    void (*end_batch)(void *context); /* may be NULL */
    void *context;
};

/* Secret. */
struct mct_key_copy {
    uint32_t version;
    struct mctiny_ring ring;
    uint32_t identity_count;
    struct mctiny_identity *identities; /* room for MCT_MAX_IDENTITIES */
};

/* Secret. */
struct mct_server {
    struct mct_keys keys;
    struct mctiny_identity *identity_room;
    struct mct_request_handler handler;
    atomic_bool stopping;
    atomic_bool failed;
    uint32_t worker_count;
    struct mct_worker *workers[MCT_MAX_WORKERS];

    struct mct_lock keys_lock; /* held to change `keys`, which a program may also supply */
    struct mct_lock lock;      /* held only to copy the members below */
    struct mct_key_copy published;
    struct mct_key_view view;
    struct mct_key_status status;
    int64_t refreshed_ms;
};

/* Takes a zeroed server, and reads its identities. Whatever the result, close it afterwards. */
MCTINY_MUST_CHECK bool mct_open_server(struct mct_server *server,
                                       const struct mct_key_settings *settings,
                                       const struct mct_request_handler *handler);

/* Call it before starting workers, and then every MCT_REFRESH_MS. After false, stop. */
MCTINY_MUST_CHECK bool mct_keep_keys(struct mct_server *server);

/* Any thread may call these five. See mct_supply_identities() and mct_supply_schedule(). */
MCTINY_MUST_CHECK bool mct_give_identities(struct mct_server *server,
                                           const struct mctiny_identity *identities, size_t count);
MCTINY_MUST_CHECK bool mct_give_schedule(struct mct_server *server,
                                         const struct mct_schedule *schedule, int64_t now_ms);
void mct_copy_view(struct mct_key_view *view, struct mct_server *server);
struct mct_key_status mct_server_status(struct mct_server *server);
uint64_t mct_server_count(const struct mct_server *server, unsigned counter);

/* Waits for the workers to stop. Their counts stay readable. */
void mct_stop_workers(struct mct_server *server);

/* Erases every key, once the workers have stopped. */
void mct_close_server(struct mct_server *server);

/* ---- For the workers ---- */

/* Reserves address space: pages that no identity uses never become resident. */
MCTINY_MUST_CHECK bool mct_reserve_key_copy(struct mct_key_copy *copy);
void mct_release_key_copy(struct mct_key_copy *copy);

/* Returns whether the copy changed. */
bool mct_update_key_copy(struct mct_key_copy *copy, struct mct_server *server);

MCTINY_MUST_CHECK bool mct_draw_seed(uint8_t seed[MCTINY_SEED_BYTES],
                                     const struct mct_server *server);

#endif
