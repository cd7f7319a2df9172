#include "core/session/session.h"

#include "crypto/secrets.h"

#include <string.h>

enum {
    /* One timeout is most often a lost packet. From this many in a row, a ping goes with each. */
    TIMEOUTS_BEFORE_PING = 2,
    /* The latest may still be on its way, so this many mean that one has gone unanswered. */
    PINGS_BEFORE_SILENCE = 2,
};

size_t mctiny_session_bytes(void)
{
    return sizeof(struct mctiny_session);
}

void mctiny_session_key(uint8_t key[MCTINY_KEY_BYTES], struct mctiny_peer *peer,
                        const struct mctiny_session *session)
{
    memcpy(key, session->keys.key, KEY_BYTES);
    *peer = session->keys.peer;
}

size_t mctiny_session_any_ticket(uint8_t ticket[MCTINY_CLIENT_TICKET_BYTES],
                                 const struct mctiny_session *session)
{
    memcpy(ticket, session->ticket.bytes, session->ticket.length);
    return session->ticket.length;
}

size_t mctiny_session_ticket(uint8_t ticket[MCTINY_MAX_TICKET_BYTES],
                             const struct mctiny_session *session)
{
    size_t length = session->ticket.length <= MCTINY_MAX_TICKET_BYTES ? session->ticket.length : 0;
    memcpy(ticket, session->ticket.bytes, length);
    return length;
}

void mct_seal_request(struct request_packet *packet, uint8_t answer_key[KEY_BYTES],
                      struct mctiny_session *session, enum step_kind kind,
                      const struct request_body *body, size_t used)
{
    struct request_keys keys;
    const struct any_ticket *ticket = &session->request_ticket;
    size_t box_length = mct_ticket_offset(ticket->length);
    memcpy(packet->box_and_ticket + box_length, ticket->bytes, ticket->length);
    mct_hedge(packet->nonce, NONCE_BASE_BYTES, body, used, &session->random);
    mct_make_nonce(packet->nonce, packet->nonce, mct_request_step(kind, ticket->length), QUERY);
    /* It is sent in clear. */
    DECLASSIFY(packet->nonce, NONCE_BYTES);
    mct_derive_request_keys(&keys, session->keys.request_key, packet, ticket->length);
    mct_seal(packet->box_and_ticket, (const uint8_t *)body, box_length - AUTHENTICATOR_BYTES,
             packet->nonce, keys.query);
    memcpy(answer_key, keys.answer, KEY_BYTES);
    WIPE(keys);
}

static void create_request(struct pending_request *request, struct mctiny_session *session,
                           const uint8_t *payload, size_t length)
{
    struct request_body body = {.length = {(uint8_t)length, (uint8_t)(length >> 8)}};
    size_t payload_length = length == PING_LENGTH ? 0 : length;
    if (payload_length > 0) {
        memcpy(body.payload, payload, payload_length);
    }
    mct_seal_request(&request->packet, request->answer_key, session, STEP_REQUEST, &body,
                     sizeof body.length + payload_length);
    request->generation = session->generation;
    request->active = true;
    request->is_ping = length == PING_LENGTH;
    WIPE(body);
}

static enum mctiny_status submit(uint32_t *slot, struct mctiny_session *session,
                                 const uint8_t *payload, size_t length)
{
    /* A wiped session would encrypt under a zero key. */
    if (session->ticket.length == 0) {
        return MCTINY_BAD_ARGUMENT;
    }
    for (uint32_t i = 0; i < MCTINY_MAX_REQUESTS; i++) {
        if (!session->requests[i].active) {
            create_request(&session->requests[i], session, payload, length);
            mct_flight_queue(&session->flight, session->slots, i, BULK);
            mct_wipe_shallow_stack();
            *slot = i;
            return MCTINY_OK;
        }
    }
    return MCTINY_TOO_MANY_REQUESTS;
}

enum mctiny_status mctiny_session_submit(uint32_t *slot, struct mctiny_session *session,
                                         const uint8_t *payload, size_t length)
{
    return length > MCTINY_MAX_PAYLOAD_BYTES ? MCTINY_PAYLOAD_TOO_LARGE
                                             : submit(slot, session, payload, length);
}

enum mctiny_status mctiny_session_submit_ping(uint32_t *slot, struct mctiny_session *session)
{
    return submit(slot, session, NULL, PING_LENGTH);
}

bool mctiny_session_was_sent(const struct mctiny_session *session, uint32_t slot)
{
    return slot < MCTINY_MAX_REQUESTS && session->slots[slot].copies > 0;
}

void mctiny_session_cancel(struct mctiny_session *session, uint32_t slot)
{
    if (slot < MCTINY_MAX_REQUESTS && session->requests[slot].active) {
        mct_flight_release(&session->flight, session->slots, slot);
        WIPE(session->requests[slot]);
    }
}

void mctiny_session_ping(struct mctiny_session *session)
{
    session->ping.due = session->ticket.length > 0;
}

/* One packet serves until its ticket is replaced, so that a slow answer to any copy counts. */
static const struct pending_request *next_ping(struct mctiny_datagram *query,
                                               struct mctiny_session *session, uint64_t now)
{
    struct ping *ping = &session->ping;
    if (!ping->request.active || ping->request.generation != session->generation) {
        create_request(&ping->request, session, NULL, PING_LENGTH);
        mct_wipe_shallow_stack();
    }
    ping->due = false;
    ping->unanswered++;
    mct_path_address(query, &session->flight.path, false, now);
    return &ping->request;
}

