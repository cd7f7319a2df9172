/*
 * Classic McEliece 6960119 as the paper uses it: with the plaintext confirmation of 2019. Keys are
 * those of mceliece6960119f. Bit i of a byte string is bit i mod 8 of byte i div 8.
 *
 * Every function is constant-time. The key generators and decapsulators wipe all the stack that
 * they use; the others stay within what their caller's mct_wipe_stack() erases.
 */
#ifndef MCT_MCELIECE_H
#define MCT_MCELIECE_H

#include "crypto/primitives.h"

enum {
    /* The six parameters from which every other size follows. */
    CODE_LENGTH = 6960,  /* n */
    ERROR_WEIGHT = 119,  /* t */
    FIELD_BITS = 13,     /* m */
    BLOCK_ROWS = 13,     /* y */
    BLOCK_COLUMNS = 680, /* x */
    BANDS_PER_PIECE = 7, /* v */

    KEY_ROWS = FIELD_BITS * ERROR_WEIGHT,
    KEY_COLUMNS = CODE_LENGTH - KEY_ROWS,
    KEY_ROW_BYTES = (KEY_COLUMNS + 7) / 8,
    ERROR_BYTES = CODE_LENGTH / 8,
    SYNDROME_BYTES = (KEY_ROWS + 7) / 8,
    BLOCK_ROW_BYTES = BLOCK_COLUMNS / 8,
    BLOCK_BYTES = BLOCK_ROWS * BLOCK_ROW_BYTES,
};

_Static_assert(KEY_ROWS *KEY_ROW_BYTES == MCTINY_PUBLIC_KEY_BYTES, "public key size");
_Static_assert(SYNDROME_BYTES + HASH_BYTES == MCTINY_CIPHERTEXT_BYTES, "ciphertext size");

/* The instruction set in use: "avx2", "ssse3", "neon", "wasm" or "plain". */
const char *mct_kernel_name(void);

/* The error vector e, as the draws of a shuffle, which may still repeat. Then padding. */
struct error_draws {
    uint16_t at[128];
};

/* Expands a seed into a vector of weight t. The result is the same on every platform. */
void mct_error_from_seed(struct error_draws *error, const uint8_t seed[SEED_BYTES]);

/*
 * Writes bits first..first+count-1 of e into (count + 7) / 8 bytes. Unused bits, and bits past the
 * end of e, are zero. `first` and `count` are public.
 */
void mct_error_bits(uint8_t *bits, const struct error_draws *error, size_t first, size_t count);

/* Bit i of the result is the product of the block's row i with the matching part of e. */
uint16_t mct_multiply_block(const uint8_t block[BLOCK_BYTES],
                            const uint8_t error_part[BLOCK_ROW_BYTES]);

/* c = (I | public_key) e */
void mct_syndrome(uint8_t syndrome[SYNDROME_BYTES],
                  const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                  const uint8_t error[ERROR_BYTES]);

/* ciphertext = c || hash(2 || e), and key = hash(1 || e || ciphertext). */
void mct_confirm(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                 const uint8_t syndrome[SYNDROME_BYTES], const uint8_t error[ERROR_BYTES]);

/* The three steps above, for the e that `seed` expands to. */
void mct_encapsulate(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES], uint8_t key[KEY_BYTES],
                     const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                     const uint8_t seed[SEED_BYTES]);

/*
 * Long-term secret keys have the authors' layout: s, the Goppa polynomial, the control bits.
 * The functions for one-time keys are public: see mctiny_generate_one_time_key().
 */
void mct_generate_long_term_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                uint8_t secret_key[MCTINY_SECRET_KEY_BYTES], void *workspace,
                                const uint8_t seed[SEED_BYTES]);

/* If decoding or the confirmation fails, key = hash(0 || s || ciphertext). */
void mct_decapsulate_long_term(uint8_t key[KEY_BYTES],
                               const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                               const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES]);

#endif
