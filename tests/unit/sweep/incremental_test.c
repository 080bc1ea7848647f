/* Sweeps that ask only where something changed, and routes that go back to balance. */
#include "route/unicast.h"
#include "tests/support/rig.h"

static void cut_trunk(struct rig *rig)
{
    sim_unlink(rig->sim, rig_port(rig, "leaf005", 12));
}

static void lose_spine(struct rig *rig)
{
    rig_unplug(rig, rig_node(rig, "spine000"), true);
}

static void reboot_leaf(struct rig *rig)
{
    sim_reboot(rig->sim, rig_node(rig, "leaf003"));
}

static void plug_in_host(struct rig *rig)
{
    rig_unplug(rig, rig_node(rig, "node00017"), false);
}

static void plug_in_rack(struct rig *rig)
{
    rig_unplug(rig, rig_node(rig, "leaf009"), false);
}

static void change_host(struct rig *rig)
{
    sim_trap_storm(rig->sim, rig_port(rig, "node00040", 1), UMAD_SM_LOCAL_CHANGES_TRAP, 1, CS_MS);
}

static bool count_node_infos(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)from, (void)length;
    *(unsigned *)context += ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_GET &&
                            ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_NODE_INFO;
    return true;
}

static void no_single_event_needs_a_full_sweep(void **state)
{
    static void (*const events[])(struct rig *) = {cut_trunk,    lose_spine,   reboot_leaf,
                                                   plug_in_host, plug_in_rack, change_host};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(events); i++) {
        struct rig *rig = rig_create(generate("ft2:16", 1, 0), i);
        unsigned probes = 0;

        rig_set(rig, "Routing/RebalanceRate", "0");
        rig_unplug(rig, rig_node(rig, "node00017"), true);
        rig_unplug(rig, rig_node(rig, "leaf009"), true);

        struct manager *manager = rig_bring_up(rig, "node00000");
        uint64_t full_sweeps = counted(manager->env.counters, "sweep.full");

        /* Then only a request that runs into a cut is sent again. */
        sim_options(rig->sim)->vl15_depth = 64;
        sim_tap(rig->sim, count_node_infos, &probes);
        events[i](rig);
        rig_run(rig, 60 * CS_SECOND);
        rig_assert_sound(rig);
        assert_int_equal(counted(manager->env.counters, "sweep.full"), full_sweeps);
        assert_int_equal(counted(manager->env.counters, "sweep.resent"), 0);
        /* A full sweep probes every link from at least one end. */
        assert_in_range(probes, 0, manager->report.census.links);
        rig_destroy(rig);
    }
}

