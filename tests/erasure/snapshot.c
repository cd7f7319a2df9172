/*
 * erasure-snapshot PID stops a process and writes out what a core dump would hold: the registers of
 * every thread, and every page that is writable and has been touched.
 *
 * Each record is a line "LENGTH PLACE", then that many bytes.
 */
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, CHUNK = 4 << 20 };

/* V8 follows each WASM memory with gigabytes that cannot be accessed. */
static const unsigned long WASM_GUARD_BYTES = 1UL << 32;

static char buffer[CHUNK];

_Noreturn static void fail(const char *what)
{
    perror(what);
    exit(1);
}

static const char *path_of(const char *process, const char *name)
{
    static char path[64];
    snprintf(path, sizeof path, "/proc/%s/%s", process, name);
    return path;
}

static void write_record(const char *place, const char *bytes, size_t length)
{
    if (length > 0) {
        printf("%zu %s\n", length, place);
        fwrite(bytes, 1, length, stdout);
    }
}

static bool write_registers(pid_t thread, long set)
{
    struct iovec registers = {buffer, sizeof buffer};
    bool known = ptrace(PTRACE_GETREGSET, thread, set, &registers) == 0;
    write_record("registers", buffer, known ? registers.iov_len : 0);
    return known;
}

/* They run on when this program exits. */
static void stop_threads(const char *process)
{
    DIR *threads = opendir(path_of(process, "task"));
    if (threads == NULL) {
        fail(process);
    }
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread == 0) {
            continue;
        }
        bool saved =
            ptrace(PTRACE_SEIZE, thread, 0L, 0L) == 0 &&
            ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) == 0 &&
            waitpid(thread, NULL, __WALL) == thread && write_registers(thread, NT_PRSTATUS) &&
            (write_registers(thread, NT_X86_XSTATE) || write_registers(thread, NT_PRFPREG));
        if (!saved) {
            fail("ptrace");
        }
    }
    closedir(threads);
}

struct mapping {
    unsigned long start;
    unsigned long end;
    char access[5];
    char name[256];
};

static bool read_mapping(struct mapping *mapping, FILE *maps)
{
    char line[8192];
    char *rest = line;
    *mapping = (struct mapping){.name = "anonymous memory"};
    if (fgets(line, sizeof line, maps) == NULL) {
        return false;
    }
    mapping->start = strtoul(rest, &rest, 16);
    mapping->end = strtoul(rest + 1, &rest, 16);
    return sscanf(rest, "%4s %*s %*s %*s %255s", mapping->access, mapping->name) >= 1;
}

static int memory;
static int page_map;

static void write_pages(const char *place, unsigned long start, size_t length)
{
    if (length > 0 && pread(memory, buffer, length, (off_t)start) != (ssize_t)length) {
        fail(place);
    }
    write_record(place, buffer, length);
}

static void write_mapping(const struct mapping *mapping, const char *kind)
{
    const uint64_t present_or_swapped = 3ULL << 62;
    const size_t page_bytes = (size_t)getpagesize();
    uint64_t pages[CHUNK / SMALLEST_PAGE];
    char place[320];
    snprintf(place, sizeof place, "%s at %lx", kind, mapping->start);
    for (unsigned long at = mapping->start; at < mapping->end; at += CHUNK) {
        size_t count = (mapping->end - at < CHUNK ? mapping->end - at : CHUNK) / page_bytes;
        off_t offset = (off_t)(at / page_bytes * sizeof *pages);
        if (pread(page_map, pages, count * sizeof *pages, offset) <= 0) {
            fail(place);
        }
        for (size_t first = 0, end = 0; end <= count; end++) {
            if (end == count || !(pages[end] & present_or_swapped)) {
                write_pages(place, at + first * page_bytes, (end - first) * page_bytes);
                first = end + 1;
            }
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: erasure-snapshot PID\n", stderr);
        return 1;
    }
    stop_threads(argv[1]);
    FILE *maps = fopen(path_of(argv[1], "maps"), "r");
    memory = open(path_of(argv[1], "mem"), O_RDONLY);
    page_map = open(path_of(argv[1], "pagemap"), O_RDONLY);
    struct mapping mapping;
    struct mapping next;
    if (maps == NULL || memory < 0 || page_map < 0) {
        fail(argv[1]);
    }
    for (bool more = read_mapping(&mapping, maps); more; mapping = next) {
        more = read_mapping(&next, maps);
        bool wasm = next.access[0] == '-' && next.end - next.start >= WASM_GUARD_BYTES;
        if (mapping.access[1] == 'w') {
            write_mapping(&mapping, wasm ? "a WASM heap" : mapping.name);
        }
    }
    return fflush(stdout) == 0 ? 0 : 1;
}
