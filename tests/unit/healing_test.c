/* Faults on a running fabric, in virtual time. */
#include "cs/random.h"
#include "tests/support/rig.h"

enum {
    SAVED_LIDS = 256
};

struct saved_tables {
    uint8_t (*exits)[SAVED_LIDS];
};

static struct saved_tables save_tables(struct rig *rig)
{
    struct saved_tables saved = {cs_alloc(rig->fabric->node_count, SAVED_LIDS)};

    FABRIC_EACH_NODE(id, rig->fabric) {
        if (fabric_is_switch(&rig->fabric->nodes[id]))
            memcpy(saved.exits[id], sim_lft(rig->sim, id), SAVED_LIDS);
    }
    return saved;
}

static unsigned blocks_changed_since(struct rig *rig, struct saved_tables saved)
{
    unsigned changed = 0;

    FABRIC_EACH_NODE(id, rig->fabric) {
        for (size_t at = 0; fabric_is_switch(&rig->fabric->nodes[id]) && at < SAVED_LIDS;
             at += FABRIC_LFT_BLOCK)
            changed +=
                memcmp(saved.exits[id] + at, sim_lft(rig->sim, id) + at, FABRIC_LFT_BLOCK) != 0;
    }
    return changed;
}

static bool lose_traps(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)context, (void)from, (void)length;
    return ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_TRAP;
}

static void a_cut_link_is_healed_at_once_with_only_the_blocks_that_differ(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct saved_tables saved = save_tables(rig);
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    cs_time cut_at = sim_now(rig->sim);

    (void)state;
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 12));
    rig_await_calm(manager);
    rig_assert_sound(rig);
    assert_true(sim_counts(rig->sim)->last_set - cut_at < 100 * CS_MS);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) - written,
                     blocks_changed_since(rig, saved));
    assert_true(sim_counts(rig->sim)->traps_repressed > 0);
    assert_int_equal(rig_times_logged(manager, "link lost: "), 1);
    assert_contains(manager->logged, "(trap 128, a link changed at ");

    /* The routes go back to where they were. */
    sim_relink(rig->sim, rig_port(rig, "leaf003", 12));
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(blocks_changed_since(rig, saved), 0);
    free(saved.exits);
    rig_destroy(rig);
}

