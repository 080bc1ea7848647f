/* route/quality/bound.h - a load, in host pairs, that some link must carry under any routing at
 * all. */
#ifndef FM_ROUTE_QUALITY_BOUND_H
#define FM_ROUTE_QUALITY_BOUND_H

#include "route/topology/graph.h"

/* The larger of two: a switch's own hosts' traffic spread over its links, and all traffic on
 * shortest paths spread over all links. The true optimum may be higher. */
uint64_t route_load_bound(const struct route_graph *graph);

#endif
