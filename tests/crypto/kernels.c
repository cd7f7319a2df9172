/*
 * native/crypto and wasm/ciphers.c against libsodium's own functions. It prints how many cases of
 * each kind were equal, and stops at the first that is not.
 */
#include "crypto/ciphers.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENTS = 32,
    LONGEST_RECORD = 65536,
    ROOM = ALIGNMENTS + LONGEST_RECORD + 2 * CIPHER_BLOCK_BYTES,
    /* Past two runs of the widest cipher. */
    EVERY_RECORD_TO = 2200,
    /* Past two pairs of Poly1305's widest rows, with a row before and after. */
    EVERY_POLY1305_TO = 400,
    MAX_RUNS = 4,
    BLOCK = POLY1305_BLOCK_BYTES,
};

static uint8_t noise[ROOM];
static uint8_t key[KEY_BYTES];
static size_t cases;

static void expect(bool condition, const char *what, size_t length)
{
    if (!condition) {
        fprintf(stderr, "%s differs from libsodium's at length %zu\n", what, length);
        exit(EXIT_FAILURE);
    }
}

/* The same in every run, so that a failure repeats. */
static void draw(void *bytes, size_t length)
{
    static uint8_t seed[randombytes_SEEDBYTES];
    sodium_increment(seed, sizeof seed);
    randombytes_buf_deterministic(bytes, length, seed);
}

static void report(const char *kind)
{
    printf("%s: %zu\n", kind, cases);
    cases = 0;
}

/* The library leaves short messages to libsodium, but the kernel must be right for them too. */
static void poly1305(uint8_t authenticator[AUTHENTICATOR_BYTES], const struct span *parts,
                     size_t count)
{
#if defined(__x86_64__)
    if (sodium_runtime_has_avx2()) {
        mct_poly1305_on_vectors(authenticator, parts, count, key);
        return;
    }
#endif
    mct_poly1305(authenticator, parts, count, key);
}

/* Whole, and in three parts. */
static void compare_poly1305(const uint8_t *message, size_t length)
{
    uint8_t expected[AUTHENTICATOR_BYTES];
    uint8_t whole[AUTHENTICATOR_BYTES];
    uint8_t in_parts[AUTHENTICATOR_BYTES];
    uint32_t cuts[2];
    draw(cuts, sizeof cuts);
    const size_t first = cuts[0] % (length + 1);
    const size_t second = cuts[1] % (length - first + 1);
    const struct span parts[] = {{message, first},
                                 {message + first, second},
                                 {message + first + second, length - first - second}};
    crypto_onetimeauth_poly1305(expected, message, length, key);
    poly1305(whole, &(struct span){message, length}, 1);
    poly1305(in_parts, parts, 3);
    expect(memcmp(whole, expected, sizeof expected) == 0, "Poly1305", length);
    expect(memcmp(in_parts, expected, sizeof expected) == 0, "Poly1305 in parts", length);
    cases++;
}

static void compare_poly1305_lengths(void)
{
    for (size_t length = 0; length <= EVERY_POLY1305_TO; length++) {
        for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
            draw(key, sizeof key);
            compare_poly1305(noise + offset, length);
        }
    }
}

/* Each 26-bit limb is all zeros or all ones, apart from its three lowest bits. */
static void draw_extreme_block(uint8_t block[BLOCK])
{
    uint8_t choices[5];
    draw(choices, sizeof choices);
    memset(block, 0, BLOCK);
    for (size_t bit = 0; bit < 8 * BLOCK; bit++) {
        const uint8_t choice = choices[bit / 26];
        const size_t source = bit % 26 < 3 && choice >= 128 ? 1 + bit % 26 : 0;
        block[bit / 8] |= (choice >> source & 1) << bit % 8;
    }
}

/* With r = 1 the blocks are added up, each with 2^128, so the sum lands on and around p. */
static void compare_sums_around_p(uint8_t s)
{
    enum { MOST_BLOCKS = 17, NEAR = 32 };
    memset(key, 0, BLOCK);
    memset(key + BLOCK, s, BLOCK);
    key[0] = 1;
    for (size_t blocks = 1; blocks <= MOST_BLOCKS; blocks++) {
        for (size_t at = 0; at < blocks; at++) {
            for (int value = -NEAR; value < NEAR; value++) {
                uint8_t message[MOST_BLOCKS][BLOCK] = {0};
                memset(message[at], value < 0 ? 0xff : 0, BLOCK);
                message[at][0] = (uint8_t)value;
                compare_poly1305((const uint8_t *)message, blocks * BLOCK);
            }
        }
    }
}

