/* route/initial/lay.h - lays a whole sink tree by the cheapest paths, with Dijkstra's algorithm.
 *
 * It admits no dependency. One that leads backward in the CDG's order only costs a penalty. */
#ifndef FM_ROUTE_INITIAL_LAY_H
#define FM_ROUTE_INITIAL_LAY_H

#include "route/core/cost.h"

/* A penalty that is paid only where there is no other way. */
#define ROUTE_PROHIBITIVE 200.0F

struct route_terms {
    float penalty;             /* for a backward dependency */
    const uint8_t *dimensions; /* for each link, or NULL; a turn to a lower one costs much too */
    bool is_rough;             /* only hops, others' loads and penalties count, which is quicker */
};

/* Scratch space for one thread. */
struct route_layer;

struct route_layer *route_layer_create(const struct route_router *router);
void route_layer_free(struct route_layer *layer);

/* Replaces the tree's links, and leaves it traced. */
void route_lay(struct route_layer *layer, struct route_sink_tree *tree,
               const struct route_costs *costs, struct route_terms terms);

#endif
