/* What the router recognises, and how well it spreads traffic. */
#include "fabric/walk.h"
#include "route/unicast.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

#include <stdio.h>

static struct route_quality route_and_measure(struct route_fixture *fixture)
{
    route_fixture_route_and_assert(fixture, ROUTE_INITIAL);
    return route_measure(fixture->fabric, fixture->job.hints, false);
}

static void assert_perfect(struct route_fixture *fixture)
{
    struct route_quality quality = route_and_measure(fixture);

    assert_int_equal(quality.max_link_load, quality.load_bound);
    assert_true(quality.shift_bandwidth > 0.999);
}

/* Gives the switches names that say nothing of their places, and moves their cables about. */
static void disguise(struct fabric *fabric, struct cs_random *random)
{
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_node *node = fabric_edit_node(fabric, id);

        if (!fabric_is_switch(node))
            continue;
        snprintf(node->description, sizeof(node->description), "switch");
        FABRIC_EACH_PORT_OF(a, node) {
            fabric_port_id b = node->first_port + 1 +
                               (fabric_port_id)cs_random_below(random, node->info.port_count);
            fabric_port_id far_a = fabric_peer(fabric, a);
            fabric_port_id far_b = fabric_peer(fabric, b);

            if (a == b)
                continue;
            fabric_unlink(fabric, a);
            fabric_unlink(fabric, b);
            fabric_link(fabric, a, far_b);
            fabric_link(fabric, b, far_a);
        }
    }
}

static void a_whole_tree_is_even_and_free_of_shift_collisions_however_it_is_cabled(void **state)
{
    static const char *const shapes[] = {"ft2:12", "ft3:8", "ft3:12"};

    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[seed % 3], seed, 0), 0);
        struct cs_random random = {seed};

        if (seed >= 3)
            disguise(fixture.fabric, &random);
        assert_perfect(&fixture);
        route_fixture_destroy(&fixture);
    }
}

/* Leaves "leaf0".. with their hosts on the low ports, and 'width' links to each of "spine0".. */
static struct fabric *two_levels(unsigned leaves, unsigned hosts, unsigned spines, unsigned width)
{
    struct fabric *fabric = fabric_create();
    char name[FABRIC_DESCRIPTION_SIZE];

    for (unsigned i = 0; i < spines + leaves; i++) {
        snprintf(name, sizeof(name), i < spines ? "spine%u" : "leaf%u",
                 i < spines ? i : i - spines);
        add_switch(fabric, name, 64);
    }
    for (unsigned leaf = 0; leaf < leaves; leaf++) {
        for (unsigned i = 0; i < hosts; i++) {
            snprintf(name, sizeof(name), "host%u", leaf * hosts + i);

            fabric_node_id host = add_host(fabric, name, 1);
            fabric_link(fabric, fabric_port_at(fabric, host, 1),
                        fabric_port_at(fabric, spines + leaf, 1 + i));
        }
        for (unsigned i = 0; i < spines * width; i++)
            fabric_link(fabric, fabric_port_at(fabric, spines + leaf, 1 + hosts + i),
                        fabric_port_at(fabric, i / width, 1 + leaf * width + i % width));
    }
    return fabric;
}

static void parallel_links_and_oversubscription_are_shared_evenly(void **state)
{
    struct route_fixture fixture = route_fixture_create(two_levels(6, 12, 4, 3), 0);

    (void)state;
    assert_perfect(&fixture);
    route_fixture_destroy(&fixture);

    fixture = route_fixture_create(two_levels(6, 24, 4, 2), 0);

    struct route_quality quality = route_and_measure(&fixture);
    assert_int_equal(quality.max_link_load, quality.load_bound);
    assert_contains(fixture.plan.description,
                    "fat tree of 6 + 4 switches, oversubscribed 3.0:1, parallel links");
    route_fixture_destroy(&fixture);
}

static void assert_slow_spine_carries_less(bool by_drift)
{
    struct route_fixture fixture = route_fixture_create(two_levels(8, 20, 2, 1), 0);
    const struct fabric_lft *table;
    unsigned by_slow_spine = 0;

    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    FABRIC_EACH_PORT(port, fixture.fabric) {
        fabric_edit_port(fixture.fabric, port)->info.speed = FABRIC_EDR;
        fabric_edit_port(fixture.fabric, port)->info.width =
            fabric_port(fixture.fabric, port)->node == 0 ? 1 : 4;
    }
    if (by_drift)
        route_fixture_drift_and_assert(&fixture);
    else
        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    table = fixture.plan.by_node[node_named(fixture.fabric, "leaf3")];
    for (fabric_lid lid = 1; lid <= fixture.job.top; lid++)
        by_slow_spine += table->exits[lid] == 21 &&
                         !fabric_on_switch(fixture.fabric, fabric_find_lid(fixture.fabric, lid));
    /* A fifth of the capacity, and 140 hosts on other leaves. */
    assert_in_range(by_slow_spine, 22, 34);
    assert_contains(fixture.plan.description, "mixed speeds");
    route_fixture_destroy(&fixture);
}

