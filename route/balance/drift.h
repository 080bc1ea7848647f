/* route/balance/drift.h - searches for better routes for a live fabric. It moves whole LIDs, such
 * that the union of the old and the new CDG stays acyclic, unless that leaves the routes short. */
#ifndef FM_ROUTE_BALANCE_DRIFT_H
#define FM_ROUTE_BALANCE_DRIFT_H

#include "route/balance/aim.h"

/* What a search changes in a router, other than its CDG. */
struct route_start {
    struct route_lfts lfts;
    int64_t *loads;
    struct route_escape_tree escape;
};

struct route_start route_start_save(struct route_router *router);
void route_start_swap(struct route_router *router, struct route_start *start);
void route_start_free(struct route_start *start);

struct route_moves {
    fabric_lid *lids; /* in the order in which they moved; with room for all */
    uint32_t count;
    bool are_the_last;    /* another search would find nothing */
    bool are_inseparable; /* more has changed, and old and new routes together may loop */
};

/* The LFTs must have been repaired, and the aim taken. No LID moves for a tiny gain, unless
 * 'is_afresh' asks for the aim itself. */
void route_find_moves(struct route_router *router, struct route_aim *aim, bool is_afresh,
                      struct route_moves *moves);

#endif
