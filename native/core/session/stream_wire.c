#include "core/session/stream_wire.h"

#include "crypto/secrets.h"

_Static_assert(sizeof(struct opening_frame) <= MAX_HANDSHAKE_FRAME_BYTES, "it fits");
_Static_assert(sizeof(struct acceptance_frame) <= MAX_HANDSHAKE_FRAME_BYTES, "it fits");

static void write_integer(uint8_t *bytes, size_t length, uint64_t value)
{
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)(value >> 8 * i);
    }
}

static uint64_t read_integer(const uint8_t *bytes, size_t length)
{
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        value |= (uint64_t)bytes[i] << 8 * i;
    }
    return value;
}

void mct_write_count(uint8_t bytes[COUNT_BYTES], uint64_t count)
{
    write_integer(bytes, COUNT_BYTES, count);
}

uint64_t mct_read_count(const uint8_t bytes[COUNT_BYTES])
{
    return read_integer(bytes, COUNT_BYTES);
}

size_t mct_write_header(struct frame_header *header, enum frame_type type, size_t length)
{
    header->type = (uint8_t)type;
    write_integer(header->body_bytes, sizeof header->body_bytes, length - sizeof *header);
    return length;
}

enum frame_type mct_read_header(size_t *length, const struct frame_header *header)
{
    *length = sizeof *header + (size_t)read_integer(header->body_bytes, sizeof header->body_bytes);
    size_t limit = header->type == FRAME_RECORD ? RECORD_OVERHEAD + MAX_RECORD_DATA_BYTES
                                                : MAX_HANDSHAKE_FRAME_BYTES;
    return header->type <= FRAME_RECORD && *length <= limit ? (enum frame_type)header->type
                                                            : FRAME_INVALID;
}

enum stream_status mct_check_frame(const void *frame, size_t length, enum frame_type type,
                                   size_t least, size_t most)
{
    size_t declared = 0;
    bool sound = length >= least && length <= most && mct_read_header(&declared, frame) == type &&
                 declared == length;
    return sound ? STREAM_OK : STREAM_DAMAGED;
}

enum stream_status mct_check_greeting(const void *frame, size_t length, enum frame_type type,
                                      size_t least, size_t most)
{
    const uint8_t *bytes = frame;
    const size_t version_at = sizeof(struct frame_header);
    const uint8_t latest = type == FRAME_OPENING ? STREAM_VERSION_WITH_SERVICE : STREAM_VERSION;
    if (length > version_at && (bytes[version_at] < STREAM_VERSION || bytes[version_at] > latest)) {
        return STREAM_UNKNOWN_VERSION;
    }
    return mct_check_frame(frame, length, type, least, most);
}

enum stream_status mct_check_answer(const void *frame, size_t length, enum frame_type type,
                                    size_t least, size_t most)
{
    const struct refusal_frame *refusal = frame;
    if (mct_check_frame(frame, length, FRAME_REFUSAL, sizeof *refusal, sizeof *refusal) ==
        STREAM_OK) {
        bool believed = refusal->status > STREAM_DAMAGED && refusal->status <= STREAM_DISPLACED;
        return believed ? (enum stream_status)refusal->status : STREAM_DAMAGED;
    }
    return mct_check_frame(frame, length, type, least, most);
}

bool mct_is_service(const uint8_t *data, size_t length)
{
    if (length != SERVICE_BYTES) {
        return false;
    }
    /* Without branches, so that the time does not show the name's length. */
    unsigned bad = 0;
    unsigned ended = 0;
    for (size_t i = 0; i < SERVICE_BYTES; i++) {
        const unsigned byte = data[i];
        const unsigned is_zero = (byte - 1) >> 8 & 1;
        const unsigned is_invisible = ((byte - '!') | ('~' - byte)) >> 8 & 1;
        bad |= (is_zero ^ 1) & (is_invisible | ended);
        ended |= is_zero;
    }
    /* A bad one aborts the stream, which shows on the wire. */
    DECLASSIFY(&bad, sizeof bad);
    return bad == 0;
}

size_t mct_create_refusal(struct refusal_frame *frame, enum stream_status status)
{
    frame->status = (uint8_t)status;
    return mct_write_header(&frame->header, FRAME_REFUSAL, sizeof *frame);
}
