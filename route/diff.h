/* route/diff.h - what a plan changes, compared with the tables that the switches hold. */
#ifndef FM_ROUTE_DIFF_H
#define FM_ROUTE_DIFF_H

#include "route/core/router.h"
#include "route/unicast.h"

/* Fills in the plan's counts, and whether the change may loop. */
void route_account(struct route_router *router, const struct route_rows *present,
                   struct route_tables *plan);

#endif
