/* What the responder's files share. */
#ifndef MCT_RESPONDER_H
#define MCT_RESPONDER_H

#include "core/files/file_responder.h"
#include "core/handshake/cookies.h"
#include "core/handshake/derive.h"
#include "core/random.h"

/* The keystream of E, cut in three. No part reveals E or another part. */
struct one_time_seeds {
    uint8_t error[SEED_BYTES];
    uint8_t x25519[X25519_BYTES];
    uint8_t mlkem[MLKEM_SEED_BYTES];
};

/* An exchange, as recovered from its session cookie, with what its blocks in one batch share. */
struct exchange {
    bool recovered;
    uint8_t session_cookie[SESSION_COOKIE_BYTES];
    struct cookie_binding binding;
    uint8_t one_time_seed[SEED_BYTES];
    uint8_t x25519_secret_key[X25519_BYTES];
    struct error_draws error;
    bool has_error_part[BLOCKS_PER_BAND];
    uint8_t error_parts[BLOCKS_PER_BAND][BLOCK_ROW_BYTES]; /* the paper's e_j */
    struct box_key query_key;                              /* S, for nonces that begin with N */
    struct block_replies {
        bool started;
        uint8_t nonce_base[NONCE_BASE_BYTES];
        struct box_key key; /* S, for nonces that begin with that */
    } block_replies;
};

struct mctiny_responder {
    struct cookie_keys cookie_keys;
    struct random random;
    struct random block_nonces; /* sent as drawn, so no clone may make a secret of the same bytes */
    bool require_hybrid;
    bool allows_replays;
    bool used_deep_stack;     /* for anything but blocks and pieces, since it last forgot */
    struct exchange exchange; /* of the datagram in hand, until mctiny_responder_forget() */
};

/*
 * One step on its way through the responder. The transport encryption is already off. Nothing is
 * sent unless the step's function fills `reply` and then calls mct_send_reply().
 */
struct turn {
    struct step step;
    const struct mctiny_identity *identities;
    size_t identity_count;
    struct mctiny_response *response;
    const struct file_turn *files;         /* NULL at a server that has none */
    uint8_t query[MLKEM_PUBLIC_KEY_BYTES]; /* the longest payloads are the upload's */
    uint8_t reply[sizeof(struct upload_reply)];
};

_Static_assert(MCTINY_MAX_DATAGRAM_BYTES - QUERY_OVERHEAD <= MLKEM_PUBLIC_KEY_BYTES,
               "any query fits");

/* Finds the identity whose id begins with `length` given bytes, and notes it in the response. */
const struct mctiny_identity *mct_find_identity(const struct turn *turn, const uint8_t *id,
                                                size_t length);

/* Seals the reply under `key` and a fresh nonce. */
void mct_send_reply_under(struct turn *turn, const uint8_t key[KEY_BYTES], struct random *random);

/* The same under S. */
void mct_send_reply(struct turn *turn, struct mctiny_responder *responder);

/* C <- hash(2, e), Z <- hash(1, e, c, C) */
void mct_complete_ciphertext(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                             const uint8_t syndrome[SYNDROME_BYTES],
                             const struct exchange *exchange);

enum mctiny_outcome mct_answer_mlkem_key(struct turn *turn, struct mctiny_responder *responder);
enum mctiny_outcome mct_answer_mlkem_one_time(struct turn *turn,
                                              struct mctiny_responder *responder);
enum mctiny_outcome mct_answer_mlkem_static(struct turn *turn, struct mctiny_responder *responder);
enum mctiny_outcome mct_answer_hybrid_final(struct turn *turn, struct mctiny_responder *responder);

/*
 * Fills in the inputs of hs, and all those of the master key. Each returns the outcome of a step
 * that may go on, as named here, or else why the query is dropped.
 */
MCTINY_MUST_CHECK enum mctiny_outcome /* MCTINY_ANSWERED_HYBRID_STEP */
mct_gather_early_inputs(struct hybrid_inputs *inputs, const struct open_query *query,
                        const struct turn *turn, struct mctiny_responder *responder);
MCTINY_MUST_CHECK enum mctiny_outcome /* MCTINY_ANSWERED_PHASE_3 */
mct_gather_inputs(struct hybrid_inputs *inputs, const struct hybrid_final_query *query,
                  const struct turn *turn, struct mctiny_responder *responder);

enum mctiny_outcome mct_answer_open(struct turn *turn, struct mctiny_responder *responder);
enum mctiny_outcome mct_answer_upload(struct turn *turn, struct mctiny_responder *responder,
                                      const struct upload *upload);
enum mctiny_outcome mct_answer_client_final(struct turn *turn, struct mctiny_responder *responder);

enum mctiny_outcome mct_accept_request(const struct turn *turn, struct mctiny_responder *responder,
                                       const struct request_packet *packet);
enum mctiny_outcome mct_accept_file_query(const struct turn *turn,
                                          struct mctiny_responder *responder,
                                          const struct request_packet *packet);

#endif
