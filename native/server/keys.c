#include "server/keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "crypto/primitives.h"
#include "crypto/secrets.h"
#include "platform/system.h"

enum {
    /* A smaller step of the clock is a correction, and a ratchet follows it. */
    CLOCK_JUMP_MS = 30000,
    /* One failure may only mean that a file was being copied in just then. */
    FAILURES_BEFORE_WARNING = 2,
};

static bool fail(const struct mct_keys *keys, const struct mct_state_error *error)
{
    return mct_tell(&keys->settings.notes, MCT_NOTE_KEYS_FAILED, "%s", error->message);
}

bool mct_reserve_identities(struct mct_identity_set *set)
{
    set->capacity = MCT_MAX_IDENTITIES;
    set->identities = malloc(set->capacity * sizeof *set->identities);
    return set->identities != NULL;
}

void mct_replace_identities(struct mct_identity_set *set, const struct mctiny_identity *identities,
                            size_t count)
{
    mctiny_wipe(set->identities, set->count * sizeof *identities);
    memcpy(set->identities, identities, count * sizeof *identities);
    set->count = (uint32_t)count;
    set->generation++;
    mct_wipe_registers();
}

void mct_release_identities(struct mct_identity_set *set)
{
    if (set->count > 0) {
        mctiny_wipe(set->identities, set->count * sizeof *set->identities);
    }
    free(set->identities);
}

bool mct_open_keys(struct mct_keys *keys, const struct mct_key_settings *settings)
{
    struct mct_state_error error;
    keys->settings = *settings;
    if (!mct_reserve_identities(&keys->identities)) {
        return mct_tell(&settings->notes, MCT_NOTE_MEMORY_FAILED, NO_MEMORY);
    }
    return !settings->directory ||
           mct_state_load_identities(&keys->identities, settings->directory, &error) ||
           fail(keys, &error);
}

bool mct_check_keys(const struct mct_keys *keys)
{
    const char *directory = keys->settings.directory;
    struct mct_public_key_buffer *buffer = malloc(sizeof *buffer);
    struct mct_state_error error;
    if (!buffer) {
        return mct_tell(&keys->settings.notes, MCT_NOTE_MEMORY_FAILED, NO_MEMORY);
    }
    bool sound = true;
    for (uint32_t i = 0; sound && directory && i < keys->identities.count; i++) {
        sound =
            mct_state_check_identity(&keys->identities.identities[i], directory, buffer, &error);
    }
    free(buffer);
    return sound || fail(keys, &error);
}

bool mct_has_hybrid_identity(const struct mct_keys *keys)
{
    for (uint32_t i = 0; i < keys->identities.count; i++) {
        if (keys->identities.identities[i].hybrid) {
            return true;
        }
    }
    return false;
}

/* ---- Warnings: each is given once, when its trouble starts ---- */

static bool begins(bool *state, bool now)
{
    const bool before = *state;
    *state = now;
    return now && !before;
}

static void track(const struct mct_keys *keys, uint32_t *failures, bool good,
                  const struct mct_state_error *error, const char *subject)
{
    const struct mct_notes *notes = &keys->settings.notes;
    if (good && *failures == FAILURES_BEFORE_WARNING) {
        mct_tell(notes, MCT_NOTE_RECOVERY, "the %s on disk are in order again", subject);
    }
    if (good) {
        *failures = 0;
    } else if (*failures < FAILURES_BEFORE_WARNING && ++*failures == FAILURES_BEFORE_WARNING) {
        mct_tell(notes, MCT_NOTE_WARNING, "%s; carrying on with the %s in memory", error->message,
                 subject);
    }
}

static void watch_identities(struct mct_keys *keys)
{
    if (begins(&keys->unusable, keys->settings.require_hybrid && keys->identities.count > 0 &&
                                    !mct_has_hybrid_identity(keys))) {
        mct_tell(&keys->settings.notes, MCT_NOTE_WARNING,
                 "hybrid mode is required but no identity is hybrid, so every client is turned "
                 "away; add one with mctiny-master --add or mctiny keygen --add");
    }
}

