/* The error vector: writing out its bits, and multiplying by them. */
#ifndef MCT_KERNEL_ERROR_H
#define MCT_KERNEL_ERROR_H

#include "kem/kernel/vector.h"

/* The last steps of Sendrier's shuffle: a draw becomes its index if a later one has its value. */
static void settle_draws(struct error_draws *error)
{
    enum { VECTORS = (ERROR_WEIGHT + LANES16 - 1) / LANES16 };
    /* A vector is settled lane by lane, and then tells the earlier ones what it has taken. */
    lanes16 taken[VECTORS] = {0};
    for (size_t v = VECTORS; v-- > 0;) {
        uint16_t *settled = error->at + v * LANES16;
        const lanes16 indices = count16(v * LANES16);
        lanes16 positions = (lanes16)load(settled);
        positions ^= taken[v] & (positions ^ indices);
        UNROLL
        for (int16_t lane = LANES16 - 1; lane > 0; lane--) {
            lanes16 repeats = (positions == positions[lane]) & (count16(0) < lane);
            positions ^= repeats & (positions ^ indices);
        }
        store(settled, (vector)positions);
        for (size_t earlier = 0; earlier < v; earlier++) {
            const lanes16 drawn = (lanes16)load(error->at + earlier * LANES16);
            UNROLL
            for (size_t lane = 0; lane < LANES16; lane++) {
                taken[earlier] |= drawn == (int16_t)settled[lane];
            }
        }
    }
}

static void error_bytes(uint8_t *bytes, const struct error_draws *error, size_t first_bit,
                        size_t length)
{
    /* One tile covers a block's row. */
    enum { TILE_BYTES = 96, TILE = TILE_BYTES / VECTOR_BYTES };

    /* A position before the first bit wraps round, to a word that is never reached. */
    uint32_t word[ERROR_WEIGHT];
    uint32_t bit[ERROR_WEIGHT];
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        uint32_t offset = error->at[i] - (uint32_t)first_bit;
        word[i] = offset / 32;
        bit[i] = (uint32_t)1 << offset % 32;
    }

    for (size_t done = 0; done < length; done += TILE_BYTES) {
        vector tile[TILE] = {0};
        for (size_t i = 0; i < ERROR_WEIGHT; i++) {
            UNROLL
            for (size_t v = 0; v < TILE; v++) {
                tile[v] |= (vector)(count32(done / 4 + v * LANES32) == word[i]) & repeat32(bit[i]);
            }
        }
        memcpy(bytes + done, tile, length - done < TILE_BYTES ? length - done : TILE_BYTES);
    }
}

static uint16_t multiply_band(const uint8_t *rows, const uint8_t *bits, size_t row_bytes)
{
    /* A row's last vector overlaps the one before it, so as to read nothing past the row. */
    size_t whole = row_bytes - row_bytes % VECTOR_BYTES;
    size_t last = row_bytes - VECTOR_BYTES;
    uint8_t rest[VECTOR_BYTES] = {0};
    memcpy(rest + (whole - last), bits + whole, row_bytes - whole);

    uint16_t product = 0;
    for (size_t i = 0; i < BLOCK_ROWS; i++) {
        const uint8_t *row = rows + i * row_bytes;
        vector sum = load(row + last) & load(rest);
        for (size_t j = 0; j < whole; j += VECTOR_BYTES) {
            sum ^= load(row + j) & load(bits + j);
        }
        product |= parity(sum) << i;
    }
    return product;
}

#endif
