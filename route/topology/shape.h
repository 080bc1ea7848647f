/* route/topology/shape.h - whether the fabric is a fat tree, and if so, its levels. */
#ifndef FM_ROUTE_TOPOLOGY_SHAPE_H
#define FM_ROUTE_TOPOLOGY_SHAPE_H

#include "route/topology/graph.h"
#include "route/unicast.h"

struct route_shape {
    uint32_t *levels; /* for each switch, from 0 at the leaves; NULL unless it is a tree */
    uint32_t *upward; /* the switches, by level and then by number */
    uint32_t level_count;
    bool has_given_roots;
};

struct route_shape route_shape_find(const struct route_job *job, const struct route_graph *graph);
void route_shape_free(struct route_shape *shape);

/* Names the topology and the routing method. */
void route_describe(const struct route_graph *graph, const struct route_shape *shape,
                    char text[ROUTE_DESCRIPTION_SIZE]);

/* For a tree: whether all links that lead from one level to another are equally busy. */
bool route_shape_is_even(const struct route_shape *shape, const struct route_graph *graph,
                         const int64_t *loads);

/* The up/down orientation. Within a level the higher number is above, so no cycle leads only up. */
static inline bool route_shape_is_above(const struct route_shape *shape, uint32_t a, uint32_t b)
{
    return shape->levels[a] != shape->levels[b] ? shape->levels[a] > shape->levels[b] : a > b;
}

#endif
