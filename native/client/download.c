#include "client/download.h"

#include <stdlib.h>
#include <string.h>

#include "platform/command.h"
#include "platform/system.h"

enum {
    /* The old session gets this long to recover before each new exchange. */
    PATIENCE_US = 1000000,
    SHOWN_AT_ONCE = 4096,
};

/* A server's bytes must not steer a terminal. */
static bool write_out(const uint8_t *bytes, size_t length)
{
    if (!mct_is_terminal(MCT_STDOUT)) {
        return mct_write(MCT_STDOUT, bytes, length) || mct_fail("cannot write to standard output");
    }
    bool good = true;
    for (size_t at = 0; at < length && good; at += SHOWN_AT_ONCE) {
        char shown[SHOWN_AT_ONCE + 1];
        struct mct_text text = TEXT_IN(shown);
        mct_append_printable(&text, bytes + at,
                             length - at < SHOWN_AT_ONCE ? length - at : SHOWN_AT_ONCE);
        good = mct_print(&text);
    }
    return good;
}

/* Returns false if the output fails. */
static bool take_turn(uint64_t *progress_us, struct mctiny_download *download,
                      struct mctiny_session *session, struct routes *routes)
{
    struct arrival arrival;
    bool got_further = false;
    for (int i = 0; i < ARRIVALS_PER_TURN && mct_next_arrival(&arrival, routes); i++) {
        got_further |= mctiny_download_receive(download, session, arrival.bytes, arrival.length,
                                               arrival.route, mct_steady_us());
    }
    const uint8_t *bytes = NULL;
    for (size_t length = 0; (length = mctiny_download_take(&bytes, download)) > 0;) {
        if (!write_out(bytes, length)) {
            return false;
        }
    }
    /* After the output, since a slow reader is not the server's silence. */
    *progress_us = got_further ? mct_steady_us() : *progress_us;
    struct mctiny_datagram query;
    while (mctiny_download_next_query(&query, download, session, mct_steady_us())) {
        mct_send_query(routes, &query);
    }
    return true;
}

/* An exchange that fails wipes its session, so it gets the spare one. */
struct sessions {
    struct mctiny_session *current;
    struct mctiny_session *spare;
};

/* Returns how long a successful exchange took, and otherwise 0. */
static uint64_t replace_session(struct mctiny_download *download, struct sessions *sessions,
                                struct attempt *attempt, const struct mctiny_server_key *server_key)
{
    attempt->is_retry = true;
    attempt->has_key = false;
    attempt->started_us = mct_steady_us();
    attempt->last_reply_us = 0;
    if (!mct_run_exchange(sessions->spare, attempt, server_key)) {
        return 0;
    }
    *sessions = (struct sessions){.current = sessions->spare, .spare = sessions->current};
    mctiny_wipe(sessions->spare, mctiny_session_bytes());
    mctiny_download_use_session(download, sessions->current, attempt->routes.count);
    return attempt->total_us;
}

static bool run(struct mctiny_download *download, struct sessions sessions, struct attempt *attempt,
                const struct mctiny_server_key *server_key, const char *path)
{
    const uint64_t timeout_us = (uint64_t)(attempt->timeout_seconds * 1e6);
    uint64_t progress_us = mct_steady_us();
    uint64_t replace_at = progress_us + PATIENCE_US;
    for (struct mctiny_download_state state;;) {
        if (!take_turn(&progress_us, download, sessions.current, &attempt->routes)) {
            return false;
        }
        mctiny_download_state(&state, download);
        const uint64_t now = mct_steady_us();
        if (state.ended) {
            return state.status == MCTINY_OK ||
                   mct_fail("%s: %s", path, mctiny_status_text(state.status));
        }
        if (now - progress_us >= timeout_us) {
            return mct_fail("%s: timed out after %g s without progress: %s has stopped, or is out "
                            "of reach",
                            path, attempt->timeout_seconds, attempt->server);
        }
        if (!state.silent) {
            replace_at = now + PATIENCE_US;
        } else if (now >= replace_at) {
            progress_us += replace_session(download, &sessions, attempt, server_key);
            replace_at = mct_steady_us() + PATIENCE_US;
            continue;
        }
        const uint64_t due = mctiny_download_deadline(download);
        mct_await_arrival(&attempt->routes, due < replace_at ? due : replace_at);
    }
}

bool mct_get_file(struct mctiny_session *session, struct attempt *attempt,
                  const struct mctiny_server_key *server_key, const char *path)
{
    struct mctiny_download *download = malloc(mctiny_download_bytes());
    struct mctiny_session *spare = malloc(mctiny_session_bytes());
    if (!download || !spare) {
        free(download);
        free(spare);
        return mct_fail(NO_MEMORY);
    }
    mctiny_download_start(download, session, attempt->routes.count, path, strlen(path));
    const bool done = run(download, (struct sessions){session, spare}, attempt, server_key, path);
    mctiny_wipe(download, mctiny_download_bytes());
    mctiny_wipe(spare, mctiny_session_bytes());
    free(download);
    free(spare);
    return done;
}
