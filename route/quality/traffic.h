/* route/quality/traffic.h - the mean share of a link that a flow gets while every computer sends to
 * one other. Every link counts the same, whatever its speed. */
#ifndef FM_ROUTE_QUALITY_TRAFFIC_H
#define FM_ROUTE_QUALITY_TRAFFIC_H

#include "route/core/rows.h"
#include "route/topology/targets.h"

enum route_pattern {
    ROUTE_SHIFTS,       /* each sends to the one a fixed number of places on */
    ROUTE_PERMUTATIONS, /* to any */
};

/* Over a number of samples, which are the same at each call. */
double route_bandwidth(const struct route_graph *graph, const struct route_targets *targets,
                       const struct route_rows *rows, enum route_pattern pattern, unsigned samples);

#endif
