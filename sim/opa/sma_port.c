/* PortInfo. A Set is not atomic: each valid field takes effect, even if another is refused. */
#include "cs/alloc.h"
#include "sim/opa/hfi.h"
#include "sim/opa/sma.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_LMC = 7
};

static const struct sim_opa_shared_field end_port_fields[] = {
    {OPA_PORT_LID, IB_PORT_LID},
    {OPA_PORT_LMC, IB_PORT_LMC},
    {OPA_PORT_SM_LID, IB_PORT_SM_LID},
    {OPA_PORT_SM_SL, IB_PORT_SM_SL},
    {OPA_PORT_PREFIX, IB_PORT_PREFIX},
    {OPA_PORT_M_KEY, IB_PORT_M_KEY},
    {OPA_PORT_M_KEY_LEASE, IB_PORT_M_KEY_LEASE},
    {OPA_PORT_M_KEY_PROTECT, IB_PORT_M_KEY_PROTECT},
    {OPA_PORT_SUBNET_TIMEOUT, IB_PORT_SUBNET_TIMEOUT},
};

/* A Set can only clear these. */
static const struct sim_opa_shared_field violation_counters[] = {
    {OPA_PORT_M_KEY_VIOLATIONS, IB_PORT_M_KEY_VIOLATIONS},
    {OPA_PORT_P_KEY_VIOLATIONS, IB_PORT_P_KEY_VIOLATIONS},
    {OPA_PORT_Q_KEY_VIOLATIONS, IB_PORT_Q_KEY_VIOLATIONS},
};

/* One Set, as it is applied. */
struct edit {
    struct sim *sim;
    fabric_port_id port;
    const uint8_t *block;
    bool refused;
    bool changes_mtu;
};

#define REFUSE(edit, rule, ...) \
    ((edit)->refused = true, SIM_BROKE((edit)->sim, rule, (edit)->port, __VA_ARGS__))

static uint64_t asked(const struct edit *edit, ib_field field)
{
    return ib_get(edit->block, field);
}

static void store(const struct edit *edit, ib_field field)
{
    sim_opa_put(edit->sim, edit->port, field, asked(edit, field));
}

/* Puts the port's present LID back into 'wanted' if the new one is not valid. */
static void check_lid(struct edit *edit, struct sim_opa_shared_field field, uint8_t *wanted)
{
    uint64_t lid = asked(edit, field.wire);

    if (sim_is_unicast(lid) || (!lid && sim_state(edit->sim, edit->port) <= FABRIC_INIT))
        return;
    REFUSE(edit, SIM_RULE_INVALID_LID, "0x%" PRIx64 " cannot be %s LID", lid,
           field.wire == OPA_PORT_LID ? "its" : "its SM's");
    ib_put(wanted, field.model, sim_get(edit->sim, edit->port, field.model));
}

static void store_addresses(struct edit *edit)
{
    struct sim *sim = edit->sim;
    uint8_t wanted[IB_SMP_DATA_SIZE];

    memcpy(wanted, sim->ports[edit->port].info, sizeof(wanted));
    for (size_t i = 0; i < CS_COUNT(end_port_fields); i++)
        ib_put(wanted, end_port_fields[i].model, asked(edit, end_port_fields[i].wire));
    for (size_t i = 0; i < CS_COUNT(violation_counters); i++) {
        if (!asked(edit, violation_counters[i].wire))
            ib_put(wanted, violation_counters[i].model, 0);
    }
    check_lid(edit, (struct sim_opa_shared_field){OPA_PORT_LID, IB_PORT_LID}, wanted);
    check_lid(edit, (struct sim_opa_shared_field){OPA_PORT_SM_LID, IB_PORT_SM_LID}, wanted);
    if (asked(edit, OPA_PORT_LMC) > MOST_LMC) {
        REFUSE(edit, SIM_RULE_INVALID_LID, "its LMC cannot be above %d", MOST_LMC);
        ib_put(wanted, IB_PORT_LMC, sim_get(sim, edit->port, IB_PORT_LMC));
    }
    sim_write_addresses(sim, edit->port, wanted, asked(edit, OPA_PORT_CLIENT_REREGISTER));
    if (sim_is_base_port0(sim, edit->port) && sim_lid(sim, edit->port))
        sim_link_set_state(sim, edit->port, FABRIC_ACTIVE);
}

