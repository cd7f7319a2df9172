/*
 * The server's side of a client key. Read it assuming that the attacker knows S and holds the
 * server's identity: nothing that proves a client may follow from those.
 */
#include "core/handshake/responder.h"
#include "core/handshake/tickets.h"
#include "crypto/secrets.h"

#include <string.h>

static void bind_to_upload(struct cookie_binding *binding,
                           const uint8_t upload_base[NONCE_BASE_BYTES])
{
    *binding = (struct cookie_binding){0};
    memcpy(binding->nonce_base, upload_base, NONCE_BASE_BYTES);
}

/* Open: gives U to whoever knows hs. */
static void seal_grant(struct open_reply *reply, const struct handshake_keys *handshake,
                       struct mctiny_responder *responder)
{
    struct cookie_binding binding;
    struct grant grant;
    bind_to_upload(&binding, handshake->upload_base);
    memcpy(grant.upload_key,
           mct_latest_key(&grant.key_name, COOKIE_UPLOAD_KEY, &responder->cookie_keys, &binding),
           KEY_BYTES);
    mct_hedge(reply->grant_nonce, NONCE_BYTES, &grant, sizeof grant, &responder->random);
    mct_seal(reply->grant_box, (const uint8_t *)&grant, sizeof grant, reply->grant_nonce,
             handshake->grant_key);
    WIPE(binding);
    WIPE(grant);
}

enum mctiny_outcome mct_answer_open(struct turn *turn, struct mctiny_responder *responder)
{
    const struct open_query *query = (const struct open_query *)turn->query;
    struct open_reply *reply = (struct open_reply *)turn->reply;
    struct hybrid_inputs inputs;
    struct handshake_keys handshake;

    enum mctiny_outcome outcome = mct_gather_early_inputs(&inputs, query, turn, responder);
    if (outcome == MCTINY_ANSWERED_HYBRID_STEP) {
        mct_derive_handshake_keys(&handshake, &inputs);
        memcpy(reply->server_share, inputs.server_share, X25519_BYTES);
        seal_grant(reply, &handshake, responder);
        mct_send_reply(turn, responder);
    }
    WIPE(inputs);
    WIPE(handshake);
    return outcome;
}

static void upload_cookie_nonce(uint8_t nonce[NONCE_BYTES], const struct upload_cookie *cookie)
{
    memset(nonce, 0, NONCE_BYTES);
    memcpy(nonce, cookie->short_nonce, sizeof cookie->short_nonce);
}

/*
 * Upload: encapsulates to the client's key. The randomness comes from the generator, and not from E
 * or the identity. It hashes the key, because the owner of one key learns it by decapsulating.
 */
static bool challenge_client(struct upload_reply *reply,
                             const uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                             struct cookie_binding *binding, struct mctiny_responder *responder)
{
    struct upload_cookie_contents contents;
    uint8_t recipient[NONCE_BASE_BYTES + HASH_BYTES];
    uint8_t seed[SEED_BYTES];
    uint8_t shared[KEY_BYTES];

    HASH(contents.mlkem_key_hash, {public_key, MLKEM_PUBLIC_KEY_BYTES});
    memcpy(recipient, binding->nonce_base, NONCE_BASE_BYTES);
    memcpy(recipient + NONCE_BASE_BYTES, contents.mlkem_key_hash, HASH_BYTES);
    mct_hedge(seed, sizeof seed, recipient, sizeof recipient, &responder->random);
    /* A public key, which libsodium checks and expands in time that depends on it. */
    DECLASSIFY(public_key, MLKEM_PUBLIC_KEY_BYTES);
    bool valid = mct_mlkem_encapsulate(reply->ciphertext, shared, public_key, seed);
    if (valid) {
        struct upload_cookie *cookie = &reply->cookie;
        uint8_t nonce[NONCE_BYTES];
        mct_derive_challenge(contents.challenge, shared, reply->ciphertext);
        mct_hedge(cookie->short_nonce, sizeof cookie->short_nonce, &contents, sizeof contents,
                  &responder->random);
        upload_cookie_nonce(nonce, cookie);
        mct_seal_cookie(cookie->cookie, &contents, sizeof contents, nonce, COOKIE_UPLOAD,
                        &responder->cookie_keys, binding);
    }
    WIPE(contents);
    WIPE(recipient);
    WIPE(seed);
    WIPE(shared);
    return valid;
}

