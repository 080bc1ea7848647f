#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/core/cost.h"
#include "route/repair/repair.h"

#include <stdlib.h>

/* ---- Negotiated routes, for any topology ---- */

/* Routes first take the cheapest paths, whatever their dependencies. Then the channels are ordered
 * to suit most of that traffic, backward dependencies get a penalty, and the routes are laid again.
 * As the penalty rises, routes and order adapt to each other, until few dependencies lead back. */

enum {
    ROUNDS = 12,
    SIFTING_ROUNDS = 4,
    LINKS_VISITED_PER_ROUND = 1000000,
};

#define FIRST_PENALTY 0.3F
#define PENALTY_GROWTH 1.5F
#define DECAY 0.3F /* the share of the weights that outlasts a round */
#define NEGLIGIBLE_SHARE 0.002

struct negotiator {
    struct route_router *router;
    struct route_grower *growers[CS_MOST_WORKERS];
    struct route_dep_weights weights;
    struct route_costs costs;
    float penalty;
    uint32_t stride; /* each round routes one in so many destinations */
};

/* A large fabric negotiates on a sample of destinations, at least one for every two switches. */
static uint32_t choose_stride(const struct route_router *router)
{
    uint32_t sample = CS_MAX(LINKS_VISITED_PER_ROUND / (router->graph.link_count + 1),
                             router->graph.switch_count / 2 + 1);

    return router->dests.count / (sample + 1) + 1;
}

static void route_anew(void *context, unsigned worker, struct route_sink_tree *tree,
                       const int64_t *loads)
{
    struct negotiator *negotiator = context;
    struct route_costs costs = negotiator->costs;

    costs.loads = loads;
    route_grow_unconstrained(negotiator->growers[worker], tree, &costs, negotiator->penalty);
}

static bool add_weights(void *context, const struct route_sink_tree *tree)
{
    route_weights_add(&((struct negotiator *)context)->weights, tree);
    return true;
}

static void route_sample(struct negotiator *negotiator, unsigned round)
{
    struct route_task task = {route_anew, add_weights, negotiator};

    negotiator->costs = route_costs_now(negotiator->router, ROUTE_KNEE_TO_LOWER_PEAK);
    route_task_run(negotiator->router, &task, round % negotiator->stride, negotiator->stride);
}

/* The LFTs must be empty, and their usage known. They still need route_repair() afterwards. */
static void negotiate(struct route_router *router)
{
    struct negotiator negotiator = {router, .weights = route_weights_create(&router->graph),
                                    .stride = choose_stride(router)};
    unsigned workers = route_task_workers(router);
    double backward = 1;

    for (unsigned worker = 0; worker < workers; worker++)
        negotiator.growers[worker] = route_grower_create(router);
    route_find_escape_tree(router);
    for (unsigned round = 0; round < ROUNDS && !route_is_cancelled(router->job); round++) {
        if (round >= 2 && backward <= NEGLIGIBLE_SHARE)
            break;
        route_weights_decay(&negotiator.weights, DECAY);
        route_sample(&negotiator, round);
        backward = route_order_channels(&router->cdg, &negotiator.weights, SIFTING_ROUNDS);
        negotiator.penalty = round ? negotiator.penalty * PENALTY_GROWTH : FIRST_PENALTY;
    }
    /* Those that were routed while the penalty was low must follow the order as it is now. */
    for (unsigned round = 0; round < negotiator.stride; round++)
        route_sample(&negotiator, round);
    for (unsigned worker = 0; worker < workers; worker++)
        route_grower_free(negotiator.growers[worker]);
    route_weights_free(&negotiator.weights);
}

/* ---- Local search ---- */

/* The search ends when a pass gains less than this for each pair of hosts, or at these limits. */
#define LEAST_PASS_GAIN 0.002F
#define LEAST_GAIN 0.01F
#define MOST_PASSES 12U
#define MOST_STEPS 400000000U
#define GAIN_STEPS 1024.0F

static void search_locally(struct route_router *router)
{
    uint64_t steps = 0;
    float gain = 1;

    route_count_shifts(router);
    for (unsigned pass = 0; pass < MOST_PASSES && steps < MOST_STEPS && gain >= LEAST_PASS_GAIN;
         pass++) {
        /* This frees the dependencies that no route takes any longer. */
        route_update_usage(router);
        route_repair(router, false);

        float *gains = route_improve_all(router, LEAST_GAIN, false, &steps);
        uint64_t sum = 0;

        for (uint32_t i = 0; i < router->dests.count; i++)
            sum += (uint64_t)CS_MAX(gains[i] * GAIN_STEPS, 0);
        free(gains);
        gain = (float)sum / GAIN_STEPS / (float)(router->usage.pairs + 1);
    }
    route_shifts_free(&router->shifts);
}

/* A fat tree with spare links has uneven loads, and yet D-mod-k may be the best there is. */
static void search_if_it_helps(struct route_router *router)
{
    double peak = route_peak_load(&router->graph, router->usage.loads);
    double shifts = route_shift_bandwidth(router, &router->lfts);
    struct route_lfts dmodk = route_checkpoint(router);

    search_locally(router);
    if (route_peak_load(&router->graph, router->usage.loads) >= peak &&
        route_shift_bandwidth(router, &router->lfts) < shifts)
        route_roll_back(router, &dmodk);
    route_lfts_free(&dmodk);
}

void route_initial(struct route_router *router)
{
    if (router->shape.levels) {
        route_dmodk(router, &router->lfts);
    } else {
        route_update_usage(router);
        route_count_shifts(router);
        negotiate(router);
        route_shifts_free(&router->shifts);
    }
    route_update_host_usage(router);
    route_repair(router, false);
    if (!router->shape.levels)
        search_locally(router);
    else if (!route_shape_is_even(&router->shape, &router->graph, router->usage.loads))
        search_if_it_helps(router);
}
