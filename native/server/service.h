/*
 * A server inside another program, which handles its requests: serve(). The two talk through
 * mailboxes. Natively it runs on threads of its own, so a busy program delays neither exchanges nor
 * the erasure of keys. In WASM a Node worker turns its loop, and brings the datagrams on channels.
 */
#ifndef MCT_SERVICE_H
#define MCT_SERVICE_H

#include "server/loop.h"
#include "server/mailbox.h"

/* With more, a client would wait idle for the first answer of its window. */
enum { MCT_ANSWERS_PER_BURST = 16 };

struct mct_service_settings {
    char directory[MCT_PATH_BYTES]; /* empty if the identities are supplied */
    char host[64];                  /* an IP address; empty for no socket */
    uint16_t port;
    bool shares_port;
    bool has_channels;          /* the program brings datagrams of its own */
    char store[MCT_PATH_BYTES]; /* empty for no files */
    uint64_t max_file_rate;
    bool authorises_files; /* each look-up and read waits among the requests for its answer */
    struct mct_key_settings keys;
};

/* How a service's threads reach its program. */
struct mct_waker {
    void (*wake)(void *context);   /* on any thread: there is news */
    void (*let_go)(void *context); /* the service has closed, and wakes it no more */
    void *context;
};

/* Secret. */
struct mct_waiting_request {
    union {
        struct mctiny_request request;
        struct file_request file_request;
    };
    bool is_for_files;
    struct mct_origin origin;
};

struct mct_note {
    enum mct_note_kind kind;
    char message[MCT_NOTE_BYTES];
};

/* service.ts has the same order. */
enum mct_service_phase { MCT_SERVICE_STARTING, MCT_SERVICE_RUNNING, MCT_SERVICE_ENDED };

/* While its threads are starting, use only `phase`, `woken`, `notes` and `server.stopping`. */
struct mct_service {
    struct mct_service_settings settings;
    struct mct_server server;
    struct mct_mailbox notes;    /* of struct mct_note */
    struct mct_mailbox requests; /* of struct mct_waiting_request */
    struct mct_mailbox queries;  /* of struct mct_packet, from the program's channels */
    struct mct_mailbox replies;  /* the same, to them */

    /* Either the program turns this loop, */
    struct mct_loop *turned_loop;
    /* or the service has threads. */
    struct mct_waker waker;
    struct mct_thread keeper;
    _Atomic enum mct_service_phase phase;
    atomic_bool has_news;
    atomic_bool woken; /* the program clears it before it looks in the mailboxes */
    mct_socket socket;
    struct mct_address_text address;

    /* Only the program's thread uses these. */
    struct mct_packet answers[MCT_ANSWERS_PER_BURST];
    size_t answer_count;
    bool offload;
    uint64_t lost; /* datagrams, on their way from the program */
};

/* NULL for want of memory. Any later failure is a note. Next, either open it or run it. */
struct mct_service *mct_new_service(const struct mct_service_settings *settings);

/* Reads the identities, and adds the loop that the program turns. */
MCTINY_MUST_CHECK bool mct_open_service(struct mct_service *service);

/* Starts the threads. False, with `waker` unused, for want of memory. */
MCTINY_MUST_CHECK bool mct_run_service(struct mct_service *service, struct mct_waker waker);

/* Wipes the request. Its reply waits in `replies`, or else for mct_send_answers().
 * To a look-up or a read, the answer only says whether the client is admitted. */
void mct_answer(struct mct_service *service, struct mct_waiting_request *waiting,
                enum mctiny_status status, const uint8_t *payload, size_t length);
void mct_send_answers(struct mct_service *service);

/* Erases and frees it, unless it is NULL. To spare a wait, set `server.stopping` and let it end. */
void mct_close_service(struct mct_service *service);

#endif
