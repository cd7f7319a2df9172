/* A reader against any network, and a server that sends any reply to any query. */
#include "core/files/reader.h"

#include "file-peer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ACTIONS = 64, KEPT_QUERIES = 16, ROUTES = 2, MAX_JOB_BYTES = 3 * RUN_BYTES };

static struct reader reader;
static struct mctiny_session session;

/* A job's name is its serial number. */
struct task {
    uint16_t serial; /* 0 for a free place */
    uint32_t length;
    uint32_t received;
    uint64_t blocks;
};

/* What a block holds, so that one in the wrong place shows. */
struct stamp {
    uint64_t serial;
    uint64_t offset;
};

static struct {
    uint64_t now;
    uint16_t added;
    uint32_t pending;
    uint32_t heard;
    struct task tasks[READER_JOBS];
    struct heard_query queries[KEPT_QUERIES];
} run;

void prepare(void)
{
    create_world();
}

/* Each missing block is either due or in flight, and the counts say so. */
static void check_books(void)
{
    uint16_t flying[READER_JOBS][RUNS_PER_CHUNK] = {0};
    uint32_t in_flight = 0;
    CHECK(reader.sent - reader.oldest <= READS_IN_FLIGHT);
    for (size_t i = 0; i < mct_min(reader.sent, READS_IN_FLIGHT); i++) {
        static const uint8_t wiped[KEY_BYTES];
        const struct read *read = &reader.reads[i];
        /* No key outlives its last reply, or the last job. */
        CHECK((read->awaited != 0 && run.pending > 0) || memcmp(read->key, wiped, KEY_BYTES) == 0);
        if (read->awaited != 0 && !read->given_up) {
            CHECK(read->order >= reader.oldest);
            in_flight += mct_count_blocks(read->awaited);
            if (read->job_rank != 0 && read->job_rank == reader.jobs.at[read->job].rank) {
                flying[read->job][read->run] |= read->awaited;
            }
        }
    }
    uint32_t due = 0;
    for (size_t i = 0; i < READER_JOBS; i++) {
        const struct job *job = &reader.jobs.at[i];
        uint32_t due_count = 0;
        uint32_t missing_count = 0;
        CHECK((job->rank != 0) == (run.tasks[i].serial != 0));
        for (size_t r = 0; job->rank != 0 && r < RUNS_PER_CHUNK; r++) {
            CHECK(job->due[r] == (job->missing[r] & ~flying[i][r]));
            due_count += mct_count_blocks(job->due[r]);
            missing_count += mct_count_blocks(job->missing[r]);
        }
        CHECK(job->due_count == due_count && job->missing_count == missing_count);
        due += due_count;
    }
    CHECK(reader.in_flight == in_flight && reader.jobs.due == due);
    CHECK((mct_reader_deadline(&reader) == MCTINY_NEVER) == (run.pending == 0));
}

static void add_jobs(struct input *input)
{
    const uint32_t length = take(input, 3) == 0 ? 0 : 1 + take(input, MAX_JOB_BYTES);
    for (uint32_t left = take(input, 16) == 15 ? READER_JOBS : 1; left > 0; left--) {
        uint8_t name[HASH_BYTES] = {0};
        mct_set_number(name, 2, ++run.added);
        const uint32_t place = length == 0 ? mct_add_lookup(&reader.jobs, name)
                                           : mct_add_chunk(&reader.jobs, name, CHUNK_BYTES, length);
        CHECK((place == READER_JOBS) == (run.pending == READER_JOBS));
        if (place < READER_JOBS) {
            CHECK(run.tasks[place].serial == 0);
            run.tasks[place] = (struct task){.serial = run.added, .length = length};
            run.pending++;
        }
    }
}

static void end_task(uint32_t place)
{
    run.pending -= run.tasks[place].serial != 0;
    run.tasks[place].serial = 0;
}

static void cancel(struct input *input)
{
    const uint32_t place = take(input, 2) ? take(input, READER_JOBS + 2) : 0;
    mct_reader_cancel(&reader, place);
    if (place < READER_JOBS) {
        end_task(place);
    }
}

/* NULL if none is due. */
static const struct heard_query *next_query(void)
{
    struct mctiny_datagram query;
    if (!mct_reader_next_query(&query, &reader, &session, run.now)) {
        CHECK(mct_reader_deadline(&reader) > run.now);
        return NULL;
    }
    struct heard_query *heard = &run.queries[run.heard++ % KEPT_QUERIES];
    *heard = hear_query(&query, &session);
    return heard;
}

static void send_some(struct input *input)
{
    for (uint32_t left = 1 + take(input, KEPT_QUERIES); left > 0 && next_query(); left--) {
    }
}

