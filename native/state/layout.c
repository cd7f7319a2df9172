#include "state/layout.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_separator(char c)
{
#ifdef _WIN32
    return c == '/' || c == '\\';
#else
    return c == '/';
#endif
}

int mct_trimmed_length(const char *directory)
{
    size_t length = strlen(directory);
    while (length > 0 && is_separator(directory[length - 1])) {
        length--;
    }
    return (int)length;
}

struct file_path mct_path(const char *directory, const char *folder, const char *name)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%.*s/%s%s%s", mct_trimmed_length(directory), directory,
             folder, name ? "/" : "", name ? name : "");
    return path;
}

struct file_path mct_staging_path(const char *directory, const char *folder, const char *name)
{
    char staged[80];
    snprintf(staged, sizeof staged, ".%s.tmp", name);
    return mct_path(directory, folder, staged);
}

bool mct_state_fail(struct mct_state_error *error, const char *path, const char *format, ...)
{
    int used = snprintf(error->message, sizeof error->message, "%.*s: ", MCT_PATH_BYTES, path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - (size_t)used, format, arguments);
    va_end(arguments);
    error->is_unwritable = false;
    return false;
}

bool mct_read_failed(struct mct_state_error *error, const char *path, enum mct_file_error cause)
{
    return mct_state_fail(error, path, "cannot read it: %s", mct_file_error_text(cause));
}

static bool change_failed(struct mct_state_error *error, const char *path, const char *verb,
                          enum mct_file_error cause)
{
    mct_state_fail(error, path, "cannot %s it: %s", verb, mct_file_error_text(cause));
    error->is_unwritable = true;
    return false;
}

bool mct_write_failed(struct mct_state_error *error, const char *path, enum mct_file_error cause)
{
    return change_failed(error, path, "write", cause);
}

bool mct_check_directory_name(const char *directory, struct mct_state_error *error)
{
    if (directory[0] == '\0') {
        return mct_state_fail(error, "\"\"", "a state directory needs a name");
    }
    if (strlen(directory) >= MCT_MAX_DIRECTORY_BYTES) {
        return mct_state_fail(error, directory, "the path is longer than %d bytes",
                              MCT_MAX_DIRECTORY_BYTES - 1);
    }
    return true;
}

/* From the authors' layout to ours in base64. */
static bool has_size_of_secret_key(const char *path)
{
    uint32_t size = 0;
    return mct_file_read(path, NULL, 0, &size) == MCT_FILE_TOO_LARGE &&
           size >= MCTINY_SECRET_KEY_BYTES && size <= MCTINY_SECRET_FILE_BYTES * 3 / 2;
}

bool mct_check_for_stray_key(const char *directory, struct mct_state_error *error)
{
    static const char *const folders[] = {SECRET_KEYS, SECRETS, NULL};
    char names[4096];
    for (size_t i = 0; i < sizeof folders / sizeof folders[0]; i++) {
        const struct file_path folder = mct_path(directory, folders[i] ? folders[i] : "", NULL);
        uint32_t length = 0;
        if (mct_directory_list(folder.text, names, sizeof names, &length) != MCT_FILE_OK) {
            continue;
        }
        for (const char *name = names; name < names + length; name += strlen(name) + 1) {
            struct file_path path;
            const int needed = snprintf(path.text, sizeof path.text, "%.*s/%s",
                                        mct_trimmed_length(folder.text), folder.text, name);
            if (needed < MCT_PATH_BYTES && name[0] != '.' && has_size_of_secret_key(path.text)) {
                return mct_state_fail(error, path.text,
                                      "if this is a secret key, it must be " SECRET_KEYS
                                      "/ID in the state directory, where ID is the name of its "
                                      "public file: 64 lower-case hex digits");
            }
        }
    }
    return true;
}

bool mct_check_state_directory(const char *directory, struct mct_state_error *error)
{
    if (!mct_check_directory_name(directory, error)) {
        return false;
    }
    const struct file_path secrets = mct_path(directory, SECRETS, NULL);
    uint32_t size = 0;
    const enum mct_file_error found = mct_file_read(secrets.text, NULL, 0, &size);
    if (found == MCT_FILE_IS_DIRECTORY) {
        return true;
    }
    if (found == MCT_FILE_DENIED || found >= MCT_FILE_BUSY) {
        return mct_read_failed(error, secrets.text, found);
    }
    const bool absent = mct_file_read(directory, NULL, 0, &size) == MCT_FILE_MISSING;
    return mct_check_for_stray_key(directory, error) &&
           mct_state_fail(error, directory, "%s; make one with mctiny-master or mctiny keygen",
                          absent ? "there is no such state directory"
                                 : "it has no secret/ folder, so it is not a state directory");
}

bool mct_list_folder(struct listing *listing, const char *directory, const char *folder,
                     struct mct_state_error *error)
{
    const struct file_path path = mct_path(directory, folder, NULL);
    listing->length = 0;
    const enum mct_file_error result =
        mct_directory_list(path.text, listing->names, sizeof listing->names, &listing->length);
    return result == MCT_FILE_OK || result == MCT_FILE_MISSING ||
           mct_read_failed(error, path.text, result);
}

void mct_hide_secrets(const char *directory)
{
    static const uint8_t everything[] = {'*', '\n'};
    const struct file_path path = mct_path(directory, SECRETS, GIT_IGNORE);
    mct_file_create(path.text, everything, sizeof everything, true);
}

bool mct_ensure_folder(const char *directory, const char *folder, bool secret,
                       struct mct_state_error *error)
{
    const struct file_path path = mct_path(directory, folder, NULL);
    const enum mct_file_error result = mct_directory_create(path.text, secret);
    return result == MCT_FILE_OK || result == MCT_FILE_EXISTS ||
           mct_write_failed(error, path.text, result);
}

bool mct_install_file(const char *directory, const char *folder, const char *name,
                      const uint8_t *bytes, uint32_t length, bool secret,
                      struct mct_state_error *error)
{
    const struct file_path staged = mct_staging_path(directory, folder, name);
    const struct file_path path = mct_path(directory, folder, name);
    return mct_install_from(&staged, &path, bytes, length, secret, error);
}

bool mct_install_from(const struct file_path *staged, const struct file_path *path,
                      const uint8_t *bytes, uint32_t length, bool secret,
                      struct mct_state_error *error)
{
    mct_file_erase(staged->text);
    enum mct_file_error result = mct_file_create(staged->text, bytes, length, secret);
    if (result == MCT_FILE_OK) {
        result = mct_file_rename(staged->text, path->text);
    }
    if (result != MCT_FILE_OK) {
        mct_file_erase(staged->text);
        return mct_write_failed(error, path->text, result);
    }
    return true;
}

bool mct_erase_file(const char *path, struct mct_state_error *error)
{
    const enum mct_file_error result = mct_file_erase(path);
    return result == MCT_FILE_OK || result == MCT_FILE_MISSING ||
           change_failed(error, path, "erase", result);
}

bool mct_withdraw_file(const char *directory, const char *folder, const char *name,
                       struct mct_state_error *error)
{
    const struct file_path staged = mct_staging_path(directory, folder, name);
    const struct file_path path = mct_path(directory, folder, name);
    mct_file_erase(staged.text);
    /* A full disk may have no room for the new name. */
    const bool moved = mct_file_rename(path.text, staged.text) == MCT_FILE_OK;
    return mct_erase_file(moved ? staged.text : path.text, error);
}
