#include "route/core/spanning_tree.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROOTS_TO_REGROW = 4
};

/* One attempt at a tree, along the links of the router's column where it can. */
struct spanner {
    struct route_router *router;
    const struct route_graph *graph;
    uint32_t *links; /* for each switch: towards the root */
    uint32_t *order;
    uint32_t count;
    bool *has_joined; /* for each switch */
    bool *is_in_tree; /* for each link */
};

static struct spanner spanner_create(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;

    return (struct spanner){
        .router = router,
        .graph = graph,
        .links = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .order = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .has_joined = cs_alloc(graph->switch_count, sizeof(bool)),
        .is_in_tree = cs_alloc(graph->link_count, sizeof(bool)),
    };
}

static void spanner_free(struct spanner *spanner)
{
    free(spanner->links);
    free(spanner->order);
    free(spanner->has_joined);
    free(spanner->is_in_tree);
}

/* For packets between the newcomer behind link 'up' and the tree beyond link 'on', both ways. */
static bool admit_passage(struct spanner *spanner, uint32_t up, uint32_t on)
{
    const struct route_link *links = spanner->graph->links;
    struct route_turns *turns = &spanner->router->turns;
    struct route_turn inward = {links[on].back, links[up].back, 0};

    if (!route_turns_admit(turns, (struct route_turn){up, on, 0}) ||
        !route_turns_admit(turns, inward))
        return false;
    if (spanner->graph->lanes == 1)
        return true;
    ROUTE_EACH_LINK_OF(further, spanner->graph, links[on].to) {
        if (!spanner->is_in_tree[further] || further == links[on].back)
            continue;
        inward.lane = links[links[further].back].onward_lane;
        if (!route_turns_admit(turns, (struct route_turn){on, further, links[up].onward_lane}) ||
            !route_turns_admit(turns, inward))
            return false;
    }
    return true;
}

/* 'down' leads from the tree to a switch that is not in it yet. */
static bool join(struct spanner *spanner, uint32_t down)
{
    const struct route_link *link = &spanner->graph->links[down];
    size_t trial = route_turns_try(&spanner->router->turns);
    bool fits = true;

    ROUTE_EACH_LINK_OF(on, spanner->graph, spanner->graph->links[link->back].to)
        fits = fits && (!spanner->is_in_tree[on] || admit_passage(spanner, link->back, on));
    if (!route_turns_settle(&spanner->router->turns, trial, fits))
        return false;
    spanner->is_in_tree[down] = spanner->is_in_tree[link->back] = true;
    spanner->has_joined[link->to] = true;
    spanner->links[link->to] = link->back;
    spanner->order[spanner->count++] = link->to;
    return true;
}

/* Who may join, from the least change to the most. */
enum admission {
    BY_THEIR_OWN_LINK,
    THOSE_WITHOUT_A_LINK,
    ANYONE_BUT_AT_A_FROZEN_SWITCH,
    ANYONE,
    ADMISSION_COUNT,
};

/* Returns false if one was refused. */
static bool join_neighbours(struct spanner *spanner, uint32_t at, enum admission admission)
{
    bool all_fit = true;

    /* Detours turn where the tree does, and a frozen switch could not be told of them. */
    if (spanner->graph->switches[at].is_frozen && admission != BY_THEIR_OWN_LINK &&
        admission != ANYONE)
        return true;
    ROUTE_EACH_LINK_OF(down, spanner->graph, at) {
        const struct route_link *link = &spanner->graph->links[down];
        uint32_t own = spanner->router->column.links[link->to];
        bool may_join = admission == BY_THEIR_OWN_LINK
                            ? own == link->back
                            : admission != THOSE_WITHOUT_A_LINK || own == ROUTE_NONE;

        if (may_join && !spanner->has_joined[link->to])
            all_fit &= join(spanner, down);
    }
    return all_fit;
}

