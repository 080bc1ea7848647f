#include "fabric/attributes.h"

static const struct {
    const char *name;
    uint32_t lane_mbps;
} speeds[FABRIC_SPEED_COUNT] = {
    [FABRIC_SPEED_UNKNOWN] = {"unknown", 0},
    [FABRIC_SDR] = {"SDR", 2500},
    [FABRIC_DDR] = {"DDR", 5000},
    [FABRIC_QDR] = {"QDR", 10000},
    [FABRIC_FDR10] = {"FDR10", 10000},
    [FABRIC_FDR] = {"FDR", 14000},
    [FABRIC_EDR] = {"EDR", 25000},
    [FABRIC_HDR] = {"HDR", 50000},
    [FABRIC_NDR] = {"NDR", 100000},
    [FABRIC_XDR] = {"XDR", 200000},
};

bool fabric_same_settings(const struct fabric_port_settings *a,
                          const struct fabric_port_settings *b)
{
    return a->lid == b->lid && a->lmc == b->lmc && a->sm_lid == b->sm_lid &&
           a->prefix == b->prefix && a->sm_sl == b->sm_sl &&
           a->subnet_timeout == b->subnet_timeout && a->mtu == b->mtu && a->vls == b->vls &&
           a->hoq_life == b->hoq_life && a->vl_stall_count == b->vl_stall_count &&
           a->phy_error_threshold == b->phy_error_threshold &&
           a->overrun_threshold == b->overrun_threshold &&
           a->enforce_inbound == b->enforce_inbound && a->enforce_outbound == b->enforce_outbound &&
           a->source_lid == b->source_lid && a->source_lmc == b->source_lmc;
}

const char *fabric_type_name(enum fabric_node_type type)
{
    switch (type) {
    case FABRIC_HOST:
        return "host";
    case FABRIC_SWITCH:
        return "switch";
    case FABRIC_ROUTER:
        return "router";
    }
    return "unknown";
}

const char *fabric_state_name(enum fabric_port_state state)
{
    switch (state) {
    case FABRIC_DOWN:
        return "Down";
    case FABRIC_INIT:
        return "Init";
    case FABRIC_ARMED:
        return "Armed";
    case FABRIC_ACTIVE:
        return "Active";
    case FABRIC_STATE_UNKNOWN:
        break;
    }
    return "unknown";
}

const char *fabric_speed_name(enum fabric_speed speed)
{
    return speeds[speed].name;
}

uint32_t fabric_link_rate(const struct fabric_port_info *info)
{
    return info->width * speeds[info->speed].lane_mbps;
}

const char *fabric_counter_name(enum fabric_counter counter)
{
    static const char *const names[FABRIC_COUNTERS] = {
        [FABRIC_SENT_BYTES] = "sent_bytes",
        [FABRIC_RECEIVED_BYTES] = "received_bytes",
        [FABRIC_SENT_PACKETS] = "sent_packets",
        [FABRIC_RECEIVED_PACKETS] = "received_packets",
        [FABRIC_SEND_WAITS] = "send_waits",
        [FABRIC_DISCARDS] = "discards",
        [FABRIC_LINK_DOWNS] = "link_downs",
        [FABRIC_PKEY_ERRORS] = "pkey_errors",
        [FABRIC_SYMBOL_ERRORS] = "symbol_errors",
        [FABRIC_RECEIVE_ERRORS] = "receive_errors",
        [FABRIC_LINK_RECOVERIES] = "link_recoveries",
        [FABRIC_INTEGRITY_ERRORS] = "integrity_errors",
        [FABRIC_BUFFER_OVERRUNS] = "buffer_overruns",
    };

    return names[counter];
}
