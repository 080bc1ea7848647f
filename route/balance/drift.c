#include "route/balance/drift.h"

#include "cs/alloc.h"
#include "route/core/grow.h"
#include "route/core/improve.h"
#include "route/core/parallel.h"
#include "route/initial/initial.h"

#include "route/repair/repair.h"

#include <stdlib.h>

struct drifter {
    struct route_router *router;
    struct route_column before;
    struct route_rows dealt; /* on a tree: the routes in closed form */
    struct route_column dealt_column;
    uint32_t moves_left;
};

static void begin_move(struct drifter *drifter, uint32_t index)
{
    route_open(drifter->router, &drifter->router->targets.all[index]);
    route_column_copy(&drifter->before, &drifter->router->column);
}

static void end_move(struct drifter *drifter, bool is_wanted)
{
    struct route_router *router = drifter->router;

    if (is_wanted && route_admit_change(&router->turns, &drifter->before, &router->column))
        drifter->moves_left--;
    else
        route_column_copy(&router->column, &drifter->before);
    route_close(router);
}

static bool may_move(const struct drifter *drifter)
{
    return drifter->moves_left && !route_is_cancelled(drifter->router->job);
}

/* ---- Towards D-mod-k, on a fat tree ---- */

#define BETTER_SHIFTS 1.03
#define NEAR_PERCENT 10

/* As it is when a link has returned to a whole tree. */
static bool deal_is_near(const struct drifter *drifter)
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

