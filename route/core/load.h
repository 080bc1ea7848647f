/* route/core/load.h - what a set of LFTs does to the links: their loads, and congestion. */
#ifndef FM_ROUTE_CORE_LOAD_H
#define FM_ROUTE_CORE_LOAD_H

#include "route/core/cdg.h"
#include "route/core/lfts.h"

/* link_load.c: follows every route in a set of LFTs, on all cores, to find the link loads, the
 * channel dependencies in use and the broken routes. */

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
/* Only the loads and the figures of the routes between hosts, which on a tree is far quicker. */
struct route_usage route_loads_of(const struct route_job *job, const struct route_graph *graph,
                                  const struct route_dests *dests, const struct route_lfts *lfts);
/* Replaces 'usage' by that of all LIDs, on a tree in half the time. Does nothing, and returns
 * false, if there are several lanes, or the routes are incomplete or hold a credit loop. */
bool route_usage_if_sound(const struct route_job *job, const struct route_graph *graph,
                          const struct route_dests *dests, const struct route_lfts *lfts,
                          struct route_usage *usage);
void route_usage_free(struct route_usage *usage);

/* The highest link load, each scaled by its link's slowness. */
double route_peak_load(const struct route_graph *graph, const int64_t *loads);

/* traffic.c: congestion under permutation traffic, in which every computer sends to one other: the
 * effective bandwidth of a set of LFTs, and exact flow counts for all shifts. */

enum route_pattern {
    ROUTE_SHIFTS,       /* rank i sends to rank i + k */
    ROUTE_PERMUTATIONS, /* random ones */
};

/* A flow asks for the rate of its slower host. Where the flows on a link ask for more than its
 * rate, they all get the same share of what they ask. */
struct route_shares {
    double mean;
    double slowest; /* the least share in a permutation, for which a collective waits */
};

/* Both are means over samples that are the same at each call. */
struct route_shares route_bandwidth(const struct route_job *job, const struct route_graph *graph,
                                    const struct route_dests *dests, const struct route_lfts *lfts,
                                    enum route_pattern pattern, unsigned samples);
/* Of a computer's link, in Mb/s. One that is not known counts as the graph's fastest. */
uint32_t route_host_rate(const struct fabric *fabric, const struct route_graph *graph,
                         const struct route_dest *dest);

/* For every k, the flows on each link while rank i sends to rank i + k. That takes a count for
 * every pair of a link and a computer, so large fabrics go without. */
struct route_shifts {
    uint16_t *flows; /* for each link, one for each shift; NULL if that would be too many */
    uint32_t computer_count;
    struct route_rank_run *runs; /* the computers, grouped by switch */
    uint32_t *first_runs;        /* for each switch and one more, into 'runs' */
};

struct route_router;

bool route_shifts_fit(const struct route_router *router);
struct route_shifts route_shifts_create(const struct route_router *router);
void route_shifts_free(struct route_shifts *shifts);

/* Adds the flows to the tree's destination, 'sign' times. */
void route_shifts_count(struct route_shifts *shifts, const struct route_sink_tree *tree, int sign);

/* The mean share of its bandwidth that a flow from switch 'at' would lose by taking 'link'. That
 * path must deliver, and the tree's own flows must not be in the counts. It may give up at
 * 'limit'. */
float route_shifts_loss(const struct route_shifts *shifts, const struct route_sink_tree *tree,
                        uint32_t at, uint32_t link, float limit);

/* How often the tree's flows would collide with another, each scaled by the link's slowness. They
 * must not be in the counts. */
double route_shifts_collisions(const struct route_shifts *shifts,
                               const struct route_sink_tree *tree);

static inline bool route_shifts_cover(const struct route_shifts *shifts,
                                      const struct route_dest *dest)
{
    return shifts->flows && dest->rank != ROUTE_NONE && !dest->offset;
}

#endif
