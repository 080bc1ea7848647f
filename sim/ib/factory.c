/* What a node holds before any subnet manager has written to it. */
#include "sim/ib/ib.h"

#include "cs/alloc.h"
#include "ib/vendor_wire.h"
#include "sim/ib/speeds.h"
#include "sim/model/tables.h"

enum {
    USUAL_WIDTH = 4,
    USUAL_SPEED = FABRIC_EDR,
    USUAL_LANES = 8,
    LEAST_MTU = 256,
    OLD_MTU = 2048, /* of adapters slower than QDR */
    USUAL_MTU = 4096,
    HOST_PKEYS = 128,
    PORT0_PKEYS = 8,
    EXTERNAL_PKEYS = 32,
    HOST_GUIDS = 32,
    VL_ARBITRATION_ENTRIES = 8,
    LEAST_MFT_CAPACITY = 1024,
    FACTORY_LIFETIME = 18,
    FACTORY_STALL_COUNT = 7,
    RESPONSE_TIME = 16,
};

enum {
    CAP_TRAPS = 1 << 3,
    CAP_LED_INFO = 1 << 9,
    CAP_SYSTEM_GUID = 1 << 11,
    CAP_MASK_NOTICE = 1 << 22,
    COMMON_CAPABILITIES = CAP_TRAPS | IB_CAP_SL_MAPPING | CAP_LED_INFO | CAP_SYSTEM_GUID,
    HOST_CAPABILITIES = COMMON_CAPABILITIES | CAP_MASK_NOTICE | IB_CAP_CLIENT_REREGISTER,
};

/* MTUs and lane counts are both coded as 1 for the least, and one more for each doubling. */
static unsigned doubling_code(unsigned value, unsigned least)
{
    unsigned code = 1;

    for (; least < value; least *= 2)
        code++;
    return code;
}

/* A port that the fabric says nothing about is as fast as its peer, or its node's fastest. */
static void complete_port(struct fabric *fabric, fabric_port_id id, enum fabric_speed fastest)
{
    struct fabric_port *port = fabric_edit_port(fabric, id);
    const struct fabric_node *node = fabric_node_of(fabric, id);
    struct fabric_port_info *info = &port->info;
    const struct fabric_port_info *far =
        port->peer == FABRIC_NONE ? info : &fabric_port(fabric, port->peer)->info;

    if (!info->speed)
        info->speed = far->speed ? far->speed : fastest;
    if (!info->width)
        info->width = far->width ? far->width : USUAL_WIDTH;
    if (!info->mtu_capacity)
        info->mtu_capacity = fabric_is_switch(node) || fastest >= FABRIC_QDR ? USUAL_MTU : OLD_MTU;
    if (!info->vl_capacity)
        info->vl_capacity = USUAL_LANES;
    if (!port->guid && fabric_is_switch(node) == (port->number == 0))
        fabric_set_port_guid(fabric, id, node->info.guid + port->number);
}

static void complete_node(struct fabric *fabric, struct fabric_node *node)
{
    enum fabric_speed fastest = FABRIC_SPEED_UNKNOWN;

    FABRIC_EACH_PORT_OF(port, node)
        fastest = CS_MAX(fastest, fabric_port(fabric, port)->info.speed);
    for (unsigned number = 0; number <= node->info.port_count; number++)
        complete_port(fabric, node->first_port + number,
                      fastest ? fastest : (enum fabric_speed)USUAL_SPEED);
    if (!node->info.pkey_capacity)
        node->info.pkey_capacity = fabric_is_switch(node) ? PORT0_PKEYS : HOST_PKEYS;
    if (!node->info.vendor_id)
        node->info.vendor_id = IB_VENDOR_MELLANOX;
    if (!node->info.system_guid)
        node->info.system_guid = node->info.guid;
}

/* Switches differ in their options, by GUID, as they would in a fabric bought over years. */
static void build_switch(struct sim *sim, fabric_node_id node)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);
    uint8_t *info = sim->nodes[node].switch_info;
    uint32_t lft_capacity = model->switch_info.lft_capacity;
    struct cs_random make = {model->info.guid};

    ib_put(info, IB_SWITCH_LFT_CAP, lft_capacity ? lft_capacity : FABRIC_MAX_UNICAST_LID + 1);
    ib_put(info, IB_SWITCH_MFT_CAP, LEAST_MFT_CAPACITY << cs_random_below(&make, 3));
    ib_put(info, IB_SWITCH_OPTIMIZED_SL2VL, cs_random_below(&make, 2));
    ib_put(info, IB_SWITCH_ENFORCEMENT_CAP, EXTERNAL_PKEYS);
    ib_put(info, IB_SWITCH_CAN_ENFORCE_IN, 1);
    ib_put(info, IB_SWITCH_CAN_ENFORCE_OUT, 1);
    ib_put(info, IB_SWITCH_ENHANCED_PORT0, model->switch_info.enhanced_port0);
    sim_put(sim, model->first_port, IB_PORT_CAPABILITIES,
            COMMON_CAPABILITIES | (cs_random_below(&make, 2) ? IB_CAP_MFT_TOP : 0));
}

