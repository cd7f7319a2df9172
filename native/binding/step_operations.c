/* The steps of an exchange, for display. Each takes a step, a mode, and whether a client has a key.
 */
#include "binding/binding.h"

static bool describe(struct mctiny_step_info *info, const struct call *call)
{
    uint32_t step = (uint32_t)NUMBER(0);
    return NUMBER(2) != 0 ? mctiny_describe_client_key_step(info, step)
                          : mctiny_describe_step(info, step, (enum mctiny_mode)NUMBER(1));
}

/* What differs between steps of one kind. The first result is false past the last step. */
OPERATION(locate_step, SHAPE_ANY)
{
    struct mctiny_step_info info;
    if (describe(&info, call)) {
        RESULTS(true, info.index, info.query_tag[0], info.query_tag[1], info.reply_tag[0],
                info.reply_tag[1]);
    }
}

static void add_packet(char *text, const char *name, uint32_t bytes,
                       const struct mctiny_field *fields)
{
    mct_add_text(text, ",\"%s\":{\"bytes\":%u,\"fields\":[", name, bytes);
    for (const struct mctiny_field *field = fields; field->name != NULL; field++) {
        mct_add_text(text, "%s{\"name\":\"%s\",\"bytes\":%u,\"encrypted\":%s}",
                     field == fields ? "" : ",", field->name, field->bytes,
                     field->encrypted ? "true" : "false");
    }
    mct_add_text(text, "]}");
}

/* What they share, as JSON. */
OPERATION(describe_kind, SHAPE_TEXT)
{
    char *text = BUFFER(0);
    struct mctiny_step_info info;
    if (describe(&info, call)) {
        mct_add_text(text, "{\"kind\":\"%s\",\"phase\":%u", info.kind, info.phase);
        add_packet(text, "query", info.query_bytes, info.query_fields);
        add_packet(text, "reply", info.reply_bytes, info.reply_fields);
        mct_add_text(text, "}");
    }
}
