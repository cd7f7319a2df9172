/* Replicas that share their cookie keys: see server/handover.h. */
#include "binding/binding.h"

#include "server/handover.h"

#define SHAPE_HANDOVER SHAPE_STRUCT("handover", struct mct_handover)
#define SHAPE_KEY_REQUEST SHAPE_BYTES("keyRequest", sizeof(struct key_request))
#define SHAPE_KEY_GRANT SHAPE_BYTES("keyGrant", sizeof(struct key_grant))
#define SHAPE_KEY_LEASE SHAPE_BYTES("keyLease", sizeof(struct key_lease))

#define SPAN(i) ((struct span){BUFFER(i), LENGTH(i)})

OPERATION(start_handover, SHAPE_HANDOVER, SHAPE_IDENTITY, SHAPE_ANY)
{
    mct_start_handover(BUFFER(0), BUFFER(1), LENGTH(1) / sizeof(struct mctiny_identity), SPAN(2));
}

OPERATION(request_keys, SHAPE_KEY_REQUEST, SHAPE_HANDOVER, SHAPE_KEY)
{
    RESULTS((double)mct_request_keys(BUFFER(0), BUFFER(1), NUMBER(0), BUFFER(2)));
}

OPERATION(grant_keys, SHAPE_KEY_GRANT, SHAPE_HANDOVER, SHAPE_SCHEDULE, SHAPE_ANY, SHAPE_KEY)
{
    RESULTS(mct_grant_keys(BUFFER(0), BUFFER(1), BUFFER(2), SPAN(3), NUMBER(0), BUFFER(4)));
}

OPERATION(adopt_keys, SHAPE_SCHEDULE, SHAPE_HANDOVER, SHAPE_ANY, SHAPE_ANY)
{
    RESULTS(mct_adopt_keys(BUFFER(0), BUFFER(1), SPAN(2), SPAN(3)));
}

OPERATION(catch_up, SHAPE_SCHEDULE)
{
    RESULTS(mct_catch_up(BUFFER(0), NUMBER(0)));
}

OPERATION(propose_keys, SHAPE_SCHEDULE, SHAPE_KEY)
{
    mct_propose_keys(BUFFER(0), NUMBER(0), BUFFER(1));
}

OPERATION(name_keys, SHAPE_KEY_LEASE, SHAPE_SCHEDULE)
{
    mct_name_keys(BUFFER(0), BUFFER(1));
}

OPERATION(compare_keys, SHAPE_SCHEDULE, SHAPE_ANY)
{
    uint64_t index = 0;
    const enum mct_standing standing = mct_compare_keys(&index, BUFFER(0), SPAN(1));
    RESULTS(standing == MCT_HOLDS_LEASE, standing == MCT_HAS_OTHER_KEY, (double)index);
}
