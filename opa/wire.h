/* opa/wire.h - where Omni-Path's fields lie in a MAD, and their named values.
 * The common header, the methods, the statuses and the attribute ids below 0x32 are InfiniBand's.
 */
#ifndef FM_OPA_WIRE_H
#define FM_OPA_WIRE_H

#include "ib/wire.h"

enum {
    OPA_BASE_VERSION = 0x80,
    OPA_CLASS_VERSION = 0x80, /* of subnet management and of the SA */
    OPA_MAD_SIZE = 2048,      /* at most; a missing tail reads as zero */
    OPA_ALIGNMENT = 8,        /* of MAD lengths, and of blocks and segments within one */
    OPA_LID_ROUTED_DATA = 32,
    OPA_SMP_INITIAL_PATH = 40,
    OPA_SMP_RETURN_PATH = 104,
    OPA_DIRECTED_DATA = 176,
};

#define OPA_PERMISSIVE_LID UINT32_C(0xffffffff)
#define OPA_FIRST_MLID UINT32_C(0xf0000000) /* 0xc000 in 16 bits */

static inline size_t opa_padded(size_t size)
{
    return (size + OPA_ALIGNMENT - 1) / OPA_ALIGNMENT * OPA_ALIGNMENT;
}

/* An HFI's port GUID is its node GUID with the port's number, less one, in bits 31 and 30. */
static inline uint64_t opa_port_guid(uint64_t node_guid, unsigned number)
{
    return (node_guid & ~(UINT64_C(3) << 30)) | (uint64_t)((number - 1) & 3) << 30;
}

enum opa_smp_field {
    OPA_SMP_DR_SLID = IB_BYTES(32, 4),
    OPA_SMP_DR_DLID = IB_BYTES(36, 4),
};

enum opa_pkey {
    OPA_PKEY_APPLICATION = 0x8001,
    OPA_PKEY_LIMITED = 0x7fff, /* of the management partition */
    OPA_PKEY_FULL = 0xffff,

    OPA_APPLICATION_INDEX = 0,
    OPA_LIMITED_INDEX = 1,
    OPA_FULL_INDEX = 2,
};

enum opa_attribute {
    OPA_ATTR_SL_TO_SC = 0x17,
    OPA_ATTR_CABLE_INFO = 0x32,
    OPA_ATTR_AGGREGATE = 0x80,
    OPA_ATTR_SC_TO_SC = 0x81,
    OPA_ATTR_SC_TO_SL = 0x82,
    OPA_ATTR_SC_TO_VLT = 0x84,  /* for transmitting */
    OPA_ATTR_SC_TO_VLNT = 0x85, /* for returning credits: the neighbour's VLt */
    OPA_ATTR_PORT_STATE_INFO = 0x87,
    OPA_ATTR_BUFFER_CONTROL = 0x8a,
    OPA_ATTR_CONGESTION_INFO = 0x8b,
    OPA_ATTR_SWITCH_CONGESTION = 0x8d,
    OPA_ATTR_HFI_CONGESTION = 0x90,
    OPA_ATTR_SC_TO_SC_MULTI = 0x94,
};

/* Of one block, before padding. */
enum opa_attribute_size {
    OPA_NOTICE_SIZE = 96,
    OPA_SM_INFO_SIZE = 26,
    OPA_NODE_INFO_SIZE = 44,
    OPA_SWITCH_INFO_SIZE = 84,
    OPA_PORT_INFO_SIZE = 242,
    OPA_PORT_STATE_INFO_SIZE = 8,
    OPA_TABLE_BLOCK_SIZE = 64, /* P_Keys, the LFT and the MFT */
    OPA_MAP_SIZE = 32,         /* a byte for each SL or SC */
    OPA_SC_TO_SC_MULTI_SIZE = 96,
    OPA_VL_ARBITRATION_SIZE = 256,
    OPA_BUFFER_CONTROL_SIZE = 132,
    OPA_LED_INFO_SIZE = 8,
    OPA_CABLE_INFO_SIZE = 64, /* at most */
    OPA_CONGESTION_INFO_SIZE = 4,
    OPA_SWITCH_CONGESTION_SIZE = 76,
    OPA_HFI_CONGESTION_SIZE = 200,
};

