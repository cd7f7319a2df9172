/*
 * crypto/ciphers.h on WASM's vectors. libsodium.js has only scalar code for these, in a heap of its
 * own. tests/crypto/kernels.c holds each function equal to libsodium's.
 */
#include "crypto/ciphers.h"

#include "crypto/chacha_rounds.h"

#include <string.h>

enum { RUN_BYTES = LANES * CIPHER_BLOCK_BYTES };

typedef uint16_t halves __attribute__((vector_size(4 * LANES)));
typedef uint32_t four_words __attribute__((vector_size(16)));

/* Short arrays of vectors stay in registers only if the loops over them are unrolled. */
#define UNROLL _Pragma("unroll")

/* One shuffle, in place of two shifts and their sum. */
INLINE void rotate_whole_bytes(lanes *value, int bits)
{
    const halves from = (halves)*value;
    const halves swapped =
        __builtin_shufflevector(from, from, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14);
    *value = bits == 16 ? (lanes)swapped : ROTATE(*value, bits);
}

INLINE void salsa_quarter_round(lanes x[WORDS], int a, int b, int c, int d)
{
    x[b] ^= ROTATE(x[a] + x[d], 7);
    x[c] ^= ROTATE(x[b] + x[a], 9);
    x[d] ^= ROTATE(x[c] + x[b], 13);
    x[a] ^= ROTATE(x[d] + x[c], 18);
}

INLINE void salsa_double_round(lanes x[WORDS])
{
    salsa_quarter_round(x, 0, 4, 8, 12);
    salsa_quarter_round(x, 5, 9, 13, 1);
    salsa_quarter_round(x, 10, 14, 2, 6);
    salsa_quarter_round(x, 15, 3, 7, 11);
    salsa_quarter_round(x, 0, 1, 2, 3);
    salsa_quarter_round(x, 5, 6, 7, 4);
    salsa_quarter_round(x, 10, 11, 8, 9);
    salsa_quarter_round(x, 15, 12, 13, 14);
}

/* The two ciphers differ in their rounds, and in which words of a block hold what. */
struct cipher {
    void (*double_round)(lanes x[WORDS]);
    uint8_t constant_at[4];
    uint8_t key_at[8];
    uint8_t position_at[4]; /* the nonce and the counter, in the cipher's own order */
    uint8_t counter_at;     /* Salsa20's has an upper word too, which no box reaches */
};

static const struct cipher SALSA20 = {
    salsa_double_round, {0, 5, 10, 15}, {1, 2, 3, 4, 11, 12, 13, 14}, {6, 7, 8, 9}, 8};
static const struct cipher CHACHA20 = {
    chacha_double_round, {0, 1, 2, 3}, {4, 5, 6, 7, 8, 9, 10, 11}, {12, 13, 14, 15}, 12};

INLINE void place(uint32_t input[WORDS], const uint8_t *at, const void *bytes, size_t count)
{
    UNROLL
    for (size_t i = 0; i < count; i++) {
        memcpy(&input[at[i]], (const uint8_t *)bytes + 4 * i, 4);
    }
}

INLINE void start(uint32_t input[WORDS], const struct cipher *cipher, const void *position,
                  const uint8_t key[KEY_BYTES])
{
    place(input, cipher->constant_at, "expand 32-byte k", 4);
    place(input, cipher->key_at, key, 8);
    place(input, cipher->position_at, position, 4);
}

/* The rounds alone, on the input's block and the seven after it. */
INLINE void permute(lanes x[WORDS], const struct cipher *cipher, const uint32_t input[WORDS])
{
    const lanes steps = {0, 1, 2, 3, 4, 5, 6, 7};
    UNROLL
    for (size_t i = 0; i < WORDS; i++) {
        x[i] = input[i] + (i == cipher->counter_at ? steps : (lanes){0});
    }
    for (size_t i = 0; i < DOUBLE_ROUNDS; i++) {
        cipher->double_round(x);
    }
}

