/* Directed routes. One may begin and end with a part that is routed by LID. */
#include "sim/model/forward.h"
#include "sim/model/packet.h"

/* A field that is wider than 16 bits is permissive only when all of it is ones. */
static uint16_t lid_in(const uint8_t *mad, ib_field field)
{
    uint64_t lid = ib_get(mad, field);

    if (lid == ib_field_mask(field))
        return IB_PERMISSIVE_LID;
    return lid < IB_PERMISSIVE_LID ? (uint16_t)lid : 0;
}

static bool fits(const uint8_t *mad, ib_field field)
{
    return lid_in(mad, field) || !ib_get(mad, field);
}

/* The LID that names the start of the route, as this SMP travels, and the one that names its end.
 */
static uint16_t origin_lid(const struct sim_mad_format *format, const uint8_t *mad)
{
    return lid_in(mad, ib_get(mad, IB_SMP_RETURNING) ? format->dr_dlid : format->dr_slid);
}

static uint16_t target_lid(const struct sim_mad_format *format, const uint8_t *mad)
{
    return lid_in(mad, ib_get(mad, IB_SMP_RETURNING) ? format->dr_slid : format->dr_dlid);
}

/* The exit port of the hop that comes after 'done' others. */
static uint8_t exit_after(const struct sim_mad_format *format, const uint8_t *mad, unsigned done)
{
    if (ib_get(mad, IB_SMP_RETURNING))
        return mad[format->return_path + ib_get(mad, IB_SMP_HOP_COUNT) - done];
    return mad[format->initial_path + 1 + done];
}

const char *sim_directed_fault(const struct sim *sim, fabric_port_id port, const uint8_t *mad)
{
    const struct sim_mad_format *format = sim_format(sim, mad);
    uint64_t hops = ib_get(mad, IB_SMP_HOP_COUNT);
    bool returning = ib_get(mad, IB_SMP_RETURNING);
    uint64_t pointer = ib_get(mad, IB_SMP_HOP_POINTER);

    if (hops > FABRIC_MAX_HOPS)
        return "more than 63 hops";
    if (!fits(mad, format->dr_slid) || !fits(mad, format->dr_dlid))
        return "DrSLID or DrDLID is neither permissive nor a LID";
    if (returning != ((sim_method(mad) & UMAD_METHOD_RESP_MASK) != 0) &&
        sim_method(mad) != UMAD_METHOD_TRAP_REPRESS)
        return "the direction bit does not fit the method";
    if (pointer != (returning ? hops + 1 : 0) && !(returning && hops == 0 && pointer == 0))
        return "wrong hop pointer";
    if (hops && origin_lid(format, mad) == IB_PERMISSIVE_LID && !sim_on_switch(sim, port) &&
        exit_after(format, mad, 0) != fabric_port(sim->fabric, port)->number)
        return "the first hop is not the port that it is sent from";
    return NULL;
}

static enum sim_drop go_by_lid(struct sim *sim, struct sim_packet *packet, uint16_t dlid)
{
    struct sim_flow flow = {.dlid = dlid, .management = true};
    struct sim_trail trail;
    enum sim_drop drop = sim_forward(sim, &flow, sim_end_port(sim, packet->at), &trail);

    if (trail.length || drop)
        packet->at = trail.end;
    return drop;
}

static enum sim_drop take_hop(struct sim *sim, struct sim_packet *packet, unsigned done)
{
    const struct fabric *fabric = sim->fabric;
    const struct sim_mad_format *format = sim_format(sim, packet->mad);
    uint8_t exit = exit_after(format, packet->mad, done);
    fabric_port_id out = fabric_port_at(fabric, fabric_port(fabric, packet->at)->node, exit);
    bool at_sender = done == 0 && packet->at == packet->from;

    if (!sim_on_switch(sim, packet->at) && !(at_sender && out == packet->from)) {
        if (packet->sender && !sim->recabled)
            SIM_BROKE(sim, SIM_RULE_HOST_TRANSIT, packet->at,
                      "a directed route leads on through it, but only switches forward");
        return SIM_DROP_BAD_PATH;
    }
    if (exit == 0 || out == FABRIC_NONE)
        return SIM_DROP_BAD_PATH;
    packet->at = out;
    if (sim_peer(sim, out) == FABRIC_NONE || sim_state(sim, out) < FABRIC_INIT)
        return SIM_DROP_LINK_DOWN;
    packet->at = sim_peer(sim, out);
    if (!ib_get(packet->mad, IB_SMP_RETURNING))
        packet->mad[format->return_path + 1 + done] = fabric_port(fabric, packet->at)->number;
    return SIM_DELIVERED;
}

enum sim_drop sim_directed_route(struct sim *sim, struct sim_packet *packet)
{
    uint8_t *mad = packet->mad;
    const struct sim_mad_format *format = sim_format(sim, mad);
    unsigned hops = (unsigned)ib_get(mad, IB_SMP_HOP_COUNT);
    enum sim_drop drop = SIM_DELIVERED;

    if (origin_lid(format, mad) != IB_PERMISSIVE_LID) {
        drop = go_by_lid(sim, packet, packet->dlid);
    } else if (hops && packet->dlid != IB_PERMISSIVE_LID) {
        SIM_BROKE(sim, SIM_RULE_DIRECTED_HEADER, packet->from,
                  "a purely directed SMP is addressed to LID %u, not to 0xffff", packet->dlid);
        return SIM_DROP_BAD_PATH;
    }
    for (unsigned done = 0; done < hops && !drop; done++)
        drop = take_hop(sim, packet, done);
    if (drop)
        return drop;

    ib_put(mad, IB_SMP_HOP_POINTER, ib_get(mad, IB_SMP_RETURNING) ? 0 : hops + 1);
    packet->slid = packet->dlid = IB_PERMISSIVE_LID;
    if (target_lid(format, mad) == IB_PERMISSIVE_LID)
        return SIM_DELIVERED;
    if (hops && !sim_on_switch(sim, packet->at) &&
        !sim_owns_lid(sim, packet->at, target_lid(format, mad)))
        return SIM_DROP_BAD_PATH;
    packet->slid = sim_lid(sim, sim_end_port(sim, packet->at));
    packet->dlid = target_lid(format, mad);
    return go_by_lid(sim, packet, packet->dlid);
}
