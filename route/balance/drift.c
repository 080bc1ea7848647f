#include "route/balance/drift.h"

#include "cs/alloc.h"
#include "route/core/cost.h"
#include "route/initial/initial.h"

#include "route/repair/repair.h"

#include <stdlib.h>

struct drifter {
    struct route_router *router;
    struct route_sink_tree before;
    struct route_lfts dmodk; /* the D-mod-k routes; zeroed unless it is a fat tree */
    struct route_sink_tree dmodk_tree;
    uint32_t moves_left;
};

static void begin_move(struct drifter *drifter, uint32_t index)
{
    route_open(drifter->router, &drifter->router->dests.all[index]);
    route_sink_copy(&drifter->before, &drifter->router->tree);
}

static void end_move(struct drifter *drifter, bool is_wanted)
{
    struct route_router *router = drifter->router;

    if (is_wanted && route_admit_change(&router->cdg, &drifter->before, &router->tree))
        drifter->moves_left--;
    else
        route_sink_copy(&router->tree, &drifter->before);
    route_close(router);
}

static bool may_move(const struct drifter *drifter)
{
    return drifter->moves_left && !route_is_cancelled(drifter->router->job);
}

/* ---- Towards D-mod-k, on a fat tree ---- */

#define BETTER_SHIFTS 1.03
#define NEAR_PERCENT 10

/* Whether few entries differ from D-mod-k, as after a link has returned to a complete tree. */
static bool dmodk_is_near(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_dests *dests = &router->dests;
    uint64_t entries = 0, differing = 0;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        for (uint32_t i = 0; router->graph.switches[at].computers && i < dests->computer_count;
             i++) {
            fabric_lid lid = dests->all[i].lid;

            differing += drifter->dmodk.exits[at][lid] != router->lfts.exits[at][lid];
            entries++;
        }
    }
    return 100 * differing <= NEAR_PERCENT * entries;
}

/* Moving most routes is worth it only if shift bandwidth clearly gains. */
static bool wants_dmodk(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_graph *graph = &router->graph;

    if (!drifter->dmodk.exits)
        return false;

    double dmodk = route_shift_bandwidth(router, &drifter->dmodk);
    double now = route_shift_bandwidth(router, &router->lfts);
    bool is_clearly_better = dmodk > BETTER_SHIFTS * now;
    if (!is_clearly_better && (dmodk < now || !dmodk_is_near(drifter)))
        return false;

    struct route_usage usage =
        route_usage_of(router->job, graph, &router->dests, &drifter->dmodk, NULL);
    bool is_no_busier =
        route_peak_load(graph, usage.loads) <= route_peak_load(graph, router->usage.loads);
    bool is_whole = usage.pairs >= router->usage.pairs;
    bool is_final = route_shape_is_even(&router->shape, graph, usage.loads);
    route_usage_free(&usage);
    return is_no_busier && is_whole && (is_clearly_better || is_final);
}

/* Whether 'b' differs anywhere that 'a' carries traffic. */
static bool traffic_differs(const struct route_sink_tree *a, const struct route_sink_tree *b)
{
    ROUTE_EACH_SWITCH(at, a->graph) {
        if (a->flows[at] && a->links[at] != b->links[at])
            return true;
    }
    return false;
}

/* Leaves the D-mod-k routes in the drifter's 'dmodk_tree'. */
static bool follows_dmodk(struct drifter *drifter, uint32_t index)
{
    struct route_router *router = drifter->router;

    route_sink_read(&drifter->dmodk_tree, &drifter->dmodk, &router->dests.all[index]);
    route_sink_read(&router->tree, &router->lfts, &router->dests.all[index]);
    return !traffic_differs(&drifter->dmodk_tree, &router->tree);
}

/* Local search cannot restore the D-mod-k pattern once hosts have come up in random order, so this
 * moves whole sink trees. Returns whether any LID moved. */
static bool move_towards_dmodk(struct drifter *drifter, bool has_escape_tree)
{
    struct route_router *router = drifter->router;
    struct route_grower *grower = route_grower_create(router);
    struct route_costs costs = route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    const struct route_sink_tree *dmodk = &drifter->dmodk_tree;
    uint32_t moves_at_first = drifter->moves_left;

    for (uint32_t i = 0; i < router->dests.count && may_move(drifter); i++) {
        if (!router->dests.all[i].weight || follows_dmodk(drifter, i))
            continue;
        begin_move(drifter, i);
        route_sink_copy(&router->tree, dmodk);
        route_prune(grower);
        if (has_escape_tree)
            route_grow(grower, &costs);
        end_move(drifter,
                 route_sink_spans(&router->tree) && !traffic_differs(dmodk, &router->tree));
    }
    route_grower_free(grower);
    return drifter->moves_left < moves_at_first;
}

