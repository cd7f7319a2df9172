/*
 * libmctiny: the McTiny protocol (Bernstein and Lange, USENIX Security 2020), parameter set
 * mctiny6960119, with a hybrid mode, client keys, tickets and encrypted requests. See
 * docs/protocol.md.
 *
 * The library does no I/O and no allocation. The caller supplies memory, datagrams, the time and
 * random seeds; one seed gives one transcript on every platform.
 *
 *  - A `seed` is 32 fresh bytes from the operating system's random source. Wipe it afterwards.
 *  - A time is in microseconds on any clock that never goes back.
 *  - An opaque context needs mctiny_*_bytes() bytes, aligned as by malloc. It holds no pointers.
 *    Different contexts may be used from different threads.
 *  - Erase a context, or any struct that holds a secret, with mctiny_wipe().
 */
#ifndef MCTINY_H
#define MCTINY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define MCTINY_MUST_CHECK __attribute__((warn_unused_result))
#else
#define MCTINY_MUST_CHECK
#endif

/* ---- Sizes ---- */

enum {
    MCTINY_SEED_BYTES = 32,
    MCTINY_KEY_BYTES = 32,
    MCTINY_HASH_BYTES = 32,
    MCTINY_MAX_DATAGRAM_BYTES = 1232,
    MCTINY_CIPHERTEXT_BYTES = 226,
    MCTINY_PUBLIC_KEY_BYTES = 1047319,  /* a McEliece public key alone */
    MCTINY_SECRET_KEY_BYTES = 13908,    /* a long-term McEliece secret key alone */
    MCTINY_PUBLIC_FILE_BYTES = 1048544, /* a hybrid identity's files */
    MCTINY_SECRET_FILE_BYTES = 14045,
    MCTINY_MAX_KEY_TEXT_BYTES = 4194304, /* a public key in any accepted encoding */
    MCTINY_COOKIE_KEY_BYTES = 33,
    MCTINY_RING_SLOTS = 8,
    MCTINY_SESSION_MINUTES = 70,   /* a responder refuses a session that is older */
    MCTINY_MAX_TICKET_BYTES = 138, /* of a client without a key */
    MCTINY_CLIENT_TICKET_BYTES = 154,
    MCTINY_CLIENT_KEY_TEXT_BYTES = 96, /* with the final zero */
    MCTINY_MAX_PAYLOAD_BYTES = 1024,   /* of a request, and of its reply */
    MCTINY_MAX_REQUESTS = 64,          /* in flight in one session */
    MCTINY_SAVED_SESSION_BYTES = 459,
    MCTINY_MAX_ROUTES = 16,
    MCTINY_MAX_LABEL_BYTES = 1024,
    MCTINY_MAX_EXPORT_BYTES = 65536,
    MCTINY_STEPS = 971,          /* queries in the paper's exchange */
    MCTINY_HYBRID_STEPS = 4,     /* further queries in hybrid mode */
    MCTINY_CLIENT_KEY_STEPS = 2, /* and beyond those, with a client key */
};

#define MCTINY_MAX_FILE_BYTES (UINT64_C(1) << 40)

/* The deadline of a context that has nothing to do until it is given something. */
#define MCTINY_NEVER UINT64_MAX

/* ---- Errors. New values are only ever appended. ---- */

