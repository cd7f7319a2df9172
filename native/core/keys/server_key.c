/* Reads a public key in the forms that it takes on its way to a user, or says what came instead. */
#include "core/keys/identity.h"
#include "core/keys/key_text.h"

#include <string.h>

/* How much is looked at to tell text from bytes, and how much may come before the armour. */
enum { TEXT_SAMPLE = 64, PREAMBLE = 256 };

static size_t skip_space(struct text text, size_t i)
{
    while (is_space(character(text, i))) {
        i++;
    }
    return i;
}

static bool has_word(struct text text, size_t i, const char *word)
{
    while (*word != '\0' && character(text, i++) == *word) {
        word++;
    }
    return *word == '\0';
}

static int hex_value(int c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static int take_hex(struct text text, size_t *at, int digits)
{
    int value = 0;
    for (; digits > 0 && value >= 0; digits--) {
        int digit = hex_value(character(text, (*at)++));
        value = digit < 0 ? -1 : value << 4 | digit;
    }
    return value;
}

/* Undoes the quoting and the escapes of JSON, YAML, shells and URLs. Layout becomes a space. */
static int take_character(struct text text, size_t *at)
{
    int c = character(text, (*at)++);
    if (c == '%') {
        c = take_hex(text, at, 2);
    } else if (c == '\\') {
        while (c == '\\') {
            c = character(text, (*at)++);
        }
        c = c == 'u' ? take_hex(text, at, 4) : c == 'n' || c == 'r' || c == 't' ? ' ' : c;
    }
    return is_space(c) || c == '"' || c == '\'' ? ' ' : c;
}

/* Moves `*at` to the word if it is near the start, as after "NAME=" or a comment. */
static bool find_word(size_t *at, struct text text, const char *word)
{
    for (size_t i = *at; i < *at + PREAMBLE; i++) {
        if (has_word(text, i, word)) {
            *at = i;
            return true;
        }
    }
    return false;
}

static bool looks_like_text(struct text text)
{
    for (size_t i = 0; i < TEXT_SAMPLE && i < text.length; i++) {
        int c = character(text, i);
        if (!is_space(c) && (c < ' ' || c > '~')) {
            return false;
        }
    }
    return true;
}

static bool looks_like_html(struct text text)
{
    size_t i = skip_space(text, 0);
    return has_word(text, i, "<!DOC") || has_word(text, i, "<!doc") || has_word(text, i, "<html") ||
           (character(text, i) == '<' && looks_like_text(text));
}

/* Accepts the URL-safe alphabet too. */
static int base64_value(int c)
{
    if (c >= 'A' && c <= 'Z') {
        return c - 'A';
    }
    if (c >= 'a' && c <= 'z') {
        return c - 'a' + 26;
    }
    if (c >= '0' && c <= '9') {
        return c - '0' + 52;
    }
    if (c == '+' || c == '-') {
        return 62;
    }
    return c == '/' || c == '_' ? 63 : -1;
}

/* Moves `*at` past a "-----BEGIN ...-----" line, if there is one. */
static enum mctiny_status skip_armour(size_t *at, struct text text)
{
    if (!find_word(at, text, "-----BEGIN")) {
        return MCTINY_OK;
    }
    for (*at += strlen("-----BEGIN"); !has_word(text, *at, "-----"); ++*at) {
        if (has_word(text, *at, "SECRET") || has_word(text, *at, "PRIVATE")) {
            return MCTINY_KEY_IS_SECRET;
        }
        if (*at >= text.length) {
            return MCTINY_KEY_TRUNCATED;
        }
    }
    *at += strlen("-----");
    return MCTINY_OK;
}

/* Counts every byte in `*length`, but stores only those that fit. */
static enum mctiny_status decode_text(uint8_t out[MCTINY_PUBLIC_FILE_BYTES], size_t *length,
                                      struct text text)
{
    size_t at = skip_space(text, 0);
    if (at == text.length) {
        return MCTINY_KEY_EMPTY;
    }
    if (find_word(&at, text, CLIENT_KEY_PREFIX) || find_word(&at, text, EXPORTED_IDENTITY_PREFIX)) {
        return MCTINY_KEY_IS_SECRET;
    }
    enum mctiny_status status = skip_armour(&at, text);
    uint32_t pending = 0;
    unsigned pending_bits = 0;
    *length = 0;
    while (status == MCTINY_OK && at < text.length && !has_word(text, at, "-----END")) {
        int c = take_character(text, &at);
        if (c == ' ' || c == '=') {
            continue;
        }
        int value = base64_value(c);
        if (value < 0) {
            return MCTINY_KEY_DAMAGED;
        }
        pending = pending << 6 | (uint32_t)value;
        pending_bits += 6;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            if (*length < MCTINY_PUBLIC_FILE_BYTES) {
                out[*length] = (uint8_t)(pending >> pending_bits);
            }
            ++*length;
        }
    }
    return status;
}

