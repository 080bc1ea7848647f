#include "route/topology/topology.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

#define EVEN_ENOUGH 1.02

enum {
    SAMPLED_LEAVES = 8,
    MOST_LEVELS = 8,
    /* In a fat tree, at least these shares of the computers are on leaves, and of the shortest
     * paths between such leaves are up/down. */
    LEAF_PERCENT = 70,
    UP_DOWN_PERCENT = 75,
    /* A switch with so few computers, beside the typical one, is no leaf for that reason alone. */
    FEW_PERCENT = 75,
};

/* ---- The leaves ---- */

static int most_computers_first(const void *left, const void *right, void *context)
{
    const struct route_switch *switches = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    if (switches[a].computers != switches[b].computers)
        return switches[b].computers - switches[a].computers;
    return CS_COMPARE(a, b);
}

uint32_t route_typical_switch(const struct route_graph *graph)
{
    uint32_t on_such[UINT8_MAX + 1] = {0};
    uint32_t computers = 0, typical = 0;
    unsigned median = UINT8_MAX;

    ROUTE_EACH_SWITCH(at, graph) {
        on_such[graph->switches[at].computers] += graph->switches[at].computers;
        computers += graph->switches[at].computers;
    }
    for (uint32_t seen = on_such[median]; 2 * seen < computers || (median && !seen);)
        seen += on_such[--median];
    /* The middle one by name, as the odd ones out tend to come first or last. */
    for (uint32_t skipped = median ? on_such[median] / median / 2 : 0;
         graph->switches[typical].computers != median || skipped--;)
        typical++;
    return typical;
}

static bool has_marked_neighbour(const struct route_graph *graph, uint32_t at, const bool *marks)
{
    ROUTE_EACH_LINK_OF(link, graph, at) {
        if (marks[graph->links[link].to])
            return true;
    }
    return false;
}

/* Whether it has at least twice as many cables to each of its neighbours as the leaf has. */
static bool is_bundled_more(const struct route_graph *graph, uint32_t at, unsigned neighbours,
                            uint32_t leaf)
{
    return route_degree(graph, at) * route_neighbours_of(graph, leaf).count >=
           2 * route_degree(graph, leaf) * neighbours;
}

/* Whether some leaf is linked to most neighbours of this switch. 'seen_by' is scratch space. */
static bool stands_beside_a_leaf(const struct route_graph *graph, uint32_t at, const bool *is_leaf,
                                 uint32_t *seen_by)
{
    struct route_neighbours own = route_neighbours_of(graph, at);

    if (!own.count)
        return false;
    ROUTE_EACH_CABLE_OF(down, graph, own.all[0]) {
        uint32_t leaf = graph->links[down].to;
        unsigned shared = 0;

        if (!is_leaf[leaf])
            continue;
        ROUTE_EACH_CABLE_OF(link, graph, leaf)
            seen_by[graph->links[link].to] = leaf + 1;
        for (unsigned i = 0; i < own.count; i++)
            shared += seen_by[own.all[i]] == leaf + 1;
        /* A director's spine has the same neighbours as a leaf, but more cables to each. */
        if (2 * shared > own.count &&
            (graph->switches[at].computers || !is_bundled_more(graph, at, own.count, leaf)))
            return true;
    }
    return false;
}

static bool is_in_a_new_pod(const struct route_graph *graph, uint32_t at, const bool *is_leaf)
{
    ROUTE_EACH_CABLE_OF(link, graph, at) {
        if (has_marked_neighbour(graph, graph->links[link].to, is_leaf))
            return false;
    }
    return true;
}

/* Leaves are an even number of hops apart. So a switch whose every short path from a leaf is odd is
 * none: it is a spine, or hangs from a leaf or a core. Marks those, unless they hold so many
 * computers that the fabric is another kind of tree. */
