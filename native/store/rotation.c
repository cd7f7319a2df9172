/*
 * The schedule: one step of the ratchet a minute, counted from the anchor in secret/epoch. Given a
 * copy of the directory and the time, every replica computes the same ring.
 */
#include <string.h>

#include "crypto/secrets.h"
#include "store/ring_files.h"

enum {
    /* Manual steps may run this far ahead of the clock; more would postpone erasure too long. */
    MAX_LEAD_MS = MCTINY_RING_SLOTS * STEP_MS,
    /* Two years. It takes about a second to ratchet that far. */
    MAX_CATCH_UP_STEPS = 1 << 20,
    /* A lock held for longer than this is worth a warning. */
    LOCK_PATIENCE_MS = 5000,
};

static int64_t whole_seconds(int64_t ms)
{
    return ms - ms % 1000;
}

static int64_t distance(int64_t a, int64_t b)
{
    return a > b ? a - b : b - a;
}

static uint32_t clamped(int64_t ms)
{
    return ms < 0 ? 0 : ms > UINT32_MAX ? UINT32_MAX : (uint32_t)ms;
}

static const uint8_t *latest_key(const struct mctiny_ring *ring)
{
    return ring->keys[ring->latest];
}

static void start_afresh(struct mct_ring_keeper *keeper, int64_t now,
                         const uint8_t seed[MCTINY_SEED_BYTES])
{
    WIPE(keeper->ring);
    mctiny_new_cookie_key(keeper->ring.keys[0], seed);
    keeper->ring.present = 1;
    keeper->due_ms = whole_seconds(now);
}

static void step(struct mct_ring_keeper *keeper)
{
    struct mctiny_ring *ring = &keeper->ring;
    const uint8_t next = (ring->latest + 1) % MCTINY_RING_SLOTS;
    memcpy(ring->keys[next], latest_key(ring), MCTINY_COOKIE_KEY_BYTES);
    mctiny_ratchet_cookie_key(ring->keys[next]);
    ring->present |= 1U << next;
    ring->latest = next;
    keeper->due_ms += STEP_MS;
}

static void keep_to_schedule(struct mct_ring_keeper *keeper, int64_t now,
                             const uint8_t seed[MCTINY_SEED_BYTES])
{
    if ((now - keeper->due_ms) / STEP_MS > MAX_CATCH_UP_STEPS) {
        start_afresh(keeper, now, seed);
    }
    while (now - keeper->due_ms >= STEP_MS) {
        step(keeper);
    }
    if (keeper->due_ms - now > MAX_LEAD_MS) {
        keeper->due_ms = whole_seconds(now);
    }
}

static void adopt(struct mct_ring_keeper *keeper, const struct stored_ring *stored, int64_t now)
{
    keeper->ring = stored->ring;
    keeper->due_ms = stored->anchored ? stored->due_ms : whole_seconds(now);
}

/* ---- Keeping a ring up to date ---- */

struct update {
    struct mct_ring_keeper *keeper;
    const char *directory;
    enum mct_ring_policy policy;
    int64_t wall_ms;
    int64_t steady_ms;
    const uint8_t *seed;
    struct stored_ring stored;
};

static int64_t schedule_time(const struct update *update)
{
    return update->steady_ms + update->keeper->clock_offset_ms;
}

/*
 * A server ignores a jump of the time of day, but mctiny-rotate from cron cannot. Once that has
 * moved the schedule to the new time, follow it, or each would undo the other every minute.
 */
static void follow_moved_schedule(struct update *update)
{
    const struct stored_ring *stored = &update->stored;
    if (stored->anchored && distance(stored->anchor_ms, update->wall_ms) <= 2 * STEP_MS &&
        distance(stored->anchor_ms, schedule_time(update)) > 4 * STEP_MS) {
        update->keeper->clock_offset_ms = update->wall_ms - update->steady_ms;
    }
}

/* The disk is believed when it changes. While it does not, as when read-only, memory leads. */
static bool take_in_changes(struct update *update, struct mct_store_error *error)
{
    struct mct_ring_keeper *keeper = update->keeper;
    struct stored_ring *stored = &update->stored;
    if (!mct_read_ring(stored, update->directory, error)) {
        return false;
    }
    if (mct_equal(stored->digest, keeper->stored_digest, sizeof stored->digest)) {
        return true;
    }
    if (stored->ring.present == 0) {
        /* A ring that vanishes under a running server is probably being replaced. */
        if (keeper->ring.present != 0 || update->policy != MCT_RING_ROTATE) {
            const struct path path = mct_path(update->directory, COOKIE_KEYS, NULL);
            return mct_store_fail(error, MCT_STORE_MISSING, path.text,
                                  "there is no cookie key; run mctiny-rotate");
        }
        start_afresh(keeper, schedule_time(update), update->seed);
    } else if (stored->anchored || !mct_ring_holds(&keeper->ring, latest_key(&stored->ring))) {
        follow_moved_schedule(update);
        adopt(keeper, stored, schedule_time(update));
    }
    memcpy(keeper->stored_digest, stored->digest, sizeof stored->digest);
    return true;
}

