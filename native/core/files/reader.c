#include "core/files/reader.h"

#include "core/session/session.h"
#include "crypto/secrets.h"

#include <string.h>

enum {
    /* A token is renewed long before it expires, and the ticket with it. */
    RENEWAL_INTERVAL = 10 * SECOND,
    RENEWAL_RETRY = SECOND,
    TOKEN_TRUST = (TOKEN_SECONDS - 5) * SECOND,
    /* As in BBR: the least round trip is measured afresh if nothing has come near it for so long.
     */
    MIN_RTT_PERIOD = 10 * SECOND,
    MIN_RTT_TOLERANCE = 4 * MILLISECOND,
    /* Both ends work in batches, so even a path without delay must hold this much. */
    HOST_DELAY = 800,
};

/* Added to a chunk's rank, so that no look-up waits behind it. */
static const uint64_t CHUNK_RANK = UINT64_C(1) << 63;

void mct_reader_start(struct reader *reader, const struct mctiny_session *session,
                      uint32_t route_count)
{
    WIPE(*reader);
    /* A relay controls congestion only towards the client, so no route counts as reliable. */
    reader->path = mct_new_path(&(struct mctiny_client_options){.route_count = route_count});
    reader->path.holds_ground = true;
    reader->path.smoothed_rtt = mct_path_usual_rtt(&session->flight.path);
    mct_congestion_start(&reader->congestion, 0);
}

/* ---- Jobs ---- */

static uint32_t run_length(const struct job *job, uint32_t run)
{
    return (uint32_t)mct_min(job->length - run * RUN_BYTES, RUN_BYTES);
}

static void set_due(struct reader *reader, struct job *job, uint32_t run, uint16_t due)
{
    const uint32_t change = mct_count_blocks(due) - mct_count_blocks(job->due[run]);
    job->due[run] = due;
    job->due_count += change;
    reader->due += change;
}

static void add_run(struct reader *reader, struct job *job, uint32_t run, uint16_t blocks)
{
    job->missing[run] = blocks;
    job->missing_count += mct_count_blocks(blocks);
    set_due(reader, job, run, blocks);
}

static uint32_t add_job(struct reader *reader, const uint8_t name[HASH_BYTES], uint64_t rank)
{
    uint32_t place = 0;
    while (place < READER_JOBS && reader->jobs[place].rank != 0) {
        place++;
    }
    if (place < READER_JOBS) {
        reader->jobs[place].rank = rank + ++reader->jobs_added;
        memcpy(reader->jobs[place].name, name, HASH_BYTES);
    }
    return place;
}

uint32_t mct_reader_look_up(struct reader *reader, const uint8_t path_hash[HASH_BYTES])
{
    const uint32_t place = add_job(reader, path_hash, 0);
    if (place < READER_JOBS) {
        add_run(reader, &reader->jobs[place], 0, 1);
    }
    return place;
}

uint32_t mct_reader_read(struct reader *reader, const uint8_t hash[HASH_BYTES], uint64_t offset,
                         uint32_t length)
{
    const uint32_t place =
        length > 0 && length <= CHUNK_BYTES ? add_job(reader, hash, CHUNK_RANK) : READER_JOBS;
    if (place < READER_JOBS) {
        struct job *job = &reader->jobs[place];
        job->offset = offset;
        job->length = length;
        for (uint32_t run = 0; run * RUN_BYTES < length; run++) {
            add_run(reader, job, run, mct_blocks_of_run(run_length(job, run)));
        }
    }
    return place;
}

static bool has_jobs(const struct reader *reader)
{
    for (uint32_t i = 0; i < READER_JOBS; i++) {
        if (reader->jobs[i].rank != 0) {
            return true;
        }
    }
    return false;
}

/* A reader may then idle for as long as its session lasts, with keys to replies that were lost. */
static void forget_reads(struct reader *reader)
{
    for (uint32_t i = 0; i < READS_IN_FLIGHT; i++) {
        if (reader->reads[i].awaited != 0) {
            WIPE(reader->reads[i]);
        }
    }
    reader->oldest = reader->sent;
    reader->in_flight = 0;
}

void mct_reader_cancel(struct reader *reader, uint32_t job)
{
    if (job < READER_JOBS) {
        reader->due -= reader->jobs[job].due_count;
        WIPE(reader->jobs[job]);
    }
    if (!has_jobs(reader)) {
        forget_reads(reader);
    }
}

/* NULL if the job has ended since. */
static struct job *job_of(struct reader *reader, const struct read *read)
{
    struct job *job = &reader->jobs[read->job];
    return read->job_rank != 0 && job->rank == read->job_rank ? job : NULL;
}

