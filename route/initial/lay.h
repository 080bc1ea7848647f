/* route/initial/lay.h - lays a whole sink tree by the cheapest paths, with Dijkstra's algorithm.
 *
 * It admits no dependency. One that leads backward in the CDG's order only costs a penalty. */
#ifndef FM_ROUTE_INITIAL_LAY_H
#define FM_ROUTE_INITIAL_LAY_H

#include "route/core/cost.h"

/* A switch gets no route if each would cost an infinite penalty. */
struct route_terms {
    float penalty;             /* for a backward dependency */
    const uint8_t *dimensions; /* for each link, or NULL */
    float turn_back;           /* the penalty for a turn to a lower dimension, other than 0 */
    bool is_rough;             /* only hops, others' loads and penalties count, which is quicker */
};

/* For channels that are in dimension order. */
static inline struct route_terms route_in_dimension_order(const uint8_t *dimensions)
{
    return (struct route_terms){INFINITY, dimensions, INFINITY, true};
}

/* Scratch space for one thread. */
struct route_layer;

struct route_layer *route_layer_create(const struct route_router *router);
void route_layer_free(struct route_layer *layer);

/* Replaces the tree's links, and leaves it traced. */
void route_lay(struct route_layer *layer, struct route_sink_tree *tree,
               const struct route_costs *costs, struct route_terms terms);

#endif
