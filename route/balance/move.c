#include "route/balance/move.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct route_difference {
    uint64_t lids; /* a bit for each of the block's */
    uint32_t at;
};

struct route_mover route_mover_create(struct route_router *router, uint8_t *const *tables)
{
    uint32_t count = router->graph.switch_count;

    return (struct route_mover){
        .router = router,
        .tables = tables,
        .block = ROUTE_NONE,
        .differences = cs_alloc(count, sizeof(struct route_difference)),
        .links = cs_alloc(count, sizeof(uint32_t)),
        .changed = cs_alloc(count, sizeof(uint32_t)),
        .depths = cs_alloc(count, sizeof(uint32_t)),
    };
}

void route_mover_free(struct route_mover *mover)
{
    free(mover->differences);
    free(mover->links);
    free(mover->changed);
    free(mover->depths);
}

/* Reading the tables switch by switch is far quicker than LID by LID. */
static void compare_block(struct route_mover *mover, uint32_t block)
{
    const struct route_router *router = mover->router;
    size_t first = (size_t)block * FABRIC_LFT_BLOCK;

    mover->block = block;
    mover->difference_count = 0;
    ROUTE_EACH_SWITCH(at, &router->graph) {
        const uint8_t *old = router->lfts.exits[at] + first, *new = mover->tables[at] + first;
        uint64_t lids = 0;

        if (memcmp(old, new, FABRIC_LFT_BLOCK) == 0)
            continue;
        for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++)
            lids |= (uint64_t)(old[i] != new[i]) << i;
        mover->differences[mover->difference_count++] = (struct route_difference){lids, at};
    }
}

bool route_mover_aim(struct route_mover *mover, const struct route_dest *dest, fabric_lid spare)
{
    const struct route_graph *graph = &mover->router->graph;
    struct route_sink_tree *tree = &mover->router->tree;
    uint8_t *const *tables = mover->tables;
    uint32_t count = 0;

    if (mover->block != dest->lid / FABRIC_LFT_BLOCK)
        compare_block(mover, dest->lid / FABRIC_LFT_BLOCK);
    for (uint32_t i = 0; i < mover->difference_count; i++) {
        mover->changed[count] = mover->differences[i].at;
        count += mover->differences[i].lids >> dest->lid % FABRIC_LFT_BLOCK & 1;
    }
    mover->changed_count = 0;
    if (!count)
        return false;
    route_sink_read(tree, &mover->router->lfts, dest);
    memcpy(mover->links, tree->links, graph->switch_count * sizeof(*mover->links));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = mover->changed[i];
        uint8_t exit = tables[at][dest->lid];
        uint32_t link = route_link_at(graph, at, exit == FABRIC_NO_EXIT ? tables[at][spare] : exit);

        if (link != ROUTE_NONE && link != tree->links[at] && at != dest->egress &&
            route_sink_delivers(tree, at)) {
            mover->links[at] = link;
            mover->changed[mover->changed_count++] = at;
        }
    }
    return mover->changed_count > 0;
}

bool route_mover_concerns_hosts(const struct route_mover *mover)
{
    const struct route_sink_tree *tree = &mover->router->tree;

    for (uint32_t i = 0; tree->dest->weight && i < mover->changed_count; i++) {
        if (tree->flows[mover->changed[i]])
            return true;
    }
    return false;
}

uint32_t route_mover_count_routes(const struct route_mover *mover)
{
    const struct route_sink_tree *tree = &mover->router->tree;
    uint32_t *has_moved = tree->scratch;
    uint32_t moved = 0;

    if (!route_mover_concerns_hosts(mover))
        return 0;
    has_moved[tree->dest->egress] = false;
    ROUTE_EACH_ROUTED(at, tree) {
        if (!tree->flows[*at])
            continue;
        has_moved[*at] =
            (tree->links[*at] != mover->links[*at]) | has_moved[route_sink_next(tree, *at)];
        moved += has_moved[*at] && tree->graph->switches[*at].hosts;
    }
    return moved;
}

