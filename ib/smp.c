/* InfiniBand's subnet management packets: the operations of ib/family.h. */
#include "ib/family.h"

#include "cs/alloc.h"
#include "ib/codes.h"
#include "ib/vendor_wire.h"

#include <string.h>

/* ---- Headers and modifiers ---- */

enum {
    PKEY_MODIFIER_PORT_SHIFT = 16,
    SL2VL_MODIFIER_INPUT_SHIFT = 8,
    SL2VL_MODIFIER_ALL_INPUTS = 1 << 17,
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
            return SL2VL_MODIFIER_ALL_INPUTS | smp->port;
        return smp->block << SL2VL_MODIFIER_INPUT_SHIFT | smp->port;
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

void ib_trap144_start(uint8_t *notice)
{
    ib_put(notice, IB_NOTICE_GENERIC, true);
    ib_put(notice, IB_NOTICE_TYPE, NOTICE_INFORMATIONAL);
    ib_put(notice, IB_NOTICE_PRODUCER, FABRIC_HOST);
    ib_put(notice, IB_NOTICE_TRAP, UMAD_SM_LOCAL_CHANGES_TRAP);
}

static size_t frame_priority_trap(uint8_t *mad, fabric_lid own, uint32_t tid)
{
    uint8_t *notice = mad + IB_SMP_DATA;

    ib_mad_start(mad, IB_MAD_SIZE, UMAD_BASE_VERSION, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP,
                 UMAD_ATTR_NOTICE, tid);
    ib_trap144_start(notice);
    ib_put(notice, IB_NOTICE_ISSUER_LID, own);
    ib_put(notice, IB_TRAP144_LID, own);
    ib_put(notice, IB_TRAP144_HAS_FLAGS, true);
    ib_put(notice, IB_TRAP144_CAPABILITIES, IB_CAP_IS_SM);
    ib_put(notice, IB_TRAP144_PRIORITY_CHANGED, true);
    return IB_MAD_SIZE;
}

static size_t frame(uint8_t *mad, const struct ib_smp *smp, uint32_t tid)
{
    ib_mad_start(mad, IB_MAD_SIZE, UMAD_BASE_VERSION,
                 smp->lid ? UMAD_CLASS_SUBN_LID_ROUTED : UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                 smp->method, smp->attribute, tid);
    ib_put(mad, IB_MAD_MODIFIER, modifier_of(smp));
    ib_put(mad, IB_SMP_M_KEY, smp->m_key);
    if (smp->lid)
        return IB_MAD_SIZE;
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

    /* Only an MFT's position uses the top byte too, and it cannot make two attributes alike. */
    return modifier ^ (uint32_t)ib_get(mad, IB_MAD_ATTRIBUTE) << 24;
}

/* ---- NodeInfo, SwitchInfo, SMInfo and Notice ---- */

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

/* ---- PortInfo ---- */

enum {
    /* Some ports report this while they recover from a burst of errors; the link is still up. */
    STATE_ACTIVE_DEFER = 5,
    EXTENDED_SPEEDS_OFF = 30,
};

/* Each of these fields reports one choice as one bit. Each list ends with 0. */
static const uint8_t widths[] = {1, 4, 8, 12, 2, 0};
static const uint8_t speeds[] = {FABRIC_SDR, FABRIC_DDR, FABRIC_QDR, 0};
static const uint8_t extended_speeds[] = {FABRIC_FDR, FABRIC_EDR, FABRIC_HDR, FABRIC_NDR, 0};
static const uint8_t extended_speeds2[] = {FABRIC_XDR, 0};

/* 0, which stands for an unknown width or speed, unless exactly one known bit is set. */
static uint8_t choice(uint64_t bits, const uint8_t *choices)
{
    for (size_t i = 0; choices[i]; i++) {
        if (bits == 1U << i)
            return choices[i];
    }
    return 0;
}

static enum fabric_speed read_speed(const uint8_t *data, const struct fabric_port_info *info)
{
    uint64_t extended2 = ib_get(data, IB_PORT_SPEED_EXT2_ACTIVE);
    uint64_t extended = ib_get(data, IB_PORT_SPEED_EXT_ACTIVE);