static bool *mark_odd_switches(const struct route_graph *graph, uint32_t leaf)
{
    bool *is_odd = cs_alloc(graph->switch_count, sizeof(*is_odd));
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    uint32_t *hops = cs_alloc(graph->switch_count, sizeof(*hops));
    uint64_t computers = 0, on_even = 0;

    queue[0] = leaf;
    route_graph_distances(graph, queue, 1, hops);
    ROUTE_EACH_SWITCH(at, graph) {
        is_odd[at] = graph->switches[at].computers && hops[at] != ROUTE_NONE && hops[at] % 2;
        for (uint32_t link = graph->switches[at].first_link;
             is_odd[at] && link < graph->switches[at].end_link; link++)
            is_odd[at] = graph->links[link].to == at || hops[graph->links[link].to] != hops[at];
        computers += graph->switches[at].computers;
        on_even += is_odd[at] ? 0 : graph->switches[at].computers;
    }
    if (100 * on_even < LEAF_PERCENT * computers)
        memset(is_odd, false, graph->switch_count * sizeof(*is_odd));
    free(hops);
    free(queue);
    return is_odd;
}

/* Leaves are not linked to each other, so a spine with a few hosts is not one. Nor is such a core,
 * which is linked to many pods. A leaf whose hosts are all down still is. Returns how many, or 0 if
 * they hold too few of the computers. */
static uint32_t find_leaves(const struct route_graph *graph, uint32_t *leaves)
{
    uint32_t typical = route_typical_switch(graph);
    bool *is_odd = mark_odd_switches(graph, typical);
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
        if (is_odd[at] || has_marked_neighbour(graph, at, is_leaf))
            continue;
        if (100 * own > FEW_PERCENT * graph->switches[typical].computers ||
            (own && is_in_a_new_pod(graph, at, is_leaf)) ||
            stands_beside_a_leaf(graph, at, is_leaf, seen_by)) {
            is_leaf[at] = true;
            leaves[count++] = at;
            on_leaves += own;
        }
    }
    free(seen_by);
    free(is_leaf);
    free(is_odd);
    return 100 * on_leaves >= LEAF_PERCENT * computers ? count : 0;
}

/* ---- The levels ---- */

static int lowest_first(const void *left, const void *right, void *context)
{
    const int64_t *heights = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return heights[a] != heights[b] ? CS_COMPARE(heights[a], heights[b]) : CS_COMPARE(a, b);
}

/* 'depths' has each switch's hops from the tree, or is NULL if none is outlying. */
static void set_order(struct route_shape *shape, const struct route_graph *graph,
                      const uint32_t *depths)
{
    int64_t *heights = cs_alloc(graph->switch_count, sizeof(*heights));

    ROUTE_EACH_SWITCH(at, graph) {
        heights[at] = depths && depths[at] ? -(int64_t)depths[at] : shape->levels[at];
        shape->outlying_count += heights[at] < 0;
        shape->upward[at] = at;
    }
    qsort_r(shape->upward, graph->switch_count, sizeof(*shape->upward), lowest_first, heights);
    ROUTE_EACH_SWITCH(place, graph)
        shape->places[shape->upward[place]] = place;
    free(heights);
}