static void a_returning_link_gets_no_route_until_it_is_active(void **state)
{
    struct rig *rig = rig_create(generate("torus:5,5", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    fabric_port_id port = rig_port(rig, "sw02-02", 4);

    (void)state;
    sim_unlink(rig->sim, port);
    rig_await_calm(manager);

    struct saved_tables saved = save_tables(rig);
    sim_relink(rig->sim, port);
    rig_await_stage(manager, "reroute");
    assert_int_equal(rig_field(rig, "sw02-02", 4, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(blocks_changed_since(rig, saved), 0);
    rig_await_calm(manager);
    assert_int_not_equal(blocks_changed_since(rig, saved), 0);
    rig_assert_sound(rig);
    free(saved.exits);
    rig_destroy(rig);
}

static void the_light_sweep_catches_lost_traps(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    sim_tap(rig->sim, lose_traps, NULL);
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 6));
    rig_run(rig, rig->config.sweep_interval + CS_SECOND);
    assert_contains(manager->logged, "a change that no trap announced");
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* Clearing a switch's change flag must not erase the only sign of a change. */
static void a_link_that_changes_at_any_stage_is_noticed(void **state)
{
    static const char *const stages[] = {"discover", "elect", "route",    "switches", "ports",
                                         "tables",   "arm",   "activate", "confirm"};

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(stages); i++) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), i);
        fabric_port_id port = rig_port(rig, "leaf003", 6);
        bool link_comes = i % 2;

        sim_options(rig->sim)->train_time = 1;
        sim_tap(rig->sim, lose_traps, NULL);
        if (link_comes)
            sim_unlink(rig->sim, port);
        rig_await_stage(rig_start(rig, "node00000"), stages[i / 2]);
        assert_true(link_comes ? sim_relink(rig->sim, port) : sim_unlink(rig->sim, port));
        rig_run(rig, 60 * CS_SECOND);
        /* A Set that crosses the cut on its way cannot be helped. */
        sim_forgive(rig->sim);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_rebooted_switch_is_written_whole(void **state)
{
    static const char *const switches[] = {"spine001", "leaf002", "leaf000"};
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_bring_up(rig, "node00000");
    for (size_t i = 0; i < CS_COUNT(switches); i++) {
        sim_reboot(rig->sim, rig_node(rig, switches[i]));
        rig_run(rig, 60 * CS_SECOND);
        rig_assert_sound(rig);
    }
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
    rig_destroy(rig);
}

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
        assert_true(rig_has_problem(manager, "does not answer"));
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

static void a_silent_switchs_old_table_never_closes_a_credit_loop(void **state)
{
    unsigned cut_off = 0;

    (void)state;
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct rig *rig = rig_create(generate("torus:4,4", seed, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        fabric_node_id silent = rig_node(rig, "sw02-02");
        struct cs_random random = {seed};
        struct sim_verdict verdict;

        sim_mute(rig->sim, silent, true);
        for (int cuts = 0; cuts < 4;) {
            fabric_port_id port = (fabric_port_id)cs_random_below(&random, rig->fabric->port_count);

            cuts += fabric_is_trunk(rig->fabric, port) && sim_unlink(rig->sim, port);
        }
        rig_run(rig, 60 * CS_SECOND);
        cut_off += rig_has_problem(manager, "its old table would close a loop");
        sim_mute(rig->sim, silent, false);
        sim_judge(rig->sim, 0, &verdict);
        assert_int_equal(verdict.problems[SIM_PROBLEM_CREDIT_LOOP].count, 0);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
    assert_true(cut_off > 0);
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

static void a_refused_set_is_named_and_holds_only_its_own_link(void **state)
{
    static const struct {
        const char *node;
        uint16_t attribute;
        const char *problem;
    } cases[] = {
        {"c", UMAD_SM_ATTR_PORT_INFO, "port 1 refused Set(PortInfo) with status 0x001c"},
        {"c", UMAD_SM_ATTR_PKEY_TABLE, "port 1 refused Set(PKey)"},
        {"right", UMAD_SM_ATTR_LINEAR_FT, "port 0 refused Set(LFT)"},
        {"right", UMAD_SM_ATTR_SWITCH_INFO, "port 0 refused Set(SwitchInfo)"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct rig *rig = rig_create(two_switches(), 1);
        size_t count;

        sim_pkeys(rig->sim, rig_port(rig, "c", 1), &count)[1] = 0x8001;
        sim_refuse_set(rig->sim, rig_node(rig, cases[i].node), cases[i].attribute, SIM_ANY_MODIFIER,
                       3);

        struct manager *manager = rig_start(rig, "a");
        rig_await_sweep(manager);
        assert_true(rig_has_problem(manager, cases[i].problem));
        assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_field(rig, "b", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_duplicate_guid_stays_in_init(void **state)
{
    /* Each twin is plugged in nearer to the SM than its original. */
    static const struct {
        const char *original;
        unsigned port;
    } cases[] = {{"d", 1}, {"right", 7}, {"right", 5}, {"right", 1}, {"left", 3}, {"a", 1}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric *fabric = two_switches();

        add_twin(fabric, "twin", node_named(fabric, cases[i].original));

        struct rig *rig = rig_create(fabric, 1);
        struct manager *manager = rig_bring_up(rig, "a");
        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

        sim_connect(rig->sim, rig_port(rig, "twin", cases[i].port), rig_port(rig, "left", 3));
        for (int restarts = 0; restarts < 2; restarts++) {
            rig_run(rig, 30 * CS_SECOND);
            assert_true(rig_has_problem(manager, "duplicate GUID: the node behind \"left\""));
            assert_int_equal(manager->report.census.active_links, 6);
            rig_kill(manager);
            manager = rig_start(rig, "a");
        }
        assert_int_equal(rig_field(rig, "twin", cases[i].port, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        rig_destroy(rig);
    }
}

static void an_hour_with_the_own_port_down_takes_two_lines(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    unsigned lines = rig_times_logged(manager, "\n");

    (void)state;
    sim_unlink(rig->sim, rig_port(rig, "a", 1));
    rig_run(rig, 3600 * CS_SECOND);
    assert_true(rig_report(manager)->port_is_down);
    assert_int_equal(manager->report.standing.state, IB_SM_DISCOVERING);
    assert_int_equal(rig_times_logged(manager, "\n"), lines + 1);
    sim_relink(rig->sim, rig_port(rig, "a", 1));
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(rig_times_logged(manager, "the local port is up again"), 1);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_trap_storm_makes_few_sweeps_and_few_lines(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    sim_trap_storm(rig->sim, rig_port(rig, "leaf001", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP, 20000,
                   CS_MS);
    sim_trap_storm(rig->sim, rig_port(rig, "leaf002", 1), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                   20000, CS_MS);
    rig_run(rig, 10 * CS_SECOND);
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 6));
    rig_run(rig, 3 * CS_SECOND);
    rig_assert_sound(rig);
    rig_run(rig, 10 * CS_SECOND);
    assert_true(counted(manager->env.counters, "trap.128") > 10000);
    assert_in_range(counted(manager->env.counters, "sweep.full"), 5, 40);
    assert_in_range(rig_times_logged(manager, "trap 129, link errors at \"leaf002\""), 1, 45);
    rig_destroy(rig);
}

static void disturb(struct rig *rig, struct cs_random *random)
{
    fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);
    fabric_node_id node = rig->fabric->ports[port].node;

    if (cs_random_below(random, 8) == 0 && node != rig_node(rig, "node00000"))
        sim_reboot(rig->sim, node);
    else if (!sim_unlink(rig->sim, port))
        sim_relink(rig->sim, port);
}

static void random_faults_on_random_fabrics_end_sound(void **state)
{
    static const char *const shapes[] = {"ft2:6", "ft3:4", "torus:3,4", "dragonfly:3,1,1",
                                         "random:10,4,1"};

    (void)state;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 5), seed);
        struct cs_random random = {seed};

        sim_options(rig->sim)->response_loss = (double)(seed % 3);
        rig_start(rig, "node00000");
        for (int fault = 0; fault < 20; fault++) {
            rig_run(rig, cs_random_below(&random, fault % 2 ? 3 * CS_SECOND : 3 * CS_MS));
            disturb(rig, &random);
        }
        sim_relink(rig->sim, rig_port(rig, "node00000", 1));
        sim_options(rig->sim)->response_loss = 0;
        rig_run(rig, 120 * CS_SECOND);
        /* Only the outcome is judged: a Set that crosses a fault on its way cannot be helped. */
        sim_forgive(rig->sim);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_link_is_healed_at_once_with_only_the_blocks_that_differ),
        cmocka_unit_test(a_returning_link_gets_no_route_until_it_is_active),
        cmocka_unit_test(the_light_sweep_catches_lost_traps),
        cmocka_unit_test(a_link_that_changes_at_any_stage_is_noticed),
        cmocka_unit_test(a_rebooted_switch_is_written_whole),
        cmocka_unit_test(a_silent_node_keeps_its_routes),
        cmocka_unit_test(a_silent_node_does_not_delay_healing),
        cmocka_unit_test(a_silent_switchs_old_table_never_closes_a_credit_loop),
        cmocka_unit_test(a_very_slow_node_comes_up),
        cmocka_unit_test(a_refused_set_is_named_and_holds_only_its_own_link),
        cmocka_unit_test(a_duplicate_guid_stays_in_init),
        cmocka_unit_test(an_hour_with_the_own_port_down_takes_two_lines),
        cmocka_unit_test(a_trap_storm_makes_few_sweeps_and_few_lines),
        cmocka_unit_test(random_faults_on_random_fabrics_end_sound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
