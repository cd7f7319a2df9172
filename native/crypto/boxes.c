/*
 * XSalsa20-Poly1305, put together from HSalsa20, Salsa20 and Poly1305 as NaCl defines it.
 * tests/crypto/kernels.c holds it equal to libsodium's crypto_secretbox().
 */
#include "crypto/ciphers.h"

#include "crypto/secrets.h"

#include <stdlib.h>
#include <string.h>

/* The keystream begins with Poly1305's key. */
enum { PAD_AT = KEY_BYTES };

_Static_assert(PAD_AT + MCTINY_MAX_DATAGRAM_BYTES <= MAX_KEYSTREAM_BYTES, "any packet's box fits");

void mct_prepare_box_key(struct box_key *prepared, const uint8_t nonce_start[16],
                         const uint8_t key[KEY_BYTES])
{
    mct_hsalsa20(prepared->bytes, nonce_start, key);
}

/* Returns how much it made. */
static size_t make_keystream(uint8_t keystream[MAX_KEYSTREAM_BYTES], size_t message_length,
                             const uint8_t nonce[NONCE_BYTES], const struct box_key *key)
{
    if (message_length > MAX_KEYSTREAM_BYTES - PAD_AT) {
        abort();
    }
    return mct_salsa20(keystream, PAD_AT + message_length, nonce + SUBKEY_NONCE_BYTES, key->bytes);
}

/* `out` may overlap `in`. */
static void apply_pad(uint8_t *out, const uint8_t *in, uint8_t *restrict pad, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        pad[i] ^= in[i];
    }
    memcpy(out, pad, length);
}

void mct_seal_prepared(uint8_t *box, const uint8_t *message, size_t message_length,
                       const uint8_t nonce[NONCE_BYTES], const struct box_key *key)
{
    uint8_t keystream[MAX_KEYSTREAM_BYTES];
    uint8_t *ciphertext = box + AUTHENTICATOR_BYTES;
    const size_t made = make_keystream(keystream, message_length, nonce, key);
    apply_pad(ciphertext, message, keystream + PAD_AT, message_length);
    mct_poly1305(box, &(struct span){ciphertext, message_length}, 1, keystream);
    mctiny_wipe(keystream, made);
    /* A box is made to be seen. */
    DECLASSIFY(box, AUTHENTICATOR_BYTES + message_length);
}

bool mct_open_prepared(uint8_t *message, const uint8_t *box, size_t message_length,
                       const uint8_t nonce[NONCE_BYTES], const struct box_key *key)
{
    uint8_t keystream[MAX_KEYSTREAM_BYTES];
    const uint8_t *ciphertext = box + AUTHENTICATOR_BYTES;
    const size_t made = make_keystream(keystream, message_length, nonce, key);
    uint8_t expected[AUTHENTICATOR_BYTES];
    mct_poly1305(expected, &(struct span){ciphertext, message_length}, 1, keystream);
    const bool authentic = mct_equal(expected, box, AUTHENTICATOR_BYTES);
    if (authentic) {
        apply_pad(message, ciphertext, keystream + PAD_AT, message_length);
    }
    WIPE(expected);
    mctiny_wipe(keystream, made);
    return authentic;
}

void mct_seal(uint8_t *box, const uint8_t *message, size_t message_length,
              const uint8_t nonce[NONCE_BYTES], const uint8_t key[KEY_BYTES])
{
    struct box_key prepared;
    mct_prepare_box_key(&prepared, nonce, key);
    mct_seal_prepared(box, message, message_length, nonce, &prepared);
    WIPE(prepared);
}

bool mct_open(uint8_t *message, const uint8_t *box, size_t message_length,
              const uint8_t nonce[NONCE_BYTES], const uint8_t key[KEY_BYTES])
{
    struct box_key prepared;
    mct_prepare_box_key(&prepared, nonce, key);
    const bool authentic = mct_open_prepared(message, box, message_length, nonce, &prepared);
    WIPE(prepared);
    return authentic;
}
