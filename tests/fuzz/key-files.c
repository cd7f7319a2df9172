/* Public keys in every encoding, secret keys in every layout, and the smaller key files. */
#include "core/keys/identity.h"
#include "crypto/hex.h"
#include "state/policy.h"
#include "world.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    BASE64_BYTES = (8 * MCTINY_PUBLIC_FILE_BYTES + 5) / 6,
    MAX_AFFIX = 64,
    ROOM = 2 * (BASE64_BYTES + 2 * MAX_AFFIX) + 2,
};

static struct mctiny_server_key key;
static uint8_t base64[BASE64_BYTES];

void prepare(void)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    create_world();
    const uint8_t *bytes = world.server_key.bytes;
    for (size_t i = 0; i < BASE64_BYTES; i++) {
        size_t at = 6 * i / 8;
        unsigned pair = bytes[at] << 8 | (at + 1 < MCTINY_PUBLIC_FILE_BYTES ? bytes[at + 1] : 0);
        base64[i] = digits[pair >> (10 - 6 * i % 8) & 63];
    }
}

static bool read_public_key(const uint8_t *file, size_t length)
{
    uint8_t *bytes = exact_copy(file, length);
    enum mctiny_status status = mctiny_read_server_key(&key, bytes, length);
    free(bytes);
    CHECK(strlen(mctiny_status_name(status)) > 0 && strlen(mctiny_status_text(status)) > 0);
    if (status != MCTINY_OK) {
        CHECK(key.length == 0 && key.bytes[0] == 0);
        return false;
    }
    CHECK(key.length == MCTINY_PUBLIC_KEY_BYTES || key.length == MCTINY_PUBLIC_FILE_BYTES);
    /* The pin holds for the real key and for no other. */
    bool same = key.length == world.server_key.length &&
                memcmp(key.bytes, world.server_key.bytes, key.length) == 0;
    CHECK(same == (memcmp(key.fingerprint, world.server_key.fingerprint, HASH_BYTES) == 0));
    return true;
}

static void read_short_public_key(struct input *input)
{
    CHECK(!read_public_key(input->bytes, input->left));
}

static size_t add_affix(uint8_t *end, struct input *input)
{
    size_t length = take(input, MAX_AFFIX);
    take_bytes(end, length, input);
    return length;
}

static size_t widen_to_utf16(uint8_t *file, size_t length, bool big_endian)
{
    for (size_t i = length; i-- > 0;) {
        uint8_t character = file[i];
        file[2 * i + 2 + big_endian] = character;
        file[2 * i + 3 - big_endian] = 0;
    }
    file[big_endian] = 0xff;
    file[!big_endian] = 0xfe;
    return 2 * length + 2;
}

/* No input is long enough to be a key, so it wraps, cuts and patches the real one. */
static void read_whole_public_key(struct input *input)
{
    enum { RAW, BASE64, UTF16_LE, UTF16_BE, ENCODINGS, TAIL = 2048 };
    static uint8_t file[ROOM];
    uint32_t encoding = take(input, ENCODINGS);
    size_t whole = encoding == RAW ? MCTINY_PUBLIC_FILE_BYTES : BASE64_BYTES;
    size_t body = whole - take(input, TAIL);

    size_t length = add_affix(file, input);
    memcpy(file + length, encoding == RAW ? world.server_key.bytes : base64, body);
    length += body;
    bool patched = patch(file + length - TAIL, TAIL, input);
    length += add_affix(file + length, input);
    bool intact = !patched && length == whole && body == whole;
    if (encoding >= UTF16_LE) {
        length = widen_to_utf16(file, length, encoding == UTF16_BE);
    }
    bool read = read_public_key(file, length);
    bool same = memcmp(key.fingerprint, world.server_key.fingerprint, HASH_BYTES) == 0;
    CHECK(same || !intact);
    CHECK(!read || mctiny_identity_matches(&world.identities[0], &key) == same);
}

