/* Both ends of a stream, over a carrier that damages, repeats and loses, and a peer that lies. */
#include "core/session/stream.h"

#include "world.h"

#include <stdlib.h>
#include <string.h>

#define SEED(number) ((const uint8_t[SEED_BYTES]){number})

enum { CLIENT, SERVER, ENDS, MAX_RECORDS = 96, MAX_ACTIONS = 200 };

struct frame {
    uint8_t *bytes;
    size_t length;
};

struct end {
    struct stream stream;
    struct frame sent[MAX_RECORDS];
    size_t data_lengths[MAX_RECORDS]; /* 0 for a control record */
    size_t count;
    size_t delivered; /* of these, to the other end */
    size_t taken;
    bool lied;
    uint8_t service[SERVICE_BYTES];
    size_t service_at; /* its record's place in `sent`, counted from 1 */
};

/* An honest opening in each plan, without a service and then with one. */
static struct {
    struct opening_frame opening;
    size_t opening_length;
    struct stream_opening secrets;
    struct stream_offer offer;
    struct acceptance_frame acceptance;
    size_t acceptance_length;
    struct stream streams[ENDS];
} honest[2 * PLANS];

static uint8_t pattern[MAX_RECORD_DATA_BYTES];

static struct ticket_keys keys;

void prepare(void)
{
    create_world();
    keys.ring = world.ring;
    keys.identity_count = 1;
    memcpy(keys.fingerprints[0], world.identities[0].fingerprint, HASH_BYTES);
    for (size_t i = 0; i < sizeof pattern; i++) {
        pattern[i] = (uint8_t)(i % 251);
    }
    for (size_t plan = 0; plan < COUNT(honest); plan++) {
        __typeof__(honest[0]) *it = &honest[plan];
        struct stream_renewal renewal;
        it->opening_length =
            mct_create_opening(&it->opening, &it->secrets, &world.transcripts[plan % PLANS].session,
                               plan >= PLANS, SEED(1));
        CHECK(mct_consume_opening(&it->offer, &it->opening, it->opening_length, &keys, SEED(2)) ==
              STREAM_OK);
        struct stream_offer offer = it->offer;
        struct stream_opening secrets = it->secrets;
        it->acceptance_length =
            mct_create_acceptance(&it->acceptance, &it->streams[SERVER], &offer, STREAM_OK, 0);
        CHECK(mct_consume_acceptance(&it->streams[CLIENT], &renewal, &secrets, &it->acceptance,
                                     it->acceptance_length, 0) == STREAM_OK);
    }
}

/* A copy to free, which may be cut or lengthened, with or without a header to match, and patched.
 */
static struct frame spoil(bool *changed, const void *bytes, size_t length, struct input *input)
{
    size_t new_length = take(input, 4) == 1 ? take(input, (uint32_t)length + 32) : length;
    uint8_t *copy = calloc(1, new_length + length);
    memcpy(copy, bytes, length);
    if (new_length >= sizeof(struct frame_header) && take(input, 2)) {
        mct_write_header((struct frame_header *)copy, copy[0], new_length);
    }
    if (new_length > 0) {
        patch(copy, new_length, input);
    }
    *changed = new_length != length || memcmp(copy, bytes, length) != 0;
    struct frame frame = {exact_copy(copy, new_length), new_length};
    free(copy);
    return frame;
}

static void fuzz_opening(size_t plan, struct input *input)
{
    static const uint8_t untouched[sizeof(struct stream_offer)];
    struct stream_offer offer;
    bool changed = false;
    keys.ring = world.ring;
    uint32_t age = take(input, 2 * MCTINY_RING_SLOTS);
    for (uint32_t i = 0; i < age; i++) {
        rotate(&keys.ring);
    }
    struct frame frame = spoil(&changed, &honest[plan].opening, honest[plan].opening_length, input);
    bool opened =
        mct_consume_opening(&offer, frame.bytes, frame.length, &keys, SEED(3)) == STREAM_OK;
    CHECK(opened == (!changed && age < MCTINY_RING_SLOTS));
    CHECK(opened || memcmp((const uint8_t *)&offer, untouched, sizeof offer) == 0);
    free(frame.bytes);
}

static void fuzz_acceptance(size_t plan, struct input *input)
{
    struct acceptance_frame acceptance;
    struct stream streams[ENDS] = {0};
    struct stream_renewal renewal = {0};
    struct stream_offer offer = honest[plan].offer;
    struct stream_opening secrets = honest[plan].secrets;
    enum stream_status said = take(input, 2) ? take(input, 256) : STREAM_OK;
    bool changed = false;
    size_t length = mct_create_acceptance(&acceptance, &streams[SERVER], &offer, said, 0);
    struct frame frame = spoil(&changed, &acceptance, length, input);
    enum stream_status heard =
        mct_consume_acceptance(&streams[CLIENT], &renewal, &secrets, frame.bytes, frame.length, 0);
    bool sound = !changed && (said == STREAM_OK || said > STREAM_FINISHED);
    CHECK(sound ? heard == said : heard >= STREAM_DAMAGED);
    CHECK(streams[CLIENT].keyed == (heard == STREAM_OK));
    CHECK(mct_create_acceptance(&acceptance, &streams[SERVER], &offer, said, 0) == 0);

    struct mctiny_session *session =
        (void *)exact_copy(&world.transcripts[plan % PLANS].session, sizeof *session);
    uint64_t generation = session->generation;
    mct_renew_after_opening(session, &renewal);
    mct_renew_after_opening(session, &renewal);
    CHECK(session->generation == generation + (heard == STREAM_OK));
    free(session);
    free(frame.bytes);
}

