/*
 * A reader starts at the slot that `latest` names, the root, and follows the ratchet through the
 * slots in both directions. Whatever it does not reach is stale. A writer goes in this order:
 *
 *  1. the epoch file, with an anchor for the new latest key and one for the root;
 *  2. the slots, the root's last;
 *  3. `latest`;
 *  4. the erasure of stale slots.
 *
 * So wherever it stops, a reader reaches an anchored key, from which the schedule gives the rest.
 */
#include "store/ring_files.h"

#include <string.h>

#include "crypto/primitives.h"
#include "crypto/secrets.h"
#include "store/clock_files.h"

#define EPOCH "epoch"
#define LATEST "latest"
#define LOCK "lock"

enum { SLOTS = MCTINY_RING_SLOTS, COOKIE_KEY_BYTES = MCTINY_COOKIE_KEY_BYTES, READ_ATTEMPTS = 4 };

static const char *const slot_names[SLOTS] = {"0", "1", "2", "3", "4", "5", "6", "7"};

/* The files' contents at about one moment. Secret. */
struct snapshot {
    int64_t clock_jump_ms;
    uint32_t sizes[SLOTS];
    uint32_t epoch_size;
    uint8_t keys[SLOTS][COOKIE_KEY_BYTES];
    uint8_t epoch[1024];
    uint8_t occupied;
    uint8_t linked;
};

static bool has(uint8_t slots, unsigned slot)
{
    return (slots >> slot) & 1;
}

static unsigned after(unsigned slot, unsigned steps)
{
    return (slot + steps) % SLOTS;
}

static unsigned steps_between(unsigned from, unsigned to)
{
    return (to + SLOTS - from) % SLOTS;
}

/* A key's slot is public: every cookie ends in it. */
static unsigned slot_of(const uint8_t key[COOKIE_KEY_BYTES])
{
    return key[COOKIE_KEY_BYTES - 1] % SLOTS;
}

bool mct_ring_holds(const struct mctiny_ring *ring, const uint8_t key[MCTINY_COOKIE_KEY_BYTES])
{
    const unsigned slot = slot_of(key);
    return has(ring->present, slot) && mct_equal(ring->keys[slot], key, COOKIE_KEY_BYTES);
}

/* ---- Reading ---- */

static bool read_latest(uint8_t *linked, const char *directory, struct mct_store_error *error)
{
    const struct path path = mct_path(directory, COOKIE_KEYS, LATEST);
    uint8_t target[COOKIE_KEY_BYTES];
    uint32_t length = 0;
    const enum mct_file_error result = mct_link_read(path.text, target, sizeof target, &length);
    *linked = NO_SLOT;
    if (result == MCT_FILE_OK && length == COOKIE_KEY_BYTES) {
        *linked = (uint8_t)slot_of(target); /* A copy that followed the link. */
    } else if (result == MCT_FILE_OK && length == 1 && target[0] >= '0' && target[0] <= '7') {
        *linked = (uint8_t)(target[0] - '0');
    }
    WIPE(target);
    if (*linked != NO_SLOT || result == MCT_FILE_MISSING) {
        return true;
    }
    if (result != MCT_FILE_OK && result != MCT_FILE_TOO_LARGE) {
        return mct_read_failed(error, path.text, result);
    }
    return mct_store_fail(error, MCT_STORE_DAMAGED, path.text,
                          "it names no slot from 0 to 7; run mctiny-rotate --reseed");
}

static bool take_snapshot(struct snapshot *files, const char *directory,
                          struct mct_store_error *error)
{
    memset(files, 0, sizeof *files);
    if (!read_latest(&files->linked, directory, error)) {
        return false;
    }
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        const struct path path = mct_path(directory, COOKIE_KEYS, slot_names[slot]);
        const enum mct_file_error result =
            mct_file_read(path.text, files->keys[slot], COOKIE_KEY_BYTES, &files->sizes[slot]);
        if (result == MCT_FILE_OK || result == MCT_FILE_TOO_LARGE) {
            files->occupied |= 1U << slot;
        } else if (result != MCT_FILE_MISSING) {
            return mct_read_failed(error, path.text, result);
        }
    }
    files->clock_jump_ms = mct_read_clock_jump(directory);
    const struct path path = mct_path(directory, SECRETS, EPOCH);
    const enum mct_file_error result =
        mct_file_read(path.text, files->epoch, sizeof files->epoch, &files->epoch_size);
    if (result == MCT_FILE_MISSING || result == MCT_FILE_TOO_LARGE) {
        files->epoch_size = 0;
        return true;
    }
    return result == MCT_FILE_OK || mct_read_failed(error, path.text, result);
}

