/* The router keeps what is sound and repairs the rest, on any fabric. */
#include "route/unicast.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

static const unsigned lane_counts[] = {1, 1, 2, 8, 1};

static void assert_restart_changes_nothing(struct route_fixture *fixture)
{
    fixture->job.trees = (struct route_trees){0};
    route_fixture_route_and_assert(fixture, ROUTE_REPAIR);
    assert_int_equal(fixture->plan.lids_changed, 0);
    assert_int_not_equal(fixture->plan.trees.lids[0], 0);
}

static void scramble(struct route_fixture *fixture, struct cs_random *random, unsigned percent)
{
    FABRIC_EACH_NODE(id, fixture->fabric) {
        for (fabric_lid lid = 0; fabric_node(fixture->fabric, id)->lft && lid <= fixture->job.top;
             lid++) {
            if (cs_random_below(random, 100) < percent)
                fabric_node(fixture->fabric, id)->lft->exits[lid] =
                    (uint8_t)cs_random_below(random, 12);
        }
    }
}

static void any_connected_fabric_is_routed_without_a_loop(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct cs_random random = {seed};
        struct route_fixture fixture = route_fixture_create(tangle(&random), seed % 4 == 0);

        fixture.job.lanes = lane_counts[seed % CS_COUNT(lane_counts)];
        fixture.job.saves_memory = seed % 7 < 2;
        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        route_fixture_assert_all_delivered(&fixture);
        assert_restart_changes_nothing(&fixture);

        /* Whatever the switches hold, keeping it must be safe. */
        scramble(&fixture, &random, seed % 3 ? 5 : 100);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        route_fixture_assert_all_delivered(&fixture);
        route_fixture_drift_and_assert(&fixture);

        /* These cuts may split the fabric; each part is then routed alone. */
        for (int cut = 0; cut < 6; cut++) {
            fabric_unlink(fixture.fabric, cs_random_below(&random, fixture.fabric->port_count));
            route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
            assert_restart_changes_nothing(&fixture);
        }
        route_fixture_destroy(&fixture);
    }
}

static void the_cache_never_hides_a_change(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct cs_random random = {seed};
        struct route_fixture fixture = route_fixture_create(tangle(&random), seed % 4 == 0);

        fixture.keeps_cache = true;
        fixture.job.lanes = lane_counts[seed % CS_COUNT(lane_counts)];
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        for (unsigned change = 0; change < 8; change++) {
            fabric_port_id port = cs_random_below(&random, fixture.fabric->port_count);
            struct fabric_node *node = fabric_edit_node_of(fixture.fabric, port);
            struct fabric_lft *held = node->lft;

            if (held && change % 3 == 2) {
                node->lft = fabric_lft_copy(held);
                node->lft->exits[1 + cs_random_below(&random, fixture.job.top)] =
                    fabric_port(fixture.fabric, port)->number;
                fabric_lft_release(held);
            } else {
                fabric_unlink(fixture.fabric, port);
            }
            route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        }
        route_fixture_destroy(&fixture);
    }
}

static void routes_that_relied_on_lanes_are_repaired_when_those_go(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("torus:5,5", 1, 0), 0);

    (void)state;
    fixture.job.lanes = 8;
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    fixture.job.lanes = 1;
    assert_false(route_fixture_check(&fixture));
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    route_fixture_assert_all_delivered(&fixture);
    assert_in_range(fixture.plan.routes_moved, 1, 25 * 50 / 2);
    assert_true(fixture.plan.overlap_may_loop);
    route_fixture_destroy(&fixture);
}

static void remove_switch(struct route_fixture *fixture, fabric_port_id port)
{
    FABRIC_EACH_PORT_OF(other, fabric_node_of(fixture->fabric, port)) {
        if (fabric_is_trunk(fixture->fabric, other))
            fabric_unlink(fixture->fabric, other);
    }
}

static void faults_in_a_fat_tree_move_no_working_route(void **state)
{
    static const char *const shapes[] = {"ft2:12", "ft3:8"};

    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct route_fixture fixture =
            route_fixture_create(generate(shapes[seed % 2], seed, seed % 3 ? 0 : 4), 0);
        struct cs_random random = {seed};

        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        for (unsigned fault = 0; fault < 4; fault++) {
            fabric_port_id port = route_fixture_any_trunk(&fixture, &random);

            /* The root of the escape tree is the hardest to lose. */
            if (fault == seed % 4)
                remove_switch(
                    &fixture,
                    seed % 5 ? port : fabric_node(fixture.fabric, fixture.plan.root)->first_port);
            else
                fabric_unlink(fixture.fabric, port);
            route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
            assert_int_equal(fixture.plan.routes_moved, 0);
        }
        route_fixture_destroy(&fixture);
    }
}