/* The parts of an attribute modifier, as fields of its four bytes. */
enum opa_modifier_field {
    OPA_MOD_COUNT = IB_BYTES(0, 1), /* of ports or blocks; never 0 */
    OPA_MOD_PORT = IB_BYTES(3, 1),  /* the first; an HFI ignores it */
    OPA_MOD_ALL_PORTS = IB_BITS(2, 7, 1),
    OPA_MOD_START_CONFIG = IB_BITS(2, 6, 1),
    OPA_MOD_ASYNC = IB_BITS(2, 3, 1),
    OPA_MOD_SECTION = IB_BYTES(1, 1),
    OPA_MOD_PKEY_PORT = IB_BYTES(1, 1),
    OPA_MOD_PKEY_BLOCK = IB_BITS(2, 5, 11),
    OPA_MOD_LFT_ALL = IB_BITS(1, 5, 1),
    OPA_MOD_LFT_BLOCK = IB_BITS(1, 6, 18),
    OPA_MOD_MFT_POSITION = IB_BITS(1, 0, 2),
    OPA_MOD_MFT_ALL = IB_BITS(1, 3, 1),
    OPA_MOD_MFT_BLOCK = IB_BITS(1, 4, 20),
    OPA_MOD_ALL_INGRESS = IB_BITS(1, 6, 1),
    OPA_MOD_ALL_EGRESS = IB_BITS(1, 7, 1),
    OPA_MOD_INGRESS = IB_BYTES(2, 1),
    OPA_MOD_EGRESS = IB_BYTES(3, 1),
    OPA_MOD_CABLE_ADDRESS = IB_BITS(0, 1, 12),
    OPA_MOD_CABLE_LAST = IB_BITS(1, 5, 6), /* the length, less one */
    OPA_MOD_SEGMENTS = IB_BYTES(3, 1),
};

static inline unsigned opa_modifier_get(uint32_t modifier, ib_field part)
{
    uint8_t bytes[sizeof(modifier)] = {0};

    ib_put(bytes, IB_BYTES(0, 4), modifier);
    return (unsigned)ib_get(bytes, part);
}

/* The bits of a modifier that give 'part' this value. */
static inline uint32_t opa_modifier(ib_field part, unsigned value)
{
    uint8_t bytes[sizeof(uint32_t)] = {0};

    ib_put(bytes, part, value);
    return (uint32_t)ib_get(bytes, IB_BYTES(0, 4));
}

enum opa_segment_field {
    OPA_SEGMENT_ATTRIBUTE = IB_BYTES(0, 2),
    OPA_SEGMENT_ERROR = IB_BITS(2, 0, 1),
    OPA_SEGMENT_WORDS = IB_BITS(3, 1, 7), /* of data, in a Get too */
    OPA_SEGMENT_MODIFIER = IB_BYTES(4, 4),
};

enum {
    OPA_SEGMENT_DATA = 8,
    OPA_MOST_SEGMENTS = 117,
};

enum opa_node_info_field {
    OPA_NODE_BASE_VERSION = IB_BYTES(0, 1),
    OPA_NODE_CLASS_VERSION = IB_BYTES(1, 1),
    OPA_NODE_TYPE = IB_BYTES(2, 1),
    OPA_NODE_PORT_COUNT = IB_BYTES(3, 1),
    OPA_NODE_SYSTEM_GUID = IB_BYTES(8, 8),
    OPA_NODE_GUID = IB_BYTES(16, 8),
    OPA_NODE_PORT_GUID = IB_BYTES(24, 8),
    OPA_NODE_PARTITION_CAP = IB_BYTES(32, 2),
    OPA_NODE_DEVICE_ID = IB_BYTES(34, 2),
    OPA_NODE_REVISION = IB_BYTES(36, 4),
    OPA_NODE_LOCAL_PORT = IB_BYTES(40, 1),
    OPA_NODE_VENDOR_ID = IB_BYTES(41, 3),
};

