/* A stream's records, and the counts that acknowledge them and control their flow. */
#include "core/session/stream.h"

#include "crypto/secrets.h"

#include <string.h>

enum {
    /* As OpenSSH's: 40 MB/s at a round trip of 50 ms. */
    WINDOW = 2 * 1024 * 1024,
    ACKNOWLEDGE_EVERY = WINDOW / 8,
    /* About what a queued record takes beyond its data, so that tiny ones cannot fill memory. */
    RECORD_COST = 256,
    REKEY_EVERY_US = 60 * 1000 * 1000,
};

enum { TAG_CONTROL = 1 };

static uint64_t cost_of(size_t data_length)
{
    return (uint64_t)data_length + RECORD_COST;
}

static bool carries_data(const struct flow *direction)
{
    return direction->open && direction->closed_at == 0;
}

static bool may_close(const struct flow *direction)
{
    return carries_data(direction) && !direction->awaits_service;
}

/* Whether `data` may come next. If so, the direction has had its service record. */
static bool passes_service(struct flow *direction, const uint8_t *data, size_t length)
{
    direction->awaits_service = direction->awaits_service && !mct_is_service(data, length);
    return !direction->awaits_service;
}

static bool close_is_acknowledged(const struct flow *direction)
{
    return direction->closed_at != 0 && direction->acknowledged >= direction->closed_at;
}

static bool is_settled(const struct stream *stream)
{
    return stream->in.closed_at != 0 && close_is_acknowledged(&stream->out);
}

static void note_status(struct flow *direction, enum stream_status status)
{
    if (status == STREAM_CLOSE) {
        direction->closed_at = direction->bytes;
    } else if (status >= STREAM_FINISHED) {
        direction->open = false;
        WIPE(direction->cipher);
    }
}

bool mct_stream_may_send(const struct stream *stream)
{
    const struct flow *out = &stream->out;
    /* The second bound stops a peer that takes data, but would have us keep it all. */
    return carries_data(out) &&
           out->cost - out->consumed + cost_of(MAX_RECORD_DATA_BYTES) <= WINDOW &&
           out->bytes - out->acknowledged < WINDOW;
}

bool mct_stream_control_due(enum stream_status *status, const struct stream *stream)
{
    const struct flow *in = &stream->in;
    *status = is_settled(stream) ? STREAM_FINISHED : STREAM_OK;
    return stream->out.open && (is_settled(stream) || in->closed_at > in->acknowledged ||
                                in->bytes - in->acknowledged >= ACKNOWLEDGE_EVERY ||
                                stream->taken - in->consumed >= ACKNOWLEDGE_EVERY);
}

static size_t seal_record(uint8_t *frame, struct stream *stream, const void *plaintext,
                          size_t length, uint8_t tag, uint64_t now)
{
    if (now - stream->rekeyed_at >= REKEY_EVERY_US) {
        stream->rekeyed_at = now;
        tag |= SECRETSTREAM_TAG_REKEY;
    }
    struct frame_header *header = (struct frame_header *)frame;
    stream->out.bytes += mct_write_header(header, FRAME_RECORD, RECORD_OVERHEAD + length);
    mct_secretstream_push(frame + sizeof *header, &stream->out.cipher, plaintext, length, tag,
                          (struct span){header, sizeof *header});
    mct_wipe_stack();
    return RECORD_OVERHEAD + length;
}

size_t mct_create_data_record(uint8_t *frame, struct stream *stream, const uint8_t *data,
                              size_t length, uint64_t now)
{
    if (!mct_stream_may_send(stream) || length == 0 || length > MAX_RECORD_DATA_BYTES ||
        !passes_service(&stream->out, data, length)) {
        return 0;
    }
    stream->out.cost += cost_of(length);
    return seal_record(frame, stream, data, length, 0, now);
}

size_t mct_create_control_record(uint8_t frame[CONTROL_RECORD_BYTES], struct stream *stream,
                                 enum stream_status status, uint64_t now)
{
    if (!stream->out.open || (status == STREAM_CLOSE && !may_close(&stream->out)) ||
        (status == STREAM_FINISHED && !is_settled(stream))) {
        return 0;
    }
    struct control control = {.status = (uint8_t)status};
    stream->in.acknowledged = stream->in.bytes;
    stream->in.consumed = stream->taken;
    mct_write_count(control.received, stream->in.acknowledged);
    mct_write_count(control.consumed, stream->in.consumed);
    size_t length = seal_record(frame, stream, &control, sizeof control, TAG_CONTROL, now);
    note_status(&stream->out, status);
    return length;
}

static enum stream_status accept_data(struct flow *in, const uint8_t *data, size_t length)
{
    if (!carries_data(in) || in->cost - in->consumed + cost_of(length) > WINDOW ||
        !passes_service(in, data, length)) {
        return STREAM_DAMAGED;
    }
    in->cost += cost_of(length);
    return STREAM_OK;
}

static enum stream_status accept_control(struct stream *stream, const uint8_t *plaintext,
                                         size_t length)
{
    struct control control;
    if (length != sizeof control) {
        return STREAM_DAMAGED;
    }
    memcpy(&control, plaintext, sizeof control);
    /* These decide when records are sent, which shows on the wire. */
    DECLASSIFY(&control, sizeof control);
    struct flow *out = &stream->out;
    enum stream_status status = (enum stream_status)control.status;
    uint64_t received = mct_read_count(control.received);
    uint64_t consumed = mct_read_count(control.consumed);
    if (received < out->acknowledged || received > out->bytes || consumed < out->consumed ||
        consumed > out->cost || (status == STREAM_CLOSE && !may_close(&stream->in))) {
        return STREAM_DAMAGED;
    }
    out->acknowledged = received;
    out->consumed = consumed;
    /* Otherwise a peer could end the stream cleanly without a close. */
    return status == STREAM_FINISHED && !is_settled(stream) ? STREAM_DAMAGED : status;
}

enum stream_status mct_consume_record(uint8_t *data, size_t *data_length, struct stream *stream,
                                      const void *frame, size_t length)
{
    const struct frame_header *header = frame;
    const size_t plaintext_length = length - RECORD_OVERHEAD;
    struct flow *in = &stream->in;
    enum stream_status status = STREAM_DAMAGED;
    uint8_t tag = 0;
    /* Control records are outside the window, so a peer that never acknowledges is cut off. */
    if (in->open && stream->out.bytes - stream->out.acknowledged < 2 * (uint64_t)WINDOW &&
        mct_check_frame(frame, length, FRAME_RECORD, RECORD_OVERHEAD + 1, SIZE_MAX) == STREAM_OK &&
        mct_secretstream_pull(data, &tag, &in->cipher, (const uint8_t *)(header + 1),
                              plaintext_length, (struct span){header, sizeof *header})) {
        in->bytes += length;
        status = tag & TAG_CONTROL ? accept_control(stream, data, plaintext_length)
                                   : accept_data(in, data, plaintext_length);
    }
    *data_length = status == STREAM_OK && !(tag & TAG_CONTROL) ? plaintext_length : 0;
    note_status(in, status);
    mct_wipe_stack();
    return status;
}

void mct_stream_take(struct stream *stream, size_t data_length)
{
    if (cost_of(data_length) <= stream->in.cost - stream->taken) {
        stream->taken += cost_of(data_length);
    }
}
