/*
 * The Goppa code: its parity-check matrix and its decoder. Everything is evaluated on the support
 * in the code's own order. That costs more multiplications than an FFT, but needs no permutation,
 * and so spares a one-time key its control bits, which take longer than all the rest of it.
 */
#ifndef MCT_KERNEL_GOPPA_H
#define MCT_KERNEL_GOPPA_H

#include "kem/kernel/evaluation.h"
#include "kem/kernel/polynomial.h"

static void scale_code(struct goppa_code *code, const struct polynomial *g)
{
    struct slices values[PLANE_VECTORS];
    evaluate(values, g, &code->support);
    for (size_t v = 0; v < PLANE_VECTORS; v++) {
        slices_invert(&values[v], &values[v]);
        store_slices(&code->scale, v * VECTOR_BYTES, &values[v]);
    }
}

static void fill_matrix(struct matrix *matrix, const struct goppa_code *code)
{
    memset(matrix, 0, sizeof *matrix);
    for (size_t i = 0; i < MATRIX_PADDING; i++) {
        matrix->bytes[i / 8][i] = (uint8_t)(1 << i % 8);
    }
    for (size_t byte = 0; byte < PLANE_BYTES; byte += VECTOR_BYTES) {
        struct slices points;
        struct slices entries;
        load_slices(&points, &code->support, byte);
        load_slices(&entries, &code->scale, byte);
        const uint8_t *bytes = (const uint8_t *)&entries;
        for (size_t row = MATRIX_PADDING; row < MATRIX_ROWS; row += FIELD_BITS) {
            for (size_t j = 0; j < VECTOR_BYTES; j++) {
                UNROLL
                for (size_t k = 0; k < FIELD_BITS; k++) {
                    matrix->bytes[byte + j][row + k] = bytes[k * VECTOR_BYTES + j];
                }
            }
            slices_multiply(&entries, &entries, &points);
        }
    }
}

/*
 * The syndrome of a word for the polynomial g^degree: sums[i] is the sum, over the word's ones, of
 * support^i / g(support)^degree, for i < degree * t. The word is zero past its first `length`
 * bytes.
 */
static void goppa_syndrome(uint16_t *sums, size_t degree, const struct goppa_code *code,
                           const uint8_t word[PLANE_BYTES], size_t length)
{
    size_t vectors = (length + VECTOR_BYTES - 1) / VECTOR_BYTES;
    struct slices points[PLANE_VECTORS];
    struct slices terms[PLANE_VECTORS];
    for (size_t v = 0; v < vectors; v++) {
        struct slices scale;
        load_slices(&scale, &code->scale, v * VECTOR_BYTES);
        load_slices(&points[v], &code->support, v * VECTOR_BYTES);
        terms[v] = (struct slices){{load(word + v * VECTOR_BYTES)}};
        for (size_t i = 0; i < degree; i++) {
            slices_multiply(&terms[v], &terms[v], &scale);
        }
    }

    for (size_t i = 0; i < degree * ERROR_WEIGHT; i++) {
        struct slices total = {0};
        for (size_t v = 0; v < vectors; v++) {
            slices_add(&total, &terms[v]);
            slices_multiply(&terms[v], &terms[v], &points[v]);
        }
        sums[i] = 0;
        for (size_t k = 0; k < FIELD_BITS; k++) {
            sums[i] |= parity(total.bit[k]) << k;
        }
    }
}

static void find_roots(uint8_t roots[PLANE_BYTES], const struct polynomial *locator,
                       const struct planes *support)
{
    struct slices values[PLANE_VECTORS];
    evaluate(values, locator, support);
    for (size_t v = 0; v < PLANE_VECTORS; v++) {
        vector nonzero = {0};
        for (size_t k = 0; k < FIELD_BITS; k++) {
            nonzero |= values[v].bit[k];
        }
        store(roots + v * VECTOR_BYTES, ~nonzero);
    }
}

/* Spelled out, because a compiler's own count of bits may use a table. */
static uint32_t weight_of(const uint8_t error[ERROR_BYTES])
{
    uint32_t weight = 0;
    for (size_t i = 0; i < ERROR_BYTES; i++) {
        uint32_t pairs = (error[i] & 0x55) + (error[i] >> 1 & 0x55);
        uint32_t nibbles = (pairs & 0x33) + (pairs >> 2 & 0x33);
        weight += (nibbles & 15) + (nibbles >> 4);
    }
    return weight;
}

/* Decode of the specification. The syndrome, extended with zeros, is a codeword plus e. */
static uint64_t decode(uint8_t error[ERROR_BYTES], const struct goppa_code *code,
                       const uint8_t syndrome[SYNDROME_BYTES])
{
    uint8_t word[PLANE_BYTES] = {0};
    memcpy(word, syndrome, SYNDROME_BYTES);

    /* g and g^2 define the same binary code, and the 2t sums for g^2 locate t errors. */
    uint16_t sums[SEQUENCE_LENGTH];
    goppa_syndrome(sums, 2, code, word, SYNDROME_BYTES);
    struct polynomial locator;
    uint64_t valid = find_recurrence(&locator, sums);
    uint8_t roots[PLANE_BYTES];
    find_roots(roots, &locator, &code->support);
    memcpy(error, roots, ERROR_BYTES);

    /* Trust none of that: check the weight, and that removing e leaves a codeword. */
    valid &= mask_if_zero(weight_of(error) ^ ERROR_WEIGHT);
    for (size_t i = 0; i < ERROR_BYTES; i++) {
        word[i] ^= error[i];
    }
    goppa_syndrome(sums, 1, code, word, ERROR_BYTES);
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        valid &= mask_if_zero(sums[i]);
    }
    return valid;
}

#endif
