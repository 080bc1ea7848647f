/* Counts what a plan changes, compared with the LFTs that the switches hold. */
#include "route/repair/repair.h"

#include "cs/alloc.h"
#include "route/repair/sharp.h"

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

    for (uint32_t at = 0; at < router->graph.switch_count && !route_is_cancelled(router->job);
         at++) {
        for (fabric_lid first = 0; present->exits[at] != router->lfts.exits[at] && first <= top;
             first += FABRIC_LFT_BLOCK)
            compare_block(router, present, at, first, changes);
    }
    return changes;
}

uint32_t route_count_moved(const struct route_sink_tree *before,
                           const struct route_sink_tree *after)
{
    uint32_t *has_moved = before->scratch;
    uint32_t moved = 0;

    has_moved[before->dest->egress] = false;
    ROUTE_EACH_ROUTED(at, before) {
        const struct route_switch *from = &before->graph->switches[*at];

        has_moved[*at] =
            before->links[*at] != after->links[*at] || has_moved[route_sink_next(before, *at)];
        /* SHARP needs that cable, so any other route did not work. */
        has_moved[*at] =
            has_moved[*at] && !route_is_sharp_hop(after->graph, after->dest, after->links[*at]);
        moved += has_moved[*at] && (from->hosts || from->built_ins);
    }
    return moved;
}

static void count_move(struct route_router *router, const struct route_sink_tree *before,
                       struct route_tables *plan)
{
    route_sink_read(&router->tree, &router->lfts, before->dest);
    if (route_is_in_use(before->dest))
        plan->routes_moved += route_count_moved(before, &router->tree);
    if (!plan->overlap_may_loop && !route_admit_change(&router->cdg, before, &router->tree))
        plan->overlap_may_loop = true;
}

uint8_t route_exit_in_force(const struct route_router *router, uint32_t at, fabric_lid lid)
{
    fabric_node_id node = router->graph.switches[at].node;

    if (node == FABRIC_NONE)
        return router->lfts.exits[at][lid];
    return fabric_lft_exit(fabric_node(router->job->fabric, node)->lft, lid);
}

bool route_diff_lid(struct route_router *router, fabric_lid lid, struct route_sink_tree *before,
                    struct route_tables *plan)
{
    const struct route_graph *graph = &router->graph;
    bool has_changed = false, has_moved = false;

    ROUTE_EACH_SWITCH(at, graph) {
        uint8_t exit = route_exit_in_force(router, at, lid);

        has_changed |= exit != router->lfts.exits[at][lid];
        before->links[at] = route_link_at(graph, at, exit);
    }
    before->dest = route_dest_of(&router->dests, lid);
    if (!has_changed || !before->dest)
        return has_changed;
    before->links[before->dest->egress] = ROUTE_NONE;
    route_sink_trace(before);
    ROUTE_EACH_ROUTED(at, before)
        has_moved |= graph->links[before->links[*at]].port != router->lfts.exits[*at][lid];
    if (has_moved)
        count_move(router, before, plan);
    return true;
}

void route_diff(struct route_router *router, const struct route_lfts *present,
                struct route_tables *plan)
{
    uint8_t *changes = find_changes(router, present);
    struct route_sink_tree before = route_sink_create(&router->graph);

    plan->overlap_may_loop = router->overlap_may_loop;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        plan->lids_changed += changes[lid] != UNCHANGED;
        if (changes[lid] != MOVED)
            continue;
        route_sink_read(&before, present, route_dest_of(&router->dests, lid));
        count_move(router, &before, plan);
    }
    plan->overlap_may_loop &= plan->lids_changed > 0;
    route_sink_free(&before);
    free(changes);
}
