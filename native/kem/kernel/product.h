/*
 * The product of two secret matrices over GF(2), where key generation spends its time.
 *
 * The right factor is eight columns wide: one byte for each of its rows. The left factor is cut
 * into nibbles, and left[k * height + i] holds columns 4k to 4k + 3 of its row i. Each nibble
 * selects a sum of four of the right factor's bytes.
 */
#ifndef MCT_KERNEL_PRODUCT_H
#define MCT_KERNEL_PRODUCT_H

#include "kem/kernel/vector.h"
#include "kem/masks.h"

#ifdef SHUFFLE

/* A table of all 16 sums, so that one shuffle does the work of four masked additions. */
struct sums {
    vector table;
};

static inline struct sums prepare_sums(const uint8_t bytes[4])
{
    static const uint8_t entries[MAX_VECTOR_BYTES] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                                      11, 12, 13, 14, 15, 0,  1,  2,  3,  4, 5,
                                                      6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    struct sums sums = {{0}};
    UNROLL
    for (size_t k = 0; k < 4; k++) {
        /* The entries that have bit k take byte k, and the others zero. */
        vector without = (vector)((lanes8)(load(entries) & repeat8(1 << k)) == 0);
        sums.table ^= look_up(repeat32(word), repeat8(k) | without);
    }
    return sums;
}

static inline vector select_sums(const struct sums *sums, vector nibbles)
{
    return look_up(sums->table, nibbles);
}

#else

struct sums {
    vector term[4];
};

static inline struct sums prepare_sums(const uint8_t bytes[4])
{
    return (struct sums){
        {repeat8(bytes[0]), repeat8(bytes[1]), repeat8(bytes[2]), repeat8(bytes[3])}};
}

static inline vector select_sums(const struct sums *sums, vector nibbles)
{
    vector sum = {0};
    UNROLL
    for (size_t k = 0; k < 4; k++) {
        lanes8 bit = (lanes8)repeat8(1 << k);
        sum ^= sums->term[k] & (vector)(((lanes8)nibbles & bit) == bit);
    }
    return sum;
}

#endif

/*
 * Stores the low nibble of each byte in a left factor. Adding a hidden zero makes Valgrind take the
 * whole byte for a secret: it is many times slower on bytes that are half secret.
 */
static inline void store_nibbles(uint8_t *left, vector bytes)
{
    store(left, (vector)(((lanes8)bytes & 15) + (uint8_t)mask_of_bit(0)));
}

enum { MAX_DEPTH = PIVOT_CANDIDATES, MAX_TILE = 7 };

/*
 * out += left * right, where `left` has `height` rows and `right` has `depth`. `tile` vectors of
 * `out` stay in registers at a time; together they must divide `height`.
 */
static ALWAYS_INLINE void add_product(uint8_t *out, const uint8_t *left, const uint8_t *right,
                                      size_t height, size_t depth, size_t tile)
{
    struct sums sums[MAX_DEPTH / 4];
    for (size_t k = 0; k < depth / 4; k++) {
        sums[k] = prepare_sums(right + 4 * k);
    }
    for (size_t row = 0; row < height; row += tile * VECTOR_BYTES) {
        vector total[MAX_TILE];
        UNROLL
        for (size_t i = 0; i < tile; i++) {
            total[i] = load(out + row + i * VECTOR_BYTES);
        }
        DO_NOT_UNROLL
        for (size_t k = 0; k < depth / 4; k++) {
            const uint8_t *nibbles = left + k * height + row;
            UNROLL
            for (size_t i = 0; i < tile; i++) {
                total[i] ^= select_sums(&sums[k], load(nibbles + i * VECTOR_BYTES));
            }
        }
        UNROLL
        for (size_t i = 0; i < tile; i++) {
            store(out + row + i * VECTOR_BYTES, total[i]);
        }
    }
}

#endif
