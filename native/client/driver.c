#include "client/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "client/report.h"
#include "crypto/secrets.h"
#include "platform/command.h"
#include "platform/system.h"

enum {
    KEY_POLL_US = 500,
    PROGRESS_US = 50000,
    RETRY_SILENCE_US = 2000000,
};

/* ---- The one-time key, made on a thread while phase 0 runs ---- */

struct one_time_key {
    struct mct_thread thread;
    atomic_bool ready;
    uint64_t elapsed_us;
    uint8_t seed[MCTINY_SEED_BYTES];
    uint8_t *public_key;
    uint8_t *secret_key;
    void *workspace;
};

static void generate(void *argument)
{
    struct one_time_key *key = argument;
    const uint64_t started = mct_steady_us();
    mctiny_generate_one_time_key(key->public_key, key->secret_key, key->workspace, key->seed);
    WIPE(key->seed);
    key->elapsed_us = mct_steady_us() - started;
    key->ready = true;
}

static void wipe_and_free(void *memory, size_t bytes)
{
    if (memory) {
        mctiny_wipe(memory, bytes);
    }
    free(memory);
}

/* ---- The exchange ---- */

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t deadline_of(const struct attempt *attempt)
{
    if (attempt->is_retry) {
        return (attempt->last_reply_us ? attempt->last_reply_us : attempt->started_us) +
               RETRY_SILENCE_US;
    }
    return attempt->started_us + (uint64_t)(attempt->timeout_seconds * 1e6);
}

static bool is_ok(enum mctiny_status status, const struct attempt *attempt)
{
    return status == MCTINY_OK || mct_fail("%s: %s", attempt->server, mctiny_status_text(status));
}

static void take_turn(struct mctiny_client *client, struct attempt *attempt)
{
    struct arrival arrival;
    struct mctiny_datagram query;
    struct mctiny_event event;
    for (int i = 0; i < ARRIVALS_PER_TURN && mct_next_arrival(&arrival, &attempt->routes); i++) {
        const uint64_t now = mct_steady_us();
        if (mctiny_client_receive(&event, client, arrival.bytes, arrival.length, arrival.route,
                                  now)) {
            attempt->last_reply_us = now;
            attempt->stalled = false;
        }
    }
    /* On a fast path, the next query is due by the time that one is sealed. */
    while (mctiny_client_next_query(&query, &event, client, mct_steady_us())) {
        attempt->stalled |= query.renew_ports;
        mct_send_query(&attempt->routes, &query);
    }
    mctiny_client_stats(&attempt->stats, client);
    if (attempt->upload_started_us == 0 && attempt->has_key && attempt->last_reply_us != 0) {
        attempt->upload_started_us = mct_steady_us();
    }
}

static bool fetch_ciphertext(uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES],
                             struct mctiny_client *client, const struct one_time_key *key,
                             struct attempt *attempt)
{
    const uint64_t began = mct_steady_us();
    uint64_t report_at = attempt->shows_progress ? 0 : MCTINY_NEVER;
    for (uint64_t now = began; now < deadline_of(attempt); now = mct_steady_us()) {
        if (!attempt->has_key && key->ready) {
            mctiny_client_set_public_key(client, key->public_key);
            attempt->has_key = true;
        }
        take_turn(client, attempt);
        if (mctiny_client_ciphertext(ciphertext, client)) {
            attempt->exchange_us = mct_steady_us() - began;
            return true;
        }
        if (now >= report_at) {
            mct_draw_progress(attempt);
            report_at = now + PROGRESS_US;
        }
        const uint64_t own =
            earlier(attempt->has_key ? report_at : now + KEY_POLL_US, deadline_of(attempt));
        mct_await_arrival(&attempt->routes, earlier(own, mctiny_client_deadline(client)));
    }
    return false;
}

