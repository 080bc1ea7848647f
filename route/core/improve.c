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

/* The links that are at most one hop longer, and may be cheaper than 'limit'. Returns how many. */
__attribute__((flatten)) static unsigned list_offers(struct route_improver *improver,
                                                     const struct route_sink_tree *tree,
                                                     uint32_t at, float limit,
                                                     struct route_offer *offers)
{
    const struct route_graph graph = *tree->graph;
    const struct route_costs costs = improver->costs;
    const float *onward = improver->onward;
    /* An entry without traffic only gets shorter, so that it can attract traffic again. */
    uint32_t deepest = tree->flows[at] ? tree->depths[at] : tree->depths[at] - 2;
    uint32_t old = tree->links[at];
    unsigned listed = 0, count = 0;

    /* Free of branches, as the outcome is hard to predict. */
    ROUTE_EACH_LINK_OF(link, &graph, at) {
        uint32_t to = graph.links[link].to;
        float least = ROUTE_HOP_COST + onward[to] +
                      (float)costs.loads[link] * (costs.scale * graph.links[link].slowness);

        offers[listed] = (struct route_offer){link, 0, least};
        listed += (tree->depths[to] <= deepest) & (least < limit) & (link != old);
    }
    for (unsigned i = 0; i < listed; i++) {
        offers[count] = offers[i];
        count += !is_blocked(improver, tree, offers[i].link);
    }
    improver->steps += (uint64_t)listed * tree->depths[at];
    return count;
}

/* Takes the cheapest offer that fits and is worth it. Returns the gain for each unit of traffic. */
static float take_offer(struct route_improver *improver, struct route_sink_tree *tree, uint32_t at,
                        struct route_offer *offers, unsigned count)
{
    const struct route_costs *costs = &improver->costs;
    const struct route_link *links = tree->graph->links;
    uint32_t old = tree->links[at];
    float by_loads = route_cost_of_loads(costs, tree, at, old, INFINITY);
    float cost = improver->sharing[links[old].port] + by_loads +
                 route_cost_of_shifts(costs, tree, at, old, INFINITY);
    float limit = tree->flows[at] ? cost - improver->least_gain : INFINITY;
    /* The offers' bounds count this switch's traffic where they join its present route. */
    float counted = CS_MAX(improver->onward[at] - by_loads, 0);

    for (struct route_offer *offer = offers; offer < offers + count; offer++) {
        offer->extra = improver->sharing[links[offer->link].port];
        offer->cost += offer->extra - counted;
    }
    for (struct route_offer *best;
         (best = route_cheapest_offer(costs, tree, at, offers, count, limit));
         *best = offers[--count]) {
        tree->links[at] = best->link;
        if (fits(improver, tree, at))
            return cost - best->cost;
        tree->links[at] = old;
    }
    return 0;
}

static float improve_switch(struct route_improver *improver, struct route_sink_tree *tree,
                            uint32_t at)
{
    struct route_offer offers[FABRIC_MAX_PORTS + 1];
    uint32_t hosts = tree->flows[at];

    route_cost_of_sharing(&improver->costs, tree, at, improver->sharing);

    float most =
        improver->onward[at] + improver->sharing[tree->graph->links[tree->links[at]].port] +
        (route_shifts_cover(&improver->costs.router->shifts, tree->dest) ? ROUTE_SHIFT_COST : 0) -
        improver->least_gain;
    unsigned count = list_offers(improver, tree, at, hosts ? most : INFINITY, offers);
    if (!count)
        return 0;
    route_send_on(tree, at, -(int32_t)hosts);

    float gain = take_offer(improver, tree, at, offers, count);
    route_send_on(tree, at, (int32_t)hosts);
    return gain * (float)CS_MAX(hosts, 1);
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
