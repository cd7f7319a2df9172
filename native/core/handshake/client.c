/*
 * The client's column of the paper's Figure 1. flight.c decides when each step is sent.
 *
 * Invariants:
 *  - A step is unblocked only when all that its query contains is known, and none of that changes
 *    afterwards. So a resent query repeats its plaintext, as it must: it repeats its nonce.
 *  - Only the first authentic reply to a step that was sent changes anything.
 *  - The plan is fixed before the first query, and replies of other plans are not read.
 */
#include "core/handshake/client_proof.h"
#include "core/recovery/flight.h"
#include "core/session/session.h"
#include "crypto/secrets.h"

#include <string.h>

struct mctiny_client {
    enum plan plan;
    enum mctiny_status failure; /* known before the final step */
    bool has_public_key;
    struct random random;
    struct flight flight;
    struct slot slots[STEP_NUMBERS];
    struct mctiny_stats stats;

    uint8_t transport_key[KEY_BYTES];
    struct hello hello;
    uint8_t nonce_base[NONCE_BASE_BYTES];
    uint8_t session_cookie[SESSION_COOKIE_BYTES];
    struct piece_query pieces[PIECES];
    uint8_t syndrome[SYNDROME_BYTES];
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    struct paper_ticket ticket;
    struct hybrid_client hybrid;
    uint8_t saving_secret[KEY_BYTES];
    struct prover prover;
    uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
};

size_t mctiny_client_bytes(void)
{
    return sizeof(struct mctiny_client);
}

/* Blocks are bulk. Every other step is urgent, since later ones wait on it. */
static void unblock(struct mctiny_client *client, uint32_t first, uint32_t count,
                    enum urgency urgency)
{
    for (uint32_t i = 0; i < count; i++) {
        mct_flight_queue(&client->flight, client->slots, first + i, urgency);
    }
}

static bool are_answered(const struct mctiny_client *client, uint32_t first, uint32_t count)
{
    while (count > 0 && client->slots[first + count - 1].state == ANSWERED) {
        count--;
    }
    return count == 0;
}

/* (c, C, S) <- ENC(pk), R at random, AE(0 : R,0,0 : S) */
static void create_hello(struct mctiny_client *client, const struct mctiny_server_key *server_key)
{
    static const uint8_t no_extensions[EXTENSION_BYTES];
    struct hello *hello = &client->hello;
    uint8_t seed[SEED_BYTES];

    mct_random_bytes(seed, sizeof seed, &client->random);
    mct_encapsulate(hello->ciphertext, client->transport_key, server_key->bytes, seed);
    mct_random_bytes(hello->nonce, NONCE_BASE_BYTES, &client->random);
    mct_make_nonce(hello->nonce, hello->nonce, (struct step){STEP_HELLO, 0}, QUERY);
    mct_seal(hello->box, no_extensions, EXTENSION_BYTES, hello->nonce, client->transport_key);
    memcpy(hello->id, server_key->id, HASH_BYTES);
    WIPE(seed);
}

enum mctiny_status mctiny_client_start(struct mctiny_client *client,
                                       const struct mctiny_server_key *server_key,
                                       const struct mctiny_client_options *options,
                                       const uint8_t seed[MCTINY_SEED_BYTES])
{
    bool hybrid = options->mode == MCTINY_MODE_HYBRID;
    WIPE(*client);
    if ((!hybrid && options->mode != MCTINY_MODE_MCELIECE) || options->route_count == 0 ||
        options->route_count > MCTINY_MAX_ROUTES) {
        return MCTINY_BAD_ARGUMENT;
    }
    client->plan = mct_anonymous_plan(options->mode);
    client->stats.steps = mct_step_count(client->plan);
    mct_random_start(&client->random, seed);
    create_hello(client, server_key);
    const struct path path = mct_new_path(options);
    mct_flight_start(&client->flight, &path);
    unblock(client, HELLO_NUMBER, 1, URGENT);

    enum mctiny_status status =
        hybrid ? mct_hybrid_start(&client->hybrid, server_key, &client->random) : MCTINY_OK;
    if (status != MCTINY_OK) {
        WIPE(*client);
    }
    mct_wipe_stack();
    return status;
}

