/* What requests, look-ups and reads have in common at the server. */
#ifndef MCT_RESPONDER_REQUESTS_H
#define MCT_RESPONDER_REQUESTS_H

#include "core/handshake/responder.h"
#include "core/handshake/tickets.h"

/* Secret. */
struct opened_request {
    struct opened_ticket ticket;
    struct request_keys keys;
    struct request_body body;
};

/* MCTINY_ACCEPTED_REQUEST, or else why it is dropped. */
MCTINY_MUST_CHECK enum mctiny_outcome mct_open_request(struct opened_request *opened,
                                                       const struct request_packet *packet,
                                                       const struct turn *turn,
                                                       const struct mctiny_responder *responder);

/* Ratchets the ticket's key, and seals that under the latest cookie key. */
void mct_seal_next_ticket(struct any_ticket *next, struct opened_ticket *ticket,
                          struct mctiny_responder *responder);

#endif