static void store_switch_port(struct edit *edit)
{
    store(edit, OPA_PORT_LID);
    store(edit, OPA_PORT_LMC);
    store(edit, OPA_PORT_FLOW_CONTROL);
    sim_put(edit->sim, edit->port, IB_PORT_ENFORCE_IN, asked(edit, OPA_PORT_ENFORCE_IN));
    sim_put(edit->sim, edit->port, IB_PORT_ENFORCE_OUT, asked(edit, OPA_PORT_ENFORCE_OUT));
    for (unsigned vl = 0; vl < OPA_VLS; vl++) {
        store(edit, OPA_PORT_VL_STALL_COUNT(vl));
        store(edit, OPA_PORT_HOQ_LIFE(vl));
        if (vl < sim_opa_get(edit->sim, edit->port, OPA_PORT_OPERATIONAL_VLS) &&
            asked(edit, OPA_PORT_MTU(vl)) && !asked(edit, OPA_PORT_HOQ_LIFE(vl)))
            SIM_BROKE(edit->sim, SIM_RULE_ZERO_LIFETIME, edit->port,
                      "HOQLife 0 on VL %u discards what waits for 4 us", vl);
    }
}

static void store_enabled(struct edit *edit, ib_field enabled, ib_field supported, const char *name)
{
    uint64_t possible = sim_opa_get(edit->sim, edit->port, supported);
    bool is_width = enabled == OPA_PORT_WIDTH_ENABLED || enabled == OPA_PORT_DOWNGRADE_ENABLED;
    uint64_t wanted = asked(edit, enabled);

    if (is_width && wanted == OPA_ALL_WIDTHS)
        wanted = possible;

    /* Of speeds and CRCs, one that is supported is enough. */
    if (is_width ? wanted & ~possible : wanted && !(wanted & possible))
        REFUSE(edit, SIM_RULE_WIDTH_OR_SPEED, "%s 0x%" PRIx64 " are not supported", name, wanted);
    else if (wanted || enabled == OPA_PORT_DOWNGRADE_ENABLED)
        sim_opa_put(edit->sim, edit->port, enabled, wanted & possible);
}

static void store_lanes(struct edit *edit)
{
    uint64_t vls = asked(edit, OPA_PORT_OPERATIONAL_VLS);
    uint64_t capacity = sim_opa_get(edit->sim, edit->port, OPA_PORT_VL_CAP);
    uint64_t management_mtu = asked(edit, OPA_PORT_MTU(OPA_MANAGEMENT_VL));

    if (vls && vls < sim_opa_get(edit->sim, edit->port, OPA_PORT_OPERATIONAL_VLS) &&
        !sim_on_switch(edit->sim, edit->port) && sim_state(edit->sim, edit->port) > FABRIC_INIT)
        SIM_BROKE(edit->sim, SIM_RULE_LIVE_VL_CHANGE, edit->port,
                  "its OperationalVL is lowered to %" PRIu64 ", which fails sends on the rest",
                  vls);
    if (vls > capacity)
        REFUSE(edit, SIM_RULE_VLS, "OperationalVL %" PRIu64 " is above its cap, %" PRIu64, vls,
               capacity);
    else if (vls)
        store(edit, OPA_PORT_OPERATIONAL_VLS);
    for (unsigned vl = 0; vl < capacity; vl++) {
        uint64_t mtu = asked(edit, OPA_PORT_MTU(vl));

        edit->changes_mtu |= mtu != sim_opa_get(edit->sim, edit->port, OPA_PORT_MTU(vl));
        if (mtu > OPA_MTU_10240)
            REFUSE(edit, SIM_RULE_MTU, "the MTU code of VL %u is above %d", vl, OPA_MTU_10240);
        else
            store(edit, OPA_PORT_MTU(vl));
    }
    if (management_mtu < OPA_MTU_2048 || management_mtu > OPA_MTU_10240)
        management_mtu = OPA_MTU_2048;
    sim_opa_put(edit->sim, edit->port, OPA_PORT_MTU(OPA_MANAGEMENT_VL), management_mtu);
}

