/* The frames of a stream, byte for byte. docs/streams.md defines them. */
#ifndef MCT_STREAM_WIRE_H
#define MCT_STREAM_WIRE_H

#include "core/handshake/tickets.h"

enum {
    STREAM_VERSION = 1,
    /* Of an opening alone. Each direction's first data record is then a service record. */
    STREAM_VERSION_WITH_SERVICE = 2,
    SERVICE_BYTES = 64,
    STREAM_ID_BYTES = 16,
    CHALLENGE_BYTES = 32,
    COUNT_BYTES = 8,
    MAX_RECORD_DATA_BYTES = 65536,
};

enum frame_type {
    FRAME_INVALID,
    FRAME_OPENING,
    FRAME_ACCEPTANCE,
    FRAME_REFUSAL,
    FRAME_REATTACHMENT,
    FRAME_CHALLENGE,
    FRAME_CLAIM,
    FRAME_GRANT,
    FRAME_RECORD,
};

/* What a frame says, or what became of it. The values travel, so they are only ever appended. */
enum stream_status {
    STREAM_OK,
    STREAM_CLOSE,
    STREAM_DRAINING,
    /* A record with this status, or any higher one, is its sender's last. */
    STREAM_FINISHED,
    STREAM_ABORTED,
    STREAM_NOT_AUTHORIZED,
    STREAM_NOT_HYBRID,
    STREAM_CLOSING,
    STREAM_HANDLER_FAILED,
    STREAM_MAX_STREAMS,
    STREAM_MAX_STREAMS_PER_CLIENT,
    STREAM_LOOKUPS_BUSY,
    /* Only these are believed in a refusal, which anyone can forge. */
    STREAM_DAMAGED,
    STREAM_UNKNOWN_VERSION,
    STREAM_UNKNOWN_TICKET,
    STREAM_UNKNOWN_STREAM,
    STREAM_MAX_PENDING_STREAMS,
    STREAM_MAX_BUFFERED_BYTES,
    STREAM_OPENING_TIMEOUT,
    STREAM_KEYS_REPLACED,
    STREAM_DISPLACED,
    /* From here on, no refusal is believed either. */
    STREAM_UNKNOWN_SERVICE,
    STREAM_SERVICE_FORBIDDEN,
    STREAM_SERVICE_UNAVAILABLE,
};

struct frame_header {
    uint8_t type;
    uint8_t body_bytes[3];
};

struct opening_frame {
    struct frame_header header;
    uint8_t version;
    uint8_t public_key[XWING_PUBLIC_KEY_BYTES];
    uint8_t ticket_and_mac[sizeof((struct any_ticket *)0)->bytes + HASH_BYTES];
};

struct verdict {
    uint8_t status;
    uint8_t next_ticket[sizeof((struct any_ticket *)0)->bytes]; /* with STREAM_OK only */
};

struct acceptance_frame {
    struct frame_header header;
    uint8_t ciphertext[XWING_CIPHERTEXT_BYTES];
    uint8_t box[AUTHENTICATOR_BYTES + sizeof(struct verdict)];
};

struct refusal_frame {
    struct frame_header header;
    uint8_t status;
};

struct reattachment_frame {
    struct frame_header header;
    uint8_t version;
    uint8_t id[STREAM_ID_BYTES];
};

struct challenge_frame {
    struct frame_header header;
    uint8_t challenge[CHALLENGE_BYTES];
};

/* A claim, or the grant that answers it. */
struct position_frame {
    struct frame_header header;
    uint8_t attempt[COUNT_BYTES];
    uint8_t received[COUNT_BYTES];
    uint8_t proof[HASH_BYTES];
};

/* The plaintext of a control record. */
struct control {
    uint8_t status;
    uint8_t received[COUNT_BYTES];
    uint8_t consumed[COUNT_BYTES];
};

enum {
    RECORD_OVERHEAD = sizeof(struct frame_header) + SECRETSTREAM_OVERHEAD,
    CONTROL_RECORD_BYTES = RECORD_OVERHEAD + sizeof(struct control),
    /* Of any frame but a record. It leaves a later version room to be told that it is unknown. */
    MAX_HANDSHAKE_FRAME_BYTES = 4096,
};

void mct_write_count(uint8_t bytes[COUNT_BYTES], uint64_t count);
uint64_t mct_read_count(const uint8_t bytes[COUNT_BYTES]);

/* `length` is that of the whole frame, here and below. Returns it. */
size_t mct_write_header(struct frame_header *header, enum frame_type type, size_t length);

/* FRAME_INVALID for an unknown type, or a length beyond the type's limit. */
enum frame_type mct_read_header(size_t *length, const struct frame_header *header);

/* STREAM_OK for a whole frame of this type, from `least` to `most` bytes long. */
MCTINY_MUST_CHECK enum stream_status
mct_check_frame(const void *frame, size_t length, enum frame_type type, size_t least, size_t most);

/* The same for a client's first frame, whose version comes before its length. */
MCTINY_MUST_CHECK enum stream_status mct_check_greeting(const void *frame, size_t length,
                                                        enum frame_type type, size_t least,
                                                        size_t most);

/* The same for a frame that the server may replace with a refusal, whose status it then gives. */
MCTINY_MUST_CHECK enum stream_status
mct_check_answer(const void *frame, size_t length, enum frame_type type, size_t least, size_t most);

/* Whether this is a service record's data: a name in visible ASCII, or none, padded with zeros. */
bool mct_is_service(const uint8_t *data, size_t length);

size_t mct_create_refusal(struct refusal_frame *frame, enum stream_status status);

#endif
