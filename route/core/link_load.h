/* route/core/link_load.h - follows every route in a set of LFTs, on all cores, to find the link
 * loads, the channel dependencies in use and the broken routes. */
#ifndef FM_ROUTE_CORE_LINK_LOAD_H
#define FM_ROUTE_CORE_LINK_LOAD_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"

/* Except in 'dead_ends', only routes that deliver count. */
struct route_usage {
    int64_t *loads;            /* for each link, in weighted host pairs */
    struct route_dep_set deps; /* all that are taken */

    struct route_dep_set dead_ends; /* those of broken routes, up to the break */
    bool *needs_repair;             /* for each destination */

    uint64_t entries; /* that hand a packet to another switch */

    /* Of the routes between hosts on different switches, to first LIDs. */
    uint64_t pairs;
    uint64_t links_crossed;
    unsigned most_links;
};

/* Follows the LIDs that are marked in 'wanted', or all if that is NULL. */
struct route_usage route_usage_of(const struct route_job *job, const struct route_graph *graph,
                                  const struct route_dests *dests, const struct route_lfts *lfts,
                                  const bool *wanted);
void route_usage_free(struct route_usage *usage);

/* The highest link load, each scaled by its link's slowness. */
double route_peak_load(const struct route_graph *graph, const int64_t *loads);

#endif
