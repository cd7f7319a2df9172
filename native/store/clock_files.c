/*
 * secret/clock-jump is two lines, the second with a sign and 12 digits of seconds:
 *
 *     mctiny clock jump 1
 *     +000000000600
 *
 * Of secret/out-of-step, only its presence counts.
 */
#include "store/clock_files.h"

#include <string.h>

#include "store/epoch.h"

#define HEADER "mctiny clock jump 1\n"

enum { SIGN_AT = sizeof HEADER - 1, TIME_AT = SIGN_AT + 1, FILE_BYTES = TIME_AT + TIME_DIGITS + 1 };

int64_t mct_read_clock_jump(const char *directory)
{
    const struct path path = mct_path(directory, SECRETS, CLOCK_JUMP);
    uint8_t file[FILE_BYTES];
    uint32_t length = 0;
    int64_t ms = 0;
    if (mct_file_read(path.text, file, sizeof file, &length) != MCT_FILE_OK ||
        length != FILE_BYTES || memcmp(file, HEADER, SIGN_AT) != 0 ||
        !mct_parse_time(&ms, (const char *)file + TIME_AT)) {
        return 0;
    }
    return file[SIGN_AT] == '-' ? -ms : ms;
}

static void record(const char *directory, const char *name, const void *bytes, uint32_t length)
{
    struct mct_store_error ignored;
    const struct path path = mct_path(directory, SECRETS, name);
    if (length == 0) {
        mct_file_erase(path.text);
    } else {
        (void)!mct_replace_file(directory, SECRETS, name, bytes, length, &ignored);
    }
}

void mct_record_clock_jump(const char *directory, int64_t jump_ms)
{
    char file[FILE_BYTES] = HEADER;
    file[SIGN_AT] = jump_ms < 0 ? '-' : '+';
    mct_format_time(file + TIME_AT, jump_ms < 0 ? -jump_ms : jump_ms);
    file[FILE_BYTES - 1] = '\n';
    record(directory, CLOCK_JUMP, file, jump_ms != 0 ? sizeof file : 0);
}

void mct_record_out_of_step(const char *directory, bool out_of_step)
{
    static const char text[] =
        "A wrong clock may have put these cookie keys out of step with their "
        "replicas. Without replicas, delete this file.\n";
    record(directory, OUT_OF_STEP, text, out_of_step ? sizeof text - 1 : 0);
}

bool mct_is_out_of_step(const char *directory)
{
    const struct path path = mct_path(directory, SECRETS, OUT_OF_STEP);
    uint32_t size = 0;
    const enum mct_file_error found = mct_file_read(path.text, NULL, 0, &size);
    return found == MCT_FILE_OK || found == MCT_FILE_TOO_LARGE;
}