/* ---- The schedule ---- */

static bool shares_keys(const struct mct_keys *keys)
{
    return keys->policy.mode != MCT_KEYS_IN_MEMORY && !keys->settings.runs_once;
}

/*
 * Private keys count whole minutes from now. Their index skips past every key before, so that
 * whoever remembers requests by it sees those keys die.
 */
static void restart_clock(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms)
{
    const int64_t unused = (int64_t)keys->index + 2 * (int64_t)MCT_SCHEDULE_KEYS;
    const int64_t today = wall_ms / MCT_MINUTE_MS;
    const int64_t start_ms = (today > unused ? today : unused) * MCT_MINUTE_MS;
    keys->clock_offset_ms = (shares_keys(keys) ? wall_ms : start_ms) - steady_ms;
}

/* Without a readable policy, the last one stays. */
static bool follow_policy(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms,
                          struct mct_state_error *error)
{
    const char *directory = keys->settings.directory;
    struct mct_key_policy policy;
    if (!mct_state_read_policy(&policy, directory, error)) {
        return false;
    }
    if (keys->policy.is_stored && !policy.is_stored) {
        error->is_unwritable = false;
        snprintf(error->message, sizeof error->message, "%s: secret/schedule has gone", directory);
        return false;
    }
    if (keys->index == 0 || policy.mode != keys->policy.mode ||
        memcmp(policy.generation, keys->policy.generation, MCT_GENERATION_BYTES) != 0) {
        keys->policy = policy;
        keys->latest_since_ms = steady_ms;
        WIPE(keys->schedule);
        memcpy(keys->schedule.generation, policy.generation, MCT_GENERATION_BYTES);
        restart_clock(keys, wall_ms, steady_ms);
    } else if (policy.steps > keys->policy.steps) {
        keys->policy.steps = policy.steps;
    }
    return true;
}

/*
 * The processes of one host follow its clock together, and a jump only ends some sessions early.
 * But a ratchet cannot step back, so it does not follow a jump that may be a mistake.
 */
static void follow_clock(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms)
{
    const int64_t jump_ms = wall_ms - steady_ms - keys->clock_offset_ms;
    const int64_t size_ms = jump_ms > 0 ? jump_ms : -jump_ms;
    const bool ignored = keys->policy.mode == MCT_KEYS_BY_RATCHET && size_ms > CLOCK_JUMP_MS;
    if (!ignored) {
        keys->clock_offset_ms += jump_ms;
    }
    if (begins(&keys->clock_jumped, ignored)) {
        mct_tell(&keys->settings.notes, MCT_NOTE_WARNING,
                 "%s: the clock has jumped %s by %.0f s, and the cookie keys keep to the old time. "
                 "If the new time is right, restart this server",
                 keys->settings.directory, jump_ms > 0 ? "forward" : "back",
                 (double)size_ms / 1000);
    }
}

/* False for trouble with the directory, after which the keys in memory have still moved on. */
static bool advance(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms,
                    const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    const char *directory = keys->settings.directory;
    struct mct_schedule *schedule = &keys->schedule;
    const bool starting = keys->index == 0;
    bool good = !directory || follow_policy(keys, wall_ms, steady_ms, error);
    if (!good && starting) {
        return false;
    }
    if (shares_keys(keys)) {
        follow_clock(keys, wall_ms, steady_ms);
    } else if (starting && !directory && !keys->settings.is_supplied) {
        restart_clock(keys, wall_ms, steady_ms);
    }
    const struct mct_key_policy *policy = &keys->policy;
    const uint64_t now = keys->index = mct_key_index(steady_ms + keys->clock_offset_ms, policy);

    if (shares_keys(keys)) {
        const bool loaded = mct_state_load_keys(schedule, directory, policy, now, seed, error);
        /* Without its policy a directory gets no new keys, but still loses the old. */
        return loaded &&
               (good ? mct_state_save_keys(schedule, directory, policy, now, starting, seed, error)
                     : mct_state_erase_dead_keys(directory, policy, now, error)) &&
               good;
    }
    if (keys->settings.is_supplied) {
        /* While their source is out of reach, all replicas derive the same keys. */
        mct_schedule_ratchet(schedule, now);
    } else {
        mct_schedule_invent(schedule, now, seed);
        mct_schedule_invent(schedule, now + 1, seed);
    }
    mct_schedule_expire(schedule, now);
    /* Keys that were shared until a moment ago. Where that fails, they are at least not in use. */
    if (good && directory && policy->mode == MCT_KEYS_IN_MEMORY) {
        good = mct_state_erase_dead_keys(directory, policy, now, error) || starting;
    }
    return good;
}

