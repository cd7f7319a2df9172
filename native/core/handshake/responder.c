/* The server's column of the paper's Figure 1, in its order. */
#include "core/handshake/responder.h"

#include "crypto/secrets.h"

#include <stddef.h>
#include <string.h>

struct session_cookie_contents {
    uint8_t transport_key[KEY_BYTES];
    uint8_t one_time_seed[SEED_BYTES];
};

size_t mctiny_responder_bytes(void)
{
    return sizeof(struct mctiny_responder);
}

enum mctiny_status mctiny_responder_start(struct mctiny_responder *responder,
                                          const struct mctiny_ring *ring, bool require_hybrid,
                                          const uint8_t seed[MCTINY_SEED_BYTES])
{
    if (!mct_derive_cookie_keys(&responder->cookie_keys, ring)) {
        return MCTINY_BAD_ARGUMENT;
    }
    /* Two responders with equal generators then seal equal contents into equal cookies. */
    const uint8_t *ring_key = ring->keys[ring->latest];
    uint8_t own_seed[SEED_BYTES];
    HASH(own_seed, LABEL("responder seed"), {seed, SEED_BYTES}, {ring_key, KEY_BYTES});
    mct_random_start(&responder->random, own_seed);
    HASH(own_seed, LABEL("block nonce seed"), {seed, SEED_BYTES}, {ring_key, KEY_BYTES});
    mct_random_start(&responder->block_nonces, own_seed);
    WIPE(own_seed);
    responder->require_hybrid = require_hybrid;
    responder->allows_replays = false;
    responder->used_deep_stack = true;
    mctiny_responder_forget(responder);
    return MCTINY_OK;
}

void mctiny_responder_allow_replays(struct mctiny_responder *responder)
{
    responder->allows_replays = true;
}

/* A deep wipe would add a tenth to the cost of a block that arrives alone. */
void mctiny_responder_forget(struct mctiny_responder *responder)
{
    WIPE(responder->exchange);
    if (responder->used_deep_stack) {
        mct_wipe_stack();
    } else {
        mct_wipe_shallow_stack();
    }
    responder->used_deep_stack = false;
}

const struct mctiny_identity *mct_find_identity(const struct turn *turn, const uint8_t *id,
                                                size_t length)
{
    for (size_t i = 0; i < turn->identity_count; i++) {
        if (mct_equal(turn->identities[i].id, id, length)) {
            return turn->response->identity = &turn->identities[i];
        }
    }
    return NULL;
}

static void make_reply_nonce(uint8_t nonce[NONCE_BYTES], struct step step)
{
    mct_make_nonce(nonce, nonce, step, REPLY);
    /* It is sent in clear. */
    DECLASSIFY(nonce, NONCE_BYTES);
}

/* Draws a fresh base for sealing `contents`, and appends the tag of the step's reply. */
static void hedge_reply_nonce(uint8_t nonce[NONCE_BYTES], struct step step, const void *contents,
                              size_t length, struct random *random)
{
    mct_hedge(nonce, NONCE_BASE_BYTES, contents, length, random);
    make_reply_nonce(nonce, step);
}

static size_t reply_payload_bytes(const struct turn *turn)
{
    return mct_packet_bytes(turn->step.kind, REPLY) - REPLY_OVERHEAD;
}

static void seal_prepared_reply(struct turn *turn, const uint8_t nonce[NONCE_BYTES],
                                const struct box_key *key)
{
    size_t length = reply_payload_bytes(turn);
    mct_seal_prepared(turn->response->reply, turn->reply, length, nonce, key);
    memcpy(turn->response->reply + AUTHENTICATOR_BYTES + length, nonce, NONCE_BYTES);
    turn->response->length = (uint32_t)(REPLY_OVERHEAD + length);
}

static void seal_reply(struct turn *turn, const uint8_t nonce[NONCE_BYTES],
                       const uint8_t key[KEY_BYTES])
{
    struct box_key prepared;
    mct_prepare_box_key(&prepared, nonce, key);
    seal_prepared_reply(turn, nonce, &prepared);
    WIPE(prepared);
}

void mct_send_reply_under(struct turn *turn, const uint8_t key[KEY_BYTES], struct random *random)
{
    uint8_t nonce[NONCE_BYTES];
    hedge_reply_nonce(nonce, turn->step, turn->reply, reply_payload_bytes(turn), random);
    seal_reply(turn, nonce, key);
}

void mct_send_reply(struct turn *turn, struct mctiny_responder *responder)
{
    mct_send_reply_under(turn, responder->exchange.binding.transport_key, &responder->random);
}

