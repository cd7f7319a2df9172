/* The few differences between Winsock and POSIX sockets, for this folder's own use. */
#ifndef MCT_SOCKETS_H
#define MCT_SOCKETS_H

#include "platform/net.h"

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>

#include <mswsock.h>
typedef SOCKET native_socket;
#else
#define __APPLE_USE_RFC_3542 /* NOLINT: asks macOS for IPV6_PKTINFO */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
typedef int native_socket;
#endif

static inline bool set_option(mct_socket socket, int level, int name, int value)
{
    return setsockopt((native_socket)socket, level, name, (const char *)&value, sizeof value) == 0;
}

static inline bool would_block(void)
{
#ifdef _WIN32
    return WSAGetLastError() == WSAEWOULDBLOCK;
#else
    return errno == EAGAIN || errno == EINTR;
#endif
}

/* At a wildcard address, the socket must report where each datagram was sent. */
bool mct_prepare_for_packets(mct_socket socket, int family, bool wildcard);

#endif
