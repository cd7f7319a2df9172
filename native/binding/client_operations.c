/* Each operation forwards to the function of mctiny.h that it is named for. */
#include "binding/batch.h"

#include <string.h>

LIMIT(routes, MCTINY_MAX_ROUTES);
LIMIT(batchDatagrams, BATCH_DATAGRAMS);

OPERATION(client_start, SHAPE_CLIENT, SHAPE_SERVER_KEY, SHAPE_KEY)
{
    const struct mctiny_client_options options = {(enum mctiny_mode)NUMBER(0), (uint32_t)NUMBER(1),
                                                  (uint32_t)NUMBER(2)};
    RESULTS(mctiny_client_start(BUFFER(0), BUFFER(1), &options, BUFFER(2)));
}

OPERATION(client_use_key, SHAPE_CLIENT, SHAPE_CLIENT_KEY)
{
    RESULTS(mctiny_client_use_key(BUFFER(0), BUFFER(1)));
}

OPERATION(client_set_public_key, SHAPE_CLIENT, SHAPE_PUBLIC_KEY)
{
    mctiny_client_set_public_key(BUFFER(0), BUFFER(1));
}

/* Gives up to NUMBER(1) queries, and then the deadline. */
OPERATION(client_next_queries, SHAPE_BATCH, SHAPE_RECORDS, SHAPE_CLIENT)
{
    uint8_t *bytes = BUFFER(0);
    struct records *records = BUFFER(1);
    struct mctiny_datagram query;
    struct mctiny_event event;
    size_t count = 0;
    while (count < batch_count(NUMBER(1)) &&
           mctiny_client_next_query(&query, &event, BUFFER(2), NUMBER(0))) {
        memcpy(bytes, query.bytes, query.length);
        bytes += query.length;
        SET_RECORD(records, count, query.length, query.routes, query.renew_ports, event.type,
                   event.step);
        count++;
    }
    RESULTS((double)count, mct_as_time(mctiny_client_deadline(BUFFER(2))));
}

/* Each record comes with a route and a time, and is replaced by its datagram's event, if any. */
OPERATION(client_receive_replies, SHAPE_BATCH, SHAPE_RECORDS, SHAPE_CLIENT)
{
    const uint8_t *bytes = BUFFER(0);
    struct records *records = BUFFER(1);
    for (size_t i = 0; i < batch_count(NUMBER(0)); i++) {
        const double *record = records->of[i];
        uint32_t length = record_length(record);
        struct mctiny_event event = {0};
        bool accepted = mctiny_client_receive(&event, BUFFER(2), bytes, length, (uint32_t)record[1],
                                              (uint64_t)record[2]);
        bytes += length;
        SET_RECORD(records, i, length, accepted, event.step, event.round_trip_us);
    }
}

OPERATION(client_stats, SHAPE_CLIENT)
{
    struct mctiny_stats stats;
    mctiny_client_stats(&stats, BUFFER(0));
    RESULTS(stats.packets_sent, stats.packets_received, stats.bytes_sent, stats.bytes_received,
            stats.retransmissions, stats.steps, stats.route);
}

OPERATION(client_remember_path, SHAPE_CLIENT)
{
    struct mctiny_path_memory memory;
    mctiny_client_remember_path(&memory, BUFFER(0));
    RESULTS(memory.round_trip_us, memory.packets);
}

OPERATION(client_recall_path, SHAPE_CLIENT)
{
    const struct mctiny_path_memory memory = {(uint32_t)NUMBER(0), (uint32_t)NUMBER(1)};
    mctiny_client_recall_path(BUFFER(0), &memory);
}

OPERATION(client_ciphertext, SHAPE_CIPHERTEXT, SHAPE_CLIENT)
{
    RESULTS(mctiny_client_ciphertext(BUFFER(0), BUFFER(1)));
}

OPERATION(client_finish, SHAPE_SESSION, SHAPE_CLIENT, SHAPE_KEY)
{
    RESULTS(mctiny_client_finish(BUFFER(0), BUFFER(1), BUFFER(2)));
}
