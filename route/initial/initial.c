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
    SIFTING_ROUNDS = 4,
    TIE_BREAK_ROUNDS = 2, /* the first does not know the loads yet */
    LINKS_VISITED_PER_ROUND = 1000000,
    LINKS_VISITED_FURTHER = 80000, /* in one round of all further openings */
};

#define PENALTY_GROWTH 1.5F
#define DECAY 0.3F /* the share of the weights that outlasts a round */
#define NEGLIGIBLE_SHARE 0.002
#define KNEE_ABOVE_MEAN 0.4F /* as a share of the way to the peak load */
#define STEEPNESS_PER_PENALTY 0.5F
#define TIE_BREAK 0.1F /* the weight of loads beside hops, in dimension order */

/* How a negotiation begins. */
struct opening {
    bool orders_by_dimension; /* if the fabric has dimensions */
    float turn_back;          /* the penalty for a turn to a lower one */
    unsigned rounds;          /* with none, the routes just follow the dimensions */
    float penalties[2];       /* in the first two rounds */
    bool presses_peak;        /* on one lane too */
};

static const struct opening IN_DIMENSION_ORDER = {.orders_by_dimension = true};
/* Missing links can force turns that dimension order forbids. Without negotiation, few of those
 * fit. */
static const struct opening NEAR_DIMENSION_ORDER = {true, 30, 6, {10, 10}, false};
static const struct opening FROM_DIMENSION_ORDER = {true, 0, 12, {10, 1}, false};
static const struct opening FROM_NO_ORDER = {false, 0, 12, {0, 0.3F}, false};
static const struct opening FROM_NO_ORDER_GENTLY = {false, 0, 16, {0, 0.1F}, false};
static const struct opening FURTHER_OPENINGS[] = {
    {false, 0, 12, {0, 0.3F}, true},
    {false, 0, 16, {0, 0.1F}, true},
    {false, 0, 12, {0, 0.5F}, true},
};

struct negotiator {
    struct route_router *router;
    struct route_layer *layers[CS_MOST_WORKERS];
    struct route_dep_weights weights;
    struct route_costs costs;
    struct route_terms terms;
    bool presses_peak;
    bool leaves_gaps; /* some computers have no route in dimension order */
    uint32_t stride;  /* each round routes one in so many destinations */
};

/* A measure of the work, which built-in nodes must not change. */
static uint32_t count_dests(const struct route_router *router)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < router->dests.count; i++)
        count += !router->dests.all[i].is_built_in;
    return count;
}

