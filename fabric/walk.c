#include "fabric/walk.h"

#include "cs/alloc.h"

#include <string.h>

/* What a switch's built-in port takes if it reports nothing. */
enum {
    LEAST_MTU = 256
};

fabric_port_id fabric_upstream_of(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric_node_of(fabric, port)->via;
    return port == fabric->local_port ? FABRIC_NONE : fabric_peer(fabric, port);
}

static bool route_out_of(const struct fabric *fabric, fabric_port_id last_exit,
                         struct fabric_route *route)
{
    uint8_t backwards[FABRIC_MAX_HOPS];
    unsigned hops = 0;

    for (fabric_port_id port = last_exit; port != FABRIC_NONE;
         port = fabric_upstream_of(fabric, port)) {
        if (hops == FABRIC_MAX_HOPS)
            return false;
        backwards[hops++] = fabric_port(fabric, port)->number;
    }
    *route = (struct fabric_route){.hops = (uint8_t)hops};
    for (unsigned hop = 1; hop <= hops; hop++)
        route->exits[hop] = backwards[hops - hop];
    return true;
}

bool fabric_route_to(const struct fabric *fabric, fabric_port_id port, struct fabric_route *route)
{
    return route_out_of(fabric, fabric_upstream_of(fabric, port), route);
}

bool fabric_route_beyond(const struct fabric *fabric, fabric_port_id port,
                         struct fabric_route *route)
{
    return route_out_of(fabric, port, route);
}

static void pass_through(const struct fabric *fabric, fabric_port_id port,
                         struct fabric_trace *trace)
{
    const struct fabric_port_info *info = &fabric_port(fabric, port)->info;
    bool has_cable = fabric_peer(fabric, port) != FABRIC_NONE || fabric_port(fabric, port)->unseen;
    uint16_t mtu = has_cable ? info->settings.mtu : info->mtu_capacity;
    uint32_t rate = has_cable ? fabric_link_rate(info) : 0;

    trace->mtu = CS_MIN(trace->mtu, CS_MAX(mtu, LEAST_MTU));
    if (rate && (!trace->rate || rate < trace->rate))
        trace->rate = rate;
}

static enum fabric_trace_end follow(const struct fabric *fabric, fabric_port_id from, fabric_lid to,
                                    struct fabric_trace *trace)
{
    fabric_port_id target = fabric_find_lid(fabric, to);

    for (trace->reached = from; trace->reached != target;) {
        const struct fabric_node *node = fabric_node_of(fabric, trace->reached);
        fabric_port_id out = trace->reached;

        if (fabric_is_opaque(node) && fabric->has_unseen_switches)
            return FABRIC_UNSEEN;
        if (fabric_is_switch(node)) {
            if (!node->lft ||
                (to <= node->lft->top && !node->lft->confirmed[to / FABRIC_LFT_BLOCK]))
                return FABRIC_NO_TABLE;
            out = fabric_port_at(fabric, fabric_port(fabric, out)->node,
                                 fabric_lft_exit(node->lft, to));
            if (out == FABRIC_NONE)
                return FABRIC_NO_ENTRY;
            if (out == node->first_port) {
                trace->reached = out;
                return out == target ? FABRIC_DELIVERED : FABRIC_WRONG_PORT;
            }
        } else if (trace->hops) {
            return FABRIC_WRONG_PORT;
        }
        if (fabric_peer(fabric, out) == FABRIC_NONE && fabric_port(fabric, out)->unseen) {
            pass_through(fabric, out, trace);
            return FABRIC_UNSEEN;
        }
        if (fabric_peer(fabric, out) == FABRIC_NONE)
            return FABRIC_DEAD_END;
        if (trace->hops == FABRIC_MAX_TRACE)
            return FABRIC_LOOP;
        trace->exits[trace->hops++] = out;
        trace->reached = fabric_peer(fabric, out);
        pass_through(fabric, out, trace);
    }
    return FABRIC_DELIVERED;
}

bool fabric_trace(const struct fabric *fabric, fabric_port_id from, fabric_lid to,
                  struct fabric_trace *trace)
{
    trace->hops = 0;
    trace->mtu = UINT16_MAX;
    trace->rate = 0;
    trace->end = follow(fabric, from, to, trace);
    pass_through(fabric, from, trace);
    pass_through(fabric, trace->reached, trace);
    return trace->end == FABRIC_DELIVERED;
}

bool fabric_trace_on_trust(const struct fabric *fabric, fabric_port_id from, fabric_lid to,
                           struct fabric_trace *trace)
{
    return fabric_trace(fabric, from, to, trace) || trace->end == FABRIC_UNSEEN;
}

