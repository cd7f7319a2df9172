/* mctiny-rotate: moves the ring of cookie keys on by hand, or replaces it. */
#include <stdlib.h>

#include "crypto/secrets.h"
#include "platform/command.h"
#include "platform/system.h"
#include "store/store.h"

static const char help[] =
    "Replaces the oldest cookie key in DIR with a new one. If steps are overdue, it takes them "
    "all.\n"
    "mctiny-server does this itself every minute, unless it has --no-rotate; a step taken here\n"
    "counts toward its schedule.\n\n"
    "  --reseed                Replace all the keys with an unrelated one, after an exposure.\n"
    "                          Exchanges under way and tickets stop working.\n";

static bool rotate(const char *directory, bool reseed)
{
    struct mct_store_error error;
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    const bool done = reseed ? mct_store_reseed_ring(directory, mct_wall_ms(), seed, &error)
                             : mct_store_step_ring(directory, mct_wall_ms(), seed, &error);
    WIPE(seed);
    return done || mct_fail("%s", error.message);
}

int main(int argc, char **argv)
{
    bool reseed = false;
    const struct mct_option options[] = {{"--reseed", .flag = &reseed}, {0}};
    const struct mct_command command = {"mctiny-rotate", "[--reseed] DIR", help, options};
    const struct mct_arguments arguments = mct_start_command(&command, argc, argv);
    if (arguments.count != 1) {
        mct_bad_usage("name one state directory");
    }
    return rotate(arguments.values[0], reseed) ? EXIT_SUCCESS : EXIT_FAILED;
}
