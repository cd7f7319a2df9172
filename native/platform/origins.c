#include "platform/net.h"

#include <string.h>

bool mct_same_origin(const struct mct_origin *a, const struct mct_origin *b)
{
    return a->channel == b->channel && a->peer.length == b->peer.length &&
           memcmp(a->peer.bytes, b->peer.bytes, a->peer.length) == 0 &&
           a->control_length == b->control_length &&
           memcmp(a->control, b->control, a->control_length) == 0;
}

void mct_group_packets(struct mct_packet **grouped, struct mct_packet *packets, size_t count)
{
    bool listed[MCT_BATCH_PACKETS] = {false};
    for (size_t first = 0; first < count; first++) {
        if (listed[first]) {
            continue;
        }
        for (size_t i = first; i < count; i++) {
            if (!listed[i] && mct_same_origin(&packets[i].origin, &packets[first].origin)) {
                listed[i] = true;
                *grouped++ = &packets[i];
            }
        }
    }
}
