#include "core/files/jobs.h"

#include "core/recovery/path.h"
#include "crypto/secrets.h"

#include <string.h>

/* Added to a chunk's rank, so that no look-up waits behind it. */
static const uint64_t CHUNK_RANK = UINT64_C(1) << 63;

uint32_t mct_run_length(const struct job *job, uint32_t run)
{
    return (uint32_t)mct_min(job->length - run * RUN_BYTES, RUN_BYTES);
}

void mct_set_due(struct jobs *jobs, struct job *job, uint32_t run, uint16_t due)
{
    const uint32_t change = mct_count_blocks(due) - mct_count_blocks(job->due[run]);
    job->due[run] = due;
    job->due_count += change;
    jobs->due += change;
}

static void add_run(struct jobs *jobs, struct job *job, uint32_t run, uint16_t blocks)
{
    job->missing[run] = blocks;
    job->missing_count += mct_count_blocks(blocks);
    mct_set_due(jobs, job, run, blocks);
}

static uint32_t add_job(struct jobs *jobs, const uint8_t name[HASH_BYTES], uint64_t rank)
{
    uint32_t place = 0;
    while (place < READER_JOBS && jobs->at[place].rank != 0) {
        place++;
    }
    if (place < READER_JOBS) {
        jobs->at[place].rank = rank + ++jobs->added;
        memcpy(jobs->at[place].name, name, HASH_BYTES);
    }
    return place;
}

uint32_t mct_add_lookup(struct jobs *jobs, const uint8_t path_hash[HASH_BYTES])
{
    const uint32_t place = add_job(jobs, path_hash, 0);
    if (place < READER_JOBS) {
        add_run(jobs, &jobs->at[place], 0, 1);
    }
    return place;
}

uint32_t mct_add_chunk(struct jobs *jobs, const uint8_t hash[HASH_BYTES], uint64_t offset,
                       uint32_t length)
{
    const uint32_t place =
        length > 0 && length <= CHUNK_BYTES ? add_job(jobs, hash, CHUNK_RANK) : READER_JOBS;
    if (place < READER_JOBS) {
        struct job *job = &jobs->at[place];
        job->offset = offset;
        job->length = length;
        for (uint32_t run = 0; run * RUN_BYTES < length; run++) {
            add_run(jobs, job, run, mct_blocks_of_run(mct_run_length(job, run)));
        }
    }
    return place;
}

void mct_remove_job(struct jobs *jobs, uint32_t place)
{
    if (place < READER_JOBS) {
        jobs->due -= jobs->at[place].due_count;
        WIPE(jobs->at[place]);
    }
}

bool mct_has_jobs(const struct jobs *jobs)
{
    for (uint32_t i = 0; i < READER_JOBS; i++) {
        if (jobs->at[i].rank != 0) {
            return true;
        }
    }
    return false;
}

uint32_t mct_most_urgent_job(const struct jobs *jobs)
{
    uint32_t best = READER_JOBS;
    for (uint32_t i = 0; i < READER_JOBS; i++) {
        const struct job *job = &jobs->at[i];
        if (job->due_count > 0 && (best == READER_JOBS || job->rank < jobs->at[best].rank)) {
            best = i;
        }
    }
    return best;
}
