/* The server's counters and key status, in two formats. Neither holds key material. */
#ifndef MCT_REPORT_H
#define MCT_REPORT_H

#include "platform/text.h"
#include "server/server.h"

/* Prometheus's format has two lines for each identity. */
enum { REPORT_BYTES = 4096, PROMETHEUS_BYTES = REPORT_BYTES + MCT_MAX_IDENTITIES * 2 * 136 };

void mct_report_prometheus(struct mct_text *text, struct mct_server *server);

/* One line. */
void mct_report_json(struct mct_text *text, struct mct_server *server);

#endif
