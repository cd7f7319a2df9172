/*
 * The tests talk to a program through its standard streams. A line in is a command and its
 * arguments in hex; a line out is the CPU time taken, in microseconds, and the answer in hex.
 */
#ifndef MCT_TESTS_KEM_SHELL_H
#define MCT_TESTS_KEM_SHELL_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_MESSAGE_BYTES = 1 << 20 };

struct command {
    const char *name; /* NULL ends the list */
    size_t input_bytes;
    /* Returns the length of the answer. Both buffers are aligned as by malloc. */
    size_t (*run)(void *output, const void *input);
};

/* Serves until the input ends, and returns an exit status. */
int run_shell(const struct command *commands);

#endif
