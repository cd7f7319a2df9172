/* What crypto/primitives.h takes from libsodium.js. lib/src/engine/wasm.ts is the other end. */
#include "crypto/primitives.h"

#include "host.h"

/*
 * libsodium.js has a heap of its own, so each argument is copied there first. These three return
 * its address in that heap; `done` copies back the outputs if asked, and wipes everything.
 */
IMPORT(sodium, input) uint32_t input(const void *bytes, size_t length);
IMPORT(sodium, output) uint32_t output(void *bytes, size_t length);
IMPORT(sodium, update) uint32_t update(void *bytes, size_t length);
IMPORT(sodium, done) void done(bool copy_outputs);

IMPORT(sodium, _crypto_xof_shake256)
int shake256(uint32_t out, size_t length, uint32_t in, uint32_t in_length, uint32_t zero);
IMPORT(sodium, _crypto_xof_shake256_init) int shake256_init(uint32_t state);
IMPORT(sodium, _crypto_xof_shake256_update)
int shake256_update(uint32_t state, uint32_t in, uint32_t in_length, uint32_t zero);
IMPORT(sodium, _crypto_xof_shake256_squeeze)
int shake256_squeeze(uint32_t state, uint32_t out, size_t length);
IMPORT(sodium, _crypto_scalarmult_base) int scalarmult_base(uint32_t share, uint32_t secret_key);
IMPORT(sodium, _crypto_scalarmult)
int scalarmult(uint32_t shared, uint32_t secret_key, uint32_t share);
IMPORT(sodium, _crypto_kem_mlkem768_seed_keypair)
int mlkem_key_pair(uint32_t public_key, uint32_t secret_key, uint32_t seed);
IMPORT(sodium, _crypto_kem_mlkem768_enc_deterministic)
int mlkem_enc(uint32_t ciphertext, uint32_t shared, uint32_t public_key, uint32_t seed);
IMPORT(sodium, _crypto_kem_mlkem768_dec)
int mlkem_dec(uint32_t shared, uint32_t ciphertext, uint32_t secret_key);
IMPORT(sodium, _crypto_kem_xwing_seed_keypair)
int xwing_key_pair(uint32_t public_key, uint32_t secret_key, uint32_t seed);
IMPORT(sodium, _crypto_kem_xwing_enc_deterministic)
int xwing_enc(uint32_t ciphertext, uint32_t shared, uint32_t public_key, uint32_t coins);
IMPORT(sodium, _crypto_kem_xwing_dec)
int xwing_dec(uint32_t shared, uint32_t ciphertext, uint32_t secret_key);

/* The upper half of a 64-bit length, which libsodium.js takes as a separate argument. */
enum { HIGH_WORD = 0 };
/* The size of crypto_xof_shake256_state. */
enum { SHAKE256_STATE_BYTES = 256 };

static bool succeeded(int result)
{
    done(result == 0);
    return result == 0;
}

enum mctiny_status mctiny_init(void)
{
    return MCTINY_OK;
}

void mct_shake256(uint8_t *out, size_t length, const struct span *parts, size_t count)
{
    uint32_t result = output(out, length);
    /* Inputs are laid end to end, which concatenates them. */
    uint32_t start = input(out, 0);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        input(parts[i].bytes, parts[i].length);
        total += parts[i].length;
    }
    succeeded(shake256(result, length, start, total, HIGH_WORD));
}

void mct_hash_with_prefix(uint8_t whole_hash[HASH_BYTES], uint8_t prefix_hash[HASH_BYTES],
                          const uint8_t *bytes, size_t length, size_t prefix_length)
{
    uint8_t state[SHAKE256_STATE_BYTES];
    succeeded(shake256_init(output(state, sizeof state)));
    succeeded(shake256_update(update(state, sizeof state), input(bytes, prefix_length),
                              prefix_length, HIGH_WORD));
    /* As an input, the state is squeezed in a copy. */
    succeeded(
        shake256_squeeze(input(state, sizeof state), output(prefix_hash, HASH_BYTES), HASH_BYTES));
    succeeded(shake256_update(update(state, sizeof state),
                              input(bytes + prefix_length, length - prefix_length),
                              length - prefix_length, HIGH_WORD));
    succeeded(
        shake256_squeeze(input(state, sizeof state), output(whole_hash, HASH_BYTES), HASH_BYTES));
}

void mct_x25519_share(uint8_t share[X25519_BYTES], const uint8_t secret_key[X25519_BYTES])
{
    succeeded(scalarmult_base(output(share, X25519_BYTES), input(secret_key, X25519_BYTES)));
}

bool mct_x25519(uint8_t shared[KEY_BYTES], const uint8_t secret_key[X25519_BYTES],
                const uint8_t share[X25519_BYTES])
{
    return succeeded(scalarmult(output(shared, KEY_BYTES), input(secret_key, X25519_BYTES),
                                input(share, X25519_BYTES)));
}

void mct_mlkem_key_pair(uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[MLKEM_SECRET_KEY_BYTES],
                        const uint8_t seed[MLKEM_SEED_BYTES])
{
    succeeded(mlkem_key_pair(output(public_key, MLKEM_PUBLIC_KEY_BYTES),
                             output(secret_key, MLKEM_SECRET_KEY_BYTES),
                             input(seed, MLKEM_SEED_BYTES)));
}

bool mct_mlkem_encapsulate(uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES], uint8_t shared[KEY_BYTES],
                           const uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                           const uint8_t seed[SEED_BYTES])
{
    return succeeded(mlkem_enc(output(ciphertext, MLKEM_CIPHERTEXT_BYTES),
                               output(shared, KEY_BYTES), input(public_key, MLKEM_PUBLIC_KEY_BYTES),
                               input(seed, SEED_BYTES)));
}

bool mct_mlkem_decapsulate(uint8_t shared[KEY_BYTES],
                           const uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES],
                           const uint8_t secret_key[MLKEM_SECRET_KEY_BYTES])
{
    return succeeded(mlkem_dec(output(shared, KEY_BYTES), input(ciphertext, MLKEM_CIPHERTEXT_BYTES),
                               input(secret_key, MLKEM_SECRET_KEY_BYTES)));
}

void mct_xwing_key_pair(uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[XWING_SECRET_KEY_BYTES], const uint8_t seed[SEED_BYTES])
{
    succeeded(xwing_key_pair(output(public_key, XWING_PUBLIC_KEY_BYTES),
                             output(secret_key, XWING_SECRET_KEY_BYTES), input(seed, SEED_BYTES)));
}

bool mct_xwing_encapsulate(uint8_t ciphertext[XWING_CIPHERTEXT_BYTES], uint8_t shared[KEY_BYTES],
                           const uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                           const uint8_t coins[XWING_COINS_BYTES])
{
    return succeeded(xwing_enc(output(ciphertext, XWING_CIPHERTEXT_BYTES),
                               output(shared, KEY_BYTES), input(public_key, XWING_PUBLIC_KEY_BYTES),
                               input(coins, XWING_COINS_BYTES)));
}

bool mct_xwing_decapsulate(uint8_t shared[KEY_BYTES],
                           const uint8_t ciphertext[XWING_CIPHERTEXT_BYTES],
                           const uint8_t secret_key[XWING_SECRET_KEY_BYTES])
{
    return succeeded(xwing_dec(output(shared, KEY_BYTES), input(ciphertext, XWING_CIPHERTEXT_BYTES),
                               input(secret_key, XWING_SECRET_KEY_BYTES)));
}
