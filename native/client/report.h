/* What mctiny-client says about its progress and its failures. */
#ifndef MCT_CLIENT_REPORT_H
#define MCT_CLIENT_REPORT_H

#include "client/driver.h"

/* A bar on the terminal. */
void mct_draw_progress(const struct attempt *attempt);
void mct_erase_progress(void);

/* Returns true for MCT_CLIENT_DONE, and otherwise prints why not. */
bool mct_explain_result(enum mct_client_result result, const struct attempt *attempt,
                        const char *server);

#endif
