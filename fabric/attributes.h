/* fabric/attributes.h - what nodes and ports report, in terms that both fabric families share.
 * Host byte order; MTUs in bytes and lanes as counts, never wire codes. */
#ifndef FM_FABRIC_ATTRIBUTES_H
#define FM_FABRIC_ATTRIBUTES_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t fabric_lid;

enum {
    FABRIC_MAX_UNICAST_LID = 0xbfff,
    FABRIC_MAX_PORTS = 254,
    FABRIC_MAX_HOPS = 63,
    FABRIC_DESCRIPTION_SIZE = 64,
};

enum {
    FABRIC_PKEY_FULL = 0x8000,
    FABRIC_PKEY_BASE = 0x7fff,
    FABRIC_PKEY_DEFAULT = 0x7fff,
    FABRIC_PKEY_FULL_DEFAULT = FABRIC_PKEY_DEFAULT | FABRIC_PKEY_FULL,
};

#define FABRIC_DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

enum __attribute__((packed)) fabric_node_type {
    FABRIC_HOST = 1,
    FABRIC_SWITCH = 2,
    FABRIC_ROUTER = 3,
};

enum __attribute__((packed)) fabric_port_state {
    FABRIC_STATE_UNKNOWN = 0, /* never read; in a write, "no change" */
    FABRIC_DOWN = 1,
    FABRIC_INIT = 2,
    FABRIC_ARMED = 3,
    FABRIC_ACTIVE = 4,
};

/* The signalling rate of one lane. */
enum __attribute__((packed)) fabric_speed {
    FABRIC_SPEED_UNKNOWN,
    FABRIC_SDR,
    FABRIC_DDR,
    FABRIC_QDR,
    FABRIC_FDR10,
    FABRIC_FDR,
    FABRIC_EDR,
    FABRIC_HDR,
    FABRIC_NDR,
    FABRIC_XDR,
    FABRIC_SPEED_COUNT,
};

struct fabric_node_info {
    uint64_t guid;
    uint64_t system_guid;
    uint32_t vendor_id;
    uint32_t revision;
    uint16_t device_id;
    uint16_t pkey_capacity; /* of each end port */
    enum fabric_node_type type;
    uint8_t port_count; /* not counting port 0 */
};

static inline bool fabric_same_node_info(const struct fabric_node_info *a,
                                         const struct fabric_node_info *b)
{
    return a->guid == b->guid && a->system_guid == b->system_guid && a->vendor_id == b->vendor_id &&
           a->revision == b->revision && a->device_id == b->device_id &&
           a->pkey_capacity == b->pkey_capacity && a->type == b->type &&
           a->port_count == b->port_count;
}

struct fabric_switch_info {
    uint32_t lft_capacity;
    fabric_lid lft_top;
    uint32_t mft_capacity;
    fabric_lid mft_top;            /* 0 if it sets no limit */
    uint16_t enforcement_capacity; /* P_Keys for each external port */
    bool can_enforce_inbound;
    bool can_enforce_outbound;
    bool maps_all_inputs; /* one write can map the SLs from every port to one port's lanes */
    uint8_t lifetime;     /* 4.096 us x 2^n, like every timer here */
    bool enhanced_port0;
    bool port_state_changed;
    /* Omni-Path's adaptive routing, which an earlier SM has left on. It changes the LFT. */
    bool reroutes_itself;
    bool rerouting_paused;
    bool has_odd_address_masks; /* it takes other LIDs for multicast than the usual ones */
};

/* What became of asking a node which attributes of its vendor's it has. */
enum fabric_vendor_answer {
    FABRIC_UNASKED,
    FABRIC_ANSWERED,
    FABRIC_REFUSED,
    FABRIC_IGNORED,
};

enum fabric_vendor_attribute {
    FABRIC_HAS_AR_INFO = 1 << 0,
    FABRIC_HAS_PRIVATE_LFT_INFO = 1 << 1,
    FABRIC_HAS_EXT_PORT_INFO = 1 << 2,
    FABRIC_HAS_EXT_NODE_INFO = 1 << 3,
    FABRIC_HAS_VIRTUALIZATION_INFO = 1 << 4,
    FABRIC_HAS_PLANE_FILTER = 1 << 5,
};

/* Ways in which an InfiniBand switch forwards by something other than its LFT. */
enum fabric_forwarding {
    FABRIC_ADAPTIVE_ROUTING = 1 << 0,
    FABRIC_SHIELD = 1 << 1,
    FABRIC_HASHED_FORWARDING = 1 << 2,
    FABRIC_PRIVATE_LFTS = 1 << 3,
    FABRIC_FORWARDING_UNREAD = 1 << 4, /* it has some of them, but does not say which are on */
};

