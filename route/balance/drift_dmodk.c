/* Drift on a fat tree, towards the routes in closed form. */
#include "route/balance/drifter.h"
#include "route/core/grow.h"
#include "route/quality/traffic.h"

#define BETTER_SHIFTS 1.03

enum {
    NEAR_PERCENT = 10,
    SHIFT_SAMPLES = 32,
};

/* As it is when a link has returned to a whole tree. */
static bool deal_is_near(const struct route_drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_targets *targets = &router->targets;
    uint64_t entries = 0, differing = 0;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        for (uint32_t i = 0; router->graph.switches[at].computers && i < targets->computer_count;
             i++) {
            fabric_lid lid = targets->all[i].lid;

            differing += drifter->dealt.exits[at][lid] != router->rows.exits[at][lid];
            entries++;
        }
    }
    return 100 * differing <= NEAR_PERCENT * entries;
}

bool route_wants_deal(const struct route_drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_graph *graph = &router->graph;

    if (!router->shape.levels)
        return false;

    double dealt =
        route_bandwidth(graph, &router->targets, &drifter->dealt, ROUTE_SHIFTS, SHIFT_SAMPLES);
    double now =
        route_bandwidth(graph, &router->targets, &router->rows, ROUTE_SHIFTS, SHIFT_SAMPLES);
    bool is_clearly_better = dealt > BETTER_SHIFTS * now;
    if (!is_clearly_better && (dealt < now || !deal_is_near(drifter)))
        return false;

    struct route_survey survey =
        route_survey(router->job, graph, &router->targets, &drifter->dealt);
    bool is_no_busier =
        route_peak_load(graph, survey.loads) <= route_peak_load(graph, router->survey.loads);
    bool is_whole = survey.pairs >= router->survey.pairs;
    bool is_final = route_shape_is_even(&router->shape, graph, survey.loads);
    route_survey_free(&survey);
    return is_no_busier && is_whole && (is_clearly_better || is_final);
}

/* Whether 'b' differs anywhere that 'a' carries traffic. */
static bool traffic_differs(const struct route_column *a, const struct route_column *b)
{
    ROUTE_EACH_SWITCH(at, a->graph) {
        if (a->flows[at] && a->links[at] != b->links[at])
            return true;
    }
    return false;
}

bool route_is_as_dealt(struct route_drifter *drifter, uint32_t index)
{
    struct route_router *router = drifter->router;

    route_column_read(&drifter->dealt_column, &drifter->dealt, &router->targets.all[index]);
    route_column_read(&router->column, &router->rows, &router->targets.all[index]);
    return !traffic_differs(&drifter->dealt_column, &router->column);
}

bool route_drift_towards_deal(struct route_drifter *drifter, bool has_backbone)
{
    struct route_router *router = drifter->router;

    struct route_grower *grower = route_grower_create(router);
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    const struct route_column *dealt = &drifter->dealt_column;
    uint32_t moves_at_first = drifter->moves_left;

    for (uint32_t i = 0; i < router->targets.count && route_may_move(drifter); i++) {
        if (!router->targets.all[i].weight || route_is_as_dealt(drifter, i))
            continue;
        route_begin_move(drifter, i);
        route_column_copy(&router->column, dealt);
        route_prune(grower);
        if (has_backbone)
            route_grow(grower, &prices);
        route_end_move(drifter, route_column_is_whole(&router->column) &&
                                    !traffic_differs(dealt, &router->column));
    }

    route_grower_free(grower);

    return drifter->moves_left < moves_at_first;
}

bool route_tree_is_obstructed(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    struct route_turn_set set = route_turn_set_create(graph);
    struct route_turns trial = route_turns_create(graph);

    route_turn_set_merge(&set, &router->turns.admitted);
    for (uint32_t in = 0; in < graph->link_count; in++) {
        uint32_t at = graph->links[in].to;
        bool came_down = route_shape_is_above(&router->shape, route_link_from(graph, in), at);

        ROUTE_EACH_LINK_OF(out, graph, at) {
            uint32_t to = graph->links[out].to;

            if (to != route_link_from(graph, in) &&
                !(came_down && route_shape_is_above(&router->shape, to, at)))
                route_turn_set_add(&set, (struct route_turn){in, out, 0});
        }
    }

    bool fits = route_turns_adopt(&trial, &set);
    route_turns_free(&trial);
    route_turn_set_free(&set);
    return !fits;
}

void route_renew_idle_routes(struct route_drifter *drifter, const struct route_rows *present)
{
    struct route_router *router = drifter->router;
    struct route_column *column = &router->column;

    route_rows_free(&router->rows);
    router->rows = route_rows_share(&drifter->dealt);
    for (uint32_t i = 0; i < router->targets.count && !route_is_cancelled(router->job); i++) {
        if (!router->targets.all[i].weight)
            continue;
        route_column_read(column, present, &router->targets.all[i]);
        for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
            if (column->flows[*at])
                route_rows_set(&router->rows, *at, column->target->lid,
                               present->exits[*at][column->target->lid]);
        }
    }
}
