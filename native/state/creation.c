/* Making identities, and new state directories around them. */
#include <stdio.h>
#include <string.h>

#include "crypto/primitives.h"
#include "crypto/secrets.h"
#include "state/identities.h"

static struct id_name generate(struct mct_new_identity *identity, const char *directory,
                               void *workspace, const uint8_t seed[SEED_BYTES])
{
    uint8_t id[HASH_BYTES];
    mctiny_generate_identity(identity->public_file, identity->secret_file, workspace, seed);
    HASH(id, {identity->public_file, MCTINY_PUBLIC_KEY_BYTES});
    HASH(identity->fingerprint, {identity->public_file, MCTINY_PUBLIC_FILE_BYTES});
    const struct id_name name = mct_id_name(id);
    const struct file_path path = mct_path(directory, PUBLIC_KEYS, name.text);
    memcpy(identity->public_key_path, path.text, strlen(path.text) + 1);
    return name;
}

/* The secret file goes first, so that the directory never offers a key it cannot serve. */
static bool install(const struct mct_new_identity *identity, const char *directory,
                    const char *name, struct mct_state_error *error)
{
    if (!mct_ensure_folder(directory, PUBLIC_KEYS, false, error) ||
        !mct_ensure_folder(directory, SECRET_KEYS, true, error) ||
        !mct_install_file(directory, SECRET_KEYS, name, identity->secret_file,
                          sizeof identity->secret_file, true, error)) {
        return false;
    }
    if (!mct_install_file(directory, PUBLIC_KEYS, name, identity->public_file,
                          sizeof identity->public_file, false, error)) {
        const struct file_path secret = mct_path(directory, SECRET_KEYS, name);
        mct_file_erase(secret.text);
        return false;
    }
    return true;
}

bool mct_state_add_identity(struct mct_new_identity *identity, const char *directory,
                            void *workspace, const uint8_t seed[MCTINY_SEED_BYTES],
                            struct mct_state_error *error)
{
    struct id_list list;
    if (!mct_check_state_directory(directory, error) ||
        !mct_list_identities(&list, directory, error)) {
        return false;
    }
    if (list.count == MCT_MAX_IDENTITIES) {
        return mct_state_fail(error, directory, "it already holds %d identities; retire one first",
                              MCT_MAX_IDENTITIES);
    }
    const struct id_name name = generate(identity, directory, workspace, seed);
    /* The record goes first: after a kill it names nothing, which is safer than the wrong key. */
    const bool added = mct_install_file(directory, SECRETS, NEWEST, (const uint8_t *)name.text,
                                        sizeof name.text - 1, true, error) &&
                       install(identity, directory, name.text, error);
    WIPE(identity->secret_file);
    return added;
}

/* ---- A new directory is built beside its place and renamed, so it is never seen in part ---- */

/* Only a state directory takes --add. */
static bool already_exists(const char *directory, struct mct_state_error *error)
{
    const bool holds_state = mct_check_state_directory(directory, error);
    return mct_state_fail(error, directory, "it already exists%s",
                          holds_state
                              ? "; name a new directory, or add an identity to this one with --add"
                              : ", and is not an empty directory; name a new or an empty one");
}

static bool cannot_create(const char *directory, enum mct_file_error cause,
                          struct mct_state_error *error)
{
    return mct_state_fail(error, directory, "cannot create it: %s",
                          cause == MCT_FILE_MISSING ? "its parent directory does not exist"
                                                    : mct_file_error_text(cause));
}

static void erase_contents(const char *draft, const char *name)
{
    const struct file_path paths[] = {
        mct_path(draft, SECRET_KEYS, name),   mct_path(draft, SECRET_KEYS, NULL),
        mct_path(draft, PUBLIC_KEYS, name),   mct_path(draft, PUBLIC_KEYS, NULL),
        mct_path(draft, COOKIE_KEYS, NULL),   mct_path(draft, SECRETS, SCHEDULE),
        mct_path(draft, SECRETS, GIT_IGNORE), mct_path(draft, SECRETS, NULL),
    };
    struct listing keys;
    struct mct_state_error ignored;
    if (mct_list_folder(&keys, draft, COOKIE_KEYS, &ignored)) {
        FOR_EACH_NAME (key, keys) {
            mct_file_erase(mct_path(draft, COOKIE_KEYS, key).text);
        }
    }
    for (size_t i = 0; i < sizeof paths / sizeof paths[0]; i++) {
        mct_file_erase(paths[i].text);
    }
}

