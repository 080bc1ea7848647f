/* ib/wire.h - where InfiniBand's fields lie in a MAD, and their named values.
 * Classes, methods, attribute ids and statuses come from libibumad's headers. */
#ifndef FM_IB_WIRE_H
#define FM_IB_WIRE_H

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <stdint.h>

/* A field of 'bits' bits that starts 'skip' bits below the top of byte 'byte'. It must lie within
 * eight bytes. */
typedef uint32_t ib_field;
#define IB_BITS(byte, skip, bits) (((byte)*8 + (skip)) << 8 | (bits))
#define IB_BYTES(byte, bytes) IB_BITS(byte, 0, (bytes)*8)

static inline uint64_t ib_field_mask(ib_field field)
{
    return UINT64_MAX >> (64 - (field & 0xff));
}

static inline uint64_t ib_get(const uint8_t *data, ib_field field)
{
    unsigned end = (field >> 8) + (field & 0xff);
    uint64_t value = 0;

    for (unsigned byte = (field >> 8) / 8; byte * 8 < end; byte++)
        value = value << 8 | data[byte];
    return value >> (-end % 8) & ib_field_mask(field);
}

static inline void ib_put(uint8_t *data, ib_field field, uint64_t value)
{
    unsigned end = (field >> 8) + (field & 0xff);
    uint64_t mask = ib_field_mask(field) << (-end % 8);

    value <<= -end % 8;
    for (unsigned byte = (end - 1) / 8; mask; byte--, mask >>= 8, value >>= 8)
        data[byte] = (uint8_t)((data[byte] & ~mask) | (value & mask));
}

enum {
    IB_MAD_SIZE = 256,
    IB_MAD_HEADER_SIZE = 24,
    IB_SMP_DATA = 64,
    IB_SMP_DATA_SIZE = 64,
    IB_SMP_INITIAL_PATH = 128,
    IB_SMP_RETURN_PATH = 192,
    IB_SA_DATA = 56,
    IB_SMP_CLASS_VERSION = 1,
    IB_EXTENDED_VERSION = 0x80, /* Omni-Path's base version, and that of each of its classes */
    IB_CLASS_SYNC = 0x0f,       /* a vendor class, in which one fm talks to another */
    IB_SYNC_CLASS_VERSION = 1,
    IB_PERMISSIVE_LID = 0xffff,
    IB_PKEY_BLOCK = 32,
};

enum ib_mad_field {
    IB_MAD_BASE_VERSION = IB_BYTES(0, 1),
    IB_MAD_CLASS = IB_BYTES(1, 1),
    IB_MAD_CLASS_VERSION = IB_BYTES(2, 1),
    IB_MAD_METHOD = IB_BYTES(3, 1),
    IB_MAD_STATUS = IB_BYTES(4, 2),
    IB_MAD_TID = IB_BYTES(8, 8),
    IB_MAD_TID_LOW = IB_BYTES(12, 4), /* the kernel owns the upper half of a request's */
    IB_MAD_ATTRIBUTE = IB_BYTES(16, 2),
    IB_MAD_MODIFIER = IB_BYTES(20, 4),

    IB_SMP_RETURNING = IB_BITS(4, 0, 1),
    IB_SMP_STATUS = IB_BITS(4, 1, 15),
    IB_SMP_HOP_POINTER = IB_BYTES(6, 1),
    IB_SMP_HOP_COUNT = IB_BYTES(7, 1),
    IB_SMP_M_KEY = IB_BYTES(24, 8),
    IB_SMP_DR_SLID = IB_BYTES(32, 2),
    IB_SMP_DR_DLID = IB_BYTES(34, 2),

    IB_RMPP_VERSION = IB_BYTES(24, 1),
    IB_RMPP_TYPE = IB_BYTES(25, 1),
    IB_RMPP_FLAGS = IB_BITS(26, 5, 3),
    IB_SA_KEY = IB_BYTES(36, 8),
    IB_SA_ATTRIBUTE_OFFSET = IB_BYTES(44, 2),
    IB_SA_COMPONENT_MASK = IB_BYTES(48, 8),
};

