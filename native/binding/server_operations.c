/*
 * The state directory. An operation has a text buffer first, the directory second, and as its first
 * result the kind of its error, with the message in the text.
 */
#include "binding/binding.h"

#include "crypto/secrets.h"
#include "state/export.h"

#include <string.h>

#define SHAPE_NEW_IDENTITY SHAPE_STRUCT("newIdentity", struct mct_new_identity)
#define SHAPE_EXPORT SHAPE_STRUCT("exportRoom", struct mct_export)
#define SHAPE_EXPORTED SHAPE_BYTES("exported", MCT_MAX_EXPORTED_IDENTITIES *MAX_EXPORT_BYTES)
#define SHAPE_EXPORT_LENGTHS SHAPE_STRUCT("exportLengths", uint32_t[MCT_MAX_EXPORTED_IDENTITIES])

static const char *directory_of(const struct call *call)
{
    return memchr(BUFFER(1), 0, LENGTH(1)) != NULL ? BUFFER(1) : "";
}

static double report(struct call *call, bool succeeded, const struct mct_state_error *error)
{
    if (succeeded) {
        return MCT_STATE_OK;
    }
    mct_add_text(BUFFER(0), "%s", error->message);
    return error->kind;
}

/* On success the text is the public key's path. */
static void make_identity(struct call *call)
{
    struct mct_new_identity *identity = BUFFER(3);
    struct mct_state_error error;
    bool adding = NUMBER(0) != 0;
    bool made =
        adding ? mct_state_add_identity(identity, directory_of(call), BUFFER(4), BUFFER(5), &error)
               : mct_state_create(identity, directory_of(call), NUMBER(2) % MCT_KEY_MODES,
                                  BUFFER(4), (int64_t)NUMBER(1), BUFFER(5), &error);
    if (made) {
        memcpy(BUFFER(2), identity->fingerprint, MCTINY_HASH_BYTES);
        mct_add_text(BUFFER(0), "%s", identity->public_key_path);
    }
    RESULTS(report(call, made, &error));
}

/* The buffers from the third on are the key, the peer, the client's fingerprint and the ticket. */
static void open_ticket_under(struct call *call, const struct mctiny_ring *ring,
                              bool (*serves)(const struct call *call, const uint8_t *fingerprint))
{
    struct mctiny_peer *peer = BUFFER(3);
    struct mctiny_caller caller = {0};
    enum mctiny_status status = mctiny_open_any_ticket(BUFFER(2), peer, &caller, ring, BUFFER(5),
                                                       LENGTH(5), NUMBER(0) != 0);
    if (status == MCTINY_OK && peer->mode == MCTINY_MODE_HYBRID &&
        !serves(call, peer->fingerprint)) {
        mctiny_wipe(BUFFER(2), MCTINY_KEY_BYTES);
        WIPE(*peer);
        status = MCTINY_TICKET_INVALID;
    }
    memcpy(BUFFER(4), caller.fingerprint, sizeof caller.fingerprint);
    RESULTS(MCT_STATE_OK, status, caller.has_key);
}

static bool directory_serves(const struct call *call, const uint8_t *fingerprint)
{
    return mct_state_has_identity(directory_of(call), fingerprint);
}

static void open_ticket(struct call *call)
{
    struct mctiny_ring ring;
    struct mct_state_error error;
    if (mct_state_read_ring(&ring, directory_of(call), (int64_t)NUMBER(1), BUFFER(6), &error)) {
        open_ticket_under(call, &ring, directory_serves);
    } else {
        RESULTS(report(call, false, &error));
    }
    WIPE(ring);
}

static bool view_serves(const struct call *call, const uint8_t *fingerprint)
{
    const struct ticket_keys *keys = BUFFER(1);
    for (uint32_t i = 0; i < keys->identity_count && i < MCT_MAX_IDENTITIES; i++) {
        if (memcmp(keys->fingerprints[i], fingerprint, MCTINY_HASH_BYTES) == 0) {
            return true;
        }
    }
    return false;
}

/* This one takes a running server's keys in place of the directory. */
static void open_ticket_with_ring(struct call *call)
{
    open_ticket_under(call, BUFFER(1), view_serves);
}

static void import_identity(struct call *call)
{
    RESULTS(mct_import_identity(BUFFER(0), BUFFER(1), LENGTH(1)));
}

/* Writes them one after another, with their lengths. */
static void export_identities(struct call *call)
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

static void retire_identity(struct call *call)
{
    struct mct_state_error error;
    RESULTS(report(call, mct_state_retire_identity(directory_of(call), BUFFER(2), &error), &error));
}

/* On success the text may be a warning. */
static void rotate_keys(struct call *call)
{
    const struct mct_rotation rotation = {NUMBER(0) != 0, NUMBER(1) != 0,
                                          NUMBER(2) % MCT_KEY_MODES};
    struct mct_state_error error;
    bool stopped_sharing = false;
    const bool rotated = mct_state_rotate(&stopped_sharing, directory_of(call), rotation,
                                          (int64_t)NUMBER(3), BUFFER(2), &error);
    if (rotated && stopped_sharing) {
        mct_add_text(BUFFER(0), "%s: " MCT_RING_ERASED, directory_of(call));
    }
    RESULTS(report(call, rotated, &error));
}

static const struct operation OPERATIONS[] = {
    OPERATION(make_identity, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY, SHAPE_NEW_IDENTITY, SHAPE_WORKSPACE,
              SHAPE_KEY),
    OPERATION(open_ticket, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY, SHAPE_PEER, SHAPE_KEY, SHAPE_ANY,
              SHAPE_KEY),
    OPERATION(open_ticket_with_ring, SHAPE_ANY, SHAPE_KEY_VIEW, SHAPE_KEY, SHAPE_PEER, SHAPE_KEY,
              SHAPE_ANY),
    OPERATION(import_identity, SHAPE_IDENTITY, SHAPE_ANY),
    OPERATION(export_identities, SHAPE_TEXT, SHAPE_ANY, SHAPE_EXPORTED, SHAPE_EXPORT_LENGTHS,
              SHAPE_EXPORT),
    OPERATION(retire_identity, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY),
    OPERATION(rotate_keys, SHAPE_TEXT, SHAPE_ANY, SHAPE_KEY),
    {0},
};

static const struct limit LIMITS[] = {
    {"exportedIdentity", MAX_EXPORT_BYTES},
    {"exportedIdentities", MCT_MAX_EXPORTED_IDENTITIES},
    {0},
};

const struct subject MCT_SERVER_SUBJECT = {OPERATIONS, LIMITS};
