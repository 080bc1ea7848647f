/* What a node holds before any subnet manager has written to it. */
#include "cs/alloc.h"
#include "sim/model/tables.h"
#include "sim/opa/hfi.h"

#include <stdlib.h>
#include <string.h>

enum {
    VENDOR_ID = 0x001175,
    HFI_DEVICE_ID = 0x24f0,
    SWITCH_DEVICE_ID = 0x2717,
    HFI_PKEYS = 16,
    SWITCH_PKEYS = 32,
    MFT_CAPACITY = 8192,
    FACTORY_LIFETIME = 18,
    FACTORY_STALL_COUNT = 7,
    INFINITE_LIFE = 31,
    CAP_MASK_NOTICE = 1 << 22,

    WIDTHS_UP_TO_4X = 0xf,
    WIDTH_4X = 0x8,
    CRC_14_BITS = 1,
    CRC_14_OR_16_BITS = 3,
    FORMAT_9B = 0x2,
    FORMATS_9B_AND_16B = 0xa,
    PORT_FIXED = 2,
    PORT_QSFP = 4,
    INIT_REASON_LINK_UP = 1,
};

struct preset {
    ib_field field;
    uint32_t value;
};

static const struct preset power_on[] = {
    {OPA_PORT_VL_ARB_HIGH_CAP, 16},
    {OPA_PORT_VL_ARB_LOW_CAP, 16},
    {OPA_PORT_ADDRESS_MASKS, OPA_USUAL_ADDRESS_MASKS},
    {OPA_PORT_SPEED_SUPPORTED, OPA_SPEED_25G},
    {OPA_PORT_SPEED_ENABLED, OPA_SPEED_25G},
    {OPA_PORT_SPEED_ACTIVE, OPA_SPEED_25G},
    {OPA_PORT_WIDTH_SUPPORTED, WIDTHS_UP_TO_4X},
    {OPA_PORT_WIDTH_ENABLED, WIDTHS_UP_TO_4X},
    {OPA_PORT_WIDTH_ACTIVE, WIDTH_4X},
    {OPA_PORT_DOWNGRADE_SUPPORTED, WIDTHS_UP_TO_4X},
    {OPA_PORT_DOWNGRADE_TX_ACTIVE, WIDTH_4X},
    {OPA_PORT_DOWNGRADE_RX_ACTIVE, WIDTH_4X},
    {OPA_PORT_LINK_MODES, 0x1084},
    {OPA_PORT_CRC_SUPPORTED, CRC_14_OR_16_BITS},
    {OPA_PORT_CRC_ENABLED, CRC_14_OR_16_BITS},
    {OPA_PORT_CRC_ACTIVE, CRC_14_BITS},
    {OPA_PORT_FORMATS_SUPPORTED, FORMATS_9B_AND_16B},
    {OPA_PORT_DISTANCE_SUPPORTED, 1},
    {OPA_PORT_VL15_INIT, 34},
    {OPA_PORT_BUFFER_UNIT, 3},
    {OPA_PORT_CAPABILITIES3, OPA_CAP3_SHARED_BUFFERS},
    {OPA_PORT_BUFFER_SPACE, 2304},
    {OPA_PORT_REPLAY_DEPTH, 128},
    {OPA_PORT_WIRE_DEPTH, 16},
    {OPA_PORT_MTU_CAP, OPA_MTU_10240},
    {OPA_PORT_RESP_TIME, 3},
};

static const struct preset link_settings[] = {
    {OPA_PORT_LID, 0},
    {OPA_PORT_LMC, 0},
    {OPA_PORT_FLOW_CONTROL, 1 << OPA_MANAGEMENT_VL},
    {OPA_PORT_INIT_REASON, INIT_REASON_LINK_UP},
    {OPA_PORT_SHORT_PKEYS, 0},
    {OPA_PORT_TRAP_QP, 0},
    {OPA_PORT_SA_QP, 1},
    {OPA_PORT_DOWNGRADE_ENABLED, WIDTHS_UP_TO_4X},
    {OPA_PORT_MODE, 0},
    {OPA_PORT_FORMATS_ENABLED, FORMAT_9B},
    {OPA_PORT_DISTANCE_ENABLED, 1},
    {OPA_PORT_NESTING_ENABLED, 0},
};

static void apply(struct sim *sim, fabric_port_id port, const struct preset *presets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sim_opa_put(sim, port, presets[i].field, presets[i].value);
}

