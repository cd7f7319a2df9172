#include "crypto/secrets.h"

#include <string.h>

#if defined(__x86_64__)
#include <sodium/runtime.h>
#endif

enum { STACK_WIPE_BYTES = 32 * 1024, SHALLOW_STACK_WIPE_BYTES = 12 * 1024 };

void mctiny_wipe(void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

/* Repeats an instruction, with "\\i" standing for each of the numbers. */
#define FOR_EACH(numbers, instruction) ".irp i," numbers "\n" instruction "\n.endr"
#define LOW_REGISTERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH_REGISTERS "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* The compiler keeps nothing in the registers that are not listed as changed: this is a call. */
__attribute__((noinline)) void mct_wipe_registers(void)
{
#if defined(__x86_64__)
    /* The C library copies memory through these where they exist, and little else writes them. */
    if (sodium_runtime_has_avx512f()) {
        __asm__ volatile(FOR_EACH(HIGH_REGISTERS, "vmovd %0, %%xmm\\i") : : "r"(0));
    }
    if (sodium_runtime_has_avx()) {
        __asm__ volatile("vzeroupper");
    }
    __asm__ volatile(FOR_EACH(LOW_REGISTERS, "pxor %%xmm\\i, %%xmm\\i")
                     :
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#elif defined(__aarch64__)
    __asm__ volatile(FOR_EACH(LOW_REGISTERS "," HIGH_REGISTERS, "movi v\\i\\().16b, #0")
                     :
                     :
                     : "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15");
#endif
}

__attribute__((noinline)) void mct_wipe_stack(void)
{
    uint8_t stack[STACK_WIPE_BYTES];
    mct_wipe_registers();
    WIPE(stack);
}

__attribute__((noinline)) void mct_wipe_shallow_stack(void)
{
    uint8_t stack[SHALLOW_STACK_WIPE_BYTES];
    mct_wipe_registers();
    WIPE(stack);
}

bool mct_equal(const uint8_t *a, const uint8_t *b, size_t length)
{
    uint32_t difference = 0;
    for (size_t i = 0; i < length; i++) {
        difference |= a[i] ^ b[i];
        /* The compiler cannot see the value, so it cannot stop early. */
        __asm__("" : "+r"(difference));
    }
    uint32_t equal = (difference - 1) >> 31;
    /* Every caller reveals the result by accepting or refusing. */
    DECLASSIFY(&equal, sizeof equal);
    return equal != 0;
}
