/* route/balance/drift.h - rebalances a live fabric in steps. Each moves some LIDs to better routes,
 * such that the union of the old and the new CDG stays acyclic. */
#ifndef FM_ROUTE_BALANCE_DRIFT_H
#define FM_ROUTE_BALANCE_DRIFT_H

#include "route/core/router.h"

/* The LFTs must have been repaired. Moves at most the job's limit, and no LID for a tiny gain. */
void route_drift(struct route_router *router);

#endif
