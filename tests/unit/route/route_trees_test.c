/* Trees as sites have them: with built-in nodes, spare switches, service hosts and missing cables.
 * Only the computers' traffic counts, and SHARP's routes stay where they are. */
#include "fabric/walk.h"
#include "route/unicast.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdio.h>

enum {
    PORTS = 48
};

/* With no cores, it has two levels and one pod. */
struct design {
    unsigned pods, leaves, spines; /* the last two for each pod */
    unsigned width;                /* cables from a leaf to each spine */
    unsigned cores;                /* above each spine */
    unsigned hosts;                /* on each leaf */
};

/* Its switches have the first ids: the leaves, then the spines, then the cores. */
struct tree {
    struct fabric *fabric;
    uint32_t leaves, spines, switches, computers;
    uint32_t on_a_leaf;
};

static fabric_port_id free_port(const struct fabric *fabric, fabric_node_id id)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        if (fabric_peer(fabric, port) == FABRIC_NONE)
            return port;
    }
    fail_msg("%s is full", fabric_node(fabric, id)->description);
    return FABRIC_NONE;
}

static void join(struct fabric *fabric, fabric_node_id a, fabric_node_id b)
{
    fabric_link(fabric, free_port(fabric, a), free_port(fabric, b));
}

static fabric_node_id add_numbered(struct fabric *fabric, const char *format, unsigned number,
                                   bool is_switch)
{
    char name[FABRIC_DESCRIPTION_SIZE];

    snprintf(name, sizeof(name), "%s%u", format, number);
    return is_switch ? add_switch(fabric, name, PORTS) : add_host(fabric, name, 1);
}

/* The host order takes a leaf of each pod in turn, or else one pod after the other. */
static struct tree build_in_order(struct design design, bool interleaves_pods)
{
    struct tree tree = {fabric_create(), .leaves = design.pods * design.leaves,
                        .spines = design.pods * design.spines};

    tree.switches = tree.leaves + tree.spines + design.spines * design.cores;
    tree.on_a_leaf = design.hosts;
    tree.computers = tree.leaves * design.hosts;
    for (uint32_t i = 0; i < tree.switches; i++)
        add_numbered(tree.fabric, "switch", i, true);
    for (uint32_t leaf = 0; leaf < tree.leaves; leaf++) {
        uint32_t pod = leaf / design.leaves;
        uint32_t place = interleaves_pods ? leaf % design.leaves * design.pods + pod : leaf;

        /* Even numbers, which leave room for others in between. */
        for (unsigned i = 0; i < design.hosts; i++)
            join(tree.fabric, leaf,
                 add_numbered(tree.fabric, "node", 2 * (place * design.hosts + i), false));
        for (unsigned i = 0; i < design.spines * design.width; i++)
            join(tree.fabric, leaf, tree.leaves + pod * design.spines + i / design.width);
    }
    for (uint32_t i = 0; i < tree.spines * design.cores; i++)
        join(tree.fabric, tree.leaves + i / design.cores,
             tree.leaves + tree.spines + i % (design.spines * design.cores));
    return tree;
}

static struct tree build(struct design design)
{
    return build_in_order(design, false);
}

static unsigned between(struct cs_random *random, unsigned least, unsigned most)
{
    return least + (unsigned)cs_random_below(random, most - least + 1);
}

/* Some are oversubscribed, and some have links to spare. */
static struct design any_design(struct cs_random *random)
{
    struct design design = {.pods = 1, .spines = between(random, 3, 5)};

    design.width = between(random, 1, 2);
    design.hosts = design.spines * design.width;
    design.hosts = (unsigned[]){design.hosts, design.hosts, 2 * design.hosts,
                                CS_MAX(design.hosts - 1, 4)}[between(random, 0, 3)];
    design.hosts = CS_MAX(design.hosts, 4);
    design.leaves = between(random, 16, 18);
    if (between(random, 0, 1)) {
        design.pods = between(random, 4, 5);
        design.leaves = between(random, 4, 5);
        design.cores = design.leaves * design.width / between(random, 1, 2);
    }
    return design;
}

static void add_aggregation_nodes(struct fabric *fabric)
{
    for (fabric_node_id id = 0, count = fabric->node_count; id < count; id++) {
        if (fabric_is_switch(fabric_node(fabric, id)))
            join(fabric, id, add_host(fabric, "Mellanox Technologies Aggregation Node", 1));
    }
}

