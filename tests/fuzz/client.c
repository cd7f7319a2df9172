/* A client, at some point of its exchange, against any network and an attacker who holds S. */
#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ACTIONS = 64, ROUTES = 3, BURST = 128 };

/* Route 2 is a stream. */
enum { STREAM_ROUTES = 1 << 2 };

/* How many replies the starting points have had. */
static const uint32_t STAGES[] = {0, 1, 5, 200, 940, 969};

struct run {
    enum plan plan;
    uint64_t now;
    bool has_public_key;
    bool forged;
    uint32_t answered_count;
    bool sent[STEP_NUMBERS];
    bool answered[STEP_NUMBERS];
    uint8_t authenticators[STEP_NUMBERS][AUTHENTICATOR_BYTES];
    uint16_t waiting[STEP_NUMBERS]; /* the queries on their way, oldest first */
    uint32_t waiting_count;
};

static struct {
    struct run run;
    struct mctiny_client *client;
} starts[PLANS][COUNT(STAGES)];

static struct run run;
static struct mctiny_client *client;

static const struct transcript *honest(void)
{
    return &world.transcripts[run.plan];
}

static void set_public_key(void)
{
    mctiny_client_set_public_key(client, world.public_key);
    run.has_public_key = true;
}

static bool is_over(void)
{
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    return mctiny_client_ciphertext(ciphertext, client);
}

static bool send_query(void)
{
    struct mctiny_datagram query;
    struct mctiny_event event;
    if (!mctiny_client_next_query(&query, &event, client, run.now)) {
        uint64_t deadline = mctiny_client_deadline(client);
        CHECK(deadline > run.now);
        CHECK(!run.has_public_key || is_over() || deadline != MCTINY_NEVER);
        return false;
    }
    uint32_t number = event.step;
    CHECK(number < mct_step_count(run.plan) && !run.answered[number]);
    CHECK(query.length == honest()->queries[number].length);
    CHECK(run.forged || memcmp(query.bytes, honest()->queries[number].bytes, query.length) == 0);
    CHECK(query.routes != 0 && query.routes < 1 << ROUTES);
    CHECK(run.sent[number] == (event.type == MCTINY_EVENT_RESENT));
    /* The nonce repeats, so the box must. */
    CHECK(!run.sent[number] ||
          memcmp(run.authenticators[number], query.bytes, AUTHENTICATOR_BYTES) == 0);
    memcpy(run.authenticators[number], query.bytes, AUTHENTICATOR_BYTES);
    run.sent[number] = true;
    if (run.waiting_count < COUNT(run.waiting)) {
        run.waiting[run.waiting_count++] = (uint16_t)number;
    }
    return true;
}

static bool receive(const struct packet *reply, uint32_t route)
{
    struct mctiny_event event;
    uint8_t *bytes = exact_copy(reply->bytes, reply->length);
    bool accepted = mctiny_client_receive(&event, client, bytes, reply->length, route, run.now);
    free(bytes);
    if (accepted) {
        run.answered[event.step] = true;
        run.answered_count++;
    }
    return accepted;
}

static bool receive_authentic(const struct packet *reply, uint32_t number, uint32_t route)
{
    bool awaited = run.sent[number] && !run.answered[number] && !is_over();
    bool accepted = receive(reply, route);
    /* A forged Open reply could not be accepted, so U is the honest one whenever it is known. */
    CHECK(accepted == awaited);
    return accepted;
}

static void drop_oldest(uint32_t count)
{
    run.waiting_count -= count;
    memmove(run.waiting, run.waiting + count, run.waiting_count * sizeof *run.waiting);
}

static void answer_oldest(uint32_t route)
{
    receive_authentic(&honest()->replies[run.waiting[0]], run.waiting[0], route);
    drop_oldest(1);
}

void prepare(void)
{
    create_world();
    client = malloc(mctiny_client_bytes());
    for (enum plan plan = 0; plan < PLANS; plan++) {
        run = (struct run){.plan = plan};
        start_client(client, plan, ROUTES, STREAM_ROUTES);
        for (size_t stage = 0; stage < COUNT(STAGES); stage++) {
            while (run.answered_count < STAGES[stage]) {
                if (run.answered_count == 1) {
                    set_public_key();
                }
                CHECK(send_query());
                run.now += MILLISECOND;
                answer_oldest(0);
            }
            starts[plan][stage].run = run;
            starts[plan][stage].client = (void *)exact_copy(client, mctiny_client_bytes());
        }
    }
}

