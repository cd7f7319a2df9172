#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "platform/sockets.h"

/* The system may grant less: on Linux, net.core.rmem_max. */
enum { BUFFER_BYTES = 4 << 20, MIN_BUFFER_BYTES = 256 << 10, BACKLOG = 16 };

static const struct sockaddr *native_address(const struct mct_address *address)
{
    return (const struct sockaddr *)address->bytes;
}

static int family_of(const struct mct_address *address)
{
    return native_address(address)->sa_family;
}

/* 010 is eight to some systems, and ten to others and to people. */
static bool has_ambiguous_number(const char *host)
{
    if (host[strspn(host, "0123456789.")] != '\0') {
        return false;
    }
    for (const char *part = host; *part != '\0'; part += strspn(part, ".")) {
        char *end = NULL;
        if (strtoul(part, &end, 10) > 7 && part[0] == '0') {
            return true;
        }
        part = end;
    }
    return false;
}

/* Spares a plain address the resolver, whose code would stay in a tiny server's memory. */
static bool read_plain_address(struct mct_address *address, const char *text, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    *address = (struct mct_address){0};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1) {
        memcpy(address->bytes, &ipv4, address->length = sizeof ipv4);
    } else if (inet_pton(AF_INET6, text, &ipv6.sin6_addr) == 1) {
        memcpy(address->bytes, &ipv6, address->length = sizeof ipv6);
    }
    return address->length > 0;
}

size_t mct_resolve(struct mct_address *addresses, size_t capacity, const char *host, uint16_t port,
                   const char **cause)
{
    char name[256];
    char service[8];
    const size_t length = strlen(host);
    const int brackets = length > 2 && host[0] == '[' && host[length - 1] == ']';
    if (length == 0 || length >= sizeof name) {
        *cause = "it is not a name or an address";
        return 0;
    }
    if (has_ambiguous_number(host)) {
        *cause = "systems disagree on a number with a leading zero: leave it out";
        return 0;
    }
    snprintf(name, sizeof name, "%.*s", (int)length - 2 * brackets, host + brackets);
    snprintf(service, sizeof service, "%u", port);

    if (capacity > 0 && read_plain_address(addresses, name, port)) {
        return 1;
    }
    const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    const int result = getaddrinfo(name, service, &hints, &list);
    if (result != 0) {
        *cause = gai_strerror(result);
        return 0;
    }
    size_t count = 0;
    for (const struct addrinfo *found = list; found && count < capacity; found = found->ai_next) {
        if (found->ai_addrlen <= sizeof addresses->bytes) {
            addresses[count] = (struct mct_address){.length = (uint32_t)found->ai_addrlen};
            memcpy(addresses[count++].bytes, found->ai_addr, found->ai_addrlen);
        }
    }
    freeaddrinfo(list);
    *cause = "it has no IP address";
    return count;
}

struct mct_address_text mct_describe_address(const struct mct_address *address)
{
    struct mct_address_text text = {.host = "?"};
    const uint8_t *port = address->bytes + offsetof(struct sockaddr_in, sin_port);
    text.port = (uint16_t)(port[0] << 8 | port[1]);
    const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address->bytes;
    const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address->bytes;
    if (family_of(address) == AF_INET) {
        inet_ntop(AF_INET, &ipv4->sin_addr, text.host, sizeof text.host);
    } else if (ipv6->sin6_scope_id == 0) {
        inet_ntop(AF_INET6, &ipv6->sin6_addr, text.host, sizeof text.host);
    } else {
        getnameinfo(native_address(address), (socklen_t)address->length, text.host,
                    sizeof text.host, NULL, 0, NI_NUMERICHOST);
    }
    snprintf(text.endpoint, sizeof text.endpoint,
             family_of(address) == AF_INET6 ? "[%s]:%u" : "%s:%u", text.host, text.port);
    return text;
}

const char *mct_net_error(void)
{
#ifdef _WIN32
    static char text[256];
    const int number = WSAGetLastError();
    snprintf(text, sizeof text, "Winsock error %d", number);
    FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, (DWORD)number, 0, text, sizeof text, NULL);
    return text;
#else
    return strerror(errno);
#endif
}

/* Keeps the cause of an earlier failure for mct_net_error(). */
void mct_close(mct_socket socket)
{
    if (socket == MCT_NO_SOCKET) {
        return;
    }
#ifdef _WIN32
    const int cause = WSAGetLastError();
    closesocket((native_socket)socket);
    WSASetLastError(cause);
#else
    const int cause = errno;
    close((native_socket)socket);
    errno = cause;
#endif
}

static mct_socket keep_if(bool good, mct_socket socket)
{
    if (!good) {
        mct_close(socket);
    }
    return good ? socket : MCT_NO_SOCKET;
}

/* A child process must not inherit the socket, and keep its port after we have closed it. */
static mct_socket without_blocking(native_socket socket)
{
    if ((mct_socket)socket == MCT_NO_SOCKET) {
        return MCT_NO_SOCKET;
    }
#ifdef _WIN32
    SetHandleInformation((HANDLE)socket, HANDLE_FLAG_INHERIT, 0); /* NOLINT: no address */
    return keep_if(ioctlsocket(socket, FIONBIO, &(u_long){1}) == 0, (mct_socket)socket);
#else
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return keep_if(fcntl(socket, F_SETFL, O_NONBLOCK) == 0, socket);
#endif
}

static void enlarge_buffer(mct_socket socket, int which)
{
    int bytes = BUFFER_BYTES;
    while (bytes >= MIN_BUFFER_BYTES && !set_option(socket, SOL_SOCKET, which, bytes)) {
        bytes /= 2;
    }
}

