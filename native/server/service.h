/*
 * A server inside another program, which handles its requests: serve() on the native engine. It
 * runs on threads of its own, so a busy program delays neither exchanges nor the erasure of keys.
 * The two talk through mailboxes, and `wake` tells the program to look in them.
 */
#ifndef MCT_SERVICE_H
#define MCT_SERVICE_H

#include "server/mailbox.h"
#include "server/server.h"

struct mct_service_settings {
    char directory[MCT_PATH_BYTES]; /* empty if the identities are supplied */
    char host[64];                  /* an IP address; empty for no socket */
    uint16_t port;
    bool shares_port;
    bool has_channels; /* the program brings datagrams of its own */
    struct mct_key_settings keys;
    void (*wake)(void *context); /* called on any thread */
    void *context;
};

/* Secret. */
struct mct_waiting_request {
    struct mct_origin origin;
    struct mctiny_request request;
};

struct mct_note {
    uint8_t kind; /* enum mct_note_kind */
    char message[MCT_NOTE_BYTES];
};

/* lib/src/server/native-backend.ts has the same order. */
enum mct_service_phase { MCT_SERVICE_STARTING, MCT_SERVICE_RUNNING, MCT_SERVICE_ENDED };

/* Until it is running, use only `phase`, `notes` and `server.stopping`. */
struct mct_service {
    struct mct_service_settings settings;
    struct mct_server server;
    struct mct_thread keeper;
    mct_socket socket;
    struct mct_address address;
    _Atomic enum mct_service_phase phase;
    bool offload; /* for what the program itself sends */
    atomic_bool has_news;

    struct mct_mailbox notes;    /* of struct mct_note */
    struct mct_mailbox requests; /* of struct mct_waiting_request */
    struct mct_mailbox queries;  /* of struct mct_packet, from the program's channels */
    struct mct_mailbox replies;  /* the same, to them */
};

/* NULL for want of memory. Any other failure is a note, after which the service has ended. */
struct mct_service *mct_start_service(const struct mct_service_settings *settings);

/* Erases and frees it. To spare the wait, first set `server.stopping` and let it end. */
void mct_close_service(struct mct_service *service);

#endif
