#include "route/balance/goal.h"

#include "cs/alloc.h"
#include "route/repair/cache.h"
#include "route/workload/pins.h"

#include <stdlib.h>
#include <string.h>

/* ---- The search ---- */

/* Returns whether the LFTs in force needed no repair. */
static bool follow_present(struct route_router *router, const struct route_lfts *present)
{
    const struct route_job *job = router->job;
    const struct route_dest *root = route_dest_of(&router->dests, job->trees.lids[0]);

    if (root && root->exit == 0)
        router->escape.root = root->egress;
    router->lfts = route_lfts_share(present);
    route_dests_add_departed(&router->dests, job, &router->graph);
    if (!router->shape.levels ||
        !route_usage_if_sound(job, &router->graph, &router->dests, present, &router->usage))
        route_update_usage(router);
    route_repair(router, true);
    return memcmp(router->lfts.exits, present->exits, present->count * sizeof(uint8_t *)) == 0;
}

static void put_tables(const struct route_router *router, struct route_tables *tables)
{
    tables->set = route_lft_set_create(router->job->fabric->node_count, NULL);
    ROUTE_EACH_SWITCH(at, &router->graph)
        route_lft_set_put(tables->set, router->graph.switches[at].node, router->lfts.tables[at]);
    tables->by_node = tables->set->by_node;
    tables->node_count = tables->set->node_count;
}

/* The old routes' dependencies would only be in the way of the trees, and of later repairs. */
static void count_changes(struct route_router *router, const struct route_lfts *present,
                          struct route_tables *tables)
{
    size_t trial = route_cdg_try(&router->cdg);

    route_diff(router, present, tables);
    route_cdg_settle(&router->cdg, trial, false);
}

/* False if the job is cancelled. */
static bool take_aim(const struct route_router *router, struct route_aim *aim)
{
    if (!route_is_cancelled(router->job))
        route_aim_take(aim, router);
    return !route_is_cancelled(router->job);
}

/* The router goes back to the LFTs in force, but keeps all that the moves have admitted. So it can
 * replace the lasting one, whose stale dependencies might refuse them. */
static void search(struct route_router *router, struct route_aim *aim, bool is_afresh,
                   struct route_goal *goal)
{
    const struct route_job *job = router->job;
    struct route_tables *tables = &goal->tables;
    struct route_lfts present = route_lfts_present(&router->graph, job->fabric, job->top);
    bool was_sound = follow_present(router, &present);
    struct route_start start = route_start_save(router);
    struct route_pins pins = route_pins_lift(router);

    if (take_aim(router, aim))
        route_find_moves(router, aim, is_afresh, &goal->moves);
    goal->moves.are_inseparable |= !was_sound;
    if (!goal->moves.are_inseparable)
        goal->moves.count =
            route_pins_put_back(&pins, router, &present, goal->moves.lids, goal->moves.count);
    route_pins_free(&pins);
    if (goal->moves.count && !route_is_cancelled(job)) {
        put_tables(router, tables);
        if (goal->moves.are_inseparable)
            count_changes(router, &present, tables);
        else
            route_start_swap(router, &start);
        tables->trees = route_choose_multicast_trees(router, goal->moves.are_inseparable);
        tables->root = router->graph.switches[router->escape.root].node;
        route_describe(&router->graph, &router->shape, tables->description);
    }
    route_start_free(&start);
    route_lfts_free(&present);
}

static struct route_goal find(const struct route_job *job, struct route_aim *aim, bool is_afresh)
{
    struct route_job own = *job;

    own.stays_near = !is_afresh;

    struct route_router *router = route_router_create(&own);
    struct route_goal goal = {.switch_count = router->graph.switch_count, .top = job->top};

    if (router->graph.switch_count)
        search(router, aim, is_afresh, &goal);
    /* It may have been measured in part. */
    if (route_is_cancelled(job))
        route_aim_free(aim);
    if (goal.moves.count && !route_is_cancelled(job)) {
        goal.tables.cache = route_cache_create(router, &goal.tables);
    } else {
        route_router_destroy(router);
        route_goal_free(&goal);
    }
    return goal;
}

struct route_goal route_goal_find(const struct route_job *job, struct route_aim *aim)
{
    return find(job, aim, false);
}

struct route_goal route_goal_find_afresh(const struct route_job *job, struct route_aim *aim)
{
    return find(job, aim, true);
}

struct route_shortfall route_review(const struct route_job *job, struct route_aim *aim)
{
    struct route_job own = *job;

    own.stays_near = true;

    struct route_router *router = route_router_create(&own);
    struct route_lfts present = route_lfts_present(&router->graph, job->fabric, job->top);
    struct route_shortfall shortfall = {0};

    if (router->graph.switch_count && take_aim(router, aim)) {
        follow_present(router, &present);

        struct route_pins pins = route_pins_lift(router);
        shortfall = route_aim_compare(aim, router);
        route_pins_free(&pins);
    }
    route_lfts_free(&present);
    route_router_destroy(router);
    return shortfall;
}

void route_goal_free(struct route_goal *goal)
{
    route_tables_free(&goal->tables);
    route_tiles_free(&goal->tiles);
    free(goal->moves.lids);
    *goal = (struct route_goal){0};
}

