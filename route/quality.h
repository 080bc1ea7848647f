/* route/quality.h - path lengths, link loads and effective bandwidth of the routes between hosts.
 * Link speeds are ignored, and only each port's base LID is followed. */
#ifndef FM_ROUTE_QUALITY_H
#define FM_ROUTE_QUALITY_H

#include "route/job.h"

struct route_quality {
    uint64_t pairs; /* of hosts on switches, in each direction */
    uint64_t unreachable_pairs;
    double mean_hops; /* switches passed */
    unsigned most_hops;

    /* In host pairs, over one direction of a link between switches. */
    uint64_t max_link_load;
    fabric_port_id busiest_link; /* FABRIC_NONE if none carries anything */
    uint64_t load_bound;         /* no routing can make the busiest link's load less */

    /* Effective bandwidth: the mean share of a link that a flow gets in a permutation. */
    double shift_bandwidth;  /* each host sends to the one a fixed distance on in name order */
    double random_bandwidth; /* over random permutations */
};

/* Follows the switches' own tables, which must have passed route_check(). The shifts go by
 * the hints' order of hosts. */
struct route_quality route_measure(const struct fabric *fabric, struct route_hints hints);

#endif
