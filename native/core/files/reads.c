#include "core/files/reads.h"

#include "crypto/secrets.h"

struct job *mct_job_of(struct reader *reader, const struct read *read)
{
    struct job *job = &reader->jobs.at[read->job];
    return read->job_rank != 0 && job->rank == read->job_rank ? job : NULL;
}

uint64_t mct_place_of_reply(const struct read *read, uint32_t index)
{
    return read->order * BLOCKS_PER_RUN + index;
}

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

void mct_settle(struct reader *reader, struct read *read, uint16_t blocks)
{
    reader->in_flight -= read->given_up ? 0 : mct_count_blocks(blocks);
    read->awaited &= ~blocks;
    if (read->awaited == 0) {
        WIPE(*read);
        skip_settled_reads(reader);
    }
}

void mct_give_up(struct reader *reader, struct read *read)
{
    struct job *job = mct_job_of(reader, read);
    if (job != NULL) {
        mct_set_due(&reader->jobs, job, read->run,
                    job->due[read->run] | (read->awaited & job->missing[read->run]));
    }
    reader->in_flight -= mct_count_blocks(read->awaited);
    read->given_up = true;
    skip_settled_reads(reader);
}

void mct_forget_reads(struct reader *reader)
{
    for (uint32_t i = 0; i < READS_IN_FLIGHT; i++) {
        if (reader->reads[i].awaited != 0) {
            WIPE(reader->reads[i]);
        }
    }
    reader->oldest = reader->sent;
    reader->in_flight = 0;
}

/* As in RACK (RFC 8985): replies are lost once a later one has come and they are overdue. */
static uint64_t loss_deadline(const struct reader *reader)
{
    const struct read *read = oldest_read(reader);
    if (read == NULL || mct_place_of_reply(read, 31 - (uint32_t)__builtin_clz(read->awaited)) >=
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

void mct_give_up_overdue(struct reader *reader, uint64_t now)
{
    while (loss_deadline(reader) <= now) {
        struct read *read = &reader->reads[reader->oldest % READS_IN_FLIGHT];
        /* What a silence swallowed was lost to an outage, and not to congestion. */
        const bool counts = read->order >= reader->timed_out_order;
        for (uint32_t i = 0; counts && i < mct_count_blocks(read->awaited); i++) {
            mct_congestion_lost(&reader->congestion, &reader->path, read->departure.sent_at, now);
        }
        mct_give_up(reader, read);
    }
    /* One probe follows. Its reply shows that all before it are lost. */
    if (timeout_deadline(reader) <= now) {
        mct_give_up(reader, &reader->reads[reader->oldest % READS_IN_FLIGHT]);
        reader->timed_out_order = reader->sent;
        reader->timeouts++;
        reader->may_probe = true;
        reader->last_sent_at = now;
        mct_path_timed_out(&reader->path, now);
    }
}

uint64_t mct_next_overdue(const struct reader *reader)
{
    return mct_min(loss_deadline(reader), timeout_deadline(reader));
}
