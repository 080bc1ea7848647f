/* The records of nodes, ports, switches, links and subnet managers, in either format. Each is
 * made in room for the larger of the two. */
#include "fabric/blocks.h"
#include "fabric/walk.h"
#include "sa/records/query.h"

#include <string.h>

void sa_list_node(struct sa_query *query, fabric_port_id port)
{
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;
    uint8_t record[SA_OPA_NODE_SIZE] = {0};
    uint8_t *info = record + fields->attribute_at;

    const struct fabric_node *node = fabric_node_of(fabric, port);
    ib_put(record, fields->lid, sa_lid_of(query->view, port));
    ib_put(info, IB_NODE_BASE_VERSION, query->format->base_version);
    ib_put(info, IB_NODE_CLASS_VERSION, query->format->smp_version);
    ib_put(info, IB_NODE_TYPE, node->info.type);
    ib_put(info, IB_NODE_PORT_COUNT, node->info.port_count);
    ib_put(info, fields->system_guid, node->info.system_guid);
    ib_put(info, fields->node_guid, node->info.guid);
    ib_put(info, fields->port_guid, fabric_port(fabric, port)->guid);
    ib_put(info, fields->partition_cap, node->info.pkey_capacity);
    ib_put(info, fields->device_id, node->info.device_id);
    ib_put(info, fields->revision, node->info.revision);
    ib_put(info, fields->local_port, fabric_port(fabric, port)->number);
    ib_put(info, fields->vendor_id, node->info.vendor_id);
    memcpy(record + fields->description_at, node->description, strlen(node->description));
    sa_add_if_match(query, record);
}

/* Lists it as a search by LIDs would. */
static void list_if_seen(struct sa_query *query, fabric_port_id port)
{
    if (port != FABRIC_NONE && sa_port_of_step(query, sa_lid_of(query->view, port)) == port)
        query->handler->list_port(query, port);
}

uint16_t sa_open_nodes(struct sa_query *query)
{
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;
    const uint8_t *info = query->record + fields->attribute_at;

    /* In both formats, the NodeGUID comes just before the PortGUID. */
    if (sa_asks_by(query, SA_BY_LID) || !(sa_asks_by(query, fields->node_by_port_guid) ||
                                          sa_asks_by(query, fields->node_by_port_guid >> 1)))
        return sa_open_by_lid(query);
    if (sa_asks_by(query, fields->node_by_port_guid)) {
        list_if_seen(query, fabric_find_port(fabric, ib_get(info, fields->port_guid)));
        return UMAD_STATUS_SUCCESS;
    }

    fabric_node_id node = fabric_find_node(fabric, ib_get(info, fields->node_guid));
    if (node == FABRIC_NONE)
        return SA_STATUS(NO_RECORDS);
    FABRIC_EACH_SLOT_OF(port, fabric_node(fabric, node))
        list_if_seen(query, port);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_handler sa_node_handler = {UMAD_SA_ATTR_NODE_REC, &sa_node_layout,
                                           .open = sa_open_nodes, .list_port = sa_list_node};

void sa_list_ports(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        const uint8_t *image = fabric_port_image(fabric, port);
        uint8_t record[SA_OPA_PORT_SIZE] = {0};

        if (!image)
            continue;
        ib_put(record, fields->lid, lid);
        ib_put(record, fields->port, fabric_port(fabric, port)->number);
        memcpy(record + fields->attribute_at, image, fields->port_info_size);
        ib_put(record + fields->attribute_at, fields->reregister, false);
        /* Hidden even from a trusted requester, since the SA_Key may be the public one. */
        ib_put(record + fields->attribute_at, fields->m_key, 0);
        sa_add_if_match(query, record);
    }
}

uint16_t sa_open_ports(struct sa_query *query)
{
    const struct sa_fields *fields = query->format->fields;
    uint64_t modifier = ib_get(query->request->mad, IB_MAD_MODIFIER);
    uint16_t status = sa_open_by_lid(query);

    if (modifier & SA_MODIFIER_HAS_CAPABILITIES)
        sa_filter_loosen(&query->filter, fields->attribute_at, fields->capabilities);
    if (modifier & SA_MODIFIER_HAS_CAPABILITIES2)
        sa_filter_loosen(&query->filter, fields->attribute_at, fields->capabilities2);
    return status;
}