/* Phase 0: S <- DEC(c, C, sk), N and E at random, C0 <- AE(S, E : N,1,0). */
static enum mctiny_outcome answer_hello(struct turn *turn, struct mctiny_responder *responder,
                                        const struct hello *hello)
{
    const struct mctiny_identity *identity = mct_find_identity(turn, hello->id, HASH_BYTES);
    if (identity == NULL) {
        return MCTINY_DROPPED_UNKNOWN_IDENTITY;
    }
    struct session_cookie_contents contents;
    mct_decapsulate_long_term(contents.transport_key, hello->ciphertext,
                              identity->mceliece_secret_key);
    bool authentic =
        mct_open(turn->query, hello->box, EXTENSION_BYTES, hello->nonce, contents.transport_key);
    if (authentic) {
        uint8_t nonce[NONCE_BYTES];
        hedge_reply_nonce(nonce, turn->step, contents.transport_key, KEY_BYTES, &responder->random);
        mct_hedge(contents.one_time_seed, SEED_BYTES, contents.transport_key, KEY_BYTES,
                  &responder->random);
        mct_seal_cookie(turn->reply, &contents, sizeof contents, nonce, COOKIE_SESSION,
                        &responder->cookie_keys, NULL);
        seal_reply(turn, nonce, contents.transport_key);
    }
    WIPE(contents);
    return authentic ? MCTINY_ANSWERED_PHASE_0 : MCTINY_DROPPED_BAD_AUTHENTICATOR;
}

static void expand_one_time_seed(struct exchange *exchange)
{
    /* ML-KEM's part would take a second block of ChaCha20, so its steps make that themselves. */
    struct one_time_seeds seeds;
    mct_keystream((uint8_t *)&seeds, offsetof(struct one_time_seeds, mlkem),
                  exchange->one_time_seed);
    mct_error_from_seed(&exchange->error, seeds.error);
    memcpy(exchange->x25519_secret_key, seeds.x25519, X25519_BYTES);
    WIPE(seeds);
}

/* "Recover S, E from C0", unless the previous datagram in hand carried the same C0 and N. */
static bool recover_exchange(struct mctiny_responder *responder,
                             const uint8_t cookie[SESSION_COOKIE_BYTES],
                             const uint8_t nonce_base[NONCE_BASE_BYTES])
{
    struct exchange *exchange = &responder->exchange;
    /* Both are sent in clear, so comparing them may take any time. */
    if (exchange->recovered &&
        memcmp(exchange->session_cookie, cookie, SESSION_COOKIE_BYTES) == 0 &&
        memcmp(exchange->binding.nonce_base, nonce_base, NONCE_BASE_BYTES) == 0) {
        return true;
    }
    uint8_t nonce[NONCE_BYTES];
    struct session_cookie_contents contents;
    mct_make_nonce(nonce, nonce_base, (struct step){STEP_HELLO, 0}, REPLY);
    if (!mct_open_cookie(&contents, cookie, sizeof contents, nonce, COOKIE_SESSION,
                         &responder->cookie_keys, NULL)) {
        return false;
    }
    if (exchange->recovered) {
        WIPE(*exchange);
    }
    exchange->recovered = true;
    memcpy(exchange->session_cookie, cookie, SESSION_COOKIE_BYTES);
    memcpy(exchange->binding.transport_key, contents.transport_key, KEY_BYTES);
    memcpy(exchange->binding.nonce_base, nonce_base, NONCE_BASE_BYTES);
    memcpy(exchange->one_time_seed, contents.one_time_seed, SEED_BYTES);
    expand_one_time_seed(exchange);
    mct_prepare_box_key(&exchange->query_key, nonce_base, contents.transport_key);
    WIPE(contents);
    return true;
}

static void block_cookie_nonce(uint8_t nonce[NONCE_BYTES], const struct exchange *exchange,
                               uint32_t block)
{
    mct_make_nonce(nonce, exchange->binding.nonce_base, (struct step){STEP_BLOCK, block}, REPLY);
}

static const uint8_t *error_part(struct exchange *exchange, size_t column)
{
    if (!exchange->has_error_part[column]) {
        mct_error_bits(exchange->error_parts[column], &exchange->error,
                       KEY_ROWS + column * BLOCK_COLUMNS, BLOCK_COLUMNS);
        exchange->has_error_part[column] = true;
    }
    return exchange->error_parts[column];
}

/*
 * The one nonce base that is not hedged, and that serves a whole batch: a hash and a subkey for
 * each of 952 blocks would show in an exchange's cost. S belongs to one exchange, the tag to one
 * block and the base to one cookie key. So a repeated nonce seals the same bytes again, unless the
 * block was changed by someone who holds S and can read the reply anyway.
 */
