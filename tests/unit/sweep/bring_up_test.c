/* Whole sweeps from cold, on one thread, in virtual time. */
#include "ib/codes.h"
#include "tests/support/rig.h"

static void every_shape_comes_up_in_one_sweep(void **state)
{
    static const char *const shapes[] = {"ft2:8",      "ft3:4",           "torus:4,3,3",
                                         "hyperx:3,4", "dragonfly:3,2,2", "random:16,4,2"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct rig *rig = rig_create(generate(shapes[i], i, 0), i);
        struct manager *manager = rig_start(rig, "node00000");

        rig_await_sweep(manager);
        assert_true(rig_report(manager)->last_sweep.completed);
        assert_int_equal(manager->report.problems.listed, 0);
        assert_int_equal(manager->report.census.links, fabric_census(rig->fabric).links);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void stages_account_for_every_smp(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_start(rig, "node00000");
    struct sm_cost sum = {0};

    (void)state;
    sim_options(rig->sim)->request_loss = 3;
    rig_await_sweep(manager);

    const struct sm_sweep_record *record = &rig_report(manager)->last_sweep;
    for (size_t i = 0; i < record->stage_count; i++) {
        sum.time += record->stages[i].cost.time;
        sum.smps += record->stages[i].cost.smps;
        sum.retries += record->stages[i].cost.retries;
    }
    assert_string_equal(record->stages[0].name, "discover");
    assert_int_equal(sum.smps, sim_counts(rig->sim)->gets + sim_counts(rig->sim)->sets);
    assert_int_equal(sum.time, sim_now(rig->sim));
    assert_in_range(sum.retries, 1, sum.smps / 4);
    rig_destroy(rig);
}

static cs_time lossy_bring_up(uint64_t seed)
{
    struct rig *rig = rig_create(generate("ft2:6", 1, 0), seed);
    struct sim_options *options = sim_options(rig->sim);

    options->request_loss = options->response_loss = 10;
    options->busy = options->reorder = 5;
    options->delay = CS_MS;
    options->deviation = CS_MS / 2;
    rig_await_calm(rig_start(rig, "node00000"));

    cs_time last_set = sim_counts(rig->sim)->last_set;
    options->request_loss = options->response_loss = 0;
    rig_assert_sound(rig);
    rig_destroy(rig);
    return last_set;
}

static void loss_delay_and_busy_nodes_only_slow_it_down(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++)
        lossy_bring_up(seed);
}

static void a_run_replays_from_its_seed(void **state)
{
    (void)state;
    assert_int_equal(lossy_bring_up(7), lossy_bring_up(7));
    assert_int_not_equal(lossy_bring_up(7), lossy_bring_up(8));
}

static void an_idle_fabric_is_never_written(void **state)
{
    struct rig *rig = rig_create(generate("ft3:4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t sets = manager->sets;
    uint64_t full_sweeps = counted(manager->env.counters, "sweep.full");

    (void)state;
    rig_run(rig, 3600 * CS_SECOND);
    assert_in_range(counted(manager->env.counters, "sweep.light"), 350, 360);
    assert_int_equal(counted(manager->env.counters, "sweep.full"), full_sweeps);
    sm_request_sweep(manager->sm);
    rig_await_sweep(manager);
    assert_int_equal(manager->sets, sets);
    rig_destroy(rig);
}

static void a_restart_only_has_the_hosts_reregister(void **state)
{
    struct rig *rig = rig_create(generate("torus:4,4", 1, 0), 1);

    (void)state;
    rig_kill(rig_bring_up(rig, "node00000"));
    assert_int_equal(sim_counts(rig->sim)->reregistrations, 0);
    assert_int_equal(rig_bring_up(rig, "node00000")->sets, fabric_census(rig->fabric).hosts);
    assert_int_equal(sim_counts(rig->sim)->reregistrations, fabric_census(rig->fabric).hosts);
    rig_destroy(rig);
}

static void settings_reach_the_ports(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_set(rig, "Subnet/Prefix", "fec0:0:0:7::");
    rig_set(rig, "Subnet/Lmc", "2");
    rig_set(rig, "Subnet/SubnetTimeout", "268ms");
    rig_set(rig, "Links/MaxMtu", "1024");
    rig_set(rig, "Links/MaxVLs", "2");
    rig_set(rig, "Links/HoqLife", "134ms");
    rig_set(rig, "Links/HostHoqLife", "67ms");
    rig_set(rig, "Links/SwitchLifetime", "infinite");
    rig_set(rig, "Links/VLStallCount", "3");
    rig_bring_up(rig, "a");
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_PREFIX), 0xfec0000000000007);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_LMC), 2);
    assert_int_equal(rig_field(rig, "right", 0, IB_PORT_LMC), 0);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_SUBNET_TIMEOUT), 16);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_NEIGHBOR_MTU), 3);
    assert_int_equal(rig_field(rig, "right", 7, IB_PORT_OPERATIONAL_VLS), 2);
    assert_int_equal(rig_field(rig, "right", 7, IB_PORT_HOQ_LIFE), 15);
    assert_int_equal(rig_field(rig, "right", 1, IB_PORT_HOQ_LIFE), 14);
    assert_int_equal(rig_field(rig, "right", 1, IB_PORT_VL_STALL_COUNT), 3);
    assert_int_equal(ib_get(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_LIFETIME),
                     20);
    rig_destroy(rig);
}