enum opa_switch_info_field {
    OPA_SWITCH_LFT_CAP = IB_BYTES(0, 4),
    OPA_SWITCH_MFT_CAP = IB_BYTES(8, 4),
    OPA_SWITCH_LFT_TOP = IB_BYTES(12, 4),
    OPA_SWITCH_MFT_TOP = IB_BYTES(16, 4), /* a 32-bit MLID */
    OPA_SWITCH_LIFETIME = IB_BITS(67, 0, 5),
    OPA_SWITCH_PORT_STATE_CHANGE = IB_BITS(67, 5, 1), /* cleared by writing 1 */
    OPA_SWITCH_ENFORCEMENT_CAP = IB_BYTES(70, 2),
    OPA_SWITCH_PORT_GROUP_TOP = IB_BYTES(73, 1), /* the number of groups */
    OPA_SWITCH_ROUTING_SUPPORTED = IB_BYTES(74, 1),
    OPA_SWITCH_ROUTING_ENABLED = IB_BYTES(75, 1),
    OPA_SWITCH_ENHANCED_PORT0 = IB_BITS(76, 4, 1),
    OPA_SWITCH_ADDRESS_MASKS = IB_BITS(77, 2, 6),
    OPA_SWITCH_ADAPTIVE_ROUTING = IB_BITS(78, 0, 1),
    OPA_SWITCH_ADAPTIVE_PAUSE = IB_BITS(78, 1, 1),
    OPA_SWITCH_HAS_ADAPTIVE_ROUTING = IB_BITS(81, 7, 1),
    OPA_SWITCH_TAKES_ADDRESS_MASKS = IB_BITS(81, 5, 1),
    OPA_SWITCH_HAS_MULTI_SET = IB_BITS(81, 4, 1), /* of SCtoSC */
};

enum {
    OPA_USUAL_ADDRESS_MASKS = 1 << 3 | 4, /* four bits mark multicast, and one more a collective */
    OPA_UNLIMITED_WEIGHT = 255,           /* in a switch's arbitration table */
};

