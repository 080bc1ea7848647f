/* route/initial/initial.h - routes from scratch: D-mod-k on a fat tree and negotiated routes
 * elsewhere, then local search. The result depends only on cabling, speeds, names and GUIDs. */
#ifndef FM_ROUTE_INITIAL_INITIAL_H
#define FM_ROUTE_INITIAL_INITIAL_H

#include "route/core/router.h"

/* The router's LFTs must be empty. Leaves them as route_repair() does. */
void route_initial(struct route_router *router);

/* Fills empty LFTs with a fat tree's D-mod-k routes. All go up and then down; an entry that has no
 * up/down route stays empty. */
void route_dmodk(const struct route_router *router, struct route_lfts *lfts);

/* If the fabric is a torus, a mesh or the like, puts the empty CDG's channels in dimension order,
 * and routes the LID of a root to suit. Returns each link's dimension, to be freed; otherwise NULL.
 */
uint8_t *route_order_by_dimension(struct route_router *router);

#endif
