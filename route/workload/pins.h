/* route/workload/pins.h - keeps balancing off the entries that workloads need: their detours, and
 * the ways of their rings.
 *
 * A search for balance is shown the routes as they would be without the job's workloads. What it
 * wants of a pinned entry becomes that entry's usual exit, and so takes effect when the workload
 * ends. */
#ifndef FM_ROUTE_WORKLOAD_PINS_H
#define FM_ROUTE_WORKLOAD_PINS_H

#include "route/core/router.h"

struct route_pins {
    struct route_pin *all;
    size_t count, room;
};

/* Notes the pinned entries, and takes the detours out of the router's LFTs and loads. */
struct route_pins route_pins_lift(struct route_router *router);
/* Puts them back into the LFTs alone, and updates the workloads' detours. It takes the LIDs that
 * then have the entries of 'in_force' out of 'lids', and returns how many are left. */
uint32_t route_pins_put_back(const struct route_pins *pins, struct route_router *router,
                             const struct route_lfts *in_force, fabric_lid *lids, uint32_t count);
void route_pins_free(struct route_pins *pins);

#endif
