/* route/topology/dests.h - the destinations: the LIDs to route to. A computer's rank is its place
 * in the host order, by which jobs are assumed to be placed. */
#ifndef FM_ROUTE_TOPOLOGY_DESTS_H
#define FM_ROUTE_TOPOLOGY_DESTS_H

#include "route/job.h"
#include "route/topology/graph.h"

/* The traffic that a LID is assumed to get from each host. Most programs use only the base LID. */
enum {
    ROUTE_FIRST_LID_WEIGHT = 4,
    ROUTE_FURTHER_LID_WEIGHT = 1,
};

struct route_dest {
    fabric_lid lid;
    uint32_t egress; /* the last switch on its routes */
    uint32_t rank;   /* among the computers, or ROUTE_NONE */
    uint8_t exit;
    uint8_t offset; /* from its port's base LID */
    uint8_t lids;   /* that its port has */
    uint8_t weight; /* 0 for a switch's own LID */
    bool departed;  /* its host is gone, and the routes wait for its return */
};

struct route_dests {
    /* The computers' base LIDs, by rank; then other hosts' and switches'; then further LIDs. */
    struct route_dest *all;
    uint32_t count;
    uint32_t computer_count;
    uint32_t *by_lid; /* an index into 'all', or ROUTE_NONE; up to the top */
    fabric_lid top;
};

struct route_dests route_dests_list(const struct route_job *job, const struct route_graph *graph);
/* Adds the unowned LIDs that the present LFTs lead to a port without a cable. */
void route_dests_add_departed(struct route_dests *dests, const struct route_job *job,
                              const struct route_graph *graph);
/* Leaves the first 'count'. */
void route_dests_truncate(struct route_dests *dests, uint32_t count);
/* NULL if there is none. */
const struct route_dest *route_dest_of(const struct route_dests *dests, fabric_lid lid);
void route_dests_free(struct route_dests *dests);

#endif
