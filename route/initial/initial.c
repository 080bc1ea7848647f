#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/initial/lay.h"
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
#define TIE_BREAK 0.1F /* the weight of loads beside hops, in dimension order */

struct negotiator {
    struct route_router *router;
    struct route_layer *layers[CS_MOST_WORKERS];
    struct route_dep_weights weights;
    struct route_costs costs;
    struct route_terms terms;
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
    route_lay(negotiator->layers[worker], tree, &costs, negotiator->terms);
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

/* Shift counts are dear and have no bearing on the order, so only the last routes use them. */
static void negotiate(struct negotiator *negotiator)
{
    struct route_router *router = negotiator->router;
    struct route_terms *terms = &negotiator->terms;
    double backward = 1;

    negotiator->weights = route_weights_create(&router->graph);
    terms->is_rough = route_shifts_fit(router);
    for (unsigned round = 0; round < ROUNDS && !route_is_cancelled(router->job); round++) {
        if (round >= 2 && backward <= NEGLIGIBLE_SHARE)
            break;
        route_weights_decay(&negotiator->weights, DECAY);
        route_sample(negotiator, round);
        backward = route_order_channels(&router->cdg, &negotiator->weights, SIFTING_ROUNDS);
        terms->penalty = round ? terms->penalty * PENALTY_GROWTH : FIRST_PENALTY;
    }
    terms->is_rough = false;
    route_count_shifts(router);
    /* Those that were routed while the penalty was low must follow the order as it is now. */
    for (unsigned round = 0; round < negotiator->stride; round++)
        route_sample(negotiator, round);
    route_shifts_free(&router->shifts);
    route_weights_free(&negotiator->weights);
}

static bool has_further_lids(const struct route_dests *dests)
{
    return dests->count && dests->all[dests->count - 1].offset;
}

/* Negotiation never finds so good an order on a large torus. A detour would cut others off from
 * their paths, so loads only break ties. */
static void follow_dimensions(struct negotiator *negotiator)
{
    negotiator->terms.penalty = ROUTE_PROHIBITIVE;
    negotiator->terms.is_rough = true;
    negotiator->costs = route_costs_now(negotiator->router, ROUTE_KNEE_TO_HOLD_PEAK);
    negotiator->costs.scale *= TIE_BREAK;
    negotiator->costs.knee = INFINITY;
    route_task_run(negotiator->router, &(struct route_task){route_anew, NULL, negotiator}, 0, 1);
}

/* The LFTs must be empty, and their usage known. They still need route_repair() afterwards. */
static void lay_routes(struct route_router *router)
{
    /* Dimension order would leave a port's LIDs too few paths to differ in. */
    uint8_t *dimensions =
        has_further_lids(&router->dests) ? NULL : route_order_by_dimension(router);
    struct negotiator negotiator = {router, .terms.dimensions = dimensions,
                                    .stride = choose_stride(router)};
    unsigned workers = route_task_workers(router);

    for (unsigned worker = 0; worker < workers; worker++)
        negotiator.layers[worker] = route_layer_create(router);
    route_find_escape_tree(router);
    if (dimensions)
        follow_dimensions(&negotiator);
    else
        negotiate(&negotiator);
    for (unsigned worker = 0; worker < workers; worker++)
        route_layer_free(negotiator.layers[worker]);
    free(dimensions);
}

/* ---- Local search ---- */

/* The search ends when a pass gains less than this for each pair of hosts, or at these limits. */
#define LEAST_PASS_GAIN 0.002F
#define LEAST_GAIN 0.01F
#define MOST_PASSES 12U
#define MOST_STEPS 400000000U
#define GAIN_STEPS 1024.0F
/* After so many steps, a pass must lower the peak load to this share to earn another. */
#define CHEAP_STEPS 80000000U
#define LOWER_PEAK 0.98

/* Returns the gain for each pair of hosts. */
static float search_once(struct route_router *router, uint64_t *steps)
{
    float *gains = route_improve_all(router, LEAST_GAIN, false, steps);
    uint64_t sum = 0;

    for (uint32_t i = 0; i < router->dests.count; i++)
        sum += (uint64_t)CS_MAX(gains[i] * GAIN_STEPS, 0);
    free(gains);
    return (float)sum / GAIN_STEPS / (float)(router->usage.pairs + 1);
}

static void search_locally(struct route_router *router)
{
    uint64_t steps = 0;
    bool goes_on = true;

    route_count_shifts(router);
    for (unsigned pass = 0; pass < MOST_PASSES && steps < MOST_STEPS && goes_on; pass++) {
        /* This frees the dependencies that no route takes any longer. */
        route_update_usage(router);
        route_repair(router, false);

        double before = route_peak_load(&router->graph, router->usage.loads);
        struct route_lfts last = route_checkpoint(router);
        goes_on = search_once(router, &steps) >= LEAST_PASS_GAIN;

        double after = route_peak_load(&router->graph, router->usage.loads);
        goes_on &= steps < CHEAP_STEPS || after <= LOWER_PEAK * before;
        if (steps >= CHEAP_STEPS && before < LOWER_PEAK * after)
            route_roll_back(router, &last);
        route_lfts_free(&last);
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
        lay_routes(router);
    }
    route_update_host_usage(router);
    route_repair(router, false);
    if (!router->shape.levels)
        search_locally(router);
    else if (!route_shape_is_even(&router->shape, &router->graph, router->usage.loads))
        search_if_it_helps(router);
}
