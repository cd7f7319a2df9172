/* Chooses a kernel for the CPU, and binds the KEM's interface to it. */
#include "kem/kernel.h"

#if defined(__x86_64__)
/* mctiny_init() has libsodium query the CPU once. Under a hypervisor, each CPUID is a trap. */
#include <sodium/runtime.h>
#endif

const struct kernel *mct_kernel(size_t rank)
{
    static const struct kernel *const kernels[] = {
#if defined(__x86_64__)
        &mct_kernel_avx2,
        &mct_kernel_ssse3,
#elif defined(__aarch64__)
        &mct_kernel_neon,
#endif
#if defined(__wasm__)
        &mct_kernel_wasm,
#else
        &mct_kernel_plain,
#endif
    };
#if defined(__x86_64__)
    if (!sodium_runtime_has_avx2()) {
        rank += sodium_runtime_has_ssse3() ? 1 : 2;
    }
#endif
    return rank < sizeof kernels / sizeof kernels[0] ? kernels[rank] : NULL;
}

const char *mct_kernel_name(void)
{
    return mct_kernel(0)->name;
}

void mct_error_bits(uint8_t *bits, const struct error_draws *error, size_t first, size_t count)
{
    mct_error_bits_on(mct_kernel(0), bits, error, first, count);
}

uint16_t mct_multiply_block(const uint8_t block[BLOCK_BYTES],
                            const uint8_t error_part[BLOCK_ROW_BYTES])
{
    return mct_kernel(0)->multiply_band(block, error_part, BLOCK_ROW_BYTES);
}

void mct_syndrome(uint8_t syndrome[SYNDROME_BYTES],
                  const uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                  const uint8_t error[ERROR_BYTES])
{
    mct_syndrome_on(mct_kernel(0), syndrome, public_key, error);
}

void mctiny_generate_one_time_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES], uint8_t *secret_key,
                                  void *workspace, const uint8_t seed[MCTINY_SEED_BYTES])
{
    mct_generate_one_time_key_on(mct_kernel(0), public_key, secret_key, workspace, seed);
}

void mct_generate_long_term_key(uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES],
                                uint8_t secret_key[MCTINY_SECRET_KEY_BYTES], void *workspace,
                                const uint8_t seed[SEED_BYTES])
{
    mct_generate_long_term_key_on(mct_kernel(0), public_key, secret_key, workspace, seed);
}

void mctiny_decapsulate(uint8_t key[MCTINY_KEY_BYTES],
                        const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                        const uint8_t *one_time_secret_key)
{
    mct_decapsulate_on(mct_kernel(0), key, ciphertext, one_time_secret_key);
}

void mct_decapsulate_long_term(uint8_t key[KEY_BYTES],
                               const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                               const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES])
{
    mct_decapsulate_long_term_on(mct_kernel(0), key, ciphertext, secret_key);
}
