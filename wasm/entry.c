/* The WASM face of binding/binding.h. lib/src/engine/wasm.ts fills in one call, then runs it. */
#include "binding/binding.h"
#include "host.h"

#include <stdlib.h>

static struct call pending;
static double results[CALL_RESULTS];

EXPORT(allocate) void *allocate(size_t length);
EXPORT(release) void release(void *memory, size_t length);
EXPORT(setBuffer) void set_buffer(uint32_t index, void *bytes, size_t length);
EXPORT(setNumber) void set_number(uint32_t index, double value);
EXPORT(invoke) double *invoke(uint32_t operation);

void *allocate(size_t length)
{
    return calloc(1, length + 1);
}

void release(void *memory, size_t length)
{
    mctiny_wipe(memory, length);
    free(memory);
}

void set_buffer(uint32_t index, void *bytes, size_t length)
{
    pending.buffers[index % CALL_BUFFERS].bytes = bytes;
    pending.buffers[index % CALL_BUFFERS].length = length;
}

void set_number(uint32_t index, double value)
{
    pending.numbers[index % CALL_NUMBERS] = value;
}

/* Returns the results, or NULL if the arguments do not fit. */
double *invoke(uint32_t operation)
{
    bool ran = mct_invoke(operation, &pending);
    for (size_t i = 0; i < CALL_RESULTS; i++) {
        results[i] = pending.results[i];
    }
    pending = (struct call){0};
    return ran ? results : NULL;
}
