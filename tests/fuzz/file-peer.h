/* A file server that holds the session's keys, and so can say anything to a reader. */
#ifndef FUZZ_FILE_PEER_H
#define FUZZ_FILE_PEER_H

#include "core/files/file_wire.h"
#include "world.h"

struct heard_query {
    bool is_lookup;
    uint8_t name[HASH_BYTES];
    uint64_t offset;
    uint32_t length;
    uint16_t blocks;
    uint8_t handle[REQUEST_HANDLE_BYTES];
    uint8_t key[KEY_BYTES];
};

/* Call it before the session can ratchet again. */
struct heard_query hear_query(const struct mctiny_datagram *query,
                              const struct mctiny_session *session);

/* `index` is a block's or NOTICE_INDEX. Zeros follow the body. */
struct packet seal_file_reply(const struct heard_query *query, uint32_t index, const void *body,
                              size_t length);

#endif
