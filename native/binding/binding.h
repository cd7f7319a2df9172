/*
 * The core as JavaScript sees it: a table of operations on byte buffers and numbers. The addon and
 * the WASM module both expose this one table, so lib/src/engine/core.ts serves either.
 */
#ifndef MCT_BINDING_H
#define MCT_BINDING_H

#include "mctiny.h"

enum { CALL_BUFFERS = 6, CALL_NUMBERS = 4, CALL_RESULTS = 8 };

struct call {
    struct {
        void *bytes;
        size_t length;
    } buffers[CALL_BUFFERS];
    double numbers[CALL_NUMBERS]; /* whole, and not negative */
    double results[CALL_RESULTS];
};

/* What a buffer must be large enough for. JavaScript learns the sizes from the manifest. */
enum shape {
    SHAPE_NONE,
    SHAPE_ANY,
    SHAPE_KEY, /* also a seed or a hash */
    SHAPE_DATAGRAM,
    SHAPE_CIPHERTEXT,
    SHAPE_TICKET,
    SHAPE_PAYLOAD,
    SHAPE_TEXT,
    SHAPE_PUBLIC_KEY,
    SHAPE_SECRET_KEY,
    /* The rest are structs, and must be aligned. */
    SHAPE_WORKSPACE,
    SHAPE_SERVER_KEY,
    SHAPE_PEER,
    SHAPE_CLIENT,
    SHAPE_SESSION,
    SHAPE_NEW_IDENTITY,
    SHAPE_KEY_CHECK,
    SHAPE_SERVER,
    SHAPE_REQUEST,
    SHAPES,
};

enum { TEXT_BYTES = 8192 };

struct operation {
    const char *name; /* NULL ends a list */
    void (*run)(struct call *call);
    enum shape shapes[CALL_BUFFERS];
};

#define OPERATION(function, ...)                                                                   \
    {                                                                                              \
#function, function,                                                                       \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* Inside an operation: its arguments, and the numbers that it returns. */
#define BUFFER(i) (call->buffers[i].bytes)
#define LENGTH(i) (call->buffers[i].length)
#define NUMBER(i) ((uint64_t)call->numbers[i])
#define RESULTS(...) mct_set_results(call, (const double[CALL_RESULTS]){__VA_ARGS__})

void mct_set_results(struct call *call, const double results[CALL_RESULTS]);

/* Appends to a SHAPE_TEXT buffer, which stays terminated. */
__attribute__((format(printf, 2, 3))) void mct_add_text(char *text, const char *format, ...);

size_t mct_server_bytes(void);

extern const struct operation MCT_CLIENT_OPERATIONS[];
extern const struct operation MCT_SERVER_OPERATIONS[];

/*
 * False, with nothing run, if the operation is unknown or an argument does not fit. Operation 0
 * writes the manifest: the operations' names and the sizes, as JSON.
 */
MCTINY_MUST_CHECK bool mct_invoke(uint32_t index, struct call *call);

#endif
