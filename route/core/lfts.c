#include "route/core/lfts.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct route_lfts route_lfts_none(uint32_t count)
{
    return (struct route_lfts){
        .tables = cs_alloc(count, sizeof(struct fabric_lft *)),
        .exits = cs_alloc(count, sizeof(uint8_t *)),
        .is_shared = cs_alloc(count, sizeof(bool)),
        .count = count,
    };
}

static void put_own(struct route_lfts *lfts, uint32_t at, struct fabric_lft *table)
{
    lfts->tables[at] = table;
    lfts->exits[at] = table->exits;
    lfts->is_shared[at] = false;
}

/* 'model' may be NULL. */
static void put_copy(struct route_lfts *lfts, uint32_t at, const struct fabric_lft *model,
                     fabric_lid top)
{
    put_own(lfts, at, fabric_lft_create(top));
    if (model)
        memcpy(lfts->exits[at] + 1, model->exits + 1, CS_MIN(model->top, top));
}

static void put_shared(struct route_lfts *lfts, uint32_t at, struct fabric_lft *table)
{
    lfts->tables[at] = fabric_lft_share(table);
    lfts->exits[at] = table->exits;
    lfts->is_shared[at] = true;
}

struct route_lfts route_lfts_empty(const struct route_graph *graph, fabric_lid top)
{
    struct route_lfts lfts = route_lfts_none(graph->switch_count);

    ROUTE_EACH_SWITCH(at, graph)
        put_copy(&lfts, at, NULL, top);
    return lfts;
}

/* Entries above LinearFDBTop come into use when it rises, so only an LFT without any is shared. */
static bool can_share(const struct fabric_lft *lft, fabric_lid top)
{
    if (!lft || lft->top != top || lft->exits[0] != FABRIC_NO_EXIT)
        return false;
    for (size_t lid = top + 1; lid < (size_t)lft->block_count * FABRIC_LFT_BLOCK; lid++) {
        if (lft->exits[lid] != FABRIC_NO_EXIT)
            return false;
    }
    return true;
}

void route_lfts_put(struct route_lfts *lfts, uint32_t at, struct fabric_lft *table, fabric_lid top)
{
    struct fabric_lft *old = lfts->tables[at];

    if (can_share(table, top))
        put_shared(lfts, at, table);
    else
        put_copy(lfts, at, table, top);
    fabric_lft_release(old);
}

struct route_lfts route_lfts_present(const struct route_graph *graph, const struct fabric *fabric,
                                     fabric_lid top)
{
    struct route_lfts lfts = route_lfts_none(graph->switch_count);

    ROUTE_EACH_SWITCH(at, graph)
        route_lfts_put(&lfts, at, fabric_node(fabric, graph->switches[at].node)->lft, top);
    return lfts;
}

struct route_lfts route_lfts_share(const struct route_lfts *model)
{
    struct route_lfts lfts = route_lfts_none(model->count);

    for (uint32_t at = 0; at < lfts.count; at++)
        put_shared(&lfts, at, model->tables[at]);
    return lfts;
}

void route_lfts_unshare(struct route_lfts *lfts, uint32_t at)
{
    struct fabric_lft *shared = lfts->tables[at];

    put_own(lfts, at, fabric_lft_draft(shared));
    fabric_lft_release(shared);
}

void route_lfts_free(struct route_lfts *lfts)
{
    for (uint32_t at = 0; at < lfts->count; at++)
        fabric_lft_release(lfts->tables[at]);
    free(lfts->tables);
    free(lfts->exits);
    free(lfts->is_shared);
    *lfts = (struct route_lfts){0};
}

struct route_lft_set *route_lft_set_create(uint32_t node_count, const struct route_lft_set *model)
{
    struct route_lft_set *set =
        cs_alloc(1, sizeof(*set) + node_count * sizeof(struct fabric_lft *));

    atomic_init(&set->references, 1);
    set->node_count = node_count;
    for (uint32_t node = 0; model && node < CS_MIN(node_count, model->node_count); node++)
        set->by_node[node] = fabric_lft_share(model->by_node[node]);
    return set;
}

void route_lft_set_release(struct route_lft_set *set)
{
    if (!set || atomic_fetch_sub(&set->references, 1) != 1)
        return;
    for (uint32_t node = 0; node < set->node_count; node++)
        fabric_lft_release(set->by_node[node]);
    free(set);
}

void route_lft_set_put(struct route_lft_set *set, fabric_node_id node, struct fabric_lft *table)
{
    struct fabric_lft *old = set->by_node[node];

    set->by_node[node] = fabric_lft_share(table);
    fabric_lft_release(old);
}