/* The hops on the new route from 'at' to 'goal', or ROUTE_NONE if it does not get there. */
static uint32_t hops_to(const struct route_mover *mover, uint32_t at, uint32_t goal)
{
    const struct route_graph *graph = &mover->router->graph;
    uint32_t hops = 0;

    for (; at != goal; at = graph->links[mover->links[at]].to) {
        if (mover->links[at] == ROUTE_NONE || ++hops > graph->switch_count)
            return ROUTE_NONE;
    }
    return hops;
}

/* An entry changes only after all those on its new route have, so packets go from old entries on to
 * new ones, and never from a switch that the new route passes. */
static bool admit_at(const struct route_mover *mover, uint32_t at)
{
    struct route_router *router = mover->router;
    const struct route_graph *graph = &router->graph;
    const struct route_sink_tree *tree = &router->tree;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t from = graph->links[link].to;
        uint32_t inward = graph->links[link].back;

        if (tree->links[from] == inward && hops_to(mover, at, from) == ROUTE_NONE &&
            !route_cdg_admit_after(&router->cdg, mover->links, inward,
                                   route_sink_lanes(tree, from)))
            return false;
    }
    return route_cdg_admit_after(&router->cdg, mover->links, mover->links[at], 1);
}

/* Sorts the changes, those with the shortest new routes first. */
static void sort_changes(struct route_mover *mover)
{
    uint32_t *changed = mover->changed, *depths = mover->depths;
    uint32_t sorted = 0;

    for (uint32_t i = 0; i < mover->changed_count; i++)
        depths[changed[i]] = hops_to(mover, changed[i], mover->router->tree.dest->egress);
    while (sorted < mover->changed_count) {
        uint32_t least = ROUTE_NONE;

        for (uint32_t i = sorted; i < mover->changed_count; i++)
            least = CS_MIN(least, depths[changed[i]]);
        for (uint32_t i = sorted; i < mover->changed_count; i++) {
            uint32_t at = changed[i];

            if (depths[at] == least) {
                changed[i] = changed[sorted];
                changed[sorted++] = at;
            }
        }
    }
}

/* A switch that keeps its link changes the others' routes, so these are looked at again. */
bool route_mover_admit(struct route_mover *mover)
{
    const struct route_sink_tree *tree = &mover->router->tree;
    uint32_t wanted = mover->changed_count, tried;

    do {
        sort_changes(mover);
        tried = mover->changed_count;
        mover->changed_count = 0;
        for (uint32_t i = 0; i < tried; i++) {
            uint32_t at = mover->changed[i];

            if (mover->depths[at] != ROUTE_NONE && admit_at(mover, at))
                mover->changed[mover->changed_count++] = at;
            else
                mover->links[at] = tree->links[at];
        }
    } while (mover->changed_count < tried);
    return mover->changed_count == wanted;
}

static void add_traffic(struct route_router *router, uint32_t at, int32_t hosts)
{
    struct route_sink_tree *tree = &router->tree;

    while (hosts && tree->links[at] != ROUTE_NONE) {
        router->usage.loads[tree->links[at]] += (int64_t)hosts * tree->dest->weight;
        at = route_sink_next(tree, at);
        tree->flows[at] += (uint32_t)hosts;
    }
}

static void change_entry(const struct route_mover *mover, uint32_t at)
{
    struct route_router *router = mover->router;
    int32_t hosts = (int32_t)router->tree.flows[at];

    add_traffic(router, at, -hosts);
    router->tree.links[at] = mover->links[at];
    add_traffic(router, at, hosts);
    route_lfts_set(&router->lfts, at, router->tree.dest->lid,
                   router->graph.links[mover->links[at]].port);
}

/* The nearest go first, so that every route delivers all along. */
bool route_move(struct route_mover *mover)
{
    for (uint32_t i = 0; i < mover->changed_count; i++)
        change_entry(mover, mover->changed[i]);
    return mover->changed_count > 0;
}
