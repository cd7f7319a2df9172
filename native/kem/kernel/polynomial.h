/*
 * Polynomials over GF(2^13), one coefficient to a 16-bit lane. In that form, multiplying by a power
 * of x is only a matter of where a load starts.
 */
#ifndef MCT_KERNEL_POLYNOMIAL_H
#define MCT_KERNEL_POLYNOMIAL_H

#include "kem/kernel/field.h"

enum {
    TERMS = sizeof(struct polynomial) / sizeof(uint16_t),
    SEQUENCE_LENGTH = 2 * ERROR_WEIGHT,
    /* GF(2^mt) is GF(2^13)[y] modulo y^119 + y^8 + 1. */
    EXTENSION_MIDDLE_TERM = 8,
};

/* sum += factor * terms */
static void add_multiple(uint16_t sum[TERMS], uint16_t factor, const uint16_t terms[TERMS])
{
    vector multiples[FIELD_BITS];
    for (int k = 0; k < FIELD_BITS; k++) {
        multiples[k] = repeat16(factor);
        factor = times_z(factor);
    }
    for (size_t i = 0; i < TERMS; i += LANES16) {
        vector term = load(terms + i);
        vector product = {0};
        UNROLL
        for (int k = 0; k < FIELD_BITS; k++) {
            product ^= multiples[k] & spread_bit16(term, k);
        }
        xor_into(sum + i, product);
    }
}

static uint16_t inner_product(const uint16_t a[TERMS], const uint16_t b[TERMS])
{
    uint16_t product = 0;
    for (int k = FIELD_BITS - 1; k >= 0; k--) {
        vector sum = {0};
        for (size_t i = 0; i < TERMS; i += LANES16) {
            sum ^= load(a + i) & spread_bit16(load(b + i), k);
        }
        product = times_z(product) ^ fold16(sum);
    }
    return product;
}

/*
 * The Berlekamp-Massey algorithm, without inversions. Returns a mask that says whether the shortest
 * recurrence of the sequence has length t, and if so gives a multiple of its characteristic
 * polynomial. Dropping high terms is safe: they matter only once the length has passed t.
 */
static uint64_t find_recurrence(struct polynomial *characteristic,
                                const uint16_t sequence[SEQUENCE_LENGTH])
{
    uint16_t reversed[SEQUENCE_LENGTH + TERMS] = {0};
    for (size_t n = 0; n < SEQUENCE_LENGTH; n++) {
        reversed[SEQUENCE_LENGTH - 1 - n] = sequence[n];
    }

    /* The connection polynomial as it was before its length last grew, and its discrepancy then. */
    uint16_t earlier_terms[SEQUENCE_LENGTH + TERMS] = {[SEQUENCE_LENGTH] = 1};
    uint16_t earlier_discrepancy = 1;
    uint16_t connection[TERMS] = {1};
    uint64_t length = 0;

    for (size_t n = 0; n < SEQUENCE_LENGTH; n++) {
        size_t start = SEQUENCE_LENGTH - 1 - n;
        uint16_t *earlier = earlier_terms + start; /* gains a factor x at each step */
        uint16_t discrepancy = inner_product(connection, reversed + start);
        uint16_t corrected[TERMS] = {0};
        add_multiple(corrected, earlier_discrepancy, connection);
        add_multiple(corrected, discrepancy, earlier);

        uint64_t grows = mask_if_nonzero(discrepancy) & ~mask_of_bit((n - 2 * length) >> 63);
        for (size_t i = 0; i < TERMS; i += LANES16) {
            xor_into(earlier + i, (load(earlier + i) ^ load(connection + i)) & grows);
        }
        earlier_discrepancy = (uint16_t)choose(grows, discrepancy, earlier_discrepancy);
        length = choose(grows, n + 1 - length, length);
        memcpy(connection, corrected, sizeof connection);
    }

    *characteristic = (struct polynomial){0};
    for (size_t i = 0; i <= ERROR_WEIGHT; i++) {
        characteristic->coefficient[i] = connection[ERROR_WEIGHT - i];
    }
    return mask_if_zero(length ^ ERROR_WEIGHT);
}

/* In GF(2^mt). `product` may be either factor. */
static void extension_multiply(struct polynomial *product, const struct polynomial *a,
                               const struct polynomial *b)
{
    uint16_t wide[ERROR_WEIGHT + TERMS] = {0};
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        add_multiple(wide + i, a->coefficient[i], b->coefficient);
    }
    for (size_t i = 2 * ERROR_WEIGHT - 2; i >= ERROR_WEIGHT; i--) {
        wide[i - ERROR_WEIGHT + EXTENSION_MIDDLE_TERM] ^= wide[i];
        wide[i - ERROR_WEIGHT] ^= wide[i];
        wide[i] = 0;
    }
    memcpy(product->coefficient, wide, sizeof product->coefficient);
}

/*
 * The constant term of a * b is the inner product of b with this dual of a. Among the powers of y
 * that a product reaches, only y^0, y^t and y^(2t - 8) have a constant term.
 */
static void extension_dual(uint16_t dual[TERMS], const struct polynomial *a)
{
    static const size_t powers[] = {0, ERROR_WEIGHT, 2 * ERROR_WEIGHT - EXTENSION_MIDDLE_TERM};
    memset(dual, 0, TERMS * sizeof *dual);
    for (size_t p = 0; p < sizeof powers / sizeof *powers; p++) {
        for (size_t i = 0; i < ERROR_WEIGHT; i++) {
            if (i <= powers[p] && powers[p] - i < ERROR_WEIGHT) {
                dual[i] ^= a->coefficient[powers[p] - i];
            }
        }
    }
}

/*
 * The constant terms of the element's powers obey its minimal polynomial. That is irreducible and
 * the sequence starts with 1, so they obey nothing shorter. Baby steps and giant steps give the 2t
 * terms for 30 products, where the specification solves a linear system after t.
 */
static bool minimal_polynomial(struct polynomial *g, const struct polynomial *element)
{
    enum { BABY_STEPS = 16 };
    uint16_t duals[BABY_STEPS][TERMS];
    struct polynomial stride = {{1}};
    for (size_t i = 0; i < BABY_STEPS; i++) {
        extension_dual(duals[i], &stride);
        extension_multiply(&stride, &stride, element);
    }

    uint16_t sequence[SEQUENCE_LENGTH];
    struct polynomial power = {{1}};
    for (size_t n = 0; n < SEQUENCE_LENGTH; n++) {
        if (n > 0 && n % BABY_STEPS == 0) {
            extension_multiply(&power, &power, &stride);
        }
        sequence[n] = inner_product(power.coefficient, duals[n % BABY_STEPS]);
    }

    struct polynomial multiple;
    uint64_t full_degree = find_recurrence(&multiple, sequence);
    *g = (struct polynomial){0};
    add_multiple(g->coefficient, field_invert(multiple.coefficient[ERROR_WEIGHT]),
                 multiple.coefficient);

    /* A rejected attempt is thrown away, and every key that is kept passes. */
    DECLASSIFY(&full_degree, sizeof full_degree);
    return full_degree != 0;
}

#endif
