/* ib/vendor_wire.h - where the fields lie in the SMPs that only Mellanox's, now NVIDIA's, devices
 * have. The layouts are those of the open headers of NVIDIA's subnet manager. */
#ifndef FM_IB_VENDOR_WIRE_H
#define FM_IB_VENDOR_WIRE_H

#include "ib/wire.h"

#include <stdbool.h>

enum {
    IB_VENDOR_MELLANOX = 0x0002c9,
    IB_VENDOR_BULL = 0x00119f,
    IB_VENDOR_IBM = 0x005076,
};

/* Bull sells Mellanox's chips under ids of its own. */
static inline bool ib_is_mellanox(uint32_t vendor_id, uint16_t device_id)
{
    return vendor_id == IB_VENDOR_MELLANOX ||
           (vendor_id == IB_VENDOR_BULL && device_id >> 8 == 0x1b);
}

/* MlnxExtPortInfo is UMAD_SM_ATTR_MLNX_EXT_PORT_INFO. */
enum ib_vendor_attribute {
    IB_ATTR_PRIVATE_LFT_INFO = 0xff10,
    IB_ATTR_GENERAL_INFO = 0xff17,
    IB_ATTR_AR_INFO = 0xff20,
    IB_ATTR_EXT_NODE_INFO = 0xff91,
    IB_ATTR_VIRTUALIZATION_INFO = 0xffb0,
    IB_ATTR_VPORT_STATE = 0xffb3,
};

enum {
    IB_GENERAL_INFO_CAPABILITIES = 4, /* its modifier */
    IB_MULTI_PLANE_ADAPTER = 2,       /* an extended node type */
    IB_VPORT_STATE_BLOCK = 128,
};

#define IB_GENERAL_CAPABILITY(n) IB_BITS((n) / 32 * 4, 31 - (n) % 32, 1)
#define IB_VPORT_STATE(index) IB_BITS(0, (index)*4, 4)

enum ib_vendor_field {
    IB_GENERAL_HAS_PRIVATE_LFTS = IB_GENERAL_CAPABILITY(0),
    IB_GENERAL_HAS_AR = IB_GENERAL_CAPABILITY(1),
    IB_GENERAL_HAS_LATER_AR = IB_GENERAL_CAPABILITY(2),
    IB_GENERAL_HAS_EXT_PORT_INFO = IB_GENERAL_CAPABILITY(9),
    IB_GENERAL_HAS_EXT_NODE_INFO = IB_GENERAL_CAPABILITY(13),
    IB_GENERAL_HAS_VIRTUALIZATION = IB_GENERAL_CAPABILITY(15),
    IB_GENERAL_HAS_PLANE_FILTER = IB_GENERAL_CAPABILITY(64),

    IB_AR_SENDS_NOTIFICATIONS = IB_BITS(3, 2, 1),
    IB_AR_FALLBACK_ENABLED = IB_BITS(3, 3, 1), /* this and its notifications are SHIELD */
    IB_AR_FALLBACK_SUPPORTED = IB_BITS(3, 4, 1),
    IB_AR_ENABLED = IB_BITS(3, 7, 1),
    IB_AR_GROUP_CAP = IB_BITS(6, 4, 12),
    IB_AR_HBF_ENABLED = IB_BITS(22, 0, 1),
    IB_AR_WEIGHTED_HBF_ENABLED = IB_BITS(22, 1, 1),
    IB_AR_PFRN_ENABLED = IB_BITS(22, 3, 1),

    IB_PRIVATE_LFT_MODE_CAP = IB_BYTES(2, 1),
    IB_PRIVATE_LFT_ACTIVE_MODE = IB_BYTES(3, 1),

    IB_EXT_NODE_TYPE = IB_BYTES(15, 1),
    IB_EXT_NODE_MOST_PLANES = IB_BYTES(19, 1),

    IB_EXT_PORT_FDR10_SUPPORTED = IB_BITS(7, 7, 1),
    IB_EXT_PORT_FDR10_ENABLED = IB_BITS(11, 7, 1),
    IB_EXT_PORT_FDR10_ACTIVE = IB_BITS(15, 7, 1),

    IB_VIRTUALIZATION_VPORT_CAP = IB_BYTES(0, 2),
    IB_VIRTUALIZATION_TOP = IB_BYTES(2, 2),
    IB_VIRTUALIZATION_ENABLED = IB_BITS(4, 0, 1),
};

#endif