#define UNSEEN (ROUTE_NONE - 1)

struct route_sink_tree route_sink_create(const struct route_graph *graph)
{
    return (struct route_sink_tree){
        .graph = graph,
        .links = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .depths = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .flows = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .order = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .scratch = cs_alloc(graph->switch_count, sizeof(uint32_t)),
    };
}

void route_sink_free(struct route_sink_tree *tree)
{
    free(tree->links);
    free(tree->depths);
    free(tree->flows);
    free(tree->order);
    free(tree->scratch);
}

void route_sink_read(struct route_sink_tree *tree, const struct route_lfts *lfts,
                     const struct route_dest *dest)
{
    const struct route_graph graph = *tree->graph;
    uint32_t *restrict links = tree->links;
    fabric_lid lid = dest->lid;

    tree->dest = dest;
    ROUTE_EACH_SWITCH(at, &graph)
        links[at] = route_link_at(&graph, at, lfts->exits[at][lid]);
    links[dest->egress] = ROUTE_NONE;
    route_sink_trace(tree);
}

void route_sink_copy(struct route_sink_tree *to, const struct route_sink_tree *from)
{
    size_t size = from->graph->switch_count * sizeof(uint32_t);

    to->dest = from->dest;
    to->routed = from->routed;
    memcpy(to->links, from->links, size);
    memcpy(to->depths, from->depths, size);
    memcpy(to->flows, from->flows, size);
    memcpy(to->order, from->order, size);
}

/* A switch is marked as undelivered when it is visited, so that a forwarding loop ends the walk. */
static void find_depths(struct route_sink_tree *tree, const uint32_t *nexts)
{
    uint32_t count = tree->graph->switch_count;
    uint32_t *restrict depths = tree->depths;
    uint32_t *restrict order = tree->order;
    uint32_t routed = 1;

    order[0] = tree->dest->egress;
    depths[order[0]] = 0;
    for (uint32_t start = 0; start < count; start++) {
        uint32_t length = 0;
        uint32_t at = start;

        for (; depths[at] == UNSEEN; at = nexts[at], length++)
            depths[at] = ROUTE_NONE;
        if (depths[at] == ROUTE_NONE)
            continue;

        uint32_t base = depths[at];
        at = start;
        for (uint32_t left = length; left > 0; left--, at = nexts[at]) {
            depths[at] = base + left;
            order[routed + left - 1] = at;
        }
        routed += length;
    }
    tree->routed = routed;
}

void route_sink_trace(struct route_sink_tree *tree)
{
    const struct route_graph graph = *tree->graph;
    uint32_t *restrict nexts = tree->scratch;
    uint32_t *restrict flows = tree->flows;

    ROUTE_EACH_SWITCH(at, &graph) {
        uint32_t link = tree->links[at];

        nexts[at] = link == ROUTE_NONE ? at : graph.links[link].to;
        flows[at] = graph.switches[at].hosts;
        tree->depths[at] = UNSEEN;
    }
    find_depths(tree, nexts);
    for (uint32_t i = tree->routed - 1; i > 0; i--)
        flows[nexts[tree->order[i]]] += flows[tree->order[i]];
}

void route_sink_write(const struct route_sink_tree *tree, struct route_lfts *lfts)
{
    const struct route_dest *dest = tree->dest;

    ROUTE_EACH_SWITCH(at, tree->graph) {
        uint8_t exit = FABRIC_NO_EXIT;

        if (at == dest->egress)
            exit = dest->exit;
        else if (route_sink_delivers(tree, at))
            exit = tree->graph->links[tree->links[at]].port;
        route_lfts_set(lfts, at, dest->lid, exit);
    }
}

void route_sink_add_load(const struct route_sink_tree *tree, int64_t *loads, int sign)
{
    int64_t weight = (int64_t)sign * tree->dest->weight;

    for (uint32_t i = 1; weight && i < tree->routed; i++) {
        uint32_t at = tree->order[i];

        loads[tree->links[at]] += weight * tree->flows[at];
    }
}

unsigned route_sink_lanes(const struct route_sink_tree *tree, uint32_t at)
{
    const struct route_graph *graph = tree->graph;
    unsigned lanes = 1;

    if (graph->lanes == 1)
        return lanes;
    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t inward = graph->links[link].back;

        if (tree->links[graph->links[link].to] == inward)
            lanes |= 1U << graph->links[inward].onward_lane;
    }
    return lanes;
}