    if (extended2 && (info->capabilities2 & IB_CAP2_EXTENDED_SPEEDS2))
        return choice(extended2, extended_speeds2);
    if (extended && (info->capabilities & IB_CAP_EXTENDED_SPEEDS))
        return choice(extended, extended_speeds);
    return choice(ib_get(data, IB_PORT_SPEED_ACTIVE), speeds);
}

/* The greatest choice that is both supported and enabled, or 0. */
static uint8_t best(const uint8_t *data, ib_field supported, ib_field enabled,
                    const uint8_t *choices)
{
    uint64_t bits = ib_get(data, supported) & ib_get(data, enabled);
    uint8_t greatest = 0;

    for (size_t i = 0; choices[i]; i++) {
        if (bits >> i & 1)
            greatest = CS_MAX(greatest, choices[i]);
    }
    return greatest;
}

static enum fabric_speed read_best_speed(const uint8_t *data, const struct fabric_port_info *info)
{
    uint8_t speed = 0;

    if (info->capabilities2 & IB_CAP2_EXTENDED_SPEEDS2)
        speed =
            best(data, IB_PORT_SPEED_EXT2_SUPPORTED, IB_PORT_SPEED_EXT2_ENABLED, extended_speeds2);
    if (!speed && (info->capabilities & IB_CAP_EXTENDED_SPEEDS) &&
        ib_get(data, IB_PORT_SPEED_EXT_ENABLED) != EXTENDED_SPEEDS_OFF)
        speed = best(data, IB_PORT_SPEED_EXT_SUPPORTED, IB_PORT_SPEED_EXT_ENABLED, extended_speeds);
    if (!speed)
        speed = best(data, IB_PORT_SPEED_SUPPORTED, IB_PORT_SPEED_ENABLED, speeds);
    return speed;
}

static struct fabric_port_settings read_settings(const uint8_t *data)
{
    fabric_lid lid = ib_get(data, IB_PORT_LID);

    return (struct fabric_port_settings){
        .prefix = ib_get(data, IB_PORT_PREFIX),
        .lid = lid <= FABRIC_MAX_UNICAST_LID ? lid : 0,
        .sm_lid = ib_get(data, IB_PORT_SM_LID),
        .lmc = ib_get(data, IB_PORT_LMC),
        .sm_sl = ib_get(data, IB_PORT_SM_SL),
        .subnet_timeout = ib_get(data, IB_PORT_SUBNET_TIMEOUT),
        .mtu = ib_mtu_bytes(ib_get(data, IB_PORT_NEIGHBOR_MTU)),
        .vls = ib_vl_count(ib_get(data, IB_PORT_OPERATIONAL_VLS)),
        .hoq_life = ib_get(data, IB_PORT_HOQ_LIFE),
        .vl_stall_count = ib_get(data, IB_PORT_VL_STALL_COUNT),
        .phy_error_threshold = ib_get(data, IB_PORT_PHY_ERROR_THRESHOLD),
        .overrun_threshold = ib_get(data, IB_PORT_OVERRUN_THRESHOLD),
        .enforce_inbound = ib_get(data, IB_PORT_ENFORCE_IN),
        .enforce_outbound = ib_get(data, IB_PORT_ENFORCE_OUT),
    };
}

static void read_capabilities(const uint8_t *data, struct fabric_port_info *info)
{
    info->capabilities = ib_get(data, IB_PORT_CAPABILITIES);
    if (info->capabilities & IB_CAP_MASK2)
        info->capabilities2 = ib_get(data, IB_PORT_CAPABILITIES2);
    info->m_key = (struct fabric_m_key){
        .value = ib_get(data, IB_PORT_M_KEY),
        .lease = ib_get(data, IB_PORT_M_KEY_LEASE),
        .protection = ib_get(data, IB_PORT_M_KEY_PROTECT),
    };
    info->can_reregister = info->capabilities & IB_CAP_CLIENT_REREGISTER;
    info->has_mft_top = info->capabilities & IB_CAP_MFT_TOP;
    info->guid_capacity = ib_get(data, IB_PORT_GUID_CAP);
    info->runs_sm = info->capabilities & IB_CAP_IS_SM;
    info->has_virtual_ports = info->capabilities2 & IB_CAP2_VIRTUALIZATION;
}

static bool read_port(const uint8_t *data, const struct fabric_port_info *port0,
                      struct fabric_port_info *info)
{
    uint64_t state = ib_get(data, IB_PORT_STATE);

    if (state == STATE_ACTIVE_DEFER)
        state = FABRIC_ACTIVE;

