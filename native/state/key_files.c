/*
 * Shared cookie keys: a file for each, named by its generation and its index. A writer stages a key
 * and links it into place, so the first one decides it, and every process takes what is there. A
 * key never changes, and nothing needs a lock.
 */
#include <stdio.h>
#include <string.h>

#include "crypto/hex.h"
#include "crypto/primitives.h"
#include "crypto/secrets.h"
#include "state/policy.h"

enum { STAGING_TAG_BYTES = 6 };

/* What the name of a key's file says, or that of its staged copy. */
struct key_name {
    bool is_staged;
    bool is_ours; /* of the policy's generation */
    uint64_t index;
};

static bool read_key_name(struct key_name *key, const char *name,
                          const struct mct_key_policy *policy)
{
    uint8_t generation[MCT_GENERATION_BYTES];
    const char *rest = mct_read_numbered_name(generation, &key->index, name + (name[0] == '.'));
    key->is_staged = rest && (name[0] == '.' || rest[0] != '\0');
    key->is_ours = rest && memcmp(generation, policy->generation, sizeof generation) == 0;
    return rest != NULL;
}

static struct file_path key_path(const char *directory, const struct mct_key_policy *policy,
                                 uint64_t index)
{
    return mct_path(directory, COOKIE_KEYS, mct_numbered_name(policy->generation, index).text);
}

/* A file that is damaged, or is being erased just now, counts as missing. */
static enum mct_file_error adopt_key(struct mct_schedule *schedule, const struct file_path *path,
                                     uint64_t index)
{
    static const uint8_t zeros[KEY_BYTES];
    uint8_t key[MCTINY_COOKIE_KEY_BYTES] = {0};
    uint32_t length = 0;
    enum mct_file_error result = mct_file_read(path->text, key, sizeof key, &length);
    if (result == MCT_FILE_OK || result == MCT_FILE_TOO_LARGE) {
        /* A key's slot is public: every cookie ends in it. */
        const bool whole = length == sizeof key && !mct_equal(key, zeros, KEY_BYTES) &&
                           key[KEY_BYTES] % MCTINY_RING_SLOTS == index % MCTINY_RING_SLOTS;
        result = whole ? MCT_FILE_OK : MCT_FILE_MISSING;
    }
    if (result == MCT_FILE_OK) {
        mct_schedule_put(schedule, index, key);
    }
    WIPE(key);
    return result;
}

/* ---- Loading ---- */

/* Counts the keys that are stored, whatever their dates. */
static bool read_keys(uint32_t *stored, struct mct_schedule *schedule, const char *directory,
                      const struct mct_key_policy *policy, uint64_t now,
                      struct mct_state_error *error)
{
    struct listing listing;
    if (!mct_list_folder(&listing, directory, COOKIE_KEYS, error)) {
        return false;
    }
    FOR_EACH_NAME (name, listing) {
        struct key_name key;
        if (!read_key_name(&key, name, policy) || key.is_staged || !key.is_ours) {
            continue;
        }
        ++*stored;
        const uint64_t held = schedule->entries[key.index % MCT_SCHEDULE_KEYS].index;
        if (key.index <= now + 1 && (key.index >= held || held > now + 1)) {
            const struct file_path path = mct_path(directory, COOKIE_KEYS, name);
            const enum mct_file_error result = adopt_key(schedule, &path, key.index);
            if (result != MCT_FILE_OK && result != MCT_FILE_MISSING) {
                return mct_read_failed(error, path.text, result);
            }
        }
    }
    return true;
}

bool mct_state_load_keys(struct mct_schedule *schedule, const char *directory,
                         const struct mct_key_policy *policy, uint64_t now,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    const bool ratchets = policy->mode == MCT_KEYS_BY_RATCHET;
    uint32_t stored = 0;
    const bool read = read_keys(&stored, schedule, directory, policy, now, error);
    if (ratchets) {
        mct_schedule_ratchet(schedule, now);
    }
    /* Another process may have begun the ratchet just after the minute turned. */
    if (!ratchets || (read && (stored == 0 || mct_schedule_key(schedule, now + 1)))) {
        mct_schedule_invent(schedule, now, seed);
    }
    if (ratchets) {
        mct_schedule_ratchet(schedule, now + 1);
    } else {
        mct_schedule_invent(schedule, now + 1, seed);
    }
    mct_schedule_expire(schedule, now);
    mct_wipe_stack();
    /* New keys would part this replica from the others for good, and a clock can be put right. */
    return read && (mct_schedule_key(schedule, now) ||
                    mct_state_fail(error, mct_path(directory, COOKIE_KEYS, NULL).text,
                                   "its keys are damaged, ahead of the clock, or years behind it; "
                                   "set the clock, copy the directory from a replica again, or run "
                                   "mctiny rotate --reseed"));
}

