/* Reading, checking and retiring identities. */
#include "state/identities.h"

#include <string.h>

#include "core/keys/identity.h"
#include "crypto/hex.h"
#include "crypto/primitives.h"
#include "crypto/secrets.h"

struct id_name mct_id_name(const uint8_t id[MCTINY_HASH_BYTES])
{
    struct id_name name;
    mct_to_hex(name.text, id, HASH_BYTES);
    return name;
}

static struct file_path key_path(const char *directory, const char *folder,
                                 const uint8_t id[HASH_BYTES])
{
    const struct id_name name = mct_id_name(id);
    return mct_path(directory, folder, name.text);
}

static bool too_many(const char *directory, uint32_t limit, struct mct_state_error *error)
{
    const struct file_path path = mct_path(directory, SECRET_KEYS, NULL);
    return mct_state_fail(error, path.text, "it holds more than %u files; retire some identities",
                          (unsigned)limit);
}

bool mct_list_identities(struct id_list *list, const char *directory, struct mct_state_error *error)
{
    const struct file_path path = mct_path(directory, SECRET_KEYS, NULL);
    char names[MCT_MAX_IDENTITIES * sizeof(struct id_name) + 1024];
    uint32_t length = 0;
    list->count = 0;
    const enum mct_file_error result = mct_directory_list(path.text, names, sizeof names, &length);
    if (result == MCT_FILE_TOO_LARGE) {
        return too_many(directory, MCT_MAX_IDENTITIES, error);
    }
    if (result != MCT_FILE_OK) {
        return result == MCT_FILE_MISSING || mct_read_failed(error, path.text, result);
    }
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        uint8_t id[HASH_BYTES];
        if (strlen(name) != 2 * sizeof id || !mct_from_hex(id, name, sizeof id)) {
            continue;
        }
        if (list->count == MCT_MAX_IDENTITIES) {
            return too_many(directory, MCT_MAX_IDENTITIES, error);
        }
        memcpy(list->ids[list->count++], id, sizeof id);
    }
    return true;
}

/* `echo` and editors add one. Only bytes beyond a whole key are looked at. */
static void drop_line_ending(struct key_file *file)
{
    static const uint32_t whole[] = {MCTINY_SECRET_KEY_BYTES, sizeof(struct pqclean_secret_file),
                                     MCTINY_SECRET_FILE_BYTES};
    for (size_t i = 0; i < sizeof whole / sizeof whole[0]; i++) {
        const uint32_t extra = file->length - whole[i];
        if ((extra == 1 || extra == 2) &&
            memcmp(file->bytes + whole[i], extra == 1 ? "\n" : "\r\n", extra) == 0) {
            file->length = whole[i];
        }
    }
}

bool mct_read_secret_file(struct key_file *file, const char *directory,
                          const uint8_t id[HASH_BYTES], struct mct_state_error *error)
{
    const struct file_path path = key_path(directory, SECRET_KEYS, id);
    const enum mct_file_error result =
        mct_file_read(path.text, file->bytes, sizeof file->bytes, &file->length);
    if (result == MCT_FILE_TOO_LARGE) {
        return mct_state_fail(
            error, path.text,
            "at %u bytes it is too long for a secret key, which has %d; if it is in base64, or has "
            "been through an environment variable or other text, copy it again as binary",
            (unsigned)file->length, MCTINY_SECRET_FILE_BYTES);
    }
    if (result != MCT_FILE_OK) {
        return mct_read_failed(error, path.text, result);
    }
    drop_line_ending(file);
    return true;
}

static bool has_hybrid_public_file(const char *directory, const uint8_t id[HASH_BYTES])
{
    const struct file_path path = key_path(directory, PUBLIC_KEYS, id);
    uint32_t size = 0;
    return mct_file_read(path.text, NULL, 0, &size) == MCT_FILE_TOO_LARGE &&
           size == MCTINY_PUBLIC_FILE_BYTES;
}

static bool parse_identity(struct mctiny_identity *identity, const struct key_file *file,
                           const char *directory, const uint8_t id[HASH_BYTES],
                           struct mct_state_error *error)
{
    const struct file_path path = key_path(directory, SECRET_KEYS, id);
    const enum mctiny_status status = mctiny_read_identity(identity, id, file->bytes, file->length);
    if (status != MCTINY_OK) {
        return mct_state_fail(error, path.text, "%s (it has %u bytes); restore it from a backup",
                              mctiny_status_text(status), (unsigned)file->length);
    }
    if (!identity->hybrid && has_hybrid_public_file(directory, id)) {
        return mct_state_fail(error, path.text,
                              "the key is cut short: its public key is hybrid, but it has only its "
                              "McEliece part; restore it from a backup");
    }
    return true;
}

