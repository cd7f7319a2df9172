/* A server with files, against clients who hold their keys and forge sources, and any disk. */
#include "core/handshake/responder.h"
#include "crypto/hex.h"
#include "server/files.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

#define STORE "/store"

enum { MAX_ACTIONS = 48, WAITING_TASKS = 8, ADDRESSES = 3 };

/* Each begins as the next one does. */
static const char *const ADDRESS[ADDRESSES] = {"", "a", "aa"};

struct query {
    struct packet packet;
    enum plan plan;
    bool is_lookup;
    struct file_query contents;
    uint8_t key[KEY_BYTES];
};

/* One arrival of a query. Its task's channel is its place in `run.arrivals`. */
struct arrival {
    const struct query *query;
    uint32_t address;
    uint32_t seconds;
    bool has_token;
    bool is_refused;
    bool was_read_whole;
    uint32_t answered; /* a bit for each block, and one for a notice */
};

struct sent_token {
    struct address_token token;
    enum plan plan;
    uint32_t address;
    uint32_t seconds;
};

static struct mctiny_responder fresh_responder;
static struct mctiny_responder responder;
static struct mctiny_session sessions[PLANS];
static struct mct_files *files;

static struct {
    uint64_t now;
    uint32_t seconds;
    struct mctiny_ring ring;
    uint32_t rotations;
    uint32_t posted;
    uint32_t query_count;
    uint32_t arrival_count;
    uint32_t token_count;
    uint32_t nonce_count;
    struct query queries[MAX_ACTIONS];
    struct arrival arrivals[MAX_ACTIONS];
    struct sent_token tokens[MAX_ACTIONS];
    uint8_t nonces[MAX_ACTIONS * BLOCKS_PER_RUN][NONCE_BYTES];
} run;

void prepare(void)
{
    create_world();
    start_responder(&fresh_responder, &world.ring, false);
    files = malloc(sizeof *files + sizeof *files->readers);
}

/* Never 0, so it differs from padding. */
static uint8_t byte_at(uint64_t offset)
{
    return (uint8_t)(1 + offset % 251);
}

static void check_block(const struct arrival *arrival, uint32_t index, const uint8_t *body)
{
    const struct file_query *asked = &arrival->query->contents;
    const uint64_t offset = NUMBER_IN(asked->offset);
    const uint64_t length = NUMBER_IN(asked->length);
    CHECK(arrival->has_token && arrival->was_read_whole && !arrival->is_refused);
    CHECK(NUMBER_IN(asked->blocks) >> index & 1);
    for (uint32_t i = 0, at = index * FILE_BLOCK_BYTES; i < FILE_BLOCK_BYTES; i++, at++) {
        CHECK(body[i] == (at < length ? byte_at(offset + at) : 0));
    }
}

static void check_notice(const struct arrival *arrival, const uint8_t *body)
{
    static const uint8_t zeros[FILE_BLOCK_BYTES];
    const struct file_notice *notice = (const void *)body;
    const bool has_record = notice->status == NOTICE_RECORD;
    const size_t used = has_record ? sizeof *notice : offsetof(struct file_notice, record);
    CHECK(memcmp(body + used, zeros, FILE_BLOCK_BYTES - used) == 0);
    CHECK((notice->status == NOTICE_NOT_AUTHORIZED) == arrival->is_refused);
    CHECK(!has_record || (arrival->query->is_lookup && arrival->was_read_whole));
    if (notice->renews) {
        run.tokens[run.token_count++] = (struct sent_token){notice->token, arrival->query->plan,
                                                            arrival->address, arrival->seconds};
    }
}

/* An arrival gets either one notice, as long as itself, or each of its blocks once. */
static void check_reply(struct arrival *arrival, const uint8_t *bytes, size_t length)
{
    const struct file_reply *reply = (const void *)bytes;
    uint8_t body[FILE_BLOCK_BYTES];
    struct step step;
    CHECK(length == arrival->query->packet.length && !mct_read_step(&step, bytes, length, QUERY));
    CHECK(mct_read_step(&step, bytes, length, REPLY) && step.kind == STEP_FILE_REPLY);
    CHECK(mct_open(body, reply->box, sizeof body, reply->nonce, arrival->query->key));
    CHECK(!(arrival->answered >> step.index & 1));
    arrival->answered |= 1U << step.index;
    CHECK(arrival->answered <= 1U << NOTICE_INDEX);
    for (uint32_t i = 0; i < run.nonce_count; i++) {
        CHECK(memcmp(run.nonces[i], reply->nonce, NONCE_BYTES) != 0);
    }
    memcpy(run.nonces[run.nonce_count++], reply->nonce, NONCE_BYTES);
    if (step.index == NOTICE_INDEX) {
        check_notice(arrival, body);
    } else {
        check_block(arrival, step.index, body);
    }
}

