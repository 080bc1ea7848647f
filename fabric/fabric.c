#include "fabric/fabric.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/changes.h"
#include "fabric/concerns.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

struct fabric *fabric_create(void)
{
    struct fabric *fabric = cs_alloc(1, sizeof(*fabric));

    atomic_init(&fabric->references, 1);
    fabric->local_port = FABRIC_NONE;
    return fabric;
}

static void count_table(struct fabric_table *table, bool more)
{
    if (more)
        fabric_table_share(table);
    else
        fabric_table_release(table);
}

static void count_node(const void *item, bool more)
{
    const struct fabric_node *node = item;

    if (more)
        fabric_lft_share(node->lft);
    else
        fabric_lft_release(node->lft);
    for (size_t kind = 0; kind < FABRIC_TABLE_KINDS; kind++)
        count_table(node->tables[kind], more);
}

static void count_port(const void *port, bool more)
{
    count_table(((const struct fabric_port *)port)->filter, more);
}

static void count_endpoint(const void *endpoint, bool more)
{
    count_table(((const struct fabric_endpoint *)endpoint)->pkeys, more);
}

static const struct fabric_item_type node_type = {sizeof(struct fabric_node), count_node};
static const struct fabric_item_type port_type = {sizeof(struct fabric_port), count_port};
static const struct fabric_item_type endpoint_type = {sizeof(struct fabric_endpoint),
                                                      count_endpoint};

/* All but the nodes, ports, endpoints and their indexes. */
static struct fabric *copy_summary(const struct fabric *fabric)
{
    struct fabric *copy = fabric_create();

    copy->epoch = fabric->epoch;
    copy->local_port = fabric->local_port;
    copy->has_unseen_switches = fabric->has_unseen_switches;
    copy->manager_count = fabric->manager_count;
    copy->managers = cs_copy(fabric->managers, fabric->manager_count, sizeof(*fabric->managers));
    copy->concern_table = fabric_table_share(fabric->concern_table);
    copy->concerns = fabric->concerns;
    copy->concern_count = fabric->concern_count;
    copy->name_map = fabric_name_map_share(fabric->name_map);
    return copy;
}

/* All but the pages. */
static struct fabric *share_indexes(const struct fabric *fabric)
{
    struct fabric *copy = copy_summary(fabric);

    copy->node_count = fabric->node_count;
    copy->port_count = fabric->port_count;
    copy->endpoint_count = fabric->endpoint_count;
    copy->nodes_by_guid = fabric_index_share(fabric->nodes_by_guid);
    copy->endpoints_by_guid = fabric_index_share(fabric->endpoints_by_guid);
    copy->nodes_by_name = fabric_index_share(fabric->nodes_by_name);
    copy->ports_by_lid = fabric_table_share(fabric->ports_by_lid);
    copy->top_lid = fabric->top_lid;
    copy->has_shared_lids = fabric->has_shared_lids;
    copy->marked_capacity = copy->marked_count = fabric->marked_count;
    copy->marked = cs_copy(fabric->marked, fabric->marked_count, sizeof(*fabric->marked));
    return copy;
}

struct fabric *fabric_copy(const struct fabric *fabric)
{
    struct fabric *copy = share_indexes(fabric);

    copy->nodes = fabric_pages_copy(&fabric->nodes);
    copy->ports = fabric_pages_copy(&fabric->ports);
    copy->endpoints = fabric_pages_copy(&fabric->endpoints);
    fabric_index_lids(copy);
    return copy;
}

struct fabric *fabric_snapshot(struct fabric *fabric)
{
    struct fabric *snapshot = share_indexes(fabric);

    snapshot->nodes = fabric_pages_freeze(&fabric->nodes);
    snapshot->ports = fabric_pages_freeze(&fabric->ports);
    snapshot->endpoints = fabric_pages_freeze(&fabric->endpoints);
    return snapshot;
}

void fabric_lend(struct fabric *fabric)
{
    fabric_pages_lend(&fabric->nodes);
    fabric_pages_lend(&fabric->ports);
    fabric_pages_lend(&fabric->endpoints);
}

void fabric_reclaim(struct fabric *fabric)
{
    fabric_pages_reclaim(&fabric->nodes);
    fabric_pages_reclaim(&fabric->ports);
    fabric_pages_reclaim(&fabric->endpoints);
}

