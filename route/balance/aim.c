#include "route/balance/aim.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "route/initial/initial.h"

#include <stdlib.h>

#define TREE_BOUND 0.02
/* Elsewhere chance decides some of the initial routes' figures, and reaching them pauses routes. */
#define OTHER_BOUND 0.15
/* A collision more in a few of the samples moves the slowest flow by several percent. */
#define LEAST_BOUND_OF_SLOWEST 0.1
#define FAR_BETTER_SHIFTS 1.03
#define NEAR_PERCENT 10

static uint64_t hash_on(uint64_t hash, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t parts[] = {hash, a, b, c};

    return cs_hash(parts, sizeof(parts));
}

/* Of all that the initial routes depend on. */
static uint64_t hash_fabric(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    const uint32_t *levels = router->shape.levels;
    uint64_t hash = hash_on(cs_hash(graph->links, graph->link_count * sizeof(*graph->links)),
                            router->job->top, graph->lanes, router->shape.has_given_roots);

    ROUTE_EACH_SWITCH(at, graph)
        hash = hash_on(hash, graph->switches[at].node, graph->switches[at].end_link,
                       levels ? levels[at] : ROUTE_NONE);
    for (uint32_t i = 0; i < router->dests.count; i++) {
        const struct route_dest *dest = &router->dests.all[i];

        if (!dest->departed)
            hash = hash_on(hash, dest->lid, (uint64_t)dest->egress << 8 | dest->exit, dest->rank);
    }
    return hash + router->job->stays_near;
}

void route_aim_free(struct route_aim *aim)
{
    route_lfts_free(&aim->lfts);
    free(aim->loads);
    *aim = (struct route_aim){0};
}

/* A router of its own knows nothing of the escape tree, the multicast trees or departed hosts. */
void route_aim_take(struct route_aim *aim, const struct route_router *router)
{
    uint64_t hash = hash_fabric(router);
    struct route_job job = *router->job;

    if (aim->lfts.exits && hash == aim->fabric_hash)
        return;
    route_aim_free(aim);
    job.trees = (struct route_trees){0};

    struct route_router *fresh = route_router_create(&job);
    route_initial(fresh);
    if (!route_is_cancelled(&job))
        *aim = (struct route_aim){
            .fabric_hash = hash,
            .lfts = route_lfts_share(&fresh->lfts),
            .root = fresh->escape.root,
            .is_even = fresh->shape.levels && route_tree_is_even(fresh),
            .loads = cs_copy(fresh->usage.loads, fresh->graph.link_count, sizeof(int64_t)),
        };
    route_router_destroy(fresh);
}

static struct route_quality measure(const struct route_router *router,
                                    const struct route_lfts *lfts)
{
    const struct route_job *job = router->job;

    if (route_is_cancelled(job))
        return (struct route_quality){0};

    struct fabric *copy = fabric_copy(job->fabric);
    ROUTE_EACH_SWITCH(at, &router->graph) {
        struct fabric_node *node = fabric_edit_node(copy, router->graph.switches[at].node);

        fabric_lft_release(node->lft);
        node->lft = fabric_lft_share(lfts->tables[at]);
    }

    struct route_quality quality = route_measure(copy, job->hints, job->can_wait);
    fabric_release(copy);
    return quality;
}

static double excess(double more, double less)
{
    return less > 0 ? more / less - 1 : 0;
}

/* The slowest flow of random permutations is left out: chance moves it by more than a bound. */
struct route_shortfall route_aim_compare(struct route_aim *aim, const struct route_router *router)
{
    if (!aim->is_measured)
        aim->quality = measure(router, &aim->lfts);
    aim->is_measured = true;

    struct route_quality now = measure(router, &router->lfts), best = aim->quality;
    struct route_shortfall shortfall = {now, best, 0,
                                        router->shape.levels ? TREE_BOUND : OTHER_BOUND};
    double gaps[] = {
        excess((double)now.max_link_load, (double)best.max_link_load),
        excess(now.mean_hops, best.mean_hops),
        excess(best.shift_bandwidth, now.shift_bandwidth),
        excess(best.slowest_in_shifts, now.slowest_in_shifts) *
            CS_MIN(shortfall.bound / LEAST_BOUND_OF_SLOWEST, 1),
        excess(best.random_bandwidth, now.random_bandwidth),
    };

    for (size_t i = 0; i < CS_COUNT(gaps); i++)
        shortfall.gap = CS_MAX(shortfall.gap, gaps[i]);
    return shortfall;
}

/* Whether few entries differ, as after a link has returned to a complete tree. */
static bool is_near(const struct route_aim *aim, const struct route_router *router)
{
    const struct route_dests *dests = &router->dests;
    uint64_t entries = 0, differing = 0;

    ROUTE_EACH_SWITCH(at, &router->graph) {
        const uint8_t *initial = aim->lfts.exits[at], *now = router->lfts.exits[at];

        if (!router->graph.switches[at].computers || route_is_cancelled(router->job))
            continue;
        for (uint32_t i = 0; i < dests->computer_count; i++)
            differing += initial[dests->all[i].lid] != now[dests->all[i].lid];
        entries += dests->computer_count;
    }
    return 100 * differing <= NEAR_PERCENT * entries;
}

bool route_aim_is_plainly_better(struct route_aim *aim, const struct route_router *router)
{
    bool is_tree = router->shape.levels;

    if (route_peak_load(&router->graph, aim->loads) >
        route_peak_load(&router->graph, router->usage.loads))
        return false;
    if (aim->shift_bandwidth == 0)
        aim->shift_bandwidth = route_shift_bandwidth(router, &aim->lfts);

    double now = route_shift_bandwidth(router, &router->lfts);
    return (is_tree && aim->shift_bandwidth > FAR_BETTER_SHIFTS * now) ||
           ((aim->is_even || !is_tree) && aim->shift_bandwidth >= now && is_near(aim, router));
}

bool route_aim_uses_idle_link(const struct route_aim *aim, const struct route_router *router)
{
    for (uint32_t link = 0; link < router->graph.link_count; link++) {
        if (aim->loads[link] && !router->usage.loads[link])
            return true;
    }
    return false;
}