static mct_socket open_socket(const struct mct_address *address, int type)
{
    const mct_socket opened = without_blocking(socket(family_of(address), type, 0));
    if (opened != MCT_NO_SOCKET && family_of(address) == AF_INET6) {
        set_option(opened, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (opened != MCT_NO_SOCKET && type == SOCK_DGRAM) {
        enlarge_buffer(opened, SO_RCVBUF);
        enlarge_buffer(opened, SO_SNDBUF);
    }
    return opened;
}

static bool bind_socket(mct_socket socket, struct mct_address *address)
{
    socklen_t length = (socklen_t)address->length;
    return bind((native_socket)socket, native_address(address), length) == 0 &&
           getsockname((native_socket)socket, (struct sockaddr *)address->bytes, &length) == 0;
}

static bool is_wildcard(const struct mct_address *address)
{
    if (family_of(address) == AF_INET6) {
        return IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)address->bytes)->sin6_addr);
    }
    return ((const struct sockaddr_in *)address->bytes)->sin_addr.s_addr == 0;
}

static bool bind_udp(mct_socket socket, struct mct_address *address)
{
    return mct_prepare_for_packets(socket, family_of(address), is_wildcard(address)) &&
           bind_socket(socket, address);
}

static bool share_port(mct_socket socket)
{
#ifdef _WIN32
    return set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#else
    return set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
#endif
}

mct_socket mct_udp_listen(struct mct_address *address, bool shared)
{
    const mct_socket socket = open_socket(address, SOCK_DGRAM);
    return keep_if(socket != MCT_NO_SOCKET && (!shared || share_port(socket)) &&
                       bind_udp(socket, address),
                   socket);
}

mct_socket mct_udp_listen_beside(mct_socket first, const struct mct_address *address)
{
#ifdef __linux__
    /* `first` was bound without this option, so a second server on the port is still refused. */
    struct mct_address same = *address;
    const mct_socket socket = share_port(first) ? mct_udp_listen(&same, true) : MCT_NO_SOCKET;
    if (socket != MCT_NO_SOCKET) {
        return socket;
    }
#else
    (void)address;
#endif
    return first;
}

mct_socket mct_udp_connect(const struct mct_address *address)
{
    const mct_socket socket = open_socket(address, SOCK_DGRAM);
    return keep_if(socket != MCT_NO_SOCKET &&
                       connect((native_socket)socket, native_address(address),
                               (socklen_t)address->length) == 0,
                   socket);
}

mct_socket mct_tcp_listen(struct mct_address *address)
{
    const mct_socket socket = open_socket(address, SOCK_STREAM);
    if (socket == MCT_NO_SOCKET) {
        return MCT_NO_SOCKET;
    }
#ifndef _WIN32 /* There the option would let another process take the port. */
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
#endif
    return keep_if(bind_socket(socket, address) && listen((native_socket)socket, BACKLOG) == 0,
                   socket);
}

mct_socket mct_tcp_accept(mct_socket listener)
{
    const mct_socket accepted = without_blocking(accept((native_socket)listener, NULL, NULL));
    if (accepted != MCT_NO_SOCKET) {
        enlarge_buffer(accepted, SO_SNDBUF);
    }
    return accepted;
}

#ifndef __linux__
static void select_readable(const mct_socket *sockets, size_t count, uint64_t timeout_us)
{
    fd_set waited;
    mct_socket highest = MCT_NO_SOCKET;
    FD_ZERO(&waited);
    for (size_t i = 0; i < count; i++) {
        if (sockets[i] != MCT_NO_SOCKET) {
            FD_SET((native_socket)sockets[i], &waited);
            highest = sockets[i] > highest ? sockets[i] : highest;
        }
    }
    struct timeval timeout = {(long)(timeout_us / 1000000), (int)(timeout_us % 1000000)};
    select((int)highest + 1, &waited, NULL, NULL, &timeout);
}
#endif

/* Pacing needs waits shorter than poll()'s millisecond, but select() has a highest descriptor. */
void mct_wait_readable(const mct_socket *sockets, size_t count, uint64_t timeout_us)
{
#ifdef _WIN32
    select_readable(sockets, count, timeout_us);
#else
    struct pollfd waited[MCT_MAX_WAITED];
    mct_socket highest = MCT_NO_SOCKET;
    for (size_t i = 0; i < count; i++) {
        waited[i] = (struct pollfd){.fd = (int)sockets[i], .events = POLLIN};
        highest = sockets[i] > highest ? sockets[i] : highest;
    }
#ifdef __linux__
    const struct timespec timeout = {(long)(timeout_us / 1000000),
                                     (long)(timeout_us % 1000000 * 1000)};
    ppoll(waited, count, &timeout, NULL);
#else
    if (highest < FD_SETSIZE) {
        select_readable(sockets, count, timeout_us);
    } else {
        poll(waited, (nfds_t)count, (int)((timeout_us + 999) / 1000));
    }
#endif
#endif
}

static int transferred(long length)
{
    if (length >= 0) {
        return (int)length;
    }
    return would_block() ? MCT_WOULD_BLOCK : MCT_TRANSFER_FAILED;
}

int mct_send(mct_socket socket, const void *bytes, size_t length)
{
    return transferred(send((native_socket)socket, bytes, (int)length, 0));
}

int mct_receive(mct_socket socket, void *bytes, size_t capacity)
{
    return transferred(recv((native_socket)socket, bytes, (int)capacity, 0));
}