/* Moving most routes is worth it only for clearly better shifts. */
static bool wants_dmodk(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_graph *graph = &router->graph;

    if (!router->shape.levels)
        return false;

    double dealt = route_shift_bandwidth(router, &drifter->dealt);
    double now = route_shift_bandwidth(router, &router->rows);
    bool is_clearly_better = dealt > BETTER_SHIFTS * now;
    if (!is_clearly_better && (dealt < now || !deal_is_near(drifter)))
        return false;

    struct route_survey survey =
        route_survey(router->job, graph, &router->targets, &drifter->dealt, NULL);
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

/* Leaves the dealt routes in the drifter's column. */
static bool follows_dmodk(struct drifter *drifter, uint32_t index)
{
    struct route_router *router = drifter->router;

    route_column_read(&drifter->dealt_column, &drifter->dealt, &router->targets.all[index]);
    route_column_read(&router->column, &router->rows, &router->targets.all[index]);
    return !traffic_differs(&drifter->dealt_column, &router->column);
}

/* Single moves cannot sort hosts that came up in any order back into the pattern that keeps shift
 * traffic apart. Returns whether any LID moved. */
static bool move_towards_dmodk(struct drifter *drifter, bool has_backbone)
{
    struct route_router *router = drifter->router;
    struct route_grower *grower = route_grower_create(router);
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    const struct route_column *dealt = &drifter->dealt_column;
    uint32_t moves_at_first = drifter->moves_left;

    for (uint32_t i = 0; i < router->targets.count && may_move(drifter); i++) {
        if (!router->targets.all[i].weight || follows_dmodk(drifter, i))
            continue;
        begin_move(drifter, i);
        route_column_copy(&router->column, dealt);
        route_prune(grower);
        if (has_backbone)
            route_grow(grower, &prices);
        end_move(drifter, route_column_is_whole(&router->column) &&
                              !traffic_differs(dealt, &router->column));
    }
    route_grower_free(grower);
    return drifter->moves_left < moves_at_first;
}

/* Whether some way up and then down could not be used beside the admitted turns. */
static bool blocks_up_down(struct route_router *router)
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

/* ---- By gain in cost, on any topology ---- */

#define LEAST_GAIN 0.15F
/* A LID moves only if that gains as much as this for every host that sends to it. */
#define LEAST_LID_GAIN 0.001F

struct prospect {
    uint32_t index;
    float gain;
};

struct prospector {
    const struct route_target *targets;
    struct prospect *prospects; /* for each target */
    struct route_improver improvers[CS_MOST_WORKERS];
};

static void prospect(void *context, unsigned worker, struct route_column *column,
                     const int64_t *loads)
{
    struct prospector *prospector = context;
    uint32_t index = (uint32_t)(column->target - prospector->targets);

    prospector->improvers[worker].prices.loads = loads;
    prospector->prospects[index] =
        (struct prospect){index, route_improve(&prospector->improvers[worker], column)};
}

static bool refuse(void *context, const struct route_column *column)
{
    (void)context;
    (void)column;
    return false;
}

static int best_first(const void *left, const void *right)
{
    const struct prospect *a = left;
    const struct prospect *b = right;

    if (a->gain != b->gain)
        return a->gain > b->gain ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* What each target could gain if it alone moved, the most first. */
static struct prospect *list_prospects(struct route_router *router)
{
    uint32_t count = router->targets.count;
    struct prospector prospector = {router->targets.all,
                                    .prospects = cs_alloc(count, sizeof(struct prospect))};
    unsigned workers = route_crew_size(router);

    for (unsigned worker = 0; worker < workers; worker++) {
        prospector.improvers[worker] = route_improver_create(router, LEAST_GAIN);
        prospector.improvers[worker].turns = NULL;
        route_prices_cap(&prospector.improvers[worker].prices);
    }
    route_crew_run(router, &(struct route_chore){prospect, refuse, &prospector}, 0, 1);
    for (unsigned worker = 0; worker < workers; worker++)
        route_improver_free(&prospector.improvers[worker]);
    qsort(prospector.prospects, count, sizeof(struct prospect), best_first);
    return prospector.prospects;
}

/* The LIDs that a fault pushed aside gain the most, so they are the ones that get their old links.
 */
static void move_by_gain(struct drifter *drifter, bool spare_dealt)
{
    struct route_router *router = drifter->router;
    float least = LEAST_LID_GAIN * (float)router->targets.computer_count;

    route_count_shifts(router);

    struct prospect *prospects = list_prospects(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    route_prices_cap(&improver.prices);
    for (uint32_t i = 0;
         i < router->targets.count && prospects[i].gain > least && may_move(drifter); i++) {
        if (spare_dealt && follows_dmodk(drifter, prospects[i].index))
            continue;
        begin_move(drifter, prospects[i].index);
        route_improve(&improver, &router->column);
        end_move(drifter, route_price_column(&improver.prices, &router->column) + least <
                              route_price_column(&improver.prices, &drifter->before));
    }
    route_improver_free(&improver);
    free(prospects);
    route_shifts_free(&router->shifts);
}

/* ---- One step ---- */

/* Returns whether any LID moved. A step that the next one would take back is not taken. */
static bool take_step(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    uint32_t moves_at_first = drifter->moves_left;

    if (wants_dmodk(drifter)) {
        /* Routes that cannot get there in one move may in two. */
        if (!move_towards_dmodk(drifter, true))
            move_by_gain(drifter, true);
        return drifter->moves_left < moves_at_first;
    }

    struct route_rows before = route_remember(router);
    move_by_gain(drifter, false);
    if (drifter->moves_left < moves_at_first && wants_dmodk(drifter)) {
        route_undo(router, &before);
        drifter->moves_left = moves_at_first;
    }
    route_rows_free(&before);
    return drifter->moves_left < moves_at_first;
}

/* Faults leave the routes to and from switches on detours, whose dependencies can keep hosts off
 * the links that have returned. So all entries that hosts do not use go back to D-mod-k. The hosts'
 * routes move before the escape tree is laid again, as it may be what is in their way. */
static void step_past_obstruction(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_rows before = route_remember(router);
    uint32_t root = router->backbone.root;

    route_rows_free(&router->rows);
    router->rows = route_rows_share(&drifter->dealt);
    route_restore(router, &before, true);
    route_survey_hosts(router);

    bool has_moved = route_turns_adopt(&router->turns, &router->survey.turns) &&
                     wants_dmodk(drifter) && move_towards_dmodk(drifter, false);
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
    struct drifter drifter = {
        .router = router,
        .before = route_column_create(&router->graph),
        .dealt_column = route_column_create(&router->graph),
        .moves_left = router->job->drift_limit ? router->job->drift_limit : UINT32_MAX,
    };

    if (router->shape.levels) {
        drifter.dealt = route_rows_empty(&router->graph, router->job->top);
        route_deal(router, &drifter.dealt);
    }

    if (!take_step(&drifter) && router->shape.levels && blocks_up_down(router))
        step_past_obstruction(&drifter);
    route_rows_free(&drifter.dealt);
    route_column_free(&drifter.dealt_column);
    route_column_free(&drifter.before);
}
