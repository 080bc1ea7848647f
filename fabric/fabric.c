#include "fabric/fabric.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/concerns.h"

#include <stdlib.h>
#include <string.h>

struct fabric *fabric_create(void)
{
    struct fabric *fabric = cs_alloc(1, sizeof(*fabric));

    atomic_init(&fabric->references, 1);
    fabric->local_port = FABRIC_NONE;
    return fabric;
}

struct fabric *fabric_copy(const struct fabric *fabric)
{
    struct fabric *copy = fabric_create();

    copy->local_port = fabric->local_port;
    copy->has_unseen_switches = fabric->has_unseen_switches;
    copy->node_capacity = copy->node_count = fabric->node_count;
    copy->port_capacity = copy->port_count = fabric->port_count;
    copy->pkey_capacity = copy->pkey_count = fabric->pkey_count;
    copy->nodes = cs_copy(fabric->nodes, fabric->node_count, sizeof(*fabric->nodes));
    copy->ports = cs_copy(fabric->ports, fabric->port_count, sizeof(*fabric->ports));
    copy->pkeys = cs_copy(fabric->pkeys, fabric->pkey_count, sizeof(*fabric->pkeys));
    copy->manager_count = fabric->manager_count;
    copy->managers = cs_copy(fabric->managers, fabric->manager_count, sizeof(*fabric->managers));
    copy->concern_capacity = copy->concern_count = fabric->concern_count;
    copy->concerns = cs_copy(fabric->concerns, fabric->concern_count, sizeof(*fabric->concerns));
    copy->nodes_by_guid = cs_map_copy(&fabric->nodes_by_guid);
    copy->ports_by_guid = cs_map_copy(&fabric->ports_by_guid);
    copy->nodes_by_name = cs_map_copy(&fabric->nodes_by_name);
    copy->name_map = fabric_name_map_share(fabric->name_map);
    FABRIC_EACH_NODE(id, copy) {
        fabric_lft_share(copy->nodes[id].lft);
        for (size_t kind = 0; kind < FABRIC_TABLE_KINDS; kind++)
            fabric_table_share(copy->nodes[id].tables[kind]);
    }
    fabric_index_lids(copy);
    return copy;
}

struct fabric *fabric_own(struct fabric *fabric)
{
    if (atomic_load(&fabric->references) == 1)
        return fabric;

    struct fabric *copy = fabric_copy(fabric);
    fabric_release(fabric);
    return copy;
}

struct fabric *fabric_share(struct fabric *fabric)
{
    if (fabric)
        atomic_fetch_add(&fabric->references, 1);
    return fabric;
}

void fabric_release(struct fabric *fabric)
{
    if (!fabric || atomic_fetch_sub(&fabric->references, 1) != 1)
        return;
    FABRIC_EACH_NODE(id, fabric) {
        fabric_lft_release(fabric->nodes[id].lft);
        for (size_t kind = 0; kind < FABRIC_TABLE_KINDS; kind++)
            fabric_table_release(fabric->nodes[id].tables[kind]);
    }
    cs_map_clear(&fabric->nodes_by_guid);
    cs_map_clear(&fabric->ports_by_guid);
    cs_map_clear(&fabric->nodes_by_name);
    fabric_name_map_release(fabric->name_map);
    free(fabric->ports_by_lid);
    free(fabric->concerns);
    free(fabric->managers);
    free(fabric->pkeys);
    free(fabric->ports);
    free(fabric->nodes);
    free(fabric);
}

void fabric_reserve(struct fabric *fabric, const struct fabric *like)
{
    fabric->nodes =
        cs_grow(fabric->nodes, &fabric->node_capacity, like->node_count, sizeof(*fabric->nodes));
    fabric->ports =
        cs_grow(fabric->ports, &fabric->port_capacity, like->port_count, sizeof(*fabric->ports));
    fabric->pkeys =
        cs_grow(fabric->pkeys, &fabric->pkey_capacity, like->pkey_count, sizeof(*fabric->pkeys));
}

fabric_node_id fabric_add_node(struct fabric *fabric, const struct fabric_node_info *info)
{
    fabric_node_id id = fabric->node_count++;
    fabric_port_id first = fabric->port_count;

    cs_map_clear(&fabric->nodes_by_name);
    fabric->port_count += info->port_count + 1U;
    fabric->nodes =
        cs_grow(fabric->nodes, &fabric->node_capacity, fabric->node_count, sizeof(*fabric->nodes));
    fabric->ports =
        cs_grow(fabric->ports, &fabric->port_capacity, fabric->port_count, sizeof(*fabric->ports));
    fabric->nodes[id] =
        (struct fabric_node){.info = *info, .first_port = first, .via = FABRIC_NONE};
    for (unsigned number = 0; number <= info->port_count; number++) {
        fabric->ports[first + number] =
            (struct fabric_port){.node = id, .peer = FABRIC_NONE, .number = (uint8_t)number};
    }
    if (fabric_find_node(fabric, info->guid) == FABRIC_NONE)
        cs_map_put(&fabric->nodes_by_guid, info->guid, id);
    return id;
}

void fabric_describe(struct fabric_node *node, const char *raw, size_t length)
{
    char clean[sizeof(node->description)];

    cs_text_clean(clean, sizeof(clean), raw, length);

    const char *trimmed = cs_text_trim(clean);
    memcpy(node->description, trimmed, strlen(trimmed) + 1);
}

