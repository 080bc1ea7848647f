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

    struct sm_rebalance done = rig_rebalance(manager, SM_REBALANCE);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rebalance_takes_short_steps_and_no_full_check),
        cmocka_unit_test(a_trap_storm_stops_neither_a_dry_run_nor_a_rebalance),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
