/* mctiny-client --get. */
#ifndef MCT_CLIENT_DOWNLOAD_H
#define MCT_CLIENT_DOWNLOAD_H

#include "client/driver.h"

/* Writes the file to standard output, or says why not. It replaces a session that has died. */
MCTINY_MUST_CHECK bool mct_get_file(struct mctiny_session *session, struct attempt *attempt,
                                    const struct mctiny_server_key *server_key, const char *path);

#endif