static struct route_quality route_and_measure(struct route_fixture *fixture)
{
    route_fixture_route_and_assert(fixture, ROUTE_INITIAL);
    return route_measure(fixture->fabric, fixture->job.hints, false);
}

/* ---- What else a tree holds costs its computers nothing ---- */

/* On one or two of the tree's switches, whichever those are; sometimes with another beyond it. */
static fabric_node_id add_spare(const struct tree *tree, struct cs_random *random)
{
    fabric_node_id spare = add_numbered(tree->fabric, "spare", between(random, 0, 99), true);

    for (unsigned cables = between(random, 1, 2); cables > 0; cables--)
        join(tree->fabric, spare, between(random, 0, tree->switches - 1));
    if (between(random, 0, 2))
        return spare;

    fabric_node_id beyond = add_numbered(tree->fabric, "zone", between(random, 0, 99), true);
    join(tree->fabric, spare, beyond);
    return beyond;
}

/* Its name falls anywhere among the computers', except around those of its own leaf: there it would
 * be one of them. */
static fabric_node_id add_service_host(const struct tree *tree, fabric_node_id at,
                                       struct cs_random *random)
{
    unsigned place;

    do
        place = between(random, 0, tree->computers - 1);
    while (at < tree->leaves && place + tree->on_a_leaf >= at * tree->on_a_leaf &&
           place < (at + 2) * tree->on_a_leaf);

    fabric_node_id host = add_numbered(tree->fabric, "node", 2 * place + 1, false);
    join(tree->fabric, at, host);
    return host;
}

static void assert_within_2_percent(double with, double without, const char *figure, uint64_t seed,
                                    const char *description)
{
    if (fabs(with - without) > 0.02 * without)
        fail_msg("seed %u, %s: the %s is %g, and %g without the additions", (unsigned)seed,
                 description, figure, with, without);
}

static void built_in_nodes_spare_switches_and_service_hosts_cost_the_computers_nothing(void **state)
{
    enum {
        MOST_SERVICE_HOSTS = 3
    };

    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct cs_random random = {seed};
        struct tree tree = build(any_design(&random));
        struct route_fixture plain = route_fixture_create(tree.fabric, 0);

        for (unsigned cuts = seed % 3 ? 0 : between(&random, 1, 4); cuts > 0; cuts--)
            fabric_unlink(tree.fabric, route_fixture_any_trunk(&plain, &random));
        tree.fabric = fabric_copy(tree.fabric);

        struct route_quality without = route_and_measure(&plain);
        fabric_node_id service[MOST_SERVICE_HOSTS];
        fabric_node_id spare = FABRIC_NONE;
        unsigned count = between(&random, 0, MOST_SERVICE_HOSTS);

        for (unsigned spares = between(&random, 0, 3); spares > 0; spares--)
            spare = add_spare(&tree, &random);
        for (unsigned i = 0; i < count; i++)
            service[i] = add_service_host(
                &tree, i || spare == FABRIC_NONE ? between(&random, 0, tree.switches - 1) : spare,
                &random);
        if (seed % 4)
            add_aggregation_nodes(tree.fabric);

        struct route_fixture fixture = route_fixture_create(tree.fabric, 0);
        route_fixture_route_and_assert(&fixture, ROUTE_INITIAL);
        for (unsigned i = 0; i < count; i++)
            fabric_remove_node(tree.fabric, service[i]);

        struct route_quality with = route_measure(tree.fabric, fixture.job.hints, false);
        const char *text = fixture.plan.description;
        assert_int_equal(with.pairs, without.pairs);
        assert_within_2_percent((double)with.max_link_load, (double)without.max_link_load,
                                "busiest link", seed, text);
        assert_within_2_percent(with.shift_bandwidth, without.shift_bandwidth, "shift bandwidth",
                                seed, text);
        assert_within_2_percent(with.random_bandwidth, without.random_bandwidth, "random bandwidth",
                                seed, text);
        assert_within_2_percent(with.slowest_in_shifts, without.slowest_in_shifts,
                                "slowest flow in shifts", seed, text);
        assert_within_2_percent(with.slowest_at_random, without.slowest_at_random,
                                "slowest flow at random", seed, text);
        route_fixture_destroy(&fixture);
        route_fixture_destroy(&plain);
    }
}

