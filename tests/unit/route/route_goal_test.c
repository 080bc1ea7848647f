/* Goals of balancing, and the steps towards them. */
#include "route/balance/goal.h"
#include "route/repair/repair.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

enum {
    MOST_CUTS = 24
};

static struct route_fixture unbalanced(const char *shape, uint64_t seed, unsigned cuts)
{
    struct route_fixture fixture = route_fixture_create(generate(shape, seed, 0), seed % 4 == 3);
    struct cs_random random = {seed};
    fabric_port_id ends[MOST_CUTS][2];

    fixture.keeps_cache = true;
    fixture.job.lanes = seed % 3 == 2 ? 3 : 1;
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    for (unsigned i = 0; i < cuts; i++) {
        ends[i][0] = route_fixture_any_trunk(&fixture, &random);
        ends[i][1] = fabric_peer(fixture.fabric, ends[i][0]);
        fabric_unlink(fixture.fabric, ends[i][0]);
    }
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    for (unsigned i = 0; i < cuts; i++)
        fabric_link(fixture.fabric, ends[i][0], ends[i][1]);
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    return fixture;
}

/* Proves the step and the way to it, and gives its tables to the switches. False if there is none.
 */
static bool take_step(struct route_fixture *fixture, struct route_goal *goal, uint32_t limit)
{
    struct route_tables *plan = &fixture->plan;
    bool may_pause = goal->moves.are_inseparable;

    route_tables_free(plan);
    if (!route_goal_step(goal, &fixture->job, limit, plan))
        return false;
    fixture->job.trees = plan->trees;
    route_keep_cache(&fixture->cache, plan);
    fixture->job.cache = fixture->cache;

    struct route_checker *checker = route_checker_create();
    assert_true(
        route_recheck(checker, fixture->fabric, &fixture->job, plan->by_node, &fixture->verdict));

    struct route_overlap overlap = route_overlap_find(&fixture->job, checker, plan->by_node, false);
    assert_true(may_pause || (!overlap.routes_paused && plan->lids_changed <= limit));
    route_overlap_free(&overlap);
    route_checker_destroy(checker);
    FABRIC_EACH_NODE(id, fixture->fabric) {
        struct fabric_lft *lft = plan->by_node[id];

        fabric_lft_release(fabric_node(fixture->fabric, id)->lft);
        fabric_edit_node(fixture->fabric, id)->lft = fabric_lft_share(lft);
        if (lft)
            memset(lft->confirmed, true, lft->block_count);
    }
    return true;
}

static void assert_loads_are_right(const struct route_fixture *fixture)
{
    struct route_router *router = route_cache_router(fixture->cache);
    struct route_usage usage =
        route_usage_of(&fixture->job, &router->graph, &router->dests, &router->lfts, NULL);

    assert_memory_equal(usage.loads, router->usage.loads,
                        router->graph.link_count * sizeof(*usage.loads));

    struct route_usage hosts =
        route_loads_of(&fixture->job, &router->graph, &router->dests, &router->lfts);
    assert_memory_equal(hosts.loads, usage.loads, router->graph.link_count * sizeof(*usage.loads));
    assert_int_equal(hosts.pairs, usage.pairs);
    assert_int_equal(hosts.links_crossed, usage.links_crossed);
    assert_int_equal(hosts.most_links, usage.most_links);
    /* Only the full trace finds the dependencies. */
    assert_true(router->graph.component_count > 1 || !hosts.deps.bits);
    route_usage_free(&hosts);
    route_usage_free(&usage);
}

/* What reaching the goal changes, by comparing whole sink trees. */
static struct route_tables count_changes(const struct route_fixture *fixture,
                                         const struct route_goal *goal)
{
    struct route_router *router = route_router_create(&fixture->job);
    struct route_lfts present =
        route_lfts_present(&router->graph, fixture->fabric, fixture->job.top);
    struct route_tables counts = {0};

    router->lfts = route_lfts_share(&present);
    for (uint32_t at = 0; route_goal_has_moves(goal) && at < router->graph.switch_count; at++)
        route_lfts_put(&router->lfts, at, goal->tables.by_node[router->graph.switches[at].node],
                       fixture->job.top);
    route_diff(router, &present, &counts);
    route_lfts_free(&present);
    route_router_destroy(router);
    return counts;
}

static void steps_in_any_order_reach_the_goal_and_keep_the_router(void **state)
{
    static const char *const shapes[] = {"ft3:6", "ft2:8", "torus:4,5", "dragonfly:3,2,2",
                                         "random:16,4,2"};
    unsigned steps = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct route_fixture fixture = unbalanced(shapes[seed % CS_COUNT(shapes)], seed, 3);
        struct route_aim aim = {0};
        struct route_goal goal = route_goal_find(&fixture.job, &aim);
        struct route_tables left = count_changes(&fixture, &goal);

        /* Moves that the search has taken back must not cost the trees their dependencies. */
        if (route_goal_has_moves(&goal) && !goal.moves.are_inseparable)
            assert_memory_equal(&goal.tables.trees, &fixture.job.trees, sizeof(fixture.job.trees));
        if (seed % 2)
            route_goal_sort(&goal);
        for (bool is_first = true; route_goal_has_moves(&goal); is_first = false, steps++) {
            assert_true(take_step(&fixture, &goal, 7));
            assert_int_equal(fixture.plan.is_incremental, !is_first);
            assert_loads_are_right(&fixture);
            left.lids_changed -= fixture.plan.lids_changed;
            left.routes_moved -= fixture.plan.routes_moved;
        }
        assert_int_equal(left.lids_changed, 0);
        assert_int_equal(left.routes_moved, 0);
        for (fabric_node_id id = 0; id < goal.tables.node_count; id++) {
            if (goal.tables.by_node[id])
                assert_memory_equal(goal.tables.by_node[id]->exits, fixture.plan.by_node[id]->exits,
                                    fixture.job.top + 1);
        }
        route_goal_free(&goal);
        route_aim_free(&aim);
        route_fixture_destroy(&fixture);
    }
    assert_true(steps > 60);
}

