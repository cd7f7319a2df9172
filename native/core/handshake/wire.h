/*
 * The bytes on the wire. The paper's symbols and our names for them:
 *
 *   S  transport key     E  one-time seed    e  error vector    Z  McEliece key
 *   C0 session cookie    Ci,j block cookie   CZ key cookie      N, M, R  nonce bases
 *
 * Every packet ends in its nonce, whose last two bytes, the tag, say which step it belongs to.
 * Apart from the hello and the upload, a query is box(payload) || C0 || nonce, and a reply is
 * box(payload) || nonce. The structs below are those payloads. They hold only bytes, so they have
 * no padding.
 */
#ifndef MCT_WIRE_H
#define MCT_WIRE_H

#include "kem/mceliece.h"

enum {
    BANDS = KEY_ROWS / BLOCK_ROWS,                                       /* r */
    BLOCKS_PER_BAND = (KEY_COLUMNS + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS, /* l */
    BLOCKS = BANDS * BLOCKS_PER_BAND,
    PIECES = BANDS / BANDS_PER_PIECE,
    BLOCKS_PER_PIECE = BANDS_PER_PIECE * BLOCKS_PER_BAND,
    PIECE_BITS = BANDS_PER_PIECE * BLOCK_ROWS,
    PIECE_BYTES = (PIECE_BITS + 7) / 8,
    BLOCK_PRODUCT_BYTES = (BLOCK_ROWS + 7) / 8,

    NONCE_BASE_BYTES = NONCE_BYTES - 2,
    EXTENSION_BYTES = 512,

    /* A cookie is a box and the byte that names its key. */
    COOKIE_OVERHEAD = AUTHENTICATOR_BYTES + 1,
    SESSION_COOKIE_BYTES = COOKIE_OVERHEAD + KEY_BYTES + SEED_BYTES,
    BLOCK_COOKIE_BYTES = COOKIE_OVERHEAD + BLOCK_PRODUCT_BYTES,
    KEY_COOKIE_BYTES = COOKIE_OVERHEAD + KEY_BYTES,

    QUERY_OVERHEAD = AUTHENTICATOR_BYTES + SESSION_COOKIE_BYTES + NONCE_BYTES,
    REPLY_OVERHEAD = AUTHENTICATOR_BYTES + NONCE_BYTES,

    HYBRID_VERSION = 1,
    MLKEM_HALVES = 2,
    MLKEM_HALF_BYTES = MLKEM_PUBLIC_KEY_BYTES / MLKEM_HALVES,
    SHORT_ID_BYTES = 16,
    REQUEST_HANDLE_BYTES = 8,
};

/* ---- The paper's packets ---- */

struct hello {
    uint8_t box[AUTHENTICATOR_BYTES + EXTENSION_BYTES];
    uint8_t id[HASH_BYTES];
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    uint8_t nonce[NONCE_BYTES];
};

struct block_reply {
    uint8_t session_cookie[SESSION_COOKIE_BYTES];
    uint8_t block_cookie[BLOCK_COOKIE_BYTES];
};

struct piece_query {
    uint8_t block_cookies[BLOCKS_PER_PIECE][BLOCK_COOKIE_BYTES];
};

struct piece_reply {
    uint8_t session_cookie[SESSION_COOKIE_BYTES];
    uint8_t piece[PIECE_BYTES];
};

struct final_reply {
    uint8_t key_cookie[KEY_COOKIE_BYTES];
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
};

/* ---- Tickets ---- */

/* (CZ, M): the ticket of McEliece mode. */
struct paper_ticket {
    uint8_t key_cookie[KEY_COOKIE_BYTES];
    uint8_t nonce_base[NONCE_BASE_BYTES];
};

enum ticket_type {
    TICKET_PAPER, /* in a request only: a paper_ticket follows the type, then zeros */
    TICKET_HYBRID,
    TICKET_HYBRID_REQUESTS,
    TICKET_MCELIECE_REQUESTS,
    TICKET_CLIENT,
    TICKET_CLIENT_REQUESTS,
};

/* A request ticket has its session's birth minute in place of the fingerprint's last bytes. */
enum { BIRTH_BYTES = 4, BIRTH_AT = HASH_BYTES - BIRTH_BYTES };

struct ticket_contents {
    uint8_t key[KEY_BYTES];
    uint8_t exporter[KEY_BYTES];
    uint8_t fingerprint[HASH_BYTES];
};

struct ticket {
    uint8_t type;
    uint8_t nonce[NONCE_BYTES];
    uint8_t cookie[COOKIE_OVERHEAD + sizeof(struct ticket_contents)];
};

struct client_ticket_contents {
    struct ticket_contents session;
    uint8_t client_fingerprint[HASH_BYTES];
};

/* `tag` is both nonce and authenticator: there is no room for the two beside a full answer. */
struct client_ticket {
    uint8_t type;
    uint8_t tag[NONCE_BYTES];
    uint8_t hidden[sizeof(struct client_ticket_contents)];
    uint8_t key_name;
};

/* A ticket of any type, as its holder keeps it. */
struct any_ticket {
    uint8_t length;
    uint8_t bytes[sizeof(struct client_ticket)];
};

/* ---- Hybrid mode ---- */

struct mlkem_secret {
    uint8_t shared[KEY_BYTES];
    uint8_t digest[HASH_BYTES]; /* hash(public key || ciphertext) */
};

/* What either ML-KEM cookie holds. `short_id` is zero for the one-time key. */
struct mlkem_cookie_contents {
    struct mlkem_secret secret;
    uint8_t short_id[SHORT_ID_BYTES];
};

struct mlkem_cookie {
    uint8_t nonce[NONCE_BYTES];
    uint8_t cookie[COOKIE_OVERHEAD + sizeof(struct mlkem_cookie_contents)];
};

/* Only padding, so that the reply is no larger than its query. */
struct mlkem_key_query {
    uint8_t zeros[MLKEM_HALF_BYTES + REPLY_OVERHEAD - QUERY_OVERHEAD];
};

struct mlkem_static_query {
    uint8_t short_id[SHORT_ID_BYTES];
    uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES];
};

