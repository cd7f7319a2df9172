#include "client/routes.h"

#include <string.h>

#include "platform/command.h"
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

/* Returns why the destination is of no use, or NULL. */
static const char *add_destination(struct routes *routes, const struct destination *destination,
                                   size_t room)
{
    struct mct_address found[MCTINY_MAX_ROUTES];
    const char *cause = NULL;
    const size_t count = mct_resolve(found, room, destination->host, destination->port, &cause);
    bool usable = false;
    for (size_t i = 0; i < count; i++) {
        if (is_known(routes, &found[i])) {
            usable = true;
            continue;
        }
        const mct_socket socket = mct_udp_connect(&found[i]);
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

bool mct_open_routes(struct routes *routes, const struct settings *settings)
{
    memset(routes, 0, sizeof *routes);
    struct mct_text description = TEXT_IN(routes->description);
    for (uint32_t i = 0; i < settings->destination_count; i++) {
        const struct destination *destination = &settings->destinations[i];
        const uint32_t still_to_come = settings->destination_count - i - 1;
        const char *cause =
            add_destination(routes, destination, MCTINY_MAX_ROUTES - routes->count - still_to_come);
        if (cause) {
            mct_fail("%s: cannot use this address: %s", destination->host, cause);
            continue;
        }
        const bool bare_ipv6 = strchr(destination->host, ':') && destination->host[0] != '[';
        mct_append(&description, bare_ipv6 ? "%s[%s]:%u" : "%s%s:%u",
                   description.length > 0 ? ", " : "", destination->host, destination->port);
    }
    return routes->count > 0;
}

static void renew_port(struct routes *routes, uint32_t route)
{
    const mct_socket renewed = mct_udp_connect(&routes->addresses[route]);
    if (renewed != MCT_NO_SOCKET) {
        mct_close(routes->sockets[2 * route + 1]);
        routes->sockets[2 * route + 1] = routes->sockets[2 * route];
        routes->sockets[2 * route] = renewed;
    }
}

void mct_send_query(struct routes *routes, const struct mctiny_datagram *query)
{
    for (uint32_t route = 0; route < routes->count; route++) {
        if (query->renew_ports) {
            renew_port(routes, route);
        }
        /* A refusal of an earlier datagram is reported in place of sending this one: try twice. */
        const mct_socket socket = routes->sockets[2 * route];
        if ((query->routes >> route) & 1 &&
            mct_send(socket, query->bytes, query->length) == MCT_TRANSFER_FAILED) {
            mct_send(socket, query->bytes, query->length);
        }
    }
}

bool mct_next_arrival(struct arrival *arrival, struct routes *routes)
{
    for (uint32_t tried = 0; tried < 2 * routes->count; tried++) {
        const uint32_t index = routes->next_polled;
        const mct_socket socket = routes->sockets[index];
        routes->next_polled = (index + 1) % (2 * routes->count);
        const int length = socket == MCT_NO_SOCKET
                               ? 0
                               : mct_receive(socket, arrival->bytes, sizeof arrival->bytes);
        if (length > 0) {
            arrival->route = index / 2;
            arrival->length = (uint32_t)length;
            return true;
        }
    }
    return false;
}

void mct_await_arrival(const struct routes *routes, uint64_t until_us)
{
    const uint64_t now = mct_steady_us();
    if (until_us > now) {
        mct_wait_readable(routes->sockets, 2 * routes->count,
                          until_us - now < LONGEST_WAIT_US ? until_us - now : LONGEST_WAIT_US);
    }
}