static void a_slow_spine_carries_less_from_the_start_or_after_drift(void **state)
{
    (void)state;
    assert_slow_spine_carries_less(false);
    assert_slow_spine_carries_less(true);
}

static void a_tree_with_links_to_spare_is_free_of_shift_collisions(void **state)
{
    (void)state;
    for (unsigned hosts = 5; hosts < 8; hosts++) {
        struct route_fixture fixture = route_fixture_create(two_levels(9, hosts, 8, 1), 0);

        assert_true(route_and_measure(&fixture).shift_bandwidth > 0.98);
        route_fixture_destroy(&fixture);
    }
}

static void the_given_order_of_hosts_counts_instead_of_their_names(void **state)
{
    enum {
        HOSTS = 72,
        PER_LEAF = 6
    };
    struct route_fixture fixture = route_fixture_create(generate("ft2:12", 1, 0), 0);
    struct cs_random random = {1};
    fabric_port_id order[HOSTS];

    (void)state;
    for (fabric_node_id host = 0; host < HOSTS; host++) {
        unsigned other = host - (unsigned)cs_random_below(&random, host % PER_LEAF + 1);

        order[host] = other < host ? order[other] : FABRIC_NONE;
        order[other] = fabric_port_at(fixture.fabric, host, 1);
    }
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    fixture.job.hints = (struct route_hints){.host_order = order, .host_count = HOSTS};
    assert_true(route_measure(fixture.fabric, fixture.job.hints, false).shift_bandwidth < 0.95);
    assert_perfect(&fixture);
    route_fixture_destroy(&fixture);
}

static void given_roots_make_a_tree_of_what_does_not_look_like_one(void **state)
{
    struct fabric *fabric = two_levels(4, 4, 2, 1);
    const fabric_node_id spines[] = {0, 1, 1};

    (void)state;
    for (unsigned i = 0; i < 12; i++) {
        fabric_node_id host = add_host(fabric, "storage", 1);

        fabric_link(fabric, fabric_port_at(fabric, host, 1), fabric_port_at(fabric, i % 2, 40 + i));
    }

    struct route_fixture fixture = route_fixture_create(fabric, 0);
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    assert_null(strstr(fixture.plan.description, "fat tree"));
    fixture.job.hints = (struct route_hints){.roots = spines, .root_count = CS_COUNT(spines)};
    route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
    route_fixture_assert_all_delivered(&fixture);
    assert_contains(fixture.plan.description, "fat tree of 4 + 2 switches under the given roots");
    assert_contains(fixture.plan.description, "hosts on spines");
    route_fixture_destroy(&fixture);
}

static void shapes_are_recognised_also_with_links_missing(void **state)
{
    static const char *const cases[][2] = {
        {"ft3:8", "fat tree of 32 + 32 + 16 switches"},
        {"torus:5,6", "torus of "},
        {"hyperx:5,4", "HyperX of 5 x 4 switches"},
        {"dragonfly:4,2,1", "dragonfly of 9 groups of 4 switches"},
        {"random:32,6,1", "irregular graph of 32 switches"},
        {"random:16,4,1", "irregular graph of 16 switches"},
    };

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(cases); i++) {
        struct route_fixture fixture =
            route_fixture_create(generate(cases[i / 2][0], i, i % 2 ? 1.5 : 0), 0);

        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        assert_contains(fixture.plan.description, cases[i / 2][1]);
        route_fixture_destroy(&fixture);
    }
}

static void other_shapes_come_near_their_bound_and_nearer_with_lanes(void **state)
{
    static const char *const shapes[] = {"torus:6,6", "hyperx:5,4", "dragonfly:4,2,2",
                                         "random:32,6,3"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct route_fixture fixture = route_fixture_create(generate(shapes[i], 1, 0), 0);
        struct route_quality one = route_and_measure(&fixture);

        fixture.job.lanes = 8;

        struct route_quality eight = route_and_measure(&fixture);
        assert_in_range(one.max_link_load, one.load_bound, 4 * one.load_bound);
        assert_in_range(eight.max_link_load, one.load_bound,
                        CS_MIN(3 * one.load_bound / 2, one.max_link_load));
        route_fixture_destroy(&fixture);
    }
}

/* Negotiated routes come to 3.6 times the bound, and to 5 times with a link missing. */
static void a_torus_is_routed_in_dimension_order_however_it_is_cabled(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct route_fixture fixture = route_fixture_create(generate("torus:12,10", seed, 0), 0);
        struct cs_random random = {seed};

        if (seed % 2)
            disguise(fixture.fabric, &random);
        if (seed / 2)
            fabric_unlink(fixture.fabric, route_fixture_any_trunk(&fixture, &random));

        struct route_quality quality = route_and_measure(&fixture);
        assert_in_range(quality.max_link_load, quality.load_bound,
                        (seed / 2 ? 7 : 4) * quality.load_bound / 2);
        route_fixture_destroy(&fixture);
    }
}

