/* What mctiny-client says about its progress and its failures. */
#ifndef MCT_CLIENT_REPORT_H
#define MCT_CLIENT_REPORT_H

#include "client/driver.h"

/* A bar on the terminal. */
void mct_draw_progress(const struct attempt *attempt);
void mct_erase_progress(void);

/* Prints the likeliest cause, and returns false. */
bool mct_explain_timeout(const struct attempt *attempt);

#endif
