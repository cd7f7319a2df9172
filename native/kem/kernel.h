/*
 * A kernel is the heavy arithmetic of Classic McEliece, compiled from kernel/kernel.c for one
 * instruction set. All kernels give the same results. See docs/kernels.md.
 */
#ifndef MCT_KERNEL_H
#define MCT_KERNEL_H

#include "kem/mceliece.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read straight from bytes");

enum {
    FIELD_SIZE = 1 << FIELD_BITS,
    MAX_VECTOR_BYTES = 32,

    /* Key generation works on diag(I, H). With this much I, each of its stages ends on a byte. */
    MATRIX_PADDING = 21,
    MATRIX_ROWS = MATRIX_PADDING + KEY_ROWS,
    MATRIX_ROW_BYTES = MATRIX_ROWS / 8 + KEY_ROW_BYTES,
    /* The semi-systematic form takes its last mu pivots from among nu columns. */
    FREE_PIVOTS = 32,  /* mu */
    FREE_COLUMNS = 64, /* nu */
    FIXED_PIVOTS = MATRIX_ROWS - FREE_PIVOTS,
    /* How many rows elimination searches for the pivots of 64 columns. */
    PIVOT_CANDIDATES = 128,

    /* One bit for each column, in whole vectors. */
    PLANE_BYTES = (MATRIX_ROW_BYTES + MAX_VECTOR_BYTES - 1) / MAX_VECTOR_BYTES * MAX_VECTOR_BYTES,
};

/* One field element for each column, bitsliced: bit j of plane k is bit k of element j. */
struct planes {
    uint8_t plane[FIELD_BITS][PLANE_BYTES];
};

/* Column j of the parity-check matrix H is scale[j] * support[j]^i, for i < t. */
struct goppa_code {
    struct planes support;
    struct planes scale; /* 1 / g(support[j]) */
};

/* Lowest coefficient first. Those past x^t are zero, and fill whole vectors. */
struct polynomial {
    uint16_t coefficient[128];
};

/* bytes[j][i] is byte j of row i, so a vector holds the same eight columns of many rows. */
struct matrix {
    uint8_t bytes[PLANE_BYTES][FIXED_PIVOTS + PIVOT_CANDIDATES];
};

struct sort_space {
    uint32_t keys[FIELD_SIZE + MAX_VECTOR_BYTES];
    uint32_t indices[FIELD_SIZE + MAX_VECTOR_BYTES];
};

struct kernel {
    const char *name;

    /* ---- Key generation. False rejects the attempt. ---- */

    /* Irreducible of the specification: the minimal polynomial of an element of GF(2^mt). */
    bool (*minimal_polynomial)(struct polynomial *g, const struct polynomial *element);
    /* FieldOrdering: the indices of the keys, in the order of the keys. These must be distinct. */
    bool (*order_field)(uint16_t order[FIELD_SIZE], struct sort_space *space,
                        const uint32_t keys[FIELD_SIZE]);
    /* Computes the code's scale from its support. */
    void (*scale_code)(struct goppa_code *code, const struct polynomial *g);
    /* Writes H below the padding. */
    void (*fill_matrix)(struct matrix *matrix, const struct goppa_code *code);
    /*
     * Reduces the matrix to (I | T), but writes only T. `labels` name the free columns, and are
     * swapped as those are.
     */
    bool (*eliminate)(struct matrix *matrix, uint16_t labels[FREE_COLUMNS]);

    /* ---- Encapsulation ---- */

    /* Makes the draws distinct. */
    void (*settle_draws)(struct error_draws *error);
    /* Sets the bit of each draw, in whole bytes from `first_bit` on. */
    void (*error_bytes)(uint8_t *bytes, const struct error_draws *error, size_t first_bit,
                        size_t length);
    /* Multiplies BLOCK_ROWS consecutive rows, each at least a vector long, by `bits`. */
    uint16_t (*multiply_band)(const uint8_t *rows, const uint8_t *bits, size_t row_bytes);

    /* ---- Decapsulation ---- */

    /* Finds the e of weight t with this syndrome. Returns a mask that says whether there is one. */
    uint64_t (*decode)(uint8_t error[ERROR_BYTES], const struct goppa_code *code,
                       const uint8_t syndrome[SYNDROME_BYTES]);
};

/* The kernels that this CPU can run, fastest first, then NULL. The library uses the first. */
const struct kernel *mct_kernel(size_t rank);

/* The functions of mceliece.h and mctiny.h on a given kernel, so that tests can reach each one. */

void mct_draw_error(struct error_draws *error, const uint64_t words[ERROR_WEIGHT]);

void mct_error_bits_on(const struct kernel *kernel, uint8_t *bits, const struct error_draws *error,
                       size_t first, size_t count);

void mct_syndrome_on(const struct kernel *kernel, uint8_t syndrome[SYNDROME_BYTES],
                     const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                     const uint8_t error[ERROR_BYTES]);

void mct_generate_one_time_key_on(const struct kernel *kernel,
                                  uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES], uint8_t *secret_key,
                                  void *workspace, const uint8_t seed[SEED_BYTES]);

void mct_generate_long_term_key_on(const struct kernel *kernel,
                                   uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                   uint8_t secret_key[MCTINY_SECRET_KEY_BYTES], void *workspace,
                                   const uint8_t seed[SEED_BYTES]);

void mct_decapsulate_on(const struct kernel *kernel, uint8_t key[KEY_BYTES],
                        const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                        const uint8_t *secret_key);

void mct_decapsulate_long_term_on(const struct kernel *kernel, uint8_t key[KEY_BYTES],
                                  const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                                  const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES]);

/* Only those for the target's architecture exist. */
extern const struct kernel mct_kernel_avx2, mct_kernel_ssse3, mct_kernel_neon, mct_kernel_wasm,
    mct_kernel_plain;

#endif
