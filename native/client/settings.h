/* mctiny-client's command line. */
#ifndef MCT_CLIENT_SETTINGS_H
#define MCT_CLIENT_SETTINGS_H

#include "mctiny.h"

struct destination {
    const char *host;
    uint16_t port;
};

struct settings {
    const char *key_path;
    const char *client_key_path; /* NULL for none */
    struct destination destinations[MCTINY_MAX_ROUTES];
    uint32_t destination_count;
    enum mctiny_mode mode;
    bool pinned;
    uint8_t fingerprint[MCTINY_HASH_BYTES];
    double timeout_seconds;
    const char *request; /* NULL for none */
    const char *path;    /* of a file to get; NULL for none */
    bool json;
    bool print_key;
};

/* Exits on bad usage. */
struct settings mct_read_client_settings(int argc, char **argv);

const char *mct_mode_name(enum mctiny_mode mode);

#endif
