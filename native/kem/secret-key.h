/* The two forms of a secret key. Both are made of bytes, so they can lie at any address. */
#ifndef MCT_SECRET_KEY_H
#define MCT_SECRET_KEY_H

#include "kem/kernel.h"

enum {
    BENES_LAYERS = 2 * FIELD_BITS - 1,
    BENES_LAYER_BYTES = FIELD_SIZE / 2 / 8,
};

/* Ready for the decoder, and never stored. */
struct one_time_key {
    uint8_t rejection_secret[ERROR_BYTES]; /* s */
    struct goppa_code code;
};

/* The authors' layout. */
struct long_term_key {
    uint8_t rejection_secret[ERROR_BYTES];
    uint8_t polynomial[ERROR_WEIGHT * sizeof(uint16_t)];    /* g, without its leading 1 */
    uint8_t control_bits[BENES_LAYERS * BENES_LAYER_BYTES]; /* of the field's order */
};

_Static_assert(sizeof(struct long_term_key) == MCTINY_SECRET_KEY_BYTES, "secret key size");

/* Reads t coefficients of two bytes each, and ignores their top three bits. */
void mct_read_polynomial(struct polynomial *polynomial, const uint8_t *bytes);

/* The code of g whose support is `order`, each entry with its 13 bits reversed. */
void mct_make_code(const struct kernel *kernel, struct goppa_code *code, const struct polynomial *g,
                   const uint16_t order[PLANE_BYTES * 8]);

void mct_expand_long_term_key(const struct kernel *kernel, struct goppa_code *code,
                              const struct long_term_key *key);

/*
 * Zeroes the 96 KiB of stack below the caller: enough for key generation and decapsulation, which
 * leave their locals to it, and little enough for a thread with 128 KiB. Call the work that it
 * cleans up after through a function that is never inlined.
 */
void mct_wipe_deep_stack(void);

#endif
