#include "core/files/file_responder.h"

#include "core/session/responder_requests.h"
#include "crypto/secrets.h"

#include <string.h>

/* ---- Address tokens: the one reason to send more than was received ---- */

static void derive_token_tag(uint8_t tag[AUTHENTICATOR_BYTES], const uint8_t key[KEY_BYTES],
                             const struct address_token *token, const struct mctiny_peer *peer,
                             struct span address)
{
    SHAKE(tag, AUTHENTICATOR_BYTES, LABEL("address token"), {key, KEY_BYTES},
          {token->expiry, sizeof token->expiry}, {peer->exporter, KEY_BYTES},
          {address.bytes, address.length});
}

static void issue_token(struct address_token *token, const struct mctiny_peer *peer,
                        const struct file_turn *files, const struct cookie_keys *keys)
{
    const uint8_t *key = mct_latest_key(&token->key_name, COOKIE_TOKEN, keys, NULL);
    SET_NUMBER(token->expiry, files->now + TOKEN_SECONDS);
    derive_token_tag(token->tag, key, token, peer, files->address);
}

static bool token_is_valid(const struct address_token *token, const struct mctiny_peer *peer,
                           const struct file_turn *files, const struct cookie_keys *keys)
{
    const uint32_t seconds_left = (uint32_t)NUMBER_IN(token->expiry) - files->now;
    if (seconds_left == 0 || seconds_left > MAX_TOKEN_SECONDS) {
        return false;
    }
    const struct named_keys named = mct_named_keys(token->key_name, COOKIE_TOKEN, keys, NULL);
    bool valid = false;
    for (size_t i = 0; i < named.count; i++) {
        uint8_t tag[AUTHENTICATOR_BYTES];
        derive_token_tag(tag, named.keys[i], token, peer, files->address);
        valid |= mct_equal(tag, token->tag, sizeof tag);
        WIPE(tag);
    }
    return valid;
}

/* ---- Replies ---- */

void mct_seal_notice(struct file_reply *reply, struct file_request *request,
                     enum notice_status status, const struct file_record *record)
{
    uint8_t body[FILE_BLOCK_BYTES] = {0};
    request->notice.status = (uint8_t)status;
    if (record != NULL) {
        request->notice.record = *record;
    }
    memcpy(body, &request->notice, sizeof request->notice);
    /* As in mct_hedge(): copies of one query share a key, and their notices differ. */
    SHAKE(reply->nonce, NONCE_BASE_BYTES, LABEL("hedge"),
          {request->randomness, sizeof request->randomness}, {request->key, KEY_BYTES},
          {body, sizeof request->notice});
    mct_make_nonce(reply->nonce, reply->nonce, (struct step){STEP_FILE_REPLY, NOTICE_INDEX}, REPLY);
    /* It is sent in clear. */
    DECLASSIFY(reply->nonce, NONCE_BYTES);
    mct_seal(reply->box, body, sizeof body, reply->nonce, request->key);
    memcpy(reply->handle, request->handle, sizeof reply->handle);
    WIPE(body);
}

/*
 * The nonces are fresh but not hedged, which would hash every byte. The key belongs to one read,
 * the tag to one block, and an object never changes. So a repeated nonce seals the same bytes.
 */
void mct_seal_blocks(struct file_reply *const *replies, const struct file_request *request,
                     const uint8_t run[RUN_BYTES])
{
    struct box_key key;
    mct_prepare_box_key(&key, request->randomness, request->key);
    for (uint32_t i = 0; i < BLOCKS_PER_RUN; i++) {
        if (request->blocks >> i & 1) {
            struct file_reply *reply = *replies++;
            mct_make_nonce(reply->nonce, request->randomness, (struct step){STEP_FILE_REPLY, i},
                           REPLY);
            mct_seal_prepared(reply->box, run + i * FILE_BLOCK_BYTES, FILE_BLOCK_BYTES,
                              reply->nonce, &key);
            memcpy(reply->handle, request->handle, sizeof reply->handle);
        }
    }
    WIPE(key);
}

/* ---- Queries ---- */

static bool read_query(struct file_request *request, const struct file_query *query, bool is_lookup)
{
    *request = (struct file_request){.is_lookup = is_lookup};
    memcpy(request->name, query->name, HASH_BYTES);
    if (is_lookup) {
        return true;
    }
    request->offset = NUMBER_IN(query->offset);
    request->length = (uint32_t)NUMBER_IN(query->length);
    request->blocks = (uint16_t)NUMBER_IN(query->blocks);
    return request->offset <= MCTINY_MAX_FILE_BYTES && request->length <= RUN_BYTES &&
           (request->blocks & ~mct_blocks_of_run(request->length)) == 0;
}

static void add_renewal(struct file_notice *notice, struct opened_ticket *ticket,
                        const struct file_turn *files, struct mctiny_responder *responder)
{
    struct any_ticket next;
    mct_seal_next_ticket(&next, ticket, responder);
    memcpy(notice->next_ticket, next.bytes, sizeof notice->next_ticket);
    issue_token(&notice->token, &ticket->peer, files, &responder->cookie_keys);
    notice->renews = true;
    WIPE(next);
}

static void answer_at_once(struct mctiny_response *response, struct file_request *request,
                           enum notice_status status)
{
    mct_seal_notice((struct file_reply *)response->reply, request, status, NULL);
    response->length = sizeof(struct file_reply);
}

static enum mctiny_outcome accept_opened(struct opened_request *opened, const struct turn *turn,
                                         struct mctiny_responder *responder,
                                         const struct request_packet *packet)
{
    const struct file_turn *files = turn->files;
    const struct file_query *query = (const struct file_query *)&opened->body;
    const bool is_lookup = turn->step.kind == STEP_LOOKUP;
    /* The server acts on all of it: it opens that file, and sends that many packets. */
    DECLASSIFY(query, sizeof *query);
    struct file_request request;
    if (!read_query(&request, query, is_lookup)) {
        WIPE(request);
        return MCTINY_DROPPED_MALFORMED;
    }
    request.caller = opened->ticket.caller;
    memcpy(request.key, opened->keys.answer, KEY_BYTES);
    memcpy(request.handle, packet->nonce, REQUEST_HANDLE_BYTES);
    mct_random_bytes(request.randomness, sizeof request.randomness, &responder->block_nonces);
    /* It is sent in clear. */
    DECLASSIFY(request.randomness, sizeof request.randomness);

    if (files == NULL) {
        answer_at_once(turn->response, &request, NOTICE_NO_FILES);
    } else if (is_lookup) {
        add_renewal(&request.notice, &opened->ticket, files, responder);
        *files->request = request;
    } else if (request.blocks != 0 && token_is_valid(&query->token, &opened->ticket.peer, files,
                                                     &responder->cookie_keys)) {
        *files->request = request;
    } else {
        add_renewal(&request.notice, &opened->ticket, files, responder);
        answer_at_once(turn->response, &request, NOTICE_TOKEN);
    }
    WIPE(request);
    return is_lookup ? MCTINY_ANSWERED_LOOKUP : MCTINY_ANSWERED_READ;
}

enum mctiny_outcome mct_accept_file_query(const struct turn *turn,
                                          struct mctiny_responder *responder,
                                          const struct request_packet *packet)
{
    struct opened_request opened;
    enum mctiny_outcome outcome = mct_open_request(&opened, packet, turn, responder);
    if (outcome == MCTINY_ACCEPTED_REQUEST) {
        outcome = accept_opened(&opened, turn, responder, packet);
    }
    WIPE(opened);
    return outcome;
}
