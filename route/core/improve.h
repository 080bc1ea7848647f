/* route/core/improve.h - local search: moves single LFT entries to cheaper links, where the CDG
 * admits that. */
#ifndef FM_ROUTE_CORE_IMPROVE_H
#define FM_ROUTE_CORE_IMPROVE_H

#include "route/core/cost.h"

struct route_improver {
    struct route_costs costs;
    struct route_cdg *cdg; /* gets the new dependencies; if NULL, any unblocked one will do */
    float least_gain;      /* for each unit of traffic moved */
    uint64_t steps;        /* counts the work done */

    /* Scratch space. */
    float *onward; /* for each switch: the least that its route can cost */
    float sharing[UINT8_MAX + 1];
};

struct route_improver route_improver_create(struct route_router *router, float least_gain);
void route_improver_free(struct route_improver *improver);

/* Gives each switch one chance to move. The tree must span its component, and its traffic be out of
 * the loads. It is traced again afterwards. Returns the fall in cost over all its traffic. */
float route_improve(struct route_improver *improver, struct route_sink_tree *tree);

/* Does that for every destination with traffic, and returns each one's gain, to be freed. A dry run
 * keeps no move, and lets no link exceed the peak load. Adds the work done to 'steps'. */
float *route_improve_all(struct route_router *router, float least_gain, bool is_dry_run,
                         uint64_t *steps);

#endif