/* A real key's rows end in zero padding bits, and none is all zero. Checks the rows present. */
static bool has_key_rows(const uint8_t *bytes, size_t length)
{
    static const uint8_t zero_row[KEY_ROW_BYTES];
    for (size_t row = 0; row < KEY_ROWS && row < length / KEY_ROW_BYTES; row++) {
        const uint8_t *start = bytes + row * KEY_ROW_BYTES;
        if (start[KEY_ROW_BYTES - 1] >> (KEY_COLUMNS % 8) != 0 ||
            memcmp(start, zero_row, KEY_ROW_BYTES) == 0) {
            return false;
        }
    }
    return true;
}

static bool has_secret_key_length(size_t length)
{
    const size_t lengths[] = {MCTINY_SECRET_KEY_BYTES, sizeof(struct pqclean_secret_file),
                              MCTINY_SECRET_FILE_BYTES};
    for (size_t i = 0; i < sizeof lengths / sizeof lengths[0]; i++) {
        if (length >= lengths[i] && length <= lengths[i] + strlen("\r\n")) {
            return true;
        }
    }
    return false;
}

/* `bytes` holds the first MCTINY_PUBLIC_FILE_BYTES of `length`, at least. */
static enum mctiny_status check_key(const uint8_t *bytes, size_t length)
{
    if (!has_key_rows(bytes, length)) {
        return has_secret_key_length(length) ? MCTINY_KEY_IS_SECRET : MCTINY_KEY_DAMAGED;
    }
    if (length <= MCTINY_PUBLIC_KEY_BYTES) {
        return length == MCTINY_PUBLIC_KEY_BYTES ? MCTINY_OK : MCTINY_KEY_TRUNCATED;
    }
    const struct public_file *file = (const struct public_file *)bytes;
    if (length <= offsetof(struct public_file, version)) {
        return MCTINY_KEY_TRUNCATED;
    }
    if (memcmp(file->magic, PUBLIC_TRAILER_MAGIC, sizeof file->magic) != 0) {
        return MCTINY_KEY_DAMAGED;
    }
    if (file->version != TRAILER_VERSION) {
        return MCTINY_KEY_UNKNOWN_VERSION;
    }
    if (length != sizeof *file) {
        return length < sizeof *file ? MCTINY_KEY_TRUNCATED : MCTINY_KEY_TOO_LONG;
    }
    return MCTINY_OK;
}

/* Editors and shells add white space after raw bytes too. */
static size_t without_final_space(const uint8_t *bytes, size_t length)
{
    size_t end =
        length < MCTINY_PUBLIC_FILE_BYTES ? MCTINY_PUBLIC_KEY_BYTES : MCTINY_PUBLIC_FILE_BYTES;
    struct text raw = {bytes, length, 1};
    return length > end && skip_space(raw, end) == length ? end : length;
}

static enum mctiny_status read_raw(struct mctiny_server_key *key, const uint8_t *file,
                                   size_t length)
{
    length = without_final_space(file, length);
    enum mctiny_status status = check_key(file, length);
    if (status == MCTINY_OK) {
        memmove(key->bytes, file, length);
        key->length = (uint32_t)length;
    }
    return status;
}

static enum mctiny_status read_text(struct mctiny_server_key *key, struct text text)
{
    size_t length = 0;
    enum mctiny_status status = decode_text(key->bytes, &length, text);
    key->length = (uint32_t)length;
    return status == MCTINY_OK ? check_key(key->bytes, length) : status;
}