static void compare_poly1305_carries(void)
{
    static uint8_t message[LONGEST_RECORD];
    compare_sums_around_p(0);
    compare_sums_around_p(0xff);

    /* The largest limbs that there can be. */
    memset(key, 0xff, sizeof key);
    memset(message, 0xff, sizeof message);
    for (size_t length = 0; length <= EVERY_POLY1305_TO; length++) {
        compare_poly1305(message, length);
    }
    compare_poly1305(message, sizeof message);

    for (size_t round = 0; round < 5000; round++) {
        const size_t blocks = 1 + round % 20;
        draw_extreme_block(key);
        draw_extreme_block(key + BLOCK);
        if (round % 3 == 0) {
            memset(key + 1, 0, BLOCK - 1);
        }
        for (size_t i = 0; i < blocks; i++) {
            draw_extreme_block(message + i * BLOCK);
        }
        compare_poly1305(message, blocks * BLOCK);
    }
}

static void compare_keystream(size_t length)
{
    uint8_t expected[MAX_KEYSTREAM_BYTES + 1] = {0};
    uint8_t made[sizeof expected] = {0};
    draw(key, sizeof key);
    randombytes_buf_deterministic(expected, length, key);
    mct_keystream(made, length, key);
    expect(memcmp(made, expected, sizeof made) == 0, "a keystream", length);
    cases++;
}

/* The library leaves it to libsodium where there is AVX-512, but the kernel must be right there
 * too. */
static void compare_chacha20(size_t runs, size_t offset)
{
    uint8_t expected[ALIGNMENTS + MAX_RUNS * CHACHA20_RUN_BYTES + 1];
    uint8_t made[sizeof expected];
    struct {
        uint8_t nonce[CHACHA20_NONCE_BYTES];
        uint16_t first_block;
    } drawn;
    draw(&drawn, sizeof drawn);
    draw(key, sizeof key);
    const size_t length = runs * CHACHA20_RUN_BYTES;
    /* In place at every other offset. */
    const uint8_t *in = offset % 2 == 0 ? made + offset : noise + offset;
    memcpy(expected, noise, sizeof expected);
    memcpy(made, noise, sizeof made);
    crypto_stream_chacha20_ietf_xor_ic(expected + offset, noise + offset, length, drawn.nonce,
                                       drawn.first_block, key);
#if defined(__x86_64__)
    if (sodium_runtime_has_avx2()) {
        mct_chacha20_xor_runs(made + offset, in, runs, drawn.nonce, drawn.first_block, key);
    } else
#endif
    {
        mct_chacha20_xor(made + offset, in, length, drawn.nonce, drawn.first_block, key);
    }
    expect(memcmp(made, expected, sizeof made) == 0, "ChaCha20", length);
    cases++;
}

static void compare_box(size_t length, size_t offset)
{
    enum { BOX_ROOM = AUTHENTICATOR_BYTES + MCTINY_MAX_DATAGRAM_BYTES + 1 };
    const uint8_t *message = noise + offset;
    uint8_t nonce[NONCE_BYTES];
    uint8_t expected[BOX_ROOM] = {0};
    uint8_t opened[BOX_ROOM] = {0};
    uint8_t room[ALIGNMENTS + BOX_ROOM] = {0};
    uint8_t *box = room + offset;
    draw(key, sizeof key);
    draw(nonce, sizeof nonce);
    crypto_secretbox_easy(expected, message, length, nonce, key);

    mct_seal(box, message, length, nonce, key);
    expect(memcmp(box, expected, BOX_ROOM) == 0, "a box", length);
    memcpy(box, message, length);
    mct_seal(box, box, length, nonce, key);
    expect(memcmp(box, expected, BOX_ROOM) == 0, "a box sealed in place", length);

    const size_t changed = cases % (AUTHENTICATOR_BYTES + length);
    box[changed] ^= 1;
    expect(!mct_open(opened, box, length, nonce, key) && opened[0] == 0 &&
               memcmp(opened, opened + 1, BOX_ROOM - 1) == 0,
           "refusing a changed box", length);
    box[changed] ^= 1;
    expect(mct_open(opened, box, length, nonce, key) && memcmp(opened, message, length) == 0 &&
               opened[length] == 0,
           "opening a box", length);
    cases++;
}