enum mctiny_status {
    MCTINY_OK,
    MCTINY_BAD_ARGUMENT,
    MCTINY_INIT_FAILED,
    MCTINY_KEY_EMPTY,
    MCTINY_KEY_TRUNCATED,
    MCTINY_KEY_TOO_LONG,
    MCTINY_KEY_IS_SECRET,
    MCTINY_KEY_IS_HTML,
    MCTINY_KEY_DAMAGED,
    MCTINY_KEY_UNKNOWN_VERSION,
    MCTINY_KEY_NOT_HYBRID,
    MCTINY_SECRET_KEY_DAMAGED,
    MCTINY_BAD_FINGERPRINT,
    MCTINY_CONFIRMATION_FAILED,
    MCTINY_TICKET_MALFORMED,
    MCTINY_TICKET_INVALID,
    MCTINY_TICKET_NOT_HYBRID,
    MCTINY_PAYLOAD_TOO_LARGE,
    MCTINY_TOO_MANY_REQUESTS,
    MCTINY_HANDLER_FAILED,
    MCTINY_REPLY_TOO_LARGE,
    MCTINY_NOT_AUTHORIZED,
    MCTINY_CLIENT_KEY_EMPTY = 23, /* 22 is not in use */
    MCTINY_CLIENT_KEY_IS_FINGERPRINT,
    MCTINY_CLIENT_KEY_UNRECOGNIZED,
    MCTINY_CLIENT_KEY_UNKNOWN_VERSION,
    MCTINY_CLIENT_KEY_TRUNCATED,
    MCTINY_CLIENT_KEY_DAMAGED,
    MCTINY_KEY_READ_AS_TEXT,
    MCTINY_KEY_WRONG_ENCODING,
    MCTINY_KEY_TEXT_CHANGED,
    MCTINY_OUTCOME_UNKNOWN,
    MCTINY_FILE_NOT_FOUND,
    MCTINY_FILE_GONE,
    MCTINY_FILE_DAMAGED,
    MCTINY_FILE_NO_STORE,
};

/* The enumerator without its prefix, such as "KEY_TRUNCATED". */
const char *mctiny_status_name(enum mctiny_status status);
/* A clause for an error message, such as "the key is cut short". */
const char *mctiny_status_text(enum mctiny_status status);

/* Call once before anything else. Calling it again, from any thread, does no harm. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_init(void);

/* Zeroes memory in a way that the compiler cannot remove. */
void mctiny_wipe(void *memory, size_t bytes);

enum mctiny_mode {
    MCTINY_MODE_MCELIECE, /* the paper's exchange, exactly */
    MCTINY_MODE_HYBRID,   /* McEliece, ML-KEM-768 and X25519 */
};

/* ---- Key generation and decapsulation: the slow parts, safe to run on any thread ---- */

size_t mctiny_keygen_workspace_bytes(void);
size_t mctiny_one_time_secret_key_bytes(void);

/* The secret key's layout belongs to one build: never store it. `workspace` comes back wiped. */
void mctiny_generate_one_time_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES], uint8_t *secret_key,
                                  void *workspace, const uint8_t seed[MCTINY_SEED_BYTES]);

/* Always gives a key: an invalid ciphertext gives one that nobody else can compute. */
void mctiny_decapsulate(uint8_t key[MCTINY_KEY_BYTES],
                        const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                        const uint8_t *one_time_secret_key);

/* Makes the two files of a new hybrid identity. */
void mctiny_generate_identity(uint8_t public_file[MCTINY_PUBLIC_FILE_BYTES],
                              uint8_t secret_file[MCTINY_SECRET_FILE_BYTES], void *workspace,
                              const uint8_t seed[MCTINY_SEED_BYTES]);

/* ---- A server's public key ---- */

struct mctiny_server_key {
    uint8_t id[MCTINY_HASH_BYTES];          /* hash of the McEliece part: the file's name */
    uint8_t fingerprint[MCTINY_HASH_BYTES]; /* hash of all `length` bytes: what users pin */
    uint32_t length; /* MCTINY_PUBLIC_FILE_BYTES if hybrid, else MCTINY_PUBLIC_KEY_BYTES */
    uint8_t bytes[MCTINY_PUBLIC_FILE_BYTES];
};

/* Accepts raw bytes, base64 or armoured text, with any line endings, quotes and escapes. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_read_server_key(struct mctiny_server_key *key,
                                                            const uint8_t *file, size_t length);

/* Accepts hex in either case, with colons, quotes and white space anywhere. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_read_fingerprint(uint8_t fingerprint[MCTINY_HASH_BYTES],
                                                             const char *text, size_t length);

/* ---- A client's key ---- */

/* Secret. Fill it with one of the two functions below. */
struct mctiny_client_key {
    uint8_t seed[MCTINY_SEED_BYTES];
    uint8_t fingerprint[MCTINY_HASH_BYTES]; /* public: what a server lists */
};

