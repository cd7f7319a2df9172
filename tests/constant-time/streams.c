/* Both ends of a stream. Its frames need no declassifying here: the core has done so. */
#include "core/session/stream.h"

#include "crypto/ciphers.h"
#include "crypto/secrets.h"
#include "harness.h"

#include <string.h>

static struct stream client;
static struct stream server;

static void open_stream(struct mctiny_session *session, const struct ticket_keys *keys)
{
    struct opening_frame frame;
    struct acceptance_frame acceptance;
    struct stream_opening opening;
    struct stream_offer offer;
    struct stream_renewal renewal;
    size_t length = mct_create_opening(&frame, &opening, session, true, secret_seed());
    ((uint8_t *)&frame)[length - 1] ^= 1;
    CHECK(mct_consume_opening(&offer, &frame, length, keys, secret_seed()) != STREAM_OK);
    ((uint8_t *)&frame)[length - 1] ^= 1;
    CHECK(mct_consume_opening(&offer, &frame, length, keys, secret_seed()) == STREAM_OK);
    length = mct_create_acceptance(&acceptance, &server, &offer, STREAM_OK, 0);
    CHECK(mct_consume_acceptance(&client, &renewal, &opening, &acceptance, length, 0) == STREAM_OK);
    mct_renew_after_opening(session, &renewal);
    leak("a stream's key", client.out.cipher.key);
}

static void name_service(struct stream *from, struct stream *to)
{
    uint8_t frame[RECORD_OVERHEAD + SERVICE_BYTES];
    uint8_t name[SERVICE_BYTES] = "db";
    size_t length = 0;
    /* So that the name counts as secret. */
    name[1] |= secret_seed()[0] & 1;
    CHECK(mct_create_data_record(frame, from, name, sizeof name, 0) == sizeof frame);
    CHECK(mct_consume_record(name, &length, to, frame, sizeof frame) == STREAM_OK);
}

/* With `damage`, the record is refused. */
static void send_data(struct stream *from, struct stream *to, uint64_t now, uint8_t damage)
{
    /* Long enough for ChaCha20's kernel, with a rest for libsodium. */
    uint8_t sent[2 * CHACHA20_RUN_BYTES + SEED_BYTES];
    uint8_t frame[RECORD_OVERHEAD + sizeof sent];
    uint8_t data[sizeof sent];
    size_t length = 0;
    for (size_t at = 0; at < sizeof sent; at += SEED_BYTES) {
        memcpy(sent + at, secret_seed(), SEED_BYTES);
    }
    CHECK(mct_create_data_record(frame, from, sent, sizeof sent, now) == sizeof frame);
    frame[sizeof frame - 1] ^= damage;
    enum stream_status status = mct_consume_record(data, &length, to, frame, sizeof frame);
    CHECK(damage ? status == STREAM_DAMAGED
                 : length == sizeof sent && mct_equal(data, sent, length));
}

static void close_direction(struct stream *from, struct stream *to)
{
    uint8_t frame[CONTROL_RECORD_BYTES];
    uint8_t data[sizeof(struct control)];
    size_t length = mct_create_control_record(frame, from, STREAM_CLOSE, 0);
    CHECK(mct_consume_record(data, &length, to, frame, length) == STREAM_CLOSE);
}

static void reattach(void)
{
    const uint8_t challenge[CHALLENGE_BYTES] = {1};
    const uint8_t other[CHALLENGE_BYTES] = {2};
    struct position_frame frame;
    uint64_t from = 0;
    size_t length = mct_create_claim(&frame, &client, challenge);
    CHECK(mct_consume_claim(&from, &server, other, &frame, length) == STREAM_DAMAGED);
    CHECK(mct_consume_claim(&from, &server, challenge, &frame, length) == STREAM_OK);
    length = mct_create_grant(&frame, &server, challenge);
    CHECK(mct_consume_grant(&from, &client, challenge, &frame, length) == STREAM_OK);
}

void check_stream(struct mctiny_session *session, const struct ticket_keys *keys)
{
    const uint64_t after_rekeying = 61ULL * 1000 * 1000;
    open_stream(session, keys);
    name_service(&client, &server);
    name_service(&server, &client);
    send_data(&client, &server, 0, 0);
    send_data(&server, &client, after_rekeying, 0);
    send_data(&server, &client, after_rekeying, 0);
    reattach();
    close_direction(&client, &server);
    send_data(&server, &client, after_rekeying, 1);
}
