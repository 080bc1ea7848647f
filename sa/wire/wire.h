/* sa/wire/wire.h - where the fields of the SA's records lie. PathRecord's are in ib/wire.h. */
#ifndef FM_SA_WIRE_WIRE_H
#define FM_SA_WIRE_WIRE_H

#include "ib/wire.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdbool.h>

#define SA_STATUS(name) (UMAD_SA_STATUS_##name << 8)
#define SA_COMPONENT(bit) (UINT64_C(1) << (bit))

enum {
    SA_QP = 1,
    SA_RMPP_TYPE_DATA = 1,
    SA_RECORD_ALIGNMENT = 8,
    SA_GID_SIZE = 16,
    SA_MULTICAST_BYTE = 0xff,
    SA_CAP2_SEND_ONLY_FULL_MEMBER = 1 << 12,

    /* In bytes, with the padding that a table gives them. */
    SA_NODE_SIZE = 112,
    SA_PORT_SIZE = 72,
    SA_SWITCH_SIZE = 24,
    SA_LINK_SIZE = 8,
    SA_SM_INFO_SIZE = 32,
    SA_SL2VL_SIZE = 16,
    SA_BLOCK_RECORD_SIZE = 72,
    SA_MEMBER_SIZE = 56,
    SA_SERVICE_SIZE = 176,
    SA_INFORM_SIZE = 40,
    SA_SUBSCRIPTION_SIZE = 64,
    SA_NOTICE_SIZE = 80,
    SA_LARGEST_RECORD = SA_SERVICE_SIZE,
    SA_LARGEST_OF_ANY_FORMAT = 408,

    /* The records that both formats have are built in room for Omni-Path's, which are larger. */
    SA_OPA_CLASS_SIZE = 80,
    SA_OPA_NODE_SIZE = 120,
    SA_OPA_PORT_SIZE = 384,
    SA_OPA_SWITCH_SIZE = 96,
    SA_OPA_LINK_SIZE = 16,
    SA_OPA_SM_INFO_SIZE = 40,
    SA_OPA_NOTICE_SIZE = 96,
};

/* Records about the fabric begin with a LID, say which part they mean, and then hold an attribute
 * as an SMP has it. */
enum sa_fabric_field {
    SA_RECORD_LID = IB_BYTES(0, 2),
    SA_PORT_NUMBER = IB_BYTES(2, 1), /* also of a link's start, and in a VLArbitration record */
    SA_LINK_TO_PORT = IB_BYTES(3, 1),
    SA_LINK_TO_LID = IB_BYTES(4, 2),
    SA_SL2VL_IN = IB_BYTES(2, 1),
    SA_SL2VL_OUT = IB_BYTES(3, 1),
    SA_ARBITRATION_BLOCK = IB_BYTES(3, 1),
    SA_LFT_BLOCK = IB_BYTES(2, 2),
    SA_MFT_POSITION = IB_BITS(2, 0, 4),
    SA_MFT_BLOCK = IB_BITS(2, 7, 9),
    SA_PKEY_BLOCK = IB_BYTES(2, 2),
    SA_PKEY_PORT = IB_BYTES(4, 1),
    SA_ALIAS_BLOCK = IB_BYTES(2, 1),
};

enum {
    SA_ATTRIBUTE_AT = 4, /* in Node, PortInfo, SwitchInfo and SMInfo records */
    SA_BLOCK_AT = 8,     /* in those of tables */
    SA_DESCRIPTION_AT = 44,
    SA_SWITCH_INFO_SIZE = 20,

    SA_BY_LID = 1 << 0,
    SA_SL2VL_BY_PORTS = 3 << 1,
    SA_ARBITRATION_BY_PORT = 1 << 1,
    SA_PKEY_BY_PORT = 1 << 2,
    SA_LINK_BY_TO_LID = 1 << 3,
    SA_NODE_BY_PORT_GUID = 1 << 8,
    SA_ALIAS_BY_BLOCK = 1 << 1,
    SA_ALIAS_FIRST_SLOT_BIT = 4,
};