static int lowest_first(const void *left, const void *right)
{
    return CS_COMPARE(*(const fabric_lid *)left, *(const fabric_lid *)right);
}

void route_goal_sort(struct route_goal *goal)
{
    goal->is_sorted = true;
    if (route_goal_has_moves(goal))
        qsort(goal->moves.lids + goal->taken, goal->moves.count - goal->taken, sizeof(fabric_lid),
              lowest_first);
}

/* ---- A step ---- */

/* For each of the router's switches. One that is new to the goal keeps its entries. */
static uint8_t **list_tables(const struct route_goal *goal, const struct route_router *router,
                             const struct fabric_lft *empty)
{
    uint8_t **tables = cs_alloc(router->graph.switch_count, sizeof(*tables));

    ROUTE_EACH_SWITCH(at, &router->graph) {
        fabric_node_id node = router->graph.switches[at].node;
        struct fabric_lft *table =
            node < goal->tables.node_count ? goal->tables.by_node[node] : NULL;

        tables[at] = table ? table->exits : (uint8_t *)empty->exits;
    }
    return tables;
}

/* Returns whether any of its entries has moved. */
static bool move_lid(struct route_goal *goal, struct route_cache *cache, struct route_mover *mover,
                     fabric_lid lid)
{
    const struct route_dest *dest = route_dest_of(&cache->router->dests, lid);

    if (!dest || !route_mover_aim(mover, dest))
        return false;
    goal->moves.are_the_last &= route_mover_admit(mover);
    return route_move_in_cache(mover, cache);
}

/* A multicast tree moves as a whole. Returns whether any has. */
static bool start_tiles(struct route_goal *goal, struct route_cache *cache,
                        struct route_mover *mover, uint32_t limit)
{
    const fabric_lid *lids = goal->moves.lids + goal->taken;
    uint32_t end_block = lids[0] / FABRIC_LFT_BLOCK + ROUTE_TILE_BLOCKS;
    bool has_moved = false;

    limit = CS_MIN(limit, goal->moves.count - goal->taken);
    for (; goal->tiled < limit && lids[goal->tiled] / FABRIC_LFT_BLOCK < end_block; goal->tiled++) {
        if (route_names_a_tree(&cache->trees, lids[goal->tiled]))
            has_moved |= move_lid(goal, cache, mover, lids[goal->tiled]);
    }
    route_tiles_start(&goal->tiles, mover, lids, goal->tiled);
    return has_moved;
}

static void move_tile(struct route_goal *goal, struct route_cache *cache, struct route_mover *mover,
                      uint32_t limit)
{
    if (goal->tiled || !start_tiles(goal, cache, mover, limit))
        route_tiles_move(&goal->tiles, mover, &cache->trees, cache->is_patched);
    goal->moves.are_the_last &= !goal->tiles.has_given_up;
    if (!goal->tiles.count) {
        goal->taken += goal->tiled;
        goal->tiled = 0;
    }
}

static void take_moves(struct route_goal *goal, struct route_cache *cache, uint32_t limit,
                       struct route_tables *plan)
{
    struct fabric_lft *empty = fabric_lft_create(goal->top);
    uint8_t **tables = list_tables(goal, cache->router, empty);
    struct route_mover mover = route_mover_create(cache->router, tables);

    mover.is_spared = goal->is_spared;
    if (goal->is_sorted)
        move_tile(goal, cache, &mover, limit);
    for (; !goal->is_sorted && limit && route_goal_has_moves(goal); limit--)
        move_lid(goal, cache, &mover, goal->moves.lids[goal->taken++]);
    plan->routes_moved += mover.routes_moved;
    free(tables);
    fabric_lft_release(empty);
    route_mover_free(&mover);
}

static bool plan_moves(struct route_goal *goal, const struct route_job *job, uint32_t limit,
                       struct route_tables *plan)
{
    if (!job->cache || !route_cache_repair(job->cache, job, plan))
        return false;
    take_moves(goal, job->cache, limit, plan);
    if (!route_goal_has_moves(goal))
        job->cache->trees = route_choose_multicast_trees(job->cache->router, true);
    if (!route_cache_finish(job->cache, plan))
        return false;
    plan->by_node = plan->set->by_node;
    plan->node_count = plan->set->node_count;
    return true;
}

bool route_goal_step(struct route_goal *goal, const struct route_job *job, uint32_t limit,
                     struct route_tables *plan)
{
    struct route_job step = *job;

    *plan = (struct route_tables){.is_incremental = !goal->tables.cache};
    if (goal->moves.are_inseparable) {
        *plan = goal->tables;
        goal->tables = (struct route_tables){0};
        goal->taken = goal->moves.count;
        return true;
    }
    /* A model shrinks only when its nodes get new ids. */
    if (job->fabric->node_count < goal->tables.node_count) {
        route_goal_free(goal);
        return false;
    }
    if (goal->tables.cache) {
        step.cache = plan->cache = goal->tables.cache;
        step.trees = goal->tables.trees;
        step.changed = NULL;
        goal->tables.cache = NULL;
    }
    if (plan_moves(goal, &step, limit, plan))
        return true;
    if (step.cache)
        route_cache_empty(step.cache);
    route_tables_free(plan);
    goal->moves.are_the_last = false;
    goal->taken = goal->moves.count;
    return false;
}
