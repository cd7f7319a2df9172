/* A client's socket in Node, where Linux can move a burst of datagrams in one system call. */
#include "binding/batch.h"

#if defined(__linux__) && !defined(__EMSCRIPTEN__)

#include "platform/net.h"

#include <errno.h>
#include <string.h>

OPERATION(udp_connect, SHAPE_ANY)
{
    struct mct_address address;
    const char *cause = NULL;
    bool resolved = memchr(BUFFER(0), 0, LENGTH(0)) != NULL &&
                    mct_resolve(&address, 1, BUFFER(0), (uint16_t)NUMBER(0), &cause) == 1;
    const mct_socket socket = resolved ? mct_udp_connect(&address) : MCT_NO_SOCKET;
    if (socket != MCT_NO_SOCKET && NUMBER(1)) {
        mct_start_offload(socket);
    }
    RESULTS((double)socket);
}

OPERATION(udp_send, SHAPE_BATCH, SHAPE_RECORDS)
{
    const struct records *records = BUFFER(1);
    const size_t count = batch_count(NUMBER(1));
    uint32_t lengths[BATCH_DATAGRAMS];
    for (size_t i = 0; i < count; i++) {
        lengths[i] = record_length(records->of[i]);
    }
    bool offload = NUMBER(2) != 0;
    bool sent = mct_send_burst((mct_socket)NUMBER(0), BUFFER(0), lengths, count, &offload);
    RESULTS(sent ? 0 : errno, offload);
}

_Static_assert((int)MCT_BATCH_PACKETS <= (int)BATCH_DATAGRAMS, "what is received fits in a batch");

OPERATION(udp_receive, SHAPE_BATCH, SHAPE_RECORDS)
{
    uint8_t *bytes = BUFFER(0);
    struct records *records = BUFFER(1);
    struct mct_packet packets[MCT_BATCH_PACKETS];
    const size_t count = mct_receive_packets((mct_socket)NUMBER(0), packets);
    for (size_t i = 0; i < count; i++) {
        uint32_t length = packets[i].length <= MCTINY_MAX_DATAGRAM_BYTES ? packets[i].length : 0;
        memcpy(bytes, packets[i].bytes, length);
        bytes += length;
        SET_RECORD(records, i, length);
    }
    RESULTS((double)count);
}

/* For a socket that joins datagrams. Gives the length of one message, or 0. */
OPERATION(udp_receive_run, SHAPE_BYTES("run", MCT_RUN_BYTES))
{
    const int length = mct_receive((mct_socket)NUMBER(0), BUFFER(0), MCT_RUN_BYTES);
    RESULTS(length > 0 ? length : 0);
}

#endif
