/* How data finds its lane: an SL becomes an SC at the source, each switch may rewrite the SC, and
 * each link maps it to a VL, which needs credits. */
#include "cs/alloc.h"
#include "sim/judge/credit_watch.h"
#include "sim/opa/opa.h"

#include <string.h>

void sim_opa_map_reset(uint8_t *map)
{
    for (unsigned i = 0; i < OPA_MAP_SIZE; i++)
        map[i] = (uint8_t)i;
}

unsigned sim_opa_next_sc(const struct sim *sim, unsigned ingress, fabric_port_id out, unsigned sc)
{
    const uint8_t *maps = sim_opa_port(sim, out)->sc_to_sc;

    return maps ? maps[ingress * OPA_MAP_SIZE + sc] : sc;
}

void sim_opa_write_sc_to_sc(struct sim *sim, unsigned ingress, fabric_port_id out,
                            const uint8_t *map)
{
    struct sim_opa_port *own = sim_opa_port(sim, out);
    unsigned inputs = fabric_node_of(sim->fabric, out)->info.port_count + 1U;

    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++) {
        uint8_t next = map[sc] & OPA_MAP_MASK;

        if (next == sim_opa_next_sc(sim, ingress, out, sc))
            continue;
        if (!own->sc_to_sc) {
            own->sc_to_sc = cs_alloc(inputs, OPA_MAP_SIZE);
            for (unsigned input = 0; input < inputs; input++)
                sim_opa_map_reset(own->sc_to_sc + input * OPA_MAP_SIZE);
        }
        own->sc_to_sc[ingress * OPA_MAP_SIZE + sc] = next;
    }
    sim_credit_watch_port(sim, out);
}

bool sim_opa_has_credits(const struct sim *sim, fabric_port_id port, unsigned vl)
{
    const uint8_t *table = sim_opa_port(sim, port)->buffers;

    return ib_get(table, OPA_BUFFER_DEDICATED(vl)) ||
           (ib_get(table, OPA_BUFFER_SHARED(vl)) && ib_get(table, OPA_BUFFER_SHARED_LIMIT));
}

static unsigned lanes_of(const struct sim *sim, fabric_port_id port)
{
    return (unsigned)sim_opa_get(sim, port, OPA_PORT_OPERATIONAL_VLS);
}

unsigned sim_opa_mtu(const struct sim *sim, struct sim_hop hop)
{
    return (unsigned)sim_opa_get(sim, hop.out, OPA_PORT_MTU(hop.vl));
}

/* Credits come back on the lane that the receiver's VLnt names, so it must be the sender's. */
static bool credits_return(const struct sim *sim, fabric_port_id sender, unsigned sc)
{
    return sim_opa_port(sim, sender)->maps[SIM_OPA_SC_TO_VLT][sc] ==
           sim_opa_port(sim, sim_peer(sim, sender))->maps[SIM_OPA_SC_TO_VLNT][sc];
}

bool sim_opa_ends_agree(const struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);
    bool agree = lanes_of(sim, port) == lanes_of(sim, peer);

    for (unsigned vl = 0; vl < lanes_of(sim, port); vl++)
        agree &=
            sim_opa_get(sim, port, OPA_PORT_MTU(vl)) == sim_opa_get(sim, peer, OPA_PORT_MTU(vl));
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        agree &= credits_return(sim, port, sc) && credits_return(sim, peer, sc);
    return agree;
}

/* Arbitration tables that have weights, but none for this VL, never let it send. */
static bool gets_a_turn(const struct sim *sim, struct sim_hop hop)
{
    const struct sim_table *tables = &sim->ports[hop.out].vl_arbitration;
    bool has_weights = false;

    for (size_t i = 0; i + 1 < tables->size; i += 2) {
        if (tables->bytes[i + 1] && (tables->bytes[i] & OPA_MAP_MASK) == hop.vl)
            return true;
        has_weights |= tables->bytes[i + 1];
    }
    return !has_weights;
}

/* A switch's port takes only packets that bear a LID of the HFI that it was told it faces. */
static bool passes_source_check(const struct sim *sim, fabric_port_id sender)
{
    fabric_port_id peer = sim_peer(sim, sender);
    uint64_t lid = sim_opa_get(sim, peer, OPA_PORT_LID);
    uint64_t count = UINT64_C(1) << sim_opa_get(sim, peer, OPA_PORT_LMC);

    return !sim_on_switch(sim, peer) || lid == OPA_PERMISSIVE_LID ||
           ((lid ^ sim_lid(sim, sender)) < count && count >= sim_lid_count(sim, sender));
}

enum sim_drop sim_opa_take_lane(const struct sim *sim, const struct sim_flow *flow,
                                fabric_port_id in, struct sim_hop *hop)
{
    fabric_port_id out = hop->out;

    if (sim_is_external(sim, in))
        hop->channel =
            (uint8_t)sim_opa_next_sc(sim, fabric_port(sim->fabric, in)->number, out, hop->channel);
    else
        hop->channel = sim_opa_port(sim, in)->maps[SIM_OPA_SL_TO_SC][flow->sl];
    hop->vl = sim_opa_port(sim, out)->maps[SIM_OPA_SC_TO_VLT][hop->channel];

    if (hop->vl >= lanes_of(sim, out) || hop->vl >= lanes_of(sim, sim_peer(sim, out)) ||
        !sim_opa_mtu(sim, *hop))
        return SIM_DROP_BAD_VL;
    if (!sim_opa_has_credits(sim, out, hop->vl) || !credits_return(sim, out, hop->channel))
        return SIM_DROP_NO_CREDITS;
    if (!gets_a_turn(sim, *hop))
        return SIM_DROP_NO_TURN;
    if (!sim_on_switch(sim, out) && !passes_source_check(sim, out))
        return SIM_DROP_WRONG_SOURCE;
    return SIM_DELIVERED;
}

/* The receiver answers on the SL that the SC stands for, so that SL must have an SC in turn. */
enum sim_drop sim_opa_leave_lane(const struct sim *sim, struct sim_hop hop)
{
    const struct sim_opa_port *own = sim_opa_port(sim, sim_end_port(sim, sim_peer(sim, hop.out)));
    unsigned sl = own->maps[SIM_OPA_SC_TO_SL][hop.channel];

    return own->maps[SIM_OPA_SL_TO_SC][sl] == OPA_MANAGEMENT_SC ? SIM_DROP_BAD_VL : SIM_DELIVERED;
}
