/*
 * Opens a stream from a session. The request key authenticates both ends, and a fresh X-Wing secret
 * makes the stream's keys independent of any cookie key.
 */
#include "core/session/stream.h"

#include "core/session/session.h"
#include "crypto/secrets.h"

#include <string.h>

enum {
    BARE_OPENING_BYTES = offsetof(struct opening_frame, ticket_and_mac) + HASH_BYTES,
    BARE_ACCEPTANCE_BYTES = offsetof(struct acceptance_frame, box) + AUTHENTICATOR_BYTES +
                            offsetof(struct verdict, next_ticket),
};

/* Each acceptance key seals one box. */
static const uint8_t ACCEPTANCE_NONCE[NONCE_BYTES] = {0};

struct opening_keys {
    uint8_t mac[HASH_BYTES];
    uint8_t chain[KEY_BYTES];
};

static void derive_opening_keys(struct opening_keys *keys, const uint8_t request_key[KEY_BYTES],
                                const struct opening_frame *frame, size_t length)
{
    SHAKE((uint8_t *)keys, sizeof *keys, LABEL("stream opening"), {request_key, KEY_BYTES},
          {frame, length - HASH_BYTES});
}

static void derive_stream_keys(struct stream_keys *keys, const uint8_t chain[KEY_BYTES],
                               const uint8_t shared[KEY_BYTES],
                               const uint8_t ciphertext[XWING_CIPHERTEXT_BYTES])
{
    SHAKE((uint8_t *)keys, sizeof *keys, LABEL("stream keys"), {chain, KEY_BYTES},
          {shared, KEY_BYTES}, {ciphertext, XWING_CIPHERTEXT_BYTES});
    /* A reattachment sends it in clear. */
    DECLASSIFY(keys->id, STREAM_ID_BYTES);
}

static void start_stream(struct stream *stream, const struct stream_keys *keys, bool is_client,
                         bool with_service, uint64_t now)
{
    *stream = (struct stream){.out.open = true, .in.open = true, .rekeyed_at = now, .keyed = true};
    stream->out.awaits_service = with_service;
    stream->in.awaits_service = with_service;
    mct_secretstream_start(&stream->out.cipher, is_client ? keys->client : keys->server);
    mct_secretstream_start(&stream->in.cipher, is_client ? keys->server : keys->client);
    memcpy(stream->attachment_key, keys->attachment, KEY_BYTES);
    memcpy(stream->id, keys->id, STREAM_ID_BYTES);
}

size_t mct_create_opening(struct opening_frame *frame, struct stream_opening *opening,
                          const struct mctiny_session *session, bool with_service,
                          const uint8_t seed[SEED_BYTES])
{
    const struct any_ticket *ticket = &session->request_ticket;
    /* A wiped session would authenticate under a zero key. */
    if (ticket->length == 0) {
        return 0;
    }
    size_t length =
        mct_write_header(&frame->header, FRAME_OPENING, BARE_OPENING_BYTES + ticket->length);
    frame->version = with_service ? STREAM_VERSION_WITH_SERVICE : STREAM_VERSION;
    mct_xwing_key_pair(frame->public_key, opening->secret_key, seed);
    memcpy(frame->ticket_and_mac, ticket->bytes, ticket->length);

    struct opening_keys keys;
    derive_opening_keys(&keys, session->keys.request_key, frame, length);
    memcpy(frame->ticket_and_mac + ticket->length, keys.mac, HASH_BYTES);
    /* It is sent in clear. */
    DECLASSIFY(frame, length);
    memcpy(opening->chain, keys.chain, KEY_BYTES);
    opening->generation = session->generation;
    opening->ticket_length = ticket->length;
    opening->with_service = with_service;
    WIPE(keys);
    mct_wipe_stack();
    return length;
}

/* What mct_consume_opening() must wipe, whichever way it ends. */
struct admission {
    struct cookie_keys cookie_keys;
    struct opened_ticket ticket;
    struct opening_keys keys;
    struct random random;
    uint8_t coins[XWING_COINS_BYTES];
    uint8_t shared[KEY_BYTES];
};

static bool finds_identity(struct opened_ticket *ticket, const struct ticket_keys *keys)
{
    for (size_t i = 0; i < keys->identity_count && i < MCT_MAX_IDENTITIES; i++) {
        if (mct_ticket_finds_identity(ticket, keys->fingerprints[i])) {
            return true;
        }
    }
    return false;
}

static enum stream_status authenticate(struct admission *admission,
                                       const struct opening_frame *frame, size_t length,
                                       const struct ticket_keys *keys)
{
    const size_t ticket_length = length - BARE_OPENING_BYTES;
    if (!mct_derive_cookie_keys(&admission->cookie_keys, &keys->ring) ||
        !mct_open_request_ticket(&admission->ticket, frame->ticket_and_mac, ticket_length,
                                 &admission->cookie_keys) ||
        !finds_identity(&admission->ticket, keys)) {
        return STREAM_UNKNOWN_TICKET;
    }
    derive_opening_keys(&admission->keys, admission->ticket.key, frame, length);
    return mct_equal(admission->keys.mac, frame->ticket_and_mac + ticket_length, HASH_BYTES)
               ? STREAM_OK
               : STREAM_UNKNOWN_TICKET;
}