enum mctiny_status mctiny_client_use_key(struct mctiny_client *client,
                                         const struct mctiny_client_key *key)
{
    mct_expand_client_key(&client->prover.pairs, key->seed);
    /* A key that was wiped, or never filled, has a seed that everyone knows. */
    bool usable = client->plan == PLAN_HYBRID && client->stats.packets_sent == 0 &&
                  mct_equal(client->prover.pairs.fingerprint, key->fingerprint, HASH_BYTES);
    if (usable) {
        mct_derive_saving_secret(client->saving_secret, key);
        client->plan = PLAN_CLIENT_KEY;
        client->stats.steps = mct_step_count(client->plan);
    } else {
        WIPE(*client);
    }
    mct_wipe_stack();
    return usable ? MCTINY_OK : MCTINY_BAD_ARGUMENT;
}

static void begin_phase_1_if_ready(struct mctiny_client *client)
{
    if (client->has_public_key && are_answered(client, HELLO_NUMBER, 1)) {
        unblock(client, FIRST_BLOCK_NUMBER, BLOCKS, BULK);
    }
}

void mctiny_client_set_public_key(struct mctiny_client *client,
                                  const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES])
{
    if (!client->has_public_key) {
        memcpy(client->public_key, public_key, MCTINY_PUBLIC_KEY_BYTES);
        client->has_public_key = true;
        begin_phase_1_if_ready(client);
    }
}

/* K_ij: the same 85 bytes of 13 consecutive rows, zero past a row's end. */
static void cut_block(uint8_t block[BLOCK_BYTES], const uint8_t *public_key, uint32_t index)
{
    size_t first_row = index / BLOCKS_PER_BAND * BLOCK_ROWS;
    size_t offset = index % BLOCKS_PER_BAND * BLOCK_ROW_BYTES;
    size_t width = mct_min(BLOCK_ROW_BYTES, KEY_ROW_BYTES - offset);
    memset(block, 0, BLOCK_BYTES);
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        memcpy(block + row * BLOCK_ROW_BYTES,
               public_key + (first_row + row) * KEY_ROW_BYTES + offset, width);
    }
}

static const void *query_payload(uint8_t scratch[BLOCK_BYTES], const struct mctiny_client *client,
                                 struct step step)
{
    static const struct mlkem_key_query padding;
    switch (step.kind) {
    case STEP_BLOCK:
        cut_block(scratch, client->public_key, step.index);
        return scratch;
    case STEP_PIECE:
        return &client->pieces[step.index];
    case STEP_FINAL:
        return client->syndrome;
    case STEP_HYBRID_FINAL:
        return &client->hybrid.final_query;
    case STEP_MLKEM_ONE_TIME:
        return client->hybrid.one_time_ciphertext;
    case STEP_MLKEM_STATIC:
        return &client->hybrid.static_query;
    case STEP_MLKEM_KEY:
        return &padding;
    case STEP_OPEN:
        return &client->prover.open_query;
    case STEP_CLIENT_FINAL:
        return &client->prover.final_query;
    case STEP_HELLO:
    case STEP_UPLOAD:
    case STEP_REQUEST:
    case STEP_LOOKUP:
    case STEP_READ:
    case STEP_FILE_REPLY:
        break;
    }
    return NULL; /* none of these is sealed under S with a cookie */
}

static void create_query(struct mctiny_datagram *query, const struct mctiny_client *client,
                         struct step step)
{
    query->length = (uint32_t)mct_packet_bytes(step.kind, QUERY);
    if (step.kind == STEP_HELLO) {
        memcpy(query->bytes, &client->hello, sizeof client->hello);
        return;
    }
    if (step.kind == STEP_UPLOAD) {
        memcpy(query->bytes, &client->prover.upload, sizeof client->prover.upload);
        return;
    }
    uint8_t scratch[BLOCK_BYTES];
    uint8_t *nonce = query->bytes + query->length - NONCE_BYTES;
    mct_make_nonce(nonce, client->nonce_base, step, QUERY);
    memcpy(nonce - SESSION_COOKIE_BYTES, client->session_cookie, SESSION_COOKIE_BYTES);
    mct_seal(query->bytes, query_payload(scratch, client, step), query->length - QUERY_OVERHEAD,
             nonce, client->transport_key);
}

bool mctiny_client_next_query(struct mctiny_datagram *query, struct mctiny_event *event,
                              struct mctiny_client *client, uint64_t now)
{
    uint32_t number = 0;
    if (client->failure != MCTINY_OK ||
        !mct_flight_next(&number, query, &client->flight, client->slots, now)) {
        return false;
    }
    bool resent = client->slots[number].copies > 1;
    *event = (struct mctiny_event){resent ? MCTINY_EVENT_RESENT : MCTINY_EVENT_SENT, number, 0};
    create_query(query, client, mct_numbered_step(number, client->plan));
    client->stats.packets_sent++;
    client->stats.bytes_sent += query->length;
    client->stats.retransmissions += resent;
    mct_wipe_shallow_stack();
    return true;
}

