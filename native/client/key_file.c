#include "client/key_file.h"

#include <string.h>

#include "platform/command.h"
#include "platform/files.h"
#include "platform/hex.h"

#define EXPECTED "expected a server's public key of about 1 MB, from its public/ folder"

static bool read_key(struct mctiny_server_key *key, const char *path)
{
    static uint8_t file[MCTINY_MAX_KEY_TEXT_BYTES];
    uint32_t length = 0;
    const enum mct_file_error result = mct_file_read(path, file, sizeof file, &length);
    if (result == MCT_FILE_TOO_LARGE) {
        return mct_fail("%s: the file is too large, at %u MB or more; " EXPECTED, path,
                        (unsigned)(length / 1000000));
    }
    if (result != MCT_FILE_OK) {
        return mct_fail("%s: %s; " EXPECTED, path, mct_file_error_text(result));
    }
    const enum mctiny_status status = mctiny_read_server_key(key, file, length);
    if (status != MCTINY_OK) {
        mctiny_wipe(file, length); /* It may be a secret key. */
        return mct_fail("%s: %s (%u bytes); " EXPECTED, path, mctiny_status_text(status),
                        (unsigned)length);
    }
    return true;
}

static bool matches_pin(const struct mctiny_server_key *key, const struct settings *settings)
{
    char found[2 * MCTINY_HASH_BYTES + 1];
    char pinned[2 * MCTINY_HASH_BYTES + 1];
    mct_to_hex(found, key->fingerprint, MCTINY_HASH_BYTES);
    mct_to_hex(pinned, settings->fingerprint, MCTINY_HASH_BYTES);
    return strcmp(found, pinned) == 0 ||
           mct_fail("%s: its fingerprint is %s, but --fingerprint expects %s; it is another key, "
                    "or it has been changed or cut short",
                    settings->key_path, found, pinned);
}

bool mct_load_server_key(struct mctiny_server_key *key, enum mctiny_mode *mode,
                         const struct settings *settings)
{
    if (!read_key(key, settings->key_path) || (settings->pinned && !matches_pin(key, settings))) {
        return false;
    }
    *mode = settings->mode;
    if (key->length == MCTINY_PUBLIC_FILE_BYTES || *mode == MCTINY_MODE_MCELIECE) {
        return true;
    }
    if (settings->mode_given || settings->pinned) {
        return mct_fail("%s: the key is not hybrid; get the server's whole key, or pass "
                        "--mode mceliece to rely on McEliece alone",
                        settings->key_path);
    }
    mct_note("warning: %s: the key is not hybrid, so the exchange relies on McEliece alone; "
             "--mode mceliece accepts that, and --mode hybrid refuses it",
             settings->key_path);
    *mode = MCTINY_MODE_MCELIECE;
    return true;
}
