/* route/balance/drift.h - searches for better routes for a live fabric. It moves whole LIDs, such
 * that the union of the old and the new CDG stays acyclic. */
#ifndef FM_ROUTE_BALANCE_DRIFT_H
#define FM_ROUTE_BALANCE_DRIFT_H

#include "route/core/router.h"

/* What a search knows of a fat tree's D-mod-k routes. It spares the next search on the same fabric
 * most of its work. Starts zeroed. */
struct route_aim {
    uint64_t fabric_hash;
    struct route_lfts lfts;
    double shift_bandwidth;
    double peak_load; /* this and the rest are valid if 'is_traced' */
    uint64_t pairs;
    bool is_even;
    bool is_traced;
};

void route_aim_free(struct route_aim *aim);

struct route_moves {
    fabric_lid *lids; /* in the order in which they moved; with room for all */
    uint32_t count;
    bool are_the_last;    /* another search would find nothing */
    bool are_inseparable; /* more has changed, and old and new routes together may loop */
};

/* The LFTs must have been repaired. No LID moves for a tiny gain. */
void route_find_moves(struct route_router *router, struct route_aim *aim,
                      struct route_moves *moves);

#endif