void sim_opa_reset_link_settings(struct sim *sim, fabric_port_id port)
{
    bool external = sim_is_external(sim, port);
    uint64_t vls = sim_opa_get(sim, port, OPA_PORT_VL_CAP);

    apply(sim, port, link_settings, CS_COUNT(link_settings));
    sim_opa_put(sim, port, OPA_PORT_OPERATIONAL_VLS, vls);
    for (unsigned vl = 0; vl < OPA_VLS; vl++) {
        bool exists = vl < vls || vl == OPA_MANAGEMENT_VL;

        sim_opa_put(sim, port, OPA_PORT_MTU(vl), exists ? OPA_MTU_2048 : 0);
        sim_opa_put(sim, port, OPA_PORT_VL_STALL_COUNT(vl), external ? FACTORY_STALL_COUNT : 0);
        sim_opa_put(sim, port, OPA_PORT_HOQ_LIFE(vl), external ? INFINITE_LIFE : 0);
    }
    for (unsigned map = 0; map < SIM_OPA_MAPS; map++)
        sim_opa_map_reset(sim_opa_port(sim, port)->maps[map]);
}

void sim_opa_reset_pkeys(struct sim *sim, fabric_port_id port, bool may_manage)
{
    size_t count;
    uint16_t *pkeys = sim_pkeys(sim, port, &count);

    memset(pkeys, 0, count * sizeof(*pkeys));
    pkeys[OPA_APPLICATION_INDEX] = OPA_PKEY_APPLICATION;
    pkeys[OPA_LIMITED_INDEX] = OPA_PKEY_LIMITED;
    pkeys[OPA_FULL_INDEX] = may_manage ? OPA_PKEY_FULL : 0;
}

static void reset_port(struct sim *sim, fabric_port_id port)
{
    struct sim_opa_port *own = sim_opa_port(sim, port);
    struct sim_opa_port fresh = {.neighbor_normal_at = CS_NEVER,
                                 .bounced = true,
                                 .has_dropped = own->has_dropped,
                                 .forbidden = own->forbidden};
    uint64_t capabilities = sim_get(sim, port, IB_PORT_CAPABILITIES);
    bool port0 = fabric_port(sim->fabric, port)->number == 0;
    unsigned vls = fabric_port(sim->fabric, port)->info.vl_capacity;

    free(own->sc_to_sc);
    *own = fresh;
    apply(sim, port, power_on, CS_COUNT(power_on));
    sim_opa_put(sim, port, OPA_PORT_TYPE, port0 ? PORT_FIXED : PORT_QSFP);
    sim_opa_put(sim, port, OPA_PORT_VL_CAP, vls ? CS_MIN(vls, SIM_OPA_DATA_VLS) : SIM_OPA_DATA_VLS);
    sim_opa_reset_link_settings(sim, port);
    sim_opa_reset_pkeys(sim, port, port0);
    if (!sim_on_switch(sim, port))
        sim_hfi_power_on(sim, port);

    memset(sim->ports[port].info, 0, sizeof(sim->ports[port].info));
    sim_put(sim, port, IB_PORT_CAPABILITIES, capabilities);
    sim_put(sim, port, IB_PORT_PREFIX, FABRIC_DEFAULT_PREFIX);
    sim_put(sim, port, IB_PORT_STATE, port0 ? FABRIC_INIT : FABRIC_DOWN);
    sim_put(sim, port, IB_PORT_PHYS_STATE, port0 ? SIM_PHYS_LINK_UP : SIM_PHYS_POLLING);
    sim_put(sim, port, IB_PORT_DOWN_DEFAULT, SIM_PHYS_POLLING);
    sim->ports[port].lease_ends = 0;
}

static void reset_switch(struct sim *sim, fabric_node_id node)
{
    uint8_t *shared = sim->nodes[node].switch_info;
    uint8_t *own = sim_opa_node(sim, node)->switch_info;

    ib_put(shared, IB_SWITCH_LFT_TOP, 0);
    ib_put(shared, IB_SWITCH_MFT_TOP, SIM_FIRST_MLID - 1);
    ib_put(shared, IB_SWITCH_LIFETIME, FACTORY_LIFETIME);
    ib_put(shared, IB_SWITCH_PORT_STATE_CHANGE, 1);
    ib_put(own, OPA_SWITCH_MFT_TOP, 0);
    ib_put(own, OPA_SWITCH_ADAPTIVE_ROUTING, false);
    ib_put(own, OPA_SWITCH_ADDRESS_MASKS, OPA_USUAL_ADDRESS_MASKS);
    reset_port(sim, fabric_node(sim->fabric, node)->first_port);
}

