/* route/initial/initial.h - routes from nothing. The result depends only on cabling, names and
 * GUIDs. */
#ifndef FM_ROUTE_INITIAL_INITIAL_H
#define FM_ROUTE_INITIAL_INITIAL_H

#include "route/core/router.h"

/* The router's rows must be empty. Leaves them as route_mend() does. */
void route_afresh(struct route_router *router);

#endif
