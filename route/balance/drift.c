#include "route/balance/drift.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "route/balance/move.h"
#include "route/core/cost.h"
#include "route/initial/initial.h"
#include "route/repair/repair.h"

#include <stdlib.h>

struct drifter {
    struct route_router *router;
    struct route_aim *aim; /* it has no LFTs unless this is a fat tree */
    struct route_moves *moves;
    bool *has_moved; /* for each LID */
    struct route_mover mover;
    struct route_sink_tree before;
};

static void note_move(struct drifter *drifter, fabric_lid lid)
{
    if (!drifter->has_moved[lid])
        drifter->moves->lids[drifter->moves->count++] = lid;
    drifter->has_moved[lid] = true;
}

static void forget_moves(struct drifter *drifter, uint32_t kept)
{
    while (drifter->moves->count > kept)
        drifter->has_moved[drifter->moves->lids[--drifter->moves->count]] = false;
}

static void begin_move(struct drifter *drifter, uint32_t index)
{
    route_open(drifter->router, &drifter->router->dests.all[index]);
    route_sink_copy(&drifter->before, &drifter->router->tree);
}

static void end_move(struct drifter *drifter, bool is_wanted)
{
    struct route_router *router = drifter->router;
    bool is_made = is_wanted && route_admit_change(&router->cdg, &drifter->before, &router->tree);

    if (is_made)
        note_move(drifter, router->tree.dest->lid);
    else
        route_sink_copy(&router->tree, &drifter->before);
    route_close(router);
}

static bool may_move(const struct drifter *drifter)
{
    return !route_is_cancelled(drifter->router->job);
}

/* ---- Towards D-mod-k, on a fat tree ---- */

#define BETTER_SHIFTS 1.03
#define NEAR_PERCENT 10

static uint64_t hash_fabric(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    uint64_t parts[] = {
        router->job->top,
        cs_hash(graph->links, graph->link_count * sizeof(*graph->links)),
        cs_hash(graph->switches, graph->switch_count * sizeof(*graph->switches)),
        cs_hash(router->dests.all, router->dests.count * sizeof(*router->dests.all)),
        cs_hash(router->shape.levels, graph->switch_count * sizeof(*router->shape.levels)),
    };

    return cs_hash(parts, sizeof(parts));
}

void route_aim_free(struct route_aim *aim)
{
    route_lfts_free(&aim->lfts);
    *aim = (struct route_aim){0};
}

static void take_aim(const struct route_router *router, struct route_aim *aim)
{
    uint64_t hash = router->shape.levels ? hash_fabric(router) : 0;

    if (hash != aim->fabric_hash)
        route_aim_free(aim);
    if (!router->shape.levels || aim->lfts.exits)
        return;
    aim->fabric_hash = hash;
    aim->lfts = route_lfts_empty(&router->graph, router->job->top);
    route_dmodk(router, &aim->lfts);
    aim->shift_bandwidth = route_shift_bandwidth(router, &aim->lfts);
}

static void trace_aim(const struct route_router *router, struct route_aim *aim)
{
    if (aim->is_traced)
        return;

    struct route_usage usage =
        route_loads_of(router->job, &router->graph, &router->dests, &aim->lfts);
    aim->peak_load = route_peak_load(&router->graph, usage.loads);
    aim->pairs = usage.pairs;
    aim->is_even = route_shape_is_even(&router->shape, &router->graph, usage.loads);
    aim->is_traced = true;
    route_usage_free(&usage);
}

/* Whether few entries differ from D-mod-k, as after a link has returned to a complete tree. */
static bool dmodk_is_near(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    const struct route_dests *dests = &router->dests;
    uint64_t entries = 0, differing = 0;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        const uint8_t *dmodk = drifter->aim->lfts.exits[at], *now = router->lfts.exits[at];

        if (!router->graph.switches[at].computers || route_is_cancelled(router->job))
            continue;
        for (uint32_t i = 0; i < dests->computer_count; i++)
            differing += dmodk[dests->all[i].lid] != now[dests->all[i].lid];
        entries += dests->computer_count;
    }
    return 100 * differing <= NEAR_PERCENT * entries;
}

