/* The router keeps what is sound and mends the rest, on any fabric. */
#include "route/quality.h"
#include "tests/support/build.h"
#include "tests/support/desk.h"
#include "tests/support/testing.h"

static const unsigned lane_counts[] = {1, 1, 2, 8, 1};

static void assert_restart_changes_nothing(struct desk *desk)
{
    desk->job.trees = (struct route_trees){0};
    desk_route(desk, ROUTE_REPAIR);
    assert_int_equal(desk->plan.lids_changed, 0);
    assert_int_not_equal(desk->plan.trees.lids[0], 0);
}

static void scramble(struct desk *desk, struct cs_random *random, unsigned percent)
{
    FABRIC_EACH_NODE(id, desk->fabric) {
        for (fabric_lid lid = 0; desk->fabric->nodes[id].lft && lid <= desk->job.top; lid++) {
            if (cs_random_below(random, 100) < percent)
                desk->fabric->nodes[id].lft->exits[lid] = (uint8_t)cs_random_below(random, 12);
        }
    }
}

static void any_connected_fabric_is_routed_without_a_loop(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct cs_random random = {seed};
        struct desk desk = desk_create(tangle(&random), seed % 4 == 0);

        desk.job.lanes = lane_counts[seed % CS_COUNT(lane_counts)];
        desk.job.saves_memory = seed % 7 < 2;
        desk_route(&desk, ROUTE_INITIAL);
        desk_assert_all_delivered(&desk);
        assert_restart_changes_nothing(&desk);

        /* Whatever the switches hold, keeping it must be safe. */
        scramble(&desk, &random, seed % 3 ? 5 : 100);
        desk_route(&desk, ROUTE_REPAIR);
        desk_assert_all_delivered(&desk);
        desk_drift(&desk);

        /* These cuts may split the fabric; each part is then routed alone. */
        for (int cut = 0; cut < 6; cut++) {
            fabric_unlink(desk.fabric, cs_random_below(&random, desk.fabric->port_count));
            desk_route(&desk, ROUTE_REPAIR);
            assert_restart_changes_nothing(&desk);
        }
        desk_destroy(&desk);
    }
}

static void notes_never_hide_a_change(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct cs_random random = {seed};
        struct desk desk = desk_create(tangle(&random), seed % 4 == 0);

        desk.keeps_cache = true;
        desk.job.lanes = lane_counts[seed % CS_COUNT(lane_counts)];
        desk_route(&desk, ROUTE_REPAIR);
        for (unsigned change = 0; change < 8; change++) {
            fabric_port_id port = cs_random_below(&random, desk.fabric->port_count);
            struct fabric_node *node = fabric_node_of(desk.fabric, port);
            struct fabric_lft *held = node->lft;

            if (held && change % 3 == 2) {
                node->lft = fabric_lft_copy(held);
                node->lft->exits[1 + cs_random_below(&random, desk.job.top)] =
                    desk.fabric->ports[port].number;
                fabric_lft_release(held);
            } else {
                fabric_unlink(desk.fabric, port);
            }
            desk_route(&desk, ROUTE_REPAIR);
        }
        desk_destroy(&desk);
    }
}

static void a_repair_is_as_even_with_notes_as_without(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        uint64_t loads[2];

        for (unsigned with_notes = 0; with_notes < 2; with_notes++) {
            struct desk desk = desk_create(generate("ft3:12", seed, 0), 0);
            struct cs_random random = {seed};

            desk.keeps_cache = with_notes;
            for (unsigned cuts = 0; cuts < 4; cuts++) {
                desk_route(&desk, ROUTE_REPAIR);
                loads[with_notes] =
                    route_measure(desk.fabric, (struct route_hints){0}).max_link_load;
                fabric_unlink(desk.fabric, desk_any_trunk(&desk, &random));
            }
            desk_destroy(&desk);
        }
        assert_int_equal(loads[0], loads[1]);
    }
}

static void routes_that_relied_on_lanes_are_mended_when_those_go(void **state)
{
    struct desk desk = desk_create(generate("torus:5,5", 1, 0), 0);

    (void)state;
    desk.job.lanes = 8;
    desk_route(&desk, ROUTE_INITIAL);
    desk.job.lanes = 1;
    assert_false(desk_check(&desk));
    desk_route(&desk, ROUTE_REPAIR);
    desk_assert_all_delivered(&desk);
    assert_in_range(desk.plan.routes_moved, 1, 25 * 50 / 2);
    assert_true(desk.plan.overlap_may_loop);
    desk_destroy(&desk);
}

static void remove_switch(struct desk *desk, fabric_port_id port)
{
    FABRIC_EACH_PORT_OF(other, fabric_node_of(desk->fabric, port)) {
        if (fabric_is_trunk(desk->fabric, other))
            fabric_unlink(desk->fabric, other);
    }
}

