/* Each operation forwards to the function of mctiny.h that it is named for. */
#include "binding/binding.h"

#include "crypto/secrets.h"

#include <math.h>
#include <string.h>

static double as_time(uint64_t deadline)
{
    return deadline == MCTINY_NEVER ? INFINITY : (double)deadline;
}

static void generate_one_time_key(struct call *call)
{
    mctiny_generate_one_time_key(BUFFER(0), BUFFER(1), BUFFER(2), BUFFER(3));
}

static void decapsulate(struct call *call)
{
    mctiny_decapsulate(BUFFER(0), BUFFER(1), BUFFER(2));
}

static void read_server_key(struct call *call)
{
    struct mctiny_server_key *key = BUFFER(0);
    enum mctiny_status status = mctiny_read_server_key(key, BUFFER(1), LENGTH(1));
    memcpy(BUFFER(2), key->fingerprint, MCTINY_HASH_BYTES);
    RESULTS(status, offsetof(struct mctiny_server_key, bytes), key->length);
}

static void read_fingerprint(struct call *call)
{
    RESULTS(mctiny_read_fingerprint(BUFFER(0), BUFFER(1), LENGTH(1)));
}

static void describe_peer(struct call *call)
{
    const struct mctiny_peer *peer = BUFFER(1);
    memcpy(BUFFER(0), peer->fingerprint, MCTINY_HASH_BYTES);
    RESULTS(peer->mode);
}

static void export_key(struct call *call)
{
    RESULTS(mctiny_export_key(BUFFER(0), LENGTH(0), BUFFER(1), BUFFER(2), LENGTH(2)));
}

static void append_fields(char *text, const struct mctiny_field *fields)
{
    for (const struct mctiny_field *field = fields; field->name != NULL; field++) {
        mct_add_text(text, "%s{\"name\":\"%s\",\"bytes\":%u,\"encrypted\":%s}",
                     field == fields ? "" : ",", field->name, field->bytes,
                     field->encrypted ? "true" : "false");
    }
}

/* Writes nothing past the last step. */
static void describe_step(struct call *call)
{
    char *text = BUFFER(0);
    struct mctiny_step_info info;
    if (!mctiny_describe_step(&info, (uint32_t)NUMBER(0), (enum mctiny_mode)NUMBER(1))) {
        return;
    }
    mct_add_text(text, "{\"kind\":\"%s\",\"phase\":%u,\"index\":%u,", info.kind, info.phase,
                 info.index);
    mct_add_text(text, "\"query\":{\"bytes\":%u,\"tag\":[%u,%u],\"fields\":[", info.query_bytes,
                 info.query_tag[0], info.query_tag[1]);
    append_fields(text, info.query_fields);
    mct_add_text(text, "]},\"reply\":{\"bytes\":%u,\"tag\":[%u,%u],\"fields\":[", info.reply_bytes,
                 info.reply_tag[0], info.reply_tag[1]);
    append_fields(text, info.reply_fields);
    mct_add_text(text, "]}}");
}

static void client_start(struct call *call)
{
    const struct mctiny_client_options options = {(enum mctiny_mode)NUMBER(0), (uint32_t)NUMBER(1),
                                                  (uint32_t)NUMBER(2)};
    RESULTS(mctiny_client_start(BUFFER(0), BUFFER(1), &options, BUFFER(2)));
}

static void client_set_public_key(struct call *call)
{
    mctiny_client_set_public_key(BUFFER(0), BUFFER(1));
}

/* With no query due, the length is 0 and the deadline follows it. */
static void client_next_query(struct call *call)
{
    struct mctiny_datagram query;
    struct mctiny_event event;
    if (mctiny_client_next_query(&query, &event, BUFFER(1), NUMBER(0))) {
        memcpy(BUFFER(0), query.bytes, query.length);
        RESULTS(query.length, query.routes, query.renew_ports, event.type, event.step);
    } else {
        RESULTS(0, as_time(mctiny_client_deadline(BUFFER(1))));
    }
}

static void client_receive(struct call *call)
{
    struct mctiny_event event;
    if (mctiny_client_receive(&event, BUFFER(0), BUFFER(1), LENGTH(1), (uint32_t)NUMBER(0),
                              NUMBER(1))) {
        RESULTS(true, event.step, event.round_trip_us);
    }
}

