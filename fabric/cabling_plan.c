/* Compares a fabric's cables with those of a saved dump. */
#include "fabric/concerns.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>
#include <string.h>

enum {
    SEVERAL = INT32_MAX /* in place of a node */
};

/* One of the two fabrics, with the other's node for each of its own. */
struct side {
    const struct fabric *fabric;
    fabric_node_id *twins;
    const struct side *other;
};

static fabric_node_id *twins_by_guid(const struct fabric *fabric, const struct fabric *other)
{
    fabric_node_id *twins = cs_alloc(fabric->node_count, sizeof(*twins));

    FABRIC_EACH_NODE(id, fabric)
        twins[id] = fabric_find_node(other, fabric_node(fabric, id)->info.guid);
    return twins;
}

static uint64_t hash_of(const struct fabric_node *node)
{
    uint64_t hash = node->info.type;

    for (const char *at = node->description; *at; at++)
        hash = cs_mix(hash + (uint8_t)*at);
    return hash;
}

static struct cs_map index_descriptions(const struct fabric *fabric)
{
    struct cs_map nodes = {0};

    FABRIC_EACH_NODE(id, fabric) {
        uint64_t hash = hash_of(fabric_node(fabric, id));

        cs_map_put(&nodes, hash, cs_map_get(&nodes, hash) == CS_MAP_NONE ? id : SEVERAL);
    }
    return nodes;
}

static void pair_replacements(struct side *live, struct side *plan)
{
    struct cs_map planned = {0};

    FABRIC_EACH_NODE(id, live->fabric) {
        const struct fabric_node *node = fabric_node(live->fabric, id);

        if (live->twins[id] != FABRIC_NONE || !node->description[0])
            continue;
        if (!planned.count)
            planned = index_descriptions(plan->fabric);

        fabric_node_id twin = cs_map_get(&planned, hash_of(node));
        if (twin != CS_MAP_NONE && twin != SEVERAL && plan->twins[twin] == FABRIC_NONE &&
            strcmp(fabric_node(plan->fabric, twin)->description, node->description) == 0) {
            live->twins[id] = twin;
            plan->twins[twin] = id;
        }
    }
    cs_map_clear(&planned);
}

static fabric_port_id twin_of(const struct side *side, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(side->fabric, id);

    return fabric_port_at(side->other->fabric, side->twins[port->node], port->number);
}

/* Where the port's cable leads on the other side, as a port of that side. */
static fabric_port_id twin_peer(const struct side *side, fabric_port_id port)
{
    fabric_port_id twin = twin_of(side, port);

    return twin == FABRIC_NONE ? FABRIC_NONE : fabric_peer(side->other->fabric, twin);
}

/* A planned port, as the live fabric knows it if it does. */
static struct fabric_place planned_place(const struct side *plan, fabric_port_id port)
{
    fabric_port_id twin = twin_of(plan, port);

    return twin == FABRIC_NONE ? fabric_place_of(plan->fabric, port)
                               : fabric_place_of(plan->other->fabric, twin);
}

static bool is_as_planned(const struct side *live, fabric_port_id port)
{
    fabric_port_id planned = twin_peer(live, port);

    return planned != FABRIC_NONE && planned == twin_of(live, fabric_peer(live->fabric, port));
}

static struct fabric_concern describe_stray(const struct side *live, fabric_port_id port)
{
    if (twin_peer(live, port) == FABRIC_NONE &&
        twin_peer(live, fabric_peer(live->fabric, port)) != FABRIC_NONE)
        port = fabric_peer(live->fabric, port);

    fabric_port_id planned = twin_peer(live, port);
    struct fabric_concern concern = {
        .kind = planned == FABRIC_NONE ? FABRIC_CABLE_EXTRA : FABRIC_CABLE_SWAPPED,
        .near = fabric_place_of(live->fabric, port),
        .far = fabric_place_of(live->fabric, fabric_peer(live->fabric, port)),
    };

    if (planned != FABRIC_NONE)
        concern.other = planned_place(live->other, planned);
    return concern;
}

static struct fabric_concern describe_missing(const struct side *plan, fabric_port_id port)
{
    if (twin_of(plan, port) == FABRIC_NONE)
        port = fabric_peer(plan->fabric, port);
    return (struct fabric_concern){
        .kind = FABRIC_CABLE_MISSING,
        .near = planned_place(plan, port),
        .far = planned_place(plan, fabric_peer(plan->fabric, port)),
    };
}

static bool starts_cable(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_peer(fabric, port) != FABRIC_NONE && port < fabric_peer(fabric, port);
}