static void read_secret_key(struct input *input)
{
    static const size_t lengths[] = {MCTINY_SECRET_FILE_BYTES, MCTINY_SECRET_KEY_BYTES,
                                     sizeof(struct pqclean_secret_file), 0};
    static uint8_t file[MCTINY_SECRET_FILE_BYTES + 256];
    static struct mctiny_identity identity;
    size_t length = lengths[take(input, COUNT(lengths))];
    length += take(input, 2) ? take(input, 256) : 0;
    memcpy(file, world.secret_file, MCTINY_SECRET_FILE_BYTES);
    patch(file, MCTINY_SECRET_KEY_BYTES, input);
    patch(file + MCTINY_SECRET_KEY_BYTES, MCTINY_SECRET_FILE_BYTES - MCTINY_SECRET_KEY_BYTES,
          input);

    uint8_t *bytes = exact_copy(file, length);
    enum mctiny_status status = mctiny_read_identity(&identity, world.server_key.id, bytes, length);
    free(bytes);
    if (status == MCTINY_OK) {
        CHECK(length == lengths[0] || length == lengths[1] || length == lengths[2]);
        CHECK(identity.hybrid == (length == MCTINY_SECRET_FILE_BYTES));
        /* The decoder must survive any polynomial and any control bits. */
        const struct hello *hello = (const void *)world.transcripts[0].queries[HELLO_NUMBER].bytes;
        uint8_t transport_key[KEY_BYTES];
        mct_decapsulate_long_term(transport_key, hello->ciphertext, identity.mceliece_secret_key);
    }
    CHECK(!read_public_key(file, length));
}

static void read_fingerprint(struct input *input)
{
    uint8_t fingerprint[HASH_BYTES];
    char hex[2 * HASH_BYTES + 1] = {0};
    const char *text = (const char *)input->bytes;
    if (mctiny_read_fingerprint(fingerprint, text, input->left) != MCTINY_OK) {
        return;
    }
    /* Its digits stand in the text, in order. */
    mct_to_hex(hex, fingerprint, HASH_BYTES);
    const char *digit = hex;
    for (size_t i = 0; i < input->left && *digit != '\0'; i++) {
        digit += tolower(input->bytes[i]) == *digit;
    }
    CHECK(*digit == '\0');
}

/* Whatever is read from a file's name, writing it and reading it again gives the same. */
static void read_key_name(struct input *input)
{
    char name[128] = {0};
    uint8_t generations[2][MCT_GENERATION_BYTES];
    uint64_t numbers[2] = {0};
    memset(name, 'a', 2 * (size_t)MCT_GENERATION_BYTES);
    const size_t start = take(input, 2 * MCT_GENERATION_BYTES + 1);
    take_bytes((uint8_t *)name + start, take(input, 64), input);
    if (!mct_read_numbered_name(generations[0], &numbers[0], name)) {
        return;
    }
    const struct numbered_name again = mct_numbered_name(generations[0], numbers[0]);
    const char *rest = mct_read_numbered_name(generations[1], &numbers[1], again.text);
    CHECK(rest && *rest == '\0' && numbers[0] == numbers[1]);
    CHECK(memcmp(generations[0], generations[1], MCT_GENERATION_BYTES) == 0);
}

/* Whatever is done to its text, a client key is read as itself or not at all. */
static void read_client_key(struct input *input)
{
    static const struct mctiny_client_key wiped;
    enum { KEY_TEXT = MCTINY_CLIENT_KEY_TEXT_BYTES - 1 };
    uint8_t file[2 * (MCTINY_CLIENT_KEY_TEXT_BYTES + 2 * MAX_AFFIX) + 2];
    struct mctiny_client_key read;

    size_t length = add_affix(file, input);
    mctiny_write_client_key((char *)file + length, &world.client_key);
    bool patched = patch(file + length, KEY_TEXT, input);
    size_t cut = take(input, 2) ? take(input, KEY_TEXT + 1) : 0;
    length += KEY_TEXT - cut;
    length += add_affix(file + length, input);
    bool intact = !patched && cut == 0 && length == KEY_TEXT;
    if (take(input, 2)) {
        length = widen_to_utf16(file, length, take(input, 2));
    }
    uint8_t *bytes = exact_copy(file, length);
    enum mctiny_status status = mctiny_read_client_key(&read, bytes, length);
    free(bytes);
    CHECK(status == MCTINY_OK || !intact);
    CHECK(memcmp(&read, status == MCTINY_OK ? &world.client_key : &wiped, sizeof read) == 0);
}

void fuzz(struct input *input)
{
    static void (*const readers[])(struct input *) = {
        read_short_public_key, read_secret_key, read_fingerprint, read_key_name, read_client_key};
    /* A whole key costs as much as a thousand other inputs, so one first byte in 256 chooses it. */
    uint32_t choice = take(input, 256);
    (choice == 255 ? read_whole_public_key : readers[choice % COUNT(readers)])(input);
}
