/* The attributes that an InfiniBand node serves, and the simplest of them. */
#include "cs/alloc.h"
#include "sim/ib/ib.h"

#include <string.h>

enum {
    NODE_REVISION = 0xa0,
    LED_ON = IB_BITS(0, 0, 1),
    FIRST_VENDOR_ATTRIBUTE = 0xff00,
};

static uint16_t node_description(struct sim_smp *smp)
{
    const char *description = fabric_node(smp->sim->fabric, smp->node)->description;

    memcpy(smp->data, description, strnlen(description, IB_SMP_DATA_SIZE));
    return UMAD_STATUS_SUCCESS;
}

static uint16_t node_info(struct sim_smp *smp)
{
    const struct fabric *fabric = smp->sim->fabric;
    const struct fabric_node_info *info = &fabric_node(fabric, smp->node)->info;
    uint8_t *data = smp->data;

    ib_put(data, IB_NODE_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(data, IB_NODE_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    ib_put(data, IB_NODE_TYPE, info->type);
    ib_put(data, IB_NODE_PORT_COUNT, info->port_count);
    ib_put(data, IB_NODE_SYSTEM_GUID, info->system_guid);
    ib_put(data, IB_NODE_GUID, info->guid);
    ib_put(data, IB_NODE_PORT_GUID, fabric_port(fabric, smp->end_port)->guid);
    ib_put(data, IB_NODE_PARTITION_CAP, info->pkey_capacity);
    ib_put(data, IB_NODE_DEVICE_ID, info->device_id);
    ib_put(data, IB_NODE_REVISION, NODE_REVISION);
    ib_put(data, IB_NODE_LOCAL_PORT, fabric_port(fabric, smp->packet->at)->number);
    ib_put(data, IB_NODE_VENDOR_ID, info->vendor_id);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t led_info(struct sim_smp *smp)
{
    struct sim_node *node = &smp->sim->nodes[smp->node];

    if (smp->set)
        node->led = ib_get(smp->data, LED_ON);
    ib_put(smp->data, LED_ON, node->led);
    return UMAD_STATUS_SUCCESS;
}

static const struct attribute {
    uint16_t id;
    bool read_only;
    bool switches_only;
    uint16_t (*serve)(struct sim_smp *smp);
} attributes[] = {
    {UMAD_SM_ATTR_LINEAR_FT, .switches_only = true, .serve = sim_ib_lft},
    {UMAD_SM_ATTR_PORT_INFO, .serve = sim_ib_port_info},
    {UMAD_SM_ATTR_NODE_INFO, .read_only = true, .serve = node_info},
    {UMAD_SM_ATTR_NODE_DESC, .read_only = true, .serve = node_description},
    {UMAD_SM_ATTR_PKEY_TABLE, .serve = sim_ib_pkeys},
    {UMAD_SM_ATTR_SWITCH_INFO, .switches_only = true, .serve = sim_ib_switch_info},
    {UMAD_SM_ATTR_MCAST_FT, .switches_only = true, .serve = sim_ib_mft},
    {UMAD_SM_ATTR_SLVL_TABLE, .serve = sim_ib_sl2vl},
    {UMAD_SM_ATTR_VL_ARB_TABLE, .serve = sim_ib_vl_arbitration},
    {UMAD_SM_ATTR_GUID_INFO, .serve = sim_ib_guids},
    {UMAD_SM_ATTR_LED_INFO, .serve = led_info},
};

uint16_t sim_ib_serve(struct sim_smp *smp)
{
    uint8_t *mad = smp->packet->mad;
    uint32_t modifier = smp->modifier;

    if (ib_get(mad, IB_MAD_BASE_VERSION) != UMAD_BASE_VERSION ||
        ib_get(mad, IB_MAD_CLASS_VERSION) != IB_SMP_CLASS_VERSION) {
        SIM_BROKE(smp->sim, SIM_RULE_SMP_HEADER, smp->end_port, "an SMP's versions are not 1");
        return UMAD_STATUS_BAD_VERSION;
    }
    if (sim_chance(smp->sim, smp->sim->options.busy))
        return UMAD_STATUS_BUSY;
    if (smp->attribute == UMAD_SM_ATTR_PORT_INFO)
        modifier &= ~IB_PORT_MODIFIER_EXTENDED;
    if (sim_sma_is_chosen_for_refusal(smp, modifier))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    smp->data = mad + IB_SMP_DATA;
    if (!smp->set)
        memset(smp->data, 0, IB_SMP_DATA_SIZE);
    if (smp->attribute >= FIRST_VENDOR_ATTRIBUTE)
        return sim_ib_serve_vendor(smp);
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        const struct attribute *attribute = &attributes[i];

        if (attribute->id == smp->attribute && !(attribute->read_only && smp->set) &&
            (!attribute->switches_only || sim_on_switch(smp->sim, smp->end_port)))
            return attribute->serve(smp);
    }
    return sim_sma_unsupported(smp);
}
