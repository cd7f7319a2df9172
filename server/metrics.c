#include "metrics.h"

#include <string.h>

#include "platform/command.h"
#include "report.h"

enum { IDLE_US = 100000, PATIENCE_US = 5000000, MAX_REQUEST_BYTES = 16384 };

static void hang_up(struct metrics *metrics, size_t index)
{
    mct_close(metrics->sockets[index]);
    metrics->sockets[index] = MCT_NO_SOCKET;
    metrics->scrapers[index] = (struct scraper){0};
}

/* A newcomer takes a free place, or else the oldest, so idle connections cannot lock it out. */
static void admit(struct metrics *metrics)
{
    const mct_socket socket = mct_tcp_accept(metrics->sockets[SCRAPERS]);
    if (socket == MCT_NO_SOCKET) {
        return;
    }
    size_t oldest = 0;
    for (size_t i = 1; i < SCRAPERS; i++) {
        if (metrics->scrapers[i].deadline_us < metrics->scrapers[oldest].deadline_us) {
            oldest = i;
        }
    }
    hang_up(metrics, oldest);
    metrics->sockets[oldest] = socket;
    metrics->scrapers[oldest].deadline_us = mct_steady_us() + PATIENCE_US;
}

static bool asks_for(const struct scraper *scraper, const char *wanted)
{
    const char following = scraper->start[strlen(wanted)];
    return memcmp(scraper->start, wanted, strlen(wanted)) == 0 &&
           (following == ' ' || following == '?');
}

/* The response fits in the socket's send buffer. */
static void respond(struct metrics *metrics, size_t index)
{
    /* Zeroed, so that longer numbers touch no new page and the process stays the same size. */
    char body_bytes[PROMETHEUS_BYTES] = {0};
    char response_bytes[PROMETHEUS_BYTES + 256] = {0};
    struct mct_text body = TEXT_IN(body_bytes);
    struct mct_text response = TEXT_IN(response_bytes);
    const char *status = "200 OK";
    if (asks_for(&metrics->scrapers[index], "GET /metrics")) {
        mct_report_prometheus(&body, metrics->server);
    } else if (asks_for(&metrics->scrapers[index], "GET /healthz")) {
        /* This thread starts after the workers and their keys, and stops if any of them fails. */
        const bool stuck = mct_is_stuck(metrics->server);
        status = stuck ? "503 Service Unavailable" : status;
        mct_append(&body, "%s\n", stuck ? "the state directory does not answer" : "ok");
    } else {
        status = "404 Not Found";
        mct_append(&body, "Only GET /metrics and /healthz are served here.\n");
    }
    mct_append(&response,
               "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
               "Content-Length: %u\r\nConnection: close\r\n\r\n%s",
               status, (unsigned)body.length, body_bytes);
    mct_send(metrics->sockets[index], response_bytes, response.length);
}

/* Returns whether the request's head is complete. */
static bool take(struct scraper *scraper, const char *bytes, int length)
{
    for (int i = 0; i < length && scraper->line_ends < 2; i++, scraper->length++) {
        if (scraper->length < sizeof scraper->start) {
            scraper->start[scraper->length] = bytes[i];
        }
        if (bytes[i] != '\r') {
            scraper->line_ends = bytes[i] == '\n' ? scraper->line_ends + 1 : 0;
        }
    }
    return scraper->line_ends == 2;
}

static void attend(struct metrics *metrics, size_t index)
{
    struct scraper *scraper = &metrics->scrapers[index];
    char bytes[2048];
    const int length = mct_receive(metrics->sockets[index], bytes, sizeof bytes);
    const bool complete = take(scraper, bytes, length);
    if (complete) {
        respond(metrics, index);
    }
    if (complete || length == 0 || length == MCT_TRANSFER_FAILED ||
        scraper->length > MAX_REQUEST_BYTES || mct_steady_us() > scraper->deadline_us) {
        hang_up(metrics, index);
    }
}

static void run(void *argument)
{
    struct metrics *metrics = argument;
    while (!metrics->server->stopping) {
        mct_wait_readable(metrics->sockets, SCRAPERS + 1, IDLE_US);
        admit(metrics);
        for (size_t i = 0; i < SCRAPERS; i++) {
            if (metrics->sockets[i] != MCT_NO_SOCKET) {
                attend(metrics, i);
            }
        }
    }
}

bool mct_start_metrics(struct metrics *metrics, struct mct_server *server, mct_socket listener)
{
    *metrics = (struct metrics){.server = server};
    for (size_t i = 0; i < SCRAPERS; i++) {
        metrics->sockets[i] = MCT_NO_SOCKET;
    }
    metrics->sockets[SCRAPERS] = listener;
    return mct_thread_start(&metrics->thread, run, metrics) || mct_fail(NO_THREAD);
}
