/*
 * A running server. One thread keeps the keys, and reads the state directory. Its loops take copies
 * of what that publishes, so that no exchange ever waits for a file.
 */
#ifndef MCT_SERVER_H
#define MCT_SERVER_H

#include <stdatomic.h>

#include "platform/net.h"
#include "platform/system.h"
#include "server/counters.h"
#include "server/files.h"
#include "server/keys.h"

enum { MCT_MAX_LOOPS = 64 };

/* What becomes of authenticated requests. Both functions run on the loops' threads. */
struct mct_request_handler {
    /*
     * Answers into `packet`, or keeps the request for later and leaves the packet empty. Either way
     * it wipes `request`. False if it has no room.
     */
    bool (*take)(void *context, struct mctiny_request *request, struct mct_packet *packet);
    void (*end_batch)(void *context); /* may be NULL */
    void *context;
};

/* What the program that embeds a server may borrow. Secret. */
struct mct_key_view {
    struct ticket_keys tickets;
    struct mct_schedule schedule;
};

/* What may be shown. */
struct mct_key_status {
    uint32_t identities;
    uint32_t age_ms;
    uint32_t minute;
    uint8_t generation[MCT_GENERATION_BYTES];
    enum mct_key_mode mode; /* the directory's */
    uint8_t present;
    bool healthy; /* the last reread, and any write, succeeded */
};

/* How much clients still rely on an identity, since it was loaded. */
struct mct_identity_use {
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    uint64_t hellos;
    uint64_t exchanges; /* finished, in hybrid mode */
};

/* What a server shows its operator. */
struct mct_figures {
    struct mct_key_status keys;
    uint64_t counts[MCT_COUNTERS];
    struct mct_file_counts files;
    struct mct_identity_use uses[MCT_MAX_IDENTITIES]; /* keys.identities of them */
};

/* Secret. */
struct mct_server {
    struct mct_keys keys;
    struct mct_request_handler handler;
    struct mct_files
        *files; /* NULL for none. Set it before adding loops; it closes with the server */
    atomic_bool stopping;
    atomic_bool failed;
    uint32_t loop_count;
    struct mct_loop *loops[MCT_MAX_LOOPS];

    struct mct_lock keys_lock; /* held to change `keys`, which a program may also supply */
    struct mct_lock lock;      /* held only to copy the members below */
    struct mct_identity_set identities;
    struct mct_key_view view;
    struct mct_key_status status;
    struct mct_identity_use uses[MCT_MAX_IDENTITIES]; /* status.identities of them */
    _Atomic uint32_t key_version; /* grows whenever the ring or the identities change */
    _Atomic int64_t refreshed_ms;
};

/* Takes a zeroed server, and reads its identities. Whatever the result, close it afterwards. */
MCTINY_MUST_CHECK bool mct_open_server(struct mct_server *server,
                                       const struct mct_key_settings *settings,
                                       const struct mct_request_handler *handler);

/* Call it before starting loops, and then every MCT_REFRESH_MS. After false, stop. */
MCTINY_MUST_CHECK bool mct_keep_keys(struct mct_server *server);

/* The same for a program that turns the loop itself, and has clocks of its own. */
MCTINY_MUST_CHECK bool mct_keep_keys_at(struct mct_server *server, int64_t wall_ms,
                                        int64_t steady_ms, const uint8_t seed[MCTINY_SEED_BYTES]);

/* Any thread may call these four. */
void mct_count_use(struct mct_server *server, const struct mctiny_identity *identity,
                   bool finished);
void mct_copy_view(struct mct_key_view *view, struct mct_server *server);
struct mct_figures mct_server_figures(struct mct_server *server);
bool mct_is_stuck(const struct mct_server *server); /* in a refresh, so that it answers nothing */

/* Erases every key, once the loops have stopped. */
void mct_close_server(struct mct_server *server);

MCTINY_MUST_CHECK bool mct_draw_seed(uint8_t seed[MCTINY_SEED_BYTES],
                                     const struct mct_server *server);

#endif
