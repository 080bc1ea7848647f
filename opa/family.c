/* Omni-Path's attributes of nodes and managers, and the table of all that the family does. */
#include "opa/family.h"

#include "config/secrets.h"
#include "cs/alloc.h"
#include "opa/blocks.h"
#include "opa/channels.h"
#include "opa/codes.h"
#include "opa/frame.h"
#include "opa/pma.h"
#include "opa/port_info.h"

#include <string.h>

static bool read_node(const uint8_t *data, struct ib_node_reply *reply)
{
    uint64_t type = ib_get(data, OPA_NODE_TYPE);

    if (type != FABRIC_HOST && type != FABRIC_SWITCH)
        return false;
    reply->info = (struct fabric_node_info){
        .guid = ib_get(data, OPA_NODE_GUID),
        .system_guid = ib_get(data, OPA_NODE_SYSTEM_GUID),
        .vendor_id = ib_get(data, OPA_NODE_VENDOR_ID),
        .revision = ib_get(data, OPA_NODE_REVISION),
        .device_id = ib_get(data, OPA_NODE_DEVICE_ID),
        .pkey_capacity = ib_get(data, OPA_NODE_PARTITION_CAP),
        .type = (enum fabric_node_type)type,
        .port_count = ib_get(data, OPA_NODE_PORT_COUNT),
    };
    reply->port_guid = ib_get(data, OPA_NODE_PORT_GUID);
    reply->arrival_port = ib_get(data, OPA_NODE_LOCAL_PORT);
    return ib_node_is_plausible(reply);
}

static void read_switch(const uint8_t *data, struct fabric_switch_info *info)
{
    fabric_lid top = ib_get(data, OPA_SWITCH_LFT_TOP);
    uint32_t mlids = ib_get(data, OPA_SWITCH_MFT_TOP) - OPA_FIRST_MLID;
    uint32_t mft_capacity = CS_MIN(ib_get(data, OPA_SWITCH_MFT_CAP), FABRIC_MLIDS);

    *info = (struct fabric_switch_info){
        .lft_capacity = CS_MIN(ib_get(data, OPA_SWITCH_LFT_CAP), FABRIC_MAX_UNICAST_LID + 1),
        .lft_top = top <= FABRIC_MAX_UNICAST_LID ? top : 0,
        /* The model's blocks are read and written whole. */
        .mft_capacity = mft_capacity - mft_capacity % FABRIC_MFT_BLOCK,
        .mft_top = mlids < FABRIC_MLIDS ? FABRIC_FIRST_MLID + mlids : 0,
        .enforcement_capacity = ib_get(data, OPA_SWITCH_ENFORCEMENT_CAP),
        .can_enforce_inbound = true,
        .can_enforce_outbound = true,
        .maps_all_inputs = true,
        .lifetime = ib_get(data, OPA_SWITCH_LIFETIME),
        .enhanced_port0 = ib_get(data, OPA_SWITCH_ENHANCED_PORT0),
        .port_state_changed = ib_get(data, OPA_SWITCH_PORT_STATE_CHANGE),
        .reroutes_itself = ib_get(data, OPA_SWITCH_ADAPTIVE_ROUTING),
        .rerouting_paused = ib_get(data, OPA_SWITCH_ADAPTIVE_PAUSE),
        .has_odd_address_masks = ib_get(data, OPA_SWITCH_TAKES_ADDRESS_MASKS) &&
                                 ib_get(data, OPA_SWITCH_ADDRESS_MASKS) != OPA_USUAL_ADDRESS_MASKS,
    };
}

static void write_switch(uint8_t *data, const struct fabric_switch_info *wanted)
{
    ib_put(data, OPA_SWITCH_LFT_TOP, wanted->lft_top);
    if (wanted->mft_top >= FABRIC_FIRST_MLID)
        ib_put(data, OPA_SWITCH_MFT_TOP, OPA_FIRST_MLID + wanted->mft_top - FABRIC_FIRST_MLID);
    ib_put(data, OPA_SWITCH_LIFETIME, wanted->lifetime);
    ib_put(data, OPA_SWITCH_PORT_STATE_CHANGE, wanted->port_state_changed);
    ib_put(data, OPA_SWITCH_ROUTING_ENABLED, OPA_ROUTING_LINEAR);
    if (ib_get(data, OPA_SWITCH_TAKES_ADDRESS_MASKS))
        ib_put(data, OPA_SWITCH_ADDRESS_MASKS, OPA_USUAL_ADDRESS_MASKS);
    ib_put(data, OPA_SWITCH_ADAPTIVE_ROUTING, wanted->reroutes_itself);
    ib_put(data, OPA_SWITCH_ADAPTIVE_PAUSE, wanted->rerouting_paused);
    if (!wanted->reroutes_itself)
        ib_put(data, OPA_SWITCH_PORT_GROUP_TOP, 0);
}