static void check_news(const struct job_news *news, const uint8_t *bytes)
{
    struct task *task = &run.tasks[news->job];
    CHECK(task->serial != 0);
    if (news->status != MCTINY_OK) {
        CHECK(news->is_done && news->length == 0);
    } else if (task->length == 0) {
        CHECK(news->is_done && news->at == 0 && news->length == sizeof(struct file_record));
        CHECK(mct_number_in(bytes, 2) == task->serial);
    } else {
        const struct stamp stamp = {task->serial, CHUNK_BYTES + news->at};
        const uint64_t block = UINT64_C(1) << news->at / FILE_BLOCK_BYTES;
        CHECK(memcmp(bytes, &stamp, sizeof stamp) == 0 && !(task->blocks & block));
        CHECK(news->at < task->length &&
              news->length == mct_min(task->length - news->at, FILE_BLOCK_BYTES));
        task->blocks |= block;
        task->received += news->length;
        CHECK(news->is_done == (task->received == task->length));
    }
    if (news->is_done) {
        end_task(news->job);
    }
}

static enum reply_use receive(const struct packet *packet, uint32_t route)
{
    struct job_news news;
    uint8_t bytes[FILE_BLOCK_BYTES];
    uint8_t *copy = exact_copy(packet->bytes, packet->length);
    const enum reply_use use = mct_reader_receive(
        &news, bytes, &reader, &session, (struct span){copy, packet->length}, route, run.now);
    free(copy);
    if (use == REPLY_HAS_NEWS) {
        check_news(&news, bytes);
    }
    return use;
}

static struct packet block_for(const struct heard_query *query, uint32_t index)
{
    const struct stamp stamp = {mct_number_in(query->name, 2),
                                query->offset + (uint64_t)index * FILE_BLOCK_BYTES};
    return seal_file_reply(query, index, &stamp, sizeof stamp);
}

static void send_blocks(const struct heard_query *query, uint32_t blocks, uint32_t route)
{
    for (uint32_t i = 0; i < BLOCKS_PER_RUN; i++) {
        if (blocks >> i & 1) {
            const struct packet packet = block_for(query, i);
            CHECK(receive(&packet, route) != REPLY_HAS_NEWS || query->blocks >> i & 1);
        }
    }
}

static void send_notice(const struct heard_query *query, struct file_notice notice, uint32_t route)
{
    memcpy(&notice.record, query->name, HASH_BYTES);
    const struct packet packet = seal_file_reply(query, NOTICE_INDEX, &notice, sizeof notice);
    receive(&packet, route);
}

static void answer_truly(const struct heard_query *query, uint32_t route)
{
    send_blocks(query, query->blocks, route);
    if (query->blocks == 0) {
        const uint8_t status = query->is_lookup ? NOTICE_RECORD : NOTICE_TOKEN;
        send_notice(query, (struct file_notice){.status = status, .renews = true}, route);
    }
}

static void answer(struct input *input)
{
    if (run.heard == 0) {
        return;
    }
    const uint32_t age = take(input, (uint32_t)mct_min(run.heard, KEPT_QUERIES));
    const struct heard_query *query = &run.queries[(run.heard - 1 - age) % KEPT_QUERIES];
    const uint32_t route = take(input, ROUTES + 1);
    const uint32_t choice = take(input, 4);
    if (choice == 0) {
        answer_truly(query, route);
    } else if (choice == 1) {
        send_blocks(query, take(input, 1 << BLOCKS_PER_RUN), route);
    } else if (choice == 2) {
        struct file_notice notice = {.status = (uint8_t)take(input, NOTICE_NO_FILES + 2)};
        notice.renews = (uint8_t)take(input, 3);
        patch((uint8_t *)&notice, sizeof notice, input);
        send_notice(query, notice, route);
    } else {
        struct packet packet = block_for(query, take(input, BLOCKS_PER_RUN));
        if (!damage(&packet, input)) {
            take_junk(&packet, input);
        }
        CHECK(receive(&packet, route) == REPLY_IGNORED);
    }
}

static void let_time_pass(struct input *input)
{
    const uint64_t deadline = mct_reader_deadline(&reader);
    run.now = take(input, 2) && deadline != MCTINY_NEVER ? mct_max(run.now, deadline)
                                                         : run.now + take_duration(input);
}

/* Whatever came before, a true server on a sound path then ends every job. */
static void finish(void)
{
    for (int turns = 0; run.pending > 0; turns++) {
        CHECK(turns < 100 * READER_JOBS * BLOCKS_PER_RUN);
        const struct heard_query *query = next_query();
        if (query) {
            run.now += MILLISECOND;
            answer_truly(query, reader.path.route);
        } else {
            run.now = mct_reader_deadline(&reader);
        }
    }
    check_books();
}

void fuzz(struct input *input)
{
    static void (*const actions[])(struct input *) = {
        add_jobs, cancel, send_some, send_some, answer, answer, answer, let_time_pass,
    };
    session = world.transcripts[take(input, PLANS)].session;
    memset(&run, 0, sizeof run);
    run.now = session.flight.last_sent_at;
    mct_reader_start(&reader, &session, ROUTES, 1);
    for (int i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        actions[take(input, COUNT(actions))](input);
        check_books();
    }
    /* Many jobs would take most of the time, and show no more than a few. */
    for (uint32_t place = 4; place < READER_JOBS; place++) {
        mct_reader_cancel(&reader, place);
        end_task(place);
    }
    finish();
}