/* Returns whether the tree spans the root's island. */
static bool grow_tree(struct spanner *spanner, uint32_t root, enum admission widest)
{
    const struct route_graph *graph = spanner->graph;
    uint32_t size = graph->island_sizes[graph->switches[root].island];
    uint32_t done[ADMISSION_COUNT] = {0};

    memset(spanner->has_joined, 0, graph->switch_count * sizeof(bool));
    memset(spanner->is_in_tree, 0, graph->link_count * sizeof(bool));
    spanner->has_joined[root] = true;
    spanner->links[root] = ROUTE_NONE;
    spanner->order[0] = root;
    spanner->count = 1;
    while (spanner->count < size) {
        enum admission admission = BY_THEIR_OWN_LINK;

        while (admission <= widest && done[admission] == spanner->count)
            admission++;
        if (admission > widest)
            return false;
        if (!join_neighbours(spanner, spanner->order[done[admission]++], admission) &&
            widest == BY_THEIR_OWN_LINK)
            return false;
    }
    return true;
}

static bool try_tree(struct spanner *spanner, uint32_t root, enum admission widest)
{
    struct route_turns *turns = &spanner->router->turns;
    size_t trial = route_turns_try(turns);

    return route_turns_settle(turns, trial, grow_tree(spanner, root, widest));
}

static fabric_lid lid_of_switch(const struct route_router *router, uint32_t at)
{
    const struct fabric_node *node = &router->job->fabric->nodes[router->graph.switches[at].node];
    struct route_lids lids = router->job->lids[node->first_port];

    return lids.count ? lids.first : 0;
}

static bool try_root(struct spanner *spanner, uint32_t root, enum admission widest)
{
    struct route_router *router = spanner->router;
    const struct route_target *target =
        route_target_of(&router->targets, lid_of_switch(router, root));

    if (target) {
        route_column_read(&router->column, &router->rows, target);
    } else {
        ROUTE_EACH_SWITCH(at, &router->graph)
            router->column.links[at] = ROUTE_NONE;
    }
    if (widest == BY_THEIR_OWN_LINK && !(target && route_column_is_whole(&router->column)))
        return false;
    return try_tree(spanner, root, widest);
}

struct candidate {
    uint32_t at;
    uint32_t island;
    uint32_t merit;
};

static int by_island_and_merit(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->island != b->island)
        return a->island < b->island ? -1 : 1;
    if (a->merit != b->merit)
        return a->merit > b->merit ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

/* A fat tree's spines can reach each other only through a leaf. One such leaf closes no ring, so
 * the best root is a leaf with many links. */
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
        merit |= lid_of_switch(router, at) ? HAS_LID : 0;
        merit |= at == router->backbone.root ? IS_ROOT : 0;
        list[at] = (struct candidate){at, graph->switches[at].island, merit};
    }
    qsort(list, graph->switch_count, sizeof(*list), by_island_and_merit);
    return list;
}

/* After a restart the root is not known, so every switch's routes are tried as they stand. */
static bool span_island(struct spanner *spanner, const struct candidate *roots, uint32_t count)
{
    if (roots[0].at == spanner->router->backbone.root && try_root(spanner, roots[0].at, ANYONE))
        return true;
    for (uint32_t i = 0; i < count && spanner->router->backbone.root == ROUTE_NONE &&
                         !route_is_cancelled(spanner->router->job);
         i++) {
        if (try_root(spanner, roots[i].at, BY_THEIR_OWN_LINK))
            return true;
    }
    for (uint32_t i = 0; i < CS_MIN(count, ROOTS_TO_REGROW); i++) {
        if (try_root(spanner, roots[i].at, ANYONE))
            return true;
    }
    return false;
}

static void install_backbone(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    struct route_column *column = &router->column;
    uint32_t largest = 0;

    ROUTE_EACH_SWITCH(root, graph) {
        if (router->backbone.links[root] != ROUTE_NONE)
            continue;

        uint32_t size = graph->island_sizes[graph->switches[root].island];
        if (size > largest) {
            largest = size;
            router->backbone.root = root;
        }
        column->target = route_target_of(&router->targets, lid_of_switch(router, root));
        if (!column->target)
            continue;
        memcpy(column->links, router->backbone.links, graph->switch_count * sizeof(uint32_t));
        route_column_trace(column);
        route_column_write(column, &router->rows);
    }
}

