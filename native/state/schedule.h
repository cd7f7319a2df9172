/*
 * The one table of cookie keys, wherever they come from. A key's index is its minute, plus any
 * steps taken by hand. Nothing here reads a clock or does I/O.
 */
#ifndef MCT_SCHEDULE_H
#define MCT_SCHEDULE_H

#include "mctiny.h"

enum {
    MCT_MINUTE_MS = 60000,
    MCT_GENERATION_BYTES = 16,
    /* The ring's, and the next, which another process may begin to use a moment sooner. */
    MCT_SCHEDULE_KEYS = MCTINY_RING_SLOTS + 1,
};

/* Secret. Starts zeroed. */
struct mct_schedule {
    uint8_t generation[MCT_GENERATION_BYTES]; /* public: a reseed replaces it, and every key */
    struct mct_schedule_entry {
        uint64_t index; /* 0 if it is empty */
        uint8_t key[MCTINY_COOKIE_KEY_BYTES];
    } entries[MCT_SCHEDULE_KEYS];
};

/* NULL if there is none. */
const uint8_t *mct_schedule_key(const struct mct_schedule *schedule, uint64_t index);

void mct_schedule_put(struct mct_schedule *schedule, uint64_t index,
                      const uint8_t key[MCTINY_COOKIE_KEY_BYTES]);

/* Gives `index` a fresh key, unless it has one. One seed gives unrelated keys to two indices. */
void mct_schedule_invent(struct mct_schedule *schedule, uint64_t index,
                         const uint8_t seed[MCTINY_SEED_BYTES]);

/* Derives the keys up to `index` from the newest before it, if that is under two years old. */
void mct_schedule_ratchet(struct mct_schedule *schedule, uint64_t index);

/* Erases the keys that are not live. */
void mct_schedule_expire(struct mct_schedule *schedule, uint64_t now);

/* The ring is empty if there is no key for `now`. */
void mct_schedule_ring(struct mctiny_ring *ring, const struct mct_schedule *schedule, uint64_t now);

#endif
