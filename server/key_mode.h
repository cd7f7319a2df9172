/* The --cookie-keys option of mctiny-master and mctiny-rotate. */
#ifndef MCT_KEY_MODE_H
#define MCT_KEY_MODE_H

#include "platform/command.h"
#include "state/directory.h"

#define KEY_MODES_HELP                                                                             \
    "MODE is memory, for one process, whose keys never touch the disk; directory, for the\n"       \
    "processes of one host; or ratchet, for replicas that each get a copy of DIR. Any old copy\n"  \
    "of a ratchet reveals all its later keys.\n\n"

static inline enum mct_key_mode mct_key_mode_argument(const char *name)
{
    enum mct_key_mode mode = MCT_KEYS_IN_MEMORY;
    if (name && !mct_read_key_mode(&mode, name)) {
        mct_bad_usage("--cookie-keys must be memory, directory or ratchet, not \"%s\"", name);
    }
    return mode;
}

#endif
