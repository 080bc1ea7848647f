/* route/topology/planes.h - the parts into which a fat tree falls above each level.
 *
 * The spines that share cores form a plane. If all leaves send a target's traffic into one plane,
 * and all of its spines to one core, then that target has the way down to itself. Numbering the
 * planes makes the switches agree on that, however they are named and cabled. */
#ifndef FM_ROUTE_TOPOLOGY_PLANES_H
#define FM_ROUTE_TOPOLOGY_PLANES_H

#include "route/topology/shape.h"

struct route_plane {
    uint32_t number; /* of the switch's own plane, as those below see it */
    uint32_t above;  /* how many planes there are above it, counting those that it has no link to */
};

/* One for each switch; free() the result. */
struct route_plane *route_planes_find(const struct route_graph *graph,
                                      const struct route_shape *shape);

#endif
