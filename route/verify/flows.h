/* route/verify/flows.h - which switches the working routes from hosts to one LID pass. */
#ifndef FM_ROUTE_VERIFY_FLOWS_H
#define FM_ROUTE_VERIFY_FLOWS_H

#include "route/job.h"

struct route_flows {
    uint32_t *through; /* for each node: the switches with hosts whose routes pass it */
    /* Private. */
    const struct route_job *job;
    fabric_port_id *hosts; /* for each LID */
    fabric_node_id *leaves;
    size_t leaf_count;
};

struct route_flows route_flows_create(const struct route_job *job);
void route_flows_free(struct route_flows *flows);
/* By 'tables', or where that or its entry is NULL, by those in force. Returns how many of the
 * routes pass a switch that is marked; 'marks' may be NULL. */
uint64_t route_flows_follow(struct route_flows *flows, struct fabric_lft *const *tables,
                            fabric_lid lid, const bool *marks);

#endif
