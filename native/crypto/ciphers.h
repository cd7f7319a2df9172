/*
 * What boxes.c and secretstream.c are built from. Natively these are libsodium's, apart from long
 * runs of ChaCha20 and Poly1305 on AVX2: see ciphers.c. On WASM they are the kernels of
 * wasm/ciphers.c. Each leaves secrets on the stack, for mct_wipe_stack().
 */
#ifndef MCT_CIPHERS_H
#define MCT_CIPHERS_H

#include "crypto/primitives.h"

enum {
    CIPHER_BLOCK_BYTES = 64,
    SUBKEY_NONCE_BYTES = 16,
    SALSA20_NONCE_BYTES = 8,
    CHACHA20_NONCE_BYTES = 12,
    CHACHA20_RUN_BYTES = 8 * CIPHER_BLOCK_BYTES,
    POLY1305_BLOCK_BYTES = 16,
};

void mct_hsalsa20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                  const uint8_t key[KEY_BYTES]);

/* Makes at least `needed` bytes from block 0, and more where that is faster. Returns how many. */
size_t mct_salsa20(uint8_t keystream[MAX_KEYSTREAM_BYTES], size_t needed,
                   const uint8_t nonce[SALSA20_NONCE_BYTES], const uint8_t key[KEY_BYTES]);

void mct_hchacha20(uint8_t subkey[KEY_BYTES], const uint8_t nonce[SUBKEY_NONCE_BYTES],
                   const uint8_t key[KEY_BYTES]);

/* As in RFC 8439. `out` is `in`, or does not overlap it. */
void mct_chacha20_xor(uint8_t *out, const uint8_t *in, size_t length,
                      const uint8_t nonce[CHACHA20_NONCE_BYTES], uint32_t first_block,
                      const uint8_t key[KEY_BYTES]);

/* The same for whole runs by chacha20.c, which exists for AVX2. */
void mct_chacha20_xor_runs(uint8_t *out, const uint8_t *in, size_t runs,
                           const uint8_t nonce[CHACHA20_NONCE_BYTES], uint32_t first_block,
                           const uint8_t key[KEY_BYTES]);

/* Poly1305 of the concatenated parts. */
void mct_poly1305(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                  size_t count, const uint8_t key[KEY_BYTES]);

/* The same by poly1305.c, which exists for AVX2 and for WASM. */
void mct_poly1305_on_vectors(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                             size_t count, const uint8_t key[KEY_BYTES]);

#endif