static void consume_hello_reply(struct mctiny_client *client, const uint8_t *session_cookie,
                                const uint8_t nonce[NONCE_BYTES])
{
    memcpy(client->session_cookie, session_cookie, SESSION_COOKIE_BYTES);
    memcpy(client->nonce_base, nonce, NONCE_BASE_BYTES);
    begin_phase_1_if_ready(client);
    if (client->plan != PLAN_MCELIECE) {
        memcpy(client->hybrid.inputs.transport_key, client->transport_key, KEY_BYTES);
        memcpy(client->hybrid.inputs.nonce_base, nonce, NONCE_BASE_BYTES);
        unblock(client, FIRST_MLKEM_KEY_NUMBER, MLKEM_HALVES, URGENT);
        unblock(client, MLKEM_STATIC_NUMBER, 1, URGENT);
    }
}

/* A piece is asked for as soon as its own blocks are in, so phase 2 overlaps phase 1. */
static void consume_block_reply(struct mctiny_client *client, const struct block_reply *reply,
                                uint32_t block)
{
    uint32_t piece = block / BLOCKS_PER_PIECE;
    memcpy(client->session_cookie, reply->session_cookie, SESSION_COOKIE_BYTES);
    memcpy(client->pieces[piece].block_cookies[block % BLOCKS_PER_PIECE], reply->block_cookie,
           BLOCK_COOKIE_BYTES);
    if (are_answered(client, FIRST_BLOCK_NUMBER + piece * BLOCKS_PER_PIECE, BLOCKS_PER_PIECE)) {
        unblock(client, FIRST_PIECE_NUMBER + piece, 1, URGENT);
    }
}

static void consume_piece_reply(struct mctiny_client *client, const struct piece_reply *reply,
                                uint32_t piece)
{
    memcpy(client->session_cookie, reply->session_cookie, SESSION_COOKIE_BYTES);
    mct_xor_bits(client->syndrome, piece * PIECE_BITS, reply->piece, PIECE_BITS);
}

static void consume_mlkem_half(struct mctiny_client *client, const uint8_t *half, uint32_t index)
{
    memcpy(client->hybrid.one_time_public_key + index * MLKEM_HALF_BYTES, half, MLKEM_HALF_BYTES);
    if (are_answered(client, FIRST_MLKEM_KEY_NUMBER, MLKEM_HALVES)) {
        mct_hybrid_encapsulate(&client->hybrid, &client->random);
        unblock(client, MLKEM_ONE_TIME_NUMBER, 1, URGENT);
    }
}

static void consume_mlkem_cookie(struct mctiny_client *client, struct mlkem_cookie *kept,
                                 const struct mlkem_cookie *cookie)
{
    *kept = *cookie;
    if (client->plan == PLAN_CLIENT_KEY && are_answered(client, MLKEM_ONE_TIME_NUMBER, 1) &&
        are_answered(client, MLKEM_STATIC_NUMBER, 1)) {
        mct_create_open(&client->prover, &client->hybrid);
        unblock(client, OPEN_NUMBER, 1, URGENT);
    }
}

static void consume_open_reply(struct mctiny_client *client, const struct open_reply *reply)
{
    if (mct_consume_open_reply(&client->prover, &client->hybrid, reply)) {
        unblock(client, UPLOAD_NUMBER, 1, URGENT);
    } else {
        client->failure = MCTINY_CONFIRMATION_FAILED;
    }
}

static void consume_upload_reply(struct mctiny_client *client, const struct upload_reply *reply)
{
    if (!mct_consume_upload_reply(&client->prover, reply)) {
        client->failure = MCTINY_CONFIRMATION_FAILED;
    }
}

static void consume_final_reply(struct mctiny_client *client, const struct final_reply *reply,
                                const uint8_t nonce[NONCE_BYTES])
{
    memcpy(client->ciphertext, reply->ciphertext, MCTINY_CIPHERTEXT_BYTES);
    memcpy(client->ticket.key_cookie, reply->key_cookie, KEY_COOKIE_BYTES);
    memcpy(client->ticket.nonce_base, nonce, NONCE_BASE_BYTES);
}

