/* PortInfo: storing a Set that is valid, and noting the harm that firmware would not report. */
#include "cs/alloc.h"
#include "sim/ib/ib.h"
#include "sim/ib/lanes.h"
#include "sim/model/tables.h"

#include <string.h>

enum {
    NO_EXTENDED_SPEEDS = 30,
    QUICK_RESET = CS_MS,
    SELF_ACTIVATION_PERCENT = 25,
};

static uint64_t asked(const struct sim_smp *smp, ib_field field)
{
    return ib_get(smp->data, field);
}

static bool changes(const struct sim_smp *smp, fabric_port_id port, ib_field field)
{
    return asked(smp, field) != sim_get(smp->sim, port, field);
}

static void store(const struct sim_smp *smp, fabric_port_id port, const ib_field *fields,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        sim_put(smp->sim, port, fields[i], asked(smp, fields[i]));
}

static void store_addresses(const struct sim_smp *smp, fabric_port_id port)
{
    bool reregister = asked(smp, IB_PORT_CLIENT_REREGISTER);
    bool capable = sim_is_capable(smp->sim, port, IB_CAP_CLIENT_REREGISTER);

    if (reregister && !capable)
        SIM_BROKE(smp->sim, SIM_RULE_UNSUPPORTED_SET, port, "it does not support ClientReregister");
    sim_write_addresses(smp->sim, port, smp->data, reregister && capable);
}

/* In these fields 0 means "no change", and all ones "all that is supported". */
static void store_enabled(const struct sim_smp *smp, fabric_port_id port, ib_field enabled,
                          ib_field supported)
{
    if (asked(smp, enabled))
        sim_put(smp->sim, port, enabled, asked(smp, enabled) & sim_get(smp->sim, port, supported));
}

static void store_speeds(const struct sim_smp *smp, fabric_port_id port)
{
    store_enabled(smp, port, IB_PORT_WIDTH_ENABLED, IB_PORT_WIDTH_SUPPORTED);
    store_enabled(smp, port, IB_PORT_SPEED_ENABLED, IB_PORT_SPEED_SUPPORTED);
    if (!(smp->modifier & IB_PORT_MODIFIER_EXTENDED))
        return;
    store_enabled(smp, port, IB_PORT_SPEED_EXT_ENABLED, IB_PORT_SPEED_EXT_SUPPORTED);
    store_enabled(smp, port, IB_PORT_SPEED_EXT2_ENABLED, IB_PORT_SPEED_EXT2_SUPPORTED);
    if (asked(smp, IB_PORT_SPEED_EXT_ENABLED) == NO_EXTENDED_SPEEDS) {
        sim_put(smp->sim, port, IB_PORT_SPEED_EXT_ENABLED, 0);
        sim_put(smp->sim, port, IB_PORT_SPEED_EXT2_ENABLED, 0);
    }
}

static void store_link_settings(const struct sim_smp *smp, fabric_port_id port)
{
    static const ib_field fields[] = {IB_PORT_NEIGHBOR_MTU,        IB_PORT_VL_HIGH_LIMIT,
                                      IB_PORT_VL_STALL_COUNT,      IB_PORT_HOQ_LIFE,
                                      IB_PORT_PHY_ERROR_THRESHOLD, IB_PORT_OVERRUN_THRESHOLD};
    struct sim *sim = smp->sim;
    uint64_t vls = asked(smp, IB_PORT_OPERATIONAL_VLS);
    bool resets = asked(smp, IB_PORT_STATE) == FABRIC_DOWN || asked(smp, IB_PORT_PHYS_STATE);

    if (vls && sim_lane_count(vls) != sim_lane_count(sim_get(sim, port, IB_PORT_OPERATIONAL_VLS)) &&
        !sim_on_switch(sim, port) && sim_state(sim, port) == FABRIC_ACTIVE && !resets)
        SIM_BROKE(sim, SIM_RULE_LIVE_VL_CHANGE, port,
                  "its lanes change while it is Active, without a reset of the link");
    if (vls)
        sim_put(sim, port, IB_PORT_OPERATIONAL_VLS, vls);
    if (asked(smp, IB_PORT_DOWN_DEFAULT))
        sim_put(sim, port, IB_PORT_DOWN_DEFAULT, asked(smp, IB_PORT_DOWN_DEFAULT));
    if (sim_is_external(sim, port) && !asked(smp, IB_PORT_HOQ_LIFE))
        SIM_BROKE(sim, SIM_RULE_ZERO_LIFETIME, port, "HOQLife 0 discards what waits for 4 us");
    store(smp, port, fields, CS_COUNT(fields));
    store_speeds(smp, port);
}

