/* Encapsulation, whole and in the pieces that a McTiny server computes. */
#include "kem/kernel.h"

#include "crypto/secrets.h"

#include <string.h>

static void clear_unused_bits(uint8_t *bits, size_t count)
{
    if (count % 8 != 0) {
        bits[count / 8] &= (1 << count % 8) - 1;
    }
}

/* floor(word * range / 2^64), in 32-bit halves because WASM has no wider product. */
static uint32_t scale_word(uint64_t word, uint32_t range)
{
    return (uint32_t)(((word >> 32) * range + ((word & UINT32_MAX) * range >> 32)) >> 32);
}

/*
 * The Fisher-Yates shuffle in the form of Sendrier (ePrint 2021/1631), which rejects nothing.
 * Position i is drawn from i..n-1, and becomes i if a later position has taken its value. With
 * 64-bit words the result is within 2^-44 of uniform.
 */
void mct_draw_error(struct error_draws *error, const uint64_t words[ERROR_WEIGHT])
{
    for (uint32_t i = 0; i < ERROR_WEIGHT; i++) {
        error->at[i] = (uint16_t)(i + scale_word(words[i], CODE_LENGTH - i));
    }
    for (uint32_t i = ERROR_WEIGHT; i < sizeof error->at / sizeof error->at[0]; i++) {
        error->at[i] = (uint16_t)(UINT16_MAX - i); /* These repeat nothing, and lie beyond e. */
    }
}

void mct_error_from_seed(struct error_draws *error, const uint8_t seed[SEED_BYTES])
{
    /* Only t words are used, but libsodium makes 16 blocks of ChaCha20 faster than 15. */
    uint64_t words[128];
    mct_keystream((uint8_t *)words, sizeof words, seed);
    mct_draw_error(error, words);
}

void mct_error_bits_on(const struct kernel *kernel, uint8_t *bits, const struct error_draws *error,
                       size_t first, size_t count)
{
    struct error_draws draws = *error;
    /* Settling leaves one of each repeated value, and moves the others below t. */
    if (first < ERROR_WEIGHT) {
        kernel->settle_draws(&draws);
    }
    kernel->error_bytes(bits, &draws, first, (count + 7) / 8);
    clear_unused_bits(bits, count);
    WIPE(draws);
}

void mct_syndrome_on(const struct kernel *kernel, uint8_t syndrome[SYNDROME_BYTES],
                     const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                     const uint8_t error[ERROR_BYTES])
{
    /* The part of e that meets the public key starts in the middle of a byte. */
    uint8_t tail[KEY_ROW_BYTES];
    for (size_t i = 0; i < KEY_ROW_BYTES; i++) {
        size_t at = KEY_ROWS / 8 + i;
        unsigned next = at + 1 < ERROR_BYTES ? error[at + 1] : 0;
        tail[i] = (uint8_t)((error[at] | next << 8) >> KEY_ROWS % 8);
    }

    memcpy(syndrome, error, SYNDROME_BYTES);
    clear_unused_bits(syndrome, KEY_ROWS);
    for (size_t band = 0; band < KEY_ROWS; band += BLOCK_ROWS) {
        const uint8_t *rows = public_key + band * KEY_ROW_BYTES;
        unsigned product = kernel->multiply_band(rows, tail, KEY_ROW_BYTES);
        for (size_t row = band; row < band + BLOCK_ROWS; row++, product >>= 1) {
            syndrome[row / 8] ^= (product & 1) << row % 8;
        }
    }
}

void mct_confirm(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                 const uint8_t syndrome[SYNDROME_BYTES], const uint8_t error[ERROR_BYTES])
{
    memmove(ciphertext, syndrome, SYNDROME_BYTES);
    HASH(ciphertext + SYNDROME_BYTES, {"\2", 1}, {error, ERROR_BYTES});
    HASH(key, {"\1", 1}, {error, ERROR_BYTES}, {ciphertext, MCTINY_CIPHERTEXT_BYTES});
}

void mct_encapsulate(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                     const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                     const uint8_t seed[SEED_BYTES])
{
    struct error_draws positions;
    uint8_t error[ERROR_BYTES];
    mct_error_from_seed(&positions, seed);
    mct_error_bits(error, &positions, 0, CODE_LENGTH);
    mct_syndrome(ciphertext, public_key, error);
    mct_confirm(ciphertext, key, ciphertext, error);
    WIPE(positions);
    WIPE(error);
}
