#include "opening.h"

#include "platform/command.h"

static void print_note(void *unused, enum mct_note_kind kind, const char *message)
{
    (void)unused;
    if (kind == MCT_NOTE_RECOVERY || kind == MCT_NOTE_WARNING || kind == MCT_NOTE_STORE_WARNING) {
        mct_note("%s%s", kind == MCT_NOTE_RECOVERY ? "" : "warning: ", message);
    } else {
        mct_fail("%s", message);
    }
}

static bool echo(void *unused, struct mctiny_request *request, struct mct_packet *packet)
{
    (void)unused;
    packet->length = (uint32_t)mctiny_answer_request(packet->bytes, request, MCTINY_OK,
                                                     request->payload, request->length);
    return true;
}

bool mct_open_echo_server(struct mct_server *server, const struct settings *settings)
{
    const struct mct_key_settings keys = {
        .directory = settings->directory,
        .require_hybrid = settings->require_hybrid,
        .notes = {.hear = print_note},
    };
    return mct_open_server(server, &keys, &(const struct mct_request_handler){.take = echo}) &&
           (!settings->store || mct_check_store(settings->store, &keys.notes)) &&
           (!settings->require_hybrid || mct_has_hybrid_identity(&server->keys) ||
            mct_fail("%s: no identity is hybrid, so --require-hybrid would turn every client "
                     "away; add one with mctiny-master --add",
                     settings->directory));
}