struct hybrid_final_query {
    uint8_t version;
    uint8_t syndrome[SYNDROME_BYTES];
    struct mlkem_cookie one_time_cookie;
    struct mlkem_cookie static_cookie;
    uint8_t client_share[X25519_BYTES];
};

struct hybrid_final_reply {
    uint8_t error_hash[HASH_BYTES]; /* hash(2 || e), which completes the McEliece ciphertext */
    uint8_t server_share[X25519_BYTES];
    struct ticket ticket;
    struct ticket request_ticket;
    uint8_t confirmation[HASH_BYTES];
};

/* ---- Client keys ---- */

struct open_query {
    uint8_t version;
    struct mlkem_cookie one_time_cookie;
    struct mlkem_cookie static_cookie;
    uint8_t client_share[X25519_BYTES];
};

/* What lets a client upload its ML-KEM key: U, and the name of the ring key behind it. */
struct grant {
    uint8_t upload_key[KEY_BYTES];
    uint8_t key_name;
};

struct open_reply {
    uint8_t server_share[X25519_BYTES];
    uint8_t grant_nonce[NONCE_BYTES];
    uint8_t grant_box[AUTHENTICATOR_BYTES + sizeof(struct grant)];
};

/* The whole packet. It has no room for C0, so the server derives its key from its nonce. */
struct upload {
    uint8_t box[AUTHENTICATOR_BYTES + MLKEM_PUBLIC_KEY_BYTES];
    uint8_t key_name;
    uint8_t nonce[NONCE_BYTES];
};

struct upload_cookie_contents {
    uint8_t mlkem_key_hash[HASH_BYTES];
    uint8_t challenge[HASH_BYTES];
};

/* Its key serves one exchange, so a short nonce will do, and the reply has room for no more. */
struct upload_cookie {
    uint8_t short_nonce[16];
    uint8_t cookie[COOKIE_OVERHEAD + sizeof(struct upload_cookie_contents)];
};

struct upload_reply {
    uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES];
    struct upload_cookie cookie;
};

struct credentials {
    uint8_t x25519_public_key[X25519_BYTES];
    uint8_t proof[HASH_BYTES];
};

struct client_final_query {
    struct hybrid_final_query hybrid;
    struct upload_cookie upload_cookie;
    uint8_t credentials_box[AUTHENTICATOR_BYTES + sizeof(struct credentials)];
};

struct client_final_reply {
    uint8_t error_hash[HASH_BYTES];
    struct client_ticket ticket;
    struct client_ticket request_ticket;
    uint8_t confirmation[HASH_BYTES];
};

/* ---- Requests ---- */

/* A request's step has one of these as its index, so that its tag tells its ticket's length. */
enum { ANONYMOUS_REQUEST, CLIENT_REQUEST, REQUEST_FORMS };

/* In place of a length, it asks the responder itself for an empty answer. */
enum { PING_LENGTH = 0xffff };

/* As much of this as fits before the ticket is sealed. */
struct request_body {
    uint8_t length[2];
    uint8_t payload[MCTINY_MAX_DATAGRAM_BYTES - REPLY_OVERHEAD - sizeof(struct ticket) - 2];
};

struct request_packet {
    uint8_t box_and_ticket[MCTINY_MAX_DATAGRAM_BYTES - NONCE_BYTES];
    uint8_t nonce[NONCE_BYTES];
};

static inline size_t mct_ticket_offset(size_t ticket_length)
{
    return offsetof(struct request_packet, nonce) - ticket_length;
}

/* The payload of a ping's answer, from a server that may run a request more than once. */
enum { PING_REPLAYABLE = 1 };