/* ---- Saving ---- */

static bool offer_key(struct mct_schedule *schedule, const char *directory,
                      const struct mct_key_policy *policy, uint64_t index, const char *tag,
                      struct mct_state_error *error)
{
    char name[sizeof(struct numbered_name) + 2 * (size_t)STAGING_TAG_BYTES + 1];
    snprintf(name, sizeof name, "%s-%s", mct_numbered_name(policy->generation, index).text, tag);
    const struct file_path staged = mct_staging_path(directory, COOKIE_KEYS, name);
    const struct file_path path = key_path(directory, policy, index);
    if (!mct_ensure_folder(directory, COOKIE_KEYS, true, error)) {
        return false;
    }
    enum mct_file_error result = mct_file_create(staged.text, mct_schedule_key(schedule, index),
                                                 MCTINY_COOKIE_KEY_BYTES, true);
    if (result == MCT_FILE_OK) {
        result = mct_file_link(staged.text, path.text);
    }
    if (result == MCT_FILE_EXISTS && adopt_key(schedule, &path, index) == MCT_FILE_MISSING) {
        mct_file_erase(path.text);
        result = mct_file_link(staged.text, path.text);
    }
    mct_file_erase(staged.text);
    /* A staged key goes missing when another process finds it dead already. */
    return result == MCT_FILE_OK || result == MCT_FILE_EXISTS || result == MCT_FILE_MISSING ||
           mct_write_failed(error, path.text, result);
}

bool mct_state_erase_dead_keys(const char *directory, const struct mct_key_policy *policy,
                               uint64_t now, struct mct_state_error *error)
{
    struct listing listing;
    struct mct_key_policy latest;
    /* In this order, no name that is listed can be newer than `latest`. */
    if (!mct_list_folder(&listing, directory, COOKIE_KEYS, error)) {
        return false;
    }
    bool erased = mct_state_read_policy(&latest, directory, error);
    const bool is_current =
        erased && memcmp(latest.generation, policy->generation, MCT_GENERATION_BYTES) == 0;
    FOR_EACH_NAME (name, listing) {
        struct key_name key;
        if (!read_key_name(&key, name, policy)) {
            continue;
        }
        const bool has_expired = key.is_ours && key.index + MCTINY_RING_SLOTS <= now;
        /* Another process may have read its clock just after the minute turned. */
        const bool is_stray =
            is_current && (!key.is_ours || (key.index > now + 2 && latest.steps <= policy->steps));
        if (has_expired || is_stray) {
            erased &= mct_erase_file(mct_path(directory, COOKIE_KEYS, name).text, error);
        }
    }
    return erased;
}

bool mct_state_save_keys(struct mct_schedule *schedule, const char *directory,
                         const struct mct_key_policy *policy, uint64_t now, bool must_write,
                         const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    uint8_t tag[STAGING_TAG_BYTES];
    char tag_text[2 * sizeof tag + 1];
    SHAKE(tag, sizeof tag, LABEL("staged cookie key"), {seed, SEED_BYTES});
    mct_to_hex(tag_text, tag, sizeof tag);

    /* Oldest first, so that a kill leaves no gap in a ratchet. */
    bool saved = true;
    for (uint64_t index = now + 2 - MCT_SCHEDULE_KEYS; saved && index <= now + 1; index++) {
        const struct file_path path = key_path(directory, policy, index);
        if (mct_schedule_key(schedule, index) &&
            (adopt_key(schedule, &path, index) != MCT_FILE_OK || (must_write && index == now))) {
            saved = offer_key(schedule, directory, policy, index, tag_text, error);
        }
    }
    mct_wipe_stack();
    /* Erasing old keys matters more than sharing new ones, so a failure above stops nothing. */
    return mct_state_erase_dead_keys(directory, policy, now, error) && saved;
}