static bool update_memory(struct update *update, struct mct_store_error *error)
{
    const bool read = take_in_changes(update, error);
    if (update->keeper->ring.present != 0 && update->policy != MCT_RING_AS_STORED) {
        keep_to_schedule(update->keeper, schedule_time(update), update->seed);
    }
    return read;
}

static bool update_disk(struct update *update, struct mct_store_error *error)
{
    const struct mct_ring_keeper *keeper = update->keeper;
    if (mct_ring_is_stored(&update->stored, &keeper->ring, keeper->due_ms)) {
        return true;
    }
    intptr_t lock = 0;
    const enum mct_file_error locked = mct_lock_ring(update->directory, false, &lock, error);
    if (locked != MCT_FILE_OK) {
        const bool overdue =
            update->stored.anchored &&
            schedule_time(update) - update->stored.due_ms > STEP_MS + LOCK_PATIENCE_MS;
        return locked == MCT_FILE_BUSY && !overdue;
    }
    const bool written =
        update_memory(update, error) &&
        mct_write_ring(update->directory, &update->stored, &keeper->ring, keeper->due_ms, error);
    mct_file_unlock(lock);
    return written;
}

static void describe(const struct update *update, const struct mctiny_ring *before)
{
    struct mct_ring_keeper *keeper = update->keeper;
    const int64_t now = schedule_time(update);
    if (!mct_equal((const uint8_t *)before, (const uint8_t *)&keeper->ring, sizeof *before)) {
        keeper->generation++;
    }
    if (!mct_equal(latest_key(before), latest_key(&keeper->ring), MCTINY_COOKIE_KEY_BYTES)) {
        const bool seen_arriving = before->present != 0 || keeper->due_ms > now;
        keeper->since_ms = seen_arriving ? now : keeper->due_ms;
    }
    keeper->age_ms = clamped(now - keeper->since_ms);
    keeper->next_step_ms = clamped(keeper->due_ms + STEP_MS - now);
}

bool mct_store_load_ring(struct mct_ring_keeper *keeper, const char *directory,
                         enum mct_ring_policy policy, int64_t wall_ms, int64_t steady_ms,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_store_error *error)
{
    if (keeper->ring.present == 0) {
        if (!mct_check_state_directory(directory, error)) {
            return false;
        }
        keeper->clock_offset_ms = wall_ms - steady_ms;
    }
    struct mctiny_ring before = keeper->ring;
    struct update update = {
        .keeper = keeper,
        .directory = directory,
        .policy = policy,
        .wall_ms = wall_ms,
        .steady_ms = steady_ms,
        .seed = seed,
    };
    const bool current =
        update_memory(&update, error) && (policy != MCT_RING_ROTATE || update_disk(&update, error));
    describe(&update, &before);
    WIPE(before);
    WIPE(update);
    mct_wipe_stack();
    return current;
}

/* ---- Changing a ring by hand ---- */

static bool plan_step(struct mct_ring_keeper *keeper, struct stored_ring *stored,
                      const char *directory, int64_t now, const uint8_t seed[MCTINY_SEED_BYTES],
                      struct mct_store_error *error)
{
    if (!mct_read_ring(stored, directory, error)) {
        return false;
    }
    if (stored->ring.present == 0) {
        start_afresh(keeper, now, seed);
        return true;
    }
    adopt(keeper, stored, now);
    step(keeper);
    if (!stored->anchored) {
        keeper->due_ms = whole_seconds(now);
    }
    keep_to_schedule(keeper, now, seed);
    return true;
}

static void plan_reseed(struct mct_ring_keeper *keeper, struct stored_ring *stored,
                        const char *directory, int64_t now, const uint8_t seed[MCTINY_SEED_BYTES])
{
    struct mct_store_error ignored;
    if (!mct_read_ring(stored, directory, &ignored)) {
        *stored = (struct stored_ring){.linked = NO_SLOT, .root = NO_SLOT};
    }
    start_afresh(keeper, now, seed);
}

static bool change_ring(const char *directory, bool reseed, int64_t now,
                        const uint8_t seed[MCTINY_SEED_BYTES], struct mct_store_error *error)
{
    intptr_t lock = 0;
    if (!mct_check_state_directory(directory, error) ||
        mct_lock_ring(directory, true, &lock, error) != MCT_FILE_OK) {
        return false;
    }
    struct mct_ring_keeper keeper = {0};
    struct stored_ring stored;
    if (reseed) {
        plan_reseed(&keeper, &stored, directory, now, seed);
    }
    const bool changed = (reseed || plan_step(&keeper, &stored, directory, now, seed, error)) &&
                         mct_write_ring(directory, &stored, &keeper.ring, keeper.due_ms, error);
    mct_file_unlock(lock);
    WIPE(keeper);
    WIPE(stored);
    mct_wipe_stack();
    return changed;
}

bool mct_store_step_ring(const char *directory, int64_t wall_ms,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_store_error *error)
{
    return change_ring(directory, false, wall_ms, seed, error);
}

bool mct_store_reseed_ring(const char *directory, int64_t wall_ms,
                           const uint8_t seed[MCTINY_SEED_BYTES], struct mct_store_error *error)
{
    return change_ring(directory, true, wall_ms, seed, error);
}
