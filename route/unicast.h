/* route/unicast.h - forwarding tables that are free of credit loops on any topology.
 *
 * Routes to hosts and to switches obey one up/down rule (route/choices.h). So does any tree that
 * hangs from the same root, which leaves room for multicast on the same lane. */
#ifndef FM_ROUTE_UNICAST_H
#define FM_ROUTE_UNICAST_H

#include "route/job.h"

enum {
    ROUTE_DESCRIPTION_SIZE = 200
};

struct route_tables {
    struct fabric_lft **by_node; /* NULL for all but switches */
    uint32_t node_count;
    fabric_node_id root; /* of the first tree; FABRIC_NONE if there is no switch */

    /* These two go into the job for route_check(). */
    unsigned lanes; /* that the routes rely on: the job's, or 1 where more would not help */
    struct route_trees trees;

    char description[ROUTE_DESCRIPTION_SIZE]; /* what was recognised, and the method */
    uint32_t lids_changed; /* for which some switch's entry differs from its present one */
    uint64_t routes_moved; /* from a switch with hosts to a host, that worked and change anyway */
    bool overlap_may_loop; /* the old and the new routes together hold a credit loop */
};

enum route_mode {
    ROUTE_AFRESH,
    ROUTE_KEEPING,  /* what the switches hold stays where it is sound; the rest is repaired */
    ROUTE_DRIFTING, /* as ROUTE_KEEPING, and then some LIDs move to better routes */
};

/* If the job is cancelled the tables are incomplete, but must still be freed. */
struct route_tables route_unicast(const struct route_job *job, enum route_mode mode);
void route_tables_free(struct route_tables *tables);

#endif
