/* What a node says of itself and its cables, and the settings that have no effect here. */
#include "sim/model/tables.h"
#include "sim/opa/sma.h"

#include <string.h>

enum {
    NODE_REVISION = 0x11,
    LED_ON = IB_BITS(0, 0, 1),
};

/* The upper half of an SFF-8636 module's first page. */
enum cable_byte {
    CABLE_IDENTIFIER = 128,
    CABLE_CONNECTOR = 130,
    CABLE_METRES = 146,
    CABLE_TECHNOLOGY = 147,
    CABLE_VENDOR = 148,
};

enum {
    QSFP28 = 0x11,
    NO_SEPARABLE_CONNECTOR = 0x23,
    PASSIVE_COPPER = 0xa0,
};

uint16_t sim_opa_node_description(struct sim_smp *smp)
{
    const char *description = fabric_node(smp->sim->fabric, smp->node)->description;

    memcpy(smp->data, description, strnlen(description, FABRIC_DESCRIPTION_SIZE - 1));
    return UMAD_STATUS_SUCCESS;
}

static void write_node_info(const struct sim_smp *smp, bool ib_layout)
{
    const struct fabric *fabric = smp->sim->fabric;
    const struct fabric_node_info *info = &fabric_node(fabric, smp->node)->info;
    const struct {
        ib_field opa, ib;
        uint64_t value;
    } fields[] = {
        {OPA_NODE_BASE_VERSION, IB_NODE_BASE_VERSION, OPA_BASE_VERSION},
        {OPA_NODE_CLASS_VERSION, IB_NODE_CLASS_VERSION, OPA_CLASS_VERSION},
        {OPA_NODE_TYPE, IB_NODE_TYPE, info->type},
        {OPA_NODE_PORT_COUNT, IB_NODE_PORT_COUNT, info->port_count},
        {OPA_NODE_SYSTEM_GUID, IB_NODE_SYSTEM_GUID, info->system_guid},
        {OPA_NODE_GUID, IB_NODE_GUID, info->guid},
        {OPA_NODE_PORT_GUID, IB_NODE_PORT_GUID, fabric_port(fabric, smp->end_port)->guid},
        {OPA_NODE_PARTITION_CAP, IB_NODE_PARTITION_CAP, info->pkey_capacity},
        {OPA_NODE_DEVICE_ID, IB_NODE_DEVICE_ID, info->device_id},
        {OPA_NODE_REVISION, IB_NODE_REVISION, NODE_REVISION},
        {OPA_NODE_LOCAL_PORT, IB_NODE_LOCAL_PORT, fabric_port(fabric, smp->packet->at)->number},
        {OPA_NODE_VENDOR_ID, IB_NODE_VENDOR_ID, info->vendor_id},
    };

    for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
        ib_put(smp->data, ib_layout ? fields[i].ib : fields[i].opa, fields[i].value);
}

uint16_t sim_opa_node_info(struct sim_smp *smp)
{
    write_node_info(smp, false);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_ib_node_info(struct sim_smp *smp)
{
    write_node_info(smp, true);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_led_info(struct sim_smp *smp, fabric_port_id port, uint8_t *block)
{
    struct sim_opa_port *own = sim_opa_port(smp->sim, port);

    if (smp->set)
        own->led = ib_get(block, LED_ON);
    ib_put(block, LED_ON, own->led);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_cable_info(struct sim_smp *smp)
{
    static const uint8_t memory[2 * OPA_CABLE_PAGE_SIZE] = {
        [0] = QSFP28,
        [CABLE_IDENTIFIER] = QSFP28,
        [CABLE_CONNECTOR] = NO_SEPARABLE_CONNECTOR,
        [CABLE_METRES] = 2,
        [CABLE_TECHNOLOGY] = PASSIVE_COPPER,
        [CABLE_VENDOR] = 'f',
        'm',
        's',
        'i',
        'm',
    };
    fabric_port_id port = sim_opa_named_port(smp, sim_opa_asks(smp, OPA_MOD_PORT));
    unsigned first = sim_opa_asks(smp, OPA_MOD_CABLE_ADDRESS);
    unsigned last = first + sim_opa_asks(smp, OPA_MOD_CABLE_LAST);

    if (port == FABRIC_NONE || first / OPA_CABLE_PAGE_SIZE != last / OPA_CABLE_PAGE_SIZE)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (sim_peer(smp->sim, port) != FABRIC_NONE && last < sizeof(memory))
        memcpy(smp->data, memory + first, last - first + 1);
    return UMAD_STATUS_SUCCESS;
}

/* All zero: there is no control table and no log. */
uint16_t sim_opa_congestion_info(struct sim_smp *smp)
{
    (void)smp;
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_congestion_setting(struct sim_smp *smp)
{
    size_t size = smp->attribute == OPA_ATTR_HFI_CONGESTION ? OPA_HFI_CONGESTION_SIZE
                                                            : OPA_SWITCH_CONGESTION_SIZE;
    uint8_t *setting = sim_table_at(&sim_opa_node(smp->sim, smp->node)->congestion, 0, size);

    if (smp->set)
        memcpy(setting, smp->data, size);
    memcpy(smp->data, setting, size);
    return UMAD_STATUS_SUCCESS;
}
