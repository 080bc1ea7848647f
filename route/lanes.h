/* route/lanes.h - the lane, one of a service class's VLs, on which a packet leaves a switch.
 *
 * It depends only on the input port, so SL2VL tables alone select it. It needs no SL of its own,
 * holds for programs that never ask the SA, and does not change when routes do. */
#ifndef FM_ROUTE_LANES_H
#define FM_ROUTE_LANES_H

#include "fabric/fabric.h"

enum {
    ROUTE_MOST_LANES = 8
};

/* For a packet that came from another switch by port 'in', and goes on to a third. */
static inline unsigned route_transit_lane(unsigned lanes, unsigned in)
{
    return lanes > 1 ? 1 + in % (lanes - 1) : 0;
}

static inline bool route_joins_switches(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->unseen == FABRIC_UNSEEN_SWITCH ||
           fabric_is_trunk(fabric, port);
}

/* 'in' and 'out' are ports of one switch. The first and the last link of a route use lane 0. */
static inline unsigned route_lane(const struct fabric *fabric, unsigned lanes, fabric_port_id in,
                                  fabric_port_id out)
{
    bool in_transit = route_joins_switches(fabric, in) && route_joins_switches(fabric, out);

    return in_transit ? route_transit_lane(lanes, fabric_port(fabric, in)->number) : 0;
}

#endif