/* ---- What happened to a key that is damaged ---- */

static bool looks_like_hex(struct text text)
{
    size_t at = skip_space(text, 0);
    int digits = 0;
    while (digits < TEXT_SAMPLE && take_hex(text, &at, 1) >= 0) {
        digits++;
    }
    return digits == TEXT_SAMPLE;
}

/* As UTF-8, half of a key's bytes become U+FFFD or a Latin-1 letter, and it grows by as much. */
static bool was_read_as_text(const uint8_t *file, size_t length)
{
    size_t lead_bytes = 0;
    for (size_t i = 0; i < KEY_ROW_BYTES && i < length; i++) {
        lead_bytes += file[i] == 0xef || file[i] == 0xc2 || file[i] == 0xc3;
    }
    return length > MCTINY_PUBLIC_FILE_BYTES && lead_bytes > KEY_ROW_BYTES / 8;
}

static enum mctiny_status diagnose(const struct mctiny_server_key *decoded, const uint8_t *file,
                                   size_t length)
{
    struct text text = after_byte_order_mark(file, length);
    if (!looks_like_text(text)) {
        return was_read_as_text(file, length) ? MCTINY_KEY_READ_AS_TEXT : MCTINY_KEY_DAMAGED;
    }
    if (text.length < MCTINY_PUBLIC_KEY_BYTES) {
        return MCTINY_KEY_DAMAGED;
    }
    bool twice = decoded->length >= TEXT_SAMPLE &&
                 looks_like_text((struct text){decoded->bytes, TEXT_SAMPLE, 1});
    return twice || looks_like_hex(text) ? MCTINY_KEY_WRONG_ENCODING : MCTINY_KEY_TEXT_CHANGED;
}

static enum mctiny_status read_any(struct mctiny_server_key *key, const uint8_t *file,
                                   size_t length)
{
    if (length > MCTINY_MAX_KEY_TEXT_BYTES) {
        return MCTINY_KEY_TOO_LONG;
    }
    struct text text = after_byte_order_mark(file, length);
    enum mctiny_status status =
        looks_like_text(text) ? read_text(key, text) : read_raw(key, file, length);
    /* Raw bytes can begin like a byte-order mark by chance, so that reading comes second. */
    if (status == MCTINY_KEY_DAMAGED && text.stride == 1 && text.bytes != file) {
        status = read_raw(key, text.bytes, text.length);
    }
    if (status != MCTINY_OK && looks_like_html(text)) {
        return MCTINY_KEY_IS_HTML;
    }
    return status == MCTINY_KEY_DAMAGED ? diagnose(key, file, length) : status;
}

enum mctiny_status mctiny_read_server_key(struct mctiny_server_key *key, const uint8_t *file,
                                          size_t length)
{
    enum mctiny_status status = read_any(key, file, length);
    if (status != MCTINY_OK) {
        /* What was decoded may have been a secret key. */
        mctiny_wipe(key, sizeof *key);
        return status;
    }
    mct_hash_with_prefix(key->fingerprint, key->id, key->bytes, key->length,
                         MCTINY_PUBLIC_KEY_BYTES);
    return MCTINY_OK;
}

enum mctiny_status mctiny_read_fingerprint(uint8_t fingerprint[MCTINY_HASH_BYTES], const char *text,
                                           size_t length)
{
    struct text input = after_byte_order_mark((const uint8_t *)text, length);
    size_t digits = 0;
    memset(fingerprint, 0, HASH_BYTES);
    for (size_t at = 0; at < input.length;) {
        int c = take_character(input, &at);
        if (c == ' ' || c == ':') {
            continue;
        }
        if (hex_value(c) < 0 || digits == 2 * HASH_BYTES) {
            return MCTINY_BAD_FINGERPRINT;
        }
        fingerprint[digits / 2] = (uint8_t)(fingerprint[digits / 2] << 4 | hex_value(c));
        digits++;
    }
    return digits == 2 * HASH_BYTES ? MCTINY_OK : MCTINY_BAD_FINGERPRINT;
}