/* Whether the admitted dependencies rule out some up/down path. */
static bool blocks_up_down(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    struct route_dep_set set = route_dep_set_create(graph);
    struct route_cdg trial = route_cdg_create(graph);

    route_dep_set_merge(&set, &router->cdg.admitted);
    for (uint32_t in = 0; in < graph->link_count; in++) {
        uint32_t at = graph->links[in].to;
        bool came_down = route_shape_is_above(&router->shape, route_link_from(graph, in), at);

        ROUTE_EACH_LINK_OF(out, graph, at) {
            uint32_t to = graph->links[out].to;

            if (to != route_link_from(graph, in) &&
                !(came_down && route_shape_is_above(&router->shape, to, at)))
                route_dep_set_add(&set, (struct route_dep){in, out, 0});
        }
    }

    bool fits = route_cdg_adopt(&trial, &set);
    route_cdg_free(&trial);
    route_dep_set_free(&set);
    return !fits;
}

/* ---- By gain in cost, on any topology ---- */

#define LEAST_GAIN 0.15F
/* The least gain that moves a LID, for each host that sends to it. */
#define LEAST_LID_GAIN 0.001F

struct estimate {
    uint32_t index;
    float gain;
};

static int best_first(const void *left, const void *right)
{
    const struct estimate *a = left;
    const struct estimate *b = right;

    if (a->gain != b->gain)
        return a->gain > b->gain ? -1 : 1;
    return CS_COMPARE(a->index, b->index);
}

/* What each destination could gain if it alone moved, the most first. */
static struct estimate *estimate_gains(struct route_router *router)
{
    uint64_t steps = 0;
    float *gains = route_improve_all(router, LEAST_GAIN, true, &steps);
    struct estimate *estimates = cs_alloc(router->dests.count, sizeof(*estimates));

    for (uint32_t i = 0; i < router->dests.count; i++)
        estimates[i] = (struct estimate){i, gains[i]};
    free(gains);
    qsort(estimates, router->dests.count, sizeof(*estimates), best_first);
    return estimates;
}

/* The LIDs that a fault displaced gain the most, so they get their old links back first. */
static void move_by_gain(struct drifter *drifter, bool spare_dmodk)
{
    struct route_router *router = drifter->router;
    float least = LEAST_LID_GAIN * (float)router->dests.computer_count;

    route_count_shifts(router);

    struct estimate *estimates = estimate_gains(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    route_costs_cap(&improver.costs);
    for (uint32_t i = 0; i < router->dests.count && estimates[i].gain > least && may_move(drifter);
         i++) {
        if (spare_dmodk && follows_dmodk(drifter, estimates[i].index))
            continue;
        begin_move(drifter, estimates[i].index);
        route_improve(&improver, &router->tree);
        end_move(drifter, route_cost_of_tree(&improver.costs, &router->tree) + least <
                              route_cost_of_tree(&improver.costs, &drifter->before));
    }
    route_improver_free(&improver);
    free(estimates);
    route_shifts_free(&router->shifts);
}

/* ---- One step ---- */

/* Returns whether any LID moved. A step that the next one would take back is not taken. */
static bool take_step(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    uint32_t moves_at_first = drifter->moves_left;

    if (wants_dmodk(drifter)) {
        /* A LID that cannot reach its D-mod-k routes in one move may in two. */
        if (!move_towards_dmodk(drifter, true))
            move_by_gain(drifter, true);
        return drifter->moves_left < moves_at_first;
    }

    struct route_lfts before = route_checkpoint(router);
    move_by_gain(drifter, false);
    if (drifter->moves_left < moves_at_first && wants_dmodk(drifter)) {
        route_roll_back(router, &before);
        drifter->moves_left = moves_at_first;
    }
    route_lfts_free(&before);
    return drifter->moves_left < moves_at_first;
}

/* Faults leave the routes to and from switches on detours, whose dependencies can keep hosts off
 * the links that have returned. So all entries that hosts do not use go back to D-mod-k. The hosts'
 * routes move before the escape tree is laid again, as it may be what is in their way. */
static void step_past_obstruction(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_lfts before = route_checkpoint(router);
    uint32_t root = router->escape.root;

    route_lfts_free(&router->lfts);
    router->lfts = route_lfts_share(&drifter->dmodk);
    route_restore(router, &before, true);
    route_update_host_usage(router);

    bool has_moved = route_cdg_adopt(&router->cdg, &router->usage.deps) && wants_dmodk(drifter) &&
                     move_towards_dmodk(drifter, false);
    if (router->shape.levels[root])
        router->escape.root = ROUTE_NONE;
    route_update_host_usage(router);
    route_repair(router, false);
    if (!has_moved && !take_step(drifter)) {
        router->escape.root = root;
        route_roll_back(router, &before);
    }
    route_lfts_free(&before);
}

void route_drift(struct route_router *router)
{
    struct drifter drifter = {
        .router = router,
        .before = route_sink_create(&router->graph),
        .dmodk_tree = route_sink_create(&router->graph),
        .moves_left = router->job->drift_limit ? router->job->drift_limit : UINT32_MAX,
    };

    if (router->shape.levels) {
        drifter.dmodk = route_lfts_empty(&router->graph, router->job->top);
        route_dmodk(router, &drifter.dmodk);
    }

    if (!take_step(&drifter) && router->shape.levels && blocks_up_down(router))
        step_past_obstruction(&drifter);
    route_lfts_free(&drifter.dmodk);
    route_sink_free(&drifter.dmodk_tree);
    route_sink_free(&drifter.before);
}
