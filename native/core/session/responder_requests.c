/* The server's side of a request: the session protocol that section 6.7 sketches. */
#include "core/session/responder_requests.h"

#include "crypto/secrets.h"

#include <string.h>

/* Everything that the answer needs, so that it can be written later and without the responder. */
struct reply_state {
    uint8_t key[KEY_BYTES];
    struct any_ticket next_ticket;
    uint8_t handle[REQUEST_HANDLE_BYTES];
    uint8_t randomness[NONCE_BASE_BYTES];
    struct mctiny_caller caller;
};

_Static_assert(sizeof(struct reply_state) <= sizeof((struct mctiny_request *)0)->reply_state,
               "it fits");

static bool finds_identity(struct opened_ticket *ticket, const struct turn *turn)
{
    for (size_t i = 0; i < turn->identity_count; i++) {
        if (mct_ticket_finds_identity(ticket, turn->identities[i].fingerprint)) {
            return true;
        }
    }
    return false;
}

enum mctiny_outcome mct_open_request(struct opened_request *opened,
                                     const struct request_packet *packet, const struct turn *turn,
                                     const struct mctiny_responder *responder)
{
    size_t ticket_length = mct_request_ticket_bytes(turn->step);
    size_t box_length = mct_ticket_offset(ticket_length);
    if (!mct_open_request_ticket(&opened->ticket, packet->box_and_ticket + box_length,
                                 ticket_length, &responder->cookie_keys)) {
        return MCTINY_DROPPED_BAD_COOKIE;
    }
    if (!finds_identity(&opened->ticket, turn)) {
        return MCTINY_DROPPED_UNKNOWN_IDENTITY;
    }
    if (responder->require_hybrid && opened->ticket.peer.mode != MCTINY_MODE_HYBRID) {
        return MCTINY_DROPPED_NOT_HYBRID;
    }
    mct_derive_request_keys(&opened->keys, opened->ticket.key, packet, ticket_length);
    if (!mct_open((uint8_t *)&opened->body, packet->box_and_ticket,
                  box_length - AUTHENTICATOR_BYTES, packet->nonce, opened->keys.query)) {
        return MCTINY_DROPPED_BAD_AUTHENTICATOR;
    }
    return MCTINY_ACCEPTED_REQUEST;
}

void mct_seal_next_ticket(struct any_ticket *next, struct opened_ticket *ticket,
                          struct mctiny_responder *responder)
{
    mct_ratchet_request_key(ticket->key);
    mct_seal_request_ticket(next, ticket, &responder->cookie_keys, &responder->random);
}

static enum mctiny_outcome read_length(uint32_t *length, const struct request_body *body)
{
    *length = body->length[0] | (uint32_t)body->length[1] << 8;
    /* Lengths are not hidden: an answer's shows on the wire. */
    DECLASSIFY(length, sizeof *length);
    if (*length == PING_LENGTH) {
        *length = 0;
        return MCTINY_ANSWERED_PING;
    }
    return *length <= MCTINY_MAX_PAYLOAD_BYTES ? MCTINY_ACCEPTED_REQUEST : MCTINY_DROPPED_MALFORMED;
}

enum mctiny_outcome mct_accept_request(const struct turn *turn, struct mctiny_responder *responder,
                                       const struct request_packet *packet)
{
    struct mctiny_response *response = turn->response;
    struct mctiny_request *request = &response->request;
    struct opened_request opened;
    uint32_t length = 0;
    enum mctiny_outcome outcome = mct_open_request(&opened, packet, turn, responder);
    if (outcome == MCTINY_ACCEPTED_REQUEST) {
        outcome = read_length(&length, &opened.body);
    }
    if (outcome == MCTINY_ACCEPTED_REQUEST || outcome == MCTINY_ANSWERED_PING) {
        request->peer = opened.ticket.peer;
        request->key_minute = opened.ticket.key_minute;
        request->minute = responder->cookie_keys.minute;
        request->length = length;
        memcpy(request->payload, opened.body.payload, length);
        memcpy(request->id, opened.keys.id, HASH_BYTES);

        struct reply_state *state = (struct reply_state *)request->reply_state;
        state->caller = opened.ticket.caller;
        memcpy(state->key, opened.keys.answer, KEY_BYTES);
        memcpy(state->handle, packet->nonce, REQUEST_HANDLE_BYTES);
        mct_random_bytes(state->randomness, sizeof state->randomness, &responder->random);
        mct_seal_next_ticket(&state->next_ticket, &opened.ticket, responder);
    }
    if (outcome == MCTINY_ANSWERED_PING) {
        static const uint8_t replayable = PING_REPLAYABLE;
        response->length = (uint32_t)mctiny_answer_request(
            response->reply, request, MCTINY_OK, &replayable, responder->allows_replays ? 1 : 0);
    }
    WIPE(opened);
    return outcome;
}

