#include "sim/model/sma.h"

#include "cs/alloc.h"
#include "sim/model/speeds.h"
#include "sim/model/traps.h"

#include <stdlib.h>
#include <string.h>

enum {
    PROTECT_HIDES_KEY = 1,
    PROTECT_DROPS_GETS = 2,
    NODE_REVISION = 0xa0,
    LED_ON = IB_BITS(0, 0, 1),

    /* Mellanox's ExtendedPortInfo, the only place where FDR10 differs from QDR. */
    FDR10_SUPPORTED = IB_BYTES(7, 1),
    FDR10_ENABLED = IB_BYTES(11, 1),
    FDR10_ACTIVE = IB_BYTES(15, 1),
};

static unsigned attribute_of(const struct sim_smp *smp)
{
    return (unsigned)ib_get(smp->packet->mad, IB_MAD_ATTRIBUTE);
}

fabric_port_id sim_sma_port(const struct sim_smp *smp, unsigned number)
{
    if (number == 0)
        return smp->end_port;
    return fabric_port_at(smp->sim->fabric, smp->node, number);
}

/* Only Sets break these two rules: diagnostics find out what a node has by asking. */
uint16_t sim_sma_beyond_capacity(const struct sim_smp *smp)
{
    if (smp->set)
        SIM_BROKE(smp->sim, SIM_RULE_BEYOND_CAPACITY, smp->end_port,
                  "a Set of attribute 0x%04x, modifier 0x%08x, goes beyond what the node has",
                  attribute_of(smp), smp->modifier);
    return UMAD_STATUS_INVALID_ATTR_VALUE;
}