static void store_enforcement(const struct sim_smp *smp, fabric_port_id port, ib_field field,
                              ib_field capability)
{
    struct sim *sim = smp->sim;
    fabric_port_id peer = sim_peer(sim, port);
    bool turns_on = asked(smp, field) && changes(smp, port, field);

    if (turns_on &&
        !(ib_get(sim->nodes[smp->node].switch_info, capability) && sim_pkey_capacity(sim, port))) {
        SIM_BROKE(sim, SIM_RULE_UNSUPPORTED_SET, port, "the switch cannot enforce partitions");
        return;
    }
    store(smp, port, &field, 1);
    if (!turns_on || sim_state(sim, port) != FABRIC_ACTIVE || sim_on_switch(sim, peer))
        return;

    uint16_t missing = sim_pkey_missing_at_switch(sim, peer);
    if (missing)
        SIM_BROKE(sim, SIM_RULE_EARLY_ENFORCEMENT, port,
                  "enforcement starts on a live link before the table holds P_Key 0x%04x", missing);
}

static void activate(struct sim *sim, fabric_port_id port)
{
    fabric_port_id peer = sim_peer(sim, port);

    sim_write_active(sim, port);
    if (peer != FABRIC_NONE && sim->options.armed_turns_active &&
        sim_chance(sim, SELF_ACTIVATION_PERCENT))
        sim_link_set_state(sim, peer, FABRIC_ACTIVE);
}

static void change_state(struct sim_smp *smp, fabric_port_id port)
{
    struct sim *sim = smp->sim;
    uint64_t physical = asked(smp, IB_PORT_PHYS_STATE);
    uint64_t state = asked(smp, IB_PORT_STATE);
    bool port0 = fabric_port(sim->fabric, port)->number == 0;

    if (physical && !port0) {
        sim_put(sim, port, IB_PORT_PHYS_STATE, physical);
        smp->link_to_drop = port;
        smp->cause = SIM_LINK_RETRAIN;
    } else if (state == FABRIC_DOWN && !port0) {
        smp->link_to_drop = port;
        smp->cause = SIM_LINK_RESET;
    } else if (state == FABRIC_DOWN) {
        sim_link_set_state(sim, port, FABRIC_INIT);
    } else if (state == FABRIC_ARMED) {
        sim_link_set_state(sim, port, FABRIC_ARMED);
    } else if (state == FABRIC_ACTIVE) {
        activate(sim, port);
    }
}

static void apply(struct sim_smp *smp, fabric_port_id port)
{
    if (sim_is_external(smp->sim, port)) {
        store_enforcement(smp, port, IB_PORT_ENFORCE_IN, IB_SWITCH_CAN_ENFORCE_IN);
        store_enforcement(smp, port, IB_PORT_ENFORCE_OUT, IB_SWITCH_CAN_ENFORCE_OUT);
    } else {
        store_addresses(smp, port);
    }
    if (!sim_is_base_port0(smp->sim, port)) {
        store_link_settings(smp, port);
        change_state(smp, port);
    }
}

/* A quick reset is over before firmware has put its response together. */
static enum fabric_port_state state_shown_after_drop(const struct sim_smp *smp, fabric_port_id port)
{
    bool quick = smp->cause == SIM_LINK_RESET && smp->sim->options.reset_time < QUICK_RESET;