/* A large fabric negotiates on a sample of destinations, at least one for every two switches. */
static uint32_t choose_stride(const struct route_router *router)
{
    uint32_t sample = CS_MAX(LINKS_VISITED_PER_ROUND / (router->graph.link_count + 1),
                             router->graph.switch_count / 2 + 1);

    return count_dests(router) / (sample + 1) + 1;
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

/* On one lane the order decides the peak load, and the penalty grows far. Loads must keep up. */
static struct route_costs costs_of_round(const struct negotiator *negotiator)
{
    if (negotiator->presses_peak)
        return route_costs_now(negotiator->router, ROUTE_KNEE_TO_LOWER_PEAK);

    struct route_costs costs = route_costs_now(negotiator->router, ROUTE_KNEE_TO_HOLD_PEAK);
    costs.knee = 1 + KNEE_ABOVE_MEAN * (costs.knee - 1);
    costs.steepness += STEEPNESS_PER_PENALTY * negotiator->terms.penalty;
    return costs;
}

static void route_sample(struct negotiator *negotiator, unsigned round)
{
    struct route_task task = {route_anew, add_weights, negotiator};

    negotiator->costs = costs_of_round(negotiator);
    route_task_run(negotiator->router, &task, round % negotiator->stride, negotiator->stride);
}

/* Shift counts are dear. With several lanes, or an order that starts from the dimensions, only the
 * last routes need them. Any other order turns out worse without them. */
static void negotiate(struct negotiator *negotiator, const struct opening *opening)
{
    struct route_router *router = negotiator->router;
    struct route_terms *terms = &negotiator->terms;
    double backward = 1;

    route_find_escape_tree(router);
    negotiator->weights = route_weights_create(&router->graph);
    terms->is_rough =
        opening->orders_by_dimension || (router->graph.lanes > 1 && route_shifts_fit(router));
    terms->penalty = opening->penalties[0];
    negotiator->presses_peak = opening->presses_peak || router->graph.lanes > 1;
    if (!terms->is_rough)
        route_count_shifts(router);
    for (unsigned round = 0; round < opening->rounds && !route_is_cancelled(router->job); round++) {
        if (round >= 2 && backward <= NEGLIGIBLE_SHARE)
            break;
        route_weights_decay(&negotiator->weights, DECAY);
        route_sample(negotiator, round);
        backward = route_order_channels(&router->cdg, &negotiator->weights, SIFTING_ROUNDS);
        terms->penalty = round ? terms->penalty * PENALTY_GROWTH : opening->penalties[1];
    }
    if (terms->is_rough)
        route_count_shifts(router);
    terms->is_rough = false;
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

static bool note_gaps(void *context, const struct route_sink_tree *tree)
{
    const struct route_switch *switches = tree->graph->switches;
    struct negotiator *negotiator = context;

    ROUTE_EACH_SWITCH(at, tree->graph) {
        negotiator->leaves_gaps |= switches[at].hosts && !route_sink_delivers(tree, at) &&
                                   switches[at].component == switches[tree->dest->egress].component;
    }
    return true;
}

/* Negotiation never finds so good an order on a large torus. A detour would cut others off from
 * their paths, so loads only break ties. */
static void follow_dimensions(struct negotiator *negotiator)
{
    struct route_task task = {route_anew, note_gaps, negotiator};

    negotiator->terms = route_in_dimension_order(negotiator->terms.dimensions);
    for (unsigned round = 0; round < TIE_BREAK_ROUNDS; round++) {
        negotiator->costs = route_costs_now(negotiator->router, ROUTE_KNEE_TO_HOLD_PEAK);
        negotiator->costs.scale *= TIE_BREAK;
        negotiator->costs.knee = INFINITY;
        route_task_run(negotiator->router, &task, 0, 1);
    }
}

/* How the routes were laid. */
struct layout {
    enum route_grid_kind grid;
    bool follows_dimensions;
    bool leaves_gaps;
};

/* The LFTs must be empty. They still need route_complete() afterwards. */
static struct layout lay_routes(struct route_router *router, const struct opening *opening)
{
    struct negotiator negotiator = {router, .stride = choose_stride(router)};
    unsigned workers = route_task_workers(router);
    struct route_grid grid = {ROUTE_NO_GRID, NULL};

    route_update_usage(router);
    /* Dimension order would leave a port's LIDs too few paths to differ in. */
    if (opening->orders_by_dimension && !has_further_lids(&router->dests))
        grid = route_order_by_dimension(router);
    if (opening->orders_by_dimension && grid.kind == ROUTE_NO_GRID)
        opening = &FROM_NO_ORDER;
    /* Further lanes leave room for turns that spread the traffic of a missing link. */
    if (!opening->rounds && grid.kind == ROUTE_DAMAGED_GRID && router->graph.lanes > 1)
        opening = &NEAR_DIMENSION_ORDER;
    negotiator.terms.dimensions = grid.dimensions;
    negotiator.terms.turn_back = opening->turn_back;
    for (unsigned worker = 0; worker < workers; worker++)
        negotiator.layers[worker] = route_layer_create(router);
    if (opening->rounds)
        negotiate(&negotiator, opening);
    else
        follow_dimensions(&negotiator);
    for (unsigned worker = 0; worker < workers; worker++)
        route_layer_free(negotiator.layers[worker]);
    free(grid.dimensions);
    return (struct layout){grid.kind, !opening->rounds, negotiator.leaves_gaps};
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

static void free_unused_deps(struct route_router *router)
{
    route_update_usage(router);
    route_repair(router, false);
}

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

void route_search_locally(struct route_router *router)
{
    uint64_t steps = 0;
    bool goes_on = true;

    route_count_shifts(router);
    for (unsigned pass = 0; pass < MOST_PASSES && steps < MOST_STEPS && goes_on; pass++) {
        free_unused_deps(router);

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

/* ---- Relief of the busiest links ---- */

/* Local search with costs so steep that only a route over one of the busiest links can gain enough
 * to move. */
#define RELIEF_KNEE 0.95F
#define RELIEF_STEEPNESS 10000.0F
#define LEAST_RELIEF 100.0F

static void relieve_once(struct route_router *router)
{
    struct route_improver improver = route_improver_create(router, LEAST_RELIEF);

    improver.costs = route_costs_now(router, RELIEF_KNEE);
    improver.costs.steepness = RELIEF_STEEPNESS;
    for (uint32_t i = 0; i < router->dests.count && !route_is_cancelled(router->job); i++) {
        if (!router->dests.all[i].weight)
            continue;
        route_open(router, &router->dests.all[i]);
        route_improve(&improver, &router->tree);
        route_close(router);
    }
    route_improver_free(&improver);
}

static void relieve_peak(struct route_router *router)
{
    bool goes_on = true;

    for (unsigned pass = 0; pass < MOST_PASSES && goes_on; pass++) {
        double before = route_peak_load(&router->graph, router->usage.loads);
        struct route_lfts last = route_checkpoint(router);

        relieve_once(router);
        goes_on = route_peak_load(&router->graph, router->usage.loads) < LOWER_PEAK * before;
        if (goes_on)
            free_unused_deps(router);
        else
            route_roll_back(router, &last);
        route_lfts_free(&last);
    }
}

/* ---- From scratch ---- */

static void empty_lfts(struct route_router *router)
{
    route_lfts_free(&router->lfts);
    router->lfts = route_lfts_none(router->graph.switch_count);
    for (uint32_t at = 0; at < router->graph.switch_count && !route_is_cancelled(router->job); at++)
        route_lfts_put(&router->lfts, at, NULL, router->job->top);
}

void route_complete(struct route_router *router)
{
    route_update_host_usage(router);
    route_repair(router, false);
}

/* The peak is so near the mean load that no other opening is likely to do better. */
static bool is_well_balanced(const struct route_router *router)
{
    double peak = route_peak_load(&router->graph, router->usage.loads);
    double times_the_mean = peak * route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK).scale;

    return times_the_mean <= (router->graph.lanes > 1 ? 1.5 : 2);
}

/* With the loads raised by 'handicap', the peak must fall by a larger share than shift bandwidth
 * does. */
static bool is_better(const struct route_router *router, double handicap, double peak,
                      double shifts)
{
    double now = handicap * route_peak_load(&router->graph, router->usage.loads);

    return now <= peak && now * shifts < peak * route_shift_bandwidth(router, &router->lfts);
}

/* Dimension order suits a grid whose switches all send alike. This holds while a fifth have no
 * computers. */
static bool is_evenly_populated(const struct route_graph *graph)
{
    uint64_t sum = 0, squares = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        sum += graph->switches[at].hosts;
        squares += (uint64_t)graph->switches[at].hosts * graph->switches[at].hosts;
    }
    return 4 * squares * graph->switch_count <= 5 * sum * sum;
}

/* A turn against dimension order can close a cycle with a ring that a later cut makes a line, and
 * working routes must then give way. So on one lane, such turns serve only to lower the peak. */
static void refine(struct route_router *router, struct layout layout)
{
    route_complete(router);
    if (!layout.follows_dimensions || router->graph.lanes > 1 ||
        !is_evenly_populated(&router->graph))
        route_search_locally(router);
    if (router->graph.lanes == 1)
        relieve_peak(router);
}

/* Routes again from scratch, and goes back to the present routes unless the new are better. Once
 * they are, the handicap is 1. */
static void try_opening(struct route_router *router, const struct opening *opening,
                        double *handicap)
{
    double peak = route_peak_load(&router->graph, router->usage.loads);
    double shifts = route_shift_bandwidth(router, &router->lfts);
    uint32_t root = router->escape.root;
    struct route_lfts best = route_checkpoint(router);

    empty_lfts(router);
    if (!route_is_cancelled(router->job)) {
        route_cdg_free(&router->cdg);
        router->cdg = route_cdg_create(&router->graph);
        router->escape.root = ROUTE_NONE;
        refine(router, lay_routes(router, opening));
    }
    if (route_is_cancelled(router->job) || !is_better(router, *handicap, peak, shifts)) {
        router->escape.root = root;
        route_roll_back(router, &best);
    } else {
        *handicap = 1;
    }
    route_lfts_free(&best);
}

/* On one lane, chance decides a fifth of a very small fabric's peak load. */
static size_t count_further_openings(const struct route_router *router)
{
    uint64_t work = (uint64_t)count_dests(router) * router->graph.link_count + 1;

    if (router->graph.lanes > 1 || route_is_cancelled(router->job))
        return 0;
    return CS_MIN(LINKS_VISITED_FURTHER / work, CS_COUNT(FURTHER_OPENINGS));
}

/* Routes in dimension order change little with the next fault, and negotiated ones completely. So
 * those must be this much better to replace them. */
#define HANDICAP 1.25
#define HANDICAP_WITH_GAPS 1.05
/* Filling the gaps may raise the peak load this much before a negotiation is worth its time. */
#define BEARABLE_RISE 1.4
#define BEARABLE_RISE_IF_SMALL 1.1

static double handicap_against(struct layout layout)
{
    if (!layout.follows_dimensions)
        return 1;
    return layout.leaves_gaps ? HANDICAP_WITH_GAPS : HANDICAP;
}

static void route_any_shape(struct route_router *router)
{
    struct layout layout = lay_routes(router, &IN_DIMENSION_ORDER);
    bool is_grid = layout.grid != ROUTE_NO_GRID, is_small = choose_stride(router) == 1;
    double bearable = route_peak_load(&router->graph, router->usage.loads) *
                      (is_small ? BEARABLE_RISE_IF_SMALL : BEARABLE_RISE);
    double handicap = handicap_against(layout);

    refine(router, layout);
    if (layout.grid == ROUTE_WHOLE_GRID)
        return;

    bool stands = layout.follows_dimensions &&
                  route_peak_load(&router->graph, router->usage.loads) <= bearable;
    if (layout.follows_dimensions && !stands)
        try_opening(router, &NEAR_DIMENSION_ORDER, &handicap);
    /* Where a negotiation ends is partly chance, and a small fabric has time for more. */
    if (!is_small)
        return;
    if (!stands && is_grid && !is_well_balanced(router))
        try_opening(router, &FROM_DIMENSION_ORDER, &handicap);
    if (!stands && !is_well_balanced(router))
        try_opening(router, is_grid ? &FROM_NO_ORDER : &FROM_NO_ORDER_GENTLY, &handicap);
    for (size_t i = 0; i < count_further_openings(router); i++)
        try_opening(router, &FURTHER_OPENINGS[i], &handicap);
}

void route_initial(struct route_router *router)
{
    empty_lfts(router);
    if (route_is_cancelled(router->job))
        return;
    if (router->shape.levels)
        route_initial_tree(router);
    else
        route_any_shape(router);
}