void mctiny_generate_client_key(struct mctiny_client_key *key,
                                const uint8_t seed[MCTINY_SEED_BYTES]);

/* Ignores case, white space, quotes, a byte-order mark, and lines that begin with '#'. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_read_client_key(struct mctiny_client_key *key,
                                                            const uint8_t *text, size_t length);

/* The text is as secret as the key. */
void mctiny_write_client_key(char text[MCTINY_CLIENT_KEY_TEXT_BYTES],
                             const struct mctiny_client_key *key);

/* ---- What an exchange yields ---- */

/* What both ends know about a session besides its key. Secret. */
struct mctiny_peer {
    uint32_t mode;                          /* enum mctiny_mode */
    uint8_t fingerprint[MCTINY_HASH_BYTES]; /* of the server; zero in McEliece mode */
    uint8_t exporter[MCTINY_KEY_BYTES];
};

/* Who the client is. The library only authenticates it: the caller decides what it may do. */
struct mctiny_caller {
    bool has_key;
    uint8_t fingerprint[MCTINY_HASH_BYTES]; /* of the key that it proved; otherwise zero */
};

/* Derives an independent key for each pair of label and length. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_export_key(uint8_t *key, size_t length,
                                                       const struct mctiny_peer *peer,
                                                       const uint8_t *label, size_t label_length);

/*
 * A ticket travels in clear, so it does not show who presents it. A proof does: only the session's
 * two ends can make one. It is good for one `context`, as often as it is shown.
 */
void mctiny_prove(uint8_t proof[MCTINY_HASH_BYTES], const struct mctiny_peer *peer,
                  const uint8_t *context, size_t context_length);
MCTINY_MUST_CHECK bool mctiny_verify(const uint8_t *proof, size_t proof_length,
                                     const struct mctiny_peer *peer, const uint8_t *context,
                                     size_t context_length);

/* ---- The client ---- */

/*
 * A route is one way to reach the server, such as one of its addresses; the caller numbers them
 * from 0. The client races them at first, keeps to the one that answers, and races them again when
 * that one falls silent.
 */
struct mctiny_client_options {
    enum mctiny_mode mode;
    uint32_t route_count;   /* 1 to MCTINY_MAX_ROUTES */
    uint32_t stream_routes; /* bit r: route r is a stream that controls congestion by itself */
};

struct mctiny_datagram {
    uint32_t routes; /* bit r: send it on route r */
    /* The path has gone silent: send from new source ports, but keep listening on the last ones. */
    bool renew_ports;
    uint32_t length;
    uint8_t bytes[MCTINY_MAX_DATAGRAM_BYTES];
};

enum mctiny_event_type { MCTINY_EVENT_SENT, MCTINY_EVENT_RESENT, MCTINY_EVENT_ANSWERED };

struct mctiny_event {
    enum mctiny_event_type type;
    uint32_t step;          /* see mctiny_describe_step() */
    uint32_t round_trip_us; /* of an answered step that was sent once; otherwise 0 */
};

/* A query raced over several routes counts once, and so does a reply that arrives twice. */
struct mctiny_stats {
    uint32_t packets_sent;
    uint32_t packets_received;
    uint32_t bytes_sent;
    uint32_t bytes_received;
    uint32_t retransmissions;
    uint32_t steps; /* packets_received when the exchange is complete */
    uint32_t route; /* the one in use */
};

struct mctiny_client;
struct mctiny_session;

size_t mctiny_client_bytes(void);

MCTINY_MUST_CHECK enum mctiny_status
mctiny_client_start(struct mctiny_client *client, const struct mctiny_server_key *server_key,
                    const struct mctiny_client_options *options,
                    const uint8_t seed[MCTINY_SEED_BYTES]);

/* Makes a hybrid client prove a key. Call it before the first query. A failure wipes `client`. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_client_use_key(struct mctiny_client *client,
                                                           const struct mctiny_client_key *key);

/* Copies in the one-time public key, once. Phase 0 runs without it; phase 1 waits for it. */
void mctiny_client_set_public_key(struct mctiny_client *client,
                                  const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES]);

