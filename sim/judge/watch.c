#include "sim/judge/watch.h"

#include "cs/alloc.h"
#include "sim/model/adaptive.h"
#include "sim/model/forward.h"

#include <stdlib.h>

/* Where data for 'lid' gets to from the switch, over Active links, whatever its lane or P_Key. */
static enum sim_drop follow(struct sim *sim, fabric_node_id node, uint16_t lid)
{
    struct sim_flow flow = {.dlid = lid, .management = true};
    struct sim_trail trail;
    enum sim_drop drop =
        sim_forward(sim, &flow, fabric_node(sim->fabric, node)->first_port, &trail);

    for (unsigned i = 0; i < trail.length && !drop; i++) {
        if (sim_state(sim, trail.hops[i].out) != FABRIC_ACTIVE)
            drop = SIM_DROP_NOT_ACTIVE;
    }
    return !drop && sim_on_switch(sim, trail.end) ? SIM_DROP_WRONG_PORT : drop;
}

/* Whether some host's packets for 'lid' come to this switch. The route through it has worked, so
 * the switches that forward to it form a tree. */
static bool carries_traffic(const struct sim *sim, fabric_node_id node, uint16_t lid,
                            fabric_node_id written)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(sim->fabric, node)) {
        fabric_port_id peer = sim_peer(sim, port);
        fabric_port_id out;

        if (peer == FABRIC_NONE || sim_state(sim, peer) != FABRIC_ACTIVE)
            continue;
        if (!sim_on_switch(sim, peer)) {
            if (!sim_owns_lid(sim, peer, lid))
                return true;
        } else if (fabric_port(sim->fabric, peer)->node != written &&
                   !sim_forward_exit(sim, lid, sim_end_port(sim, peer), &out) && out == peer &&
                   carries_traffic(sim, fabric_port(sim->fabric, peer)->node, lid, written)) {
            return true;
        }
    }
    return false;
}

void sim_watch_begin(struct sim *sim, struct sim_watch *watch, fabric_node_id node, unsigned first,
                     unsigned last, const uint8_t *exits)
{
    *watch = (struct sim_watch){.node = node};
    for (unsigned lid = first; sim->options.watch && lid <= last; lid++) {
        bool unchanged = exits && exits[lid - first] == sim_exit_in_force(sim, node, lid);

        if (unchanged || follow(sim, node, (uint16_t)lid))
            continue;
        watch->lids = cs_grow(watch->lids, &watch->capacity, watch->count + 1, sizeof(uint16_t));
        watch->lids[watch->count++] = (uint16_t)lid;
    }
}

void sim_watch_end(struct sim *sim, struct sim_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        uint16_t lid = watch->lids[i];
        enum sim_drop drop = follow(sim, watch->node, lid);

        if (drop && carries_traffic(sim, watch->node, lid, watch->node))
            SIM_BROKE(sim, drop == SIM_DROP_LOOP ? SIM_RULE_ROUTE_LOOPED : SIM_RULE_ROUTE_BROKEN,
                      fabric_node(sim->fabric, watch->node)->first_port,
                      "after a write here, packets for LID %u that used to arrive are dropped (%s)",
                      lid, sim_drop_name(drop));
    }
    free(watch->lids);
}

/* A subnet manager is not held to account here for junk that it has yet to overwrite. */
static bool copies_to_switch(struct sim *sim, uint16_t mlid, fabric_port_id out)
{
    const struct fabric_port *port = fabric_port(sim->fabric, out);

    return port->peer != FABRIC_NONE && sim_on_switch(sim, port->peer) &&
           sim_state(sim, out) == FABRIC_ACTIVE && !sim->nodes[port->node].stale_groups &&
           sim_mft_forwards(sim, port->node, mlid, port->number);
}

/* Whether a copy that leaves by 'start' comes to leave by it again. */
static bool comes_round(struct sim *sim, uint16_t mlid, fabric_port_id start)
{
    struct cs_map queued = {0};
    fabric_port_id *queue = NULL;
    size_t count = 0;
    size_t capacity = 0;

    for (size_t done = 0; done <= count && cs_map_get(&queued, start) == CS_MAP_NONE; done++) {
        fabric_port_id in = sim_peer(sim, done ? queue[done - 1] : start);

        FABRIC_EACH_PORT_OF(out, fabric_node_of(sim->fabric, in)) {
            if (out == in || !copies_to_switch(sim, mlid, out) ||
                cs_map_get(&queued, out) != CS_MAP_NONE)
                continue;
            cs_map_put(&queued, out, 1);
            queue = cs_grow(queue, &capacity, count + 1, sizeof(*queue));
            queue[count++] = out;
        }
    }

    bool loops = cs_map_get(&queued, start) != CS_MAP_NONE;
    cs_map_clear(&queued);
    free(queue);
    return loops;
}

void sim_watch_branch(struct sim *sim, fabric_node_id node, uint16_t mlid, unsigned number)
{
    fabric_port_id out = fabric_port_at(sim->fabric, node, number);

    if (out != FABRIC_NONE && copies_to_switch(sim, mlid, out) && comes_round(sim, mlid, out))
        SIM_BROKE(sim, SIM_RULE_MULTICAST_LOOPED, out,
                  "after a write here, packets for MLID 0x%04x go round in a circle", mlid);
}
