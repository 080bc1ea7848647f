#include "sim/judge/watch.h"

#include "cs/alloc.h"
#include "sim/model/forward.h"
#include "sim/model/tables.h"

#include <stdlib.h>

/* Where data for 'lid' gets to from the switch, over Active links, whatever its lane or P_Key. */
static enum sim_drop follow(struct sim *sim, fabric_node_id node, uint16_t lid)
{
    struct sim_flow flow = {.dlid = lid, .management = true};
    struct sim_trail trail;
    enum sim_drop drop = sim_forward(sim, &flow, sim->fabric->nodes[node].first_port, &trail);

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
    FABRIC_EACH_PORT_OF(port, &sim->fabric->nodes[node]) {
        fabric_port_id peer = sim_peer(sim, port);
        fabric_port_id out;

        if (peer == FABRIC_NONE || sim_state(sim, peer) != FABRIC_ACTIVE)
            continue;
        if (!sim_on_switch(sim, peer)) {
            if (!sim_owns_lid(sim, peer, lid))
                return true;
        } else if (sim->fabric->ports[peer].node != written &&
                   !sim_forward_exit(sim, lid, sim_end_port(sim, peer), &out) && out == peer &&
                   carries_traffic(sim, sim->fabric->ports[peer].node, lid, written)) {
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
        bool unchanged = exits && exits[lid - first] == sim_lft_entry(sim, node, lid);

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
                      sim->fabric->nodes[watch->node].first_port,
                      "after a write here, packets for LID %u that used to arrive are dropped (%s)",
                      lid, sim_drop_name(drop));
    }
    free(watch->lids);
}
