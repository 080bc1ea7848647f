#include "route/balance/drift.h"

#include "route/balance/drifter.h"
#include "route/initial/dmodk.h"
#include "route/repair/repair.h"

/* Returns whether any LID moved. A step that the next one would take back is not taken. */
static bool take_step(struct route_drifter *drifter)
{
    struct route_router *router = drifter->router;
    uint32_t moves_at_first = drifter->moves_left;

    if (route_wants_deal(drifter)) {
        /* Routes that cannot get there in one move may in two. */
        if (!route_drift_towards_deal(drifter, true))
            route_drift_by_gain(drifter, true);
        return drifter->moves_left < moves_at_first;
    }

    struct route_rows before = route_remember(router);
    route_drift_by_gain(drifter, false);
    if (drifter->moves_left < moves_at_first && route_wants_deal(drifter)) {
        route_undo(router, &before);
        drifter->moves_left = moves_at_first;
    }
    route_rows_free(&before);
    return drifter->moves_left < moves_at_first;
}

/* The hosts' routes move before the backbone is laid again, as it may be what is in their way. */
static void step_past_obstruction(struct route_drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_rows before = route_remember(router);
    uint32_t root = router->backbone.root;

    route_renew_idle_routes(drifter, &before);
    route_survey_hosts(router);

    bool has_moved = route_turns_adopt(&router->turns, &router->survey.turns) &&
                     route_wants_deal(drifter) && route_drift_towards_deal(drifter, false);
    if (router->shape.levels[root])
        router->backbone.root = ROUTE_NONE;
    route_survey_hosts(router);
    route_mend(router, false);
    if (!has_moved && !take_step(drifter)) {
        router->backbone.root = root;
        route_undo(router, &before);
    }
    route_rows_free(&before);
}

void route_drift(struct route_router *router)
{
    struct route_drifter drifter = {
        .router = router,
        .before = route_column_create(&router->graph),
        .dealt_column = route_column_create(&router->graph),
        .moves_left = router->job->drift_limit ? router->job->drift_limit : UINT32_MAX,
    };

    if (router->shape.levels) {
        drifter.dealt = route_rows_empty(&router->graph, router->job->top);
        route_deal(router, &drifter.dealt);
    }

    if (!take_step(&drifter) && router->shape.levels && route_tree_is_obstructed(router))
        step_past_obstruction(&drifter);
    route_rows_free(&drifter.dealt);
    route_column_free(&drifter.dealt_column);
    route_column_free(&drifter.before);
}
