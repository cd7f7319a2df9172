#include "server/handover.h"

#include <stddef.h>
#include <string.h>

#include "crypto/secrets.h"

enum { UNTAGGED_BYTES = offsetof(struct key_request, tags) };

/* Each sealing key seals once. */
static const uint8_t NONCE[NONCE_BYTES];

static void write_index(uint8_t bytes[HANDOVER_INDEX_BYTES], uint64_t index)
{
    for (size_t i = 0; i < HANDOVER_INDEX_BYTES; i++) {
        bytes[i] = (uint8_t)(index >> (8 * i));
    }
}

static uint64_t read_index(const uint8_t bytes[HANDOVER_INDEX_BYTES])
{
    uint64_t index = 0;
    for (size_t i = 0; i < HANDOVER_INDEX_BYTES; i++) {
        index |= (uint64_t)bytes[i] << (8 * i);
    }
    return index;
}

/* ---- The schedule, and the lease that names it ---- */

bool mct_catch_up(struct mct_schedule *schedule, uint64_t minute)
{
    mct_schedule_ratchet(schedule, minute);
    mct_schedule_expire(schedule, minute);
    mct_wipe_stack();
    return mct_schedule_key(schedule, minute) != NULL;
}

void mct_propose_keys(struct mct_schedule *schedule, uint64_t minute,
                      const uint8_t seed[SEED_BYTES])
{
    if (!mct_schedule_key(schedule, minute)) {
        WIPE(*schedule);
        SHAKE(schedule->generation, MCT_GENERATION_BYTES, LABEL("handover generation"),
              {seed, SEED_BYTES});
        /* A random name, and a one-way function of the seed. */
        DECLASSIFY(schedule->generation, MCT_GENERATION_BYTES);
        mct_schedule_invent(schedule, minute, seed);
    }
    mct_schedule_invent(schedule, minute + 1, seed);
    mct_wipe_stack();
}

static void name_key(struct key_lease *lease, const struct mct_schedule *schedule,
                     const struct mct_schedule_entry *entry)
{
    memcpy(lease->generation, schedule->generation, MCT_GENERATION_BYTES);
    write_index(lease->index, entry->index);
    HASH(lease->key_hash, LABEL("handover lease"), {lease, offsetof(struct key_lease, key_hash)},
         {entry->key, sizeof entry->key});
    /* It is published. */
    DECLASSIFY(lease->key_hash, HASH_BYTES);
    mct_wipe_stack();
}

void mct_name_keys(struct key_lease *lease, const struct mct_schedule *schedule)
{
    const struct mct_schedule_entry *newest = schedule->entries;
    for (size_t i = 1; i < MCT_SCHEDULE_KEYS; i++) {
        newest = schedule->entries[i].index > newest->index ? &schedule->entries[i] : newest;
    }
    name_key(lease, schedule, newest);
}

enum mct_standing mct_compare_keys(uint64_t *index, const struct mct_schedule *schedule,
                                   struct span lease)
{
    const struct key_lease *theirs = lease.bytes;
    *index = lease.length == sizeof *theirs ? read_index(theirs->index) : 0;
    if (*index == 0 ||
        memcmp(theirs->generation, schedule->generation, MCT_GENERATION_BYTES) != 0) {
        return MCT_HAS_OTHER_KEY;
    }
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        if (schedule->entries[i].index == *index) {
            struct key_lease own;
            name_key(&own, schedule, &schedule->entries[i]);
            return memcmp(&own, theirs, sizeof own) == 0 ? MCT_HOLDS_LEASE : MCT_HAS_OTHER_KEY;
        }
    }
    return MCT_LACKS_KEY;
}

/* ---- Requests ---- */

void mct_start_handover(struct mct_handover *handover, const struct mctiny_identity *identities,
                        size_t count, struct span prefix)
{
    WIPE(*handover);
    for (size_t i = 0; i < count && i < MCT_MAX_EXPORTED_IDENTITIES; i++) {
        /* All three secret keys go in, so that breaking two systems makes nobody a member. */
        const struct mctiny_identity *identity = &identities[i];
        HASH(handover->memberships[handover->membership_count++], LABEL("handover membership"),
             {identity->mceliece_secret_key, sizeof identity->mceliece_secret_key},
             {identity->mlkem_secret_key, sizeof identity->mlkem_secret_key},
             {identity->x25519_secret_key, sizeof identity->x25519_secret_key},
             {prefix.bytes, prefix.length});
    }
    mct_wipe_stack();
}

static void tag_request(uint8_t tag[HASH_BYTES], const uint8_t membership[KEY_BYTES],
                        const struct key_request *request)
{
    HASH(tag, LABEL("handover request"), {membership, KEY_BYTES}, {request, UNTAGGED_BYTES});
}

size_t mct_request_keys(struct key_request *request, struct mct_handover *handover, uint64_t minute,
                        const uint8_t seed[SEED_BYTES])
{
    WIPE(*request);
    write_index(request->minute, minute);
    mct_xwing_key_pair(request->public_key, handover->request_secret_key, seed);
    for (size_t i = 0; i < handover->membership_count; i++) {
        tag_request(request->tags[i], handover->memberships[i], request);
    }
    /* It is published. */
    DECLASSIFY(request, sizeof *request);
    handover->request = *request;
    handover->has_request = true;
    mct_wipe_stack();
    return UNTAGGED_BYTES + handover->membership_count * HASH_BYTES;
}

