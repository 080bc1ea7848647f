/* Nodes that do not answer, answer slowly, or cannot be written, in virtual time. */
#include "sm/lid_cache.h"
#include "tests/support/rig.h"

static void a_silent_node_keeps_its_routes(void **state)
{
    static const char *const nodes[] = {"node00009", "leaf002", "spine001", "leaf000"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(nodes); i++) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        uint64_t sets = manager->sets;

        sim_mute(rig->sim, rig_node(rig, nodes[i]), true);
        sm_request_sweep(manager->sm);
        rig_run(rig, 60 * CS_SECOND);
        assert_true(rig_has_finding(manager, FINDING_NODE_UNRESPONSIVE, NULL));
        assert_int_equal(manager->report.census.active_links, fabric_census(rig->fabric).links);
        sim_mute(rig->sim, rig_node(rig, nodes[i]), false);
        rig_await_calm(manager);
        assert_int_equal(manager->sets, sets);
        assert_contains(manager->logged, "no fault is left");
        rig_destroy(rig);
    }
}

static void a_silent_node_does_not_delay_healing(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    sim_mute(rig->sim, rig_node(rig, "node00009"), true);

    struct manager *manager = rig_start(rig, "node00000");
    rig_run(rig, 60 * CS_SECOND);
    rig_await_sweep(manager);
    assert_int_equal(rig_field(rig, "node00009", 1, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(rig_times_logged(manager, "does not answer"), 1);

    /* Between two retries, and in the middle of one. */
    for (unsigned port = 5; port <= 6; port++) {
        cs_time cut_at = sim_now(rig->sim);

        sim_unlink(rig->sim, rig_port(rig, "leaf003", port));
        rig_run(rig, CS_SECOND);
        assert_in_range(sim_counts(rig->sim)->last_set, cut_at, cut_at + 100 * CS_MS);
        rig_assert_sound(rig);
        rig_await_sweep(manager);
        rig_await_stage(manager, "discover");
        rig_run(rig, 100 * CS_MS);
    }
    assert_int_equal(rig_times_logged(manager, "does not answer"), 1);
    rig_destroy(rig);
}

/* What a silent switch holds cannot be read again, and hosts would be told to register anew. */
static void a_link_that_changes_during_discovery_costs_nothing_that_was_known(void **state)
{
    (void)state;
    for (cs_time pause = 0; pause < 40 * CS_MS; pause += CS_MS) {
        struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");

        sim_options(rig->sim)->delay = CS_MS;
        sim_mute(rig->sim, rig_node(rig, "spine000"), true);
        sim_unlink(rig->sim, rig_port(rig, "leaf001", 4));
        rig_run(rig, 10 * CS_SECOND);
        sm_request_sweep(manager->sm);
        rig_await_stage(manager, "discover");
        rig_run(rig, pause);
        sim_relink(rig->sim, rig_port(rig, "leaf001", 4));
        rig_run(rig, 30 * CS_SECOND);

        const struct fabric *model = rig_report(manager)->fabric;
        assert_non_null(fabric_node(model, node_named(model, "spine000"))->lft);
        assert_int_equal(sim_counts(rig->sim)->reregistrations, 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_very_slow_node_comes_up(void **state)
{
    static const char *const nodes[] = {"c", "right"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(nodes); i++) {
        struct rig *rig = rig_create(two_switches(), 1);

        sim_slow(rig->sim, rig_node(rig, nodes[i]), 500 * CS_MS);

        struct manager *manager = rig_start(rig, "a");
        rig_await_sweep(manager);
        assert_int_equal(rig_report(manager)->problems.listed, 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

/* A switch's processor may be what forwards directed routes, too. */
static bool hang_spine001(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct rig *rig = context;
    fabric_node_id node = fabric_port(rig->fabric, from)->node;

    (void)length;
    if (ib_get(mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
        ib_get(mad, IB_SMP_RETURNING))
        return true;
    for (uint64_t hop = 1; hop <= ib_get(mad, IB_SMP_HOP_COUNT); hop++) {
        fabric_port_id exit = fabric_port_at(rig->fabric, node, mad[IB_SMP_INITIAL_PATH + hop]);

        if (fabric_peer(rig->fabric, exit) == FABRIC_NONE)
            return true;
        node = fabric_neighbour(rig->fabric, exit);
        if (node == rig_node(rig, "spine001"))
            return false;
    }
    return true;
}

static void a_hung_switch_does_not_delay_healing(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_bring_up(rig, "node00000");
    sim_tap(rig->sim, hang_spine001, rig);
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_time_to_heal(rig, "leaf003", 8) < 200 * CS_MS);
    rig_destroy(rig);
}

static void a_hung_sm_is_named_and_does_not_delay_healing(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *old = rig_bring_up(rig, "node00000");
    struct manager *heir = rig_start(rig, "node00020");

    (void)state;
    rig_run(rig, 5 * CS_SECOND);
    sim_mute(rig->sim, rig_node(rig, "node00000"), true);
    rig_kill(old);
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_has_finding(heir, FINDING_SM_SILENT, "\"node00000"));
    assert_true(rig_time_to_heal(rig, "leaf003", 8) < 200 * CS_MS);
    rig_destroy(rig);
}

enum stored_state {
    NO_STATE,
    TRUE_STATE,
    STALE_STATE, /* it leases the silent host's LID to the newcomer */
    STORED_STATES,
};

static void prepare_state(struct rig *rig, const char *node, enum stored_state stored, uint64_t lid)
{
    fabric_port_id port = rig_port(rig, node, 1);

    if (stored == NO_STATE)
        rig_wipe_store(rig, node);
    if (stored != STALE_STATE)
        return;

    struct sm_lid_cache *leases = sm_lid_cache_create();
    sm_lid_cache_follow(leases, rig->stores[port], 1);
    sm_lid_cache_grant(leases, fabric_port(rig->fabric, rig_port(rig, "new", 1))->guid,
                       (struct fabric_lids){(fabric_lid)lid, 1});
    sm_lid_cache_destroy(leases);
}

static void succeed_beside(const char *silent, const char *successor, enum stored_state stored)
{
    struct fabric *fabric = two_switches();

    add_host(fabric, "new", 1);

    struct rig *rig = rig_create(fabric, 1);
    FABRIC_EACH_PORT(port, rig->fabric)
        ib_put(sim_port_info(rig->sim, port), IB_PORT_LID, 0);
    rig_set(rig, "Priority", "1");

    struct manager *first = rig_bring_up(rig, "a");
    rig_set(rig, "Priority", "0");

    struct manager *standby = rig_start(rig, "b");
    rig_run(rig, 5 * CS_SECOND);
    rig_kill(standby);
    rig_kill(first);

    uint64_t lid = rig_field(rig, "d", 1, IB_PORT_LID);
    uint8_t exit = sim_lft(rig->sim, rig_node(rig, "left"))[lid];
    prepare_state(rig, successor, stored, lid);
    sim_mute(rig->sim, rig_node(rig, silent), true);

    struct manager *manager = rig_start(rig, successor);
    rig_run(rig, 30 * CS_SECOND);
    sim_connect(rig->sim, rig_port(rig, "new", 1), rig_port(rig, "left", 3));
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_field(rig, "new", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_not_equal(rig_field(rig, "new", 1, IB_PORT_LID), lid);
    assert_int_equal(sim_lft(rig->sim, rig_node(rig, "left"))[lid], exit);
    sim_mute(rig->sim, rig_node(rig, silent), false);
    rig_await_calm(manager);
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_restart_keeps_the_lid_and_routes_of_a_silent_host(void **state)
{
    static const char *const silent[] = {"d", "right"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(silent); i++) {
        for (enum stored_state stored = 0; stored < STORED_STATES; stored++) {
            succeed_beside(silent[i], "a", stored);
            succeed_beside(silent[i], "b", stored);
        }
    }
}

static void obstruct(struct rig *rig, bool by_silence, bool on)
{
    fabric_node_id node = rig_node(rig, "sw02-02");

    if (by_silence)
        sim_mute(rig->sim, node, on);
    else
        sim_refuse_set(rig->sim, node, UMAD_SM_ATTR_LINEAR_FT, SIM_ANY_MODIFIER, on ? 1000000 : 0);
}

static void a_table_that_cannot_be_written_never_closes_a_credit_loop(void **state)
{
    unsigned cut_off[2] = {0, 0};

    (void)state;
    for (uint64_t seed = 1; seed <= 80; seed++) {
        struct rig *rig = rig_create(generate("torus:4,4", seed, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct cs_random random = {seed};
        struct sim_verdict verdict;

        obstruct(rig, seed % 2, true);
        for (int cuts = 0; cuts < 9; cuts++)
            rig_cut_any_trunk(rig, &random);
        rig_run(rig, 30 * CS_SECOND);
        cut_off[seed % 2] += rig_has_finding(manager, FINDING_SWITCH_CUT_OFF, NULL);
        obstruct(rig, seed % 2, false);
        sim_judge(rig->sim, 0, &verdict);
        assert_int_equal(verdict.problems[SIM_PROBLEM_CREDIT_LOOP].count, 0);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
    assert_true(cut_off[0] > 0 && cut_off[1] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_node_keeps_its_routes),
        cmocka_unit_test(a_silent_node_does_not_delay_healing),
        cmocka_unit_test(a_link_that_changes_during_discovery_costs_nothing_that_was_known),
        cmocka_unit_test(a_very_slow_node_comes_up),
        cmocka_unit_test(a_hung_switch_does_not_delay_healing),
        cmocka_unit_test(a_hung_sm_is_named_and_does_not_delay_healing),
        cmocka_unit_test(a_restart_keeps_the_lid_and_routes_of_a_silent_host),
        cmocka_unit_test(a_table_that_cannot_be_written_never_closes_a_credit_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
