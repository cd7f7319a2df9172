/*
 * ChaCha20's rounds, for AVX2 and for WASM. Vector i holds word i of eight consecutive blocks, so
 * the rounds read as for one block.
 */
#ifndef MCT_CHACHA_ROUNDS_H
#define MCT_CHACHA_ROUNDS_H

#include <stdint.h>

enum { LANES = 8, WORDS = 16, DOUBLE_ROUNDS = 10 };

/* Two of WASM's vectors. With one, each instruction would wait for the one before. */
typedef uint32_t lanes __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))
#define ROTATE(value, bits) ((value) << (bits) | (value) >> (32 - (bits)))

/* Defined by the file that includes this, since a processor may have a shuffle that is faster. */
INLINE void rotate_whole_bytes(lanes *value, int bits);

INLINE void chacha_quarter_round(lanes x[WORDS], int a, int b, int c, int d)
{
    x[a] += x[b];
    x[d] ^= x[a];
    rotate_whole_bytes(&x[d], 16);
    x[c] += x[d];
    x[b] = ROTATE(x[b] ^ x[c], 12);
    x[a] += x[b];
    x[d] ^= x[a];
    rotate_whole_bytes(&x[d], 8);
    x[c] += x[d];
    x[b] = ROTATE(x[b] ^ x[c], 7);
}

INLINE void chacha_double_round(lanes x[WORDS])
{
    chacha_quarter_round(x, 0, 4, 8, 12);
    chacha_quarter_round(x, 1, 5, 9, 13);
    chacha_quarter_round(x, 2, 6, 10, 14);
    chacha_quarter_round(x, 3, 7, 11, 15);
    chacha_quarter_round(x, 0, 5, 10, 15);
    chacha_quarter_round(x, 1, 6, 11, 12);
    chacha_quarter_round(x, 2, 7, 8, 13);
    chacha_quarter_round(x, 3, 4, 9, 14);
}

#endif
