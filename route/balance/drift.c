#include "route/balance/drift.h"

#include "cs/alloc.h"
#include "route/balance/move.h"
#include "route/core/cost.h"
#include "route/repair/repair.h"
#include "route/repair/sharp.h"

#include <stdlib.h>

struct route_start route_start_save(struct route_router *router)
{
    uint32_t count = router->graph.switch_count;

    return (struct route_start){
        route_checkpoint(router),
        cs_copy(router->usage.loads, router->graph.link_count, sizeof(int64_t)),
        {cs_copy(router->escape.links, count, sizeof(uint32_t)),
         cs_copy(router->escape.order, count, sizeof(uint32_t)), router->escape.root},
    };
}

void route_start_swap(struct route_router *router, struct route_start *start)
{
    struct route_start other = {router->lfts, router->usage.loads, router->escape};

    router->lfts = start->lfts;
    router->usage.loads = start->loads;
    router->escape = start->escape;
    *start = other;
}

void route_start_free(struct route_start *start)
{
    route_lfts_free(&start->lfts);
    free(start->loads);
    free(start->escape.links);
    free(start->escape.order);
}

struct drifter {
    struct route_router *router;
    struct route_aim *aim;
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

static void forget_moves(struct drifter *drifter)
{
    while (drifter->moves->count)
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

/* ---- Towards the initial routes ---- */

/* Leaves the mover aimed at them. */
static bool follows_aim(struct drifter *drifter, const struct route_dest *dest)
{
    return !route_mover_aim(&drifter->mover, dest) || !route_mover_concerns_hosts(&drifter->mover);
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
static bool move_hosts_routes(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    bool is_all = true;

    drifter->mover.block = ROUTE_NONE;
    for (fabric_lid lid = 1; lid <= router->job->top && may_move(drifter); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest->weight && !follows_aim(drifter, dest))
            is_all &= move_what_fits(drifter);
    }
    return is_all && may_move(drifter);
}

/* The escape tree follows the routes to its root, so they move only if they fit as a tree. */
static void straighten_escape_tree(struct drifter *drifter, const struct route_dest *root)
{
    struct route_router *router = drifter->router;
    struct route_mover *mover = &drifter->mover;

    if (!route_mover_aim(mover, root))
        return;
    route_sink_read(&router->tree, &router->lfts, root);
    for (uint32_t i = 0; i < mover->changed_count; i++)
        router->tree.links[mover->changed[i]] = mover->links[mover->changed[i]];
    route_sink_trace(&router->tree);
    if (route_sink_spans(&router->tree) &&
        route_mend_multicast_tree(router, mover->changed, mover->changed_count) &&
        route_mover_aim(mover, root) && route_mover_admit(mover)) {
        route_move(mover);
        note_move(drifter, root->lid);
        route_find_escape_tree(router);
    }
}

/* Faults leave the routes to and from switches on detours, whose dependencies can keep hosts off
 * the links that have returned. They go first, since the hosts' new routes could block them in
 * turn. */
static void straighten_idle_routes(struct drifter *drifter, bool to_hosts)
{
    struct route_router *router = drifter->router;
    const struct route_dest *root =
        route_dest_of(&router->dests, route_lid_of_switch(router, router->escape.root));

    if (!root || router->graph.component_count > 1)
        return;
    drifter->mover.block = ROUTE_NONE;
    if (!to_hosts && may_move(drifter))
        straighten_escape_tree(drifter, root);
    for (fabric_lid lid = 1; lid <= router->job->top && may_move(drifter); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest != root && (dest->weight != 0) == to_hosts && !drifter->has_moved[lid] &&
            route_mover_aim(&drifter->mover, dest) && !route_mover_concerns_hosts(&drifter->mover))
            move_what_fits(drifter);
    }
}

static bool all_follow_aim(struct drifter *drifter)
{
    const struct route_router *router = drifter->router;

    drifter->mover.block = ROUTE_NONE;
    for (fabric_lid lid = 1; lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        const struct route_dest *dest = route_dest_of(&router->dests, lid);

        if (dest && dest->weight && !follows_aim(drifter, dest))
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
static void move_by_gain(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    float least = LEAST_LID_GAIN * (float)router->dests.computer_count;

    route_count_shifts(router);

    struct estimate *estimates = estimate_gains(router);
    struct route_improver improver = route_improver_create(router, LEAST_GAIN);

    route_costs_cap(&improver.costs);
    for (uint32_t i = 0; i < router->dests.count && estimates[i].gain > least && may_move(drifter);
         i++) {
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

/* Of the gap to the aim. Moves by gain that leave more are not on their way there. */
#define MOST_GAP_LEFT 0.7
/* Less is negligible. Off a tree, such moves also take turns that make later repairs worse. On one,
 * any gain will do while the routes fall short or leave a link idle. */
#define LEAST_GAP_CLOSED 0.02

enum {
    MOST_STAGES = 16
};

static bool has_moves(const struct drifter *drifter)
{
    return drifter->moves->count > 0;
}

/* Moves that may be taken back, along with their dependencies. */
struct attempt {
    struct route_start start;
    size_t trial;
};

static struct attempt begin_attempt(struct route_router *router)
{
    return (struct attempt){route_start_save(router), route_cdg_try(&router->cdg)};
}

/* Returns whether any move stands. */
static bool end_attempt(struct drifter *drifter, struct attempt *attempt, bool is_kept)
{
    struct route_router *router = drifter->router;

    if (!route_cdg_settle(&router->cdg, attempt->trial, is_kept)) {
        route_start_swap(router, &attempt->start);
        router->cdg.budget = ROUTE_SEARCH_BUDGET;
        forget_moves(drifter);
    }
    route_start_free(&attempt->start);
    return has_moves(drifter);
}

/* Moves all that pauses no route. Returns whether the routes between hosts got there. */
static bool move_towards_aim(struct drifter *drifter, bool is_afresh)
{
    bool is_obstructed =
        is_afresh || !drifter->router->shape.levels || blocks_up_down(drifter->router);

    if (is_obstructed)
        straighten_idle_routes(drifter, false);

    bool is_there = move_hosts_routes(drifter);
    if (is_afresh || (is_obstructed && !is_there))
        straighten_idle_routes(drifter, true);
    return is_there;
}

/* Takes the aim's tables whole. The old routes that could loop beside those will pause. */
static void leap(struct drifter *drifter)
{
    struct route_router *router = drifter->router;
    struct route_lfts old = route_checkpoint(router);
    struct route_lfts initial = route_lfts_share(&drifter->aim->lfts);

    router->escape.root = drifter->aim->root;
    route_roll_back(router, &initial);
    route_pair_aggregation_nodes(router, NULL);
    ROUTE_EACH_SWITCH(at, &router->graph) {
        for (fabric_lid lid = 1; lid <= router->job->top && may_move(drifter); lid++) {
            if (old.exits[at][lid] != router->lfts.exits[at][lid] &&
                router->lfts.exits[at][lid] != FABRIC_NO_EXIT)
                note_move(drifter, lid);
        }
    }
    drifter->moves->are_inseparable = drifter->moves->are_the_last = true;
    route_lfts_free(&old);
}

/* Moves by gain are few and pause nothing. They stand if they leave the routes within the bound, or
 * with at most that gap. Returns whether they do. */
static bool try_gains(struct drifter *drifter, const struct route_shortfall *before,
                      double most_gap)
{
    struct route_router *router = drifter->router;
    double gap = INFINITY;

    most_gap = CS_MAX(most_gap, before->bound);
    if (!router->shape.levels ||
        (!route_falls_short(before) && !route_aim_uses_idle_link(drifter->aim, router)))
        most_gap = CS_MIN(most_gap, before->gap - LEAST_GAP_CLOSED);
    if (most_gap < 0)
        return false;

    struct attempt attempt = begin_attempt(router);
    move_by_gain(drifter);
    /* A step that the next search would take back is not taken. */
    if (has_moves(drifter) && !route_aim_is_plainly_better(drifter->aim, router))
        gap = route_aim_compare(drifter->aim, router).gap;
    drifter->moves->are_the_last = gap <= CS_MIN(most_gap, before->bound);
    return end_attempt(drifter, &attempt, gap <= most_gap);
}

/* For routes that are good enough already, and that a part of the way could make worse. */
static bool try_arriving(struct drifter *drifter)
{
    struct attempt attempt = begin_attempt(drifter->router);

    drifter->moves->are_the_last = move_towards_aim(drifter, false);
    return end_attempt(drifter, &attempt, drifter->moves->are_the_last);
}

/* Each stage frees the dependencies of the routes that it moves, so the next may get further.
 * Returns whether any moved. */
static bool take_stage(struct drifter *drifter, bool is_afresh)
{
    if (drifter->aim->stages++ < MOST_STAGES)
        drifter->moves->are_the_last = move_towards_aim(drifter, is_afresh) && !is_afresh;
    return has_moves(drifter);
}

static void balance(struct drifter *drifter)
{
    struct route_aim *aim = drifter->aim;

    if (all_follow_aim(drifter))
        return;

    bool goes_straight = aim->stages || route_aim_is_plainly_better(aim, drifter->router);
    /* An even tree goes all the way. Only idle routes block it, so hosts seldom feel a leap. */
    if (goes_straight && aim->is_even) {
        if (!take_stage(drifter, false))
            leap(drifter);
        return;
    }

    struct route_shortfall now = route_aim_compare(aim, drifter->router);
    if (!route_falls_short(&now)) {
        if (!aim->stages && !(goes_straight && try_arriving(drifter)))
            try_gains(drifter, &now, 0);
    } else if (goes_straight || !try_gains(drifter, &now, MOST_GAP_LEFT * now.gap)) {
        if (!take_stage(drifter, false) && !try_gains(drifter, &now, 0))
            leap(drifter);
    }
}

void route_find_moves(struct route_router *router, struct route_aim *aim, bool is_afresh,
                      struct route_moves *moves)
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
    drifter.mover = route_mover_create(router, aim->lfts.exits);
    if (!is_afresh)
        balance(&drifter);
    else if (!take_stage(&drifter, true))
        leap(&drifter);
    route_sink_free(&drifter.before);
    route_mover_free(&drifter.mover);
    free(drifter.has_moved);
}