static void send_some(struct input *input)
{
    for (uint32_t left = 1 + take(input, BURST); left > 0 && send_query(); left--) {
    }
}

static void lose_some(struct input *input)
{
    drop_oldest((uint32_t)mct_min(take(input, BURST), run.waiting_count));
}

/* Each reply makes room for more queries, as on a real path. One route number is out of range. */
static void answer_some(struct input *input)
{
    uint32_t route = take(input, ROUTES + 1);
    uint64_t gap = (uint64_t)take(input, 256) * 16;
    for (uint32_t left = 1 + take(input, BURST); left > 0 && run.waiting_count > 0; left--) {
        run.now += gap;
        answer_oldest(route);
        for (int i = 0; i < 3 && send_query(); i++) {
        }
    }
}

static void let_time_pass(struct input *input)
{
    run.now += take_duration(input);
}

static void wait_for_deadline(struct input *input)
{
    uint64_t deadline = mctiny_client_deadline(client);
    run.now = deadline == MCTINY_NEVER ? run.now : mct_max(run.now, deadline);
    send_some(input);
}

static void give_public_key(struct input *input)
{
    (void)input;
    set_public_key();
}

static void receive_forgery(struct input *input)
{
    uint32_t number = take_step_number(input, run.plan);
    struct packet reply = honest()->replies[number];
    bool changed = patch_box(&reply, NONCE_BYTES, key_of_step(honest(), number), input);
    run.forged |= receive_authentic(&reply, number, take(input, ROUTES)) && changed;
}

static void receive_junk(struct input *input)
{
    struct packet reply = honest()->replies[take_step_number(input, run.plan)];
    if (!damage(&reply, input)) {
        take_junk(&reply, input);
    }
    CHECK(!receive(&reply, 0));
    /* All plans have the same S here, so only the plan's own rule keeps this one out. */
    CHECK(!receive(
        &world.transcripts[(run.plan + 1 + take(input, PLANS - 1)) % PLANS].replies[FINAL_NUMBER],
        0));
}

static void finish(void)
{
    static struct mctiny_session session;
    uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];
    uint8_t mceliece_key[KEY_BYTES];
    struct mctiny_stats stats;
    mctiny_client_stats(&stats, client);
    bool complete = mctiny_client_ciphertext(ciphertext, client);
    CHECK(stats.packets_received == run.answered_count);
    bool failed_early = complete && run.answered_count < stats.steps;
    CHECK(complete || run.answered_count < stats.steps);
    CHECK(!failed_early || run.plan == PLAN_CLIENT_KEY);

    memcpy(mceliece_key, honest()->mceliece_key, KEY_BYTES);
    if (complete && memcmp(ciphertext, honest()->ciphertext, sizeof ciphertext) != 0) {
        mctiny_decapsulate(mceliece_key, ciphertext, world.secret_key);
    }
    bool finished = mctiny_client_finish(&session, client, mceliece_key) == MCTINY_OK;
    CHECK(finished ? complete && !failed_early : !complete || failed_early || run.forged);
    if (finished && (run.plan != PLAN_MCELIECE || !run.forged)) {
        const struct mctiny_session *expected = &honest()->session;
        const struct session_keys *keys = &session.keys;
        CHECK(memcmp(keys->key, expected->keys.key, KEY_BYTES) == 0);
        CHECK(memcmp(keys->request_key, expected->keys.request_key, KEY_BYTES) == 0);
        CHECK(memcmp(&keys->peer, &expected->keys.peer, sizeof keys->peer) == 0);
        CHECK(memcmp(&keys->caller, &expected->keys.caller, sizeof keys->caller) == 0);
        CHECK(memcmp(&session.ticket, &expected->ticket, sizeof session.ticket) == 0);
    }
}

void fuzz(struct input *input)
{
    static void (*const actions[])(struct input *) = {
        send_some,         lose_some,       answer_some,     answer_some,  let_time_pass,
        wait_for_deadline, give_public_key, receive_forgery, receive_junk,
    };
    uint32_t plan = take(input, PLANS);
    uint32_t stage = take(input, COUNT(STAGES));
    run = starts[plan][stage].run;
    memcpy(client, starts[plan][stage].client, mctiny_client_bytes());
    for (int i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        actions[take(input, COUNT(actions))](input);
    }
    /* Some inputs go on to the end, so that an early forgery meets the final check. */
    if (run.forged && run.has_public_key && run.answered_count < STAGES[3]) {
        while (!is_over()) {
            wait_for_deadline(input);
            while (run.waiting_count > 0) {
                answer_oldest(0);
            }
        }
    }
    finish();
}
