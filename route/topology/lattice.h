/* route/topology/lattice.h - tells tori, HyperX and dragonflies apart by the look of a few
 * switches' surroundings. Only the administrator is told: all of them are routed in the same way.
 */
#ifndef FM_ROUTE_TOPOLOGY_LATTICE_H
#define FM_ROUTE_TOPOLOGY_LATTICE_H

#include "route/topology/graph.h"

enum route_lattice_kind {
    ROUTE_IRREGULAR,
    ROUTE_TORUS,
    ROUTE_HYPERX,    /* with one dimension, every switch is linked to every other */
    ROUTE_DRAGONFLY, /* the sizes are the number of groups, and the switches in each */
};

enum {
    ROUTE_MOST_DIMENSIONS = 16
};

struct route_lattice {
    enum route_lattice_kind kind;
    unsigned dimensions;
    uint32_t sizes[ROUTE_MOST_DIMENSIONS];
};

struct route_lattice route_lattice_find(const struct route_graph *graph);

#endif
