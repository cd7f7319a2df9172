#include "platform/confine.h"

#ifdef __linux__

#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

/* From linux/landlock.h, which older systems lack. The calls' numbers are the same everywhere. */
enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum {
    EXECUTE = 1 << 0,
    READ_FILE = 1 << 2,
    RIGHTS_OF_VERSION_1 = (1 << 13) - 1,
    RIGHTS_OF_VERSION_2 = (1 << 14) - 1,
    RIGHTS_OF_VERSION_3 = (1 << 15) - 1,
};

struct path_beneath {
    uint64_t rights;
    int32_t folder;
} __attribute__((packed));

static bool allow(long ruleset, const char *folder, uint64_t rights)
{
    const struct path_beneath rule = {rights, open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (rule.folder < 0) {
        return true;
    }
    const bool added = syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
    close(rule.folder);
    return added;
}

bool mct_confine(const struct mct_allowance *allowances, size_t count)
{
    const long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    const uint64_t rights = version >= 3   ? RIGHTS_OF_VERSION_3
                            : version == 2 ? RIGHTS_OF_VERSION_2
                                           : RIGHTS_OF_VERSION_1;
    const long ruleset = syscall(CREATE_RULESET, &rights, sizeof rights, 0);
    if (ruleset < 0) {
        return false;
    }
    bool good = true;
    for (size_t i = 0; i < count && good; i++) {
        good = allow(ruleset, allowances[i].folder,
                     allowances[i].may_write ? rights & ~(uint64_t)EXECUTE : READ_FILE);
    }
    good = good && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(RESTRICT_SELF, ruleset, 0) == 0;
    close((int)ruleset);
    return good;
}

#else

bool mct_confine(const struct mct_allowance *allowances, size_t count)
{
    (void)allowances;
    (void)count;
    return false;
}

#endif
