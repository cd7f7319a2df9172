/* Each operation forwards to the function of mctiny.h that it is named for. */
#include "binding/batch.h"

#include "crypto/secrets.h"

#include <string.h>

#define SHAPE_SAVED SHAPE_BYTES("savedSession", MCTINY_SAVED_SESSION_BYTES)

LIMIT(requests, MCTINY_MAX_REQUESTS);

static struct mctiny_contact contact_of(const struct mctiny_session *session)
{
    struct mctiny_contact contact;
    mctiny_session_contact(&contact, session);
    return contact;
}

OPERATION(session_key_and_ticket, SHAPE_KEY, SHAPE_PEER, SHAPE_TICKET, SHAPE_SESSION)
{
    mctiny_session_key(BUFFER(0), BUFFER(1), BUFFER(3));
    RESULTS((double)mctiny_session_any_ticket(BUFFER(2), BUFFER(3)));
}

OPERATION(session_submit, SHAPE_SESSION, SHAPE_ANY)
{
    uint32_t slot = 0;
    enum mctiny_status status = mctiny_session_submit(&slot, BUFFER(0), BUFFER(1), LENGTH(1));
    RESULTS(status, slot);
}

OPERATION(session_submit_ping, SHAPE_SESSION)
{
    uint32_t slot = 0;
    enum mctiny_status status = mctiny_session_submit_ping(&slot, BUFFER(0));
    RESULTS(status, slot);
}

OPERATION(session_is_replayable, SHAPE_SESSION)
{
    RESULTS(contact_of(BUFFER(0)).replayable);
}

OPERATION(session_was_sent, SHAPE_SESSION)
{
    RESULTS(mctiny_session_was_sent(BUFFER(0), (uint32_t)NUMBER(0)));
}

OPERATION(session_cancel, SHAPE_SESSION)
{
    mctiny_session_cancel(BUFFER(0), (uint32_t)NUMBER(0));
}

OPERATION(session_next_queries, SHAPE_BATCH, SHAPE_RECORDS, SHAPE_SESSION)
{
    uint8_t *bytes = BUFFER(0);
    struct records *records = BUFFER(1);
    struct mctiny_datagram query;
    size_t count = 0;
    while (count < batch_count(NUMBER(1)) &&
           mctiny_session_next_query(&query, BUFFER(2), NUMBER(0))) {
        memcpy(bytes, query.bytes, query.length);
        bytes += query.length;
        SET_RECORD(records, count, query.length, query.routes, query.renew_ports,
                   contact_of(BUFFER(2)).silent);
        count++;
    }
    RESULTS((double)count, mct_as_time(mctiny_session_deadline(BUFFER(2))));
}

OPERATION(session_receive, SHAPE_PAYLOAD, SHAPE_SESSION, SHAPE_ANY)
{
    struct mctiny_reply reply;
    const uint64_t answers = contact_of(BUFFER(1)).answers;
    if (mctiny_session_receive(&reply, BUFFER(1), BUFFER(2), LENGTH(2), (uint32_t)NUMBER(0),
                               NUMBER(1))) {
        memcpy(BUFFER(0), reply.payload, reply.length);
        RESULTS(true, reply.slot, reply.status, reply.length);
        WIPE(reply);
    } else {
        RESULTS(false, 0, 0, 0, contact_of(BUFFER(1)).answers > answers);
    }
}

OPERATION(session_ping, SHAPE_SESSION)
{
    mctiny_session_ping(BUFFER(0));
}

OPERATION(session_save, SHAPE_SAVED, SHAPE_SESSION, SHAPE_KEY)
{
    const struct mctiny_session_dates dates = {NUMBER(0), NUMBER(1)};
    mctiny_session_save(BUFFER(0), BUFFER(1), BUFFER(2), &dates);
}

OPERATION(session_resume, SHAPE_SESSION, SHAPE_ANY, SHAPE_KEY, SHAPE_ANY, SHAPE_KEY)
{
    const struct mctiny_client_options options = {(enum mctiny_mode)NUMBER(0), (uint32_t)NUMBER(1),
                                                  (uint32_t)NUMBER(2)};
    const struct mctiny_client_key *key = LENGTH(3) == sizeof *key ? BUFFER(3) : NULL;
    struct mctiny_session_dates dates;
    if (mctiny_session_resume(BUFFER(0), &dates, BUFFER(1), LENGTH(1), BUFFER(2), key, &options,
                              BUFFER(4))) {
        RESULTS(true, (double)dates.started, (double)dates.last_answer);
    }
}
