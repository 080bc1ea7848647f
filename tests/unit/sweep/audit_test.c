/* The full check that an idle master repeats. */
#include "tests/support/rig.h"

static uint64_t count_of(struct manager *manager, const char *name)
{
    return counted(manager->env.counters, name);
}

static void each_change_is_checked_incrementally_and_then_audited_once(void **state)
{
    struct rig *rig = rig_create(generate("ft3:4", 1, 0), 1);
    struct cs_random random = {1};

    (void)state;
    /* A drift would be one more change. */
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    rig_run(rig, 5 * CS_SECOND);

    uint64_t full = count_of(manager, "check.full");
    uint64_t audits = count_of(manager, "check.audits");
    for (unsigned cuts = 1; cuts <= 2; cuts++) {
        rig_cut_any_trunk(rig, &random);
        rig_await_sweep(manager);
        assert_int_equal(count_of(manager, "check.audits"), audits + cuts - 1);
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(count_of(manager, "check.audits"), audits + cuts);
    }
    assert_int_equal(count_of(manager, "check.full"), full);
    assert_true(count_of(manager, "check.incremental") >= 2);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* Changing a shared table in place is a bug that the incremental check cannot see. */
static void a_difference_is_a_fault_until_an_audit_agrees_again(void **state)
{
    struct rig *rig = rig_create(generate("ft3:4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct cs_random random = {1};

    (void)state;
    rig_cut_any_trunk(rig, &random);
    rig_await_sweep(manager);

    const struct fabric *model = rig_report(manager)->fabric;
    fabric_lid lid = fabric_lid_of(model, model->local_port);
    uint64_t full = count_of(manager, "check.full");
    fabric_node(model, node_named(model, "leaf02-00"))->lft->exits[lid] = FABRIC_NO_EXIT;
    while (!count_of(manager, "check.differences"))
        rig_await_sweep(manager);
    assert_true(rig_has_finding(manager, FINDING_CHECK_DIFFERS, NULL));
    assert_int_equal(count_of(manager, "check.differences"), 1);
    assert_int_equal(rig_times_logged(manager, "failed its check"), 0);

    rig_await_calm(manager);
    assert_false(rig_has_finding(manager, FINDING_CHECK_DIFFERS, NULL));
    assert_int_equal(count_of(manager, "check.full"), full + 1);
    model = rig_report(manager)->fabric;
    assert_int_not_equal(fabric_node(model, node_named(model, "leaf02-00"))->lft->exits[lid],
                         FABRIC_NO_EXIT);
    rig_assert_sound(rig);
    /* The rig fails every other test that has one. */
    *cs_counters_get(manager->env.counters, "check.differences") = 0;
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_change_is_checked_incrementally_and_then_audited_once),
        cmocka_unit_test(a_difference_is_a_fault_until_an_audit_agrees_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