enum ib_node_info_field {
    IB_NODE_BASE_VERSION = IB_BYTES(0, 1),
    IB_NODE_CLASS_VERSION = IB_BYTES(1, 1),
    IB_NODE_TYPE = IB_BYTES(2, 1),
    IB_NODE_PORT_COUNT = IB_BYTES(3, 1),
    IB_NODE_SYSTEM_GUID = IB_BYTES(4, 8),
    IB_NODE_GUID = IB_BYTES(12, 8),
    IB_NODE_PORT_GUID = IB_BYTES(20, 8),
    IB_NODE_PARTITION_CAP = IB_BYTES(28, 2),
    IB_NODE_DEVICE_ID = IB_BYTES(30, 2),
    IB_NODE_REVISION = IB_BYTES(32, 4),
    IB_NODE_LOCAL_PORT = IB_BYTES(36, 1),
    IB_NODE_VENDOR_ID = IB_BYTES(37, 3),
};

enum ib_switch_info_field {
    IB_SWITCH_LFT_CAP = IB_BYTES(0, 2),
    IB_SWITCH_MFT_CAP = IB_BYTES(4, 2),
    IB_SWITCH_LFT_TOP = IB_BYTES(6, 2),
    IB_SWITCH_LIFETIME = IB_BITS(11, 0, 5),
    IB_SWITCH_PORT_STATE_CHANGE = IB_BITS(11, 5, 1), /* cleared by writing 1 */
    IB_SWITCH_OPTIMIZED_SL2VL = IB_BITS(11, 6, 2),
    IB_SWITCH_ENFORCEMENT_CAP = IB_BYTES(14, 2),
    IB_SWITCH_CAN_ENFORCE_IN = IB_BITS(16, 0, 1),
    IB_SWITCH_CAN_ENFORCE_OUT = IB_BITS(16, 1, 1),
    IB_SWITCH_ENHANCED_PORT0 = IB_BITS(16, 4, 1),
    IB_SWITCH_MFT_TOP = IB_BYTES(18, 2),
};

