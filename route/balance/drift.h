/* route/balance/drift.h - moves some LIDs to better routes, such that old and new together hold no
 * loop. */
#ifndef FM_ROUTE_BALANCE_DRIFT_H
#define FM_ROUTE_BALANCE_DRIFT_H

#include "route/core/router.h"

/* For rows that have been mended. Moves at most the job's limit, and none for a trifling gain. */
void route_drift(struct route_router *router);

#endif
