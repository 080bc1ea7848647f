/* Drift on any fabric, by moves that lower the price of the traffic. */
#include "cs/alloc.h"
#include "route/balance/drifter.h"
#include "route/core/improve.h"
#include "route/core/parallel.h"

#include <stdlib.h>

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

void route_drift_by_gain(struct route_drifter *drifter, bool spare_dealt)
{
    struct route_router *router = drifter->router;

    float least = LEAST_LID_GAIN * (float)router->targets.computer_count;

    route_count_shifts(router);

    struct prospect *prospects = list_prospects(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    route_prices_cap(&improver.prices);
    for (uint32_t i = 0;
         i < router->targets.count && prospects[i].gain > least && route_may_move(drifter); i++) {
        if (spare_dealt && route_is_as_dealt(drifter, prospects[i].index))
            continue;
        route_begin_move(drifter, prospects[i].index);
        route_improve(&improver, &router->column);
        route_end_move(drifter, route_price_column(&improver.prices, &router->column) + least <
                                    route_price_column(&improver.prices, &drifter->before));
    }
    route_improver_free(&improver);
    free(prospects);
    route_shifts_free(&router->shifts);
}
