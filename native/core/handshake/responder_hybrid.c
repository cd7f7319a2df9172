/*
 * The server's side of hybrid mode. Read it assuming that McEliece has fallen: the attacker knows
 * S, sees every cookie, and can send any of these queries within someone else's exchange.
 */
#include "core/handshake/responder.h"
#include "core/handshake/tickets.h"
#include "crypto/secrets.h"

#include <string.h>

struct mlkem_key_pair {
    uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES];
    uint8_t secret_key[MLKEM_SECRET_KEY_BYTES];
};

static void derive_one_time_pair(struct mlkem_key_pair *pair, const struct exchange *exchange)
{
    struct one_time_seeds seeds;
    mct_keystream((uint8_t *)&seeds, sizeof seeds, exchange->one_time_seed);
    mct_mlkem_key_pair(pair->public_key, pair->secret_key, seeds.mlkem);
    WIPE(seeds);
}

enum mctiny_outcome mct_answer_mlkem_key(struct turn *turn, struct mctiny_responder *responder)
{
    struct mlkem_key_pair pair;
    derive_one_time_pair(&pair, &responder->exchange);
    memcpy(turn->reply, pair.public_key + turn->step.index * MLKEM_HALF_BYTES, MLKEM_HALF_BYTES);
    mct_send_reply(turn, responder);
    WIPE(pair);
    return MCTINY_ANSWERED_HYBRID_STEP;
}

/*
 * Replies with the shared secret in a cookie. Its nonce is fresh: under a nonce derived from N, a
 * ciphertext of the attacker's own would reveal the keystream that hides the client's secret.
 */
static enum mctiny_outcome
decapsulate_into_cookie(struct turn *turn, struct mctiny_responder *responder,
                        enum cookie_kind kind, const uint8_t *public_key, const uint8_t *secret_key,
                        const uint8_t *ciphertext, const uint8_t *short_id)
{
    struct mlkem_cookie *reply = (struct mlkem_cookie *)turn->reply;
    struct mlkem_cookie_contents contents;
    bool decapsulated = mct_mlkem_decapsulate(contents.secret.shared, ciphertext, secret_key);
    if (decapsulated) {
        mct_digest_mlkem(contents.secret.digest, public_key, ciphertext);
        memcpy(contents.short_id, short_id, SHORT_ID_BYTES);
        mct_hedge(reply->nonce, NONCE_BYTES, &contents, sizeof contents, &responder->random);
        mct_seal_cookie(reply->cookie, &contents, sizeof contents, reply->nonce, kind,
                        &responder->cookie_keys, &responder->exchange.binding);
        mct_send_reply(turn, responder);
    }
    WIPE(contents);
    return decapsulated ? MCTINY_ANSWERED_HYBRID_STEP : MCTINY_DROPPED_MALFORMED;
}

enum mctiny_outcome mct_answer_mlkem_one_time(struct turn *turn, struct mctiny_responder *responder)
{
    static const uint8_t no_id[SHORT_ID_BYTES];
    struct mlkem_key_pair pair;
    derive_one_time_pair(&pair, &responder->exchange);
    enum mctiny_outcome outcome =
        decapsulate_into_cookie(turn, responder, COOKIE_MLKEM_ONE_TIME, pair.public_key,
                                pair.secret_key, turn->query, no_id);
    WIPE(pair);
    return outcome;
}

static const struct mctiny_identity *find_hybrid_identity(const struct turn *turn,
                                                          const uint8_t short_id[SHORT_ID_BYTES])
{
    const struct mctiny_identity *identity = mct_find_identity(turn, short_id, SHORT_ID_BYTES);
    return identity != NULL && identity->hybrid ? identity : NULL;
}

enum mctiny_outcome mct_answer_mlkem_static(struct turn *turn, struct mctiny_responder *responder)
{
    const struct mlkem_static_query *query = (const struct mlkem_static_query *)turn->query;
    const struct mctiny_identity *identity = find_hybrid_identity(turn, query->short_id);
    if (identity == NULL) {
        return MCTINY_DROPPED_UNKNOWN_IDENTITY;
    }
    return decapsulate_into_cookie(turn, responder, COOKIE_MLKEM_STATIC, identity->mlkem_public_key,
                                   identity->mlkem_secret_key, query->ciphertext, query->short_id);
}

