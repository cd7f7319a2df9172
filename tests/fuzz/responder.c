/* Queries from strangers, and from a client who holds S and the session's keys. */
#include "core/handshake/responder.h"

#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ACTIONS = 24 };

static struct mctiny_responder fresh_responder;

static struct {
    struct mctiny_responder responder;
    struct mctiny_ring ring;
    uint32_t rotations;
    bool require_hybrid;
    size_t identity_count;
    struct mctiny_response response;
} server;

void prepare(void)
{
    create_world();
    start_responder(&fresh_responder, &world.ring, false);
}

static bool is_dropped(enum mctiny_outcome outcome)
{
    return outcome >= MCTINY_DROPPED_MALFORMED && outcome <= MCTINY_DROPPED_NOT_HYBRID;
}

static bool cookies_are_alive(void)
{
    return server.rotations < MCTINY_RING_SLOTS;
}

/* Their nonces differ if only one of them shared its base with an earlier block. */
static void check_same_block_reply(const uint8_t *first, const uint8_t *second,
                                   const uint8_t key[KEY_BYTES])
{
    enum { LENGTH = sizeof(struct block_reply) };
    uint8_t contents[2][LENGTH];
    CHECK(mct_open(contents[0], first, LENGTH, first + AUTHENTICATOR_BYTES + LENGTH, key));
    CHECK(mct_open(contents[1], second, LENGTH, second + AUTHENTICATOR_BYTES + LENGTH, key));
    CHECK(memcmp(contents[0], contents[1], LENGTH) == 0);
}

static enum mctiny_outcome respond(const struct packet *query)
{
    static struct mctiny_responder twin;
    struct mctiny_response *response = &server.response;
    struct mctiny_response expected;
    uint8_t *bytes = exact_copy(query->bytes, query->length);
    twin = server.responder;

    enum mctiny_outcome outcome = mctiny_respond(response, &server.responder, world.identities,
                                                 server.identity_count, bytes, query->length);
    CHECK(outcome < MCTINY_OUTCOMES);
    CHECK(response->length <= query->length);
    CHECK((response->length > 0) == (!is_dropped(outcome) && outcome != MCTINY_ACCEPTED_REQUEST));
    CHECK(outcome != MCTINY_ANSWERED_PHASE_0 || mctiny_is_first_query(bytes, query->length));

    /* What it remembers of the last datagram may save work, but must change no answer. */
    if (twin.exchange.recovered) {
        mctiny_responder_forget(&twin);
        CHECK(mctiny_respond(&expected, &twin, world.identities, server.identity_count, bytes,
                             query->length) == outcome);
        CHECK(expected.length == response->length);
        if (outcome == MCTINY_ANSWERED_PHASE_1) {
            check_same_block_reply(expected.reply, response->reply,
                                   twin.exchange.binding.transport_key);
        } else {
            CHECK(memcmp(expected.reply, response->reply, response->length) == 0);
        }
    }
    free(bytes);
    return outcome;
}

static void check_reply(struct step asked, const uint8_t key[KEY_BYTES])
{
    const uint8_t *reply = server.response.reply;
    size_t length = server.response.length;
    uint8_t payload[MCTINY_MAX_DATAGRAM_BYTES];
    struct step step;
    CHECK(mct_read_step(&step, reply, length, REPLY));
    CHECK(step.kind == asked.kind && step.index == asked.index);
    CHECK(mct_open(payload, reply, length - REPLY_OVERHEAD, reply + length - NONCE_BYTES, key));
    CHECK(step.kind == STEP_HELLO || cookies_are_alive());
    CHECK(step.kind != STEP_FINAL || !server.require_hybrid);
    /* Two servers cannot be made to answer each other. */
    CHECK(!mct_read_step(&step, reply, length, QUERY));
}

static void send_junk(struct input *input)
{
    struct packet query;
    take_junk(&query, input);
    CHECK(is_dropped(respond(&query)));
}

static void send_damaged_step(struct input *input)
{
    enum plan plan = take(input, PLANS);
    struct packet query = world.transcripts[plan].queries[take_step_number(input, plan)];
    if (damage(&query, input)) {
        CHECK(is_dropped(respond(&query)));
    }
}

static size_t clear_bytes_of(struct step step)
{
    if (step.kind == STEP_HELLO) {
        return sizeof(struct hello) - offsetof(struct hello, id);
    }
    return step.kind == STEP_UPLOAD ? sizeof(struct upload) - offsetof(struct upload, key_name)
                                    : SESSION_COOKIE_BYTES + NONCE_BYTES;
}

static void send_authentic_step(struct input *input)
{
    enum plan plan = take(input, PLANS);
    const struct transcript *transcript = &world.transcripts[plan];
    uint32_t number = take_step_number(input, plan);
    struct step step = mct_numbered_step(number, plan);
    struct packet query = transcript->queries[number];
    const uint8_t *key = key_of_step(transcript, number);
    bool changed = patch_box(&query, clear_bytes_of(step), key, input);

    if (is_dropped(respond(&query))) {
        CHECK(changed || !cookies_are_alive() || server.identity_count == 0 ||
              (step.kind == STEP_FINAL && server.require_hybrid));
    } else {
        CHECK((step.kind != STEP_PIECE && step.kind != STEP_CLIENT_FINAL) || !changed);
        check_reply(step, key);
    }
}