static void pair_all(struct fabric_cabling *cabling, const struct fabric *fabric,
                     const struct fabric *plan)
{
    fabric_cabling_free(cabling);

    struct side live = {.fabric = fabric, .twins = twins_by_guid(fabric, plan)};
    struct side planned = {.fabric = plan, .twins = twins_by_guid(plan, fabric)};

    pair_replacements(&live, &planned);
    *cabling = (struct fabric_cabling){
        .live_twins = live.twins, .plan_twins = planned.twins, .room = fabric->node_count};
    FABRIC_EACH_NODE(id, fabric)
        cabling->has_strangers |= live.twins[id] == FABRIC_NONE;
    fabric_changes_add_all(&cabling->live_nodes, fabric);
    fabric_changes_add_all(&cabling->plan_nodes, plan);
}

/* False if a description may decide which planned node one of them is. */
static bool pair_changes(struct fabric_cabling *cabling, const struct fabric *fabric,
                         const struct fabric_changes *changes)
{
    struct fabric_changes twins = {0};
    bool by_guid = true;

    cabling->live_twins =
        cs_grow(cabling->live_twins, &cabling->room, fabric->node_count, sizeof(fabric_node_id));
    FABRIC_EACH_CHANGED_NODE(id, changes) {
        const struct fabric_node *node = fabric_node(fabric, id);
        fabric_node_id twin = fabric_find_node(cabling->plan, node->info.guid);

        by_guid = twin != FABRIC_NONE && !(fabric_is_away(node) && cabling->has_strangers) &&
                  (cabling->plan_twins[twin] == id || cabling->plan_twins[twin] == FABRIC_NONE);
        if (!by_guid)
            break;
        cabling->live_twins[id] = twin;
        cabling->plan_twins[twin] = fabric_is_away(node) ? FABRIC_NONE : id;
        fabric_changes_add(&twins, twin);
    }
    fabric_changes_add_neighbours(&twins, cabling->plan);
    fabric_changes_add_set(&cabling->plan_nodes, &twins);
    fabric_changes_add_set(&cabling->live_nodes, changes);
    fabric_changes_free(&twins);
    return by_guid;
}

/* Of the nodes to be looked at, it leaves those whose cables differ. */
static unsigned compare(struct fabric_cabling *cabling, const struct fabric *fabric,
                        const struct fabric *plan, fabric_concern_visitor *visit, void *context)
{
    struct side live = {.fabric = fabric, .twins = cabling->live_twins};
    struct side planned = {.fabric = plan, .twins = cabling->plan_twins, .other = &live};
    struct fabric_changes stray = {0}, missing = {0};
    struct fabric_concern concern;
    unsigned right = 0;

    live.other = &planned;
    FABRIC_EACH_CHANGED_PORT(port, fabric, &cabling->live_nodes) {
        if (!starts_cable(fabric, port))
            continue;
        if (is_as_planned(&live, port)) {
            right++;
            continue;
        }
        fabric_changes_add_link(&stray, fabric, port);
        concern = describe_stray(&live, port);
        visit(context, &concern);
    }
    FABRIC_EACH_CHANGED_PORT(port, plan, &cabling->plan_nodes) {
        if (!starts_cable(plan, port) || twin_peer(&planned, port) != FABRIC_NONE ||
            twin_peer(&planned, fabric_peer(plan, port)) != FABRIC_NONE)
            continue;
        fabric_changes_add_link(&missing, plan, port);
        concern = describe_missing(&planned, port);
        visit(context, &concern);
    }
    fabric_changes_free(&cabling->live_nodes);
    fabric_changes_free(&cabling->plan_nodes);
    cabling->live_nodes = stray;
    cabling->plan_nodes = missing;
    cabling->epoch = fabric->epoch;
    return right;
}

unsigned fabric_compare_with_plan(const struct fabric *fabric, const struct fabric *plan,
                                  fabric_concern_visitor *visit, void *context)
{
    struct fabric_cabling cabling = {0};

    pair_all(&cabling, fabric, plan);

    unsigned right = compare(&cabling, fabric, plan, visit, context);
    fabric_cabling_free(&cabling);
    return right;
}

void fabric_compare_again(struct fabric_cabling *cabling, const struct fabric *fabric,
                          const struct fabric *plan, const struct fabric_changes *changes,
                          fabric_concern_visitor *visit, void *context)
{
    if (!changes || fabric->epoch != cabling->epoch + 1 || plan != cabling->plan ||
        !pair_changes(cabling, fabric, changes)) {
        uint32_t pairings = cabling->pairings;

        pair_all(cabling, fabric, plan);
        cabling->pairings = pairings + 1;
        /* So that no later plan can have its address. */
        cabling->plan = fabric_share((struct fabric *)plan);
    }
    compare(cabling, fabric, plan, visit, context);
}

void fabric_cabling_free(struct fabric_cabling *cabling)
{
    fabric_release(cabling->plan);
    free(cabling->live_twins);
    free(cabling->plan_twins);
    fabric_changes_free(&cabling->live_nodes);
    fabric_changes_free(&cabling->plan_nodes);
    *cabling = (struct fabric_cabling){0};
}
