/*
 * The core as JavaScript sees it: a table of operations on byte buffers and numbers. The addon and
 * the WASM module both expose this one table, so lib/src/engine/core.ts serves either.
 *
 * Each subject has a file here, and a class in lib/src/engine with a method for each operation.
 */
#ifndef MCT_BINDING_H
#define MCT_BINDING_H

#include "server/server.h"

enum { CALL_BUFFERS = 8, CALL_NUMBERS = 6, CALL_RESULTS = 8 };

struct call {
    struct {
        void *bytes;
        size_t length;
    } buffers[CALL_BUFFERS];
    double numbers[CALL_NUMBERS]; /* whole, and not negative */
    double results[CALL_RESULTS];
};

/* What a buffer must be large enough for. JavaScript learns each size, by name, from the manifest.
 */
struct shape {
    const char *name;
    size_t bytes;
    size_t (*measure)(void); /* in place of `bytes`, where only a function knows them */
    bool is_struct;          /* and so must be aligned */
};

#define SHAPE_BYTES(name, bytes) (&(const struct shape){name, bytes, NULL, false})
#define SHAPE_STRUCT(name, type) (&(const struct shape){name, sizeof(type), NULL, true})
#define SHAPE_OPAQUE(name, measure) (&(const struct shape){name, 0, measure, true})

enum { TEXT_BYTES = 8192 };

/* The shapes that several subjects use. */
#define SHAPE_ANY NULL
#define SHAPE_KEY SHAPE_BYTES("key", MCTINY_KEY_BYTES) /* also a seed or a hash */
#define SHAPE_TEXT SHAPE_BYTES("text", TEXT_BYTES)
#define SHAPE_DATAGRAM SHAPE_BYTES("datagram", MCTINY_MAX_DATAGRAM_BYTES)
#define SHAPE_CIPHERTEXT SHAPE_BYTES("ciphertext", MCTINY_CIPHERTEXT_BYTES)
#define SHAPE_TICKET SHAPE_BYTES("ticket", MCTINY_CLIENT_TICKET_BYTES)
#define SHAPE_PAYLOAD SHAPE_BYTES("payload", MCTINY_MAX_PAYLOAD_BYTES)
#define SHAPE_PUBLIC_KEY SHAPE_BYTES("publicKey", MCTINY_PUBLIC_KEY_BYTES)
#define SHAPE_SERVER_KEY SHAPE_STRUCT("serverKey", struct mctiny_server_key)
#define SHAPE_CLIENT_KEY SHAPE_STRUCT("clientKey", struct mctiny_client_key)
#define SHAPE_PEER SHAPE_STRUCT("peer", struct mctiny_peer)
#define SHAPE_IDENTITY SHAPE_BYTES("identity", sizeof(struct mctiny_identity))
#define SHAPE_SCHEDULE SHAPE_STRUCT("schedule", struct mct_schedule)
#define SHAPE_KEY_VIEW SHAPE_STRUCT("keyView", struct mct_key_view) /* it begins with the ring */
#define SHAPE_WORKSPACE SHAPE_OPAQUE("workspace", mctiny_keygen_workspace_bytes)
#define SHAPE_CLIENT SHAPE_OPAQUE("client", mctiny_client_bytes)
#define SHAPE_SESSION SHAPE_OPAQUE("session", mctiny_session_bytes)

_Static_assert(_Alignof(struct mctiny_identity) == 1, "identities come in arrays of an odd size");

/* A service's memory is C's, since its threads must never outlive it. */
struct service_handle {
    struct mct_service *service;
};

struct operation {
    const char *name;
    void (*run)(struct call *call);
    const struct shape *shapes[CALL_BUFFERS];
};

void mct_add_operation(const struct operation *operation);
void mct_add_limit(const char *name, size_t value);

/* Heads an operation's body, with the shapes of its buffers. It joins the table as the module
 * loads. */
#define OPERATION(function, ...)                                                                   \
    static void function(struct call *call);                                                       \
    static const struct operation function##_entry = {#function, function, {__VA_ARGS__}};         \
    __attribute__((constructor)) static void add_##function(void)                                  \
    {                                                                                              \
        mct_add_operation(&function##_entry);                                                      \
    }                                                                                              \
    static void function(struct call *call)

/* A constant that JavaScript needs, and that is the size of no buffer. */
#define LIMIT(name, value)                                                                         \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        mct_add_limit(#name, value);                                                               \
    }                                                                                              \
    _Static_assert((value) > 0, #name)

/* Inside an operation: its arguments, and the numbers that it returns. */
#define BUFFER(i) (call->buffers[i].bytes)
#define LENGTH(i) (call->buffers[i].length)
#define NUMBER(i) ((uint64_t)call->numbers[i])
#define RESULTS(...) mct_set_results(call, (const double[CALL_RESULTS]){__VA_ARGS__})

void mct_set_results(struct call *call, const double results[CALL_RESULTS]);

/* Appends to a SHAPE_TEXT buffer, which stays terminated. */
__attribute__((format(printf, 2, 3))) void mct_add_text(char *text, const char *format, ...);

/* A deadline as a result: MCTINY_NEVER is infinity. */
double mct_as_time(uint64_t deadline);

/*
 * False, with nothing run, if the operation is unknown or an argument does not fit. Operation 0
 * writes the manifest: the operations' names and the sizes, as JSON.
 */
MCTINY_MUST_CHECK bool mct_invoke(uint32_t index, struct call *call);

#endif
