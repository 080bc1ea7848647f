/* InfiniBand devices with the habits that Linux's drivers and OpenSM's workarounds record. */
#include "cs/alloc.h"
#include "ib/vendor_wire.h"
#include "tests/support/orders.h"

#define PARTITION(rest) \
    "<Partitions><Partition><Name>io</Name><PKey>0x10</PKey>" rest "</Partition></Partitions>"

static struct rig *with_qib_hosts(void)
{
    struct rig *rig = rig_create(two_switches(), 1);

    assert_true(sim_make_qib(rig->sim, rig_node(rig, "a")));
    assert_true(sim_make_qib(rig->sim, rig_node(rig, "c")));
    rig_run(rig, CS_SECOND);
    return rig;
}

static const struct fabric_port *seen(struct manager *manager, const char *node, unsigned number)
{
    const struct fabric *model = rig_report(manager)->fabric;

    return fabric_port(model, port_named(model, node, number));
}

struct gets {
    unsigned with_bit, without;
};

static bool count_gets(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct gets *gets = context;

    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_GET &&
        ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_PORT_INFO)
        ++*(ib_get(mad, IB_MAD_MODIFIER) & IB_PORT_MODIFIER_EXTENDED ? &gets->with_bit
                                                                     : &gets->without);
    return true;
}

