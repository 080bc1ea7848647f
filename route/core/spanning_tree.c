/* The escape tree and the multicast trees: spanning trees whose dependencies, in both directions,
 * keep the CDG acyclic. */
#include "route/core/router.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROOTS_TO_REGROW = 4
};

/* One attempt at a spanning tree, which prefers the links of the router's open sink tree. */
struct builder {
    struct route_router *router;
    const struct route_graph *graph;
    uint32_t *links; /* for each switch: towards the root */
    uint32_t *order;
    uint32_t count;
    bool *has_joined; /* for each switch */
    bool *is_in_tree; /* for each link */
};

static struct builder builder_create(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;

    return (struct builder){
        .router = router,
        .graph = graph,
        .links = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .order = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .has_joined = cs_alloc(graph->switch_count, sizeof(bool)),
        .is_in_tree = cs_alloc(graph->link_count, sizeof(bool)),
    };
}

static void builder_free(struct builder *builder)
{
    free(builder->links);
    free(builder->order);
    free(builder->has_joined);
    free(builder->is_in_tree);
}

/* Admits the dependencies, both ways, between the new link 'up' and the tree's link 'on'. */
static bool admit_both_ways(struct builder *builder, uint32_t up, uint32_t on)
{
    const struct route_link *links = builder->graph->links;
    struct route_cdg *cdg = &builder->router->cdg;
    struct route_dep inward = {links[on].back, links[up].back, 0};

    if (!route_cdg_admit(cdg, (struct route_dep){up, on, 0}) || !route_cdg_admit(cdg, inward))
        return false;
    if (builder->graph->lanes == 1)
        return true;
    ROUTE_EACH_LINK_OF(further, builder->graph, links[on].to) {
        if (!builder->is_in_tree[further] || further == links[on].back)
            continue;
        inward.lane = links[links[further].back].onward_lane;
        if (!route_cdg_admit(cdg, (struct route_dep){on, further, links[up].onward_lane}) ||
            !route_cdg_admit(cdg, inward))
            return false;
    }
    return true;
}

/* 'down' leads from the tree to a switch that is not in it yet. */
static bool join(struct builder *builder, uint32_t down)
{
    const struct route_link *link = &builder->graph->links[down];
    size_t trial = route_cdg_try(&builder->router->cdg);
    bool fits = true;

    ROUTE_EACH_LINK_OF(on, builder->graph, builder->graph->links[link->back].to)
        fits = fits && (!builder->is_in_tree[on] || admit_both_ways(builder, link->back, on));
    if (!route_cdg_settle(&builder->router->cdg, trial, fits))
        return false;
    builder->is_in_tree[down] = builder->is_in_tree[link->back] = true;
    builder->has_joined[link->to] = true;
    builder->links[link->to] = link->back;
    builder->order[builder->count++] = link->to;
    return true;
}

/* Which switches may join, from the least change to the most. */
enum admission {
    BY_THEIR_OWN_LINK,
    STRAIGHT_ON, /* a cut ring serves as a line, which needs no new turn */
    THOSE_WITHOUT_A_LINK,
    ANYONE_BUT_AT_A_FROZEN_SWITCH,
    ANYONE,
    ADMISSION_COUNT,
};

static bool may_join(const struct builder *builder, uint32_t at, uint32_t down,
                     enum admission admission)
{
    const struct route_link *links = builder->graph->links;
    uint32_t own = builder->router->tree.links[links[down].to], up = builder->links[at];

    switch (admission) {
    case BY_THEIR_OWN_LINK:
        return own == links[down].back;
    case STRAIGHT_ON:
        /* Only a tree that was there is mended so. A new one would grow deep. */
        return !builder->router->shape.levels && builder->router->tree.links[at] != ROUTE_NONE &&
               up != ROUTE_NONE &&
               route_straight_on(builder->graph, links[up].to, at) == links[down].to;
    case THOSE_WITHOUT_A_LINK:
        return own == ROUTE_NONE;
    default:
        return true;
    }
}

/* Returns false if one was refused. */
static bool join_neighbours(struct builder *builder, uint32_t at, enum admission admission)
{
    bool all_fit = true;

    /* Escape paths bend where the tree branches, and a frozen switch cannot learn them. */
    if (builder->graph->switches[at].is_frozen && admission != BY_THEIR_OWN_LINK &&
        admission != ANYONE)
        return true;
    ROUTE_EACH_LINK_OF(down, builder->graph, at) {
        if (!builder->has_joined[builder->graph->links[down].to] &&
            may_join(builder, at, down, admission))
            all_fit &= join(builder, down);
    }
    return all_fit;
}