static bool open_mlkem_cookie(struct mlkem_secret *secret, uint8_t short_id[SHORT_ID_BYTES],
                              const struct mlkem_cookie *cookie, enum cookie_kind kind,
                              struct mctiny_responder *responder)
{
    struct mlkem_cookie_contents contents;
    if (!mct_open_cookie(&contents, cookie->cookie, sizeof contents, cookie->nonce, kind,
                         &responder->cookie_keys, &responder->exchange.binding)) {
        return false;
    }
    *secret = contents.secret;
    memcpy(short_id, contents.short_id, SHORT_ID_BYTES);
    WIPE(contents);
    return true;
}

enum mctiny_outcome mct_gather_early_inputs(struct hybrid_inputs *inputs,
                                            const struct open_query *query, const struct turn *turn,
                                            struct mctiny_responder *responder)
{
    const struct exchange *exchange = &responder->exchange;
    const uint8_t version = HYBRID_VERSION;
    uint8_t short_id[SHORT_ID_BYTES];

    if (!mct_equal(&query->version, &version, 1)) {
        return MCTINY_DROPPED_MALFORMED;
    }
    /* The static cookie comes last, so that its short id is the one that stays. */
    if (!open_mlkem_cookie(&inputs->mlkem_one_time, short_id, &query->one_time_cookie,
                           COOKIE_MLKEM_ONE_TIME, responder) ||
        !open_mlkem_cookie(&inputs->mlkem_static, short_id, &query->static_cookie,
                           COOKIE_MLKEM_STATIC, responder)) {
        return MCTINY_DROPPED_BAD_COOKIE;
    }
    const struct mctiny_identity *identity = find_hybrid_identity(turn, short_id);
    if (identity == NULL) {
        return MCTINY_DROPPED_UNKNOWN_IDENTITY;
    }
    memcpy(inputs->client_share, query->client_share, X25519_BYTES);
    /* A public key, which libsodium checks for small order. */
    DECLASSIFY(inputs->client_share, X25519_BYTES);
    if (!mct_x25519(inputs->x25519_static, identity->x25519_secret_key, inputs->client_share) ||
        !mct_x25519(inputs->x25519_one_time, exchange->x25519_secret_key, inputs->client_share)) {
        return MCTINY_DROPPED_MALFORMED;
    }
    mct_x25519_share(inputs->server_share, exchange->x25519_secret_key);
    memcpy(inputs->transport_key, exchange->binding.transport_key, KEY_BYTES);
    memcpy(inputs->nonce_base, exchange->binding.nonce_base, NONCE_BASE_BYTES);
    memcpy(inputs->fingerprint, identity->fingerprint, HASH_BYTES);
    return MCTINY_ANSWERED_HYBRID_STEP;
}

enum mctiny_outcome mct_gather_inputs(struct hybrid_inputs *inputs,
                                      const struct hybrid_final_query *query,
                                      const struct turn *turn, struct mctiny_responder *responder)
{
    struct open_query early = {query->version, query->one_time_cookie, query->static_cookie, {0}};
    memcpy(early.client_share, query->client_share, X25519_BYTES);
    enum mctiny_outcome outcome = mct_gather_early_inputs(inputs, &early, turn, responder);
    if (outcome != MCTINY_ANSWERED_HYBRID_STEP) {
        return outcome;
    }
    mct_complete_ciphertext(inputs->mceliece_ciphertext, inputs->mceliece_key, query->syndrome,
                            &responder->exchange);
    return MCTINY_ANSWERED_PHASE_3;
}

enum mctiny_outcome mct_answer_hybrid_final(struct turn *turn, struct mctiny_responder *responder)
{
    const struct hybrid_final_query *query = (const struct hybrid_final_query *)turn->query;
    struct hybrid_final_reply *reply = (struct hybrid_final_reply *)turn->reply;
    struct hybrid_inputs inputs;
    struct session_keys keys;

    enum mctiny_outcome outcome = mct_gather_inputs(&inputs, query, turn, responder);
    if (outcome == MCTINY_ANSWERED_PHASE_3) {
        mct_derive_hybrid_keys(&keys, &inputs);
        memcpy(reply->error_hash, inputs.mceliece_ciphertext + SYNDROME_BYTES, HASH_BYTES);
        memcpy(reply->server_share, inputs.server_share, X25519_BYTES);
        mct_seal_first_tickets(&reply->ticket, &reply->request_ticket, &keys,
                               &responder->cookie_keys, &responder->random);
        mct_derive_confirmation(reply->confirmation, &keys, &reply->ticket, &reply->request_ticket,
                                sizeof reply->ticket);
        mct_send_reply(turn, responder);
    }
    WIPE(inputs);
    WIPE(keys);
    return outcome;
}
