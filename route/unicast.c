#include "route/unicast.h"

#include "cs/alloc.h"
#include "route/initial/initial.h"
#include "route/repair/repair.h"
#include "route/repair/sharp.h"
#include "route/unseen/unseen.h"

#include <stdlib.h>

static uint64_t entries_needed(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    uint64_t entries = 0;

    for (uint32_t i = 0; i < router->dests.count; i++)
        entries +=
            graph->component_sizes[graph->switches[router->dests.all[i].egress].component] - 1;
    return entries;
}

/* If most of the fabric is new, filling gaps one by one would be slow and balance badly. But only
 * on a fat tree do routes from scratch fit beside those that hosts are using. */
static void keep_and_repair(struct route_router *router, const struct route_lfts *present)
{
    uint64_t needed = entries_needed(router);
    uint32_t owned = router->dests.count;

    router->lfts = route_lfts_share(present);
    route_dests_add_departed(&router->dests, router->job, &router->graph);
    route_update_usage(router);

    bool had_routes = router->usage.entries > 0;
    if (2 * router->usage.entries < needed && (router->shape.levels || !router->usage.pairs)) {
        route_dests_truncate(&router->dests, owned);
        route_initial(router);
        if (!had_routes || route_is_cancelled(router->job))
            return;
        route_restore(router, present, false);
        route_update_usage(router);
    }
    if (!route_is_cancelled(router->job))
        route_repair(router, true);
}

static bool has_tables(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_node(fabric, id)->lft)
            return true;
    }
    return false;
}

static void plan_routes(struct route_router *router, enum route_mode mode,
                        struct route_tables *plan)
{
    const struct route_job *job = router->job;

    if (!has_tables(job->fabric)) {
        route_initial(router);
        route_pair_aggregation_nodes(router, NULL);
        plan->lids_changed = router->dests.count;
        return;
    }

    struct route_lfts present = route_lfts_present(&router->graph, job->fabric, job->top);
    if (mode == ROUTE_INITIAL) {
        route_initial(router);
    } else {
        const struct route_dest *root = route_dest_of(&router->dests, job->trees.lids[0]);

        if (root && root->exit == 0)
            router->escape.root = root->egress;
        keep_and_repair(router, &present);
    }
    route_pair_aggregation_nodes(router, NULL);
    if (!route_is_cancelled(job))
        route_diff(router, &present, plan);
    route_lfts_free(&present);
}

static void open_set(struct route_tables *plan)
{
    plan->by_node = plan->set->by_node;
    plan->node_count = plan->set->node_count;
}

static struct route_tables make_plan(const struct route_job *job, enum route_mode mode)
{
    struct route_router *router = route_router_create(job);
    struct route_tables plan = {.set = route_lft_set_create(job->fabric->node_count, NULL),
                                .root = FABRIC_NONE,
                                .has_new_hosts = true};
    bool has_switches = router->graph.switch_count > 0;

    open_set(&plan);
    if (has_switches && !route_is_cancelled(job))
        plan_routes(router, mode, &plan);
    if (has_switches && !route_is_cancelled(job))
        plan.trees = route_choose_multicast_trees(router, mode != ROUTE_REPAIR);
    if (!route_is_cancelled(job))
        route_describe(&router->graph, &router->shape, plan.description);
    if (!has_switches || route_is_cancelled(job)) {
        route_router_destroy(router);
        return plan;
    }
    ROUTE_EACH_SWITCH(at, &router->graph)
        route_lft_set_put(plan.set, router->graph.switches[at].node, router->lfts.tables[at]);
    plan.root = router->graph.switches[router->escape.root].node;
    plan.cache = route_cache_create(router, &plan);
    return plan;
}

/* An unseen switch's SL2VL tables are not known, so the routes must be safe on one lane. */
static struct route_tables plan_beside_unseen(const struct route_job *job)
{
    struct route_job one_lane = *job;
    struct route_tables plan = make_plan(job, ROUTE_REPAIR);

    if (route_is_cancelled(job) || route_unseen_keep_all(job, &plan))
        return plan;
    if (job->lanes > 1) {
        one_lane.lanes = 1;
        route_tables_free(&plan);
        plan = make_plan(&one_lane, ROUTE_REPAIR);
    }
    if (!route_is_cancelled(job))
        route_unseen_keep_beyond(job, &plan);
    return plan;
}

static bool update_plan(const struct route_job *job, struct route_tables *plan)
{
    *plan = (struct route_tables){0};
    plan->is_incremental =
        route_cache_repair(job->cache, job, plan) && route_cache_finish(job->cache, plan);
    if (plan->is_incremental)
        open_set(plan);
    return plan->is_incremental;
}

struct route_tables route_unicast(const struct route_job *job, enum route_mode mode)
{
    struct route_tables plan;

    if (job->cache && mode == ROUTE_REPAIR && !job->fabric->has_unseen_switches &&
        update_plan(job, &plan))
        return plan;
    /* It has missed this job's changes. */
    if (job->cache)
        route_cache_empty(job->cache);
    return job->fabric->has_unseen_switches ? plan_beside_unseen(job) : make_plan(job, mode);
}

void route_keep_cache(struct route_cache **kept, struct route_tables *plan)
{
    if (plan && plan->is_incremental)
        return;
    route_cache_free(*kept);
    *kept = plan ? plan->cache : NULL;
    if (plan)
        plan->cache = NULL;
}

void route_tables_free(struct route_tables *tables)
{
    route_lft_set_release(tables->set);
    route_cache_free(tables->cache);
    *tables = (struct route_tables){.root = FABRIC_NONE};
}
