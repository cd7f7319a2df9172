/* Constant-time decisions. A mask has all of its bits set for "yes", and none for "no". */
#ifndef MCT_MASKS_H
#define MCT_MASKS_H

#include "crypto/secrets.h"

/* The mask of the lowest bit. A compiler that knew it for a mask could use it to branch. */
static inline uint64_t mask_of_bit(uint64_t word)
{
    uint64_t mask = -(word & 1);
    __asm__("" : "+r"(mask));
    return mask;
}

static inline uint64_t mask_if_nonzero(uint64_t word)
{
    return mask_of_bit((word | -word) >> 63);
}

static inline uint64_t mask_if_zero(uint64_t word)
{
    return ~mask_if_nonzero(word);
}

static inline uint64_t choose(uint64_t mask, uint64_t yes, uint64_t no)
{
    return no ^ (mask & (yes ^ no));
}

static inline void swap_if(uint64_t mask, uint16_t *a, uint16_t *b)
{
    uint16_t difference = (uint16_t)(mask & (*a ^ *b));
    *a ^= difference;
    *b ^= difference;
}

#endif
