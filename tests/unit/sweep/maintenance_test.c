/* Drains, port orders and the cabling plan, in virtual time. */
#include "cs/text.h"
#include "fabric/concerns.h"
#include "fabric/walk.h"
#include "tests/support/orders.h"

/* In "ft2:8", each leaf has hosts on ports 1 to 4, and its port 5 + n leads to spine n. */
static struct manager *bring_up(void **state, struct fabric *fabric, const char *host)
{
    struct rig *rig = rig_create_in(*state, fabric, 1);
    struct manager *manager = rig_bring_up(rig, host);

    sim_options(rig->sim)->watch = true;
    return manager;
}

static struct manager *bring_up_tree(void **state)
{
    return bring_up(state, generate("ft2:8", 1, 0), "node00000");
}

static void finish(struct manager *manager)
{
    rig_await_calm(manager);
    rig_assert_sound(manager->rig);
    rig_destroy(manager->rig);
}

static void assert_refused(struct manager *manager, enum sm_order_kind kind, const char *name,
                           const char *part)
{
    uint64_t sets = manager->sets;
    struct sm_order outcome = rig_order(manager, kind, name);

    assert_int_equal(outcome.state, SM_ORDER_FAILED);
    assert_contains(outcome.said.message, part);
    assert_int_equal(manager->sets, sets);
}

static void silence(struct manager *manager, const char *node)
{
    sim_mute(manager->rig->sim, rig_node(manager->rig, node), true);
    sm_request_sweep(manager->sm);
    rig_run(manager->rig, 30 * CS_SECOND);
}

static unsigned hosts_routed_into(struct rig *rig, fabric_node_id node)
{
    unsigned count = 0;

    FABRIC_EACH_PORT_OF(port, fabric_node(rig->fabric, node)) {
        if (fabric_is_trunk(rig->fabric, port))
            count += rig_hosts_routed_by(rig, fabric_peer(rig->fabric, port));
    }
    return count;
}

