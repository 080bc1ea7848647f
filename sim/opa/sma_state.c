/* Port states: arming, activating, bouncing and disabling. */
#include "sim/opa/hfi.h"
#include "sim/opa/sma.h"

#include <string.h>

enum {
    STATES_SIZE = 4,
    OFFLINE_NO_CABLE = 2,
};

/* A link may drop unseen, and loses its configuration then. A request that is wrong only for that
 * reason is refused, but breaks no rule. */
static uint16_t refuse_move(const struct sim_smp *smp, fabric_port_id port, enum sim_rule rule,
                            unsigned wanted, const char *why)
{
    struct sim *sim = smp->sim;
    fabric_port_id peer = sim_peer(sim, port);

    if (!sim_opa_port(sim, port)->bounced &&
        (peer == FABRIC_NONE || !sim_opa_port(sim, peer)->bounced))
        SIM_BROKE(sim, rule, port, "it cannot go from %s to %s%s",
                  fabric_state_name(sim_state(sim, port)),
                  fabric_state_name((enum fabric_port_state)wanted), why);
    return UMAD_STATUS_INVALID_ATTR_VALUE;
}

/* opa-fm begins and arms only by PortInfo, so no more is known to work on a switch. */
static bool is_by_known_way(const struct sim_smp *smp, fabric_port_id port)
{
    return smp->attribute == UMAD_SM_ATTR_PORT_INFO || !sim_on_switch(smp->sim, port) ||
           smp->sim->options.state_info_arms;
}

static uint16_t arm(const struct sim_smp *smp, fabric_port_id port)
{
    struct sim *sim = smp->sim;
    fabric_port_id peer = sim_peer(sim, port);

    if (!is_by_known_way(smp, port))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (!sim_opa_port(sim, port)->config_started)
        return refuse_move(smp, port, SIM_RULE_NOT_STARTED, FABRIC_ARMED,
                           " before IsSMConfigurationStarted is set");
    if (!sim_on_switch(sim, port) && !sim_hfi_can_arm(sim, port)) {
        SIM_BROKE(sim, SIM_RULE_BUFFERS, port,
                  "it stays in Init, since its VLs with an MTU are not those with credits");
        return UMAD_STATUS_SUCCESS;
    }
    sim_link_set_state(sim, port, FABRIC_ARMED);
    if (peer == FABRIC_NONE)
        sim_opa_port(sim, port)->neighbor_normal_at = sim->now;
    else
        sim_opa_port(sim, peer)->neighbor_normal_at = sim->now + sim->options.arm_time;
    return UMAD_STATUS_SUCCESS;
}

static void check_buffers(struct sim *sim, fabric_port_id port)
{
    for (unsigned vl = 0; vl < SIM_OPA_DATA_VLS; vl++) {
        if (sim_opa_has_credits(sim, port, vl))
            return;
    }
    SIM_BROKE(sim, SIM_RULE_BUFFERS, port, "it goes Active with no buffers for any data lane");
}

static uint16_t activate(const struct sim_smp *smp, fabric_port_id port)
{
    struct sim *sim = smp->sim;
    fabric_port_id peer = sim_peer(sim, port);
    cs_time normal_at = sim_opa_port(sim, port)->neighbor_normal_at;

    if (normal_at == CS_NEVER)
        return refuse_move(smp, port, SIM_RULE_PEER_NOT_ARMED, FABRIC_ACTIVE,
                           " while the other end is in Init");
    if (sim->now < normal_at)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    sim_write_active(sim, port);
    if (peer == FABRIC_NONE)
        return UMAD_STATUS_SUCCESS;
    check_buffers(sim, port);
    if (sim_state(sim, peer) == FABRIC_ARMED && sim_opa_get(sim, peer, OPA_PORT_ACTIVE_OPTIMIZE)) {
        sim_link_set_state(sim, peer, FABRIC_ACTIVE);
        check_buffers(sim, peer);
    }
    return UMAD_STATUS_SUCCESS;
}

static bool is_reached(const struct sim *sim, fabric_port_id port, unsigned wanted)
{
    enum fabric_port_state state = sim_state(sim, port);

    return wanted == state || (wanted == FABRIC_ARMED && state == FABRIC_ACTIVE) ||
           (wanted > FABRIC_DOWN && sim_is_base_port0(sim, port));
}

static uint16_t move(const struct sim_smp *smp, fabric_port_id port, unsigned wanted)
{
    enum fabric_port_state state = sim_state(smp->sim, port);

    if (wanted > FABRIC_ACTIVE || (wanted == FABRIC_DOWN && state != FABRIC_DOWN))
        return SIM_OPA_REFUSE(smp, SIM_RULE_PORT_STATE, port, "state %u cannot be asked for",
                              wanted);
    if (!wanted || is_reached(smp->sim, port, wanted))
        return UMAD_STATUS_SUCCESS;
    if (wanted == FABRIC_ARMED && state == FABRIC_INIT)
        return arm(smp, port);
    if (wanted == FABRIC_ACTIVE && state == FABRIC_ARMED)
        return activate(smp, port);
    return refuse_move(smp, port, SIM_RULE_PORT_STATE, wanted, "");
}