/* Returns whether the tree spans the root's component. */
static bool grow_tree(struct builder *builder, uint32_t root, enum admission widest)
{
    const struct route_graph *graph = builder->graph;
    uint32_t size = graph->component_sizes[graph->switches[root].component];
    uint32_t done[ADMISSION_COUNT] = {0};

    memset(builder->has_joined, 0, graph->switch_count * sizeof(bool));
    memset(builder->is_in_tree, 0, graph->link_count * sizeof(bool));
    builder->has_joined[root] = true;
    builder->links[root] = ROUTE_NONE;
    builder->order[0] = root;
    builder->count = 1;
    while (builder->count < size) {
        enum admission admission = BY_THEIR_OWN_LINK;

        while (admission <= widest && done[admission] == builder->count)
            admission++;
        if (admission > widest)
            return false;
        if (!join_neighbours(builder, builder->order[done[admission]++], admission) &&
            widest == BY_THEIR_OWN_LINK)
            return false;
    }
    return true;
}

static bool try_tree(struct builder *builder, uint32_t root, enum admission widest)
{
    struct route_cdg *cdg = &builder->router->cdg;
    size_t trial = route_cdg_try(cdg);

    return route_cdg_settle(cdg, trial, grow_tree(builder, root, widest));
}

fabric_lid route_lid_of_switch(const struct route_router *router, uint32_t at)
{
    fabric_node_id node = router->graph.switches[at].node;

    if (node == FABRIC_NONE)
        return 0;

    struct fabric_lids lids = router->job->lids[fabric_node(router->job->fabric, node)->first_port];
    return lids.count ? lids.first : 0;
}

static bool try_root(struct builder *builder, uint32_t root, enum admission widest)
{
    struct route_router *router = builder->router;
    const struct route_dest *dest =
        route_dest_of(&router->dests, route_lid_of_switch(router, root));

    if (dest) {
        route_sink_read(&router->tree, &router->lfts, dest);
    } else {
        ROUTE_EACH_SWITCH(at, &router->graph)
            router->tree.links[at] = ROUTE_NONE;
    }
    if (widest == BY_THEIR_OWN_LINK && !(dest && route_sink_spans(&router->tree)))
        return false;
    return try_tree(builder, root, widest);
}

struct candidate {
    uint32_t at;
    uint32_t component;
    uint32_t merit;
};

static int by_component_and_merit(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->component != b->component)
        return a->component < b->component ? -1 : 1;
    if (a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return CS_COMPARE(a->at, b->at);
}

/* A fat tree's spines reach each other only down and up through a leaf. One such leaf closes no
 * cycle, so the best root is a leaf with many links. */
static struct candidate *rank_roots(const struct route_router *router)
{
    enum {
        IS_WRITABLE = 1 << 8,
        IS_LEAF = 1 << 9,
        HAS_LID = 1 << 10,
        IS_ROOT = 1 << 11,
    };
    const struct route_graph *graph = &router->graph;
    struct candidate *list = cs_alloc(graph->switch_count, sizeof(*list));

    ROUTE_EACH_SWITCH(at, graph) {
        uint32_t merit = route_degree(graph, at);

        merit |= router->shape.levels && router->shape.levels[at] ? 0 : IS_LEAF;
        merit |= graph->switches[at].is_frozen ? 0 : IS_WRITABLE;
        merit |= route_lid_of_switch(router, at) ? HAS_LID : 0;
        merit |= at == router->escape.root ? IS_ROOT : 0;
        list[at] = (struct candidate){at, graph->switches[at].component, merit};
    }
    qsort(list, graph->switch_count, sizeof(*list), by_component_and_merit);
    return list;
}

/* After a restart the root is not known, so every switch's routes are tried as they stand. */
static bool span_component(struct builder *builder, const struct candidate *roots, uint32_t count)
{
    if (roots[0].at == builder->router->escape.root && try_root(builder, roots[0].at, ANYONE))
        return true;
    for (uint32_t i = 0; i < count && builder->router->escape.root == ROUTE_NONE &&
                         !route_is_cancelled(builder->router->job);
         i++) {
        if (try_root(builder, roots[i].at, BY_THEIR_OWN_LINK))
            return true;
    }
    for (uint32_t i = 0; i < CS_MIN(count, ROOTS_TO_REGROW); i++) {
        if (try_root(builder, roots[i].at, ANYONE))
            return true;
    }
    return false;
}

static void install_escape_tree(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    struct route_sink_tree *tree = &router->tree;
    uint32_t largest = 0;

    ROUTE_EACH_SWITCH(root, graph) {
        if (router->escape.links[root] != ROUTE_NONE)
            continue;

        uint32_t size = graph->component_sizes[graph->switches[root].component];
        if (size > largest) {
            largest = size;
            router->escape.root = root;
        }
        tree->dest = route_dest_of(&router->dests, route_lid_of_switch(router, root));
        if (!tree->dest)
            continue;
        memcpy(tree->links, router->escape.links, graph->switch_count * sizeof(uint32_t));
        route_sink_trace(tree);
        route_sink_write(tree, &router->lfts);
    }
}