static void client_stats(struct call *call)
{
    struct mctiny_stats stats;
    mctiny_client_stats(&stats, BUFFER(0));
    RESULTS(stats.packets_sent, stats.packets_received, stats.bytes_sent, stats.bytes_received,
            stats.retransmissions, stats.steps, stats.route);
}

static void client_ciphertext(struct call *call)
{
    RESULTS(mctiny_client_ciphertext(BUFFER(0), BUFFER(1)));
}

static void client_finish(struct call *call)
{
    RESULTS(mctiny_client_finish(BUFFER(0), BUFFER(1), BUFFER(2)));
}

static void session_key_and_ticket(struct call *call)
{
    mctiny_session_key(BUFFER(0), BUFFER(1), BUFFER(3));
    RESULTS((double)mctiny_session_ticket(BUFFER(2), BUFFER(3)));
}

static void session_submit(struct call *call)
{
    uint32_t slot = 0;
    enum mctiny_status status = mctiny_session_submit(&slot, BUFFER(0), BUFFER(1), LENGTH(1));
    RESULTS(status, slot);
}

static void session_cancel(struct call *call)
{
    mctiny_session_cancel(BUFFER(0), (uint32_t)NUMBER(0));
}

static void session_next_query(struct call *call)
{
    struct mctiny_datagram query;
    if (mctiny_session_next_query(&query, BUFFER(1), NUMBER(0))) {
        memcpy(BUFFER(0), query.bytes, query.length);
        RESULTS(query.length, query.routes, query.renew_ports);
    } else {
        RESULTS(0, as_time(mctiny_session_deadline(BUFFER(1))));
    }
}

static void session_receive(struct call *call)
{
    struct mctiny_reply reply;
    if (mctiny_session_receive(&reply, BUFFER(1), BUFFER(2), LENGTH(2), (uint32_t)NUMBER(0),
                               NUMBER(1))) {
        memcpy(BUFFER(0), reply.payload, reply.length);
        RESULTS(true, reply.slot, reply.status, reply.length);
        WIPE(reply);
    }
}

const struct operation MCT_CLIENT_OPERATIONS[] = {
    OPERATION(generate_one_time_key, SHAPE_PUBLIC_KEY, SHAPE_SECRET_KEY, SHAPE_WORKSPACE,
              SHAPE_KEY),
    OPERATION(decapsulate, SHAPE_KEY, SHAPE_CIPHERTEXT, SHAPE_SECRET_KEY),
    OPERATION(read_server_key, SHAPE_SERVER_KEY, SHAPE_ANY, SHAPE_KEY),
    OPERATION(read_fingerprint, SHAPE_KEY, SHAPE_ANY),
    OPERATION(describe_peer, SHAPE_KEY, SHAPE_PEER),
    OPERATION(export_key, SHAPE_ANY, SHAPE_PEER, SHAPE_ANY),
    OPERATION(describe_step, SHAPE_TEXT),
    OPERATION(client_start, SHAPE_CLIENT, SHAPE_SERVER_KEY, SHAPE_KEY),
    OPERATION(client_set_public_key, SHAPE_CLIENT, SHAPE_PUBLIC_KEY),
    OPERATION(client_next_query, SHAPE_DATAGRAM, SHAPE_CLIENT),
    OPERATION(client_receive, SHAPE_CLIENT, SHAPE_ANY),
    OPERATION(client_stats, SHAPE_CLIENT),
    OPERATION(client_ciphertext, SHAPE_CIPHERTEXT, SHAPE_CLIENT),
    OPERATION(client_finish, SHAPE_SESSION, SHAPE_CLIENT, SHAPE_KEY),
    OPERATION(session_key_and_ticket, SHAPE_KEY, SHAPE_PEER, SHAPE_TICKET, SHAPE_SESSION),
    OPERATION(session_submit, SHAPE_SESSION, SHAPE_ANY),
    OPERATION(session_cancel, SHAPE_SESSION),
    OPERATION(session_next_query, SHAPE_DATAGRAM, SHAPE_SESSION),
    OPERATION(session_receive, SHAPE_PAYLOAD, SHAPE_SESSION, SHAPE_ANY),
    {0},
};