/* Readers take no lock. Instead they read until the files have stood still for two passes. */
static bool take_steady_snapshot(struct snapshot *files, uint8_t digest[HASH_BYTES],
                                 const char *directory, struct mct_store_error *error)
{
    uint8_t previous[HASH_BYTES] = {0};
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (!take_snapshot(files, directory, error)) {
            return false;
        }
        HASH(digest, {files, sizeof *files});
        if (mct_equal(digest, previous, HASH_BYTES)) {
            break;
        }
        memcpy(previous, digest, HASH_BYTES);
    }
    return true;
}

/* What is wrong with a slot's file, or NULL. */
static const char *slot_fault(const struct snapshot *files, unsigned slot)
{
    static const uint8_t zeros[KEY_BYTES];
    if (!has(files->occupied, slot)) {
        return "is missing";
    }
    if (files->sizes[slot] != COOKIE_KEY_BYTES) {
        return files->sizes[slot] < COOKIE_KEY_BYTES ? "is cut short" : "is too long";
    }
    if (slot_of(files->keys[slot]) != slot || mct_equal(files->keys[slot], zeros, KEY_BYTES)) {
        return "is damaged";
    }
    return NULL;
}

static bool ratchets_into_next(const struct snapshot *files, unsigned slot)
{
    if (slot_fault(files, slot) || slot_fault(files, after(slot, 1))) {
        return false;
    }
    uint8_t key[COOKIE_KEY_BYTES];
    memcpy(key, files->keys[slot], sizeof key);
    mctiny_ratchet_cookie_key(key);
    const bool follows = mct_equal(key, files->keys[after(slot, 1)], sizeof key);
    WIPE(key);
    return follows;
}

static void follow_ratchet(struct mctiny_ring *ring, const struct snapshot *files, unsigned root)
{
    unsigned slot = root;
    for (int i = 1; i < SLOTS && ratchets_into_next(files, slot); i++) {
        slot = after(slot, 1);
    }
    ring->latest = (uint8_t)slot;
    do {
        memcpy(ring->keys[slot], files->keys[slot], COOKIE_KEY_BYTES);
        ring->present |= 1U << slot;
        slot = after(slot, SLOTS - 1);
    } while (slot != ring->latest && ratchets_into_next(files, slot));
}

/* Any key of the ring will do, so steps by a program that ignores the epoch file count too. */
static void find_anchor(struct stored_ring *stored, const struct epoch *epoch)
{
    for (int i = 0; i < EPOCH_ANCHORS; i++) {
        const struct anchor *anchor = &epoch->anchors[i];
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            const struct anchor named = mct_anchor(stored->ring.keys[slot], 0);
            if (has(stored->ring.present, slot) &&
                mct_equal(named.name, anchor->name, ANCHOR_NAME_BYTES)) {
                stored->anchored = true;
                stored->anchor_ms = anchor->due_ms;
                stored->due_ms =
                    anchor->due_ms + (int64_t)steps_between(slot, stored->ring.latest) * STEP_MS;
                return;
            }
        }
    }
}

/* `latest` is missing from a copy that dropped links, and while a ring is first written. */
static uint8_t choose_root(const struct snapshot *files)
{
    if (files->linked != NO_SLOT) {
        return files->linked;
    }
    uint8_t slot = 0;
    while (slot < NO_SLOT && slot_fault(files, slot)) {
        slot++;
    }
    return slot;
}

static bool interpret(struct stored_ring *stored, const struct snapshot *files,
                      const char *directory, struct mct_store_error *error)
{
    stored->clock_jump_ms = files->clock_jump_ms;
    stored->occupied = files->occupied;
    stored->linked = files->linked;
    stored->root = choose_root(files);
    if (stored->root == NO_SLOT || files->occupied == 0) {
        return true;
    }
    const char *fault = slot_fault(files, stored->root);
    if (fault) {
        const struct path path = mct_path(directory, COOKIE_KEYS, slot_names[stored->root]);
        return mct_store_fail(error, MCT_STORE_DAMAGED, path.text,
                              "the latest cookie key %s; run mctiny-rotate --reseed", fault);
    }
    follow_ratchet(&stored->ring, files, stored->root);

    struct epoch epoch;
    const enum epoch_reading reading = mct_parse_epoch(&epoch, files->epoch, files->epoch_size);
    if (reading == EPOCH_FROM_LATER_RELEASE) {
        const struct path path = mct_path(directory, SECRETS, EPOCH);
        return mct_store_fail(error, MCT_STORE_DAMAGED, path.text,
                              "a later release wrote it; upgrade, or delete the file");
    }
    if (reading == EPOCH_READ) {
        find_anchor(stored, &epoch);
    }
    return true;
}

bool mct_read_ring(struct stored_ring *stored, const char *directory, struct mct_store_error *error)
{
    struct snapshot files;
    memset(stored, 0, sizeof *stored);
    const bool read = take_steady_snapshot(&files, stored->digest, directory, error) &&
                      interpret(stored, &files, directory, error);
    WIPE(files);
    if (stored->ring.present == 0) {
        /* All ways of having no ring are alike, so a first write that fails is tried again. */
        memset(stored->digest, 0xff, sizeof stored->digest);
    }
    return read;
}

