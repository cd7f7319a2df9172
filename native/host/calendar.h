/*
 * Cookie keys for a server without a state directory: one for each minute, each fresh randomness,
 * so that no copy reveals the keys to come. Replicas agree on them through a store that holds only
 * sealed copies. docs/protocol.md has the format. Nothing here reads a clock or does I/O.
 */
#ifndef MCT_CALENDAR_H
#define MCT_CALENDAR_H

#include "crypto/primitives.h"
#include "store/export.h"

enum {
    MCT_MINUTE_MS = 60000,
    /* A replica opens cookies under a new key this long before it seals any, so all have it. */
    MCT_SHARED_KEY_LEAD_MS = 4000,
    /* The ring's minutes, and the next. */
    CALENDAR_MINUTES = MCTINY_RING_SLOTS + 1,
    SEALED_KEY_BYTES = NONCE_BYTES + AUTHENTICATOR_BYTES + MCTINY_COOKIE_KEY_BYTES,
    MCT_MAX_SHARED_KEY_BYTES = 1 + MCT_MAX_EXPORTED_IDENTITIES * SEALED_KEY_BYTES,
};

/* Secret. Starts zeroed. Minutes count from 1970, so 0 marks an empty entry. */
struct mct_calendar {
    struct calendar_entry {
        uint64_t minute;
        uint8_t key[MCTINY_COOKIE_KEY_BYTES];
    } entries[CALENDAR_MINUTES];
};

/* Whose secret keys seal what is shared: 1 to MCT_MAX_EXPORTED_IDENTITIES. */
struct mct_sharers {
    const struct mctiny_identity *identities;
    size_t count;
};

bool mct_calendar_holds(const struct mct_calendar *calendar, uint64_t minute);

/* Gives a minute a fresh key, unless it has one. */
void mct_calendar_invent(struct mct_calendar *calendar, uint64_t minute,
                         const uint8_t seed[SEED_BYTES]);

/* Seals the minute's key for the store, or a fresh one if it has none. Returns the length. */
size_t mct_calendar_offer(uint8_t value[MCT_MAX_SHARED_KEY_BYTES],
                          const struct mct_calendar *calendar, struct mct_sharers sharers,
                          uint64_t minute, const uint8_t seed[SEED_BYTES]);

/* Takes the store's key for a minute. False, with no change, unless a sharer sealed it for that. */
MCTINY_MUST_CHECK bool mct_calendar_accept(struct mct_calendar *calendar,
                                           struct mct_sharers sharers, uint64_t minute,
                                           const uint8_t *value, size_t length);

/*
 * Makes the ring for a time, and erases the keys that have left it. Where the store gave no key,
 * the last one is ratcheted, as it is on every replica. False if there is no key to start from.
 */
MCTINY_MUST_CHECK bool mct_calendar_ring(struct mctiny_ring *ring, struct mct_calendar *calendar,
                                         uint64_t now_ms, uint32_t lead_ms);

#endif
