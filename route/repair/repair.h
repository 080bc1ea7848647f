/* route/repair/repair.h - makes any set of tables sound, changing as little as it can. */
#ifndef FM_ROUTE_REPAIR_REPAIR_H
#define FM_ROUTE_REPAIR_REPAIR_H

#include "route/core/router.h"

/* The rows must have been surveyed. Afterwards every target has a route from every switch that is
 * connected to it, there is a backbone, and all their turns are admitted. With 'in_force', the rows
 * are what the switches hold, and the turns that packets may take during the change count too. */
void route_repair(struct route_router *router, bool in_force);

/* Surveys only the routes to hosts. Mending then keeps those to switches only if they add no turn.
 */
void route_update_host_usage(struct route_router *router);

/* Copies the working routes of 'from' over the router's; or only the entries that hosts use. */
void route_restore(struct route_router *router, const struct route_lfts *from, bool only_used);

/* Returns mended rows as they are, to be freed or to go back to. Going back takes them. */
struct route_lfts route_checkpoint(struct route_router *router);
void route_roll_back(struct route_router *router, struct route_lfts *lfts);

/* Admits the turns that packets can take while a target's working routes change from 'before' to
 * 'after' in the order of route/transition.h. False if one would close a ring. */
bool route_admit_change(struct route_cdg *cdg, const struct route_sink_tree *before,
                        const struct route_sink_tree *after);

/* ---- diff.c ---- */

/* Fills in the plan's counts, and whether the change may loop. */
void route_diff(struct route_router *router, const struct route_lfts *present,
                struct route_tables *plan);

/* ---- cache.c ---- */

/* Takes what it needs out of a router that has finished. */
struct route_cache *route_cache_take(struct route_router *router);
/* Accepts NULL. */
void route_cache_free(struct route_cache *cache);

/* In place of route_resurvey(), if the notes fit. Only the loads, turns, dead ends and flaws are
 * filled in, and the turns may include some that no route takes any longer. */
bool route_cache_update_usage(const struct route_cache *cache, struct route_router *router);

#endif
