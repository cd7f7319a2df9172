/*
 * Runs an exchange and a request on a painted stack. For each call it prints a name, and how many
 * zeros lie at the deepest point that the call touched. A wipe that fell short would leave few.
 */
#include "../bench/bench.h"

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

int main(void)
{
    require(mctiny_init() == MCTINY_OK, "mctiny_init");
    struct mctiny_session *session = allocate(mctiny_session_bytes());
    responder = start_responder(&server_key, &identity);
    exchange(session);
    request(session);
    free(session);
    free(responder);
    return EXIT_SUCCESS;
}
