/* What Node cannot ask of its own TCP sockets. */
#include "binding/binding.h"

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)

#include <sys/socket.h>

OPERATION(tcp_reset_at_close, SHAPE_ANY)
{
    const struct linger linger = {.l_onoff = NUMBER(1) != 0};
    RESULTS(setsockopt((int)NUMBER(0), SOL_SOCKET, SO_LINGER, &linger, sizeof linger) == 0);
}

#endif