static void a_cut_costs_one_get_for_each_switch_and_little_more(void **state)
{
    struct rig *rig = rig_create(generate("ft3:12", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct cs_random random = {1};
    uint64_t gets = sim_counts(rig->sim)->gets;

    (void)state;
    rig_cut_any_trunk(rig, &random);
    rig_await_sweep(manager);
    assert_in_range(sim_counts(rig->sim)->gets - gets, 0,
                    rig_report(manager)->census.switches + 100);
    assert_int_equal(manager->report.last_sweep.total.retries, 0);
    assert_int_equal(counted(manager->env.counters, "route.healthy_moved"), 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_late_trap_makes_another_sweep_only_if_it_brings_news(void **state)
{
    (void)state;
    for (unsigned is_news = 0; is_news < 2; is_news++) {
        struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        uint64_t sweeps = rig_report(manager)->last_sweep.number;

        cut_trunk(rig);
        rig_await_stage(manager, "lft");
        if (is_news)
            rig_unplug(rig, rig_node(rig, "node00041"), true);
        sim_trap_storm(rig->sim, rig_port(rig, "spine003", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP, 1,
                       CS_MS);
        rig_run(rig, CS_SECOND / 2);
        assert_int_equal(rig_report(manager)->last_sweep.number, sweeps + 1 + is_news);
        assert_int_equal(manager->report.census.hosts, 128 - is_news);
        rig_destroy(rig);
    }
}

static void a_cut_whose_traps_are_lost_is_healed_with_the_next_one(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    sim_options(rig->sim)->traps_repeat = false;
    rig_lose_traps(rig);
    /* Nearly all directed routes ran over this one. */
    sim_unlink(rig->sim, rig_port(rig, "leaf000", 9));
    rig_run(rig, CS_MS);
    sim_tap(rig->sim, NULL, NULL);
    sim_unlink(rig->sim, rig_port(rig, "leaf000", 12));
    rig_await_sweep(manager);
    assert_int_equal(rig_report(manager)->last_sweep.total.retries, 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_cut_with_neither_trap_nor_flag_is_found_by_the_silence_behind_it(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    rig_lose_traps(rig);
    sim_unlink(rig->sim, rig_port(rig, "leaf000", 5));
    FABRIC_EACH_NODE(id, rig->fabric) {
        if (fabric_is_switch(fabric_node(rig->fabric, id)))
            ib_put(sim_switch_info(rig->sim, id), IB_SWITCH_PORT_STATE_CHANGE, 0);
    }
    rig_run(rig, 60 * CS_SECOND);
    rig_await_calm(manager);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* Takes half the uplinks of two leaves away, and gives them back. */
static void unbalance(struct manager *manager)
{
    struct rig *rig = manager->rig;

    for (int back = 0; back < 2; back++) {
        for (unsigned port = 9; port <= 12; port++) {
            (back ? sim_relink : sim_unlink)(rig->sim, rig_port(rig, "leaf005", port));
            (back ? sim_relink : sim_unlink)(rig->sim, rig_port(rig, "leaf006", port + 4));
        }
        do
            rig_await_sweep(manager);
        while (rig_report(manager)->census.active_links != fabric_census(rig->fabric).links);
    }
}

static uint64_t busiest_load(struct manager *manager)
{
    return route_measure(rig_report(manager)->fabric, (struct route_hints){0}, false).max_link_load;
}

static unsigned lids_routed_differently(const struct fabric *before, const struct fabric *after)
{
    unsigned count = 0;

    for (fabric_lid lid = 1; lid <= fabric_top_lid(after); lid++) {
        bool differs = false;

        FABRIC_EACH_NODE(id, after) {
            fabric_node_id same = fabric_find_node(before, fabric_node(after, id)->info.guid);

            differs |= fabric_lft_exit(fabric_node(after, id)->lft, lid) !=
                       fabric_lft_exit(fabric_node(before, same)->lft, lid);
        }
        count += differs;
    }
    return count;
}

static void routes_drift_back_at_the_configured_rate(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "8");

    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t balanced = busiest_load(manager);

    sim_options(rig->sim)->watch = true;
    unbalance(manager);
    assert_true(busiest_load(manager) > balanced);
    while (rig_report(manager)->drifting) {
        struct fabric *before = fabric_share(manager->report.fabric);

        rig_run(rig, CS_SECOND);
        assert_in_range(lids_routed_differently(before, rig_report(manager)->fabric), 0, 8);
        fabric_release(before);
    }
    assert_int_equal(busiest_load(manager), balanced);
    assert_int_equal(rig_times_logged(manager, "drifted back to balance"), 1);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void keep_port_state_change_set(struct rig *rig)
{
    sim_refuse_set(rig->sim, rig_node(rig, "leaf003"), UMAD_SM_ATTR_SWITCH_INFO, SIM_ANY_MODIFIER,
                   UINT32_MAX);
    sim_flap(rig->sim, rig_port(rig, "leaf003", 1), 1, CS_MS);
}

static void flap_without_traps(struct rig *rig)
{
    rig_lose_traps(rig);
    sim_flap(rig->sim, rig_port(rig, "leaf003", 1), 1000, 300 * CS_MS);
}

/* False alarms make the sweep after an alarm wait. */
static void flap_after_false_alarms(struct rig *rig)
{
    sim_trap_storm(rig->sim, rig_port(rig, "leaf001", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP, 400,
                   5 * CS_MS);
    rig_run(rig, 2 * CS_SECOND);
    flap_without_traps(rig);
}

static void balancing_neither_starves_nor_spins_if_it_always_finds_a_change(void **state)
{
    static void (*const troubles[])(struct rig *) = {keep_port_state_change_set, flap_without_traps,
                                                     flap_after_false_alarms};

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(troubles); i++) {
        struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

        rig_set(rig, "Routing/RebalanceRate", "8");
        rig_set(rig, "Links/FlapLimit", "0");

        struct manager *manager = rig_bring_up(rig, "node00000");
        unbalance(manager);
        troubles[i / 2](rig);
        if (i % 2)
            sm_request_rebalance(manager->sm, SM_REBALANCE);

        uint64_t sweeps = rig_report(manager)->last_sweep.number;
        rig_run(rig, 40 * CS_SECOND);
        assert_true(rig_times_logged(manager, i % 2 ? "rebalanced" : "drifted back to balance"));
        assert_in_range(rig_report(manager)->last_sweep.number - sweeps, 1, 200);
        rig_destroy(rig);
    }
}

static void a_rate_of_zero_lets_no_route_drift(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "0");
    unbalance(rig_bring_up(rig, "node00000"));

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    rig_destroy(rig);
}

static void a_drift_goes_on_under_the_next_master_and_only_then(void **state)
{
    (void)state;
    for (unsigned run = 0; run < 6; run++) {
        struct rig *rig =
            rig_create_in(run % 2 ? &opa_omni_path : &ib_infiniband, generate("ft2:16", 1, 0), run);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct manager *next = run < 2 ? NULL : rig_start(rig, "node00100");

        rig_run(rig, 2 * CS_SECOND);
        unbalance(manager);
        assert_true(rig_report(manager)->drifting);
        (run < 4 ? rig_kill : rig_stop)(manager);
        if (!next)
            next = rig_start(rig, "node00000");
        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(rig_times_logged(next, "drifted back to balance"), 1);
        assert_int_equal(rig_rebalance(next, SM_DRY_RUN).routes_moved, 0);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
        next = rig_restart(next, run < 2 ? "node00000" : "node00100");
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        assert_false(rig_report(next)->drifting);
        rig_destroy(rig);
    }
}

static void a_dry_run_tells_what_a_rebalance_then_does(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t balanced = busiest_load(manager);

    sim_options(rig->sim)->watch = true;
    unbalance(manager);
    rig_await_calm(manager);

    uint64_t sets = manager->sets;
    struct sm_rebalance planned = rig_rebalance(manager, SM_DRY_RUN);
    assert_int_equal(manager->sets, sets);
    assert_true(planned.before.max_link_load > balanced && planned.routes_moved > 0);
    assert_int_equal(planned.after.max_link_load, balanced);

    struct sm_rebalance done = rig_rebalance(manager, SM_REBALANCE);
    assert_int_equal(done.before.max_link_load, planned.before.max_link_load);
    assert_int_equal(done.after.max_link_load, balanced);
    assert_int_equal(done.routes_moved, planned.routes_moved);
    assert_int_equal(busiest_load(manager), balanced);
    assert_int_equal(rig_rebalance(manager, SM_REBALANCE).lids_moved, 0);
    assert_int_equal(counted(manager->env.counters, "route.healthy_moved"), 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_rebalance_that_cannot_be_done_is_refused(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *master = rig_bring_up(rig, "node00000");
    struct manager *standby = rig_start(rig, "node00009");

    (void)state;
    rig_run(rig, 5 * CS_SECOND);
    if (rig_report(master)->role.state != IB_SM_MASTER) {
        standby = master;
        master = rig->managers[1];
    }
    assert_contains(rig_rebalance(standby, SM_REBALANCE).refusal, "not master");
    sim_mute(rig->sim, rig_node(rig, "spine001"), true);
    assert_contains(rig_rebalance(master, SM_DRY_RUN).refusal, "cannot be written");
    rig_destroy(rig);
}

static void a_cut_at_any_stage_of_a_rebalance_is_healed_first(void **state)
{
    static const char *const stages[] = {"route", "balance", "verify", "lft"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(stages); i++) {
        struct rig *rig = rig_create(generate("ft2:16", 1, 0), i);

        rig_set(rig, "Routing/RebalanceRate", "0");

        struct manager *manager = rig_bring_up(rig, "node00000");
        unbalance(manager);
        rig_await_calm(manager);

        uint64_t request = sm_request_rebalance(manager->sm, SM_REBALANCE);
        rig_await_stage(manager, stages[i]);
        sim_unlink(rig->sim, rig_port(rig, "leaf000", 16));
        rig_run(rig, 100 * CS_MS);
        assert_int_equal(rig_times_logged(manager, "link lost: "), 9);
        rig_await_calm(manager);
        assert_int_equal(manager->report.rebalances[SM_REBALANCE].served, request);
        assert_null(manager->report.rebalances[SM_REBALANCE].refusal);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_trap_storm_does_not_stop_a_rebalance(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t balanced = busiest_load(manager);

    unbalance(manager);
    sim_trap_storm(rig->sim, rig_port(rig, "leaf001", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP, 1000000,
                   CS_MS / 10);

    cs_time asked_at = sim_now(rig->sim);
    assert_int_equal(rig_rebalance(manager, SM_REBALANCE).after.max_link_load, balanced);
    assert_true(sim_now(rig->sim) < asked_at + 10 * CS_SECOND);
    rig_destroy(rig);
}

static void a_dry_run_gives_way_to_a_cut_and_is_answered_afterwards(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    unbalance(manager);
    rig_await_calm(manager);
    sm_request_rebalance(manager->sm, SM_DRY_RUN);
    rig_await_stage(manager, "dry-run");
    /* Computing takes no virtual time, so the trap has to be there at once. */
    sim_unlink(rig->sim, rig_port(rig, "leaf000", 16));
    sim_run(rig->sim, sim_now(rig->sim) + CS_MS);
    rig_await_sweep(manager);
    rig_await_sweep(manager);
    assert_int_not_equal(rig_report(manager)->last_sweep.blocks_written, 0);
    assert_int_equal(manager->report.rebalances[SM_DRY_RUN].served, 0);
    rig_await_sweep(manager);
    assert_int_equal(rig_report(manager)->rebalances[SM_DRY_RUN].served, 1);
    assert_null(manager->report.rebalances[SM_DRY_RUN].refusal);
    rig_destroy(rig);
}

static void a_bring_up_that_starts_over_still_ends_balanced(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    uint64_t balanced = busiest_load(rig_bring_up(rig, "node00000"));

    (void)state;
    rig_destroy(rig);
    rig = rig_create(generate("ft2:16", 1, 0), 1);
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_start(rig, "node00000");
    rig_await_stage(manager, "activate");
    for (uint64_t sets = manager->sets; manager->sets < sets + 200;)
        rig_run(rig, 5);
    /* As when the port is opened again. */
    sm_set_port(manager->sm, fabric_port(rig->fabric, rig_port(rig, "node00000", 1))->guid);
    rig_await_calm(manager);
    assert_int_equal(busiest_load(manager), balanced);
    rig_destroy(rig);
}

static void routing_names_that_fit_nothing_are_reported(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/Roots", "SPINE000,node00003");
    rig_set(rig, "Routing/HostOrder", "node00002,nobody,node00001,nothing");

    struct manager *manager = rig_bring_up(rig, "node00000");
    assert_true(rig_has_finding(manager, FINDING_HINT_UNUSED,
                                "Roots has 1 name with no effect: \"node00003\" is no switch"));
    assert_true(
        rig_has_finding(manager, FINDING_HINT_UNUSED,
                        "HostOrder has 2 names with no effect: no node is called \"nobody\""));
    rig_destroy(rig);
}

static void a_requested_sweep_reads_the_tables_though_a_link_comes_up_under_it(void **state)
{
    (void)state;
    for (cs_time pause = 0; pause < 40 * CS_MS; pause += CS_MS) {
        struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);

        rig->config.rebalance_rate = 0;

        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_options(rig->sim)->delay = CS_MS;
        sim_slow(rig->sim, rig_node(rig, "spine000"), 5 * CS_MS);
        sim_unlink(rig->sim, rig_port(rig, "leaf001", 4));
        rig_run(rig, 10 * CS_SECOND);
        sim_lft(rig->sim, rig_node(rig, "leaf003"))[rig_field(rig, "node00000", 1, IB_PORT_LID)] =
            FABRIC_NO_EXIT;
        sm_request_sweep(manager->sm);
        rig_await_stage(manager, "discover");
        rig_run(rig, pause);
        sim_relink(rig->sim, rig_port(rig, "leaf001", 4));
        rig_run(rig, 30 * CS_SECOND);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void each_switch_is_logged_however_many_links_were(void **state)
{
    static const char *const leaves[] = {"leaf003", "leaf004"};
    struct rig *rig = rig_create(generate("ft2:24", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    for (size_t step = 0; step < 2 * CS_COUNT(leaves); step++) {
        rig_unplug(rig, rig_node(rig, leaves[step % 2]), step < CS_COUNT(leaves));
        rig_await_sweep(manager);
    }
    rig_await_calm(manager);
    assert_int_equal(rig_times_logged(manager, "switch lost"), 2);
    assert_int_equal(rig_times_logged(manager, "switch found"), 2);
    rig_destroy(rig);
}

struct quiet {
    const struct fabric *fabric;
    fabric_node_id node;
};

static bool lose_traps_of_one(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    const struct quiet *quiet = context;

    (void)length;
    return ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_TRAP ||
           fabric_port(quiet->fabric, from)->node != quiet->node;
}

static void a_link_comes_up_of_which_only_one_end_tells(void **state)
{
    static const char *const ends[] = {"leaf001", "spine001"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct quiet quiet = {rig->fabric, rig_node(rig, ends[i])};
        uint8_t *info = sim_switch_info(rig->sim, quiet.node);

        sim_options(rig->sim)->delay = CS_MS;
        sim_unlink(rig->sim, rig_port(rig, "leaf001", 4));
        rig_await_calm(manager);
        sim_tap(rig->sim, lose_traps_of_one, &quiet);
        sim_relink(rig->sim, rig_port(rig, "leaf001", 4));
        while (!ib_get(info, IB_SWITCH_PORT_STATE_CHANGE))
            rig_run(rig, CS_MS / 4);
        ib_put(info, IB_SWITCH_PORT_STATE_CHANGE, 0);
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(rig_field(rig, "leaf001", 4, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_requested_sweep_reads_the_tables_though_a_link_comes_up_under_it),
        cmocka_unit_test(each_switch_is_logged_however_many_links_were),
        cmocka_unit_test(a_link_comes_up_of_which_only_one_end_tells),
        cmocka_unit_test(no_single_event_needs_a_full_sweep),
        cmocka_unit_test(a_cut_costs_one_get_for_each_switch_and_little_more),
        cmocka_unit_test(a_late_trap_makes_another_sweep_only_if_it_brings_news),
        cmocka_unit_test(a_cut_whose_traps_are_lost_is_healed_with_the_next_one),
        cmocka_unit_test(a_cut_with_neither_trap_nor_flag_is_found_by_the_silence_behind_it),
        cmocka_unit_test(routes_drift_back_at_the_configured_rate),
        cmocka_unit_test(balancing_neither_starves_nor_spins_if_it_always_finds_a_change),
        cmocka_unit_test(a_rate_of_zero_lets_no_route_drift),
        cmocka_unit_test(a_drift_goes_on_under_the_next_master_and_only_then),
        cmocka_unit_test(a_dry_run_tells_what_a_rebalance_then_does),
        cmocka_unit_test(a_rebalance_that_cannot_be_done_is_refused),
        cmocka_unit_test(a_cut_at_any_stage_of_a_rebalance_is_healed_first),
        cmocka_unit_test(a_trap_storm_does_not_stop_a_rebalance),
        cmocka_unit_test(a_dry_run_gives_way_to_a_cut_and_is_answered_afterwards),
        cmocka_unit_test(a_bring_up_that_starts_over_still_ends_balanced),
        cmocka_unit_test(routing_names_that_fit_nothing_are_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
