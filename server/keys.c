#include "keys.h"

#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "platform/command.h"
#include "platform/system.h"

enum {
    STALE_MS = 3 * 1000 * MCT_ROTATION_SECONDS,
    /* One failure may only mean that a file was being copied in just then. */
    FAILURES_BEFORE_WARNING = 2,
};

static void lock(struct server_keys *keys)
{
    while (atomic_flag_test_and_set_explicit(&keys->lock, memory_order_acquire)) {
        mct_sleep_ms(1);
    }
}

static void unlock(struct server_keys *keys)
{
    atomic_flag_clear_explicit(&keys->lock, memory_order_release);
}

static struct mctiny_identity *reserve_identities(void)
{
    return malloc(MCT_MAX_IDENTITIES * sizeof(struct mctiny_identity));
}

bool mct_reserve_key_copy(struct key_copy *copy)
{
    *copy = (struct key_copy){.identities = reserve_identities()};
    return copy->identities != NULL;
}

void mct_wipe_key_copy(struct key_copy *copy)
{
    mctiny_wipe(copy->identities, copy->identity_count * sizeof *copy->identities);
    copy->identity_count = 0;
    WIPE(copy->ring);
}

static bool replace_if_older(struct key_copy *copy, const struct key_copy *newest)
{
    if (copy->generation == newest->generation) {
        return false;
    }
    mct_wipe_key_copy(copy);
    memcpy(copy->identities, newest->identities,
           newest->identity_count * sizeof *newest->identities);
    copy->identity_count = newest->identity_count;
    copy->ring = newest->ring;
    copy->generation = newest->generation;
    return true;
}

bool mct_update_key_copy(struct key_copy *copy, struct server_keys *keys)
{
    lock(keys);
    const bool changed = replace_if_older(copy, &keys->published);
    unlock(keys);
    return changed;
}

struct key_status mct_key_status(struct server_keys *keys)
{
    lock(keys);
    const struct key_status status = keys->status;
    unlock(keys);
    return status;
}

static void publish(struct server_keys *keys)
{
    struct key_copy newest = {
        .generation = keys->keeper.generation + keys->identities.generation,
        .ring = keys->keeper.ring,
        .identity_count = keys->identities.count,
        .identities = keys->identities.identities,
    };
    lock(keys);
    replace_if_older(&keys->published, &newest);
    keys->status = (struct key_status){
        .identities = keys->identities.count,
        .age_ms = keys->keeper.age_ms,
        .latest = keys->keeper.ring.latest,
        .present = keys->keeper.ring.present,
        .healthy = keys->ring_failures == 0 && keys->identity_failures == 0,
    };
    unlock(keys);
    WIPE(newest.ring);
}

/* Says once when trouble starts, and once when it ends. */
static void track(uint32_t *failures, bool good, const struct mct_store_error *error,
                  const char *subject)
{
    if (good && *failures == FAILURES_BEFORE_WARNING) {
        mct_note("the %s on disk are in order again", subject);
    }
    if (good) {
        *failures = 0;
    } else if (*failures < FAILURES_BEFORE_WARNING && ++*failures == FAILURES_BEFORE_WARNING) {
        mct_note("warning: %s; carrying on with the %s in memory", error->message, subject);
    }
}

static bool refresh_ring(struct server_keys *keys)
{
    struct mct_store_error error;
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    const bool good =
        mct_store_load_ring(&keys->keeper, keys->directory, keys->policy, mct_wall_ms(),
                            (int64_t)(mct_steady_us() / 1000), seed, &error);
    WIPE(seed);
    if (keys->keeper.ring.present == 0) {
        return mct_fail("%s", error.message);
    }
    track(&keys->ring_failures, good, &error, "cookie keys");

    const bool stale = keys->policy == MCT_RING_AS_STORED && keys->keeper.age_ms > STALE_MS;
    if (stale && !keys->stale) {
        mct_note(
            "warning: %s: the cookie keys are stale, so past sessions are not being forgotten; "
            "run mctiny-rotate every minute, or leave out --no-rotate",
            keys->directory);
    }
    keys->stale = stale;
    return true;
}

bool mct_refresh_keys(struct server_keys *keys)
{
    struct mct_store_error error;
    if (!refresh_ring(keys)) {
        return false;
    }
    const bool good = mct_store_load_identities(&keys->identities, keys->directory, &error);
    track(&keys->identity_failures, good, &error, "identities");
    publish(keys);
    return true;
}

static bool has_hybrid_identity(const struct mct_identity_set *set)
{
    for (uint32_t i = 0; i < set->count; i++) {
        if (set->identities[i].hybrid) {
            return true;
        }
    }
    return false;
}

bool mct_open_identities(struct server_keys *keys, const char *directory, bool require_hybrid)
{
    struct mct_store_error error;
    memset(keys, 0, sizeof *keys);
    unlock(keys);
    keys->directory = directory;
    keys->identities.identities = reserve_identities();
    keys->identities.capacity = MCT_MAX_IDENTITIES;
    if (!keys->identities.identities || !mct_reserve_key_copy(&keys->published)) {
        return mct_fail("there is not enough memory");
    }
    if (!mct_store_load_identities(&keys->identities, directory, &error)) {
        return mct_fail("%s", error.message);
    }
    if (require_hybrid && !has_hybrid_identity(&keys->identities)) {
        return mct_fail("%s: no identity is hybrid, so --require-hybrid would turn every client "
                        "away; add one with mctiny-master --add",
                        directory);
    }
    return true;
}

bool mct_open_ring(struct server_keys *keys, enum mct_ring_policy policy)
{
    keys->policy = policy;
    return mct_refresh_keys(keys);
}

bool mct_inspect_ring(struct server_keys *keys, bool may_be_missing)
{
    static const uint8_t unused_seed[MCTINY_SEED_BYTES];
    struct mct_store_error error;
    return mct_store_load_ring(&keys->keeper, keys->directory, MCT_RING_AS_STORED, mct_wall_ms(), 0,
                               unused_seed, &error) ||
           (may_be_missing && error.kind == MCT_STORE_MISSING) || mct_fail("%s", error.message);
}

void mct_close_keys(struct server_keys *keys)
{
    mct_wipe_key_copy(&keys->published);
    free(keys->published.identities);
    mctiny_wipe(keys->identities.identities,
                keys->identities.count * sizeof *keys->identities.identities);
    free(keys->identities.identities);
    WIPE(*keys);
}
