/*
 * Calls that the linker diverts here. Two values inside libsodium, which we do not patch, are
 * declassified; nothing is suppressed.
 */
#include "links.h"

#include "crypto/secrets.h"

#include <string.h>

#define WRAP(result, name, ...)                                                                    \
    result real_##name(__VA_ARGS__) __asm__("__real_" #name);                                      \
    result wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                   \
    result wrapped_##name(__VA_ARGS__)

static const char *best_kernel = "";

void limit_cpu_to(const char *name)
{
    best_kernel = name;
}

WRAP(int, sodium_runtime_has_avx2, void)
{
    return strcmp(best_kernel, "avx2") == 0 && real_sodium_runtime_has_avx2();
}

WRAP(int, sodium_runtime_has_ssse3, void)
{
    return strcmp(best_kernel, "plain") != 0 && real_sodium_runtime_has_ssse3();
}

WRAP(int, crypto_xof_shake128_squeeze, void *state, uint8_t *out, size_t length)
{
    int result = real_crypto_xof_shake128_squeeze(state, out, length);
    /* SHAKE128 serves only to sample ML-KEM's matrix, from a seed that is in the public key. */
    DECLASSIFY(out, length);
    return result;
}

WRAP(int, crypto_scalarmult_curve25519, uint8_t *shared, const uint8_t *secret,
     const uint8_t *share)
{
    int result = real_crypto_scalarmult_curve25519(shared, secret, share);
    /* X-Wing asks whether the share has small order, which depends on the share alone. */
    DECLASSIFY(&result, sizeof result);
    return result;
}
