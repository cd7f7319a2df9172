/*
 * XSalsa20-Poly1305, put together from libsodium's HSalsa20, Salsa20 and Poly1305 as NaCl defines
 * it. crypto_secretbox() makes the first and last blocks of a box one by one, and libsodium makes
 * eight at once in less time than two alone. So for a packet, one longer keystream is faster.
 * tests/crypto/boxes.c holds the two equal.
 */
#include "crypto/primitives.h"

#include "crypto/secrets.h"

#include <sodium.h>
#include <string.h>

enum {
    SUBKEY_NONCE_BYTES = crypto_core_hsalsa20_INPUTBYTES,
    /* The keystream begins with Poly1305's key. */
    PAD_AT = crypto_onetimeauth_poly1305_KEYBYTES,
    ONE_BLOCK = 64,
    FOUR_BLOCKS = 4 * ONE_BLOCK,
    EIGHT_BLOCKS = 8 * ONE_BLOCK,
    ROOM = 3 * EIGHT_BLOCKS,
};

_Static_assert(PAD_AT + MCTINY_MAX_DATAGRAM_BYTES <= ROOM, "any packet's box fits");

void mct_prepare_box_key(struct box_key *prepared, const uint8_t nonce_start[16],
                         const uint8_t key[KEY_BYTES])
{
    crypto_core_hsalsa20(prepared->bytes, nonce_start, key, NULL);
}

/* Returns how much it made. */
static size_t make_keystream(uint8_t keystream[ROOM], size_t message_length,
                             const uint8_t nonce[NONCE_BYTES], const struct box_key *key)
{
    const size_t needed = PAD_AT + message_length;
    const size_t unit = needed <= ONE_BLOCK     ? ONE_BLOCK
                        : needed <= FOUR_BLOCKS ? FOUR_BLOCKS
                                                : EIGHT_BLOCKS;
    const size_t length = (needed + unit - 1) / unit * unit;
    if (length > ROOM) {
        sodium_misuse();
    }
    crypto_stream_salsa20(keystream, length, nonce + SUBKEY_NONCE_BYTES, key->bytes);
    return length;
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
    uint8_t keystream[ROOM];
    uint8_t *ciphertext = box + AUTHENTICATOR_BYTES;
    const size_t made = make_keystream(keystream, message_length, nonce, key);
    apply_pad(ciphertext, message, keystream + PAD_AT, message_length);
    crypto_onetimeauth_poly1305(box, ciphertext, message_length, keystream);
    mctiny_wipe(keystream, made);
    /* A box is made to be seen. */
    DECLASSIFY(box, AUTHENTICATOR_BYTES + message_length);
}

bool mct_open_prepared(uint8_t *message, const uint8_t *box, size_t message_length,
                       const uint8_t nonce[NONCE_BYTES], const struct box_key *key)
{
    uint8_t keystream[ROOM];
    const uint8_t *ciphertext = box + AUTHENTICATOR_BYTES;
    const size_t made = make_keystream(keystream, message_length, nonce, key);
    const bool authentic =
        crypto_onetimeauth_poly1305_verify(box, ciphertext, message_length, keystream) == 0;
    if (authentic) {
        apply_pad(message, ciphertext, keystream + PAD_AT, message_length);
    }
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
