/* Omni-Path's attributes of nodes, ports and SMs, and its table of operations. */
#include "opa/family.h"

#include "config/config.h"
#include "cs/alloc.h"
#include "opa/private.h"

#include <string.h>

/* ---- NodeInfo, SwitchInfo, SMInfo and Notice ---- */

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

/* ---- PortInfo and PortStateInfo ---- */

enum {
    STATES_SIZE = 4,
    MOST_DATA_VLS = 15, /* those above the management VL are not used */
    MOST_WIDTH = 4,
    FORMAT_9B = 0x2, /* InfiniBand's headers, which carry 16-bit LIDs */
    /* Slows the management packets of a host that may not manage. */
    LIMITED_CREDIT_RATE = 18,
    /* The errors in framing after which a link has to train again to be of any use. */
    ERRORS_THAT_RESTART = 0x172000,
};

/* Bit n stands for n + 1 lanes. */
static uint8_t widest(uint64_t bits)
{
    uint8_t width = MOST_WIDTH;

    while (width && !(bits >> (width - 1) & 1))
        width--;
    return width;
}

/* By the names that Linux gives them. */
static enum fabric_speed fastest(uint64_t bits)
{
    if (bits & OPA_SPEED_25G)
        return FABRIC_EDR;
    return bits & OPA_SPEED_12G ? FABRIC_FDR : FABRIC_SPEED_UNKNOWN;
}

/* A link that loses a lane stays up, on fewer. */
static uint8_t read_width(const uint8_t *data)
{
    uint8_t downgraded = CS_MIN(widest(ib_get(data, OPA_PORT_DOWNGRADE_TX_ACTIVE)),
                                widest(ib_get(data, OPA_PORT_DOWNGRADE_RX_ACTIVE)));

    return downgraded ? downgraded : widest(ib_get(data, OPA_PORT_WIDTH_ACTIVE));
}

static uint8_t vl_count(uint64_t count)
{
    return (uint8_t)CS_MIN(CS_MAX(count, 1), MOST_DATA_VLS);
}

static enum fabric_port_state state_in(const uint8_t *data)
{
    uint64_t state = ib_get(data + OPA_PORT_STATES, OPA_STATE_LOGICAL);

    return state <= FABRIC_ACTIVE ? (enum fabric_port_state)state : FABRIC_STATE_UNKNOWN;
}

/* VL 0's, unless another SM has kept the port off that one. */
static unsigned link_mtu_code(const uint8_t *data)
{
    unsigned code = 0;

    for (unsigned vl = 0; !code && vl < MOST_DATA_VLS; vl++)
        code = ib_get(data, OPA_PORT_MTU(vl));
    return code;
}

static struct fabric_port_settings read_link(const uint8_t *data)
{
    return (struct fabric_port_settings){
        .mtu = opa_mtu_bytes(link_mtu_code(data)),
        .vls = vl_count(ib_get(data, OPA_PORT_OPERATIONAL_VLS)),
        .hoq_life = ib_get(data, OPA_PORT_HOQ_LIFE(0)),
        .vl_stall_count = ib_get(data, OPA_PORT_VL_STALL_COUNT(0)),
        .enforce_inbound = ib_get(data, OPA_PORT_ENFORCE_IN),
        .enforce_outbound = ib_get(data, OPA_PORT_ENFORCE_OUT),
    };
}

static uint16_t read_open_vls(const uint8_t *data)
{
    unsigned least = CS_MAX(link_mtu_code(data), 1);
    uint16_t vls = 0;

    for (unsigned vl = 0; vl < MOST_DATA_VLS; vl++)
        vls |= (ib_get(data, OPA_PORT_MTU(vl)) >= least) << vl;
    return vls;
}

