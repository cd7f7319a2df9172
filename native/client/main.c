/* mctiny-client: one exchange, and perhaps one request or one file. */
#include <stdlib.h>
#include <string.h>

#include "client/download.h"
#include "client/key_file.h"
#include "crypto/secrets.h"
#include "platform/command.h"
#include "platform/system.h"

/* Secret. */
struct result {
    uint8_t key[MCTINY_KEY_BYTES];
    struct mctiny_peer peer;
    uint8_t ticket[MCTINY_CLIENT_TICKET_BYTES];
    size_t ticket_length;
    struct mctiny_reply reply;
    char output[6 * MCTINY_MAX_PAYLOAD_BYTES + 1024];
};

/* Succeeds if any address is usable. */
static bool open_routes(struct attempt *attempt, const struct settings *settings)
{
    struct routes *routes = &attempt->routes;
    struct mct_text name = TEXT_IN(attempt->server);
    for (uint32_t i = 0; i < settings->destination_count; i++) {
        const struct destination *destination = &settings->destinations[i];
        const uint32_t still_to_come = settings->destination_count - i - 1;
        const char *cause = mct_add_routes(routes, destination->host, destination->port,
                                           MCTINY_MAX_ROUTES - routes->count - still_to_come);
        if (cause) {
            mct_fail("%s: cannot use this address: %s", destination->host, cause);
            continue;
        }
        const bool bare_ipv6 = strchr(destination->host, ':') && destination->host[0] != '[';
        mct_append(&name, bare_ipv6 ? "%s[%s]:%u" : "%s%s:%u", name.length > 0 ? ", " : "",
                   destination->host, destination->port);
    }
    return routes->count > 0;
}

static double milliseconds(uint64_t microseconds)
{
    return (double)microseconds / 1000;
}

static bool print_json(struct result *result, const struct attempt *attempt,
                       const struct settings *settings)
{
    const struct mctiny_stats *stats = &attempt->stats;
    struct mct_text text = TEXT_IN(result->output);
    mct_append(&text,
               "{\"packetsSent\":%u,\"packetsReceived\":%u,\"bytesSent\":%u,\"bytesReceived\":%u,"
               "\"retransmissions\":%u,\"keygenMs\":%.3f,\"totalMs\":%.3f,\"exchangeMs\":%.3f,"
               "\"engine\":\"native\",\"transport\":\"udp\",\"mode\":\"%s\",\"ticket\":\"",
               (unsigned)stats->packets_sent, (unsigned)stats->packets_received,
               (unsigned)stats->bytes_sent, (unsigned)stats->bytes_received,
               (unsigned)stats->retransmissions, milliseconds(attempt->keygen_us),
               milliseconds(attempt->total_us), milliseconds(attempt->exchange_us),
               mct_mode_name(attempt->mode));
    mct_append_hex(&text, result->ticket, result->ticket_length);
    if (settings->print_key) {
        mct_append(&text, "\",\"key\":\"");
        mct_append_hex(&text, result->key, sizeof result->key);
    }
    mct_append(&text, "\"");
    if (settings->request) {
        mct_append(&text, ",\"reply\":");
        mct_append_json(&text, result->reply.payload, result->reply.length);
    }
    mct_append(&text, "}\n");
    return mct_print(&text);
}

static bool print_plain(struct result *result, const struct attempt *attempt,
                        const struct settings *settings)
{
    const struct mct_address_text server =
        mct_describe_address(&attempt->routes.addresses[attempt->stats.route]);
    mct_note("agreed a %s key with %s in %.0f ms: %u packets, %u resent",
             mct_mode_name(attempt->mode), server.endpoint, milliseconds(attempt->total_us),
             (unsigned)attempt->stats.packets_received, (unsigned)attempt->stats.retransmissions);

    struct mct_text text = TEXT_IN(result->output);
    if (settings->print_key) {
        mct_append_hex(&text, result->key, sizeof result->key);
        mct_append(&text, "\n");
    }
    if (settings->request) {
        const struct mctiny_reply *reply = &result->reply;
        if (mct_is_terminal(MCT_STDOUT)) {
            mct_append_printable(&text, reply->payload, reply->length);
        } else {
            for (uint32_t i = 0; i < reply->length; i++) {
                mct_append(&text, "%c", reply->payload[i]);
            }
        }
        mct_append(&text, "\n");
    }
    return mct_print(&text);
}

static bool use_session(struct mctiny_session *session, struct attempt *attempt,
                        const struct settings *settings)
{
    struct result result;
    mctiny_session_key(result.key, &result.peer, session);
    result.ticket_length = mctiny_session_any_ticket(result.ticket, session);
    const bool done = (!settings->request ||
                       mct_run_request(&result.reply, session, attempt, settings->request)) &&
                      (settings->json ? print_json : print_plain)(&result, attempt, settings);
    WIPE(result);
    return done;
}

static bool run(const struct settings *settings, const struct mctiny_client_key *client_key)
{
    static struct mctiny_server_key server_key;
    struct attempt attempt = {
        .mode = settings->mode,
        .client_key = client_key,
        .timeout_seconds = settings->timeout_seconds,
        .started_us = mct_steady_us(),
        .shows_progress = mct_is_terminal(MCT_STDERR),
    };
    if (!mct_load_server_key(&server_key, settings) || !open_routes(&attempt, settings)) {
        return false;
    }
    struct mctiny_session *session = malloc(mctiny_session_bytes());
    if (!session) {
        return mct_fail(NO_MEMORY);
    }
    const bool done = mct_run_exchange(session, &attempt, &server_key) &&
                      (settings->path ? mct_get_file(session, &attempt, &server_key, settings->path)
                                      : use_session(session, &attempt, settings));
    mctiny_wipe(session, mctiny_session_bytes());
    free(session);
    return done;
}

int main(int argc, char **argv)
{
    const struct settings settings = mct_read_client_settings(argc, argv);
    struct mctiny_client_key client_key;
    const bool done = settings.client_key_path
                          ? mct_load_client_key(&client_key, settings.client_key_path) &&
                                run(&settings, &client_key)
                          : run(&settings, NULL);
    WIPE(client_key);
    return done ? EXIT_SUCCESS : EXIT_FAILED;
}
