/* route/repair/repair.h - makes any set of LFTs complete and free of credit loops, changing as few
 * entries as it can. */
#ifndef FM_ROUTE_REPAIR_REPAIR_H
#define FM_ROUTE_REPAIR_REPAIR_H

#include "route/core/router.h"

enum {
    /* Steps of cycle search. It is limited, since a repair is urgent. */
    ROUTE_SEARCH_BUDGET = 20000000
};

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

/* The same for one LID, compared with the job's fabric. 'before' is scratch space. It does not
 * count the LID, but returns whether it has changed. */
bool route_diff_lid(struct route_router *router, fabric_lid lid, struct route_sink_tree *before,
                    struct route_tables *plan);
/* The switches with hosts whose routes worked, and differ now. */
uint32_t route_count_moved(const struct route_sink_tree *before,
                           const struct route_sink_tree *after);
uint8_t route_exit_in_force(const struct route_router *router, uint32_t at, fabric_lid lid);

/* ---- cache.c: the router that lasts, so that a repair costs what has changed ---- */

/* Takes over the router that has made the plan. */
struct route_cache *route_cache_create(struct route_router *router,
                                       const struct route_tables *plan);
/* Frees its router, so that it makes no more repairs. */
void route_cache_empty(struct route_cache *cache);
/* Accepts NULL. */
void route_cache_free(struct route_cache *cache);
struct route_router *route_cache_router(const struct route_cache *cache);

/* Brings the router up to date with the job, and repairs the routes. Until route_cache_finish(),
 * routes may be moved by route_open() and route_close(). That fills in the plan, up to its set.
 * Either may give up and return false; the cache must then be emptied. */
bool route_cache_repair(struct route_cache *cache, const struct route_job *job,
                        struct route_tables *plan);
bool route_cache_finish(struct route_cache *cache, struct route_tables *plan);

#endif