void fabric_restore(struct fabric *fabric, const struct fabric *snapshot)
{
    struct fabric *restored = share_indexes(snapshot);
    struct fabric replaced = *fabric;

    restored->nodes = fabric_pages_restore(&replaced.nodes, &snapshot->nodes);
    restored->ports = fabric_pages_restore(&replaced.ports, &snapshot->ports);
    restored->endpoints = fabric_pages_restore(&replaced.endpoints, &snapshot->endpoints);
    *fabric = *restored;
    *restored = replaced;
    fabric_release(restored);
}

static fabric_port_id renumber(const struct fabric *old, fabric_port_id port,
                               const struct fabric *fabric)
{
    return port == FABRIC_NONE ? FABRIC_NONE : fabric_counterpart(old, port, fabric);
}

static void move_port(const struct fabric *old, fabric_port_id from, struct fabric *fabric)
{
    fabric_port_id id = renumber(old, from, fabric);
    bool is_marked = fabric_port(old, from)->concerns || fabric_port(old, from)->wanted.avoided;
    struct fabric_port *port = (is_marked ? fabric_mark_port : fabric_edit_port)(fabric, id);
    fabric_node_id node = port->node;

    *port = *fabric_port(old, from);
    port->node = node;
    port->peer = renumber(old, port->peer, fabric);
    port->endpoint = FABRIC_NONE;
    fabric_table_share(port->filter);
    if (!fabric_is_end_port(old, from))
        return;
    fabric_set_port_guid(fabric, id, port->guid);

    struct fabric_endpoint *endpoint = fabric_edit_endpoint_on(fabric, id);
    *endpoint = *fabric_endpoint_on(old, from);
    endpoint->port = id;
    fabric_table_share(endpoint->pkeys);
}

struct fabric *fabric_compact(const struct fabric *old)
{
    struct fabric *fabric = copy_summary(old);

    FABRIC_EACH_NODE(id, old)
        fabric_add_node(fabric, &fabric_node(old, id)->info);
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_node *node = fabric_edit_node(fabric, id);
        const struct fabric_node *was = fabric_node(old, fabric_find_node(old, node->info.guid));
        fabric_port_id first_port = node->first_port;

        *node = *was;
        node->first_port = first_port;
        node->via = renumber(old, was->via, fabric);
        count_node(node, true);
        FABRIC_EACH_SLOT_OF(port, was)
            move_port(old, port, fabric);
    }
    fabric->local_port = renumber(old, old->local_port, fabric);
    fabric_index_lids(fabric);
    return fabric;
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
    fabric_pages_free(&fabric->nodes);
    fabric_pages_free(&fabric->ports);
    fabric_pages_free(&fabric->endpoints);
    fabric_index_drop(&fabric->nodes_by_guid);
    fabric_index_drop(&fabric->endpoints_by_guid);
    fabric_index_drop(&fabric->nodes_by_name);
    fabric_name_map_release(fabric->name_map);
    fabric_table_release(fabric->ports_by_lid);
    fabric_table_release(fabric->concern_table);
    free(fabric->marked);
    free(fabric->managers);
    free(fabric);
}

/* All that is left of a port when nothing is known of it. */
static struct fabric_port blank_port(struct fabric_port port)
{
    return (struct fabric_port){.node = port.node,
                                .peer = FABRIC_NONE,
                                .endpoint = port.endpoint,
                                .number = port.number,
                                .on_switch = port.on_switch};
}

static fabric_node_id append_node(struct fabric *fabric, unsigned port_count)
{
    fabric_node_id id = fabric->node_count++;
    fabric_port_id first = fabric->port_count;

    fabric->port_count += port_count + 1;
    fabric_pages_grow(&fabric->nodes, &node_type, fabric->node_count);
    fabric_pages_grow(&fabric->ports, &port_type, fabric->port_count);
    *fabric_edit_node(fabric, id) = (struct fabric_node){.first_port = first, .via = FABRIC_NONE};
    for (unsigned number = 0; number <= port_count; number++)
        *fabric_edit_port(fabric, first + number) = blank_port(
            (struct fabric_port){.node = id, .endpoint = FABRIC_NONE, .number = (uint8_t)number});
    return id;
}

