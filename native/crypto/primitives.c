#include "crypto/primitives.h"

#include "crypto/secrets.h"

#include <sodium.h>

enum mctiny_status mctiny_init(void)
{
    return sodium_init() < 0 ? MCTINY_INIT_FAILED : MCTINY_OK;
}

void mct_shake256(uint8_t *out, size_t length, const struct span *parts, size_t count)
{
    crypto_xof_shake256_state state;
    crypto_xof_shake256_init(&state);
    for (size_t i = 0; i < count; i++) {
        crypto_xof_shake256_update(&state, parts[i].bytes, parts[i].length);
    }
    crypto_xof_shake256_squeeze(&state, out, length);
    WIPE(state);
}

_Static_assert(sizeof(struct sha256) == sizeof(crypto_hash_sha256_state), "it is libsodium's");

void mct_sha256_start(struct sha256 *sha256)
{
    crypto_hash_sha256_init((crypto_hash_sha256_state *)sha256);
}

void mct_sha256_add(struct sha256 *sha256, const void *bytes, size_t length)
{
    crypto_hash_sha256_update((crypto_hash_sha256_state *)sha256, bytes, length);
}

void mct_sha256_finish(uint8_t hash[HASH_BYTES], struct sha256 *sha256)
{
    crypto_hash_sha256_final((crypto_hash_sha256_state *)sha256, hash);
}

void mct_hash_with_prefix(uint8_t whole_hash[HASH_BYTES], uint8_t prefix_hash[HASH_BYTES],
                          const uint8_t *bytes, size_t length, size_t prefix_length)
{
    crypto_xof_shake256_state whole;
    crypto_xof_shake256_init(&whole);
    crypto_xof_shake256_update(&whole, bytes, prefix_length);
    crypto_xof_shake256_state prefix = whole;
    crypto_xof_shake256_squeeze(&prefix, prefix_hash, HASH_BYTES);
    crypto_xof_shake256_update(&whole, bytes + prefix_length, length - prefix_length);
    crypto_xof_shake256_squeeze(&whole, whole_hash, HASH_BYTES);
}

void mct_keystream(uint8_t *out, size_t length, const uint8_t key[KEY_BYTES])
{
    randombytes_buf_deterministic(out, length, key);
}

void mct_x25519_share(uint8_t share[X25519_BYTES], const uint8_t secret_key[X25519_BYTES])
{
    crypto_scalarmult_base(share, secret_key);
}

bool mct_x25519(uint8_t shared[KEY_BYTES], const uint8_t secret_key[X25519_BYTES],
                const uint8_t share[X25519_BYTES])
{
    int result = crypto_scalarmult(shared, secret_key, share);
    /* Whether the share has small order depends on the share alone. */
    DECLASSIFY(&result, sizeof result);
    return result == 0;
}

void mct_mlkem_key_pair(uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[MLKEM_SECRET_KEY_BYTES],
                        const uint8_t seed[MLKEM_SEED_BYTES])
{
    crypto_kem_mlkem768_seed_keypair(public_key, secret_key, seed);
}

bool mct_mlkem_encapsulate(uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES], uint8_t shared[KEY_BYTES],
                           const uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                           const uint8_t seed[SEED_BYTES])
{
    return crypto_kem_mlkem768_enc_deterministic(ciphertext, shared, public_key, seed) == 0;
}

bool mct_mlkem_decapsulate(uint8_t shared[KEY_BYTES],
                           const uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES],
                           const uint8_t secret_key[MLKEM_SECRET_KEY_BYTES])
{
    return crypto_kem_mlkem768_dec(shared, ciphertext, secret_key) == 0;
}

void mct_xwing_key_pair(uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[XWING_SECRET_KEY_BYTES], const uint8_t seed[SEED_BYTES])
{
    crypto_kem_xwing_seed_keypair(public_key, secret_key, seed);
}

bool mct_xwing_encapsulate(uint8_t ciphertext[XWING_CIPHERTEXT_BYTES], uint8_t shared[KEY_BYTES],
                           const uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                           const uint8_t coins[XWING_COINS_BYTES])
{
    return crypto_kem_xwing_enc_deterministic(ciphertext, shared, public_key, coins) == 0;
}

bool mct_xwing_decapsulate(uint8_t shared[KEY_BYTES],
                           const uint8_t ciphertext[XWING_CIPHERTEXT_BYTES],
                           const uint8_t secret_key[XWING_SECRET_KEY_BYTES])
{
    return crypto_kem_xwing_dec(shared, ciphertext, secret_key) == 0;
}