void sa_list_switch(struct sa_query *query, fabric_port_id port)
{
    const struct sa_fields *fields = query->format->fields;
    const uint8_t *image = fabric_switch_image(fabric_node_of(query->view->fabric, port));
    uint8_t record[SA_OPA_SWITCH_SIZE] = {0};

    if (!image)
        return;
    ib_put(record, fields->lid, sa_lid_of(query->view, port));
    memcpy(record + fields->attribute_at, image, fields->switch_info_size);
    sa_add_if_match(query, record);
}

void sa_list_links(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        if (fabric_peer(fabric, port) != FABRIC_NONE)
            fabric_prefetch_port(fabric, fabric_peer(fabric, port));
    }
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        fabric_port_id peer = fabric_peer(fabric, port);
        uint8_t record[SA_OPA_LINK_SIZE] = {0};

        if (peer == FABRIC_NONE || sa_port_of_step(query, sa_lid_of(query->view, peer)) !=
                                       fabric_end_port_of(fabric, peer))
            continue;
        ib_put(record, fields->lid, lid);
        ib_put(record, fields->port, fabric_port(fabric, port)->number);
        ib_put(record, fields->link_to_port, fabric_port(fabric, peer)->number);
        ib_put(record, fields->link_to_lid, sa_lid_of(query->view, peer));
        sa_add_if_match(query, record);
    }
}

/* Whether an earlier port behind 'to' leads to the same end port. */
static bool was_reached(const struct fabric *fabric, fabric_port_id to, fabric_port_id port)
{
    fabric_port_id from = fabric_end_port_of(fabric, fabric_peer(fabric, port));

    while (port-- > to) {
        if (fabric_peer(fabric, port) != FABRIC_NONE &&
            fabric_end_port_of(fabric, fabric_peer(fabric, port)) == from)
            return true;
    }
    return false;
}

uint16_t sa_open_links(struct sa_query *query)
{
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id to = fabric_find_lid(fabric, ib_get(query->record, fields->link_to_lid));
    bool is_by_far_end = !sa_asks_by(query, SA_BY_LID) && sa_asks_by(query, fields->link_by_to_lid);
    uint16_t status = is_by_far_end ? UMAD_STATUS_SUCCESS : sa_open_by_lid(query);

    if (to == FABRIC_NONE)
        return status;
    ib_put(query->filter.wanted, fields->link_to_lid, sa_lid_of(query->view, to));
    SA_EACH_PORT_BEHIND(port, fabric, to) {
        if (is_by_far_end && fabric_peer(fabric, port) != FABRIC_NONE &&
            !was_reached(fabric, to, port))
            list_if_seen(query, fabric_end_port_of(fabric, fabric_peer(fabric, port)));
    }
    return status;
}

uint16_t sa_open_managers(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;

    if (sa_asks_by(query, SA_BY_LID))
        return sa_open_by_lid(query);
    for (size_t i = 0; i < fabric->manager_count; i++)
        list_if_seen(query, fabric_find_port(fabric, fabric->managers[i].guid));
    return UMAD_STATUS_SUCCESS;
}

void sa_list_sm_info(struct sa_query *query, fabric_port_id port)
{
    fabric_lid lid = sa_lid_of(query->view, port);
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;

    for (size_t i = 0; i < fabric->manager_count; i++) {
        uint8_t record[SA_OPA_SM_INFO_SIZE] = {0};
        uint8_t *info = record + fields->attribute_at;

        if (fabric->managers[i].guid != fabric_port(fabric, port)->guid)
            continue;
        ib_put(record, fields->lid, lid);
        ib_put(info, IB_SM_GUID, fabric->managers[i].guid);
        ib_put(info, IB_SM_ACT_COUNT, fabric->managers[i].act_count);
        ib_put(info, fields->sm_priority, fabric->managers[i].priority);
        ib_put(info, fields->sm_state, fabric->managers[i].state);
        sa_add_if_match(query, record);
    }
}
