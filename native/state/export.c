/* An identity on its way out of a state directory, and into a server that has none. */
#include "state/export.h"

#include <string.h>

#include "core/handshake/derive.h"
#include "crypto/secrets.h"
#include "state/identities.h"

static void compute_check(uint8_t check[EXPORT_CHECK_BYTES], const uint8_t *bytes, size_t length)
{
    SHAKE(check, EXPORT_CHECK_BYTES, LABEL("identity check"), {bytes, length});
}

static bool export_one(struct exported_identity *exported, const char *directory,
                       const uint8_t id[HASH_BYTES], struct mct_state_error *error)
{
    struct key_file file;
    /* The file may have changed since it was loaded. */
    const bool read = mct_read_secret_file(&file, directory, id, error) &&
                      (file.length <= MCTINY_SECRET_FILE_BYTES ||
                       mct_state_fail(error, directory, "a secret key is too long"));
    if (read) {
        const uint32_t checked = HASH_BYTES + file.length;
        memcpy(exported->bytes, id, HASH_BYTES);
        memcpy(exported->bytes + HASH_BYTES, file.bytes, file.length);
        compute_check(exported->bytes + checked, exported->bytes, checked);
        exported->length = checked + EXPORT_CHECK_BYTES;
    }
    WIPE(file);
    return read;
}

bool mct_state_export(struct mct_export *export, const char *directory,
                      struct mct_state_error *error)
{
    struct mct_identity_set set = {.identities = export->identities,
                                   .capacity = MCT_MAX_EXPORTED_IDENTITIES};
    bool sound = mct_state_load_identities(&set, directory, error);
    for (uint32_t i = 0; sound && i < set.count; i++) {
        const struct mctiny_identity *identity = &set.identities[i];
        sound = mct_state_check_identity(identity, directory, &export->public_key, error) &&
                export_one(&export->exported[i], directory, identity->id, error);
    }
    export->count = set.count;
    WIPE(set);
    mct_wipe_stack();
    return sound;
}

enum mctiny_status mct_import_identity(struct mctiny_identity *identity, const uint8_t *bytes,
                                       size_t length)
{
    if (length < HASH_BYTES + MCTINY_SECRET_KEY_BYTES + EXPORT_CHECK_BYTES) {
        return MCTINY_SECRET_KEY_DAMAGED;
    }
    const size_t checked = length - EXPORT_CHECK_BYTES;
    uint8_t check[EXPORT_CHECK_BYTES];
    compute_check(check, bytes, checked);
    mct_wipe_stack();
    if (!mct_equal(check, bytes + checked, sizeof check)) {
        return MCTINY_SECRET_KEY_DAMAGED;
    }
    return mctiny_read_identity(identity, bytes, bytes + HASH_BYTES, checked - HASH_BYTES);
}
