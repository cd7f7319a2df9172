/* A client key, and its text: a prefix, a version, and the seed and its check in hex. */
#include "core/keys/client_key.h"

#include "core/handshake/derive.h"
#include "core/keys/key_text.h"
#include "crypto/hex.h"

#define HEADER CLIENT_KEY_PREFIX "1-" /* with the version */

struct checked_seed {
    uint8_t seed[SEED_BYTES];
    uint8_t check[4];
};

enum {
    HEADER_LENGTH = sizeof HEADER - 1,
    DIGITS = 2 * sizeof(struct checked_seed),
    TEXT_LENGTH = HEADER_LENGTH + DIGITS,
};

_Static_assert(TEXT_LENGTH + 1 == MCTINY_CLIENT_KEY_TEXT_BYTES, "text size");

void mct_expand_client_key(struct client_key_pairs *pairs, const uint8_t seed[SEED_BYTES])
{
    uint8_t mlkem_seed[MLKEM_SEED_BYTES];
    uint8_t mlkem_key_hash[HASH_BYTES];
    /* One-way, so that breaking one of the two keys says nothing about the other. */
    SHAKE(mlkem_seed, sizeof mlkem_seed, LABEL("ml-kem client key"), {seed, SEED_BYTES});
    HASH(pairs->x25519_secret_key, LABEL("x25519 client key"), {seed, SEED_BYTES});
    mct_mlkem_key_pair(pairs->mlkem_public_key, pairs->mlkem_secret_key, mlkem_seed);
    mct_x25519_share(pairs->x25519_public_key, pairs->x25519_secret_key);
    HASH(mlkem_key_hash, {pairs->mlkem_public_key, MLKEM_PUBLIC_KEY_BYTES});
    mct_derive_client_fingerprint(pairs->fingerprint, mlkem_key_hash, pairs->x25519_public_key);
    WIPE(mlkem_seed);
}

void mctiny_generate_client_key(struct mctiny_client_key *key,
                                const uint8_t seed[MCTINY_SEED_BYTES])
{
    struct client_key_pairs pairs;
    mct_expand_client_key(&pairs, seed);
    memmove(key->seed, seed, SEED_BYTES);
    memcpy(key->fingerprint, pairs.fingerprint, HASH_BYTES);
    WIPE(pairs);
    mct_wipe_stack();
}

static void add_check(struct checked_seed *checked, const uint8_t seed[SEED_BYTES])
{
    memcpy(checked->seed, seed, SEED_BYTES);
    SHAKE(checked->check, sizeof checked->check, LABEL("client key check"), {seed, SEED_BYTES});
}

/* The digits are secret, so they are converted with masks. This one is all ones, or zero. */
static unsigned in_range(unsigned c, unsigned low, unsigned high)
{
    return (((c - low) | (high - c)) >> 31) - 1;
}

static unsigned lower_case(unsigned c)
{
    return c | (in_range(c, 'A', 'Z') & ('a' - 'A'));
}

static unsigned value_of(unsigned digit)
{
    return digit - '0' - (in_range(digit, 'a', 'f') & ('a' - '0' - 10));
}

static bool is_digit(unsigned c)
{
    unsigned mask = in_range(c, '0', '9') | in_range(c, 'a', 'f');
    /* Every character of a seed is a digit, so this tells only how the text is laid out. */
    DECLASSIFY(&mask, sizeof mask);
    return mask != 0;
}

void mctiny_write_client_key(char text[MCTINY_CLIENT_KEY_TEXT_BYTES],
                             const struct mctiny_client_key *key)
{
    struct checked_seed checked;
    add_check(&checked, key->seed);
    memcpy(text, HEADER, HEADER_LENGTH);
    mct_to_hex(text + HEADER_LENGTH, (const uint8_t *)&checked, sizeof checked);
    WIPE(checked);
    mct_wipe_stack();
}

/* What is left of a text without its decoration, in lower case. `length` may exceed the room. */
struct bare_text {
    uint8_t characters[TEXT_LENGTH];
    size_t length;
};

/* Such as the line ending that a JSON or YAML value leaves behind: a backslash and an 'n'. */
static bool is_escaped_space(struct text text, size_t i)
{
    int next = character(text, i + 1);
    return character(text, i) == '\\' && (next == 'n' || next == 'r');
}

static void strip(struct bare_text *bare, struct text text)
{
    bool in_comment = false;
    *bare = (struct bare_text){0};
    for (size_t i = 0; i < text.length; i++) {
        unsigned c = lower_case((unsigned)character(text, i));
        bool kept = !in_comment;
        if (!is_digit(c)) {
            /* Not a digit, so no part of a seed. */
            DECLASSIFY(&c, sizeof c);
            in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
            bool escaped = !in_comment && c == '\\' && is_escaped_space(text, i);
            kept = !in_comment && !escaped && !is_space((int)c) && c != '"' && c != '\'';
            i += escaped;
        }
        if (kept && bare->length++ < TEXT_LENGTH) {
            bare->characters[bare->length - 1] = (uint8_t)c;
        }
    }
}

static bool are_digits(const uint8_t *characters, size_t count)
{
    while (count > 0 && is_digit(characters[count - 1])) {
        count--;
    }
    return count == 0;
}

static enum mctiny_status check_layout(const struct bare_text *bare)
{
    const uint8_t *characters = bare->characters;
    if (bare->length == 0) {
        return MCTINY_CLIENT_KEY_EMPTY;
    }
    if (!starts_with(characters, bare->length, CLIENT_KEY_PREFIX)) {
        return bare->length == 2 * HASH_BYTES && are_digits(characters, bare->length)
                   ? MCTINY_CLIENT_KEY_IS_FINGERPRINT
                   : MCTINY_CLIENT_KEY_UNRECOGNIZED;
    }
    if (bare->length >= HEADER_LENGTH && !starts_with(characters, bare->length, HEADER)) {
        return MCTINY_CLIENT_KEY_UNKNOWN_VERSION;
    }
    if (bare->length < TEXT_LENGTH) {
        return MCTINY_CLIENT_KEY_TRUNCATED;
    }
    return bare->length == TEXT_LENGTH && are_digits(characters + HEADER_LENGTH, DIGITS)
               ? MCTINY_OK
               : MCTINY_CLIENT_KEY_DAMAGED;
}

static enum mctiny_status decode(struct mctiny_client_key *key, const uint8_t digits[DIGITS])
{
    struct checked_seed decoded;
    struct checked_seed expected;
    uint8_t *bytes = (uint8_t *)&decoded;
    for (size_t i = 0; i < sizeof decoded; i++) {
        bytes[i] = (uint8_t)(value_of(digits[2 * i]) << 4 | value_of(digits[2 * i + 1]));
    }
    add_check(&expected, decoded.seed);
    bool intact = mct_equal(decoded.check, expected.check, sizeof expected.check);
    if (intact) {
        mctiny_generate_client_key(key, decoded.seed);
    }
    WIPE(decoded);
    WIPE(expected);
    return intact ? MCTINY_OK : MCTINY_CLIENT_KEY_DAMAGED;
}

enum mctiny_status mctiny_read_client_key(struct mctiny_client_key *key, const uint8_t *text,
                                          size_t length)
{
    struct bare_text bare;
    WIPE(*key);
    strip(&bare, after_byte_order_mark(text, length));
    enum mctiny_status status = check_layout(&bare);
    if (status == MCTINY_OK) {
        status = decode(key, bare.characters + HEADER_LENGTH);
    }
    WIPE(bare);
    mct_wipe_stack();
    return status;
}
