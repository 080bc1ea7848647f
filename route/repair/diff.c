/* Counts what a plan changes, compared with the LFTs that the switches hold. */
#include "route/repair/repair.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum change {
    UNCHANGED,
    MENDED, /* only entries that got nothing through */
    MOVED,
};

static bool delivers(const struct route_router *router, const struct route_rows *rows, uint32_t at,
                     fabric_lid lid)
{
    const struct route_graph *graph = &router->graph;
    const struct route_target *target = route_target_of(&router->targets, lid);

    if (!target)
        return false;
    for (uint32_t hops = 0; at != target->home; hops++) {
        uint32_t link = route_link_at(graph, at, rows->exits[at][lid]);

        if (link == ROUTE_NONE || hops == graph->switch_count)
            return false;
        at = graph->links[link].to;
    }
    return true;
}

static void compare_block(const struct route_router *router, const struct route_rows *present,
                          uint32_t at, fabric_lid first, uint8_t *changes)
{
    const uint8_t *before = present->exits[at];
    const uint8_t *after = router->rows.exits[at];

    if (memcmp(before + first, after + first, FABRIC_LFT_BLOCK) == 0)
        return;
    for (fabric_lid lid = first; lid < first + FABRIC_LFT_BLOCK; lid++) {
        if (before[lid] != after[lid] && changes[lid] != MOVED)
            changes[lid] = before[lid] != FABRIC_NO_EXIT && delivers(router, present, at, lid)
                               ? MOVED
                               : MENDED;
    }
}

/* An enum change for each LID. */
static uint8_t *find_changes(const struct route_router *router, const struct route_rows *present)
{
    fabric_lid top = router->job->top;
    uint8_t *changes = cs_alloc(top / FABRIC_LFT_BLOCK + 1, FABRIC_LFT_BLOCK);

    ROUTE_EACH_SWITCH(at, &router->graph) {
        for (fabric_lid first = 0; present->exits[at] != router->rows.exits[at] && first <= top;
             first += FABRIC_LFT_BLOCK)
            compare_block(router, present, at, first, changes);
    }
    return changes;
}

/* 'has_moved' is scratch space for each switch. */
static uint32_t count_moved(const struct route_column *before, const struct route_column *after,
                            bool *has_moved)
{
    uint32_t moved = 0;

    has_moved[before->target->home] = false;
    for (const uint32_t *at = before->order + 1; at < before->order + before->routed; at++) {
        has_moved[*at] =
            before->links[*at] != after->links[*at] || has_moved[route_column_next(before, *at)];
        moved += has_moved[*at] && before->graph->switches[*at].hosts;
    }
    return moved;
}

void route_account(struct route_router *router, const struct route_rows *present,
                   struct route_tables *plan)
{
    uint8_t *changes = find_changes(router, present);
    bool *has_moved = cs_alloc(router->graph.switch_count, sizeof(*has_moved));
    struct route_column before = route_column_create(&router->graph);

    plan->overlap_may_loop = router->overlap_may_loop;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        plan->lids_changed += changes[lid] != UNCHANGED;
        if (changes[lid] != MOVED)
            continue;
        route_column_read(&before, present, route_target_of(&router->targets, lid));
        route_column_read(&router->column, &router->rows, before.target);
        if (before.target->weight)
            plan->routes_moved += count_moved(&before, &router->column, has_moved);
        if (!plan->overlap_may_loop &&
            !route_admit_change(&router->turns, &before, &router->column))
            plan->overlap_may_loop = true;
    }
    plan->overlap_may_loop &= plan->lids_changed > 0;
    route_column_free(&before);
    free(has_moved);
    free(changes);
}