/* Adds the input to the rounds' result, and XORs the eight blocks with `in`. */
INLINE void xor_run(uint8_t *out, const uint8_t *in, const struct cipher *cipher,
                    const uint32_t input[WORDS])
{
    lanes x[WORDS];
    permute(x, cipher, input);
    x[cipher->counter_at] += (lanes){0, 1, 2, 3, 4, 5, 6, 7};
    UNROLL
    for (size_t word = 0; word < WORDS; word += 4) {
        /* A transposition of four by four words, in each half of the lanes. */
        const lanes *y = x + word;
        const lanes pairs[] = {
            __builtin_shufflevector(y[0], y[1], 0, 8, 1, 9, 4, 12, 5, 13),
            __builtin_shufflevector(y[2], y[3], 0, 8, 1, 9, 4, 12, 5, 13),
            __builtin_shufflevector(y[0], y[1], 2, 10, 3, 11, 6, 14, 7, 15),
            __builtin_shufflevector(y[2], y[3], 2, 10, 3, 11, 6, 14, 7, 15),
        };
        const four_words of_block[LANES] = {
            __builtin_shufflevector(pairs[0], pairs[1], 0, 1, 8, 9),
            __builtin_shufflevector(pairs[0], pairs[1], 2, 3, 10, 11),
            __builtin_shufflevector(pairs[2], pairs[3], 0, 1, 8, 9),
            __builtin_shufflevector(pairs[2], pairs[3], 2, 3, 10, 11),
            __builtin_shufflevector(pairs[0], pairs[1], 4, 5, 12, 13),
            __builtin_shufflevector(pairs[0], pairs[1], 6, 7, 14, 15),
            __builtin_shufflevector(pairs[2], pairs[3], 4, 5, 12, 13),
            __builtin_shufflevector(pairs[2], pairs[3], 6, 7, 14, 15),
        };
        four_words added;
        memcpy(&added, input + word, sizeof added);
        UNROLL
        for (size_t block = 0; block < LANES; block++) {
            const size_t at = block * CIPHER_BLOCK_BYTES + 4 * word;
            four_words text;
            memcpy(&text, in + at, sizeof text);
            text ^= of_block[block] + added;
            memcpy(out + at, &text, sizeof text);
        }
    }
}

/* HSalsa20 and HChaCha20: the words where the constants and the nonce were, with nothing added. */
INLINE void derive_subkey(uint8_t subkey[KEY_BYTES], const struct cipher *cipher,
                          const uint8_t nonce[SUBKEY_NONCE_BYTES], const uint8_t key[KEY_BYTES])
{
    uint32_t input[WORDS];
    uint32_t words[8];
    lanes x[WORDS];
    start(input, cipher, nonce, key);
    permute(x, cipher, input);
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        words[i] = x[cipher->constant_at[i]][0];
        words[4 + i] = x[cipher->position_at[i]][0];
    }
    memcpy(subkey, words, KEY_BYTES);
}

void mct_hsalsa20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                  const uint8_t key[KEY_BYTES])
{
    derive_subkey(subkey, &SALSA20, nonce, key);
}

void mct_hchacha20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                   const uint8_t key[KEY_BYTES])
{
    derive_subkey(subkey, &CHACHA20, nonce, key);
}

size_t mct_salsa20(uint8_t keystream[MAX_KEYSTREAM_BYTES], size_t needed,
                   const uint8_t nonce[SALSA20_NONCE_BYTES], const uint8_t key[KEY_BYTES])
{
    static const uint8_t zeros[RUN_BYTES];
    uint32_t position[4] = {0};
    uint32_t input[WORDS];
    memcpy(position, nonce, SALSA20_NONCE_BYTES);
    start(input, &SALSA20, position, key);
    size_t made = 0;
    for (; made < needed; made += RUN_BYTES, input[SALSA20.counter_at] += LANES) {
        xor_run(keystream + made, zeros, &SALSA20, input);
    }
    return made;
}

/* A function of its own, so that the module holds it once, and an engine optimises it early. */
__attribute__((noinline)) static void xor_chacha20_run(uint8_t *out, const uint8_t *in,
                                                       const uint32_t input[WORDS])
{
    xor_run(out, in, &CHACHA20, input);
}

void mct_chacha20_xor(uint8_t *out, const uint8_t *in, size_t length,
                      const uint8_t nonce[CHACHA20_NONCE_BYTES], uint32_t first_block,
                      const uint8_t key[KEY_BYTES])
{
    uint32_t position[4] = {first_block};
    uint32_t input[WORDS];
    memcpy(position + 1, nonce, CHACHA20_NONCE_BYTES);
    start(input, &CHACHA20, position, key);
    size_t done = 0;
    for (; length - done >= RUN_BYTES; done += RUN_BYTES, input[CHACHA20.counter_at] += LANES) {
        xor_chacha20_run(out + done, in + done, input);
    }
    if (done < length) {
        uint8_t rest[RUN_BYTES] = {0};
        memcpy(rest, in + done, length - done);
        xor_chacha20_run(rest, rest, input);
        memcpy(out + done, rest, length - done);
    }
}

void mct_keystream(uint8_t *out, size_t length, const uint8_t key[KEY_BYTES])
{
    memset(out, 0, length);
    mct_chacha20_xor(out, out, length, (const uint8_t *)"LibsodiumDRG", 0, key);
}

void mct_poly1305(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                  size_t count, const uint8_t key[KEY_BYTES])
{
    mct_poly1305_on_vectors(authenticator, parts, count, key);
}