/* On one computer's path, it would double the busiest link. */
static void a_service_hosts_own_traffic_is_spread(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct cs_random random = {seed};
        struct tree tree = build((struct design){4, 6, 6, 1, 6, 6});

        add_service_host(&tree, between(&random, 0, tree.leaves - 1), &random);

        struct route_fixture fixture = route_fixture_create(tree.fabric, 0);
        struct route_quality quality = route_and_measure(&fixture);
        assert_in_range(quality.max_link_load, quality.load_bound, 11 * quality.load_bound / 10);
        assert_true(quality.shift_bandwidth > 0.97);
        route_fixture_destroy(&fixture);
    }
}

static void a_missing_cable_of_a_pair_makes_no_hot_spot(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct cs_random random = {seed};
        struct tree tree = build((struct design){6, 4, 5, 2, 8, 10});
        fabric_node_id leaf = between(&random, 0, tree.leaves - 1);

        fabric_unlink(tree.fabric, fabric_port_at(tree.fabric, leaf, between(&random, 11, 20)));

        struct route_fixture fixture = route_fixture_create(tree.fabric, 0);
        struct route_quality quality = route_and_measure(&fixture);
        assert_in_range(quality.max_link_load, quality.load_bound, 6 * quality.load_bound / 5);
        assert_true(quality.shift_bandwidth > 0.97);
        route_fixture_destroy(&fixture);
    }
}

static void a_pod_is_even_however_far_apart_its_leaves_names_are(void **state)
{
    struct tree tree = build_in_order((struct design){4, 4, 4, 1, 4, 4}, true);
    struct route_fixture fixture = route_fixture_create(tree.fabric, 0);
    struct route_quality quality = route_and_measure(&fixture);

    (void)state;
    assert_int_equal(quality.max_link_load, quality.load_bound);
    route_fixture_destroy(&fixture);
}

static void a_top_switch_that_the_given_roots_omit_is_used_all_the_same(void **state)
{
    static const struct design designs[] = {{1, 8, 4, 1, 0, 4}, {4, 3, 3, 1, 3, 3}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(designs); i++) {
        struct tree tree = build(designs[i]);
        struct route_fixture fixture = route_fixture_create(tree.fabric, 0);
        fabric_node_id roots[] = {tree.switches - 1, tree.switches - 2, tree.switches - 3};

        fixture.job.hints = (struct route_hints){.roots = roots, .root_count = CS_COUNT(roots)};

        struct route_quality quality = route_and_measure(&fixture);
        assert_int_equal(quality.max_link_load, quality.load_bound);
        assert_true(quality.shift_bandwidth > 0.999);
        route_fixture_destroy(&fixture);
    }
}

/* ---- The description ---- */

static void assert_described(struct fabric *fabric, const char *text)
{
    struct route_fixture fixture = route_fixture_create(fabric_copy(fabric), 0);

    route_fixture_plan_and_assert(&fixture, ROUTE_INITIAL);
    *strchr(fixture.plan.description, ';') = '\0';
    assert_string_equal(fixture.plan.description, text);
    route_fixture_destroy(&fixture);
}

static void what_hangs_from_a_tree_is_no_level_of_it(void **state)
{
    struct tree tree = build((struct design){4, 4, 4, 1, 4, 4});
    fabric_node_id spine = add_switch(tree.fabric, "service-spine", PORTS);
    fabric_node_id leaf = add_switch(tree.fabric, "service-leaf", PORTS);
    fabric_node_id storage = add_switch(tree.fabric, "storage-leaf", PORTS);

    (void)state;
    join(tree.fabric, leaf, spine);
    for (uint32_t core = tree.switches - 4; core < tree.switches; core++)
        join(tree.fabric, spine, core);
    assert_described(tree.fabric, "fat tree of 16 + 16 + 16 switches, 2 more attached");
    for (unsigned i = 0; i < 4; i++) {
        join(tree.fabric, storage, tree.switches - 1 - 4 * i);
        join(tree.fabric, storage, add_numbered(tree.fabric, "storage", i, false));
    }
    assert_described(tree.fabric, "fat tree of 16 + 16 + 16 switches, 3 more attached");
    join(tree.fabric, tree.switches - 1, add_host(tree.fabric, "manager", 1));
    assert_described(tree.fabric,
                     "fat tree of 16 + 16 + 16 switches, 3 more attached, hosts on spines");
    fabric_release(tree.fabric);
}

