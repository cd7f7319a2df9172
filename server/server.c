/* mctiny-server. Workers answer packets, while this thread keeps the keys up to date. */
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "metrics.h"
#include "opening.h"
#include "platform/command.h"
#include "report.h"
#include "server/loop.h"
#include "store.h"

enum { NAP_MS = 50, STORE_STACK_BYTES = 96 << 10 };

static struct mct_server server;

struct listener {
    mct_socket socket;
    struct mct_address address;
};

static void request_stop(void)
{
    server.stopping = true;
}

static void stop_at_end_of_input(void *unused)
{
    (void)unused;
    mct_wait_for_end_of_input();
    request_stop();
}

/* Touches the stack that rereading the keys may need, so that the process never grows later. */
__attribute__((noinline)) static void claim_stack(void)
{
    uint8_t room[STORE_STACK_BYTES];
    mctiny_wipe(room, sizeof room);
}

static mct_socket listen_alone(struct mct_address *address)
{
    return mct_udp_listen(address, false);
}

static bool listen_at(struct listener *listener, const struct endpoint *endpoint,
                      mct_socket (*open_socket)(struct mct_address *))
{
    const char *cause = NULL;
    if (mct_resolve(&listener->address, 1, endpoint->host, endpoint->port, &cause) == 0) {
        return mct_fail("%s: cannot find this address: %s", endpoint->host, cause);
    }
    const struct mct_address_text wanted = mct_describe_address(&listener->address);
    listener->socket = open_socket(&listener->address);
    return listener->socket != MCT_NO_SOCKET ||
           mct_fail("%s: cannot listen there: %s", wanted.endpoint, mct_net_error());
}

static bool start_workers(const struct listener *service, const struct settings *settings)
{
    bool started = true;
    while (started && server.loop_count < settings->workers) {
        const mct_socket socket = server.loop_count == 0
                                      ? service->socket
                                      : mct_udp_listen_beside(service->socket, &service->address);
        started = mct_start_loop(&server, mct_socket_port(socket, !settings->no_offload));
    }
    return started;
}

static bool announce(const struct listener *service, const struct listener *metrics, bool json)
{
    const struct mct_address_text address = mct_describe_address(&service->address);
    char line[512];
    struct mct_text text = TEXT_IN(line);
    if (!json) {
        mct_append(&text, "listening on %s", address.endpoint);
        if (metrics) {
            const struct mct_address_text scraped = mct_describe_address(&metrics->address);
            mct_append(&text, ", with metrics at http://%s/metrics", scraped.endpoint);
        }
        mct_note("%s", line);
        return true;
    }
    mct_append(&text, "{\"event\":\"listening\",\"address\":");
    mct_append_json(&text, address.host, strlen(address.host));
    mct_append(&text, ",\"port\":%u", address.port);
    if (metrics) {
        mct_append(&text, ",\"metricsPort\":%u", mct_describe_address(&metrics->address).port);
    }
    mct_append(&text, "}\n");
    return mct_print(&text);
}

/* A reader that has stopped reading loses lines; it must not hold up the erasure of keys. */
static void print_status(void)
{
    char line[REPORT_BYTES];
    struct mct_text text = TEXT_IN(line);
    if (mct_is_writable(MCT_STDOUT)) {
        mct_report_json(&text, &server);
        mct_write(MCT_STDOUT, line, text.length);
    }
}

static bool keep_house(uint32_t status_interval_ms)
{
    uint64_t refresh_at = 0;
    uint64_t status_at = status_interval_ms ? 0 : UINT64_MAX;
    while (!server.stopping) {
        const uint64_t now = mct_steady_us() / 1000;
        if (now >= refresh_at) {
            if (!mct_keep_keys(&server)) {
                return false;
            }
            refresh_at = now + MCT_REFRESH_MS;
        }
        if (now >= status_at) {
            print_status();
            status_at = now + status_interval_ms;
        }
        mct_sleep_ms(status_at - now < NAP_MS ? (uint32_t)(status_at - now) : NAP_MS);
    }
    return true;
}

static bool serve(const struct settings *settings)
{
    static struct metrics metrics;
    static struct mct_thread input_watcher;
    struct listener service;
    struct listener scraped;
    const bool wants_metrics = settings->metrics.host[0] != '\0';

    claim_stack();
    mct_catch_stop(request_stop);
    bool good =
        mct_open_echo_server(&server, settings) && mct_keep_keys(&server) &&
        listen_at(&service, &settings->service, listen_alone) &&
        (!wants_metrics || listen_at(&scraped, &settings->metrics, mct_tcp_listen)) &&
        (!settings->store || mct_serve_store(&server, settings, service.socket)) &&
        (!settings->exit_with_stdin ||
         mct_thread_start(&input_watcher, stop_at_end_of_input, NULL) || mct_fail(NO_THREAD)) &&
        start_workers(&service, settings);
    const bool has_metrics =
        good && wants_metrics && mct_start_metrics(&metrics, &server, scraped.socket);
    good = good && has_metrics == wants_metrics &&
           announce(&service, has_metrics ? &scraped : NULL, settings->json) &&
           keep_house(settings->status_interval_ms);

    request_stop();
    if (has_metrics) {
        mct_thread_join(&metrics.thread);
    }
    mct_stop_loops(&server);
    mct_close_server(&server);
    return good && !server.failed;
}

int main(int argc, char **argv)
{
    const struct settings settings = mct_read_server_settings(argc, argv);
    const bool good = settings.check ? mct_check_directory(&settings) : serve(&settings);
    return good ? EXIT_SUCCESS : EXIT_FAILED;
}
