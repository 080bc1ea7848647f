/* What the ends of a link learn when it comes up, and what they lose when it goes down. */
#include "cs/alloc.h"
#include "sim/model/tables.h"
#include "sim/opa/hfi.h"

#include <string.h>

enum {
    LIMITED_CREDIT_RATE = 18, /* of VL15, towards an HFI */
    MOST_LANES = 4,
    SHARE_STEPS = 10000,
};

/* Whether the other end lets this port manage the fabric. An HFI always does. */
static bool is_allowed(const struct sim *sim, fabric_port_id port)
{
    double place = (double)(cs_mix(fabric_port(sim->fabric, port)->guid) % SHARE_STEPS);

    if (sim_on_switch(sim, port) || !sim_on_switch(sim, sim_peer(sim, port)))
        return !sim_on_switch(sim, port);
    if (sim_opa_port(sim, port)->forbidden)
        return false;
    return port == sim->fabric->local_port ||
           place < sim->options.managing_hosts * SHARE_STEPS / 100;
}

void sim_opa_forbid_sm(struct sim *sim, fabric_port_id port)
{
    sim_opa_port(sim, port)->forbidden = true;
    sim_link_drop(sim, port, SIM_LINK_FAULT);
}

static void set_full_key(struct sim *sim, fabric_port_id port, uint16_t pkey)
{
    uint8_t entry[sizeof(pkey)] = {0};

    ib_put(entry, IB_BYTES(0, sizeof(pkey)), pkey);
    sim_exchange_pkeys(sim, port, OPA_FULL_INDEX, 1, entry, true);
}

static uint64_t common(const struct sim *sim, fabric_port_id port, ib_field enabled)
{
    return sim_opa_get(sim, port, enabled) & sim_opa_get(sim, sim_peer(sim, port), enabled);
}

static void negotiate(struct sim *sim, fabric_port_id port)
{
    uint64_t widths = common(sim, port, OPA_PORT_WIDTH_ENABLED);
    uint64_t checks = common(sim, port, OPA_PORT_CRC_ENABLED);
    unsigned lanes = CS_MIN(sim->ports[port].cable.most_lanes, MOST_LANES);
    uint64_t widest = 1;

    while (widest * 2 <= widths)
        widest *= 2;
    sim_opa_put(sim, port, OPA_PORT_WIDTH_ACTIVE, widest);
    /* A link trains at its full width, and then gives up the lanes that fail. */
    while (lanes && widest >> (lanes - 1) > 1)
        widest /= 2;
    sim_opa_put(sim, port, OPA_PORT_DOWNGRADE_TX_ACTIVE, widest);
    sim_opa_put(sim, port, OPA_PORT_DOWNGRADE_RX_ACTIVE, widest);
    if (checks)
        sim_opa_put(sim, port, OPA_PORT_CRC_ACTIVE, checks & -checks);
}

static void start_switch_port(struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);
    bool faces_hfi = !sim_on_switch(sim, peer);

    sim_opa_reset_link_settings(sim, port);
    sim_opa_reset_pkeys(sim, port, is_allowed(sim, peer));
    sim_opa_put(sim, port, OPA_PORT_MGMT_ALLOWED, is_allowed(sim, peer));
    sim_opa_put(sim, port, OPA_PORT_VL15_CREDIT_RATE, faces_hfi ? LIMITED_CREDIT_RATE : 0);
    sim_put(sim, port, IB_PORT_ENFORCE_IN, faces_hfi);
    sim_put(sim, port, IB_PORT_ENFORCE_OUT, faces_hfi);
}

void sim_opa_link_up(struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);

    negotiate(sim, port);
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_GUID, fabric_node_of(sim->fabric, peer)->info.guid);
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_PORT, fabric_port(sim->fabric, peer)->number);
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_IS_SWITCH, sim_on_switch(sim, peer));
    if (sim_on_switch(sim, port)) {
        start_switch_port(sim, port);
        return;
    }
    sim_hfi_link_up(sim, port);
    sim_opa_put(sim, port, OPA_PORT_MGMT_ALLOWED, is_allowed(sim, port));
    set_full_key(sim, port, is_allowed(sim, port) ? OPA_PKEY_FULL : 0);
}

static void note_reason(struct sim *sim, fabric_port_id port, bool asked)
{
    fabric_port_id origin = asked ? port : sim_peer(sim, port);
    bool disabled = sim_get(sim, origin, IB_PORT_PHYS_STATE) == SIM_PHYS_DISABLED;

    sim_opa_put(sim, port, asked ? OPA_PORT_DOWN_REASON : OPA_PORT_NEIGHBOR_DOWN_REASON,
                disabled ? OPA_DOWN_DISABLED : OPA_DOWN_BOUNCED);
}

void sim_opa_link_down(struct sim *sim, fabric_port_id port, enum sim_link_cause cause, bool asked)
{
    struct sim_opa_port *own = sim_opa_port(sim, port);

    own->neighbor_normal_at = CS_NEVER;
    own->config_started = false;
    own->bounced = own->has_dropped = true;
    memset(own->buffers, 0, sizeof(own->buffers));
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_GUID, 0);
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_PORT, 0);
    sim_opa_put(sim, port, OPA_PORT_NEIGHBOR_IS_SWITCH, 0);
    if (cause != SIM_LINK_FAULT)
        note_reason(sim, port, asked);
    if (sim_on_switch(sim, port))
        sim_opa_put(sim, port, OPA_PORT_ACTIVE_OPTIMIZE, 0);
    else
        set_full_key(sim, port, 0);
}