struct fabric_vendor_info {
    uint8_t answer;     /* enum fabric_vendor_answer */
    uint8_t attributes; /* the bits of enum fabric_vendor_attribute */
    uint8_t forwarding; /* the bits of enum fabric_forwarding */
    bool has_planes;
};

/* The part of a port that a subnet manager writes. */
struct fabric_port_settings {
    /* End ports only: hosts, routers and a switch's port 0. */
    uint64_t prefix;
    fabric_lid lid;
    fabric_lid sm_lid;
    uint8_t lmc;
    uint8_t sm_sl;
    uint8_t subnet_timeout;

    /* Ports with a link. */
    uint8_t vls; /* 0 if the port does not tell; see fabric_port_vls() */
    uint16_t mtu;
    uint8_t hoq_life;
    uint8_t vl_stall_count;
    uint8_t phy_error_threshold;
    uint8_t overrun_threshold;
    bool enforce_inbound : 1;
    bool enforce_outbound : 1;

    /* A switch's port that takes from a host only packets that bear these LIDs. */
    bool checks_source : 1;
    uint8_t source_lmc;
    fabric_lid source_lid;
};

/* How an end port guards itself against other managers. Never to be shown. */
struct fabric_m_key {
    uint64_t value; /* 0 if there is none, or if it was hidden from the request */
    uint16_t lease; /* seconds */
    uint8_t protection;
};

struct fabric_port_info {
    struct fabric_port_settings settings;
    struct fabric_m_key m_key; /* end ports only */
    uint64_t neighbour_guid;   /* the far node's, as the link itself learnt it; 0 if it cannot */
    enum fabric_port_state state;
    enum fabric_speed speed;
    enum fabric_speed best_speed; /* that is supported and enabled */
    uint8_t vl_capacity;
    uint32_t capabilities; /* the family's own masks; a switch's ports share port 0's */
    uint16_t capabilities2;
    uint16_t mtu_capacity;
    uint16_t open_vls;  /* where each VL has an MTU of its own: those that have the link's */
    uint8_t width;      /* lanes; 0 if unknown */
    uint8_t best_width; /* that is supported and enabled; 0 if unknown */
    uint8_t low_vl_arb_capacity;
    uint8_t high_vl_arb_capacity;
    uint8_t guid_capacity;
    bool disabled : 1; /* it does not train until it is told to */
    bool maps_sls : 1;
    bool has_extended_speeds : 1;
    bool has_error_thresholds : 1;
    bool management_allowed : 1; /* the host on this link, by the switch's own settings */
    bool can_reregister : 1;
    bool has_mft_top : 1; /* a switch's port 0 */
    bool runs_sm : 1;
    bool has_virtual_ports : 1;
};

/* The exit ports of a directed route. As on the wire, exits[0] is unused. */
struct fabric_route {
    uint8_t hops;
    uint8_t exits[FABRIC_MAX_HOPS + 1];
};

bool fabric_same_settings(const struct fabric_port_settings *a,
                          const struct fabric_port_settings *b);

const char *fabric_type_name(enum fabric_node_type type);
const char *fabric_state_name(enum fabric_port_state state);
const char *fabric_speed_name(enum fabric_speed speed);
/* The nominal rate of a link in Mb/s; 0 if its width or speed is unknown. */
uint32_t fabric_link_rate(const struct fabric_port_info *info);

/* ---- What ports count ---- */

enum fabric_counter {
    FABRIC_SENT_BYTES,
    FABRIC_RECEIVED_BYTES,
    FABRIC_SENT_PACKETS,
    FABRIC_RECEIVED_PACKETS,
    FABRIC_SEND_WAITS, /* ticks in which it had data but no credit; their length is the device's */
    FABRIC_DISCARDS,
    FABRIC_LINK_DOWNS,
    FABRIC_PKEY_ERRORS,

    /* These tell of the cable. */
    FABRIC_SYMBOL_ERRORS,
    FABRIC_RECEIVE_ERRORS,
    FABRIC_LINK_RECOVERIES,
    FABRIC_INTEGRITY_ERRORS,
    FABRIC_BUFFER_OVERRUNS,
    FABRIC_COUNTERS,
};

#define FABRIC_COUNTER_BIT(counter) (1U << (counter))

/* What a port's counters held at one time. The four masks have a bit for each counter. */
struct fabric_reading {
    uint64_t values[FABRIC_COUNTERS];
    unsigned offered;
    unsigned wide;
    unsigned full; /* a short counter stops at its top */
    unsigned nearly_full;
    uint8_t link_quality; /* 1 (bad) to 5 (excellent); 0 if the port does not say */
};

/* As JSON keys and metric names have it: "symbol_errors". */
const char *fabric_counter_name(enum fabric_counter counter);

#endif
