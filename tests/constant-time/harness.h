/* What the files of this program share. */
#ifndef CONSTANT_TIME_HARNESS_H
#define CONSTANT_TIME_HARNESS_H

#include "core/handshake/tickets.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

_Noreturn void fail(const char *condition);

/* In the control run, branches on the secret. */
void leak(const char *name, const uint8_t *secret);

/* Valid until the next call. */
const uint8_t *secret_seed(void);

void check_stream(struct mctiny_session *session, const struct ticket_keys *keys);
void check_download(struct mctiny_session *session, struct mctiny_responder *responder,
                    const struct mctiny_identity *identity, uint64_t now);
void check_handover(const struct mctiny_identity *identity);

#endif