/* Gives the next datagram to send, if one is due. Call it until it returns false. */
MCTINY_MUST_CHECK bool mctiny_client_next_query(struct mctiny_datagram *query,
                                                struct mctiny_event *event,
                                                struct mctiny_client *client, uint64_t now);

/* Takes any datagram. Returns true, with an event, if it was the first valid reply to a step. */
bool mctiny_client_receive(struct mctiny_event *event, struct mctiny_client *client,
                           const uint8_t *datagram, size_t length, uint32_t route, uint64_t now);

/* When to call mctiny_client_next_query() if nothing arrives first. The client never gives up. */
uint64_t mctiny_client_deadline(const struct mctiny_client *client);

/* What an exchange showed its path to carry. Zero if that is not worth remembering. */
struct mctiny_path_memory {
    uint32_t round_trip_us;
    uint32_t packets; /* in one round trip */
};

/* Call it when the exchange is complete, before mctiny_client_finish(). */
void mctiny_client_remember_path(struct mctiny_path_memory *memory,
                                 const struct mctiny_client *client);

/*
 * Lets a later exchange start faster. Call it on the first reply, before the next query, and only
 * if the route that answered is the remembered one. It does nothing if the round trip has changed.
 */
void mctiny_client_recall_path(struct mctiny_client *client,
                               const struct mctiny_path_memory *memory);

void mctiny_client_stats(struct mctiny_stats *stats, const struct mctiny_client *client);

/*
 * Returns true, with the ciphertext for mctiny_decapsulate(), once every step is answered. With a
 * client key it also does so as soon as the exchange has failed, and mctiny_client_finish() says
 * why.
 */
MCTINY_MUST_CHECK bool mctiny_client_ciphertext(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                                                const struct mctiny_client *client);

/* Turns the decapsulated key into a session. Wipes `client`, whatever the result. */
MCTINY_MUST_CHECK enum mctiny_status
mctiny_client_finish(struct mctiny_session *session, struct mctiny_client *client,
                     const uint8_t decapsulated[MCTINY_KEY_BYTES]);

/* ---- The steps of an exchange, for display ---- */

struct mctiny_field {
    const char *name; /* NULL ends the list */
    uint32_t bytes;
    bool encrypted;
};

struct mctiny_step_info {
    const char *kind; /* "hello", "block", "piece", "final", "mlkem-key", ... */
    uint32_t phase;
    uint32_t index; /* among the steps of its kind */
    uint8_t query_tag[2];
    uint8_t reply_tag[2];
    uint32_t query_bytes;
    uint32_t reply_bytes;
    const struct mctiny_field *query_fields;
    const struct mctiny_field *reply_fields;
};

/* Steps 0 to 970 are the paper's, in its order; hybrid mode adds 971 to 974. False past the end. */
MCTINY_MUST_CHECK bool mctiny_describe_step(struct mctiny_step_info *info, uint32_t step,
                                            enum mctiny_mode mode);

/* The same for an exchange with a client key, which adds 975 and 976. */
MCTINY_MUST_CHECK bool mctiny_describe_client_key_step(struct mctiny_step_info *info,
                                                       uint32_t step);

/* ---- A session: the key, and requests to the server ---- */

struct mctiny_reply {
    uint32_t slot;             /* as given by mctiny_session_submit(); free again */
    enum mctiny_status status; /* OK, HANDLER_FAILED, REPLY_TOO_LARGE or NOT_AUTHORIZED */
    uint32_t length;
    uint8_t payload[MCTINY_MAX_PAYLOAD_BYTES];
};

size_t mctiny_session_bytes(void);

void mctiny_session_key(uint8_t key[MCTINY_KEY_BYTES], struct mctiny_peer *peer,
                        const struct mctiny_session *session);

/* Returns the ticket's length. A ticket is public, and proves nothing by itself. */
size_t mctiny_session_any_ticket(uint8_t ticket[MCTINY_CLIENT_TICKET_BYTES],
                                 const struct mctiny_session *session);

