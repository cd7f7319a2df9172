#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "platform/files.h"

static enum mct_file_error last_error(void)
{
    switch (errno) {
    case ENOENT:
        return MCT_FILE_MISSING;
    case EEXIST:
    case ENOTEMPTY:
        return MCT_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MCT_FILE_DENIED;
    case EROFS:
        return MCT_FILE_READ_ONLY;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return MCT_FILE_NO_SPACE;
    case EISDIR:
        return MCT_FILE_IS_DIRECTORY;
    case ENOTDIR:
        return MCT_FILE_NOT_DIRECTORY;
    case ENXIO:
        return MCT_FILE_SPECIAL;
    case EBUSY:
        return MCT_FILE_BUSY;
    case EMFILE:
    case ENFILE:
        return MCT_FILE_TOO_MANY;
    default:
        return MCT_FILE_FAILED;
    }
}

static enum mct_file_error outcome(int result)
{
    return result == 0 ? MCT_FILE_OK : last_error();
}

static int open_file(const char *path, int flags, mode_t mode)
{
    return open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
}

static int open_parent(const char *path)
{
    char parent[PATH_MAX] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path) + 1, path);
    }
    return open_file(parent, O_RDONLY | O_DIRECTORY, 0);
}

/* On macOS, fsync() leaves the bytes in the drive's cache. Not every file system has the other. */
static int sync_file(int file)
{
#ifdef F_FULLFSYNC
    if (fcntl(file, F_FULLFSYNC) == 0) {
        return 0;
    }
#endif
    return fsync(file);
}

/* Some file systems cannot sync a directory, and the change has been made either way. */
static void sync_parent(const char *path)
{
    const int parent = open_parent(path);
    if (parent >= 0) {
        sync_file(parent);
        close(parent);
    }
}

/* What root writes into a service's directory, from cron or sudo, the service must still read. */
static bool give_to_parents_owner(int file, const char *path)
{
    const int parent = geteuid() == 0 ? open_parent(path) : -1;
    if (parent < 0) {
        return false;
    }
    struct stat owner;
    const bool foreign = fstat(parent, &owner) == 0 && owner.st_uid != 0;
    close(parent);
    return foreign && fchown(file, owner.st_uid, owner.st_gid) == 0;
}

static enum mct_file_error write_all(int file, const uint8_t *bytes, size_t length)
{
    while (length > 0) {
        const ssize_t written = write(file, bytes, length);
        if (written < 0 && errno != EINTR) {
            return last_error();
        }
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return MCT_FILE_OK;
}

static enum mct_file_error write_and_close(int file, const uint8_t *bytes, size_t length)
{
    enum mct_file_error result = write_all(file, bytes, length);
    if (result == MCT_FILE_OK) {
        result = outcome(sync_file(file));
    }
    close(file);
    return result;
}

static enum mct_file_error read_whole(int file, uint8_t *bytes, uint32_t capacity, uint32_t *length)
{
    struct stat status;
    if (fstat(file, &status) != 0) {
        return last_error();
    }
    if (!S_ISREG(status.st_mode)) {
        return S_ISDIR(status.st_mode) ? MCT_FILE_IS_DIRECTORY : MCT_FILE_SPECIAL;
    }
    if (status.st_size > capacity) {
        *length = status.st_size > UINT32_MAX ? UINT32_MAX : (uint32_t)status.st_size;
        return MCT_FILE_TOO_LARGE;
    }
    while (*length < status.st_size) {
        const ssize_t got = read(file, bytes + *length, (size_t)status.st_size - *length);
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            return last_error();
        }
        *length += got > 0 ? (uint32_t)got : 0;
    }
    return MCT_FILE_OK;
}

enum mct_file_error mct_file_read(const char *path, uint8_t *bytes, uint32_t capacity,
                                  uint32_t *length)
{
    *length = 0;
    const int file = open_file(path, O_RDONLY, 0);
    if (file < 0) {
        return last_error();
    }
    const enum mct_file_error result = read_whole(file, bytes, capacity, length);
    close(file);
    return result;
}

enum mct_file_error mct_file_open(intptr_t *file, const char *path)
{
    *file = open_file(path, O_RDONLY | O_NOFOLLOW, 0);
    return *file < 0 ? last_error() : MCT_FILE_OK;
}

