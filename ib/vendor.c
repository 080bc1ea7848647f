#include "ib/vendor.h"

#include "cs/alloc.h"

static const struct announcement {
    ib_field field;
    uint8_t attribute;
} announcements[] = {
    {IB_GENERAL_HAS_AR, FABRIC_HAS_AR_INFO},
    {IB_GENERAL_HAS_LATER_AR, FABRIC_HAS_AR_INFO},
    {IB_GENERAL_HAS_PRIVATE_LFTS, FABRIC_HAS_PRIVATE_LFT_INFO},
    {IB_GENERAL_HAS_EXT_PORT_INFO, FABRIC_HAS_EXT_PORT_INFO},
    {IB_GENERAL_HAS_EXT_NODE_INFO, FABRIC_HAS_EXT_NODE_INFO},
    {IB_GENERAL_HAS_VIRTUALIZATION, FABRIC_HAS_VIRTUALIZATION_INFO},
    {IB_GENERAL_HAS_PLANE_FILTER, FABRIC_HAS_PLANE_FILTER},
};

static const struct mode {
    uint16_t attribute;
    uint8_t forwarding;
    ib_field field;
} modes[] = {
    {IB_ATTR_AR_INFO, FABRIC_ADAPTIVE_ROUTING, IB_AR_ENABLED},
    {IB_ATTR_AR_INFO, FABRIC_SHIELD, IB_AR_FALLBACK_ENABLED},
    {IB_ATTR_AR_INFO, FABRIC_HASHED_FORWARDING, IB_AR_HBF_ENABLED},
    {IB_ATTR_AR_INFO, FABRIC_HASHED_FORWARDING, IB_AR_WEIGHTED_HBF_ENABLED},
    {IB_ATTR_PRIVATE_LFT_INFO, FABRIC_PRIVATE_LFTS, IB_PRIVATE_LFT_ACTIVE_MODE},
    /* By themselves these two move no packet, but they are cleared with what they serve. */
    {IB_ATTR_AR_INFO, 0, IB_AR_SENDS_NOTIFICATIONS},
    {IB_ATTR_AR_INFO, 0, IB_AR_PFRN_ENABLED},
};

#define EACH_MODE_IN(mode, id)                                                          \
    for (const struct mode *(mode) = modes; (mode) < modes + CS_COUNT(modes); (mode)++) \
        if ((mode)->attribute == (id))

uint8_t ib_read_general_info(const uint8_t *data)
{
    uint8_t attributes = 0;

    for (size_t i = 0; i < CS_COUNT(announcements); i++)
        attributes |= ib_get(data, announcements[i].field) ? announcements[i].attribute : 0;
    return attributes;
}

/* SwitchX and ConnectX-3, which brought FDR10, and their successors up to HDR. */
bool ib_may_run_fdr10(const struct fabric_node_info *node)
{
    uint16_t id = node->device_id;

    if (node->vendor_id != IB_VENDOR_MELLANOX)
        return ib_is_mellanox(node->vendor_id, id);
    return (id >= 0xc738 && id <= 0xd2f0) || (id >= 0x1003 && id <= 0x101b);
}

bool ib_read_planes(const uint8_t *data, enum fabric_node_type type)
{
    if (type == FABRIC_SWITCH)
        return ib_get(data, IB_EXT_NODE_MOST_PLANES) > 1;
    return ib_get(data, IB_EXT_NODE_TYPE) == IB_MULTI_PLANE_ADAPTER;
}

uint8_t ib_forwarding_in(uint16_t attribute)
{
    uint8_t forwarding = 0;

    EACH_MODE_IN(mode, attribute)
        forwarding |= mode->forwarding;
    return forwarding;
}

uint8_t ib_read_forwarding(uint16_t attribute, const uint8_t *data)
{
    uint8_t forwarding = 0;

    EACH_MODE_IN(mode, attribute)
        forwarding |= ib_get(data, mode->field) ? mode->forwarding : 0;
    return forwarding;
}

void ib_clear_forwarding(uint16_t attribute, uint8_t *data)
{
    EACH_MODE_IN(mode, attribute)
        ib_put(data, mode->field, 0);
}

unsigned ib_read_virtual_port_top(const uint8_t *data)
{
    return ib_get(data, IB_VIRTUALIZATION_ENABLED) ? ib_get(data, IB_VIRTUALIZATION_TOP) : 0;
}

unsigned ib_count_active_virtual_ports(const uint8_t *data)
{
    unsigned count = 0;

    for (unsigned index = 1; index < IB_VPORT_STATE_BLOCK; index++)
        count += ib_get(data, IB_VPORT_STATE(index)) == FABRIC_ACTIVE;
    return count;
}