enum opa_port_info_field {
    OPA_PORT_LID = IB_BYTES(0, 4), /* on a switch's external port, that of the HFI it faces */
    OPA_PORT_FLOW_CONTROL = IB_BYTES(4, 4), /* bit n turns it off for VL n */
    OPA_PORT_VL_CAP = IB_BITS(9, 3, 5),     /* a count */
    OPA_PORT_VL_HIGH_LIMIT = IB_BYTES(10, 2),
    OPA_PORT_VL_PREEMPTING_LIMIT = IB_BYTES(12, 2),
    OPA_PORT_VL_ARB_HIGH_CAP = IB_BYTES(14, 1),
    OPA_PORT_VL_ARB_LOW_CAP = IB_BYTES(15, 1),
    OPA_PORT_TYPE = IB_BITS(20, 4, 4),
    OPA_PORT_ADDRESS_MASKS = IB_BITS(21, 2, 6),
    OPA_PORT_M_KEY_PROTECT = IB_BITS(22, 0, 2),
    OPA_PORT_LMC = IB_BITS(22, 4, 4),
    OPA_PORT_SM_SL = IB_BITS(23, 3, 5),
    OPA_PORT_INIT_REASON = IB_BITS(24, 0, 4),
    OPA_PORT_ENFORCE_IN = IB_BITS(24, 4, 1),
    OPA_PORT_ENFORCE_OUT = IB_BITS(24, 5, 1),
    OPA_PORT_OPERATIONAL_VLS = IB_BITS(25, 3, 5),
    OPA_PORT_SHORT_PKEYS = IB_BYTES(26, 4), /* for 8B and 10B packets */
    OPA_PORT_M_KEY_VIOLATIONS = IB_BYTES(30, 2),
    OPA_PORT_P_KEY_VIOLATIONS = IB_BYTES(32, 2),
    OPA_PORT_Q_KEY_VIOLATIONS = IB_BYTES(34, 2),
    OPA_PORT_TRAP_QP = IB_BYTES(37, 3),
    OPA_PORT_SA_QP = IB_BYTES(41, 3),
    OPA_PORT_NEIGHBOR_PORT = IB_BYTES(44, 1),
    OPA_PORT_DOWN_REASON = IB_BYTES(45, 1),
    OPA_PORT_NEIGHBOR_DOWN_REASON = IB_BYTES(46, 1),
    OPA_PORT_CLIENT_REREGISTER = IB_BITS(47, 0, 1),
    OPA_PORT_TRAP_SUPPRESSION = IB_BITS(47, 1, 2),
    OPA_PORT_SUBNET_TIMEOUT = IB_BITS(47, 3, 5),
    OPA_PORT_SPEED_SUPPORTED = IB_BYTES(48, 2),
    OPA_PORT_SPEED_ENABLED = IB_BYTES(50, 2),
    OPA_PORT_SPEED_ACTIVE = IB_BYTES(52, 2),
    OPA_PORT_WIDTH_SUPPORTED = IB_BYTES(54, 2), /* bit n: n + 1 lanes */
    OPA_PORT_WIDTH_ENABLED = IB_BYTES(56, 2),
    OPA_PORT_WIDTH_ACTIVE = IB_BYTES(58, 2),
    OPA_PORT_DOWNGRADE_SUPPORTED = IB_BYTES(60, 2),
    OPA_PORT_DOWNGRADE_ENABLED = IB_BYTES(62, 2),
    OPA_PORT_DOWNGRADE_TX_ACTIVE = IB_BYTES(64, 2),
    OPA_PORT_DOWNGRADE_RX_ACTIVE = IB_BYTES(66, 2),
    OPA_PORT_LINK_MODES = IB_BYTES(68, 2),
    OPA_PORT_CRC_SUPPORTED = IB_BITS(70, 4, 4),
    OPA_PORT_CRC_ENABLED = IB_BITS(71, 0, 4),
    OPA_PORT_CRC_ACTIVE = IB_BITS(71, 4, 4),
    OPA_PORT_MODE = IB_BYTES(72, 2),
    OPA_PORT_ACTIVE_OPTIMIZE = IB_BITS(73, 1, 1), /* a bit of the mode */
    OPA_PORT_FORMATS_SUPPORTED = IB_BYTES(74, 2),
    OPA_PORT_FORMATS_ENABLED = IB_BYTES(76, 2),
    OPA_PORT_DISTANCE_SUPPORTED = IB_BITS(78, 2, 2),
    OPA_PORT_DISTANCE_ENABLED = IB_BITS(78, 4, 2),
    OPA_PORT_NESTING_ENABLED = IB_BITS(78, 6, 5),
    OPA_PORT_PREEMPTION_SIZES = IB_BYTES(80, 6),
    OPA_PORT_PREEMPTION_LIMIT = IB_BYTES(87, 1),
    OPA_PORT_ERROR_ACTION = IB_BYTES(92, 4),
    OPA_PORT_M_KEY_LEASE = IB_BYTES(98, 2),
    OPA_PORT_VL15_INIT = IB_BITS(101, 1, 12),
    OPA_PORT_VL15_CREDIT_RATE = IB_BITS(102, 5, 5),
    OPA_PORT_BUFFER_UNIT = IB_BITS(103, 5, 3), /* 8 << n bytes */
    OPA_PORT_SM_LID = IB_BYTES(108, 4),
    OPA_PORT_M_KEY = IB_BYTES(112, 8),
    OPA_PORT_PREFIX = IB_BYTES(120, 8),
    OPA_PORT_NEIGHBOR_GUID = IB_BYTES(208, 8),
    OPA_PORT_CAPABILITIES = IB_BYTES(216, 4),
    OPA_PORT_CAPABILITIES3 = IB_BYTES(222, 2),
    OPA_PORT_BUFFER_SPACE = IB_BYTES(228, 2),
    OPA_PORT_REPLAY_DEPTH_HIGH = IB_BYTES(230, 1),
    OPA_PORT_WIRE_DEPTH_HIGH = IB_BYTES(231, 1),
    OPA_PORT_REPLAY_DEPTH = IB_BYTES(234, 1), /* the low bytes, in units of 128 */
    OPA_PORT_WIRE_DEPTH = IB_BYTES(235, 1),
    OPA_PORT_MGMT_ALLOWED = IB_BITS(236, 4, 1),
    OPA_PORT_NEIGHBOR_IS_SWITCH = IB_BITS(236, 6, 2),
    OPA_PORT_MTU_CAP = IB_BITS(237, 4, 4),
    OPA_PORT_RESP_TIME = IB_BITS(238, 3, 5),
    OPA_PORT_LOCAL_PORT = IB_BYTES(239, 1),
};

#define OPA_PORT_MTU(vl) IB_BITS(128, (vl)*4, 4)
#define OPA_PORT_VL_STALL_COUNT(vl) IB_BITS(144 + (vl), 0, 3)
#define OPA_PORT_HOQ_LIFE(vl) IB_BITS(144 + (vl), 3, 5)

/* PortStateInfo. PortInfo holds the same first four bytes at OPA_PORT_STATES. */
enum opa_state_field {
    OPA_STATE_LED = IB_BITS(1, 1, 1),
    OPA_STATE_CONFIG_STARTED = IB_BITS(1, 2, 1),
    OPA_STATE_NEIGHBOR_NORMAL = IB_BITS(1, 3, 1),
    OPA_STATE_OFFLINE_REASON = IB_BITS(1, 4, 4),
    OPA_STATE_PHYSICAL = IB_BITS(3, 0, 4),
    OPA_STATE_LOGICAL = IB_BITS(3, 4, 4),
    OPA_STATE_TX_WIDTH = IB_BYTES(4, 2),
    OPA_STATE_RX_WIDTH = IB_BYTES(6, 2),
};