static void no_repair_relies_on_a_switch_that_cannot_be_written(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < 7 * 8 * 4; trial++) {
        struct route_fixture fixture = route_fixture_create(generate("ft2:8", 1, 0), 0);
        fabric_node_id first_leaf = node_named(fixture.fabric, "leaf000");
        fabric_node_id frozen = first_leaf + 1 + trial % 7;

        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        fabric_edit_node(fixture.fabric, frozen)->silent = true;
        fabric_unlink(fixture.fabric,
                      fabric_port_at(fixture.fabric, first_leaf + trial / 7 % 8, 5 + trial / 56));
        route_fixture_plan_and_assert(&fixture, ROUTE_REPAIR);
        fabric_lft_release(fixture.plan.by_node[frozen]);
        fixture.plan.by_node[frozen] = fabric_lft_share(fabric_node(fixture.fabric, frozen)->lft);
        fixture.job.trees = (struct route_trees){0};
        route_fixture_check(&fixture);
        assert_false(fixture.verdict.has_loop);
        route_fixture_destroy(&fixture);
    }
}

/* As other managers do it: to each LID by any shortest path, through leaves too. */
static void route_by_fewest_hops(struct route_fixture *fixture, struct cs_random *random)
{
    struct fabric *fabric = fixture->fabric;
    fabric_node_id *queue = cs_alloc(fabric->node_count, sizeof(*queue));

    FABRIC_EACH_NODE(id, fabric)
        fabric_edit_node(fabric, id)->lft =
            fabric_is_switch(fabric_node(fabric, id)) ? fabric_lft_create(fixture->job.top) : NULL;
    for (fabric_lid lid = 1; lid <= fixture->job.top; lid++) {
        fabric_port_id owner = fabric_find_lid(fabric, lid);
        const struct fabric_port *exit = fabric_port(
            fabric, fabric_on_switch(fabric, owner) ? owner : fabric_peer(fabric, owner));
        uint32_t queued = 0;

        queue[queued++] = exit->node;
        fabric_node(fabric, exit->node)->lft->exits[lid] = exit->number;
        for (uint32_t next = 0; next < queued; next++) {
            const struct fabric_node *node = fabric_node(fabric, queue[next]);
            uint64_t start = cs_random_below(random, node->info.port_count);

            for (unsigned i = 0; i < node->info.port_count; i++) {
                fabric_port_id port = node->first_port + 1 + (start + i) % node->info.port_count;
                const struct fabric_port *far = fabric_port(
                    fabric, fabric_is_trunk(fabric, port) ? fabric_peer(fabric, port) : port);

                if (fabric_node(fabric, far->node)->lft->exits[lid] != FABRIC_NO_EXIT)
                    continue;
                fabric_node(fabric, far->node)->lft->exits[lid] = far->number;
                queue[queued++] = far->node;
            }
        }
    }
    free(queue);
}

static void another_managers_routes_between_hosts_stay_if_they_are_sound(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:6", "ft3:8", "torus:5,5"};

    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[seed % 4], seed, 0), 0);
        struct cs_random random = {seed};

        route_by_fewest_hops(&fixture, &random);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        route_fixture_assert_all_delivered(&fixture);
        if (seed % 4 == 3)
            assert_in_range(fixture.plan.routes_moved, 1, 25 * 50 / 2);
        else
            assert_int_equal(fixture.plan.routes_moved, 0);
        route_fixture_destroy(&fixture);
    }
}

static void a_host_that_reboots_changes_no_table(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("ft2:8", 1, 0), 0);
    fabric_port_id host = port_named(fixture.fabric, "node00009", 1);
    fabric_port_id socket = fabric_peer(fixture.fabric, host);

    (void)state;
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    for (int visit = 0; visit < 2; visit++) {
        if (visit)
            fabric_link(fixture.fabric, host, socket);
        else
            fabric_unlink(fixture.fabric, host);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        assert_int_equal(fixture.plan.lids_changed, 0);
    }

    /* Its packets must not reach whoever takes its place. */
    fabric_port_id other = port_named(fixture.fabric, "node00020", 1);
    fabric_unlink(fixture.fabric, host);
    fabric_unlink(fixture.fabric, other);
    fabric_link(fixture.fabric, other, socket);
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    assert_int_equal(*route_fixture_entry(&fixture, "leaf002", "node00009", 1), FABRIC_NO_EXIT);
    route_fixture_destroy(&fixture);
}