static void faults_in_a_fat_tree_move_no_working_route(void **state)
{
    static const char *const shapes[] = {"ft2:12", "ft3:8"};

    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct desk desk = desk_create(generate(shapes[seed % 2], seed, seed % 3 ? 0 : 4), 0);
        struct cs_random random = {seed};

        desk_route(&desk, ROUTE_REPAIR);
        for (unsigned fault = 0; fault < 4; fault++) {
            fabric_port_id port = desk_any_trunk(&desk, &random);

            /* The root of the backbone is the hardest to lose. */
            if (fault == seed % 4)
                remove_switch(&desk,
                              seed % 5 ? port : desk.fabric->nodes[desk.plan.root].first_port);
            else
                fabric_unlink(desk.fabric, port);
            desk_route(&desk, ROUTE_REPAIR);
            assert_int_equal(desk.plan.routes_moved, 0);
        }
        desk_destroy(&desk);
    }
}

static void no_repair_relies_on_a_switch_that_cannot_be_written(void **state)
{
    (void)state;
    for (unsigned trial = 0; trial < 7 * 8 * 4; trial++) {
        struct desk desk = desk_create(generate("ft2:8", 1, 0), 0);
        fabric_node_id first_leaf = node_named(desk.fabric, "leaf000");
        fabric_node_id frozen = first_leaf + 1 + trial % 7;

        desk_route(&desk, ROUTE_REPAIR);
        desk.fabric->nodes[frozen].silent = true;
        fabric_unlink(desk.fabric,
                      fabric_port_at(desk.fabric, first_leaf + trial / 7 % 8, 5 + trial / 56));
        desk_plan(&desk, ROUTE_REPAIR);
        fabric_lft_release(desk.plan.by_node[frozen]);
        desk.plan.by_node[frozen] = fabric_lft_share(desk.fabric->nodes[frozen].lft);
        desk.job.trees = (struct route_trees){0};
        desk_check(&desk);
        assert_false(desk.verdict.has_loop);
        desk_destroy(&desk);
    }
}

