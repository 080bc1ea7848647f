/* route/unicast.h - forwarding tables that are free of credit loops on any topology.
 *
 * Routes to hosts and to switches obey one up/down rule (route/choices.h). So does any tree that
 * hangs from the same root, which leaves room for multicast on the same lane. */
#ifndef FM_ROUTE_UNICAST_H
#define FM_ROUTE_UNICAST_H

#include "route/job.h"

struct route_tables {
    struct fabric_lft **by_node; /* NULL for all but switches */
    uint32_t node_count;
    fabric_node_id root; /* FABRIC_NONE if there is no switch */
};

enum route_mode {
    ROUTE_AFRESH,
    ROUTE_KEEPING, /* an entry of a switch's present table stays while it is a valid choice */
};

/* If the job is cancelled the tables are incomplete, but must still be freed. */
struct route_tables route_unicast(const struct route_job *job, enum route_mode mode);
void route_tables_free(struct route_tables *tables);

#endif
