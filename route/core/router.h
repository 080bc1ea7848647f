/* route/core/router.h - the router's working state, its parallel tasks and its spanning trees. */
#ifndef FM_ROUTE_CORE_ROUTER_H
#define FM_ROUTE_CORE_ROUTER_H

#include "route/core/load.h"
#include "route/topology/topology.h"

#define ROUTE_SHIFT_SAMPLES 32

/* A spanning tree for each component, with its dependencies admitted in both directions. So it
 * gives an escape path between any two switches, whatever else is blocked. It is also the first
 * multicast tree. */
struct route_escape_tree {
    uint32_t *links; /* for each switch: towards the root, or ROUTE_NONE there */
    uint32_t *order; /* each switch after the one above it */
    uint32_t root;   /* of the largest component */
};

struct route_router {
    const struct route_job *job;
    struct route_graph graph;
    struct route_dests dests;
    struct route_shape shape;

    struct route_lfts lfts;
    struct route_usage usage;   /* its loads follow the LFTs as they change */
    struct route_shifts shifts; /* likewise, while they are counted */
    struct route_cdg cdg;
    struct route_escape_tree escape;
    struct route_sink_tree tree; /* scratch space */

    bool *touched; /* for each LID: route_close() has written it; may be NULL */
    bool overlap_may_loop;
    bool keeps_gaps; /* its initial routes wait for missing computers; see route_dmodk() */
};

/* With the job's graph, destinations and shape, and no LFTs yet. */
struct route_router *route_router_create(const struct route_job *job);
/* Accepts NULL. */
void route_router_destroy(struct route_router *router);

/* Follows all routes again. */
static inline void route_update_usage(struct route_router *router)
{
    route_usage_free(&router->usage);
    router->usage =
        route_usage_of(router->job, &router->graph, &router->dests, &router->lfts, NULL);
}

static inline double route_shift_bandwidth(const struct route_router *router,
                                           const struct route_lfts *lfts)
{
    return route_bandwidth(router->job, &router->graph, &router->dests, lfts, ROUTE_SHIFTS,
                           ROUTE_SHIFT_SAMPLES)
        .mean;
}

/* Keeps exact shift counts until route_shifts_free(), if memory allows. */
static inline void route_count_shifts(struct route_router *router)
{
    router->shifts = route_shifts_create(router);
}

/* Reads a destination's routes into the router's tree, and takes their traffic out of the loads. */
static inline void route_open(struct route_router *router, const struct route_dest *dest)
{
    route_sink_read(&router->tree, &router->lfts, dest);
    route_sink_add_load(&router->tree, router->usage.loads, -1);
    route_shifts_count(&router->shifts, &router->tree, -1);
}

/* Puts the tree, which must be traced, back into the LFTs and the loads. */
static inline void route_close(struct route_router *router)
{
    if (router->touched)
        router->touched[router->tree.dest->lid] = true;
    route_sink_write(&router->tree, &router->lfts);
    route_sink_add_load(&router->tree, router->usage.loads, 1);
    route_shifts_count(&router->shifts, &router->tree, 1);
}

/* ---- grow.c; see also cost.h ---- */

struct route_costs;
struct route_grower;

/* As route_grow(), for a part of a sink tree: its gaps, and in 'order' their neighbours and the
 * routes from those. The gaps join 'order'. False if one is left, since no working route moves. */
bool route_grow_gaps(struct route_grower *grower, const struct route_costs *costs,
                     struct route_sink_tree *part, const uint32_t *gaps, uint32_t gap_count);

/* ---- parallel.c ---- */

struct route_task {
    /* Changes the tree and leaves it traced; its own traffic is not in 'loads'. In a batch it must
     * change nothing else that workers share. */
    void (*rework)(void *context, unsigned worker, struct route_sink_tree *tree,
                   const int64_t *loads);
    /* Called for one tree at a time, in a fixed order. Returns whether to keep it; NULL keeps all.
     */
    bool (*accept)(void *context, const struct route_sink_tree *tree);
    void *context;
};

/* Fabrics with exact shift counts are small, and workers could not share those counts. */
static inline bool route_works_in_batches(const struct route_router *router)
{
    return !router->shifts.flows;
}

unsigned route_task_workers(const struct route_router *router);

/* Runs it for every 'stride'th destination from index 'first', except those without traffic. */
void route_task_run(struct route_router *router, const struct route_task *task, uint32_t first,
                    uint32_t stride);

/* ---- spanning_tree.c ---- */

static inline bool route_names_a_tree(const struct route_trees *trees, fabric_lid lid)
{
    bool names_one = false;

    for (unsigned slot = 0; slot < ROUTE_TREES; slot++)
        names_one |= trees->lids[slot] == lid;
    return names_one;
}

/* 0 if it has none. */
fabric_lid route_lid_of_switch(const struct route_router *router, uint32_t at);

/* Finds an escape tree, by preference the one in force, and admits its dependencies. Each root's
 * own LID is routed along it, so that it can be found again in the LFTs after a restart. If some
 * component has none that fits, it admits nothing and returns false. An empty CDG always has
 * room. */
bool route_find_escape_tree(struct route_router *router);

/* Admits the dependencies of further multicast trees, so that new routes respect them: what is left
 * of the job's if they are 'in_force', or else those that a fat tree has room for. */
void route_reserve_multicast_trees(struct route_router *router, bool in_force);

/* For the routes in the router's sink tree, which were a multicast tree until those of the switches
 * in 'moved' changed: admits the new dependencies, if all of them fit. */
bool route_mend_multicast_tree(struct route_router *router, const uint32_t *moved, uint32_t count);

/* The job's trees where they still fit. Others follow the routes to the root's hosts, which spreads
 * them over a fat tree's spines, or else the escape tree. With 'spread', one that had to fall back
 * on the escape tree is tried again. */
struct route_trees route_choose_multicast_trees(struct route_router *router, bool spread);

#endif
