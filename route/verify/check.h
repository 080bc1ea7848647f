/* route/verify/check.h - the checker: proves a set of LFTs before any is sent. It shares no logic
 * with the router.
 *
 * Every entry must deliver its LID or hand it to another switch, and the CDG of the routes and the
 * multicast trees must be acyclic. A forwarding loop would be a cycle in it, so together these
 * prove delivery too. */
#ifndef FM_ROUTE_VERIFY_CHECK_H
#define FM_ROUTE_VERIFY_CHECK_H

#include "cs/error.h"
#include "route/job.h"
#include "route/verify/port_cdg.h"

struct route_verdict {
    uint64_t broken_entries;
    bool has_loop;           /* a credit loop or a forwarding loop */
    struct cs_error finding; /* the worst one */
};

/* 'tables' has one for each node; NULL drops everything. The job's lanes and trees count. True if
 * all is well. 'cdg', unless NULL, starts zeroed, and is replaced by that of the LFTs and the
 * trees. */
bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict, struct route_port_cdg *cdg);

/* overlap.c: proves the transition from the LFTs in force to checked ones. The union
 * of the old, the new and the mixed routes' dependencies must be acyclic, for any order of writes
 * that route/transition.c allows. Like the checker, it shares no logic with the router.
 *
 * Where that union has a cycle, it chooses old entries to withdraw first, as a cut would. */

struct route_entry {
    fabric_node_id node;
    fabric_lid lid;
};

struct route_overlap {
    /* If not NULL, intermediate LFTs that move only the hosts' routes, which pauses fewer. The
     * other fields then describe the transition to these, and the rest must be proved
     * afterwards. */
    struct fabric_lft **midway;
    uint32_t node_count;
    struct route_entry *withdrawals;
    size_t count;
    uint64_t routes_paused; /* working routes from a switch with hosts to a host */
    bool groups_go_first;   /* multicast must leave its old trees before any LFT changes */
};

/* 'wanted' is NULL for nodes that are not written. 'cdg' is the checker's, of the final LFTs. */
struct route_overlap route_overlap_find(const struct route_job *job,
                                        struct fabric_lft *const *wanted,
                                        const struct route_port_cdg *cdg, bool may_stop_midway);
void route_overlap_free(struct route_overlap *overlap);

#endif