static bool start_client(struct mctiny_client *client, struct attempt *attempt,
                         const struct mctiny_server_key *server_key)
{
    const struct mctiny_client_options options = {
        .mode = attempt->mode,
        .route_count = attempt->routes.count,
    };
    uint8_t seed[MCTINY_SEED_BYTES];
    if (!mct_random_seed(seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    enum mctiny_status status = mctiny_client_start(client, server_key, &options, seed);
    WIPE(seed);
    if (status == MCTINY_OK && attempt->client_key) {
        status = mctiny_client_use_key(client, attempt->client_key);
    }
    return is_ok(status, attempt);
}

static bool agree(struct mctiny_session *session, struct mctiny_client *client,
                  struct one_time_key *key, struct attempt *attempt,
                  const struct mctiny_server_key *server_key)
{
    if (!mct_random_seed(key->seed)) {
        return mct_fail(NO_RANDOMNESS);
    }
    if (!mct_thread_start(&key->thread, generate, key)) {
        return mct_fail(NO_MEMORY);
    }
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    const bool started = start_client(client, attempt, server_key);
    const bool fetched = started && fetch_ciphertext(ciphertext, client, key, attempt);
    mct_thread_join(&key->thread);
    if (attempt->shows_progress) {
        mct_erase_progress();
    }
    if (!fetched) {
        return started && !attempt->is_retry && mct_explain_timeout(attempt);
    }
    uint8_t decapsulated[MCTINY_KEY_BYTES];
    mctiny_decapsulate(decapsulated, ciphertext, key->secret_key);
    const enum mctiny_status status = mctiny_client_finish(session, client, decapsulated);
    WIPE(decapsulated);
    attempt->keygen_us = key->elapsed_us;
    attempt->total_us = mct_steady_us() - attempt->started_us;
    return is_ok(status, attempt);
}

bool mct_run_exchange(struct mctiny_session *session, struct attempt *attempt,
                      const struct mctiny_server_key *server_key)
{
    struct mctiny_client *client = malloc(mctiny_client_bytes());
    struct one_time_key key = {
        .public_key = malloc(MCTINY_PUBLIC_KEY_BYTES),
        .secret_key = malloc(mctiny_one_time_secret_key_bytes()),
        .workspace = malloc(mctiny_keygen_workspace_bytes()),
    };
    const bool result = client && key.public_key && key.secret_key && key.workspace
                            ? agree(session, client, &key, attempt, server_key)
                            : mct_fail(NO_MEMORY);
    WIPE(key.seed);
    wipe_and_free(key.secret_key, mctiny_one_time_secret_key_bytes());
    wipe_and_free(client, mctiny_client_bytes());
    free(key.workspace);
    free(key.public_key);
    return result;
}

/* ---- A request ---- */

static bool take_reply(struct mctiny_reply *reply, struct mctiny_session *session,
                       struct routes *routes)
{
    struct arrival arrival;
    for (int i = 0; i < ARRIVALS_PER_TURN && mct_next_arrival(&arrival, routes); i++) {
        if (mctiny_session_receive(reply, session, arrival.bytes, arrival.length, arrival.route,
                                   mct_steady_us())) {
            return true;
        }
    }
    return false;
}

bool mct_run_request(struct mctiny_reply *reply, struct mctiny_session *session,
                     struct attempt *attempt, const char *text)
{
    struct routes *routes = &attempt->routes;
    uint32_t slot = 0;
    const enum mctiny_status status =
        mctiny_session_submit(&slot, session, (const uint8_t *)text, strlen(text));
    if (status != MCTINY_OK) {
        return is_ok(status, attempt);
    }
    for (uint64_t now = mct_steady_us(); now < deadline_of(attempt); now = mct_steady_us()) {
        struct mctiny_datagram query;
        while (mctiny_session_next_query(&query, session, now)) {
            mct_send_query(routes, &query);
        }
        mct_await_arrival(routes, earlier(mctiny_session_deadline(session), deadline_of(attempt)));
        if (take_reply(reply, session, routes)) {
            return is_ok(reply->status, attempt);
        }
    }
    return mct_fail("%s: timed out after %g s: the exchange succeeded, but the request got no "
                    "reply; the server has stopped, does not answer requests, or is a replica "
                    "with other cookie keys",
                    attempt->server, attempt->timeout_seconds);
}
