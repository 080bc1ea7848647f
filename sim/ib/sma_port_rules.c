/* The PortInfo Sets that firmware refuses. */
#include "sim/ib/ib.h"

enum {
    ALL_WIDTHS = 255,
    ALL_SPEEDS = 15,
    NO_EXTENDED_SPEEDS = 30,
    ALL_EXTENDED_SPEEDS = 31,
};

#define REFUSE(smp, rule, ...) (SIM_BROKE((smp)->sim, rule, __VA_ARGS__), false)

static unsigned asked(const struct sim_smp *smp, ib_field field)
{
    return (unsigned)ib_get(smp->data, field);
}

static bool addresses_are_valid(const struct sim_smp *smp, fabric_port_id port)
{
    if (!sim_is_unicast(asked(smp, IB_PORT_LID)))
        return REFUSE(smp, SIM_RULE_INVALID_LID, port, "0x%04x is not a unicast LID",
                      asked(smp, IB_PORT_LID));
    if (!sim_is_unicast(asked(smp, IB_PORT_SM_LID)))
        return REFUSE(smp, SIM_RULE_INVALID_LID, port, "the SM's LID, 0x%04x, is not unicast",
                      asked(smp, IB_PORT_SM_LID));
    if (sim_is_base_port0(smp->sim, port) && asked(smp, IB_PORT_LMC))
        return REFUSE(smp, SIM_RULE_INVALID_LID, port, "a base port 0 takes no LMC");
    return true;
}

static bool is_supported(const struct sim_smp *smp, fabric_port_id port, ib_field enabled,
                         ib_field supported, unsigned all)
{
    return asked(smp, enabled) == all ||
           !(asked(smp, enabled) & ~sim_get(smp->sim, port, supported));
}

static bool speeds_are_valid(const struct sim_smp *smp, fabric_port_id port)
{
    bool extended = (smp->modifier & IB_PORT_MODIFIER_EXTENDED) &&
                    asked(smp, IB_PORT_SPEED_EXT_ENABLED) != NO_EXTENDED_SPEEDS;

    if (!is_supported(smp, port, IB_PORT_WIDTH_ENABLED, IB_PORT_WIDTH_SUPPORTED, ALL_WIDTHS))
        return REFUSE(smp, SIM_RULE_WIDTH_OR_SPEED, port, "widths 0x%x are not all supported",
                      asked(smp, IB_PORT_WIDTH_ENABLED));
    if (!is_supported(smp, port, IB_PORT_SPEED_ENABLED, IB_PORT_SPEED_SUPPORTED, ALL_SPEEDS))
        return REFUSE(smp, SIM_RULE_WIDTH_OR_SPEED, port, "speeds 0x%x are not all supported",
                      asked(smp, IB_PORT_SPEED_ENABLED));
    if (extended && !is_supported(smp, port, IB_PORT_SPEED_EXT_ENABLED, IB_PORT_SPEED_EXT_SUPPORTED,
                                  ALL_EXTENDED_SPEEDS))
        return REFUSE(smp, SIM_RULE_WIDTH_OR_SPEED, port,
                      "extended speeds 0x%x are not all supported",
                      asked(smp, IB_PORT_SPEED_EXT_ENABLED));
    return true;
}

static bool link_settings_are_valid(const struct sim_smp *smp, fabric_port_id port)
{
    unsigned mtu = asked(smp, IB_PORT_NEIGHBOR_MTU);
    unsigned mtu_cap = (unsigned)sim_get(smp->sim, port, IB_PORT_MTU_CAP);
    unsigned vls = asked(smp, IB_PORT_OPERATIONAL_VLS);
    unsigned vl_cap = (unsigned)sim_get(smp->sim, port, IB_PORT_VL_CAP);

    if (mtu == 0 || (mtu > mtu_cap && mtu > 1))
        return REFUSE(smp, SIM_RULE_MTU, port, "NeighborMTU code %u is not from 1 to its cap, %u",
                      mtu, mtu_cap);
    if (vls > vl_cap && vls > 1)
        return REFUSE(smp, SIM_RULE_VLS, port, "OperationalVLs code %u is above its cap, %u", vls,
                      vl_cap);
    return speeds_are_valid(smp, port);
}

/* A port's state may change unseen: its link drops, traffic activates it, or the response to a Set
 * is lost. A request that is wrong only for that reason is refused, but breaks no rule. */
static bool sender_knew_state(const struct sim_smp *smp, fabric_port_id port)
{
    const struct sim_port *state = &smp->sim->ports[port];

    return state->state_changes == 0 || (state->witness.client == smp->packet->sender &&
                                         state->witness.since <= smp->packet->written_at);
}

bool sim_ib_transition_is_valid(const struct sim_smp *smp, fabric_port_id port)
{
    const struct sim *sim = smp->sim;
    unsigned wanted = asked(smp, IB_PORT_STATE);
    enum fabric_port_state state = sim_state(sim, port);
    fabric_port_id peer = sim_peer(sim, port);

    if (wanted == FABRIC_STATE_UNKNOWN)
        return true;
    if (wanted > FABRIC_DOWN && asked(smp, IB_PORT_PHYS_STATE))
        return REFUSE(smp, SIM_RULE_PHYSICAL_STATE, port,
                      "a physical state is asked for together with state %u", wanted);
    if (sim_is_base_port0(sim, port))
        return REFUSE(smp, SIM_RULE_PORT_STATE, port, "a base port 0 has no state to set");
    if (wanted == FABRIC_DOWN)
        return true;
    if (wanted != FABRIC_ARMED && wanted != FABRIC_ACTIVE)
        return REFUSE(smp, SIM_RULE_PORT_STATE, port, "state %u cannot be asked for", wanted);
    if (wanted != state + 1U) {
        if (sender_knew_state(smp, port))
            SIM_BROKE(smp->sim, SIM_RULE_PORT_STATE, port, "it cannot go from %s to %s",
                      fabric_state_name(state), fabric_state_name((enum fabric_port_state)wanted));
        return false;
    }
    if (wanted != FABRIC_ACTIVE || peer == FABRIC_NONE || sim_state(sim, peer) >= FABRIC_ARMED)
        return true;
    if (sender_knew_state(smp, peer))
        SIM_BROKE(smp->sim, SIM_RULE_PEER_NOT_ARMED, port,
                  "it is set Active while the other end is in %s",
                  fabric_state_name(sim_state(sim, peer)));
    return false;
}

bool sim_ib_port_set_is_valid(const struct sim_smp *smp, fabric_port_id port)
{
    const struct sim *sim = smp->sim;

    if (!sim_on_switch(sim, port) && port != smp->end_port)
        return REFUSE(smp, SIM_RULE_OTHER_PORT, port, "it is set through its adapter's port %u",
                      fabric_port(sim->fabric, smp->end_port)->number);
    if (asked(smp, IB_PORT_PHYS_STATE) > SIM_PHYS_DISABLED)
        return REFUSE(smp, SIM_RULE_PHYSICAL_STATE, port, "physical state %u cannot be asked for",
                      asked(smp, IB_PORT_PHYS_STATE));
    if (asked(smp, IB_PORT_DOWN_DEFAULT) > SIM_PHYS_POLLING)
        return REFUSE(smp, SIM_RULE_PHYSICAL_STATE, port, "LinkDownDefaultState %u is reserved",
                      asked(smp, IB_PORT_DOWN_DEFAULT));
    return (sim_is_external(sim, port) || addresses_are_valid(smp, port)) &&
           (sim_is_base_port0(sim, port) || link_settings_are_valid(smp, port));
}
