/* route/unicast.h - the router: plans LFTs that are free of credit loops on any topology.
 *
 * All that it needs to know of earlier routes is in the switches' LFTs. So a restart, a takeover
 * and a repair are the same job, and a router that is kept only saves time.
 * docs/reference/routing.md has the method. */
#ifndef FM_ROUTE_UNICAST_H
#define FM_ROUTE_UNICAST_H

#include "route/job.h"

enum {
    ROUTE_DESCRIPTION_SIZE = 240
};

struct route_tables {
    struct fabric_lft **by_node; /* NULL for all but switches */
    uint32_t node_count;
    struct route_lft_set
        *set;            /* holds those; an incremental plan shares it, and must not change it */
    fabric_node_id root; /* of the escape tree; FABRIC_NONE if there is no switch */

    struct route_trees trees;  /* for the check, and for the next job */
    struct route_cache *cache; /* the router, if one was built for this plan */
    bool is_incremental;       /* the job's cache has made it, and is up to date */
    bool has_new_hosts;        /* or may have: the link loads did not count them before */

    char description[ROUTE_DESCRIPTION_SIZE]; /* what was recognised, and the method */
    uint32_t lids_changed;  /* for which some switch's entry differs from its present one */
    uint32_t lids_stranded; /* beyond unseen switches, to which some host has no safe route */
    uint64_t routes_moved;  /* from a switch with hosts to a host, that worked and change anyway */
    bool overlap_may_loop;  /* the union of the old and the new CDG has a cycle */
};

enum route_mode {
    ROUTE_INITIAL,
    ROUTE_REPAIR, /* sound routes in force stay, and the rest are repaired */
};

/* If the job is cancelled the tables are missing or incomplete, but must still be freed. */
struct route_tables route_unicast(const struct route_job *job, enum route_mode mode);
void route_tables_free(struct route_tables *tables);
/* Frees what 'kept' points at, and moves the plan's cache there. With no plan, it leaves NULL. An
 * incremental plan leaves it as it is. */
void route_keep_cache(struct route_cache **kept, struct route_tables *plan);

/* quality.c: path lengths, link loads and effective bandwidth of the routes between computers.
 * Only each port's base LID is followed. A pair asks for the rate of its slower host. */

struct route_quality {
    uint64_t pairs; /* of computers on switches, in each direction */
    uint64_t unreachable_pairs;
    double mean_hops; /* switches passed */
    unsigned most_hops;

    /* In host pairs, over one direction of a link between switches. A pair counts as what it asks
     * for over the link's rate: twice on a link of half its speed. */
    uint64_t max_link_load;
    fabric_port_id busiest_link; /* FABRIC_NONE if none carries anything */
    uint64_t load_bound;         /* no routing can make the busiest link's load less */

    /* Effective bandwidth: the mean share of what it asks for that a flow gets in a permutation. */
    double shift_bandwidth;  /* each host sends to the one a fixed distance on in name order */
    double random_bandwidth; /* over random permutations */
    /* The share of each such permutation's slowest flow, on average. */
    double slowest_in_shifts, slowest_at_random;
};

/* Follows the switches' own tables, which must have passed route_check(). The shifts go by
 * the hints' order of hosts. 'can_wait' is as in a job. */
struct route_quality route_measure(const struct fabric *fabric, struct route_hints hints,
                                   bool can_wait);

#endif