/* An SM that was given no key has 0 here, and the vendor's ignores a master with another. */
static bool read_sm(const uint8_t *data, struct ib_sm_info *info)
{
    uint64_t state = ib_get(data, OPA_SM_STATE);
    uint64_t key = ib_get(data, OPA_SM_KEY);

    if (state > IB_SM_MASTER)
        return false;
    *info = (struct ib_sm_info){
        .guid = ib_get(data, OPA_SM_GUID),
        .key = key ? key : CONFIG_PUBLIC_KEY,
        .act_count = ib_get(data, OPA_SM_ACT_COUNT),
        .priority = ib_get(data, OPA_SM_PRIORITY),
        .state = (enum ib_sm_state)state,
    };
    return true;
}

static void write_sm(uint8_t *data, const struct ib_sm_info *info)
{
    memset(data, 0, opa_padded(OPA_SM_INFO_SIZE));
    ib_put(data, OPA_SM_GUID, info->guid);
    ib_put(data, OPA_SM_KEY, info->key == CONFIG_PUBLIC_KEY ? 0 : info->key);
    ib_put(data, OPA_SM_ACT_COUNT, info->act_count);
    ib_put(data, OPA_SM_PRIORITY, info->priority);
    ib_put(data, OPA_SM_INITIAL_PRIORITY, info->priority);
    ib_put(data, OPA_SM_STATE, info->state);
}

static void read_notice(const uint8_t *data, struct ib_notice *notice)
{
    *notice = (struct ib_notice){
        .generic = ib_get(data, IB_NOTICE_GENERIC),
        .trap = ib_get(data, IB_NOTICE_TRAP),
        .issuer = ib_get(data, OPA_NOTICE_ISSUER_LID),
        .port = ib_get(data, OPA_TRAP_PORT),
    };
}

const struct ib_family opa_omni_path = {
    .name = "Omni-Path",
    .pma = &opa_pma,
    .base_version = OPA_BASE_VERSION,
    .class_version = OPA_CLASS_VERSION,
    .largest_mtu = OPA_LARGEST_MTU,
    .least_mtu = OPA_MAD_SIZE,
    .application_pkey = OPA_PKEY_APPLICATION & FABRIC_PKEY_BASE,
    .has_management_keys = true,
    .relabels = true,
    .greatest_weight = OPA_UNLIMITED_WEIGHT - 1,
    .mft_positions_at_once = OPA_MFT_PARTS,
    .image_size = OPA_PORT_INFO_SIZE,
    .switch_image_size = OPA_SWITCH_INFO_SIZE,
    .frame = opa_frame,
    .frame_batch = opa_frame_batch,
    .frame_priority_trap = opa_frame_priority_trap,
    .pkey_index = opa_pkey_index,
    .data_offset = opa_data_offset,
    .reply_length = opa_reply_length,
    .echo = opa_echo,
    .read_node = read_node,
    .read_switch = read_switch,
    .read_port = opa_read_port_info,
    .read_sm = read_sm,
    .read_notice = read_notice,
    .read_block = opa_read_block,
    .write_switch = write_switch,
    .write_port = opa_write_port_info,
    .write_m_key = opa_write_m_key,
    .write_sm = write_sm,
    .write_block = opa_write_block,
    .read_state = opa_read_state,
    .write_state = opa_write_state,
    .doubt_neighbour = opa_doubt_neighbour,
    .refuse_link = opa_refuse_link,
    .plan_channel = opa_plan_channel,
    .label_of_sl = opa_label_of_sl,
    .mapped_vls = opa_mapped_vls,
};

const struct ib_family *opa_family_of(uint8_t base_version)
{
    return base_version == OPA_BASE_VERSION ? &opa_omni_path : &ib_infiniband;
}

const char *opa_attribute_name(uint16_t attribute)
{
    switch (attribute) {
    case OPA_ATTR_AGGREGATE:
        return "Aggregate";
    case OPA_ATTR_SC_TO_SC:
        return "SCtoSC";
    case OPA_ATTR_SC_TO_SL:
        return "SCtoSL";
    case OPA_ATTR_SC_TO_VLT:
        return "SCtoVLt";
    case OPA_ATTR_SC_TO_VLNT:
        return "SCtoVLnt";
    case OPA_ATTR_PORT_STATE_INFO:
        return ib_attribute_name(IB_ATTR_PORT_STATE);
    case OPA_ATTR_BUFFER_CONTROL:
        return ib_attribute_name(IB_ATTR_BUFFERS);
    default:
        return ib_attribute_name(attribute);
    }
}
