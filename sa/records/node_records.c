/* The records of nodes, ports, switches, links and subnet managers, in either format. Each is
 * made in room for the larger of the two. */
#include "fabric/blocks.h"
#include "sa/records/query.h"

#include <string.h>

void sa_list_node(struct sa_query *query, fabric_port_id port)
{
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;
    uint8_t record[SA_OPA_NODE_SIZE] = {0};
    uint8_t *info = record + places->attribute_at;

    const struct fabric_node *node = fabric_node_of(fabric, port);
    ib_put(record, places->lid, sa_lid_of(query->view, port));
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

uint16_t sa_open_nodes(struct sa_query *query)
{
    const struct sa_places *places = query->format->places;
    uint64_t guid = ib_get(query->record + places->attribute_at, places->port_guid);

    if (sa_asks_by(query, SA_BY_LID) || !sa_asks_by(query, places->node_by_port_guid))
        return sa_open_by_lid(query);

    fabric_port_id port = sa_find_guid(NULL, query->view, guid);
    if (port != FABRIC_NONE && sa_can_see(query->view, query->asker, port))
        sa_list_node(query, port);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_node_kind = {UMAD_SA_ATTR_NODE_REC, &sa_node_layout, .open = sa_open_nodes,
                                     .list_port = sa_list_node};

void sa_list_ports(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;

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

uint16_t sa_open_ports(struct sa_query *query)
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
                                     .open = sa_open_ports, .list_port = sa_list_ports};

void sa_list_switch(struct sa_query *query, fabric_port_id port)
{
    const struct sa_places *places = query->format->places;
    const uint8_t *image = fabric_switch_image(fabric_node_of(query->view->fabric, port));
    uint8_t record[SA_OPA_SWITCH_SIZE] = {0};

    if (!image)
        return;
    ib_put(record, places->lid, sa_lid_of(query->view, port));
    memcpy(record + places->attribute_at, image, places->switch_info_size);
    sa_offer(query, record);
}

const struct sa_kind sa_switch_kind = {UMAD_SA_ATTR_SWITCH_INFO_REC, &sa_switch_layout,
                                       .list_port = sa_list_switch};

void sa_list_links(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;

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

uint16_t sa_open_links(struct sa_query *query)
{
    const struct sa_places *places = query->format->places;
    fabric_port_id to =
        fabric_find_lid(query->view->fabric, ib_get(query->record, places->link_to_lid));
    uint16_t status = sa_open_by_lid(query);

    if (to != FABRIC_NONE)
        ib_put(query->filter.wanted, places->link_to_lid, sa_lid_of(query->view, to));
    return status;
}

const struct sa_kind sa_link_kind = {UMAD_SA_ATTR_LINK_REC, &sa_link_layout, .open = sa_open_links,
                                     .list_port = sa_list_links};

void sa_list_sm_info(struct sa_query *query, fabric_port_id port)
{
    fabric_lid lid = sa_lid_of(query->view, port);
    const struct sa_places *places = query->format->places;
    const struct fabric *fabric = query->view->fabric;

    for (size_t i = 0; i < fabric->manager_count; i++) {
        uint8_t record[SA_OPA_MANAGER_SIZE] = {0};
        uint8_t *info = record + places->attribute_at;

        if (fabric->managers[i].guid != fabric->ports[port].guid)
            continue;
        ib_put(record, places->lid, lid);
        ib_put(info, IB_SM_GUID, fabric->managers[i].guid);
        ib_put(info, IB_SM_ACTIVITY, fabric->managers[i].activity);
        ib_put(info, places->sm_priority, fabric->managers[i].priority);
        ib_put(info, places->sm_state, fabric->managers[i].state);
        sa_offer(query, record);
    }
}

const struct sa_kind sa_manager_kind = {UMAD_SA_ATTR_SM_INFO_REC, &sa_manager_layout,
                                        .list_port = sa_list_sm_info};