static void take_over(const struct mct_keys *keys)
{
    const struct mct_key_settings *settings = &keys->settings;
    struct mct_state_error error;
    bool had_ring = false;
    if (!mct_state_take_over(&had_ring, settings->directory, &error)) {
        mct_tell(&settings->notes, MCT_NOTE_WARNING,
                 "%s; it is not used, but it opens the traffic of the release that wrote it",
                 error.message);
    } else if (had_ring && keys->policy.mode == MCT_KEYS_IN_MEMORY) {
        mct_tell(&settings->notes, MCT_NOTE_WARNING, "%s: " MCT_RING_ERASED, settings->directory);
    }
}

static void update_ring(struct mct_keys *keys, int64_t steady_ms)
{
    struct mctiny_ring ring;
    mct_schedule_ring(&ring, &keys->schedule, keys->index);
    if (ring.minute != keys->ring.minute) {
        keys->latest_since_ms = steady_ms;
    }
    keys->age_ms = (uint32_t)(steady_ms - keys->latest_since_ms);
    keys->ring_changes += !mct_equal((uint8_t *)&ring, (uint8_t *)&keys->ring, sizeof ring);
    memcpy(&keys->ring, &ring, sizeof ring);
    WIPE(ring);
}

bool mct_refresh_keys(struct mct_keys *keys, int64_t wall_ms, int64_t steady_ms,
                      const uint8_t seed[MCTINY_SEED_BYTES])
{
    const char *directory = keys->settings.directory;
    const bool starting = keys->index == 0;
    struct mct_state_error error;
    bool good = advance(keys, wall_ms, steady_ms, seed, &error);
    /* A server that runs already will look again soon. */
    while (!good && starting && directory && mct_state_policy_moved_on(&keys->policy, directory)) {
        keys->index = 0;
        good = advance(keys, wall_ms, steady_ms, seed, &error);
    }
    update_ring(keys, steady_ms);
    mct_wipe_stack();
    if (!good && starting) {
        return mct_tell(&keys->settings.notes, MCT_NOTE_KEYS_FAILED, "%s%s", error.message,
                        error.is_unwritable
                            ? "; shared cookie keys need a directory that can be written, and "
                              "mctiny rotate DIR --cookie-keys memory does without"
                            : "");
    }
    if (directory) {
        if (starting) {
            take_over(keys);
        }
        track(keys, &keys->ring_failures, good, &error, "cookie keys");
        good = mct_state_load_identities(&keys->identities, directory, &error);
        track(keys, &keys->identity_failures, good, &error, "identities");
    }
    watch_identities(keys);
    return true;
}

/* ---- Keys that come from the program ---- */

bool mct_supply_identities(struct mct_keys *keys, const struct mctiny_identity *identities,
                           size_t count)
{
    if (keys->settings.directory || count > keys->identities.capacity) {
        return false;
    }
    mct_replace_identities(&keys->identities, identities, count);
    return true;
}

void mct_supply_schedule(struct mct_keys *keys, const struct mct_schedule *schedule, int64_t now_ms,
                         int64_t steady_ms)
{
    keys->schedule = *schedule;
    keys->clock_offset_ms = now_ms - steady_ms;
    keys->ring_changes++;
    mct_wipe_registers();
}

void mct_close_keys(struct mct_keys *keys)
{
    mct_release_identities(&keys->identities);
    WIPE(*keys);
}
