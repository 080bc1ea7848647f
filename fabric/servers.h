/* fabric/servers.h - servers and their rails. A server is the adapters whose labels or descriptions
 * begin with one host name, such as "gpu017 mlx5_0" and "gpu017 mlx5_1". A rail is the adapter that
 * has the same place in every server. */
#ifndef FM_FABRIC_SERVERS_H
#define FM_FABRIC_SERVERS_H

#include "cs/text.h"
#include "fabric/fabric.h"

enum {
    FABRIC_MOST_RAILS = 32
};

struct fabric_servers {
    uint32_t count, rails;
    uint64_t *guids; /* of their ports, server by server and then by rail; 0 where there is none */

    /* The indexes of the names that fit no port, or more than a server may have. */
    uint32_t *unknown;
    uint32_t unknown_count;
};

/* In the names' order, each server once. Letter case and a domain are ignored. A port's GUID, with
 * 0x, names a server of that one port. */
struct fabric_servers fabric_servers_find(const struct fabric *fabric,
                                          const struct cs_host_name *names, size_t count);
void fabric_servers_free(struct fabric_servers *servers);

#endif
