/* route/core/spanning_tree.h - the escape tree and the multicast trees: spanning trees whose
 * dependencies, in both directions, keep the CDG acyclic. */
#ifndef FM_ROUTE_CORE_SPANNING_TREE_H
#define FM_ROUTE_CORE_SPANNING_TREE_H

#include "route/core/router.h"

/* Finds an escape tree, by preference the one in force, and admits its dependencies. Each root's
 * own LID is routed along it, so that it can be found again in the LFTs after a restart. If some
 * component has none that fits, it admits nothing and returns false. An empty CDG always has
 * room. */
bool route_find_escape_tree(struct route_router *router);

/* Admits the dependencies of further multicast trees, so that new routes respect them: what is left
 * of the job's if they are 'in_force', or else those that a fat tree has room for. */
void route_reserve_multicast_trees(struct route_router *router, bool in_force);

/* The job's trees where they still fit. Others follow the routes to the root's hosts, which spreads
 * them over a fat tree's spines, or else the escape tree. With 'spread', one that had to fall back
 * on the escape tree is tried again. */
struct route_trees route_choose_multicast_trees(struct route_router *router, bool spread);

#endif
