#include "crypto/hex.h"

static char digit(unsigned nibble)
{
    const unsigned is_letter = (9 - nibble) >> 8;
    return (char)('0' + nibble + (is_letter & ('a' - '0' - 10)));
}

static int value(char c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

void mct_to_hex(char *text, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        text[2 * i] = digit(bytes[i] >> 4);
        text[2 * i + 1] = digit(bytes[i] & 15);
    }
    text[2 * length] = '\0';
}

bool mct_from_hex(uint8_t *bytes, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const int high = value(text[2 * i]);
        const int low = value(text[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (uint8_t)(16 * high + low);
    }
    return true;
}
