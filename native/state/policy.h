/* The public files that say where a directory's cookie keys come from, for this folder's own use.
 */
#ifndef MCT_POLICY_H
#define MCT_POLICY_H

#include "state/layout.h"

/* "<generation in hex>.<number>", which names a key or a count of steps. */
struct numbered_name {
    char text[2 * MCT_GENERATION_BYTES + sizeof ".18446744073709551615"];
};

struct numbered_name mct_numbered_name(const uint8_t generation[MCT_GENERATION_BYTES],
                                       uint64_t number);

/* Reads one from the start of `name`. Returns what follows it, or NULL. */
const char *mct_read_numbered_name(uint8_t generation[MCT_GENERATION_BYTES], uint64_t *number,
                                   const char *name);

/* Replaces the mode and the generation at one stroke. */
MCTINY_MUST_CHECK bool mct_write_policy(const char *directory, const struct mct_key_policy *policy,
                                        struct mct_state_error *error);

/* Raises the count of steps to the policy's. */
MCTINY_MUST_CHECK bool mct_write_steps(const char *directory, const struct mct_key_policy *policy,
                                       struct mct_state_error *error);

/* Removes the counts of steps that no longer count. */
void mct_tidy_steps(const char *directory);

#endif
