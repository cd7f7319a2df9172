/*
 * How replicas hand each other their cookie keys through a store that anyone may read, keep and
 * write. proof/model/handover.pvl is its model. Nothing here reads a clock or does I/O.
 */
#ifndef MCT_HANDOVER_H
#define MCT_HANDOVER_H

#include "crypto/primitives.h"
#include "state/export.h"
#include "state/schedule.h"

enum { HANDOVER_INDEX_BYTES = 8 };

/* Asks for the keys. It is sent with a tag for each identity that the replica has, and no more. */
struct key_request {
    uint8_t minute[HANDOVER_INDEX_BYTES];
    uint8_t public_key[XWING_PUBLIC_KEY_BYTES];
    uint8_t tags[MCT_MAX_EXPORTED_IDENTITIES][HASH_BYTES];
};

/* Secret. */
struct granted_keys {
    uint8_t generation[MCT_GENERATION_BYTES];
    struct {
        uint8_t index[HANDOVER_INDEX_BYTES];
        uint8_t key[MCTINY_COOKIE_KEY_BYTES];
    } entries[MCT_SCHEDULE_KEYS];
};

/* A whole schedule, for one request. */
struct key_grant {
    uint8_t ciphertext[XWING_CIPHERTEXT_BYTES];
    uint8_t box[AUTHENTICATOR_BYTES + sizeof(struct granted_keys)];
};

/* Says which schedule is in force, by its newest key. It proves nothing. */
struct key_lease {
    uint8_t generation[MCT_GENERATION_BYTES];
    uint8_t index[HANDOVER_INDEX_BYTES];
    uint8_t key_hash[HASH_BYTES];
};

/* Secret. One replica. */
struct mct_handover {
    uint8_t memberships[MCT_MAX_EXPORTED_IDENTITIES][KEY_BYTES];
    size_t membership_count;
    bool has_request;
    struct key_request request;
    uint8_t request_secret_key[XWING_SECRET_KEY_BYTES];
};

/* How a schedule stands to a lease. */
enum mct_standing {
    MCT_HOLDS_LEASE,
    MCT_LACKS_KEY,     /* of its own generation */
    MCT_HAS_OTHER_KEY, /* or another generation */
};

/* Uses the first MCT_MAX_EXPORTED_IDENTITIES, and keeps no pointer. */
void mct_start_handover(struct mct_handover *handover, const struct mctiny_identity *identities,
                        size_t count, struct span prefix);

/* Erases the secret key of the request before. Returns the new request's length. */
size_t mct_request_keys(struct key_request *request, struct mct_handover *handover, uint64_t minute,
                        const uint8_t seed[SEED_BYTES]);

/* False unless a replica with this prefix, and an identity in common, asked within a minute. */
MCTINY_MUST_CHECK bool mct_grant_keys(struct key_grant *grant, const struct mct_handover *handover,
                                      const struct mct_schedule *schedule, struct span request,
                                      uint64_t minute, const uint8_t seed[SEED_BYTES]);

/*
 * False, with no change, unless the grant answers the latest request with the lease's keys.
 * Otherwise it erases that request's secret key, and nothing can open the grant again.
 */
MCTINY_MUST_CHECK bool mct_adopt_keys(struct mct_schedule *schedule, struct mct_handover *handover,
                                      struct span grant, struct span lease);

/* Moves on to `minute`, as the server's own table does. False if that leaves no key for it. */
MCTINY_MUST_CHECK bool mct_catch_up(struct mct_schedule *schedule, uint64_t minute);

/* Adds a fresh key for the next minute. Without one for this minute, it starts a new generation. */
void mct_propose_keys(struct mct_schedule *schedule, uint64_t minute,
                      const uint8_t seed[SEED_BYTES]);

void mct_name_keys(struct key_lease *lease, const struct mct_schedule *schedule);

/* `index` is that of the lease's key, or 0 if it is no lease. */
enum mct_standing mct_compare_keys(uint64_t *index, const struct mct_schedule *schedule,
                                   struct span lease);

#endif
