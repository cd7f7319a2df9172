/* Where things are in a state directory, how they are written, and how failures are worded. */
#ifndef MCT_LAYOUT_H
#define MCT_LAYOUT_H

#include "platform/files.h"
#include "state/directory.h"

#define PUBLIC_KEYS "public"
#define SECRETS "secret"
#define SECRET_KEYS SECRETS "/long-term-keys"
#define COOKIE_KEYS SECRETS "/temporary-cookie-keys"
#define SCHEDULE "schedule"
#define NEWEST "newest-identity"
#define GIT_IGNORE ".gitignore"

struct file_path {
    char text[MCT_PATH_BYTES];
};

/* "<directory>/<folder>/<name>", or without the name if it is NULL. */
struct file_path mct_path(const char *directory, const char *folder, const char *name);

/*
 * Where a file waits while it is written or erased: under a name that no reader looks for, and in
 * its own folder, which may be a file system that the file must never leave.
 */
struct file_path mct_staging_path(const char *directory, const char *folder, const char *name);

/* The length of a directory's name without its final separators. */
int mct_trimmed_length(const char *directory);

/* These fill in `error` and return false. */
__attribute__((format(printf, 3, 4))) bool
mct_state_fail(struct mct_state_error *error, const char *path, const char *format, ...);
bool mct_read_failed(struct mct_state_error *error, const char *path, enum mct_file_error cause);
bool mct_write_failed(struct mct_state_error *error, const char *path, enum mct_file_error cause);

/* Every function that takes a directory from outside starts with one of these. */
MCTINY_MUST_CHECK bool mct_check_directory_name(const char *directory,
                                                struct mct_state_error *error);
MCTINY_MUST_CHECK bool mct_check_state_directory(const char *directory,
                                                 struct mct_state_error *error);

/* For a directory without an identity: false if a secret key seems to be in it all the same. */
MCTINY_MUST_CHECK bool mct_check_for_stray_key(const char *directory,
                                               struct mct_state_error *error);

struct listing {
    uint32_t length;
    char names[16384];
};

#define FOR_EACH_NAME(name, listing)                                                               \
    for (const char *(name) = (listing).names; (name) < (listing).names + (listing).length;        \
         (name) += strlen(name) + 1)

/* A folder that is missing is empty. */
MCTINY_MUST_CHECK bool mct_list_folder(struct listing *listing, const char *directory,
                                       const char *folder, struct mct_state_error *error);

/* Keeps secret/ out of git and npm, unless it is read-only. */
void mct_hide_secrets(const char *directory);

/* Creates "<directory>/<folder>" unless it is there. */
MCTINY_MUST_CHECK bool mct_ensure_folder(const char *directory, const char *folder, bool secret,
                                         struct mct_state_error *error);

/* Writes a file under its staging name and renames it into place. */
MCTINY_MUST_CHECK bool mct_install_file(const char *directory, const char *folder, const char *name,
                                        const uint8_t *bytes, uint32_t length, bool secret,
                                        struct mct_state_error *error);

MCTINY_MUST_CHECK bool mct_install_from(const struct file_path *staged,
                                        const struct file_path *path, const uint8_t *bytes,
                                        uint32_t length, bool secret,
                                        struct mct_state_error *error);

/* Erases a file, if it is there. */
MCTINY_MUST_CHECK bool mct_erase_file(const char *path, struct mct_state_error *error);

/* The same, such that no reader finds it half erased. */
MCTINY_MUST_CHECK bool mct_withdraw_file(const char *directory, const char *folder,
                                         const char *name, struct mct_state_error *error);

#endif
