#include "fabric/traffic.h"

#include <string.h>

static bool sends_to_hosts(const struct fabric *fabric, fabric_port_id exit)
{
    const struct fabric_node *node = fabric_node_of(fabric, exit);
    uint8_t number = fabric_port(fabric, exit)->number;

    if (!fabric_is_switch(node) || node->table_stuck || fabric_may_route_itself(node))
        return true;
    if (!node->lft || !memchr(node->lft->exits, number, node->lft->top + (size_t)1))
        return false;
    FABRIC_EACH_PORT(host, fabric) {
        const struct fabric_port_settings *settings = &fabric_port(fabric, host)->info.settings;

        if (fabric_on_switch(fabric, host) || !fabric_is_end_port(fabric, host))
            continue;
        for (fabric_lid lid = settings->lid; lid < settings->lid + (1U << settings->lmc); lid++) {
            if (lid && fabric_lft_exit(node->lft, lid) == number)
                return true;
        }
    }
    return false;
}

/* A switch with no hosts keeps one link for its own LID, and sends its traps over that. */
static bool link_carries_hosts(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    if (peer == FABRIC_NONE || fabric_link_state(fabric, port) != FABRIC_ACTIVE)
        return false;
    if (fabric_port(fabric, port)->wanted.unrouted)
        return sends_to_hosts(fabric, port) || sends_to_hosts(fabric, peer);
    return sends_to_hosts(fabric, port) && sends_to_hosts(fabric, peer);
}

bool fabric_carries_hosts(const struct fabric *fabric, fabric_port_id target)
{
    if (fabric_port(fabric, target)->number)
        return link_carries_hosts(fabric, target);
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, target)) {
        if (link_carries_hosts(fabric, port))
            return true;
    }
    return false;
}