static void read_end_port(const uint8_t *data, struct fabric_port_info *info)
{
    fabric_lid lid = ib_get(data, OPA_PORT_LID);

    info->settings.prefix = ib_get(data, OPA_PORT_PREFIX);
    info->settings.lid = lid <= FABRIC_MAX_UNICAST_LID ? lid : 0;
    info->settings.sm_lid = ib_get(data, OPA_PORT_SM_LID);
    info->settings.lmc = (uint8_t)CS_MIN(ib_get(data, OPA_PORT_LMC), OPA_MOST_LMC);
    info->settings.sm_sl = ib_get(data, OPA_PORT_SM_SL);
    info->settings.subnet_timeout = ib_get(data, OPA_PORT_SUBNET_TIMEOUT);
    info->m_key = (struct fabric_m_key){
        .value = ib_get(data, OPA_PORT_M_KEY),
        .lease = ib_get(data, OPA_PORT_M_KEY_LEASE),
        .protection = ib_get(data, OPA_PORT_M_KEY_PROTECT),
    };
    info->capabilities = ib_get(data, OPA_PORT_CAPABILITIES);
    info->runs_sm = info->capabilities & IB_CAP_IS_SM;
    info->has_mft_top = true;
    /* A switch's port 0 has no neighbour, and no clients. */
    info->can_reregister = info->neighbour_guid != 0;
    /* An HFI shows how many of its VLs have credits, and not how many it was told to have. */
    if (info->neighbour_guid)
        info->settings.vls = 0;
}

/* The model has room for two blocks of each table, but a section cannot be written in parts. */
static uint8_t arbitration_capacity(const uint8_t *data, ib_field field)
{
    return (uint8_t)CS_MIN(ib_get(data, field), FABRIC_VL_ARB_BLOCK);
}

static bool read_port(const uint8_t *data, const struct fabric_port_info *port0,
                      struct fabric_port_info *info)
{
    enum fabric_port_state state = state_in(data);

    if (port0 && !state)
        return false;
    *info = (struct fabric_port_info){
        .settings = read_link(data),
        .state = state ? state : FABRIC_DOWN,
        .neighbour_guid = state > FABRIC_DOWN ? ib_get(data, OPA_PORT_NEIGHBOR_GUID) : 0,
        .speed = fastest(ib_get(data, OPA_PORT_SPEED_ACTIVE)),
        .best_speed =
            fastest(ib_get(data, OPA_PORT_SPEED_SUPPORTED) & ib_get(data, OPA_PORT_SPEED_ENABLED)),
        .width = read_width(data),
        .best_width =
            widest(ib_get(data, OPA_PORT_WIDTH_SUPPORTED) & ib_get(data, OPA_PORT_WIDTH_ENABLED)),
        .mtu_capacity = opa_mtu_bytes(ib_get(data, OPA_PORT_MTU_CAP)),
        .vl_capacity = vl_count(ib_get(data, OPA_PORT_VL_CAP)),
        .low_vl_arb_capacity = arbitration_capacity(data, OPA_PORT_VL_ARB_LOW_CAP),
        .high_vl_arb_capacity = arbitration_capacity(data, OPA_PORT_VL_ARB_HIGH_CAP),
        .disabled = ib_get(data + OPA_PORT_STATES, OPA_STATE_PHYSICAL) == OPA_PHYS_DISABLED,
        .maps_sls = true,
        .open_vls = read_open_vls(data),
        .management_allowed = ib_get(data, OPA_PORT_MGMT_ALLOWED),
    };
    if (!port0) {
        read_end_port(data, info);
        return true;
    }
    info->capabilities = port0->capabilities;
    info->settings.checks_source = true;
    info->settings.source_lid = ib_get(data, OPA_PORT_LID);
    info->settings.source_lmc = ib_get(data, OPA_PORT_LMC);
    return true;
}

static void write_address(uint8_t *data, const struct fabric_port_settings *settings)
{
    ib_put(data, OPA_PORT_PREFIX, settings->prefix);
    ib_put(data, OPA_PORT_LID, settings->lid);
    ib_put(data, OPA_PORT_SM_LID, settings->sm_lid);
    ib_put(data, OPA_PORT_LMC, settings->lmc);
    ib_put(data, OPA_PORT_SM_SL, settings->sm_sl);
    ib_put(data, OPA_PORT_SUBNET_TIMEOUT, settings->subnet_timeout);
}

