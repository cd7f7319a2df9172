/* What a reader does with a reply: opens it, measures the path by it, and tells of its job. */
#include "core/files/reads.h"
#include "core/session/session.h"
#include "crypto/secrets.h"

#include <string.h>

enum {
    /* A token is renewed long before it expires, and the ticket with it. */
    RENEWAL_INTERVAL = 10 * SECOND,
    TOKEN_TRUST = (TOKEN_SECONDS - 5) * SECOND,
    /* As in BBR: the least round trip is measured afresh if nothing has come near it for so long.
     */
    MIN_RTT_PERIOD = 10 * SECOND,
    MIN_RTT_TOLERANCE = 4 * MILLISECOND,
    /* Both ends work in batches, so even a path without delay must hold this much. */
    HOST_DELAY = 800,
    /* A relay and a browser add hops between processes, whose usual delay must not pass for a
       queue. */
    RELAYED_HOST_DELAY = 10 * MILLISECOND,
};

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
    const struct job *job = mct_job_of(reader, read);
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
    if (mct_path_answered(&reader->path, route)) {
        /* It may be a new path, so measure it afresh. */
        mct_congestion_start(&reader->congestion, now);
    }
    const uint64_t rtt = mct_max(now - read->departure.sent_at,
                                 mct_is_relayed(reader) ? RELAYED_HOST_DELAY : HOST_DELAY);
    if (read->given_up && read->order >= reader->timed_out_order) {
        reader->reordering = mct_path_more_reordering(&reader->path, reader->reordering);
        mct_congestion_reordered(&reader->congestion);
    }
    mct_path_measure(&reader->path, rtt);
    follow_min_rtt(reader, read, rtt, now);
    mct_congestion_answered(&reader->congestion, &reader->path, &read->departure, true, now);
    if (mct_place_of_reply(read, index) >= reader->furthest_reply) {
        reader->furthest_reply = mct_place_of_reply(read, index);
        reader->latest_rtt = rtt;
    }
    reader->timeouts = 0;
    reader->has_just_sent = false;
}

static enum reply_use take_block(struct job_news *news, struct reader *reader,
                                 const struct read *read, uint32_t index)
{
    struct job *job = mct_job_of(reader, read);
    const uint16_t block = (uint16_t)(1U << index);
    if (job == NULL || !(job->missing[read->run] & block)) {
        return REPLY_HEARD;
    }
    job->missing[read->run] &= ~block;
    mct_set_due(&reader->jobs, job, read->run, job->due[read->run] & ~block);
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
    const struct job *job = mct_job_of(reader, read);
    if (job == NULL || notice->status == NOTICE_TOKEN) {
        if (!read->given_up) {
            mct_give_up(reader, read);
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
    mct_settle(reader, read, is_notice ? read->awaited : (uint16_t)(1U << step.index));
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
