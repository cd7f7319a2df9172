/*
 * The state directory. An operation has a text buffer first, the directory second, and as its first
 * result whether it succeeded. If not, the text says why.
 */
#include "binding/binding.h"

#include "crypto/secrets.h"
#include "state/export.h"

#include <string.h>

#define SHAPE_NEW_IDENTITY SHAPE_STRUCT("newIdentity", struct mct_new_identity)
#define SHAPE_EXPORT SHAPE_STRUCT("exportRoom", struct mct_export)
#define SHAPE_EXPORTED SHAPE_BYTES("exported", MCT_MAX_EXPORTED_IDENTITIES *MAX_EXPORT_BYTES)
#define SHAPE_EXPORT_LENGTHS SHAPE_STRUCT("exportLengths", uint32_t[MCT_MAX_EXPORTED_IDENTITIES])

LIMIT(exportedIdentity, MAX_EXPORT_BYTES);
LIMIT(exportedIdentities, MCT_MAX_EXPORTED_IDENTITIES);

static const char *directory_of(const struct call *call)
{
    return memchr(BUFFER(1), 0, LENGTH(1)) != NULL ? BUFFER(1) : "";
}

static bool report(struct call *call, bool succeeded, const struct mct_state_error *error)
{
    if (!succeeded) {
        mct_add_text(BUFFER(0), "%s", error->message);
    }
    return succeeded;
}

/* On success the text is the public key's path. */
OPERATION(make_identity, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY, SHAPE_NEW_IDENTITY, SHAPE_WORKSPACE,
          SHAPE_KEY)
{
    struct mct_new_identity *identity = BUFFER(3);
    struct mct_state_error error;
    const char *directory = directory_of(call);
    const bool made =
        NUMBER(1) ? mct_state_create(identity, directory, NUMBER(2) % MCT_KEY_MODES, BUFFER(4),
                                     (int64_t)NUMBER(0), BUFFER(5), &error)
                  : mct_state_add_identity(identity, directory, BUFFER(4), BUFFER(5), &error);
    if (made) {
        memcpy(BUFFER(2), identity->fingerprint, MCTINY_HASH_BYTES);
        mct_add_text(BUFFER(0), "%s", identity->public_key_path);
    }
    RESULTS(report(call, made, &error));
}

/* Here too. */
OPERATION(current_identity, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY)
{
    struct mct_current_identity current;
    struct mct_state_error error;
    const bool found = mct_state_current_identity(&current, directory_of(call), &error);
    if (found) {
        memcpy(BUFFER(2), current.fingerprint, MCTINY_HASH_BYTES);
        mct_add_text(BUFFER(0), "%s", current.public_key_path);
    }
    RESULTS(report(call, found, &error));
}

/* Fills as much of a view as opening a ticket needs. */
OPERATION(read_ticket_keys, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY_VIEW, SHAPE_KEY)
{
    struct ticket_keys *keys = BUFFER(2);
    struct mct_state_error error;
    const bool read =
        mct_state_read_ring(&keys->ring, directory_of(call), (int64_t)NUMBER(0), BUFFER(3), &error);
    if (read) {
        mct_state_read_fingerprints(keys, directory_of(call));
    } else {
        WIPE(keys->ring);
    }
    RESULTS(report(call, read, &error));
}

OPERATION(import_identity, SHAPE_IDENTITY, SHAPE_ANY)
{
    RESULTS(mct_import_identity(BUFFER(0), BUFFER(1), LENGTH(1)));
}

/* Writes them one after another, with their lengths. */
OPERATION(export_identities, SHAPE_TEXT, SHAPE_ANY, SHAPE_EXPORTED, SHAPE_EXPORT_LENGTHS,
          SHAPE_EXPORT)
{
    struct mct_export *export = BUFFER(4);
    struct mct_state_error error;
    const bool exported = mct_state_export(export, directory_of(call), &error);
    uint8_t *next = BUFFER(2);
    uint32_t *lengths = BUFFER(3);
    for (uint32_t i = 0; exported && i < export->count; next += lengths[i++]) {
        lengths[i] = export->exported[i].length;
        memcpy(next, export->exported[i].bytes, lengths[i]);
    }
    mct_wipe_registers();
    RESULTS(report(call, exported, &error), export->count);
}

OPERATION(retire_identity, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY)
{
    struct mct_state_error error;
    RESULTS(report(call, mct_state_retire_identity(directory_of(call), BUFFER(2), &error), &error));
}

/* On success the text may be a warning. */
OPERATION(rotate_keys, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY)
{
    const struct mct_rotation rotation = {NUMBER(3) != 0, NUMBER(1) != 0,
                                          NUMBER(2) % MCT_KEY_MODES};
    struct mct_state_error error;
    bool stopped_sharing = false;
    const bool rotated = mct_state_rotate(&stopped_sharing, directory_of(call), rotation,
                                          (int64_t)NUMBER(0), BUFFER(2), &error);
    if (rotated && stopped_sharing) {
        mct_add_text(BUFFER(0), "%s: " MCT_RING_ERASED, directory_of(call));
    }
    RESULTS(report(call, rotated, &error));
}
