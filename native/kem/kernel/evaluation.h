/*
 * A polynomial's values on the whole support, by the decomposition of Fedorenko and Trifonov:
 *
 *     f(x) = f[3] x^3 + the sum over i = 0, 5, 10, ... of x^i A_i(x), where
 *     A_i(x) = f[i] + f[i + 1] x + f[i + 2] x^2 + f[i + 4] x^4 + f[i + 8] x^8.
 *
 * Squaring is linear over GF(2), so each A_i is an affine map, and costs what one product does.
 * Horner's rule in x^5 then takes five terms for the price of two.
 */
#ifndef MCT_KERNEL_EVALUATION_H
#define MCT_KERNEL_EVALUATION_H

#include "kem/kernel/field.h"

enum { AFFINE_TERMS = 5, LAST_AFFINE_MAP = ERROR_WEIGHT - ERROR_WEIGHT % AFFINE_TERMS };
_Static_assert(LAST_AFFINE_MAP + 8 < sizeof(struct polynomial) / sizeof(uint16_t),
               "the last map reads zeros past the leading term");

/* Every bit is spread over a whole vector. */
struct affine_map {
    struct slices constant;
    struct slices image[FIELD_BITS]; /* of z^k */
};

static void make_affine_map(struct affine_map *map, const uint16_t *f)
{
    slices_repeat(&map->constant, f[0]);
    uint16_t images[FIELD_BITS] = {0};
    for (size_t exponent = 1; exponent <= 8; exponent *= 2) {
        uint16_t term = f[exponent];
        for (size_t k = 0; k < FIELD_BITS; k++) {
            images[k] ^= term;
            for (size_t i = 0; i < exponent; i++) {
                term = times_z(term);
            }
        }
    }
    for (size_t k = 0; k < FIELD_BITS; k++) {
        slices_repeat(&map->image[k], images[k]);
    }
}

/* sum += map(x), for the points x of one vector. */
__attribute__((noinline)) static void add_affine_image(struct slices *sum,
                                                       const struct affine_map *map,
                                                       const struct planes *support, size_t byte)
{
    struct slices points;
    load_slices(&points, support, byte);
    DO_NOT_UNROLL
    for (size_t i = 0; i < FIELD_BITS; i++) {
        vector bit = sum->bit[i] ^ map->constant.bit[i];
        UNROLL
        for (size_t k = 0; k < FIELD_BITS; k++) {
            bit ^= map->image[k].bit[i] & points.bit[k];
        }
        sum->bit[i] = bit;
    }
}

/* The degree of f is at most t. */
static void evaluate(struct slices values[PLANE_VECTORS], const struct polynomial *f,
                     const struct planes *support)
{
    struct slices points;
    struct slices fifth_powers[PLANE_VECTORS];
    for (size_t v = 0; v < PLANE_VECTORS; v++) {
        load_slices(&points, support, v * VECTOR_BYTES);
        slices_multiply(&fifth_powers[v], &points, &points);
        slices_multiply(&fifth_powers[v], &fifth_powers[v], &fifth_powers[v]);
        slices_multiply(&fifth_powers[v], &fifth_powers[v], &points);
        values[v] = (struct slices){0};
    }

    for (int i = LAST_AFFINE_MAP; i >= 0; i -= AFFINE_TERMS) {
        struct affine_map map;
        make_affine_map(&map, f->coefficient + i);
        for (size_t v = 0; v < PLANE_VECTORS; v++) {
            slices_multiply(&values[v], &values[v], &fifth_powers[v]);
            add_affine_image(&values[v], &map, support, v * VECTOR_BYTES);
        }
    }

    for (size_t v = 0; v < PLANE_VECTORS; v++) {
        struct slices cubic_term;
        slices_repeat(&cubic_term, f->coefficient[3]);
        load_slices(&points, support, v * VECTOR_BYTES);
        for (size_t i = 0; i < 3; i++) {
            slices_multiply(&cubic_term, &cubic_term, &points);
        }
        slices_add(&values[v], &cubic_term);
    }
}

#endif
