/* Windows has no modes, symbolic links or flock: access lists and plain files stand in. */
#include <string.h>
#include <wchar.h>
#include <windows.h>

#include <sddl.h>

#include "platform/files.h"

enum { WIDE_PATH_LENGTH = 1280, RENAME_ATTEMPTS = 50, RENAME_PAUSE_MS = 10 };

/* Full control for the owner, the system and administrators alone, inherited by what is inside. */
#define SECRET_ACCESS L"D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"

struct wide_path {
    wchar_t text[WIDE_PATH_LENGTH];
};

/* A path that cannot be converted becomes the empty one, which names no file. */
static struct wide_path widen(const char *path)
{
    struct wide_path wide;
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide.text,
                             WIDE_PATH_LENGTH - 2)) {
        wide.text[0] = L'\0';
    }
    return wide;
}

static enum mct_file_error last_error(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
        return MCT_FILE_MISSING;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
    case ERROR_DIR_NOT_EMPTY:
        return MCT_FILE_EXISTS;
    case ERROR_ACCESS_DENIED:
        return MCT_FILE_DENIED;
    case ERROR_WRITE_PROTECT:
        return MCT_FILE_READ_ONLY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return MCT_FILE_NO_SPACE;
    case ERROR_DIRECTORY:
        return MCT_FILE_NOT_DIRECTORY;
    case ERROR_TOO_MANY_OPEN_FILES:
        return MCT_FILE_TOO_MANY;
    case ERROR_LOCK_VIOLATION:
    case ERROR_SHARING_VIOLATION:
        return MCT_FILE_BUSY;
    default:
        return MCT_FILE_FAILED;
    }
}

static enum mct_file_error outcome(BOOL succeeded)
{
    return succeeded ? MCT_FILE_OK : last_error();
}

static bool is_directory(const char *path)
{
    const DWORD attributes = GetFileAttributesW(widen(path).text);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static SECURITY_ATTRIBUTES security(bool secret)
{
    SECURITY_ATTRIBUTES attributes = {.nLength = sizeof attributes};
    if (secret) {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            SECRET_ACCESS, SDDL_REVISION_1, &attributes.lpSecurityDescriptor, NULL);
    }
    return attributes;
}

/* Shared in every way, so that a reader holds up no writer. */
static HANDLE open_file(const char *path, DWORD access, DWORD disposition, DWORD flags,
                        SECURITY_ATTRIBUTES *attributes)
{
    return CreateFileW(widen(path).text, access,
                       FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, attributes,
                       disposition, flags, NULL);
}

static enum mct_file_error write_all(HANDLE file, const uint8_t *bytes, uint32_t length)
{
    DWORD written = 0;
    return outcome(WriteFile(file, bytes, length, &written, NULL));
}

static enum mct_file_error write_and_close(HANDLE file, const uint8_t *bytes, uint32_t length)
{
    enum mct_file_error result = write_all(file, bytes, length);
    if (result == MCT_FILE_OK) {
        result = outcome(FlushFileBuffers(file));
    }
    CloseHandle(file);
    return result;
}

static enum mct_file_error read_whole(HANDLE file, uint8_t *bytes, uint32_t capacity,
                                      uint32_t *length)
{
    LARGE_INTEGER size;
    DWORD got = 0;
    if (GetFileType(file) != FILE_TYPE_DISK) {
        return MCT_FILE_SPECIAL;
    }
    if (!GetFileSizeEx(file, &size)) {
        return last_error();
    }
    if (size.QuadPart > capacity) {
        *length = size.HighPart ? UINT32_MAX : size.LowPart;
        return MCT_FILE_TOO_LARGE;
    }
    if (size.LowPart > 0 && !ReadFile(file, bytes, size.LowPart, &got, NULL)) {
        return last_error();
    }
    *length = got;
    return MCT_FILE_OK;
}

enum mct_file_error mct_file_read(const char *path, uint8_t *bytes, uint32_t capacity,
                                  uint32_t *length)
{
    *length = 0;
    if (is_directory(path)) {
        return MCT_FILE_IS_DIRECTORY;
    }
    HANDLE file = open_file(path, GENERIC_READ, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return last_error();
    }
    const enum mct_file_error result = read_whole(file, bytes, capacity, length);
    CloseHandle(file);
    return result;
}

enum mct_file_error mct_file_open(intptr_t *file, const char *path)
{
    HANDLE opened =
        open_file(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    *file = (intptr_t)opened;
    return outcome(opened != INVALID_HANDLE_VALUE);
}

enum mct_file_error mct_file_read_at(intptr_t file, uint64_t offset, uint8_t *bytes,
                                     uint32_t capacity, uint32_t *length)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD got = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const BOOL read = ReadFile((HANDLE)file, bytes, capacity, &got, &place);
    *length = got;
    return outcome(read || GetLastError() == ERROR_HANDLE_EOF);
}

