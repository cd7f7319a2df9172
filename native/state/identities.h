/* The identities in a state directory, for this folder's own use. */
#ifndef MCT_IDENTITIES_H
#define MCT_IDENTITIES_H

#include "state/layout.h"

struct id_list {
    uint32_t count;
    uint8_t ids[MCT_MAX_IDENTITIES][MCTINY_HASH_BYTES];
};

/* The name of an identity's two files. */
struct id_name {
    char text[2 * MCTINY_HASH_BYTES + 1];
};

/* Secret. A later release's trailer fits, so that the core can say what it is. */
struct key_file {
    uint32_t length;
    uint8_t bytes[16384];
};

struct id_name mct_id_name(const uint8_t id[MCTINY_HASH_BYTES]);

/* Lists the secret keys. Files with other names, such as an editor's, are not ours to judge. */
MCTINY_MUST_CHECK bool mct_list_identities(struct id_list *list, const char *directory,
                                           struct mct_state_error *error);

/* Reads an identity's secret file, less a line ending that was added to it. */
MCTINY_MUST_CHECK bool mct_read_secret_file(struct key_file *file, const char *directory,
                                            const uint8_t id[MCTINY_HASH_BYTES],
                                            struct mct_state_error *error);

#endif
