#include "input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

__attribute__((visibility("default"))) int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    CHECK(mctiny_init() == MCTINY_OK);
    prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz(&(struct input){bytes, length});
    return 0;
}

void fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void take_bytes(uint8_t *bytes, size_t length, struct input *input)
{
    size_t available = length < input->left ? length : input->left;
    memset(bytes, 0, length);
    memcpy(bytes, input->bytes, available);
    input->bytes += available;
    input->left -= available;
}

uint32_t take(struct input *input, uint32_t limit)
{
    uint32_t number = 0;
    for (uint32_t range = limit - 1; range > 0; range >>= 8) {
        uint8_t byte;
        take_bytes(&byte, 1, input);
        number = number << 8 | byte;
    }
    return number % limit;
}

uint64_t take_duration(struct input *input)
{
    uint64_t mantissa = take(input, 256);
    return mantissa << take(input, 30);
}

bool patch(uint8_t *bytes, size_t length, struct input *input)
{
    uint8_t *before = exact_copy(bytes, length);
    for (uint32_t count = take(input, 4); count > 0 && length > 0; count--) {
        uint32_t at = take(input, (uint32_t)length);
        size_t width = 1 + take(input, 64);
        width = width < length - at ? width : length - at;
        if (take(input, 2)) {
            memset(bytes + at, (int)take(input, 256), width);
        } else {
            take_bytes(bytes + at, width, input);
        }
    }
    bool changed = memcmp(before, bytes, length) != 0;
    free(before);
    return changed;
}

void take_junk(struct packet *packet, struct input *input)
{
    *packet = (struct packet){.length = take(input, sizeof packet->bytes)};
    if (packet->length >= 2) {
        take_bytes(packet->bytes + packet->length - 2, 2, input);
    }
    patch(packet->bytes, packet->length, input);
}

bool damage(struct packet *packet, struct input *input)
{
    if (take(input, 4) != 0) {
        return patch(packet->bytes, packet->length, input);
    }
    /* The end stays, since the tag is there. */
    struct packet resized = {.length = take(input, sizeof packet->bytes)};
    size_t kept = resized.length < packet->length ? resized.length : packet->length;
    memcpy(resized.bytes + resized.length - kept, packet->bytes + packet->length - kept, kept);
    bool changed = resized.length != packet->length;
    *packet = resized;
    return changed;
}

uint8_t *exact_copy(const void *bytes, size_t length)
{
    uint8_t *copy = malloc(length); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    CHECK(copy != NULL);
    return memcpy(copy, bytes, length);
}