static enum stream_status make_offer(struct stream_offer *offer, struct admission *admission,
                                     const struct opening_frame *frame,
                                     const uint8_t seed[SEED_BYTES])
{
    /* Only the seed tells a replay from the first copy, so it must be fresh for each call. */
    mct_random_start(&admission->random, seed);
    mct_hedge(admission->coins, XWING_COINS_BYTES, admission->keys.chain, KEY_BYTES,
              &admission->random);
    if (!mct_xwing_encapsulate(offer->ciphertext, admission->shared, frame->public_key,
                               admission->coins)) {
        return STREAM_DAMAGED;
    }
    /* It is sent in clear. */
    DECLASSIFY(offer->ciphertext, XWING_CIPHERTEXT_BYTES);
    derive_stream_keys(&offer->keys, admission->keys.chain, admission->shared, offer->ciphertext);

    mct_ratchet_request_key(admission->ticket.key);
    mct_seal_request_ticket(&offer->next_ticket, &admission->ticket, &admission->cookie_keys,
                            &admission->random);
    offer->peer = admission->ticket.peer;
    offer->caller = admission->ticket.caller;
    offer->with_service = frame->version == STREAM_VERSION_WITH_SERVICE;
    return STREAM_OK;
}

enum stream_status mct_consume_opening(struct stream_offer *offer, const void *frame, size_t length,
                                       const struct ticket_keys *keys,
                                       const uint8_t seed[SEED_BYTES])
{
    struct admission admission;
    WIPE(*offer);
    enum stream_status status = mct_check_greeting(
        frame, length, FRAME_OPENING, BARE_OPENING_BYTES + 1, sizeof(struct opening_frame));
    if (status == STREAM_OK) {
        status = authenticate(&admission, frame, length, keys);
    }
    if (status == STREAM_OK) {
        status = make_offer(offer, &admission, frame, seed);
    }
    WIPE(admission);
    mct_wipe_stack();
    return status;
}

size_t mct_create_acceptance(struct acceptance_frame *frame, struct stream *stream,
                             struct stream_offer *offer, enum stream_status status, uint64_t now)
{
    /* An offer that failed or was answered before has zeros for keys. */
    if (offer->next_ticket.length == 0) {
        return 0;
    }
    /* The next ticket travels inside the box, so that a replay cannot keep a session alive. */
    const size_t ticket_length = status == STREAM_OK ? offer->next_ticket.length : 0;
    struct verdict verdict = {.status = (uint8_t)status};
    memcpy(verdict.next_ticket, offer->next_ticket.bytes, ticket_length);
    memcpy(frame->ciphertext, offer->ciphertext, XWING_CIPHERTEXT_BYTES);
    mct_seal(frame->box, (const uint8_t *)&verdict, sizeof verdict.status + ticket_length,
             ACCEPTANCE_NONCE, offer->keys.acceptance);
    if (status == STREAM_OK) {
        start_stream(stream, &offer->keys, false, offer->with_service, now);
    }
    WIPE(verdict);
    WIPE(*offer);
    mct_wipe_stack();
    return mct_write_header(&frame->header, FRAME_ACCEPTANCE,
                            BARE_ACCEPTANCE_BYTES + ticket_length);
}

static enum stream_status open_verdict(struct verdict *verdict, struct stream_keys *keys,
                                       const struct stream_opening *opening,
                                       const struct acceptance_frame *frame, size_t length)
{
    const size_t ticket_length = length - BARE_ACCEPTANCE_BYTES;
    uint8_t shared[KEY_BYTES];
    if (opening->ticket_length == 0 ||
        !mct_xwing_decapsulate(shared, frame->ciphertext, opening->secret_key)) {
        return STREAM_DAMAGED;
    }
    derive_stream_keys(keys, opening->chain, shared, frame->ciphertext);
    WIPE(shared);
    if (!mct_open((uint8_t *)verdict, frame->box, sizeof verdict->status + ticket_length,
                  ACCEPTANCE_NONCE, keys->acceptance)) {
        return STREAM_DAMAGED;
    }
    /* The caller acts on it, and a refusal shows in the frame's length. */
    DECLASSIFY(&verdict->status, sizeof verdict->status);
    bool sound = verdict->status == STREAM_OK ? ticket_length == opening->ticket_length
                                              : verdict->status > STREAM_FINISHED;
    return sound ? (enum stream_status)verdict->status : STREAM_DAMAGED;
}

enum stream_status mct_consume_acceptance(struct stream *stream, struct stream_renewal *renewal,
                                          struct stream_opening *opening, const void *frame,
                                          size_t length, uint64_t now)
{
    struct verdict verdict;
    struct stream_keys keys;
    enum stream_status status = mct_check_answer(
        frame, length, FRAME_ACCEPTANCE, BARE_ACCEPTANCE_BYTES, sizeof(struct acceptance_frame));
    if (status == STREAM_OK) {
        status = open_verdict(&verdict, &keys, opening, frame, length);
    }
    if (status == STREAM_OK) {
        start_stream(stream, &keys, true, opening->with_service, now);
        renewal->generation = opening->generation;
        renewal->ticket.length = opening->ticket_length;
        memcpy(renewal->ticket.bytes, verdict.next_ticket, opening->ticket_length);
    }
    WIPE(verdict);
    WIPE(keys);
    WIPE(*opening);
    mct_wipe_stack();
    return status;
}

void mct_renew_after_opening(struct mctiny_session *session, const struct stream_renewal *renewal)
{
    if (renewal->ticket.length != 0 && renewal->ticket.length == session->request_ticket.length) {
        mct_take_next_ticket(session, renewal->generation, renewal->ticket.bytes);
    }
    mct_wipe_stack();
}