void fabric_set_port_guid(struct fabric *fabric, fabric_port_id port, uint64_t guid)
{
    fabric->ports[port].guid = guid;
    if (fabric_find_port(fabric, guid) == FABRIC_NONE)
        cs_map_put(&fabric->ports_by_guid, guid, port);
}

void fabric_link(struct fabric *fabric, fabric_port_id a, fabric_port_id b)
{
    fabric->ports[a].peer = b;
    fabric->ports[b].peer = a;
}

void fabric_unlink(struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric->ports[port].peer;

    if (peer != FABRIC_NONE)
        fabric->ports[peer].peer = FABRIC_NONE;
    fabric->ports[port].peer = FABRIC_NONE;
}

void fabric_size_pkeys(struct fabric *fabric, fabric_port_id port, uint16_t count)
{
    fabric->ports[port].first_pkey = (uint32_t)fabric->pkey_count;
    fabric->ports[port].pkey_count = count;
    fabric->pkey_count += count;
    fabric->pkeys =
        cs_grow(fabric->pkeys, &fabric->pkey_capacity, fabric->pkey_count, sizeof(*fabric->pkeys));
}

/* The last LID of the port's range, or 0 if it has no valid one. */
static fabric_lid last_lid(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port_settings *settings = &fabric->ports[id].info.settings;
    fabric_lid last = settings->lid + (1U << settings->lmc) - 1;

    if (!settings->lid || last > FABRIC_MAX_UNICAST_LID || !fabric_is_end_port(fabric, id))
        return 0;
    return last;
}

void fabric_index_lids(struct fabric *fabric)
{
    fabric->top_lid = 0;
    FABRIC_EACH_PORT(id, fabric)
        fabric->top_lid = CS_MAX(fabric->top_lid, last_lid(fabric, id));

    free(fabric->ports_by_lid);
    fabric->ports_by_lid = cs_alloc(fabric->top_lid + 1, sizeof(*fabric->ports_by_lid));
    for (fabric_lid lid = 0; lid <= fabric->top_lid; lid++)
        fabric->ports_by_lid[lid] = FABRIC_NONE;
    FABRIC_EACH_PORT(id, fabric) {
        fabric_lid last = last_lid(fabric, id);

        for (fabric_lid lid = fabric->ports[id].info.settings.lid; last && lid <= last; lid++)
            fabric->ports_by_lid[lid] = id;
    }
}

fabric_node_id fabric_find_node(const struct fabric *fabric, uint64_t node_guid)
{
    return cs_map_get(&fabric->nodes_by_guid, node_guid);
}

fabric_port_id fabric_find_port(const struct fabric *fabric, uint64_t port_guid)
{
    return cs_map_get(&fabric->ports_by_guid, port_guid);
}

fabric_port_id fabric_find_lid(const struct fabric *fabric, fabric_lid lid)
{
    return lid && lid <= fabric->top_lid ? fabric->ports_by_lid[lid] : FABRIC_NONE;
}

fabric_port_id fabric_port_at(const struct fabric *fabric, fabric_node_id node, unsigned number)
{
    if (node == FABRIC_NONE || number > fabric->nodes[node].info.port_count)
        return FABRIC_NONE;
    return fabric->nodes[node].first_port + number;
}

fabric_port_id fabric_counterpart(const struct fabric *fabric, fabric_port_id port,
                                  const struct fabric *other)
{
    if (!other)
        return FABRIC_NONE;

    fabric_node_id node = fabric_find_node(other, fabric_node_of(fabric, port)->info.guid);
    return fabric_port_at(other, node, fabric->ports[port].number);
}

fabric_lid fabric_top_lid(const struct fabric *fabric)
{
    return fabric->top_lid;
}

uint16_t *fabric_pkeys(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->pkeys ? fabric->pkeys + fabric->ports[port].first_pkey : NULL;
}

bool fabric_is_end_port(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric->ports[port].number == 0;
    return fabric->ports[port].peer != FABRIC_NONE || port == fabric->local_port;
}

fabric_port_id fabric_end_port_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_on_switch(fabric, port) ? fabric_node_of(fabric, port)->first_port : port;
}

bool fabric_is_trunk(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric->ports[port].peer;

    return peer != FABRIC_NONE && fabric_on_switch(fabric, port) &&
           fabric_on_switch(fabric, peer) && fabric->ports[peer].node != fabric->ports[port].node;
}

fabric_port_id fabric_host_on(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric->ports[port].peer;

    return peer != FABRIC_NONE && !fabric_on_switch(fabric, peer) ? peer : FABRIC_NONE;
}

fabric_node_id fabric_neighbour(const struct fabric *fabric, fabric_port_id port)
{
    return fabric->ports[fabric->ports[port].peer].node;
}

enum fabric_port_state fabric_link_state(const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric_port *near = &fabric->ports[port];

    return CS_MIN(near->info.state, fabric->ports[near->peer].info.state);
}

unsigned fabric_port_vls(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = &fabric->ports[id];
    const struct fabric_port_info *far =
        &fabric->ports[port->peer == FABRIC_NONE ? id : port->peer].info;

    if (port->info.settings.vls)
        return port->info.settings.vls;
    return far->settings.vls ? far->settings.vls : CS_MIN(port->info.vl_capacity, far->vl_capacity);
}