static void consume_error_hash(struct mctiny_client *client, const uint8_t error_hash[HASH_BYTES])
{
    memcpy(client->ciphertext, client->syndrome, SYNDROME_BYTES);
    memcpy(client->ciphertext + SYNDROME_BYTES, error_hash, HASH_BYTES);
}

/* The final query holds what the pieces and all of the plan's further steps have brought. */
static void begin_phase_3_if_ready(struct mctiny_client *client)
{
    uint32_t further_steps = mct_step_count(client->plan) - MCTINY_STEPS;
    if (client->slots[FINAL_NUMBER].state == UNUSED &&
        are_answered(client, FIRST_PIECE_NUMBER, PIECES) &&
        are_answered(client, MCTINY_STEPS, further_steps)) {
        memcpy(client->hybrid.final_query.syndrome, client->syndrome, SYNDROME_BYTES);
        if (client->plan == PLAN_CLIENT_KEY) {
            mct_create_client_final(&client->prover, &client->hybrid);
        }
        unblock(client, FINAL_NUMBER, 1, URGENT);
    }
}

static void consume_reply(struct mctiny_client *client, struct step step, const void *payload,
                          const uint8_t nonce[NONCE_BYTES])
{
    struct hybrid_final_query *final_query = &client->hybrid.final_query;
    switch (step.kind) {
    case STEP_HELLO:
        consume_hello_reply(client, payload, nonce);
        break;
    case STEP_BLOCK:
        consume_block_reply(client, payload, step.index);
        break;
    case STEP_PIECE:
        consume_piece_reply(client, payload, step.index);
        break;
    case STEP_MLKEM_KEY:
        consume_mlkem_half(client, payload, step.index);
        break;
    case STEP_MLKEM_ONE_TIME:
        consume_mlkem_cookie(client, &final_query->one_time_cookie, payload);
        break;
    case STEP_MLKEM_STATIC:
        consume_mlkem_cookie(client, &final_query->static_cookie, payload);
        break;
    case STEP_OPEN:
        consume_open_reply(client, payload);
        break;
    case STEP_UPLOAD:
        consume_upload_reply(client, payload);
        break;
    case STEP_FINAL:
        consume_final_reply(client, payload, nonce);
        break;
    case STEP_HYBRID_FINAL:
        client->hybrid.final_reply = *(const struct hybrid_final_reply *)payload;
        consume_error_hash(client, client->hybrid.final_reply.error_hash);
        break;
    case STEP_CLIENT_FINAL:
        client->prover.final_reply = *(const struct client_final_reply *)payload;
        consume_error_hash(client, client->prover.final_reply.error_hash);
        break;
    case STEP_REQUEST:
    case STEP_LOOKUP:
    case STEP_READ:
    case STEP_FILE_REPLY:
        break;
    }
    begin_phase_3_if_ready(client);
}

static bool belongs_to_plan(struct step step, enum plan plan)
{
    uint32_t number = mct_step_number(step);
    return number < mct_step_count(plan) && mct_numbered_step(number, plan).kind == step.kind;
}

static uint32_t round_trip_of(const struct slot *slot, uint64_t now)
{
    uint64_t elapsed = mct_min(mct_max(now - slot->departure.sent_at, 1), UINT32_MAX);
    return slot->copies == 1 ? (uint32_t)elapsed : 0;
}

bool mctiny_client_receive(struct mctiny_event *event, struct mctiny_client *client,
                           const uint8_t *datagram, size_t length, uint32_t route, uint64_t now)
{
    struct step step;
    if (client->failure != MCTINY_OK || !mct_read_step(&step, datagram, length, REPLY) ||
        !belongs_to_plan(step, client->plan)) {
        return false;
    }
    const uint8_t *nonce = datagram + length - NONCE_BYTES;
    const uint8_t *key =
        step.kind == STEP_UPLOAD ? client->prover.grant.upload_key : client->transport_key;
    uint32_t number = mct_step_number(step);
    uint8_t payload[MCTINY_MAX_DATAGRAM_BYTES];
    bool accepted = mct_open(payload, datagram, length - REPLY_OVERHEAD, nonce, key) &&
                    mct_flight_answered(&client->flight, client->slots, number, route, now);
    if (accepted) {
        *event = (struct mctiny_event){MCTINY_EVENT_ANSWERED, number,
                                       round_trip_of(&client->slots[number], now)};
        client->stats.packets_received++;
        client->stats.bytes_received += (uint32_t)length;
        consume_reply(client, step, payload, nonce);
    }
    WIPE(payload);
    if (step.kind == STEP_BLOCK) {
        mct_wipe_shallow_stack();
    } else {
        mct_wipe_stack();
    }
    return accepted;
}

