/*
 * The bytes of a download. A look-up and a read are framed as requests are, with tags of their own.
 * Every packet, in either direction, has the full 1232 bytes.
 *
 *   look-up: the hash of a path              -> a notice, with the path's record and a token
 *   read:    an object's hash, blocks, token -> those blocks; or else one notice
 */
#ifndef MCT_FILE_WIRE_H
#define MCT_FILE_WIRE_H

#include "core/handshake/wire.h"

enum {
    FILE_BLOCK_BYTES = MCTINY_MAX_DATAGRAM_BYTES - ANSWER_FRAME_BYTES,
    RUN_BYTES = BLOCKS_PER_RUN * FILE_BLOCK_BYTES,
    /* A token is issued for the first of these, and may come from a replica whose clock is ahead.
     */
    TOKEN_SECONDS = 25,
    MAX_TOKEN_SECONDS = 30,
};

/* Shows that an address receives what is sent to it. */
struct address_token {
    uint8_t expiry[4]; /* in seconds since 1970, modulo 2^32 */
    uint8_t key_name;
    uint8_t tag[AUTHENTICATOR_BYTES];
};

/* A look-up has only the name. A read of no blocks asks for a new token. */
struct file_query {
    uint8_t name[HASH_BYTES];
    uint8_t offset[8];
    uint8_t length[2]; /* of the run that begins there: at most RUN_BYTES */
    uint8_t blocks[2]; /* bit i: send the run's block i */
    struct address_token token;
};

/* What the store holds for a path: docs/file-store.md. */
#define RECORD_MAGIC "mctf\1"
struct file_record {
    uint8_t magic[sizeof RECORD_MAGIC - 1];
    uint8_t size[8];
    uint8_t hash[HASH_BYTES];
    uint8_t digests_hash[HASH_BYTES];
    uint8_t type[115];
};

enum notice_status {
    NOTICE_RECORD,
    NOTICE_TOKEN,
    NOTICE_MISSING, /* the path's record, or the object */
    NOTICE_DAMAGED,
    NOTICE_NOT_AUTHORIZED,
    NOTICE_NO_FILES,
};

struct file_notice {
    uint8_t status;
    uint8_t renews; /* whether the next two are there */
    uint8_t next_ticket[sizeof(struct client_ticket)];
    struct address_token token;
    struct file_record record;
};

/* The box holds a block or a notice, padded with zeros. The tag says which, and which block. */
struct file_reply {
    uint8_t box[AUTHENTICATOR_BYTES + FILE_BLOCK_BYTES];
    uint8_t handle[REQUEST_HANDLE_BYTES];
    uint8_t nonce[NONCE_BYTES];
};

_Static_assert(sizeof(struct file_record) == 192, "the store's format");
_Static_assert(sizeof(struct file_reply) == sizeof(struct request_packet),
               "a notice amplifies nothing");

/* Numbers are little-endian. */
#define NUMBER_IN(field) mct_number_in(field, sizeof(field))
#define SET_NUMBER(field, value) mct_set_number(field, sizeof(field), value)

static inline uint64_t mct_number_in(const uint8_t *bytes, size_t length)
{
    uint64_t value = 0;
    while (length-- > 0) {
        value = value << 8 | bytes[length];
    }
    return value;
}

static inline void mct_set_number(uint8_t *bytes, size_t length, uint64_t value)
{
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)(value >> 8 * i);
    }
}

/* The bitmap of all the blocks in a run of this length. */
static inline uint16_t mct_blocks_of_run(uint32_t length)
{
    return (uint16_t)((1U << (length + FILE_BLOCK_BYTES - 1) / FILE_BLOCK_BYTES) - 1);
}

static inline uint32_t mct_count_blocks(uint16_t blocks)
{
    return (uint32_t)__builtin_popcount(blocks);
}

#endif