/*
 * A slow handler and a dead path look alike, except to a ping. Its answer also renews the ticket,
 * and keeps open the port that the handler's answer will come to.
 */
static const struct pending_request *next_request(struct mctiny_datagram *query,
                                                  struct mctiny_session *session, uint64_t now)
{
    struct flight *flight = &session->flight;
    uint32_t timeouts = flight->timeouts;
    uint32_t slot = 0;
    if (!mct_flight_next(&slot, query, flight, session->slots, now)) {
        return NULL;
    }
    session->ping.due = flight->timeouts > timeouts && flight->timeouts >= TIMEOUTS_BEFORE_PING;
    return &session->requests[slot];
}

bool mctiny_session_next_query(struct mctiny_datagram *query, struct mctiny_session *session,
                               uint64_t now)
{
    if (mctiny_session_deadline(session) > now) {
        return false;
    }
    const struct pending_request *request =
        session->ping.due ? next_ping(query, session, now) : next_request(query, session, now);
    if (request == NULL) {
        return false;
    }
    query->length = sizeof request->packet;
    memcpy(query->bytes, &request->packet, sizeof request->packet);
    return true;
}

static enum mctiny_status status_of(const struct answer_body *body)
{
    switch (body->status) {
    case ANSWER_OK:
        return MCTINY_OK;
    case ANSWER_TOO_LARGE:
        return MCTINY_REPLY_TOO_LARGE;
    case ANSWER_NOT_AUTHORIZED:
        return MCTINY_NOT_AUTHORIZED;
    case ANSWER_ALREADY_RAN:
        return MCTINY_OUTCOME_UNKNOWN;
    default:
        return MCTINY_HANDLER_FAILED;
    }
}

void mct_take_next_ticket(struct mctiny_session *session, uint64_t generation,
                          const uint8_t *ticket)
{
    /* Every answer to one generation carries a ticket for the same next key. Take the first. */
    if (generation == session->generation) {
        mct_ratchet_request_key(session->keys.request_key);
        memcpy(session->request_ticket.bytes, ticket, session->request_ticket.length);
        session->generation++;
    }
}

static bool consume_answer(struct mctiny_reply *reply, struct mctiny_session *session,
                           const struct pending_request *request, const uint8_t *datagram,
                           size_t length)
{
    const uint8_t *nonce = datagram + length - NONCE_BYTES;
    size_t ticket_length = session->request_ticket.length;
    size_t payload_length = length - ANSWER_OVERHEAD - ticket_length;
    struct answer_body body;
    if (!request->active ||
        memcmp(nonce - REQUEST_HANDLE_BYTES, request->packet.nonce, REQUEST_HANDLE_BYTES) != 0 ||
        !mct_open((uint8_t *)&body, datagram, length - ANSWER_FRAME_BYTES, nonce,
                  request->answer_key)) {
        return false;
    }
    mct_take_next_ticket(session, request->generation, body.next_ticket_and_payload);
    session->answers++;
    session->ping.unanswered = 0;
    /* The caller acts on it, and a failure shows in the answer's length. */
    DECLASSIFY(&body.status, sizeof body.status);
    reply->status = status_of(&body);
    if (request->is_ping) {
        /* Its length shows it on the wire. */
        DECLASSIFY(body.next_ticket_and_payload + ticket_length, payload_length);
        session->replayable =
            payload_length == 1 && body.next_ticket_and_payload[ticket_length] == PING_REPLAYABLE;
    }
    reply->length = (uint32_t)payload_length;
    memcpy(reply->payload, body.next_ticket_and_payload + ticket_length, payload_length);
    WIPE(body);
    return true;
}

static void consume_ping_answer(struct mctiny_session *session, const uint8_t *datagram,
                                size_t length, uint32_t route, uint64_t now)
{
    struct mctiny_reply empty;
    if (consume_answer(&empty, session, &session->ping.request, datagram, length)) {
        mct_flight_heard(&session->flight, route, now);
        WIPE(session->ping);
    }
}

bool mctiny_session_receive(struct mctiny_reply *reply, struct mctiny_session *session,
                            const uint8_t *datagram, size_t length, uint32_t route, uint64_t now)
{
    struct step step;
    if (!mct_read_step(&step, datagram, length, REPLY) || step.kind != STEP_REQUEST ||
        mct_request_ticket_bytes(step) != session->request_ticket.length) {
        return false;
    }
    uint32_t slot = 0;
    while (slot < MCTINY_MAX_REQUESTS &&
           !consume_answer(reply, session, &session->requests[slot], datagram, length)) {
        slot++;
    }
    bool answered = slot < MCTINY_MAX_REQUESTS &&
                    mct_flight_answered(&session->flight, session->slots, slot, route, now);
    if (answered) {
        mctiny_session_cancel(session, slot);
        reply->slot = slot;
    } else {
        consume_ping_answer(session, datagram, length, route, now);
    }
    mct_wipe_shallow_stack();
    return answered;
}

uint64_t mctiny_session_deadline(const struct mctiny_session *session)
{
    /* A wiped session has no flight. */
    if (session->ticket.length == 0) {
        return MCTINY_NEVER;
    }
    return session->ping.due ? 0 : mct_flight_deadline(&session->flight, session->slots);
}

void mctiny_session_contact(struct mctiny_contact *contact, const struct mctiny_session *session)
{
    contact->answers = session->answers;
    contact->replayable = session->replayable;
    contact->silent =
        session->flight.path.stalls > 0 && session->ping.unanswered >= PINGS_BEFORE_SILENCE;
}