static void a_link_takes_what_both_ends_can_do(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_plant(rig, "c", 1, IB_PORT_MTU_CAP, ib_mtu_code(2048));
    rig_plant(rig, "right", 1, IB_PORT_VL_CAP, ib_vl_code(2));
    rig_bring_up(rig, "a");
    assert_int_equal(rig_field(rig, "right", 1, IB_PORT_NEIGHBOR_MTU), ib_mtu_code(2048));
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_OPERATIONAL_VLS), ib_vl_code(2));
    assert_int_equal(rig_field(rig, "d", 1, IB_PORT_NEIGHBOR_MTU), ib_mtu_code(4096));
    rig_destroy(rig);
}

static void a_new_mtu_waits_for_the_link_to_train(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_kill(rig_bring_up(rig, "a"));
    rig_set(rig, "Links/MaxMtu", "2048");

    struct manager *manager = rig_bring_up(rig, "a");
    assert_int_equal(sim_counts(rig->sim)->link_resets, 0);
    assert_true(rig_has_finding(manager, FINDING_LINK_SETTINGS_DEFERRED, " 6 "));
    sim_flap(rig->sim, rig_port(rig, "c", 1), 1, CS_SECOND);
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_NEIGHBOR_MTU), ib_mtu_code(2048));
    assert_true(rig_has_finding(manager, FINDING_LINK_SETTINGS_DEFERRED, " 5 "));
    rig_destroy(rig);
}

