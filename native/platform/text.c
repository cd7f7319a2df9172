#include "platform/text.h"

#include <stdbool.h>
#include <stdio.h>

#include "crypto/hex.h"

void mct_append_list(struct mct_text *text, const char *format, va_list arguments)
{
    const size_t room = text->capacity - text->length;
    const int wanted = vsnprintf(text->bytes + text->length, room, format, arguments);
    if (wanted > 0) {
        text->length += (size_t)wanted < room ? (size_t)wanted : room - 1;
    }
}

void mct_append(struct mct_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mct_append_list(text, format, arguments);
    va_end(arguments);
}

void mct_append_hex(struct mct_text *text, const uint8_t *bytes, size_t length)
{
    if (2 * length < text->capacity - text->length) {
        mct_to_hex(text->bytes + text->length, bytes, length);
        text->length += 2 * length;
    }
}

/* The length of the well-formed UTF-8 sequence that starts here, or 0. */
static size_t sequence_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) {
        return 1;
    }
    const size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available) {
        return 0;
    }
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return code >= smallest[length] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? length : 0;
}

/* Of a well-formed sequence: U+0000 to U+001F, and U+007F to U+009F. */
static bool is_control(const uint8_t *sequence)
{
    return sequence[0] < 0x20 || sequence[0] == 0x7f || (sequence[0] == 0xc2 && sequence[1] < 0xa0);
}

void mct_append_json(struct mct_text *text, const void *bytes, size_t length)
{
    const uint8_t *end = (const uint8_t *)bytes + length;
    mct_append(text, "\"");
    for (const uint8_t *at = bytes; at < end;) {
        const size_t sequence = sequence_length(at, (size_t)(end - at));
        if (sequence == 0 || is_control(at)) {
            mct_append(text, "\\u%04x", sequence == 0 ? 0xfffd : at[sequence - 1]);
        } else {
            mct_append(text, "%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", (int)sequence,
                       (const char *)at);
        }
        at += sequence == 0 ? 1 : sequence;
    }
    mct_append(text, "\"");
}

void mct_append_printable(struct mct_text *text, const void *bytes, size_t length)
{
    const uint8_t *end = (const uint8_t *)bytes + length;
    for (const uint8_t *at = bytes; at < end;) {
        const size_t sequence = sequence_length(at, (size_t)(end - at));
        if (sequence == 0 || (is_control(at) && *at != '\n' && *at != '\t')) {
            mct_append(text, "?");
        } else {
            mct_append(text, "%.*s", (int)sequence, (const char *)at);
        }
        at += sequence == 0 ? 1 : sequence;
    }
}
