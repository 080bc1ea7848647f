/* route/workload/draft.h - a workload's flows, and the routes that they are to get. Nothing changes
 * in the router until all are chosen, so that each LID moves once. */
#ifndef FM_ROUTE_WORKLOAD_DRAFT_H
#define FM_ROUTE_WORKLOAD_DRAFT_H

#include "route/balance/move.h"
#include "route/repair/cache.h"
#include "route/workload/workload.h"

/* A member that the router knows. */
struct route_receiver {
    const struct route_dest *dest;
    struct route_member *member;
    uint32_t first, count; /* the receivers of its rail */

    ROUTE_LIST_OF(struct route_hop) hops;
    size_t ring_hops; /* the first ones, which are the whole way of its ring flow */
};

struct route_draft {
    struct route_router *router;
    struct route_workload_loads *loads;
    struct route_receiver *receivers;
    uint32_t count;
};

#define ROUTE_EACH_RECEIVER(receiver, draft)                      \
    for (struct route_receiver * (receiver) = (draft)->receivers; \
         (receiver) < (draft)->receivers + (draft)->count; (receiver)++)

struct route_draft route_draft_create(struct route_router *router,
                                      struct route_workload_loads *loads,
                                      struct route_workload *workload);
void route_draft_free(struct route_draft *draft);

/* Aims the mover at the routes that the receiver would have without its workload, and admits them.
 * Returns whether all of them fit. */
bool route_aim_at_usual_routes(struct route_mover *mover, struct route_receiver *receiver);

/* In its rail's ring. */
static inline uint32_t route_place_of(const struct route_draft *draft,
                                      const struct route_receiver *receiver)
{
    return (uint32_t)(receiver - draft->receivers) - receiver->first;
}

/* The switch at which the flow of that shift starts. The ring is shift 1. */
static inline uint32_t route_sender_of(const struct route_draft *draft,
                                       const struct route_receiver *receiver, uint32_t shift)
{
    uint32_t place = route_place_of(draft, receiver);
    uint32_t sender = place >= shift ? place - shift : place + receiver->count - shift;

    return draft->receivers[receiver->first + sender].dest->egress;
}

/* By the router's LFTs. ROUTE_NONE at the egress switch, or where the route breaks. */
static inline uint32_t route_link_towards(const struct route_router *router, uint32_t at,
                                          const struct route_dest *dest)
{
    return route_link_at(&router->graph, at, router->lfts.exits[at][dest->lid]);
}

/* Only during a job. */
static inline uint64_t route_guid_at(const struct route_router *router, uint32_t at)
{
    return fabric_node(router->job->fabric, router->graph.switches[at].node)->info.guid;
}

static inline bool route_leads_up(const struct route_router *router, uint32_t link)
{
    return route_shape_is_above(&router->shape, router->graph.links[link].to,
                                route_link_from(&router->graph, link));
}

/* A first look at a dependency; either link may be ROUTE_NONE. On a tree, one from a link down to a
 * link up might fit now, but would stand in the way of repairs. */
static inline enum route_dep_state route_judge_turn(const struct route_router *router, uint32_t in,
                                                    uint32_t out)
{
    if (in == ROUTE_NONE || out == ROUTE_NONE)
        return ROUTE_DEP_ADMITTED;
    if (router->shape.levels)
        return !route_leads_up(router, in) && route_leads_up(router, out) ? ROUTE_DEP_BLOCKED
                                                                          : ROUTE_DEP_FORWARD;
    return router->graph.lanes > 1
               ? ROUTE_DEP_FORWARD
               : route_cdg_classify(&router->cdg, (struct route_dep){in, out, 0});
}

/* rings.c: fills in each receiver's ring hops. The workload must not be in the loads. */
void route_draft_rings(struct route_draft *draft, struct route_mover *mover,
                       enum route_workload_task task);
/* Fills them in with the ways that the flows take now. */
void route_draft_present_rings(struct route_draft *draft);

/* shifts.c: then adds hops for the other flows. */
void route_draft_shifts(struct route_draft *draft);

#endif
