/* Orders the field with Batcher's bitonic sorting network. */
#ifndef MCT_KERNEL_SORT_H
#define MCT_KERNEL_SORT_H

#include "kem/kernel/vector.h"
#include "kem/masks.h"

/*
 * Where the network's wire lies in memory. Its top three bits choose the lane, because only 6 of
 * the 91 stages compare wires that differ there; all others compare whole vectors.
 */
static inline size_t wire_slot(size_t wire)
{
    return (wire << 3 | wire >> (FIELD_BITS - 3)) % FIELD_SIZE;
}

/* The two vectors may overlap, so long as the lanes that move do not. */
static inline void swap_lanes(uint32_t *low, size_t distance, vector mask)
{
    vector difference = (load(low) ^ load(low + distance)) & mask;
    xor_into(low, difference);
    xor_into(low + distance, difference);
}

/* Orders each pair of slots that differ in the bit `distance`; downwards if they have `descend`. */
static void sort_stage(struct sort_space *space, size_t distance, size_t descend)
{
    vector is_lower = (vector)((count32(0) & (uint32_t)distance) == 0);
    for (size_t slot = 0; slot < FIELD_SIZE; slot += LANES32) {
        slot += slot & distance;
        if (slot == FIELD_SIZE) {
            break;
        }
        uint32_t *keys = space->keys + slot;
        vector greater = (vector)((lanes32)load(keys) > (lanes32)load(keys + distance));
        vector ascends = (vector)((count32(slot) & (uint32_t)descend) == 0);
        vector swap = ~(greater ^ ascends) & is_lower;
        swap_lanes(keys, distance, swap);
        swap_lanes(space->indices + slot, distance, swap);
    }
}

static bool order_field(uint16_t order[FIELD_SIZE], struct sort_space *space,
                        const uint32_t keys[FIELD_SIZE])
{
    memset(space, 0, sizeof *space);
    for (uint32_t i = 0; i < FIELD_SIZE; i++) {
        space->keys[i] = keys[i];
        space->indices[i] = i;
    }
    for (size_t run = 2; run <= FIELD_SIZE; run *= 2) {
        for (size_t distance = run / 2; distance > 0; distance /= 2) {
            sort_stage(space, wire_slot(distance), wire_slot(run % FIELD_SIZE));
        }
    }

    for (size_t i = 0; i < FIELD_SIZE; i++) {
        order[i] = (uint16_t)space->indices[wire_slot(i)];
    }
    uint64_t distinct = UINT64_MAX;
    for (size_t i = 1; i < FIELD_SIZE; i++) {
        distinct &= mask_if_nonzero(space->keys[wire_slot(i - 1)] ^ space->keys[wire_slot(i)]);
    }
    /* A rejected attempt is thrown away, and every key that is kept passes. */
    DECLASSIFY(&distinct, sizeof distinct);
    return distinct != 0;
}

#endif