bool route_find_escape_tree(struct route_router *router)
{
    struct builder builder = builder_create(router);
    struct candidate *roots = rank_roots(router);
    size_t trial = route_cdg_try(&router->cdg);
    int64_t budget = router->cdg.budget;
    uint32_t spanned = 0;

    router->cdg.budget = INT64_MAX;
    while (spanned < router->graph.switch_count &&
           span_component(&builder, &roots[spanned],
                          router->graph.component_sizes[roots[spanned].component])) {
        for (uint32_t i = 0; i < builder.count; i++) {
            router->escape.order[spanned++] = builder.order[i];
            router->escape.links[builder.order[i]] = builder.links[builder.order[i]];
        }
    }
    router->cdg.budget = budget;
    free(roots);
    builder_free(&builder);
    if (!route_cdg_settle(&router->cdg, trial, spanned == router->graph.switch_count))
        return false;
    install_escape_tree(router);
    return true;
}

/* The first LIDs of the root's hosts. Returns how many. */
static unsigned list_root_hosts(const struct route_router *router, fabric_lid lids[ROUTE_TREES])
{
    unsigned count = 0;

    for (uint32_t i = 0; i < router->dests.computer_count && count < ROUTE_TREES; i++) {
        if (router->dests.all[i].egress == router->escape.root)
            lids[count++] = router->dests.all[i].lid;
    }
    return count;
}

static void reserve(struct builder *builder, fabric_lid lid)
{
    struct route_router *router = builder->router;
    const struct route_dest *dest = route_dest_of(&router->dests, lid);

    if (!dest || route_is_cancelled(router->job))
        return;
    route_sink_read(&router->tree, &router->lfts, dest);
    grow_tree(builder, dest->egress, BY_THEIR_OWN_LINK);
}

void route_reserve_multicast_trees(struct route_router *router, bool in_force)
{
    const fabric_lid *lids = router->job->trees.lids;
    struct builder builder = builder_create(router);
    fabric_lid hosts[ROUTE_TREES];
    /* Elsewhere, further trees would take dependencies that unicast needs more. */
    unsigned host_count = !in_force && router->shape.levels ? list_root_hosts(router, hosts) : 0;

    for (unsigned slot = 1; in_force && slot < ROUTE_TREES; slot++) {
        if (lids[slot] != lids[0])
            reserve(&builder, lids[slot]);
    }
    for (unsigned i = 0; i < host_count; i++)
        reserve(&builder, hosts[i]);
    builder_free(&builder);
}

static bool fits_as_tree(struct builder *builder, fabric_lid lid)
{
    struct route_router *router = builder->router;
    const struct route_switch *switches = router->graph.switches;
    const struct route_dest *dest = route_dest_of(&router->dests, lid);

    if (!dest || route_is_cancelled(router->job) ||
        switches[dest->egress].component != switches[router->escape.root].component)
        return false;
    route_sink_read(&router->tree, &router->lfts, dest);
    return route_sink_spans(&router->tree) && try_tree(builder, dest->egress, BY_THEIR_OWN_LINK);
}

/* With several lanes a dependency spans three links, of which the new one may be the second. */
static bool admit_beyond(struct builder *builder, uint32_t link)
{
    const struct route_link *links = builder->graph->links;

    ROUTE_EACH_LINK_OF(on, builder->graph, links[link].to) {
        if (builder->is_in_tree[on] && on != links[link].back &&
            !(admit_both_ways(builder, link, on) &&
              admit_both_ways(builder, links[on].back, links[link].back)))
            return false;
    }
    return true;
}

bool route_mend_multicast_tree(struct route_router *router, const uint32_t *moved, uint32_t count)
{
    const struct route_link *links = router->graph.links;
    const struct route_sink_tree *tree = &router->tree;
    struct builder builder = builder_create(router);
    size_t trial = route_cdg_try(&router->cdg);
    bool fits = true;

    ROUTE_EACH_ROUTED(at, tree) {
        builder.is_in_tree[tree->links[*at]] = true;
        builder.is_in_tree[links[tree->links[*at]].back] = true;
    }
    for (uint32_t i = 0; fits && i < count; i++) {
        uint32_t up = tree->links[moved[i]];

        fits = up == ROUTE_NONE ||
               (admit_beyond(&builder, up) && admit_beyond(&builder, links[up].back));
    }
    builder_free(&builder);
    return route_cdg_settle(&router->cdg, trial, fits);
}

struct route_trees route_choose_multicast_trees(struct route_router *router, bool spread)
{
    const fabric_lid *before = router->job->trees.lids;
    struct builder builder = builder_create(router);
    fabric_lid escape = route_lid_of_switch(router, router->escape.root);
    fabric_lid hosts[ROUTE_TREES];
    unsigned host_count = list_root_hosts(router, hosts);
    struct route_trees trees = {.lids = {escape}};

    for (unsigned slot = 1; slot < ROUTE_TREES; slot++) {
        bool is_settled = !spread || before[slot] != before[0];

        if (is_settled && fits_as_tree(&builder, before[slot]))
            trees.lids[slot] = before[slot];
        else if (host_count && fits_as_tree(&builder, hosts[slot % host_count]))
            trees.lids[slot] = hosts[slot % host_count];
        else
            trees.lids[slot] = escape;
    }
    builder_free(&builder);
    return trees;
}
