/* The server's public key, and the mode that follows from it. */
#ifndef MCT_KEY_FILE_H
#define MCT_KEY_FILE_H

#include "client/settings.h"

/* Reads the key and checks it against the pin and the mode, or says what is wrong with it. */
MCTINY_MUST_CHECK bool mct_load_server_key(struct mctiny_server_key *key, enum mctiny_mode *mode,
                                           const struct settings *settings);

#endif
