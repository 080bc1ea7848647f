#include "route/repair/repair.h"

#include "cs/alloc.h"
#include "route/core/cost.h"

enum {
    SIFTING_ROUNDS = 8
};

static bool escapes_beside(struct route_router *router, const struct route_dep_set *deps)
{
    return route_cdg_adopt(&router->cdg, deps) && route_find_escape_tree(router);
}

/* Left to itself, the tree would as soon displace much traffic as little. */
static bool escapes_beside_heavy_deps(struct route_router *router,
                                      const struct route_dep_weights *weights)
{
    static const float shares[] = {1.0F / 64, 1.0F / 16, 1.0F / 4};
    bool fits = false;

    for (size_t i = 0; i < CS_COUNT(shares) && !fits && !route_is_cancelled(router->job); i++) {
        struct route_dep_set heavy = route_heavy_deps(weights, shares[i]);

        fits = escapes_beside(router, &heavy);
        route_dep_set_free(&heavy);
    }
    return fits;
}

/* If no escape tree fits beside all routes, those that carry no traffic between hosts give way, and
 * failing that the least used. Returns whether all dependencies were admitted. */
static bool admit_present_deps(struct route_router *router)
{
    if (escapes_beside(router, &router->usage.deps))
        return true;

    struct route_dep_weights weights = route_weights_create(&router->graph);

    for (uint32_t i = 0; i < router->dests.count && !route_is_cancelled(router->job); i++) {
        route_sink_read(&router->tree, &router->lfts, &router->dests.all[i]);
        route_weights_add(&weights, &router->tree);
    }
    if (!escapes_beside(router, &weights.busy) && !escapes_beside_heavy_deps(router, &weights)) {
        route_cdg_clear(&router->cdg);
        route_find_escape_tree(router);
    }
    route_order_channels(&router->cdg, &weights, SIFTING_ROUNDS);
    route_admit_heaviest(&router->cdg, &weights);
    route_weights_free(&weights);
    return false;
}

static bool passes_through(const struct route_sink_tree *tree, uint32_t from, uint32_t through)
{
    while (from != through && tree->links[from] != ROUTE_NONE)
        from = route_sink_next(tree, from);
    return from == through;
}

bool route_admit_change(struct route_cdg *cdg, const struct route_sink_tree *before,
                        const struct route_sink_tree *after)
{
    ROUTE_EACH_ROUTED(from, before) {
        uint32_t at = route_sink_next(before, *from);

        if (!route_cdg_admit_after(cdg, before->links, before->links[*from], 1))
            return false;
        /* An entry changes only after all those on its new route have. */
        if (route_sink_delivers(after, at) && !passes_through(after, at, *from) &&
            !route_cdg_admit_after(cdg, after->links, before->links[*from],
                                   route_sink_lanes(before, *from)))
            return false;
    }
    return true;
}

static void drop_everywhere(struct route_router *router, fabric_lid lid)
{
    ROUTE_EACH_SWITCH(at, &router->graph)
        route_lfts_set(&router->lfts, at, lid, FABRIC_NO_EXIT);
}

static bool is_admitted(const struct route_router *router, const struct route_sink_tree *tree)
{
    ROUTE_EACH_ROUTED(at, tree) {
        if (route_cdg_classify_after(&router->cdg, tree->links, tree->links[*at]) !=
            ROUTE_DEP_ADMITTED)
            return false;
    }
    return true;
}

static void repair_dest(struct route_router *router, struct route_grower *grower,
                        const struct route_costs *costs, uint32_t index, bool is_trusted)
{
    const struct route_dest *dest = &router->dests.all[index];

    route_open(router, dest);
    if (!dest->departed) {
        if (!is_trusted)
            route_prune(grower);
        route_grow(grower, costs);
        route_close(router);
    } else if (router->usage.needs_repair[index] || !is_admitted(router, &router->tree)) {
        drop_everywhere(router, dest->lid);
    }
}

void route_repair(struct route_router *router, bool in_force)
{
    router->cdg.budget = ROUTE_SEARCH_BUDGET;

    bool kept_all_deps = admit_present_deps(router);
    struct route_costs costs = route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK);

    router->cdg.budget = ROUTE_SEARCH_BUDGET;

    route_reserve_multicast_trees(router, in_force);
    /* Until it is repaired, a broken route still takes packets as far as the break. */
    if (in_force && !(kept_all_deps && route_cdg_admit_set(&router->cdg, &router->usage.dead_ends)))
        router->overlap_may_loop = true;

    struct route_grower *grower = route_grower_create(router);
    for (uint32_t i = 0; i < router->dests.count && !route_is_cancelled(router->job); i++) {
        if (router->usage.needs_repair[i] || !kept_all_deps)
            repair_dest(router, grower, &costs, i, kept_all_deps && in_force);
    }
    route_grower_free(grower);
    for (fabric_lid lid = 1;
         in_force && lid <= router->job->top && !route_is_cancelled(router->job); lid++) {
        if (router->dests.by_lid[lid] == ROUTE_NONE)
            drop_everywhere(router, lid);
    }
    router->cdg.budget = ROUTE_SEARCH_BUDGET;
}

void route_update_host_usage(struct route_router *router)
{
    struct route_dests *dests = &router->dests;

    for (uint32_t i = 0; i < dests->count; i++)
        dests->by_lid[dests->all[i].lid] = dests->all[i].weight ? i : ROUTE_NONE;
    route_update_usage(router);
    for (uint32_t i = 0; i < dests->count; i++) {
        dests->by_lid[dests->all[i].lid] = i;
        router->usage.needs_repair[i] |= !dests->all[i].weight;
    }
}

void route_restore(struct route_router *router, const struct route_lfts *from, bool only_used)
{
    struct route_sink_tree *tree = &router->tree;

    for (uint32_t i = 0; i < router->dests.count && !route_is_cancelled(router->job); i++) {
        const struct route_dest *dest = &router->dests.all[i];

        if (only_used && !dest->weight)
            continue;
        route_sink_read(tree, from, dest);
        ROUTE_EACH_ROUTED(at, tree) {
            if (!only_used || tree->flows[*at])
                route_lfts_set(&router->lfts, *at, dest->lid, from->exits[*at][dest->lid]);
        }
    }
}

struct route_lfts route_checkpoint(struct route_router *router)
{
    struct route_lfts lfts = router->lfts;

    router->lfts = route_lfts_share(&lfts);
    return lfts;
}

void route_roll_back(struct route_router *router, struct route_lfts *lfts)
{
    route_lfts_free(&router->lfts);
    router->lfts = *lfts;
    *lfts = (struct route_lfts){0};
    route_update_usage(router);
    route_repair(router, false);
}