struct streams {
    crypto_secretstream_xchacha20poly1305_state theirs;
    struct secretstream sender;
    struct secretstream receiver;
};

static void compare_record(struct streams *streams, size_t length)
{
    static uint8_t expected[ROOM];
    static uint8_t sealed[ROOM];
    static uint8_t opened[ROOM];
    struct {
        uint8_t tag, associated_length, message_at, ciphertext_at;
        uint32_t changed;
    } drawn;
    draw(&drawn, sizeof drawn);
    const struct span associated = {noise + 100, drawn.associated_length % 40};
    const uint8_t *message = noise + drawn.message_at % ALIGNMENTS;
    uint8_t *ciphertext = sealed + drawn.ciphertext_at % ALIGNMENTS;
    const size_t sealed_length = SECRETSTREAM_OVERHEAD + length;
    const uint8_t tag = drawn.tag % 4;

    crypto_secretstream_xchacha20poly1305_push(&streams->theirs, expected, NULL, message, length,
                                               associated.bytes, associated.length, tag);
    ciphertext[sealed_length] = expected[sealed_length] = 0;
    mct_secretstream_push(ciphertext, &streams->sender, message, length, tag, associated);
    expect(memcmp(ciphertext, expected, sealed_length + 1) == 0, "a record", length);

    uint8_t opened_tag = 0;
    memset(opened, 0, length + 1);
    ciphertext[drawn.changed % sealed_length] ^= 1;
    expect(!mct_secretstream_pull(opened, &opened_tag, &streams->receiver, ciphertext, length,
                                  associated) &&
               sodium_is_zero(opened, length),
           "refusing a changed record", length);
    ciphertext[drawn.changed % sealed_length] ^= 1;
    expect(mct_secretstream_pull(opened, &opened_tag, &streams->receiver, ciphertext, length,
                                 associated) &&
               opened_tag == tag && memcmp(opened, message, length) == 0 && opened[length] == 0,
           "opening a record", length);
    cases++;
}

static void compare_secretstream(void)
{
    static const uint8_t header[SECRETSTREAM_HEADER_BYTES];
    struct streams streams;
    draw(key, sizeof key);
    crypto_secretstream_xchacha20poly1305_init_pull(&streams.theirs, header, key);
    mct_secretstream_start(&streams.sender, key);
    mct_secretstream_start(&streams.receiver, key);
    for (size_t length = 0; length <= EVERY_RECORD_TO; length++) {
        compare_record(&streams, length);
    }
    for (size_t shortfall = 0; shortfall <= BLOCK; shortfall++) {
        compare_record(&streams, LONGEST_RECORD - shortfall);
    }
    /* A counter that runs out replaces the key, whatever the tag. */
    for (size_t round = 0; round < 16; round++) {
        memset(streams.theirs.nonce, 0xff, sizeof(uint32_t));
        memset(streams.sender.nonce, 0xff, sizeof(uint32_t));
        memset(streams.receiver.nonce, 0xff, sizeof(uint32_t));
        compare_record(&streams, round);
        compare_record(&streams, round);
    }
}

int main(void)
{
#if !defined(__wasm__)
    expect(mctiny_init() == MCTINY_OK, "starting", 0);
#endif
    draw(noise, sizeof noise);
    compare_poly1305_lengths();
    report("Poly1305's lengths");
    compare_poly1305_carries();
    report("Poly1305's carries");
    for (size_t length = 0; length <= MAX_KEYSTREAM_BYTES; length++) {
        compare_keystream(length);
    }
    report("keystreams");
    for (size_t runs = 0; runs <= MAX_RUNS; runs++) {
        for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
            compare_chacha20(runs, offset);
        }
    }
    report("ChaCha20's runs");
    for (size_t length = 0; length <= MCTINY_MAX_DATAGRAM_BYTES; length++) {
        for (size_t offset = 0; offset < ALIGNMENTS; offset++) {
            compare_box(length, offset);
        }
    }
    report("boxes");
    compare_secretstream();
    report("records");
    return EXIT_SUCCESS;
}
