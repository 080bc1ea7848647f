#include "sm/changes.h"

#include "fabric/names.h"

static bool has_same_link(const struct fabric *fabric, fabric_port_id port,
                          const struct fabric *other)
{
    fabric_port_id near = fabric_counterpart(fabric, port, other);
    fabric_port_id far = fabric_counterpart(fabric, fabric->ports[port].peer, other);

    return near != FABRIC_NONE && far != FABRIC_NONE && other->ports[near].peer == far;
}

unsigned sm_log_changes(const struct fabric *before, const struct fabric *after,
                        const struct cs_log *log, struct cs_log_limit *limit, cs_time now)
{
    const struct {
        const struct fabric *has, *lacks;
        const char *verb;
        enum cs_log_level level;
    } directions[] = {{before, after, "lost", CS_LOG_WARNING},
                      {after, before, "found", CS_LOG_INFO}};
    unsigned count = 0;

    for (size_t i = 0; i < 2; i++) {
        const struct fabric *fabric = directions[i].has;

        FABRIC_EACH_PORT(port, fabric) {
            fabric_port_id peer = fabric->ports[port].peer;

            if (peer == FABRIC_NONE || peer < port ||
                has_same_link(fabric, port, directions[i].lacks))
                continue;
            count++;
            cs_log_limited(log, limit, now, directions[i].level, "link %s: %s to %s",
                           directions[i].verb, fabric_port_name(fabric, port).text,
                           fabric_port_name(fabric, peer).text);
        }
    }
    return count;
}