/* The same for a session without a client key. For one with a key it returns 0. */
size_t mctiny_session_ticket(uint8_t ticket[MCTINY_MAX_TICKET_BYTES],
                             const struct mctiny_session *session);

/*
 * Queues a request, which is resent until answered or cancelled. A replayable server may run it
 * more than once. Any other runs it at most once, and says OUTCOME_UNKNOWN if it no longer has the
 * answer.
 */
MCTINY_MUST_CHECK enum mctiny_status mctiny_session_submit(uint32_t *slot,
                                                           struct mctiny_session *session,
                                                           const uint8_t *payload, size_t length);

/*
 * Queues a ping in the same way. After a quiet spell, wait for its reply before submitting a
 * request: if the server has restarted, that request is then safe to send on a new session.
 */
MCTINY_MUST_CHECK enum mctiny_status mctiny_session_submit_ping(uint32_t *slot,
                                                                struct mctiny_session *session);

/* Whether any copy of a pending request has been given out. If none has, it cannot have run. */
bool mctiny_session_was_sent(const struct mctiny_session *session, uint32_t slot);

void mctiny_session_cancel(struct mctiny_session *session, uint32_t slot);

/* These three work as the client's do, over the same routes. */
MCTINY_MUST_CHECK bool mctiny_session_next_query(struct mctiny_datagram *query,
                                                 struct mctiny_session *session, uint64_t now);
MCTINY_MUST_CHECK bool mctiny_session_receive(struct mctiny_reply *reply,
                                              struct mctiny_session *session,
                                              const uint8_t *datagram, size_t length,
                                              uint32_t route, uint64_t now);
uint64_t mctiny_session_deadline(const struct mctiny_session *session);

/*
 * Makes a ping due: a request that the responder answers by itself, with a new ticket. A session
 * also pings while its requests wait. An answer shows only in mctiny_session_contact().
 */
void mctiny_session_ping(struct mctiny_session *session);

struct mctiny_contact {
    uint64_t answers; /* to requests and to pings */
    /* Requests and pings go unanswered: the server is out of reach, or has lost the ticket's key.
     */
    bool silent;
    bool replayable; /* a ping's answer has said that requests may run more than once */
};

void mctiny_session_contact(struct mctiny_contact *contact, const struct mctiny_session *session);

/* Kept with a saved session, on the caller's calendar, so that it can tell a stale one. */
struct mctiny_session_dates {
    uint64_t started;
    uint64_t last_answer;
};

/*
 * With a client key, the bytes are sealed under it. Without one, they are as secret as the session.
 * Any number of processes may resume from them.
 */
void mctiny_session_save(uint8_t bytes[MCTINY_SAVED_SESSION_BYTES],
                         const struct mctiny_session *session,
                         const uint8_t server_fingerprint[MCTINY_HASH_BYTES],
                         const struct mctiny_session_dates *dates);

/*
 * False if the bytes are damaged, or of another version, mode, server or client. `key` is NULL
 * without a client key.
 */
MCTINY_MUST_CHECK bool mctiny_session_resume(struct mctiny_session *session,
                                             struct mctiny_session_dates *dates,
                                             const uint8_t *saved, size_t length,
                                             const uint8_t server_fingerprint[MCTINY_HASH_BYTES],
                                             const struct mctiny_client_key *key,
                                             const struct mctiny_client_options *options,
                                             const uint8_t seed[MCTINY_SEED_BYTES]);

/* ---- A download: one file from a server with a store ---- */

struct mctiny_file {
    uint64_t size;
    uint8_t hash[MCTINY_HASH_BYTES]; /* SHA-256 */
    char type[128];                  /* such as "text/plain; charset=utf-8" */
};

struct mctiny_download_state {
    bool found; /* so `file` is filled in */
    struct mctiny_file file;
    uint64_t taken; /* bytes */
    /* The server is out of reach, or has lost the ticket's key: a new session may help. */
    bool silent;
    bool ended;
    /* Once ended. OK means that every byte was taken, and that their hash is right. */
    enum mctiny_status status;
};

struct mctiny_download;

size_t mctiny_download_bytes(void);

