/* Builds output in a caller's buffer. What does not fit is cut off. */
#ifndef MCT_TEXT_H
#define MCT_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __MINGW32__
#include <stdio.h>
#define MCT_PRINTF(format_at, first)                                                               \
    __attribute__((format(__MINGW_PRINTF_FORMAT, format_at, first)))
#else
#define MCT_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#endif

struct mct_text {
    char *bytes;
    size_t capacity;
    size_t length;
};

#define TEXT_IN(array) ((struct mct_text){(array), sizeof(array), 0})

MCT_PRINTF(2, 3) void mct_append(struct mct_text *text, const char *format, ...);
MCT_PRINTF(2, 0) void mct_append_list(struct mct_text *text, const char *format, va_list arguments);

void mct_append_hex(struct mct_text *text, const uint8_t *bytes, size_t length);

/* A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void mct_append_json(struct mct_text *text, const void *bytes, size_t length);

/* Text that cannot steer a terminal: a control, or a byte that is not UTF-8, becomes '?'. */
void mct_append_printable(struct mct_text *text, const void *bytes, size_t length);

#endif
