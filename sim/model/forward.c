#include "sim/model/forward.h"

#include "sim/model/adaptive.h"

bool sim_owns_lid(const struct sim *sim, fabric_port_id end_port, uint16_t lid)
{
    return sim_is_unicast(lid) && (lid ^ sim_lid(sim, end_port)) < sim_lid_count(sim, end_port);
}

bool sim_carries_data(const struct sim *sim, fabric_port_id end_port)
{
    return sim_state(sim, end_port) == FABRIC_ACTIVE || sim_is_base_port0(sim, end_port);
}

enum sim_drop sim_forward_exit(const struct sim *sim, uint16_t dlid, fabric_port_id in,
                               fabric_port_id *out)
{
    fabric_node_id node = fabric_port(sim->fabric, in)->node;
    const struct fabric_node *model = fabric_node(sim->fabric, node);
    const uint8_t *info = sim->nodes[node].switch_info;

    if (!sim_is_unicast(dlid))
        return SIM_DROP_NO_ROUTE;
    if (dlid > ib_get(info, IB_SWITCH_LFT_TOP) || dlid >= ib_get(info, IB_SWITCH_LFT_CAP))
        return SIM_DROP_ABOVE_TOP;

    uint8_t exit = sim_exit_in_force(sim, node, dlid);
    if (exit > model->info.port_count)
        return SIM_DROP_NO_ROUTE;
    *out = model->first_port + exit;
    return exit && *out == in ? SIM_DROP_LOOP : SIM_DELIVERED;
}

static bool can_talk(uint16_t sent, uint16_t held)
{
    return held && ((sent | held) & FABRIC_PKEY_FULL);
}

static bool passes_filters(struct sim *sim, uint16_t pkey, fabric_port_id out, fabric_port_id in)
{
    if (sim_get(sim, out, IB_PORT_ENFORCE_OUT) && !can_talk(pkey, sim_pkey_held(sim, out, pkey)))
        return false;
    if (!sim_get(sim, in, IB_PORT_ENFORCE_IN))
        return true;

    /* Inbound, the table says what the sender may claim to be. */
    uint16_t held = sim_pkey_held(sim, in, pkey);
    return held && !(pkey & ~held & FABRIC_PKEY_FULL);
}

enum sim_drop sim_forward_cross(struct sim *sim, const struct sim_flow *flow, fabric_port_id in,
                                struct sim_hop *hop)
{
    fabric_port_id out = hop->out;
    fabric_port_id peer = sim_peer(sim, out);

    hop->vl = SIM_MANAGEMENT_VL;
    if (peer == FABRIC_NONE || sim_state(sim, out) < FABRIC_INIT)
        return SIM_DROP_LINK_DOWN;
    if (flow->management)
        return SIM_DELIVERED;
    if (sim_state(sim, out) != FABRIC_ACTIVE || sim_state(sim, peer) < FABRIC_ARMED)
        return SIM_DROP_NOT_ACTIVE;

    enum sim_drop drop = sim->family->take_lane(sim, flow, in, hop);
    if (drop)
        return drop;
    if (flow->pkey && !passes_filters(sim, flow->pkey, out, peer))
        return SIM_DROP_PKEY_FILTERED;
    return SIM_DELIVERED;
}

/* Whether the node at the end of the trail keeps the packet. */
static enum sim_drop arrive(struct sim *sim, const struct sim_flow *flow,
                            const struct sim_trail *trail)
{
    fabric_port_id port = sim_end_port(sim, trail->end);

    if (!sim_owns_lid(sim, port, flow->dlid))
        return SIM_DROP_WRONG_PORT;
    if (flow->management)
        return SIM_DELIVERED;
    if (sim_state(sim, port) < FABRIC_ARMED && !sim_is_base_port0(sim, port))
        return SIM_DROP_NOT_ACTIVE;
    if (flow->pkey && !can_talk(flow->pkey, sim_pkey_held(sim, port, flow->pkey)))
        return SIM_DROP_PKEY_MISMATCH;
    if (trail->length && sim->family->leave_lane)
        return sim->family->leave_lane(sim, trail->hops[trail->length - 1]);
    return SIM_DELIVERED;
}

enum sim_drop sim_forward(struct sim *sim, const struct sim_flow *flow, fabric_port_id from,
                          struct sim_trail *trail)
{
    trail->end = from;
    trail->length = 0;
    if (!flow->management && !sim_carries_data(sim, from))
        return SIM_DROP_NOT_ACTIVE;
    if (sim_owns_lid(sim, from, flow->dlid))
        return arrive(sim, flow, trail);

    while (trail->length < SIM_LONGEST_ROUTE) {
        struct sim_hop *hop = &trail->hops[trail->length];
        enum sim_drop drop = SIM_DELIVERED;

        hop->out = trail->end;
        hop->channel = trail->length ? hop[-1].channel : 0;
        if (sim_on_switch(sim, trail->end))
            drop = sim_forward_exit(sim, flow->dlid, trail->end, &hop->out);
        else if (trail->length)
            return arrive(sim, flow, trail);
        if (drop)
            return drop;
        if (fabric_port(sim->fabric, hop->out)->number == 0)
            return arrive(sim, flow, trail);

        drop = sim_forward_cross(sim, flow, trail->end, hop);
        if (drop) {
            trail->end = hop->out;
            return drop;
        }
        trail->end = sim_peer(sim, hop->out);
        trail->length++;
    }
    return SIM_DROP_LOOP;
}