/* `path` is UTF-8, in normal form C or D. The routes are numbered from 0, as a client's are. */
void mctiny_download_start(struct mctiny_download *download, const struct mctiny_session *session,
                           uint32_t route_count, const char *path, size_t path_length);

/* Goes on with the same version of the file, on a new session or on other routes. */
void mctiny_download_use_session(struct mctiny_download *download,
                                 const struct mctiny_session *session, uint32_t route_count);

/* These three work as the client's do. Receiving returns whether the download got further. */
MCTINY_MUST_CHECK bool mctiny_download_next_query(struct mctiny_datagram *query,
                                                  struct mctiny_download *download,
                                                  struct mctiny_session *session, uint64_t now);
bool mctiny_download_receive(struct mctiny_download *download, struct mctiny_session *session,
                             const uint8_t *datagram, size_t length, uint32_t route, uint64_t now);
uint64_t mctiny_download_deadline(const struct mctiny_download *download);

/*
 * Lends the file's next bytes until the next call, and returns how many: 0 if none are ready. Call
 * it before asking for queries. Trust the bytes only once the download has ended with MCTINY_OK.
 */
size_t mctiny_download_take(const uint8_t **bytes, struct mctiny_download *download);

void mctiny_download_state(struct mctiny_download_state *state,
                           const struct mctiny_download *download);

/* ---- The server's keys ---- */

/*
 * The cookie keys: each is 32 secret bytes, then a byte whose low three bits are its slot. Zero the
 * struct before you fill it.
 */
struct mctiny_ring {
    uint8_t keys[MCTINY_RING_SLOTS][MCTINY_COOKIE_KEY_BYTES];
    uint8_t present; /* bit i: slot i holds a key */
    uint8_t latest;  /* the slot that seals new cookies */
    /* The key after the latest, which a replica may already use. By default it is the ratchet's. */
    bool has_next;
    uint8_t next[MCTINY_COOKIE_KEY_BYTES];
    uint32_t minute; /* add 1 with each new latest key: it is the clock by which sessions age */
};

/* Makes the first key of a new ring, for slot 0. */
void mctiny_new_cookie_key(uint8_t key[MCTINY_COOKIE_KEY_BYTES],
                           const uint8_t seed[MCTINY_SEED_BYTES]);

/* Replaces a cookie key with its successor, as the authors' mctiny-rotate does. */
void mctiny_ratchet_cookie_key(uint8_t key[MCTINY_COOKIE_KEY_BYTES]);

/* A secret key file, ready for use. Fill it with mctiny_read_identity(). */
struct mctiny_identity {
    uint8_t id[MCTINY_HASH_BYTES];
    bool hybrid;
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    uint8_t mceliece_secret_key[MCTINY_SECRET_KEY_BYTES];
    uint8_t mlkem_public_key[1184];
    uint8_t mlkem_secret_key[2400];
    uint8_t x25519_secret_key[32];
};

/* Accepts our layout, the authors' and PQClean's. `id` is the file's name, decoded. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_read_identity(struct mctiny_identity *identity,
                                                          const uint8_t id[MCTINY_HASH_BYTES],
                                                          const uint8_t *file, size_t length);

/* Whether `identity` holds the secret keys of `key`. Costs one decapsulation. */
MCTINY_MUST_CHECK bool mctiny_identity_matches(const struct mctiny_identity *identity,
                                               const struct mctiny_server_key *key);

MCTINY_MUST_CHECK enum mctiny_status mctiny_open_ticket(uint8_t key[MCTINY_KEY_BYTES],
                                                        struct mctiny_peer *peer,
                                                        const struct mctiny_ring *ring,
                                                        const uint8_t *ticket, size_t length,
                                                        bool require_hybrid);

/* The same, and says whose ticket it is. */
MCTINY_MUST_CHECK enum mctiny_status
mctiny_open_any_ticket(uint8_t key[MCTINY_KEY_BYTES], struct mctiny_peer *peer,
                       struct mctiny_caller *caller, const struct mctiny_ring *ring,
                       const uint8_t *ticket, size_t length, bool require_hybrid);

/* ---- The responder ---- */

