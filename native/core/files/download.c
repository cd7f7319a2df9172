/* One file from one server, in order and checked: the C library's use of a reader. */
#include "core/files/reader.h"
#include "crypto/secrets.h"

#include <string.h>

/* Bounds the rate to this many chunks in a round trip. */
enum { CHUNKS_AHEAD = 16, NO_JOB = READER_JOBS };

struct chunk {
    bool is_whole;
    uint32_t job;
    uint8_t bytes[CHUNK_BYTES];
};

struct mctiny_download {
    struct mctiny_download_state state;
    uint8_t path_hash[HASH_BYTES];
    uint32_t lookup_job;
    struct sha256 sha256; /* of the chunks that were taken */
    uint64_t taken;       /* chunks */
    struct reader reader;
    struct chunk chunks[CHUNKS_AHEAD]; /* a ring, by number */
};

size_t mctiny_download_bytes(void)
{
    return sizeof(struct mctiny_download);
}

void mctiny_download_use_session(struct mctiny_download *download,
                                 const struct mctiny_session *session, uint32_t route_count)
{
    mct_reader_start(&download->reader, session, route_count, 0);
    download->lookup_job = NO_JOB;
    for (size_t i = 0; i < CHUNKS_AHEAD; i++) {
        download->chunks[i].job = NO_JOB;
    }
}

void mctiny_download_start(struct mctiny_download *download, const struct mctiny_session *session,
                           uint32_t route_count, const char *path, size_t path_length)
{
    WIPE(*download);
    mct_sha256_start(&download->sha256);
    if (path_length == 0 || path[0] != '/') {
        mct_sha256_add(&download->sha256, "/", 1);
    }
    mct_sha256_add(&download->sha256, path, path_length);
    mct_sha256_finish(download->path_hash, &download->sha256);
    mct_sha256_start(&download->sha256);
    mctiny_download_use_session(download, session, route_count);
    mct_wipe_shallow_stack();
}

/* 0 beyond the end. */
static uint32_t chunk_length(const struct mctiny_download *download, uint64_t number)
{
    const uint64_t size = download->state.file.size;
    return (uint32_t)mct_min(size - mct_min(size, number * CHUNK_BYTES), CHUNK_BYTES);
}

static void add_jobs(struct mctiny_download *download)
{
    struct reader *reader = &download->reader;
    if (!download->state.found && download->lookup_job == NO_JOB) {
        download->lookup_job = mct_add_lookup(&reader->jobs, download->path_hash);
    }
    for (uint64_t number = download->taken; number < download->taken + CHUNKS_AHEAD; number++) {
        struct chunk *chunk = &download->chunks[number % CHUNKS_AHEAD];
        const uint32_t length = chunk_length(download, number);
        if (length > 0 && !chunk->is_whole && chunk->job == NO_JOB) {
            chunk->job = mct_add_chunk(&reader->jobs, download->state.file.hash,
                                       number * CHUNK_BYTES, length);
        }
    }
}

bool mctiny_download_next_query(struct mctiny_datagram *query, struct mctiny_download *download,
                                struct mctiny_session *session, uint64_t now)
{
    if (download->state.ended) {
        return false;
    }
    add_jobs(download);
    const bool is_due = mct_reader_next_query(query, &download->reader, session, now);
    if (is_due) {
        mct_wipe_shallow_stack();
    }
    return is_due;
}

static void end(struct mctiny_download *download, enum mctiny_status status)
{
    download->state.ended = true;
    download->state.status = status;
    WIPE(download->reader);
}

static void end_if_whole(struct mctiny_download *download)
{
    if (chunk_length(download, download->taken) == 0) {
        uint8_t hash[HASH_BYTES];
        mct_sha256_finish(hash, &download->sha256);
        const bool is_right = mct_equal(hash, download->state.file.hash, HASH_BYTES);
        end(download, is_right ? MCTINY_OK : MCTINY_FILE_DAMAGED);
    }
}

static void take_record(struct mctiny_download *download, const struct file_record *record)
{
    /* It is the caller's from here on. */
    DECLASSIFY(record, sizeof *record);
    download->state.found = mct_read_record(&download->state.file, record);
    if (download->state.found) {
        end_if_whole(download);
    } else {
        end(download, MCTINY_FILE_DAMAGED);
    }
}

static void take_block(struct mctiny_download *download, const struct job_news *news,
                       const uint8_t *bytes)
{
    struct chunk *chunk = download->chunks;
    while (chunk->job != news->job) {
        chunk++;
    }
    memcpy(chunk->bytes + news->at, bytes, news->length);
    chunk->is_whole = news->is_done;
    chunk->job = news->is_done ? NO_JOB : chunk->job;
}

bool mctiny_download_receive(struct mctiny_download *download, struct mctiny_session *session,
                             const uint8_t *datagram, size_t length, uint32_t route, uint64_t now)
{
    struct job_news news;
    uint8_t bytes[FILE_BLOCK_BYTES];
    const bool has_news =
        mct_reader_receive(&news, bytes, &download->reader, session,
                           (struct span){datagram, length}, route, now) == REPLY_HAS_NEWS;
    if (has_news && news.status != MCTINY_OK) {
        end(download, news.status);
    } else if (has_news && download->state.found) {
        take_block(download, &news, bytes);
    } else if (has_news) {
        take_record(download, (const struct file_record *)bytes);
    }
    WIPE(bytes);
    mct_wipe_shallow_stack();
    return has_news;
}

size_t mctiny_download_take(const uint8_t **bytes, struct mctiny_download *download)
{
    struct chunk *chunk = &download->chunks[download->taken % CHUNKS_AHEAD];
    if (download->state.ended || !chunk->is_whole) {
        return 0;
    }
    const size_t length = chunk_length(download, download->taken++);
    chunk->is_whole = false;
    mct_sha256_add(&download->sha256, chunk->bytes, length);
    end_if_whole(download);
    mct_wipe_shallow_stack();
    *bytes = chunk->bytes;
    /* The last chunk of a damaged file is withheld, so that it never has its full length. */
    const size_t given = download->state.status == MCTINY_OK ? length : 0;
    download->state.taken += given;
    return given;
}

uint64_t mctiny_download_deadline(const struct mctiny_download *download)
{
    return mct_reader_deadline(&download->reader);
}

void mctiny_download_state(struct mctiny_download_state *state,
                           const struct mctiny_download *download)
{
    *state = download->state;
    state->silent = mct_reader_is_silent(&download->reader);
}
