/* LIDs and P_Keys: what is kept, and what is given out. */
#include "tests/support/rig.h"

enum {
    FULL_DEFAULT = 0xffff,
    TENANT = 0x8123,
};

static uint64_t lid_of(struct rig *rig, const char *host)
{
    return rig_field(rig, host, 1, IB_PORT_LID);
}

static uint16_t *pkeys_of(struct rig *rig, const char *host)
{
    size_t count;

    return sim_pkeys(rig->sim, rig_port(rig, host, 1), &count);
}

static void valid_lids_are_kept_and_clashes_resolved(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_plant(rig, "a", 1, IB_PORT_LID, 300);
    rig_plant(rig, "b", 1, IB_PORT_LID, 77);
    rig_plant(rig, "c", 1, IB_PORT_LID, 77);
    rig_plant(rig, "d", 1, IB_PORT_LID, 0xc001);
    rig_bring_up(rig, "a");
    assert_int_equal(lid_of(rig, "a"), 300);
    assert_true((lid_of(rig, "b") == 77) != (lid_of(rig, "c") == 77));
    assert_in_range(lid_of(rig, "d"), 1, 10);
    rig_destroy(rig);
}

static void a_live_port_wins_a_clash_with_a_newcomer(void **state)
{
    static const char *const pairs[][2] = {{"b", "d"}, {"d", "b"}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(pairs); i++) {
        struct rig *rig = rig_create(two_switches(), 1);

        rig_kill(rig_bring_up(rig, "a"));

        uint64_t lid = lid_of(rig, pairs[i][0]);
        sim_reboot(rig->sim, rig_node(rig, pairs[i][1]));
        rig_run(rig, 60 * CS_SECOND);
        rig_plant(rig, pairs[i][1], 1, IB_PORT_LID, lid);
        rig_bring_up(rig, "a");
        assert_int_equal(lid_of(rig, pairs[i][0]), lid);
        assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
        rig_destroy(rig);
    }
}

static void a_host_gets_its_lid_back_after_another_has_joined(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    add_host(fabric, "new", 1);

    struct rig *rig = rig_create(fabric, 1);
    struct manager *manager = rig_bring_up(rig, "a");
    uint64_t lid = lid_of(rig, "b");

    sim_unlink(rig->sim, rig_port(rig, "b", 1));
    rig_plant(rig, "b", 1, IB_PORT_LID, 0);
    rig_plant(rig, "new", 1, IB_PORT_LID, lid);
    sim_connect(rig->sim, rig_port(rig, "new", 1), rig_port(rig, "right", 3));
    rig_run(rig, 10 * CS_SECOND);
    sim_relink(rig->sim, rig_port(rig, "b", 1));
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(lid_of(rig, "b"), lid);
    assert_int_equal(rig_report(manager)->census.hosts, 5);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void the_lmc_can_change_in_both_directions(void **state)
{
    static const char *const lmcs[] = {"0", "3", "1", "7", "0"};
    struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(lmcs); i++) {
        rig_set(rig, "Subnet/Lmc", lmcs[i]);
        sim_forgive(rig->sim);
        rig_kill(rig_bring_up(rig, "node00000"));
        assert_int_equal(rig_field(rig, "node00005", 1, IB_PORT_LMC), rig->config.lmc);
    }
    rig_destroy(rig);
}

static void when_lids_run_out_the_rest_still_works(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    fabric_edit_node(fabric, node_named(fabric, "right"))->switch_info.lft_capacity = 256;

    struct rig *rig = rig_create(fabric, 1);
    rig_set(rig, "Subnet/Lmc", "6");

    struct manager *manager = rig_start(rig, "a");
    rig_await_sweep(manager);
    assert_true(rig_has_finding(manager, FINDING_NO_LID_LEFT, "\"d\""));
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_INIT);
    rig_destroy(rig);
}

static void a_switch_that_is_too_small_is_kept_out(void **state)
{
    struct fabric *fabric = two_switches();
    fabric_node_id small = add_switch(fabric, "small", 4);

    (void)state;
    fabric_edit_node(fabric, small)->switch_info.lft_capacity = 64;

    struct rig *rig = rig_create(fabric, 1);
    rig_plant(rig, "d", 1, IB_PORT_LID, 500);

    struct manager *manager = rig_bring_up(rig, "a");
    sim_connect(rig->sim, rig_port(rig, "small", 1), rig_port(rig, "left", 3));
    rig_run(rig, 10 * CS_SECOND);
    assert_true(rig_has_finding(manager, FINDING_LFT_TOO_SMALL, "64 LIDs, but LID 500"));
    assert_int_equal(rig_field(rig, "left", 3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(lid_of(rig, "d"), 500);
    rig_destroy(rig);
}

static void unknown_pkeys_are_overwritten_on_new_ports(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    pkeys_of(rig, "c")[0] = TENANT;
    pkeys_of(rig, "c")[40] = TENANT + 1;
    rig_plant(rig, "right", 1, IB_PORT_ENFORCE_IN, 1);
    rig_bring_up(rig, "a");
    assert_int_equal(pkeys_of(rig, "c")[0], FULL_DEFAULT);
    assert_int_equal(pkeys_of(rig, "c")[40], 0);
    assert_int_equal(rig_field(rig, "right", 1, IB_PORT_ENFORCE_IN), 0);
    rig_destroy(rig);
}

static void live_tenants_are_not_merged(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_kill(rig_bring_up(rig, "a"));
    pkeys_of(rig, "a")[0] = FABRIC_PKEY_DEFAULT;
    pkeys_of(rig, "b")[0] = FABRIC_PKEY_DEFAULT;
    pkeys_of(rig, "b")[5] = TENANT;
    pkeys_of(rig, "c")[0] = TENANT;

    struct manager *manager = rig_start(rig, "a");
    rig_await_calm(manager);
    assert_int_equal(pkeys_of(rig, "a")[0], FULL_DEFAULT);
    assert_int_equal(pkeys_of(rig, "b")[0], FABRIC_PKEY_DEFAULT);
    assert_int_equal(pkeys_of(rig, "b")[5], TENANT);
    assert_int_equal(pkeys_of(rig, "c")[0], TENANT);
    assert_int_equal(pkeys_of(rig, "c")[1], FABRIC_PKEY_DEFAULT);
    assert_true(rig_has_finding(manager, FINDING_UNKNOWN_PARTITIONS_KEPT, NULL));
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_lids_are_kept_and_clashes_resolved),
        cmocka_unit_test(a_live_port_wins_a_clash_with_a_newcomer),
        cmocka_unit_test(a_host_gets_its_lid_back_after_another_has_joined),
        cmocka_unit_test(the_lmc_can_change_in_both_directions),
        cmocka_unit_test(when_lids_run_out_the_rest_still_works),
        cmocka_unit_test(a_switch_that_is_too_small_is_kept_out),
        cmocka_unit_test(unknown_pkeys_are_overwritten_on_new_ports),
        cmocka_unit_test(live_tenants_are_not_merged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