enum ib_port_info_field {
    IB_PORT_M_KEY = IB_BYTES(0, 8),
    IB_PORT_PREFIX = IB_BYTES(8, 8),
    IB_PORT_LID = IB_BYTES(16, 2),
    IB_PORT_SM_LID = IB_BYTES(18, 2),
    IB_PORT_CAPABILITIES = IB_BYTES(20, 4),
    IB_PORT_M_KEY_LEASE = IB_BYTES(26, 2),
    IB_PORT_LOCAL_PORT = IB_BYTES(28, 1),
    IB_PORT_WIDTH_ENABLED = IB_BYTES(29, 1),
    IB_PORT_WIDTH_SUPPORTED = IB_BYTES(30, 1),
    IB_PORT_WIDTH_ACTIVE = IB_BYTES(31, 1),
    IB_PORT_SPEED_SUPPORTED = IB_BITS(32, 0, 4),
    IB_PORT_STATE = IB_BITS(32, 4, 4),
    IB_PORT_PHYS_STATE = IB_BITS(33, 0, 4),
    IB_PORT_DOWN_DEFAULT = IB_BITS(33, 4, 4),
    IB_PORT_M_KEY_PROTECT = IB_BITS(34, 0, 2),
    IB_PORT_LMC = IB_BITS(34, 5, 3),
    IB_PORT_SPEED_ACTIVE = IB_BITS(35, 0, 4),
    IB_PORT_SPEED_ENABLED = IB_BITS(35, 4, 4),
    IB_PORT_NEIGHBOR_MTU = IB_BITS(36, 0, 4),
    IB_PORT_SM_SL = IB_BITS(36, 4, 4),
    IB_PORT_VL_CAP = IB_BITS(37, 0, 4),
    IB_PORT_VL_HIGH_LIMIT = IB_BYTES(38, 1),
    IB_PORT_VL_ARB_HIGH_CAP = IB_BYTES(39, 1),
    IB_PORT_VL_ARB_LOW_CAP = IB_BYTES(40, 1),
    IB_PORT_MTU_CAP = IB_BITS(41, 4, 4),
    IB_PORT_VL_STALL_COUNT = IB_BITS(42, 0, 3),
    IB_PORT_HOQ_LIFE = IB_BITS(42, 3, 5),
    IB_PORT_OPERATIONAL_VLS = IB_BITS(43, 0, 4),
    IB_PORT_ENFORCE_IN = IB_BITS(43, 4, 1),
    IB_PORT_ENFORCE_OUT = IB_BITS(43, 5, 1),
    IB_PORT_M_KEY_VIOLATIONS = IB_BYTES(44, 2),
    IB_PORT_P_KEY_VIOLATIONS = IB_BYTES(46, 2),
    IB_PORT_Q_KEY_VIOLATIONS = IB_BYTES(48, 2),
    IB_PORT_GUID_CAP = IB_BYTES(50, 1),
    IB_PORT_CLIENT_REREGISTER = IB_BITS(51, 0, 1),
    IB_PORT_SUBNET_TIMEOUT = IB_BITS(51, 3, 5),
    IB_PORT_RESP_TIME = IB_BITS(52, 3, 5),
    IB_PORT_PHY_ERROR_THRESHOLD = IB_BITS(53, 0, 4),
    IB_PORT_OVERRUN_THRESHOLD = IB_BITS(53, 4, 4),
    IB_PORT_SPEED_EXT2_ACTIVE = IB_BITS(56, 1, 2),
    IB_PORT_SPEED_EXT2_SUPPORTED = IB_BITS(56, 3, 2),
    IB_PORT_SPEED_EXT2_ENABLED = IB_BITS(56, 5, 3),
    IB_PORT_CAPABILITIES2 = IB_BYTES(60, 2),
    IB_PORT_SPEED_EXT_ACTIVE = IB_BITS(62, 0, 4),
    IB_PORT_SPEED_EXT_SUPPORTED = IB_BITS(62, 4, 4),
    IB_PORT_SPEED_EXT_ENABLED = IB_BITS(63, 3, 5),
};

/* In PortInfo's modifier: the SM knows the extended speed fields. Without it a switch may leave
 * them out; with it, a port that has none may refuse. */
#define IB_PORT_MODIFIER_EXTENDED (UINT32_C(1) << 31)

enum ib_capability {
    IB_CAP_IS_SM = 1 << 1,
    IB_CAP_SL_MAPPING = 1 << 6,
    IB_CAP_SM_DISABLED = 1 << 10,
    IB_CAP_EXTENDED_SPEEDS = 1 << 14,
    IB_CAP_MASK2 = 1 << 15,
    IB_CAP_CLIENT_REREGISTER = 1 << 25,
    IB_CAP_MFT_TOP = 1 << 30,

    IB_CAP2_VIRTUALIZATION = 1 << 2,
    IB_CAP2_WIDTH_2X = 1 << 4,
    IB_CAP2_HDR = 1 << 5,
    IB_CAP2_NDR = 1 << 10,
    IB_CAP2_EXTENDED_SPEEDS2 = 1 << 11,
    IB_CAP2_XDR = 1 << 12,
};

enum ib_sm_info_field {
    IB_SM_GUID = IB_BYTES(0, 8),
    IB_SM_KEY = IB_BYTES(8, 8),
    IB_SM_ACT_COUNT = IB_BYTES(16, 4),
    IB_SM_PRIORITY = IB_BITS(20, 0, 4),
    IB_SM_STATE = IB_BITS(20, 4, 4),
};