/* Every leaf has a cable to each line board, or to all but one, as the director's spines have. */
static void a_directors_spines_are_no_leaves(void **state)
{
    (void)state;
    for (unsigned boards = 8; boards <= 9; boards++) {
        struct tree tree = build((struct design){1, 12, boards, 1, 0, 8});

        for (uint32_t leaf = 0; boards > 8 && leaf < tree.leaves; leaf++)
            fabric_unlink(tree.fabric, fabric_port_at(tree.fabric, leaf, 9 + leaf % boards));
        for (unsigned i = 0; i < 4; i++) {
            fabric_node_id spine = add_numbered(tree.fabric, "director-spine", i, true);

            for (uint32_t cable = 0; cable < 3 * boards; cable++)
                join(tree.fabric, spine, tree.leaves + cable / 3);
        }
        assert_described(tree.fabric,
                         boards > 8
                             ? "fat tree of 12 + 9 switches, 4 more attached, parallel links"
                             : "fat tree of 12 + 8 switches, 4 more attached, parallel links");
        fabric_release(tree.fabric);
    }
}

/* Each core has only two neighbours, and a cable between the pods is shorter than any core. */
static void the_cores_of_two_pods_stay_cores(void **state)
{
    struct tree tree = build((struct design){2, 4, 2, 1, 2, 2});

    (void)state;
    join(tree.fabric, tree.leaves, tree.leaves + tree.spines);
    assert_described(
        tree.fabric,
        "fat tree of 8 + 4 + 4 switches, oversubscribed 1.8:1, some links missing, parallel links");
    join(tree.fabric, tree.leaves, tree.leaves + tree.spines - 1);
    assert_described(tree.fabric,
                     "fat tree of 8 + 4 + 4 switches, oversubscribed 1.8:1, some links missing, "
                     "links within a level, parallel links");
    fabric_release(tree.fabric);
}

static void hosts_of_half_the_speed_do_not_oversubscribe_half_as_many_links(void **state)
{
    struct tree tree = build((struct design){1, 6, 4, 1, 0, 8});

    (void)state;
    assert_described(tree.fabric, "fat tree of 6 + 4 switches, oversubscribed 2.0:1");
    FABRIC_EACH_PORT(port, tree.fabric) {
        fabric_edit_port(tree.fabric, port)->info.speed = FABRIC_HDR;
        fabric_edit_port(tree.fabric, port)->info.width =
            fabric_on_switch(tree.fabric, port) ? 4 : 2;
    }
    assert_described(tree.fabric, "fat tree of 6 + 4 switches");
    fabric_release(tree.fabric);
}

/* ---- SHARP ---- */

/* A fabric in which every switch has an aggregation node. */
struct sharp {
    struct route_fixture fixture;
    fabric_port_id *nodes; /* for each node id: the port of the switch's aggregation node */
    bool *is_paired;       /* for each port: its cable is the one between two such nodes */
};

static struct sharp sharp_create(struct fabric *fabric, uint8_t lmc)
{
    struct sharp sharp = {route_fixture_create(fabric, lmc),
                          cs_alloc(fabric->node_count, sizeof(fabric_port_id)),
                          cs_alloc(fabric->port_count, sizeof(bool))};

    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_role_of(fabric_node_of(fabric, port)) == FABRIC_AGGREGATION_NODE &&
            fabric_peer(fabric, port) != FABRIC_NONE)
            sharp.nodes[fabric_neighbour(fabric, port)] = port;
    }
    return sharp;
}

static void sharp_destroy(struct sharp *sharp)
{
    route_fixture_destroy(&sharp->fixture);
    free(sharp->nodes);
    free(sharp->is_paired);
}

static fabric_port_id exit_towards(const struct sharp *sharp, fabric_node_id from,
                                   fabric_node_id to, unsigned offset)
{
    const struct fabric *fabric = sharp->fixture.fabric;
    fabric_lid lid = sharp->fixture.lids[sharp->nodes[to]].first + offset;

    return fabric_port_at(fabric, from, fabric_node(fabric, from)->lft->exits[lid]);
}

/* All neighbours share a cable, which is that of the last call if it is still there. */
static void assert_paired(struct sharp *sharp)
{
    const struct fabric *fabric = sharp->fixture.fabric;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port)) {
            sharp->is_paired[port] = false;
            continue;
        }

        fabric_node_id near = fabric_port(fabric, port)->node, far = fabric_neighbour(fabric, port);
        fabric_port_id exit = exit_towards(sharp, near, far, 0);
        for (unsigned offset = 0; offset < sharp->fixture.lids[sharp->nodes[near]].count; offset++)
            assert_int_equal(fabric_peer(fabric, exit), exit_towards(sharp, far, near, offset));
        assert_true(!sharp->is_paired[port] || exit == port);
        sharp->is_paired[port] = exit == port;
    }
}

