/* The records of nodes, ports, switches, links and subnet managers, in either format. Each is
 * made in room for the larger of the two. */
#include "fabric/blocks.h"
#include "ib/codes.h"
#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

#include <string.h>

static void offer_node(struct sa_query *query, uint64_t lid)
{
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id port = sa_port_of_step(query, lid);
    uint8_t record[SA_OPA_NODE_SIZE] = {0};
    uint8_t *info = record + places->attribute_at;

    if (port == FABRIC_NONE)
        return;

    const struct fabric_node *node = fabric_node_of(fabric, port);
    ib_put(record, places->lid, lid);
    ib_put(info, IB_NODE_BASE_VERSION, query->format->base_version);
    ib_put(info, IB_NODE_CLASS_VERSION, query->format->smp_version);
    ib_put(info, IB_NODE_TYPE, node->info.type);
    ib_put(info, IB_NODE_PORT_COUNT, node->info.port_count);
    ib_put(info, places->system_guid, node->info.system_guid);
    ib_put(info, places->node_guid, node->info.guid);
    ib_put(info, places->port_guid, fabric->ports[port].guid);
    ib_put(info, places->partition_cap, node->info.pkey_capacity);
    ib_put(info, places->device_id, node->info.device_id);
    ib_put(info, places->revision, node->info.revision);
    ib_put(info, places->local_port, fabric->ports[port].number);
    ib_put(info, places->vendor_id, node->info.vendor_id);
    memcpy(record + places->description_at, node->description, strlen(node->description));
    sa_offer(query, record);
}

static uint16_t open_nodes(struct sa_query *query)
{
    const struct sa_places *places = query->format->places;
    uint64_t guid = ib_get(query->record + places->attribute_at, places->port_guid);

    if (sa_asks_by(query, SA_BY_LID) || !sa_asks_by(query, places->node_by_port_guid))
        return sa_open_by_lid(query);

    fabric_port_id port = sa_find_guid(NULL, query->view, guid);
    if (port != FABRIC_NONE)
        offer_node(query, sa_lid_of(query->view, port));
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_node_kind = {UMAD_SA_ATTR_NODE_REC, &sa_node_layout, .open = open_nodes,
                                     .step = offer_node};
const struct sa_kind sa_opa_node_kind = {UMAD_SA_ATTR_NODE_REC, &sa_opa_node_layout,
                                         .open = open_nodes, .step = offer_node};

static void offer_ports(struct sa_query *query, uint64_t lid)
{
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id end_port = sa_port_of_step(query, lid);

    if (end_port == FABRIC_NONE)
        return;
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        const uint8_t *image = fabric_port_image(fabric, port);
        uint8_t record[SA_OPA_PORT_SIZE] = {0};

        if (!image)
            continue;
        ib_put(record, places->lid, lid);
        ib_put(record, places->port, fabric->ports[port].number);
        memcpy(record + places->attribute_at, image, places->port_info_size);
        ib_put(record + places->attribute_at, places->reregister, false);
        /* Not even for a trusted caller: the SA_Key may be the public one. */
        ib_put(record + places->attribute_at, places->m_key, 0);
        sa_offer(query, record);
    }
}

static uint16_t open_ports(struct sa_query *query)
{
    const struct sa_places *places = query->format->places;
    uint64_t modifier = ib_get(query->request->mad, IB_MAD_MODIFIER);
    uint16_t status = sa_open_by_lid(query);

    if (modifier & SA_MODIFIER_HAS_CAPABILITIES)
        sa_filter_loosen(&query->filter, places->attribute_at, places->capabilities);
    if (modifier & SA_MODIFIER_HAS_CAPABILITIES2)
        sa_filter_loosen(&query->filter, places->attribute_at, places->capabilities2);
    return status;
}

const struct sa_kind sa_port_kind = {UMAD_SA_ATTR_PORT_INFO_REC, &sa_port_layout,
                                     .open = open_ports, .step = offer_ports};
const struct sa_kind sa_opa_port_kind = {UMAD_SA_ATTR_PORT_INFO_REC, &sa_opa_port_layout,
                                         .open = open_ports, .step = offer_ports,
                                         .managers_only = true};

