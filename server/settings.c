#include "settings.h"

#include <string.h>

#include "platform/command.h"
#include "server/server.h"

static const char help[] =
    "Answers McTiny exchanges and echoes requests on a UDP port, with the keys in DIR. It keeps\n"
    "nothing about any client, and replaces a cookie key every minute. The ADDRESS :: listens on\n"
    "IPv4 and IPv6; PORT 0 picks a free port.\n\n"
    "  --files STORE           Serve the files that `mctiny publish` put there, to anyone.\n"
    "  --max-file-rate BYTES   Send at most this many bytes of files a second, in all.\n"
    "  --require-hybrid        Turn away McEliece-only clients and their tickets.\n"
    "  --workers N             Answer on N threads (default 1).\n"
    "  --no-offload            Do not use the system's UDP segmentation offload.\n"
    "  --metrics ADDRESS:PORT  Serve Prometheus metrics at /metrics, and /healthz, over HTTP.\n"
    "  --json                  Print events on standard output, one JSON object a line.\n"
    "  --status-interval MS    With --json, print the counters this often.\n"
    "  --exit-with-stdin       Stop when standard input ends.\n"
    "  --check                 Check DIR and any STORE, and exit. Give no ADDRESS or PORT.\n";

static struct endpoint read_endpoint(const char *host, size_t host_length, const char *port)
{
    struct endpoint endpoint = {.port = (uint16_t)mct_number_argument("PORT", port, 0, UINT16_MAX)};
    if (host_length == 0 || host_length >= sizeof endpoint.host) {
        mct_bad_usage("ADDRESS must be a name or an address, such as 127.0.0.1 or ::");
    }
    memcpy(endpoint.host, host, host_length);
    return endpoint;
}

static struct endpoint read_metrics_endpoint(const char *text)
{
    const char *colon = strrchr(text, ':');
    if (!colon) {
        mct_bad_usage("--metrics needs ADDRESS:PORT, such as 127.0.0.1:9433, not \"%s\"", text);
    }
    return read_endpoint(text, (size_t)(colon - text), colon + 1);
}

struct settings mct_read_server_settings(int argc, char **argv)
{
    struct settings settings = {0};
    const char *workers = "1";
    const char *metrics = NULL;
    const char *interval = NULL;
    const char *rate = NULL;
    const struct mct_option options[] = {
        {"--files", .value = &settings.store},
        {"--max-file-rate", .value = &rate},
        {"--require-hybrid", .flag = &settings.require_hybrid},
        {"--no-offload", .flag = &settings.no_offload},
        {"--workers", .value = &workers},
        {"--metrics", .value = &metrics},
        {"--json", .flag = &settings.json},
        {"--status-interval", .value = &interval},
        {"--exit-with-stdin", .flag = &settings.exit_with_stdin},
        {"--check", .flag = &settings.check},
        {0},
    };
    const struct mct_command command = {"mctiny-server", "[OPTIONS] DIR ADDRESS PORT", help,
                                        options};
    const struct mct_arguments arguments = mct_start_command(&command, argc, argv);
    if (arguments.count != (settings.check ? 1 : 3)) {
        mct_bad_usage(settings.check ? "--check takes one state directory"
                                     : "name a state directory, an address and a port");
    }
    settings.directory = arguments.values[0];
    settings.workers = mct_number_argument("--workers", workers, 1, MCT_MAX_LOOPS);
    if (!settings.check) {
        const char *host = arguments.values[1];
        settings.service = read_endpoint(host, strlen(host), arguments.values[2]);
    }
    if (metrics) {
        settings.metrics = read_metrics_endpoint(metrics);
    }
    if (rate && !settings.store) {
        mct_bad_usage("--max-file-rate needs --files");
    }
    if (rate) {
        settings.max_file_rate = mct_number_argument("--max-file-rate", rate, 10000, UINT32_MAX);
    }
    if (interval && !settings.json) {
        mct_bad_usage("--status-interval needs --json");
    }
    if (interval) {
        settings.status_interval_ms =
            mct_number_argument("--status-interval", interval, 10, 86400000);
    }
    return settings;
}
