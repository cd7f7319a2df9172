/*
 * The server's keys. The main thread alone reads the disk, on a timer; workers take copies of what
 * it publishes, so that no packet ever waits for a file.
 */
#ifndef MCT_KEYS_H
#define MCT_KEYS_H

#include <stdatomic.h>

#include "store/store.h"

/* Secret. */
struct key_copy {
    uint32_t generation;
    struct mctiny_ring ring;
    uint32_t identity_count;
    struct mctiny_identity *identities; /* room for MCT_MAX_IDENTITIES */
};

/* What may be shown. */
struct key_status {
    uint32_t identities;
    uint32_t age_ms;
    uint8_t latest;
    uint8_t present;
    bool healthy; /* the last reread, and any write, succeeded */
};

/* Secret. */
struct server_keys {
    const char *directory;
    enum mct_ring_policy policy;
    struct mct_ring_keeper keeper;
    struct mct_identity_set identities;
    uint32_t ring_failures; /* in a row */
    uint32_t identity_failures;
    bool stale;

    atomic_flag lock; /* held only to copy the two members below */
    struct key_copy published;
    struct key_status status;
};

/* Reserves address space: pages that no identity uses never become resident. */
MCTINY_MUST_CHECK bool mct_reserve_key_copy(struct key_copy *copy);
void mct_wipe_key_copy(struct key_copy *copy);

/* Fills in `keys`, or says why a server cannot start. Either way, close them afterwards. */
MCTINY_MUST_CHECK bool mct_open_identities(struct server_keys *keys, const char *directory,
                                           bool require_hybrid);

/* Then one of these: to serve, or only to look. */
MCTINY_MUST_CHECK bool mct_open_ring(struct server_keys *keys, enum mct_ring_policy policy);
MCTINY_MUST_CHECK bool mct_inspect_ring(struct server_keys *keys, bool may_be_missing);

/* Rereads and rotates. Trouble with the disk is a warning; after false, the server must stop. */
MCTINY_MUST_CHECK bool mct_refresh_keys(struct server_keys *keys);

/* Brings a worker's copy up to date. Returns whether it changed. */
bool mct_update_key_copy(struct key_copy *copy, struct server_keys *keys);

struct key_status mct_key_status(struct server_keys *keys);

void mct_close_keys(struct server_keys *keys);

#endif
