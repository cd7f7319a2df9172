#include "platform/command.h"

#include <stdlib.h>
#include <string.h>

#include "platform/system.h"

enum { LINE_BYTES = 2048, HELP_BYTES = 4096 };

static const char *program_name = "mctiny";
static const char *program_usage = "";

MCT_PRINTF(1, 0) static void say(const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    struct mct_text text = TEXT_IN(line);
    mct_append(&text, "%s: ", program_name);
    mct_append_list(&text, format, arguments);
    /* A file's name must not be able to forge a log line or steer a terminal. */
    for (size_t i = 0; i < text.length; i++) {
        if ((uint8_t)line[i] < ' ') {
            line[i] = '?';
        }
    }
    line[text.length] = '\n';
    mct_write(MCT_STDERR, line, text.length + 1);
}

bool mct_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return false;
}

void mct_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (mct_is_writable(MCT_STDERR)) {
        say(format, arguments);
    }
    va_end(arguments);
}

void mct_bad_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    mct_fail("usage: %s %s (--help says more)", program_name, program_usage);
    exit(EXIT_BAD_USAGE);
}

bool mct_print(const struct mct_text *text)
{
    return mct_write(MCT_STDOUT, text->bytes, text->length) ||
           mct_fail("cannot write to standard output");
}

uint32_t mct_number_argument(const char *name, const char *text, uint32_t least, uint32_t most)
{
    char *end = NULL;
    const unsigned long long value = strtoull(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end != '\0' || value < least || value > most) {
        mct_bad_usage("%s must be a whole number from %u to %u, not \"%s\"", name, (unsigned)least,
                      (unsigned)most, text);
    }
    return (uint32_t)value;
}

static void answer_if_question(const struct mct_command *command, const char *argument)
{
    char answer[HELP_BYTES];
    struct mct_text text = TEXT_IN(answer);
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
        mct_append(&text,
                   "Usage: %s %s\n\n%s"
                   "  --help                  Show this text.\n"
                   "  --version               Show the version.\n\n"
                   "The exit status is 100 for bad usage and 111 for a failure.\n",
                   command->name, command->usage, command->help);
    } else if (strcmp(argument, "--version") == 0) {
        mct_append(&text, "%s %s\n", command->name, MCTINY_VERSION);
    } else {
        return;
    }
    exit(mct_print(&text) ? EXIT_SUCCESS : EXIT_FAILED);
}

/* Takes "--name", "--name=value" or "--name value". Returns whether it used `next`. */
static bool take_option(const struct mct_option *option, const char *argument, const char *next)
{
    const size_t length = strcspn(argument, "=");
    const char *attached = argument[length] == '=' ? argument + length + 1 : NULL;
    while (option->name &&
           (strlen(option->name) != length || memcmp(option->name, argument, length) != 0)) {
        option++;
    }
    if (!option->name) {
        mct_bad_usage("there is no option %.*s", (int)length, argument);
    }
    if (option->flag) {
        if (attached) {
            mct_bad_usage("%s takes no value", option->name);
        }
        *option->flag = true;
        return false;
    }
    if (!attached && !next) {
        mct_bad_usage("%s needs a value", option->name);
    }
    *option->value = attached ? attached : next;
    return !attached;
}

struct mct_arguments mct_start_command(const struct mct_command *command, int argc, char **argv)
{
    program_name = command->name;
    program_usage = command->usage;
    argv = mct_prepare_process(&argc, argv);
    if (!argv) {
        mct_fail("the process cannot be set up");
        exit(EXIT_FAILED);
    }

    struct mct_arguments positional = {.values = argv + 1};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        if (options_ended || argv[i][0] != '-' || argv[i][1] == '\0') {
            positional.values[positional.count++] = argv[i];
        } else if (strcmp(argv[i], "--") == 0) {
            options_ended = true;
        } else {
            answer_if_question(command, argv[i]);
            i += take_option(command->options, argv[i], argv[i + 1]);
        }
    }

    /* Asked first, because libsodium aborts without a word when it finds no randomness. */
    uint8_t probe[MCTINY_SEED_BYTES];
    if (!mct_random_seed(probe)) {
        mct_fail(NO_RANDOMNESS);
        exit(EXIT_FAILED);
    }
    const enum mctiny_status status = mctiny_init();
    if (status != MCTINY_OK) {
        mct_fail("%s", mctiny_status_text(status));
        exit(EXIT_FAILED);
    }
    return positional;
}