static void a_goal_stays_safe_when_links_are_cut_on_the_way(void **state)
{
    static const char *const shapes[] = {"ft3:6", "ft2:8", "torus:4,5", "dragonfly:3,2,2"};
    unsigned moving_steps = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 48; seed++) {
        struct route_fixture fixture = unbalanced(shapes[seed % CS_COUNT(shapes)], seed, 3);
        struct cs_random random = {seed + 100};
        struct route_aim aim = {0};
        struct route_goal goal = route_goal_find(&fixture.job, &aim);

        if (seed >= 24)
            route_goal_sort(&goal);
        for (unsigned step = 0; route_goal_has_moves(&goal) && !goal.moves.are_inseparable;
             step++) {
            if (step == seed / 4 % 2 || step == 3) {
                fabric_unlink(fixture.fabric, route_fixture_any_trunk(&fixture, &random));
                route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
            }
            if (take_step(&fixture, &goal, 5)) {
                moving_steps += fixture.plan.lids_changed > 0;
                assert_loads_are_right(&fixture);
            }
        }
        route_goal_free(&goal);
        route_aim_free(&aim);
        route_fixture_destroy(&fixture);
    }
    assert_true(moving_steps > 48);
}

static void a_tree_is_even_again_after_few_goals_and_seldom_pauses(void **state)
{
    enum {
        SEEDS = 12
    };
    unsigned goals = 0, inseparable = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct route_fixture fixture = unbalanced("ft3:10", 12 * seed, 10);
        struct route_aim aim = {0};

        for (bool goes_on = true; goes_on;) {
            struct route_goal goal = route_goal_find(&fixture.job, &aim);

            goals += goes_on = route_goal_has_moves(&goal);
            inseparable += goal.moves.are_inseparable;
            assert_true(!goes_on || take_step(&fixture, &goal, UINT32_MAX));
            goes_on &= !goal.moves.are_the_last;
            route_goal_free(&goal);
            assert_in_range(goals, 0, 3 * SEEDS);
        }

        struct route_quality quality = route_measure(fixture.fabric, fixture.job.hints, false);
        assert_int_equal(quality.max_link_load, quality.load_bound);
        route_aim_free(&aim);
        route_fixture_destroy(&fixture);
    }
    assert_in_range(inseparable, 0, SEEDS / 3);
}

static void the_quick_trace_agrees_with_the_full_one_or_declines(void **state)
{
    unsigned agreed = 0, declined = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 90; seed++) {
        struct route_fixture fixture = unbalanced(seed % 5 ? "ft3:4" : "torus:3,4", seed, 1);
        struct route_router *router = route_router_create(&fixture.job);
        const struct route_graph *graph = &router->graph;
        struct cs_random random = {seed};
        struct route_usage quick = {0};

        router->lfts = route_lfts_present(graph, fixture.fabric, fixture.job.top);
        for (uint64_t i = cs_random_below(&random, 3); i > 0; i--) {
            uint32_t at = (uint32_t)cs_random_below(&random, graph->switch_count);
            fabric_lid lid = 1 + (fabric_lid)cs_random_below(&random, fixture.job.top);

            route_lfts_set(&router->lfts, at, lid, (uint8_t)cs_random_below(&random, 6));
        }
        route_update_usage(router);

        const struct route_usage *full = &router->usage;
        if (route_usage_if_sound(&fixture.job, graph, &router->dests, &router->lfts, &quick)) {
            assert_memory_equal(quick.deps.bits, full->deps.bits,
                                sizeof(uint64_t) * graph->link_count * full->deps.words);
            assert_memory_equal(quick.needs_repair, full->needs_repair, router->dests.count);
            assert_int_equal(quick.entries, full->entries);
            agreed++;
        } else {
            quick = route_loads_of(&fixture.job, graph, &router->dests, &router->lfts);
            declined += graph->lanes == 1;
        }
        assert_memory_equal(quick.loads, full->loads, graph->link_count * sizeof(*full->loads));
        assert_int_equal(quick.pairs, full->pairs);
        route_usage_free(&quick);
        route_router_destroy(router);
        route_fixture_destroy(&fixture);
    }
    assert_true(agreed > 10 && declined > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_in_any_order_reach_the_goal_and_keep_the_router),
        cmocka_unit_test(a_goal_stays_safe_when_links_are_cut_on_the_way),
        cmocka_unit_test(a_tree_is_even_again_after_few_goals_and_seldom_pauses),
        cmocka_unit_test(the_quick_trace_agrees_with_the_full_one_or_declines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
