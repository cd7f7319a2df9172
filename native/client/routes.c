#include "client/routes.h"

#include <string.h>

#include "platform/system.h"

_Static_assert(2 * MCTINY_MAX_ROUTES <= MCT_MAX_WAITED, "every socket can be waited for");

/* A wait's own clock may stand still during suspension, so look at ours again this often. */
enum { LONGEST_WAIT_US = 250000 };

static bool is_known(const struct routes *routes, const struct mct_address *address)
{
    for (uint32_t route = 0; route < routes->count; route++) {
        if (memcmp(routes->addresses[route].bytes, address->bytes, sizeof address->bytes) == 0) {
            return true;
        }
    }
    return false;
}

static mct_socket open_port(const struct mct_address *address)
{
    const mct_socket socket = mct_udp_connect(address);
    if (socket != MCT_NO_SOCKET) {
        mct_start_offload(socket);
    }
    return socket;
}

const char *mct_add_routes(struct routes *routes, const char *host, uint16_t port, size_t room)
{
    routes->offload = true;
    struct mct_address found[MCTINY_MAX_ROUTES];
    const char *cause = NULL;
    const size_t count = mct_resolve(found, room, host, port, &cause);
    bool usable = false;
    for (size_t i = 0; i < count; i++) {
        if (is_known(routes, &found[i])) {
            usable = true;
            continue;
        }
        const mct_socket socket = open_port(&found[i]);
        if (socket == MCT_NO_SOCKET) {
            cause = mct_net_error();
            continue;
        }
        routes->addresses[routes->count] = found[i];
        routes->sockets[2 * routes->count] = socket;
        routes->sockets[2 * routes->count + 1] = MCT_NO_SOCKET;
        routes->count++;
        usable = true;
    }
    return usable ? NULL : cause;
}

static void renew_port(struct routes *routes, uint32_t route)
{
    const mct_socket renewed = open_port(&routes->addresses[route]);
    if (renewed != MCT_NO_SOCKET) {
        mct_close(routes->sockets[2 * route + 1]);
        routes->sockets[2 * route + 1] = routes->sockets[2 * route];
        routes->sockets[2 * route] = renewed;
    }
}

static void send_burst(struct routes *routes)
{
    for (uint32_t route = 0; route < routes->count; route++) {
        if ((routes->burst_routes >> route) & 1) {
            mct_send_burst(routes->sockets[2 * route], routes->burst, routes->burst_lengths,
                           routes->burst_count, &routes->offload);
        }
    }
    routes->burst_count = routes->burst_length = 0;
}

void mct_send_query(struct routes *routes, const struct mctiny_datagram *query)
{
    if (query->renew_ports || query->routes != routes->burst_routes ||
        routes->burst_count == MCT_BATCH_PACKETS) {
        send_burst(routes);
    }
    for (uint32_t route = 0; query->renew_ports && route < routes->count; route++) {
        renew_port(routes, route);
    }
    routes->burst_routes = query->routes;
    memcpy(routes->burst + routes->burst_length, query->bytes, query->length);
    routes->burst_length += query->length;
    routes->burst_lengths[routes->burst_count++] = query->length;
}

static bool holds_more(const struct routes *routes)
{
    return routes->receiver.taken < routes->receiver.length;
}

bool mct_next_arrival(struct arrival *arrival, struct routes *routes)
{
    for (uint32_t tried = 0; routes->arrived_taken == routes->arrived_count; tried++) {
        if (tried == 2 * routes->count) {
            return false;
        }
        routes->polled = (routes->polled + !holds_more(routes)) % (2 * routes->count);
        const mct_socket socket = routes->sockets[routes->polled];
        routes->arrived_taken = 0;
        routes->arrived_count = socket == MCT_NO_SOCKET
                                    ? 0
                                    : mct_receive_runs(socket, routes->arrived, &routes->receiver);
    }
    const struct mct_packet *packet = &routes->arrived[routes->arrived_taken++];
    *arrival = (struct arrival){routes->polled / 2, packet->length, packet->bytes};
    return true;
}

void mct_await_arrival(struct routes *routes, uint64_t until_us)
{
    send_burst(routes);
    const uint64_t now = mct_steady_us();
    if (until_us > now && routes->arrived_taken == routes->arrived_count && !holds_more(routes)) {
        mct_wait_readable(routes->sockets, 2 * routes->count,
                          until_us - now < LONGEST_WAIT_US ? until_us - now : LONGEST_WAIT_US);
    }
}