enum {
    OPA_PORT_STATES = 16,

    OPA_PHYS_POLLING = 2,
    OPA_PHYS_DISABLED = 3,
    OPA_PHYS_LINK_UP = 5,
    OPA_PHYS_OFFLINE = 9,

    OPA_DOWN_BOUNCED = 39, /* by the subnet manager */
    OPA_DOWN_DISABLED = 61,

    OPA_MOST_LMC = 7,
    OPA_CRC_14_BITS = 1,
    OPA_SPEED_12G = 1,
    OPA_SPEED_25G = 2,
    OPA_ALL_WIDTHS = 0xffff,
    OPA_MTU_2048 = 4,
    OPA_MTU_10240 = 7, /* after InfiniBand's codes come 8192 and this */
    OPA_CAP3_SHARED_BUFFERS = 1 << 3,
    OPA_ROUTING_LINEAR = 1,

    OPA_VLS = 32,
    OPA_MAP_MASK = 0x1f,
    OPA_MANAGEMENT_SC = 15, /* as the SC of an SL, or as the VL of another SC, 15 means "none" */
    OPA_MANAGEMENT_VL = 15,

    OPA_MFT_BLOCK = 8, /* MLIDs, each with a mask in which bit n is port n */
    OPA_MFT_POSITION_PORTS = 64,
    OPA_PORT_MASK_SIZE = 32, /* one big-endian number, in which bit n is port n */
    OPA_CABLE_PAGE_SIZE = 128,
};

enum opa_arbitration_section {
    OPA_ARBITRATION_LOW,
    OPA_ARBITRATION_HIGH,
    OPA_ARBITRATION_PREEMPTING,
    OPA_ARBITRATION_MATRIX,
    OPA_ARBITRATION_SECTIONS,
};

/* BufferControlTable, in the neighbour's buffer units. */
#define OPA_BUFFER_SHARED_LIMIT IB_BYTES(2, 2)
#define OPA_BUFFER_DEDICATED(vl) IB_BYTES(4 + (vl)*4, 2)
#define OPA_BUFFER_SHARED(vl) IB_BYTES(6 + (vl)*4, 2)

enum opa_sm_info_field {
    OPA_SM_GUID = IB_BYTES(0, 8),
    OPA_SM_KEY = IB_BYTES(8, 8),
    OPA_SM_ACT_COUNT = IB_BYTES(16, 4),
    OPA_SM_PRIORITY = IB_BITS(24, 0, 4),
    OPA_SM_INITIAL_PRIORITY = IB_BITS(25, 0, 4),
    OPA_SM_STATE = IB_BITS(25, 4, 4),
};

/* A Notice starts as InfiniBand's does. Where the details lie differs from trap to trap. */
enum opa_notice_field {
    OPA_NOTICE_ISSUER_LID = IB_BYTES(8, 4),
    OPA_NOTICE_ISSUER_PREFIX = IB_BYTES(16, 8),
    OPA_NOTICE_ISSUER_GUID = IB_BYTES(24, 8),
    OPA_TRAP_LID = IB_BYTES(32, 4),
    OPA_TRAP_PORT = IB_BYTES(36, 1),
    OPA_TRAP144_CAPABILITIES = IB_BYTES(36, 4),
    OPA_TRAP144_CAPABILITIES3 = IB_BYTES(42, 2),
    OPA_TRAP144_NEW_DESCRIPTION = IB_BITS(45, 7, 1),
    OPA_TRAP145_GUID = IB_BYTES(32, 8),
    OPA_TRAP145_LID = IB_BYTES(40, 4),
    OPA_TRAP256_METHOD = IB_BYTES(40, 1),
    OPA_TRAP256_ATTRIBUTE = IB_BYTES(42, 2),
    OPA_TRAP256_MODIFIER = IB_BYTES(44, 4),
    OPA_TRAP256_M_KEY = IB_BYTES(48, 8),
    OPA_TRAP257_DLID = IB_BYTES(36, 4),
    OPA_TRAP257_KEY = IB_BYTES(40, 4),
};

#endif
