#include "core/handshake/wire.h"

#include <string.h>

/*
 * Step i of a kind has the tag (2 * (first_row + i / columns) + direction, first_column + i %
 * columns), so no two steps, and no two directions, share a nonce.
 */
struct layout {
    uint8_t first_row;
    uint8_t first_column;
    uint8_t columns;
    uint16_t count;
    uint16_t first_number;
    uint16_t bytes[2];
};

/* The build fails, on an array of negative size, if a packet is too large or would amplify. */
#define ASSERT_ZERO(condition) (sizeof(char[(condition) ? 1 : -1]) - 1)
#define PACKETS(query, reply)                                                                      \
    {                                                                                              \
        (query) + ASSERT_ZERO((query) <= MCTINY_MAX_DATAGRAM_BYTES),                               \
            (reply) + ASSERT_ZERO((reply) <= (query))                                              \
    }
#define PAYLOADS(query, reply) PACKETS(QUERY_OVERHEAD + (query), REPLY_OVERHEAD + (reply))

static const struct layout LAYOUTS[] = {
    [STEP_HELLO] = {0, 0, 1, 1, HELLO_NUMBER,
                    PACKETS(sizeof(struct hello), REPLY_OVERHEAD + SESSION_COOKIE_BYTES)},
    [STEP_BLOCK] = {0, 64, BLOCKS_PER_BAND, BLOCKS, FIRST_BLOCK_NUMBER,
                    PAYLOADS(BLOCK_BYTES, sizeof(struct block_reply))},
    [STEP_PIECE] = {0, 96, 1, PIECES, FIRST_PIECE_NUMBER,
                    PAYLOADS(sizeof(struct piece_query), sizeof(struct piece_reply))},
    [STEP_FINAL] = {127, 255, 1, 1, FINAL_NUMBER,
                    PAYLOADS(SYNDROME_BYTES, sizeof(struct final_reply))},
    [STEP_HYBRID_FINAL] = {127, 254, 1, 1, FINAL_NUMBER,
                           PAYLOADS(sizeof(struct hybrid_final_query),
                                    sizeof(struct hybrid_final_reply))},
    [STEP_CLIENT_FINAL] = {127, 253, 1, 1, FINAL_NUMBER,
                           PAYLOADS(sizeof(struct client_final_query),
                                    sizeof(struct client_final_reply))},
    [STEP_MLKEM_KEY] = {0, 128, 1, MLKEM_HALVES, FIRST_MLKEM_KEY_NUMBER,
                        PAYLOADS(sizeof(struct mlkem_key_query), MLKEM_HALF_BYTES)},
    [STEP_MLKEM_ONE_TIME] = {0, 129, 1, 1, MLKEM_ONE_TIME_NUMBER,
                             PAYLOADS(MLKEM_CIPHERTEXT_BYTES, sizeof(struct mlkem_cookie))},
    [STEP_MLKEM_STATIC] = {0, 130, 1, 1, MLKEM_STATIC_NUMBER,
                           PAYLOADS(sizeof(struct mlkem_static_query),
                                    sizeof(struct mlkem_cookie))},
    [STEP_OPEN] = {0, 131, 1, 1, OPEN_NUMBER,
                   PAYLOADS(sizeof(struct open_query), sizeof(struct open_reply))},
    [STEP_UPLOAD] = {0, 132, 1, 1, UPLOAD_NUMBER,
                     PACKETS(sizeof(struct upload), REPLY_OVERHEAD + sizeof(struct upload_reply))},
    [STEP_REQUEST] = {0, 192, REQUEST_FORMS, REQUEST_FORMS, STEP_NUMBERS,
                      PACKETS(sizeof(struct request_packet), ANSWER_OVERHEAD)},
    /* These go one way only, and no packet has the length 0. */
    [STEP_LOOKUP] =
        {0, 194, REQUEST_FORMS, REQUEST_FORMS, STEP_NUMBERS, {sizeof(struct request_packet), 0}},
    [STEP_READ] =
        {0, 196, REQUEST_FORMS, REQUEST_FORMS, STEP_NUMBERS, {sizeof(struct request_packet), 0}},
    [STEP_FILE_REPLY] =
        {0, 208, NOTICE_INDEX + 1, NOTICE_INDEX + 1, STEP_NUMBERS, {0, MCTINY_MAX_DATAGRAM_BYTES}},
};

