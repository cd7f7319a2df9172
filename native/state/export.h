/* An exported identity is its id, its secret file, and a check of both. */
#ifndef MCT_EXPORT_H
#define MCT_EXPORT_H

#include "state/directory.h"

enum {
    MCT_MAX_EXPORTED_IDENTITIES = 16,
    EXPORT_CHECK_BYTES = 4,
    MAX_EXPORT_BYTES = MCTINY_HASH_BYTES + MCTINY_SECRET_FILE_BYTES + EXPORT_CHECK_BYTES,
};

/* Secret. The result, and room for checking it. */
struct mct_export {
    uint32_t count;
    struct exported_identity {
        uint8_t bytes[MAX_EXPORT_BYTES];
        uint32_t length;
    } exported[MCT_MAX_EXPORTED_IDENTITIES];
    struct mctiny_identity identities[MCT_MAX_EXPORTED_IDENTITIES];
    struct mct_public_key_buffer public_key;
};

/* Exports every identity of a directory, once each has passed a server's checks. */
MCTINY_MUST_CHECK bool mct_state_export(struct mct_export *export, const char *directory,
                                        struct mct_state_error *error);

MCTINY_MUST_CHECK enum mctiny_status mct_import_identity(struct mctiny_identity *identity,
                                                         const uint8_t *bytes, size_t length);

#endif
