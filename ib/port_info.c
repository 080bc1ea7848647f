#include "ib/port_info.h"

#include "cs/alloc.h"
#include "ib/codes.h"

enum {
    /* Some ports report this while they recover from a burst of errors; the link is still up. */
    STATE_ACTIVE_DEFER = 5,
    EXTENDED_SPEEDS_OFF = 30,
};

/* Each of these fields reports one choice as one bit. */
static const uint8_t widths[] = {1, 4, 8, 12, 2};
static const uint8_t speeds[] = {FABRIC_SDR, FABRIC_DDR, FABRIC_QDR};
static const uint8_t extended_speeds[] = {FABRIC_FDR, FABRIC_EDR, FABRIC_HDR, FABRIC_NDR};
static const uint8_t extended_speeds2[] = {FABRIC_XDR};

/* 0, which stands for an unknown width or speed, unless exactly one known bit is set. */
static uint8_t choice(uint64_t bits, const uint8_t *choices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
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
        return choice(extended2, extended_speeds2, CS_COUNT(extended_speeds2));
    if (extended && (info->capabilities & IB_CAP_EXTENDED_SPEEDS))
        return choice(extended, extended_speeds, CS_COUNT(extended_speeds));
    return choice(ib_get(data, IB_PORT_SPEED_ACTIVE), speeds, CS_COUNT(speeds));
}

/* The greatest choice that is both supported and enabled, or 0. */
static uint8_t best(const uint8_t *data, ib_field supported, ib_field enabled,
                    const uint8_t *choices, size_t count)
{
    uint64_t bits = ib_get(data, supported) & ib_get(data, enabled);
    uint8_t greatest = 0;

    for (size_t i = 0; i < count; i++) {
        if (bits >> i & 1)
            greatest = CS_MAX(greatest, choices[i]);
    }
    return greatest;
}

static enum fabric_speed read_best_speed(const uint8_t *data, const struct fabric_port_info *info)
{
    uint8_t speed = 0;

    if (info->capabilities2 & IB_CAP2_EXTENDED_SPEEDS2)
        speed = best(data, IB_PORT_SPEED_EXT2_SUPPORTED, IB_PORT_SPEED_EXT2_ENABLED,
                     extended_speeds2, CS_COUNT(extended_speeds2));
    if (!speed && (info->capabilities & IB_CAP_EXTENDED_SPEEDS) &&
        ib_get(data, IB_PORT_SPEED_EXT_ENABLED) != EXTENDED_SPEEDS_OFF)
        speed = best(data, IB_PORT_SPEED_EXT_SUPPORTED, IB_PORT_SPEED_EXT_ENABLED, extended_speeds,
                     CS_COUNT(extended_speeds));
    if (!speed)
        speed =
            best(data, IB_PORT_SPEED_SUPPORTED, IB_PORT_SPEED_ENABLED, speeds, CS_COUNT(speeds));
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

bool ib_read_port_info(const uint8_t *data, const struct fabric_port_info *port0,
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
        .low_arbitration_capacity = ib_get(data, IB_PORT_VL_ARB_LOW_CAP),
        .high_arbitration_capacity = ib_get(data, IB_PORT_VL_ARB_HIGH_CAP),
        .width = choice(ib_get(data, IB_PORT_WIDTH_ACTIVE), widths, CS_COUNT(widths)),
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
    info->best_width =
        best(data, IB_PORT_WIDTH_SUPPORTED, IB_PORT_WIDTH_ENABLED, widths, CS_COUNT(widths));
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

void ib_write_port_info(uint8_t *data, const struct ib_port_change *change)
{
    /* What these read as is illegal, or an order, when written back; 0 means "no change". */
    static const ib_field unchanged[] = {
        IB_PORT_DOWN_DEFAULT,      IB_PORT_WIDTH_ENABLED,      IB_PORT_SPEED_ENABLED,
        IB_PORT_SPEED_EXT_ENABLED, IB_PORT_SPEED_EXT2_ENABLED,
    };

    for (size_t i = 0; i < CS_COUNT(unchanged); i++)
        ib_put(data, unchanged[i], 0);
    ib_put(data, IB_PORT_STATE, change->state);
    ib_put(data, IB_PORT_PHYS_STATE, change->physical);
    ib_put(data, IB_PORT_CLIENT_REREGISTER, change->reregister);
    /* A port that is Down may show anything here, but need not take it back. */
    if (change->physical)
        ib_put(data, IB_PORT_NEIGHBOR_MTU,
               ib_mtu_code(ib_mtu_bytes(ib_get(data, IB_PORT_NEIGHBOR_MTU))));
    if (change->address)
        write_address(data, change->address);
    if (change->link)
        write_link(data, change->link);
}

void ib_write_m_key(uint8_t *data, const struct fabric_m_key *key)
{
    ib_put(data, IB_PORT_M_KEY, key->value);
    ib_put(data, IB_PORT_M_KEY_LEASE, key->lease);
    ib_put(data, IB_PORT_M_KEY_PROTECT, key->protection);
}
