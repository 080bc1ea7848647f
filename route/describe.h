/* route/describe.h - what the router has recognised, and how it routes that, in words. */
#ifndef FM_ROUTE_DESCRIBE_H
#define FM_ROUTE_DESCRIBE_H

#include "route/topology/shape.h"
#include "route/unicast.h"

void route_describe(const struct route_graph *graph, const struct route_shape *shape,
                    char text[ROUTE_DESCRIPTION_SIZE]);

#endif