/* 'upward' holds the starts: the leaves, or else the roots. */
static void set_levels(struct route_shape *shape, const struct route_graph *graph, uint32_t starts)
{
    uint32_t reached = route_graph_distances(graph, shape->upward, starts, shape->levels);
    uint32_t farthest = shape->levels[shape->upward[reached - 1]];

    ROUTE_EACH_SWITCH(at, graph) {
        if (shape->levels[at] == ROUTE_NONE)
            shape->levels[at] = 0;
        else if (shape->hangs_from_roots)
            shape->levels[at] = farthest - shape->levels[at];
    }
    shape->level_count = farthest + 1;
    set_order(shape, graph, NULL);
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

/* 'top' gets the highest level that a shortest path between two leaves needs. A link within a level
 * does not make up for the next. */
static bool is_a_tree(const struct route_shape *shape, const struct route_graph *graph,
                      const uint32_t *leaves, uint32_t leaf_count, uint32_t *top)
{
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    uint32_t *shortest = cs_alloc(graph->switch_count, sizeof(*shortest));
    uint32_t *up_down = cs_alloc(graph->switch_count, sizeof(*up_down));
    const struct route_switch *switches = graph->switches;
    uint64_t pairs = 0, fitting = 0;

    *top = 0;
    for (uint32_t i = 0; i < leaf_count; i += leaf_count / SAMPLED_LEAVES + 1) {
        queue[0] = leaves[i];
        route_graph_distances(graph, queue, 1, shortest);
        count_up_down_hops(shape, graph, leaves[i], up_down);
        for (const uint32_t *leaf = leaves; leaf < leaves + leaf_count; leaf++) {
            if (*leaf == leaves[i] || shortest[*leaf] == ROUTE_NONE)
                continue;

            bool is_used = switches[leaves[i]].computers && switches[*leaf].computers;
            pairs += is_used;
            if (shortest[*leaf] == up_down[*leaf]) {
                fitting += is_used;
                *top = CS_MAX(*top, (shortest[*leaf] + 1) / 2);
            }
        }
    }
    free(up_down);
    free(shortest);
    free(queue);
    return 100 * fitting >= UP_DOWN_PERCENT * pairs;
}

/* ---- Outlying switches ---- */

/* How many different switches one is linked to. */
struct kin {
    uint32_t children, parents;
    uint32_t widest_parent; /* the most children and parents that one of its parents has */
    uint32_t seen_by;
};

static uint32_t width_of(const struct kin *kin)
{
    return kin->children + kin->parents;
}

/* Switches above level 'top' do not count. */
static struct kin *count_kin(const struct route_shape *shape, const struct route_graph *graph,
                             uint32_t top)
{
    struct kin *kin = cs_alloc(graph->switch_count, sizeof(*kin));

    ROUTE_EACH_SWITCH(at, graph) {
        ROUTE_EACH_CABLE_OF(link, graph, at) {
            uint32_t to = graph->links[link].to;

            if (shape->levels[to] < shape->levels[at] && shape->levels[at] <= top &&
                kin[to].seen_by != at + 1) {
                kin[to].seen_by = at + 1;
                kin[to].parents++;
                kin[at].children++;
            }
        }
    }
    ROUTE_EACH_SWITCH(at, graph) {
        ROUTE_EACH_CABLE_OF(link, graph, at) {
            uint32_t to = graph->links[link].to;

            if (shape->levels[to] > shape->levels[at])
                kin[at].widest_parent = CS_MAX(kin[at].widest_parent, width_of(&kin[to]));
        }
    }
    return kin;
}

/* A switch with a few cables into the tree would be a short cut between its neighbours, and a hot
 * spot. It differs from a spine that has lost links in that its children have all theirs. */
static bool is_a_short_cut(const struct route_shape *shape, const struct route_graph *graph,
                           const struct kin *kin, uint32_t at, uint32_t usual_parents)
{
    ROUTE_EACH_CABLE_OF(link, graph, at) {
        const struct kin *child = &kin[graph->links[link].to];

        if (shape->levels[graph->links[link].to] < shape->levels[at] &&
            (child->parents > usual_parents ? 2 : 4) * width_of(&kin[at]) > child->widest_parent)
            return false;
    }
    return true;
}

/* Whether a path between leaves can turn at the switch, or pass it. */
static bool leads_on(const struct route_shape *shape, const struct route_graph *graph,
                     const struct kin *kin, uint32_t at, const bool *is_in_tree)
{
    ROUTE_EACH_CABLE_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;

        if (shape->levels[to] > shape->levels[at] ? is_in_tree[to]
                                                  : shape->levels[to] == shape->levels[at])
            return true;
    }
    return kin[at].children > 1;
}

/* The mean on that level, rounded. */
static uint32_t usual_parents_on(const struct route_shape *shape, const struct route_graph *graph,
                                 const struct kin *kin, uint32_t level)
{
    uint32_t parents = 0, count = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        if (shape->levels[at] == level && kin[at].parents) {
            parents += kin[at].parents;
            count++;
        }
    }
    return count ? (parents + count / 2) / count : 0;
}

