/*
 * A stream: its opening, its records and its reattachment, each as a create/consume pair per frame.
 * The caller owns the carriers and the timers, and keeps each record until it is acknowledged.
 *
 *  - A record is sealed once. On a new carrier the caller resends the same bytes.
 *  - A consume function takes one whole frame, and changes the stream only if that is authentic.
 *  - A create function returns the frame's length, or 0 if the stream's state forbids the frame.
 *  - A wiped stream creates and consumes nothing.
 */
#ifndef MCT_STREAM_H
#define MCT_STREAM_H

#include "core/handshake/tickets.h"
#include "core/session/stream_wire.h"

/* One direction, as this end knows it. Always acknowledged <= bytes, and consumed <= cost. */
struct flow {
    struct secretstream cipher;
    uint64_t bytes;        /* of its record frames so far */
    uint64_t acknowledged; /* the `received` of the latest control record going the other way */
    uint64_t cost;         /* of its data records so far */
    uint64_t consumed;     /* that control record's `consumed` */
    uint64_t closed_at;    /* `bytes` just after its close; 0 before */
    bool open;             /* from the acceptance until its last record */
    bool awaits_service;   /* no other data, and no close, may come before its service record */
};

struct stream {
    struct flow out;
    struct flow in;
    uint64_t taken;      /* the cost of the data that the application has had */
    uint64_t rekeyed_at; /* of `out` */
    uint64_t attempt;    /* of the latest claim that the client made, or the server took */
    uint8_t attachment_key[KEY_BYTES];
    uint8_t id[STREAM_ID_BYTES];
    bool keyed;
};

/* ---- Opening ---- */

/* The client's secrets while it awaits the acceptance. They do not reveal the request key. */
struct stream_opening {
    uint8_t secret_key[XWING_SECRET_KEY_BYTES];
    uint8_t chain[KEY_BYTES];
    uint64_t generation; /* of the request key */
    uint8_t ticket_length;
    bool with_service;
};

/* What an acceptance gives the session. The caller may have to carry it to another thread. */
struct stream_renewal {
    uint64_t generation;
    struct any_ticket ticket;
};

struct stream_keys {
    uint8_t acceptance[KEY_BYTES];
    uint8_t client[KEY_BYTES];
    uint8_t server[KEY_BYTES];
    uint8_t attachment[KEY_BYTES];
    uint8_t id[STREAM_ID_BYTES];
};

/* An authentic opening, perhaps a replay, while the host decides whether to admit its client. */
struct stream_offer {
    struct mctiny_peer peer;
    struct mctiny_caller caller;
    struct stream_keys keys;
    uint8_t ciphertext[XWING_CIPHERTEXT_BYTES];
    struct any_ticket next_ticket;
    bool with_service;
};

size_t mct_create_opening(struct opening_frame *frame, struct stream_opening *opening,
                          const struct mctiny_session *session, bool with_service,
                          const uint8_t seed[SEED_BYTES]);

MCTINY_MUST_CHECK enum stream_status mct_consume_opening(struct stream_offer *offer,
                                                         const void *frame, size_t length,
                                                         const struct ticket_keys *keys,
                                                         const uint8_t seed[SEED_BYTES]);

/* Starts `stream` if `status` is STREAM_OK. Wipes `offer`. */
size_t mct_create_acceptance(struct acceptance_frame *frame, struct stream *stream,
                             struct stream_offer *offer, enum stream_status status, uint64_t now);

/* Starts `stream` if the result is STREAM_OK. Wipes `opening`. */
MCTINY_MUST_CHECK enum stream_status mct_consume_acceptance(struct stream *stream,
                                                            struct stream_renewal *renewal,
                                                            struct stream_opening *opening,
                                                            const void *frame, size_t length,
                                                            uint64_t now);

/* Ratchets the session, unless an answer or another stream has done so since the opening. */
void mct_renew_after_opening(struct mctiny_session *session, const struct stream_renewal *renewal);

/* ---- Records ---- */

/* Whether the peer has room for a data record of any length. */
bool mct_stream_may_send(const struct stream *stream);

/* Whether a control record should go now, and with what status. Keep-alives are the caller's. */
bool mct_stream_control_due(enum stream_status *status, const struct stream *stream);

/* `frame` has room for RECORD_OVERHEAD + `length` bytes. */
size_t mct_create_data_record(uint8_t *frame, struct stream *stream, const uint8_t *data,
                              size_t length, uint64_t now);

size_t mct_create_control_record(uint8_t frame[CONTROL_RECORD_BYTES], struct stream *stream,
                                 enum stream_status status, uint64_t now);

/*
 * Gives a control record's status, or STREAM_OK and data. `data` has room for `length` -
 * RECORD_OVERHEAD bytes. After a record that is not authentic or breaks a rule, it takes no more.
 */
MCTINY_MUST_CHECK enum stream_status mct_consume_record(uint8_t *data, size_t *data_length,
                                                        struct stream *stream, const void *frame,
                                                        size_t length);

/* The application has taken one data record, of this length. */
void mct_stream_take(struct stream *stream, size_t data_length);

/* ---- Reattachment. `resend_from` counts like `out.bytes`. ---- */

size_t mct_create_reattachment(struct reattachment_frame *frame, const struct stream *stream);

MCTINY_MUST_CHECK enum stream_status mct_consume_reattachment(uint8_t id[STREAM_ID_BYTES],
                                                              const void *frame, size_t length);

/* `challenge` is fresh and random. */
size_t mct_create_challenge(struct challenge_frame *frame,
                            const uint8_t challenge[CHALLENGE_BYTES]);

MCTINY_MUST_CHECK enum stream_status mct_consume_challenge(uint8_t challenge[CHALLENGE_BYTES],
                                                           const void *frame, size_t length);

size_t mct_create_claim(struct position_frame *frame, struct stream *stream,
                        const uint8_t challenge[CHALLENGE_BYTES]);

MCTINY_MUST_CHECK enum stream_status mct_consume_claim(uint64_t *resend_from, struct stream *stream,
                                                       const uint8_t challenge[CHALLENGE_BYTES],
                                                       const void *frame, size_t length);

size_t mct_create_grant(struct position_frame *frame, const struct stream *stream,
                        const uint8_t challenge[CHALLENGE_BYTES]);

MCTINY_MUST_CHECK enum stream_status mct_consume_grant(uint64_t *resend_from,
                                                       const struct stream *stream,
                                                       const uint8_t challenge[CHALLENGE_BYTES],
                                                       const void *frame, size_t length);

#endif