fabric_node_id fabric_add_node(struct fabric *fabric, const struct fabric_node_info *info)
{
    fabric_node_id id = fabric_index_get(fabric->nodes_by_guid, info->guid);
    bool is_twin = id != FABRIC_NONE && !fabric_is_away(fabric_node(fabric, id));

    if (id == FABRIC_NONE || is_twin ||
        fabric_node(fabric, id)->info.port_count != info->port_count) {
        id = append_node(fabric, info->port_count);
        if (!is_twin)
            cs_map_put(fabric_index_edit(&fabric->nodes_by_guid), info->guid, id);
    }
    fabric_edit_node(fabric, id)->info = *info;
    FABRIC_EACH_SLOT_OF(port, fabric_node(fabric, id))
        fabric_edit_port(fabric, port)->on_switch = info->type == FABRIC_SWITCH;
    fabric_index_name(fabric, id);
    return id;
}

void fabric_clear_port(struct fabric *fabric, fabric_port_id id)
{
    fabric_unlink(fabric, id);
    fabric_set_pkeys(fabric, id, NULL);

    struct fabric_port *port = fabric_edit_port(fabric, id);
    if (port->endpoint != FABRIC_NONE)
        fabric_remove_endpoint(fabric, id);
    *port = blank_port(*port);
}

void fabric_remove_node(struct fabric *fabric, fabric_node_id id)
{
    struct fabric_node *node = fabric_edit_node(fabric, id);

    FABRIC_EACH_SLOT_OF(port, node) {
        fabric_clear_port(fabric, port);
        fabric_edit_port(fabric, port)->on_switch = false;
    }
    count_node(node, false);
    *node = (struct fabric_node){.info.guid = node->info.guid,
                                 .info.port_count = node->info.port_count,
                                 .first_port = node->first_port,
                                 .via = FABRIC_NONE};
}

void fabric_forget_tables(struct fabric_node *node)
{
    for (size_t kind = FABRIC_SL2VL; kind < FABRIC_TABLE_KINDS; kind++) {
        fabric_table_release(node->tables[kind]);
        node->tables[kind] = NULL;
    }
    node->confirmed.lanes = 0;
    node->refuses_mft_top = false;
}

void fabric_note_live_ports(struct fabric *fabric, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(fabric, id);
    bool any = false;

    FABRIC_EACH_PORT_OF(port, node) {
        bool is_active = fabric_port(fabric, port)->info.state == FABRIC_ACTIVE;

        fabric_edit_port(fabric, port)->found_active = is_active;
        any |= is_active;
    }
    fabric_edit_port(fabric, node->first_port)->found_active = any && fabric_is_switch(node);
}

void fabric_describe(struct fabric_node *node, const char *raw, size_t length)
{
    char clean[sizeof(node->description)];

    cs_text_clean(clean, sizeof(clean), raw, length);

    const char *trimmed = cs_text_trim(clean);
    memcpy(node->description, trimmed, strlen(trimmed) + 1);
}

void fabric_rename(struct fabric *fabric, fabric_node_id id, const char *raw)
{
    struct fabric_node now;

    fabric_describe(&now, raw, FABRIC_DESCRIPTION_SIZE);
    if (strcmp(now.description, fabric_node(fabric, id)->description) == 0)
        return;
    fabric_describe(fabric_edit_node(fabric, id), raw, FABRIC_DESCRIPTION_SIZE);
    fabric_index_name(fabric, id);
}

void fabric_remove_endpoint(struct fabric *fabric, fabric_port_id port)
{
    fabric_set_pkeys(fabric, port, NULL);
    *fabric_edit_endpoint_on(fabric, port) = (struct fabric_endpoint){.port = FABRIC_NONE};
    fabric_edit_port(fabric, port)->guid = 0;
}

void fabric_set_port_guid(struct fabric *fabric, fabric_port_id id, uint64_t guid)
{
    struct fabric_port *port = fabric_edit_port(fabric, id);

    if (port->endpoint == FABRIC_NONE) {
        port->endpoint = fabric->endpoint_count++;
        fabric_pages_grow(&fabric->endpoints, &endpoint_type, fabric->endpoint_count);
    }

    struct fabric_endpoint *endpoint = fabric_edit_endpoint_on(fabric, id);
    port->guid = endpoint->guid = guid;
    endpoint->port = id;
    if (fabric_find_port(fabric, guid) == FABRIC_NONE)
        cs_map_put(fabric_index_edit(&fabric->endpoints_by_guid), guid, port->endpoint);
}

static void set_peer(struct fabric *fabric, fabric_port_id id, fabric_port_id peer)
{
    struct fabric_port *port = fabric_edit_port(fabric, id);

    port->peer = peer;
    port->faces_switch = peer != FABRIC_NONE && fabric_on_switch(fabric, peer);
}

