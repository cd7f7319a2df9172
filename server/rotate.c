/* mctiny-rotate: ages the cookie keys by hand, or replaces them. */
#include <stdlib.h>

#include "crypto/secrets.h"
#include "key_mode.h"
#include "platform/system.h"

static const char help[] =
    "Ages the cookie keys of DIR by a minute, which erases the oldest. A server does this itself\n"
    "every minute, and follows this command within a second.\n\n" KEY_MODES_HELP
    "  --reseed                Replace all the keys, after an exposure. This ends every exchange,\n"
    "                          session, ticket and stream.\n"
    "  --cookie-keys MODE      Change where they are kept, and reseed.\n";

static bool rotate(const char *directory, struct mct_rotation rotation)
{
    struct mct_state_error error;
    uint8_t seed[MCTINY_SEED_BYTES];
    bool stopped_sharing = false;
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    const bool done =
        mct_state_rotate(&stopped_sharing, directory, rotation, mct_wall_ms(), seed, &error);
    WIPE(seed);
    if (done && stopped_sharing) {
        mct_note("warning: %s: " MCT_RING_ERASED, directory);
    }
    return done || mct_fail("%s", error.message);
}

int main(int argc, char **argv)
{
    bool reseed = false;
    const char *mode = NULL;
    const struct mct_option options[] = {
        {"--reseed", .flag = &reseed},
        {"--cookie-keys", .value = &mode},
        {0},
    };
    const struct mct_command command = {"mctiny-rotate", "[--reseed] [--cookie-keys MODE] DIR",
                                        help, options};
    const struct mct_arguments arguments = mct_start_command(&command, argc, argv);
    if (arguments.count != 1) {
        mct_bad_usage("name one state directory");
    }
    const struct mct_rotation rotation = {reseed, mode != NULL, mct_key_mode_argument(mode)};
    return rotate(arguments.values[0], rotation) ? EXIT_SUCCESS : EXIT_FAILED;
}
