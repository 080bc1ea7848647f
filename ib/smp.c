/* InfiniBand's subnet management packets. */
#include "ib/family.h"

#include "ib/blocks.h"
#include "ib/port_info.h"
#include "ib/vendor_wire.h"

#include <string.h>

enum {
    PKEY_MODIFIER_PORT_SHIFT = 16,
    LANE_MODIFIER_INPUT_SHIFT = 8,
    LANE_MODIFIER_ALL_INPUTS = 1 << 17,
    ARBITRATION_MODIFIER_BLOCK_SHIFT = 16,
    MFT_MODIFIER_POSITION_SHIFT = 28,
    NOTICE_INFORMATIONAL = 4,
    LARGEST_MTU = 4096,
};

static uint32_t modifier_of(const struct ib_smp *smp)
{
    switch (smp->attribute) {
    case UMAD_SM_ATTR_PORT_INFO:
        return smp->port | (smp->has_extended_speeds ? IB_PORT_MODIFIER_EXTENDED : 0);
    case UMAD_SM_ATTR_PKEY_TABLE:
        return (uint32_t)smp->port << PKEY_MODIFIER_PORT_SHIFT | smp->block;
    case UMAD_SM_ATTR_SLVL_TABLE:
        if (smp->block == IB_ALL_INPUTS)
            return LANE_MODIFIER_ALL_INPUTS | smp->port;
        return smp->block << LANE_MODIFIER_INPUT_SHIFT | smp->port;
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return (smp->block + 1) << ARBITRATION_MODIFIER_BLOCK_SHIFT | smp->port;
    case UMAD_SM_ATTR_MCAST_FT:
        return smp->block % IB_MFT_POSITIONS << MFT_MODIFIER_POSITION_SHIFT |
               smp->block / IB_MFT_POSITIONS;
    case UMAD_SM_ATTR_SWITCH_INFO:
        return 0;
    default:
        return smp->block;
    }
}

