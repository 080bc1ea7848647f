/* The records of nodes, ports, switches, links and subnet managers. */
#include "fabric/blocks.h"
#include "sa/query.h"

#include <string.h>

static void offer_node(struct sa_query *query, uint64_t lid)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id port = sa_port_of_step(query, lid);
    uint8_t record[SA_NODE_SIZE] = {0};
    uint8_t *info = record + SA_ATTRIBUTE_AT;

    if (port == FABRIC_NONE)
        return;

    const struct fabric_node *node = fabric_node_of(fabric, port);
    ib_put(record, SA_RECORD_LID, lid);
    ib_put(info, IB_NODE_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(info, IB_NODE_CLASS_VERSION, IB_SMP_CLASS_VERSION);
    ib_put(info, IB_NODE_TYPE, node->info.type);
    ib_put(info, IB_NODE_PORT_COUNT, node->info.port_count);
    ib_put(info, IB_NODE_SYSTEM_GUID, node->info.system_guid);
    ib_put(info, IB_NODE_GUID, node->info.guid);
    ib_put(info, IB_NODE_PORT_GUID, fabric->ports[port].guid);
    ib_put(info, IB_NODE_PARTITION_CAP, node->info.pkey_capacity);
    ib_put(info, IB_NODE_DEVICE_ID, node->info.device_id);
    ib_put(info, IB_NODE_REVISION, node->info.revision);
    ib_put(info, IB_NODE_LOCAL_PORT, fabric->ports[port].number);
    ib_put(info, IB_NODE_VENDOR_ID, node->info.vendor_id);
    memcpy(record + SA_DESCRIPTION_AT, node->description, strlen(node->description));
    sa_offer(query, record);
}

static uint16_t open_nodes(struct sa_query *query)
{
    uint64_t guid = ib_get(query->record + SA_ATTRIBUTE_AT, IB_NODE_PORT_GUID);

    if (sa_asks_by(query, SA_BY_LID) || !sa_asks_by(query, SA_NODE_BY_PORT_GUID))
        return sa_open_by_lid(query);

    fabric_port_id port = sa_find_guid(NULL, query->view, guid);
    if (port != FABRIC_NONE)
        offer_node(query, sa_lid_of(query->view, port));
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_node_kind = {UMAD_SA_ATTR_NODE_REC, &sa_node_layout, .open = open_nodes,
                                     .step = offer_node};

static void offer_ports(struct sa_query *query, uint64_t lid)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id end_port = sa_port_of_step(query, lid);

    if (end_port == FABRIC_NONE)
        return;
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        const uint8_t *image = fabric_port_image(fabric, port);
        uint8_t record[SA_PORT_SIZE] = {0};

        if (!image)
            continue;
        ib_put(record, SA_RECORD_LID, lid);
        ib_put(record, SA_PORT_NUMBER, fabric->ports[port].number);
        memcpy(record + SA_ATTRIBUTE_AT, image, IB_SMP_DATA_SIZE);
        ib_put(record + SA_ATTRIBUTE_AT, IB_PORT_CLIENT_REREGISTER, false);
        sa_offer(query, record);
    }
}

static uint16_t open_ports(struct sa_query *query)
{
    uint64_t modifier = ib_get(query->request->mad, IB_MAD_MODIFIER);
    uint16_t status = sa_open_by_lid(query);

    if (modifier & SA_MODIFIER_HAS_CAPABILITIES)
        sa_filter_loosen(&query->filter, SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES);
    if (modifier & SA_MODIFIER_HAS_CAPABILITIES2)
        sa_filter_loosen(&query->filter, SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES2);
    return status;
}

const struct sa_kind sa_port_kind = {UMAD_SA_ATTR_PORT_INFO_REC, &sa_port_layout,
                                     .open = open_ports, .step = offer_ports};

static void offer_switch(struct sa_query *query, uint64_t lid)
{
    fabric_port_id port = sa_port_of_step(query, lid);
    const uint8_t *image =
        port == FABRIC_NONE ? NULL : fabric_switch_image(fabric_node_of(query->view->fabric, port));
    uint8_t record[SA_SWITCH_SIZE] = {0};

    if (!image)
        return;
    ib_put(record, SA_RECORD_LID, lid);
    memcpy(record + SA_ATTRIBUTE_AT, image, SA_SWITCH_INFO_SIZE);
    sa_offer(query, record);
}

const struct sa_kind sa_switch_kind = {UMAD_SA_ATTR_SWITCH_INFO_REC, &sa_switch_layout,
                                       .open = sa_open_by_lid, .step = offer_switch};

static void offer_links(struct sa_query *query, uint64_t lid)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id end_port = sa_port_of_step(query, lid);

    if (end_port == FABRIC_NONE)
        return;
    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        fabric_port_id peer = fabric->ports[port].peer;
        uint8_t record[SA_LINK_SIZE] = {0};

        if (peer == FABRIC_NONE || sa_port_of_step(query, sa_lid_of(query->view, peer)) !=
                                       fabric_end_port_of(fabric, peer))
            continue;
        ib_put(record, SA_RECORD_LID, lid);
        ib_put(record, SA_PORT_NUMBER, fabric->ports[port].number);
        ib_put(record, SA_LINK_TO_PORT, fabric->ports[peer].number);
        ib_put(record, SA_LINK_TO_LID, sa_lid_of(query->view, peer));
        sa_offer(query, record);
    }
}

static uint16_t open_links(struct sa_query *query)
{
    fabric_port_id to = fabric_find_lid(query->view->fabric, ib_get(query->record, SA_LINK_TO_LID));
    uint16_t status = sa_open_by_lid(query);

    if (to != FABRIC_NONE)
        ib_put(query->filter.wanted, SA_LINK_TO_LID, sa_lid_of(query->view, to));
    return status;
}

const struct sa_kind sa_link_kind = {UMAD_SA_ATTR_LINK_REC, &sa_link_layout, .open = open_links,
                                     .step = offer_links};

static void offer_manager(struct sa_query *query, uint64_t lid)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id port = sa_port_of_step(query, lid);

    for (size_t i = 0; port != FABRIC_NONE && i < fabric->manager_count; i++) {
        uint8_t record[SA_MANAGER_SIZE] = {0};
        uint8_t *info = record + SA_ATTRIBUTE_AT;

        if (fabric->managers[i].guid != fabric->ports[port].guid)
            continue;
        ib_put(record, SA_RECORD_LID, lid);
        ib_put(info, IB_SM_GUID, fabric->managers[i].guid);
        ib_put(info, IB_SM_ACTIVITY, fabric->managers[i].activity);
        ib_put(info, IB_SM_PRIORITY, fabric->managers[i].priority);
        ib_put(info, IB_SM_STATE, fabric->managers[i].state);
        sa_offer(query, record);
    }
}

const struct sa_kind sa_manager_kind = {UMAD_SA_ATTR_SM_INFO_REC, &sa_manager_layout,
                                        .open = sa_open_by_lid, .step = offer_manager};
