/* route/job.h - what the router and the checker are given. Neither does I/O or reads a clock. */
#ifndef FM_ROUTE_JOB_H
#define FM_ROUTE_JOB_H

#include "fabric/fabric.h"

/* A port's LIDs; 'count' is 0 if it has none. On a switch's external port with no link in the
 * model, they are LIDs that are to leave by that port. */
struct route_lids {
    fabric_lid first;
    uint32_t count;
};

struct route_job {
    const struct fabric *fabric;   /* links marked 'unrouted' are left out */
    const struct route_lids *lids; /* for each port */
    fabric_lid top;
    uint64_t root_guid;           /* of the routes in force, or 0 */
    const atomic_bool *cancelled; /* may be NULL; once set, the work fails quickly */
};

static inline bool route_is_cancelled(const struct route_job *job)
{
    return job->cancelled && atomic_load_explicit(job->cancelled, memory_order_relaxed);
}

#endif
