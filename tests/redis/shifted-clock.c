/*
 * Preloaded into Redis or Node, it adds to the time of day as many seconds as the file named by
 * MCTINY_CLOCK_SHIFT has bytes. It allocates nothing, since Redis's allocator reads the clock.
 */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

/* NOLINTNEXTLINE: it must carry the C library's name, whatever that calls its parameters. */
int gettimeofday(struct timeval *time, void *zone)
{
    struct timespec now;
    struct stat file = {0};
    const char *path = getenv("MCTINY_CLOCK_SHIFT");
    (void)zone;
    if (path) {
        stat(path, &file);
    }
    const int result = clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec + file.st_size, now.tv_nsec / 1000};
    return result;
}
