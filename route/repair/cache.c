/* Following every route takes most of a repair's time. If links are gone and nothing else has
 * changed, only the routes that crossed them need following: the rest is cached from the last plan.
 * A cache is compared with the fabric and its LFTs before use, so a stale one does no harm. */
#include "route/repair/repair.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct route_cache {
    struct route_graph graph;
    struct route_dests dests;
    struct route_lfts lfts;
    struct route_dep_set deps;
    int64_t *loads;
};

struct route_cache *route_cache_take(struct route_router *router)
{
    struct route_cache *cache = cs_alloc(1, sizeof(*cache));

    *cache = (struct route_cache){router->graph, router->dests, router->lfts, router->cdg.admitted,
                                  router->usage.loads};
    cache->deps.graph = &cache->graph;
    router->graph = (struct route_graph){0};
    router->dests = (struct route_dests){0};
    router->lfts = (struct route_lfts){0};
    router->cdg.admitted.bits = NULL;
    router->usage.loads = NULL;
    return cache;
}

void route_cache_free(struct route_cache *cache)
{
    if (!cache)
        return;
    route_graph_free(&cache->graph);
    route_dests_free(&cache->dests);
    route_lfts_free(&cache->lfts);
    route_dep_set_free(&cache->deps);
    free(cache->loads);
    free(cache);
}

static bool same_dests(const struct route_dests *a, const struct route_dests *b)
{
    if (a->top != b->top || a->count != b->count)
        return false;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct route_dest *x = &a->all[i], *y = &b->all[i];

        if (x->lid != y->lid || x->egress != y->egress || x->exit != y->exit ||
            x->weight != y->weight)
            return false;
    }
    return true;
}

/* The link by the same port of the same switch in another graph, or ROUTE_NONE. */
static uint32_t counterpart(const struct route_graph *graph, uint32_t link,
                            const struct route_graph *other)
{
    return route_link_at(other, route_link_from(graph, link), graph->links[link].port);
}

static bool has_only_lost_links(const struct route_graph *then, const struct route_graph *now)
{
    if (then->switch_count != now->switch_count || then->lanes != now->lanes ||
        now->component_count != 1)
        return false;
    ROUTE_EACH_SWITCH(at, now) {
        if (then->switches[at].hosts != now->switches[at].hosts)
            return false;
    }
    for (uint32_t link = 0; link < now->link_count; link++) {
        uint32_t old = counterpart(now, link, then);

        if (old == ROUTE_NONE ||
            then->links[old].back != counterpart(now, now->links[link].back, then))
            return false;
    }
    return true;
}

static bool same_lfts(const struct route_lfts *a, const struct route_lfts *b, fabric_lid top)
{
    for (uint32_t at = 0; at < a->count; at++) {
        if (a->exits[at] != b->exits[at] && memcmp(a->exits[at], b->exits[at], top + 1) != 0)
            return false;
    }
    return true;
}

/* For each LID, whether some switch sent it over a link that is gone. */
static bool *find_affected(const struct route_cache *cache, const struct route_graph *now)
{
    bool *affected = cs_alloc(cache->dests.top + 1, sizeof(*affected));

    for (uint32_t link = 0; link < cache->graph.link_count; link++) {
        if (counterpart(&cache->graph, link, now) != ROUTE_NONE)
            continue;

        const uint8_t *exits = cache->lfts.exits[route_link_from(&cache->graph, link)];
        for (fabric_lid lid = 1; lid <= cache->dests.top; lid++)
            affected[lid] |= exits[lid] == cache->graph.links[link].port;
    }
    return affected;
}

/* The dependencies off link 'in' of the new graph, which was 'old'. */
static void carry_deps(const struct route_cache *cache, uint32_t old, uint32_t in,
                       struct route_dep_set *deps)
{
    const struct route_graph *now = deps->graph;
    uint32_t at = now->links[in].to;
    size_t words = (size_t)now->lanes * deps->words;

    if (route_degree(now, at) == route_degree(&cache->graph, at) &&
        deps->words == cache->deps.words) {
        memcpy(&deps->bits[in * words], &cache->deps.bits[old * words],
               words * sizeof(*deps->bits));
        return;
    }
    ROUTE_EACH_LINK_OF(out, now, at) {
        for (unsigned lane = 0; lane < now->lanes; lane++) {
            struct route_dep dep = {old, counterpart(now, out, &cache->graph), lane};

            if (route_dep_set_has(&cache->deps, dep))
                route_dep_set_add(deps, (struct route_dep){in, out, lane});
        }
    }
}

bool route_cache_update_usage(const struct route_cache *cache, struct route_router *router)
{
    const struct route_graph *now = &router->graph;

    if (!cache || !same_dests(&cache->dests, &router->dests) ||
        !has_only_lost_links(&cache->graph, now) ||
        !same_lfts(&cache->lfts, &router->lfts, router->job->top))
        return false;

    bool *affected = find_affected(cache, now);
    struct route_usage before =
        route_usage_of(router->job, &cache->graph, &cache->dests, &cache->lfts, affected);

    route_usage_free(&router->usage);
    router->usage = route_usage_of(router->job, now, &router->dests, &router->lfts, affected);
    for (uint32_t link = 0; link < now->link_count; link++) {
        uint32_t old = counterpart(now, link, &cache->graph);

        router->usage.loads[link] += cache->loads[old] - before.loads[old];
        carry_deps(cache, old, link, &router->usage.deps);
    }
    route_usage_free(&before);
    free(affected);
    return true;
}
