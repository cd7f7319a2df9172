/* A reader's work: look-ups and chunks, and which of their blocks are missing or due. */
#ifndef MCT_JOBS_H
#define MCT_JOBS_H

#include "core/files/file_wire.h"

enum {
    READER_JOBS = 64,
    CHUNK_BYTES = 1 << 18,
    RUNS_PER_CHUNK = (CHUNK_BYTES + RUN_BYTES - 1) / RUN_BYTES,
};

/* A look-up counts as one block. */
struct job {
    uint64_t rank; /* unique, and 0 for a free place. The lowest that is due goes first */
    uint8_t name[HASH_BYTES];
    uint64_t offset;
    uint32_t length; /* 0 for a look-up */
    uint32_t missing_count;
    uint32_t due_count;
    uint16_t missing[RUNS_PER_CHUNK];
    uint16_t due[RUNS_PER_CHUNK]; /* missing, and not in flight */
};

struct jobs {
    struct job at[READER_JOBS];
    uint64_t added;
    uint32_t due; /* blocks, of all jobs */
};

/* Both return the job's place, or READER_JOBS if there is none. `length` is 1 to CHUNK_BYTES. */
uint32_t mct_add_lookup(struct jobs *jobs, const uint8_t path_hash[HASH_BYTES]);
uint32_t mct_add_chunk(struct jobs *jobs, const uint8_t hash[HASH_BYTES], uint64_t offset,
                       uint32_t length);

void mct_remove_job(struct jobs *jobs, uint32_t place);
bool mct_has_jobs(const struct jobs *jobs);

/* Returns its place. Some job must be due. */
uint32_t mct_most_urgent_job(const struct jobs *jobs);

uint32_t mct_run_length(const struct job *job, uint32_t run);
void mct_set_due(struct jobs *jobs, struct job *job, uint32_t run, uint16_t due);

#endif