bool route_span_backbone(struct route_router *router)
{
    struct spanner spanner = spanner_create(router);
    struct candidate *roots = rank_roots(router);
    size_t trial = route_turns_try(&router->turns);
    int64_t effort = router->turns.effort;
    uint32_t spanned = 0;

    router->turns.effort = INT64_MAX;
    while (
        spanned < router->graph.switch_count &&
        span_island(&spanner, &roots[spanned], router->graph.island_sizes[roots[spanned].island])) {
        for (uint32_t i = 0; i < spanner.count; i++) {
            router->backbone.order[spanned++] = spanner.order[i];
            router->backbone.links[spanner.order[i]] = spanner.links[spanner.order[i]];
        }
    }
    router->turns.effort = effort;
    free(roots);
    spanner_free(&spanner);
    if (!route_turns_settle(&router->turns, trial, spanned == router->graph.switch_count))
        return false;
    install_backbone(router);
    return true;
}

/* The first LIDs of the root's hosts. Returns how many. */
static unsigned list_root_hosts(const struct route_router *router, fabric_lid lids[ROUTE_TREES])
{
    unsigned count = 0;

    for (uint32_t i = 0; i < router->targets.computer_count && count < ROUTE_TREES; i++) {
        if (router->targets.all[i].home == router->backbone.root)
            lids[count++] = router->targets.all[i].lid;
    }
    return count;
}

static void reserve(struct spanner *spanner, fabric_lid lid)
{
    struct route_router *router = spanner->router;
    const struct route_target *target = route_target_of(&router->targets, lid);

    if (!target)
        return;
    route_column_read(&router->column, &router->rows, target);
    grow_tree(spanner, target->home, BY_THEIR_OWN_LINK);
}

void route_span_reserve_trees(struct route_router *router, bool in_force)
{
    const fabric_lid *lids = router->job->trees.lids;
    struct spanner spanner = spanner_create(router);
    fabric_lid hosts[ROUTE_TREES];
    /* Elsewhere, further trees would take turns that unicast needs more. */
    unsigned host_count = !in_force && router->shape.levels ? list_root_hosts(router, hosts) : 0;

    for (unsigned slot = 1; in_force && slot < ROUTE_TREES; slot++) {
        if (lids[slot] != lids[0])
            reserve(&spanner, lids[slot]);
    }
    for (unsigned i = 0; i < host_count; i++)
        reserve(&spanner, hosts[i]);
    spanner_free(&spanner);
}

static bool fits_as_tree(struct spanner *spanner, fabric_lid lid)
{
    struct route_router *router = spanner->router;
    const struct route_switch *switches = router->graph.switches;
    const struct route_target *target = route_target_of(&router->targets, lid);

    if (!target || switches[target->home].island != switches[router->backbone.root].island)
        return false;
    route_column_read(&router->column, &router->rows, target);
    return route_column_is_whole(&router->column) &&
           try_tree(spanner, target->home, BY_THEIR_OWN_LINK);
}

struct route_trees route_span_trees(struct route_router *router, bool spread)
{
    const fabric_lid *before = router->job->trees.lids;
    struct spanner spanner = spanner_create(router);
    fabric_lid backbone = lid_of_switch(router, router->backbone.root);
    fabric_lid hosts[ROUTE_TREES];
    unsigned host_count = list_root_hosts(router, hosts);
    struct route_trees trees = {.lids = {backbone}};

    for (unsigned slot = 1; slot < ROUTE_TREES; slot++) {
        bool is_settled = !spread || before[slot] != before[0];

        if (is_settled && fits_as_tree(&spanner, before[slot]))
            trees.lids[slot] = before[slot];
        else if (host_count && fits_as_tree(&spanner, hosts[slot % host_count]))
            trees.lids[slot] = hosts[slot % host_count];
        else
            trees.lids[slot] = backbone;
    }
    spanner_free(&spanner);
    return trees;
}