static void a_drained_link_can_be_pulled_and_gets_its_share_back(void **state)
{
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    assert_true(rig_link_use(rig, "leaf001", 5) > 0);
    rig_obey(manager, SM_DRAIN, "leaf001:5");
    assert_int_equal(rig_link_use(rig, "leaf001", 5), 0);
    assert_int_equal(rig_field(rig, "leaf001", 5, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_false(rig_order(manager, SM_DRAIN, "spine000:2").changed);
    rig_assert_sound(rig);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    for (int swaps = 0; swaps < 8; swaps++) {
        sim_unlink(rig->sim, rig_port(rig, "leaf001", 5));
        rig_await_calm(manager);
        sim_relink(rig->sim, rig_port(rig, "leaf001", 5));
        rig_run(rig, 5 * CS_SECOND);
    }
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_false(rig_is_concerned(manager, "leaf001", 5, FABRIC_FLAPPING));

    assert_true(rig_order(manager, SM_UNDRAIN, "spine000:2").changed);
    rig_await_calm(manager);
    assert_true(rig_link_use(rig, "leaf001", 5) > 0);
    finish(manager);
}

static void every_spine_but_the_last_can_be_drained(void **state)
{
    static const char *const spines[] = {"spine000", "spine001", "spine002"};
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    for (size_t i = 0; i < CS_COUNT(spines); i++) {
        rig_obey(manager, SM_DRAIN, spines[i]);
        assert_int_equal(hosts_routed_into(rig, rig_node(rig, spines[i])), 0);
        rig_assert_sound(rig);
    }
    assert_refused(manager, SM_DRAIN, "spine003", "28 hosts would be cut off");
    assert_refused(manager, SM_DRAIN, "leaf002:8", "4 hosts would be cut off");
    assert_refused(manager, SM_DISABLE, "leaf002:8", "4 hosts would be cut off");

    sim_reboot(rig->sim, rig_node(rig, "spine000"));
    rig_run(rig, 120 * CS_SECOND);
    assert_int_equal(hosts_routed_into(rig, rig_node(rig, "spine000")), 0);
    for (size_t i = 0; i < CS_COUNT(spines); i++)
        rig_obey(manager, SM_UNDRAIN, spines[i]);
    rig_await_calm(manager);
    assert_true(hosts_routed_into(rig, rig_node(rig, "spine000")) > 0);
    finish(manager);
}

/* Its own two built-in nodes are all that may be routed into it. */
static void assert_drained(struct manager *manager, const char *name)
{
    struct rig *rig = manager->rig;

    rig_await_calm(manager);
    rig_assert_sound(rig);
    assert_int_equal(hosts_routed_into(rig, rig_node(rig, name)), 2);
    assert_false(fabric_carries_hosts(rig_report(manager)->fabric,
                                      port_named(rig_report(manager)->fabric, name, 0)));
}

static void built_in_nodes_go_with_their_switch(void **state)
{
    static const char *const cases[][2] = {{"ft2:8+aggregation+routers", "spine001"},
                                           {"ft3:4+aggregation+routers", "spine02-01"},
                                           {"ft3:4+aggregation+routers", "core00-01"}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct rig *rig = rig_create(generate(cases[i][0], 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        const char *name = cases[i][1];

        sim_options(rig->sim)->watch = true;
        rig_obey(manager, SM_DRAIN, name);
        assert_drained(manager, name);
        /* A drift may follow. */
        rig_run(rig, 30 * CS_SECOND);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
        manager = rig_restart(manager, "node00000");
        assert_drained(manager, name);

        struct manager *standby = rig_start(rig, "node00007");
        rig_run(rig, 30 * CS_SECOND);
        if (state_of(standby) != IB_SM_MASTER) {
            rig_kill(manager);
            manager = standby;
        } else {
            rig_kill(standby);
        }
        rig_run(rig, 60 * CS_SECOND);
        assert_drained(manager, name);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);

        sim_reboot(rig->sim, rig_node(rig, name));
        rig_run(rig, 120 * CS_SECOND);
        assert_drained(manager, name);
        rig_obey(manager, SM_UNDRAIN, name);
        rig_run(rig, 60 * CS_SECOND);
        assert_true(fabric_carries_hosts(rig_report(manager)->fabric,
                                         port_named(rig_report(manager)->fabric, name, 0)));
        finish(manager);
    }
}

static void built_in_nodes_are_no_hosts_in_a_refusal(void **state)
{
    struct rig *rig = rig_create(generate("ft2:4+aggregation", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    assert_refused(manager, SM_DRAIN, "leaf001", "2 hosts would be cut off");
    assert_refused(manager, SM_DRAIN, "spine000:5", "Aggregation Node");
    rig_obey(manager, SM_DRAIN, "spine000");
    assert_refused(manager, SM_DRAIN, "spine001", "6 hosts would be cut off");
    finish(manager);
}

static void what_hosts_depend_on_is_refused(void **state)
{
    struct manager *manager = bring_up_tree(state);

    assert_refused(manager, SM_DRAIN, "leaf003", "4 hosts would be cut off");
    assert_refused(manager, SM_DRAIN, "node00005", "1 host would be cut off");
    assert_refused(manager, SM_DRAIN, "leaf0003", "the nearest name");
    assert_refused(manager, SM_DISABLE, "node00000", "own link");
    assert_refused(manager, SM_BOUNCE, "leaf003", "name one of its ports");
    assert_refused(manager, SM_ENABLE, "nobody", "no node is called");
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static void a_drained_link_is_the_last_resort(void **state)
{
    struct manager *manager = bring_up(state, two_switches(), "a");
    struct rig *rig = manager->rig;

    rig_obey(manager, SM_DRAIN, "left:7");
    sim_unlink(rig->sim, rig_port(rig, "left", 8));
    rig_await_calm(manager);
    rig_assert_sound(rig);
    assert_contains(rig_order(manager, SM_DRAIN, "left:7").said.message, "not in force");
    sim_relink(rig->sim, rig_port(rig, "left", 8));
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_link_use(rig, "left", 7), 0);
    finish(manager);
}

static void what_hosts_depend_on_is_refused_also_behind_a_drain(void **state)
{
    static const char *const drains[] = {"leaf001:3", "spine000"};

    for (size_t i = 0; i < CS_COUNT(drains); i++) {
        struct manager *manager = bring_up(state, generate("ft2:4", 1, 0), "node00000");

        rig_obey(manager, SM_DRAIN, drains[i]);
        sim_unlink(manager->rig->sim, rig_port(manager->rig, "leaf001", 4));
        rig_await_calm(manager);
        assert_refused(manager, SM_DISABLE, "leaf001:3", "2 hosts would be cut off");
        assert_refused(manager, SM_DISABLE, "spine000:2", "2 hosts would be cut off");
        assert_refused(manager, SM_DRAIN, "leaf001", "2 hosts would be cut off");
        assert_int_equal(rig_report(manager)->fabric->concern_count, 1);
        rig_obey(manager, SM_DISABLE, "leaf002:3");
        finish(manager);
    }
}

static void a_silent_switch_is_not_left_as_the_only_way(void **state)
{
    struct manager *manager = bring_up(state, generate("ft2:4", 1, 0), "node00000");

    silence(manager, "spine000");
    assert_refused(manager, SM_DRAIN, "leaf001:4", "2 hosts would be cut off");
    assert_refused(manager, SM_DISABLE, "leaf001:4", "2 hosts would be cut off");
    rig_obey(manager, SM_DISABLE, "leaf001:3");
    sim_mute(manager->rig->sim, rig_node(manager->rig, "spine000"), false);
    finish(manager);
}

static void a_silent_leaf_keeps_the_links_that_its_table_uses(void **state)
{
    struct manager *manager = bring_up_tree(state);

    silence(manager, "leaf001");
    assert_refused(manager, SM_DISABLE, "spine001:2", "does not answer");
    assert_refused(manager, SM_DISABLE, "leaf001:6", "does not answer");
    assert_refused(manager, SM_BOUNCE, "spine001:2", "would keep it in Init");
    assert_refused(manager, SM_BOUNCE, "leaf001:6", "would keep it in Init");
    sim_mute(manager->rig->sim, rig_node(manager->rig, "leaf001"), false);
    finish(manager);
}

static void a_bounce_says_if_a_silent_node_keeps_the_link_down(void **state)
{
    static const char *const cases[][2] = {{"node00005", "node00005"}, {"spine001", "leaf001:6"}};

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct manager *manager = bring_up_tree(state);

        sim_options(manager->rig->sim)->watch = false;
        silence(manager, cases[i][0]);

        struct sm_order outcome = rig_order(manager, SM_BOUNCE, cases[i][1]);
        assert_int_equal(outcome.state, SM_ORDER_DONE);
        assert_contains(outcome.said.message, "will keep it in Init");
        sim_mute(manager->rig->sim, rig_node(manager->rig, cases[i][0]), false);
        finish(manager);
    }
}

static void enabling_a_link_that_trains_slowly_takes_few_sweeps(void **state)
{
    struct manager *manager = bring_up_tree(state);

    sim_options(manager->rig->sim)->train_time = 5 * CS_SECOND;
    rig_obey(manager, SM_DISABLE, "leaf002:7");
    rig_await_calm(manager);

    struct sm_order outcome = rig_order(manager, SM_ENABLE, "leaf002:7");
    assert_int_equal(outcome.state, SM_ORDER_DONE);
    assert_in_range(outcome.sweeps, 1, 2);
    rig_run(manager->rig, 10 * CS_SECOND);
    finish(manager);
}

static void a_port_that_cannot_be_read_is_not_called_enabled(void **state)
{
    for (int is_held = 0; is_held < 2; is_held++) {
        struct manager *manager = bring_up_tree(state);

        if (is_held)
            rig_obey(manager, SM_DISABLE, "leaf001:1");
        silence(manager, "leaf001");
        assert_refused(manager, SM_ENABLE, "leaf001:1", "is not held, but may be off");
        rig_destroy(manager->rig);
    }
}

static void a_link_that_the_plan_would_keep_down_is_not_bounced_if_needed(void **state)
{
    struct fabric *plan = two_switches();
    struct manager *manager = bring_up(state, two_switches(), "a");
    struct rig *rig = manager->rig;

    sim_connect(rig->sim, rig_port(rig, "left", 5), rig_port(rig, "right", 5));
    rig_run(rig, 10 * CS_SECOND);
    rig->config.cabling_plan = plan;
    rig->config.enforce_cabling = true;
    rig_reload(manager, NULL);
    rig_run(rig, 10 * CS_SECOND);
    rig_obey(manager, SM_DISABLE, "left:7");
    rig_obey(manager, SM_DISABLE, "left:8");
    rig_await_calm(manager);
    assert_refused(manager, SM_BOUNCE, "left:5", "the enforced cabling plan would keep it");
    finish(manager);
    fabric_release(plan);
}

static void drains_break_no_route_on_any_shape(void **state)
{
    static const char *const shapes[] = {"ft3:4", "torus:4,3,1", "random:12,4,1", "hyperx:3,2"};

    (void)state;
    for (uint64_t seed = 0; seed < 2 * CS_COUNT(shapes); seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct cs_random random = {seed};

        sim_options(rig->sim)->watch = true;
        sim_options(rig->sim)->request_loss = seed % 2 ? 3 : 0;
        for (unsigned drained = 0; drained < 5;) {
            fabric_port_id port = (fabric_port_id)cs_random_below(&random, rig->fabric->port_count);

            if (!fabric_is_trunk(rig->fabric, port))
                continue;

            char *name = cs_format(FABRIC_GUID ":%u", fabric_node_of(rig->fabric, port)->info.guid,
                                   fabric_port(rig->fabric, port)->number);
            struct sm_order outcome = rig_order(manager, SM_DRAIN, name);

            if (outcome.state != SM_ORDER_DONE)
                assert_contains(outcome.said.message, "would be cut off");
            else
                assert_false(rig_hosts_routed_by(rig, port) &&
                             rig_hosts_routed_by(rig, fabric_peer(rig->fabric, port)));
            free(name);
            drained++;
        }
        sim_options(rig->sim)->request_loss = 0;
        assert_true(!strstr(rig_report(manager)->routing, "fat tree") || !rig_routes_paused(rig));
        finish(manager);
    }
}

static bool sim_delivers(struct rig *rig, fabric_node_id at, fabric_port_id host)
{
    uint64_t lid = ib_get(sim_port_info(rig->sim, host), IB_PORT_LID);

    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        fabric_port_id exit = fabric_port_at(rig->fabric, at, sim_lft(rig->sim, at)[lid]);

        if (exit == FABRIC_NONE || !fabric_is_trunk(rig->fabric, exit))
            return exit == fabric_peer(rig->fabric, host);
        at = fabric_neighbour(rig->fabric, exit);
    }
    return false;
}

static bool assert_computers_reach_each_other(void *context, fabric_port_id from,
                                              const uint8_t *mad, size_t length)
{
    struct rig *rig = context;

    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_LINEAR_FT)
        return true;
    FABRIC_EACH_NODE(leaf, rig->fabric) {
        if (!fabric_has_hosts(rig->fabric, fabric_node(rig->fabric, leaf)))
            continue;
        FABRIC_EACH_END_PORT(host, rig->fabric) {
            if (fabric_role_of(fabric_node_of(rig->fabric, host)) == FABRIC_COMPUTER)
                assert_true(sim_delivers(rig, leaf, host));
        }
    }
    return true;
}

/* A spine that lacks a link sends its aggregation node's packets down and up again. */
static void routes_of_built_in_nodes_pause_in_place_of_the_computers_and_resume(void **state)
{
    uint64_t paused = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct rig *rig = rig_create(generate("ft2:10+aggregation", seed, 12), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");

        for (unsigned i = 0; i < 8; i++) {
            char *name = i % 4 ? cs_format("leaf%03u:%u", i, 6 + (unsigned)(seed + i + 3) % 4)
                               : cs_format("spine%03u", (unsigned)(seed + i / 4) % 4);

            sim_tap(rig->sim, i ? NULL : assert_computers_reach_each_other, rig);
            if (rig_order(manager, SM_DRAIN, name).state == SM_ORDER_DONE) {
                sim_tap(rig->sim, NULL, NULL);
                rig_assert_sound(rig);
                rig_obey(manager, SM_UNDRAIN, name);
            }
            rig_await_calm(manager);
            free(name);
        }
        paused += rig_routes_paused(rig);
        finish(manager);
    }
    assert_true(paused > 0);
}

static void holds_outlast_a_restart(void **state)
{
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    rig_obey(manager, SM_DRAIN, "spine001");
    rig_obey(manager, SM_DISABLE, "node00009");

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    manager = rig_restart(manager, "node00000");
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    rig_rebalance(manager, SM_REBALANCE);
    assert_int_equal(hosts_routed_into(rig, rig_node(rig, "spine001")), 0);
    rig_obey(manager, SM_ENABLE, "node00009");
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_field(rig, "node00009", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    finish(manager);
}

static void an_outdated_hold_takes_no_working_link_down(void **state)
{
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    rig_obey(manager, SM_DISABLE, "node00009");
    rig_kill(manager);
    manager = rig_start(rig, "node00020");
    rig_run(rig, 10 * CS_SECOND);
    rig_obey(manager, SM_ENABLE, "leaf002:2");
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_field(rig, "node00009", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    rig_kill(manager);
    manager = rig_start(rig, "node00000");
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_field(rig, "node00009", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static void a_disabled_port_stays_down_through_a_reboot(void **state)
{
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    rig_obey(manager, SM_DISABLE, "node00009");
    rig_obey(manager, SM_DISABLE, "leaf002:6");
    assert_int_equal(rig_link_use(rig, "leaf002", 6), 0);
    assert_refused(manager, SM_BOUNCE, "leaf002:6", "is disabled");
    sim_reboot(rig->sim, rig_node(rig, "leaf002"));
    rig_run(rig, 120 * CS_SECOND);
    assert_int_equal(rig_field(rig, "node00008", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(rig_field(rig, "node00009", 1, IB_PORT_STATE), FABRIC_DOWN);
    assert_int_equal(rig_field(rig, "leaf002", 6, IB_PORT_STATE), FABRIC_DOWN);
    assert_int_equal(rig_report(manager)->problems.faults, 0);

    rig_obey(manager, SM_ENABLE, "leaf002:2");
    rig_obey(manager, SM_ENABLE, "spine001:3");
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_report(manager)->census.active_links, 64);
    assert_int_equal(manager->report.fabric->concern_count, 0);
    finish(manager);
}

static void the_end_that_stays_in_reach_is_disabled(void **state)
{
    struct fabric *fabric = two_switches();

    add_switch(fabric, "spare", 8);
    cable(fabric, "spare", 1, "right", 5);

    struct manager *manager = bring_up(state, fabric, "a");
    rig_obey(manager, SM_DISABLE, "spare:1");
    assert_int_equal(rig_report(manager)->census.switches, 2);
    rig_obey(manager, SM_ENABLE, "spare:1");
    rig_run(manager->rig, 10 * CS_SECOND);
    assert_int_equal(rig_report(manager)->census.switches, 3);
    finish(manager);
}

static void a_bounce_retrains_one_link_once(void **state)
{
    static const char *const names[] = {"node00009", "leaf001:5", "spine002:1", "node00000"};
    struct manager *manager = bring_up_tree(state);
    struct rig *rig = manager->rig;

    for (size_t i = 0; i < CS_COUNT(names); i++) {
        sim_options(rig->sim)->reset_loses_reply = i % 2;
        rig_obey(manager, SM_BOUNCE, names[i]);
        rig_run(rig, 15 * CS_SECOND);
        assert_int_equal(sim_counts(rig->sim)->link_resets, i + 1);
        assert_int_equal(rig_report(manager)->census.active_links, 64);
    }
    assert_int_equal(rig_routes_paused(rig), 0);
    finish(manager);
}

static void a_standby_takes_no_orders_but_inherits_them(void **state)
{
    struct manager *master = bring_up_tree(state);
    struct rig *rig = master->rig;
    struct manager *standby = rig_start(rig, "node00020");

    rig_run(rig, 10 * CS_SECOND);
    assert_refused(standby, SM_DRAIN, "spine000", "not master");
    rig_obey(master, SM_DRAIN, "spine000");
    rig_obey(master, SM_DRAIN, "spine001");
    rig_run(rig, 2 * CS_SECOND);
    rig_obey(master, SM_UNDRAIN, "spine001");
    rig_await_calm(master);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    rig_kill(master);
    rig_run(rig, 30 * CS_SECOND);
    assert_true(rig_is_concerned(standby, "spine000", 0, FABRIC_DRAINED));
    assert_int_equal(standby->report.fabric->concern_count, 1);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    finish(standby);
}

static void an_enforced_plan_admits_only_its_own_cables(void **state)
{
    struct fabric *plan = two_switches();
    struct manager *manager = bring_up(state, two_switches(), "a");
    struct rig *rig = manager->rig;

    rig->config.cabling_plan = plan;
    rig->config.enforce_cabling = true;
    manager = rig_restart(manager, "a");
    assert_int_equal(rig_report(manager)->problems.listed, 0);

    rig_swap_cables(rig, rig_port(rig, "b", 1), rig_port(rig, "c", 1));
    sim_connect(rig->sim, rig_port(rig, "left", 5), rig_port(rig, "right", 5));
    sim_unlink(rig->sim, rig_port(rig, "left", 8));
    rig_run(rig, 30 * CS_SECOND);
    assert_true(rig_is_concerned(manager, "b", 1, FABRIC_CABLE_SWAPPED));
    assert_true(rig_is_concerned(manager, "right", 5, FABRIC_CABLE_EXTRA));
    assert_true(rig_is_concerned(manager, "left", 8, FABRIC_CABLE_MISSING));
    assert_int_equal(manager->report.fabric->concern_count, 4);
    assert_int_equal(manager->report.census.active_links, 3);
    assert_int_equal(manager->report.problems.faults, 0);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_INIT);

    rig->config.enforce_cabling = false;
    rig_reload(manager, NULL);
    rig_await_calm(manager);
    assert_int_equal(rig_report(manager)->census.active_links, 6);
    assert_true(rig_has_finding(manager, FINDING_CABLE_SWAPPED, NULL));

    /* What is live stays up, but routes leave it where they can. */
    rig->config.enforce_cabling = true;
    rig_reload(manager, NULL);
    rig_await_calm(manager);
    assert_int_equal(rig_report(manager)->census.active_links, 6);
    assert_int_equal(rig_link_use(rig, "left", 5), 0);
    finish(manager);
    fabric_release(plan);
}

static void count_concern(void *counts, const struct fabric_concern *concern)
{
    ((unsigned *)counts)[concern->kind]++;
}

static void a_replaced_node_is_known_by_a_unique_description(void **state)
{
    (void)state;
    for (int is_unique = 0; is_unique <= 1; is_unique++) {
        struct fabric *plan = two_switches();
        struct fabric *live = two_switches();
        unsigned counts[FABRIC_CONCERN_KINDS] = {0};
        fabric_node_id old = node_named(plan, "d");

        cs_map_remove(fabric_index_edit(&plan->nodes_by_guid), fabric_node(plan, old)->info.guid);
        fabric_edit_node(plan, old)->info.guid = 1;
        if (!is_unique)
            fabric_describe(fabric_edit_node(plan, node_named(plan, "c")), "d", 1);
        assert_int_equal(fabric_compare_with_plan(live, plan, count_concern, counts),
                         5 + is_unique);
        assert_int_equal(counts[FABRIC_CABLE_SWAPPED], !is_unique);
        assert_int_equal(counts[FABRIC_CABLE_MISSING] + counts[FABRIC_CABLE_EXTRA], 0);
        fabric_release(plan);
        fabric_release(live);
    }
}

static void a_lid_names_a_node_only_while_it_is_there(void **state)
{
    static const enum sm_order_kind kinds[] = {SM_DRAIN, SM_DISABLE, SM_BOUNCE, SM_ENABLE};
    static const char *const nodes[] = {"node00009", "spine001"};

    for (size_t i = 0; i < CS_COUNT(kinds) * CS_COUNT(nodes); i++) {
        struct manager *manager = bring_up_tree(state);
        struct rig *rig = manager->rig;
        const char *node = nodes[i % CS_COUNT(nodes)];
        const struct fabric *model = rig_report(manager)->fabric;
        char *lid = cs_format(
            "%u", fabric_lid_of(model, fabric_end_port_of(model, port_named(model, node, 1))));

        rig_obey(manager, SM_UNDRAIN, lid);
        rig_lose_traps(rig);
        rig_unplug(rig, rig_node(rig, node), true);

        struct sm_order outcome = rig_order(manager, kinds[i / CS_COUNT(nodes)], lid);
        assert_int_equal(outcome.state, SM_ORDER_FAILED);
        assert_contains(outcome.said.message, "no node has the LID");
        free(lid);
        finish(manager);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(a_drained_link_can_be_pulled_and_gets_its_share_back),
        IN_BOTH_FAMILIES(every_spine_but_the_last_can_be_drained),
        cmocka_unit_test(built_in_nodes_go_with_their_switch),
        cmocka_unit_test(built_in_nodes_are_no_hosts_in_a_refusal),
        IN_BOTH_FAMILIES(what_hosts_depend_on_is_refused),
        IN_BOTH_FAMILIES(a_drained_link_is_the_last_resort),
        IN_BOTH_FAMILIES(a_silent_leaf_keeps_the_links_that_its_table_uses),
        IN_BOTH_FAMILIES(a_silent_switch_is_not_left_as_the_only_way),
        IN_BOTH_FAMILIES(a_bounce_says_if_a_silent_node_keeps_the_link_down),
        IN_BOTH_FAMILIES(a_port_that_cannot_be_read_is_not_called_enabled),
        IN_BOTH_FAMILIES(enabling_a_link_that_trains_slowly_takes_few_sweeps),
        IN_BOTH_FAMILIES(a_link_that_the_plan_would_keep_down_is_not_bounced_if_needed),
        IN_BOTH_FAMILIES(what_hosts_depend_on_is_refused_also_behind_a_drain),
        cmocka_unit_test(drains_break_no_route_on_any_shape),
        cmocka_unit_test(routes_of_built_in_nodes_pause_in_place_of_the_computers_and_resume),
        IN_BOTH_FAMILIES(a_lid_names_a_node_only_while_it_is_there),
        IN_BOTH_FAMILIES(holds_outlast_a_restart),
        IN_BOTH_FAMILIES(an_outdated_hold_takes_no_working_link_down),
        IN_BOTH_FAMILIES(a_disabled_port_stays_down_through_a_reboot),
        IN_BOTH_FAMILIES(the_end_that_stays_in_reach_is_disabled),
        IN_BOTH_FAMILIES(a_bounce_retrains_one_link_once),
        IN_BOTH_FAMILIES(a_standby_takes_no_orders_but_inherits_them),
        IN_BOTH_FAMILIES(an_enforced_plan_admits_only_its_own_cables),
        cmocka_unit_test(a_replaced_node_is_known_by_a_unique_description),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