struct step mct_request_step(enum step_kind kind, size_t ticket_length)
{
    bool client = ticket_length == sizeof(struct client_ticket);
    return (struct step){kind, client ? CLIENT_REQUEST : ANONYMOUS_REQUEST};
}

size_t mct_request_ticket_bytes(struct step step)
{
    return step.index == CLIENT_REQUEST ? sizeof(struct client_ticket) : sizeof(struct ticket);
}

static bool length_fits(struct step step, enum direction direction, size_t length)
{
    size_t fixed = mct_packet_bytes(step.kind, direction);
    if (step.kind != STEP_REQUEST || direction == QUERY) {
        return length == fixed;
    }
    size_t shortest = fixed + mct_request_ticket_bytes(step);
    return length >= shortest && length <= shortest + MCTINY_MAX_PAYLOAD_BYTES;
}

bool mct_read_step(struct step *step, const uint8_t *packet, size_t length,
                   enum direction direction)
{
    if (length < NONCE_BYTES || packet[length - 2] % 2 != direction) {
        return false;
    }
    for (enum step_kind kind = STEP_HELLO; kind <= STEP_FILE_REPLY; kind++) {
        const struct layout *layout = &LAYOUTS[kind];
        int row = packet[length - 2] / 2 - layout->first_row;
        int column = packet[length - 1] - layout->first_column;
        int index = row * layout->columns + column;
        if (row >= 0 && column >= 0 && column < layout->columns && index < layout->count) {
            *step = (struct step){kind, (uint32_t)index};
            return length_fits(*step, direction, length);
        }
    }
    return false;
}

size_t mct_packet_bytes(enum step_kind kind, enum direction direction)
{
    return LAYOUTS[kind].bytes[direction];
}

void mct_make_nonce(uint8_t nonce[NONCE_BYTES], const uint8_t base[NONCE_BASE_BYTES],
                    struct step step, enum direction direction)
{
    const struct layout *layout = &LAYOUTS[step.kind];
    uint32_t row = layout->first_row + step.index / layout->columns;
    memmove(nonce, base, NONCE_BASE_BYTES);
    nonce[NONCE_BASE_BYTES] = (uint8_t)(2 * row + direction);
    nonce[NONCE_BASE_BYTES + 1] = (uint8_t)(layout->first_column + step.index % layout->columns);
}

static const struct {
    uint32_t steps;
    enum step_kind final;
} PLAN_STEPS[PLANS] = {
    [PLAN_MCELIECE] = {MCTINY_STEPS, STEP_FINAL},
    [PLAN_HYBRID] = {OPEN_NUMBER, STEP_HYBRID_FINAL},
    [PLAN_CLIENT_KEY] = {STEP_NUMBERS, STEP_CLIENT_FINAL},
};

uint32_t mct_step_count(enum plan plan)
{
    return PLAN_STEPS[plan].steps;
}

uint32_t mct_step_number(struct step step)
{
    return LAYOUTS[step.kind].first_number + step.index;
}

struct step mct_numbered_step(uint32_t number, enum plan plan)
{
    if (number == FINAL_NUMBER) {
        return (struct step){PLAN_STEPS[plan].final, 0};
    }
    enum step_kind kind = STEP_HELLO;
    while (number >= (uint32_t)LAYOUTS[kind].first_number + LAYOUTS[kind].count) {
        kind++;
    }
    return (struct step){kind, number - LAYOUTS[kind].first_number};
}

void mct_xor_bits(uint8_t *target, size_t first, const uint8_t *source, size_t count)
{
    for (size_t i = 0; i < count; i += 8) {
        size_t taken = count - i < 8 ? count - i : 8;
        size_t shift = (first + i) % 8;
        unsigned bits = (source[i / 8] & ((1U << taken) - 1)) << shift;
        target[(first + i) / 8] ^= (uint8_t)bits;
        if (shift + taken > 8) {
            target[(first + i) / 8 + 1] ^= (uint8_t)(bits >> 8);
        }
    }
}