uint64_t mctiny_client_deadline(const struct mctiny_client *client)
{
    return client->failure != MCTINY_OK ? MCTINY_NEVER
                                        : mct_flight_deadline(&client->flight, client->slots);
}

void mctiny_client_remember_path(struct mctiny_path_memory *memory,
                                 const struct mctiny_client *client)
{
    *memory = mct_congestion_remember(&client->flight.congestion, &client->flight.path);
}

void mctiny_client_recall_path(struct mctiny_client *client,
                               const struct mctiny_path_memory *memory)
{
    mct_congestion_recall(&client->flight.congestion, &client->flight.path, memory);
}

void mctiny_client_stats(struct mctiny_stats *stats, const struct mctiny_client *client)
{
    *stats = client->stats;
    stats->route = client->flight.path.route;
}

static bool is_complete(const struct mctiny_client *client)
{
    return client->failure != MCTINY_OK || are_answered(client, FINAL_NUMBER, 1);
}

bool mctiny_client_ciphertext(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                              const struct mctiny_client *client)
{
    memcpy(ciphertext, client->ciphertext, MCTINY_CIPHERTEXT_BYTES);
    return is_complete(client);
}

static void keep_ticket(struct any_ticket *kept, const void *ticket, uint8_t length)
{
    kept->length = length;
    memcpy(kept->bytes, ticket, length);
}

static void finish_mceliece(struct mctiny_session *session, const struct mctiny_client *client,
                            const uint8_t mceliece_key[KEY_BYTES])
{
    mct_derive_mceliece_keys(&session->keys, mceliece_key);
    keep_ticket(&session->ticket, &client->ticket, sizeof client->ticket);
    session->request_ticket = (struct any_ticket){sizeof(struct ticket), {TICKET_PAPER}};
    memcpy(session->request_ticket.bytes + 1, &client->ticket, sizeof client->ticket);
}

static bool finish_hybrid(struct mctiny_session *session, struct mctiny_client *client)
{
    const struct hybrid_final_reply *reply = &client->hybrid.final_reply;
    keep_ticket(&session->ticket, &reply->ticket, sizeof reply->ticket);
    keep_ticket(&session->request_ticket, &reply->request_ticket, sizeof reply->request_ticket);
    return mct_hybrid_finish(&session->keys, &client->hybrid);
}

static bool finish_with_key(struct mctiny_session *session, const struct mctiny_client *client)
{
    const struct client_final_reply *reply = &client->prover.final_reply;
    keep_ticket(&session->ticket, &reply->ticket, sizeof reply->ticket);
    keep_ticket(&session->request_ticket, &reply->request_ticket, sizeof reply->request_ticket);
    return mct_prover_finish(&session->keys, &client->prover, &client->hybrid);
}

static enum mctiny_status confirm(struct mctiny_session *session, struct mctiny_client *client,
                                  const uint8_t mceliece_key[KEY_BYTES])
{
    if (client->plan == PLAN_MCELIECE) {
        finish_mceliece(session, client, mceliece_key);
        return MCTINY_OK;
    }
    memcpy(client->hybrid.inputs.mceliece_key, mceliece_key, KEY_BYTES);
    memcpy(client->hybrid.inputs.mceliece_ciphertext, client->ciphertext, MCTINY_CIPHERTEXT_BYTES);
    bool confirmed = client->plan == PLAN_CLIENT_KEY ? finish_with_key(session, client)
                                                     : finish_hybrid(session, client);
    WIPE(session->keys.confirmation_key);
    return confirmed ? MCTINY_OK : MCTINY_CONFIRMATION_FAILED;
}

enum mctiny_status mctiny_client_finish(struct mctiny_session *session,
                                        struct mctiny_client *client,
                                        const uint8_t decapsulated[MCTINY_KEY_BYTES])
{
    enum mctiny_status status = MCTINY_BAD_ARGUMENT;
    WIPE(*session);
    if (is_complete(client)) {
        mct_flight_take_over(&session->flight, &client->flight);
        session->random = client->random;
        status =
            client->failure != MCTINY_OK ? client->failure : confirm(session, client, decapsulated);
        mct_derive_saving_key(session->saving_key, client->saving_secret, &session->ticket);
    }
    if (status != MCTINY_OK) {
        WIPE(*session);
    }
    WIPE(*client);
    mct_wipe_stack();
    return status;
}
