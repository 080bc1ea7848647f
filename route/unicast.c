#include "route/unicast.h"

#include "cs/alloc.h"
#include "route/balance/drift.h"
#include "route/core/spanning_tree.h"
#include "route/initial/initial.h"
#include "route/repair/repair.h"
#include "route/unseen/unseen.h"

#include <stdlib.h>

/* In place, as its parts point at its graph. */
static void router_init(struct route_router *router, const struct route_job *job)
{
    *router =
        (struct route_router){.job = job, .graph = route_graph_build(job->fabric, job->lanes)};
    router->targets = route_targets_list(job, &router->graph);
    router->shape = route_shape_find(job, &router->graph);
    router->turns = route_turns_create(&router->graph);
    router->column = route_column_create(&router->graph);
    router->backbone = (struct route_backbone){
        .links = cs_alloc(router->graph.switch_count, sizeof(uint32_t)),
        .order = cs_alloc(router->graph.switch_count, sizeof(uint32_t)),
        .root = ROUTE_NONE,
    };
}

static void router_free(struct route_router *router)
{
    free(router->backbone.links);
    free(router->backbone.order);
    route_column_free(&router->column);
    route_turns_free(&router->turns);
    route_survey_free(&router->survey);
    route_rows_free(&router->rows);
    route_shape_free(&router->shape);
    route_targets_free(&router->targets);
    route_graph_free(&router->graph);
}

static void recall_root(struct route_router *router)
{
    const struct route_target *target =
        route_target_of(&router->targets, router->job->trees.lids[0]);

    if (target && target->exit == 0)
        router->backbone.root = target->home;
}

static void route_from_nothing(struct route_router *router)
{
    route_rows_free(&router->rows);
    router->rows = route_rows_empty(&router->graph, router->job->top);
    route_afresh(router);
}

static uint64_t entries_needed(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    uint64_t entries = 0;

    for (uint32_t i = 0; i < router->targets.count; i++)
        entries += graph->island_sizes[graph->switches[router->targets.all[i].home].island] - 1;
    return entries;
}

/* Where most of the fabric is new, filling gaps one by one would be slow and balance it badly. But
 * only on a tree do routes that were planned from nothing fit beside those that hosts are using. */
static void route_keeping(struct route_router *router, const struct route_rows *present)
{
    uint64_t needed = entries_needed(router);
    uint32_t owned = router->targets.count;

    router->rows = route_rows_share(present);
    route_targets_add_departed(&router->targets, router->job, &router->graph);
    if (route_notes_resurvey(router->job->notes, router)) {
        router->relies_on_notes = true;
        route_mend(router, true);
        return;
    }
    route_resurvey(router);

    bool had_routes = router->survey.entries > 0;
    if (2 * router->survey.entries < needed && (router->shape.levels || !router->survey.pairs)) {
        route_targets_truncate(&router->targets, owned);
        route_from_nothing(router);
        if (!had_routes)
            return;
        route_restore(router, present, false);
        route_resurvey(router);
    }
    route_mend(router, true);
}

static bool has_tables(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric->nodes[id].lft)
            return true;
    }
    return false;
}

static void plan_routes(struct route_router *router, enum route_mode mode,
                        struct route_tables *plan)
{
    const struct route_job *job = router->job;

    if (!has_tables(job->fabric)) {
        route_from_nothing(router);
        plan->lids_changed = router->targets.count;
        return;
    }

    struct route_rows present = route_rows_present(&router->graph, job->fabric, job->top);
    if (mode == ROUTE_AFRESH) {
        route_from_nothing(router);
    } else {
        recall_root(router);
        route_keeping(router, &present);
    }
    if (mode == ROUTE_DRIFTING && !route_is_cancelled(job))
        route_drift(router);
    route_account(router, &present, plan);
    route_rows_free(&present);
}

static struct route_tables make_plan(const struct route_job *job, enum route_mode mode,
                                     bool *relies_on_notes)
{
    struct route_router router;
    struct route_tables plan = {
        .by_node = cs_alloc(job->fabric->node_count, sizeof(struct fabric_lft *)),
        .node_count = job->fabric->node_count,
        .root = FABRIC_NONE,
    };

    router_init(&router, job);
    if (router.graph.switch_count) {
        plan_routes(&router, mode, &plan);
        plan.trees = route_span_trees(&router, mode != ROUTE_KEEPING);
        plan.root = router.graph.switches[router.backbone.root].node;
    }
    ROUTE_EACH_SWITCH(at, &router.graph)
        plan.by_node[router.graph.switches[at].node] = fabric_lft_share(router.rows.tables[at]);
    route_describe(&router.graph, &router.shape, plan.description);
    *relies_on_notes = router.relies_on_notes;
    if (router.graph.switch_count && !route_is_cancelled(job))
        plan.notes = route_notes_take(&router);
    router_free(&router);
    return plan;
}

/* Only routes that are safe on one lane are safe whichever lane an unseen switch's packets take. */
static struct route_tables plan_beside_unseen(const struct route_job *job)
{
    struct route_job in_sight = *job;
    bool relies_on_notes;

    in_sight.notes = NULL;
    struct route_tables plan = make_plan(&in_sight, ROUTE_KEEPING, &relies_on_notes);
    if (route_is_cancelled(job) || route_unseen_keep_all(job, &plan))
        return plan;
    if (job->lanes > 1) {
        in_sight.lanes = 1;
        route_tables_free(&plan);
        plan = make_plan(&in_sight, ROUTE_KEEPING, &relies_on_notes);
    }
    if (!route_is_cancelled(job))
        route_unseen_keep_beyond(job, &plan);
    return plan;
}

struct route_tables route_unicast(const struct route_job *job, enum route_mode mode)
{
    struct route_job without_notes = *job;
    bool relies_on_notes;

    if (job->fabric->has_unseen_switches)
        return plan_beside_unseen(job);
    without_notes.notes = NULL;

    struct route_tables plan =
        make_plan(mode == ROUTE_KEEPING ? job : &without_notes, mode, &relies_on_notes);
    /* Turns that only the notes still hold may have been in the way. */
    if (relies_on_notes && (plan.routes_moved || plan.overlap_may_loop)) {
        route_tables_free(&plan);
        plan = make_plan(&without_notes, mode, &relies_on_notes);
    }
    return plan;
}

void route_keep_notes(struct route_notes **kept, struct route_tables *plan)
{
    route_notes_free(*kept);
    *kept = plan ? plan->notes : NULL;
    if (plan)
        plan->notes = NULL;
}

void route_tables_free(struct route_tables *tables)
{
    for (uint32_t node = 0; node < tables->node_count; node++)
        fabric_lft_release(tables->by_node[node]);
    free(tables->by_node);
    route_notes_free(tables->notes);
    *tables = (struct route_tables){.root = FABRIC_NONE};
}
