/* route/core/spanning_tree.h - spanning trees whose turns fit among those that are admitted. */
#ifndef FM_ROUTE_CORE_SPANNING_TREE_H
#define FM_ROUTE_CORE_SPANNING_TREE_H

#include "route/core/router.h"

/* Finds a backbone, by preference the one in force, and admits its turns. Each root's own LID is
 * routed along it, so that it can be found again in the switches' tables. If one island has none
 * that fits, it returns false and admits nothing. With no turns admitted it always succeeds. */
bool route_find_escape_tree(struct route_router *router);

/* Admits the turns of further multicast trees, so that new routes respect them: what is left of the
 * job's if they are 'in_force', or else those that a fat tree has room for. */
void route_reserve_multicast_trees(struct route_router *router, bool in_force);

/* The job's trees where they still fit. Others follow the routes to the root's hosts, which spreads
 * them over a fat tree's spines, or else the backbone. With 'spread', one that had to fall back on
 * the backbone is tried again. */
struct route_trees route_choose_multicast_trees(struct route_router *router, bool spread);

#endif
