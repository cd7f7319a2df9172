/* Clocks, randomness, threads and the process: system_posix.c and system_win32.c. */
#ifndef MCT_SYSTEM_H
#define MCT_SYSTEM_H

#include "mctiny.h"

/* The time of day, in milliseconds since 1970. */
int64_t mct_wall_ms(void);

/* Microseconds on a clock that never jumps and runs on while the machine is suspended. */
uint64_t mct_steady_us(void);

static inline int64_t mct_steady_ms(void)
{
    return (int64_t)(mct_steady_us() / 1000);
}

void mct_sleep_ms(uint32_t ms);

/* False if the system's random source fails. There is no fallback. */
MCTINY_MUST_CHECK bool mct_random_seed(uint8_t seed[MCTINY_SEED_BYTES]);

#define NO_RANDOMNESS "the system's random source failed"
#define NO_MEMORY "there is not enough memory"
#define NO_THREAD "there is not enough memory for another thread"

struct mct_thread {
    void (*run)(void *argument);
    void *argument;
    uintptr_t handle;
};

/* `thread` must stay where it is while the thread runs. */
MCTINY_MUST_CHECK bool mct_thread_start(struct mct_thread *thread, void (*run)(void *),
                                        void *argument);
void mct_thread_join(struct mct_thread *thread);

/* A mutex with a condition variable. It must stay where it is. */
struct mct_lock {
    _Alignas(16) uint8_t opaque[128];
};

void mct_lock_start(struct mct_lock *lock);
void mct_lock_end(struct mct_lock *lock);
void mct_lock(struct mct_lock *lock);
void mct_unlock(struct mct_lock *lock);

/* Lets go of a held lock until a signal, or for the time at most. */
void mct_lock_wait(struct mct_lock *lock, uint32_t timeout_ms);
void mct_lock_signal(struct mct_lock *lock);

/* Forbids core dumps, and turns a closed pipe into a failed write. Returns argv in UTF-8. */
char **mct_prepare_process(int *argc, char **argv);

/* Calls `on_stop`, which must be safe in a signal handler, on SIGTERM, SIGINT or Ctrl+C. */
void mct_catch_stop(void (*on_stop)(void));

void mct_wait_for_end_of_input(void);

/* 0 if the system will not say. */
uint64_t mct_resident_bytes(void);

enum mct_output { MCT_STDOUT = 1, MCT_STDERR = 2 };

bool mct_is_terminal(enum mct_output output);

/* Whether a short line can be written without waiting for a reader. */
bool mct_is_writable(enum mct_output output);

/* Writes everything, unbuffered. */
bool mct_write(enum mct_output output, const void *bytes, size_t length);

#endif