/* Sealed under whatever its ciphertext decapsulates to, which no real attacker could know. */
static void send_any_ciphertext(struct input *input)
{
    struct packet query = world.transcripts[0].queries[HELLO_NUMBER];
    struct hello *hello = (struct hello *)query.bytes;
    uint8_t extensions[EXTENSION_BYTES] = {0};
    uint8_t key[KEY_BYTES];
    bool changed = patch(hello->ciphertext, sizeof hello->ciphertext, input);
    mct_decapsulate_long_term(key, hello->ciphertext, world.identities[0].mceliece_secret_key);
    CHECK(changed == (memcmp(key, world.transcripts[0].transport_key, KEY_BYTES) != 0));
    mct_seal(hello->box, extensions, EXTENSION_BYTES, hello->nonce, key);
    if (!is_dropped(respond(&query))) {
        check_reply((struct step){STEP_HELLO, 0}, key);
    }
}

static void answer_request(const struct request_keys *keys, size_t ticket_length,
                           struct input *input)
{
    static const uint8_t payload[2 * MCTINY_MAX_PAYLOAD_BYTES];
    static const struct mctiny_request wiped;
    enum mctiny_status status = take(input, 2) ? take(input, 64) : MCTINY_OK;
    uint8_t answer[MCTINY_MAX_DATAGRAM_BYTES];
    struct answer_body body;
    size_t length = mctiny_answer_request(answer, &server.response.request, status, payload,
                                          take(input, sizeof payload));
    CHECK(length >= ANSWER_OVERHEAD + ticket_length && length <= sizeof(struct request_packet));
    CHECK(mct_open((uint8_t *)&body, answer, length - REPLY_OVERHEAD - REQUEST_HANDLE_BYTES,
                   answer + length - NONCE_BYTES, keys->answer));
    CHECK(body.status == ANSWER_OK || length == ANSWER_OVERHEAD + ticket_length);
    CHECK(memcmp(&server.response.request, &wiped, sizeof wiped) == 0);
}

static void send_request(struct input *input)
{
    enum plan plan = take(input, PLANS);
    const struct mctiny_session *session = &world.transcripts[plan].session;
    struct packet query = {.length = sizeof(struct request_packet)};
    struct request_packet *packet = (struct request_packet *)query.bytes;
    struct request_body body = {0};
    struct request_keys keys;

    take_bytes(body.length, sizeof body.length, input);
    patch(body.payload, sizeof body.payload, input);
    size_t ticket_length = session->request_ticket.length;
    size_t box_length = mct_ticket_offset(ticket_length);
    memcpy(packet->box_and_ticket + box_length, session->request_ticket.bytes, ticket_length);
    bool other_ticket = patch(packet->box_and_ticket + box_length, ticket_length, input);
    mct_make_nonce(packet->nonce, packet->nonce, mct_request_step(STEP_REQUEST, ticket_length),
                   QUERY);
    mct_derive_request_keys(&keys, session->keys.request_key, packet, ticket_length);
    mct_seal(packet->box_and_ticket, (const uint8_t *)&body, box_length - AUTHENTICATOR_BYTES,
             packet->nonce, keys.query);
    bool damaged = take(input, 2) && damage(&query, input);

    uint32_t length = body.length[0] | (uint32_t)body.length[1] << 8;
    bool valid = !damaged && (length <= MCTINY_MAX_PAYLOAD_BYTES || length == PING_LENGTH) &&
                 cookies_are_alive() && (plan != PLAN_MCELIECE || !server.require_hybrid);
    enum mctiny_outcome outcome = respond(&query);
    if (is_dropped(outcome)) {
        CHECK(!valid || other_ticket);
        return;
    }
    const struct mctiny_request *request = &server.response.request;
    CHECK(valid && (outcome == MCTINY_ANSWERED_PING) == (length == PING_LENGTH));
    if (outcome == MCTINY_ANSWERED_PING) {
        return;
    }
    CHECK(request->length == length && memcmp(request->payload, body.payload, length) == 0);
    CHECK(memcmp(&request->peer, &session->keys.peer, sizeof request->peer) == 0);
    struct mctiny_caller caller;
    mctiny_request_caller(&caller, request);
    CHECK(memcmp(&caller, &session->keys.caller, sizeof caller) == 0);
    answer_request(&keys, ticket_length, input);
}

static void change_keys(struct input *input)
{
    for (uint32_t steps = take(input, MCTINY_RING_SLOTS + 1); steps > 0; steps--) {
        rotate(&server.ring);
        server.rotations++;
    }
    server.require_hybrid = take(input, 2);
    server.identity_count = take(input, COUNT(world.identities) + 1);
    start_responder(&server.responder, &server.ring, server.require_hybrid);
}

void fuzz(struct input *input)
{
    static void (*const actions[])(struct input *) = {
        send_junk,           send_damaged_step, send_authentic_step, send_authentic_step,
        send_any_ciphertext, send_request,      change_keys,
    };
    memset(&server, 0, sizeof server);
    server.responder = fresh_responder;
    server.ring = world.ring;
    server.identity_count = COUNT(world.identities);
    for (int i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        actions[take(input, COUNT(actions))](input);
    }
}
