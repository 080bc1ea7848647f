/* Local search: moves single LFT entries to cheaper links. */
#include "route/core/cost.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct route_improver route_improver_create(struct route_router *router, float least_gain)
{
    return (struct route_improver){
        .costs = route_costs_now(router, ROUTE_KNEE_TO_LOWER_PEAK),
        .cdg = &router->cdg,
        .least_gain = least_gain,
        .onward = cs_alloc(router->graph.switch_count, sizeof(float)),
    };
}

void route_improver_free(struct route_improver *improver)
{
    free(improver->onward);
}

static void send_on(struct route_sink_tree *tree, uint32_t at, int32_t hosts)
{
    while (hosts && tree->links[at] != ROUTE_NONE) {
        at = route_sink_next(tree, at);
        tree->flows[at] += (uint32_t)hosts;
    }
}

static bool is_blocked(const struct route_improver *improver, const struct route_sink_tree *tree,
                       uint32_t link)
{
    const struct route_cdg *cdg = &improver->costs.router->cdg;

    return route_cdg_classify_after(cdg, tree->links, link) == ROUTE_DEP_BLOCKED;
}

/* Whether the switch's new link closes no cycle, for its own packets or for forwarded ones. */
static bool fits(const struct route_improver *improver, const struct route_sink_tree *tree,
                 uint32_t at)
{
    const struct route_graph *graph = tree->graph;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t inward = graph->links[link].back;

        if (tree->links[graph->links[link].to] == inward && is_blocked(improver, tree, inward))
            return false;
    }
    if (!improver->cdg)
        return true;
    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t from = graph->links[link].to;
        uint32_t inward = graph->links[link].back;

        if (tree->links[from] == inward &&
            !route_cdg_admit_after(improver->cdg, tree->links, inward,
                                   route_sink_lanes(tree, from)))
            return false;
    }
    return route_cdg_admit_after(improver->cdg, tree->links, tree->links[at],
                                 route_sink_lanes(tree, at));
}

struct move {
    uint32_t link;
    float cost;
};

/* The links that are cheaper than 'limit', and at most one hop longer. Returns how many. */
static unsigned list_moves(struct route_improver *improver, const struct route_sink_tree *tree,
                           uint32_t at, float limit, struct move *moves)
{
    const struct route_graph *graph = tree->graph;
    uint32_t hosts = tree->flows[at];
    /* An entry without traffic only gets shorter, so that it can attract traffic again. */
    uint32_t deepest = hosts ? tree->depths[at] : tree->depths[at] - 2;
    unsigned count = 0;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;
        float cost = improver->sharing[graph->links[link].port];

        if (tree->depths[to] > deepest || link == tree->links[at] ||
            cost + route_cost_of_link(&improver->costs, link, 0, 0) + improver->onward[to] >= limit)
            continue;
        improver->steps += tree->depths[at];
        cost += route_cost_of_path(&improver->costs, tree, at, link, limit - cost);
        if (cost < limit && !is_blocked(improver, tree, link))
            moves[count++] = (struct move){link, cost};
    }
    return count;
}

static struct move take_cheapest(struct move *moves, unsigned *count)
{
    struct move *cheapest = moves;

    for (struct move *move = moves; move < moves + *count; move++)
        cheapest = move->cost < cheapest->cost ? move : cheapest;

    struct move taken = *cheapest;
    *cheapest = moves[--*count];
    return taken;
}

static float improve_switch(struct route_improver *improver, struct route_sink_tree *tree,
                            uint32_t at)
{
    uint32_t hosts = tree->flows[at];
    uint32_t old = tree->links[at];
    struct move moves[FABRIC_MAX_PORTS];
    float gain = 0;

    send_on(tree, at, -(int32_t)hosts);
    route_cost_of_sharing(&improver->costs, tree, at, improver->sharing);

    float cost = improver->sharing[tree->graph->links[old].port] +
                 route_cost_of_path(&improver->costs, tree, at, old, INFINITY);
    unsigned count =
        list_moves(improver, tree, at, hosts ? cost - improver->least_gain : INFINITY, moves);
    while (count) {
        struct move move = take_cheapest(moves, &count);

        tree->links[at] = move.link;
        if (fits(improver, tree, at)) {
            gain = (cost - move.cost) * (float)CS_MAX(hosts, 1);
            break;
        }
        tree->links[at] = old;
    }
    send_on(tree, at, (int32_t)hosts);
    return gain;
}

