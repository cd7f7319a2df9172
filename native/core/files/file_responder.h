/* The server's side of a download. The core opens queries and seals replies; its caller reads. */
#ifndef MCT_FILE_RESPONDER_H
#define MCT_FILE_RESPONDER_H

#include "core/files/file_wire.h"

/* An authentic look-up, or a read with a valid token: all that its reply needs. Secret. */
struct file_request {
    bool is_lookup;
    struct mctiny_caller caller;
    /* Public to the server, which opens that file. */
    uint8_t name[HASH_BYTES];
    uint64_t offset;
    uint32_t length;
    uint16_t blocks;

    uint8_t key[KEY_BYTES];
    uint8_t handle[REQUEST_HANDLE_BYTES];
    uint8_t randomness[NONCE_BASE_BYTES];
    struct file_notice notice;
};

/* What a server with files knows about a datagram beyond its bytes, and what it gets back. */
struct file_turn {
    struct span address; /* any bytes that stand for where the reply will go */
    uint32_t now;        /* in seconds since 1970 */
    struct file_request *request;
};

/*
 * As mctiny_respond(). If that gives MCTINY_ANSWERED_LOOKUP or MCTINY_ANSWERED_READ without a
 * reply, `files->request` awaits the functions below. Send their replies to that address alone.
 */
enum mctiny_outcome mct_respond_with_files(struct mctiny_response *response,
                                           struct mctiny_responder *responder,
                                           const struct mctiny_identity *identities,
                                           size_t identity_count, struct span datagram,
                                           const struct file_turn *files);

/* `record` is NULL unless the status is NOTICE_RECORD. Afterwards, wipe the request and the stack.
 */
void mct_seal_notice(struct file_reply *reply, struct file_request *request,
                     enum notice_status status, const struct file_record *record);

/* One reply for each block asked for. `run` is the object from the offset on, padded with zeros. */
void mct_seal_blocks(struct file_reply *const *replies, const struct file_request *request,
                     const uint8_t run[RUN_BYTES]);

#endif
