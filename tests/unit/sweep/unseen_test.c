/* A switch that forwards but does not answer, met by a master that has never read it. */
#include "tests/support/orders.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST "node00000"
#define SECOND "node00001"

enum {
    LEAVES = 5,
    SPINES = 3,
    HOSTS_OF_LEAF = 3,
    PORTS = 8,
    SOME_GROUPS = 8,
};

enum freshness {
    RESTART,
    WITHOUT_STORE,
    TAKEOVER,
    AFTER_ANOTHER_MAKE,
    SUCCESSIONS,
};

static void attach(struct fabric *fabric, const char *name, fabric_node_id to, unsigned number)
{
    fabric_port_id port = fabric_port_at(fabric, add_host(fabric, name, 1), 1);

    fabric_link(fabric, port, fabric_port_at(fabric, to, number));
}

static struct fabric *tree_with_aggregation_nodes(void)
{
    struct fabric *fabric = fabric_create();
    char name[FABRIC_DESCRIPTION_SIZE];

    for (unsigned i = 0; i < LEAVES + SPINES; i++) {
        snprintf(name, sizeof(name), "sw%u", i);
        add_switch(fabric, name, PORTS);
    }
    for (unsigned i = 0; i < LEAVES * HOSTS_OF_LEAF; i++) {
        snprintf(name, sizeof(name), "node%05u", i);
        attach(fabric, name, i / HOSTS_OF_LEAF, 1 + i % HOSTS_OF_LEAF);
    }
    for (unsigned i = 0; i < LEAVES * SPINES; i++)
        fabric_link(fabric, fabric_port_at(fabric, i / SPINES, 1 + HOSTS_OF_LEAF + i % SPINES),
                    fabric_port_at(fabric, LEAVES + i % SPINES, 1 + i / SPINES));
    for (unsigned i = 0; i < LEAVES + SPINES; i++)
        attach(fabric, "Mellanox Technologies Aggregation Node", i, PORTS);
    fabric->local_port = port_named(fabric, FIRST, 1);
    return fabric;
}

static struct rig *create(void **state, const char *shape, uint64_t seed)
{
    struct rig *rig = rig_create_in(
        *state, shape ? generate(shape, seed, 0) : tree_with_aggregation_nodes(), seed);

    sim_options(rig->sim)->service_time = seed % 2 ? CS_MS : 0;
    rig_set(rig, "Routing/Lanes", seed % 3 ? "1" : "4");
    return rig;
}

/* On a tree of two levels, any way up is right. */
static void route_as_another_make(struct rig *rig, struct cs_random *random)
{
    const struct fabric *fabric = rig->fabric;

    for (fabric_node_id leaf = 0; leaf < LEAVES; leaf++) {
        for (unsigned host = 0; host < LEAVES * HOSTS_OF_LEAF; host++) {
            const char *name = fabric_node(fabric, LEAVES + SPINES + host)->description;

            if (host / HOSTS_OF_LEAF != leaf)
                sim_lft(rig->sim, leaf)[rig_field(rig, name, 1, IB_PORT_LID)] =
                    (uint8_t)(1 + HOSTS_OF_LEAF + cs_random_below(random, SPINES));
        }
    }
}

static fabric_node_id any_far_switch(struct rig *rig, struct cs_random *random)
{
    for (;;) {
        fabric_node_id node = (fabric_node_id)cs_random_below(random, rig->fabric->node_count);

        if (fabric_is_switch(fabric_node(rig->fabric, node)) &&
            node != fabric_neighbour(rig->fabric, rig_port(rig, FIRST, 1)) &&
            node != fabric_neighbour(rig->fabric, rig_port(rig, SECOND, 1)))
            return node;
    }
}

static struct manager *succeed(struct rig *rig, enum freshness how, struct cs_random *random,
                               fabric_node_id mute)
{
    struct manager *first = rig_bring_up(rig, FIRST);
    struct manager *next = how == TAKEOVER ? rig_start(rig, SECOND) : NULL;

    sim_start_hosts(rig->sim);
    rig_run(rig, 10 * CS_SECOND);
    rig_kill(first);
    if (how == AFTER_ANOTHER_MAKE)
        route_as_another_make(rig, random);
    if (how == WITHOUT_STORE || how == AFTER_ANOTHER_MAKE)
        rig_wipe_store(rig, FIRST);
    sim_mute(rig->sim, mute, true);
    sim_options(rig->sim)->watch = true;
    return next ? next : rig_start(rig, FIRST);
}

static uint64_t digest_of_tables(struct rig *rig)
{
    uint64_t digest = 0;

    FABRIC_EACH_PORT(port, rig->fabric) {
        const struct fabric_port *at = fabric_port(rig->fabric, port);

        if (!fabric_is_trunk(rig->fabric, port))
            continue;
        for (fabric_lid lid = 1; lid <= rig->fabric->node_count; lid++)
            digest = cs_mix(digest + (sim_lft(rig->sim, at->node)[lid] == at->number));
        for (unsigned group = 0; group < SOME_GROUPS; group++)
            digest = cs_mix(digest + sim_mft_forwards(rig->sim, at->node, FABRIC_FIRST_MLID + group,
                                                      at->number));
    }
    return digest;
}

static const char *const shapes[] = {NULL, "ft3:4", "torus:4,5", "dragonfly:3,2,1", "random:9,3,2"};