void fabric_link(struct fabric *fabric, fabric_port_id a, fabric_port_id b)
{
    set_peer(fabric, a, b);
    set_peer(fabric, b, a);
}

void fabric_unlink(struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    if (peer == FABRIC_NONE)
        return;
    fabric_set_unrouted(fabric, port, false);
    set_peer(fabric, peer, FABRIC_NONE);
    set_peer(fabric, port, FABRIC_NONE);
}

void fabric_set_unrouted(struct fabric *fabric, fabric_port_id port, bool unrouted)
{
    fabric_edit_port(fabric, port)->wanted.unrouted = unrouted;
    fabric_edit_port(fabric, fabric_peer(fabric, port))->wanted.unrouted = unrouted;
}

struct fabric_port *fabric_mark_port(struct fabric *fabric, fabric_port_id id)
{
    struct fabric_port *port = fabric_edit_port(fabric, id);

    if (!port->concerns && !port->wanted.avoided)
        *CS_APPEND(fabric->marked, fabric->marked_count, fabric->marked_capacity) = id;
    return port;
}

/* The last LID of the port's range, or 0 if it has no valid one. */
static fabric_lid last_lid(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port_settings *settings = &fabric_port(fabric, id)->info.settings;
    fabric_lid last = settings->lid + (1U << settings->lmc) - 1;

    if (!settings->lid || last > FABRIC_MAX_UNICAST_LID || !fabric_is_end_port(fabric, id))
        return 0;
    return last;
}

static void enter_lids(struct fabric *fabric, fabric_port_id *ports, fabric_port_id id)
{
    fabric_lid last = last_lid(fabric, id);

    for (fabric_lid lid = fabric_lid_of(fabric, id); last && lid <= last; lid++) {
        fabric->has_shared_lids |= ports[lid] != FABRIC_NONE;
        ports[lid] = id;
    }
}

void fabric_index_lids(struct fabric *fabric)
{
    fabric->top_lid = 0;
    fabric->has_shared_lids = false;
    FABRIC_EACH_END_PORT(id, fabric)
        fabric->top_lid = CS_MAX(fabric->top_lid, last_lid(fabric, id));

    fabric_table_release(fabric->ports_by_lid);
    fabric->ports_by_lid = NULL;

    fabric_port_id *ports =
        fabric_table_edit(&fabric->ports_by_lid, 0, (fabric->top_lid + 1) * sizeof(*ports));
    for (fabric_lid lid = 0; lid <= fabric->top_lid; lid++)
        ports[lid] = FABRIC_NONE;
    FABRIC_EACH_END_PORT(id, fabric)
        enter_lids(fabric, ports, id);
}

static struct fabric_lids indexed_lids(const struct fabric *fabric, fabric_port_id id)
{
    fabric_lid last =
        id < fabric->port_count && fabric_port(fabric, id)->guid ? last_lid(fabric, id) : 0;

    if (!last)
        return (struct fabric_lids){0};
    return (struct fabric_lids){fabric_lid_of(fabric, id), last + 1 - fabric_lid_of(fabric, id)};
}

static bool has_other_lids(const struct fabric *fabric, const struct fabric *before,
                           fabric_port_id id)
{
    struct fabric_lids had = indexed_lids(before, id), has = indexed_lids(fabric, id);

    return had.first != has.first || had.count != has.count;
}

/* False if the index has no room for some LID, or two ports share one. */
static bool patch_lids(struct fabric *fabric, const struct fabric *before)
{
    size_t size = fabric_table_block_size(before->ports_by_lid);
    fabric_port_id *ports = NULL;

    fabric_table_release(fabric->ports_by_lid);
    fabric->ports_by_lid = fabric_table_share(before->ports_by_lid);
    fabric->top_lid = before->top_lid;
    fabric->has_shared_lids = false;
    FABRIC_EACH_DIFFERING_PORT(id, before, fabric) {
        struct fabric_lids had = indexed_lids(before, id);

        if (!has_other_lids(fabric, before, id))
            continue;
        ports = fabric_table_edit(&fabric->ports_by_lid, 0, size);
        for (fabric_lid lid = had.first; lid < had.first + had.count; lid++) {
            if (fabric_find_lid(before, lid) != id)
                return false;
            ports[lid] = FABRIC_NONE;
        }
    }
    if (!ports)
        return true;
    FABRIC_EACH_DIFFERING_PORT(id, before, fabric) {
        if (!has_other_lids(fabric, before, id) || !indexed_lids(fabric, id).count)
            continue;
        if (last_lid(fabric, id) >= size / sizeof(*ports))
            return false;
        fabric->top_lid = CS_MAX(fabric->top_lid, last_lid(fabric, id));
        enter_lids(fabric, ports, id);
    }
    while (fabric->top_lid && ports[fabric->top_lid] == FABRIC_NONE)
        fabric->top_lid--;
    return !fabric->has_shared_lids;
}