/* In a PortInfoRecord query's modifier: a port must have at least these capabilities. */
#define SA_MODIFIER_HAS_CAPABILITIES (UINT32_C(1) << 31)
#define SA_MODIFIER_HAS_CAPABILITIES2 (UINT32_C(1) << 30)

enum sa_class_field {
    SA_CLASS_REDIRECT_QP = IB_BYTES(33, 3),
    SA_CLASS_REDIRECT_QKEY = IB_BYTES(36, 4),
    SA_CLASS_TRAP_QKEY = IB_BYTES(68, 4),
};

enum sa_path_field {
    SA_PATH_RAW = IB_BITS(44, 0, 1),
    SA_PATH_PREFERENCE = IB_BYTES(57, 1),
};

enum {
    SA_PATH_DGID_AT = 8,
    SA_PATH_BY_RAW = 1 << 6,

    /* A MultiPathRecord begins with these bytes and components of a PathRecord. */
    SA_MULTIPATH_SHARED_AT = 44,
    SA_MULTIPATH_SHARED_SIZE = 13,
    SA_MULTIPATH_SHARED_SHIFT = 6,
    SA_MULTIPATH_SHARED_COMPONENTS = 0xffff,
    SA_MULTIPATH_BY_SERVICE_ID = 1 << 16 | 1 << 21,
    SA_MULTIPATH_BY_COUNTS = 3 << 19,
    SA_MULTIPATH_GIDS_AT = 24,
};

enum sa_multipath_field {
    SA_MULTIPATH_ID_HIGH = IB_BYTES(13, 1),
    SA_MULTIPATH_SOURCES = IB_BYTES(15, 1),
    SA_MULTIPATH_DESTINATIONS = IB_BYTES(16, 1),
    SA_MULTIPATH_ID_LOW = IB_BYTES(17, 7),
};

enum sa_gid_field {
    SA_GID_PREFIX = IB_BYTES(0, 8),
    SA_GID_GUID = IB_BYTES(8, 8),

    SA_MGID_MARK = IB_BYTES(0, 1),
    SA_MGID_RESERVED_FLAGS = IB_BITS(1, 0, 3),
    SA_MGID_TRANSIENT = IB_BITS(1, 3, 1),
    SA_MGID_SCOPE = IB_BITS(1, 4, 4),
    SA_MGID_SIGNATURE = IB_BYTES(2, 2),
    SA_MGID_PKEY = IB_BYTES(4, 2),   /* with IPoIB's signatures */
    SA_MGID_SUBNET = IB_BYTES(4, 8), /* with the SA's */
    SA_MGID_NUMBER = IB_BYTES(12, 4),
    SA_MGID_SOLICITED = IB_BYTES(6, 7),
    SA_MGID_SOLICITED_HOST = IB_BYTES(13, 3),
};

enum {
    SA_SIGNATURE_IPV4 = 0x401b,
    SA_SIGNATURE_IPV6 = 0x601b,
    SA_SIGNATURE_SA = 0xa01b,
    SA_SOLICITED_NODE = 0x01ff,
};

static inline bool sa_is_ipoib(const uint8_t *mgid)
{
    uint64_t signature = ib_get(mgid, SA_MGID_SIGNATURE);

    return signature == SA_SIGNATURE_IPV4 || signature == SA_SIGNATURE_IPV6;
}

