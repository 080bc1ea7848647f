#include "route/drift.h"

#include "cs/alloc.h"
#include "route/crew.h"
#include "route/deal.h"
#include "route/grow.h"
#include "route/improve.h"
#include "route/mend.h"
#include "route/traffic.h"

#include <stdlib.h>

#define LEAST_GAIN 0.15F
/* A LID moves only if that gains as much as this for every host that sends to it. */
#define LEAST_LID_GAIN 0.001F
#define BETTER_SHIFTS 1.03

enum {
    NEAR_PERCENT = 10,
    SHIFT_SAMPLES = 32,
};

struct drifter {
    struct route_router *router;
    struct route_column before;
    struct route_rows dealt; /* on a tree: the routes in closed form */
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

static bool may_go_on(const struct drifter *drifter)
{
    return drifter->moves_left && !route_is_cancelled(drifter->router->job);
}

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
static bool wants_deal(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_graph *graph = &router->graph;

    if (!router->shape.levels)
        return false;

    double dealt =
        route_bandwidth(graph, &router->targets, &drifter->dealt, ROUTE_SHIFTS, SHIFT_SAMPLES);
    double now =
        route_bandwidth(graph, &router->targets, &router->rows, ROUTE_SHIFTS, SHIFT_SAMPLES);
    if (dealt < now || (dealt < BETTER_SHIFTS * now && !deal_is_near(drifter)))
        return false;

    struct route_survey survey =
        route_survey(router->job, graph, &router->targets, &drifter->dealt);
    bool is_no_busier =
        route_peak_load(graph, survey.loads) <= route_peak_load(graph, router->survey.loads);
    bool is_whole = survey.pairs >= router->survey.pairs;
    route_survey_free(&survey);
    return is_no_busier && is_whole;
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

/* Single moves cannot sort hosts that came up in any order back into the pattern that keeps shift
 * traffic apart. Returns whether any LID moved. */
static bool drift_towards_deal(struct drifter *drifter)
{
    struct route_router *router = drifter->router;

    struct route_grower *grower = route_grower_create(router);
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    struct route_column dealt = route_column_create(&router->graph);
    uint32_t moves_at_first = drifter->moves_left;

    for (uint32_t i = 0; i < router->targets.count && may_go_on(drifter); i++) {
        if (!router->targets.all[i].weight)
            continue;
        route_column_read(&dealt, &drifter->dealt, &router->targets.all[i]);
        route_column_read(&router->column, &router->rows, dealt.target);
        if (!traffic_differs(&dealt, &router->column))
            continue;
        begin_move(drifter, i);
        route_column_copy(&router->column, &dealt);
        route_prune(grower);
        route_grow(grower, &prices);
        end_move(drifter, !traffic_differs(&dealt, &router->column));
    }
    route_column_free(&dealt);
    route_grower_free(grower);

    return drifter->moves_left < moves_at_first;
}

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
static void drift_by_gain(struct drifter *drifter)
{
    struct route_router *router = drifter->router;

    float least = LEAST_LID_GAIN * (float)router->targets.computer_count;

    route_count_shifts(router);

    struct prospect *prospects = list_prospects(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    route_prices_cap(&improver.prices);
    for (uint32_t i = 0;
         i < router->targets.count && prospects[i].gain > least && may_go_on(drifter); i++) {
        begin_move(drifter, prospects[i].index);
        route_improve(&improver, &router->column);
        end_move(drifter, route_price_column(&improver.prices, &router->column) + least <
                              route_price_column(&improver.prices, &drifter->before));
    }
    route_improver_free(&improver);
    free(prospects);
    route_shifts_free(&router->shifts);
}

/* A step that the next one would undo, by going towards the deal, is not taken. */
static void drift_for_good(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_rows before = router->rows;
    uint32_t moves_at_first = drifter->moves_left;

    router->rows = route_rows_share(&before);
    drift_by_gain(drifter);
    if (drifter->moves_left == moves_at_first || !wants_deal(drifter)) {
        route_rows_free(&before);
        return;
    }
    route_rows_free(&router->rows);
    router->rows = before;
    route_resurvey(router);
}

void route_drift(struct route_router *router)
{
    struct drifter drifter = {
        .router = router,
        .before = route_column_create(&router->graph),
        .moves_left = router->job->drift_limit ? router->job->drift_limit : UINT32_MAX,
    };

    if (router->shape.levels) {
        drifter.dealt = route_rows_empty(&router->graph, router->job->top);
        route_deal(router, &drifter.dealt);
    }

    if (!wants_deal(&drifter) || !drift_towards_deal(&drifter))
        drift_for_good(&drifter);
    route_rows_free(&drifter.dealt);
    route_column_free(&drifter.before);
}
