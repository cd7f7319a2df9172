/* Drives the core's client and session over real sockets and a real clock. */
#ifndef MCT_CLIENT_DRIVER_H
#define MCT_CLIENT_DRIVER_H

#include "client/routes.h"

enum mct_client_result {
    MCT_CLIENT_DONE,
    MCT_CLIENT_FAILED, /* with a status from the core */
    MCT_CLIENT_EXCHANGE_TIMED_OUT,
    MCT_CLIENT_REQUEST_TIMED_OUT,
    MCT_CLIENT_NO_RANDOMNESS,
    MCT_CLIENT_NO_MEMORY,
};

/* Times are on mct_steady_us(). */
struct attempt {
    struct routes routes;
    enum mctiny_mode mode;
    const struct mctiny_client_key *client_key; /* or NULL */
    double timeout_seconds;
    uint64_t started_us;
    void (*on_progress)(const struct attempt *attempt); /* or NULL */

    /* How far the exchange has come. */
    struct mctiny_stats stats;
    enum mctiny_status status;
    bool has_key;               /* whether the one-time key is made */
    bool stalled;               /* whether the path has been given up since the last reply */
    uint64_t upload_started_us; /* when both that key and the first reply were there */
    uint64_t last_reply_us;

    /* Known once it has succeeded. */
    uint64_t keygen_us;
    uint64_t exchange_us; /* from the first query to the last reply */
    uint64_t total_us;
};

/* Both leave no secret behind but `session` and `reply`. */
MCTINY_MUST_CHECK enum mct_client_result
mct_run_exchange(struct mctiny_session *session, struct attempt *attempt,
                 const struct mctiny_server_key *server_key);
MCTINY_MUST_CHECK enum mct_client_result mct_run_request(struct mctiny_reply *reply,
                                                         struct mctiny_session *session,
                                                         struct attempt *attempt,
                                                         const uint8_t *payload, size_t length);

#endif
