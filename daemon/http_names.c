#include "daemon/http_names.h"

#include "cs/alloc.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void cut_port(char *host)
{
    char *colon = strrchr(host, ':');

    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';
}

static bool is_address(const char *name)
{
    struct in6_addr address;
    size_t length = strlen(name);

    if (name[0] != '[' || name[length - 1] != ']')
        return inet_pton(AF_INET, name, &address) == 1;

    char *inside = cs_format("%.*s", (int)length - 2, name + 1);
    bool is_valid = inet_pton(AF_INET6, inside, &address) == 1;
    free(inside);
    return is_valid;
}

static bool is_this_host(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";

    if (strcasecmp(name, "localhost") == 0)
        return true;
    if (gethostname(own, sizeof(own) - 1) != 0)
        return false;
    if (strcasecmp(name, own) == 0)
        return true;
    own[strcspn(own, ".")] = '\0';
    return strcasecmp(name, own) == 0;
}

bool daemon_is_own_name(const char *host, const struct cs_names *further)
{
    /* Every browser sends the header. */
    if (!host)
        return true;

    char *name = cs_strdup(host);
    cut_port(name);

    bool is_own = is_address(name) || is_this_host(name);
    for (size_t i = 0; i < further->count; i++)
        is_own |= strcasecmp(name, further->items[i]) == 0;
    free(name);
    return is_own;
}
