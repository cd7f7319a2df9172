#include "client/key_file.h"

#include <string.h>

#include "crypto/hex.h"
#include "platform/command.h"
#include "platform/files.h"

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

bool mct_load_server_key(struct mctiny_server_key *key, const struct settings *settings)
{
    if (!read_key(key, settings->key_path) || (settings->pinned && !matches_pin(key, settings))) {
        return false;
    }
    if (key->length == MCTINY_PUBLIC_FILE_BYTES || settings->mode == MCTINY_MODE_MCELIECE) {
        return true;
    }
    if (settings->client_key_path) {
        return mct_fail("%s: the key is not hybrid, and --client-key needs the server's whole key",
                        settings->key_path);
    }
    return mct_fail("%s: the key is not hybrid; get the server's whole key, or pass "
                    "--mode mceliece to rely on McEliece alone",
                    settings->key_path);
}

bool mct_load_client_key(struct mctiny_client_key *key, const char *path)
{
    static uint8_t file[65536];
    uint32_t length = 0;
    const enum mct_file_error result = mct_file_read(path, file, sizeof file, &length);
    /* The name may be the key itself, whole or not, and must then not be repeated. */
    if (result != MCT_FILE_OK && strstr(path, "client-secret-") != NULL) {
        return mct_fail("--client-key: %s; expected the name of a file, and not the key itself",
                        mct_file_error_text(result));
    }
    const enum mctiny_status status =
        mctiny_read_client_key(key, file, result == MCT_FILE_OK ? length : 0);
    mctiny_wipe(file, sizeof file);
    return status == MCTINY_OK || mct_fail("%s: %s; expected a file from `mctiny client-key`", path,
                                           result == MCT_FILE_OK ? mctiny_status_text(status)
                                                                 : mct_file_error_text(result));
}