static void start_mad(uint8_t *mad, uint8_t mgmt_class, uint8_t method, uint16_t attribute,
                      uint32_t tid)
{
    memset(mad, 0, IB_MAD_SIZE);
    ib_put(mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, mgmt_class);
    ib_put(mad, IB_MAD_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_TID, tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
}

static size_t frame_priority_trap(uint8_t *mad, fabric_lid own, uint32_t tid)
{
    uint8_t *notice = mad + IB_SMP_DATA;

    start_mad(mad, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE, tid);
    ib_put(notice, IB_NOTICE_GENERIC, true);
    ib_put(notice, IB_NOTICE_TYPE, NOTICE_INFORMATIONAL);
    ib_put(notice, IB_NOTICE_PRODUCER, FABRIC_HOST);
    ib_put(notice, IB_NOTICE_TRAP, UMAD_SM_LOCAL_CHANGES_TRAP);
    ib_put(notice, IB_NOTICE_ISSUER_LID, own);
    ib_put(notice, IB_TRAP144_LID, own);
    ib_put(notice, IB_TRAP144_HAS_FLAGS, true);
    ib_put(notice, IB_TRAP144_CAPABILITIES, IB_CAP_IS_SM);
    ib_put(notice, IB_TRAP144_PRIORITY_CHANGED, true);
    return IB_MAD_SIZE;
}

static size_t frame(uint8_t *mad, const struct ib_smp *smp, uint32_t tid)
{
    start_mad(mad, UMAD_CLASS_SUBN_DIRECTED_ROUTE, smp->method, smp->attribute, tid);
    ib_put(mad, IB_MAD_MODIFIER, modifier_of(smp));
    ib_put(mad, IB_SMP_M_KEY, smp->m_key);
    ib_put(mad, IB_SMP_HOP_COUNT, smp->route.hops);
    ib_put(mad, IB_SMP_DR_SLID, IB_PERMISSIVE_LID);
    ib_put(mad, IB_SMP_DR_DLID, IB_PERMISSIVE_LID);
    memcpy(mad + IB_SMP_INITIAL_PATH + 1, smp->route.exits + 1, smp->route.hops);
    return IB_MAD_SIZE;
}

static size_t data_offset(const uint8_t *mad, size_t length)
{
    bool is_ours = ib_get(mad, IB_MAD_BASE_VERSION) == UMAD_BASE_VERSION &&
                   ib_get(mad, IB_MAD_CLASS_VERSION) == IB_SMP_CLASS_VERSION;

    return is_ours && length >= IB_SMP_DATA + IB_SMP_DATA_SIZE ? IB_SMP_DATA : 0;
}

static size_t reply_length(const uint8_t *mad)
{
    (void)mad;
    return IB_MAD_SIZE;
}

static uint32_t echo(const uint8_t *mad)
{
    uint32_t modifier = ib_get(mad, IB_MAD_MODIFIER) & ~IB_PORT_MODIFIER_EXTENDED;

    /* Only an MFT's position shares the top byte, and it turns no attribute into another. */
    return modifier ^ (uint32_t)ib_get(mad, IB_MAD_ATTRIBUTE) << 24;
}

bool ib_node_is_plausible(const struct ib_node_reply *reply)
{
    return reply->info.guid && reply->port_guid && reply->info.port_count <= FABRIC_MAX_PORTS &&
           reply->arrival_port <= reply->info.port_count;
}

static bool read_node(const uint8_t *data, struct ib_node_reply *reply)
{
    uint64_t type = ib_get(data, IB_NODE_TYPE);

    if (type < FABRIC_HOST || type > FABRIC_ROUTER)
        return false;
    reply->info = (struct fabric_node_info){
        .guid = ib_get(data, IB_NODE_GUID),
        .system_guid = ib_get(data, IB_NODE_SYSTEM_GUID),
        .vendor_id = ib_get(data, IB_NODE_VENDOR_ID),
        .revision = ib_get(data, IB_NODE_REVISION),
        .device_id = ib_get(data, IB_NODE_DEVICE_ID),
        .pkey_capacity = ib_get(data, IB_NODE_PARTITION_CAP),
        .type = (enum fabric_node_type)type,
        .port_count = ib_get(data, IB_NODE_PORT_COUNT),
    };
    reply->port_guid = ib_get(data, IB_NODE_PORT_GUID);
    reply->arrival_port = ib_get(data, IB_NODE_LOCAL_PORT);
    return ib_node_is_plausible(reply);
}

static void read_switch(const uint8_t *data, struct fabric_switch_info *info)
{
    fabric_lid top = ib_get(data, IB_SWITCH_LFT_TOP);

    *info = (struct fabric_switch_info){
        .lft_capacity = ib_get(data, IB_SWITCH_LFT_CAP),
        .lft_top = top <= FABRIC_MAX_UNICAST_LID ? top : 0,
        .mft_capacity = ib_get(data, IB_SWITCH_MFT_CAP),
        .mft_top = ib_get(data, IB_SWITCH_MFT_TOP),
        .enforcement_capacity = ib_get(data, IB_SWITCH_ENFORCEMENT_CAP),
        .can_enforce_inbound = ib_get(data, IB_SWITCH_CAN_ENFORCE_IN),
        .can_enforce_outbound = ib_get(data, IB_SWITCH_CAN_ENFORCE_OUT),
        .maps_all_inputs = ib_get(data, IB_SWITCH_OPTIMIZED_SL2VL) & 1,
        .lifetime = ib_get(data, IB_SWITCH_LIFETIME),
        .enhanced_port0 = ib_get(data, IB_SWITCH_ENHANCED_PORT0),
        .port_state_changed = ib_get(data, IB_SWITCH_PORT_STATE_CHANGE),
    };
}

static void write_switch(uint8_t *data, const struct fabric_switch_info *wanted)
{
    ib_put(data, IB_SWITCH_LFT_TOP, wanted->lft_top);
    ib_put(data, IB_SWITCH_MFT_TOP, wanted->mft_top);
    ib_put(data, IB_SWITCH_LIFETIME, wanted->lifetime);
    ib_put(data, IB_SWITCH_PORT_STATE_CHANGE, wanted->port_state_changed);
}

static bool read_sm(const uint8_t *data, struct ib_sm_info *info)
{
    uint64_t state = ib_get(data, IB_SM_STATE);

    if (state > IB_SM_MASTER)
        return false;
    *info = (struct ib_sm_info){
        .guid = ib_get(data, IB_SM_GUID),
        .key = ib_get(data, IB_SM_KEY),
        .act_count = ib_get(data, IB_SM_ACT_COUNT),
        .priority = ib_get(data, IB_SM_PRIORITY),
        .state = (enum ib_sm_state)state,
    };
    return true;
}

static void write_sm(uint8_t *data, const struct ib_sm_info *info)
{
    memset(data, 0, IB_SMP_DATA_SIZE);
    ib_put(data, IB_SM_GUID, info->guid);
    ib_put(data, IB_SM_KEY, info->key);
    ib_put(data, IB_SM_ACT_COUNT, info->act_count);
    ib_put(data, IB_SM_PRIORITY, info->priority);
    ib_put(data, IB_SM_STATE, info->state);
}

static void read_notice(const uint8_t *data, struct ib_notice *notice)
{
    *notice = (struct ib_notice){
        .generic = ib_get(data, IB_NOTICE_GENERIC),
        .trap = ib_get(data, IB_NOTICE_TRAP),
        .issuer = ib_get(data, IB_NOTICE_ISSUER_LID),
        .port = ib_get(data, IB_TRAP129_PORT),
    };
}

const struct ib_family ib_infiniband = {
    .name = "InfiniBand",
    .pma = &ib_infiniband_pma,
    .base_version = UMAD_BASE_VERSION,
    .class_version = IB_SMP_CLASS_VERSION,
    .largest_mtu = LARGEST_MTU,
    .least_mtu = IB_MAD_SIZE,
    .application_pkey = FABRIC_PKEY_DEFAULT,
    .mft_positions_at_once = 1,
    .greatest_weight = UINT8_MAX,
    .image_size = IB_SMP_DATA_SIZE,
    .switch_image_size = IB_SMP_DATA_SIZE,
    .frame = frame,
    .frame_priority_trap = frame_priority_trap,
    .data_offset = data_offset,
    .reply_length = reply_length,
    .echo = echo,
    .read_node = read_node,
    .read_switch = read_switch,
    .read_port = ib_read_port_info,
    .read_sm = read_sm,
    .read_notice = read_notice,
    .read_block = ib_read_block,
    .write_block = ib_write_block,
    .write_switch = write_switch,
    .write_port = ib_write_port_info,
    .write_m_key = ib_write_m_key,
    .write_sm = write_sm,
};

void ib_smp_make_reply(uint8_t *mad, uint16_t status)
{
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(mad, IB_SMP_STATUS, status);
    ib_put(mad, IB_SMP_RETURNING, ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE);
}

const char *ib_attribute_name(uint16_t attribute)
{
    switch (attribute) {
    case UMAD_SM_ATTR_NODE_DESC:
        return "NodeDescription";
    case UMAD_SM_ATTR_NODE_INFO:
        return "NodeInfo";
    case UMAD_SM_ATTR_SWITCH_INFO:
        return "SwitchInfo";
    case UMAD_SM_ATTR_GUID_INFO:
        return "GUIDInfo";
    case UMAD_SM_ATTR_PORT_INFO:
        return "PortInfo";
    case UMAD_SM_ATTR_PKEY_TABLE:
        return "PKey";
    case UMAD_SM_ATTR_SLVL_TABLE:
        return "SL2VL";
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return "VLArb";
    case UMAD_SM_ATTR_LINEAR_FT:
        return "LFT";
    case UMAD_SM_ATTR_MCAST_FT:
        return "MFT";
    case UMAD_SM_ATTR_SM_INFO:
        return "SMInfo";
    case UMAD_SM_ATTR_MLNX_EXT_PORT_INFO:
        return "MlnxExtPortInfo";
    case IB_ATTR_GENERAL_INFO:
        return "GeneralInfo";
    case IB_ATTR_AR_INFO:
        return "ARInfo";
    case IB_ATTR_PRIVATE_LFT_INFO:
        return "PrivateLFTInfo";
    case IB_ATTR_EXT_NODE_INFO:
        return "MlnxExtNodeInfo";
    case IB_ATTR_VIRTUALIZATION_INFO:
        return "VirtualizationInfo";
    case IB_ATTR_VPORT_STATE:
        return "VPortState";
    case IB_ATTR_PORT_STATE:
        return "PortStateInfo";
    case IB_ATTR_CHANNEL_MAP:
        return "SCMap";
    case IB_ATTR_BUFFERS:
        return "BufferControl";
    default:
        return "unknown";
    }
}
