/* route/repair/repair.h - makes any set of tables sound, changing as little as it can. */
#ifndef FM_ROUTE_REPAIR_REPAIR_H
#define FM_ROUTE_REPAIR_REPAIR_H

#include "route/core/router.h"

/* The rows must have been surveyed. Afterwards every target has a route from every switch that is
 * connected to it, there is a backbone, and all their turns are admitted. With 'in_force', the rows
 * are what the switches hold, and the turns that packets may take during the change count too. */
void route_mend(struct route_router *router, bool in_force);

/* Surveys only the routes to hosts. Mending then keeps those to switches only if they add no turn.
 */
void route_survey_hosts(struct route_router *router);

/* Copies the working routes of 'from' over the router's; or only the entries that hosts use. */
void route_restore(struct route_router *router, const struct route_rows *from, bool only_used);

/* Returns mended rows as they are, to be freed or to go back to. Going back takes them. */
struct route_rows route_remember(struct route_router *router);
void route_undo(struct route_router *router, struct route_rows *rows);

/* Admits the turns that packets can take while a target's working routes change from 'before' to
 * 'after' in the order of route/transition.h. False if one would close a ring. */
bool route_admit_change(struct route_turns *turns, const struct route_column *before,
                        const struct route_column *after);

/* ---- diff.c ---- */

/* Fills in the plan's counts, and whether the change may loop. */
void route_account(struct route_router *router, const struct route_rows *present,
                   struct route_tables *plan);

/* ---- cache.c ---- */

/* Takes what it needs out of a router that has finished. */
struct route_notes *route_notes_take(struct route_router *router);
/* Accepts NULL. */
void route_notes_free(struct route_notes *notes);

/* In place of route_resurvey(), if the notes fit. Only the loads, turns, dead ends and flaws are
 * filled in, and the turns may include some that no route takes any longer. */
bool route_notes_resurvey(const struct route_notes *notes, struct route_router *router);

#endif
