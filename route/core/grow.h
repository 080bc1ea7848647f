/* route/core/grow.h - gives a route to the switches that have none, outwards from those that do. */
#ifndef FM_ROUTE_CORE_GROW_H
#define FM_ROUTE_CORE_GROW_H

#include "route/core/cost.h"

struct route_grower;

struct route_grower *route_grower_create(struct route_router *router);
void route_grower_free(struct route_grower *grower);

/* Takes away the links of the router's open column whose turns cannot be admitted. */
void route_prune(struct route_grower *grower);

/* Completes the open column, whose turns must all be admitted, with such turns only: by the
 * shortest ways and then the cheapest. A switch keeps its link unless another is clearly better.
 * Always succeeds: where a switch is walled in by blocked turns, routes that work make way for the
 * backbone. */
void route_grow(struct route_grower *grower, const struct route_costs *costs);

/* Routes a column anew, by the cheapest ways. It admits nothing, and takes turns that lead
 * backward too, for a toll. */
void route_grow_unconstrained(struct route_grower *grower, struct route_sink_tree *tree,
                              const struct route_costs *costs, float penalty);

#endif
