#include "core/recovery/path.h"

enum {
    FIRST_TIMEOUT = 400 * MILLISECOND,
    /* Room for a busy host's scheduling, and for a reliable route's own recovery. */
    DATAGRAM_SLACK = 20 * MILLISECOND,
    RELIABLE_SLACK = 100 * MILLISECOND,
    MAX_BACKED_OFF_TIMEOUT = SECOND,
    MAX_TIMEOUT_DOUBLINGS = 8,
    /* A silence of this many timeouts, and of this long, is more than a lost tail. */
    STALL_TIMEOUTS = 3,
    MIN_STALL = 500 * MILLISECOND,
    MAX_STALL_DOUBLINGS = 3,
    /* A longer sample says that this machine was suspended, and must not set the timeout. */
    MAX_RTT = 5 * SECOND,
    /* A reply may trail a later one by this fraction of a round trip, at first. */
    REORDERING_FRACTION = 8,
    MIN_REORDERING = MILLISECOND,
    MAX_REORDERING = 20 * MILLISECOND, /* or a round trip, if that is longer */
};

struct path mct_new_path(const struct mctiny_client_options *options)
{
    return (struct path){
        .route_count = options->route_count,
        .reliable_routes = options->stream_routes,
        .racing = true,
    };
}

bool mct_path_is_reliable(const struct path *path)
{
    return path->reliable_routes >> path->route & 1;
}

void mct_path_address(struct mctiny_datagram *datagram, struct path *path, bool idle, uint64_t now)
{
    datagram->routes = path->racing ? (1U << path->route_count) - 1 : 1U << path->route;
    datagram->renew_ports = path->renew_ports;
    path->renew_ports = false;
    if (idle || !path->asking) {
        path->silent_since = now;
    }
    path->asking = true;
}

bool mct_path_answered(struct path *path, uint32_t route)
{
    bool ends_race = path->racing && route < path->route_count;
    if (ends_race) {
        if (route != path->route) {
            path->measured = false;
        }
        path->route = route;
        path->racing = false;
    }
    path->renew_ports = false;
    path->stalls = 0;
    path->asking = false;
    return ends_race;
}

/* RFC 6298, section 2. */
void mct_path_measure(struct path *path, uint64_t rtt)
{
    rtt = mct_min(mct_max(rtt, 1), MAX_RTT);
    if (!path->measured) {
        path->measured = true;
        path->min_rtt = rtt;
        path->smoothed_rtt = rtt;
        path->rtt_variation = rtt / 2;
        return;
    }
    uint64_t error = mct_max(rtt, path->smoothed_rtt) - mct_min(rtt, path->smoothed_rtt);
    path->min_rtt = mct_min(path->min_rtt, rtt);
    path->rtt_variation = (3 * path->rtt_variation + error) / 4;
    path->smoothed_rtt = (7 * path->smoothed_rtt + rtt) / 8;
}

void mct_path_guess(struct path *path, uint64_t at_least, uint64_t at_most)
{
    if (path->smoothed_rtt == 0) {
        /* A server that was merely down must not leave a timeout of many seconds behind. */
        path->smoothed_rtt = mct_min(mct_max(at_most, 1), MAX_BACKED_OFF_TIMEOUT);
        path->min_rtt = mct_min(mct_max(at_least, 1), path->smoothed_rtt);
    }
}

uint64_t mct_path_usual_rtt(const struct path *path)
{
    return path->smoothed_rtt + 4 * path->rtt_variation;
}

uint64_t mct_path_reordering(const struct path *path, uint64_t learnt)
{
    return mct_max(learnt, mct_max(path->min_rtt / REORDERING_FRACTION, MIN_REORDERING));
}

uint64_t mct_path_more_reordering(const struct path *path, uint64_t learnt)
{
    return mct_min(2 * mct_path_reordering(path, learnt),
                   mct_max(path->smoothed_rtt, MAX_REORDERING));
}

uint64_t mct_path_timeout(const struct path *path, uint32_t timeouts)
{
    uint64_t slack = mct_path_is_reliable(path) ? RELIABLE_SLACK : DATAGRAM_SLACK;
    uint64_t timeout = path->smoothed_rtt == 0
                           ? FIRST_TIMEOUT
                           : mct_max(mct_path_usual_rtt(path), path->smoothed_rtt + slack);
    /* One timeout is no sign of trouble on a lossy path, so the doubling starts with the second. */
    uint64_t doublings = timeouts < 2 ? 0 : mct_min(timeouts - 1, MAX_TIMEOUT_DOUBLINGS);
    return mct_max(timeout, mct_min(timeout << doublings, MAX_BACKED_OFF_TIMEOUT));
}

void mct_path_timed_out(struct path *path, uint64_t now)
{
    /* The wait grows, so that a port stays open long enough for the reply of a very slow path. */
    uint64_t patience = mct_max(MIN_STALL, STALL_TIMEOUTS * mct_path_timeout(path, 0))
                        << mct_min(path->stalls, MAX_STALL_DOUBLINGS);
    if (path->asking && now - path->silent_since >= patience) {
        path->racing = true;
        path->renew_ports = true;
        path->stalls++;
        path->silent_since = now;
    }
}
