#include "kem/secret-key.h"

#include "kem/masks.h"

enum { DEEP_STACK_BYTES = 96 * 1024 };

size_t mctiny_one_time_secret_key_bytes(void)
{
    return sizeof(struct one_time_key);
}

void mct_read_polynomial(struct polynomial *polynomial, const uint8_t *bytes)
{
    *polynomial = (struct polynomial){0};
    for (size_t i = 0; i < ERROR_WEIGHT; i++) {
        polynomial->coefficient[i] = (bytes[2 * i] | bytes[2 * i + 1] << 8) & (FIELD_SIZE - 1);
    }
}

/* Packs the lowest bit of each of the word's bytes into one byte. */
static uint8_t gather_low_bits(uint64_t word)
{
    return (uint8_t)((word & 0x0101010101010101) * 0x0102040810204080 >> 56);
}

void mct_make_code(const struct kernel *kernel, struct goppa_code *code, const struct polynomial *g,
                   const uint16_t order[PLANE_BYTES * 8])
{
    for (size_t j = 0; j < PLANE_BYTES; j++) {
        uint64_t halves[2] = {0};
        for (size_t i = 0; i < 8; i++) {
            halves[0] |= (uint64_t)(order[8 * j + i] & 0xff) << 8 * i;
            halves[1] |= (uint64_t)(order[8 * j + i] >> 8) << 8 * i;
        }
        for (size_t k = 0; k < FIELD_BITS; k++) {
            code->support.plane[FIELD_BITS - 1 - k][j] = gather_low_bits(halves[k / 8] >> k % 8);
        }
    }
    kernel->scale_code(code, g);
}

/* Runs the Benes network on 0, 1, 2, ... Its layers swap at distances 1, 2, ..., 4096, ..., 1. */
static void order_from_control_bits(uint16_t order[FIELD_SIZE], const uint8_t *control_bits)
{
    for (size_t i = 0; i < FIELD_SIZE; i++) {
        order[i] = (uint16_t)i;
    }
    for (size_t layer = 0; layer < BENES_LAYERS; layer++) {
        const uint8_t *bits = control_bits + layer * BENES_LAYER_BYTES;
        size_t distance = (size_t)1 << (layer < FIELD_BITS ? layer : BENES_LAYERS - 1 - layer);
        for (size_t pair = 0; pair < FIELD_SIZE / 2; pair++) {
            size_t low = pair + (pair & -distance);
            swap_if(mask_of_bit(bits[pair / 8] >> pair % 8), &order[low], &order[low + distance]);
        }
    }
}

void mct_expand_long_term_key(const struct kernel *kernel, struct goppa_code *code,
                              const struct long_term_key *key)
{
    struct polynomial g;
    mct_read_polynomial(&g, key->polynomial);
    g.coefficient[ERROR_WEIGHT] = 1;
    uint16_t order[FIELD_SIZE];
    order_from_control_bits(order, key->control_bits);
    mct_make_code(kernel, code, &g, order);
}

__attribute__((noinline)) void mct_wipe_deep_stack(void)
{
    uint8_t stack[DEEP_STACK_BYTES];
    mct_wipe_registers();
    WIPE(stack);
}
