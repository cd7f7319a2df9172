/*
 * Runs an exchange, a request and a download on a painted stack. For each call it prints a name,
 * and how many zeros lie at the deepest point that the call touched. A wipe that fell short would
 * leave few.
 */
#include "../bench/bench.h"

#include "server/files.h"

#include <string.h>

/* Below a wipe lie only the frames of what it calls. */
enum { PAINTED_BYTES = 96 * 1024, PAINT = 0xa5, WIPE_FRAME_BYTES = 128 };

static const uint8_t SEED[MCTINY_SEED_BYTES];
static struct mctiny_server_key server_key;
static struct mctiny_identity identity;
static struct mctiny_responder *responder;
static struct mctiny_response response;
static struct mctiny_datagram query;

/* Counts the deepest zeros that calls have left since it last ran, and paints the stack again. */
__attribute__((noinline)) static size_t repaint(void)
{
    uint8_t stack[PAINTED_BYTES];
    size_t deepest = 0;
    size_t zeros = 0;
    __asm__ volatile("" : "=m"(stack));
    while (deepest < sizeof stack && stack[deepest] == PAINT) {
        deepest++;
    }
    for (size_t i = deepest + WIPE_FRAME_BYTES; i < sizeof stack && stack[i] == 0; i++) {
        zeros++;
    }
    for (size_t i = 0; i < sizeof stack; i++) {
        ((volatile uint8_t *)stack)[i] = PAINT;
    }
    return zeros;
}

#define MEASURE(name, kind, succeeds)                                                              \
    do {                                                                                           \
        repaint();                                                                                 \
        const bool succeeded = (succeeds);                                                         \
        const size_t zeros = repaint();                                                            \
        require(succeeded, name);                                                                  \
        printf("%s %s %zu\n", name, kind, zeros);                                                  \
    } while (0)

static bool respond(void)
{
    enum mctiny_outcome outcome =
        mctiny_respond(&response, responder, &identity, 1, query.bytes, query.length);
    mctiny_responder_forget(responder);
    return response.length > 0 || outcome == MCTINY_ACCEPTED_REQUEST;
}

static void exchange(struct mctiny_session *session)
{
    static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
    const struct mctiny_client_options options = {MCTINY_MODE_HYBRID, 1, 1};
    struct mctiny_client *client = allocate(mctiny_client_bytes());
    uint8_t *secret_key = allocate(mctiny_one_time_secret_key_bytes());
    void *workspace = allocate(mctiny_keygen_workspace_bytes());
    mctiny_generate_one_time_key(public_key, secret_key, workspace, SEED);
    require(mctiny_client_start(client, &server_key, &options, SEED) == MCTINY_OK, "the client");
    mctiny_client_set_public_key(client, public_key);

    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    struct mctiny_event event;
    struct mctiny_step_info step;
    for (uint64_t now = 0; !mctiny_client_ciphertext(ciphertext, client); now++) {
        MEASURE("query", "any", mctiny_client_next_query(&query, &event, client, now));
        require(mctiny_describe_step(&step, event.step, options.mode), "a step");
        MEASURE("respond", step.kind, respond());
        MEASURE("receive", step.kind,
                mctiny_client_receive(&event, client, response.reply, response.length, 0, now));
    }
    uint8_t key[MCTINY_KEY_BYTES];
    mctiny_decapsulate(key, ciphertext, secret_key);
    require(mctiny_client_finish(session, client, key) == MCTINY_OK, "the session");
    free(workspace);
    free(secret_key);
    free(client);
}

static void request(struct mctiny_session *session)
{
    static const uint8_t payload[MCTINY_MAX_PAYLOAD_BYTES];
    static struct mctiny_reply reply;
    const uint64_t now = 1000000;
    uint32_t slot = 0;
    size_t length = 0;
    MEASURE("query", "request",
            mctiny_session_submit(&slot, session, payload, sizeof payload) == MCTINY_OK);
    require(mctiny_session_next_query(&query, session, now), "the request");
    MEASURE("respond", "request", respond());
    MEASURE("answer", "request",
            (length = mctiny_answer_request(response.reply, &response.request, MCTINY_OK, payload,
                                            sizeof payload)) > 0);
    MEASURE("receive", "request",
            mctiny_session_receive(&reply, session, response.reply, length, 0, now + 1));
}

/* ---- A download of one byte ---- */

static size_t keep_reply(void *context, struct mct_packet *packets, size_t count, bool *offload)
{
    (void)context;
    *offload = false;
    require(count == 1, "one reply");
    memcpy(response.reply, packets->bytes, response.length = packets->length);
    return 0;
}

static bool post_task(struct mct_files *files)
{
    static struct mct_file_task task;
    const struct file_turn turn = {{"here", 4}, 0, &task.request};
    mct_respond_with_files(&response, responder, &identity, 1,
                           (struct span){query.bytes, query.length}, &turn);
    const bool is_posted = response.length == 0 && mct_post(&files->tasks, &task);
    mctiny_responder_forget(responder);
    return is_posted;
}

/* What a reader's thread does between two waits. */
static bool serve_tasks(struct mct_file_reader *reader, const void *stored, uint32_t length)
{
    while (mct_next_read(reader, 0)) {
        memcpy(reader->bytes, stored, length);
        mct_finish_read(reader, MCT_FILE_OK, length, 0);
    }
    return response.length > 0;
}

static void fetch(struct mctiny_download *download, struct mctiny_session *session,
                  struct mct_files *files, struct span stored, uint64_t now)
{
    MEASURE("query", "file", mctiny_download_next_query(&query, download, session, now));
    MEASURE("respond", "file", post_task(files));
    MEASURE("read", "file", serve_tasks(files->readers, stored.bytes, (uint32_t)stored.length));
    MEASURE(
        "receive", "file",
        mctiny_download_receive(download, session, response.reply, response.length, 0, now + 1));
}

static void download_file(struct mctiny_session *session)
{
    struct file_record record = {.magic = {'m', 'c', 't', 'f', 1}, .size = {1}};
    struct sha256 sha256;
    mct_sha256_start(&sha256);
    mct_sha256_add(&sha256, "x", 1);
    mct_sha256_finish(record.hash, &sha256);
    struct mct_files *files = allocate(sizeof *files + sizeof *files->readers);
    memset(files, 0, sizeof *files + sizeof *files->readers);
    files->settings =
        (struct mct_file_settings){.store = "store", .readers = 1, .send = keep_reply};
    files->readers->files = files;
    require(mct_open_mailbox(&files->tasks, sizeof(struct mct_file_task), 1), "the tasks");

    struct mctiny_download *download = allocate(mctiny_download_bytes());
    const uint8_t *bytes = NULL;
    MEASURE("start", "file", (mctiny_download_start(download, session, 1, "/x", 2), true));
    fetch(download, session, files, (struct span){&record, sizeof record}, 2000000);
    fetch(download, session, files, (struct span){"x", 1}, 3000000);
    MEASURE("take", "file", mctiny_download_take(&bytes, download) == 1);
    free(download);
    mct_close_files(files);
}

int main(void)
{
    require(mctiny_init() == MCTINY_OK, "mctiny_init");
    struct mctiny_session *session = allocate(mctiny_session_bytes());
    responder = start_responder(&server_key, &identity);
    exchange(session);
    request(session);
    download_file(session);
    free(session);
    free(responder);
    return EXIT_SUCCESS;
}
