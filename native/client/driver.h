/* Drives the core's client and session over real sockets and a real clock. */
#ifndef MCT_CLIENT_DRIVER_H
#define MCT_CLIENT_DRIVER_H

#include "client/routes.h"

/* Times are on mct_steady_us(). */
struct attempt {
    struct routes routes;
    char server[512]; /* the addresses that could be used, for messages */
    enum mctiny_mode mode;
    const struct mctiny_client_key *client_key; /* or NULL */
    double timeout_seconds;
    uint64_t started_us;
    bool shows_progress;
    bool is_retry; /* so it gives up after a short silence, and says nothing of that */

    /* How far the exchange has come. */
    struct mctiny_stats stats;
    bool has_key;               /* whether the one-time key is made */
    bool stalled;               /* whether the path has been given up since the last reply */
    uint64_t upload_started_us; /* when both that key and the first reply were there */
    uint64_t last_reply_us;

    /* Known once it has succeeded. */
    uint64_t keygen_us;
    uint64_t exchange_us; /* from the first query to the last reply */
    uint64_t total_us;
};

/* Both say why they fail, and leave no secret behind but `session` and `reply`. */
MCTINY_MUST_CHECK bool mct_run_exchange(struct mctiny_session *session, struct attempt *attempt,
                                        const struct mctiny_server_key *server_key);
MCTINY_MUST_CHECK bool mct_run_request(struct mctiny_reply *reply, struct mctiny_session *session,
                                       struct attempt *attempt, const char *text);

#endif