static void repair_and_assert_paired(struct sharp *sharp)
{
    route_fixture_route_and_assert(&sharp->fixture, ROUTE_REPAIR);
    assert_paired(sharp);
}

static void balance_and_assert_paired(struct sharp *sharp, bool is_afresh)
{
    struct route_fixture *fixture = &sharp->fixture;

    for (unsigned steps = 0; steps == 0 || fixture->plan.lids_changed; steps++) {
        assert_in_range(steps, 0, 100);
        if (is_afresh && !route_goal_has_moves(&fixture->goal)) {
            struct route_aim aim = {0};

            route_goal_free(&fixture->goal);
            fixture->goal = route_goal_find_afresh(&fixture->job, &aim);
            route_aim_free(&aim);
        }
        route_fixture_route_and_assert(fixture, ROUTE_DRIFT);
        assert_paired(sharp);
    }
}

static struct fabric *any_fabric_with_sharp(uint64_t seed)
{
    static const struct design designs[] = {
        {1, 6, 3, 3, 0, 6}, {3, 3, 2, 2, 3, 4}, {1, 5, 4, 1, 0, 4}};

    if (seed % 4 == 3)
        return generate(seed % 8 == 3 ? "torus:4,5+aggregation" : "hyperx:3,4+aggregation", seed,
                        0);

    struct fabric *fabric = build(designs[seed % 4]).fabric;
    add_aggregation_nodes(fabric);
    return fabric;
}

static void neighbouring_aggregation_nodes_keep_to_one_cable(void **state)
{
    unsigned incremental = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct cs_random random = {seed};
        struct sharp sharp = sharp_create(any_fabric_with_sharp(seed), seed % 5 == 0);
        struct route_fixture *fixture = &sharp.fixture;

        fixture->keeps_cache = seed % 3;
        fixture->job.lanes = seed % 7 ? 1 : 4;
        repair_and_assert_paired(&sharp);
        for (unsigned round = 0; round < 3; round++) {
            fabric_port_id port = route_fixture_any_trunk(fixture, &random);

            port = exit_towards(&sharp, fabric_port(fixture->fabric, port)->node,
                                fabric_neighbour(fixture->fabric, port), 0);

            fabric_port_id peer = fabric_peer(fixture->fabric, port);
            fabric_unlink(fixture->fabric, port);
            repair_and_assert_paired(&sharp);
            incremental += fixture->plan.is_incremental;
            assert_true(seed % 4 == 3 || fixture->plan.routes_moved == 0);
            fabric_link(fixture->fabric, port, peer);
            repair_and_assert_paired(&sharp);
            incremental += fixture->plan.is_incremental;
            balance_and_assert_paired(&sharp, round == 2);

            /* A restart. */
            fixture->job.cache = NULL;
            fixture->job.trees = (struct route_trees){0};
            repair_and_assert_paired(&sharp);
            assert_int_equal(fixture->plan.lids_changed, 0);
        }
        sharp_destroy(&sharp);
    }
    assert_in_range(incremental, 100, UINT32_MAX);
}

static void an_aggregation_node_that_was_away_during_a_cut_is_paired_again(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct cs_random random = {seed};
        struct sharp sharp = sharp_create(any_fabric_with_sharp(0), 0);
        struct fabric *fabric = sharp.fixture.fabric;
        fabric_port_id port = route_fixture_any_trunk(&sharp.fixture, &random);
        fabric_node_id near = fabric_port(fabric, port)->node;
        fabric_port_id socket = fabric_peer(fabric, sharp.nodes[near]);

        sharp.fixture.keeps_cache = true;
        repair_and_assert_paired(&sharp);
        fabric_unlink(fabric, socket);
        fabric_unlink(fabric, exit_towards(&sharp, near, fabric_neighbour(fabric, port), 0));
        route_fixture_route_and_assert(&sharp.fixture, ROUTE_REPAIR);
        fabric_link(fabric, socket, sharp.nodes[near]);
        repair_and_assert_paired(&sharp);
        sharp_destroy(&sharp);
    }
}

static bool is_a_computer(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_role_of(fabric_node_of(fabric, port)) == FABRIC_COMPUTER &&
           fabric_peer(fabric, port) != FABRIC_NONE;
}