/* The link that the request came over drops only once the response has had its chance. */
static uint16_t retrain(struct sim_smp *smp, fabric_port_id port, unsigned physical)
{
    struct sim *sim = smp->sim;

    if ((physical != OPA_PHYS_POLLING && physical != OPA_PHYS_DISABLED) ||
        fabric_port(sim->fabric, port)->number == 0)
        return SIM_OPA_REFUSE(smp, SIM_RULE_PHYSICAL_STATE, port,
                              "physical state %u cannot be asked for", physical);
    sim_put(sim, port, IB_PORT_PHYS_STATE, physical);
    if (port == smp->packet->at) {
        smp->link_to_drop = port;
        smp->cause = SIM_LINK_RETRAIN;
        smp->drops_at_once = physical == OPA_PHYS_DISABLED;
    } else {
        sim_link_drop(sim, port, SIM_LINK_RETRAIN);
    }
    return UMAD_STATUS_SUCCESS;
}

static unsigned physical_state(const struct sim *sim, fabric_port_id port)
{
    unsigned physical = (unsigned)sim_get(sim, port, IB_PORT_PHYS_STATE);
    bool empty = physical == OPA_PHYS_POLLING && sim_peer(sim, port) == FABRIC_NONE;

    return empty ? OPA_PHYS_OFFLINE : physical;
}

static uint16_t change(struct sim_smp *smp, fabric_port_id port, unsigned logical,
                       unsigned physical)
{
    struct sim *sim = smp->sim;

    if (!physical)
        return move(smp, port, logical);

    /* Both states may be written back as they were read. */
    if (physical != OPA_PHYS_POLLING && physical == physical_state(sim, port) &&
        is_reached(sim, port, logical))
        return UMAD_STATUS_SUCCESS;
    if (!logical || (logical == FABRIC_DOWN && sim_state(sim, port) == FABRIC_DOWN))
        return retrain(smp, port, physical);
    if (physical == OPA_PHYS_LINK_UP)
        return refuse_move(smp, port, SIM_RULE_PHYSICAL_STATE, logical,
                           " with a physical state of LinkUp");
    return SIM_OPA_REFUSE(smp, SIM_RULE_PHYSICAL_STATE, port,
                          "physical state %u is asked for together with state %u", physical,
                          logical);
}

static void show(const struct sim_smp *smp, fabric_port_id port, uint8_t *states)
{
    const struct sim *sim = smp->sim;
    const struct sim_opa_port *own = sim_opa_port(sim, port);
    unsigned physical = physical_state(sim, port);

    memset(states, 0, STATES_SIZE);
    ib_put(states, OPA_STATE_LED, own->led);
    ib_put(states, OPA_STATE_CONFIG_STARTED, own->config_started);
    ib_put(states, OPA_STATE_NEIGHBOR_NORMAL, sim->now >= own->neighbor_normal_at);
    ib_put(states, OPA_STATE_OFFLINE_REASON, physical == OPA_PHYS_OFFLINE ? OFFLINE_NO_CABLE : 0);
    ib_put(states, OPA_STATE_PHYSICAL, physical);
    ib_put(states, OPA_STATE_LOGICAL,
           port == smp->link_to_drop ? FABRIC_DOWN : sim_state(sim, port));
}

uint16_t sim_opa_exchange_states(struct sim_smp *smp, fabric_port_id port, uint8_t *states)
{
    struct sim_opa_port *own = sim_opa_port(smp->sim, port);
    unsigned logical = (unsigned)ib_get(states, OPA_STATE_LOGICAL);
    uint16_t status = UMAD_STATUS_SUCCESS;

    if (sim_opa_asks(smp, OPA_MOD_START_CONFIG) && sim_state(smp->sim, port) == FABRIC_INIT &&
        is_by_known_way(smp, port) &&
        (!smp->set || logical == FABRIC_INIT || logical == FABRIC_ARMED)) {
        own->config_started = true;
        own->bounced = false;
    }
    if (smp->set)
        status = change(smp, port, logical, (unsigned)ib_get(states, OPA_STATE_PHYSICAL));
    show(smp, port, states);
    return status;
}

uint16_t sim_opa_port_state_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    uint16_t status = sim_opa_exchange_states(smp, port, block);

    ib_put(block, OPA_STATE_TX_WIDTH, sim_opa_get(smp->sim, port, OPA_PORT_DOWNGRADE_TX_ACTIVE));
    ib_put(block, OPA_STATE_RX_WIDTH, sim_opa_get(smp->sim, port, OPA_PORT_DOWNGRADE_RX_ACTIVE));
    return status;
}
