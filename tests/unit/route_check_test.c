/* The checker, against tables that are known to be wrong. */
#include "tests/support/build.h"
#include "tests/support/desk.h"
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
    struct desk desk = desk_create(two_switches(), 0);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        desk_route(&desk, ROUTE_INITIAL);
        *desk_entry(&desk, cases[i].at, "c", 1) = cases[i].exit;
        assert_false(desk_check(&desk));
        assert_int_equal(desk.verdict.broken_entries, 1);
        assert_int_equal(desk.verdict.has_loop, cases[i].loops);
    }
    desk_route(&desk, ROUTE_INITIAL);
    desk.fabric->ports[port_named(desk.fabric, "left", 7)].unrouted = true;
    assert_false(desk_check(&desk));
    desk.fabric->ports[port_named(desk.fabric, "left", 7)].unrouted = false;
    desk.lids[port_named(desk.fabric, "a", 1)] = desk.lids[port_named(desk.fabric, "b", 1)];
    assert_false(desk_check(&desk));
    assert_contains(desk.verdict.finding.message, "given twice");
    desk_destroy(&desk);
}

static struct desk ring_of(unsigned size)
{
    static const char *const names[] = {"p", "q", "r", "s", "t", "u"};
    struct fabric *fabric = fabric_create();

    for (unsigned i = 0; i < size; i++)
        add_switch(fabric, names[i], 2);
    for (unsigned i = 0; i < size; i++)
        cable(fabric, names[i], 1, names[(i + 1) % size], 2);

    struct desk desk = desk_create(fabric, 0);
    desk_route(&desk, ROUTE_INITIAL);
    desk.job.trees = (struct route_trees){0};
    return desk;
}

/* Clockwise as far as 'reach' switches on, and the other way round to the rest. */
static void route_round(struct desk *desk, unsigned reach)
{
    unsigned size = desk->fabric->node_count;

    FABRIC_EACH_NODE(from, desk->fabric) {
        for (unsigned ahead = 1; ahead < size; ahead++)
            desk->plan.by_node[from]->exits[1 + (from + ahead) % size] = ahead <= reach ? 1 : 2;
    }
    desk_assert_all_delivered(desk);
}

static void the_checker_finds_a_credit_loop_among_routes_that_all_deliver(void **state)
{
    struct desk desk = ring_of(4);

    (void)state;
    route_round(&desk, 2);
    assert_false(desk_check(&desk));
    assert_int_equal(desk.verdict.broken_entries, 0);
    assert_contains(desk.verdict.finding.message, "a credit loop runs through");
    desk_destroy(&desk);
}

static void a_second_lane_frees_routes_of_two_links_but_not_of_three(void **state)
{
    struct desk desk = ring_of(5);

    (void)state;
    route_round(&desk, 2);
    assert_false(desk_check(&desk));
    desk.job.lanes = 2;
    assert_true(desk_check(&desk));
    route_round(&desk, 3);
    assert_false(desk_check(&desk));
    assert_true(desk.verdict.has_loop);
    desk_destroy(&desk);
}

static void the_checker_finds_a_loop_that_only_multicast_closes(void **state)
{
    static const struct {
        unsigned size, lanes;
    } cases[] = {{3, 1}, {5, 2}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct desk desk = ring_of(cases[i].size);

        route_round(&desk, cases[i].size / 2);
        desk.job.lanes = cases[i].lanes;
        desk.job.trees.lids[0] = 1;
        assert_true(desk_check(&desk));
        for (unsigned tree = 1; tree < cases[i].size; tree++)
            desk.job.trees.lids[tree] = 1 + tree;
        assert_false(desk_check(&desk));
        assert_true(desk.verdict.has_loop);
        desk_destroy(&desk);
    }
}

static void a_table_that_is_short_or_missing_drops_the_rest(void **state)
{
    struct desk desk = desk_create(two_switches(), 0);
    fabric_node_id left = node_named(desk.fabric, "left");

    (void)state;
    desk_route(&desk, ROUTE_INITIAL);
    desk.plan.by_node[left]->top--;
    assert_false(desk_check(&desk));
    assert_int_equal(desk.verdict.broken_entries, 1);
    fabric_lft_release(desk.plan.by_node[left]);
    desk.plan.by_node[left] = NULL;
    assert_false(desk_check(&desk));
    assert_int_equal(desk.verdict.broken_entries, desk.job.top);
    desk_destroy(&desk);
}

static void a_long_job_gives_signs_of_life(void **state)
{
    struct desk desk = desk_create(generate("torus:3,3", 1, 0), 0);
    atomic_bool has_progressed = false;

    (void)state;
    desk.job.has_progressed = &has_progressed;
    desk.plan = route_unicast(&desk.job, ROUTE_INITIAL);
    assert_true(atomic_exchange(&has_progressed, false));
    assert_true(desk_check(&desk) && has_progressed);
    desk_destroy(&desk);
}

static void a_cancelled_job_never_passes(void **state)
{
    static const char *const shapes[] = {"ft3:4", "torus:3,3"};
    atomic_bool cancelled = true;

    (void)state;
    for (unsigned i = 0; i < 2 * (ROUTE_DRIFT + 1); i++) {
        struct desk desk = desk_create(generate(shapes[i % 2], 1, 0), 0);

        desk_route(&desk, ROUTE_INITIAL);
        desk.job.cancelled = &cancelled;

        struct route_tables plan = route_unicast(&desk.job, i / 2);
        assert_false(route_check(&desk.job, plan.by_node, &desk.verdict));
        route_tables_free(&plan);
        desk_destroy(&desk);
    }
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
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
