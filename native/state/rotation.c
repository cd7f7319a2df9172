/* What a person does to the cookie keys: a step, a reseed, or taking over an older directory. */
#include "crypto/primitives.h"
#include "crypto/secrets.h"
#include "state/policy.h"

uint64_t mct_key_index(int64_t clock_ms, const struct mct_key_policy *policy)
{
    /* A clock that was never set must still leave room for a whole schedule. */
    const int64_t minute = clock_ms / MCT_MINUTE_MS;
    return (uint64_t)(minute > MCT_SCHEDULE_KEYS ? minute : MCT_SCHEDULE_KEYS) + policy->steps;
}

/* A key, or the staged copy that a killed writer left. */
static bool erase_slot(bool *found, const char *directory, char slot, struct mct_state_error *error)
{
    const char name[] = {slot, '\0'};
    const struct file_path path = mct_path(directory, COOKIE_KEYS, name);
    uint32_t size = 0;
    mct_file_erase(mct_staging_path(directory, COOKIE_KEYS, name).text);
    if (mct_file_read(path.text, NULL, 0, &size) == MCT_FILE_MISSING) {
        return true;
    }
    *found = true;
    return mct_erase_file(path.text, error);
}

bool mct_state_take_over(bool *had_ring, const char *directory, struct mct_state_error *error)
{
    static const char *const companions[] = {
        COOKIE_KEYS "/latest",    COOKIE_KEYS "/.latest.tmp", COOKIE_KEYS "/lock",
        COOKIE_KEYS "/lock.held", SECRETS "/epoch",           SECRETS "/clock-jump",
        SECRETS "/out-of-step",
    };
    bool erased = true;
    *had_ring = false;
    for (int slot = 0; slot < MCTINY_RING_SLOTS; slot++) {
        erased &= erase_slot(had_ring, directory, (char)('0' + slot), error);
    }
    for (size_t i = 0; i < sizeof companions / sizeof companions[0]; i++) {
        mct_file_erase(mct_path(directory, companions[i], NULL).text);
    }
    mct_hide_secrets(directory);
    return erased;
}

static bool write_keys(const char *directory, const struct mct_key_policy *policy, int64_t wall_ms,
                       const uint8_t seed[SEED_BYTES], struct mct_state_error *error)
{
    struct mct_schedule schedule = {0};
    const uint64_t now = mct_key_index(wall_ms, policy);
    mct_tidy_steps(directory);
    const bool applied =
        policy->mode == MCT_KEYS_IN_MEMORY
            ? mct_state_erase_dead_keys(directory, policy, now, error)
            : mct_state_load_keys(&schedule, directory, policy, now, seed, error) &&
                  mct_state_save_keys(&schedule, directory, policy, now, false, seed, error);
    WIPE(schedule);
    return applied;
}

/* Brings the key files into line with a policy that has just changed. */
static bool apply(const char *directory, struct mct_key_policy *policy, int64_t wall_ms,
                  const uint8_t seed[SEED_BYTES], struct mct_state_error *error)
{
    while (!write_keys(directory, policy, wall_ms, seed, error)) {
        if (!mct_state_policy_moved_on(policy, directory)) {
            return false;
        }
    }
    return true;
}

static bool step(const char *directory, int64_t wall_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                 struct mct_state_error *error)
{
    struct mct_key_policy policy;
    if (!mct_state_read_policy(&policy, directory, error)) {
        return false;
    }
    policy.steps++;
    return mct_write_steps(directory, &policy, error) &&
           apply(directory, &policy, wall_ms, seed, error);
}

bool mct_state_reseed(const char *directory, const enum mct_key_mode *mode, int64_t wall_ms,
                      const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    struct mct_key_policy policy;
    if (!(mode ? mct_check_state_directory(directory, error)
               : mct_state_read_policy(&policy, directory, error))) {
        return false;
    }
    policy = (struct mct_key_policy){.mode = mode ? *mode : policy.mode};
    SHAKE(policy.generation, MCT_GENERATION_BYTES, LABEL("generation"), {seed, SEED_BYTES});
    return mct_write_policy(directory, &policy, error) &&
           apply(directory, &policy, wall_ms, seed, error);
}

bool mct_state_rotate(bool *stopped_sharing, const char *directory, struct mct_rotation rotation,
                      int64_t wall_ms, const uint8_t seed[MCTINY_SEED_BYTES],
                      struct mct_state_error *error)
{
    const enum mct_key_mode *mode = rotation.sets_mode ? &rotation.mode : NULL;
    bool had_ring = false;
    const bool rotated =
        (rotation.reseeds || mode ? mct_state_reseed(directory, mode, wall_ms, seed, error)
                                  : step(directory, wall_ms, seed, error)) &&
        mct_state_take_over(&had_ring, directory, error);
    *stopped_sharing = had_ring && !mode;
    return rotated;
}

static bool read_ring(struct mctiny_ring *ring, const char *directory,
                      const struct mct_key_policy *policy, int64_t wall_ms,
                      const uint8_t seed[SEED_BYTES], struct mct_state_error *error)
{
    if (policy->mode == MCT_KEYS_IN_MEMORY) {
        return mct_state_fail(error, directory,
                              "its cookie keys exist only in its server's memory; use that "
                              "server's openTicket, or " MCT_HOW_TO_SHARE);
    }
    struct mct_schedule schedule = {0};
    struct mct_state_error ignored;
    const uint64_t now = mct_key_index(wall_ms, policy);
    const bool loaded = mct_state_load_keys(&schedule, directory, policy, now, seed, error);
    /* Where it may write, an idle directory loses its old keys, and catches up only once. */
    if (loaded) {
        mct_state_save_keys(&schedule, directory, policy, now, false, seed, &ignored);
    }
    mct_schedule_ring(ring, &schedule, now);
    WIPE(schedule);
    return loaded;
}

bool mct_state_read_ring(struct mctiny_ring *ring, const char *directory, int64_t wall_ms,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    struct mct_key_policy policy;
    if (!mct_state_read_policy(&policy, directory, error)) {
        return false;
    }
    while (!read_ring(ring, directory, &policy, wall_ms, seed, error)) {
        if (!mct_state_policy_moved_on(&policy, directory)) {
            return false;
        }
    }
    return true;
}