static void store_link_settings(struct edit *edit)
{
    static const ib_field unchecked[] = {
        OPA_PORT_VL_HIGH_LIMIT,
        OPA_PORT_VL_PREEMPTING_LIMIT,
        OPA_PORT_SHORT_PKEYS,
        OPA_PORT_TRAP_QP,
        OPA_PORT_SA_QP,
        OPA_PORT_TRAP_SUPPRESSION,
        OPA_PORT_MODE,
        OPA_PORT_FORMATS_ENABLED,
        OPA_PORT_DISTANCE_ENABLED,
        OPA_PORT_NESTING_ENABLED,
        OPA_PORT_PREEMPTION_SIZES,
        OPA_PORT_PREEMPTION_LIMIT,
        OPA_PORT_ERROR_ACTION,
        OPA_PORT_VL15_CREDIT_RATE,
    };

    for (size_t i = 0; i < CS_COUNT(unchecked); i++)
        store(edit, unchecked[i]);
    if (asked(edit, OPA_PORT_INIT_REASON))
        store(edit, OPA_PORT_INIT_REASON);
    if (!asked(edit, OPA_PORT_DOWN_REASON))
        store(edit, OPA_PORT_DOWN_REASON);
    if (!asked(edit, OPA_PORT_NEIGHBOR_DOWN_REASON))
        store(edit, OPA_PORT_NEIGHBOR_DOWN_REASON);
    store_enabled(edit, OPA_PORT_WIDTH_ENABLED, OPA_PORT_WIDTH_SUPPORTED, "widths");
    store_enabled(edit, OPA_PORT_DOWNGRADE_ENABLED, OPA_PORT_DOWNGRADE_SUPPORTED, "downgrades");
    store_enabled(edit, OPA_PORT_SPEED_ENABLED, OPA_PORT_SPEED_SUPPORTED, "speeds");
    store_enabled(edit, OPA_PORT_CRC_ENABLED, OPA_PORT_CRC_SUPPORTED, "CRC modes");
    store_lanes(edit);
}

static void show_shared(const struct sim *sim, fabric_port_id port, uint8_t *block,
                        const struct sim_opa_shared_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ib_put(block, fields[i].wire, sim_get(sim, port, fields[i].model));
}

static void show(const struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    const struct sim *sim = smp->sim;

    memcpy(block, sim_opa_port(sim, port)->info, OPA_PORT_INFO_SIZE);
    ib_put(block, OPA_PORT_LOCAL_PORT, fabric_port(sim->fabric, smp->packet->at)->number);
    ib_put(block, OPA_PORT_ENFORCE_IN, sim_get(sim, port, IB_PORT_ENFORCE_IN));
    ib_put(block, OPA_PORT_ENFORCE_OUT, sim_get(sim, port, IB_PORT_ENFORCE_OUT));
    if (sim_is_external(sim, port))
        return;
    if (!sim_on_switch(sim, port))
        sim_hfi_show(sim, port, block);
    show_shared(sim, port, block, end_port_fields, CS_COUNT(end_port_fields));
    show_shared(sim, port, block, violation_counters, CS_COUNT(violation_counters));
    ib_put(block, OPA_PORT_CAPABILITIES, sim_get(sim, port, IB_PORT_CAPABILITIES));
    if (smp->hide_m_key)
        ib_put(block, OPA_PORT_M_KEY, 0);
}

uint16_t sim_opa_port_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    struct edit edit = {.sim = smp->sim, .port = port, .block = block};
    bool external = sim_is_external(smp->sim, port);
    bool reregister = asked(&edit, OPA_PORT_CLIENT_REREGISTER) && !external;
    uint8_t states[sizeof(uint32_t)];

    if (smp->set)
        store_link_settings(&edit);
    if (smp->set && external)
        store_switch_port(&edit);
    else if (smp->set)
        store_addresses(&edit);
    if (edit.changes_mtu)
        sim_hfi_drain(smp, port);

    memcpy(states, block + OPA_PORT_STATES, sizeof(states));
    uint16_t status = sim_opa_exchange_states(smp, port, states);
    show(smp, port, block);
    memcpy(block + OPA_PORT_STATES, states, sizeof(states));
    ib_put(block, OPA_PORT_CLIENT_REREGISTER, reregister);
    return edit.refused ? UMAD_STATUS_INVALID_ATTR_VALUE : status;
}
