/* InfiniBand's links, lanes and packets, and the table of all that the family does. */
#include "cs/alloc.h"
#include "sim/ib/ib.h"
#include "sim/ib/lanes.h"
#include "sim/ib/speeds.h"
#include "sim/model/forward.h"
#include "sim/model/tables.h"

const struct sim_mad_format sim_ib_format = {
    .base_version = UMAD_BASE_VERSION,
    .size = IB_MAD_SIZE,
    .dr_slid = IB_SMP_DR_SLID,
    .dr_dlid = IB_SMP_DR_DLID,
    .initial_path = IB_SMP_INITIAL_PATH,
    .return_path = IB_SMP_RETURN_PATH,
};

static void forbid_sm(struct sim *sim, fabric_port_id port)
{
    sim_put(sim, port, IB_PORT_CAPABILITIES,
            sim_get(sim, port, IB_PORT_CAPABILITIES) | IB_CAP_SM_DISABLED);
}

static void cap_mtu(struct sim *sim, fabric_port_id port, unsigned code)
{
    sim_put(sim, port, IB_PORT_MTU_CAP, code);
    sim_put(sim, port, IB_PORT_NEIGHBOR_MTU, code);
}

static void link_up(struct sim *sim, fabric_port_id port)
{
    if (sim_get(sim, port, IB_PORT_PHYS_STATE) != SIM_PHYS_LINK_UP)
        sim_speeds_negotiate(sim, port, sim_peer(sim, port));
}

static bool ends_agree(const struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);

    return sim_get(sim, port, IB_PORT_NEIGHBOR_MTU) == sim_get(sim, peer, IB_PORT_NEIGHBOR_MTU) &&
           sim_ib_lanes(sim, port) == sim_ib_lanes(sim, peer);
}

static struct fabric_port_info signal_of(const struct sim *sim, fabric_port_id port)
{
    return (struct fabric_port_info){.width = (uint8_t)sim_active_width(sim, port),
                                     .speed = sim_active_speed(sim, port)};
}

static unsigned mtu(const struct sim *sim, struct sim_hop hop)
{
    return (unsigned)sim_get(sim, hop.out, IB_PORT_NEIGHBOR_MTU);
}

static uint16_t arrival_index(struct sim *sim, const struct sim_packet *packet)
{
    if (packet->source_qp == 0)
        return 0;

    int index = sim_pkey_index(sim, sim_end_port(sim, packet->at), packet->pkey);
    return (uint16_t)CS_MAX(index, 0);
}

static uint16_t ipoib_pkey(struct sim *sim, fabric_port_id port)
{
    (void)sim;
    (void)port;
    return FABRIC_PKEY_DEFAULT;
}

const struct sim_family sim_infiniband = {
    .build = sim_ib_build,
    .reset = sim_ib_reset,
    .leave_junk = sim_ib_leave_junk,
    .leave_adaptive = sim_ib_leave_adaptive,
    .forbid_sm = forbid_sm,
    .cap_mtu = cap_mtu,
    .link_up = link_up,
    .ends_agree = ends_agree,
    .signal = signal_of,
    .mtu = mtu,
    .take_lane = sim_ib_take_lane,
    .format = &sim_ib_format,
    .arrival_index = arrival_index,
    .ipoib_pkey = ipoib_pkey,
    .joins_send_only = true,
    .serve = sim_ib_serve,
    .serve_pma = sim_ib_serve_pma,
    .data_unit = 4,
    .write_trap = sim_ib_write_trap,
};