uint16_t sim_sma_unsupported(const struct sim_smp *smp)
{
    if (smp->set)
        SIM_BROKE(smp->sim, SIM_RULE_UNSUPPORTED_SET, smp->end_port,
                  "the node does not support a Set of attribute 0x%04x, modifier 0x%08x",
                  attribute_of(smp), smp->modifier);
    return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static uint16_t node_description(struct sim_smp *smp)
{
    const char *description = smp->sim->fabric->nodes[smp->node].description;

    memcpy(smp->data, description, strnlen(description, IB_SMP_DATA_SIZE));
    return UMAD_STATUS_SUCCESS;
}

static uint16_t node_info(struct sim_smp *smp)
{
    const struct fabric *fabric = smp->sim->fabric;
    const struct fabric_node_info *info = &fabric->nodes[smp->node].info;
    uint8_t *data = smp->data;

    ib_put(data, IB_NODE_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(data, IB_NODE_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    ib_put(data, IB_NODE_TYPE, info->type);
    ib_put(data, IB_NODE_PORT_COUNT, info->port_count);
    ib_put(data, IB_NODE_SYSTEM_GUID, info->system_guid);
    ib_put(data, IB_NODE_GUID, info->guid);
    ib_put(data, IB_NODE_PORT_GUID, fabric->ports[smp->end_port].guid);
    ib_put(data, IB_NODE_PARTITION_CAP, info->pkey_capacity);
    ib_put(data, IB_NODE_DEVICE_ID, info->device_id);
    ib_put(data, IB_NODE_REVISION, NODE_REVISION);
    ib_put(data, IB_NODE_LOCAL_PORT, fabric->ports[smp->packet->at].number);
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

static uint16_t vendor_port_info(struct sim_smp *smp)
{
    fabric_port_id port = sim_sma_port(smp, smp->modifier);

    if (port == FABRIC_NONE)
        return sim_sma_beyond_capacity(smp);

    bool supported = smp->sim->fabric->ports[port].info.speed == FABRIC_FDR10;
    ib_put(smp->data, FDR10_SUPPORTED, supported);
    ib_put(smp->data, FDR10_ENABLED, supported);
    ib_put(smp->data, FDR10_ACTIVE, sim_active_speed(smp->sim, port) == FABRIC_FDR10);
    return UMAD_STATUS_SUCCESS;
}

static const struct attribute {
    uint16_t id;
    bool read_only;
    bool switches_only;
    uint16_t (*serve)(struct sim_smp *smp);
} attributes[] = {
    {UMAD_SM_ATTR_LINEAR_FT, .switches_only = true, .serve = sim_sma_lft},
    {UMAD_SM_ATTR_PORT_INFO, .serve = sim_sma_port_info},
    {UMAD_SM_ATTR_NODE_INFO, .read_only = true, .serve = node_info},
    {UMAD_SM_ATTR_NODE_DESC, .read_only = true, .serve = node_description},
    {UMAD_SM_ATTR_PKEY_TABLE, .serve = sim_sma_pkeys},
    {UMAD_SM_ATTR_SWITCH_INFO, .switches_only = true, .serve = sim_sma_switch_info},
    {UMAD_SM_ATTR_MCAST_FT, .switches_only = true, .serve = sim_sma_mft},
    {UMAD_SM_ATTR_SLVL_TABLE, .serve = sim_sma_sl2vl},
    {UMAD_SM_ATTR_VL_ARB_TABLE, .serve = sim_sma_vl_arbitration},
    {UMAD_SM_ATTR_GUID_INFO, .serve = sim_sma_guids},
    {UMAD_SM_ATTR_LED_INFO, .serve = led_info},
    {UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, .read_only = true, .serve = vendor_port_info},
};

static bool is_chosen_for_refusal(const struct sim_smp *smp)
{
    struct sim_refusal *refusal = &smp->sim->nodes[smp->node].refusal;
    uint32_t modifier = smp->modifier;

    if (attribute_of(smp) == UMAD_SM_ATTR_PORT_INFO)
        modifier &= ~IB_PORT_MODIFIER_EXTENDED;
    if (!smp->set || !refusal->count || refusal->attribute != attribute_of(smp) ||
        (refusal->modifier != SIM_ANY_MODIFIER && refusal->modifier != modifier))
        return false;
    refusal->count--;
    return true;
}

static uint16_t dispatch(struct sim_smp *smp)
{
    const uint8_t *mad = smp->packet->mad;

    if (ib_get(mad, IB_MAD_BASE_VERSION) != UMAD_BASE_VERSION ||
        ib_get(mad, IB_MAD_CLASS_VERSION) != IB_SMP_CLASS_VERSION) {
        SIM_BROKE(smp->sim, SIM_RULE_SMP_HEADER, smp->end_port, "an SMP's versions are not 1");
        return UMAD_STATUS_BAD_VERSION;
    }
    if (sim_chance(smp->sim, smp->sim->options.busy))
        return UMAD_STATUS_BUSY;
    if (is_chosen_for_refusal(smp))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (!smp->set)
        memset(smp->data, 0, IB_SMP_DATA_SIZE);
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        const struct attribute *attribute = &attributes[i];

        if (attribute->id == attribute_of(smp) && !(attribute->read_only && smp->set) &&
            (!attribute->switches_only || sim_on_switch(smp->sim, smp->end_port)))
            return attribute->serve(smp);
    }
    return sim_sma_unsupported(smp);
}

static bool passes_m_key(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    struct sim_port *port = &sim->ports[smp->end_port];
    uint64_t key = ib_get(port->info, IB_PORT_M_KEY);
    uint64_t lease = ib_get(port->info, IB_PORT_M_KEY_LEASE);

    if (port->lease_ends && sim->now >= port->lease_ends) {
        ib_put(port->info, IB_PORT_M_KEY_PROTECT, 0);
        port->lease_ends = 0;
    }
    if (!key || key == ib_get(smp->packet->mad, IB_SMP_M_KEY)) {
        port->lease_ends = 0;
        return true;
    }

    uint64_t protection = ib_get(port->info, IB_PORT_M_KEY_PROTECT);
    if (sim_method(smp->packet->mad) == UMAD_METHOD_GET && protection < PROTECT_DROPS_GETS) {
        smp->hide_m_key = protection == PROTECT_HIDES_KEY;
        return true;
    }
    if (lease && !port->lease_ends)
        port->lease_ends = sim->now + lease * CS_SECOND;
    if (sim_method(smp->packet->mad) != UMAD_METHOD_TRAP_REPRESS)
        sim_trap_bad_m_key(sim, smp->packet);
    return false;
}

static void answer(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    uint16_t status = dispatch(smp);
    bool drops_link = smp->link_to_drop != FABRIC_NONE;

    sim->counts.refused += status != UMAD_STATUS_SUCCESS;
    if (drops_link && sim->options.reset_loses_reply)
        sim_link_drop(sim, smp->link_to_drop, smp->cause);
    sim_packet_answer(sim, smp->packet, status, sim->nodes[smp->node].latency);
    if (drops_link && !sim->options.reset_loses_reply)
        sim_link_drop(sim, smp->link_to_drop, smp->cause);
}

static void serve(struct sim *sim, struct sim_timer *timer)
{
    struct sim_packet *packet = SIM_OWNER(timer, struct sim_packet, timer);
    struct sim_smp smp = {
        .sim = sim,
        .packet = packet,
        .node = sim->fabric->ports[packet->at].node,
        .end_port = sim_end_port(sim, packet->at),
        .set = sim_method(packet->mad) == UMAD_METHOD_SET,
        .modifier = (uint32_t)ib_get(packet->mad, IB_MAD_MODIFIER),
        .data = packet->mad + IB_SMP_DATA,
        .link_to_drop = FABRIC_NONE,
    };

    sim->nodes[smp.node].smps_held--;
    if (sim->nodes[smp.node].booting.place && packet->at != packet->from) {
        sim_packet_drop(sim, packet, SIM_DROP_LINK_DOWN);
    } else if (!passes_m_key(&smp)) {
        sim_packet_drop(sim, packet, SIM_DROP_M_KEY);
    } else if (sim_method(packet->mad) == UMAD_METHOD_TRAP_REPRESS) {
        sim_trap_repress(sim, packet);
        free(packet);
    } else {
        answer(&smp);
    }
}

void sim_sma_receive(struct sim *sim, struct sim_packet *packet)
{
    struct sim_node *node = sim_node_of(sim, packet->at);

    /* An SMP for the sender's own port goes through the driver, not through the buffer. */
    if (packet->at != packet->from && node->smps_held >= sim->options.vl15_depth) {
        sim_add_errors(sim, packet->at, "VL15Dropped", 1);
        sim_packet_drop(sim, packet, SIM_DROP_VL15_FULL);
        return;
    }
    node->smps_held++;
    node->busy_until = CS_MAX(node->busy_until, sim->now) + sim->options.service_time;
    sim_after(sim, &packet->timer, node->busy_until - sim->now, serve);
}
