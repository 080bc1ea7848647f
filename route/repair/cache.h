/* route/repair/cache.h - the parts of the router that lasts between jobs.
 *
 * Between jobs its LFTs are those of its last plan. They are complete, the loads are theirs, and
 * the CDG holds their dependencies, beside some that no route takes any longer. A host that has
 * left still counts in the loads, since it is expected back. */
#ifndef FM_ROUTE_REPAIR_CACHE_H
#define FM_ROUTE_REPAIR_CACHE_H

#include "cs/alloc.h"
#include "route/core/cost.h"
#include "route/repair/repair.h"

/* A growing list. Starts zeroed. */
#define ROUTE_LIST_OF(type) \
    struct {                \
        type *items;        \
        size_t count, room; \
    }
#define ROUTE_PUT(list, item) (*CS_APPEND((list).items, (list).count, (list).room) = (item))

struct route_cache {
    struct route_router *router; /* NULL once it has been emptied */
    struct route_trees trees;
    char description[ROUTE_DESCRIPTION_SIZE];
    fabric_node_id *roots; /* the hints for which the shape was found */
    size_t root_count;

    struct route_lft_set *handed_out;
    struct fabric_lft **handed_tables; /* the same for each switch; borrowed */
    struct fabric_changes watched;     /* switches that may not come to hold theirs */

    /* The LIDs that leave at each switch, as chains that end with 0. */
    fabric_lid *first_lids;
    fabric_lid *next_lids;

    /* For the job under way. */
    struct route_sink_tree before; /* scratch space */
    bool *is_patched;              /* for each LID: some entry has changed */
    bool trees_are_in_doubt;
};

#define ROUTE_EACH_LID_AT(lid, cache, at) \
    for (fabric_lid lid = (cache)->first_lids[at]; lid; (lid) = (cache)->next_lids[lid])

/* ---- survey.c: how the fabric differs from the router ---- */

struct route_cable {
    struct route_exit ends[2];
    float slowness;
};

struct route_senders {
    uint32_t at;
    uint8_t hosts;
};

struct route_survey {
    ROUTE_LIST_OF(uint32_t) lost_switches;
    ROUTE_LIST_OF(uint32_t) lost_links;           /* both directions, one after the other */
    bool *is_lost;                                /* for each link; NULL if none is */
    ROUTE_LIST_OF(struct route_cable) new_cables; /* each may be there twice */
    bool has_other_speeds;
    bool has_other_dests;

    ROUTE_LIST_OF(struct route_senders) senders; /* of switches where they differ */
    ROUTE_LIST_OF(struct route_exit) new_exits;  /* whose LIDs are not destinations there yet */
    ROUTE_LIST_OF(uint32_t) other_lfts; /* switches that are frozen or hold another table */

    /* For each LID; both are NULL if no LID is marked. */
    bool *is_disowned; /* its destination is wrong or missing */
    bool *is_doubted;  /* that, or the switches do not hold the router's entries for it */
};

/* False if too much has changed. It updates in the router only what no route depends on: which
 * hosts have departed, which switches are frozen, their built-in nodes, and the links' speeds. */
bool route_survey(struct route_cache *cache, struct route_survey *survey);
void route_survey_free(struct route_survey *survey);

/* ---- breaks.c: the routes that crossed lost links ---- */

struct route_breaks;

/* Finds those of the LIDs that are not doubted, and takes their traffic out of the loads. The graph
 * must still have the links. */
struct route_breaks *route_breaks_find(struct route_router *router,
                                       const struct route_survey *survey);
void route_breaks_free(struct route_breaks *breaks);
bool route_is_broken(const struct route_breaks *breaks, fabric_lid lid);
/* Gives them new routes, unless a working route would have to move. It then changes no entry. */
bool route_breaks_mend(struct route_breaks *breaks, struct route_grower *grower,
                       const struct route_costs *costs, const struct route_dest *dest);

struct route_flow {
    uint32_t at;
    int32_t load;
    fabric_lid lid;
    uint8_t exit;
};

/* Traffic that is added to the loads, along routes that deliver, by route_flows_finish() at the
 * latest. */
struct route_flows {
    struct route_router *router;
    uint32_t count;
    struct route_flow all[256];
};

void route_flows_finish(struct route_flows *flows);

static inline void route_flows_add(struct route_flows *flows, uint32_t at,
                                   const struct route_dest *dest, int32_t hosts)
{
    flows->all[flows->count++] = (struct route_flow){at, hosts * dest->weight, .lid = dest->lid};
    if (flows->count == CS_COUNT(flows->all))
        route_flows_finish(flows);
}

#endif
