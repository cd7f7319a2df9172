/*
 * The schedule: one step of the ratchet a minute, counted from the anchor in secret/epoch. Given a
 * copy of the directory and the time, every replica computes the same ring.
 */
#include <string.h>

#include "crypto/secrets.h"
#include "store/clock_files.h"
#include "store/ring_files.h"

enum {
    /* Manual steps may run this far ahead of the clock; more would postpone erasure too long. */
    MAX_LEAD_MS = MCTINY_RING_SLOTS * STEP_MS,
    /* Two years. It takes about a second to ratchet that far. */
    MAX_CATCH_UP_STEPS = 1 << 20,
    /* A lock held for longer than this is worth a warning. */
    LOCK_PATIENCE_MS = 5000,
    /* Replicas and tickets bear a step's difference, so a clock may stray by half of one. */
    CLOCK_TOLERANCE_MS = STEP_MS / 2,
    /* Catching up with an hour takes about as long as reading the ring. */
    QUICK_CATCH_UP_MS = 60 * STEP_MS,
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
    keeper->due_ms = keeper->stored_due_ms = whole_seconds(now);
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
        keeper->slipped = true;
    }
}

static void adopt(struct mct_ring_keeper *keeper, const struct stored_ring *stored, int64_t now)
{
    keeper->ring = stored->ring;
    keeper->due_ms = stored->anchored ? stored->due_ms : whole_seconds(now);
    keeper->stored_due_ms = keeper->due_ms;
}

/* Further than manual steps could have taken it. */
static bool is_far_ahead(const struct stored_ring *stored, int64_t now)
{
    return stored->anchored && stored->due_ms - now > MAX_LEAD_MS + STEP_MS;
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
    bool just_changed; /* since a running server last looked */
};

static int64_t schedule_time(const struct update *update)
{
    return update->steady_ms + update->keeper->clock_offset_ms;
}

/*
 * A server ignores a jump of the time of day, but mctiny-rotate from cron cannot. Once that has
 * moved the schedule to the new time, follow it, or each would undo the other every minute. One
 * that only reads the ring keeps the time of whoever writes it.
 */
static void follow_moved_schedule(struct update *update)
{
    const struct stored_ring *stored = &update->stored;
    if (update->policy == MCT_RING_FOLLOW) {
        update->keeper->clock_offset_ms =
            update->wall_ms - stored->clock_jump_ms - update->steady_ms;
    } else if (stored->anchored && distance(stored->anchor_ms, update->wall_ms) <= 2 * STEP_MS &&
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
    update->just_changed = keeper->ring.present != 0;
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

static bool write_if_due(struct update *update, struct mct_store_error *error)
{
    struct mct_ring_keeper *keeper = update->keeper;
    if (mct_ring_is_stored(&update->stored, &keeper->ring, keeper->due_ms)) {
        keeper->write_failed = false;
        return true;
    }
    /* The engines cannot see each other's locks, so what looks unfinished may be under way. */
    if (update->just_changed && !keeper->write_failed && keeper->due_ms == keeper->stored_due_ms) {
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
    keeper->write_failed = !written;
    keeper->recorded_jump_ms = update->stored.clock_jump_ms;
    return written;
}

/* A directory that holds no ring and takes none, as a mounted secret, has nothing to erase. */
static bool update_disk(struct update *update, struct mct_store_error *error)
{
    return write_if_due(update, error) ||
           (error->kind == MCT_STORE_READ_ONLY && update->stored.occupied == 0);
}

/* A server records its clock when it starts, jumps or writes the ring, so two never fight. */
static void watch_clock(const struct update *update, bool starting)
{
    struct mct_ring_keeper *keeper = update->keeper;
    const int64_t jump_ms = update->wall_ms - schedule_time(update);
    keeper->clock_jump_ms = distance(jump_ms, 0) > CLOCK_TOLERANCE_MS ? jump_ms : 0;
    if (update->policy != MCT_RING_ROTATE) {
        keeper->out_of_step =
            mct_is_out_of_step(update->directory) || is_far_ahead(&update->stored, update->wall_ms);
        return;
    }
    if (starting) {
        keeper->recorded_jump_ms = update->stored.clock_jump_ms;
    }
    if (distance(keeper->clock_jump_ms, keeper->recorded_jump_ms) > CLOCK_TOLERANCE_MS) {
        mct_record_clock_jump(update->directory, keeper->clock_jump_ms);
        keeper->recorded_jump_ms = keeper->clock_jump_ms;
    }
    if (keeper->slipped) {
        mct_record_out_of_step(update->directory, true);
    }
    keeper->out_of_step = keeper->slipped || mct_is_out_of_step(update->directory);
    keeper->slipped = false;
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
    watch_clock(&update, before.present == 0);
    WIPE(before);
    WIPE(update);
    mct_wipe_stack();
    return current;
}

bool mct_store_follow_ring(struct mctiny_ring *ring, struct mct_ring_keeper *keeper,
                           const char *directory, int64_t wall_ms,
                           const uint8_t seed[MCTINY_SEED_BYTES], struct mct_store_error *error)
{
    /* The ratchet cannot follow a clock that has been set back. */
    if (keeper->due_ms > wall_ms + keeper->clock_offset_ms) {
        WIPE(*keeper);
    }
    const bool loaded =
        mct_store_load_ring(keeper, directory, MCT_RING_FOLLOW, wall_ms, wall_ms, seed, error);
    *ring = keeper->ring;
    if (!loaded || keeper->due_ms - keeper->stored_due_ms <= QUICK_CATCH_UP_MS) {
        WIPE(*keeper);
    }
    return loaded;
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
    /* The schedule is on the time of day now, and a new ring has no replicas yet. */
    if (changed) {
        mct_record_clock_jump(directory, 0);
    }
    if (changed && (reseed || is_far_ahead(&stored, now))) {
        mct_record_out_of_step(directory, !reseed);
    }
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
