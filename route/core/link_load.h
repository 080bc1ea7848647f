/* route/core/link_load.h - follows every route in a set of tables, on all cores. */
#ifndef FM_ROUTE_CORE_LINK_LOAD_H
#define FM_ROUTE_CORE_LINK_LOAD_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"

/* Apart from the dead ends, only routes that get to their target count. */
struct route_usage {
    int64_t *loads;            /* for each link, in weighted host pairs */
    struct route_dep_set deps; /* all that are taken */

    struct route_dep_set dead_ends; /* those that broken routes take on the way to the break */
    bool *needs_repair;             /* for each target: some switch's entry needs a change */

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

/* The highest load, each weighed by its link's slowness. */
double route_peak_load(const struct route_graph *graph, const int64_t *loads);

#endif
