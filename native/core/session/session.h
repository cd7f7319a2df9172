/* A finished exchange. client.c fills it in; session.c sends requests from it. */
#ifndef MCT_SESSION_H
#define MCT_SESSION_H

#include "core/handshake/derive.h"
#include "core/random.h"
#include "core/recovery/flight.h"

/* A request keeps its packet and its answer's key, so it needs no old request key. */
struct pending_request {
    bool active;
    bool is_ping;
    uint64_t generation; /* of the request key that it was made with */
    uint8_t answer_key[KEY_BYTES];
    struct request_packet packet;
};

/* The ping is a request that goes beside the flight: it measures nothing and waits for nothing. */
struct ping {
    struct pending_request request;
    bool due;
    uint32_t unanswered; /* since any answer */
};

struct mctiny_session {
    struct session_keys keys; /* `request_key` ratchets; the rest never changes */
    struct any_ticket ticket;
    struct any_ticket request_ticket;
    uint8_t saving_key[KEY_BYTES]; /* seals a saved copy */
    bool replayable;               /* whether a ping's answer has said so */
    uint64_t generation;
    struct random random;
    uint64_t answers;
    struct ping ping;
    struct flight flight;
    struct slot slots[MCTINY_MAX_REQUESTS];
    struct pending_request requests[MCTINY_MAX_REQUESTS];
};

/* A request, a look-up or a read. All but the first `used` bytes of its body are zeros. */
void mct_seal_request(struct request_packet *packet, uint8_t answer_key[KEY_BYTES],
                      struct mctiny_session *session, enum step_kind kind,
                      const struct request_body *body, size_t used);

/* From an answer, or a stream's acceptance, to what was sent with the key of `generation`. */
void mct_take_next_ticket(struct mctiny_session *session, uint64_t generation,
                          const uint8_t *ticket);

#endif