static size_t check_replies(void *context, struct mct_packet *packets, size_t count, bool *offload)
{
    (void)context;
    *offload = false;
    CHECK(count <= COUNT(files->readers->replies));
    for (size_t i = 0; i < count; i++) {
        check_reply(&run.arrivals[packets[i].origin.channel], packets[i].bytes, packets[i].length);
    }
    return 0;
}

/* Whether its token was sent to that address, in that session, and is still good. */
static bool has_good_token(const struct query *query, uint32_t address)
{
    for (uint32_t i = 0; i < run.token_count; i++) {
        const struct sent_token *sent = &run.tokens[i];
        const uint32_t left = sent->seconds + TOKEN_SECONDS - run.seconds;
        if (memcmp(&sent->token, &query->contents.token, sizeof sent->token) == 0 &&
            sent->plan == query->plan && sent->address == address && left >= 1 &&
            left <= MAX_TOKEN_SECONDS) {
            return true;
        }
    }
    return false;
}

static bool is_well_formed(const struct query *query)
{
    const uint64_t length = NUMBER_IN(query->contents.length);
    const uint64_t block_count = (length + FILE_BLOCK_BYTES - 1) / FILE_BLOCK_BYTES;
    return query->is_lookup ||
           (NUMBER_IN(query->contents.offset) <= MCTINY_MAX_FILE_BYTES && length <= RUN_BYTES &&
            NUMBER_IN(query->contents.blocks) >> block_count == 0);
}

static void deliver(const struct query *query, uint32_t address, struct input *input)
{
    struct packet packet = query->packet;
    const bool damaged = take(input, 8) == 7 && damage(&packet, input);
    struct mct_file_task task = {.origin.channel = run.arrival_count};
    struct arrival *arrival = &run.arrivals[run.arrival_count++];
    *arrival = (struct arrival){.query = query, .address = address, .seconds = run.seconds};
    arrival->has_token = !query->is_lookup && has_good_token(query, address);

    struct mctiny_response response;
    const struct file_turn turn = {
        {ADDRESS[address], strlen(ADDRESS[address])}, run.seconds, &task.request};
    const bool has_files = take(input, 16) < 15;
    uint8_t *bytes = exact_copy(packet.bytes, packet.length);
    const enum mctiny_outcome outcome =
        mct_respond_with_files(&response, &responder, world.identities, 1,
                               (struct span){bytes, packet.length}, has_files ? &turn : NULL);
    free(bytes);
    if (damaged || !is_well_formed(query) || run.rotations >= MCTINY_RING_SLOTS) {
        CHECK(outcome >= MCTINY_DROPPED_MALFORMED && outcome <= MCTINY_DROPPED_NOT_HYBRID);
        CHECK(response.length == 0);
        return;
    }
    CHECK(outcome == (query->is_lookup ? MCTINY_ANSWERED_LOOKUP : MCTINY_ANSWERED_READ));
    const bool needs_disk =
        has_files &&
        (query->is_lookup || (arrival->has_token && NUMBER_IN(query->contents.blocks) != 0));
    CHECK(needs_disk == (response.length == 0));
    if (needs_disk) {
        const struct mctiny_caller *caller = &sessions[query->plan].keys.caller;
        CHECK(memcmp(&task.request.caller, caller, sizeof *caller) == 0);
        arrival->is_refused = task.is_refused = take(input, 8) == 7;
        run.posted += mct_post(&files->tasks, &task);
    } else {
        check_reply(arrival, response.reply, response.length);
    }
}

/* Mostly a sound query with a token that it was given, from that token's address. */
static void ask(struct input *input)
{
    const struct sent_token sent = run.tokens[take(input, (uint32_t)mct_max(run.token_count, 1))];
    struct query *query = &run.queries[run.query_count++];
    struct file_query *contents = &query->contents;
    query->plan = take(input, 4) == 3 ? take(input, PLANS) : sent.plan;
    query->is_lookup = take(input, 4) == 0;
    const uint32_t length = take(input, RUN_BYTES + 1);
    take_bytes(contents->name, 1, input);
    take_bytes(contents->offset, 5, input);
    SET_NUMBER(contents->length, length);
    SET_NUMBER(contents->blocks, mct_blocks_of_run(length) & ~take(input, 1 << BLOCKS_PER_RUN));
    contents->token = sent.token;
    if (take(input, 4) == 3) {
        patch((uint8_t *)contents, sizeof *contents, input);
    }
    struct request_body body = {0};
    memcpy(&body, contents, sizeof *contents);
    query->packet.length = sizeof(struct request_packet);
    mct_seal_request((struct request_packet *)query->packet.bytes, query->key,
                     &sessions[query->plan], query->is_lookup ? STEP_LOOKUP : STEP_READ, &body,
                     sizeof *contents);
    deliver(query, take(input, 4) == 3 ? take(input, ADDRESSES) : sent.address, input);
}

static void replay(struct input *input)
{
    if (run.query_count > 0) {
        const struct query *query = &run.queries[take(input, run.query_count)];
        deliver(query, take(input, ADDRESSES), input);
    }
}