void mctiny_request_caller(struct mctiny_caller *caller, const struct mctiny_request *request)
{
    *caller = ((const struct reply_state *)request->reply_state)->caller;
}

static enum answer_status answer_status_of(enum mctiny_status status, size_t length)
{
    if (status == MCTINY_OK) {
        return length <= MCTINY_MAX_PAYLOAD_BYTES ? ANSWER_OK : ANSWER_TOO_LARGE;
    }
    if (status == MCTINY_OUTCOME_UNKNOWN) {
        return ANSWER_ALREADY_RAN;
    }
    return status == MCTINY_NOT_AUTHORIZED ? ANSWER_NOT_AUTHORIZED : ANSWER_HANDLER_FAILED;
}

/*
 * As in mct_hedge(): every copy of a request has the same answer key, and handlers answer each
 * anew. Hashing a full body would take ten permutations, so the hash takes the authenticator of a
 * box that is never sent. Without the key, nobody can make two bodies share that.
 */
static void hedge_answer_nonce(uint8_t nonce[NONCE_BYTES], const struct answer_body *body,
                               size_t body_length, const struct reply_state *state)
{
    const struct step step = mct_request_step(STEP_REQUEST, state->next_ticket.length);
    uint8_t draft[AUTHENTICATOR_BYTES + sizeof *body];
    mct_make_nonce(nonce, state->randomness, step, REPLY);
    mct_seal(draft, (const uint8_t *)body, body_length, nonce, state->key);
    SHAKE(nonce, NONCE_BASE_BYTES, LABEL("hedge"), {state->randomness, sizeof state->randomness},
          {draft, AUTHENTICATOR_BYTES});
    WIPE(draft);
    /* It is sent in clear. */
    DECLASSIFY(nonce, NONCE_BYTES);
}

static size_t seal_answer(uint8_t *reply, const struct answer_body *body, size_t body_length,
                          const struct reply_state *state)
{
    uint8_t *handle = reply + AUTHENTICATOR_BYTES + body_length;
    uint8_t *nonce = handle + REQUEST_HANDLE_BYTES;
    hedge_answer_nonce(nonce, body, body_length, state);
    mct_seal(reply, (const uint8_t *)body, body_length, nonce, state->key);
    memcpy(handle, state->handle, REQUEST_HANDLE_BYTES);
    return ANSWER_FRAME_BYTES + body_length;
}

size_t mctiny_answer_request(uint8_t reply[MCTINY_MAX_DATAGRAM_BYTES],
                             struct mctiny_request *request, enum mctiny_status status,
                             const uint8_t *payload, size_t length)
{
    const struct reply_state *state = (const struct reply_state *)request->reply_state;
    const struct any_ticket *next = &state->next_ticket;
    /* A request that was answered before is all zeros, and a zero key would hide nothing. */
    if (next->length == 0) {
        return 0;
    }
    struct answer_body body = {.status = (uint8_t)answer_status_of(status, length)};
    size_t payload_length = body.status == ANSWER_OK ? length : 0;
    /* The next ticket travels inside the box, so that a replay cannot keep a session alive. */
    memcpy(body.next_ticket_and_payload, next->bytes, next->length);
    if (payload_length > 0) {
        memcpy(body.next_ticket_and_payload + next->length, payload, payload_length);
    }
    size_t reply_length =
        seal_answer(reply, &body, sizeof body.status + next->length + payload_length, state);
    WIPE(body);
    WIPE(*request);
    mct_wipe_shallow_stack();
    return reply_length;
}
