#include "config/listen.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static bool parse_host(char *host, uint16_t port, union config_address *address)
{
    size_t length = strlen(host);

    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return strcasecmp(host, "localhost") == 0 ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

bool config_parse_listen(const char *text, union config_address *address, struct cs_error *error)
{
    char *host = cs_format("%s%s", strchr(text, ':') ? "" : "localhost:", text);
    char *colon = strrchr(host, ':');
    uint64_t port;

    *colon = '\0';
    memset(address, 0, sizeof(*address));

    bool good = cs_parse_number(colon + 1, &port) && port <= UINT16_MAX &&
                parse_host(host, (uint16_t)port, address);
    free(host);
    return good || cs_fail(error,
                           "\"%s\" is no address to listen on; give a port for this host alone, "
                           "such as 9683, or an IP address with it, such as 0.0.0.0:9683 or "
                           "[::]:9683",
                           text);
}