/* Where the order of channels does not suit the missing links, traffic piles up on the escape tree,
 * at up to 9 times the bound. */
static void missing_links_make_no_hot_spot_on_one_lane(void **state)
{
    static const struct {
        const char *shape;
        uint64_t first_seed;
        unsigned most_percent; /* of the bound */
    } cases[] = {{"torus:12,10", 5, 350}, {"dragonfly:5,2,2", 2, 325}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        for (uint64_t seed = cases[i].first_seed; seed < cases[i].first_seed + 3; seed++) {
            struct route_fixture fixture =
                route_fixture_create(generate(cases[i].shape, seed, 3), 0);
            struct route_quality quality = route_and_measure(&fixture);

            assert_in_range(quality.max_link_load, quality.load_bound,
                            cases[i].most_percent * quality.load_bound / 100);
            route_fixture_destroy(&fixture);
        }
    }
}

/* Or there is no link between switches to differ in. */
static bool paths_differ(const struct route_fixture *fixture, fabric_node_id from,
                         fabric_node_id to)
{
    fabric_lid lid = fixture->lids[fabric_port_at(fixture->fabric, to, 1)].first;
    struct fabric_trace first, second;

    assert_true(
        fabric_trace(fixture->fabric, fabric_port_at(fixture->fabric, from, 1), lid, &first));
    assert_true(
        fabric_trace(fixture->fabric, fabric_port_at(fixture->fabric, from, 1), lid + 1, &second));
    return first.hops <= 2 || first.hops != second.hops ||
           memcmp(first.exits, second.exits, first.hops * sizeof(*first.exits)) != 0;
}

static void a_ports_lids_take_different_paths(void **state)
{
    static const struct {
        const char *shape;
        double cut_percent;
        unsigned hosts, least_percent;
    } cases[] = {{"ft3:8", 0, 128, 100}, {"ft2:12", 5, 72, 100}, {"torus:4,5", 0, 40, 50}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct route_fixture fixture =
            route_fixture_create(generate(cases[i].shape, 1, cases[i].cut_percent), 1);
        unsigned pairs = cases[i].hosts * cases[i].hosts;
        unsigned differing = 0;

        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        for (unsigned pair = 0; pair < pairs; pair++) {
            fabric_node_id from = pair / cases[i].hosts, to = pair % cases[i].hosts;

            differing += paths_differ(&fixture, from, to);
        }
        assert_in_range(100 * differing / pairs, cases[i].least_percent, 100);
        route_fixture_destroy(&fixture);
    }
}

static void multicast_trees_spread_over_the_spines_and_outlast_a_fault_elsewhere(void **state)
{
    struct route_fixture fixture = route_fixture_create(generate("ft2:16", 1, 0), 0);
    fabric_node_id leaf = node_named(fixture.fabric, "leaf005");
    unsigned uplinks = 0;

    (void)state;
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);

    struct route_trees trees = fixture.plan.trees;
    for (unsigned i = 0; i < ROUTE_TREES; i++)
        uplinks |= 1U << fixture.plan.by_node[leaf]->exits[trees.lids[i]];
    assert_int_equal(__builtin_popcount(uplinks), 8);
    fabric_unlink(fixture.fabric, fabric_port_at(fixture.fabric, leaf, 12));
    route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
    assert_memory_equal(&trees, &fixture.plan.trees, sizeof(trees));
    route_fixture_destroy(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_tree_is_even_and_free_of_shift_collisions_however_it_is_cabled),
        cmocka_unit_test(parallel_links_and_oversubscription_are_shared_evenly),
        cmocka_unit_test(a_slow_spine_carries_less_from_the_start_or_after_drift),
        cmocka_unit_test(a_tree_with_links_to_spare_is_free_of_shift_collisions),
        cmocka_unit_test(the_given_order_of_hosts_counts_instead_of_their_names),
        cmocka_unit_test(given_roots_make_a_tree_of_what_does_not_look_like_one),
        cmocka_unit_test(shapes_are_recognised_also_with_links_missing),
        cmocka_unit_test(other_shapes_come_near_their_bound_and_nearer_with_lanes),
        cmocka_unit_test(a_torus_is_routed_in_dimension_order_however_it_is_cabled),
        cmocka_unit_test(missing_links_make_no_hot_spot_on_one_lane),
        cmocka_unit_test(a_ports_lids_take_different_paths),
        cmocka_unit_test(multicast_trees_spread_over_the_spines_and_outlast_a_fault_elsewhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