/* A link may lose one lane, and trains again if it loses more. An HFI also does so at once if the
 * present width is left out. */
static uint64_t allowed_downgrades(const uint8_t *data)
{
    uint64_t trained = ib_get(data, OPA_PORT_WIDTH_ACTIVE);

    return (trained | trained >> 1 | ib_get(data, OPA_PORT_DOWNGRADE_TX_ACTIVE) |
            ib_get(data, OPA_PORT_DOWNGRADE_RX_ACTIVE)) &
           ib_get(data, OPA_PORT_DOWNGRADE_SUPPORTED);
}

/* What may change only before the link is armed. An HFI keeps its MTUs when its link restarts. */
static void write_new_link(uint8_t *data, const struct fabric_port_settings *settings)
{
    ib_put(data, OPA_PORT_OPERATIONAL_VLS, settings->vls);
    for (unsigned vl = 0; vl < MOST_DATA_VLS; vl++)
        ib_put(data, OPA_PORT_MTU(vl), 0);
    ib_put(data, OPA_PORT_MTU(OPA_MANAGEMENT_VL), OPA_MTU_2048);
    ib_put(data, OPA_PORT_FORMATS_ENABLED, FORMAT_9B);
    /* Port 0 has no cable. */
    if (!ib_get(data, OPA_PORT_NEIGHBOR_GUID))
        return;
    ib_put(data, OPA_PORT_ERROR_ACTION, ERRORS_THAT_RESTART);
    ib_put(data, OPA_PORT_DOWNGRADE_ENABLED, allowed_downgrades(data));
}

static void open_vls(uint8_t *data, const struct ib_port_change *change)
{
    unsigned code = opa_mtu_code(change->link->mtu);

    for (unsigned vl = 0; vl < MOST_DATA_VLS; vl++) {
        if (change->open_vls >> vl & 1)
            ib_put(data, OPA_PORT_MTU(vl), CS_MAX(ib_get(data, OPA_PORT_MTU(vl)), code));
    }
}

static void write_switch_port(uint8_t *data, const struct fabric_port_settings *settings)
{
    bool is_trusted =
        ib_get(data, OPA_PORT_NEIGHBOR_IS_SWITCH) || ib_get(data, OPA_PORT_MGMT_ALLOWED);

    ib_put(data, OPA_PORT_LID, settings->source_lid);
    ib_put(data, OPA_PORT_LMC, settings->source_lmc);
    ib_put(data, OPA_PORT_ENFORCE_IN, settings->enforce_inbound);
    ib_put(data, OPA_PORT_ENFORCE_OUT, settings->enforce_outbound);
    /* Directed routes can form credit loops, so their packets must not wait for credits. */
    ib_put(data, OPA_PORT_FLOW_CONTROL, 1U << OPA_MANAGEMENT_VL);
    ib_put(data, OPA_PORT_VL15_CREDIT_RATE, is_trusted ? 0 : LIMITED_CREDIT_RATE);
    /* VL 0's are the ones that are read back. */
    for (unsigned vl = 0; vl <= OPA_MANAGEMENT_VL; vl++) {
        if (vl && !ib_get(data, OPA_PORT_MTU(vl)))
            continue;
        ib_put(data, OPA_PORT_HOQ_LIFE(vl), settings->hoq_life);
        ib_put(data, OPA_PORT_VL_STALL_COUNT(vl), settings->vl_stall_count);
    }
}

static void write_state(uint8_t *data, enum fabric_port_state state)
{
    memset(data, 0, STATES_SIZE);
    ib_put(data, OPA_STATE_LOGICAL, state);
}

