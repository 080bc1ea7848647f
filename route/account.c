#include "route/account.h"

#include "cs/alloc.h"
#include "route/mend.h"

#include <stdlib.h>
#include <string.h>

static bool *find_changed_lids(const struct route_rows *present, const struct route_rows *wanted,
                               fabric_lid top)
{
    uint32_t blocks = top / FABRIC_LFT_BLOCK + 1;
    bool *changed = cs_alloc(blocks, FABRIC_LFT_BLOCK);

    for (uint32_t at = 0; at < wanted->count; at++) {
        const uint8_t *before = present->exits[at];
        const uint8_t *after = wanted->exits[at];

        for (fabric_lid first = 0; before != after && first <= top; first += FABRIC_LFT_BLOCK) {
            if (memcmp(before + first, after + first, FABRIC_LFT_BLOCK) == 0)
                continue;
            for (fabric_lid lid = first; lid < first + FABRIC_LFT_BLOCK; lid++)
                changed[lid] |= before[lid] != after[lid];
        }
    }
    return changed;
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
    bool *changed = find_changed_lids(present, &router->rows, router->job->top);
    bool *has_moved = cs_alloc(router->graph.switch_count, sizeof(*has_moved));
    struct route_column before = route_column_create(&router->graph);

    plan->overlap_may_loop = router->overlap_may_loop;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        uint32_t index = router->targets.by_lid[lid];

        plan->lids_changed += changed[lid];
        if (!changed[lid] || index == ROUTE_NONE || !router->had_routes)
            continue;
        route_column_read(&before, present, &router->targets.all[index]);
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
    free(changed);
}
