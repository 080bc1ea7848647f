#include "route/topology/topology.h"

#include "cs/alloc.h"

#include <stdlib.h>

#define EVEN_ENOUGH 1.02

enum {
    SAMPLED_LEAVES = 8,
    MOST_LEVELS = 8,
    /* In a fat tree, at least this share of the computers are on leaves, and of the shortest paths
     * between leaves are up/down. */
    TREE_PERCENT = 75,
};

static int most_computers_first(const void *left, const void *right, void *context)
{
    const struct route_switch *switches = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    if (switches[a].computers != switches[b].computers)
        return switches[b].computers - switches[a].computers;
    return CS_COMPARE(a, b);
}

static bool has_marked_neighbour(const struct route_graph *graph, uint32_t at, const bool *marks)
{
    ROUTE_EACH_LINK_OF(link, graph, at) {
        if (marks[graph->links[link].to])
            return true;
    }
    return false;
}

/* Whether some leaf is linked to every neighbour of this switch. 'seen_by' is scratch space. */
static bool stands_beside_a_leaf(const struct route_graph *graph, uint32_t at, const bool *is_leaf,
                                 uint32_t *seen_by)
{
    uint32_t first = at;

    ROUTE_EACH_CABLE_OF(link, graph, at)
        first = first == at ? graph->links[link].to : first;
    ROUTE_EACH_CABLE_OF(down, graph, first) {
        uint32_t leaf = graph->links[down].to;
        bool shares_all = is_leaf[leaf];

        for (uint32_t link = graph->switches[leaf].first_link;
             shares_all && link < graph->switches[leaf].end_link; link++)
            seen_by[graph->links[link].to] = leaf + 1;
        for (uint32_t link = graph->switches[at].first_link;
             shares_all && link < graph->switches[at].end_link; link++)
            shares_all = graph->links[link].to == at || seen_by[graph->links[link].to] == leaf + 1;
        if (shares_all)
            return true;
    }
    return false;
}

/* Leaves are not linked to each other, so a spine with a few hosts is not one. A leaf whose hosts
 * are all down still is. Returns how many, or 0 if they hold too few of the computers. */
static uint32_t find_leaves(const struct route_graph *graph, uint32_t *leaves)
{
    bool *is_leaf = cs_alloc(graph->switch_count, sizeof(*is_leaf));
    uint32_t *seen_by = cs_alloc(graph->switch_count, sizeof(*seen_by));
    uint64_t computers = 0, on_leaves = 0;
    uint32_t count = 0;

    ROUTE_EACH_SWITCH(at, graph)
        leaves[at] = at;
    qsort_r(leaves, graph->switch_count, sizeof(*leaves), most_computers_first, graph->switches);
    ROUTE_EACH_SWITCH(i, graph) {
        uint32_t at = leaves[i];
        unsigned own = graph->switches[at].computers;

        computers += own;
        if (has_marked_neighbour(graph, at, is_leaf))
            continue;
        if (own || (route_degree(graph, at) && stands_beside_a_leaf(graph, at, is_leaf, seen_by))) {
            is_leaf[at] = true;
            leaves[count++] = at;
            on_leaves += own;
        }
    }
    free(seen_by);
    free(is_leaf);
    return 100 * on_leaves >= TREE_PERCENT * computers ? count : 0;
}

static uint32_t list_given_roots(const struct route_job *job, const struct route_graph *graph,
                                 uint32_t *roots)
{
    bool *is_listed = cs_alloc(graph->switch_count, sizeof(*is_listed));
    uint32_t count = 0;

    for (size_t i = 0; i < job->hints.root_count; i++) {
        uint32_t at = route_switch_of(graph, job->hints.roots[i]);

        if (at != ROUTE_NONE && !is_listed[at]) {
            is_listed[at] = true;
            roots[count++] = at;
        }
    }
    free(is_listed);
    return count;
}

static int lowest_first(const void *left, const void *right, void *shape)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return route_shape_is_above(shape, a, b) - route_shape_is_above(shape, b, a);
}

/* 'upward' holds the starts: the leaves, or else the roots. */
static void set_levels(struct route_shape *shape, const struct route_graph *graph, uint32_t starts)
{
    uint32_t reached = route_graph_distances(graph, shape->upward, starts, shape->levels);
    uint32_t farthest = shape->levels[shape->upward[reached - 1]];

    ROUTE_EACH_SWITCH(at, graph) {
        if (shape->levels[at] == ROUTE_NONE)
            shape->levels[at] = 0;
        else if (shape->has_given_roots)
            shape->levels[at] = farthest - shape->levels[at];
        shape->upward[at] = at;
    }
    shape->level_count = farthest + 1;
    qsort_r(shape->upward, graph->switch_count, sizeof(*shape->upward), lowest_first, shape);
}

