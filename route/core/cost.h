/* route/core/cost.h - link costs, and the searches by them: Dijkstra's and local search.
 *
 * Two flows collide where they share a link, unless they go to one host, which could not take both
 * at full rate anyway. So a link costs as much as its load for other destinations, scaled by its
 * slowness. Near the peak load the cost climbs steeply, whatever the destination. */
#ifndef FM_ROUTE_CORE_COST_H
#define FM_ROUTE_CORE_COST_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"
#include "route/core/router.h"

#include <math.h>

#define ROUTE_KNEE_TO_LOWER_PEAK 0.85F
#define ROUTE_KNEE_TO_HOLD_PEAK 1.0F
#define ROUTE_HOP_COST 1.5F
#define ROUTE_SHIFT_COST 3.5F /* of losing all bandwidth in a shift */

/* Costs are for one unit of traffic. A link with the mean load costs 1 more than an empty one. */
struct route_costs {
    const struct route_router *router;
    const int64_t *loads; /* without the sink tree that is being routed */
    float scale;          /* from a load to a cost */
    float knee;           /* the scaled load at which the cost starts to climb */
    float headroom;       /* the load allowed above the knee; more costs infinity */
    float steepness;      /* of that climb */
};

/* From the router's present loads. The knee is at 'knee_share' of the peak load. */
struct route_costs route_costs_now(const struct route_router *router, float knee_share);

/* Forbids loads above the present peak. */
void route_costs_cap(struct route_costs *costs);

/* The cost of sending the traffic of switch 'at' by 'link' and on along the tree, whose flows must
 * not include it. Infinite if the path leads back through 'at'. It may give up at 'limit'. */
float route_cost_of_path(const struct route_costs *costs, const struct route_sink_tree *tree,
                         uint32_t at, uint32_t link, float limit);

/* The two parts of that. */
float route_cost_of_loads(const struct route_costs *costs, const struct route_sink_tree *tree,
                          uint32_t at, uint32_t link, float limit);
float route_cost_of_shifts(const struct route_costs *costs, const struct route_sink_tree *tree,
                           uint32_t at, uint32_t link, float limit);

/* A link that a switch could take. */
struct route_offer {
    uint32_t link;
    float extra; /* is added to the cost of its path */
    float cost;  /* of both: a lower bound, until it is chosen */
};

/* NULL unless one costs less than 'limit'. */
struct route_offer *route_cheapest_offer(const struct route_costs *costs,
                                         const struct route_sink_tree *tree, uint32_t at,
                                         struct route_offer *offers, unsigned count, float limit);

/* Adds to the flows of the switches after 'at' on its route. */
static inline void route_send_on(struct route_sink_tree *tree, uint32_t at, int32_t hosts)
{
    while (hosts && tree->links[at] != ROUTE_NONE) {
        at = route_sink_next(tree, at);
        tree->flows[at] += (uint32_t)hosts;
    }
}

/* For each port of a switch, the cost of sharing it with the destination's other LIDs (LMC) and,
 * where shifts are not counted exactly, with the neighbouring ranks. */
void route_cost_of_sharing(const struct route_costs *costs, const struct route_sink_tree *tree,
                           uint32_t at, float by_port[UINT8_MAX + 1]);

/* The cost of all the tree's traffic. Two trees pay the same for a collision, so a move that lowers
 * this lowers the fabric's total, and local search terminates. */
double route_cost_of_tree(const struct route_costs *costs, const struct route_sink_tree *tree);

/* The cost of adding traffic to a link that carries 'own' to the same destination already. */
static inline float route_cost_of_link(const struct route_costs *costs, uint32_t link, float own,
                                       float added)
{
    float slowness = costs->router->graph.links[link].slowness;
    float scale = costs->scale * slowness;
    float others = (float)costs->loads[link] * scale;
    float after = others + (own + added) * scale - costs->knee;
    float before = after - added * scale;
    float cost = ROUTE_HOP_COST + others;

    if (after <= 0)
        return cost;
    if (after > costs->headroom)
        return INFINITY;
    /* The rise in the square of the load beyond the knee, for each unit added. */
    return cost + costs->steepness * slowness *
                      (before >= 0 ? after + before : after * after / (after - before));
}

/* ---- grow.c: Dijkstra's algorithm ---- */

struct route_grower;

struct route_grower *route_grower_create(struct route_router *router);
void route_grower_free(struct route_grower *grower);

/* Removes the links of the router's open sink tree whose dependencies cannot be admitted. */
void route_prune(struct route_grower *grower);

/* Completes the open sink tree, whose dependencies must all be admitted, by the shortest paths and
 * among those the cheapest. A switch keeps its link unless another is clearly better. It always
 * succeeds: if all of a switch's paths are blocked, working routes give way to the escape tree. */
void route_grow(struct route_grower *grower, const struct route_costs *costs);

/* ---- improve.c: local search ---- */

struct route_improver {
    struct route_costs costs;
    struct route_cdg *cdg; /* gets the new dependencies; if NULL, any unblocked one will do */
    float least_gain;      /* for each unit of traffic moved */
    uint64_t steps;        /* counts the work done */

    /* Scratch space. */
    float *onward; /* for each switch: the least that its route can cost */
    float sharing[UINT8_MAX + 1];
};

struct route_improver route_improver_create(struct route_router *router, float least_gain);
void route_improver_free(struct route_improver *improver);

/* Gives each switch one chance to move. The tree must span its component, and its traffic be out of
 * the loads. It is traced again afterwards. Returns the fall in cost over all its traffic. */
float route_improve(struct route_improver *improver, struct route_sink_tree *tree);

/* Does that for every destination with traffic, and returns each one's gain, to be freed. A dry run
 * keeps no move, and lets no link exceed the peak load. Adds the work done to 'steps'. */
float *route_improve_all(struct route_router *router, float least_gain, bool is_dry_run,
                         uint64_t *steps);

/* channel_order.c: orders the channels so that little traffic takes backward dependencies. That is
 * the weighted feedback arc set problem, here solved roughly by sifting. */

/* The traffic on each dependency. */
struct route_dep_weights {
    const struct route_graph *graph;
    float *of_dep;             /* for each channel, one for each link of the next switch */
    struct route_dep_set busy; /* those that routes between hosts take */
};

struct route_dep_weights route_weights_create(const struct route_graph *graph);
void route_weights_free(struct route_dep_weights *weights);
/* A dependency that only routes to switches take still gets a small weight. */
void route_weights_add(struct route_dep_weights *weights, const struct route_sink_tree *tree);
void route_weights_decay(struct route_dep_weights *weights, float factor);
/* The dependencies with at least this share of the heaviest one's weight. */
struct route_dep_set route_heavy_deps(const struct route_dep_weights *weights, float share);

/* Moves one channel at a time to its best position. Admitted dependencies stay forward. Returns the
 * share of the weight that is left on backward dependencies. */
double route_order_channels(struct route_cdg *cdg, const struct route_dep_weights *weights,
                            unsigned rounds);

/* Admits the dependencies that close no cycle, the heaviest first. */
void route_admit_heaviest(struct route_cdg *cdg, const struct route_dep_weights *weights);

#endif