static void build_port(struct sim *sim, fabric_port_id port)
{
    const struct fabric_port_info *model = &fabric_port(sim->fabric, port)->info;

    if (!sim_on_switch(sim, port))
        sim_put(sim, port, IB_PORT_CAPABILITIES, HOST_CAPABILITIES);
    if (!sim_is_external(sim, port)) {
        sim_put(sim, port, IB_PORT_GUID_CAP, sim_on_switch(sim, port) ? 1 : HOST_GUIDS);
        sim_put(sim, port, IB_PORT_RESP_TIME, RESPONSE_TIME);
    }
    sim_put(sim, port, IB_PORT_MTU_CAP, doubling_code(model->mtu_capacity, LEAST_MTU));
    sim_put(sim, port, IB_PORT_VL_CAP, doubling_code(model->vl_capacity, 1));
    sim_put(sim, port, IB_PORT_VL_ARB_HIGH_CAP, VL_ARBITRATION_ENTRIES);
    sim_put(sim, port, IB_PORT_VL_ARB_LOW_CAP, VL_ARBITRATION_ENTRIES);
}

static void reset_port(struct sim *sim, fabric_port_id port)
{
    static const ib_field cleared[] = {
        IB_PORT_M_KEY,
        IB_PORT_LID,
        IB_PORT_SM_LID,
        IB_PORT_M_KEY_LEASE,
        IB_PORT_M_KEY_PROTECT,
        IB_PORT_LMC,
        IB_PORT_SM_SL,
        IB_PORT_VL_HIGH_LIMIT,
        IB_PORT_ENFORCE_IN,
        IB_PORT_ENFORCE_OUT,
        IB_PORT_M_KEY_VIOLATIONS,
        IB_PORT_P_KEY_VIOLATIONS,
        IB_PORT_Q_KEY_VIOLATIONS,
        IB_PORT_SUBNET_TIMEOUT,
        IB_PORT_PHY_ERROR_THRESHOLD,
        IB_PORT_OVERRUN_THRESHOLD,
    };
    bool port0 = fabric_port(sim->fabric, port)->number == 0;
    enum fabric_port_state port0_state = sim_is_base_port0(sim, port) ? FABRIC_ACTIVE : FABRIC_INIT;

    for (size_t i = 0; i < CS_COUNT(cleared); i++)
        sim_put(sim, port, cleared[i], 0);
    sim_put(sim, port, IB_PORT_PREFIX, sim_is_external(sim, port) ? 0 : FABRIC_DEFAULT_PREFIX);
    sim_put(sim, port, IB_PORT_STATE, port0 ? port0_state : FABRIC_DOWN);
    sim_put(sim, port, IB_PORT_PHYS_STATE, port0 ? SIM_PHYS_LINK_UP : SIM_PHYS_POLLING);
    sim_put(sim, port, IB_PORT_DOWN_DEFAULT, SIM_PHYS_POLLING);
    sim_put(sim, port, IB_PORT_NEIGHBOR_MTU, sim_get(sim, port, IB_PORT_MTU_CAP));
    sim_put(sim, port, IB_PORT_OPERATIONAL_VLS, sim_get(sim, port, IB_PORT_VL_CAP));
    sim_put(sim, port, IB_PORT_HOQ_LIFE, sim_is_external(sim, port) ? FACTORY_LIFETIME : 0);
    sim_put(sim, port, IB_PORT_VL_STALL_COUNT,
            sim_is_external(sim, port) ? FACTORY_STALL_COUNT : 0);
    sim_speeds_equip(sim, port);
    sim->ports[port].lease_ends = 0;
    if (sim_node_of(sim, port)->is_qib)
        sim_qib_reset(sim, port);
}

void sim_ib_reset(struct sim *sim, fabric_node_id node)
{
    const struct fabric_node *model = fabric_node(sim->fabric, node);
    uint8_t *info = sim->nodes[node].switch_info;

    sim_tables_wipe(sim, node);
    if (fabric_is_switch(model)) {
        ib_put(info, IB_SWITCH_LFT_TOP, 0);
        ib_put(info, IB_SWITCH_MFT_TOP, 0);
        ib_put(info, IB_SWITCH_LIFETIME, FACTORY_LIFETIME);
        ib_put(info, IB_SWITCH_PORT_STATE_CHANGE, 1);
        reset_port(sim, model->first_port);
    }
    FABRIC_EACH_PORT_OF(port, model)
        reset_port(sim, port);
}

static void build_node(struct sim *sim, fabric_node_id node)
{
    struct fabric_node *model = fabric_edit_node(sim->fabric, node);
    fabric_port_id last = model->first_port + model->info.port_count;

    complete_node(sim->fabric, model);
    if (fabric_is_switch(model))
        build_switch(sim, node);
    for (fabric_port_id port = model->first_port; port <= last; port++)
        build_port(sim, port);
    sim_ib_reset(sim, node);
    for (fabric_port_id port = model->first_port; port <= last; port++) {
        const struct fabric_port_settings *settings =
            &fabric_port(sim->fabric, port)->info.settings;

        if (!sim_is_external(sim, port)) {
            sim_put(sim, port, IB_PORT_LID, settings->lid);
            sim_put(sim, port, IB_PORT_LMC, settings->lmc);
        }
    }
}

void sim_ib_build(struct sim *sim)
{
    FABRIC_EACH_NODE(node, sim->fabric)
        build_node(sim, node);
}