/* Some job is due. */
static uint32_t most_urgent_job(const struct reader *reader)
{
    uint32_t best = READER_JOBS;
    for (uint32_t i = 0; i < READER_JOBS; i++) {
        const struct job *job = &reader->jobs[i];
        if (job->due_count > 0 && (best == READER_JOBS || job->rank < reader->jobs[best].rank)) {
            best = i;
        }
    }
    return best;
}

/* ---- Reads in flight ---- */

static const struct read *oldest_read(const struct reader *reader)
{
    return reader->oldest < reader->sent ? &reader->reads[reader->oldest % READS_IN_FLIGHT] : NULL;
}

static void skip_settled_reads(struct reader *reader)
{
    const struct read *read = oldest_read(reader);
    while (read != NULL && (read->awaited == 0 || read->given_up)) {
        reader->oldest++;
        read = oldest_read(reader);
    }
}

/* Its blocks become due again. */
static void give_up(struct reader *reader, struct read *read)
{
    struct job *job = job_of(reader, read);
    if (job != NULL) {
        set_due(reader, job, read->run,
                job->due[read->run] | (read->awaited & job->missing[read->run]));
    }
    reader->in_flight -= mct_count_blocks(read->awaited);
    read->given_up = true;
    skip_settled_reads(reader);
}

static uint64_t place_of_reply(const struct read *read, uint32_t index)
{
    return read->order * BLOCKS_PER_RUN + index;
}

/* As in RACK (RFC 8985): replies are lost once a later one has come and they are overdue. */
static uint64_t loss_deadline(const struct reader *reader)
{
    const struct read *read = oldest_read(reader);
    if (read == NULL || place_of_reply(read, 31 - (uint32_t)__builtin_clz(read->awaited)) >=
                            reader->furthest_reply) {
        return MCTINY_NEVER;
    }
    return read->departure.sent_at + reader->latest_rtt +
           mct_path_reordering(&reader->path, reader->reordering);
}

static uint64_t timeout_deadline(const struct reader *reader)
{
    return reader->in_flight == 0
               ? MCTINY_NEVER
               : mct_max(reader->last_sent_at, reader->congestion.last_delivery_at) +
                     mct_path_timeout(&reader->path, reader->timeouts);
}

static void give_up_overdue(struct reader *reader, uint64_t now)
{
    while (loss_deadline(reader) <= now) {
        struct read *read = &reader->reads[reader->oldest % READS_IN_FLIGHT];
        /* What a silence swallowed was lost to an outage, and not to congestion. */
        const bool counts = read->order >= reader->timed_out_order;
        for (uint32_t i = 0; counts && i < mct_count_blocks(read->awaited); i++) {
            mct_congestion_lost(&reader->congestion, &reader->path, read->departure.sent_at, now);
        }
        give_up(reader, read);
    }
    /* One probe follows. Its reply shows that all before it are lost. */
    if (timeout_deadline(reader) <= now) {
        give_up(reader, &reader->reads[reader->oldest % READS_IN_FLIGHT]);
        reader->timed_out_order = reader->sent;
        reader->timeouts++;
        reader->may_probe = true;
        reader->last_sent_at = now;
        mct_path_timed_out(&reader->path, now);
    }
}

/* ---- Sending ---- */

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
    if (reader->due == 0 || reader->sent - reader->oldest == READS_IN_FLIGHT) {
        return plan;
    }
    plan.job = most_urgent_job(reader);
    const struct job *job = &reader->jobs[plan.job];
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
    if (reader->in_flight + mct_count_blocks(plan.blocks) <= window) {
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
    WIPE(body);
    return read;
}

static void send_planned(struct mctiny_datagram *query, struct reader *reader,
                         struct mctiny_session *session, struct plan_of_read plan, uint64_t now)
{
    struct job *job = &reader->jobs[plan.job];
    struct file_query contents = {0};
    memcpy(contents.name, job->name, HASH_BYTES);
    if (job->length > 0) {
        SET_NUMBER(contents.offset, job->offset + plan.run * RUN_BYTES);
        SET_NUMBER(contents.length, run_length(job, plan.run));
        SET_NUMBER(contents.blocks, plan.blocks);
        contents.token = reader->token;
    }
    struct read *read =
        send_query(query, reader, session, job->length > 0 ? STEP_READ : STEP_LOOKUP, &contents,
                   plan.blocks, now);
    read->job_rank = job->rank;
    read->job = (uint8_t)plan.job;
    read->run = (uint8_t)plan.run;
    set_due(reader, job, plan.run, job->due[plan.run] & ~plan.blocks);
    WIPE(contents);
}