static bool publish(const char *draft, const char *directory, struct mct_state_error *error)
{
    const enum mct_file_error result = mct_file_rename(draft, directory);
    if (result == MCT_FILE_EXISTS || result == MCT_FILE_NOT_DIRECTORY) {
        return already_exists(directory, error);
    }
    return result == MCT_FILE_OK || cannot_create(directory, result, error);
}

/* How a new directory's cookie keys begin. */
struct first_keys {
    enum mct_key_mode mode;
    int64_t wall_ms;
    const uint8_t *seed;
};

static bool fill(const struct mct_new_identity *identity, const char *directory, const char *name,
                 const struct first_keys *keys, struct mct_state_error *error)
{
    /* Of two programs that race, only one makes this folder. */
    const struct file_path secrets = mct_path(directory, SECRETS, NULL);
    const enum mct_file_error result = mct_directory_create(secrets.text, true);
    if (result != MCT_FILE_OK) {
        return result == MCT_FILE_EXISTS ? already_exists(directory, error)
                                         : mct_write_failed(error, secrets.text, result);
    }
    mct_hide_secrets(directory);
    const bool filled = install(identity, directory, name, error) &&
                        mct_state_reseed(directory, &keys->mode, keys->wall_ms, keys->seed, error);
    if (!filled) {
        erase_contents(directory, name);
    }
    return filled;
}

/* A new volume has lost+found, and tools leave hidden files. */
static bool is_empty(const char *directory)
{
    char names[1024];
    uint32_t length = 0;
    bool empty = mct_directory_list(directory, names, sizeof names, &length) == MCT_FILE_OK;
    for (const char *name = names; empty && name < names + length; name += strlen(name) + 1) {
        empty = name[0] == '.' || strcmp(name, "lost+found") == 0;
    }
    return empty;
}

static bool build(const struct mct_new_identity *identity, const char *directory, const char *name,
                  const struct first_keys *keys, struct mct_state_error *error)
{
    const int length = mct_trimmed_length(directory);
    struct file_path place;
    struct file_path draft;
    snprintf(place.text, sizeof place.text, "%.*s", length, directory);
    snprintf(draft.text, sizeof draft.text, "%.*s.%.8s.tmp", length, directory, name);

    const enum mct_file_error result = mct_directory_create(draft.text, false);
    if (result != MCT_FILE_OK) {
        return cannot_create(directory, result, error);
    }
    const bool built =
        fill(identity, draft.text, name, keys, error) && publish(draft.text, place.text, error);
    if (!built) {
        erase_contents(draft.text, name);
        mct_file_erase(draft.text);
    }
    return built;
}

bool mct_state_create(struct mct_new_identity *identity, const char *directory,
                      enum mct_key_mode mode, void *workspace, int64_t wall_ms,
                      const uint8_t seed[MCTINY_SEED_BYTES], struct mct_state_error *error)
{
    if (!mct_check_directory_name(directory, error)) {
        return false;
    }
    uint32_t size = 0;
    const enum mct_file_error found = mct_file_read(directory, NULL, 0, &size);
    if (found == MCT_FILE_DENIED || found == MCT_FILE_NOT_DIRECTORY || found >= MCT_FILE_BUSY) {
        return cannot_create(directory, found, error);
    }
    if (found != MCT_FILE_MISSING && !is_empty(directory)) {
        return already_exists(directory, error);
    }

    /* Whoever steals the identity must learn nothing of the ring's first key. */
    static const char label[] = "mctiny state directory";
    struct {
        uint8_t identity[SEED_BYTES];
        uint8_t ring[SEED_BYTES];
    } seeds;
    SHAKE((uint8_t *)&seeds, sizeof seeds, {label, sizeof label - 1}, {seed, SEED_BYTES});

    const struct id_name name = generate(identity, directory, workspace, seeds.identity);
    const struct first_keys keys = {mode, wall_ms, seeds.ring};
    /* An empty directory may be a mount, which nothing can be renamed over. */
    const bool created =
        (found == MCT_FILE_MISSING ? build : fill)(identity, directory, name.text, &keys, error);
    WIPE(identity->secret_file);
    WIPE(seeds);
    mct_wipe_stack();
    return created;
}
