/*
 * Each operation forwards to the function of core/session/stream.h that it is named for. One that
 * creates a frame gives its length, and one that consumes a frame gives its status first.
 */
#include "binding/binding.h"

#include "core/session/stream.h"

#include <string.h>

#define SHAPE_STREAM SHAPE_STRUCT("stream", struct stream)
#define SHAPE_OPENING SHAPE_STRUCT("streamOpening", struct stream_opening)
#define SHAPE_OFFER SHAPE_STRUCT("streamOffer", struct stream_offer)
#define SHAPE_RENEWAL SHAPE_STRUCT("streamRenewal", struct stream_renewal)
#define SHAPE_HEADER SHAPE_BYTES("frameHeader", sizeof(struct frame_header))
#define SHAPE_FRAME SHAPE_BYTES("handshakeFrame", MAX_HANDSHAKE_FRAME_BYTES)
#define SHAPE_CONTROL SHAPE_BYTES("controlRecord", CONTROL_RECORD_BYTES)
#define SHAPE_ID SHAPE_BYTES("streamId", STREAM_ID_BYTES)
#define SHAPE_CHALLENGE SHAPE_BYTES("challenge", CHALLENGE_BYTES)

LIMIT(recordData, MAX_RECORD_DATA_BYTES);
LIMIT(recordOverhead, RECORD_OVERHEAD);
LIMIT(serviceRecord, SERVICE_BYTES);

OPERATION(read_header, SHAPE_HEADER)
{
    size_t length = 0;
    enum frame_type type = mct_read_header(&length, BUFFER(0));
    RESULTS(type, (double)length);
}

OPERATION(create_refusal, SHAPE_FRAME)
{
    RESULTS((double)mct_create_refusal(BUFFER(0), (enum stream_status)NUMBER(0)));
}

OPERATION(create_opening, SHAPE_FRAME, SHAPE_OPENING, SHAPE_SESSION, SHAPE_KEY)
{
    RESULTS((double)mct_create_opening(BUFFER(0), BUFFER(1), BUFFER(2), NUMBER(0), BUFFER(3)));
}

/* Also gives the offer's peer, client and id, and whether it has a client and a service. */
OPERATION(consume_opening, SHAPE_OFFER, SHAPE_PEER, SHAPE_KEY, SHAPE_ID, SHAPE_ANY, SHAPE_KEY_VIEW,
          SHAPE_KEY)
{
    struct stream_offer *offer = BUFFER(0);
    enum stream_status status =
        mct_consume_opening(offer, BUFFER(4), LENGTH(4), BUFFER(5), BUFFER(6));
    memcpy(BUFFER(1), &offer->peer, sizeof offer->peer);
    memcpy(BUFFER(2), offer->caller.fingerprint, HASH_BYTES);
    memcpy(BUFFER(3), offer->keys.id, STREAM_ID_BYTES);
    RESULTS(status, offer->caller.has_key, offer->with_service);
}

OPERATION(create_acceptance, SHAPE_FRAME, SHAPE_STREAM, SHAPE_OFFER)
{
    RESULTS((double)mct_create_acceptance(BUFFER(0), BUFFER(1), BUFFER(2),
                                          (enum stream_status)NUMBER(0), NUMBER(1)));
}

OPERATION(consume_acceptance, SHAPE_STREAM, SHAPE_RENEWAL, SHAPE_OPENING, SHAPE_ANY)
{
    RESULTS(
        mct_consume_acceptance(BUFFER(0), BUFFER(1), BUFFER(2), BUFFER(3), LENGTH(3), NUMBER(0)));
}

OPERATION(renew_after_opening, SHAPE_SESSION, SHAPE_RENEWAL)
{
    mct_renew_after_opening(BUFFER(0), BUFFER(1));
}

OPERATION(stream_flow, SHAPE_STREAM)
{
    const struct stream *stream = BUFFER(0);
    enum stream_status status = STREAM_OK;
    bool due = mct_stream_control_due(&status, stream);
    RESULTS((double)stream->out.acknowledged, due, status);
}

OPERATION(create_data_record, SHAPE_ANY, SHAPE_STREAM, SHAPE_ANY)
{
    if (LENGTH(0) >= RECORD_OVERHEAD + LENGTH(2)) {
        RESULTS(
            (double)mct_create_data_record(BUFFER(0), BUFFER(1), BUFFER(2), LENGTH(2), NUMBER(0)));
    }
}

OPERATION(create_control_record, SHAPE_CONTROL, SHAPE_STREAM)
{
    RESULTS((double)mct_create_control_record(BUFFER(0), BUFFER(1), (enum stream_status)NUMBER(0),
                                              NUMBER(1)));
}

OPERATION(consume_record, SHAPE_ANY, SHAPE_STREAM, SHAPE_ANY)
{
    size_t data_length = 0;
    enum stream_status status = STREAM_DAMAGED;
    if (RECORD_OVERHEAD + LENGTH(0) >= LENGTH(2)) {
        status = mct_consume_record(BUFFER(0), &data_length, BUFFER(1), BUFFER(2), LENGTH(2));
    }
    RESULTS(status, (double)data_length);
}

OPERATION(stream_take, SHAPE_STREAM)
{
    mct_stream_take(BUFFER(0), (size_t)NUMBER(0));
}

OPERATION(create_reattachment, SHAPE_FRAME, SHAPE_STREAM)
{
    RESULTS((double)mct_create_reattachment(BUFFER(0), BUFFER(1)));
}

OPERATION(consume_reattachment, SHAPE_ID, SHAPE_ANY)
{
    RESULTS(mct_consume_reattachment(BUFFER(0), BUFFER(1), LENGTH(1)));
}

OPERATION(create_challenge, SHAPE_FRAME, SHAPE_CHALLENGE)
{
    RESULTS((double)mct_create_challenge(BUFFER(0), BUFFER(1)));
}

OPERATION(consume_challenge, SHAPE_CHALLENGE, SHAPE_ANY)
{
    RESULTS(mct_consume_challenge(BUFFER(0), BUFFER(1), LENGTH(1)));
}

OPERATION(create_claim, SHAPE_FRAME, SHAPE_STREAM, SHAPE_CHALLENGE)
{
    RESULTS((double)mct_create_claim(BUFFER(0), BUFFER(1), BUFFER(2)));
}

OPERATION(consume_claim, SHAPE_STREAM, SHAPE_CHALLENGE, SHAPE_ANY)
{
    uint64_t resend_from = 0;
    enum stream_status status =
        mct_consume_claim(&resend_from, BUFFER(0), BUFFER(1), BUFFER(2), LENGTH(2));
    RESULTS(status, (double)resend_from);
}

OPERATION(create_grant, SHAPE_FRAME, SHAPE_STREAM, SHAPE_CHALLENGE)
{
    RESULTS((double)mct_create_grant(BUFFER(0), BUFFER(1), BUFFER(2)));
}

OPERATION(consume_grant, SHAPE_STREAM, SHAPE_CHALLENGE, SHAPE_ANY)
{
    uint64_t resend_from = 0;
    enum stream_status status =
        mct_consume_grant(&resend_from, BUFFER(0), BUFFER(1), BUFFER(2), LENGTH(2));
    RESULTS(status, (double)resend_from);
}
