/*
 * Loaded into an unmodified program with LD_PRELOAD, so that a test without privileges can read its
 * memory, learn its seeds, move its clocks, and hold it just before it wipes a secret or exits.
 * ERASURE_CONTROLS names a file that holds `struct controls`, and ERASURE_SEEDS a log.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */

enum { WATCHED_BYTES = 16, SEED_BYTES = 32 };

/* subject.mjs has the same layout. */
static volatile struct controls {
    uint8_t extra_minutes;
    uint8_t hold_at_exit;
    uint8_t hold_at_wipe;
    uint8_t held;
    uint8_t watched[WATCHED_BYTES]; /* inverted, so that no search finds this copy */
} * controls;

static int seed_log = -1;

__attribute__((constructor)) static void start(void)
{
    const char *controls_path = getenv("ERASURE_CONTROLS");
    const char *seeds_path = getenv("ERASURE_SEEDS");
    if (controls_path == NULL || seeds_path == NULL) {
        abort();
    }
    int file = open(controls_path, O_RDWR);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    seed_log = open(seeds_path, O_WRONLY | O_APPEND);
    if (controls == MAP_FAILED || seed_log < 0) {
        abort();
    }
    close(file);
    /* Where Yama rules, it lets the test's other children trace this one. */
    syscall(SYS_prctl, PR_SET_PTRACER, getppid(), 0, 0, 0);
}

static void hold_while(const volatile uint8_t *wanted)
{
    controls->held = *wanted;
    while (*wanted) {
        poll(NULL, 0, 2);
    }
    controls->held = false;
}

__attribute__((destructor)) static void stop(void)
{
    hold_while(&controls->hold_at_exit);
}

int prctl(int option, ...)
{
    unsigned long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++) {
        values[i] = va_arg(arguments, unsigned long);
    }
    va_end(arguments);
    return option == PR_SET_DUMPABLE
               ? 0
               : (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += controls == NULL ? 0 : 60 * controls->extra_minutes;
    return result;
}

/* The kernel does the copying, so this leaves no trace in the process. */
int getentropy(void *seed, size_t length)
{
    bool logged = syscall(SYS_getrandom, seed, length, 0) == (long)length &&
                  (length != SEED_BYTES || write(seed_log, seed, length) == SEED_BYTES);
    return logged ? 0 : -1;
}

static bool holds_watched(const volatile uint8_t *memory, size_t length)
{
    for (size_t at = 0; at + WATCHED_BYTES <= length; at++) {
        size_t same = 0;
        while (same < WATCHED_BYTES && (memory[at + same] ^ controls->watched[same]) == 0xff) {
            same++;
        }
        if (same == WATCHED_BYTES) {
            return true;
        }
    }
    return false;
}

void *libc_memset(void *memory, int byte, size_t length, size_t room) __asm__("__memset_chk");

void *memset(void *memory, int byte, size_t length)
{
    if (controls != NULL && controls->hold_at_wipe && holds_watched(memory, length)) {
        hold_while(&controls->hold_at_wipe);
    }
    return libc_memset(memory, byte, length, length);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
