/* mctiny_download against a server that changes versions, lies about records and spoils blocks. */
#include "core/files/reader.h"
#include "file-peer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ACTIONS = 48, KEPT_QUERIES = 8, LARGEST = 17 * CHUNK_BYTES + 1 };

/* Each version of the file starts at another place in `noise`. The last outgrows the buffer. */
static const uint32_t SIZES[] = {
    0, 1, FILE_BLOCK_BYTES, RUN_BYTES + 1, RUN_BYTES + 1, CHUNK_BYTES, CHUNK_BYTES + 1, LARGEST,
};
enum { VERSIONS = COUNT(SIZES) };

static uint8_t noise[VERSIONS + LARGEST];
static struct file_record records[VERSIONS];
static struct mctiny_download *download;
static struct mctiny_session session;

static struct {
    uint64_t now;
    uint32_t version;
    bool has_lied;
    bool took_wrong_bytes;
    uint64_t taken;
    uint32_t heard;
    struct heard_query queries[KEPT_QUERIES];
    struct mctiny_download_state state;
} run;

void prepare(void)
{
    create_world();
    download = malloc(mctiny_download_bytes());
    SHAKE(noise, sizeof noise, LABEL("noise"));
    for (size_t i = 0; i < VERSIONS; i++) {
        struct sha256 sha256;
        mct_sha256_start(&sha256);
        mct_sha256_add(&sha256, noise + i, SIZES[i]);
        mct_sha256_finish(records[i].hash, &sha256);
        memcpy(records[i].magic, RECORD_MAGIC, sizeof records[i].magic);
        SET_NUMBER(records[i].size, SIZES[i]);
    }
}

/* VERSIONS if there is none. */
static uint32_t version_of(const uint8_t hash[HASH_BYTES])
{
    uint32_t version = 0;
    while (version < VERSIONS && memcmp(records[version].hash, hash, HASH_BYTES) != 0) {
        version++;
    }
    return version;
}

static bool object_has(uint32_t version, uint64_t offset, uint64_t length)
{
    return version < VERSIONS && offset + length <= SIZES[version];
}

/* A record and an ending are final, and a clean end means exactly one version's bytes. */
static void check_state(void)
{
    const struct mctiny_download_state before = run.state;
    const struct mctiny_download_state *state = &run.state;
    mctiny_download_state(&run.state, download);
    CHECK(state->taken == run.taken && state->taken <= state->file.size);
    CHECK(!before.found || memcmp(&before.file, &state->file, sizeof before.file) == 0);
    CHECK(!before.ended || (state->ended && state->status == before.status));
    for (const char *type = state->file.type; state->found && *type; type++) {
        CHECK(*type >= ' ' && *type <= '~');
    }
    if (state->ended && state->status == MCTINY_OK) {
        const uint32_t version = version_of(state->file.hash);
        CHECK(state->found && !run.took_wrong_bytes && version < VERSIONS);
        CHECK(run.taken == SIZES[version] && run.taken == state->file.size);
    } else if (state->ended) {
        CHECK(run.has_lied && (run.taken == 0 || run.taken < state->file.size));
    }
}

static void take_chunks(struct input *input)
{
    (void)input;
    const uint8_t *bytes = NULL;
    check_state();
    const uint32_t version = version_of(run.state.file.hash);
    for (size_t length = 0; (length = mctiny_download_take(&bytes, download)) > 0;) {
        run.took_wrong_bytes |= !object_has(version, run.taken, length) ||
                                memcmp(bytes, noise + version + run.taken, length) != 0;
        run.taken += length;
    }
    check_state();
}

/* NULL if none is due. */
static const struct heard_query *next_query(void)
{
    struct mctiny_datagram query;
    if (!mctiny_download_next_query(&query, download, &session, run.now)) {
        CHECK(mctiny_download_deadline(download) > run.now);
        return NULL;
    }
    struct heard_query *heard = &run.queries[run.heard++ % KEPT_QUERIES];
    *heard = hear_query(&query, &session);
    return heard;
}

static bool receive(struct packet packet)
{
    uint8_t *bytes = exact_copy(packet.bytes, packet.length);
    const bool got_further =
        mctiny_download_receive(download, &session, bytes, packet.length, 0, run.now);
    free(bytes);
    return got_further;
}

