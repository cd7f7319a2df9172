/*
 * The way to the server: which route is in use, how long a reply takes, and when silence means that
 * the path has failed. The exchange hands it on to the session.
 */
#ifndef MCT_PATH_H
#define MCT_PATH_H

#include "mctiny.h"

enum { MILLISECOND = 1000, SECOND = 1000 * MILLISECOND };

struct path {
    uint32_t route_count;
    uint32_t reliable_routes; /* those that resend and control congestion by themselves */
    uint32_t route;
    bool racing; /* no route has answered since the start, or since the last stall */
    bool renew_ports;
    uint32_t stalls; /* in a row */
    bool asking;     /* something has been sent since the last reply */
    uint64_t silent_since;
    /* A reply may wait on the server's handler, so its delay says nothing about queues. */
    bool holds_replies;
    /* A download shares a queue for minutes, so what it yields to TCP it never gets back. */
    bool holds_ground;

    /* Zero until the first reply. Unless `measured`, they are guesses that a sample replaces. */
    bool measured;
    uint64_t min_rtt;
    uint64_t smoothed_rtt;
    uint64_t rtt_variation;
};

static inline uint64_t mct_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t mct_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

struct path mct_new_path(const struct mctiny_client_options *options);

bool mct_path_is_reliable(const struct path *path);

/* Says where a datagram goes. `idle` means that no reply was awaited until now. */
void mct_path_address(struct mctiny_datagram *datagram, struct path *path, bool idle, uint64_t now);

/* Notes an authentic reply. Returns true if it ended a race, so that the path may be a new one. */
bool mct_path_answered(struct path *path, uint32_t route);

void mct_path_measure(struct path *path, uint64_t rtt);

/* For a resent packet, whose round trip lies somewhere between two bounds. */
void mct_path_guess(struct path *path, uint64_t at_least, uint64_t at_most);

/* A round trip that few exceed. */
uint64_t mct_path_usual_rtt(const struct path *path);

/* How far a reply may trail a later one, and what to learn when one was given up too early. */
uint64_t mct_path_reordering(const struct path *path, uint64_t learnt);
uint64_t mct_path_more_reordering(const struct path *path, uint64_t learnt);

/* How long to wait for a reply after `timeouts` in a row. The back-off is bounded. */
uint64_t mct_path_timeout(const struct path *path, uint32_t timeouts);

/* Notes a timeout. After a long silence, it races all routes again from new ports. */
void mct_path_timed_out(struct path *path, uint64_t now);

#endif