/* ---- Loading ---- */

static bool is_listed(const struct id_list *list, const uint8_t id[HASH_BYTES])
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (memcmp(list->ids[i], id, HASH_BYTES) == 0) {
            return true;
        }
    }
    return false;
}

static void drop_retired(struct mct_identity_set *set, const struct id_list *list)
{
    for (uint32_t i = set->count; i-- > 0;) {
        if (!is_listed(list, set->identities[i].id)) {
            const uint32_t last = --set->count;
            memmove(&set->identities[i], &set->identities[last], sizeof set->identities[i]);
            memmove(set->digests[i], set->digests[last], sizeof set->digests[i]);
            WIPE(set->identities[last]);
            set->generation++;
        }
    }
}

static bool take_in(struct mct_identity_set *set, const struct key_file *file,
                    const char *directory, const uint8_t id[HASH_BYTES],
                    struct mct_state_error *error)
{
    uint32_t index = 0;
    while (index < set->count && memcmp(set->identities[index].id, id, HASH_BYTES) != 0) {
        index++;
    }
    if (index == set->capacity) {
        return too_many(directory, set->capacity, error);
    }
    uint8_t digest[sizeof set->digests[0]];
    SHAKE(digest, sizeof digest, {file->bytes, file->length});
    if (index < set->count && mct_equal(digest, set->digests[index], sizeof digest)) {
        return true;
    }
    struct mctiny_identity identity;
    const bool parsed = parse_identity(&identity, file, directory, id, error);
    if (parsed) {
        set->identities[index] = identity;
        memcpy(set->digests[index], digest, sizeof digest);
        set->count += index == set->count;
        set->generation++;
    }
    WIPE(identity);
    return parsed;
}

bool mct_state_load_identities(struct mct_identity_set *set, const char *directory,
                               struct mct_state_error *error)
{
    struct id_list list;
    if (!mct_check_state_directory(directory, error) ||
        !mct_list_identities(&list, directory, error)) {
        return false;
    }
    if (list.count == 0) {
        const struct file_path path = mct_path(directory, SECRET_KEYS, NULL);
        return mct_check_for_stray_key(directory, error) &&
               mct_state_fail(error, path.text,
                              "there is no identity; add one with mctiny-master --add");
    }
    drop_retired(set, &list);

    /* One damaged file must not hold up the others. */
    struct key_file file;
    bool complete = true;
    for (uint32_t i = 0; i < list.count; i++) {
        if (!mct_read_secret_file(&file, directory, list.ids[i], error) ||
            !take_in(set, &file, directory, list.ids[i], error)) {
            complete = false;
        }
    }
    WIPE(file);
    mct_wipe_stack();
    return complete;
}

/* ---- Checking ---- */

bool mct_state_check_identity(const struct mctiny_identity *identity, const char *directory,
                              struct mct_public_key_buffer *buffer, struct mct_state_error *error)
{
    if (!mct_check_directory_name(directory, error)) {
        return false;
    }
    const struct file_path path = key_path(directory, PUBLIC_KEYS, identity->id);
    uint32_t length = 0;
    const enum mct_file_error result =
        mct_file_read(path.text, buffer->file, sizeof buffer->file, &length);
    if (result != MCT_FILE_OK) {
        return result == MCT_FILE_MISSING || mct_read_failed(error, path.text, result);
    }
    const enum mctiny_status status = mctiny_read_server_key(&buffer->key, buffer->file, length);
    if (status != MCTINY_OK) {
        return mct_state_fail(error, path.text, "%s", mctiny_status_text(status));
    }
    if (memcmp(buffer->key.id, identity->id, HASH_BYTES) != 0 ||
        (identity->hybrid &&
         memcmp(buffer->key.fingerprint, identity->fingerprint, HASH_BYTES) != 0)) {
        return mct_state_fail(error, path.text, "the public key has been changed or cut short");
    }
    const struct file_path secret = key_path(directory, SECRET_KEYS, identity->id);
    return mctiny_identity_matches(identity, &buffer->key) ||
           mct_state_fail(error, secret.text, "the secret key does not match its public key");
}

/* ---- Fingerprints, and retiring ---- */

