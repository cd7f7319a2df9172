/* Decap with plaintext confirmation and implicit rejection, as specified in 2019. */
#include "kem/secret-key.h"

#include "kem/masks.h"
#include "kem/pqclean.h"

/* `decoded` is a mask. Nothing shows whether the ciphertext was valid, not even to the caller. */
static void derive_key(uint8_t key[KEY_BYTES], const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                       uint64_t decoded, const uint8_t error[ERROR_BYTES],
                       const uint8_t rejection_secret[ERROR_BYTES])
{
    uint8_t confirmation[HASH_BYTES];
    HASH(confirmation, {"\2", 1}, {error, ERROR_BYTES});
    uint64_t faults = ciphertext[SYNDROME_BYTES - 1] >> KEY_ROWS % 8; /* the unused bits */
    for (size_t i = 0; i < HASH_BYTES; i++) {
        faults |= confirmation[i] ^ ciphertext[SYNDROME_BYTES + i];
    }
    uint64_t valid = decoded & mask_if_zero(faults);

    uint8_t domain = valid & 1;
    uint8_t secret[ERROR_BYTES];
    for (size_t i = 0; i < ERROR_BYTES; i++) {
        secret[i] = (uint8_t)choose(valid, error[i], rejection_secret[i]);
    }
    HASH(key, {&domain, 1}, {secret, ERROR_BYTES}, {ciphertext, MCTINY_CIPHERTEXT_BYTES});
}

__attribute__((noinline)) static void decapsulate(const struct kernel *kernel,
                                                  uint8_t key[KEY_BYTES],
                                                  const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                                                  const struct goppa_code *code,
                                                  const uint8_t rejection_secret[ERROR_BYTES])
{
    uint8_t error[ERROR_BYTES];
    uint64_t decoded = kernel->decode(error, code, ciphertext);
    derive_key(key, ciphertext, decoded, error, rejection_secret);
}

__attribute__((noinline)) static void
expand_and_decapsulate(const struct kernel *kernel, uint8_t key[KEY_BYTES],
                       const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                       const struct long_term_key *secret_key)
{
    struct goppa_code code;
    mct_expand_long_term_key(kernel, &code, secret_key);
    decapsulate(kernel, key, ciphertext, &code, secret_key->rejection_secret);
}

#ifdef MCTINY_PQCLEAN_AVX2
/* With control bits at hand, PQClean's FFT decoder is several times faster than ours. */
__attribute__((noinline)) static void
decapsulate_by_fft(uint8_t key[KEY_BYTES], const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                   const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES])
{
    uint8_t error[ERROR_BYTES];
    const uint8_t *code = secret_key + offsetof(struct long_term_key, polynomial);
    int failed = PQCLEAN_MCELIECE6960119F_AVX2_decrypt(error, code, ciphertext);
    derive_key(key, ciphertext, ~mask_of_bit(failed), error, secret_key);
}
#endif

void mct_decapsulate_on(const struct kernel *kernel, uint8_t key[KEY_BYTES],
                        const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                        const uint8_t *secret_key)
{
    const struct one_time_key *one_time = (const struct one_time_key *)secret_key;
    decapsulate(kernel, key, ciphertext, &one_time->code, one_time->rejection_secret);
    mct_wipe_deep_stack();
}

void mct_decapsulate_long_term_on(const struct kernel *kernel, uint8_t key[KEY_BYTES],
                                  const uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                                  const uint8_t secret_key[MCTINY_SECRET_KEY_BYTES])
{
#ifdef MCTINY_PQCLEAN_AVX2
    if (kernel == &mct_kernel_avx2) {
        decapsulate_by_fft(key, ciphertext, secret_key);
        mct_wipe_deep_stack();
        return;
    }
#endif
    expand_and_decapsulate(kernel, key, ciphertext, (const struct long_term_key *)secret_key);
    mct_wipe_deep_stack();
}