/* Moving most routes is worth it only if shift bandwidth clearly gains. */
static bool wants_dmodk(const struct drifter *drifter)
{
    const struct route_router *router = drifter->router;
    struct route_aim *aim = drifter->aim;

    if (!aim->lfts.exits)
        return false;

    double now = route_shift_bandwidth(router, &router->lfts);
    bool is_clearly_better = aim->shift_bandwidth > BETTER_SHIFTS * now;
    if (!is_clearly_better && (aim->shift_bandwidth < now || !dmodk_is_near(drifter)))
        return false;
    trace_aim(router, aim);
    return aim->peak_load <= route_peak_load(&router->graph, router->usage.loads) &&
           aim->pairs >= router->usage.pairs && (is_clearly_better || aim->is_even);
}

/* Leaves the mover aimed at the D-mod-k routes. */
static bool follows_dmodk(struct drifter *drifter, const struct route_dest *dest)
{
    return !route_mover_aim(&drifter->mover, dest, 0) ||
           !route_mover_concerns_hosts(&drifter->mover);
}

/* Moves what fits of the routes that the mover is aimed at. Returns whether that was all. */
static bool move_what_fits(struct drifter *drifter)
{
    bool is_all = route_mover_admit(&drifter->mover);

    if (route_move(&drifter->mover))
        note_move(drifter, drifter->mover.dest->lid);
    return is_all;
}

/* Local search cannot restore the D-mod-k pattern once hosts have come up in random order, so this
 * moves whole sink trees. Returns whether all got there. */
static bool move_towards_dmodk(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    bool is_all = true;

    drifter->mover.block = ROUTE_NONE;
    for (fabric_lid lid = 1; lid <= router->job->top && may_move(drifter); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest->weight && !follows_dmodk(drifter, dest))
            is_all &= move_what_fits(drifter);
    }
    return is_all && may_move(drifter);
}

/* The escape tree follows the routes to its root, so they move only if they fit as a tree. */
static void straighten_escape_tree(struct drifter *drifter, const struct route_dest *root)
{
    struct route_router *router = drifter->router;
    struct route_mover *mover = &drifter->mover;

    if (!route_mover_aim(mover, root, 0))
        return;
    route_sink_read(&router->tree, &router->lfts, root);
    for (uint32_t i = 0; i < mover->changed_count; i++)
        router->tree.links[mover->changed[i]] = mover->links[mover->changed[i]];
    route_sink_trace(&router->tree);
    if (route_sink_spans(&router->tree) &&
        route_mend_multicast_tree(router, mover->changed, mover->changed_count) &&
        route_mover_aim(mover, root, 0) && route_mover_admit(mover)) {
        route_move(mover);
        note_move(drifter, root->lid);
        route_find_escape_tree(router);
    }
}

/* Faults leave the routes to and from switches on detours, whose dependencies can keep hosts off
 * the links that have returned. These go back to D-mod-k, or by the root where there is no up/down
 * path. They go first, since the hosts' new routes could block them in turn. */
static void straighten_idle_routes(struct drifter *drifter, bool to_hosts)
{
    struct route_router *router = drifter->router;
    const struct route_dest *root =
        route_dest_of(&router->dests, route_lid_of_switch(router, router->escape.root));

    if (!root || router->shape.levels[root->egress] || router->graph.component_count > 1)
        return;
    drifter->mover.block = ROUTE_NONE;
    if (!to_hosts && may_move(drifter))
        straighten_escape_tree(drifter, root);
    for (fabric_lid lid = 1; lid <= router->job->top && may_move(drifter); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest != root && (dest->exit != 0) == to_hosts && !drifter->has_moved[lid] &&
            route_mover_aim(&drifter->mover, dest, root->lid) &&
            !route_mover_concerns_hosts(&drifter->mover))
            move_what_fits(drifter);
    }
}