static void speeds_are_right_where_a_switch_shows_them_only_on_request(void **state)
{
    static const char *const homes[] = {"a", "left"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(homes); i++) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct gets gets = {0};

        sim_tap(rig->sim, count_gets, &gets);

        struct manager *manager = rig_start(rig, homes[i]);
        rig_await_calm(manager);
        assert_int_equal(gets.without, 1);
        assert_true(gets.with_bit > 20);
        sm_request_sweep(manager->sm);
        rig_await_sweep(manager);
        FABRIC_EACH_PORT(port, rig_report(manager)->fabric) {
            const struct fabric_port *known = fabric_port(manager->report.fabric, port);

            if (known->peer != FABRIC_NONE || known->guid)
                assert_int_equal(known->info.speed, FABRIC_EDR);
        }
        assert_int_equal(rig_times_logged(manager, "QDR"), 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_fast_switch_behind_a_slow_link_is_asked_again(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    sim_throttle(rig->sim, rig_port(rig, "left", 7), FABRIC_DDR);
    sim_throttle(rig->sim, rig_port(rig, "left", 8), FABRIC_DDR);
    rig_run(rig, CS_SECOND);

    struct manager *manager = rig_restart(rig_bring_up(rig, "a"), "a");
    assert_int_equal(seen(manager, "right", 0)->info.speed, FABRIC_EDR);
    assert_int_equal(seen(manager, "right", 1)->info.speed, FABRIC_EDR);
    assert_int_equal(seen(manager, "right", 7)->info.best_speed, FABRIC_EDR);
    rig_destroy(rig);
}

static void a_port_without_extended_speeds_is_not_lost_to_the_bit(void **state)
{
    struct rig *rig = with_qib_hosts();

    (void)state;
    sim_options(rig->sim)->armed_turns_active = false;
    rig_restart(rig_bring_up(rig, "a"), "a");
    assert_int_equal(sim_counts(rig->sim)->refused, 0);
    rig_destroy(rig);

    rig = with_qib_hosts();
    rig_plant(rig, "right", 1, IB_PORT_SPEED_EXT_ACTIVE, 2);
    rig_await_calm(rig_start(rig, "a"));
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    rig_destroy(rig);
}

static void an_sl_without_a_class_works_on_narrow_links(void **state)
{
    struct rig *rig = with_qib_hosts();

    (void)state;
    rig_configure(rig, PARTITION("<Full>all</Full><SL>3</SL><IndexZero>hosts</IndexZero>"));
    rig_bring_up(rig, "b");
    for (unsigned in = 0; in <= 8; in += 7)
        assert_int_equal(sim_sl2vl_lane(rig->sim, rig_port(rig, "right", 1), in, 3), 0);
    rig_destroy(rig);
}

static bool holds(struct rig *rig, const char *host, size_t index, uint16_t key)
{
    size_t count;

    return sim_pkeys(rig->sim, rig_port(rig, host, 1), &count)[index] == key;
}

static void a_key_that_is_accepted_but_not_stored_is_sent_again_or_reported(void **state)
{
    struct rig *rig = with_qib_hosts();

    (void)state;
    rig_configure(rig, PARTITION("<Limited>hosts</Limited>"));

    struct manager *manager = rig_bring_up(rig, "b");
    assert_true(holds(rig, "c", 1, 0x0010));
    rig_reload(manager, PARTITION("<Full>hosts</Full><IndexZero>hosts</IndexZero>"));
    rig_await_calm(manager);
    assert_true(holds(rig, "c", 0, 0x8010));

    rig_reload(manager, PARTITION("<Both>hosts</Both>"));
    rig_run(rig, 30 * CS_SECOND);
    assert_true(rig_has_finding(manager, FINDING_PKEYS_NOT_KEPT, "does not store all"));
    assert_int_equal(rig_report(manager)->problems.faults, 2);
    rig_destroy(rig);
}

static void what_a_host_could_not_tell_by_a_trap_is_found(void **state)
{
    struct rig *rig = with_qib_hosts();
    struct manager *manager = rig_bring_up(rig, "b");
    fabric_node_id host = rig_node(rig, "c");

    (void)state;
    rig_run(rig, 30 * CS_SECOND);
    sim_describe(rig->sim, host, "booting");
    rig_run(rig, 500 * CS_MS);
    sim_describe(rig->sim, host, "named");
    rig_run(rig, 2 * CS_SECOND);
    assert_non_null(seen(manager, "booting", 1));
    rig_run(rig, 30 * CS_SECOND);
    assert_non_null(seen(manager, "named", 1));
    rig_destroy(rig);
}

static void a_switch_that_refuses_the_mft_top_matters_only_if_its_own_is_too_low(void **state)
{
    (void)state;
    for (int too_low = 0; too_low < 2; too_low++) {
        struct rig *rig = rig_create(two_switches(), 1);
        uint8_t *info = sim_switch_info(rig->sim, rig_node(rig, "right"));

        rig_plant(rig, "right", 0, IB_PORT_CAPABILITIES,
                  rig_field(rig, "right", 0, IB_PORT_CAPABILITIES) | IB_CAP_MFT_TOP);
        ib_put(info, IB_SWITCH_MFT_TOP, too_low ? FABRIC_MAX_UNICAST_LID : 0);
        ib_put(sim_switch_info(rig->sim, rig_node(rig, "left")), IB_SWITCH_MFT_TOP, 0);
        sim_options(rig->sim)->refuses_mft_top = true;
        sim_options(rig->sim)->armed_turns_active = false;
        sim_start_hosts(rig->sim);

        struct manager *manager = rig_start(rig, "a");
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(rig_has_finding(manager, FINDING_SMP_REFUSED, "Set(SwitchInfo)"), too_low);
        if (!too_low) {
            assert_in_range(sim_counts(rig->sim)->refused, 1, 2);
            rig_assert_sound(rig);
        }
        rig_destroy(rig);
    }
}

static void a_switch_known_to_lack_the_key_table_that_it_announces_gets_none(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    fabric_edit_node(fabric, node_named(fabric, "right"))->info.vendor_id = IB_VENDOR_IBM;

    struct rig *rig = rig_create(fabric, 1);
    rig_configure(rig, PARTITION("<Full>hosts</Full>"));
    assert_true(
        rig_has_finding(rig_bring_up(rig, "a"), FINDING_PARTITIONS_NOT_ENFORCED, " 2 ports"));
    rig_destroy(rig);
}

static void a_driver_that_fails_wrong_keys_at_once_is_still_managed(void **state)
{
    struct rig *rig = with_qib_hosts();

    (void)state;
    rig_plant(rig, "a", 1, IB_PORT_M_KEY, 0x1234);
    rig_plant(rig, "a", 1, IB_PORT_M_KEY_PROTECT, 2);
    rig_plant(rig, "a", 1, IB_PORT_M_KEY_LEASE, 5);

    struct manager *manager = rig_start(rig, "a");
    rig_run(rig, 4 * CS_SECOND);
    assert_true(counted(manager->env.counters, "sweep.send_failed") > 0);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_ACTIVE);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(speeds_are_right_where_a_switch_shows_them_only_on_request),
        cmocka_unit_test(a_fast_switch_behind_a_slow_link_is_asked_again),
        cmocka_unit_test(a_port_without_extended_speeds_is_not_lost_to_the_bit),
        cmocka_unit_test(an_sl_without_a_class_works_on_narrow_links),
        cmocka_unit_test(a_key_that_is_accepted_but_not_stored_is_sent_again_or_reported),
        cmocka_unit_test(what_a_host_could_not_tell_by_a_trap_is_found),
        cmocka_unit_test(a_switch_that_refuses_the_mft_top_matters_only_if_its_own_is_too_low),
        cmocka_unit_test(a_switch_known_to_lack_the_key_table_that_it_announces_gets_none),
        cmocka_unit_test(a_driver_that_fails_wrong_keys_at_once_is_still_managed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