static void write_port(uint8_t *data, const struct ib_port_change *change)
{
    /* In these, 0 means "no change". */
    static const ib_field unchanged[] = {OPA_PORT_WIDTH_ENABLED, OPA_PORT_SPEED_ENABLED,
                                         OPA_PORT_CRC_ENABLED, OPA_PORT_INIT_REASON,
                                         OPA_PORT_OPERATIONAL_VLS};
    /* Down cannot be asked for: a link is restarted by its physical state alone. */
    bool restarts = change->state == FABRIC_DOWN && !change->physical;

    for (size_t i = 0; i < CS_COUNT(unchanged); i++)
        ib_put(data, unchanged[i], 0);
    if (change->address)
        write_address(data, change->address);
    if (change->link && state_in(data) == FABRIC_INIT)
        write_new_link(data, change->link);
    if (change->link)
        open_vls(data, change);
    if (change->link && change->link->checks_source)
        write_switch_port(data, change->link);
    ib_put(data, OPA_PORT_CLIENT_REREGISTER, change->reregister);
    write_state(data + OPA_PORT_STATES,
                change->state == FABRIC_DOWN ? FABRIC_STATE_UNKNOWN : change->state);
    ib_put(data + OPA_PORT_STATES, OPA_STATE_PHYSICAL,
           restarts ? IB_PHYSICAL_POLLING : change->physical);
}

static void write_m_key(uint8_t *data, const struct fabric_m_key *key)
{
    ib_put(data, OPA_PORT_M_KEY, key->value);
    ib_put(data, OPA_PORT_M_KEY_LEASE, key->lease);
    ib_put(data, OPA_PORT_M_KEY_PROTECT, key->protection);
}

static void read_state(const uint8_t *data, uint8_t *image)
{
    memcpy(image + OPA_PORT_STATES, data, STATES_SIZE);
}

static const char *doubt_neighbour(const uint8_t *image, const struct ib_node_reply *reply)
{
    bool is_switch = reply->info.type == FABRIC_SWITCH;

    if (ib_get(image, OPA_PORT_NEIGHBOR_GUID) != reply->info.guid)
        return "its node GUID is not the one that the link learnt";
    if (ib_get(image, OPA_PORT_NEIGHBOR_PORT) != reply->arrival_port)
        return "its port number is not the one that the link learnt";
    if (ib_get(image, OPA_PORT_NEIGHBOR_IS_SWITCH) != is_switch)
        return "it is not the kind of node that the link learnt";
    if (!is_switch && reply->port_guid != opa_port_guid(reply->info.guid, reply->arrival_port))
        return "its port GUID does not follow from its node GUID";
    return NULL;
}

static const char *refuse_link(const uint8_t *image, const uint8_t *far_image)
{
    if (ib_get(image, OPA_PORT_MTU_CAP) < OPA_MTU_2048)
        return "its MTU is too small for management packets";
    if (!(ib_get(image, OPA_PORT_FORMATS_SUPPORTED) & FORMAT_9B))
        return "it does not support 9B packets";
    if (!ib_get(far_image, OPA_PORT_BUFFER_SPACE))
        return "the other end has no buffers";
    return NULL;
}

/* ---- The family ---- */

const struct ib_family opa_omni_path = {
    .name = "Omni-Path",
    .pma = &opa_pma,
    .base_version = OPA_BASE_VERSION,
    .class_version = OPA_CLASS_VERSION,
    .largest_mtu = OPA_LARGEST_MTU,
    .least_mtu = OPA_MAD_SIZE,
    .application_pkey = OPA_PKEY_APPLICATION & FABRIC_PKEY_BASE,
    .has_management_keys = true,
    .has_scs = true,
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
    .read_port = read_port,
    .read_sm = read_sm,
    .read_notice = read_notice,
    .read_block = opa_read_block,
    .write_switch = write_switch,
    .write_port = write_port,
    .write_m_key = write_m_key,
    .write_sm = write_sm,
    .write_block = opa_write_block,
    .read_state = read_state,
    .write_state = write_state,
    .doubt_neighbour = doubt_neighbour,
    .refuse_link = refuse_link,
    .plan_channel = opa_plan_channel,
    .sc_of_sl = opa_sc_index_of_sl,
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