/* As other managers do it: to each LID by any shortest path, through leaves too. */
static void route_by_fewest_hops(struct desk *desk, struct cs_random *random)
{
    struct fabric *fabric = desk->fabric;
    fabric_node_id *queue = cs_alloc(fabric->node_count, sizeof(*queue));

    FABRIC_EACH_NODE(id, fabric)
        fabric->nodes[id].lft =
            fabric_is_switch(&fabric->nodes[id]) ? fabric_lft_create(desk->job.top) : NULL;
    for (fabric_lid lid = 1; lid <= desk->job.top; lid++) {
        fabric_port_id owner = fabric_find_lid(fabric, lid);
        const struct fabric_port *exit =
            &fabric->ports[fabric_on_switch(fabric, owner) ? owner : fabric->ports[owner].peer];
        uint32_t queued = 0;

        queue[queued++] = exit->node;
        fabric->nodes[exit->node].lft->exits[lid] = exit->number;
        for (uint32_t next = 0; next < queued; next++) {
            const struct fabric_node *node = &fabric->nodes[queue[next]];
            uint64_t start = cs_random_below(random, node->info.port_count);

            for (unsigned i = 0; i < node->info.port_count; i++) {
                fabric_port_id port = node->first_port + 1 + (start + i) % node->info.port_count;
                const struct fabric_port *far =
                    &fabric->ports[fabric_is_trunk(fabric, port) ? fabric->ports[port].peer : port];

                if (fabric->nodes[far->node].lft->exits[lid] != FABRIC_NO_EXIT)
                    continue;
                fabric->nodes[far->node].lft->exits[lid] = far->number;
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
        struct desk desk = desk_create(generate(shapes[seed % 4], seed, 0), 0);
        struct cs_random random = {seed};

        route_by_fewest_hops(&desk, &random);
        desk_route(&desk, ROUTE_REPAIR);
        desk_assert_all_delivered(&desk);
        if (seed % 4 == 3)
            assert_in_range(desk.plan.routes_moved, 1, 25 * 50 / 2);
        else
            assert_int_equal(desk.plan.routes_moved, 0);
        desk_destroy(&desk);
    }
}

static void a_host_that_reboots_changes_no_table(void **state)
{
    struct desk desk = desk_create(generate("ft2:8", 1, 0), 0);
    fabric_port_id host = port_named(desk.fabric, "node00009", 1);
    fabric_port_id socket = desk.fabric->ports[host].peer;

    (void)state;
    desk_route(&desk, ROUTE_REPAIR);
    for (int visit = 0; visit < 2; visit++) {
        if (visit)
            fabric_link(desk.fabric, host, socket);
        else
            fabric_unlink(desk.fabric, host);
        desk_route(&desk, ROUTE_REPAIR);
        assert_int_equal(desk.plan.lids_changed, 0);
    }

    /* Its packets must not reach whoever takes its place. */
    fabric_port_id other = port_named(desk.fabric, "node00020", 1);
    fabric_unlink(desk.fabric, host);
    fabric_unlink(desk.fabric, other);
    fabric_link(desk.fabric, other, socket);
    desk_route(&desk, ROUTE_REPAIR);
    assert_int_equal(*desk_entry(&desk, "leaf002", "node00009", 1), FABRIC_NO_EXIT);
    desk_destroy(&desk);
}

static void routes_drift_back_to_balance_at_the_given_rate(void **state)
{
    static const char *const shapes[] = {"ft2:16", "ft3:8"};

    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct desk desk = desk_create(generate(shapes[seed % 2], seed, 0), 0);
        struct cs_random random = {seed};
        fabric_port_id port = desk_any_trunk(&desk, &random);
        fabric_port_id peer = desk.fabric->ports[port].peer;

        desk_route(&desk, ROUTE_REPAIR);
        assert_int_equal(desk_drift(&desk), 0);

        uint64_t whole = route_measure(desk.fabric, (struct route_hints){0}).max_link_load;
        fabric_unlink(desk.fabric, port);
        desk_route(&desk, ROUTE_REPAIR);
        fabric_link(desk.fabric, port, peer);
        desk_route(&desk, ROUTE_REPAIR);
        assert_int_equal(desk.plan.lids_changed, 0);
        assert_true(route_measure(desk.fabric, (struct route_hints){0}).max_link_load > whole);
        desk.job.drift_limit = 4;
        assert_true(desk_drift(&desk) > 1);
        assert_int_equal(desk.most_lids_changed, 4);
        assert_int_equal(desk.overlaps, 0);
        assert_int_equal(route_measure(desk.fabric, (struct route_hints){0}).max_link_load, whole);
        desk_destroy(&desk);
    }
}

static void a_tree_is_even_again_after_any_switch_has_been_away(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:6"};

    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct desk desk = desk_create(generate(shapes[seed % 2], seed, 0), 0);
        struct fabric *whole = fabric_copy(desk.fabric);
        struct cs_random random = {seed};

        desk_route(&desk, ROUTE_REPAIR);
        remove_switch(&desk, seed % 5 ? desk_any_trunk(&desk, &random)
                                      : desk.fabric->nodes[desk.plan.root].first_port);
        desk_route(&desk, ROUTE_REPAIR);
        FABRIC_EACH_PORT(port, whole) {
            if (desk.fabric->ports[port].peer != whole->ports[port].peer)
                fabric_link(desk.fabric, port, whole->ports[port].peer);
        }
        desk_route(&desk, ROUTE_REPAIR);
        assert_int_equal(desk.plan.routes_moved, 0);
        desk_drift(&desk);

        struct route_quality quality = route_measure(desk.fabric, (struct route_hints){0});
        assert_int_equal(quality.max_link_load, quality.load_bound);
        assert_in_range(desk.overlaps, 0, 1);
        fabric_release(whole);
        desk_destroy(&desk);
    }
}

static void hosts_that_come_up_in_any_order_move_nothing_and_drift_into_step(void **state)
{
    enum {
        HOSTS = 128,
        STEP = 37
    };
    struct desk desk = desk_create(generate("ft3:8", 1, 0), 0);
    fabric_port_id sockets[HOSTS];

    (void)state;
    for (fabric_node_id host = 0; host < HOSTS; host++) {
        sockets[host] = desk.fabric->ports[fabric_port_at(desk.fabric, host, 1)].peer;
        fabric_unlink(desk.fabric, sockets[host]);
    }
    for (unsigned i = 0; i < HOSTS; i++) {
        fabric_node_id host = i * STEP % HOSTS;

        fabric_link(desk.fabric, fabric_port_at(desk.fabric, host, 1), sockets[host]);
        desk_route(&desk, ROUTE_REPAIR);
        assert_int_equal(desk.plan.routes_moved, 0);
    }
    desk.job.drift_limit = 16;
    desk_drift(&desk);
    assert_true(route_measure(desk.fabric, (struct route_hints){0}).shift_bandwidth > 0.96);
    desk_destroy(&desk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_connected_fabric_is_routed_without_a_loop),
        cmocka_unit_test(notes_never_hide_a_change),
        cmocka_unit_test(a_repair_is_as_even_with_notes_as_without),
        cmocka_unit_test(routes_that_relied_on_lanes_are_mended_when_those_go),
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
