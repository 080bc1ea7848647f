/* route/repair/sharp.h - the routes that SHARP needs.
 *
 * The aggregation nodes of two switches that share a cable must reach each other over one cable,
 * the same both ways, for as long as it is there. */
#ifndef FM_ROUTE_REPAIR_SHARP_H
#define FM_ROUTE_REPAIR_SHARP_H

#include "route/core/router.h"

/* Makes it so in LFTs that have been repaired, for the aggregation nodes of the marked switches, or
 * of all with NULL. A cable that is in force stays. Only routes to those nodes change, and a route
 * that could change only by closing a credit loop does not. */
void route_pair_aggregation_nodes(struct route_router *router, const bool *is_marked);

/* Whether the link, by which a switch forwards the destination, is such a cable. */
static inline bool route_is_sharp_hop(const struct route_graph *graph,
                                      const struct route_dest *dest, uint32_t link)
{
    return dest->is_aggregation_node && link != ROUTE_NONE &&
           graph->links[link].to == dest->egress &&
           graph->switches[route_link_from(graph, link)].aggregation_nodes;
}

#endif
