#include "check.h"

#include "opening.h"
#include "platform/command.h"

static bool check_identity(const struct mctiny_identity *identity, const char *directory)
{
    static struct mct_public_key_buffer buffer;
    struct mct_state_error error;
    if (!mct_state_check_identity(identity, directory, &buffer, &error)) {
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

static bool check_cookie_keys(const char *directory)
{
    /* The keys that it would make go nowhere. */
    static const uint8_t seed[MCTINY_SEED_BYTES];
    struct mct_key_policy policy;
    struct mct_schedule schedule = {0};
    struct mct_state_error error;
    const bool good = mct_state_read_policy(&policy, directory, &error) &&
                      (policy.mode == MCT_KEYS_IN_MEMORY ||
                       mct_state_load_keys(&schedule, directory, &policy,
                                           mct_key_index(mct_wall_ms(), &policy), seed, &error));
    mctiny_wipe(&schedule, sizeof schedule);
    if (!good) {
        return mct_fail("%s", error.message);
    }
    char lines[MCT_PATH_BYTES + 256];
    struct mct_text text = TEXT_IN(lines);
    mct_append(&text, "cookie keys: %s\n%s: ok\n", mct_key_mode_name(policy.mode), directory);
    return mct_print(&text);
}

bool mct_check_directory(const struct settings *settings)
{
    static struct mct_server server;
    struct mct_keys *keys = &server.keys;
    bool good = mct_open_echo_server(&server, settings);
    for (uint32_t i = 0; good && i < keys->identities.count; i++) {
        good = check_identity(&keys->identities.identities[i], settings->directory);
    }
    good = good && check_cookie_keys(settings->directory);
    mct_close_server(&server);
    return good;
}