static void routes_drift_back_to_balance_at_the_given_rate(void **state)
{
    static const char *const shapes[] = {"ft2:16", "ft3:8"};

    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[seed % 2], seed, 0), 0);
        struct cs_random random = {seed};
        fabric_port_id port = route_fixture_any_trunk(&fixture, &random);
        fabric_port_id peer = fabric_peer(fixture.fabric, port);

        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        assert_int_equal(route_fixture_drift_and_assert(&fixture), 0);

        uint64_t whole =
            route_measure(fixture.fabric, (struct route_hints){0}, false).max_link_load;
        fabric_unlink(fixture.fabric, port);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        fabric_link(fixture.fabric, port, peer);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        assert_int_equal(fixture.plan.lids_changed, 0);
        assert_true(route_measure(fixture.fabric, (struct route_hints){0}, false).max_link_load >
                    whole);
        fixture.step_limit = 4;
        assert_true(route_fixture_drift_and_assert(&fixture) > 1);
        assert_int_equal(fixture.most_lids_changed, 4);
        assert_int_equal(fixture.overlaps, 0);
        assert_int_equal(
            route_measure(fixture.fabric, (struct route_hints){0}, false).max_link_load, whole);
        route_fixture_destroy(&fixture);
    }
}

static void a_tree_is_even_again_after_any_switch_has_been_away(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:6"};

    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[seed % 2], seed, 0), 0);
        struct fabric *whole = fabric_copy(fixture.fabric);
        struct cs_random random = {seed};

        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        remove_switch(&fixture, seed % 5
                                    ? route_fixture_any_trunk(&fixture, &random)
                                    : fabric_node(fixture.fabric, fixture.plan.root)->first_port);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        FABRIC_EACH_PORT(port, whole) {
            if (fabric_peer(fixture.fabric, port) != fabric_peer(whole, port))
                fabric_link(fixture.fabric, port, fabric_peer(whole, port));
        }
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        assert_int_equal(fixture.plan.routes_moved, 0);
        route_fixture_drift_and_assert(&fixture);

        struct route_quality quality =
            route_measure(fixture.fabric, (struct route_hints){0}, false);
        assert_int_equal(quality.max_link_load, quality.load_bound);
        assert_in_range(fixture.overlaps, 0, 1);
        fabric_release(whole);
        route_fixture_destroy(&fixture);
    }
}

static void hosts_that_come_up_in_any_order_move_nothing_and_drift_into_step(void **state)
{
    enum {
        HOSTS = 128,
        STEP = 37
    };
    struct route_fixture fixture = route_fixture_create(generate("ft3:8", 1, 0), 0);
    fabric_port_id sockets[HOSTS];

    (void)state;
    for (fabric_node_id host = 0; host < HOSTS; host++) {
        sockets[host] = fabric_peer(fixture.fabric, fabric_port_at(fixture.fabric, host, 1));
        fabric_unlink(fixture.fabric, sockets[host]);
    }
    for (unsigned i = 0; i < HOSTS; i++) {
        fabric_node_id host = i * STEP % HOSTS;

        fabric_link(fixture.fabric, fabric_port_at(fixture.fabric, host, 1), sockets[host]);
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        assert_int_equal(fixture.plan.routes_moved, 0);
    }
    fixture.step_limit = 16;
    route_fixture_drift_and_assert(&fixture);
    assert_true(route_measure(fixture.fabric, (struct route_hints){0}, false).shift_bandwidth >
                0.96);
    route_fixture_destroy(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_connected_fabric_is_routed_without_a_loop),
        cmocka_unit_test(the_cache_never_hides_a_change),
        cmocka_unit_test(routes_that_relied_on_lanes_are_repaired_when_those_go),
        cmocka_unit_test(faults_in_a_fat_tree_move_no_working_route),
        cmocka_unit_test(no_repair_relies_on_a_switch_that_cannot_be_written),
        cmocka_unit_test(another_managers_routes_between_hosts_stay_if_they_are_sound),
        cmocka_unit_test(a_host_that_reboots_changes_no_table),
        cmocka_unit_test(routes_drift_back_to_balance_at_the_given_rate),
        cmocka_unit_test(a_tree_is_even_again_after_any_switch_has_been_away),
        cmocka_unit_test(hosts_that_come_up_in_any_order_move_nothing_and_drift_into_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