/* False unless the identity can be read, and is hybrid. */
static bool read_fingerprint(uint8_t fingerprint[HASH_BYTES], const char *directory,
                             const uint8_t id[HASH_BYTES])
{
    struct key_file file;
    struct mctiny_identity identity;
    struct mct_state_error ignored;
    const bool found = mct_read_secret_file(&file, directory, id, &ignored) &&
                       parse_identity(&identity, &file, directory, id, &ignored) && identity.hybrid;
    if (found) {
        memcpy(fingerprint, identity.fingerprint, HASH_BYTES);
    }
    WIPE(file);
    WIPE(identity);
    mct_wipe_stack();
    return found;
}

void mct_state_read_fingerprints(struct ticket_keys *keys, const char *directory)
{
    struct id_list list;
    struct mct_state_error ignored;
    const bool listed = mct_list_identities(&list, directory, &ignored);
    keys->identity_count = 0;
    for (uint32_t i = 0; listed && i < list.count; i++) {
        keys->identity_count +=
            read_fingerprint(keys->fingerprints[keys->identity_count], directory, list.ids[i]);
    }
}

static bool read_newest(uint8_t id[HASH_BYTES], const char *directory)
{
    const struct file_path path = mct_path(directory, SECRETS, NEWEST);
    char text[2 * HASH_BYTES + 2];
    uint32_t length = 0;
    return mct_file_read(path.text, (uint8_t *)text, sizeof text, &length) == MCT_FILE_OK &&
           length >= 2 * HASH_BYTES && mct_from_hex(id, text, HASH_BYTES);
}

bool mct_state_current_identity(struct mct_current_identity *current, const char *directory,
                                struct mct_state_error *error)
{
    struct id_list list;
    uint8_t id[HASH_BYTES];
    if (!mct_check_state_directory(directory, error) ||
        !mct_list_identities(&list, directory, error)) {
        return false;
    }
    if (list.count == 0) {
        return mct_state_fail(error, directory, "there is no identity");
    }
    if (list.count == 1) {
        memcpy(id, list.ids[0], HASH_BYTES);
    } else if (!read_newest(id, directory) || !is_listed(&list, id)) {
        return mct_state_fail(error, directory,
                              "it has %u identities, and no record of which is the newest; retire "
                              "the others, or add a new one",
                              (unsigned)list.count);
    }
    struct key_file file;
    struct mctiny_identity identity;
    const bool read = mct_read_secret_file(&file, directory, id, error) &&
                      parse_identity(&identity, &file, directory, id, error);
    if (read) {
        memcpy(current->fingerprint, identity.hybrid ? identity.fingerprint : id, HASH_BYTES);
    }
    WIPE(file);
    WIPE(identity);
    mct_wipe_stack();
    const struct file_path path = key_path(directory, PUBLIC_KEYS, id);
    memcpy(current->public_key_path, path.text, strlen(path.text) + 1);
    uint32_t size = 0;
    const enum mct_file_error found = mct_file_read(path.text, NULL, 0, &size);
    return read && (found == MCT_FILE_OK || found == MCT_FILE_TOO_LARGE ||
                    mct_read_failed(error, path.text, found));
}

static bool is_named(const char *directory, const uint8_t id[HASH_BYTES],
                     const uint8_t name[HASH_BYTES])
{
    uint8_t fingerprint[HASH_BYTES];
    return memcmp(id, name, HASH_BYTES) == 0 || (read_fingerprint(fingerprint, directory, id) &&
                                                 memcmp(fingerprint, name, HASH_BYTES) == 0);
}

bool mct_state_retire_identity(const char *directory, const uint8_t name[MCTINY_HASH_BYTES],
                               struct mct_state_error *error)
{
    struct id_list list;
    if (!mct_check_state_directory(directory, error) ||
        !mct_list_identities(&list, directory, error)) {
        return false;
    }
    for (uint32_t i = 0; i < list.count; i++) {
        const uint8_t *id = list.ids[i];
        if (!is_named(directory, id, name)) {
            continue;
        }
        if (list.count == 1) {
            return mct_state_fail(error, directory, "that is its only identity; add another first");
        }
        /* The public file goes first, so that the directory never offers a key it cannot serve. */
        const struct id_name file = mct_id_name(id);
        return mct_withdraw_file(directory, PUBLIC_KEYS, file.text, error) &&
               mct_withdraw_file(directory, SECRET_KEYS, file.text, error);
    }
    const struct id_name wanted = mct_id_name(name);
    return mct_state_fail(error, directory, "no identity has the id or fingerprint %s",
                          wanted.text);
}
