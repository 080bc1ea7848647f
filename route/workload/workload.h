/* route/workload/workload.h - routes for a workload: the hosts of one job of a scheduler. ("Job"
 * alone means the router's own, or the sweep's.)
 *
 * On each rail, a workload's servers send in a ring, and all to all by shifts. It changes only the
 * entries for its own LIDs, on the ways between its own hosts. It remembers what each was before,
 * so that it leaves no trace. docs/reference/routing.md has the method. */
#ifndef FM_ROUTE_WORKLOAD_WORKLOAD_H
#define FM_ROUTE_WORKLOAD_WORKLOAD_H

#include "route/unicast.h"

/* An entry that a workload has changed, and what it would be without. */
struct route_detour {
    uint64_t switch_guid;
    uint8_t usual_exit;
};

/* A server's port on one rail. */
struct route_member {
    fabric_lid lid;     /* 0 if it has none, or is not there */
    uint32_t ring_mark; /* a hash of the way by which its ring flow came last; 0 if not known */
    struct route_detour *detours;
    size_t detour_count, detour_room;
};

struct route_workload {
    uint32_t servers, rails;
    struct route_member *members; /* rail by rail, each in the ring's order */
    bool has_left_traces;         /* some entry could not go back */
};

struct route_workload route_workload_create(uint32_t servers, uint32_t rails);
struct route_workload route_workload_copy(const struct route_workload *workload);
void route_workload_free(struct route_workload *workload);
/* From a copy, where the members still have its LIDs. Returns whether any has changed. */
bool route_workload_take_detours(struct route_workload *workload,
                                 const struct route_workload *copy);
/* Forgets the member's detours and its mark. */
void route_member_reset(struct route_member *member);
/* The member's detour at that switch, which is added if it has none. */
struct route_detour *route_member_detour(struct route_member *member, struct route_detour detour);

/* The ring flows of all workloads on a lasting router's links. They hold only while nothing but
 * route_workload_step() changes its routes. Starts zeroed. */
struct route_workload_loads {
    uint32_t link_count;
    int32_t *rings;         /* for each link */
    int32_t *rings_through; /* for each switch */
};

/* Whether the cache has a router, and the loads are for its links. */
bool route_workload_loads_fit(const struct route_workload_loads *loads,
                              const struct route_cache *cache);
/* Makes them all zero. False if the cache, which may be NULL, has no router. */
bool route_workload_loads_clear(struct route_workload_loads *loads,
                                const struct route_cache *cache);
void route_workload_loads_free(struct route_workload_loads *loads);

/* Between switches, that routes may use. 0 if the cache, which may be NULL, has no router. */
uint32_t route_count_cables(const struct route_cache *cache);

struct route_ring_figures {
    uint32_t most_flows; /* of all workloads, on any link that its rings take */
    bool is_crowded;     /* some flow shares a link, or takes a slow one */
    bool is_disturbed;   /* some flow no longer comes by its mark */
};

/* Adds the workload's to the loads, 'sign' times. */
void route_count_rings(struct route_workload_loads *loads, const struct route_cache *cache,
                       struct route_workload *workload, int sign);
/* Its rings must be in the loads. With 'accepts', the ways that they take become their marks. */
struct route_ring_figures route_judge_rings(struct route_workload_loads *loads,
                                            const struct route_cache *cache,
                                            struct route_workload *workload, bool accepts);

enum route_workload_task {
    ROUTE_MEND_RINGS, /* only ring flows that a repair has moved may move again */
    ROUTE_PLACE,      /* any flow of the rings and the shifts moves, if that gains something */
    ROUTE_WITHDRAW,   /* all entries go back to what they were */
};

/* Plans that with the job's cache. The workload's rings must be in the loads, and stay there unless
 * it is withdrawn. On failure there is no plan, and the cache is empty. */
bool route_workload_step(const struct route_job *job, struct route_workload_loads *loads,
                         struct route_workload *workload, enum route_workload_task task,
                         struct route_tables *plan);

#endif