enum ib_notice_field {
    IB_NOTICE_GENERIC = IB_BITS(0, 0, 1),
    IB_NOTICE_TYPE = IB_BITS(0, 1, 7),
    IB_NOTICE_PRODUCER = IB_BYTES(1, 3),
    IB_NOTICE_TRAP = IB_BYTES(4, 2),
    IB_NOTICE_ISSUER_LID = IB_BYTES(6, 2),
    IB_TRAP129_PORT = IB_BYTES(14, 1),
    IB_TRAP144_LID = IB_BYTES(12, 2),
    IB_TRAP144_HAS_FLAGS = IB_BITS(15, 7, 1),
    IB_TRAP144_CAPABILITIES = IB_BYTES(16, 4),
    IB_TRAP144_PRIORITY_CHANGED = IB_BITS(21, 4, 1),
};

enum ib_class_port_info_field {
    IB_CLASS_BASE_VERSION = IB_BYTES(0, 1),
    IB_CLASS_VERSION = IB_BYTES(1, 1),
    IB_CLASS_CAPABILITIES = IB_BYTES(2, 2),
    IB_CLASS_CAPABILITIES2 = IB_BITS(4, 0, 27),
    IB_CLASS_RESP_TIME = IB_BITS(7, 3, 5),
};

enum {
    IB_CLASS_PORT_INFO_SIZE = 72,
    IB_PATH_RECORD_SIZE = 64,
};

enum ib_path_record_field {
    IB_PATH_SERVICE_ID = IB_BYTES(0, 8),
    IB_PATH_DGID_PREFIX = IB_BYTES(8, 8),
    IB_PATH_DGID_GUID = IB_BYTES(16, 8),
    IB_PATH_SGID_PREFIX = IB_BYTES(24, 8),
    IB_PATH_SGID_GUID = IB_BYTES(32, 8),
    IB_PATH_DLID = IB_BYTES(40, 2),
    IB_PATH_SLID = IB_BYTES(42, 2),
    IB_PATH_FLOW_LABEL = IB_BITS(44, 4, 20),
    IB_PATH_HOP_LIMIT = IB_BYTES(47, 1),
    IB_PATH_TRAFFIC_CLASS = IB_BYTES(48, 1),
    IB_PATH_REVERSIBLE = IB_BITS(49, 0, 1),
    IB_PATH_COUNT = IB_BITS(49, 1, 7),
    IB_PATH_PKEY = IB_BYTES(50, 2),
    IB_PATH_QOS_CLASS = IB_BITS(52, 0, 12),
    IB_PATH_SL = IB_BITS(53, 4, 4),
    IB_PATH_MTU_SELECTOR = IB_BITS(54, 0, 2),
    IB_PATH_MTU = IB_BITS(54, 2, 6),
    IB_PATH_RATE_SELECTOR = IB_BITS(55, 0, 2),
    IB_PATH_RATE = IB_BITS(55, 2, 6),
    IB_PATH_LIFETIME_SELECTOR = IB_BITS(56, 0, 2),
    IB_PATH_LIFETIME = IB_BITS(56, 2, 6),
};

enum ib_path_component {
    IB_PATH_BY_SERVICE_ID = 3 << 0,
    IB_PATH_BY_DGID = 1 << 2,
    IB_PATH_BY_SGID = 1 << 3,
    IB_PATH_BY_DLID = 1 << 4,
    IB_PATH_BY_SLID = 1 << 5,
    IB_PATH_BY_FLOW_LABEL = 1 << 8,
    IB_PATH_BY_HOP_LIMIT = 1 << 9,
    IB_PATH_BY_TRAFFIC_CLASS = 1 << 10,
    IB_PATH_BY_REVERSIBLE = 1 << 11,
    IB_PATH_BY_COUNT = 1 << 12,
    IB_PATH_BY_PKEY = 1 << 13,
    IB_PATH_BY_QOS_CLASS = 1 << 14,
    IB_PATH_BY_SL = 1 << 15,
    IB_PATH_BY_MTU = 3 << 16, /* a selector counts only together with its value */
    IB_PATH_BY_RATE = 3 << 18,
    IB_PATH_BY_LIFETIME = 3 << 20,
};

#endif
