/*
 * The sort behind the control bits, which is most of a long-term key's cost: Batcher's bitonic
 * network, in the form where every comparison puts the lesser value first. Vectors of four lanes
 * exist on every target, so it needs no kernel of its own.
 */
#include "kem/pqclean/int32_sort.h"

#include <stddef.h>
#include <string.h>

enum { LANES = 4 };
typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

static lanes load(const int32_t *values)
{
    lanes v;
    memcpy(&v, values, sizeof v);
    return v;
}

static void store(int32_t *values, lanes v)
{
    memcpy(values, &v, sizeof v);
}

/* Lane i of the result is lane i ^ flip. */
static lanes partners(lanes v, int flip)
{
    return (lanes){v[0 ^ flip], v[1 ^ flip], v[2 ^ flip], v[3 ^ flip]};
}

/* Orders each lane with its partner in the same vector. */
static inline lanes order_within(lanes v, int flip)
{
    const lanes index = {0, 1, 2, 3};
    const lanes other = partners(v, flip);
    const lanes swap = (v > other) ^ (index > partners(index, flip));
    return v ^ ((v ^ other) & swap);
}

/* Orders each lane of `low` with its partner in `high`. */
static inline void order_between(int32_t *low, int32_t *high, int flip)
{
    const lanes a = load(low);
    const lanes b = partners(load(high), flip);
    const lanes difference = (a ^ b) & (a > b);
    store(low, a ^ difference);
    store(high, partners(b ^ difference, flip));
}

/* Both halves of the run are sorted. */
static void merge(int32_t *run, size_t length)
{
    for (size_t i = 0; i < length / 2; i += LANES) {
        order_between(run + i, run + length - LANES - i, LANES - 1);
    }
    for (size_t distance = length / 4; distance >= LANES; distance /= 2) {
        for (size_t pair = 0; pair < length / 2; pair += LANES) {
            int32_t *low = run + pair + (pair & -distance);
            order_between(low, low + distance, 0);
        }
    }
    for (size_t i = 0; i < length; i += LANES) {
        store(run + i, order_within(order_within(load(run + i), 2), 1));
    }
}

void mct_sort(int32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        store(values + i, order_within(order_within(order_within(load(values + i), 1), 3), 1));
    }
    for (size_t length = 2 * LANES; length <= count; length *= 2) {
        for (size_t start = 0; start < count; start += length) {
            merge(values + start, length);
        }
    }
}