static void send_block_reply(struct turn *turn, struct mctiny_responder *responder)
{
    struct block_replies *shared = &responder->exchange.block_replies;
    if (!shared->started) {
        mct_random_bytes(shared->nonce_base, NONCE_BASE_BYTES, &responder->block_nonces);
        mct_prepare_box_key(&shared->key, shared->nonce_base,
                            responder->exchange.binding.transport_key);
        shared->started = true;
    }
    uint8_t nonce[NONCE_BYTES];
    memcpy(nonce, shared->nonce_base, NONCE_BASE_BYTES);
    make_reply_nonce(nonce, turn->step);
    seal_prepared_reply(turn, nonce, &shared->key);
}

/*
 * Phase 1: c_ij <- K_ij e_j, in a cookie.
 *
 * Here and in phase 2 the paper seals C0 afresh under the current key. We echo it: otherwise
 * whoever learns S could keep E alive for as long as it takes to steal the server.
 */
static enum mctiny_outcome answer_block(struct turn *turn, struct mctiny_responder *responder)
{
    struct exchange *exchange = &responder->exchange;
    struct block_reply *reply = (struct block_reply *)turn->reply;
    uint16_t bits =
        mct_multiply_block(turn->query, error_part(exchange, turn->step.index % BLOCKS_PER_BAND));
    uint8_t product[BLOCK_PRODUCT_BYTES] = {(uint8_t)bits, (uint8_t)(bits >> 8)};

    uint8_t nonce[NONCE_BYTES];
    block_cookie_nonce(nonce, exchange, turn->step.index);
    mct_seal_cookie(reply->block_cookie, product, sizeof product, nonce, COOKIE_BLOCK,
                    &responder->cookie_keys, &exchange->binding);
    memcpy(reply->session_cookie, exchange->session_cookie, SESSION_COOKIE_BYTES);
    send_block_reply(turn, responder);
    WIPE(product);
    return MCTINY_ANSWERED_PHASE_1;
}

/* Phase 2: c_j <- e_j0 + c_j1 + ... + c_jl, for each of the piece's bands. */
static enum mctiny_outcome answer_piece(struct turn *turn, struct mctiny_responder *responder)
{
    struct exchange *exchange = &responder->exchange;
    const struct piece_query *query = (const struct piece_query *)turn->query;
    struct piece_reply *reply = (struct piece_reply *)turn->reply;

    mct_error_bits(reply->piece, &exchange->error, turn->step.index * PIECE_BITS, PIECE_BITS);
    for (uint32_t i = 0; i < BLOCKS_PER_PIECE; i++) {
        uint8_t nonce[NONCE_BYTES];
        uint8_t product[BLOCK_PRODUCT_BYTES];
        block_cookie_nonce(nonce, exchange, turn->step.index * BLOCKS_PER_PIECE + i);
        if (!mct_open_cookie(product, query->block_cookies[i], sizeof product, nonce, COOKIE_BLOCK,
                             &responder->cookie_keys, &exchange->binding)) {
            return MCTINY_DROPPED_BAD_COOKIE;
        }
        mct_xor_bits(reply->piece, i / BLOCKS_PER_BAND * BLOCK_ROWS, product, BLOCK_ROWS);
        WIPE(product);
    }
    memcpy(reply->session_cookie, exchange->session_cookie, SESSION_COOKIE_BYTES);
    mct_send_reply(turn, responder);
    return MCTINY_ANSWERED_PHASE_2;
}

void mct_complete_ciphertext(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                             const uint8_t syndrome[SYNDROME_BYTES],
                             const struct exchange *exchange)
{
    uint8_t error[ERROR_BYTES];
    mct_error_bits(error, &exchange->error, 0, CODE_LENGTH);
    mct_confirm(ciphertext, key, syndrome, error);
    WIPE(error);
}

/* Phase 3: the ciphertext for the client, and CZ <- AE(Z : M,255,255). */
static enum mctiny_outcome answer_final(struct turn *turn, struct mctiny_responder *responder)
{
    if (responder->require_hybrid) {
        return MCTINY_DROPPED_NOT_HYBRID;
    }
    struct final_reply *reply = (struct final_reply *)turn->reply;
    uint8_t key[KEY_BYTES];
    mct_complete_ciphertext(reply->ciphertext, key, turn->query, &responder->exchange);
    uint8_t nonce[NONCE_BYTES];
    hedge_reply_nonce(nonce, turn->step, key, sizeof key, &responder->random);
    mct_seal_cookie(reply->key_cookie, key, sizeof key, nonce, COOKIE_PAPER_TICKET,
                    &responder->cookie_keys, NULL);
    seal_reply(turn, nonce, responder->exchange.binding.transport_key);
    WIPE(key);
    return MCTINY_ANSWERED_PHASE_3;
}

