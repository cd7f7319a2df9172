/*
 * The file is text of a fixed length, so that it can be overwritten in place on a full disk:
 *
 *     mctiny epoch 1
 *     <Unix time, 12 digits> <a key's name, 32 hex digits>
 *     <the same again>
 */
#include "store/epoch.h"

#include <string.h>

#include "crypto/primitives.h"
#include "platform/hex.h"

#define TITLE "mctiny epoch "
#define HEADER TITLE "1\n"

enum {
    HEADER_BYTES = sizeof HEADER - 1,
    LINE_BYTES = TIME_DIGITS + 1 + 2 * ANCHOR_NAME_BYTES + 1,
};
_Static_assert(EPOCH_FILE_BYTES == HEADER_BYTES + EPOCH_ANCHORS * LINE_BYTES, "the file's length");

struct anchor mct_anchor(const uint8_t key[MCTINY_COOKIE_KEY_BYTES], int64_t due_ms)
{
    static const char label[] = "mctiny epoch anchor";
    struct anchor anchor = {.due_ms = due_ms};
    SHAKE(anchor.name, sizeof anchor.name, {label, sizeof label - 1},
          {key, MCTINY_COOKIE_KEY_BYTES});
    return anchor;
}

static bool is_digit(int character)
{
    return character >= '0' && character <= '9';
}

void mct_format_time(char digits[TIME_DIGITS], int64_t ms)
{
    int64_t seconds = ms > 0 ? ms / 1000 : 0;
    for (int i = TIME_DIGITS - 1; i >= 0; i--, seconds /= 10) {
        digits[i] = (char)('0' + seconds % 10);
    }
}

bool mct_parse_time(int64_t *ms, const char digits[TIME_DIGITS])
{
    int64_t seconds = 0;
    for (int i = 0; i < TIME_DIGITS; i++) {
        if (!is_digit(digits[i])) {
            return false;
        }
        seconds = 10 * seconds + (digits[i] - '0');
    }
    *ms = 1000 * seconds;
    return true;
}

static void format_anchor(char line[LINE_BYTES], const struct anchor *anchor)
{
    mct_format_time(line, anchor->due_ms);
    line[TIME_DIGITS] = ' ';
    mct_to_hex(line + TIME_DIGITS + 1, anchor->name, ANCHOR_NAME_BYTES);
    line[LINE_BYTES - 1] = '\n';
}

static bool parse_anchor(struct anchor *anchor, const char line[LINE_BYTES])
{
    return mct_parse_time(&anchor->due_ms, line) && line[TIME_DIGITS] == ' ' &&
           line[LINE_BYTES - 1] == '\n' &&
           mct_from_hex(anchor->name, line + TIME_DIGITS + 1, ANCHOR_NAME_BYTES);
}

void mct_format_epoch(uint8_t file[EPOCH_FILE_BYTES], const struct epoch *epoch)
{
    memcpy(file, HEADER, HEADER_BYTES);
    for (int i = 0; i < EPOCH_ANCHORS; i++) {
        format_anchor((char *)file + HEADER_BYTES + i * LINE_BYTES, &epoch->anchors[i]);
    }
}

static bool has_later_version(const uint8_t header[HEADER_BYTES])
{
    const uint8_t *version = header + sizeof TITLE - 1;
    return memcmp(header, TITLE, sizeof TITLE - 1) == 0 && is_digit(version[0]) &&
           (version[0] > '1' || is_digit(version[1]));
}

enum epoch_reading mct_parse_epoch(struct epoch *epoch, const uint8_t *file, size_t length)
{
    if (length >= HEADER_BYTES && has_later_version(file)) {
        return EPOCH_FROM_LATER_RELEASE;
    }
    if (length != EPOCH_FILE_BYTES || memcmp(file, HEADER, HEADER_BYTES) != 0) {
        return EPOCH_UNREADABLE;
    }
    for (int i = 0; i < EPOCH_ANCHORS; i++) {
        if (!parse_anchor(&epoch->anchors[i], (const char *)file + HEADER_BYTES + i * LINE_BYTES)) {
            return EPOCH_UNREADABLE;
        }
    }
    return EPOCH_READ;
}
