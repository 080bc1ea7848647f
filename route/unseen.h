/* route/unseen.h - routes for a fabric in which some switches forward by tables that are not known.
 *
 * An entry that leads towards them is taken to work, and stays. Broken routes are mended beside
 * those. Only if that cannot be done safely do the routes to ports in sight leave those switches.
 */
#ifndef FM_ROUTE_UNSEEN_H
#define FM_ROUTE_UNSEEN_H

#include "route/unicast.h"

/* 'plan' is the router's, which leaves the unseen switches out. Returns false, and leaves it as it
 * is, if the routes in force cannot all be kept. */
bool route_unseen_keep_all(const struct route_job *job, struct route_tables *plan);
/* Adds to 'plan' the routes to the LIDs that lie beyond those switches. */
void route_unseen_keep_beyond(const struct route_job *job, struct route_tables *plan);

#endif
