/* route/core/cost.h - what it costs to send more traffic over a link.
 *
 * Two flows collide where they share a link, unless they go to one host, which could not take both
 * at full rate anyway. So a link costs as much as the traffic to other targets on it, weighed by
 * its slowness. Near the busiest link's load the price climbs steeply, whoever's traffic it is. */
#ifndef FM_ROUTE_CORE_COST_H
#define FM_ROUTE_CORE_COST_H

#include "route/core/router.h"

#include <math.h>

#define ROUTE_KNEE_TO_LOWER_PEAK 0.85F
#define ROUTE_KNEE_TO_HOLD_PEAK 1.0F
#define ROUTE_HOP_COST 1.5F
#define ROUTE_STEEPNESS 3.0F

/* Prices are for one unit of traffic. A link with the mean load costs 1 more than an empty one. */
struct route_costs {
    const struct route_router *router;
    const int64_t *loads; /* without the traffic of the column that is priced */
    float scale;          /* from a load to a price */
    float knee;           /* the scaled load at which the price starts to climb */
    float headroom;       /* beyond the knee; more is not to be had at any price */
};

/* From the router's loads as they are now. The knee is at a share of the busiest link's load. */
struct route_costs route_costs_now(const struct route_router *router, float knee_share);

/* Lets no link get busier than the busiest is now. */
void route_costs_cap(struct route_costs *costs);

/* Of sending all that passes switch 'at' by 'link' and on to the home, where it is not counted yet.
 * Infinite if that way leads back through the switch. It may stop counting at 'limit'. */
float route_cost_of_path(const struct route_costs *costs, const struct route_sink_tree *tree,
                         uint32_t at, uint32_t link, float limit);

/* For each port of a switch: what it costs that the port also serves the target's other LIDs, or,
 * where shifts are not counted exactly, the hosts next to the target. */
void route_cost_of_sharing(const struct route_costs *costs, const struct route_sink_tree *tree,
                           uint32_t at, float by_port[UINT8_MAX + 1]);

/* Of all the column's traffic. Two columns pay the same for meeting each other, so a move that
 * lowers this lowers the sum over the fabric, and no series of such moves comes full circle. */
double route_cost_of_tree(const struct route_costs *costs, const struct route_sink_tree *tree);

/* Of adding traffic to a link that carries 'own' to the same target already. */
static inline float route_cost_of_link(const struct route_costs *costs, uint32_t link, float own,
                                       float added)
{
    float slowness = costs->router->graph.links[link].slowness;
    float scale = costs->scale * slowness;
    float others = (float)costs->loads[link] * scale;
    float after = others + (own + added) * scale - costs->knee;
    float before = after - added * scale;
    float cost = ROUTE_HOP_COST + others;

    if (after <= 0)
        return cost;
    if (after > costs->headroom)
        return INFINITY;
    /* The rise in the square of the load beyond the knee, for each unit added. */
    return cost + ROUTE_STEEPNESS * slowness *
                      (before >= 0 ? after + before : after * after / (after - before));
}

#endif