void fabric_update_lids(struct fabric *fabric, const struct fabric *before)
{
    if (!fabric_follows(before, fabric) || !before->ports_by_lid || before->has_shared_lids ||
        !patch_lids(fabric, before))
        fabric_index_lids(fabric);
}

fabric_node_id fabric_find_node(const struct fabric *fabric, uint64_t node_guid)
{
    fabric_node_id id = fabric_index_get(fabric->nodes_by_guid, node_guid);

    return id == FABRIC_NONE || fabric_is_away(fabric_node(fabric, id)) ? FABRIC_NONE : id;
}

fabric_port_id fabric_find_port(const struct fabric *fabric, uint64_t port_guid)
{
    fabric_endpoint_id id = fabric_index_get(fabric->endpoints_by_guid, port_guid);

    if (id == FABRIC_NONE || fabric_endpoint(fabric, id)->guid != port_guid)
        return FABRIC_NONE;
    return fabric_endpoint(fabric, id)->port;
}

fabric_port_id fabric_find_lid(const struct fabric *fabric, fabric_lid lid)
{
    const fabric_port_id *ports = fabric_table_get(fabric->ports_by_lid, 0);

    return lid && lid <= fabric->top_lid ? ports[lid] : FABRIC_NONE;
}

fabric_port_id fabric_port_at(const struct fabric *fabric, fabric_node_id node, unsigned number)
{
    if (node == FABRIC_NONE || number > fabric_node(fabric, node)->info.port_count)
        return FABRIC_NONE;
    return fabric_node(fabric, node)->first_port + number;
}

fabric_port_id fabric_counterpart(const struct fabric *fabric, fabric_port_id port,
                                  const struct fabric *other)
{
    if (!other)
        return FABRIC_NONE;

    fabric_node_id node = fabric_find_node(other, fabric_node_of(fabric, port)->info.guid);
    return fabric_port_at(other, node, fabric_port(fabric, port)->number);
}

fabric_lid fabric_top_lid(const struct fabric *fabric)
{
    return fabric->top_lid;
}

static const struct fabric_table *pkey_table(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    return port->endpoint == FABRIC_NONE ? port->filter : fabric_endpoint_on(fabric, id)->pkeys;
}

const uint16_t *fabric_pkeys(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_table_get(pkey_table(fabric, port), 0);
}

unsigned fabric_pkey_count(const struct fabric *fabric, fabric_port_id port)
{
    return (unsigned)(fabric_table_block_size(pkey_table(fabric, port)) / sizeof(uint16_t));
}

void fabric_set_pkeys(struct fabric *fabric, fabric_port_id port, struct fabric_table *table)
{
    if (!table && !pkey_table(fabric, port))
        return;

    struct fabric_table **home = fabric_port(fabric, port)->endpoint == FABRIC_NONE
                                     ? &fabric_edit_port(fabric, port)->filter
                                     : &fabric_edit_endpoint_on(fabric, port)->pkeys;
    fabric_table_release(*home);
    *home = table;
}

bool fabric_is_end_port(const struct fabric *fabric, fabric_port_id port)
{
    if (fabric_on_switch(fabric, port))
        return fabric_port(fabric, port)->number == 0;
    return fabric_peer(fabric, port) != FABRIC_NONE || port == fabric->local_port;
}

fabric_port_id fabric_end_port_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_on_switch(fabric, port) ? fabric_node_of(fabric, port)->first_port : port;
}

bool fabric_is_trunk(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    return port->on_switch && port->faces_switch &&
           fabric_port(fabric, port->peer)->node != port->node;
}

fabric_port_id fabric_host_on(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->faces_switch ? FABRIC_NONE : fabric_peer(fabric, port);
}

fabric_port_id fabric_switch_port_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->faces_switch ? fabric_peer(fabric, port) : FABRIC_NONE;
}

fabric_port_id fabric_computer_on(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id host = fabric_host_on(fabric, port);

    return host == FABRIC_NONE || fabric_is_built_in(fabric_node_of(fabric, host)) ? FABRIC_NONE
                                                                                   : host;
}

