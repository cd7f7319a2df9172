#include "core/handshake/cookies.h"

#include "crypto/secrets.h"

#include <string.h>

enum { NAME_AT = KEY_BYTES, SLOT_MASK = MCTINY_RING_SLOTS - 1 };

static const struct span KIND_LABELS[COOKIE_KINDS] = {
    [COOKIE_BLOCK] = LABEL("block cookie"),
    [COOKIE_MLKEM_ONE_TIME] = LABEL("one-time ml-kem cookie"),
    [COOKIE_MLKEM_STATIC] = LABEL("static ml-kem cookie"),
    [COOKIE_UPLOAD_KEY] = LABEL("upload key"),
    [COOKIE_UPLOAD] = LABEL("upload cookie"),
    [COOKIE_SESSION] = LABEL("session cookie"),
    [COOKIE_PAPER_TICKET] = LABEL("mceliece ticket"),
    [COOKIE_HYBRID_TICKET] = LABEL("hybrid ticket"),
    [COOKIE_HYBRID_REQUESTS] = LABEL("hybrid request ticket"),
    [COOKIE_MCELIECE_REQUESTS] = LABEL("mceliece request ticket"),
    [COOKIE_CLIENT_TICKET] = LABEL("client ticket"),
    [COOKIE_CLIENT_REQUESTS] = LABEL("client request ticket"),
    [COOKIE_TOKEN] = LABEL("address token key"),
};

/* The name's upper five bits are the paper's grease. Every cookie shows them. */
static void name_key(uint8_t key[MCTINY_COOKIE_KEY_BYTES], unsigned slot)
{
    key[NAME_AT] = (uint8_t)((key[NAME_AT] & ~SLOT_MASK) | (slot & SLOT_MASK));
    DECLASSIFY(&key[NAME_AT], 1);
}

void mctiny_new_cookie_key(uint8_t key[MCTINY_COOKIE_KEY_BYTES],
                           const uint8_t seed[MCTINY_SEED_BYTES])
{
    SHAKE(key, MCTINY_COOKIE_KEY_BYTES, LABEL("new ring"), {seed, SEED_BYTES});
    name_key(key, 0);
    mct_wipe_stack();
}

void mctiny_ratchet_cookie_key(uint8_t key[MCTINY_COOKIE_KEY_BYTES])
{
    unsigned next_slot = key[NAME_AT] + 1U;
    key[NAME_AT] = 128;
    HASH(key + 1, {key, MCTINY_COOKIE_KEY_BYTES});
    HASH(key, {key, MCTINY_COOKIE_KEY_BYTES});
    name_key(key, next_slot);
    mct_wipe_stack();
}

static void derive_generation(struct cookie_keys *keys, size_t generation,
                              const uint8_t key[MCTINY_COOKIE_KEY_BYTES])
{
    keys->generations[generation].present = true;
    keys->generations[generation].name = key[NAME_AT];
    for (size_t kind = 0; kind < COOKIE_KINDS; kind++) {
        HASH(keys->generations[generation].keys[kind], KIND_LABELS[kind], {key, KEY_BYTES});
    }
}

bool mct_derive_cookie_keys(struct cookie_keys *keys, const struct mctiny_ring *ring)
{
    if (ring->latest >= MCTINY_RING_SLOTS || !(ring->present >> ring->latest & 1)) {
        return false;
    }
    WIPE(*keys);
    keys->latest = ring->latest;
    keys->minute = ring->minute;
    for (size_t slot = 0; slot < MCTINY_RING_SLOTS; slot++) {
        if (ring->present >> slot & 1) {
            derive_generation(keys, slot, ring->keys[slot]);
        }
    }
    uint8_t next[MCTINY_COOKIE_KEY_BYTES];
    memcpy(next, ring->keys[ring->latest], sizeof next);
    mctiny_ratchet_cookie_key(next);
    derive_generation(keys, NEXT_GENERATION, ring->has_next ? ring->next : next);
    WIPE(next);
    return true;
}

/* For a block cookie this is the paper's s <- hash(s_m, S), with N added. */
static const uint8_t *key_for(enum cookie_kind kind, size_t generation,
                              const struct cookie_keys *keys, struct cookie_binding *binding)
{
    const uint8_t *key = keys->generations[generation].keys[kind];
    if (kind >= BOUND_COOKIE_KINDS) {
        return key;
    }
    if (!binding->derived[kind][generation]) {
        HASH(binding->keys[kind][generation], LABEL("bound cookie"), {key, KEY_BYTES},
             {binding->transport_key, KEY_BYTES}, {binding->nonce_base, NONCE_BASE_BYTES});
        binding->derived[kind][generation] = true;
        if (kind == COOKIE_BLOCK) {
            mct_prepare_box_key(&binding->block_keys[generation], binding->nonce_base,
                                binding->keys[kind][generation]);
        }
    }
    return binding->keys[kind][generation];
}

const uint8_t *mct_latest_key(uint8_t *name, enum cookie_kind kind, const struct cookie_keys *keys,
                              struct cookie_binding *binding)
{
    *name = keys->generations[keys->latest].name;
    return key_for(kind, keys->latest, keys, binding);
}

/* Lists the generations that have this name, and returns how many. */
static size_t named_generations(size_t generations[2], uint8_t name, const struct cookie_keys *keys)
{
    /* The server chose the name itself and sent it to this client. */
    DECLASSIFY(&name, 1);
    size_t count = 0;
    const size_t candidates[] = {name & SLOT_MASK, NEXT_GENERATION};
    for (size_t i = 0; i < 2; i++) {
        size_t generation = candidates[i];
        if (keys->generations[generation].present && keys->generations[generation].name == name) {
            generations[count++] = generation;
        }
    }
    return count;
}

struct named_keys mct_named_keys(uint8_t name, enum cookie_kind kind,
                                 const struct cookie_keys *keys, struct cookie_binding *binding)
{
    size_t generations[2];
    struct named_keys named = {.count = named_generations(generations, name, keys)};
    for (size_t i = 0; i < named.count; i++) {
        named.keys[i] = key_for(kind, generations[i], keys, binding);
        named.minutes[i] = generations[i] == NEXT_GENERATION
                               ? keys->minute + 1
                               : keys->minute - ((keys->latest - generations[i]) & SLOT_MASK);
    }
    return named;
}

void mct_seal_cookie(uint8_t *cookie, const void *contents, size_t length,
                     const uint8_t nonce[NONCE_BYTES], enum cookie_kind kind,
                     const struct cookie_keys *keys, struct cookie_binding *binding)
{
    const uint8_t *key = mct_latest_key(cookie + AUTHENTICATOR_BYTES + length, kind, keys, binding);
    if (kind == COOKIE_BLOCK) {
        mct_seal_prepared(cookie, contents, length, nonce, &binding->block_keys[keys->latest]);
    } else {
        mct_seal(cookie, contents, length, nonce, key);
    }
}

bool mct_open_cookie(void *contents, const uint8_t *cookie, size_t length,
                     const uint8_t nonce[NONCE_BYTES], enum cookie_kind kind,
                     const struct cookie_keys *keys, struct cookie_binding *binding)
{
    size_t generations[2];
    size_t count = named_generations(generations, cookie[AUTHENTICATOR_BYTES + length], keys);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *key = key_for(kind, generations[i], keys, binding);
        if (kind == COOKIE_BLOCK ? mct_open_prepared(contents, cookie, length, nonce,
                                                     &binding->block_keys[generations[i]])
                                 : mct_open(contents, cookie, length, nonce, key)) {
            return true;
        }
    }
    return false;
}