void sim_opa_reset(struct sim *sim, fabric_node_id node)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);

    sim_tables_wipe(sim, node);
    sim_table_wipe(&sim_opa_node(sim, node)->congestion);
    if (fabric_is_switch(model))
        reset_switch(sim, node);
    FABRIC_EACH_PORT_OF(port, model)
        reset_port(sim, port);
}

/* Switches differ in their options, by GUID, as they would with firmware of different ages. */
static void build_switch(struct sim *sim, fabric_node_id node)
{
    struct fabric_node *model = fabric_edit_node(sim->fabric, node);
    uint8_t *shared = sim->nodes[node].switch_info;
    uint8_t *own = sim_opa_node(sim, node)->switch_info;
    uint32_t lft_capacity = model->switch_info.lft_capacity;

    model->info.device_id = SWITCH_DEVICE_ID;
    model->info.pkey_capacity = SWITCH_PKEYS;
    fabric_set_port_guid(sim->fabric, model->first_port, model->info.guid);
    ib_put(shared, IB_SWITCH_LFT_CAP, lft_capacity ? lft_capacity : FABRIC_MAX_UNICAST_LID + 1);
    ib_put(shared, IB_SWITCH_MFT_CAP, MFT_CAPACITY);
    ib_put(shared, IB_SWITCH_ENFORCEMENT_CAP, SWITCH_PKEYS);
    ib_put(shared, IB_SWITCH_ENHANCED_PORT0, model->switch_info.enhanced_port0);
    ib_put(own, OPA_SWITCH_ROUTING_SUPPORTED, OPA_ROUTING_LINEAR);
    ib_put(own, OPA_SWITCH_ROUTING_ENABLED, OPA_ROUTING_LINEAR);
    ib_put(own, OPA_SWITCH_TAKES_ADDRESS_MASKS, cs_mix(model->info.guid) >> 1 & 1);
    ib_put(own, OPA_SWITCH_HAS_MULTI_SET, cs_mix(model->info.guid) & 1);
}

static void build_hfi(struct sim *sim, fabric_node_id node)
{
    struct fabric_node *model = fabric_edit_node(sim->fabric, node);

    model->info.type = FABRIC_HOST;
    model->info.device_id = HFI_DEVICE_ID;
    model->info.pkey_capacity = HFI_PKEYS;
    FABRIC_EACH_PORT_OF(port, model) {
        fabric_set_port_guid(
            sim->fabric, port,
            opa_port_guid(model->info.guid, fabric_port(sim->fabric, port)->number));
        sim_put(sim, port, IB_PORT_CAPABILITIES, CAP_MASK_NOTICE);
    }
}

void sim_opa_build(struct sim *sim)
{
    struct fabric *fabric = sim->fabric;
    struct sim_opa state = {.ports = cs_alloc(fabric->port_count, sizeof(*state.ports)),
                            .nodes = cs_alloc(fabric->node_count, sizeof(*state.nodes))};

    sim->family_state = cs_copy(&state, 1, sizeof(state));
    FABRIC_EACH_NODE(node, fabric) {
        struct fabric_node_info *info = &fabric_edit_node(fabric, node)->info;

        info->vendor_id = VENDOR_ID;
        if (!info->system_guid)
            info->system_guid = info->guid;
        if (info->type == FABRIC_SWITCH)
            build_switch(sim, node);
        else
            build_hfi(sim, node);
        sim_opa_reset(sim, node);
    }
    FABRIC_EACH_PORT(port, fabric) {
        state.ports[port].bounced = false;
        if (!sim_is_external(sim, port)) {
            sim_put(sim, port, IB_PORT_LID, fabric_lid_of(fabric, port));
            sim_put(sim, port, IB_PORT_LMC, fabric_port(fabric, port)->info.settings.lmc);
        }
    }
}

void sim_opa_release(struct sim *sim)
{
    struct sim_opa *state = sim->family_state;

    FABRIC_EACH_PORT(port, sim->fabric)
        free(state->ports[port].sc_to_sc);
    FABRIC_EACH_NODE(node, sim->fabric)
        sim_table_wipe(&state->nodes[node].congestion);
    free(state->ports);
    free(state->nodes);
    free(state);
}