bool fabric_has_hosts(const struct fabric *fabric, const struct fabric_node *node)
{
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_computer_on(fabric, port) != FABRIC_NONE)
            return true;
    }
    return false;
}

enum fabric_role fabric_role_of(const struct fabric_node *node)
{
    enum {
        MELLANOX = 0x0002c9,
        AGGREGATION_DEVICE = 0xcf09,
    };
    static const char managed_switch[] = "MF0;";

    if (fabric_is_switch(node))
        return FABRIC_SWITCH_AGENT;
    /* A dump may lack the device id, or have other names for the descriptions. */
    if ((node->info.vendor_id == MELLANOX && node->info.device_id == AGGREGATION_DEVICE) ||
        strstr(node->description, "Aggregation Node"))
        return FABRIC_AGGREGATION_NODE;
    /* It has its switch's description, as in "MF0;leaf1:Q3400_RA/U1/RT". */
    return strncmp(node->description, managed_switch, strlen(managed_switch)) == 0
               ? FABRIC_BUILT_IN_GATEWAY
               : FABRIC_COMPUTER;
}

bool fabric_is_built_in(const struct fabric_node *node)
{
    return !fabric_is_switch(node) && fabric_role_of(node) != FABRIC_COMPUTER;
}

bool fabric_has_adaptive_routing(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_may_route_itself(fabric_node(fabric, id)))
            return true;
    }
    return false;
}

bool fabric_is_own_link(const struct fabric *fabric, fabric_port_id port)
{
    return port == fabric->local_port || fabric_peer(fabric, port) == fabric->local_port;
}

fabric_node_id fabric_neighbour(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, fabric_peer(fabric, port))->node;
}

enum fabric_port_state fabric_link_state(const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric_port *near = fabric_port(fabric, port);

    return CS_MIN(near->info.state, fabric_port(fabric, near->peer)->info.state);
}

unsigned fabric_port_vls(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);
    const struct fabric_port_info *far =
        &fabric_port(fabric, port->peer == FABRIC_NONE ? id : port->peer)->info;

    if (port->info.settings.vls)
        return port->info.settings.vls;
    return far->settings.vls ? far->settings.vls : CS_MIN(port->info.vl_capacity, far->vl_capacity);
}

/* 'one' is 1, or -1 to take it off. */
static void count_end_port(struct fabric_census *census, const struct fabric *fabric,
                           fabric_port_id id, unsigned one)
{
    if (!fabric_is_end_port(fabric, id))
        return;

    enum fabric_node_type type = fabric_node_of(fabric, id)->info.type;
    census->switches += type == FABRIC_SWITCH ? one : 0;
    census->hosts += type == FABRIC_HOST ? one : 0;
    census->routers += type == FABRIC_ROUTER ? one : 0;
}

static void count_link(struct fabric_census *census, const struct fabric *fabric, fabric_port_id id,
                       unsigned one)
{
    census->links += one;
    census->active_links += fabric_link_state(fabric, id) == FABRIC_ACTIVE ? one : 0;
}

struct fabric_census fabric_census(const struct fabric *fabric)
{
    struct fabric_census census = {0};

    if (!fabric)
        return census;
    FABRIC_EACH_PORT(id, fabric) {
        count_end_port(&census, fabric, id, 1);
        if (fabric_peer(fabric, id) != FABRIC_NONE && id < fabric_peer(fabric, id))
            count_link(&census, fabric, id, 1);
    }
    return census;
}

/* Counts what 'fabric' has at a port that differs in 'other'. A link is counted by its lower end,
 * if that differs too. */
static void count_difference(struct fabric_census *census, const struct fabric *fabric,
                             const struct fabric *other, fabric_port_id id, unsigned one)
{
    if (id >= fabric->port_count)
        return;

    fabric_port_id peer = fabric_peer(fabric, id);
    count_end_port(census, fabric, id, one);
    if (peer != FABRIC_NONE &&
        (id < peer || !fabric_pages_differ(&fabric->ports, &other->ports, peer)))
        count_link(census, fabric, id, one);
}

struct fabric_census fabric_update_census(const struct fabric *fabric, const struct fabric *before,
                                          struct fabric_census earlier)
{
    if (!fabric || !fabric_follows(before, fabric))
        return fabric_census(fabric);
    FABRIC_EACH_DIFFERING_PORT(id, before, fabric) {
        count_difference(&earlier, before, fabric, id, -1U);
        count_difference(&earlier, fabric, before, id, 1);
    }
    return earlier;
}
