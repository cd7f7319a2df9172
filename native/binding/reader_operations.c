/* The client's side of downloads: core/files/reader.h. */
#include "binding/batch.h"

#include "core/files/reader.h"
#include "crypto/secrets.h"

#include <string.h>

#define SHAPE_READER SHAPE_STRUCT("reader", struct reader)

LIMIT(readerJobs, READER_JOBS);
LIMIT(chunk, CHUNK_BYTES);

OPERATION(reader_start, SHAPE_READER, SHAPE_SESSION)
{
    mct_reader_start(BUFFER(0), BUFFER(1), (uint32_t)NUMBER(0), (uint32_t)NUMBER(1));
}

OPERATION(reader_look_up, SHAPE_READER, SHAPE_KEY)
{
    struct reader *reader = BUFFER(0);
    RESULTS(mct_add_lookup(&reader->jobs, BUFFER(1)));
}

OPERATION(reader_read, SHAPE_READER, SHAPE_KEY)
{
    struct reader *reader = BUFFER(0);
    RESULTS(mct_add_chunk(&reader->jobs, BUFFER(1), NUMBER(0), (uint32_t)NUMBER(1)));
}

OPERATION(reader_cancel, SHAPE_READER)
{
    mct_reader_cancel(BUFFER(0), (uint32_t)NUMBER(0));
}

OPERATION(reader_next_queries, SHAPE_BATCH, SHAPE_RECORDS, SHAPE_READER, SHAPE_SESSION)
{
    uint8_t *bytes = BUFFER(0);
    struct records *records = BUFFER(1);
    struct reader *reader = BUFFER(2);
    struct mctiny_datagram query;
    size_t count = 0;
    while (count < BATCH_DATAGRAMS && mct_reader_next_query(&query, reader, BUFFER(3), NUMBER(0))) {
        memcpy(bytes, query.bytes, query.length);
        bytes += query.length;
        SET_RECORD(records, count, query.length, query.routes, query.renew_ports);
        count++;
    }
    mct_wipe_shallow_stack();
    RESULTS((double)count, mct_as_time(mct_reader_deadline(reader)), reader->jobs.due,
            mct_reader_is_silent(reader), reader->path.route);
}

_Static_assert((BATCH_DATAGRAMS + 1) * FILE_BLOCK_BYTES <=
                   BATCH_DATAGRAMS * MCTINY_MAX_DATAGRAM_BYTES,
               "a batch has room for one block more");

/*
 * Takes full datagrams that came together by one route. Leaves the bytes that they brought in the
 * batch, with a record for each stretch: its length, job and place, whether that ends the job, and
 * how. Gives the records' count, and whether any datagram was authentic. The caller wipes the
 * bytes.
 */
OPERATION(reader_receive, SHAPE_BATCH, SHAPE_RECORDS, SHAPE_READER, SHAPE_SESSION, SHAPE_ANY)
{
    const struct file_reply *replies = BUFFER(4);
    uint8_t *out = BUFFER(0);
    struct records *records = BUFFER(1);
    struct job_news stretch = {.is_done = true};
    size_t count = 0;
    bool heard = false;
    for (size_t i = 0; i < batch_count(LENGTH(4) / sizeof *replies); i++) {
        const struct span arrival = {&replies[i], sizeof *replies};
        struct job_news news;
        const enum reply_use use = mct_reader_receive(&news, out, BUFFER(2), BUFFER(3), arrival,
                                                      (uint32_t)NUMBER(0), NUMBER(1));
        heard |= use != REPLY_IGNORED;
        if (use != REPLY_HAS_NEWS) {
            continue;
        }
        out += news.length;
        if (!stretch.is_done && news.job == stretch.job && news.length > 0 &&
            news.at == stretch.at + stretch.length) {
            stretch.length += news.length;
            stretch.is_done = news.is_done;
        } else {
            stretch = news;
            count++;
        }
        SET_RECORD(records, count - 1, stretch.length, stretch.job, stretch.at, stretch.is_done,
                   stretch.status);
    }
    mctiny_wipe(out, FILE_BLOCK_BYTES);
    mct_wipe_shallow_stack();
    RESULTS((double)count, heard);
}

/* Gives a status, and the size. Writes the two hashes and the type. */
OPERATION(read_record, SHAPE_BYTES("fileRecord", sizeof(struct file_record)), SHAPE_KEY, SHAPE_KEY,
          SHAPE_TEXT)
{
    const struct file_record *record = BUFFER(0);
    struct mctiny_file file;
    const bool is_whole = mct_read_record(&file, record);
    memcpy(BUFFER(1), file.hash, HASH_BYTES);
    memcpy(BUFFER(2), record->digests_hash, HASH_BYTES);
    mct_add_text(BUFFER(3), "%s", file.type);
    RESULTS(is_whole ? MCTINY_OK : MCTINY_FILE_DAMAGED, (double)file.size);
}
