/*
 * secret/schedule holds the mode and the generation, and only a reseed replaces it. Each step taken
 * by hand creates an empty file, and the highest of the generation counts. So no writer ever
 * rewrites what it has read, and none can undo another.
 */
#include "state/policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "crypto/hex.h"

#define STEPS "steps."

enum { POLICY_BYTES = 128, MAX_DIGITS = 15 };

static const char *const MODE_NAMES[MCT_KEY_MODES] = {"memory", "directory", "ratchet"};

const char *mct_key_mode_name(enum mct_key_mode mode)
{
    return MODE_NAMES[mode];
}

bool mct_read_key_mode(enum mct_key_mode *mode, const char *name)
{
    for (*mode = 0; *mode < MCT_KEY_MODES; ++*mode) {
        if (strcmp(name, MODE_NAMES[*mode]) == 0) {
            return true;
        }
    }
    return false;
}

struct numbered_name mct_numbered_name(const uint8_t generation[MCT_GENERATION_BYTES],
                                       uint64_t number)
{
    char hex[2 * MCT_GENERATION_BYTES + 1];
    struct numbered_name name;
    mct_to_hex(hex, generation, MCT_GENERATION_BYTES);
    snprintf(name.text, sizeof name.text, "%s.%" PRIu64, hex, number);
    return name;
}

const char *mct_read_numbered_name(uint8_t generation[MCT_GENERATION_BYTES], uint64_t *number,
                                   const char *name)
{
    const size_t dot = strcspn(name, ".");
    if (dot != 2 * (size_t)MCT_GENERATION_BYTES || name[dot] != '.' ||
        !mct_from_hex(generation, name, MCT_GENERATION_BYTES)) {
        return NULL;
    }
    const char *digits = name + dot + 1;
    const size_t count = strspn(digits, "0123456789");
    *number = strtoull(digits, NULL, 10);
    return count > 0 && count <= MAX_DIGITS ? digits + count : NULL;
}

/* ---- Reading ---- */

static bool parse_policy(struct mct_key_policy *policy, const char *text)
{
    char mode[16];
    char hex[2 * MCT_GENERATION_BYTES + 2];
    return sscanf(text, "mctiny schedule 1 cookie-keys %15s generation %33s", mode, hex) == 2 &&
           mct_read_key_mode(&policy->mode, mode) && strlen(hex) == sizeof hex - 2 &&
           mct_from_hex(policy->generation, hex, MCT_GENERATION_BYTES);
}

/* False if `name` is no count of steps. That of another generation is 0. */
static bool read_steps(uint64_t *steps, const char *name, const struct mct_key_policy *policy)
{
    uint8_t generation[MCT_GENERATION_BYTES];
    if (strncmp(name, STEPS, strlen(STEPS)) != 0 ||
        !mct_read_numbered_name(generation, steps, name + strlen(STEPS))) {
        return false;
    }
    if (memcmp(generation, policy->generation, sizeof generation) != 0) {
        *steps = 0;
    }
    return true;
}

bool mct_state_read_policy(struct mct_key_policy *policy, const char *directory,
                           struct mct_state_error *error)
{
    const struct file_path path = mct_path(directory, SECRETS, SCHEDULE);
    char text[POLICY_BYTES] = {0};
    uint32_t length = 0;
    memset(policy, 0, sizeof *policy);
    struct listing listing;
    /* The steps first: a reseed may erase those of a generation that was read before it. */
    if (!mct_check_state_directory(directory, error) ||
        !mct_list_folder(&listing, directory, SECRETS, error)) {
        return false;
    }
    const enum mct_file_error result =
        mct_file_read(path.text, (uint8_t *)text, sizeof text - 1, &length);
    if (result != MCT_FILE_OK && result != MCT_FILE_MISSING && result != MCT_FILE_TOO_LARGE) {
        return mct_read_failed(error, path.text, result);
    }
    policy->is_stored = result != MCT_FILE_MISSING;
    if (policy->is_stored && !parse_policy(policy, text)) {
        return mct_state_fail(error, path.text,
                              "it is damaged, or a later release wrote it; upgrade, or replace it "
                              "with mctiny rotate --cookie-keys memory, directory or ratchet");
    }
    FOR_EACH_NAME (name, listing) {
        uint64_t steps = 0;
        if (read_steps(&steps, name, policy) && steps > policy->steps) {
            policy->steps = steps;
        }
    }
    return true;
}

bool mct_state_policy_moved_on(struct mct_key_policy *policy, const char *directory)
{
    struct mct_key_policy latest;
    struct mct_state_error ignored;
    if (!mct_state_read_policy(&latest, directory, &ignored) ||
        (latest.steps <= policy->steps &&
         memcmp(latest.generation, policy->generation, MCT_GENERATION_BYTES) == 0)) {
        return false;
    }
    *policy = latest;
    return true;
}

/* ---- Writing ---- */

bool mct_write_policy(const char *directory, const struct mct_key_policy *policy,
                      struct mct_state_error *error)
{
    char hex[2 * MCT_GENERATION_BYTES + 1];
    char text[POLICY_BYTES];
    mct_to_hex(hex, policy->generation, MCT_GENERATION_BYTES);
    const int length =
        snprintf(text, sizeof text, "mctiny schedule 1\ncookie-keys %s\ngeneration %s\n",
                 MODE_NAMES[policy->mode], hex);
    /* Staged under its generation, since two reseeds may race. */
    const struct file_path staged = mct_staging_path(directory, SECRETS, hex);
    const struct file_path path = mct_path(directory, SECRETS, SCHEDULE);
    return mct_install_from(&staged, &path, (const uint8_t *)text, (uint32_t)length, true, error);
}

bool mct_write_steps(const char *directory, const struct mct_key_policy *policy,
                     struct mct_state_error *error)
{
    char name[sizeof STEPS + sizeof(struct numbered_name)];
    snprintf(name, sizeof name, STEPS "%s",
             mct_numbered_name(policy->generation, policy->steps).text);
    const struct file_path path = mct_path(directory, SECRETS, name);
    const enum mct_file_error result = mct_file_create(path.text, NULL, 0, true);
    return result == MCT_FILE_OK || result == MCT_FILE_EXISTS ||
           mct_write_failed(error, path.text, result);
}

void mct_tidy_steps(const char *directory)
{
    struct listing listing;
    struct mct_key_policy policy;
    struct mct_state_error ignored;
    /* In this order, no name that is listed can be newer than the policy. */
    if (!mct_list_folder(&listing, directory, SECRETS, &ignored) ||
        !mct_state_read_policy(&policy, directory, &ignored)) {
        return;
    }
    FOR_EACH_NAME (name, listing) {
        uint64_t steps = 0;
        if (read_steps(&steps, name, &policy) && (steps == 0 || steps < policy.steps)) {
            mct_file_erase(mct_path(directory, SECRETS, name).text);
        }
    }
}
