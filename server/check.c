#include "check.h"

#include "keys.h"
#include "platform/command.h"

static bool check_identity(const struct mctiny_identity *identity, const char *directory)
{
    static struct mct_public_key_buffer buffer;
    struct mct_store_error error;
    if (!mct_store_check_identity(identity, directory, &buffer, &error)) {
        return mct_fail("%s", error.message);
    }
    char line[256];
    struct mct_text text = TEXT_IN(line);
    mct_append(&text, "identity ");
    mct_append_hex(&text, identity->id, MCTINY_HASH_BYTES);
    mct_append(&text, identity->hybrid ? ": hybrid, fingerprint " : ": McEliece only");
    mct_append_hex(&text, identity->fingerprint, identity->hybrid ? MCTINY_HASH_BYTES : 0);
    mct_append(&text, "\n");
    return mct_print(&text);
}

static bool print_verdict(const struct server_keys *keys)
{
    char lines[MCT_PATH_BYTES + 256];
    struct mct_text text = TEXT_IN(lines);
    if (keys->keeper.ring.present == 0) {
        mct_append(&text, "cookie keys: none yet; a server will make them\n");
    } else {
        mct_append(&text, "cookie keys: the latest is in slot %u and %u s old\n",
                   keys->keeper.ring.latest, (unsigned)(keys->keeper.age_ms / 1000));
    }
    mct_append(&text, "%s: ok\n", keys->directory);
    return mct_print(&text);
}

bool mct_check_directory(const struct settings *settings)
{
    struct server_keys keys;
    bool good = mct_open_identities(&keys, settings->directory, settings->require_hybrid);
    for (uint32_t i = 0; good && i < keys.identities.count; i++) {
        good = check_identity(&keys.identities.identities[i], keys.directory);
    }
    good = good && mct_inspect_ring(&keys, !settings->no_rotate) && print_verdict(&keys);
    mct_close_keys(&keys);
    return good;
}
