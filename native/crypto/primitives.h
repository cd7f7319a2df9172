/*
 * The core's cryptography, apart from McEliece. boxes.c and secretstream.c build theirs from
 * ciphers.h. primitives.c takes the rest from libsodium, and wasm/primitives.c from libsodium.js.
 */
#ifndef MCT_PRIMITIVES_H
#define MCT_PRIMITIVES_H

#include "mctiny.h"

enum {
    KEY_BYTES = MCTINY_KEY_BYTES,
    HASH_BYTES = MCTINY_HASH_BYTES,
    SEED_BYTES = MCTINY_SEED_BYTES,
    NONCE_BYTES = 24,
    AUTHENTICATOR_BYTES = 16,
    MAX_KEYSTREAM_BYTES = 2048,
    X25519_BYTES = 32,
    MLKEM_SEED_BYTES = 64,
    MLKEM_PUBLIC_KEY_BYTES = 1184,
    MLKEM_SECRET_KEY_BYTES = 2400,
    MLKEM_CIPHERTEXT_BYTES = 1088,
    XWING_SECRET_KEY_BYTES = 32,
    XWING_COINS_BYTES = 64,
    XWING_PUBLIC_KEY_BYTES = MLKEM_PUBLIC_KEY_BYTES + X25519_BYTES,
    XWING_CIPHERTEXT_BYTES = MLKEM_CIPHERTEXT_BYTES + X25519_BYTES,
    SECRETSTREAM_HEADER_BYTES = 24,
    SECRETSTREAM_OVERHEAD = 1 + AUTHENTICATOR_BYTES,
    SECRETSTREAM_TAG_REKEY = 2, /* in a tag, this bit replaces the key at both ends */
};

struct span {
    const void *bytes;
    size_t length;
};

/* SHAKE256 of the concatenated parts. `out` may overlap them. */
void mct_shake256(uint8_t *out, size_t length, const struct span *parts, size_t count);

/* SHAKE(out, length, {a, a_length}, {b, b_length}, ...) */
#define SHAKE(out, length, ...)                                                                    \
    mct_shake256(out, length, (const struct span[]){__VA_ARGS__},                                  \
                 sizeof((const struct span[]){__VA_ARGS__}) / sizeof(struct span))

/* The paper's hash(): the first 32 bytes of SHAKE256. */
#define HASH(out, ...) SHAKE(out, HASH_BYTES, __VA_ARGS__)

/* hash() of public bytes and of their first `prefix_length`, reading them once. */
void mct_hash_with_prefix(uint8_t whole_hash[HASH_BYTES], uint8_t prefix_hash[HASH_BYTES],
                          const uint8_t *bytes, size_t length, size_t prefix_length);

/* SHA-256, which names files. Only native code has it. */
struct sha256 {
    uint64_t state[13];
};

void mct_sha256_start(struct sha256 *sha256);
void mct_sha256_add(struct sha256 *sha256, const void *bytes, size_t length);
void mct_sha256_finish(uint8_t hash[HASH_BYTES], struct sha256 *sha256);

/* A label is hashed with its final zero byte, so no label is a prefix of another. */
#define LABEL(text)                                                                                \
    {                                                                                              \
        "mctiny1 " text, sizeof("mctiny1 " text)                                                   \
    }

/* The paper's AE(message : nonce : key): XSalsa20-Poly1305, authenticator first. Up to a datagram's
 * length. */
void mct_seal(uint8_t *box, const uint8_t *message, size_t message_length,
              const uint8_t nonce[NONCE_BYTES], const uint8_t key[KEY_BYTES]);

/* Writes nothing unless the box is authentic. */
MCTINY_MUST_CHECK bool mct_open(uint8_t *message, const uint8_t *box, size_t message_length,
                                const uint8_t nonce[NONCE_BYTES], const uint8_t key[KEY_BYTES]);