    return quick && sim_state(smp->sim, port) != FABRIC_DOWN ? FABRIC_INIT : FABRIC_DOWN;
}

static const ib_field extended_speeds[] = {
    IB_PORT_SPEED_EXT_SUPPORTED,  IB_PORT_SPEED_EXT_ENABLED,  IB_PORT_SPEED_EXT_ACTIVE,
    IB_PORT_SPEED_EXT2_SUPPORTED, IB_PORT_SPEED_EXT2_ENABLED, IB_PORT_SPEED_EXT2_ACTIVE,
};

static void blank(const struct sim_smp *smp, const ib_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ib_put(smp->data, fields[i], 0);
}

static bool hides_speeds(const struct sim_smp *smp)
{
    return smp->sim->options.hides_speeds && sim_on_switch(smp->sim, smp->end_port);
}

static void hide_fields(const struct sim_smp *smp, fabric_port_id port)
{
    static const ib_field of_a_link[] = {IB_PORT_NEIGHBOR_MTU, IB_PORT_MTU_CAP,
                                         IB_PORT_VL_CAP,       IB_PORT_OPERATIONAL_VLS,
                                         IB_PORT_WIDTH_ACTIVE, IB_PORT_SPEED_ACTIVE};

    if (hides_speeds(smp) && !(smp->modifier & IB_PORT_MODIFIER_EXTENDED))
        blank(smp, extended_speeds, CS_COUNT(extended_speeds));
    if (smp->sim->options.down_ports_show_junk && sim_state(smp->sim, port) == FABRIC_DOWN &&
        !sim_is_base_port0(smp->sim, port))
        blank(smp, of_a_link, CS_COUNT(of_a_link));
}

/* Returns whether the Set is answered with status 0. */
static bool take_set(struct sim_smp *smp, fabric_port_id port)
{
    if (hides_speeds(smp) && smp->modifier & IB_PORT_MODIFIER_EXTENDED &&
        changes(smp, port, IB_PORT_SPEED_EXT_SUPPORTED))
        SIM_BROKE(smp->sim, SIM_RULE_WIDTH_OR_SPEED, port,
                  "the Set was made from a reply that left its extended speeds out");
    if (!sim_ib_port_set_is_valid(smp, port))
        return false;
    if (!sim_ib_transition_is_valid(smp, port)) {
        if (!smp->sim->nodes[smp->node].is_qib)
            return false;
        ib_put(smp->data, IB_PORT_STATE, FABRIC_STATE_UNKNOWN);
    }
    apply(smp, port);
    return true;
}

uint16_t sim_ib_port_info(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    /* qib takes the bit for a part of the port's number. */
    bool knows_bit = !sim->nodes[smp->node].is_qib;
    fabric_port_id port =
        sim_sma_port(smp, smp->modifier & ~(knows_bit ? IB_PORT_MODIFIER_EXTENDED : 0));

    if (port == FABRIC_NONE)
        return sim_sma_beyond_capacity(smp);

    bool reregister = asked(smp, IB_PORT_CLIENT_REREGISTER) && !sim_is_external(sim, port) &&
                      !sim->nodes[smp->node].is_qib;
    bool refused = smp->set && !take_set(smp, port);

    memcpy(smp->data, sim->ports[port].info, IB_SMP_DATA_SIZE);
    ib_put(smp->data, IB_PORT_LOCAL_PORT, fabric_port(sim->fabric, smp->packet->at)->number);
    ib_put(smp->data, IB_PORT_CLIENT_REREGISTER, reregister);
    hide_fields(smp, port);
    if (smp->hide_m_key)
        ib_put(smp->data, IB_PORT_M_KEY, 0);
    if (smp->link_to_drop != FABRIC_NONE)
        ib_put(smp->data, IB_PORT_STATE, state_shown_after_drop(smp, port));
    if (refused)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    smp->packet->shown_port = port;
    smp->packet->shown_change = sim->ports[port].state_changes;
    return UMAD_STATUS_SUCCESS;
}