static void keep(struct end *end, const uint8_t *frame, size_t length, size_t data_length)
{
    if (length > 0) {
        end->data_lengths[end->count] = data_length;
        end->sent[end->count++] = (struct frame){exact_copy(frame, length), length};
    }
}

static void send_data(struct end *end, size_t length, uint64_t now)
{
    static uint8_t frame[RECORD_OVERHEAD + MAX_RECORD_DATA_BYTES];
    /* The pattern is no name. */
    bool allowed = mct_stream_may_send(&end->stream) && !end->stream.out.awaits_service;
    size_t frame_length = mct_create_data_record(frame, &end->stream, pattern, length, now);
    CHECK((frame_length > 0) == allowed);
    keep(end, frame, frame_length, length);
}

static bool is_padded_name(const uint8_t data[SERVICE_BYTES])
{
    size_t at = 0;
    while (at < SERVICE_BYTES && data[at] >= '!' && data[at] <= '~') {
        at++;
    }
    while (at < SERVICE_BYTES && data[at] == 0) {
        at++;
    }
    return at == SERVICE_BYTES;
}

static void send_service(struct end *end, uint64_t now, struct input *input)
{
    uint8_t frame[RECORD_OVERHEAD + SERVICE_BYTES];
    memset(end->service, 0, SERVICE_BYTES);
    memset(end->service, 'a', take(input, SERVICE_BYTES + 1));
    patch(end->service, SERVICE_BYTES, input);
    bool allowed = mct_stream_may_send(&end->stream) && is_padded_name(end->service);
    size_t length = mct_create_data_record(frame, &end->stream, end->service, SERVICE_BYTES, now);
    CHECK((length > 0) == allowed && end->stream.out.awaits_service == !allowed);
    keep(end, frame, length, SERVICE_BYTES);
    end->service_at = allowed ? end->count : 0;
}

static void send_control(struct end *end, uint64_t now, struct input *input)
{
    uint8_t frame[CONTROL_RECORD_BYTES];
    enum stream_status status = STREAM_OK;
    bool due = mct_stream_control_due(&status, &end->stream);
    if (!due) {
        status = take(input, STREAM_ABORTED + 1);
    }
    size_t length = mct_create_control_record(frame, &end->stream, status, now);
    CHECK(length > 0 || !due);
    keep(end, frame, length, 0);
}

/* An authentic record with any tag and contents. */
static void lie(struct end *end, struct input *input)
{
    uint8_t plaintext[SERVICE_BYTES + 1] = {0};
    uint8_t frame[RECORD_OVERHEAD + sizeof plaintext];
    const size_t lengths[] = {sizeof(struct control), SERVICE_BYTES,
                              take(input, sizeof plaintext + 1)};
    size_t length = lengths[take(input, COUNT(lengths))];
    patch(plaintext, sizeof plaintext, input);
    end->stream.out.bytes +=
        mct_write_header((struct frame_header *)frame, FRAME_RECORD, RECORD_OVERHEAD + length);
    mct_secretstream_push(frame + sizeof(struct frame_header), &end->stream.out.cipher, plaintext,
                          length, (uint8_t)take(input, 256),
                          (struct span){frame, sizeof(struct frame_header)});
    keep(end, frame, RECORD_OVERHEAD + length, 0);
    end->lied = true;
}

static void deliver(struct end *from, struct end *to, bool faithfully, struct input *input)
{
    if (from->delivered == from->count) {
        return;
    }
    size_t index = faithfully ? from->delivered : take(input, (uint32_t)from->count);
    struct input nothing = {pattern, 0};
    bool changed = false;
    struct frame frame = spoil(&changed, from->sent[index].bytes, from->sent[index].length,
                               faithfully ? &nothing : input);
    size_t room = frame.length > RECORD_OVERHEAD ? frame.length - RECORD_OVERHEAD : 0;
    uint8_t *data = malloc(room + (room == 0));
    size_t length = 0;
    bool was_open = to->stream.in.open;
    bool awaited_service = to->stream.in.awaits_service;
    enum stream_status status =
        mct_consume_record(data, &length, &to->stream, frame.bytes, frame.length);
    if (changed || index != from->delivered || !was_open) {
        CHECK(status == STREAM_DAMAGED && length == 0 && !to->stream.in.open);
    } else if (!from->lied && !to->lied) {
        CHECK(status != STREAM_DAMAGED && length == from->data_lengths[index]);
        CHECK(memcmp(data, index + 1 == from->service_at ? from->service : pattern, length) == 0);
    }
    if (awaited_service) {
        CHECK(status != STREAM_CLOSE && to->stream.in.awaits_service == (length == 0));
        CHECK(length == 0 || (length == SERVICE_BYTES && is_padded_name(data)));
    }
    CHECK(status != STREAM_FINISHED || to->stream.in.closed_at != 0);
    from->delivered += status != STREAM_DAMAGED;
    free(data);
    free(frame.bytes);
}

