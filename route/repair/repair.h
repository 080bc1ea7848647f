/* route/repair/repair.h - makes any set of LFTs complete and free of credit loops, changing as few
 * entries as it can. */
#ifndef FM_ROUTE_REPAIR_REPAIR_H
#define FM_ROUTE_REPAIR_REPAIR_H

#include "route/core/router.h"

/* The usage must be up to date. Afterwards every destination has a route from every switch of its
 * component, there is an escape tree, and all their dependencies are admitted. With 'in_force', the
 * LFTs are what the switches hold, and the dependencies that arise during the change count too. */
void route_repair(struct route_router *router, bool in_force);

/* Follows only the routes to hosts. A repair then keeps those to switches only if they add no
 * dependency. */
void route_update_host_usage(struct route_router *router);

/* Copies the working routes of 'from' over the router's; or only the entries that hosts use. */
void route_restore(struct route_router *router, const struct route_lfts *from, bool only_used);

/* Saves LFTs that have been repaired. Free the result, or hand it to route_roll_back(). */
struct route_lfts route_checkpoint(struct route_router *router);
void route_roll_back(struct route_router *router, struct route_lfts *lfts);

/* Admits the dependencies that packets can take while a destination's working routes change from
 * 'before' to 'after' in the order of route/transition.c. False if one would close a cycle. */
bool route_admit_change(struct route_cdg *cdg, const struct route_sink_tree *before,
                        const struct route_sink_tree *after);

/* ---- diff.c ---- */

/* Fills in the plan's counts of changes, and 'overlap_may_loop'. */
void route_diff(struct route_router *router, const struct route_lfts *present,
                struct route_tables *plan);

/* ---- cache.c ---- */

/* Moves what it needs out of a router that has finished. */
struct route_cache *route_cache_take(struct route_router *router);
/* Accepts NULL. */
void route_cache_free(struct route_cache *cache);

/* Replaces route_update_usage(), if the cache still applies. It fills in the loads, dependencies,
 * dead ends and 'needs_repair' only. The dependencies may include some that no route takes now. */
bool route_cache_update_usage(const struct route_cache *cache, struct route_router *router);

#endif
