#include "shell.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#ifdef __EMSCRIPTEN__
/* From node.js, because Emscripten's clocks all follow the wall. */
double cpu_microseconds(void);
#else
static double cpu_microseconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}
#endif

static const char digits[] = "0123456789abcdef";
static char line[2 * MAX_MESSAGE_BYTES + 64];
static _Alignas(max_align_t) uint8_t input[MAX_MESSAGE_BYTES];
static _Alignas(max_align_t) uint8_t output[MAX_MESSAGE_BYTES];

static int digit_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static void answer(const struct command *command, const char *hex)
{
    for (size_t i = 0; i < command->input_bytes; i++) {
        input[i] = (uint8_t)(digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]));
    }
    double start = cpu_microseconds();
    size_t length = command->run(output, input);
    double time = cpu_microseconds() - start;

    for (size_t i = 0; i < length; i++) {
        line[2 * i] = digits[output[i] >> 4];
        line[2 * i + 1] = digits[output[i] & 15];
    }
    line[2 * length] = '\0';
    printf("%.1f %s\n", time, line);
    fflush(stdout);
}

int run_shell(const struct command *commands)
{
    while (fgets(line, sizeof line, stdin) != NULL) {
        size_t name_length = strcspn(line, " ");
        line[name_length] = '\0';
        const char *hex = line + name_length + 1;

        const struct command *command = commands;
        while (command->name != NULL && strcmp(command->name, line) != 0) {
            command++;
        }
        if (command->name == NULL || strspn(hex, digits) != 2 * command->input_bytes) {
            fprintf(stderr, "%.40s: no such command, or arguments of the wrong length\n", line);
            return 1;
        }
        answer(command, hex);
    }
    return 0;
}