static void it_changes_no_route_and_no_tree(void **state)
{
    for (uint64_t seed = 0; seed < 3 * SUCCESSIONS * CS_COUNT(shapes); seed++) {
        enum freshness how = seed / CS_COUNT(shapes) % SUCCESSIONS;
        struct rig *rig =
            create(state, how == AFTER_ANOTHER_MAKE ? NULL : shapes[seed % CS_COUNT(shapes)], seed);
        struct cs_random random = {seed};
        fabric_node_id mute = any_far_switch(rig, &random);
        struct manager *manager = succeed(rig, how, &random, mute);
        uint64_t tables = digest_of_tables(rig);

        rig_run(rig, 5 * CS_SECOND);
        assert_int_equal(rig_report(manager)->swept_term, rig_report(manager)->role.term);
        assert_int_equal(rig_report(manager)->role.state, IB_SM_MASTER);
        rig_run(rig, 90 * CS_SECOND);
        assert_true(rig_has_finding(manager, FINDING_SMP_UNANSWERED, NULL) ||
                    rig_has_finding(manager, FINDING_NODE_UNRESPONSIVE, NULL));
        if (digest_of_tables(rig) != tables)
            fail_msg("seed %" PRIu64 ": the tables have changed", seed);

        sim_mute(rig->sim, mute, false);
        rig_run(rig, 30 * CS_SECOND);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        assert_int_equal(counted(manager->env.counters, "route.healthy_moved"), 0);
        assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
        rig_destroy(rig);
    }
}

static bool delivers(struct rig *rig, fabric_node_id at, unsigned host)
{
    fabric_node_id goal = LEAVES + SPINES + host;
    uint64_t lid = rig_field(rig, fabric_node(rig->fabric, goal)->description, 1, IB_PORT_LID);

    for (unsigned hops = 0; hops < LEAVES + SPINES && at < LEAVES + SPINES; hops++) {
        fabric_port_id exit = fabric_port_at(rig->fabric, at, sim_lft(rig->sim, at)[lid]);

        if (exit == FABRIC_NONE || fabric_peer(rig->fabric, exit) == FABRIC_NONE)
            return false;
        at = fabric_neighbour(rig->fabric, exit);
    }
    return at == goal;
}

static void assert_computers_reach_each_other(struct rig *rig)
{
    for (unsigned i = 0; i < LEAVES * LEAVES * HOSTS_OF_LEAF; i++) {
        if (!delivers(rig, i % LEAVES, i / LEAVES))
            fail_msg("seed %" PRIu64 ": no way from sw%u to node%05u", rig->seed, i % LEAVES,
                     i / LEAVES);
    }
}

/* On a tree, that costs only the routes that the silent switch itself sends into the cut. */
static void cut_beside_it(void **state, uint64_t seed)
{
    enum freshness how = seed / CS_COUNT(shapes) % SUCCESSIONS;
    const char *shape = how == AFTER_ANOTHER_MAKE ? NULL : shapes[seed % CS_COUNT(shapes)];
    struct rig *rig = create(state, shape, seed);
    struct cs_random random = {seed};
    fabric_node_id mute = any_far_switch(rig, &random);
    struct manager *manager = succeed(rig, how, &random, mute);

    rig_run(rig, 30 * CS_SECOND);

    struct fabric *before = fabric_copy(rig->fabric);
    fabric_port_id cut = rig_cut_any_trunk(rig, &random);
    bool is_its_own =
        fabric_port(before, cut)->node == mute || fabric_neighbour(before, cut) == mute;
    fabric_release(before);
    rig_run(rig, 30 * CS_SECOND);
    if (!shape && !(is_its_own && mute < LEAVES))
        assert_computers_reach_each_other(rig);

    sim_mute(rig->sim, mute, false);
    rig_run(rig, 30 * CS_SECOND);
    rig_await_calm(manager);
    if (sim_rule_finding(rig->sim, SIM_RULE_CREDIT_LOOPED)->count ||
        sim_rule_finding(rig->sim, SIM_RULE_MULTICAST_LOOPED)->count)
        fail_msg("seed %" PRIu64 ": a write made a loop", seed);
    sim_forgive(rig->sim);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_cut_beside_it_is_mended_with_no_credit_loop(void **state)
{
    struct seeds seeds = seeds_to_run(60);

    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        cut_beside_it(state, seed);
    /* Here the shortest repair would enter the silent switch on another lane. */
    cut_beside_it(state, 1782);
}

static void a_new_host_beside_it_moves_no_route(void **state)
{
    for (uint64_t seed = 0; seed < 2 * SPINES; seed++) {
        struct rig *rig = create(state, NULL, seed);
        struct cs_random random = {seed};
        fabric_port_id host = rig_port(rig, "node00007", 1);

        sim_unlink(rig->sim, host);

        struct manager *manager =
            succeed(rig, seed % 2 ? RESTART : TAKEOVER, &random, LEAVES + seed / 2);
        rig_run(rig, 30 * CS_SECOND);
        sim_relink(rig->sim, host);
        rig_run(rig, 30 * CS_SECOND);
        assert_computers_reach_each_other(rig);
        assert_int_equal(counted(manager->env.counters, "route.healthy_moved"), 0);
        assert_int_equal(rig_routes_paused(rig), 0);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(it_changes_no_route_and_no_tree),
        IN_BOTH_FAMILIES(a_new_host_beside_it_moves_no_route),
        IN_BOTH_FAMILIES(a_cut_beside_it_is_mended_with_no_credit_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