static void set_outlying_apart(struct route_shape *shape, const struct route_graph *graph,
                               uint32_t top)
{
    struct kin *kin = count_kin(shape, graph, top);
    bool *is_in_tree = cs_alloc(graph->switch_count, sizeof(*is_in_tree));
    uint32_t *depths = cs_alloc(graph->switch_count, sizeof(*depths));
    uint32_t count = 0;

    for (uint32_t level = top + 1; level-- > 0;) {
        uint32_t usual_parents = level ? usual_parents_on(shape, graph, kin, level - 1) : 0;

        ROUTE_EACH_SWITCH(at, graph) {
            if (shape->levels[at] != level)
                continue;
            is_in_tree[at] = !level || (leads_on(shape, graph, kin, at, is_in_tree) &&
                                        !is_a_short_cut(shape, graph, kin, at, usual_parents));
            if (is_in_tree[at])
                shape->upward[count++] = at;
        }
    }
    route_graph_distances(graph, shape->upward, count, depths);
    shape->level_count = top + 1;
    set_order(shape, graph, depths);
    free(depths);
    free(is_in_tree);
    free(kin);
}

/* ---- The shape ---- */

static struct route_shape shape_create(const struct route_graph *graph)
{
    return (struct route_shape){
        .levels = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .upward = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .places = cs_alloc(graph->switch_count, sizeof(uint32_t)),
    };
}

static struct route_shape find_from_leaves(const struct route_graph *graph)
{
    struct route_shape shape = shape_create(graph);
    uint32_t count = graph->switch_count ? find_leaves(graph, shape.upward) : 0;
    uint32_t *leaves = cs_copy(shape.upward, count, sizeof(*leaves));
    uint32_t top = 0;

    if (count)
        set_levels(&shape, graph, count);
    if (!count || shape.level_count > MOST_LEVELS || !is_a_tree(&shape, graph, leaves, count, &top))
        route_shape_free(&shape);
    else if (top)
        set_outlying_apart(&shape, graph, CS_MIN(top, shape.level_count - 1));
    free(leaves);
    return shape;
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

static bool are_mostly_on_top(const struct route_shape *shape, const uint32_t *roots,
                              uint32_t count)
{
    uint32_t on_top = 0;

    for (uint32_t i = 0; shape->levels && i < count; i++)
        on_top += shape->levels[roots[i]] == shape->level_count - 1;
    return 2 * on_top > count;
}

/* A list of roots goes stale when a spine is replaced or added. So where it confirms the tree that
 * the cabling shows, that tree counts. */
struct route_shape route_shape_find(const struct route_job *job, const struct route_graph *graph)
{
    struct route_shape found = find_from_leaves(graph), given = shape_create(graph);
    uint32_t roots = list_given_roots(job, graph, given.upward);

    if (!roots || are_mostly_on_top(&found, given.upward, roots)) {
        route_shape_free(&given);
        found.has_given_roots = roots > 0;
        return found;
    }
    route_shape_free(&found);
    given.has_given_roots = given.hangs_from_roots = true;
    set_levels(&given, graph, roots);
    return given;
}

bool route_shape_fits(const struct route_shape *shape, const struct route_graph *graph, uint32_t at)
{
    int64_t level = shape->levels[at];
    int64_t towards_start = shape->hangs_from_roots ? 1 : -1;
    bool is_founded = level == (shape->hangs_from_roots ? shape->level_count - 1 : 0);

    ROUTE_EACH_CABLE_OF(link, graph, at) {
        int64_t step = shape->levels[graph->links[link].to] - level;

        if (step < -1 || step > 1 || (!step && !level))
            return false;
        is_founded |= step == towards_start;
    }
    /* One that is down to half of its cables may have become outlying. */
    return is_founded && !route_shape_is_outlying(shape, at) &&
           route_degree(graph, at) > graph->switches[at].lost_links;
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
            uint32_t to = graph->links[link].to;

            if (route_shape_is_spare(shape, graph, at) || route_shape_is_spare(shape, graph, to))
                continue;

            bool is_up = route_shape_is_above(shape, to, at);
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
    free(shape->places);
    *shape = (struct route_shape){0};
}
