#include "route/drift.h"

#include "cs/alloc.h"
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
    SHIFT_SAMPLES = 32,
    TARGETS_PER_PIECE = 64,
};

struct drifter {
    struct route_router *router;
    struct route_column before;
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

static double peak_of(const struct route_graph *graph, const int64_t *loads)
{
    double peak = 0;

    for (uint32_t link = 0; link < graph->link_count; link++)
        peak = CS_MAX(peak, (double)loads[link] * graph->links[link].slowness);
    return peak;
}

static bool is_clearly_better(const struct route_router *router, const struct route_rows *dealt)
{
    const struct route_graph *graph = &router->graph;
    double now =
        route_bandwidth(graph, &router->targets, &router->rows, ROUTE_SHIFTS, SHIFT_SAMPLES);

    if (route_bandwidth(graph, &router->targets, dealt, ROUTE_SHIFTS, SHIFT_SAMPLES) <=
        BETTER_SHIFTS * now)
        return false;

    struct route_survey survey = route_survey(router->job, graph, &router->targets, dealt);
    bool is_no_busier = peak_of(graph, survey.loads) <= peak_of(graph, router->survey.loads);
    route_survey_free(&survey);
    return is_no_busier;
}

static bool traffic_differs(const struct route_column *a, const struct route_column *b)
{
    ROUTE_EACH_SWITCH(at, a->graph) {
        if (a->flows[at] && route_column_delivers(b, at) && a->links[at] != b->links[at])
            return true;
    }
    return false;
}

/* Single moves cannot sort hosts that came up in any order back into the pattern that keeps shift
 * traffic apart. Returns whether any LID moved. */
static bool drift_towards_deal(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_rows dealt = route_rows_empty(&router->graph, router->job->top);
    struct route_grower *grower = route_grower_create(router);
    struct route_prices prices = route_prices_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    uint32_t moves_at_first = drifter->moves_left;

    route_deal(router, &dealt);

    bool is_better = is_clearly_better(router, &dealt);
    for (uint32_t i = 0; is_better && i < router->targets.count && may_go_on(drifter); i++) {
        if (!router->targets.all[i].weight)
            continue;
        begin_move(drifter, i);
        route_column_read(&router->column, &dealt, &router->targets.all[i]);
        if (traffic_differs(&drifter->before, &router->column))
            route_grow(grower, &prices);
        end_move(drifter, route_column_is_whole(&router->column) &&
                              traffic_differs(&drifter->before, &router->column));
    }
    route_grower_free(grower);
    route_rows_free(&dealt);
    return drifter->moves_left < moves_at_first;
}

struct prospect {
    uint32_t index;
    float gain;
};

struct prospector {
    struct route_router *router;
    struct prospect *prospects; /* for each target */
    struct route_improver improvers[CS_MOST_WORKERS];
    struct route_column columns[CS_MOST_WORKERS];
    int64_t *loads[CS_MOST_WORKERS];
};

static void prospect_piece(void *context, unsigned worker, uint32_t piece)
{
    struct prospector *prospector = context;
    struct route_router *router = prospector->router;
    struct route_column *column = &prospector->columns[worker];
    uint32_t end = CS_MIN((piece + 1) * TARGETS_PER_PIECE, router->targets.count);

    for (uint32_t i = piece * TARGETS_PER_PIECE; i < end && !route_is_cancelled(router->job); i++) {
        if (!router->targets.all[i].weight)
            continue;
        route_column_read(column, &router->rows, &router->targets.all[i]);
        route_column_count(column, prospector->loads[worker], -1);
        route_shifts_count(&router->shifts, column, -1);
        prospector->prospects[i] =
            (struct prospect){i, route_improve(&prospector->improvers[worker], column)};
        route_column_read(column, &router->rows, &router->targets.all[i]);
        route_column_count(column, prospector->loads[worker], 1);
        route_shifts_count(&router->shifts, column, 1);
    }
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
    const struct route_graph *graph = &router->graph;
    uint32_t count = router->targets.count;
    struct prospector prospector = {.router = router,
                                    .prospects = cs_alloc(count, sizeof(struct prospect))};
    /* Only small fabrics count shifts, and workers could not share the counts. */
    unsigned workers =
        router->shifts.flows ? 1 : route_workers(router->job, (uint64_t)count * graph->link_count);

    for (unsigned worker = 0; worker < workers; worker++) {
        prospector.loads[worker] =
            cs_copy(router->survey.loads, graph->link_count, sizeof(int64_t));
        prospector.columns[worker] = route_column_create(graph);
        prospector.improvers[worker] = route_improver_create(router, LEAST_GAIN);
        prospector.improvers[worker].prices.loads = prospector.loads[worker];
        prospector.improvers[worker].turns = NULL;
    }
    cs_parallel(workers, count / TARGETS_PER_PIECE + 1, prospect_piece, &prospector);
    for (unsigned worker = 0; worker < workers; worker++) {
        route_improver_free(&prospector.improvers[worker]);
        route_column_free(&prospector.columns[worker]);
        free(prospector.loads[worker]);
    }
    qsort(prospector.prospects, count, sizeof(struct prospect), best_first);
    return prospector.prospects;
}

/* The LIDs that a fault pushed aside gain the most, so they are the ones that get their old links.
 */
static void drift_by_gain(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    float least = LEAST_LID_GAIN * (float)router->targets.computer_count;

    router->shifts = route_shifts_create(&router->graph, &router->targets, &router->rows);

    struct prospect *prospects = list_prospects(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);
    for (uint32_t i = 0;
         i < router->targets.count && prospects[i].gain > least && may_go_on(drifter); i++) {
        begin_move(drifter, prospects[i].index);
        end_move(drifter, route_improve(&improver, &router->column) > least);
    }
    route_improver_free(&improver);
    free(prospects);
    route_shifts_free(&router->shifts);
}

void route_drift(struct route_router *router)
{
    struct drifter drifter = {
        .router = router,
        .before = route_column_create(&router->graph),
        .moves_left = router->job->drift_limit ? router->job->drift_limit : UINT32_MAX,
    };

    if (!router->shape.levels || !drift_towards_deal(&drifter))
        drift_by_gain(&drifter);
    route_column_free(&drifter.before);
}
