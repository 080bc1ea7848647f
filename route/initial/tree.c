/* A fat tree's routes from scratch: D-mod-k, and local search where that leaves the loads uneven.
 *
 * Spare switches and service hosts would upset both. So the tree is routed without them, and they
 * are added to its routes afterwards. */
#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/core/cost.h"
#include "route/repair/repair.h"

#include <stdlib.h>

/* ---- Relieving the busiest links ---- */

#define LEAST_GAIN 0.01F
#define STEEP 100.0F
#define NEAR_THE_FLOOR 1.05
#define LOWER_PEAK 0.99
#define RUN_UP 0.97 /* the cost starts to climb below the load that links are to keep to */

enum {
    MOST_PASSES = 8
};

static double peak_of(const struct route_router *router)
{
    return route_peak_load(&router->graph, router->usage.loads);
}

/* Improves the routes to the marked destinations, at a cost that climbs steeply from that load. */
static void relieve(struct route_router *router, const bool *is_marked, double knee)
{
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    improver.costs.knee = (float)knee * improver.costs.scale;
    improver.costs.steepness = STEEP;
    for (uint32_t i = 0; i < router->dests.count && !route_is_cancelled(router->job); i++) {
        if (!is_marked[i])
            continue;
        route_open(router, &router->dests.all[i]);
        route_improve(&improver, &router->tree);
        route_close(router);
    }
    route_improver_free(&improver);
}

/* Marks the destinations that are forwarded over a link with more than that load. */
static void mark_above(const struct route_router *router, double load, bool *is_marked)
{
    const struct route_graph *graph = &router->graph;
    const struct route_dests *dests = &router->dests;

    for (uint32_t i = 0; i < dests->count; i++)
        is_marked[i] = false;
    ROUTE_EACH_SWITCH(at, graph) {
        ROUTE_EACH_CABLE_OF(link, graph, at) {
            if ((double)router->usage.loads[link] * graph->links[link].slowness <= load)
                continue;
            for (uint32_t i = 0; i < dests->count; i++)
                is_marked[i] |= dests->all[i].weight && router->lfts.exits[at][dests->all[i].lid] ==
                                                            graph->links[link].port;
        }
    }
}

/* The load below which a link is not worth relieving: that of a computer's own link, or a little
 * over what some switch's uplinks must carry on average. */
static double floor_of(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    double floor = 0;

    for (uint32_t i = 0; i < router->dests.count; i++)
        floor += router->dests.all[i].weight;
    ROUTE_EACH_SWITCH(at, graph) {
        double load = 0, capacity = 0;

        ROUTE_EACH_CABLE_OF(link, graph, at) {
            if (!route_shape_is_above(&router->shape, graph->links[link].to, at))
                continue;
            load += (double)router->usage.loads[link];
            capacity += 1 / graph->links[link].slowness;
        }
        if (load > 0)
            floor = CS_MAX(floor, NEAR_THE_FLOOR * load / capacity);
    }
    return floor;
}

/* LFTs that the router may go back to, and their figures. */
struct fallback {
    struct route_lfts lfts;
    double peak, shifts;
};

static struct fallback note_fallback(struct route_router *router)
{
    double shifts = route_shift_bandwidth(router, &router->lfts);

    return (struct fallback){route_checkpoint(router), peak_of(router), shifts};
}

/* A share of the peak load is worth as much as the same share of shift bandwidth. */
static void keep_the_better(struct route_router *router, struct fallback *fallback)
{
    if (peak_of(router) * fallback->shifts >
        fallback->peak * route_shift_bandwidth(router, &router->lfts))
        route_roll_back(router, &fallback->lfts);
    route_lfts_free(&fallback->lfts);
}

/* Local search leaves a link busy if relieving it makes shifts collide. Yet all-to-all traffic
 * waits for that one link. */
