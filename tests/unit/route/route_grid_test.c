/* Tori and other shapes that are no trees, on one lane: what faults and spare switches cost. */
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

#include <stdio.h>

static struct route_quality route(struct route_fixture *fixture, enum route_mode mode)
{
    route_fixture_route_and_assert(fixture, mode);
    return route_measure(fixture->fabric, fixture->job.hints, false);
}

static void cut(struct route_fixture *fixture, struct cs_random *random)
{
    fabric_unlink(fixture->fabric, route_fixture_any_trunk(fixture, random));
}

/* A ring of five carries half as much again as a line, and longer ones less. */
static void a_cut_in_a_torus_moves_nothing_and_costs_no_more_than_its_ring_as_a_line(void **state)
{
    static const char *const shapes[] = {"torus:6,6", "torus:10,9", "torus:5,5,5"};

    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[seed % 3], seed, 0), 0);
        struct cs_random random = {seed};

        fixture.keeps_cache = seed % 2;

        uint64_t whole = route(&fixture, ROUTE_INITIAL).max_link_load;
        cut(&fixture, &random);
        assert_in_range(route(&fixture, ROUTE_REPAIR).max_link_load, 1, 3 * whole / 2);
        assert_int_equal(fixture.plan.routes_moved, 0);
        assert_false(fixture.plan.overlap_may_loop);
        assert_int_equal(fixture.plan.is_incremental, fixture.keeps_cache);
        route_fixture_destroy(&fixture);
    }
}

static void one_more_dead_cable_changes_few_cold_routes(void **state)
{
    enum {
        SWITCHES = 5 * 5 * 6,
        ROUTES = SWITCHES * 2 * SWITCHES,
    };

    (void)state;
    for (uint64_t seed = 0; seed < 3; seed++) {
        struct route_fixture fixture = route_fixture_create(generate("torus:5,5,6", seed, 0), 0);
        struct route_quality whole = route(&fixture, ROUTE_INITIAL);
        struct cs_random random = {seed};

        for (unsigned cuts = 0; cuts < 3; cuts++) {
            cut(&fixture, &random);

            struct route_quality quality = route(&fixture, ROUTE_INITIAL);
            assert_in_range(fixture.plan.routes_moved, 0, ROUTES / 10);
            assert_in_range(quality.max_link_load, 1, 3 * whole.max_link_load / 2);
            assert_true(quality.shift_bandwidth > 0.97 * whole.shift_bandwidth);
        }
        route_fixture_destroy(&fixture);
    }
}

/* Routes give way once a ring is cut twice. The new escape tree must spare the busy ones. */
static void many_cuts_move_few_routes(void **state)
{
    enum {
        SEEDS = 6,
        ROUTES = SEEDS * 125 * 250,
    };
    uint64_t moved = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct route_fixture fixture = route_fixture_create(generate("torus:5,5,5", seed, 0), 0);
        struct cs_random random = {seed};

        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        for (unsigned cuts = 0; cuts < 20; cuts++) {
            cut(&fixture, &random);
            route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
            moved += fixture.plan.routes_moved;
        }
        route_fixture_destroy(&fixture);
    }
    assert_in_range(moved, 1, ROUTES / 100);
}

/* Each of the switches gives up its first host's port, for the spare if there is one. */
static struct route_fixture torus_with(const char *shape, const char *const *switches,
                                       const char *spare)
{
    struct fabric *fabric = generate(shape, 1, 0);

    if (spare)
        add_switch(fabric, spare, 8);
    for (unsigned i = 0; switches[i]; i++) {
        fabric_unlink(fabric, port_named(fabric, switches[i], 1));
        if (spare)
            cable(fabric, spare, i + 1, switches[i], 1);
    }
    return route_fixture_create(fabric, 0);
}

static void a_spare_switch_and_built_in_nodes_cost_a_torus_nothing(void **state)
{
    /* All but the first form false squares, or a short cut. */
    static const char *const cablings[][5] = {
        {"sw03-03"},
        {"sw02-02", "sw03-03"},
        {"sw02-02", "sw02-04"},
        {"sw00-00", "sw00-01", "sw01-01"},
        {"sw00-00", "sw04-04", "sw01-05", "sw06-02"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cablings); i++) {
        struct route_fixture plain = torus_with("torus:9,8", cablings[i], NULL);
        struct route_fixture more =
            torus_with("torus:9,8+aggregation", cablings[i], i % 2 ? "a-spare" : "the-spare");
        struct route_quality without = route(&plain, ROUTE_INITIAL);
        struct route_quality with = route(&more, ROUTE_INITIAL);

        assert_contains(more.plan.description, "torus of ");
        assert_in_range(with.max_link_load, 1, 105 * without.max_link_load / 100);
        assert_true(with.shift_bandwidth > 0.98 * without.shift_bandwidth);
        assert_true(with.random_bandwidth > 0.98 * without.random_bandwidth);
        route_fixture_destroy(&plain);
        route_fixture_destroy(&more);
    }
}

/* Negotiated routes come to twice the load. */
static void a_stray_cable_does_not_hide_a_torus(void **state)
{
    static const char *const ends[] = {"sw01-02", "sw05-07", NULL};
    struct route_fixture fixture = torus_with("torus:12,12", ends, NULL);
    uint64_t without = route(&fixture, ROUTE_INITIAL).max_link_load;

    (void)state;
    cable(fixture.fabric, ends[0], 1, ends[1], 1);
    assert_in_range(route(&fixture, ROUTE_INITIAL).max_link_load, 1, 5 * without / 4);
    route_fixture_destroy(&fixture);
}

static void switches_whose_hosts_are_off_still_carry_their_share_of_a_torus(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("torus:9,8", 1, 0), 0);
    uint64_t whole = route(&fixture, ROUTE_INITIAL).max_link_load;

    (void)state;
    for (unsigned i = 0; i < 8; i++) {
        char name[16];

        snprintf(name, sizeof(name), "sw02-%02u", i);
        for (unsigned port = 1; port <= 2; port++)
            fabric_unlink(fixture.fabric, port_named(fixture.fabric, name, port));
    }
    assert_in_range(route(&fixture, ROUTE_INITIAL).max_link_load, 1, whole);
    route_fixture_destroy(&fixture);
}

/* Local search alone leaves it at 2.15 times the bound. */
static void the_busiest_link_of_an_irregular_fabric_is_relieved(void **state)
{
    uint64_t loads = 0, bounds = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct route_fixture fixture = route_fixture_create(generate("random:24,4,4", seed, 0), 0);
        struct route_quality quality = route(&fixture, ROUTE_INITIAL);

        loads += quality.max_link_load;
        bounds += quality.load_bound;
        route_fixture_destroy(&fixture);
    }
    assert_in_range(loads, bounds, 205 * bounds / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_in_a_torus_moves_nothing_and_costs_no_more_than_its_ring_as_a_line),
        cmocka_unit_test(one_more_dead_cable_changes_few_cold_routes),
        cmocka_unit_test(many_cuts_move_few_routes),
        cmocka_unit_test(a_spare_switch_and_built_in_nodes_cost_a_torus_nothing),
        cmocka_unit_test(a_stray_cable_does_not_hide_a_torus),
        cmocka_unit_test(switches_whose_hosts_are_off_still_carry_their_share_of_a_torus),
        cmocka_unit_test(the_busiest_link_of_an_irregular_fabric_is_relieved),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
