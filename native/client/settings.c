#include "client/settings.h"

#include <stdlib.h>
#include <string.h>

#include "platform/command.h"

enum { MAX_TIMEOUT_SECONDS = 86400 };

static const char help[] =
    "Makes a one-time McEliece key and runs a McTiny exchange with the server that owns\n"
    "PUBLIC_KEY_FILE. Several addresses are raced, and the others take over if one falls "
    "silent.\n\n"
    "  --mode MODE             hybrid (the default), or mceliece for the paper's exchange.\n"
    "  --fingerprint HEX       Refuse a key file with any other fingerprint.\n"
    "  --client-key FILE       Prove this key, made by `mctiny client-key`, to the server.\n"
    "  --timeout SECONDS       Give up after this long (default 30).\n"
    "  --request TEXT          Send one encrypted request, and print the reply.\n"
    "  --get PATH              Download a file to standard output. The timeout then counts\n"
    "                          from the last progress.\n"
    "  --json                  Print the statistics and the ticket as one JSON object.\n"
    "  --print-key             Print the session key too. It is secret.\n";

const char *mct_mode_name(enum mctiny_mode mode)
{
    return mode == MCTINY_MODE_HYBRID ? "hybrid" : "mceliece";
}

static enum mctiny_mode read_mode(const char *text)
{
    if (strcmp(text, mct_mode_name(MCTINY_MODE_MCELIECE)) == 0) {
        return MCTINY_MODE_MCELIECE;
    }
    if (strcmp(text, mct_mode_name(MCTINY_MODE_HYBRID)) != 0) {
        mct_bad_usage("--mode must be hybrid or mceliece, not \"%s\"", text);
    }
    return MCTINY_MODE_HYBRID;
}

static double read_timeout(const char *text)
{
    char *end = NULL;
    const double seconds = strtod(text, &end);
    if (*end != '\0' || !(seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS)) {
        mct_bad_usage("--timeout must be a number of seconds above 0 and at most %d, not \"%s\"",
                      MAX_TIMEOUT_SECONDS, text);
    }
    return seconds;
}

static void read_positional(struct settings *settings, struct mct_arguments arguments)
{
    if (arguments.count < 3 || arguments.count % 2 == 0) {
        mct_bad_usage("name one public key file, then an address and a port");
    }
    if (arguments.count / 2 > MCTINY_MAX_ROUTES) {
        mct_bad_usage("at most %d addresses can be raced", MCTINY_MAX_ROUTES);
    }
    settings->key_path = arguments.values[0];
    for (int i = 1; i < arguments.count; i += 2) {
        settings->destinations[settings->destination_count++] = (struct destination){
            .host = arguments.values[i],
            .port = (uint16_t)mct_number_argument("PORT", arguments.values[i + 1], 1, UINT16_MAX),
        };
    }
}

struct settings mct_read_client_settings(int argc, char **argv)
{
    struct settings settings = {0};
    const char *mode = NULL;
    const char *fingerprint = NULL;
    const char *timeout = "30";
    const struct mct_option options[] = {
        {"--mode", .value = &mode},
        {"--fingerprint", .value = &fingerprint},
        {"--client-key", .value = &settings.client_key_path},
        {"--timeout", .value = &timeout},
        {"--request", .value = &settings.request},
        {"--get", .value = &settings.path},
        {"--json", .flag = &settings.json},
        {"--print-key", .flag = &settings.print_key},
        {0},
    };
    const struct mct_command command = {
        "mctiny-client", "[OPTIONS] PUBLIC_KEY_FILE ADDRESS PORT [ADDRESS PORT]...", help, options};
    read_positional(&settings, mct_start_command(&command, argc, argv));

    settings.mode = mode ? read_mode(mode) : MCTINY_MODE_HYBRID;
    settings.timeout_seconds = read_timeout(timeout);
    settings.pinned = fingerprint != NULL;
    if (fingerprint && mctiny_read_fingerprint(settings.fingerprint, fingerprint,
                                               strlen(fingerprint)) != MCTINY_OK) {
        mct_bad_usage("--fingerprint must be 64 hex digits, not \"%s\"", fingerprint);
    }
    if (settings.client_key_path && settings.mode != MCTINY_MODE_HYBRID) {
        mct_bad_usage("--client-key needs hybrid mode");
    }
    if (settings.path && (settings.request || settings.json || settings.print_key)) {
        mct_bad_usage(
            "--get writes only the file, so it takes no --request, --json or --print-key");
    }
    if (settings.request && strlen(settings.request) > MCTINY_MAX_PAYLOAD_BYTES) {
        mct_bad_usage("--request can carry at most %d bytes", MCTINY_MAX_PAYLOAD_BYTES);
    }
    return settings;
}
