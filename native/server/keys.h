/*
 * The keys of every server: where they come from, which it keeps when the disk fails, and what it
 * warns of. It reads no clock and starts no thread.
 */
#ifndef MCT_KEYS_H
#define MCT_KEYS_H

#include "server/notes.h"

/* Often enough that a change on disk is in use within a second. */
enum { MCT_REFRESH_MS = 250 };

struct mct_key_settings {
    const char *directory; /* NULL if the identities come from mct_supply_identities() */
    bool is_supplied;      /* the cookie keys come from mct_supply_schedule() */
    bool runs_once;        /* so its cookie keys must die with it, whatever the directory says */
    bool require_hybrid;
    struct mct_notes notes;
};

/* Secret. */
struct mct_keys {
    struct mct_key_settings settings;
    struct mct_identity_set identities;
    struct mct_key_policy policy;
    struct mct_schedule schedule;
    struct mctiny_ring ring;
    uint64_t index;          /* of the latest key; 0 before the first refresh */
    int64_t clock_offset_ms; /* from the steady clock to the schedule's */
    int64_t latest_since_ms;
    uint32_t age_ms;
    uint32_t ring_changes;
    uint32_t ring_failures; /* in a row */
    uint32_t identity_failures;
    bool clock_jumped;
    bool unusable; /* by any client, for want of a hybrid identity */
};

/* Room for MCT_MAX_IDENTITIES. Pages that no identity uses never become resident. */
MCTINY_MUST_CHECK bool mct_reserve_identities(struct mct_identity_set *set);
void mct_replace_identities(struct mct_identity_set *set, const struct mctiny_identity *identities,
                            size_t count);
void mct_release_identities(struct mct_identity_set *set);

/* Takes zeroed keys, and reads the identities. It writes nothing. Whatever the result, close them.
 */
MCTINY_MUST_CHECK bool mct_open_keys(struct mct_keys *keys,
                                     const struct mct_key_settings *settings);

/* Whether each secret key belongs to its public file. */
MCTINY_MUST_CHECK bool mct_check_keys(const struct mct_keys *keys);

bool mct_has_hybrid_identity(const struct mct_keys *keys);

/*
 * Rereads any directory, makes the keys that are due and erases the old. `wall_ms` is the time of
 * day, and `steady_ms` a clock that never jumps and counts suspension. Trouble with the disk is
 * false at the first call, and later only a warning.
 */
MCTINY_MUST_CHECK bool mct_refresh_keys(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms,
                                        const uint8_t seed[MCTINY_SEED_BYTES]);

/* For a server without a directory. False, with no change, if there are too many. */
MCTINY_MUST_CHECK bool mct_supply_identities(struct mct_keys *keys,
                                             const struct mctiny_identity *identities,
                                             size_t count);

/* Replaces the cookie keys and their clock, from the next refresh on. */
void mct_supply_schedule(struct mct_keys *keys, const struct mct_schedule *schedule, int64_t now_ms,
                         int64_t steady_ms);

void mct_close_keys(struct mct_keys *keys);

#endif