/* What an end port of Omni-Path has in common with one of InfiniBand. */
static void offer_narrow_port(struct sa_query *query, uint64_t lid)
{
    fabric_port_id id = sa_port_of_step(query, lid);
    uint8_t record[SA_PORT_SIZE] = {0};
    uint8_t *data = record + SA_ATTRIBUTE_AT;

    if (id == FABRIC_NONE)
        return;

    const struct fabric_port *port = &query->view->fabric->ports[id];
    const struct fabric_port_settings *settings = &port->info.settings;
    ib_put(record, SA_RECORD_LID, lid);
    ib_put(record, SA_PORT_NUMBER, port->number);
    ib_put(data, IB_PORT_PREFIX, settings->prefix);
    ib_put(data, IB_PORT_LID, lid);
    ib_put(data, IB_PORT_LMC, settings->lmc);
    ib_put(data, IB_PORT_SM_LID, settings->sm_lid);
    ib_put(data, IB_PORT_SM_SL, settings->sm_sl);
    ib_put(data, IB_PORT_SUBNET_TIMEOUT, settings->subnet_timeout);
    ib_put(data, IB_PORT_CAPABILITIES, port->info.capabilities);
    ib_put(data, IB_PORT_LOCAL_PORT, port->number);
    ib_put(data, IB_PORT_STATE, port->info.state);
    ib_put(data, IB_PORT_PHYS_STATE, OPA_PHYS_LINK_UP);
    ib_put(data, IB_PORT_NEIGHBOR_MTU, ib_mtu_code(settings->mtu));
    ib_put(data, IB_PORT_MTU_CAP, ib_mtu_code(port->info.mtu_capacity));
    sa_offer(query, record);
}

const struct sa_kind sa_narrow_port_kind = {UMAD_SA_ATTR_PORT_INFO_REC, &sa_port_layout,
                                            .open = open_ports, .step = offer_narrow_port};

static void offer_switch(struct sa_query *query, uint64_t lid)
{
    const struct sa_places *places = query->format->places;
    fabric_port_id port = sa_port_of_step(query, lid);
    const uint8_t *image =
        port == FABRIC_NONE ? NULL : fabric_switch_image(fabric_node_of(query->view->fabric, port));
    uint8_t record[SA_OPA_SWITCH_SIZE] = {0};

    if (!image)
        return;
    ib_put(record, places->lid, lid);
    memcpy(record + places->attribute_at, image, places->switch_info_size);
    sa_offer(query, record);
}

const struct sa_kind sa_switch_kind = {UMAD_SA_ATTR_SWITCH_INFO_REC, &sa_switch_layout,
                                       .open = sa_open_by_lid, .step = offer_switch};
const struct sa_kind sa_opa_switch_kind =
    SA_FOR_MANAGERS(UMAD_SA_ATTR_SWITCH_INFO_REC, sa_opa_switch_layout, offer_switch, 0);

static void offer_links(struct sa_query *query, uint64_t lid)
{
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id end_port = sa_port_of_step(query, lid);

    if (end_port == FABRIC_NONE)
        return;
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        fabric_port_id peer = fabric->ports[port].peer;
        uint8_t record[SA_OPA_LINK_SIZE] = {0};

        if (peer == FABRIC_NONE || sa_port_of_step(query, sa_lid_of(query->view, peer)) !=
                                       fabric_end_port_of(fabric, peer))
            continue;
        ib_put(record, places->lid, lid);
        ib_put(record, places->port, fabric->ports[port].number);
        ib_put(record, places->link_to_port, fabric->ports[peer].number);
        ib_put(record, places->link_to_lid, sa_lid_of(query->view, peer));
        sa_offer(query, record);
    }
}

static uint16_t open_links(struct sa_query *query)
{
    const struct sa_places *places = query->format->places;
    fabric_port_id to =
        fabric_find_lid(query->view->fabric, ib_get(query->record, places->link_to_lid));
    uint16_t status = sa_open_by_lid(query);

    if (to != FABRIC_NONE)
        ib_put(query->filter.wanted, places->link_to_lid, sa_lid_of(query->view, to));
    return status;
}

const struct sa_kind sa_link_kind = {UMAD_SA_ATTR_LINK_REC, &sa_link_layout, .open = open_links,
                                     .step = offer_links};
const struct sa_kind sa_opa_link_kind = {UMAD_SA_ATTR_LINK_REC, &sa_opa_link_layout,
                                         .open = open_links, .step = offer_links,
                                         .managers_only = true};

static void offer_manager(struct sa_query *query, uint64_t lid)
{
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id port = sa_port_of_step(query, lid);

    for (size_t i = 0; port != FABRIC_NONE && i < fabric->manager_count; i++) {
        uint8_t record[SA_OPA_MANAGER_SIZE] = {0};
        uint8_t *info = record + places->attribute_at;

        if (fabric->managers[i].guid != fabric->ports[port].guid)
            continue;
        ib_put(record, places->lid, lid);
        ib_put(info, IB_SM_GUID, fabric->managers[i].guid);
        ib_put(info, IB_SM_ACT_COUNT, fabric->managers[i].act_count);
        ib_put(info, places->sm_priority, fabric->managers[i].priority);
        ib_put(info, places->sm_state, fabric->managers[i].state);
        sa_offer(query, record);
    }
}

const struct sa_kind sa_manager_kind = {UMAD_SA_ATTR_SM_INFO_REC, &sa_manager_layout,
                                        .open = sa_open_by_lid, .step = offer_manager};
const struct sa_kind sa_opa_manager_kind =
    SA_FOR_MANAGERS(UMAD_SA_ATTR_SM_INFO_REC, sa_opa_manager_layout, offer_manager, 0);