bool mct_reader_next_query(struct mctiny_datagram *query, struct reader *reader,
                           struct mctiny_session *session, uint64_t now)
{
    /* A wiped session would encrypt under a zero key. */
    if (session->ticket.length == 0) {
        return false;
    }
    give_up_overdue(reader, now);
    reader->token_stale_at = now < reader->token_stale_at ? reader->token_stale_at : 0;
    const struct plan_of_read plan = plan_read(reader);
    if (plan.at > now) {
        return false;
    }
    if (reader->jobs[plan.job].length > 0 && reader->timeouts == 0 && now >= reader->renew_at) {
        reader->renew_at = now + RENEWAL_RETRY;
        send_query(query, reader, session, STEP_READ, &(struct file_query){0}, 1, now);
    } else {
        send_planned(query, reader, session, plan, now);
    }
    return true;
}

uint64_t mct_reader_deadline(const struct reader *reader)
{
    return mct_min(plan_read(reader).at, mct_min(loss_deadline(reader), timeout_deadline(reader)));
}

/* ---- Replies ---- */

static struct read *find_read(struct reader *reader, const struct file_reply *reply)
{
    for (uint32_t i = 0; i < READS_IN_FLIGHT; i++) {
        const uint32_t place = (reader->last_answered + i) % READS_IN_FLIGHT;
        struct read *read = &reader->reads[place];
        if (read->awaited != 0 && memcmp(read->handle, reply->handle, sizeof read->handle) == 0) {
            reader->last_answered = place;
            return read;
        }
    }
    return NULL;
}

/* A block must not settle a look-up, which would then be neither due nor in flight. */
static bool awaits_block(struct reader *reader, const struct read *read, uint32_t index)
{
    const struct job *job = job_of(reader, read);
    return read->awaited >> index & 1 && (job == NULL || job->length > 0);
}

static bool open_reply(uint8_t bytes[FILE_BLOCK_BYTES], const struct file_reply *reply,
                       struct read *read)
{
    if (!read->has_subkey ||
        memcmp(read->subkey_nonce, reply->nonce, sizeof read->subkey_nonce) != 0) {
        memcpy(read->subkey_nonce, reply->nonce, sizeof read->subkey_nonce);
        mct_prepare_box_key(&read->subkey, reply->nonce, read->key);
        read->has_subkey = true;
    }
    return mct_open_prepared(bytes, reply->box, FILE_BLOCK_BYTES, reply->nonce, &read->subkey);
}

/* A download may outlast its path. Only with its own queue gone can it see the least round trip. */
static void follow_min_rtt(struct reader *reader, const struct read *read, uint64_t rtt,
                           uint64_t now)
{
    struct path *path = &reader->path;
    reader->period_min_rtt = mct_min(reader->period_min_rtt, rtt);
    if (reader->draining && read->departure.sent_at >= reader->period_ends_at - MIN_RTT_PERIOD) {
        path->min_rtt = rtt;
        reader->draining = false;
    } else if (now >= reader->period_ends_at) {
        reader->draining =
            reader->period_min_rtt > path->min_rtt + path->min_rtt / 4 + MIN_RTT_TOLERANCE;
        reader->period_min_rtt = MCTINY_NEVER;
        reader->period_ends_at = now + MIN_RTT_PERIOD;
    }
}

static void note_reply(struct reader *reader, const struct read *read, uint32_t index,
                       uint32_t route, uint64_t now)
{
    const uint64_t rtt = mct_max(now - read->departure.sent_at, HOST_DELAY);
    if (mct_path_answered(&reader->path, route)) {
        /* It may be a new path, so measure it afresh. */
        mct_congestion_start(&reader->congestion, now);
    }
    if (read->given_up && read->order >= reader->timed_out_order) {
        reader->reordering = mct_path_more_reordering(&reader->path, reader->reordering);
        mct_congestion_reordered(&reader->congestion);
    }
    mct_path_measure(&reader->path, rtt);
    follow_min_rtt(reader, read, rtt, now);
    mct_congestion_answered(&reader->congestion, &reader->path, &read->departure, true, now);
    if (place_of_reply(read, index) >= reader->furthest_reply) {
        reader->furthest_reply = place_of_reply(read, index);
        reader->latest_rtt = rtt;
    }
    reader->timeouts = 0;
}

static void settle(struct reader *reader, struct read *read, uint16_t blocks)
{
    reader->in_flight -= read->given_up ? 0 : mct_count_blocks(blocks);
    read->awaited &= ~blocks;
    if (read->awaited == 0) {
        WIPE(*read);
        skip_settled_reads(reader);
    }
}

