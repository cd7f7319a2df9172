/* A fuzzer's input, read as a list of choices. Past its end it reads as zeros. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include "mctiny.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void fail(const char *condition, const char *file, int line);

struct input {
    const uint8_t *bytes;
    size_t left;
};

/* Each target defines these two. */
void prepare(void);
void fuzz(struct input *input);

/* A number below `limit`, from as few bytes as can express it. */
uint32_t take(struct input *input, uint32_t limit);

void take_bytes(uint8_t *bytes, size_t length, struct input *input);

/* Microseconds, from none to more than a day. */
uint64_t take_duration(struct input *input);

/* Overwrites up to three stretches of `bytes`. Returns whether that changed them. */
bool patch(uint8_t *bytes, size_t length, struct input *input);

/* With room to be longer than the protocol allows. */
struct packet {
    size_t length;
    uint8_t bytes[MCTINY_MAX_DATAGRAM_BYTES + 64];
};

/* Any length, any tag, and mostly zeros. */
void take_junk(struct packet *packet, struct input *input);

/* What someone without keys can do. Returns whether it changed the packet. */
bool damage(struct packet *packet, struct input *input);

/* A copy with no spare byte at either end, so that ASan sees an overrun. The caller frees it. */
uint8_t *exact_copy(const void *bytes, size_t length);

#endif