/* A key for boxes whose nonces share their first 16 bytes: XSalsa20's subkey. Secret. */
struct box_key {
    uint8_t bytes[KEY_BYTES];
};

void mct_prepare_box_key(struct box_key *prepared, const uint8_t nonce_start[16],
                         const uint8_t key[KEY_BYTES]);
void mct_seal_prepared(uint8_t *box, const uint8_t *message, size_t message_length,
                       const uint8_t nonce[NONCE_BYTES], const struct box_key *key);
MCTINY_MUST_CHECK bool mct_open_prepared(uint8_t *message, const uint8_t *box,
                                         size_t message_length, const uint8_t nonce[NONCE_BYTES],
                                         const struct box_key *key);

/* Up to MAX_KEYSTREAM_BYTES of ChaCha20 (RFC 8439) with the nonce "LibsodiumDRG", from block 0.
 * `key` lies outside `out`. */
void mct_keystream(uint8_t *out, size_t length, const uint8_t key[KEY_BYTES]);

void mct_x25519_share(uint8_t share[X25519_BYTES], const uint8_t secret_key[X25519_BYTES]);

/* False for a share of small order. */
MCTINY_MUST_CHECK bool mct_x25519(uint8_t shared[KEY_BYTES], const uint8_t secret_key[X25519_BYTES],
                                  const uint8_t share[X25519_BYTES]);

void mct_mlkem_key_pair(uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[MLKEM_SECRET_KEY_BYTES],
                        const uint8_t seed[MLKEM_SEED_BYTES]);

/* False for a public key that fails the modulus check of FIPS 203. */
MCTINY_MUST_CHECK bool mct_mlkem_encapsulate(uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES],
                                             uint8_t shared[KEY_BYTES],
                                             const uint8_t public_key[MLKEM_PUBLIC_KEY_BYTES],
                                             const uint8_t seed[SEED_BYTES]);

MCTINY_MUST_CHECK bool mct_mlkem_decapsulate(uint8_t shared[KEY_BYTES],
                                             const uint8_t ciphertext[MLKEM_CIPHERTEXT_BYTES],
                                             const uint8_t secret_key[MLKEM_SECRET_KEY_BYTES]);

void mct_xwing_key_pair(uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                        uint8_t secret_key[XWING_SECRET_KEY_BYTES], const uint8_t seed[SEED_BYTES]);

/* These two are false where ML-KEM or X25519 would be. */
MCTINY_MUST_CHECK bool mct_xwing_encapsulate(uint8_t ciphertext[XWING_CIPHERTEXT_BYTES],
                                             uint8_t shared[KEY_BYTES],
                                             const uint8_t public_key[XWING_PUBLIC_KEY_BYTES],
                                             const uint8_t coins[XWING_COINS_BYTES]);
MCTINY_MUST_CHECK bool mct_xwing_decapsulate(uint8_t shared[KEY_BYTES],
                                             const uint8_t ciphertext[XWING_CIPHERTEXT_BYTES],
                                             const uint8_t secret_key[XWING_SECRET_KEY_BYTES]);

/* One end of a secretstream_xchacha20poly1305. */
struct secretstream {
    uint8_t key[KEY_BYTES];
    uint8_t nonce[12]; /* a counter of four bytes, then the sum of the authenticators so far */
};

/* Starts either end, with a header of zeros: `key` must serve this one stream only. */
void mct_secretstream_start(struct secretstream *stream, const uint8_t key[KEY_BYTES]);

void mct_secretstream_push(uint8_t *ciphertext, struct secretstream *stream, const uint8_t *message,
                           size_t message_length, uint8_t tag, struct span associated);

/* Leaves `stream` and `message` alone unless the ciphertext is authentic. */
MCTINY_MUST_CHECK bool mct_secretstream_pull(uint8_t *message, uint8_t *tag,
                                             struct secretstream *stream, const uint8_t *ciphertext,
                                             size_t message_length, struct span associated);

#endif