static void a_live_link_whose_ends_disagree_is_bounced_once(void **state)
{
    (void)state;
    for (int loses_reply = 0; loses_reply < 2; loses_reply++) {
        struct rig *rig = rig_create(two_switches(), 1);

        sim_options(rig->sim)->reset_loses_reply = loses_reply;
        rig_kill(rig_bring_up(rig, "a"));
        rig_plant(rig, "c", 1, IB_PORT_NEIGHBOR_MTU, ib_mtu_code(512));
        rig_plant(rig, "a", 1, IB_PORT_OPERATIONAL_VLS, ib_vl_code(1));
        rig_start(rig, "a");
        rig_run(rig, 120 * CS_SECOND);
        assert_int_equal(sim_counts(rig->sim)->link_resets, 2);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void hosts_back_to_back(void **state)
{
    struct fabric *fabric = fabric_create();

    (void)state;
    add_host(fabric, "a", 1);
    add_host(fabric, "b", 2);
    cable(fabric, "a", 1, "b", 2);

    struct rig *rig = rig_create(fabric, 1);
    rig_set(rig, "Subnet/Prefix", "0xfec0000000000001");
    rig_bring_up(rig, "a");
    assert_int_equal(rig_field(rig, "b", 2, IB_PORT_PREFIX), 0xfec0000000000001);

    /* No switch is there to send a trap. */
    sim_reboot(rig->sim, rig_node(rig, "b"));
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_field(rig, "b", 2, IB_PORT_STATE), FABRIC_ACTIVE);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void an_sm_on_a_switch(void **state)
{
    (void)state;
    for (int enhanced = 0; enhanced < 2; enhanced++) {
        struct fabric *fabric = two_switches();

        fabric_edit_node(fabric, node_named(fabric, "left"))->switch_info.enhanced_port0 = enhanced;

        struct rig *rig = rig_create(fabric, 1);
        rig_bring_up(rig, "left");
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_SM_LID),
                         rig_field(rig, "left", 0, IB_PORT_LID));
        sim_flap(rig->sim, rig_port(rig, "left", 1), 1, CS_SECOND);
        rig_run(rig, 5 * CS_SECOND);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void adapters_with_several_ports_and_loopback_cables(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    add_host(fabric, "own", 2);
    add_host(fabric, "other", 4);
    cable(fabric, "own", 1, "left", 3);
    cable(fabric, "own", 2, "right", 3);
    cable(fabric, "other", 2, "right", 4);
    cable(fabric, "other", 4, "left", 4);
    cable(fabric, "right", 5, "right", 6);

    struct rig *rig = rig_create(fabric, 1);
    struct manager *manager = rig_bring_up(rig, "own");
    assert_int_equal(rig_report(manager)->census.hosts, 8);
    assert_int_equal(rig_field(rig, "own", 2, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(rig_field(rig, "right", 6, IB_PORT_STATE), FABRIC_ACTIVE);

    const uint8_t *lft = sim_lft(rig->sim, rig_node(rig, "right"));
    for (fabric_lid lid = 1; lid <= fabric_top_lid(manager->report.fabric); lid++)
        assert_true(lft[lid] != 5 && lft[lid] != 6);
    rig_destroy(rig);
}

static void what_is_too_far_away_is_reported(void **state)
{
    struct fabric *fabric = fabric_create();
    fabric_node_id last = add_host(fabric, "a", 1);

    (void)state;
    for (unsigned i = 0; i < FABRIC_MAX_HOPS + 2; i++) {
        fabric_node_id next = add_switch(fabric, "chain", 2);

        fabric_link(fabric, fabric_port_at(fabric, last, 1), fabric_port_at(fabric, next, 2));
        last = next;
    }

    struct rig *rig = rig_create(fabric, 1);
    struct manager *manager = rig_start(rig, "a");
    rig_await_sweep(manager);
    assert_true(rig_has_finding(manager, FINDING_TOO_MANY_HOPS, " 63 "));
    assert_int_equal(manager->report.census.switches, FABRIC_MAX_HOPS);
    assert_int_equal(manager->report.census.active_links, FABRIC_MAX_HOPS);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_comes_up_in_one_sweep),
        cmocka_unit_test(stages_account_for_every_smp),
        cmocka_unit_test(loss_delay_and_busy_nodes_only_slow_it_down),
        cmocka_unit_test(a_run_replays_from_its_seed),
        cmocka_unit_test(an_idle_fabric_is_never_written),
        cmocka_unit_test(a_restart_only_has_the_hosts_reregister),
        cmocka_unit_test(settings_reach_the_ports),
        cmocka_unit_test(a_link_takes_what_both_ends_can_do),
        cmocka_unit_test(a_new_mtu_waits_for_the_link_to_train),
        cmocka_unit_test(a_live_link_whose_ends_disagree_is_bounced_once),
        cmocka_unit_test(hosts_back_to_back),
        cmocka_unit_test(an_sm_on_a_switch),
        cmocka_unit_test(adapters_with_several_ports_and_loopback_cables),
        cmocka_unit_test(what_is_too_far_away_is_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