static void count_up_down_hops(const struct route_shape *shape, const struct route_graph *graph,
                               uint32_t start, uint32_t *hops)
{
    uint32_t count = graph->switch_count;

    ROUTE_EACH_SWITCH(at, graph)
        hops[at] = at == start ? 0 : count;
    for (uint32_t step = 0; step < 2 * count; step++) {
        bool climbing = step < count;
        uint32_t at = shape->upward[climbing ? step : 2 * count - 1 - step];

        ROUTE_EACH_LINK_OF(link, graph, at) {
            uint32_t to = graph->links[link].to;

            if (route_shape_is_above(shape, to, at) == climbing)
                hops[to] = CS_MIN(hops[to], hops[at] + 1);
        }
    }
}

static bool is_a_tree(const struct route_shape *shape, const struct route_graph *graph,
                      uint32_t leaf_count)
{
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    uint32_t *shortest = cs_alloc(graph->switch_count, sizeof(*shortest));
    uint32_t *up_down = cs_alloc(graph->switch_count, sizeof(*up_down));
    uint64_t pairs = 0, fitting = 0;

    for (uint32_t i = 0; i < leaf_count; i += leaf_count / SAMPLED_LEAVES + 1) {
        queue[0] = shape->upward[i];
        route_graph_distances(graph, queue, 1, shortest);
        count_up_down_hops(shape, graph, shape->upward[i], up_down);
        for (const uint32_t *leaf = shape->upward; leaf < shape->upward + leaf_count; leaf++) {
            bool counts = *leaf != shape->upward[i] && shortest[*leaf] != ROUTE_NONE;

            pairs += counts;
            fitting += counts && shortest[*leaf] == up_down[*leaf];
        }
    }
    free(up_down);
    free(shortest);
    free(queue);
    return 100 * fitting >= TREE_PERCENT * pairs;
}

struct route_shape route_shape_find(const struct route_job *job, const struct route_graph *graph)
{
    struct route_shape shape = {
        .levels = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .upward = cs_alloc(graph->switch_count, sizeof(uint32_t)),
    };
    uint32_t starts = list_given_roots(job, graph, shape.upward);

    shape.has_given_roots = starts > 0;
    if (!shape.has_given_roots)
        starts = find_leaves(graph, shape.upward);
    if (starts)
        set_levels(&shape, graph, starts);
    if (!starts || (!shape.has_given_roots &&
                    (shape.level_count > MOST_LEVELS || !is_a_tree(&shape, graph, starts))))
        route_shape_free(&shape);
    return shape;
}

bool route_shape_fits(const struct route_shape *shape, const struct route_graph *graph, uint32_t at)
{
    int64_t level = shape->levels[at];
    int64_t towards_start = shape->has_given_roots ? 1 : -1;
    bool is_founded = level == (shape->has_given_roots ? shape->level_count - 1 : 0);

    ROUTE_EACH_CABLE_OF(link, graph, at) {
        int64_t step = shape->levels[graph->links[link].to] - level;

        if (step < -1 || step > 1 || (!step && !level))
            return false;
        is_founded |= step == towards_start;
    }
    return is_founded;
}

struct spread {
    double least, most;
};

bool route_shape_is_even(const struct route_shape *shape, const struct route_graph *graph,
                         const int64_t *loads)
{
    struct spread *spreads = cs_alloc(2 * (size_t)shape->level_count, sizeof(*spreads));
    bool is_even = true;

    ROUTE_EACH_SWITCH(at, graph) {
        ROUTE_EACH_LINK_OF(link, graph, at) {
            bool is_up = route_shape_is_above(shape, graph->links[link].to, at);
            struct spread *spread = &spreads[2 * shape->levels[at] + is_up];
            double load = 1 + (double)loads[link] * graph->links[link].slowness;

            spread->least = spread->most > 0 ? CS_MIN(spread->least, load) : load;
            spread->most = CS_MAX(spread->most, load);
            is_even &= spread->most <= EVEN_ENOUGH * spread->least;
        }
    }
    free(spreads);
    return is_even;
}

void route_shape_free(struct route_shape *shape)
{
    free(shape->levels);
    free(shape->upward);
    *shape = (struct route_shape){0};
}
