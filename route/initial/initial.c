#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/core/channel_order.h"
#include "route/core/grow.h"
#include "route/core/improve.h"
#include "route/core/parallel.h"
#include "route/core/spanning_tree.h"
#include "route/repair/repair.h"

#include <stdlib.h>

/* ---- Negotiated routes, for any topology ---- */

/* Routes first take the cheapest paths, whatever their dependencies. Then the channels are ordered
 * to suit most of that traffic, backward dependencies get a penalty, and the routes are laid again.
 * As the penalty rises, routes and order adapt to each other, until few dependencies lead back. */

enum {
    ROUNDS = 12,
    SIFTING_ROUNDS = 4,
    LINKS_PRICED_IN_A_ROUND = 1000000,
};

#define FIRST_TOLL 0.3F
#define TOLL_GROWTH 1.5F
#define MEMORY 0.3F /* the part of the tally that outlasts a round */
#define NEGLIGIBLE_SHARE 0.002

struct negotiator {
    struct route_router *router;
    struct route_grower *growers[CS_MOST_WORKERS];
    struct route_tally tally;
    struct route_prices prices;
    float toll;
    uint32_t stride; /* each round routes one in so many targets */
};

/* A large fabric learns from a sample, which still has a target on every other switch. */
static uint32_t choose_stride(const struct route_router *router)
{
    uint32_t sample = CS_MAX(LINKS_PRICED_IN_A_ROUND / (router->graph.link_count + 1),
                             router->graph.switch_count / 2 + 1);

    return router->targets.count / (sample + 1) + 1;
}

static void route_anew(void *context, unsigned worker, struct route_column *column,
                       const int64_t *loads)
{
    struct negotiator *negotiator = context;
    struct route_prices prices = negotiator->prices;

    prices.loads = loads;
    route_grow_freely(negotiator->growers[worker], column, &prices, negotiator->toll);
}

static bool add_to_tally(void *context, const struct route_column *column)
{
    route_tally_add(&((struct negotiator *)context)->tally, column);
    return true;
}

static void route_sample(struct negotiator *negotiator, unsigned round)
{
    struct route_chore chore = {route_anew, add_to_tally, negotiator};

    negotiator->prices = route_prices_now(negotiator->router, ROUTE_KNEE_TO_LOWER_PEAK);
    route_crew_run(negotiator->router, &chore, round % negotiator->stride, negotiator->stride);
}

/* The LFTs must be empty, and their usage known. They still need route_mend() afterwards. */
static void negotiate(struct route_router *router)
{
    struct negotiator negotiator = {router, .tally = route_tally_create(&router->graph),
                                    .stride = choose_stride(router)};
    unsigned workers = route_crew_size(router);
    double backward = 1;

    for (unsigned worker = 0; worker < workers; worker++)
        negotiator.growers[worker] = route_grower_create(router);
    route_span_backbone(router);
    for (unsigned round = 0; round < ROUNDS && !route_is_cancelled(router->job); round++) {
        if (round >= 2 && backward <= NEGLIGIBLE_SHARE)
            break;
        route_tally_fade(&negotiator.tally, MEMORY);
        route_sample(&negotiator, round);
        backward = route_sift(&router->turns, &negotiator.tally, SIFTING_ROUNDS);
        negotiator.toll = round ? negotiator.toll * TOLL_GROWTH : FIRST_TOLL;
    }
    /* Those that were routed while the toll was low must follow the order as it is now. */
    for (unsigned round = 0; round < negotiator.stride; round++)
        route_sample(&negotiator, round);
    for (unsigned worker = 0; worker < workers; worker++)
        route_grower_free(negotiator.growers[worker]);
    route_tally_free(&negotiator.tally);
}

/* ---- Local search ---- */

/* Polishing ends when a pass gains less than this for each pair of hosts, or at these limits. */
#define LEAST_PASS_GAIN 0.002F
#define LEAST_GAIN 0.01F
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

/* A tree with links to spare is uneven, and yet the deal may be as good as can be. */
static void polish_if_it_helps(struct route_router *router)
{
    double peak = route_peak_load(&router->graph, router->survey.loads);
    double shifts = route_shift_bandwidth(router, &router->rows);
    struct route_rows dealt = route_remember(router);

    polish(router);
    if (route_peak_load(&router->graph, router->survey.loads) >= peak &&
        route_shift_bandwidth(router, &router->rows) < shifts)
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
        negotiate(router);
        route_shifts_free(&router->shifts);
    }
    route_survey_hosts(router);
    route_mend(router, false);
    if (!router->shape.levels)
        polish(router);
    else if (!route_shape_is_even(&router->shape, &router->graph, router->survey.loads))
        polish_if_it_helps(router);
}