    /* A base port 0 has no meaningful state, so only a port with a cable must report one. */
    bool state_is_valid = state >= FABRIC_DOWN && state <= FABRIC_ACTIVE;
    if (port0 && !state_is_valid)
        return false;

    *info = (struct fabric_port_info){
        .settings = read_settings(data),
        .state = state_is_valid ? (enum fabric_port_state)state : FABRIC_DOWN,
        .mtu_capacity = ib_mtu_bytes(ib_get(data, IB_PORT_MTU_CAP)),
        .vl_capacity = ib_vl_count(ib_get(data, IB_PORT_VL_CAP)),
        .low_vl_arb_capacity = ib_get(data, IB_PORT_VL_ARB_LOW_CAP),
        .high_vl_arb_capacity = ib_get(data, IB_PORT_VL_ARB_HIGH_CAP),
        .width = choice(ib_get(data, IB_PORT_WIDTH_ACTIVE), widths),
        .disabled = ib_get(data, IB_PORT_PHYS_STATE) == IB_PHYSICAL_DISABLED,
    };
    if (port0) {
        info->capabilities = port0->capabilities;
        info->capabilities2 = port0->capabilities2;
    } else {
        read_capabilities(data, info);
    }
    info->has_error_thresholds = true;
    info->maps_sls = info->capabilities & IB_CAP_SL_MAPPING;
    info->has_extended_speeds = info->capabilities & IB_CAP_EXTENDED_SPEEDS;
    info->speed = read_speed(data, info);
    info->best_speed = read_best_speed(data, info);
    info->best_width = best(data, IB_PORT_WIDTH_SUPPORTED, IB_PORT_WIDTH_ENABLED, widths);
    return true;
}

static void write_address(uint8_t *data, const struct fabric_port_settings *settings)
{
    ib_put(data, IB_PORT_PREFIX, settings->prefix);
    ib_put(data, IB_PORT_LID, settings->lid);
    ib_put(data, IB_PORT_SM_LID, settings->sm_lid);
    ib_put(data, IB_PORT_LMC, settings->lmc);
    ib_put(data, IB_PORT_SM_SL, settings->sm_sl);
    ib_put(data, IB_PORT_SUBNET_TIMEOUT, settings->subnet_timeout);
}

static void write_link(uint8_t *data, const struct fabric_port_settings *settings)
{
    ib_put(data, IB_PORT_NEIGHBOR_MTU, ib_mtu_code(settings->mtu));
    ib_put(data, IB_PORT_OPERATIONAL_VLS, ib_vl_code(settings->vls));
    ib_put(data, IB_PORT_HOQ_LIFE, settings->hoq_life);
    ib_put(data, IB_PORT_VL_STALL_COUNT, settings->vl_stall_count);
    ib_put(data, IB_PORT_PHY_ERROR_THRESHOLD, settings->phy_error_threshold);
    ib_put(data, IB_PORT_OVERRUN_THRESHOLD, settings->overrun_threshold);
    ib_put(data, IB_PORT_ENFORCE_IN, settings->enforce_inbound);
    ib_put(data, IB_PORT_ENFORCE_OUT, settings->enforce_outbound);
}

static void write_port(uint8_t *data, const struct ib_port_change *change)
{
    /* Written back as read, these would be illegal or act as commands; 0 means "no change". */
    static const ib_field unchanged[] = {
        IB_PORT_DOWN_DEFAULT,      IB_PORT_WIDTH_ENABLED,      IB_PORT_SPEED_ENABLED,
        IB_PORT_SPEED_EXT_ENABLED, IB_PORT_SPEED_EXT2_ENABLED,
    };
    bool is_down = ib_get(data, IB_PORT_STATE) == FABRIC_DOWN;

    for (size_t i = 0; i < CS_COUNT(unchanged); i++)
        ib_put(data, unchanged[i], 0);
    ib_put(data, IB_PORT_STATE, change->state);
    ib_put(data, IB_PORT_PHYS_STATE, change->physical);
    ib_put(data, IB_PORT_CLIENT_REREGISTER, change->reregister);
    /* A port that is Down may report values here that it refuses in a Set. */
    if (change->physical || is_down)
        ib_put(data, IB_PORT_NEIGHBOR_MTU,
               ib_mtu_code(ib_mtu_bytes(ib_get(data, IB_PORT_NEIGHBOR_MTU))));
    if (change->address)
        write_address(data, change->address);
    if (change->link)
        write_link(data, change->link);
}

static void write_m_key(uint8_t *data, const struct fabric_m_key *key)
{
    ib_put(data, IB_PORT_M_KEY, key->value);
    ib_put(data, IB_PORT_M_KEY_LEASE, key->lease);
    ib_put(data, IB_PORT_M_KEY_PROTECT, key->protection);
}

/* ---- Table blocks ---- */

#define VL_OF(sl) IB_BITS(0, (sl)*4, 4)
#define MASK(i) IB_BYTES((i)*2, 2)
#define GUID(i) IB_BYTES((i)*8, 8)

_Static_assert(sizeof(struct fabric_vl_arb) == IB_SMP_DATA_SIZE, "laid out as on the wire");

static void read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                       union fabric_block *to)
{
    (void)number;
    for (unsigned sl = 0; kind == FABRIC_SL2VL && sl < FABRIC_SLS; sl++)
        to->sl2vl.vls[sl] = ib_get(data, VL_OF(sl));
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        to->mft.masks[i] = ib_get(data, MASK(i));
    for (unsigned i = 0; kind == FABRIC_ALIASES && i < FABRIC_ALIAS_BLOCK; i++)
        to->aliases.guids[i] = ib_get(data, GUID(i));
    if (kind == FABRIC_VL_ARB)
        memcpy(&to->arbitration, data, sizeof(to->arbitration));
}