enum answer_status {
    ANSWER_OK,
    ANSWER_HANDLER_FAILED,
    ANSWER_TOO_LARGE,
    ANSWER_NOT_AUTHORIZED,
    ANSWER_ALREADY_RAN,
};

/* An answer is box(this, cut to its length) || the request nonce's start || nonce. */
struct answer_body {
    uint8_t status;
    uint8_t next_ticket_and_payload[sizeof(struct client_ticket) + MCTINY_MAX_PAYLOAD_BYTES];
};

enum {
    ANSWER_FRAME_BYTES = REPLY_OVERHEAD + REQUEST_HANDLE_BYTES, /* all but the body */
    ANSWER_OVERHEAD = ANSWER_FRAME_BYTES + 1,                   /* all but ticket and payload */
};

_Static_assert(sizeof(struct ticket) == MCTINY_MAX_TICKET_BYTES, "ticket size");
_Static_assert(sizeof(struct client_ticket) == MCTINY_CLIENT_TICKET_BYTES, "client ticket size");
_Static_assert(REPLY_OVERHEAD + sizeof(struct client_ticket) + 2 + MCTINY_MAX_PAYLOAD_BYTES <=
                   sizeof(struct request_packet),
               "any request fits");
_Static_assert(ANSWER_FRAME_BYTES + sizeof(struct answer_body) <= sizeof(struct request_packet),
               "any answer fits");

/* ---- Steps: one query and its reply ---- */

enum step_kind {
    STEP_HELLO,
    STEP_BLOCK,
    STEP_PIECE,
    STEP_FINAL,
    STEP_HYBRID_FINAL,
    STEP_CLIENT_FINAL,
    STEP_MLKEM_KEY,
    STEP_MLKEM_ONE_TIME,
    STEP_MLKEM_STATIC,
    STEP_OPEN,
    STEP_UPLOAD,
    STEP_REQUEST,
    STEP_LOOKUP,
    STEP_READ,
    STEP_FILE_REPLY, /* to either of those two: files/file_wire.h */
};

/* A file's reply has as its index the block's place in its run, or else this. */
enum { BLOCKS_PER_RUN = 16, NOTICE_INDEX = BLOCKS_PER_RUN };

struct step {
    enum step_kind kind;
    uint32_t index;
};

/* The client numbers its steps in one sequence. Every final step takes the same number. */
enum {
    HELLO_NUMBER,
    FIRST_BLOCK_NUMBER,
    FIRST_PIECE_NUMBER = FIRST_BLOCK_NUMBER + BLOCKS,
    FINAL_NUMBER = FIRST_PIECE_NUMBER + PIECES,
    FIRST_MLKEM_KEY_NUMBER,
    MLKEM_ONE_TIME_NUMBER = FIRST_MLKEM_KEY_NUMBER + MLKEM_HALVES,
    MLKEM_STATIC_NUMBER,
    OPEN_NUMBER,
    UPLOAD_NUMBER,
    STEP_NUMBERS,
};

_Static_assert(FINAL_NUMBER + 1 == MCTINY_STEPS, "the paper's Table 1");
_Static_assert(OPEN_NUMBER == MCTINY_STEPS + MCTINY_HYBRID_STEPS, "hybrid steps");
_Static_assert(STEP_NUMBERS == OPEN_NUMBER + MCTINY_CLIENT_KEY_STEPS, "client key steps");

enum direction { QUERY, REPLY };

/* Reads a packet's tag. False unless it names a step in that direction and the length fits it. */
MCTINY_MUST_CHECK bool mct_read_step(struct step *step, const uint8_t *packet, size_t length,
                                     enum direction direction);

/* The size of a step's packet; for an answer, without its ticket and payload. */
size_t mct_packet_bytes(enum step_kind kind, enum direction direction);

/* The step of a request, look-up or read that carries a ticket of this length, and the reverse. */
struct step mct_request_step(enum step_kind kind, size_t ticket_length);
size_t mct_request_ticket_bytes(struct step step);

void mct_make_nonce(uint8_t nonce[NONCE_BYTES], const uint8_t base[NONCE_BASE_BYTES],
                    struct step step, enum direction direction);

/* Which steps an exchange has. */
enum plan { PLAN_MCELIECE, PLAN_HYBRID, PLAN_CLIENT_KEY, PLANS };

static inline enum plan mct_anonymous_plan(enum mctiny_mode mode)
{
    return mode == MCTINY_MODE_HYBRID ? PLAN_HYBRID : PLAN_MCELIECE;
}

uint32_t mct_step_count(enum plan plan);
uint32_t mct_step_number(struct step step);
struct step mct_numbered_step(uint32_t number, enum plan plan);

/* XORs `count` bits from the start of `source` into `target`, from bit `first` on. */
void mct_xor_bits(uint8_t *target, size_t first, const uint8_t *source, size_t count);

#endif
