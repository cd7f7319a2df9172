/* mctiny-server --files. */
#ifndef MCT_SERVER_STORE_H
#define MCT_SERVER_STORE_H

#include "server/server.h"
#include "settings.h"

/*
 * Confines the process to its two folders, and starts serving the store's files through `socket`.
 * Call it before any other thread starts, and once no name is left to resolve.
 */
MCTINY_MUST_CHECK bool mct_serve_store(struct mct_server *server, const struct settings *settings,
                                       mct_socket socket);

#endif
