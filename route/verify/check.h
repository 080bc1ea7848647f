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
 * all is well. */
bool route_check(const struct route_job *job, struct fabric_lft *const *tables,
                 struct route_verdict *verdict);

/* The same, and replaces 'cdg', which starts zeroed, by that of the LFTs and the trees. */
bool route_check_into(const struct route_job *job, struct fabric_lft *const *tables,
                      struct route_verdict *verdict, struct route_port_cdg *cdg);

#endif
