/* The checker, against tables that are known to be wrong. */
#include "cs/alloc.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

static void the_checker_finds_each_kind_of_wrong_entry(void **state)
{
    static const struct {
        const char *at;
        uint8_t exit;
        bool loops;
    } cases[] = {
        {"left", FABRIC_NO_EXIT, false},
        {"left", 0, false},
        {"left", 1, false},
        {"left", 5, false},
        {"left", 200, false},
        {"right", 2, false},
        {"right", 0, false},
        {"right", 7, true},
    };
    struct route_fixture fixture = route_fixture_create(two_switches(), 0);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        *route_fixture_entry(&fixture, cases[i].at, "c", 1) = cases[i].exit;
        assert_false(route_fixture_check(&fixture));
        assert_int_equal(fixture.verdict.broken_entries, 1);
        assert_int_equal(fixture.verdict.has_loop, cases[i].loops);
    }
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    fabric_edit_port(fixture.fabric, port_named(fixture.fabric, "left", 7))->wanted.unrouted = true;
    assert_false(route_fixture_check(&fixture));
    fabric_edit_port(fixture.fabric, port_named(fixture.fabric, "left", 7))->wanted.unrouted =
        false;
    fixture.lids[port_named(fixture.fabric, "a", 1)] =
        fixture.lids[port_named(fixture.fabric, "b", 1)];
    assert_false(route_fixture_check(&fixture));
    assert_contains(fixture.verdict.finding.message, "given twice");
    route_fixture_destroy(&fixture);
}

static struct route_fixture ring_of(unsigned size)
{
    static const char *const names[] = {"p", "q", "r", "s", "t", "u"};
    struct fabric *fabric = fabric_create();

    for (unsigned i = 0; i < size; i++)
        add_switch(fabric, names[i], 2);
    for (unsigned i = 0; i < size; i++)
        cable(fabric, names[i], 1, names[(i + 1) % size], 2);

    struct route_fixture fixture = route_fixture_create(fabric, 0);
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    fixture.job.trees = (struct route_trees){0};
    return fixture;
}

/* Clockwise as far as 'reach' switches on, and the other way round to the rest. */
static void route_round(struct route_fixture *fixture, unsigned reach)
{
    unsigned size = fixture->fabric->node_count;

    FABRIC_EACH_NODE(from, fixture->fabric) {
        for (unsigned ahead = 1; ahead < size; ahead++)
            fixture->plan.by_node[from]->exits[1 + (from + ahead) % size] = ahead <= reach ? 1 : 2;
    }
    route_fixture_assert_all_delivered(fixture);
}

static void the_checker_finds_a_credit_loop_among_routes_that_all_deliver(void **state)
{
    struct route_fixture fixture = ring_of(4);

    (void)state;
    route_round(&fixture, 2);
    assert_false(route_fixture_check(&fixture));
    assert_int_equal(fixture.verdict.broken_entries, 0);
    assert_contains(fixture.verdict.finding.message, "a credit loop runs through");
    route_fixture_destroy(&fixture);
}

static void a_second_lane_frees_routes_of_two_links_but_not_of_three(void **state)
{
    struct route_fixture fixture = ring_of(5);

    (void)state;
    route_round(&fixture, 2);
    assert_false(route_fixture_check(&fixture));
    fixture.job.lanes = 2;
    assert_true(route_fixture_check(&fixture));
    route_round(&fixture, 3);
    assert_false(route_fixture_check(&fixture));
    assert_true(fixture.verdict.has_loop);
    route_fixture_destroy(&fixture);
}

static void the_checker_finds_a_loop_that_only_multicast_closes(void **state)
{
    static const struct {
        unsigned size, lanes;
    } cases[] = {{3, 1}, {5, 2}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct route_fixture fixture = ring_of(cases[i].size);

        route_round(&fixture, cases[i].size / 2);
        fixture.job.lanes = cases[i].lanes;
        fixture.job.trees.lids[0] = 1;
        assert_true(route_fixture_check(&fixture));
        for (unsigned tree = 1; tree < cases[i].size; tree++)
            fixture.job.trees.lids[tree] = 1 + tree;
        assert_false(route_fixture_check(&fixture));
        assert_true(fixture.verdict.has_loop);
        route_fixture_destroy(&fixture);
    }
}

static void a_table_that_is_short_or_missing_drops_the_rest(void **state)
{
    struct route_fixture fixture = route_fixture_create(two_switches(), 0);
    fabric_node_id left = node_named(fixture.fabric, "left");

    (void)state;
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    fixture.plan.by_node[left]->top--;
    assert_false(route_fixture_check(&fixture));
    assert_int_equal(fixture.verdict.broken_entries, 1);
    fabric_lft_release(fixture.plan.by_node[left]);
    fixture.plan.by_node[left] = NULL;
    assert_false(route_fixture_check(&fixture));
    assert_int_equal(fixture.verdict.broken_entries, fixture.job.top);
    route_fixture_destroy(&fixture);
}

static void a_long_job_gives_signs_of_life(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("torus:3,3", 1, 0), 0);
    atomic_bool has_progressed = false;

    (void)state;
    fixture.job.has_progressed = &has_progressed;
    fixture.plan = route_unicast(&fixture.job, ROUTE_INITIAL);
    assert_true(atomic_exchange(&has_progressed, false));
    assert_true(route_fixture_check(&fixture) && has_progressed);
    route_fixture_destroy(&fixture);
}

static void a_cancelled_job_never_passes(void **state)
{
    static const char *const shapes[] = {"ft3:4", "torus:3,3"};
    atomic_bool cancelled = true;

    (void)state;
    for (unsigned i = 0; i < 2 * (ROUTE_REPAIR + 1); i++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[i % 2], 1, 0), 0);

        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        fixture.job.cancelled = &cancelled;

        struct route_tables plan = route_unicast(&fixture.job, i / 2);
        assert_false(route_check(&fixture.job, plan.by_node, &fixture.verdict, NULL));
        route_tables_free(&plan);
        route_fixture_destroy(&fixture);
    }
}

static void a_node_that_is_away_is_not_checked(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("ft3:4", 1, 0), 0);
    struct fabric_node_info gone = {.guid = 0xdead, .type = FABRIC_SWITCH, .port_count = 4};
    size_t capacity = fixture.fabric->port_count;

    (void)state;
    fabric_remove_node(fixture.fabric, fabric_add_node(fixture.fabric, &gone));
    fixture.job.lids = fixture.lids =
        cs_grow(fixture.lids, &capacity, fixture.fabric->port_count, sizeof(*fixture.lids));
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    route_fixture_assert_all_delivered(&fixture);
    route_fixture_destroy(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checker_finds_each_kind_of_wrong_entry),
        cmocka_unit_test(the_checker_finds_a_credit_loop_among_routes_that_all_deliver),
        cmocka_unit_test(a_second_lane_frees_routes_of_two_links_but_not_of_three),
        cmocka_unit_test(the_checker_finds_a_loop_that_only_multicast_closes),
        cmocka_unit_test(a_table_that_is_short_or_missing_drops_the_rest),
        cmocka_unit_test(a_long_job_gives_signs_of_life),
        cmocka_unit_test(a_cancelled_job_never_passes),
        cmocka_unit_test(a_node_that_is_away_is_not_checked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
