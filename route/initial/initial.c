#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/core/improve.h"
#include "route/core/parallel.h"
#include "route/initial/dmodk.h"
#include "route/initial/negotiate.h"
#include "route/quality/traffic.h"
#include "route/repair/repair.h"

#include <stdlib.h>

/* Polishing ends when a pass gains less than this for each pair of hosts, or at these limits. */
#define LEAST_PASS_GAIN 0.002F
#define LEAST_GAIN 0.01F
#define SHIFT_SAMPLES 32U
#define MOST_PASSES 12U
#define MOST_STEPS 400000000U
#define GAIN_STEPS 1024.0F

struct polisher {
    struct route_router *router;
    struct route_improver improvers[CS_MOST_WORKERS];
    uint64_t gains[CS_MOST_WORKERS]; /* whole numbers, so that their sum does not depend on order */
};

static void improve(void *context, unsigned worker, struct route_column *column,
                    const int64_t *loads)
{
    struct polisher *polisher = context;
    struct route_improver *improver = &polisher->improvers[worker];

    improver->prices.loads = loads;

    float gain = route_improve(improver, column);
    polisher->gains[worker] += (uint64_t)CS_MAX(gain * GAIN_STEPS, 0);
}

static bool admit(void *context, const struct route_column *column)
{
    struct route_router *router = ((struct polisher *)context)->router;

    for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
        if (!route_turns_admit_after(&router->turns, column->links, column->links[*at], 1))
            return false;
    }
    return true;
}

/* Returns the gain for each pair of hosts. */
static float polish_once(struct route_router *router, uint64_t *steps)
{
    struct polisher polisher = {.router = router};
    unsigned workers = route_crew_size(router);
    uint64_t gain = 0;

    for (unsigned worker = 0; worker < workers; worker++) {
        polisher.improvers[worker] = route_improver_create(router, LEAST_GAIN);
        /* A search would change the order of channels under the other workers' hands. */
        if (route_crew_works_in_batches(router)) {
            polisher.improvers[worker].turns = NULL;
            router->turns.effort = 0;
        }
    }
    route_crew_run(router, &(struct route_chore){improve, admit, &polisher}, 0, 1);
    for (unsigned worker = 0; worker < workers; worker++) {
        gain += polisher.gains[worker];
        *steps += polisher.improvers[worker].steps;
        route_improver_free(&polisher.improvers[worker]);
    }
    return (float)gain / GAIN_STEPS / (float)(router->survey.pairs + 1);
}

static void polish(struct route_router *router)
{
    uint64_t steps = 0;
    float gain = 1;

    route_count_shifts(router);
    for (unsigned pass = 0; pass < MOST_PASSES && steps < MOST_STEPS && gain >= LEAST_PASS_GAIN;
         pass++) {
        /* This frees the turns that no route takes any longer. */
        route_resurvey(router);
        route_mend(router, false);
        gain = polish_once(router, &steps);
    }
    route_shifts_free(&router->shifts);
}

static double shift_bandwidth(const struct route_router *router)
{
    return route_bandwidth(&router->graph, &router->targets, &router->rows, ROUTE_SHIFTS,
                           SHIFT_SAMPLES);
}

/* A tree with links to spare is uneven, and yet the deal may be as good as can be. */
static void polish_if_it_helps(struct route_router *router)
{
    double peak = route_peak_load(&router->graph, router->survey.loads);
    double shifts = shift_bandwidth(router);
    struct route_rows dealt = route_remember(router);

    polish(router);
    if (route_peak_load(&router->graph, router->survey.loads) >= peak &&
        shift_bandwidth(router) < shifts)
        route_undo(router, &dealt);
    route_rows_free(&dealt);
}

void route_afresh(struct route_router *router)
{
    if (router->shape.levels) {
        route_deal(router, &router->rows);
    } else {
        route_resurvey(router);

        route_count_shifts(router);
        route_negotiate(router);
        route_shifts_free(&router->shifts);
    }
    route_survey_hosts(router);
    route_mend(router, false);
    if (!router->shape.levels)
        polish(router);
    else if (!route_shape_is_even(&router->shape, &router->graph, router->survey.loads))
        polish_if_it_helps(router);
}