/* What became of a datagram. New values are only ever added before MCTINY_OUTCOMES. */
enum mctiny_outcome {
    MCTINY_ANSWERED_PHASE_0,
    MCTINY_ANSWERED_PHASE_1,
    MCTINY_ANSWERED_PHASE_2,
    MCTINY_ANSWERED_PHASE_3,
    MCTINY_ANSWERED_HYBRID_STEP,
    MCTINY_ACCEPTED_REQUEST,
    MCTINY_DROPPED_MALFORMED,
    MCTINY_DROPPED_UNKNOWN_IDENTITY,
    MCTINY_DROPPED_BAD_COOKIE, /* expired or forged: a server cannot tell which */
    MCTINY_DROPPED_BAD_AUTHENTICATOR,
    MCTINY_DROPPED_NOT_HYBRID,
    MCTINY_ANSWERED_PING,
    MCTINY_ANSWERED_LOOKUP, /* mctiny_respond() answers these two by saying that it has no files */
    MCTINY_ANSWERED_READ,
    MCTINY_OUTCOMES,
};

/* An authenticated request that awaits mctiny_answer_request(). Secret. */
struct mctiny_request {
    struct mctiny_peer peer;
    uint8_t id[MCTINY_HASH_BYTES]; /* the same in every copy of one request */
    /* Copies can arrive until the ring's minute reaches key_minute + MCTINY_RING_SLOTS. */
    uint32_t key_minute;
    uint32_t minute; /* the ring's, when this copy arrived */
    uint32_t length;
    uint8_t payload[MCTINY_MAX_PAYLOAD_BYTES];
    uint8_t reply_state[256]; /* the library's own */
};

void mctiny_request_caller(struct mctiny_caller *caller, const struct mctiny_request *request);

struct mctiny_response {
    uint32_t length; /* of the reply to send; 0 for none */
    uint8_t reply[MCTINY_MAX_DATAGRAM_BYTES];
    struct mctiny_request request; /* filled for MCTINY_ACCEPTED_REQUEST only */
    /* The identity that the query named, or NULL. In McEliece mode, only the first names one. */
    const struct mctiny_identity *identity;
};

struct mctiny_responder;

size_t mctiny_responder_bytes(void);

/* Starts a responder, or replaces its keys after a rotation and erases the old ones. */
MCTINY_MUST_CHECK enum mctiny_status mctiny_responder_start(struct mctiny_responder *responder,
                                                            const struct mctiny_ring *ring,
                                                            bool require_hybrid,
                                                            const uint8_t seed[MCTINY_SEED_BYTES]);

/*
 * After each start: tells clients that a request may run more than once, so that they may send it
 * again on a new session.
 */
void mctiny_responder_allow_replays(struct mctiny_responder *responder);

/* Answers one datagram. No reply is longer than its query. */
enum mctiny_outcome mctiny_respond(struct mctiny_response *response,
                                   struct mctiny_responder *responder,
                                   const struct mctiny_identity *identities, size_t identity_count,
                                   const uint8_t *datagram, size_t length);

/*
 * Call after answering the datagrams in hand, before waiting for more. Consecutive datagrams of one
 * client share work until then; this erases every trace of them.
 */
void mctiny_responder_forget(struct mctiny_responder *responder);

/* Whether a datagram would cost a McEliece decapsulation: for giving the others priority. */
bool mctiny_is_first_query(const uint8_t *datagram, size_t length);

/*
 * Writes the reply to a request, returns its length, and wipes `request`. MCTINY_OUTCOME_UNKNOWN
 * says that an earlier copy ran, and that its answer is gone. Any other `status` but MCTINY_OK and
 * MCTINY_NOT_AUTHORIZED reaches the client as MCTINY_HANDLER_FAILED, and too long a payload as
 * MCTINY_REPLY_TOO_LARGE. `payload` may be the request's own. A second call returns 0.
 */
size_t mctiny_answer_request(uint8_t reply[MCTINY_MAX_DATAGRAM_BYTES],
                             struct mctiny_request *request, enum mctiny_status status,
                             const uint8_t *payload, size_t length);

#ifdef __cplusplus
}
#endif

#endif
