#include "route/repair/repair.h"

#include "route/core/channel_order.h"
#include "route/core/grow.h"
#include "route/core/spanning_tree.h"

enum {
    SIFTING_ROUNDS = 8,
    /* Steps of searching for rings: a repair is in a hurry. */
    EFFORT = 20000000,
};

static struct route_tally tally_all(struct route_router *router)
{
    struct route_tally tally = route_tally_create(&router->graph);

    for (uint32_t i = 0; i < router->targets.count && !route_is_cancelled(router->job); i++) {
        route_column_read(&router->column, &router->rows, &router->targets.all[i]);
        route_tally_add(&tally, &router->column);
    }
    return tally;
}

/* There must be a backbone. If it does not fit beside all routes, then those that no traffic
 * between hosts takes give way, and failing that, the least used. Returns whether all turns were
 * admitted. */
static bool admit_present_turns(struct route_router *router)
{
    if (route_turns_adopt(&router->turns, &router->survey.turns) && route_span_backbone(router))
        return true;

    struct route_tally tally = tally_all(router);
    if (!route_turns_adopt(&router->turns, &tally.busy) || !route_span_backbone(router)) {
        route_turns_clear(&router->turns);
        route_span_backbone(router);
    }
    route_sift(&router->turns, &tally, SIFTING_ROUNDS);
    route_admit_heaviest(&router->turns, &tally);
    route_tally_free(&tally);
    return false;
}

static bool passes_through(const struct route_column *column, uint32_t from, uint32_t through)
{
    while (from != through && column->links[from] != ROUTE_NONE)
        from = route_column_next(column, from);
    return from == through;
}

bool route_admit_change(struct route_turns *turns, const struct route_column *before,
                        const struct route_column *after)
{
    for (const uint32_t *from = before->order + 1; from < before->order + before->routed; from++) {
        uint32_t at = route_column_next(before, *from);

        if (!route_turns_admit_after(turns, before->links, before->links[*from], 1))
            return false;
        /* An entry changes only after all those on its new route have. */
        if (route_column_delivers(after, at) && !passes_through(after, at, *from) &&
            !route_turns_admit_after(turns, after->links, before->links[*from],
                                     route_column_lanes(before, *from)))
            return false;
    }
    return true;
}

static void drop_everywhere(struct route_router *router, fabric_lid lid)
{
    ROUTE_EACH_SWITCH(at, &router->graph)
        route_rows_set(&router->rows, at, lid, FABRIC_NO_EXIT);
}

static bool is_admitted(const struct route_router *router, const struct route_column *column)
{
    for (uint32_t i = 1; i < column->routed; i++) {
        uint32_t link = column->links[column->order[i]];

        if (route_turns_judge_after(&router->turns, column->links, link) != ROUTE_TURN_ADMITTED)
            return false;
    }
    return true;
}

static void mend_target(struct route_router *router, struct route_grower *grower,
                        const struct route_prices *prices, uint32_t index, bool is_trusted)
{
    const struct route_target *target = &router->targets.all[index];

    route_open(router, target);
    if (!target->departed) {
        if (!is_trusted)
            route_prune(grower);
        route_grow(grower, prices);
        route_close(router);
    } else if (router->survey.is_flawed[index] || !is_admitted(router, &router->column)) {
        drop_everywhere(router, target->lid);
    }
}

void route_mend(struct route_router *router, bool in_force)
{
    router->turns.effort = EFFORT;

    bool kept_all_turns = admit_present_turns(router);
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_HOLD_PEAK);

    router->turns.effort = EFFORT;

    route_span_reserve_trees(router, in_force);
    /* Until it is mended, a broken route still takes packets as far as the break. */
    if (in_force &&
        !(kept_all_turns && route_turns_admit_set(&router->turns, &router->survey.dead_ends)))
        router->overlap_may_loop = true;

    struct route_grower *grower = route_grower_create(router);
    for (uint32_t i = 0; i < router->targets.count && !route_is_cancelled(router->job); i++) {
        if (router->survey.is_flawed[i] || !kept_all_turns)
            mend_target(router, grower, &prices, i, kept_all_turns && in_force);
    }
    route_grower_free(grower);
    for (fabric_lid lid = 1; in_force && lid <= router->job->top; lid++) {
        if (router->targets.by_lid[lid] == ROUTE_NONE)
            drop_everywhere(router, lid);
    }
    router->turns.effort = EFFORT;
}

void route_survey_hosts(struct route_router *router)
{
    struct route_targets *targets = &router->targets;

    for (uint32_t i = 0; i < targets->count; i++)
        targets->by_lid[targets->all[i].lid] = targets->all[i].weight ? i : ROUTE_NONE;
    route_resurvey(router);
    for (uint32_t i = 0; i < targets->count; i++) {
        targets->by_lid[targets->all[i].lid] = i;
        router->survey.is_flawed[i] |= !targets->all[i].weight;
    }
}

void route_restore(struct route_router *router, const struct route_rows *from, bool only_used)
{
    struct route_column *column = &router->column;

    for (uint32_t i = 0; i < router->targets.count && !route_is_cancelled(router->job); i++) {
        const struct route_target *target = &router->targets.all[i];

        if (only_used && !target->weight)
            continue;
        route_column_read(column, from, target);
        for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
            if (!only_used || column->flows[*at])
                route_rows_set(&router->rows, *at, target->lid, from->exits[*at][target->lid]);
        }
    }
}

struct route_rows route_remember(struct route_router *router)
{
    struct route_rows rows = router->rows;

    router->rows = route_rows_share(&rows);
    return rows;
}

void route_undo(struct route_router *router, struct route_rows *rows)
{
    route_rows_free(&router->rows);
    router->rows = *rows;
    *rows = (struct route_rows){0};
    route_resurvey(router);
    route_mend(router, false);
}
