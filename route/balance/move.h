/* route/balance/move.h - moves a destination's working routes to other links, at the cost of the
 * entries that change. The old, the new and the mixed routes' dependencies all get admitted. */
#ifndef FM_ROUTE_BALANCE_MOVE_H
#define FM_ROUTE_BALANCE_MOVE_H

#include "route/core/router.h"

struct route_mover {
    struct route_router *router;
    uint8_t *const *tables; /* to move to; one for each switch */

    /* The switches whose tables differ from those in this LFT block. */
    uint32_t block;
    struct route_difference *differences;
    uint32_t difference_count;

    uint32_t *links;   /* for each switch: its new link */
    uint32_t *depths;  /* likewise: the length of its new route, if that link is another */
    uint32_t *changed; /* those switches */
    uint32_t changed_count;
};

/* A LID that is moved by other means meanwhile must not be aimed at any more. */
struct route_mover route_mover_create(struct route_router *router, uint8_t *const *tables);
void route_mover_free(struct route_mover *mover);

/* Reads the destination's routes into the router's tree, and its new links from the tables. A
 * switch that has no entry there takes that for the LID 'spare', unless this is 0, or else keeps
 * its link. Returns whether any link would change. */
bool route_mover_aim(struct route_mover *mover, const struct route_dest *dest, fabric_lid spare);
/* These follow that. */
bool route_mover_concerns_hosts(const struct route_mover *mover);
/* Admits the dependencies. A switch keeps its link if the new route would not deliver, or would
 * close a cycle. Returns whether none has to. */
bool route_mover_admit(struct route_mover *mover);
/* From switches with hosts. */
uint32_t route_mover_count_routes(const struct route_mover *mover);
/* Changes the entries that were admitted, and the loads. Shifts must not be counted. Returns
 * whether there were any. */
bool route_move(struct route_mover *mover);

#endif