typedef enum mctiny_outcome later_step(struct turn *turn, struct mctiny_responder *responder);

/* "Handle C0, M, s_m": what every step that carries C0 has in common. */
static enum mctiny_outcome answer_later_step(later_step *answer, struct turn *turn,
                                             struct mctiny_responder *responder,
                                             const uint8_t *datagram)
{
    size_t length = mct_packet_bytes(turn->step.kind, QUERY);
    const uint8_t *nonce = datagram + length - NONCE_BYTES;
    if (!recover_exchange(responder, nonce - SESSION_COOKIE_BYTES, nonce)) {
        return MCTINY_DROPPED_BAD_COOKIE;
    }
    if (!mct_open_prepared(turn->query, datagram, length - QUERY_OVERHEAD, nonce,
                           &responder->exchange.query_key)) {
        return MCTINY_DROPPED_BAD_AUTHENTICATOR;
    }
    return answer(turn, responder);
}

static enum mctiny_outcome answer_step(struct turn *turn, struct mctiny_responder *responder,
                                       const void *datagram)
{
    switch (turn->step.kind) {
    case STEP_HELLO:
        return answer_hello(turn, responder, datagram);
    case STEP_BLOCK:
        return answer_later_step(answer_block, turn, responder, datagram);
    case STEP_PIECE:
        return answer_later_step(answer_piece, turn, responder, datagram);
    case STEP_FINAL:
        return answer_later_step(answer_final, turn, responder, datagram);
    case STEP_HYBRID_FINAL:
        return answer_later_step(mct_answer_hybrid_final, turn, responder, datagram);
    case STEP_CLIENT_FINAL:
        return answer_later_step(mct_answer_client_final, turn, responder, datagram);
    case STEP_MLKEM_KEY:
        return answer_later_step(mct_answer_mlkem_key, turn, responder, datagram);
    case STEP_MLKEM_ONE_TIME:
        return answer_later_step(mct_answer_mlkem_one_time, turn, responder, datagram);
    case STEP_MLKEM_STATIC:
        return answer_later_step(mct_answer_mlkem_static, turn, responder, datagram);
    case STEP_OPEN:
        return answer_later_step(mct_answer_open, turn, responder, datagram);
    case STEP_UPLOAD:
        return mct_answer_upload(turn, responder, datagram);
    case STEP_REQUEST:
        return mct_accept_request(turn, responder, datagram);
    case STEP_LOOKUP:
    case STEP_READ:
        return mct_accept_file_query(turn, responder, datagram);
    case STEP_FILE_REPLY:
        break;
    }
    return MCTINY_DROPPED_MALFORMED;
}

enum mctiny_outcome mct_respond_with_files(struct mctiny_response *response,
                                           struct mctiny_responder *responder,
                                           const struct mctiny_identity *identities,
                                           size_t identity_count, struct span datagram,
                                           const struct file_turn *files)
{
    struct step step;
    response->length = 0;
    response->identity = NULL;
    if (!mct_read_step(&step, datagram.bytes, datagram.length, QUERY)) {
        return MCTINY_DROPPED_MALFORMED;
    }
    /* A responder that was wiped, or never started, has neither keys nor randomness. */
    if (!responder->cookie_keys.generations[NEXT_GENERATION].present) {
        return MCTINY_DROPPED_UNKNOWN_IDENTITY;
    }
    responder->used_deep_stack |= step.kind != STEP_BLOCK && step.kind != STEP_PIECE;
    struct turn turn = {.step = step,
                        .identities = identities,
                        .identity_count = identity_count,
                        .response = response,
                        .files = files};
    enum mctiny_outcome outcome = answer_step(&turn, responder, datagram.bytes);
    WIPE(turn);
    return outcome;
}

enum mctiny_outcome mctiny_respond(struct mctiny_response *response,
                                   struct mctiny_responder *responder,
                                   const struct mctiny_identity *identities, size_t identity_count,
                                   const uint8_t *datagram, size_t length)
{
    return mct_respond_with_files(response, responder, identities, identity_count,
                                  (struct span){datagram, length}, NULL);
}

bool mctiny_is_first_query(const uint8_t *datagram, size_t length)
{
    struct step step;
    return mct_read_step(&step, datagram, length, QUERY) && step.kind == STEP_HELLO;
}