static void lower_peak(struct route_router *router, double floor)
{
    if (peak_of(router) <= floor || route_is_cancelled(router->job))
        return;

    struct fallback searched = note_fallback(router);
    bool *is_marked = cs_alloc(router->dests.count, sizeof(*is_marked));
    double last = INFINITY;

    route_count_shifts(router);
    for (unsigned pass = 0;
         pass < MOST_PASSES && peak_of(router) > floor && peak_of(router) < LOWER_PEAK * last;
         pass++) {
        last = peak_of(router);

        double knee = CS_MAX(floor, ROUTE_KNEE_TO_LOWER_PEAK * last);
        mark_above(router, knee, is_marked);
        relieve(router, is_marked, RUN_UP * knee);
    }
    route_shifts_free(&router->shifts);
    free(is_marked);
    keep_the_better(router, &searched);
}

/* ---- The tree itself ---- */

/* Whether the switches of each level have equally many cables to the rest of the tree. */
static bool is_complete(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    const struct route_shape *shape = &router->shape;
    uint32_t level = ROUTE_NONE, usual = 0;

    for (uint32_t i = shape->outlying_count; i < graph->switch_count; i++) {
        uint32_t at = shape->upward[i], cables = 0;

        if (route_shape_is_spare(shape, graph, at))
            continue;
        ROUTE_EACH_CABLE_OF(link, graph, at)
            cables += !route_shape_is_spare(shape, graph, graph->links[link].to);
        if (shape->levels[at] == level && cables != usual)
            return false;
        level = shape->levels[at];
        usual = cables;
    }
    return true;
}

/* A missing computer leaves its link from above idle, which is no reason to move the others. */
bool route_tree_is_even(const struct route_router *router)
{
    return route_shape_is_even(&router->shape, &router->graph, router->usage.loads) ||
           (router->keeps_gaps && is_complete(router) && peak_of(router) <= floor_of(router));
}

/* Of the entries for computers, at switches that have some. */
static uint64_t count_in_force(const struct route_router *router, const struct route_lfts *lfts)
{
    const struct route_dests *dests = &router->dests;
    uint64_t count = 0;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        const struct route_switch *leaf = &router->graph.switches[at];
        const struct fabric_lft *held = fabric_node(router->job->fabric, leaf->node)->lft;

        for (uint32_t i = 0; leaf->computers && i < dests->computer_count; i++)
            count += lfts->exits[at][dests->all[i].lid] == fabric_lft_exit(held, dests->all[i].lid);
    }
    return count;
}

/* Closing the gaps of missing computers suits shifts on a plain tree, but not on rails. And it
 * gives most of the others new routes. */
static void lay_dmodk(struct route_router *router)
{
    router->keeps_gaps = route_dmodk(router, &router->lfts, true);
    if (!router->keeps_gaps || route_is_cancelled(router->job))
        return;

    struct route_lfts gaps = router->lfts,
                      dense = route_lfts_empty(&router->graph, router->job->top);
    route_dmodk(router, &dense, false);
    if (route_is_cancelled(router->job))
        router->keeps_gaps = true;
    else if (router->job->stays_near)
        router->keeps_gaps = count_in_force(router, &gaps) > count_in_force(router, &dense);
    else
        router->keeps_gaps =
            route_shift_bandwidth(router, &gaps) > route_shift_bandwidth(router, &dense);
    router->lfts = router->keeps_gaps ? gaps : dense;
    route_lfts_free(router->keeps_gaps ? &dense : &gaps);
}

/* A fat tree with spare links has uneven loads, and yet D-mod-k may be the best there is. */
static void search_if_it_helps(struct route_router *router)
{
    if (route_is_cancelled(router->job) || route_tree_is_even(router))
        return;

    struct fallback start = note_fallback(router);
    route_search_locally(router);
    lower_peak(router, CS_MIN(floor_of(router), start.peak));
    keep_the_better(router, &start);
}

static void route_whole(struct route_router *router)
{
    lay_dmodk(router);
    route_complete(router);
    search_if_it_helps(router);
}

/* ---- Spare switches and service hosts ---- */

enum {
    SPREADING_PASSES = 2,
    /* So many service hosts, or one for so many computers, move none of the computers' routes. */
    FEW_HOSTS = 4,
    FEW_SHARE = 64,
};

static bool is_service_host(const struct route_dest *dest, const bool *is_service)
{
    return is_service && dest->rank != ROUTE_NONE && is_service[dest->rank];
}

