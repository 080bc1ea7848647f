/* route/verify/overlap.h - proves the way from the tables in force to checked ones, for any order
 * of writes that route/transition.h allows. Like the checker, it shares no logic with the router.
 *
 * Where old and new routes together could form a credit loop, it chooses old entries to withdraw
 * first, as a cut would. */
#ifndef FM_ROUTE_VERIFY_OVERLAP_H
#define FM_ROUTE_VERIFY_OVERLAP_H

#include "route/job.h"
#include "route/verify/port_cdg.h"

struct route_entry {
    fabric_node_id node;
    fabric_lid lid;
};

struct route_overlap {
    /* Unless it is NULL, all of this is for the way to these tables, from which the rest is to be
     * proved anew. They move the hosts' routes alone, which pauses fewer. */
    struct fabric_lft **midway;
    uint32_t node_count;
    struct route_entry *withdrawals;
    size_t count;
    uint64_t routes_paused; /* by those: from a switch with hosts to a host, that work */
    bool groups_go_first;   /* multicast must leave its old trees before any table changes */
};

/* 'wanted' is NULL for nodes that are not written. 'waits' are those of the tables that all will
 * hold in the end, as the checker found them. */
struct route_overlap route_overlap_find(const struct route_job *job,
                                        struct fabric_lft *const *wanted,
                                        const struct route_port_cdg *cdg, bool may_stop_midway);
void route_overlap_free(struct route_overlap *overlap);

#endif