/* Where the packet leaves the node that it has come to, or FABRIC_NONE. */
static fabric_port_id prefetch_exit(const struct fabric *fabric, struct fabric_packet packet)
{
    const struct fabric_port *port = fabric_port(fabric, packet.at);
    const struct fabric_lft *lft = fabric_node(fabric, port->node)->lft;

    if (!lft || packet.to > lft->top)
        return FABRIC_NONE;
    __builtin_prefetch(&lft->confirmed[packet.to / FABRIC_LFT_BLOCK]);

    fabric_port_id exit = fabric_port_at(fabric, port->node, lft->exits[packet.to]);
    if (exit != FABRIC_NONE)
        fabric_prefetch_port(fabric, exit);
    return exit;
}

/* Takes the packets over the cables at their ports. Returns how many have come to a switch. */
static size_t prefetch_hop(const struct fabric *fabric, struct fabric_packet *packets, size_t count)
{
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        const struct fabric_port *port =
            packets[i].at == FABRIC_NONE ? NULL : fabric_port(fabric, packets[i].at);

        if (!port || port->peer == FABRIC_NONE || !port->faces_switch)
            continue;
        __builtin_prefetch(fabric_port(fabric, port->peer));
        packets[left++] = (struct fabric_packet){port->peer, packets[i].to};
    }
    return left;
}

void fabric_prefetch_traces(const struct fabric *fabric, struct fabric_packet *packets,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        fabric_prefetch_port(fabric, packets[i].at);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(fabric_node_of(fabric, packets[i].at));
        __builtin_prefetch(&fabric_node_of(fabric, packets[i].at)->silent);
    }
    for (unsigned hop = 0; hop < FABRIC_MAX_TRACE && count; hop++) {
        count = prefetch_hop(fabric, packets, count);
        for (size_t i = 0; i < count; i++) {
            const struct fabric_lft *lft = fabric_node_of(fabric, packets[i].at)->lft;

            if (lft) {
                __builtin_prefetch(lft);
                __builtin_prefetch(lft->exits + packets[i].to);
            }
        }
        for (size_t i = 0; i < count; i++)
            packets[i].at = prefetch_exit(fabric, packets[i]);
    }
}

fabric_node_id fabric_trace_find_adaptive(const struct fabric *fabric,
                                          const struct fabric_trace *trace)
{
    for (unsigned hop = 0; hop < trace->hops + (trace->end != FABRIC_DELIVERED); hop++) {
        fabric_port_id port = hop < trace->hops ? trace->exits[hop] : trace->reached;

        if (fabric_may_route_itself(fabric_node_of(fabric, port)))
            return fabric_port(fabric, port)->node;
    }
    return FABRIC_NONE;
}

const char *fabric_trace_end_name(enum fabric_trace_end end)
{
    static const char *const names[] = {
        [FABRIC_DELIVERED] = "delivered",
        [FABRIC_NO_TABLE] = "the switch's table is not known",
        [FABRIC_UNSEEN] = "the route goes on through a switch that does not answer",
        [FABRIC_NO_ENTRY] = "the switch has no entry for the LID",
        [FABRIC_DEAD_END] = "the exit port has no link",
        [FABRIC_WRONG_PORT] = "the route ends at a port that does not own the LID",
        [FABRIC_LOOP] = "the route loops",
    };

    return names[end];
}

static bool sends_to_hosts(const struct fabric *fabric, fabric_port_id exit)
{
    const struct fabric_node *node = fabric_node_of(fabric, exit);
    uint8_t number = fabric_port(fabric, exit)->number;

    if (!fabric_is_switch(node) || node->lft_stuck || fabric_may_route_itself(node))
        return true;
    if (!node->lft || !memchr(node->lft->exits, number, node->lft->top + (size_t)1))
        return false;
    FABRIC_EACH_PORT(host, fabric) {
        const struct fabric_port_settings *settings = &fabric_port(fabric, host)->info.settings;

        if (fabric_on_switch(fabric, host) || !fabric_is_end_port(fabric, host))
            continue;
        for (fabric_lid lid = settings->lid; lid < settings->lid + (1U << settings->lmc); lid++) {
            if (lid && fabric_lft_exit(node->lft, lid) == number &&
                !fabric_is_built_in(fabric_node_of(fabric, host)))
                return true;
        }
    }
    return false;
}

/* A switch with no hosts keeps one link for its own LID and its built-in nodes', and sends its
 * traps over that. */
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