/* A copy of the fabric without them, or NULL if it has none. */
static struct fabric *strip(const struct route_router *router, const bool *is_service)
{
    const struct route_graph *graph = &router->graph;
    const struct route_dests *dests = &router->dests;
    bool *stays = cs_alloc(graph->switch_count, sizeof(*stays));
    bool has_any = is_service;

    for (const struct route_dest *dest = dests->all; dest < dests->all + dests->count; dest++)
        stays[dest->egress] |= dest->weight && !is_service_host(dest, is_service);
    /* Computers on an outlying switch may need others. */
    bool strips_outlying = true;
    ROUTE_EACH_SWITCH(at, graph)
        strips_outlying &= !(stays[at] && route_shape_is_outlying(&router->shape, at));
    ROUTE_EACH_SWITCH(at, graph) {
        if (route_shape_is_outlying(&router->shape, at))
            stays[at] = !strips_outlying;
        else
            stays[at] |= router->shape.levels[at] || router->shape.hangs_from_roots;
        has_any |= !stays[at] && graph->switches[at].node != FABRIC_NONE;
    }

    struct fabric *bare = has_any ? fabric_copy(router->job->fabric) : NULL;
    for (const struct route_dest *dest = dests->all; bare && dest < dests->all + dests->count;
         dest++) {
        if (is_service_host(dest, is_service) && !dest->departed)
            fabric_unlink(bare,
                          fabric_port_at(bare, graph->switches[dest->egress].node, dest->exit));
    }
    ROUTE_EACH_SWITCH(at, graph) {
        if (bare && !stays[at] && graph->switches[at].node != FABRIC_NONE)
            fabric_remove_node(bare, graph->switches[at].node);
    }
    free(stays);
    return bare;
}

/* Copies the routes of the bare tree over the router's. */
static void take_routes(struct route_router *router, const struct route_router *bare)
{
    ROUTE_EACH_SWITCH(from, &bare->graph) {
        uint32_t at = route_switch_of(&router->graph, bare->graph.switches[from].node);

        for (uint32_t i = 0; i < bare->dests.count; i++) {
            fabric_lid lid = bare->dests.all[i].lid;

            route_lfts_set(&router->lfts, at, lid, bare->lfts.exits[from][lid]);
        }
        if (from == bare->escape.root)
            router->escape.root = at;
    }
}

/* D-mod-k would put a service host's traffic on top of one computer's. It is spread instead, as
 * far as possible over links that are less busy than the computers' busiest. */
static void spread_service_hosts(struct route_router *router, const bool *is_service, double peak)
{
    bool *is_marked = cs_alloc(router->dests.count, sizeof(*is_marked));

    for (uint32_t i = 0; i < router->dests.count; i++)
        is_marked[i] = is_service_host(&router->dests.all[i], is_service);
    for (unsigned pass = 0; pass < SPREADING_PASSES; pass++)
        relieve(router, is_marked, peak);
    free(is_marked);
}

static void route_around(struct route_router *router, const struct route_router *bare,
                         const bool *is_service)
{
    router->keeps_gaps = bare->keeps_gaps;
    route_dmodk(router, &router->lfts, router->keeps_gaps);
    take_routes(router, bare);
    route_complete(router);
    if (is_service && !route_is_cancelled(router->job))
        spread_service_hosts(router, is_service, peak_of(bare));

    /* So many are a load of their own, for which the others' routes make room. */
    uint32_t added = router->dests.computer_count - bare->dests.computer_count;
    if (added > CS_MAX(FEW_HOSTS, bare->dests.computer_count / FEW_SHARE))
        search_if_it_helps(router);
}

void route_initial_tree(struct route_router *router)
{
    bool *is_service = route_find_service_hosts(&router->graph, &router->dests, &router->shape);
    struct fabric *fabric = strip(router, is_service);
    struct route_job job = *router->job;

    job.fabric = fabric;

    struct route_router *bare = fabric ? route_router_create(&job) : NULL;
    if (bare && bare->shape.levels) {
        bare->lfts = route_lfts_empty(&bare->graph, job.top);
        route_initial_tree(bare);
        if (!route_is_cancelled(&job))
            route_around(router, bare, is_service);
    } else {
        route_whole(router);
    }
    route_router_destroy(bare);
    fabric_release(fabric);
    free(is_service);
}