static void write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data,
                        const void *block)
{
    const struct fabric_sl2vl *sl2vl = block;
    const struct fabric_mft_block *mft = block;
    const struct fabric_aliases *aliases = block;

    (void)number;
    for (unsigned sl = 0; kind == FABRIC_SL2VL && sl < FABRIC_SLS; sl++)
        ib_put(data, VL_OF(sl), sl2vl->vls[sl]);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        ib_put(data, MASK(i), mft->masks[i]);
    for (unsigned i = 0; kind == FABRIC_ALIASES && i < FABRIC_ALIAS_BLOCK; i++)
        ib_put(data, GUID(i), aliases->guids[i]);
    if (kind == FABRIC_VL_ARB)
        memcpy(data, block, sizeof(struct fabric_vl_arb));
}

/* ---- The family ---- */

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
    .read_port = read_port,
    .read_sm = read_sm,
    .read_notice = read_notice,
    .read_block = read_block,
    .write_block = write_block,
    .write_switch = write_switch,
    .write_port = write_port,
    .write_m_key = write_m_key,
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
    static const struct {
        uint16_t id;
        const char *name;
    } names[] = {
        {UMAD_SM_ATTR_NODE_DESC, "NodeDescription"},
        {UMAD_SM_ATTR_NODE_INFO, "NodeInfo"},
        {UMAD_SM_ATTR_SWITCH_INFO, "SwitchInfo"},
        {UMAD_SM_ATTR_GUID_INFO, "GUIDInfo"},
        {UMAD_SM_ATTR_PORT_INFO, "PortInfo"},
        {UMAD_SM_ATTR_PKEY_TABLE, "PKey"},
        {UMAD_SM_ATTR_SLVL_TABLE, "SL2VL"},
        {UMAD_SM_ATTR_VL_ARB_TABLE, "VLArb"},
        {UMAD_SM_ATTR_LINEAR_FT, "LFT"},
        {UMAD_SM_ATTR_MCAST_FT, "MFT"},
        {UMAD_SM_ATTR_SM_INFO, "SMInfo"},
        {UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, "MlnxExtPortInfo"},
        {IB_ATTR_GENERAL_INFO, "GeneralInfo"},
        {IB_ATTR_AR_INFO, "ARInfo"},
        {IB_ATTR_PRIVATE_LFT_INFO, "PrivateLFTInfo"},
        {IB_ATTR_EXT_NODE_INFO, "MlnxExtNodeInfo"},
        {IB_ATTR_VIRTUALIZATION_INFO, "VirtualizationInfo"},
        {IB_ATTR_VPORT_STATE, "VPortState"},
        {IB_ATTR_PORT_STATE, "PortStateInfo"},
        {IB_ATTR_CHANNEL_MAP, "SCMap"},
        {IB_ATTR_BUFFERS, "BufferControl"},
    };

    for (size_t i = 0; i < CS_COUNT(names); i++) {
        if (names[i].id == attribute)
            return names[i].name;
    }
    return "unknown";
}