static void check_path(const struct mct_file_reader *reader, const struct query *query)
{
    char name[2 * HASH_BYTES + 1];
    char path[MCT_PATH_BYTES];
    mct_to_hex(name, query->contents.name, HASH_BYTES);
    mct_append(&TEXT_IN(path), STORE "/%s/%.2s/%s", query->is_lookup ? "paths" : "objects", name,
               name + 2);
    CHECK(strcmp(reader->path, reader->is_checking_store ? STORE "/mctiny-store" : path) == 0);
}

/* Mostly the disk gives what a sound store would. Returns false once no task is left. */
static bool read_once(struct input *input)
{
    struct mct_file_reader *reader = files->readers;
    if (!mct_next_read(reader, run.now)) {
        return false;
    }
    struct arrival *arrival = &run.arrivals[reader->task.origin.channel];
    const bool is_lookup = arrival->query->is_lookup;
    check_path(reader, arrival->query);
    CHECK(reader->length <= sizeof reader->bytes);
    const uint32_t whole = is_lookup ? sizeof(struct file_record) : reader->length;
    const uint32_t mishap = take(input, 8);
    const enum mct_file_error error = mishap == 7   ? take(input, MCT_FILE_FAILED + 1)
                                      : mishap == 6 ? MCT_FILE_MISSING
                                                    : MCT_FILE_OK;
    const uint32_t length =
        (uint32_t)mct_min(mishap == 5 ? take(input, reader->length + 1) : whole, reader->length);
    for (uint32_t i = 0; i < length; i++) {
        reader->bytes[i] = byte_at(reader->offset + i);
    }
    if (is_lookup && mishap != 4) {
        memcpy(reader->bytes, RECORD_MAGIC, sizeof RECORD_MAGIC - 1);
    }
    arrival->was_read_whole = error == MCT_FILE_OK && length == whole &&
                              !reader->is_checking_store && !(is_lookup && mishap == 4);
    mct_finish_read(reader, error, length, run.now);
    return true;
}

static void read_some(struct input *input)
{
    for (uint32_t left = 1 + take(input, WAITING_TASKS); left > 0 && read_once(input); left--) {
    }
}

/* The wall clock may go back, as it does from one replica to the next. */
static void let_time_pass(struct input *input)
{
    run.now += take_duration(input);
    run.seconds += take(input, 40) - 10;
}

static void change_keys(struct input *input)
{
    for (uint32_t steps = 1 + take(input, 2); steps > 0; steps--) {
        rotate(&run.ring);
        run.rotations++;
    }
    start_responder(&responder, &run.ring, false);
}

static void ignore_note(void *context, enum mct_note_kind kind, const char *message)
{
    (void)context;
    CHECK(kind == MCT_NOTE_STORE_WARNING && strncmp(message, STORE, strlen(STORE)) == 0);
}

/* Every task has one outcome, a sound read has all its blocks, and no key is left. */
static void finish(struct input *input)
{
    static const struct mct_file_task wiped;
    while (read_once(input)) {
    }
    const struct mct_file_counts counts = mct_file_counts(files);
    uint64_t outcomes = 0;
    for (size_t i = 0; i < MCT_FILE_OUTCOMES; i++) {
        outcomes += counts.outcomes[i];
    }
    CHECK(outcomes == run.posted);
    for (const struct arrival *each = run.arrivals; each < run.arrivals + run.arrival_count;
         each++) {
        const uint64_t due =
            each->query->is_lookup ? 1U << NOTICE_INDEX : NUMBER_IN(each->query->contents.blocks);
        CHECK(!each->was_read_whole || each->answered == due);
    }
    CHECK(memcmp(files->readers->task.request.key, wiped.request.key, KEY_BYTES) == 0);
}

void fuzz(struct input *input)
{
    static void (*const actions[])(struct input *) = {
        ask, ask, ask, ask, replay, replay, read_some, read_some, let_time_pass, change_keys,
    };
    memset(&run, 0, sizeof run);
    run.ring = world.ring;
    /* Near where the clock wraps. */
    run.seconds = take(input, 64) - 32;
    responder = fresh_responder;
    for (size_t plan = 0; plan < PLANS; plan++) {
        sessions[plan] = world.transcripts[plan].session;
    }
    memset(files, 0, sizeof *files + sizeof *files->readers);
    files->settings = (struct mct_file_settings){
        .store = STORE,
        .max_rate = take(input, 4) == 3 ? take_duration(input) : 0,
        .notes = {.hear = ignore_note},
        .send = check_replies,
    };
    files->readers->files = files;
    CHECK(mct_open_mailbox(&files->tasks, sizeof(struct mct_file_task), WAITING_TASKS));
    for (int i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        actions[take(input, COUNT(actions))](input);
    }
    finish(input);
    mct_close_mailbox(&files->tasks);
}
