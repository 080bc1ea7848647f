#include "opa/port_info.h"

#include "cs/alloc.h"
#include "opa/codes.h"

#include <string.h>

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
    return (uint8_t)CS_MIN(ib_get(data, field), FABRIC_ARBITRATION_BLOCK);
}

bool opa_read_port_info(const uint8_t *data, const struct fabric_port_info *port0,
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
        .low_arbitration_capacity = arbitration_capacity(data, OPA_PORT_VL_ARB_LOW_CAP),
        .high_arbitration_capacity = arbitration_capacity(data, OPA_PORT_VL_ARB_HIGH_CAP),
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

static void write_timers(uint8_t *data, unsigned vl, const struct fabric_port_settings *settings)
{
    ib_put(data, OPA_PORT_HOQ_LIFE(vl), settings->hoq_life);
    ib_put(data, OPA_PORT_VL_STALL_COUNT(vl), settings->vl_stall_count);
}

static void write_switch_port(uint8_t *data, const struct fabric_port_settings *settings)
{
    bool is_trusted =
        ib_get(data, OPA_PORT_NEIGHBOR_IS_SWITCH) || ib_get(data, OPA_PORT_MGMT_ALLOWED);

    ib_put(data, OPA_PORT_LID, settings->source_lid);
    ib_put(data, OPA_PORT_LMC, settings->source_lmc);
    ib_put(data, OPA_PORT_ENFORCE_IN, settings->enforce_inbound);
    ib_put(data, OPA_PORT_ENFORCE_OUT, settings->enforce_outbound);
    /* Directed routes follow no order of channels, so their packets must not wait for credits. */
    ib_put(data, OPA_PORT_FLOW_CONTROL, 1U << OPA_MANAGEMENT_VL);
    ib_put(data, OPA_PORT_VL15_CREDIT_RATE, is_trusted ? 0 : LIMITED_CREDIT_RATE);
    /* VL 0's are the ones that are read back. */
    for (unsigned vl = 0; vl <= OPA_MANAGEMENT_VL; vl++) {
        if (!vl || ib_get(data, OPA_PORT_MTU(vl)))
            write_timers(data, vl, settings);
    }
}

void opa_write_port_info(uint8_t *data, const struct ib_port_change *change)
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
    opa_write_state(data + OPA_PORT_STATES,
                    change->state == FABRIC_DOWN ? FABRIC_STATE_UNKNOWN : change->state);
    ib_put(data + OPA_PORT_STATES, OPA_STATE_PHYSICAL,
           restarts ? IB_PHYSICAL_POLLING : change->physical);
}

void opa_write_m_key(uint8_t *data, const struct fabric_m_key *key)
{
    ib_put(data, OPA_PORT_M_KEY, key->value);
    ib_put(data, OPA_PORT_M_KEY_LEASE, key->lease);
    ib_put(data, OPA_PORT_M_KEY_PROTECT, key->protection);
}

void opa_read_state(const uint8_t *data, uint8_t *image)
{
    memcpy(image + OPA_PORT_STATES, data, STATES_SIZE);
}

void opa_write_state(uint8_t *data, enum fabric_port_state state)
{
    memset(data, 0, STATES_SIZE);
    ib_put(data, OPA_STATE_LOGICAL, state);
}

const char *opa_doubt_neighbour(const uint8_t *image, const struct ib_node_reply *reply)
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

const char *opa_refuse_link(const uint8_t *image, const uint8_t *far_image)
{
    if (ib_get(image, OPA_PORT_MTU_CAP) < OPA_MTU_2048)
        return "its MTU is too small for management packets";
    if (!(ib_get(image, OPA_PORT_FORMATS_SUPPORTED) & FORMAT_9B))
        return "it does not support 9B packets";
    if (!ib_get(far_image, OPA_PORT_BUFFER_SPACE))
        return "the other end has no buffers";
    return NULL;
}
