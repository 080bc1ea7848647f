/* route/unicast.h - the router: plans LFTs that are free of credit loops on any topology.
 *
 * All that it needs to know of earlier routes is in the switches' LFTs. So a restart, a takeover
 * and a repair are the same job. docs/reference/routing.md has the method. */
#ifndef FM_ROUTE_UNICAST_H
#define FM_ROUTE_UNICAST_H

#include "route/job.h"

enum {
    ROUTE_DESCRIPTION_SIZE = 240
};

struct route_tables {
    struct fabric_lft **by_node; /* NULL for all but switches */
    uint32_t node_count;
    fabric_node_id root; /* of the escape tree; FABRIC_NONE if there is no switch */

    struct route_trees trees;  /* for the check, and for the next job */
    struct route_cache *cache; /* makes the next repair quicker; may be NULL */

    char description[ROUTE_DESCRIPTION_SIZE]; /* what was recognised, and the method */
    uint32_t lids_changed;  /* for which some switch's entry differs from its present one */
    uint32_t lids_stranded; /* beyond unseen switches, to which some host has no safe route */
    uint64_t routes_moved;  /* from a switch with hosts to a host, that worked and change anyway */
    bool overlap_may_loop;  /* the union of the old and the new CDG has a cycle */
};

enum route_mode {
    ROUTE_INITIAL,
    ROUTE_REPAIR, /* sound routes in force stay, and the rest are repaired */
    ROUTE_DRIFT,  /* as ROUTE_REPAIR, and then some LIDs move to better routes */
};

/* If the job is cancelled the tables are incomplete, but must still be freed. */
struct route_tables route_unicast(const struct route_job *job, enum route_mode mode);
void route_tables_free(struct route_tables *tables);
/* Frees what 'kept' points at, and moves the plan's cache there. With no plan, it leaves NULL. */
void route_keep_cache(struct route_cache **kept, struct route_tables *plan);

#endif
