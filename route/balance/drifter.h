/* route/balance/drifter.h - what the parts of one step of drift share. Private to route/. */
#ifndef FM_ROUTE_BALANCE_DRIFTER_H
#define FM_ROUTE_BALANCE_DRIFTER_H

#include "route/repair/repair.h"

struct route_drifter {
    struct route_router *router;
    struct route_column before;
    struct route_rows dealt; /* on a tree: the routes in closed form */
    struct route_column dealt_column;
    uint32_t moves_left;
};

static inline void route_begin_move(struct route_drifter *drifter, uint32_t index)
{
    route_open(drifter->router, &drifter->router->targets.all[index]);
    route_column_copy(&drifter->before, &drifter->router->column);
}

static inline void route_end_move(struct route_drifter *drifter, bool is_wanted)
{
    struct route_router *router = drifter->router;

    if (is_wanted && route_admit_change(&router->turns, &drifter->before, &router->column))
        drifter->moves_left--;
    else
        route_column_copy(&router->column, &drifter->before);
    route_close(router);
}

static inline bool route_may_move(const struct route_drifter *drifter)
{
    return drifter->moves_left && !route_is_cancelled(drifter->router->job);
}

/* Moving most routes is worth it only for clearly better shifts. */
bool route_wants_deal(const struct route_drifter *drifter);

/* Leaves the dealt routes in the drifter's column. */
bool route_is_as_dealt(struct route_drifter *drifter, uint32_t index);

/* Single moves cannot sort hosts that came up in any order back into the pattern that keeps shift
 * traffic apart. Returns whether any LID moved. */
bool route_drift_towards_deal(struct route_drifter *drifter, bool has_backbone);

/* Whether some way up and then down could not be used beside the admitted turns. */
bool route_tree_is_obstructed(struct route_router *router);

/* Faults leave routes to and from switches on detours, whose turns can keep hosts off the links
 * that have returned. This deals those routes anew, and leaves the routes between hosts. */
void route_renew_idle_routes(struct route_drifter *drifter, const struct route_rows *present);

/* The LIDs that a fault pushed aside gain the most, so they are the ones that get their old links.
 */
void route_drift_by_gain(struct route_drifter *drifter, bool spare_dealt);

#endif