static void reattach(struct end ends[ENDS], struct input *input)
{
    struct stream *client = &ends[CLIENT].stream;
    struct stream *server = &ends[SERVER].stream;
    struct reattachment_frame greeting;
    struct challenge_frame question;
    struct position_frame position;
    uint8_t id[STREAM_ID_BYTES];
    uint8_t challenge[CHALLENGE_BYTES];
    uint64_t from = 0;
    bool changed = false;
    bool lied = ends[CLIENT].lied || ends[SERVER].lied;

    struct frame frame =
        spoil(&changed, &greeting, mct_create_reattachment(&greeting, client), input);
    bool found = mct_consume_reattachment(id, frame.bytes, frame.length) == STREAM_OK &&
                 memcmp(id, server->id, sizeof id) == 0;
    CHECK(found == !changed);
    free(frame.bytes);

    frame = spoil(&changed, &question, mct_create_challenge(&question, SEED(4)), input);
    bool asked = mct_consume_challenge(challenge, frame.bytes, frame.length) == STREAM_OK;
    bool other_challenge = changed;
    free(frame.bytes);
    if (!asked) {
        return;
    }
    frame = spoil(&changed, &position, mct_create_claim(&position, client, challenge), input);
    bool claimed =
        mct_consume_claim(&from, server, SEED(4), frame.bytes, frame.length) == STREAM_OK;
    CHECK(claimed ? !changed && !other_challenge && from == client->in.bytes
                  : changed || other_challenge || lied);
    CHECK(mct_consume_claim(&from, server, SEED(4), frame.bytes, frame.length) != STREAM_OK);
    free(frame.bytes);

    frame = spoil(&changed, &position, mct_create_grant(&position, server, SEED(4)), input);
    bool granted =
        mct_consume_grant(&from, client, challenge, frame.bytes, frame.length) == STREAM_OK;
    CHECK(granted ? claimed && !changed && from == server->in.bytes : !claimed || changed || lied);
    free(frame.bytes);
}

static void act(struct end ends[ENDS], uint64_t now, struct input *input)
{
    size_t side = take(input, ENDS);
    struct end *end = &ends[side];
    struct end *other = &ends[!side];
    uint32_t action = take(input, 8);
    if (action <= 3 && end->count == MAX_RECORDS) {
        return;
    }
    if (action == 0 && end->stream.out.awaits_service) {
        send_service(end, now, input);
    } else if (action == 0) {
        send_data(end, 1 + take(input, 256), now);
    } else if (action == 1) {
        for (uint32_t n = take(input, 40); n > 0 && end->count < MAX_RECORDS; n--) {
            send_data(end, MAX_RECORD_DATA_BYTES, now);
        }
    } else if (action == 2) {
        send_control(end, now, input);
    } else if (action == 3) {
        lie(end, input);
    } else if (action == 4) {
        while (end->delivered < end->count && other->stream.in.open) {
            deliver(end, other, true, input);
        }
    } else if (action == 5) {
        deliver(end, other, false, input);
    } else if (action == 6) {
        for (; end->taken < end->delivered; end->taken++) {
            if (end->data_lengths[end->taken] > 0) {
                mct_stream_take(&other->stream, end->data_lengths[end->taken]);
            }
        }
    } else {
        reattach(ends, input);
    }
}

static void fuzz_records(size_t plan, struct input *input)
{
    struct end ends[ENDS] = {{.stream = honest[plan].streams[CLIENT]},
                             {.stream = honest[plan].streams[SERVER]}};
    uint64_t now = 0;
    for (size_t i = 0; i < MAX_ACTIONS && input->left > 0; i++) {
        now += take_duration(input);
        act(ends, now, input);
        for (size_t side = 0; side < ENDS; side++) {
            const struct stream *stream = &ends[side].stream;
            CHECK(stream->out.acknowledged <= stream->out.bytes);
            CHECK(stream->out.consumed <= stream->out.cost);
            CHECK(stream->in.consumed <= stream->taken && stream->taken <= stream->in.cost);
            CHECK(stream->in.cost - stream->taken <= 2 * 1024 * 1024);
        }
    }
    for (size_t side = 0; side < ENDS; side++) {
        for (size_t i = 0; i < ends[side].count; i++) {
            free(ends[side].sent[i].bytes);
        }
    }
}

void fuzz(struct input *input)
{
    static void (*const parts[])(size_t, struct input *) = {fuzz_opening, fuzz_acceptance,
                                                            fuzz_records, fuzz_records};
    size_t plan = take(input, COUNT(honest));
    parts[take(input, COUNT(parts))](plan, input);
}
