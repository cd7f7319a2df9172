#include "binding/binding.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static size_t size_of(const struct shape *shape)
{
    return shape->measure != NULL ? shape->measure() : shape->bytes;
}

double mct_as_time(uint64_t deadline)
{
    return deadline == MCTINY_NEVER ? INFINITY : (double)deadline;
}

void mct_set_results(struct call *call, const double results[CALL_RESULTS])
{
    memcpy(call->results, results, sizeof call->results);
}

void mct_add_text(char *text, const char *format, ...)
{
    size_t used = strnlen(text, TEXT_BYTES - 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, TEXT_BYTES - used, format, arguments);
    va_end(arguments);
}

/* These change only while the module loads. What does not fit is missing from the manifest. */
static char sizes[TEXT_BYTES / 2];
static const struct operation *operations[128];
static uint32_t operation_count = 1;

/* A shape that many operations use is listed once. */
void mct_add_limit(const char *name, size_t value)
{
    char entry[64];
    snprintf(entry, sizeof entry, ",\"%s\":%u", name, (unsigned)value);
    if (strstr(sizes, entry) == NULL) {
        strncat(sizes, entry, sizeof sizes - 1 - strlen(sizes));
    }
}

OPERATION(manifest, SHAPE_TEXT)
{
    mct_add_text(BUFFER(0), "{\"sizes\":{%s},\"operations\":[", sizes + 1);
    for (uint32_t i = 0; i < operation_count; i++) {
        mct_add_text(BUFFER(0), "%s\"%s\"", i == 0 ? "" : ",", operations[i]->name);
    }
    mct_add_text(BUFFER(0), "]}");
}

OPERATION(describe_status, SHAPE_TEXT)
{
    enum mctiny_status status = (enum mctiny_status)NUMBER(0);
    mct_add_text(BUFFER(0), "%s %s", mctiny_status_name(status), mctiny_status_text(status));
}

void mct_add_operation(const struct operation *operation)
{
    if (operation->run == manifest) {
        operations[0] = operation;
    } else if (operation_count < sizeof operations / sizeof operations[0]) {
        operations[operation_count++] = operation;
    }
    for (size_t i = 0; i < CALL_BUFFERS; i++) {
        if (operation->shapes[i] != SHAPE_ANY) {
            mct_add_limit(operation->shapes[i]->name, size_of(operation->shapes[i]));
        }
    }
}

static bool fits(const struct shape *shape, const void *bytes, size_t length)
{
    return shape == SHAPE_ANY || (length >= size_of(shape) &&
                                  (!shape->is_struct || (uintptr_t)bytes % sizeof(uint64_t) == 0));
}

static bool arguments_fit(const struct operation *operation, const struct call *call)
{
    for (size_t i = 0; i < CALL_BUFFERS; i++) {
        if (!fits(operation->shapes[i], BUFFER(i), LENGTH(i))) {
            return false;
        }
    }
    for (size_t i = 0; i < CALL_NUMBERS; i++) {
        if (!(call->numbers[i] >= 0 && call->numbers[i] < 0x1p53)) {
            return false;
        }
    }
    return true;
}

bool mct_invoke(uint32_t index, struct call *call)
{
    if (index >= operation_count || !arguments_fit(operations[index], call)) {
        return false;
    }
    operations[index]->run(call);
    return true;
}