static enum mctiny_outcome answer_bound_upload(struct turn *turn, const struct upload *upload,
                                               struct cookie_binding *binding,
                                               struct mctiny_responder *responder)
{
    struct named_keys named =
        mct_named_keys(upload->key_name, COOKIE_UPLOAD_KEY, &responder->cookie_keys, binding);
    for (size_t i = 0; i < named.count; i++) {
        const uint8_t *upload_key = named.keys[i];
        if (!mct_open(turn->query, upload->box, MLKEM_PUBLIC_KEY_BYTES, upload->nonce,
                      upload_key)) {
            continue;
        }
        if (!challenge_client((struct upload_reply *)turn->reply, turn->query, binding,
                              responder)) {
            return MCTINY_DROPPED_MALFORMED;
        }
        mct_send_reply_under(turn, upload_key, &responder->random);
        return MCTINY_ANSWERED_HYBRID_STEP;
    }
    return MCTINY_DROPPED_BAD_COOKIE;
}

enum mctiny_outcome mct_answer_upload(struct turn *turn, struct mctiny_responder *responder,
                                      const struct upload *upload)
{
    struct cookie_binding binding;
    bind_to_upload(&binding, upload->nonce);
    enum mctiny_outcome outcome = answer_bound_upload(turn, upload, &binding, responder);
    WIPE(binding);
    return outcome;
}

/* The secrets of one final step, together so that one call wipes them. */
struct final_secrets {
    struct hybrid_inputs inputs;
    struct handshake_keys handshake;
    struct cookie_binding binding;
    struct upload_cookie_contents uploaded;
    struct credentials credentials;
    struct client_inputs client;
    uint8_t expected_proof[HASH_BYTES];
    struct session_keys keys;
};

/* Final: the client proves both of its keys, for this server and this exchange. */
static enum mctiny_outcome check_proof(struct final_secrets *secrets,
                                       const struct client_final_query *query,
                                       const struct mctiny_responder *responder)
{
    const struct exchange *exchange = &responder->exchange;
    const struct credentials *credentials = &secrets->credentials;
    struct client_inputs *client = &secrets->client;
    uint8_t nonce[NONCE_BYTES];

    mct_derive_handshake_keys(&secrets->handshake, &secrets->inputs);
    bind_to_upload(&secrets->binding, secrets->handshake.upload_base);
    upload_cookie_nonce(nonce, &query->upload_cookie);
    if (!mct_open_cookie(&secrets->uploaded, query->upload_cookie.cookie, sizeof secrets->uploaded,
                         nonce, COOKIE_UPLOAD, &responder->cookie_keys, &secrets->binding)) {
        return MCTINY_DROPPED_BAD_COOKIE;
    }
    mct_make_nonce(nonce, exchange->binding.nonce_base, (struct step){STEP_CLIENT_FINAL, 0}, QUERY);
    if (!mct_open((uint8_t *)&secrets->credentials, query->credentials_box, sizeof *credentials,
                  nonce, secrets->handshake.identity_key)) {
        return MCTINY_DROPPED_BAD_AUTHENTICATOR;
    }
    /* A public key, which libsodium checks for small order. */
    DECLASSIFY(credentials->x25519_public_key, X25519_BYTES);
    /* The one-time key, since a thief of the identity could compute a static-static secret. */
    if (!mct_x25519(client->x25519, exchange->x25519_secret_key, credentials->x25519_public_key)) {
        return MCTINY_DROPPED_MALFORMED;
    }
    memcpy(client->challenge, secrets->uploaded.challenge, HASH_BYTES);
    mct_derive_client_fingerprint(client->fingerprint, secrets->uploaded.mlkem_key_hash,
                                  credentials->x25519_public_key);
    mct_derive_proof(secrets->expected_proof, &secrets->handshake, client, query->hybrid.syndrome);
    return mct_equal(secrets->expected_proof, credentials->proof, HASH_BYTES)
               ? MCTINY_ANSWERED_PHASE_3
               : MCTINY_DROPPED_BAD_AUTHENTICATOR;
}

enum mctiny_outcome mct_answer_client_final(struct turn *turn, struct mctiny_responder *responder)
{
    const struct client_final_query *query = (const struct client_final_query *)turn->query;
    struct client_final_reply *reply = (struct client_final_reply *)turn->reply;
    struct final_secrets secrets;

    enum mctiny_outcome outcome =
        mct_gather_inputs(&secrets.inputs, &query->hybrid, turn, responder);
    if (outcome == MCTINY_ANSWERED_PHASE_3) {
        outcome = check_proof(&secrets, query, responder);
    }
    if (outcome == MCTINY_ANSWERED_PHASE_3) {
        mct_derive_client_keys(&secrets.keys, &secrets.inputs, &secrets.handshake, &secrets.client);
        memcpy(reply->error_hash, secrets.inputs.mceliece_ciphertext + SYNDROME_BYTES, HASH_BYTES);
        mct_seal_first_tickets(&reply->ticket, &reply->request_ticket, &secrets.keys,
                               &responder->cookie_keys, &responder->random);
        mct_derive_confirmation(reply->confirmation, &secrets.keys, &reply->ticket,
                                &reply->request_ticket, sizeof reply->ticket);
        mct_send_reply(turn, responder);
    }
    WIPE(secrets);
    return outcome;
}
