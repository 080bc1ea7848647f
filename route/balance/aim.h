/* route/balance/aim.h - what balancing aims at: the initial routes of the fabric as it is now, and
 * how far other routes fall short of those. */
#ifndef FM_ROUTE_BALANCE_AIM_H
#define FM_ROUTE_BALANCE_AIM_H

#include "route/core/router.h"

/* It spares the next search on the same fabric most of its work. Starts zeroed. */
struct route_aim {
    uint64_t fabric_hash;
    struct route_lfts lfts;
    uint32_t root; /* of their escape tree */
    bool is_even;  /* they load a tree's links evenly */
    int64_t *loads;
    double shift_bandwidth;       /* 0 until it is needed */
    struct route_quality quality; /* valid if 'is_measured' */
    bool is_measured;
    unsigned stages; /* searches that have moved routes towards it */
};

/* Routes the router's fabric from nothing, unless the aim is for that fabric already. There are no
 * LFTs if the job is cancelled. */
void route_aim_take(struct route_aim *aim, const struct route_router *router);
void route_aim_free(struct route_aim *aim);

struct route_shortfall {
    struct route_quality present, initial;
    double gap;   /* the most by which one figure is worse, as a share of the lesser value; a tree's
                     slowest flow counts a fifth */
    double bound; /* the gap that balancing puts up with on such a fabric */
};

/* Of the router's LFTs, by the figures that `fmctl route` gives. */
struct route_shortfall route_aim_compare(struct route_aim *aim, const struct route_router *router);

static inline bool route_falls_short(const struct route_shortfall *shortfall)
{
    return shortfall->gap > shortfall->bound;
}

/* At a small part of that cost: whether the aim is far better than a tree's LFTs, or no worse and
 * few moves away. That is not enough on an uneven tree, where any fault leaves few to move. */
bool route_aim_is_plainly_better(struct route_aim *aim, const struct route_router *router);
/* Whether the router's LFTs leave idle a link that the aim uses. */
bool route_aim_uses_idle_link(const struct route_aim *aim, const struct route_router *router);

#endif
