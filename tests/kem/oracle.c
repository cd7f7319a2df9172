/*
 * kem-oracle-<implementation> puts PQClean's mceliece6960119f behind shell.h, and libmceliece too
 * where it is installed. It shares no code with the library under test.
 */
#include "shell.h"

#include <api.h>
#include <crypto_kem.h>
#include <decrypt.h>
#include <fips202.h>
#include <operations.h>
#include <params.h>
#include <randombytes.h>

#include <stdlib.h>
#include <string.h>

enum {
    SEED_BYTES = 32,
    KEY_BYTES = 32,
    PUBLIC_KEY_BYTES = CRYPTO_NAMESPACE(CRYPTO_PUBLICKEYBYTES),
    SECRET_KEY_BYTES = CRYPTO_NAMESPACE(CRYPTO_SECRETKEYBYTES),
    SECRET_KEY_HEADER_BYTES = 40,
};

static const void *next_seed;
static uint8_t public_key[PUBLIC_KEY_BYTES];
static uint8_t secret_key[SECRET_KEY_BYTES];

int randombytes(uint8_t *output, size_t n)
{
    if (n != SEED_BYTES) {
        abort();
    }
    memcpy(output, next_seed, n);
    return 0;
}

static size_t make_key(void *output, const void *seed)
{
    next_seed = seed;
    crypto_kem_keypair(public_key, secret_key);
    memcpy(output, secret_key, sizeof secret_key);
    return sizeof secret_key;
}

static size_t hash_public_key(void *hash, const void *input)
{
    (void)input;
    shake256(hash, KEY_BYTES, public_key, sizeof public_key);
    return KEY_BYTES;
}

static size_t use_key(void *output, const void *key)
{
    (void)output;
    memcpy(secret_key, key, sizeof secret_key);
    return 0;
}

static size_t decode(void *error, const void *syndrome)
{
    return decrypt(error, secret_key + SECRET_KEY_HEADER_BYTES, syndrome) == 0 ? SYS_N / 8 : 0;
}

static size_t decapsulate(void *key, const void *syndrome)
{
    crypto_kem_dec(key, syndrome, secret_key);
    return KEY_BYTES;
}

#ifdef __linux__
#include <dlfcn.h>

static void (*their_keypair)(uint8_t *public_key, uint8_t *secret_key);
static int (*their_dec)(uint8_t *key, const uint8_t *ciphertext, const uint8_t *secret_key);

/* Answers with one byte if the library is installed. */
static size_t load_libmceliece(void *output, const void *input)
{
    (void)output, (void)input;
    void *library = dlopen("libmceliece.so.1", RTLD_NOW);
    if (library != NULL) {
        *(void **)&their_keypair = dlsym(library, "mceliece_kem_6960119f_keypair");
        *(void **)&their_dec = dlsym(library, "mceliece_kem_6960119f_dec");
    }
    return their_keypair != NULL && their_dec != NULL;
}

static size_t libmceliece_make_key(void *output, const void *input)
{
    (void)output, (void)input;
    their_keypair(public_key, secret_key);
    return 0;
}

static size_t libmceliece_decapsulate(void *key, const void *syndrome)
{
    their_dec(key, syndrome, secret_key);
    return KEY_BYTES;
}
#else
static size_t load_libmceliece(void *output, const void *input)
{
    (void)output, (void)input;
    return 0;
}
#endif

static const struct command commands[] = {
    {"key", SEED_BYTES, make_key},
    {"public-key-hash", 0, hash_public_key},
    {"use-key", SECRET_KEY_BYTES, use_key},
    {"decode", SYND_BYTES, decode},
    {"decapsulate", SYND_BYTES, decapsulate},
    {"load-libmceliece", 0, load_libmceliece},
#ifdef __linux__
    {"libmceliece-key", 0, libmceliece_make_key},
    {"libmceliece-decapsulate", SYND_BYTES, libmceliece_decapsulate},
#endif
    {0},
};

int main(void)
{
    return run_shell(commands);
}
