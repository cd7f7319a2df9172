#include "binding/binding.h"

#include "store/store.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct size {
    const char *name;
    size_t bytes;
};

static struct size size_of(enum shape shape)
{
    const struct size sizes[SHAPES] = {
        [SHAPE_KEY] = {"key", MCTINY_KEY_BYTES},
        [SHAPE_DATAGRAM] = {"datagram", MCTINY_MAX_DATAGRAM_BYTES},
        [SHAPE_CIPHERTEXT] = {"ciphertext", MCTINY_CIPHERTEXT_BYTES},
        [SHAPE_TICKET] = {"ticket", MCTINY_MAX_TICKET_BYTES},
        [SHAPE_PAYLOAD] = {"payload", MCTINY_MAX_PAYLOAD_BYTES},
        [SHAPE_TEXT] = {"text", TEXT_BYTES},
        [SHAPE_PUBLIC_KEY] = {"publicKey", MCTINY_PUBLIC_KEY_BYTES},
        [SHAPE_SECRET_KEY] = {"secretKey", mctiny_one_time_secret_key_bytes()},
        [SHAPE_WORKSPACE] = {"workspace", mctiny_keygen_workspace_bytes()},
        [SHAPE_SERVER_KEY] = {"serverKey", sizeof(struct mctiny_server_key)},
        [SHAPE_PEER] = {"peer", sizeof(struct mctiny_peer)},
        [SHAPE_CLIENT] = {"client", mctiny_client_bytes()},
        [SHAPE_SESSION] = {"session", mctiny_session_bytes()},
        [SHAPE_NEW_IDENTITY] = {"newIdentity", sizeof(struct mct_new_identity)},
        [SHAPE_KEY_CHECK] = {"keyCheck", sizeof(struct mct_public_key_buffer)},
        [SHAPE_SERVER] = {"server", mct_server_bytes()},
        [SHAPE_REQUEST] = {"request", sizeof(struct mctiny_request)},
    };
    return sizes[shape];
}

void mct_set_results(struct call *call, const double results[CALL_RESULTS])
{
    memcpy(call->results, results, sizeof call->results);
}

void mct_add_text(char *text, const char *format, ...)
{
    size_t used = strnlen(text, TEXT_BYTES - 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, TEXT_BYTES - used, format, arguments);
    va_end(arguments);
}

static void manifest(struct call *call);

static void describe_status(struct call *call)
{
    enum mctiny_status status = (enum mctiny_status)NUMBER(0);
    mct_add_text(BUFFER(0), "%s %s", mctiny_status_name(status), mctiny_status_text(status));
}

static const struct operation *operation_at(uint32_t index)
{
    static const struct operation own[] = {
        OPERATION(manifest, SHAPE_TEXT),
        OPERATION(describe_status, SHAPE_TEXT),
        {0},
    };
    const struct operation *lists[] = {own, MCT_CLIENT_OPERATIONS, MCT_SERVER_OPERATIONS};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        for (const struct operation *operation = lists[i]; operation->name != NULL; operation++) {
            if (index-- == 0) {
                return operation;
            }
        }
    }
    return NULL;
}

static void manifest(struct call *call)
{
    char *text = BUFFER(0);
    mct_add_text(text, "{\"operations\":[");
    for (uint32_t i = 0; operation_at(i) != NULL; i++) {
        mct_add_text(text, "%s\"%s\"", i == 0 ? "" : ",", operation_at(i)->name);
    }
    mct_add_text(text, "],\"sizes\":{");
    for (enum shape shape = SHAPE_KEY; shape < SHAPES; shape++) {
        mct_add_text(text, "\"%s\":%u,", size_of(shape).name, (unsigned)size_of(shape).bytes);
    }
    mct_add_text(text,
                 "\"keyText\":%d,\"label\":%d,\"exportedKey\":%d,\"routes\":%d,\"requests\":%d}}",
                 MCTINY_MAX_KEY_TEXT_BYTES, MCTINY_MAX_LABEL_BYTES, MCTINY_MAX_EXPORT_BYTES,
                 MCTINY_MAX_ROUTES, MCTINY_MAX_REQUESTS);
}

static bool arguments_fit(const struct operation *operation, const struct call *call)
{
    for (size_t i = 0; i < CALL_BUFFERS; i++) {
        enum shape shape = operation->shapes[i];
        if (LENGTH(i) < size_of(shape).bytes ||
            (shape >= SHAPE_WORKSPACE && (uintptr_t)BUFFER(i) % sizeof(uint64_t) != 0)) {
            return false;
        }
    }
    for (size_t i = 0; i < CALL_NUMBERS; i++) {
        if (!(call->numbers[i] >= 0 && call->numbers[i] < 0x1p53)) {
            return false;
        }
    }
    return true;
}

bool mct_invoke(uint32_t index, struct call *call)
{
    const struct operation *operation = operation_at(index);
    if (operation == NULL || !arguments_fit(operation, call)) {
        return false;
    }
    operation->run(call);
    return true;
}
