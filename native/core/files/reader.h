/*
 * The client's side of downloads from one server: which blocks to ask for, and when.
 *
 * Its owner adds to its jobs, each a look-up or one chunk of an object, and gets their blocks in
 * any order. No query is ever resent. A block that is lost becomes due again, and a new read asks
 * for it, so every reply measures the path. The window and the pace count the replies that are
 * awaited.
 *
 * It borrows the keys of one session, the same in every call. Its owner wipes the stack.
 */
#ifndef MCT_READER_H
#define MCT_READER_H

#include "core/files/jobs.h"
#include "core/recovery/congestion.h"

enum { READS_IN_FLIGHT = 1024 };

/* A query that was sent. Once given up, it keeps its key for late replies until no job is left. */
struct read {
    uint8_t handle[REQUEST_HANDLE_BYTES];
    uint8_t key[KEY_BYTES];
    uint8_t subkey_nonce[16]; /* the blocks' nonces begin alike, so they share a subkey */
    struct box_key subkey;
    bool has_subkey;
    uint64_t generation; /* of the request key */
    uint64_t order;
    struct departure departure;
    uint64_t job_rank; /* 0 if it only asks for a token */
    uint8_t job;
    uint8_t run;
    uint16_t awaited;
    bool given_up;
};

struct reader {
    struct path path;
    uint32_t relay_routes;
    struct congestion congestion;
    struct jobs jobs;

    /* A ring, by order. Those before `oldest` are answered or given up. */
    struct read reads[READS_IN_FLIGHT];
    uint64_t oldest;
    uint64_t sent;
    uint32_t in_flight; /* replies */
    uint32_t last_answered;

    uint64_t last_sent_at;
    uint64_t furthest_reply; /* its read's order, and then its place in the run */
    uint64_t latest_rtt;
    uint64_t reordering;
    uint64_t timed_out_order; /* reads before this one were in flight at a timeout */
    uint32_t timeouts;        /* in a row */
    bool may_probe;
    bool has_just_sent; /* and heard nothing since */

    struct address_token token;
    uint64_t token_stale_at; /* 0 once it is */
    uint64_t renew_at;

    uint64_t period_ends_at;
    uint64_t period_min_rtt;
    bool draining;
};

/* What a reply did for a job. */
struct job_news {
    uint32_t job;
    uint32_t at;     /* in the job's chunk */
    uint32_t length; /* of the block, or of the record; 0 after a refusal */
    bool is_done;    /* its place is free again */
    enum mctiny_status status;
};

void mct_reader_start(struct reader *reader, const struct mctiny_session *session,
                      uint32_t route_count, uint32_t relay_routes);

static inline bool mct_is_relayed(const struct reader *reader)
{
    return reader->relay_routes >> reader->path.route & 1;
}

void mct_reader_cancel(struct reader *reader, uint32_t job);

MCTINY_MUST_CHECK bool mct_reader_next_query(struct mctiny_datagram *query, struct reader *reader,
                                             struct mctiny_session *session, uint64_t now);

enum reply_use { REPLY_IGNORED, REPLY_HEARD, REPLY_HAS_NEWS };

/* `bytes` is room for the block or the record. Wipe it, whatever the result. */
enum reply_use mct_reader_receive(struct job_news *news, uint8_t bytes[FILE_BLOCK_BYTES],
                                  struct reader *reader, struct mctiny_session *session,
                                  struct span datagram, uint32_t route, uint64_t now);

uint64_t mct_reader_deadline(const struct reader *reader);

/* The server is out of reach, or has lost the key of the session's ticket. */
static inline bool mct_reader_is_silent(const struct reader *reader)
{
    return reader->path.stalls > 0;
}

/* False if the record is damaged. */
MCTINY_MUST_CHECK bool mct_read_record(struct mctiny_file *file, const struct file_record *record);

#endif