/* ---- Writing ---- */

bool mct_ring_is_stored(const struct stored_ring *stored, const struct mctiny_ring *ring,
                        int64_t due_ms)
{
    return mct_equal((const uint8_t *)&stored->ring, (const uint8_t *)ring, sizeof *ring) &&
           stored->occupied == ring->present && stored->linked == ring->latest &&
           stored->anchored && stored->anchor_ms == due_ms && stored->due_ms == due_ms;
}

static bool write_epoch(const char *directory, const struct stored_ring *stored,
                        const struct mctiny_ring *ring, int64_t due_ms,
                        struct mct_store_error *error)
{
    struct epoch epoch;
    epoch.anchors[0] = epoch.anchors[1] = mct_anchor(ring->keys[ring->latest], due_ms);
    if (stored->anchored) {
        const int64_t behind_ms =
            (int64_t)steps_between(stored->root, stored->ring.latest) * STEP_MS;
        epoch.anchors[1] = mct_anchor(stored->ring.keys[stored->root], stored->due_ms - behind_ms);
    }
    uint8_t file[EPOCH_FILE_BYTES];
    mct_format_epoch(file, &epoch);
    return mct_replace_file(directory, SECRETS, EPOCH, file, sizeof file, error);
}

static bool write_slots(const char *directory, const struct stored_ring *stored,
                        const struct mctiny_ring *ring, struct mct_store_error *error)
{
    for (unsigned steps = 1; steps <= SLOTS; steps++) {
        const unsigned slot = after(stored->root, steps);
        if (has(ring->present, slot) && !mct_ring_holds(&stored->ring, ring->keys[slot]) &&
            !mct_replace_file(directory, COOKIE_KEYS, slot_names[slot], ring->keys[slot],
                              COOKIE_KEY_BYTES, error)) {
            return false;
        }
    }
    return true;
}

static bool write_latest(const char *directory, unsigned slot, struct mct_store_error *error)
{
    const struct path staged = mct_staging_path(directory, COOKIE_KEYS, LATEST);
    const struct path path = mct_path(directory, COOKIE_KEYS, LATEST);
    mct_file_erase(staged.text);
    enum mct_file_error result = mct_link_create(staged.text, slot_names[slot]);
    if (result == MCT_FILE_OK) {
        result = mct_file_rename(staged.text, path.text);
    }
    return result == MCT_FILE_OK || mct_write_failed(error, path.text, result);
}

/* A killed writer leaves a staged key behind: in secret/, if it was of release 1.0.0. */
static void erase_leftovers(const char *directory, unsigned slot)
{
    char released_name[] = "0.tmp";
    released_name[0] = slot_names[slot][0];
    const struct path released = mct_path(directory, SECRETS, released_name);
    const struct path staged = mct_staging_path(directory, COOKIE_KEYS, slot_names[slot]);
    mct_file_erase(released.text);
    mct_file_erase(staged.text);
}

static bool erase_other_slots(const char *directory, const struct mctiny_ring *ring,
                              struct mct_store_error *error)
{
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        erase_leftovers(directory, slot);
        if (!has(ring->present, slot) &&
            !mct_withdraw_file(directory, COOKIE_KEYS, slot_names[slot], error)) {
            return false;
        }
    }
    return true;
}

bool mct_write_ring(const char *directory, const struct stored_ring *stored,
                    const struct mctiny_ring *ring, int64_t due_ms, struct mct_store_error *error)
{
    /* Erasing old keys matters more than recording when, so this failure stops nothing. */
    const bool anchored = write_epoch(directory, stored, ring, due_ms, error);
    return write_slots(directory, stored, ring, error) &&
           (stored->linked == ring->latest || write_latest(directory, ring->latest, error)) &&
           erase_other_slots(directory, ring, error) && anchored;
}

enum mct_file_error mct_lock_ring(const char *directory, bool wait, intptr_t *lock,
                                  struct mct_store_error *error)
{
    if (!mct_ensure_folder(directory, COOKIE_KEYS, true, error)) {
        return MCT_FILE_FAILED;
    }
    const struct path path = mct_path(directory, COOKIE_KEYS, LOCK);
    const enum mct_file_error result = mct_file_lock(path.text, wait, lock);
    if (result != MCT_FILE_OK) {
        mct_write_failed(error, path.text, result);
    }
    return result;
}

void mct_erase_ring(const char *directory)
{
    const struct path others[] = {
        mct_staging_path(directory, COOKIE_KEYS, LATEST), mct_path(directory, SECRETS, EPOCH),
        mct_path(directory, COOKIE_KEYS, LOCK),           mct_path(directory, COOKIE_KEYS, LATEST),
        mct_path(directory, COOKIE_KEYS, NULL),
    };
    struct mct_store_error ignored;
    erase_other_slots(directory, &(const struct mctiny_ring){0}, &ignored);
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++) {
        mct_file_erase(others[i].text);
    }
}