static bool has_shorter_path(const struct route_sink_tree *tree, uint32_t at)
{
    const struct route_graph *graph = tree->graph;
    uint32_t depth = tree->depths[at];

    ROUTE_EACH_LINK_OF(link, graph, at) {
        if (tree->depths[graph->links[link].to] + 1 < depth)
            return true;
    }
    return false;
}

static void follow_link(struct route_improver *improver, struct route_sink_tree *tree, uint32_t at)
{
    uint32_t next = route_sink_next(tree, at);
    float own = (float)tree->dest->weight * (float)tree->flows[at];

    tree->depths[at] = tree->depths[next] + 1;
    improver->onward[at] =
        improver->onward[next] + route_cost_of_link(&improver->costs, tree->links[at], own, 0);
}

float route_improve(struct route_improver *improver, struct route_sink_tree *tree)
{
    const uint32_t *end = tree->order + tree->routed;
    bool has_moved = false;
    float gain = 0;

    improver->onward[tree->dest->egress] = 0;
    for (const uint32_t *at = tree->order + 1; at < end; at++)
        follow_link(improver, tree, *at);
    for (const uint32_t *at = tree->order + 1; at < end; at++) {
        uint32_t old = tree->links[*at];

        if (has_moved)
            follow_link(improver, tree, *at);
        if (tree->flows[*at] || (tree->depths[*at] > 2 && has_shorter_path(tree, *at)))
            gain += improve_switch(improver, tree, *at);
        if (tree->links[*at] != old) {
            follow_link(improver, tree, *at);
            has_moved = true;
        }
    }
    improver->steps += tree->graph->link_count;
    if (has_moved)
        route_sink_trace(tree);
    return gain;
}

struct pass {
    struct route_router *router;
    bool is_dry_run;
    float *gains;
    struct route_improver improvers[CS_MOST_WORKERS];
};

static void improve_tree(void *context, unsigned worker, struct route_sink_tree *tree,
                         const int64_t *loads)
{
    struct pass *pass = context;

    pass->improvers[worker].costs.loads = loads;
    pass->gains[tree->dest - pass->router->dests.all] =
        route_improve(&pass->improvers[worker], tree);
}

static bool admit_tree(void *context, const struct route_sink_tree *tree)
{
    const struct pass *pass = context;

    if (pass->is_dry_run)
        return false;
    ROUTE_EACH_ROUTED(at, tree) {
        if (!route_cdg_admit_after(&pass->router->cdg, tree->links, tree->links[*at], 1))
            return false;
    }
    return true;
}

float *route_improve_all(struct route_router *router, float least_gain, bool is_dry_run,
                         uint64_t *steps)
{
    struct pass pass = {router, is_dry_run, .gains = cs_alloc(router->dests.count, sizeof(float))};
    unsigned workers = route_task_workers(router);

    for (unsigned worker = 0; worker < workers; worker++) {
        pass.improvers[worker] = route_improver_create(router, least_gain);
        if (is_dry_run || route_works_in_batches(router))
            pass.improvers[worker].cdg = NULL;
        if (is_dry_run)
            route_costs_cap(&pass.improvers[worker].costs);
    }
    /* A cycle search would reorder the channels while other workers read them. */
    if (!is_dry_run && route_works_in_batches(router))
        router->cdg.budget = 0;
    route_task_run(router, &(struct route_task){improve_tree, admit_tree, &pass}, 0, 1);
    for (unsigned worker = 0; worker < workers; worker++) {
        *steps += pass.improvers[worker].steps;
        route_improver_free(&pass.improvers[worker]);
    }
    return pass.gains;
}