void mct_file_close(intptr_t file)
{
    CloseHandle((HANDLE)file); // NOLINT(performance-no-int-to-ptr)
}

enum mct_file_error mct_file_create(const char *path, const uint8_t *bytes, uint32_t length,
                                    bool secret)
{
    SECURITY_ATTRIBUTES attributes = security(secret);
    if (secret && !attributes.lpSecurityDescriptor) {
        return MCT_FILE_FAILED;
    }
    HANDLE file = open_file(path, GENERIC_WRITE, CREATE_NEW, 0, &attributes);
    const enum mct_file_error result = outcome(file != INVALID_HANDLE_VALUE);
    LocalFree(attributes.lpSecurityDescriptor);
    return result == MCT_FILE_OK ? write_and_close(file, bytes, length) : result;
}

/* A file with a second name may belong to someone's copy, so it is not ours to overwrite. */
static HANDLE open_sole_name(const char *path, uint32_t *size)
{
    HANDLE file = open_file(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                            FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    BY_HANDLE_FILE_INFORMATION status;
    if (file == INVALID_HANDLE_VALUE) {
        return NULL;
    }
    if (!GetFileInformationByHandle(file, &status) || status.nNumberOfLinks != 1 ||
        status.nFileSizeHigh != 0 || (status.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
        CloseHandle(file);
        return NULL;
    }
    *size = status.nFileSizeLow;
    return file;
}

enum mct_file_error mct_file_link(const char *from, const char *to)
{
    return outcome(CreateHardLinkW(widen(to).text, widen(from).text, NULL));
}

/* Windows refuses to replace a file that a reader or a virus scanner has open just then. */
enum mct_file_error mct_file_rename(const char *from, const char *to)
{
    if (is_directory(to)) {
        return MCT_FILE_EXISTS;
    }
    const DWORD flags =
        MOVEFILE_WRITE_THROUGH | (is_directory(from) ? 0 : MOVEFILE_REPLACE_EXISTING);
    for (int attempt = 1;; attempt++) {
        const enum mct_file_error result =
            outcome(MoveFileExW(widen(from).text, widen(to).text, flags));
        if ((result != MCT_FILE_DENIED && result != MCT_FILE_BUSY) || attempt == RENAME_ATTEMPTS) {
            return result;
        }
        Sleep(RENAME_PAUSE_MS);
    }
}

enum mct_file_error mct_file_erase(const char *path)
{
    static const uint8_t zeros[4096];
    if (is_directory(path)) {
        return outcome(RemoveDirectoryW(widen(path).text));
    }
    uint32_t left = 0;
    HANDLE file = open_sole_name(path, &left);
    if (file) {
        while (left > sizeof zeros && write_all(file, zeros, sizeof zeros) == MCT_FILE_OK) {
            left -= sizeof zeros;
        }
        write_and_close(file, zeros, left < sizeof zeros ? left : sizeof zeros);
    }
    return outcome(DeleteFileW(widen(path).text));
}

enum mct_file_error mct_directory_create(const char *path, bool secret)
{
    SECURITY_ATTRIBUTES attributes = security(secret);
    if (secret && !attributes.lpSecurityDescriptor) {
        return MCT_FILE_FAILED;
    }
    const enum mct_file_error result = outcome(CreateDirectoryW(widen(path).text, &attributes));
    LocalFree(attributes.lpSecurityDescriptor);
    return result;
}

enum mct_file_error mct_directory_list(const char *path, char *names, uint32_t capacity,
                                       uint32_t *length)
{
    struct wide_path pattern = widen(path);
    WIN32_FIND_DATAW entry;
    *length = 0;
    if (pattern.text[0] == L'\0') {
        return MCT_FILE_MISSING;
    }
    wcscat(pattern.text, L"\\*");
    HANDLE search = FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE) {
        return last_error();
    }
    enum mct_file_error result = MCT_FILE_OK;
    do {
        if (wcscmp(entry.cFileName, L".") != 0 && wcscmp(entry.cFileName, L"..") != 0) {
            const int room = (int)(capacity - *length);
            const int size = room == 0 ? 0
                                       : WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1,
                                                             names + *length, room, NULL, NULL);
            *length += (uint32_t)size;
            result = size > 0 ? MCT_FILE_OK : MCT_FILE_TOO_LARGE;
        }
    } while (result == MCT_FILE_OK && FindNextFileW(search, &entry));
    if (result == MCT_FILE_OK && GetLastError() != ERROR_NO_MORE_FILES) {
        result = last_error();
    }
    FindClose(search);
    return result;
}
