/* What a reader asks for next, and when. */
#include "core/files/reader.h"

#include "core/files/reads.h"
#include "core/session/session.h"
#include "crypto/secrets.h"

#include <string.h>

/* For a new token, if the query or its reply is lost. */
enum { RENEWAL_RETRY = SECOND };

void mct_reader_start(struct reader *reader, const struct mctiny_session *session,
                      uint32_t route_count, uint32_t relay_routes)
{
    WIPE(*reader);
    /* A relay controls congestion only towards the client, so no route counts as reliable. */
    reader->path = mct_new_path(&(struct mctiny_client_options){.route_count = route_count});
    reader->path.holds_ground = true;
    reader->relay_routes = relay_routes;
    reader->path.smoothed_rtt = mct_path_usual_rtt(&session->flight.path);
    mct_congestion_start(&reader->congestion, 0);
}

void mct_reader_cancel(struct reader *reader, uint32_t job)
{
    mct_remove_job(&reader->jobs, job);
    /* It may now idle for as long as its session lasts. */
    if (!mct_has_jobs(&reader->jobs)) {
        mct_forget_reads(reader);
    }
}

/* The next query. It may go once `at` has come. */
struct plan_of_read {
    uint64_t at;
    uint32_t job;
    uint32_t run;
    uint16_t blocks;
};

static uint16_t lowest_blocks(uint16_t blocks, uint64_t most)
{
    uint16_t rest = blocks;
    for (uint64_t i = 0; i < most && rest != 0; i++) {
        rest &= rest - 1;
    }
    return blocks ^ rest;
}

static struct plan_of_read plan_read(const struct reader *reader)
{
    struct plan_of_read plan = {.at = MCTINY_NEVER};
    if (reader->jobs.due == 0 || reader->sent - reader->oldest == READS_IN_FLIGHT) {
        return plan;
    }
    plan.job = mct_most_urgent_job(&reader->jobs);
    const struct job *job = &reader->jobs.at[plan.job];
    while (job->due[plan.run] == 0) {
        plan.run++;
    }
    /* While a reply may show that a window of reads would be wasted, one block goes alone. */
    const bool is_doubtful =
        reader->timeouts > 0 || reader->draining ||
        (job->length > 0 && (reader->path.racing || reader->token_stale_at == 0));
    if (is_doubtful) {
        plan.blocks = lowest_blocks(job->due[plan.run], 1);
        plan.at = reader->may_probe || reader->in_flight == 0 ? 0 : MCTINY_NEVER;
        return plan;
    }
    /* A run leaves the server as one burst, which a queue that has overflowed must still take. */
    const uint32_t window = mct_congestion_window(&reader->congestion, &reader->path);
    const uint32_t burst = window / (reader->congestion.ceiling == 0 ? 2 : 4);
    plan.blocks = lowest_blocks(job->due[plan.run], mct_max(burst, 1));
    /* A browser pays for each message far more than for its bytes, so reads go together. */
    const uint32_t room = mct_is_relayed(reader) && !reader->has_just_sent ? window / 4 : 0;
    if (reader->in_flight + mct_max(mct_count_blocks(plan.blocks), room) <= window) {
        plan.at = mct_congestion_next_send(&reader->congestion);
    }
    return plan;
}

static struct read *send_query(struct mctiny_datagram *query, struct reader *reader,
                               struct mctiny_session *session, enum step_kind kind,
                               const struct file_query *contents, uint16_t awaited, uint64_t now)
{
    struct read *read = &reader->reads[reader->sent % READS_IN_FLIGHT];
    struct request_packet *packet = (struct request_packet *)query->bytes;
    struct request_body body = {0};
    const bool idle = reader->in_flight == 0 && reader->timeouts == 0;
    *read = (struct read){
        .generation = session->generation, .order = reader->sent++, .awaited = awaited};
    memcpy(&body, contents, sizeof *contents);
    mct_seal_request(packet, read->key, session, kind, &body, sizeof *contents);
    memcpy(read->handle, packet->nonce, sizeof read->handle);
    query->length = sizeof *packet;
    mct_path_address(query, &reader->path, idle, now);
    for (uint32_t i = 0; i < mct_count_blocks(awaited); i++) {
        read->departure =
            mct_congestion_sent(&reader->congestion, &reader->path, idle && i == 0, now);
    }
    reader->in_flight += mct_count_blocks(awaited);
    reader->last_sent_at = now;
    reader->may_probe = false;
    reader->has_just_sent = true;
    WIPE(body);
    return read;
}

static void send_planned(struct mctiny_datagram *query, struct reader *reader,
                         struct mctiny_session *session, struct plan_of_read plan, uint64_t now)
{
    struct job *job = &reader->jobs.at[plan.job];
    struct file_query contents = {0};
    memcpy(contents.name, job->name, HASH_BYTES);
    if (job->length > 0) {
        SET_NUMBER(contents.offset, job->offset + plan.run * RUN_BYTES);
        SET_NUMBER(contents.length, mct_run_length(job, plan.run));
        SET_NUMBER(contents.blocks, plan.blocks);
        contents.token = reader->token;
    }
    struct read *read =
        send_query(query, reader, session, job->length > 0 ? STEP_READ : STEP_LOOKUP, &contents,
                   plan.blocks, now);
    read->job_rank = job->rank;
    read->job = (uint8_t)plan.job;
    read->run = (uint8_t)plan.run;
    mct_set_due(&reader->jobs, job, plan.run, job->due[plan.run] & ~plan.blocks);
    WIPE(contents);
}

bool mct_reader_next_query(struct mctiny_datagram *query, struct reader *reader,
                           struct mctiny_session *session, uint64_t now)
{
    /* A wiped session would encrypt under a zero key. */
    if (session->ticket.length == 0) {
        return false;
    }
    mct_give_up_overdue(reader, now);
    reader->token_stale_at = now < reader->token_stale_at ? reader->token_stale_at : 0;
    const struct plan_of_read plan = plan_read(reader);
    if (plan.at > now) {
        return false;
    }
    if (reader->jobs.at[plan.job].length > 0 && reader->timeouts == 0 && now >= reader->renew_at) {
        reader->renew_at = now + RENEWAL_RETRY;
        send_query(query, reader, session, STEP_READ, &(struct file_query){0}, 1, now);
    } else {
        send_planned(query, reader, session, plan, now);
    }
    return true;
}

uint64_t mct_reader_deadline(const struct reader *reader)
{
    return mct_min(plan_read(reader).at, mct_next_overdue(reader));
}
