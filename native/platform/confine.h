/* Taking the file system away from a thread, with Landlock. */
#ifndef MCT_CONFINE_H
#define MCT_CONFINE_H

#include <stdbool.h>
#include <stddef.h>

struct mct_allowance {
    const char *folder; /* one that does not exist is skipped */
    bool may_write;
};

/*
 * From now on this thread, and those that it starts, can run no program and can open nothing but
 * what lies in these folders. False if the system cannot do that.
 */
bool mct_confine(const struct mct_allowance *allowances, size_t count);

#endif
