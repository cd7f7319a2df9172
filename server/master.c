/* mctiny-master: creates a state directory, and adds and retires its identities. */
#include <stdlib.h>
#include <string.h>

#include "crypto/secrets.h"
#include "key_mode.h"
#include "platform/system.h"

static const char help[] =
    "Creates the state directory DIR, or fills an empty one, with a new hybrid identity. Prints\n"
    "the path of its public key and the fingerprint that clients pin. A running server notices\n"
    "changes within a second.\n\n" KEY_MODES_HELP
    "  --cookie-keys MODE      Where the cookie keys are kept (default memory).\n"
    "  --add                   Add an identity to an existing DIR.\n"
    "  --retire ID             Erase the identity with this file name or fingerprint.\n"
    "  --current               Only print the path of the newest identity's public key.\n"
    "  --json                  Print one JSON object.\n";

static bool print_identity(const uint8_t *fingerprint, const char *path, bool json)
{
    char output[6 * MCT_PATH_BYTES + 256];
    struct mct_text text = TEXT_IN(output);
    if (json) {
        mct_append(&text, "{\"fingerprint\":\"");
        mct_append_hex(&text, fingerprint, MCTINY_HASH_BYTES);
        mct_append(&text, "\",\"publicKeyPath\":");
        mct_append_json(&text, path, strlen(path));
        mct_append(&text, "}\n");
    } else {
        mct_append(&text, "public key:  %s\nfingerprint: ", path);
        mct_append_hex(&text, fingerprint, MCTINY_HASH_BYTES);
        mct_append(&text, "\n");
    }
    return mct_print(&text);
}

static bool make_identity(const char *directory, enum mct_key_mode mode, bool add, bool json)
{
    static struct mct_new_identity identity;
    struct mct_state_error error;
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    void *workspace = malloc(mctiny_keygen_workspace_bytes());
    if (!workspace) {
        WIPE(seed);
        return mct_fail(NO_MEMORY);
    }
    const bool made =
        add ? mct_state_add_identity(&identity, directory, workspace, seed, &error)
            : mct_state_create(&identity, directory, mode, workspace, mct_wall_ms(), seed, &error);
    WIPE(seed);
    free(workspace);
    return made ? print_identity(identity.fingerprint, identity.public_key_path, json)
                : mct_fail("%s", error.message);
}

static bool print_current(const char *directory, bool json)
{
    struct mct_current_identity current;
    struct mct_state_error error;
    if (!mct_state_current_identity(&current, directory, &error)) {
        return mct_fail("%s", error.message);
    }
    char line[MCT_PATH_BYTES + 2];
    struct mct_text text = TEXT_IN(line);
    mct_append(&text, "%s\n", current.public_key_path);
    return json ? print_identity(current.fingerprint, current.public_key_path, true)
                : mct_print(&text);
}

static bool retire_identity(const char *directory, const char *name)
{
    uint8_t id[MCTINY_HASH_BYTES];
    struct mct_state_error error;
    if (mctiny_read_fingerprint(id, name, strlen(name)) != MCTINY_OK) {
        mct_bad_usage("--retire needs an id or a fingerprint, 64 hex digits, not \"%s\"", name);
    }
    return mct_state_retire_identity(directory, id, &error) || mct_fail("%s", error.message);
}

int main(int argc, char **argv)
{
    bool add = false;
    bool current = false;
    bool json = false;
    const char *retired = NULL;
    const char *mode = NULL;
    const struct mct_option options[] = {
        {"--cookie-keys", .value = &mode}, {"--add", .flag = &add},
        {"--retire", .value = &retired},   {"--current", .flag = &current},
        {"--json", .flag = &json},         {0},
    };
    const struct mct_command command = {
        "mctiny-master", "[--cookie-keys MODE | --add | --retire ID | --current] [--json] DIR",
        help, options};
    const struct mct_arguments arguments = mct_start_command(&command, argc, argv);
    if (arguments.count != 1) {
        mct_bad_usage("name one state directory");
    }
    if (retired && add) {
        mct_bad_usage("--add and --retire do not go together");
    }
    if (mode && (retired || add)) {
        mct_bad_usage("--cookie-keys is for a new DIR; mctiny-rotate changes it afterwards");
    }
    if (current && (mode || retired || add)) {
        mct_bad_usage("--current changes nothing, and goes only with --json");
    }
    const char *directory = arguments.values[0];
    if (current) {
        return print_current(directory, json) ? EXIT_SUCCESS : EXIT_FAILED;
    }
    const bool done = retired ? retire_identity(directory, retired)
                              : make_identity(directory, mct_key_mode_argument(mode), add, json);
    return done ? EXIT_SUCCESS : EXIT_FAILED;
}
