/* route/core/grow.h - completes a sink tree by Dijkstra's algorithm, outwards from the switches
 * that have a route, within what the CDG admits. */
#ifndef FM_ROUTE_CORE_GROW_H
#define FM_ROUTE_CORE_GROW_H

#include "route/core/cost.h"

struct route_grower;

struct route_grower *route_grower_create(struct route_router *router);
void route_grower_free(struct route_grower *grower);

/* Removes the links of the router's open sink tree whose dependencies cannot be admitted. */
void route_prune(struct route_grower *grower);

/* Completes the open sink tree, whose dependencies must all be admitted, by the shortest paths and
 * among those the cheapest. A switch keeps its link unless another is clearly better. It always
 * succeeds: if all of a switch's paths are blocked, working routes give way to the escape tree. */
void route_grow(struct route_grower *grower, const struct route_costs *costs);

/* Builds a whole sink tree by the cheapest paths. It admits nothing, and a backward dependency only
 * costs a penalty. */
void route_grow_unconstrained(struct route_grower *grower, struct route_sink_tree *tree,
                              const struct route_costs *costs, float penalty);

#endif
