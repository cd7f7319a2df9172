#include "crypto/ciphers.h"

#include <poly1305/donna/poly1305_donna.h>
#include <sodium.h>
#include <string.h>

/* Below this, the powers of r cost more than lanes save. */
enum { MIN_VECTOR_POLY1305_BYTES = 176 };

void mct_hsalsa20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                  const uint8_t key[KEY_BYTES])
{
    crypto_core_hsalsa20(subkey, nonce, key, NULL);
}

/* libsodium fills a vector with blocks in less time than it makes two alone. */
static size_t blocks_at_once(size_t blocks)
{
    if (sodium_runtime_has_avx512f()) {
        return 16;
    }
    if (sodium_runtime_has_avx2() && blocks > 4) {
        return 8;
    }
    return sodium_runtime_has_sse2() ? 4 : 1;
}

size_t mct_salsa20(uint8_t keystream[MAX_KEYSTREAM_BYTES], size_t needed,
                   const uint8_t nonce[SALSA20_NONCE_BYTES], const uint8_t key[KEY_BYTES])
{
    if (needed <= CIPHER_BLOCK_BYTES) {
        /* For one block, the scalar code is twice as fast. */
        uint8_t nonce_and_counter[crypto_core_salsa20_INPUTBYTES] = {0};
        memcpy(nonce_and_counter, nonce, SALSA20_NONCE_BYTES);
        crypto_core_salsa20(keystream, nonce_and_counter, key, NULL);
        return CIPHER_BLOCK_BYTES;
    }
    const size_t blocks = (needed + CIPHER_BLOCK_BYTES - 1) / CIPHER_BLOCK_BYTES;
    const size_t unit = blocks_at_once(blocks);
    const size_t length = (blocks + unit - 1) / unit * unit * CIPHER_BLOCK_BYTES;
    crypto_stream_salsa20(keystream, length, nonce, key);
    return length;
}

void mct_hchacha20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                   const uint8_t key[KEY_BYTES])
{
    crypto_core_hchacha20(subkey, nonce, key, NULL);
}

void mct_chacha20_xor(uint8_t *out, const uint8_t *in, size_t length,
                      const uint8_t nonce[CHACHA20_NONCE_BYTES], uint32_t first_block,
                      const uint8_t key[KEY_BYTES])
{
    size_t done = 0;
#if defined(__x86_64__)
    /* With AVX-512, libsodium's vectors are twice as wide as the kernel's. */
    if (length >= CHACHA20_RUN_BYTES && sodium_runtime_has_avx2() &&
        !sodium_runtime_has_avx512f()) {
        const size_t runs = length / CHACHA20_RUN_BYTES;
        mct_chacha20_xor_runs(out, in, runs, nonce, first_block, key);
        done = runs * CHACHA20_RUN_BYTES;
    }
#endif
    crypto_stream_chacha20_ietf_xor_ic(out + done, in + done, length - done, nonce,
                                       first_block + (uint32_t)(done / CIPHER_BLOCK_BYTES), key);
}

void mct_poly1305(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                  size_t count, const uint8_t key[KEY_BYTES])
{
    if (count == 1 && parts->length < MIN_VECTOR_POLY1305_BYTES) {
        /* libsodium's scalar code, where its public functions would choose SSE2. */
        crypto_onetimeauth_poly1305_donna_implementation.onetimeauth(authenticator, parts->bytes,
                                                                     parts->length, key);
        return;
    }
#if defined(__x86_64__)
    if (sodium_runtime_has_avx2()) {
        mct_poly1305_on_vectors(authenticator, parts, count, key);
        return;
    }
#endif
    crypto_onetimeauth_poly1305_state state;
    crypto_onetimeauth_poly1305_init(&state, key);
    for (size_t i = 0; i < count; i++) {
        crypto_onetimeauth_poly1305_update(&state, parts[i].bytes, parts[i].length);
    }
    crypto_onetimeauth_poly1305_final(&state, authenticator);
}
