#include "mctiny.h"

#define STATUS(name, text) [MCTINY_##name] = {#name, text}

static const struct description {
    const char *name;
    const char *text;
} STATUSES[] = {
    STATUS(OK, "no error"),
    STATUS(BAD_ARGUMENT, "an argument is out of range"),
    STATUS(INIT_FAILED, "libsodium could not start"),
    STATUS(KEY_EMPTY, "it is empty, not a public key"),
    STATUS(KEY_TRUNCATED, "it is too short for a public key, so it may have been cut short"),
    STATUS(KEY_TOO_LONG, "it is too long for a public key"),
    STATUS(KEY_IS_SECRET, "it is a secret key, not a public key"),
    STATUS(KEY_IS_HTML, "it is an HTML page, not a public key"),
    STATUS(KEY_DAMAGED, "it is not a McTiny public key, or it is damaged"),
    STATUS(KEY_UNKNOWN_VERSION, "the key was made by a later version of mctiny"),
    STATUS(KEY_NOT_HYBRID, "the server key has only a McEliece part, so hybrid mode cannot use it"),
    STATUS(SECRET_KEY_DAMAGED, "it is not a whole secret key: it is cut short or damaged"),
    STATUS(BAD_FINGERPRINT, "a fingerprint is 64 hexadecimal digits"),
    STATUS(CONFIRMATION_FAILED, "the server did not prove that it holds the hybrid keys"),
    STATUS(TICKET_MALFORMED, "it is not a McTiny ticket: its length or type is wrong"),
    STATUS(TICKET_INVALID, "the ticket has expired, was altered, or comes from another server"),
    STATUS(TICKET_NOT_HYBRID, "the ticket is from McEliece mode, and hybrid mode is required"),
    STATUS(PAYLOAD_TOO_LARGE, "the request is too large for one packet"),
    STATUS(TOO_MANY_REQUESTS, "too many requests are in flight"),
    STATUS(HANDLER_FAILED, "the server's request handler failed"),
    STATUS(REPLY_TOO_LARGE, "the server's request handler answered more than fits in one packet"),
    STATUS(OUTCOME_UNKNOWN, "the server ran the request, but its answer was lost"),
    STATUS(NOT_AUTHORIZED, "the server does not admit this client"),
    STATUS(FILE_NOT_FOUND, "the server has no such file"),
    STATUS(FILE_GONE, "the server no longer has this version of the file"),
    STATUS(FILE_DAMAGED, "the server's copy of the file is damaged, or cannot be read"),
    STATUS(FILE_NO_STORE, "the server was started without files"),
    STATUS(CLIENT_KEY_EMPTY, "it is empty, not a client key"),
    STATUS(CLIENT_KEY_IS_FINGERPRINT, "it is a fingerprint, not the secret client key"),
    STATUS(CLIENT_KEY_UNRECOGNIZED,
           "it is not a client key, which begins with mctiny-client-secret-"),
    STATUS(CLIENT_KEY_UNKNOWN_VERSION, "the client key was made by a later version of mctiny"),
    STATUS(CLIENT_KEY_TRUNCATED, "the client key is cut short"),
    STATUS(CLIENT_KEY_DAMAGED, "the client key has a wrong character, or something follows it"),
    STATUS(KEY_READ_AS_TEXT, "it is damaged: its raw bytes were read as text on the way, so pass "
                             "them as bytes, or in base64"),
    STATUS(KEY_WRONG_ENCODING, "it is in hex, or in base64 twice over, so decode it once"),
    STATUS(KEY_TEXT_CHANGED, "its text is damaged: characters were added, lost or replaced, as by "
                             "a name in front, a mask of ***, or a space for each +"),
};

static const struct description *describe(enum mctiny_status status)
{
    static const struct description unknown = {"UNKNOWN", "unknown error"};
    bool known = (size_t)status < sizeof STATUSES / sizeof STATUSES[0] && STATUSES[status].name;
    return known ? &STATUSES[status] : &unknown;
}

const char *mctiny_status_name(enum mctiny_status status)
{
    return describe(status)->name;
}

const char *mctiny_status_text(enum mctiny_status status)
{
    return describe(status)->text;
}
