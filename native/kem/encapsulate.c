/* Encapsulation, whole and in the pieces that a McTiny server computes. */
#include "kem/mceliece.h"

#include "crypto/secrets.h"

#include <string.h>

void mct_error_from_seed(struct error_positions *error, const uint8_t seed[SEED_BYTES])
{
    uint64_t words[128];
    mct_stream((uint8_t *)words, sizeof words, seed);
    memset(error, 0xff, sizeof *error);
    for (uint32_t i = 0; i < ERROR_WEIGHT; i++) {
        uint64_t range = CODE_LENGTH - i;
        uint64_t low = (words[i] & UINT32_MAX) * range;
        error->at[i] = (uint16_t)(i + (((words[i] >> 32) * range + (low >> 32)) >> 32));
    }
    for (uint32_t j = ERROR_WEIGHT - 1; j > 0; j--) {
        uint16_t taken = error->at[j];
        for (uint32_t i = 0; i < j; i++) {
            uint32_t same = ((uint32_t)(error->at[i] ^ taken) - 1) >> 16;
            error->at[i] ^= (uint16_t)((error->at[i] ^ i) & same);
        }
    }
}

void mct_error_bits(uint8_t *bits, const struct error_positions *error, size_t first, size_t count)
{
    size_t bytes = (count + 7) / 8;
    memset(bits, 0, bytes);
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        uint16_t offset = (uint16_t)(error->at[i] - first);
        uint8_t bit = (uint8_t)(1 << (offset & 7));
        for (size_t j = 0; j < bytes; j++) {
            bits[j] |= bit & (uint8_t)(((uint32_t)((offset >> 3) ^ j) - 1) >> 16);
        }
    }
    if (count % 8 != 0) {
        bits[bytes - 1] &= (1 << count % 8) - 1;
    }
}

static unsigned inner_product(const uint8_t *a, const uint8_t *b, size_t bytes)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < bytes; i++) {
        sum ^= a[i] & b[i];
    }
    return (unsigned)__builtin_parity(sum);
}

uint16_t mct_multiply_block(const uint8_t block[BLOCK_BYTES],
                            const uint8_t error_part[BLOCK_ROW_BYTES])
{
    uint16_t product = 0;
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        product |= inner_product(block + row * BLOCK_ROW_BYTES, error_part, BLOCK_ROW_BYTES) << row;
    }
    return product;
}

void mct_syndrome(uint8_t syndrome[SYNDROME_BYTES],
                  const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                  const uint8_t error[ERROR_BYTES])
{
    enum { SHIFT = KEY_ROWS % 8 };
    uint8_t tail[KEY_ROW_BYTES];
    for (size_t i = 0; i < KEY_ROW_BYTES; i++) {
        size_t at = KEY_ROWS / 8 + i;
        unsigned next = at + 1 < ERROR_BYTES ? error[at + 1] : 0;
        tail[i] = (uint8_t)(error[at] >> SHIFT | next << (8 - SHIFT));
    }
    memcpy(syndrome, error, SYNDROME_BYTES);
    syndrome[SYNDROME_BYTES - 1] &= (1 << SHIFT) - 1;
    for (size_t row = 0; row < KEY_ROWS; row++) {
        unsigned bit = inner_product(public_key + row * KEY_ROW_BYTES, tail, KEY_ROW_BYTES);
        syndrome[row / 8] ^= bit << row % 8;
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
    struct error_positions positions;
    uint8_t error[ERROR_BYTES];
    mct_error_from_seed(&positions, seed);
    mct_error_bits(error, &positions, 0, CODE_LENGTH);
    mct_syndrome(ciphertext, public_key, error);
    mct_confirm(ciphertext, key, ciphertext, error);
    WIPE(positions);
    WIPE(error);
}
