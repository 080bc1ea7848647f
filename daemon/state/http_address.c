#include "daemon/state/state.h"

#include "cs/alloc.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *port_of(const char *address)
{
    return strrchr(address, ':') + 1;
}

/* libevent's own parser refuses port 0. */
int daemon_http_bind(const char *address)
{
    static const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                          .ai_socktype = SOCK_STREAM};
    static const int on = 1;
    const char *colon = port_of(address) - 1;
    int brackets = address[0] == '[';
    char *host = cs_format("%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo *parsed;
    int failure = getaddrinfo(host, port_of(address), &hints, &parsed);

    free(host);
    errno = EINVAL;
    if (failure)
        return -1;

    int bound = socket(parsed->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool good = bound >= 0 && setsockopt(bound, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
                bind(bound, parsed->ai_addr, parsed->ai_addrlen) == 0;
    int cause = errno;

    if (!good && bound >= 0)
        close(bound);
    freeaddrinfo(parsed);
    errno = cause;
    return good ? bound : -1;
}

bool daemon_http_can_move(const char *from, const char *to, struct cs_error *error)
{
    if (!*to || strcmp(from, to) == 0)
        return true;

    int trial = daemon_http_bind(to);
    if (trial >= 0) {
        close(trial);
        return true;
    }

    /* Our own listener holds the port, as in a move from loopback to every address. */
    if (errno == EADDRINUSE && *from && strcmp(port_of(from), port_of(to)) == 0)
        return true;
    return cs_fail(error, "Http/Listen: cannot listen on %s: %s", to, strerror(errno));
}
