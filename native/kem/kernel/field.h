/* GF(2^13), modulo z^13 + z^4 + z^3 + z + 1: single elements, and a bitsliced vector of them. */
#ifndef MCT_KERNEL_FIELD_H
#define MCT_KERNEL_FIELD_H

#include "kem/kernel/vector.h"
#include "kem/masks.h"

enum { FIELD_MODULUS = 0x201b };

static inline uint16_t times_z(uint16_t a)
{
    return (uint16_t)(a << 1 ^ (FIELD_MODULUS & mask_of_bit(a >> (FIELD_BITS - 1))));
}

static uint16_t field_multiply(uint16_t a, uint16_t b)
{
    uint16_t product = 0;
    for (int k = FIELD_BITS - 1; k >= 0; k--) {
        product = times_z(product) ^ (a & mask_of_bit(b >> k));
    }
    return product;
}

/* a^(2^13 - 2) */
static uint16_t field_invert(uint16_t a)
{
    uint16_t power = a;
    for (int ones = 1; ones < FIELD_BITS - 1; ones++) {
        power = field_multiply(field_multiply(power, power), a);
    }
    return field_multiply(power, power);
}

/* As many elements as a vector has bits. */
struct slices {
    vector bit[FIELD_BITS];
};

enum { PLANE_VECTORS = PLANE_BYTES / VECTOR_BYTES };

static inline void load_slices(struct slices *slices, const struct planes *planes, size_t byte)
{
    for (size_t k = 0; k < FIELD_BITS; k++) {
        slices->bit[k] = load(planes->plane[k] + byte);
    }
}

static inline void store_slices(struct planes *planes, size_t byte, const struct slices *slices)
{
    for (size_t k = 0; k < FIELD_BITS; k++) {
        store(planes->plane[k] + byte, slices->bit[k]);
    }
}

static inline void slices_repeat(struct slices *slices, uint16_t element)
{
    UNROLL
    for (int k = 0; k < FIELD_BITS; k++) {
        slices->bit[k] = spread_bit16(repeat16(element), k);
    }
}

static inline void slices_add(struct slices *sum, const struct slices *a)
{
    UNROLL
    for (size_t k = 0; k < FIELD_BITS; k++) {
        sum->bit[k] ^= a->bit[k];
    }
}

/*
 * Horner's rule over the bits of b, reducing at each step, so that the sum fits in 13 registers.
 * `product` may be either factor.
 */
__attribute__((noinline)) static void
slices_multiply(struct slices *product, const struct slices *a, const struct slices *b)
{
    vector sum[FIELD_BITS] = {0};
    DO_NOT_UNROLL
    for (int k = FIELD_BITS - 1; k >= 0; k--) {
        vector overflow = sum[FIELD_BITS - 1];
        vector factor = b->bit[k];
        UNROLL
        for (int i = FIELD_BITS - 1; i >= 0; i--) {
            sum[i] = (i > 0 ? sum[i - 1] : (vector){0}) ^ (a->bit[i] & factor);
            if (FIELD_MODULUS >> i & 1) {
                sum[i] ^= overflow;
            }
        }
    }
    UNROLL
    for (size_t i = 0; i < FIELD_BITS; i++) {
        product->bit[i] = sum[i];
    }
}

static void slices_invert(struct slices *inverse, const struct slices *a)
{
    struct slices power = *a;
    for (int ones = 1; ones < FIELD_BITS - 1; ones++) {
        slices_multiply(&power, &power, &power);
        slices_multiply(&power, &power, a);
    }
    slices_multiply(inverse, &power, &power);
}

#endif
