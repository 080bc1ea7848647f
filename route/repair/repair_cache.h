/* route/repair/repair_cache.h - what one job has worked out about its own routes, kept to hasten
 * the next.
 *
 * Following every route takes most of a repair's time. If nothing has changed but that links are
 * gone, only the routes that crossed those need following. Notes are used only after a comparison
 * with the fabric and its tables, so stale ones do no harm. */
#ifndef FM_ROUTE_REPAIR_REPAIR_CACHE_H
#define FM_ROUTE_REPAIR_REPAIR_CACHE_H

#include "route/core/router.h"

/* Takes what it needs out of a router that has finished. */
struct route_notes *route_notes_take(struct route_router *router);
/* Accepts NULL. */
void route_notes_free(struct route_notes *notes);

/* In place of route_resurvey(), if the notes fit. Only the loads, turns, dead ends and flaws are
 * filled in, and the turns may include some that no route takes any longer. */
bool route_notes_resurvey(const struct route_notes *notes, struct route_router *router);

#endif
