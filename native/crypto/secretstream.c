/*
 * libsodium's crypto_secretstream_xchacha20poly1305, on the functions of ciphers.h.
 * tests/crypto/kernels.c holds the two equal.
 *
 * A ciphertext is the encrypted tag, the encrypted message and the authenticator. Block 0 of its
 * keystream gives Poly1305's key, block 1 hides the tag, and the rest hides the message.
 */
#include "crypto/ciphers.h"

#include "crypto/secrets.h"

#include <string.h>

enum { MESSAGE_BLOCK = 2, COUNTER_BYTES = 4, TAG_BYTES = 1 };

struct first_blocks {
    uint8_t poly1305_key[CIPHER_BLOCK_BYTES];
    uint8_t tag[CIPHER_BLOCK_BYTES];
};

static void restart_counter(struct secretstream *stream)
{
    static const uint8_t one[COUNTER_BYTES] = {1};
    memcpy(stream->nonce, one, COUNTER_BYTES);
}

void mct_secretstream_start(struct secretstream *stream, const uint8_t key[KEY_BYTES])
{
    static const uint8_t header[SECRETSTREAM_HEADER_BYTES];
    mct_hchacha20(stream->key, header, key);
    memcpy(stream->nonce + COUNTER_BYTES, header + SUBKEY_NONCE_BYTES,
           sizeof header - SUBKEY_NONCE_BYTES);
    restart_counter(stream);
}

static void make_first_blocks(struct first_blocks *blocks, const struct secretstream *stream)
{
    *blocks = (struct first_blocks){0};
    mct_chacha20_xor((uint8_t *)blocks, (uint8_t *)blocks, sizeof *blocks, stream->nonce, 0,
                     stream->key);
}

/* The whole of block 1 is authenticated, with the encrypted tag as its first byte. */
static void authenticate(uint8_t authenticator[AUTHENTICATOR_BYTES],
                         const struct first_blocks *blocks, const uint8_t *ciphertext,
                         size_t message_length, struct span associated)
{
    static const uint8_t zeros[POLY1305_BLOCK_BYTES];
    const uint64_t lengths[] = {associated.length, sizeof blocks->tag + message_length};
    const struct span parts[] = {
        associated,
        {zeros, (0 - associated.length) % POLY1305_BLOCK_BYTES},
        {ciphertext, TAG_BYTES},
        {blocks->tag + TAG_BYTES, sizeof blocks->tag - TAG_BYTES},
        {ciphertext + TAG_BYTES, message_length},
        /* Unlike RFC 8439's padding this does not fill the block, but it is libsodium's. */
        {zeros, message_length % POLY1305_BLOCK_BYTES},
        {lengths, sizeof lengths},
    };
    mct_poly1305(authenticator, parts, sizeof parts / sizeof parts[0], blocks->poly1305_key);
}

/* The key and the nonce's tail encrypt themselves. */
static void rekey(struct secretstream *stream)
{
    uint8_t next[KEY_BYTES + CHACHA20_NONCE_BYTES - COUNTER_BYTES];
    memcpy(next, stream->key, KEY_BYTES);
    memcpy(next + KEY_BYTES, stream->nonce + COUNTER_BYTES, sizeof next - KEY_BYTES);
    mct_chacha20_xor(next, next, sizeof next, stream->nonce, 0, stream->key);
    memcpy(stream->key, next, KEY_BYTES);
    memcpy(stream->nonce + COUNTER_BYTES, next + KEY_BYTES, sizeof next - KEY_BYTES);
    restart_counter(stream);
    WIPE(next);
}

static void advance(struct secretstream *stream, const uint8_t authenticator[AUTHENTICATOR_BYTES],
                    uint8_t tag)
{
    for (size_t i = COUNTER_BYTES; i < CHACHA20_NONCE_BYTES; i++) {
        stream->nonce[i] ^= authenticator[i - COUNTER_BYTES];
    }
    uint32_t counter;
    memcpy(&counter, stream->nonce, sizeof counter);
    counter++;
    memcpy(stream->nonce, &counter, sizeof counter);
    if ((tag & SECRETSTREAM_TAG_REKEY) != 0 || counter == 0) {
        rekey(stream);
    }
}

void mct_secretstream_push(uint8_t *ciphertext, struct secretstream *stream, const uint8_t *message,
                           size_t message_length, uint8_t tag, struct span associated)
{
    uint8_t *authenticator = ciphertext + TAG_BYTES + message_length;
    struct first_blocks blocks;
    make_first_blocks(&blocks, stream);
    ciphertext[0] = tag ^ blocks.tag[0];
    mct_chacha20_xor(ciphertext + TAG_BYTES, message, message_length, stream->nonce, MESSAGE_BLOCK,
                     stream->key);
    authenticate(authenticator, &blocks, ciphertext, message_length, associated);
    advance(stream, authenticator, tag);
    WIPE(blocks);
    /* A ciphertext is made to be seen. */
    DECLASSIFY(ciphertext, SECRETSTREAM_OVERHEAD + message_length);
}

bool mct_secretstream_pull(uint8_t *message, uint8_t *tag, struct secretstream *stream,
                           const uint8_t *ciphertext, size_t message_length, struct span associated)
{
    uint8_t expected[AUTHENTICATOR_BYTES];
    struct first_blocks blocks;
    make_first_blocks(&blocks, stream);
    authenticate(expected, &blocks, ciphertext, message_length, associated);
    const bool authentic =
        mct_equal(expected, ciphertext + TAG_BYTES + message_length, AUTHENTICATOR_BYTES);
    if (authentic) {
        *tag = ciphertext[0] ^ blocks.tag[0];
        /* The receiver acts on it, and a record's size and time all but show it. */
        DECLASSIFY(tag, sizeof *tag);
        mct_chacha20_xor(message, ciphertext + TAG_BYTES, message_length, stream->nonce,
                         MESSAGE_BLOCK, stream->key);
        advance(stream, expected, *tag);
    }
    WIPE(expected);
    WIPE(blocks);
    return authentic;
}