/* The first of this replica's memberships that vouches for the request, or NULL. */
static const uint8_t *find_membership(const struct mct_handover *handover, struct span bytes,
                                      uint64_t minute)
{
    const struct key_request *request = bytes.bytes;
    if (bytes.length <= UNTAGGED_BYTES || bytes.length > sizeof *request ||
        (bytes.length - UNTAGGED_BYTES) % HASH_BYTES != 0) {
        return NULL;
    }
    const uint64_t made = read_index(request->minute);
    if (made > minute + 1 || made + 1 < minute) {
        return NULL;
    }
    const uint8_t *found = NULL;
    uint8_t tag[HASH_BYTES];
    for (size_t i = 0; !found && i < handover->membership_count; i++) {
        tag_request(tag, handover->memberships[i], request);
        for (size_t j = 0; j < (bytes.length - UNTAGGED_BYTES) / HASH_BYTES; j++) {
            found = mct_equal(tag, request->tags[j], HASH_BYTES) ? handover->memberships[i] : found;
        }
    }
    WIPE(tag);
    return found;
}

/* ---- Grants ---- */

/*
 * Without the membership, whoever writes to the store could seal keys of its own choice. Without
 * the shared secret, the identity would open every copy of the store.
 */
static void derive_sealing_key(uint8_t key[KEY_BYTES], const uint8_t membership[KEY_BYTES],
                               const uint8_t shared[KEY_BYTES], const struct key_request *request,
                               const struct key_grant *grant)
{
    HASH(key, LABEL("handover key"), {membership, KEY_BYTES}, {shared, KEY_BYTES},
         {request, UNTAGGED_BYTES}, {grant->ciphertext, sizeof grant->ciphertext});
}

static void write_keys(struct granted_keys *keys, const struct mct_schedule *schedule)
{
    memcpy(keys->generation, schedule->generation, MCT_GENERATION_BYTES);
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        write_index(keys->entries[i].index, schedule->entries[i].index);
        memcpy(keys->entries[i].key, schedule->entries[i].key, MCTINY_COOKIE_KEY_BYTES);
    }
}

static void read_keys(struct mct_schedule *schedule, struct granted_keys *keys)
{
    WIPE(*schedule);
    /* The lease shows the generation, and the indices are the last few minutes. */
    DECLASSIFY(keys->generation, MCT_GENERATION_BYTES);
    memcpy(schedule->generation, keys->generation, MCT_GENERATION_BYTES);
    for (size_t i = 0; i < MCT_SCHEDULE_KEYS; i++) {
        DECLASSIFY(keys->entries[i].index, HANDOVER_INDEX_BYTES);
        const uint64_t index = read_index(keys->entries[i].index);
        if (index != 0) {
            mct_schedule_put(schedule, index, keys->entries[i].key);
        }
    }
}

bool mct_grant_keys(struct key_grant *grant, const struct mct_handover *handover,
                    const struct mct_schedule *schedule, struct span request, uint64_t minute,
                    const uint8_t seed[SEED_BYTES])
{
    struct {
        uint8_t coins[XWING_COINS_BYTES];
        uint8_t shared[KEY_BYTES];
        uint8_t sealing_key[KEY_BYTES];
        struct granted_keys keys;
    } secrets;
    const struct key_request *asked = request.bytes;
    const uint8_t *membership = find_membership(handover, request, minute);
    SHAKE(secrets.coins, sizeof secrets.coins, LABEL("handover coins"), {seed, SEED_BYTES});
    const bool granted = membership && mct_xwing_encapsulate(grant->ciphertext, secrets.shared,
                                                             asked->public_key, secrets.coins);
    if (granted) {
        derive_sealing_key(secrets.sealing_key, membership, secrets.shared, asked, grant);
        write_keys(&secrets.keys, schedule);
        mct_seal(grant->box, (const uint8_t *)&secrets.keys, sizeof secrets.keys, NONCE,
                 secrets.sealing_key);
        /* It is published. */
        DECLASSIFY(grant, sizeof *grant);
    }
    WIPE(secrets);
    mct_wipe_stack();
    return granted;
}

static bool open_grant(struct granted_keys *keys, const struct mct_handover *handover,
                       const struct key_grant *grant)
{
    uint8_t shared[KEY_BYTES];
    uint8_t sealing_key[KEY_BYTES];
    bool opened = false;
    if (mct_xwing_decapsulate(shared, grant->ciphertext, handover->request_secret_key)) {
        for (size_t i = 0; !opened && i < handover->membership_count; i++) {
            derive_sealing_key(sealing_key, handover->memberships[i], shared, &handover->request,
                               grant);
            opened = mct_open((uint8_t *)keys, grant->box, sizeof *keys, NONCE, sealing_key);
        }
    }
    WIPE(shared);
    WIPE(sealing_key);
    return opened;
}

bool mct_adopt_keys(struct mct_schedule *schedule, struct mct_handover *handover, struct span grant,
                    struct span lease)
{
    struct granted_keys keys;
    struct mct_schedule offered;
    uint64_t index = 0;
    bool adopted = handover->has_request && grant.length == sizeof(struct key_grant) &&
                   open_grant(&keys, handover, grant.bytes);
    if (adopted) {
        read_keys(&offered, &keys);
        adopted = mct_compare_keys(&index, &offered, lease) == MCT_HOLDS_LEASE;
    }
    if (adopted) {
        *schedule = offered;
        WIPE(handover->request_secret_key);
        handover->has_request = false;
    }
    WIPE(keys);
    WIPE(offered);
    mct_wipe_stack();
    return adopted;
}