static void assert_stays_if_it_worked(const struct fabric *old, const struct route_fixture *fixture,
                                      fabric_port_id from, fabric_port_id to)
{
    struct fabric_trace before, after;

    assert_true(fabric_trace(fixture->fabric, from, fixture->lids[to].first, &after));
    if (!fabric_trace(old, from, fixture->lids[to].first, &before))
        return;
    assert_int_equal(after.hops, before.hops);
    assert_memory_equal(after.exits, before.exits, after.hops * sizeof(*after.exits));
}

/* Another manager took any of the parallel cables, each way. */
static void a_takeover_pairs_aggregation_nodes_and_moves_no_computers_route(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct cs_random random = {seed};
        struct sharp sharp = sharp_create(any_fabric_with_sharp(seed % 2), 0);
        struct fabric *fabric = sharp.fixture.fabric;

        route_fixture_route_and_assert(&sharp.fixture, ROUTE_REPAIR);
        FABRIC_EACH_PORT(port, fabric) {
            if (!fabric_is_trunk(fabric, port) || between(&random, 0, 1))
                continue;

            fabric_lid lid = sharp.fixture.lids[sharp.nodes[fabric_neighbour(fabric, port)]].first;
            fabric_node_of(fabric, port)->lft->exits[lid] = fabric_port(fabric, port)->number;
        }
        FABRIC_EACH_PORT(port, fabric) {
            fabric_node_id near = fabric_port(fabric, port)->node;

            sharp.is_paired[port] =
                fabric_is_trunk(fabric, port) &&
                exit_towards(&sharp, near, fabric_neighbour(fabric, port), 0) == port &&
                exit_towards(&sharp, fabric_neighbour(fabric, port), near, 0) ==
                    fabric_peer(fabric, port);
        }

        struct fabric *old = fabric_copy(fabric);
        sharp.fixture.job.trees = (struct route_trees){0};
        repair_and_assert_paired(&sharp);
        assert_int_not_equal(sharp.fixture.plan.lids_changed, 0);
        FABRIC_EACH_PORT(from, fabric) {
            FABRIC_EACH_PORT(to, fabric) {
                if (is_a_computer(fabric, from) && is_a_computer(fabric, to))
                    assert_stays_if_it_worked(old, &sharp.fixture, from, to);
            }
        }
        fabric_release(old);
        sharp_destroy(&sharp);
    }
}

static void a_repair_moves_no_working_route_between_aggregation_nodes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        struct cs_random random = {seed};
        struct sharp sharp = sharp_create(any_fabric_with_sharp(seed % 3), 0);
        struct route_fixture *fixture = &sharp.fixture;

        fixture->keeps_cache = seed % 2;
        route_fixture_route_and_assert(fixture, ROUTE_REPAIR);
        fabric_unlink(fixture->fabric, route_fixture_any_trunk(fixture, &random));

        struct fabric *old = fabric_copy(fixture->fabric);
        route_fixture_route_and_assert(fixture, ROUTE_REPAIR);
        for (fabric_node_id from = 0; sharp.nodes[from]; from++) {
            for (fabric_node_id to = 0; sharp.nodes[to]; to++)
                assert_stays_if_it_worked(old, fixture, sharp.nodes[from], sharp.nodes[to]);
        }
        fabric_release(old);
        sharp_destroy(&sharp);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            built_in_nodes_spare_switches_and_service_hosts_cost_the_computers_nothing),
        cmocka_unit_test(a_service_hosts_own_traffic_is_spread),
        cmocka_unit_test(a_missing_cable_of_a_pair_makes_no_hot_spot),
        cmocka_unit_test(a_pod_is_even_however_far_apart_its_leaves_names_are),
        cmocka_unit_test(a_top_switch_that_the_given_roots_omit_is_used_all_the_same),
        cmocka_unit_test(what_hangs_from_a_tree_is_no_level_of_it),
        cmocka_unit_test(a_directors_spines_are_no_leaves),
        cmocka_unit_test(the_cores_of_two_pods_stay_cores),
        cmocka_unit_test(hosts_of_half_the_speed_do_not_oversubscribe_half_as_many_links),
        cmocka_unit_test(neighbouring_aggregation_nodes_keep_to_one_cable),
        cmocka_unit_test(an_aggregation_node_that_was_away_during_a_cut_is_paired_again),
        cmocka_unit_test(a_takeover_pairs_aggregation_nodes_and_moves_no_computers_route),
        cmocka_unit_test(a_repair_moves_no_working_route_between_aggregation_nodes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
