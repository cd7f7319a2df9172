/* Handling secrets: erasing them, comparing them, and saying where they stop being secret. */
#ifndef MCT_SECRETS_H
#define MCT_SECRETS_H

#include "mctiny.h"

/* Wipes an array or struct. Never pass a pointer. */
#define WIPE(object) mctiny_wipe(&(object), sizeof(object))

/*
 * The constant-time test runs under Valgrind with secrets marked undefined. Each DECLASSIFY says
 * where it stands why its value may be known.
 */
#ifdef MCTINY_VALGRIND
#include <memcheck.h>
#define DECLASSIFY(memory, bytes) ((void)VALGRIND_MAKE_MEM_DEFINED(memory, bytes))
#else
#define DECLASSIFY(memory, bytes) ((void)0)
#endif

/*
 * Zeroes the 32 KiB of stack below the caller, where libsodium and the compiler leave copies of
 * keys, and the vector registers. Each public function that touches a secret ends with it.
 */
void mct_wipe_stack(void);

/* The same for 12 KiB, after boxes and hashes alone. tests/erasure/stack.test.mjs measures what
 * each caller needs. */
void mct_wipe_shallow_stack(void);

/* An idle thread would keep a key in them for ever, and a signal would copy it to the stack. */
void mct_wipe_registers(void);

/* Takes the same time wherever the two differ. The result is public. */
MCTINY_MUST_CHECK bool mct_equal(const uint8_t *a, const uint8_t *b, size_t length);

#endif