static struct file_notice true_notice(const struct heard_query *query)
{
    const uint8_t status = query->is_lookup     ? NOTICE_RECORD
                           : query->blocks == 0 ? NOTICE_TOKEN
                                                : NOTICE_MISSING;
    return (struct file_notice){.status = status, .renews = true, .record = records[run.version]};
}

static void answer_truly(const struct heard_query *query, uint32_t lost_blocks)
{
    const uint32_t version = version_of(query->name);
    if (query->blocks == 0 || !object_has(version, query->offset, query->length)) {
        const struct file_notice notice = true_notice(query);
        receive(seal_file_reply(query, NOTICE_INDEX, &notice, sizeof notice));
        return;
    }
    for (uint32_t i = 0; i < BLOCKS_PER_RUN; i++) {
        const uint32_t at = i * FILE_BLOCK_BYTES;
        if ((query->blocks & ~lost_blocks) >> i & 1) {
            receive(seal_file_reply(query, i, noise + version + query->offset + at,
                                    mct_min(query->length - at, FILE_BLOCK_BYTES)));
        }
    }
}

static void send_one(struct input *input)
{
    const struct heard_query *query = next_query();
    if (query && take(input, 2)) {
        answer_truly(query, take(input, 1 << BLOCKS_PER_RUN));
    }
}

static void answer_later(struct input *input)
{
    if (run.heard == 0) {
        return;
    }
    const struct heard_query *query =
        &run.queries[take(input, (uint32_t)mct_min(run.heard, KEPT_QUERIES))];
    struct file_notice notice = true_notice(query);
    const uint32_t choice = take(input, 4);
    if (choice == 0) {
        answer_truly(query, 0);
    } else if (choice == 1) {
        struct packet packet = seal_file_reply(query, NOTICE_INDEX, &notice, sizeof notice);
        if (!damage(&packet, input)) {
            take_junk(&packet, input);
        }
        CHECK(!receive(packet));
    } else if (choice == 2) {
        notice.status = (uint8_t)take(input, NOTICE_NO_FILES + 2);
        patch((uint8_t *)&notice.record, sizeof notice.record, input);
        run.has_lied |= receive(seal_file_reply(query, NOTICE_INDEX, &notice, sizeof notice));
    } else {
        const uint32_t index = take(input, BLOCKS_PER_RUN);
        const uint8_t *block = noise + take(input, VERSIONS) + (size_t)index * FILE_BLOCK_BYTES;
        run.has_lied |= receive(seal_file_reply(query, index, block, FILE_BLOCK_BYTES));
    }
}

/* The largest takes long, so it comes seldom. */
static void publish(struct input *input)
{
    const uint32_t choice = take(input, 256);
    run.version = choice == 255 ? VERSIONS - 1 : choice % (VERSIONS - 1);
}

static void change_session(struct input *input)
{
    session = world.transcripts[take(input, PLANS)].session;
    /* A real one would have a generator of its own. */
    mct_random_start(&session.random, noise + run.heard);
    mctiny_download_use_session(download, &session, 1);
}

static void let_time_pass(struct input *input)
{
    run.now += take_duration(input);
}

/* Whatever came before, a true server on a sound path then brings it to an end. */
static void finish(void)
{
    for (int turns = 0; take_chunks(NULL), !run.state.ended; turns++) {
        CHECK(turns < 100 * LARGEST / FILE_BLOCK_BYTES);
        const struct heard_query *query = next_query();
        if (query) {
            run.now += MILLISECOND;
            answer_truly(query, 0);
        } else {
            run.now = mctiny_download_deadline(download);
            CHECK(run.now != MCTINY_NEVER);
        }
    }
    CHECK(!next_query() && mctiny_download_deadline(download) == MCTINY_NEVER);
}

void fuzz(struct input *input)
{
    static void (*const actions[])(struct input *) = {
        send_one,    send_one, send_one,       answer_later,  answer_later,
        take_chunks, publish,  change_session, let_time_pass,
    };
    session = world.transcripts[take(input, PLANS)].session;
    memset(&run, 0, sizeof run);
    run.now = session.flight.last_sent_at;
    publish(input);
    mctiny_download_start(download, &session, 1, "/file", take(input, sizeof "/file"));
    for (int i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        actions[take(input, COUNT(actions))](input);
        check_state();
    }
    finish();
}
