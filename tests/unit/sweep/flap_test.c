/* Flapping links, storms of traps and impostors, in virtual time. */
#include "sim/opa/opa.h"
#include "tests/support/orders.h"

#define FLAP_PERIOD (3 * CS_SECOND)

static struct manager *bring_up(void **state, struct fabric *fabric)
{
    struct rig *rig = rig_create_in(*state, fabric, 1);

    rig_set(rig, "Links/FlapLimit", "4");
    rig_set(rig, "Links/FlapWindow", "60s");
    sim_options(rig->sim)->train_time = sim_options(rig->sim)->reset_time = 100 * CS_MS;
    sim_options(rig->sim)->watch = true;
    return rig_bring_up(rig, "a");
}

static void finish(struct manager *manager)
{
    rig_await_calm(manager);
    rig_assert_sound(manager->rig);
    rig_destroy(manager->rig);
}

static void flap(struct rig *rig, const char *node, unsigned number, unsigned count)
{
    assert_true(sim_flap(rig->sim, rig_port(rig, node, number), count, FLAP_PERIOD));
    rig_run(rig, count * FLAP_PERIOD);
}

static void a_flapping_link_moves_no_more_routes_and_comes_back_by_itself(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    flap(rig, "left", 7, 3);
    assert_false(rig_is_concerned(manager, "left", 7, FABRIC_FLAPPING));
    flap(rig, "left", 7, 1);
    assert_true(rig_is_concerned(manager, "right", 7, FABRIC_FLAPPING));

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    flap(rig, "left", 7, 40);
    rig_run(rig, 50 * CS_SECOND);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_int_equal(rig_link_use(rig, "left", 7), 0);
    assert_int_equal(rig_times_logged(manager, "is flapping"), 1);

    rig_run(rig, 30 * CS_SECOND);
    assert_false(rig_is_concerned(manager, "left", 7, FABRIC_FLAPPING));
    assert_true(rig_link_use(rig, "left", 7) > 0);
    finish(manager);
}

static void drops_that_are_far_apart_do_not_add_up(void **state)
{
    struct manager *manager = bring_up(state, two_switches());

    for (int i = 0; i < 10; i++) {
        flap(manager->rig, "left", 7, 1);
        rig_run(manager->rig, 20 * CS_SECOND);
    }
    assert_int_equal(rig_times_logged(manager, "is flapping"), 0);
    finish(manager);
}

static void flapping_links_that_hosts_need_stay_in_use(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    flap(rig, "left", 7, 4);
    flap(rig, "d", 1, 4);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 2);
    sim_unlink(rig->sim, rig_port(rig, "left", 8));
    rig_run(rig, CS_SECOND);
    assert_true(rig_link_use(rig, "left", 7) > 0);
    rig_assert_sound(rig);

    rig_obey(manager, SM_RELEASE, "d");
    assert_int_equal(rig_report(manager)->fabric->concern_count, 1);
    rig_obey(manager, SM_RELEASE, "right");
    flap(rig, "left", 7, 1);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static unsigned count_held(struct manager *manager, const struct fabric_node *node)
{
    unsigned count = 0;

    for (unsigned number = 1; number <= node->info.port_count; number++)
        count += fabric_is_trunk(manager->rig->fabric, node->first_port + number) &&
                 rig_is_concerned(manager, node->description, number, FABRIC_FLAPPING);
    return count;
}

