/*
 * All that the C code asks of a file system. Paths are UTF-8. files_posix.c and files_win32.c
 * implement it natively, and the WASM build binds it to Node's fs.
 */
#ifndef MCT_FILES_H
#define MCT_FILES_H

#include <stdbool.h>
#include <stdint.h>

/* The WASM binding relies on these numbers. */
enum mct_file_error {
    MCT_FILE_OK = 0,
    MCT_FILE_MISSING = 1,       /* ENOENT */
    MCT_FILE_EXISTS = 2,        /* EEXIST, ENOTEMPTY */
    MCT_FILE_DENIED = 3,        /* EACCES, EPERM */
    MCT_FILE_READ_ONLY = 4,     /* EROFS */
    MCT_FILE_NO_SPACE = 5,      /* ENOSPC, EDQUOT, EFBIG */
    MCT_FILE_IS_DIRECTORY = 6,  /* EISDIR */
    MCT_FILE_NOT_DIRECTORY = 7, /* ENOTDIR */
    MCT_FILE_SPECIAL = 8,       /* a pipe, socket or device */
    MCT_FILE_TOO_LARGE = 9,     /* for the caller's buffer */
    MCT_FILE_BUSY = 10,         /* EBUSY, or on Windows another process has it open */
    MCT_FILE_TOO_MANY = 11,     /* EMFILE, ENFILE */
    MCT_FILE_FAILED = 12,       /* anything else */
};

/* A clause for an error message, such as "the disk is full". The same on every platform. */
const char *mct_file_error_text(enum mct_file_error error);

/*
 * Reads a whole regular file, and never blocks on a pipe. `length` gets the file's size, at most
 * UINT32_MAX, also with MCT_FILE_TOO_LARGE; so a `capacity` of 0 asks for the size alone.
 */
enum mct_file_error mct_file_read(const char *path, uint8_t *bytes, uint32_t capacity,
                                  uint32_t *length);

/* For reading parts of a file that is not a link. WASM reads those by other means. */
enum mct_file_error mct_file_open(intptr_t *file, const char *path);
enum mct_file_error mct_file_read_at(intptr_t file, uint64_t offset, uint8_t *bytes,
                                     uint32_t capacity, uint32_t *length);
void mct_file_close(intptr_t file);

/* Creates a file that must not exist, with mode 0600 if `secret` and else 0644, and syncs it. */
enum mct_file_error mct_file_create(const char *path, const uint8_t *bytes, uint32_t length,
                                    bool secret);

/* Gives a file a second name that must not exist, and syncs the directory that holds it. */
enum mct_file_error mct_file_link(const char *from, const char *to);

/* Renames a file, link or directory over `to`, and syncs the directory that holds `to`. */
enum mct_file_error mct_file_rename(const char *from, const char *to);

/* Removes a file, link or empty directory. Zeroes a regular file with one name first, if it can. */
enum mct_file_error mct_file_erase(const char *path);

/* Creates a directory that must not exist, with mode 0700 if `secret` and else 0755. */
enum mct_file_error mct_directory_create(const char *path, bool secret);

/* Writes the names in a directory, each ending in a zero byte: `length` bytes in all. */
enum mct_file_error mct_directory_list(const char *path, char *names, uint32_t capacity,
                                       uint32_t *length);

#endif
