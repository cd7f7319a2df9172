/* What serving and --check have in common: the keys that a server may start on. */
#ifndef MCT_OPENING_H
#define MCT_OPENING_H

#include "server/server.h"
#include "settings.h"

/* As mct_open_server(), for a server that echoes requests and has its say on standard error. */
MCTINY_MUST_CHECK bool mct_open_echo_server(struct mct_server *server,
                                            const struct settings *settings);

#endif
