/* Balancing on a fabric so large that its search runs on beside the sweeps, and its goal takes
 * several steps. */
#include "tests/support/rig.h"

static struct manager *unbalanced(struct rig *rig)
{
    static const char *const leaves[] = {"leaf00-01", "leaf03-02", "leaf07-05",
                                         "leaf08-00", "leaf10-06", "leaf12-03"};

    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    for (int back = 0; back < 2; back++) {
        for (unsigned i = 0; i < CS_COUNT(leaves); i++)
            (back ? sim_relink : sim_unlink)(rig->sim, rig_port(rig, leaves[i], 9 + i));
        rig_run(rig, CS_SECOND);
        rig_await_calm(manager);
    }
    return manager;
}

static void a_rebalance_takes_short_steps_and_no_full_check(void **state)
{
    struct rig *rig = rig_create(generate("ft3:14", 1, 0), 1);
    struct manager *manager = unbalanced(rig);
    uint64_t full_checks = counted(manager->env.counters, "check.full");

    (void)state;

    struct sm_rebalance planned = rig_rebalance(manager, SM_DRY_RUN);
    struct sm_rebalance done = rig_rebalance(manager, SM_REBALANCE);
    assert_int_equal(done.lids_moved, planned.lids_moved);
    assert_int_equal(done.routes_moved, planned.routes_moved);
    /* Few blocks are written twice. */
    assert_in_range(done.blocks_written, planned.blocks_written, planned.blocks_written * 11 / 10);
    assert_true(done.before.max_link_load > done.after.load_bound);
    assert_int_equal(done.after.max_link_load, done.after.load_bound);
    assert_in_range(done.steps, 2, 5);
    assert_int_equal(counted(manager->env.counters, "check.full"), full_checks);
    assert_int_equal(rig_routes_paused(rig), 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_trap_storm_stops_neither_a_dry_run_nor_a_rebalance(void **state)
{
    struct rig *rig = rig_create(generate("ft3:14", 1, 0), 1);
    struct manager *manager = unbalanced(rig);

    (void)state;
    sim_trap_storm(rig->sim, rig_port(rig, "leaf01-01", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP,
                   10000000, CS_MS / 2);
    for (int kind = SM_DRY_RUN; kind >= SM_REBALANCE; kind--) {
        struct sm_rebalance outcome = rig_rebalance(manager, (enum sm_rebalance_kind)kind);

        assert_null(outcome.refusal);
        assert_true(outcome.routes_moved > 0);
        assert_int_equal(outcome.after.max_link_load, outcome.after.load_bound);
    }
    rig_destroy(rig);
}

static void a_step_of_the_drift_notices_any_cut_whose_traps_were_lost(void **state)
{
    static const char *const shapes[] = {"ft3:6", "torus:3,5"};

    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % 2], seed, 0), seed);
        struct cs_random random = {seed};

        rig_set(rig, "Routing/RebalanceRate", "1");

        struct manager *manager = rig_bring_up(rig, "node00000");
        fabric_port_id returning = rig_cut_any_trunk(rig, &random);
        rig_run(rig, CS_SECOND / 2);
        sim_relink(rig->sim, returning);
        rig_run(rig, CS_SECOND / 2);
        assert_true(rig_report(manager)->drifting);

        uint32_t links = rig_report(manager)->census.links;
        uint64_t light_sweeps = counted(manager->env.counters, "sweep.light");
        rig_lose_traps(rig);
        rig_cut_any_trunk(rig, &random);
        while (rig_report(manager)->census.links == links) {
            assert_int_equal(counted(manager->env.counters, "sweep.light"), light_sweeps);
            rig_run(rig, CS_SECOND / 10);
        }
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rebalance_takes_short_steps_and_no_full_check),
        cmocka_unit_test(a_trap_storm_stops_neither_a_dry_run_nor_a_rebalance),
        cmocka_unit_test(a_step_of_the_drift_notices_any_cut_whose_traps_were_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
