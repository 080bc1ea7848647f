/* sa/opa/wire.h - where the fields of Omni-Path's own SA records lie. Most begin with a 32-bit
 * LID, and hold an attribute from SA_BLOCK_AT on, as an SMP has it. */
#ifndef FM_SA_OPA_WIRE_H
#define FM_SA_OPA_WIRE_H

#include "opa/wire.h"
#include "sa/wire/filter.h"

/* The rest have InfiniBand's ids. */
enum sa_opa_attribute {
    SA_OPA_ATTR_SC_TO_SC = 0x13,
    SA_OPA_ATTR_SL_TO_SC = 0x80,
    SA_OPA_ATTR_SC_TO_SL = 0x81,
    SA_OPA_ATTR_SC_TO_VLNT = 0x82,
    SA_OPA_ATTR_SC_TO_VLT = 0x83,
    SA_OPA_ATTR_VF_INFO = 0x89,
    SA_OPA_ATTR_BUFFER_CONTROL = 0x8c,
    SA_OPA_ATTR_FABRIC_INFO = 0x8d,
};

/* In bytes, with the padding that a table gives them. */
enum {
    SA_OPA_MAP_SIZE = 40,
    SA_OPA_ARBITRATION_SIZE = 264,
    SA_OPA_BUFFER_SIZE = 144,
    SA_OPA_TRACE_SIZE = 40,
    SA_OPA_VF_SIZE = 128,
    SA_OPA_SUBSCRIPTION_SIZE = 48,
    SA_OPA_FABRIC_SIZE = SA_LARGEST_OF_ANY_FORMAT,
};

enum sa_opa_fabric_field {
    SA_OPA_LID = IB_BYTES(0, 4),
    SA_OPA_PORT = IB_BYTES(4, 1), /* also of a link's start, and the entry of an SCtoSC map */
    SA_OPA_LINK_TO_PORT = IB_BYTES(5, 1),
    SA_OPA_LINK_TO_LID = IB_BYTES(8, 4),
    SA_OPA_MAP_EXIT = IB_BYTES(5, 1),
    SA_OPA_SECTION = IB_BYTES(5, 1),
    SA_OPA_LFT_BLOCK = IB_BITS(5, 6, 18),
    SA_OPA_MFT_POSITION = IB_BITS(4, 0, 2),
    SA_OPA_MFT_BLOCK = IB_BITS(5, 3, 21),
    SA_OPA_PKEY_BLOCK = IB_BYTES(4, 2),
    SA_OPA_PKEY_PORT = IB_BYTES(6, 1),
};

enum {
    SA_OPA_BY_PORT = 1 << 1,
    SA_OPA_LINK_BY_TO_LID = 1 << 4,
    SA_OPA_NODE_BY_PORT_GUID = 1 << 9,
    SA_OPA_MFT_POSITIONS = 4,
};

enum sa_opa_trace_field {
    SA_TRACE_GENERATION = IB_BYTES(0, 2),
    SA_TRACE_NODE_TYPE = IB_BYTES(3, 1),
    SA_TRACE_ENTRY = IB_BYTES(4, 1),
    SA_TRACE_EXIT = IB_BYTES(5, 1),
    SA_TRACE_NODE = IB_BYTES(8, 8), /* little-endian, as opa-fm and its tools have it */
    SA_TRACE_CHASSIS = IB_BYTES(16, 8),
    SA_TRACE_ENTRY_ID = IB_BYTES(24, 8),
    SA_TRACE_EXIT_ID = IB_BYTES(32, 8),
};

/* The last four fields are XORed with this. */
#define SA_TRACE_XOR_MASK UINT64_C(0x55555555)

/* VFInfo describes a "virtual fabric", which here is a partition with its class. */
enum sa_opa_vf_field {
    SA_VF_INDEX = IB_BYTES(0, 2),
    SA_VF_PKEY = IB_BYTES(2, 2),
    SA_VF_SERVICE_ID = IB_BYTES(72, 8),
    SA_VF_SL = IB_BITS(96, 3, 5),
    SA_VF_HAS_QOS = IB_BITS(100, 6, 1),
    SA_VF_IS_ENFORCED = IB_BITS(100, 7, 1),
    SA_VF_SHARE = IB_BYTES(101, 1),
    SA_VF_ROUTING_SLS = IB_BYTES(103, 1),
    SA_VF_HOQ_LIFE = IB_BITS(105, 3, 5),
};

enum {
    SA_VF_NAME_AT = 8,
    SA_VF_NAME_SIZE = 64,
    SA_VF_MGID_AT = 80,
    SA_VF_BY_SERVICE_ID = 1 << 4,
    SA_VF_BY_MGID = 1 << 5,
};

/* FabricInfo is a row of 32-bit counts. */
enum sa_opa_count {
    SA_COUNT_HOSTS,
    SA_COUNT_SWITCHES,
    SA_COUNT_INTERNAL_HOST_LINKS,
    SA_COUNT_EXTERNAL_HOST_LINKS,
    SA_COUNT_INTERNAL_TRUNKS,
    SA_COUNT_EXTERNAL_TRUNKS,
    SA_COUNT_DEGRADED_HOST_LINKS,
    SA_COUNT_DEGRADED_TRUNKS,
    SA_COUNT_OMITTED_HOST_LINKS,
    SA_COUNT_OMITTED_TRUNKS,
};

/* An InformInfo begins with the GID that it asks about, and is as long as InfiniBand's. */
enum sa_opa_inform_field {
    SA_OPA_INFORM_FIRST_LID = IB_BYTES(16, 4),
    SA_OPA_INFORM_LAST_LID = IB_BYTES(20, 4),
    SA_OPA_INFORM_GENERIC = IB_BYTES(24, 1),
    SA_OPA_INFORM_SUBSCRIBE = IB_BYTES(25, 1),
    SA_OPA_INFORM_TYPE = IB_BYTES(26, 2),
    SA_OPA_INFORM_TRAP = IB_BYTES(30, 2),
    SA_OPA_INFORM_QP = IB_BYTES(32, 3),
    SA_OPA_INFORM_RESPONSE_TIME = IB_BITS(35, 3, 5),
    SA_OPA_INFORM_PRODUCER = IB_BYTES(37, 3),

    SA_OPA_SUBSCRIPTION_NUMBER = IB_BYTES(4, 2), /* after the subscriber's LID */
};

extern const struct sa_layout sa_opa_node_layout, sa_opa_port_layout, sa_opa_switch_layout,
    sa_opa_link_layout, sa_opa_sm_info_layout, sa_opa_lft_layout, sa_opa_mft_layout,
    sa_opa_pkey_layout, sa_opa_end_map_layout, sa_opa_port_map_layout, sa_opa_switch_map_layout,
    sa_opa_buffer_layout, sa_opa_arbitration_layout, sa_opa_vf_layout, sa_opa_subscription_layout,
    sa_opa_class_layout, sa_opa_trace_layout, sa_opa_fabric_layout;

#endif
