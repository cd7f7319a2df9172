/* ChaCha20 (RFC 8439) on AVX2. tests/crypto/kernels.c holds it equal to libsodium's. */
#include "crypto/ciphers.h"

#include "crypto/chacha_rounds.h"

#include <immintrin.h>
#include <string.h>

enum { KEY_AT = 4, COUNTER_AT = 12, NONCE_AT = 13 };

/* Short arrays of vectors stay in registers only if the loops over them are unrolled. */
#define UNROLL _Pragma("GCC unroll 16")

/* One shuffle, in place of two shifts and their sum. */
INLINE void rotate_whole_bytes(lanes *value, int bits)
{
    const lanes places = {0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
                          0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c};
    *value = (lanes)_mm256_shuffle_epi8((__m256i)*value, (__m256i)ROTATE(places, bits));
}

/* Given four words of every block, gives row i those of block i and then those of block i + 4. */
INLINE void transpose(__m256i rows[4], const lanes words[4])
{
    const __m256i low[] = {_mm256_unpacklo_epi32((__m256i)words[0], (__m256i)words[1]),
                           _mm256_unpacklo_epi32((__m256i)words[2], (__m256i)words[3])};
    const __m256i high[] = {_mm256_unpackhi_epi32((__m256i)words[0], (__m256i)words[1]),
                            _mm256_unpackhi_epi32((__m256i)words[2], (__m256i)words[3])};
    rows[0] = _mm256_unpacklo_epi64(low[0], low[1]);
    rows[1] = _mm256_unpackhi_epi64(low[0], low[1]);
    rows[2] = _mm256_unpacklo_epi64(high[0], high[1]);
    rows[3] = _mm256_unpackhi_epi64(high[0], high[1]);
}

INLINE void xor_at(uint8_t *out, const uint8_t *in, size_t at, __m256i keystream)
{
    __m256i text;
    memcpy(&text, in + at, sizeof text);
    text ^= keystream;
    memcpy(out + at, &text, sizeof text);
}

INLINE void xor_run(uint8_t *out, const uint8_t *in, const lanes input[WORDS])
{
    lanes x[WORDS];
    UNROLL
    for (size_t i = 0; i < WORDS; i++) {
        x[i] = input[i];
    }
    _Pragma("GCC unroll 1") for (size_t i = 0; i < DOUBLE_ROUNDS; i++)
    {
        chacha_double_round(x);
    }
    UNROLL
    for (size_t i = 0; i < WORDS; i++) {
        x[i] += input[i];
    }
    UNROLL
    for (size_t word = 0; word < WORDS; word += 8) {
        __m256i first[4];
        __m256i second[4];
        transpose(first, x + word);
        transpose(second, x + word + 4);
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            const size_t at = i * CIPHER_BLOCK_BYTES + 4 * word;
            xor_at(out, in, at, _mm256_permute2x128_si256(first[i], second[i], 0x20));
            xor_at(out, in, at + CHACHA20_RUN_BYTES / 2,
                   _mm256_permute2x128_si256(first[i], second[i], 0x31));
        }
    }
}

void mct_chacha20_xor_runs(uint8_t *out, const uint8_t *in, size_t runs,
                           const uint8_t nonce[CHACHA20_NONCE_BYTES], uint32_t first_block,
                           const uint8_t key[KEY_BYTES])
{
    uint32_t words[WORDS] = {[COUNTER_AT] = first_block};
    memcpy(words, "expand 32-byte k", 4 * KEY_AT);
    memcpy(words + KEY_AT, key, KEY_BYTES);
    memcpy(words + NONCE_AT, nonce, CHACHA20_NONCE_BYTES);
    lanes input[WORDS];
    for (size_t i = 0; i < WORDS; i++) {
        input[i] = (lanes){0} + words[i];
    }
    input[COUNTER_AT] += (lanes){0, 1, 2, 3, 4, 5, 6, 7};
    for (size_t run = 0; run < runs; run++) {
        xor_run(out + run * CHACHA20_RUN_BYTES, in + run * CHACHA20_RUN_BYTES, input);
        input[COUNTER_AT] += CHACHA20_RUN_BYTES / CIPHER_BLOCK_BYTES;
    }
}
