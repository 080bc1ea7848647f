/* route/quality.h - how good the routes between hosts are. Every link counts the same,
 * whatever its speed, and only each port's first LID is followed. */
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

    /* The mean share of a link that a flow gets while every host sends to one other. */
    double shift_bandwidth;  /* the host a fixed distance on in name order */
    double random_bandwidth; /* any */
};

/* Follows the switches' own tables, which must have passed route_check(). The shifts go by
 * the hints' order of hosts. */
struct route_quality route_measure(const struct fabric *fabric, struct route_hints hints);

#endif
