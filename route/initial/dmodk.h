/* route/initial/dmodk.h - a fat tree's routes in closed form: the targets are dealt out like cards.
 *
 * A leaf sends target n to its uplink n mod k, the next level deals out what it gets in the same
 * way, and so on (D-mod-k). On a whole tree that is even, and shift traffic does not collide. All
 * routes go up and then down. Where there is no such route, the entry is left empty. */
#ifndef FM_ROUTE_INITIAL_DMODK_H
#define FM_ROUTE_INITIAL_DMODK_H

#include "route/core/router.h"

/* 'rows' must be empty. */
void route_deal(const struct route_router *router, struct route_rows *rows);

#endif