static bool all_follow_dmodk(struct drifter *drifter)
{
    const struct route_router *router = drifter->router;

    drifter->mover.block = ROUTE_NONE;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest->weight && !follows_dmodk(drifter, dest))
            return false;
    }
    return true;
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
        if (spare_dmodk && follows_dmodk(drifter, &router->dests.all[estimates[i].index]))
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

/* ---- One search ---- */

static bool head_for_dmodk(struct drifter *drifter)
{
    uint32_t moves_at_first = drifter->moves->count;

    if (all_follow_dmodk(drifter)) {
        drifter->moves->are_the_last = drifter->aim->is_even;
        return false;
    }

    bool is_obstructed = blocks_up_down(drifter->router);
    if (is_obstructed)
        straighten_idle_routes(drifter, false);

    bool is_there = move_towards_dmodk(drifter);
    if (is_obstructed && !is_there)
        straighten_idle_routes(drifter, true);
    drifter->moves->are_the_last = drifter->aim->is_even && is_there;
    /* Gains are no way past an obstruction to an even load, but may lead to a better one. */
    if (drifter->moves->count == moves_at_first && !(is_obstructed && drifter->aim->is_even))
        move_by_gain(drifter, true);
    return drifter->moves->count > moves_at_first;
}

/* Returns whether any LID moved. A step that the next one would take back is not taken. */
static bool take_step(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    uint32_t moves_at_first = drifter->moves->count;

    if (wants_dmodk(drifter))
        return head_for_dmodk(drifter);

    struct route_lfts before = route_checkpoint(router);
    move_by_gain(drifter, false);
    if (drifter->moves->count > moves_at_first && wants_dmodk(drifter)) {
        route_roll_back(router, &before);
        forget_moves(drifter, moves_at_first);
    }
    route_lfts_free(&before);
    return drifter->moves->count > moves_at_first;
}

/* Where the detours block each other's way back, all entries that hosts do not use go to D-mod-k at
 * once. The hosts' routes move before the escape tree is laid again, as it may be in their way. */
static void step_past_obstruction(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_lfts before = route_checkpoint(router);
    uint32_t root = router->escape.root;

    drifter->moves->are_inseparable = true;
    route_lfts_free(&router->lfts);
    router->lfts = route_lfts_share(&drifter->aim->lfts);
    route_restore(router, &before, true);
    route_update_host_usage(router);
    if (route_cdg_adopt(&router->cdg, &router->usage.deps) && wants_dmodk(drifter))
        move_towards_dmodk(drifter);
    if (router->shape.levels[root])
        router->escape.root = ROUTE_NONE;
    route_update_host_usage(router);
    route_repair(router, false);
    if (!drifter->moves->count && !take_step(drifter)) {
        router->escape.root = root;
        route_roll_back(router, &before);
        drifter->moves->are_inseparable = false;
    }
    route_lfts_free(&before);
}

void route_find_moves(struct route_router *router, struct route_aim *aim, struct route_moves *moves)
{
    const struct route_job *job = router->job;
    struct drifter drifter = {
        .router = router,
        .aim = aim,
        .moves = moves,
        .has_moved = cs_alloc(job->top + 1, sizeof(bool)),
        .before = route_sink_create(&router->graph),
    };

    *moves = (struct route_moves){.lids = cs_alloc(job->top + 1, sizeof(fabric_lid))};
    take_aim(router, aim);
    drifter.mover = route_mover_create(router, aim->lfts.exits);
    if (!route_is_cancelled(job) && !take_step(&drifter) && !moves->are_the_last &&
        router->shape.levels && !route_is_cancelled(job) && blocks_up_down(router))
        step_past_obstruction(&drifter);
    if (route_is_cancelled(job))
        route_aim_free(aim);
    route_sink_free(&drifter.before);
    route_mover_free(&drifter.mover);
    free(drifter.has_moved);
}
