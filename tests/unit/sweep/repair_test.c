/* The SM keeps its router between sweeps, whatever came before. */
#include "tests/support/rig.h"

static uint64_t routings(struct manager *manager, const char *name)
{
    return counted(manager->env.counters, name);
}

static void assert_heals_incrementally(struct manager *manager, const char *node, unsigned port)
{
    uint64_t full = routings(manager, "route.full");
    uint64_t incremental = routings(manager, "route.incremental");

    if (port)
        sim_unlink(manager->rig->sim, rig_port(manager->rig, node, port));
    else
        rig_unplug(manager->rig, rig_node(manager->rig, node), true);
    rig_await_sweep(manager);
    rig_await_calm(manager);
    rig_assert_sound(manager->rig);
    assert_int_equal(routings(manager, "route.full"), full);
    assert_true(routings(manager, "route.incremental") > incremental);
    assert_int_equal(routings(manager, "route.healthy_moved"), 0);
}

static void the_first_fault_after_any_other_work_needs_no_full_routing(void **state)
{
    const struct ib_family *families[] = {&ib_infiniband, &opa_omni_path};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(families); i++) {
        struct rig *rig = rig_create_in(families[i], generate("ft3:8", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");

        assert_heals_incrementally(manager, "leaf01-01", 6);
        rig_unplug(rig, rig_node(rig, "leaf01-01"), false);
        rig_await_sweep(manager);
        rig_await_calm(manager);
        rig_rebalance(manager, SM_REBALANCE);
        assert_heals_incrementally(manager, "spine02-01", 7);
        manager = rig_restart(manager, "node00000");
        assert_heals_incrementally(manager, "leaf03-02", 8);
        assert_heals_incrementally(manager, "spine04-03", 0);
        assert_heals_incrementally(manager, "leaf05-00", 0);
        rig_destroy(rig);
    }
}

static void a_host_that_reboots_starts_no_drift_but_a_new_one_does(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_unplug(rig, rig_node(rig, "node00017"), true);

    struct manager *manager = rig_bring_up(rig, "node00000");
    assert_heals_incrementally(manager, "node00009", 0);
    rig_unplug(rig, rig_node(rig, "node00009"), false);
    rig_await_sweep(manager);
    assert_false(rig_report(manager)->drifting);
    rig_await_calm(manager);
    rig_assert_sound(rig);

    rig_unplug(rig, rig_node(rig, "node00017"), false);
    rig_await_sweep(manager);
    assert_true(rig_report(manager)->drifting);
    rig_destroy(rig);
}

static void a_named_host_is_reported_until_it_arrives(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/HostOrder", "node00017,node00009");
    rig_unplug(rig, rig_node(rig, "node00017"), true);

    struct manager *manager = rig_bring_up(rig, "node00000");
    assert_heals_incrementally(manager, "leaf005", 6);
    assert_true(rig_has_finding(manager, FINDING_HINT_UNUSED, "node00017"));
    rig_unplug(rig, rig_node(rig, "node00017"), false);
    rig_await_sweep(manager);
    assert_false(rig_has_finding(manager, FINDING_HINT_UNUSED, NULL));

    rig_set(rig, "Routing/HostOrder", "nobody");
    rig_reload(manager, NULL);
    rig_await_sweep(manager);
    assert_true(rig_has_finding(manager, FINDING_HINT_UNUSED, "nobody"));
    rig_destroy(rig);
}

/* One end of a cable that is cut in mid-walk may still have been Active when it was asked. */
static void a_burst_of_cuts_needs_no_full_routing(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct rig *rig = rig_create(generate("ft3:12", 1, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct cs_random random = {seed};
        uint64_t full = routings(manager, "route.full");

        rig_cut_any_trunk(rig, &random);
        rig_cut_any_trunk(rig, &random);
        rig_await_stage(manager, "discover");
        for (unsigned cut = 0; cut < 12; cut++) {
            rig_run(rig, cs_random_below(&random, CS_MS / 25));
            rig_cut_any_trunk(rig, &random);
        }
        rig_await_calm(manager);
        rig_assert_sound(rig);
        assert_int_equal(routings(manager, "route.full"), full);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_of_cuts_needs_no_full_routing),
        cmocka_unit_test(the_first_fault_after_any_other_work_needs_no_full_routing),
        cmocka_unit_test(a_host_that_reboots_starts_no_drift_but_a_new_one_does),
        cmocka_unit_test(a_named_host_is_reported_until_it_arrives),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