static enum reply_use take_block(struct job_news *news, struct reader *reader,
                                 const struct read *read, uint32_t index)
{
    struct job *job = job_of(reader, read);
    const uint16_t block = (uint16_t)(1U << index);
    if (job == NULL || !(job->missing[read->run] & block)) {
        return REPLY_HEARD;
    }
    job->missing[read->run] &= ~block;
    set_due(reader, job, read->run, job->due[read->run] & ~block);
    const uint32_t at = read->run * RUN_BYTES + index * FILE_BLOCK_BYTES;
    *news = (struct job_news){read->job, at, (uint32_t)mct_min(job->length - at, FILE_BLOCK_BYTES),
                              .is_done = --job->missing_count == 0};
    return REPLY_HAS_NEWS;
}

static enum mctiny_status status_of(uint8_t notice_status, bool is_lookup)
{
    switch (notice_status) {
    case NOTICE_RECORD:
        return is_lookup ? MCTINY_OK : MCTINY_FILE_DAMAGED;
    case NOTICE_MISSING:
        return is_lookup ? MCTINY_FILE_NOT_FOUND : MCTINY_FILE_GONE;
    case NOTICE_NOT_AUTHORIZED:
        return MCTINY_NOT_AUTHORIZED;
    case NOTICE_NO_FILES:
        return MCTINY_FILE_NO_STORE;
    default:
        return MCTINY_FILE_DAMAGED;
    }
}

static enum reply_use take_notice(struct job_news *news, uint8_t bytes[FILE_BLOCK_BYTES],
                                  struct reader *reader, struct mctiny_session *session,
                                  struct read *read, uint32_t route)
{
    const struct file_notice *notice = (const struct file_notice *)bytes;
    /* What the client asks next shows both. */
    DECLASSIFY(bytes, offsetof(struct file_notice, next_ticket));
    if (notice->renews) {
        mct_take_next_ticket(session, read->generation, notice->next_ticket);
    }
    if (notice->renews && route == reader->path.route) {
        reader->token = notice->token;
        reader->token_stale_at = read->departure.sent_at + TOKEN_TRUST;
        reader->renew_at = read->departure.sent_at + RENEWAL_INTERVAL;
    }
    const struct job *job = job_of(reader, read);
    if (job == NULL || notice->status == NOTICE_TOKEN) {
        if (!read->given_up) {
            give_up(reader, read);
        }
        return REPLY_HEARD;
    }
    const enum mctiny_status status = status_of(notice->status, job->length == 0);
    const uint32_t length = status == MCTINY_OK ? sizeof notice->record : 0;
    *news = (struct job_news){read->job, 0, length, true, status};
    memmove(bytes, &notice->record, length);
    return REPLY_HAS_NEWS;
}

enum reply_use mct_reader_receive(struct job_news *news, uint8_t bytes[FILE_BLOCK_BYTES],
                                  struct reader *reader, struct mctiny_session *session,
                                  struct span datagram, uint32_t route, uint64_t now)
{
    const struct file_reply *reply = datagram.bytes;
    struct step step;
    if (!mct_read_step(&step, datagram.bytes, datagram.length, REPLY) ||
        step.kind != STEP_FILE_REPLY) {
        return REPLY_IGNORED;
    }
    const bool is_notice = step.index == NOTICE_INDEX;
    struct read *read = find_read(reader, reply);
    if (read == NULL || !(is_notice || awaits_block(reader, read, step.index)) ||
        !open_reply(bytes, reply, read)) {
        return REPLY_IGNORED;
    }
    note_reply(reader, read, is_notice ? 0 : step.index, route, now);
    const enum reply_use use = is_notice ? take_notice(news, bytes, reader, session, read, route)
                                         : take_block(news, reader, read, step.index);
    settle(reader, read, is_notice ? read->awaited : (uint16_t)(1U << step.index));
    if (use == REPLY_HAS_NEWS && news->is_done) {
        mct_reader_cancel(reader, news->job);
    }
    return use;
}

bool mct_read_record(struct mctiny_file *file, const struct file_record *record)
{
    _Static_assert(sizeof file->type > sizeof record->type, "the type ends in a zero");
    *file = (struct mctiny_file){.size = NUMBER_IN(record->size)};
    memcpy(file->hash, record->hash, HASH_BYTES);
    bool good = memcmp(record->magic, RECORD_MAGIC, sizeof record->magic) == 0 &&
                file->size <= MCTINY_MAX_FILE_BYTES;
    for (size_t i = 0; i < sizeof record->type && record->type[i] != 0; i++) {
        good &= record->type[i] >= ' ' && record->type[i] <= '~';
        file->type[i] = (char)record->type[i];
    }
    return good;
}
