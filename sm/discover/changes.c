#include "sm/discover/changes.h"

#include "cs/text.h"
#include "fabric/names.h"

#include <string.h>

struct comparison {
    const struct fabric *has, *lacks;
    const char *verb;
    enum cs_log_level level;
    const struct cs_log *log;
    struct sm_change_limits *limits;
    cs_time now;
};

bool sm_has_same_link(const struct fabric *fabric, fabric_port_id port, const struct fabric *other)
{
    fabric_port_id near = fabric_counterpart(fabric, port, other);
    fabric_port_id far = fabric_counterpart(fabric, fabric->ports[port].peer, other);

    return near != FABRIC_NONE && far != FABRIC_NONE && other->ports[near].peer == far;
}

static void log_switches(const struct comparison *comparison)
{
    const struct fabric *fabric = comparison->has;

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = &fabric->nodes[id];
        unsigned hosts = 0;

        if (!fabric_is_switch(node) ||
            fabric_find_node(comparison->lacks, node->info.guid) != FABRIC_NONE)
            continue;
        FABRIC_EACH_PORT_OF(port, node)
            hosts += fabric_host_on(fabric, port) != FABRIC_NONE;
        cs_log_limited(comparison->log, &comparison->limits->switches, comparison->now,
                       comparison->level, "switch %s: %s, with %u host%s", comparison->verb,
                       fabric_node_title(fabric, id).text, hosts, cs_plural(hosts));
    }
}

static unsigned log_links(const struct comparison *comparison, struct cs_log_limit *limit)
{
    const struct fabric *fabric = comparison->has;
    unsigned count = 0;

    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id peer = fabric->ports[port].peer;
        const struct fabric_port_info *info = &fabric->ports[port].info;

        if (peer == FABRIC_NONE || peer < port || sm_has_same_link(fabric, port, comparison->lacks))
            continue;
        count++;
        cs_log_limited(comparison->log, limit, comparison->now, comparison->level,
                       "link %s: %s to %s, %ux %s", comparison->verb,
                       fabric_port_name(fabric, port).text, fabric_port_name(fabric, peer).text,
                       info->width, fabric_speed_name(info->speed));
    }
    return count;
}

/* 'was' is the same node in the older model. */
static unsigned log_retrained(const struct comparison *found, const struct fabric_node *node,
                              const struct fabric_node *was)
{
    const struct fabric *fabric = found->has;
    unsigned count = 0;

    for (unsigned n = 1; n <= node->info.port_count && n <= was->info.port_count; n++) {
        fabric_port_id id = node->first_port + n;
        const struct fabric_port *port = &fabric->ports[id];
        const struct fabric_port_info *old = &found->lacks->ports[was->first_port + n].info;
        uint32_t rate = fabric_link_rate(&port->info);

        if (port->peer == FABRIC_NONE || port->peer < id || !rate || !fabric_link_rate(old) ||
            rate == fabric_link_rate(old) || !sm_has_same_link(fabric, id, found->lacks))
            continue;
        count++;
        cs_log_limited(found->log, &found->limits->others, found->now,
                       rate < fabric_link_rate(old) ? CS_LOG_WARNING : CS_LOG_INFO,
                       "link changed from %ux %s to %ux %s: %s to %s", old->width,
                       fabric_speed_name(old->speed), port->info.width,
                       fabric_speed_name(port->info.speed), fabric_port_name(fabric, id).text,
                       fabric_port_name(fabric, port->peer).text);
    }
    return count;
}

static unsigned log_nodes_that_stayed(const struct comparison *found)
{
    unsigned count = 0;

    FABRIC_EACH_NODE(id, found->has) {
        const struct fabric_node *node = &found->has->nodes[id];
        fabric_node_id old = fabric_find_node(found->lacks, node->info.guid);

        if (old == FABRIC_NONE)
            continue;

        const struct fabric_node *was = &found->lacks->nodes[old];
        count += log_retrained(found, node, was);
        if (node->description[0] && was->description[0] &&
            strcmp(node->description, was->description) != 0)
            cs_log_limited(found->log, &found->limits->others, found->now, CS_LOG_INFO,
                           "node renamed: \"%s\" (" FABRIC_GUID ") is now \"%s\"", was->description,
                           node->info.guid, node->description);
    }
    return count;
}

unsigned sm_log_changes(const struct fabric *before, const struct fabric *after,
                        const struct cs_log *log, struct sm_change_limits *limits, cs_time now)
{
    struct comparison lost = {before, after, "lost", CS_LOG_WARNING, log, limits, now};
    struct comparison found = {after, before, "found", CS_LOG_INFO, log, limits, now};

    log_switches(&lost);
    log_switches(&found);

    unsigned count = log_links(&lost, &limits->lost_links);
    count += log_links(&found, &limits->others);
    return count + log_nodes_that_stayed(&found);
}