/* An MCMemberRecord begins with its MGID. */
enum sa_member_field {
    SA_MEMBER_PREFIX = IB_BYTES(16, 8),
    SA_MEMBER_GUID = IB_BYTES(24, 8),
    SA_MEMBER_QKEY = IB_BYTES(32, 4),
    SA_MEMBER_MLID = IB_BYTES(36, 2),
    SA_MEMBER_MTU_SELECTOR = IB_BITS(38, 0, 2),
    SA_MEMBER_MTU = IB_BITS(38, 2, 6),
    SA_MEMBER_TRAFFIC_CLASS = IB_BYTES(39, 1),
    SA_MEMBER_PKEY = IB_BYTES(40, 2),
    SA_MEMBER_RATE_SELECTOR = IB_BITS(42, 0, 2),
    SA_MEMBER_RATE = IB_BITS(42, 2, 6),
    SA_MEMBER_LIFETIME_SELECTOR = IB_BITS(43, 0, 2),
    SA_MEMBER_LIFETIME = IB_BITS(43, 2, 6),
    SA_MEMBER_SL = IB_BITS(44, 0, 4),
    SA_MEMBER_FLOW_LABEL = IB_BITS(44, 4, 20),
    SA_MEMBER_HOP_LIMIT = IB_BYTES(47, 1),
    SA_MEMBER_SCOPE = IB_BITS(48, 0, 4),
    SA_MEMBER_JOIN_STATE = IB_BITS(48, 4, 4),
    SA_MEMBER_PROXY = IB_BITS(49, 0, 1),
};

#define SA_MEMBER_BY(name) ((uint64_t)UMAD_SA_MCM_COMP_MASK_##name)

enum sa_join_state {
    SA_JOIN_RECEIVES = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER,
    /* Such members may create a group, and it ends with the last of them. */
    SA_JOIN_FULL =
        UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER,
};

enum sa_service_field {
    SA_SERVICE_ID = IB_BYTES(0, 8),
    SA_SERVICE_PREFIX = IB_BYTES(8, 8),
    SA_SERVICE_GUID = IB_BYTES(16, 8),
    SA_SERVICE_PKEY = IB_BYTES(24, 2),
    SA_SERVICE_LEASE = IB_BYTES(28, 4),
};

#define SA_LEASE_FOREVER UINT32_MAX

enum {
    SA_SERVICE_IDENTITY_SIZE = 24, /* id and GID; the P_Key counts too */
    SA_SERVICE_GID_AT = 8,
    SA_SERVICE_KEY_AT = 32,
    SA_SERVICE_KEY_SIZE = 16,
    SA_SERVICE_NAME_AT = 48,
    SA_SERVICE_NAME_SIZE = 64,

    SA_SERVICE_BY_ID = 1 << 0,
    SA_SERVICE_BY_GID = 1 << 1,
    SA_SERVICE_BY_PKEY = 1 << 2,
    SA_SERVICE_BY_LEASE = 1 << 4,
    SA_SERVICE_BY_KEY = 1 << 5,
    SA_SERVICE_BY_NAME = 1 << 6,
};

/* An InformInfo begins with the GID that it asks about. */
enum sa_inform_field {
    SA_INFORM_FIRST_LID = IB_BYTES(16, 2),
    SA_INFORM_LAST_LID = IB_BYTES(18, 2),
    SA_INFORM_GENERIC = IB_BYTES(22, 1),
    SA_INFORM_SUBSCRIBE = IB_BYTES(23, 1),
    SA_INFORM_TYPE = IB_BYTES(24, 2),
    SA_INFORM_TRAP = IB_BYTES(26, 2),
    SA_INFORM_QP = IB_BYTES(28, 3),
    SA_INFORM_RESPONSE_TIME = IB_BITS(31, 3, 5),
    SA_INFORM_PRODUCER = IB_BYTES(33, 3),
    SA_INFORM_IS_OPA = IB_BYTES(39, 1), /* our own mark: it came in Omni-Path's format */

    SA_SUBSCRIPTION_NUMBER = IB_BYTES(16, 2), /* after the subscriber's GID */
};

enum {
    SA_INFORM_USED_SIZE = 36,
    SA_SUBSCRIPTION_INFORM_AT = 24,
    SA_NOTICE_SUBJECT_AT = 16, /* the GID in traps 64 to 67 */
    SA_NOTICE_ISSUER_AT = 64,
    SA_NOTICE_OF_SUBNET_MANAGEMENT = 3,
    SA_NOTICE_FROM_CLASS_MANAGER = 4,
};

#endif