enum mct_file_error mct_file_read_at(intptr_t file, uint64_t offset, uint8_t *bytes,
                                     uint32_t capacity, uint32_t *length)
{
    ssize_t got = 1;
    for (*length = 0; *length < capacity && got > 0; *length += got > 0 ? (uint32_t)got : 0) {
        got = pread((int)file, bytes + *length, capacity - *length, (off_t)(offset + *length));
    }
    return got < 0 ? last_error() : MCT_FILE_OK;
}

void mct_file_close(intptr_t file)
{
    close((int)file);
}

enum mct_file_error mct_file_create(const char *path, const uint8_t *bytes, uint32_t length,
                                    bool secret)
{
    const int file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, secret ? 0600 : 0644);
    if (file < 0) {
        return last_error();
    }
    give_to_parents_owner(file, path);
    return write_and_close(file, bytes, length);
}

/* A file with a second name may belong to someone's copy, so it is not ours to overwrite. */
static int open_sole_name(const char *path, off_t *size)
{
    const int file = open_file(path, O_WRONLY | O_NOFOLLOW, 0);
    struct stat status;
    if (file < 0) {
        return -1;
    }
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1) {
        close(file);
        return -1;
    }
    *size = status.st_size;
    return file;
}

enum mct_file_error mct_file_link(const char *from, const char *to)
{
    if (link(from, to) != 0) {
        return last_error();
    }
    sync_parent(to);
    return MCT_FILE_OK;
}

enum mct_file_error mct_file_rename(const char *from, const char *to)
{
    if (rename(from, to) != 0) {
        return last_error();
    }
    sync_parent(to);
    return MCT_FILE_OK;
}

enum mct_file_error mct_file_erase(const char *path)
{
    static const uint8_t zeros[4096];
    off_t left = 0;
    const int file = open_sole_name(path, &left);
    if (file >= 0) {
        while (left > (off_t)sizeof zeros && write_all(file, zeros, sizeof zeros) == MCT_FILE_OK) {
            left -= (off_t)sizeof zeros;
        }
        write_and_close(file, zeros, left < (off_t)sizeof zeros ? (size_t)left : sizeof zeros);
    }
    return outcome(remove(path));
}

enum mct_file_error mct_directory_create(const char *path, bool secret)
{
    if (mkdir(path, secret ? 0700 : 0755) != 0) {
        return last_error();
    }
    const int directory = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (directory >= 0) {
        give_to_parents_owner(directory, path);
        close(directory);
    }
    sync_parent(path);
    return MCT_FILE_OK;
}

static enum mct_file_error add_name(const char *name, char *names, uint32_t capacity,
                                    uint32_t *length)
{
    const size_t size = strlen(name) + 1;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
        return MCT_FILE_OK;
    }
    if (size > capacity - *length) {
        return MCT_FILE_TOO_LARGE;
    }
    memcpy(names + *length, name, size);
    *length += (uint32_t)size;
    return MCT_FILE_OK;
}

#ifdef __linux__

/* opendir() allocates, and a running server must not. */
enum mct_file_error mct_directory_list(const char *path, char *names, uint32_t capacity,
                                       uint32_t *length)
{
    enum { SIZE_OFFSET = 16, NAME_OFFSET = 19 }; /* in struct linux_dirent64 */
    *length = 0;
    const int directory = open_file(path, O_RDONLY | O_DIRECTORY, 0);
    if (directory < 0) {
        return last_error();
    }
    _Alignas(uint64_t) char entries[2048];
    enum mct_file_error result = MCT_FILE_OK;
    long filled = 0;
    while (result == MCT_FILE_OK &&
           (filled = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0) {
        uint16_t size = 0;
        for (long at = 0; at < filled && result == MCT_FILE_OK; at += size) {
            memcpy(&size, entries + at + SIZE_OFFSET, sizeof size);
            result = add_name(entries + at + NAME_OFFSET, names, capacity, length);
        }
    }
    if (filled < 0) {
        result = last_error();
    }
    close(directory);
    return result;
}

#else

enum mct_file_error mct_directory_list(const char *path, char *names, uint32_t capacity,
                                       uint32_t *length)
{
    *length = 0;
    DIR *directory = opendir(path);
    if (!directory) {
        return last_error();
    }
    enum mct_file_error result = MCT_FILE_OK;
    const struct dirent *entry = NULL;
    while (result == MCT_FILE_OK && (entry = readdir(directory))) {
        result = add_name(entry->d_name, names, capacity, length);
    }
    closedir(directory);
    return result;
}

#endif
