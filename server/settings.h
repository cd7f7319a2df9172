/* mctiny-server's command line. */
#ifndef MCT_SERVER_SETTINGS_H
#define MCT_SERVER_SETTINGS_H

#include "mctiny.h"

struct endpoint {
    char host[256]; /* empty for none */
    uint16_t port;
};

struct settings {
    const char *directory;
    struct endpoint service;
    struct endpoint metrics;
    const char *store;      /* NULL for no files */
    uint32_t max_file_rate; /* in bytes a second; 0 for no cap */
    uint32_t workers;
    uint32_t status_interval_ms; /* 0 for none */
    bool check;
    bool require_hybrid;
    bool no_offload;
    bool exit_with_stdin;
    bool json;
};

/* Exits on bad usage. */
struct settings mct_read_server_settings(int argc, char **argv);

#endif
