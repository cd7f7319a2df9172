/*
 * Preloaded into the programs under test (glibc only). Through a file that the test shares, it
 * moves their clocks, breaks their disk, offload and random source, and counts their calls.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* In the order of FIELDS in faults.mjs. */
struct controls {
    _Atomic int64_t wall_ms;
    _Atomic int64_t steady_ms;
    _Atomic int64_t random_fails_at; /* this call and all later ones; 0 for never */
    _Atomic int64_t kill_at;         /* before this change to the disk */
    _Atomic int64_t full_at;         /* from this change on, nothing new fits */
    _Atomic int64_t read_only;
    _Atomic int64_t random_calls;
    _Atomic int64_t disk_changes;
    _Atomic int64_t allocations;
    _Atomic int64_t opens_by_other_threads;
    _Atomic int64_t runs_fail_with; /* an errno for sending with offload */
    _Atomic int64_t runs_tried;
    _Atomic int64_t hangs;      /* each open() waits while this is set, and counts itself here */
    _Atomic int64_t held_ms;    /* unless 0, the steady clock stands at this */
    _Atomic int64_t reads_hang; /* the same for pread() */
};

static struct controls before_start;
static struct controls *controls = &before_start;

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

__attribute__((constructor)) static void share_controls(void)
{
    const int file = (int)syscall(SYS_openat, AT_FDCWD, getenv("MCTINY_FAULTS"), O_RDWR);
    void *shared = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) {
        abort();
    }
    controls = shared;
    close(file);
}

/* NOLINTBEGIN: these must carry the C library's names, whatever it calls their parameters. */

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

void *malloc(size_t bytes)
{
    controls->allocations++;
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    controls->allocations++;
    return __libc_calloc(count, bytes);
}

void *realloc(void *memory, size_t bytes)
{
    controls->allocations++;
    return __libc_realloc(memory, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    controls->allocations++;
    return __libc_memalign(alignment, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = aligned_alloc(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    const int64_t shift_ms = clock == CLOCK_REALTIME   ? controls->wall_ms
                             : clock == CLOCK_BOOTTIME ? controls->steady_ms
                                                       : 0;
    const int64_t held_ms = clock == CLOCK_BOOTTIME ? controls->held_ms : 0;
    const int64_t ns = held_ms ? held_ms * 1000000
                               : time->tv_sec * 1000000000 + time->tv_nsec + shift_ms * 1000000;
    *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    return result;
}

int getentropy(void *bytes, size_t length)
{
    const int64_t call = ++controls->random_calls;
    if (controls->random_fails_at && call >= controls->random_fails_at) {
        errno = EIO;
        return -1;
    }
    return REAL(getentropy)(bytes, length);
}

int sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags)
{
    unsigned plain = 0;
    while (plain < count && messages[plain].msg_hdr.msg_iovlen == 1) {
        plain++;
    }
    controls->runs_tried += plain < count;
    if (plain == 0 && controls->runs_fail_with) {
        errno = (int)controls->runs_fail_with;
        return -1;
    }
    return (int)syscall(SYS_sendmmsg, socket, messages, controls->runs_fail_with ? plain : count,
                        flags);
}

static bool may_change_disk(bool needs_room)
{
    const int64_t change = ++controls->disk_changes;
    if (change == controls->kill_at) {
        kill(getpid(), SIGKILL);
    }
    const bool full = needs_room && controls->full_at && change >= controls->full_at;
    if (controls->read_only || full) {
        errno = full ? ENOSPC : EROFS;
        return false;
    }
    return true;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    controls->hangs += controls->hangs != 0;
    while (controls->hangs) {
        usleep(1000);
    }
    controls->opens_by_other_threads += syscall(SYS_gettid) != getpid();
    if (flags & O_CREAT && access(path, F_OK) != 0 && !may_change_disk(true)) {
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* Node calls this one. Without that file, it takes its uptime from the clock above. */
int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return (int)syscall(SYS_openat, AT_FDCWD, strcmp(path, "/proc/uptime") ? path : "", flags,
                        mode);
}

ssize_t pread(int file, void *bytes, size_t length, off_t offset)
{
    controls->reads_hang += controls->reads_hang != 0;
    while (controls->reads_hang) {
        usleep(1000);
    }
    return syscall(SYS_pread64, file, bytes, length, offset);
}

ssize_t write(int file, const void *bytes, size_t length)
{
    struct stat status;
    if (file > STDERR_FILENO && fstat(file, &status) == 0 &&
        !may_change_disk(status.st_size == 0)) {
        return -1;
    }
    return syscall(SYS_write, file, bytes, length);
}

int rename(const char *from, const char *to)
{
    return may_change_disk(false) ? REAL(rename)(from, to) : -1;
}

int remove(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && may_change_disk(false) ? REAL(remove)(path) : -1;
}

int mkdir(const char *path, mode_t mode)
{
    return access(path, F_OK) == 0 || may_change_disk(true) ? REAL(mkdir)(path, mode) : -1;
}

int link(const char *from, const char *to)
{
    return may_change_disk(true) ? REAL(link)(from, to) : -1;
}

/* NOLINTEND */
