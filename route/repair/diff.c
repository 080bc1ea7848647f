/* Counts what a plan changes, compared with the LFTs that the switches hold. */
#include "route/repair/repair.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum change {
    UNCHANGED,
    REPAIRED, /* only entries that did not deliver */
    MOVED,
};

static bool delivers(const struct route_router *router, const struct route_lfts *lfts, uint32_t at,
                     fabric_lid lid)
{
    const struct route_graph *graph = &router->graph;
    const struct route_dest *dest = route_dest_of(&router->dests, lid);

    if (!dest)
        return false;
    for (uint32_t hops = 0; at != dest->egress; hops++) {
        uint32_t link = route_link_at(graph, at, lfts->exits[at][lid]);

        if (link == ROUTE_NONE || hops == graph->switch_count)
            return false;
        at = graph->links[link].to;
    }
    return true;
}

static void compare_block(const struct route_router *router, const struct route_lfts *present,
                          uint32_t at, fabric_lid first, uint8_t *changes)
{
    const uint8_t *before = present->exits[at];
    const uint8_t *after = router->lfts.exits[at];

    if (memcmp(before + first, after + first, FABRIC_LFT_BLOCK) == 0)
        return;
    for (fabric_lid lid = first; lid < first + FABRIC_LFT_BLOCK; lid++) {
        if (before[lid] != after[lid] && changes[lid] != MOVED)
            changes[lid] = before[lid] != FABRIC_NO_EXIT && delivers(router, present, at, lid)
                               ? MOVED
                               : REPAIRED;
    }
}

/* An enum change for each LID. */
static uint8_t *find_changes(const struct route_router *router, const struct route_lfts *present)
{
    fabric_lid top = router->job->top;
    uint8_t *changes = cs_alloc(top / FABRIC_LFT_BLOCK + 1, FABRIC_LFT_BLOCK);

    ROUTE_EACH_SWITCH(at, &router->graph) {
        for (fabric_lid first = 0; present->exits[at] != router->lfts.exits[at] && first <= top;
             first += FABRIC_LFT_BLOCK)
            compare_block(router, present, at, first, changes);
    }
    return changes;
}

/* 'has_moved' is scratch space for each switch. */
static uint32_t count_moved(const struct route_sink_tree *before,
                            const struct route_sink_tree *after, bool *has_moved)
{
    uint32_t moved = 0;

    has_moved[before->dest->egress] = false;
    ROUTE_EACH_ROUTED(at, before) {
        has_moved[*at] =
            before->links[*at] != after->links[*at] || has_moved[route_sink_next(before, *at)];
        moved += has_moved[*at] && before->graph->switches[*at].hosts;
    }
    return moved;
}

void route_diff(struct route_router *router, const struct route_lfts *present,
                struct route_tables *plan)
{
    uint8_t *changes = find_changes(router, present);
    bool *has_moved = cs_alloc(router->graph.switch_count, sizeof(*has_moved));
    struct route_sink_tree before = route_sink_create(&router->graph);

    plan->overlap_may_loop = router->overlap_may_loop;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        plan->lids_changed += changes[lid] != UNCHANGED;
        if (changes[lid] != MOVED)
            continue;
        route_sink_read(&before, present, route_dest_of(&router->dests, lid));
        route_sink_read(&router->tree, &router->lfts, before.dest);
        if (before.dest->weight)
            plan->routes_moved += count_moved(&before, &router->tree, has_moved);
        if (!plan->overlap_may_loop && !route_admit_change(&router->cdg, &before, &router->tree))
            plan->overlap_may_loop = true;
    }
    plan->overlap_may_loop &= plan->lids_changed > 0;
    route_sink_free(&before);
    free(has_moved);
    free(changes);
}
