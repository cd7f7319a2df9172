#include "crypto/secrets.h"

#include <string.h>

enum { STACK_WIPE_BYTES = 32 * 1024 };

void mctiny_wipe(void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

__attribute__((noinline)) void mct_wipe_stack(void)
{
    uint8_t stack[STACK_WIPE_BYTES];
    WIPE(stack);
}

bool mct_equal(const uint8_t *a, const uint8_t *b, size_t length)
{
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < length; i++) {
        difference |= a[i] ^ b[i];
    }
    uint32_t equal = ((uint32_t)difference - 1) >> 31;
    /* Every caller reveals the result by accepting or refusing. */
    DECLASSIFY(&equal, sizeof equal);
    return equal != 0;
}
