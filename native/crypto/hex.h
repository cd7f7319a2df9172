/* Lower-case hexadecimal. */
#ifndef MCT_HEX_H
#define MCT_HEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Writes 2 * length digits and a zero byte. Constant-time. */
void mct_to_hex(char *text, const uint8_t *bytes, size_t length);

/* Reads exactly 2 * length digits. For public values only. */
bool mct_from_hex(uint8_t *bytes, const char *text, size_t length);

#endif