static void holds_leave_each_switch_half_of_its_links(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:8", "torus:3,3,3"};

    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct rig *rig = rig_create_in(*state, generate(shapes[i], 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        size_t trunks = 0;

        FABRIC_EACH_PORT(port, rig->fabric) {
            if (fabric_is_trunk(rig->fabric, port) && port < fabric_peer(rig->fabric, port))
                trunks += sim_flap(rig->sim, port, 8, FLAP_PERIOD + port * CS_MS);
        }
        rig_run(rig, 10 * FLAP_PERIOD + 8 * rig->fabric->port_count * CS_MS);
        assert_in_range(rig_report(manager)->fabric->concern_count, 1, trunks / 2);
        FABRIC_EACH_NODE(id, rig->fabric) {
            const struct fabric_node *node = fabric_node(rig->fabric, id);

            if (fabric_is_switch(node) && strncmp(node->description, "leaf", 4) == 0)
                assert_in_range(count_held(manager, node), 0, 2);
        }
        assert_true(rig_times_logged(manager, "is not held as flapping") > 0);
        sim_forgive(rig->sim);
        finish(manager);
    }
}

static void a_spine_that_keeps_restarting_is_held_as_a_whole(void **state)
{
    struct rig *rig = rig_create_in(*state, generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    fabric_node_id spine = rig_node(rig, "spine001");

    for (int i = 0; i < 5; i++) {
        sim_reboot(rig->sim, spine);
        rig_run(rig, 10 * CS_SECOND);
    }
    assert_int_equal(count_held(manager, fabric_node(rig->fabric, spine)), 8);
    finish(manager);
}

static void drops_add_up_across_a_restart_and_a_failover(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    flap(rig, "left", 7, 2);
    manager = rig_restart(manager, "a");
    flap(rig, "left", 7, 1);

    struct manager *standby = rig_start(rig, "c");
    rig_run(rig, CS_SECOND);
    rig_kill(manager);
    rig_run(rig, CS_SECOND);
    assert_false(rig_is_concerned(standby, "left", 7, FABRIC_FLAPPING));
    flap(rig, "left", 7, 1);
    assert_true(rig_is_concerned(standby, "left", 7, FABRIC_FLAPPING));
    finish(standby);
}

static void a_limit_of_0_holds_nothing_out(void **state)
{
    struct manager *manager = bring_up(state, two_switches());

    rig_set(manager->rig, "Links/FlapLimit", "0");
    rig_reload(manager, NULL);
    flap(manager->rig, "left", 7, 10);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static void new_settings_apply_to_a_link_that_is_held_already(void **state)
{
    static const char *const changes[][2] = {{"Links/FlapLimit", "0"}, {"Links/FlapWindow", "10s"}};

    for (size_t i = 0; i < CS_COUNT(changes); i++) {
        struct manager *manager = bring_up(state, two_switches());

        flap(manager->rig, "left", 7, 4);
        assert_true(rig_is_concerned(manager, "left", 7, FABRIC_FLAPPING));
        rig_set(manager->rig, changes[i][0], changes[i][1]);
        rig_reload(manager, NULL);
        rig_run(manager->rig, 15 * CS_SECOND);
        assert_false(rig_is_concerned(manager, "left", 7, FABRIC_FLAPPING));
        finish(manager);
    }
}

static void a_link_that_keeps_reporting_errors_is_routed_around(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    sim_trap_storm(rig->sim, rig_port(rig, "right", 8), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, 30,
                   CS_SECOND);
    rig_run(rig, 10 * CS_SECOND);
    assert_true(rig_link_use(rig, "right", 8) > 0);
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_is_concerned(manager, "left", 8, FABRIC_TRAP_STORM));
    assert_int_equal(rig_link_use(rig, "right", 8), 0);
    rig_run(rig, 40 * CS_SECOND);
    assert_true(rig_link_use(rig, "right", 8) > 0);
    finish(manager);
}

static void a_storm_neither_delays_healing_nor_fills_the_log(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    sim_trap_storm(rig->sim, rig_port(rig, "d", 1), UMAD_SM_LOCAL_CHANGES_TRAP, 6000, 10 * CS_MS);
    rig_run(rig, 10 * CS_SECOND);

    uint64_t sweeps = rig_report(manager)->last_sweep.number;
    unsigned lines = rig_times_logged(manager, "\n");
    rig_run(rig, 30 * CS_SECOND);
    assert_in_range(rig_report(manager)->last_sweep.number - sweeps, 1, 16);
    assert_int_equal(rig_times_logged(manager, "\n"), lines);
    assert_true(rig_is_concerned(manager, "d", 0, FABRIC_TRAP_STORM));
    assert_in_range(rig_time_to_heal(rig, "left", 7), 0, 10 * CS_MS);

    rig_run(rig, 90 * CS_SECOND);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static struct manager *bring_up_with_twin(void **state, const char *mode)
{
    struct fabric *fabric = two_switches();

    add_twin(fabric, "twin", node_named(fabric, "d"));
    add_host(fabric, "honest", 1);

    struct manager *manager = bring_up(state, fabric);
    struct rig *rig = manager->rig;

    rig_set(rig, "Security/SpoofedGuids", mode);
    rig_reload(manager, NULL);
    sim_connect(rig->sim, rig_port(rig, "twin", 1), rig_port(rig, "left", 3));
    rig_run(rig, 15 * CS_SECOND);
    assert_true(rig_is_concerned(manager, "left", 3, FABRIC_DUPLICATE));
    return manager;
}

static void an_impostor_stays_out_when_the_owner_goes_down(void **state)
{
    struct manager *manager = bring_up_with_twin(state, "quarantine");
    struct rig *rig = manager->rig;

    sim_unlink(rig->sim, rig_port(rig, "d", 1));
    rig_run(rig, 15 * CS_SECOND);
    rig_kill(manager);
    manager = rig_start(rig, "a");
    rig_run(rig, 15 * CS_SECOND);
    assert_true(rig_is_concerned(manager, "left", 3, FABRIC_QUARANTINED));

    /* Now both are in Init, and the impostor is nearer to the SM. */
    sim_relink(rig->sim, rig_port(rig, "d", 1));
    rig_run(rig, 15 * CS_SECOND);
    assert_int_equal(rig_field(rig, "twin", 1, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_ACTIVE);

    sim_unlink(rig->sim, rig_port(rig, "twin", 1));
    sim_connect(rig->sim, rig_port(rig, "honest", 1), rig_port(rig, "left", 3));
    rig_run(rig, 15 * CS_SECOND);
    assert_int_equal(rig_field(rig, "honest", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(rig_report(manager)->fabric->concern_count, 0);
    finish(manager);
}

static void a_release_or_the_report_mode_lets_a_lone_twin_in(void **state)
{
    for (int only_reports = 0; only_reports <= 1; only_reports++) {
        struct manager *manager = bring_up_with_twin(state, only_reports ? "report" : "quarantine");
        struct rig *rig = manager->rig;

        assert_int_equal(rig_is_concerned(manager, "left", 3, FABRIC_QUARANTINED), !only_reports);
        sim_unlink(rig->sim, rig_port(rig, "d", 1));
        rig_run(rig, 15 * CS_SECOND);
        assert_int_equal(rig_order(manager, SM_RELEASE, "left:3").changed, !only_reports);
        rig_run(rig, 15 * CS_SECOND);
        assert_int_equal(rig_field(rig, "twin", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_destroy(rig);
    }
}

static void a_node_that_its_link_belies_gets_in_only_while_that_is_just_reported(void **state)
{
    struct rig *rig = rig_create_in(&opa_omni_path, two_switches(), 1);

    (void)state;
    sim_opa_put(rig->sim, rig_port(rig, "right", 1), OPA_PORT_NEIGHBOR_GUID, 0x1234);
    rig_set(rig, "Security/SpoofedGuids", "report");

    struct manager *manager = rig_start(rig, "a");
    rig_run(rig, 30 * CS_SECOND);
    assert_true(rig_is_concerned(manager, "right", 1, FABRIC_SPOOFED));
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_ACTIVE);

    rig_set(rig, "Security/SpoofedGuids", "quarantine");
    rig_reload(manager, NULL);
    rig_run(rig, CS_SECOND);
    assert_int_equal(sim_counts(rig->sim)->link_resets, 1);
    rig_destroy(rig);
}

static void a_host_that_is_moved_is_no_impostor(void **state)
{
    struct manager *manager = bring_up(state, two_switches());
    struct rig *rig = manager->rig;

    for (unsigned i = 0; i < 20; i++) {
        sim_unlink(rig->sim, rig_port(rig, "d", 1));
        sim_connect(rig->sim, rig_port(rig, "d", 1), rig_port(rig, i % 2 ? "right" : "left", 3));
        rig_run(rig, i * i * 10 * CS_MS);
    }
    assert_int_equal(rig_times_logged(manager, "quarantined"), 0);
    finish(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(a_flapping_link_moves_no_more_routes_and_comes_back_by_itself),
        IN_BOTH_FAMILIES(drops_that_are_far_apart_do_not_add_up),
        IN_BOTH_FAMILIES(flapping_links_that_hosts_need_stay_in_use),
        IN_BOTH_FAMILIES(holds_leave_each_switch_half_of_its_links),
        IN_BOTH_FAMILIES(a_spine_that_keeps_restarting_is_held_as_a_whole),
        IN_BOTH_FAMILIES(drops_add_up_across_a_restart_and_a_failover),
        IN_BOTH_FAMILIES(a_limit_of_0_holds_nothing_out),
        IN_BOTH_FAMILIES(new_settings_apply_to_a_link_that_is_held_already),
        IN_BOTH_FAMILIES(a_link_that_keeps_reporting_errors_is_routed_around),
        IN_BOTH_FAMILIES(a_storm_neither_delays_healing_nor_fills_the_log),
        IN_BOTH_FAMILIES(an_impostor_stays_out_when_the_owner_goes_down),
        IN_BOTH_FAMILIES(a_release_or_the_report_mode_lets_a_lone_twin_in),
        cmocka_unit_test(a_node_that_its_link_belies_gets_in_only_while_that_is_just_reported),
        IN_BOTH_FAMILIES(a_host_that_is_moved_is_no_impostor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
