#include "file-peer.h"

#include <string.h>

struct heard_query hear_query(const struct mctiny_datagram *query,
                              const struct mctiny_session *session)
{
    const struct request_packet *packet = (const void *)query->bytes;
    const size_t ticket_length = session->request_ticket.length;
    struct request_keys keys;
    struct request_body body;
    struct step step;
    CHECK(mct_read_step(&step, query->bytes, query->length, QUERY));
    CHECK(step.kind == STEP_LOOKUP || step.kind == STEP_READ);
    mct_derive_request_keys(&keys, session->keys.request_key, packet, ticket_length);
    CHECK(mct_open((uint8_t *)&body, packet->box_and_ticket,
                   mct_ticket_offset(ticket_length) - AUTHENTICATOR_BYTES, packet->nonce,
                   keys.query));

    const struct file_query *contents = (const void *)&body;
    struct heard_query heard = {
        .is_lookup = step.kind == STEP_LOOKUP,
        .offset = NUMBER_IN(contents->offset),
        .length = (uint32_t)NUMBER_IN(contents->length),
        .blocks = (uint16_t)NUMBER_IN(contents->blocks),
    };
    CHECK(heard.length <= RUN_BYTES && (heard.blocks & ~mct_blocks_of_run(heard.length)) == 0);
    memcpy(heard.name, contents->name, HASH_BYTES);
    memcpy(heard.handle, packet->nonce, sizeof heard.handle);
    memcpy(heard.key, keys.answer, KEY_BYTES);
    return heard;
}

struct packet seal_file_reply(const struct heard_query *query, uint32_t index, const void *body,
                              size_t length)
{
    struct packet packet = {.length = sizeof(struct file_reply)};
    struct file_reply *reply = (struct file_reply *)packet.bytes;
    uint8_t padded[FILE_BLOCK_BYTES] = {0};
    memcpy(padded, body, length);
    mct_make_nonce(reply->nonce, query->key, (struct step){STEP_FILE_REPLY, index}, REPLY);
    mct_seal(reply->box, padded, sizeof padded, reply->nonce, query->key);
    memcpy(reply->handle, query->handle, sizeof reply->handle);
    return packet;
}
