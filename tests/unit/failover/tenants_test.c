/* Tenants stay apart, and stay as they were last ordered, whatever happens to the managers. */
#include "opa/family.h"
#include "tests/support/orders.h"
#include "tests/support/registrant.h"
#include "tests/support/stray.h"

#define GROUPS                                                                        \
    "<Groups><Group><Name>red</Name><Description>node0000[0-3]</Description></Group>" \
    "<Group><Name>blue</Name><Description>node0000[4-6]</Description></Group>"        \
    "<Group><Name>rover</Name><Description>node00007</Description></Group></Groups>"
#define TENANTS_WITH(red, blue)                                                 \
    GROUPS "<Partitions><Partition><Name>red</Name><PKey>0x10</PKey><Full>" red \
           "</Full></Partition>"                                                \
           "<Partition><Name>blue</Name><PKey>0x20</PKey><Full>" blue           \
           "</Full></Partition></Partitions>"
#define ROVER_RED TENANTS_WITH("red rover", "blue")
#define ROVER_BLUE TENANTS_WITH("red", "blue rover")
#define OPEN                                                                                       \
    "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full></Partition></" \
    "Partitions>"

#define FIRST "node00000"
#define SECOND "node00005"

static const char *const shapes[] = {"ft2:4", "ft3:4", "torus:3,3"};

static struct rig *create(void **state, size_t shape)
{
    struct rig *rig = rig_create_in(*state, generate(shapes[shape], 1, 0), 1);

    sim_options(rig->sim)->service_time = shape == 1 ? CS_MS : sim_options(rig->sim)->service_time;
    return rig;
}

static struct manager *start_with(struct rig *rig, const char *node, const char *xml)
{
    rig_configure(rig, xml);

    struct manager *manager = rig_start(rig, node);
    rig_run(rig, 5 * CS_SECOND);
    return manager;
}

static bool talk(struct rig *rig, const char *a, const char *b)
{
    return rig_can_talk(rig, rig_port(rig, a, 1), rig_port(rig, b, 1));
}

static void assert_rover(struct rig *rig, bool is_red, bool is_blue)
{
    assert_false(talk(rig, "node00002", "node00004"));
    assert_int_equal(talk(rig, "node00007", "node00002"), is_red);
    assert_int_equal(talk(rig, "node00007", "node00004"), is_blue);
}

static void reload(struct manager *manager, const char *xml)
{
    rig_reload(manager, xml);
    rig_run(manager->rig, 5 * CS_SECOND);
}

static void reboot_switches(struct rig *rig)
{
    FABRIC_EACH_NODE(node, rig->fabric) {
        if (fabric_is_switch(fabric_node(rig->fabric, node)))
            sim_reboot(rig->sim, node);
    }
}

static void a_tie_does_not_displace_a_master(void **state)
{
    for (int order = 0; order < 2; order++) {
        struct rig *rig = create(state, 0);
        struct manager *first = start_with(rig, order ? FIRST : SECOND, "");
        struct manager *second = start_with(rig, order ? SECOND : FIRST, "");

        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(state_of(first), IB_SM_MASTER);
        assert_int_equal(rig_times_logged(second, "now master"), 0);
        rig_destroy(rig);
    }
}

static void another_make_gets_tenants_only_if_it_is_allowed_or_ordered(void **state)
{
    enum {
        BY_PRIORITY,
        ON_STOP,
        ALLOWED,
        ORDERED,
        NO_TENANTS,
        WAYS
    };

    for (int way = 0; way < WAYS; way++) {
        struct rig *rig = create(state, 0);
        char *allowing = cs_format(ROVER_RED "<Security><AllowedManagers>" FABRIC_GUID
                                             "</AllowedManagers></Security>",
                                   guid_of(rig, "node00003"));
        struct manager *master = start_with(rig, FIRST,
                                            way == ALLOWED      ? allowing
                                            : way == NO_TENANTS ? ""
                                                                : ROVER_RED);
        struct stray *stray = stray_start(rig, "node00003", 14);

        rig_run(rig, 60 * CS_SECOND);
        if (way == BY_PRIORITY)
            sm_election_hand_over(sm_election_in(master->sm), 0);
        if (way == ON_STOP)
            rig_stop(master);
        if (way == ORDERED)
            sm_election_hand_over(sm_election_in(master->sm), guid_of(rig, "node00003"));
        rig_run(rig, 2 * CS_SECOND);
        assert_int_equal(stray->handovers > 0, way >= ALLOWED);
        free(allowing);
        rig_destroy(rig);
    }
}

static void an_fm_without_the_policy_is_not_handed_the_subnet(void **state)
{
    struct rig *rig = create(state, 0);
    struct manager *master = start_with(rig, FIRST, ROVER_RED);

    rig_configure(rig, "<Priority>9</Priority>");
    rig->config.secrets.peer_secret.bytes[0] = 1;
    rig_start(rig, SECOND);
    rig_run(rig, 120 * CS_SECOND);
    assert_int_equal(state_of(master), IB_SM_MASTER);
    assert_int_equal(rig_times_logged(master, "handing over"), 0);
    rig_destroy(rig);
}

static void a_standbys_older_file_moves_nobody_back(void **state)
{
    for (size_t run = 0; run < 2 * CS_COUNT(shapes); run++) {
        struct rig *rig = create(state, run / 2);
        struct manager *master = start_with(rig, FIRST, ROVER_RED);
        struct manager *standby = start_with(rig, SECOND, ROVER_RED);

        reload(master, ROVER_BLUE);
        assert_int_equal(rig_times_logged(master, "left the partition red, 0x0010"), 1);
        assert_int_equal(rig_times_logged(master, "joined the partition blue, 0x0020 as a full"),
                         1);
        reload(standby, ROVER_RED);
        (run % 2 ? rig_kill : rig_stop)(master);
        rig_await_calm(standby);
        assert_rover(rig, false, true);
        assert_int_equal(rig_report(standby)->problems.listed, 0);

        rig_configure(rig, ROVER_RED);
        standby = rig_restart(standby, SECOND);
        sim_reboot(rig->sim, rig_node(rig, "node00007"));
        rig_run(rig, 60 * CS_SECOND);
        assert_rover(rig, false, true);
        assert_true(sm_policy_status(sm_policy_of(standby->sm)).file_differs);

        reload(standby, ROVER_RED);
        assert_rover(rig, true, false);
        rig_destroy(rig);
    }
}

static void a_file_that_was_changed_waits_for_the_takeover_unless_a_later_change_comes(void **state)
{
    for (int later = 0; later < 2; later++) {
        struct rig *rig = create(state, 0);
        struct manager *master = start_with(rig, FIRST, ROVER_RED);

        rig_kill(start_with(rig, SECOND, ROVER_RED));
        start_with(rig, SECOND, ROVER_BLUE);
        assert_rover(rig, true, false);
        if (later)
            reload(master, TENANTS_WITH("red", "blue"));
        rig_kill(master);
        rig_run(rig, 10 * CS_SECOND);
        assert_rover(rig, false, !later);
        rig_destroy(rig);
    }
}

static void a_failover_in_the_middle_of_a_reload_finishes_it(void **state)
{
    static const char *const stages[] = {"switches", "pkeys", "ports", "confirm"};

    for (size_t i = 0; i < CS_COUNT(stages); i++) {
        struct rig *rig = create(state, 1);
        struct manager *master = start_with(rig, FIRST, ROVER_RED);
        struct manager *standby = start_with(rig, SECOND, ROVER_RED);

        rig_reload(master, ROVER_BLUE);
        rig_await_stage(master, stages[i]);
        rig_kill(master);
        rig_await_calm(standby);
        assert_rover(rig, false, true);
        rig_destroy(rig);
    }
}

static void a_trial_is_rolled_back_by_whoever_is_master_then(void **state)
{
    for (int run = 0; run < 6; run++) {
        bool is_first_policy = run % 2, fails_over = run >= 2, is_confirmed = run >= 4;
        struct rig *rig = create(state, 0);
        struct manager *master = start_with(rig, FIRST, is_first_policy ? "" : ROVER_RED);
        struct manager *next = fails_over ? start_with(rig, SECOND, "") : NULL;

        rig_configure(rig, ROVER_BLUE);
        sm_reconfigure(master->sm, &rig->config,
                       (struct sm_reload){.trial_ends = sim_now(rig->sim) + 60 * CS_SECOND});
        rig_run(rig, 10 * CS_SECOND);
        rig_kill(master);
        next = next ? next : rig_start(rig, FIRST);
        rig_run(rig, 45 * CS_SECOND);
        assert_rover(rig, false, true);
        if (is_confirmed)
            sm_policy_confirm(sm_policy_of(next->sm), true);
        rig_run(rig, 10 * CS_SECOND);
        for (int restarts = 0; restarts < 2; restarts++) {
            if (is_first_policy && !is_confirmed)
                assert_true(talk(rig, "node00002", "node00004") &&
                            !rig_key(rig, rig_port(rig, "node00002", 1), 0x10));
            else
                assert_rover(rig, !is_confirmed, is_confirmed);
            rig_configure(rig, fails_over ? "" : ROVER_BLUE);
            next = rig_restart(next, fails_over ? SECOND : FIRST);
        }
        rig_destroy(rig);
    }
}

static void taking_out_the_last_partition_takes_its_key_and_merges_nobody(void **state)
{
    struct rig *rig = create(state, 0);
    struct manager *master = start_with(rig, FIRST, ROVER_RED);

    reload(master, "");
    for (int mishap = 0; mishap < 2; mishap++) {
        assert_rover(rig, false, false);
        assert_false(rig_key(rig, rig_port(rig, "node00002", 1), 0x10));
        rig_kill(master);
        reboot_switches(rig);
        master = start_with(rig, FIRST, "");
    }
    reload(master, OPEN);
    assert_true(talk(rig, "node00002", "node00004"));
    reload(master, "");
    assert_true(talk(rig, "node00002", "node00004"));
    rig_destroy(rig);
}

static void tenants_of_an_earlier_sm_stay_apart_through_power_cuts(void **state)
{
    for (size_t shape = 0; shape < CS_COUNT(shapes); shape++) {
        struct rig *rig = create(state, shape);

        rig_kill(start_with(rig, FIRST, ROVER_RED));
        rig_wipe_store(rig, FIRST);

        struct manager *master = start_with(rig, FIRST, "");
        start_with(rig, SECOND, "");
        reboot_switches(rig);
        rig_run(rig, 60 * CS_SECOND);
        assert_rover(rig, true, false);

        rig_kill(master);
        FABRIC_EACH_NODE(node, rig->fabric) {
            if (node != rig_node(rig, SECOND))
                sim_reboot(rig->sim, node);
        }
        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(rig_field(rig, "node00002", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        assert_rover(rig, false, false);
        rig_destroy(rig);
    }
}

static void an_outdated_store_grants_nothing_that_live_ports_lack(void **state)
{
    for (size_t run = 0; run < 2 * CS_COUNT(shapes); run++) {
        struct rig *rig = create(state, run / 2);
        struct manager *master = start_with(rig, FIRST, ROVER_RED);
        struct manager *other = start_with(rig, SECOND, ROVER_RED);
        bool was_changed = run % 2;

        rig_kill(master);
        rig_await_calm(other);
        reload(other, was_changed ? ROVER_BLUE : ROVER_RED);
        rig_kill(other);
        master = start_with(rig, FIRST, ROVER_RED);
        assert_rover(rig, !was_changed, was_changed);
        assert_int_equal(rig_has_finding(master, FINDING_PKEYS_WITHHELD, NULL), was_changed);

        rig_kill(master);
        sim_reboot(rig->sim, rig_node(rig, "node00007"));
        master = start_with(rig, FIRST, ROVER_RED);
        rig_run(rig, 60 * CS_SECOND);
        assert_rover(rig, !was_changed, false);
        sim_reboot(rig->sim, rig_node(rig, "node00002"));
        rig_run(rig, 60 * CS_SECOND);
        assert_true(talk(rig, "node00002", "node00003"));

        reload(master, ROVER_BLUE);
        rig_await_calm(master);
        assert_rover(rig, false, true);
        rig_destroy(rig);
    }
}

/* Leaves an old store on FIRST, and one on SECOND in which the rover has moved. */
static struct manager *move_rover_behind_its_back(struct rig *rig)
{
    struct manager *master = start_with(rig, FIRST, ROVER_RED);
    struct manager *other = start_with(rig, SECOND, ROVER_RED);

    rig_kill(master);
    rig_await_calm(other);
    reload(other, ROVER_BLUE);
    return other;
}

static void an_outdated_store_grants_nothing_to_a_host_that_was_off(void **state)
{
    struct rig *rig = create(state, 0);
    struct manager *other = move_rover_behind_its_back(rig);

    sim_unlink(rig->sim, rig_port(rig, "node00007", 1));
    rig_kill(other);

    struct manager *master = start_with(rig, FIRST, ROVER_RED);
    assert_int_equal(rig_report(master)->problems.faults, 0);
    sim_reboot(rig->sim, rig_node(rig, "node00007"));
    sim_relink(rig->sim, rig_port(rig, "node00007", 1));
    rig_run(rig, 60 * CS_SECOND);
    assert_rover(rig, false, false);
    assert_true(rig_has_finding(master, FINDING_PKEYS_WITHHELD, NULL));

    start_with(rig, SECOND, ROVER_BLUE);
    rig_await_calm(master);
    assert_rover(rig, false, true);
    rig_destroy(rig);
}

static void a_doubt_ends_when_the_last_master_returns_with_the_same_policy(void **state)
{
    struct rig *rig = create(state, 0);
    struct manager *master = start_with(rig, FIRST, ROVER_RED);
    struct manager *other = start_with(rig, SECOND, ROVER_RED);

    rig_stop(master);
    rig_await_calm(other);
    rig_stop(other);
    master = start_with(rig, FIRST, ROVER_RED);
    assert_true(rig_has_finding(master, FINDING_POLICY_MAY_BE_STALE, NULL));
    start_with(rig, SECOND, ROVER_RED);
    assert_int_equal(rig_report(master)->problems.listed, 0);
    rig_destroy(rig);
}

static void after_a_power_cut_the_later_policy_wins_whoever_starts_first(void **state)
{
    for (int run = 0; run < 4; run++) {
        struct rig *rig = create(state, 0);
        bool is_reinstalled = run % 2;

        rig_kill(move_rover_behind_its_back(rig));
        FABRIC_EACH_NODE(node, rig->fabric)
            sim_reboot(rig->sim, node);
        rig_run(rig, 60 * CS_SECOND);
        if (is_reinstalled)
            rig_wipe_store(rig, FIRST);
        start_with(rig, FIRST, is_reinstalled ? "" : ROVER_RED);
        start_with(rig, SECOND, run / 2 ? ROVER_BLUE "<Priority>9</Priority>" : ROVER_BLUE);
        rig_run(rig, 20 * CS_SECOND);
        assert_rover(rig, false, true);
        rig_destroy(rig);
    }
}

static void a_file_that_is_copied_late_is_no_change(void **state)
{
    struct rig *rig = create(state, 0);
    struct manager *master = start_with(rig, FIRST, TENANTS_WITH("red", "blue"));
    struct manager *standby = start_with(rig, SECOND, TENANTS_WITH("red", "blue"));

    reload(master, ROVER_RED);
    reload(master, ROVER_BLUE);
    rig_kill(standby);
    standby = start_with(rig, SECOND, ROVER_RED);
    rig_stop(master);
    rig_await_calm(standby);
    assert_rover(rig, false, true);
    rig_destroy(rig);
}

static void a_trial_that_another_master_confirmed_is_not_rolled_back(void **state)
{
    for (int is_first_policy = 0; is_first_policy < 2; is_first_policy++) {
        struct rig *rig = create(state, 0);
        struct manager *master = start_with(rig, FIRST, is_first_policy ? "" : ROVER_RED);
        struct manager *other = start_with(rig, SECOND, "");

        rig_configure(rig, ROVER_BLUE);
        sm_reconfigure(master->sm, &rig->config,
                       (struct sm_reload){.trial_ends = sim_now(rig->sim) + 60 * CS_SECOND});
        rig_run(rig, 5 * CS_SECOND);
        rig_kill(master);
        rig_await_calm(other);
        sm_policy_confirm(sm_policy_of(other->sm), true);
        rig_kill(other);
        start_with(rig, FIRST, ROVER_BLUE);
        rig_run(rig, 90 * CS_SECOND);
        assert_rover(rig, false, true);
        rig_destroy(rig);
    }
}

static void a_host_that_is_named_during_a_failover_gets_its_key(void **state)
{
    struct rig *rig = create(state, 0);
    fabric_node_id late = rig_node(rig, "node00007");

    sim_describe(rig->sim, late, "booting");

    struct manager *master = start_with(rig, FIRST, ROVER_RED);
    struct manager *standby = start_with(rig, SECOND, ROVER_RED);
    rig_kill(master);
    sim_describe(rig->sim, late, "node00007");
    rig_await_calm(standby);
    assert_rover(rig, true, false);
    rig_destroy(rig);
}

static void a_host_that_restarts_in_a_slow_sweep_is_not_let_in_with_its_factory_key(void **state)
{
    static const char *const stages[] = {"ports", "lft", "reregister"};

    for (size_t i = 0; i < CS_COUNT(stages); i++) {
        struct rig *rig = create(state, 0);

        rig_configure(rig, ROVER_RED);
        sim_options(rig->sim)->boot_time = sim_options(rig->sim)->train_time = 0;
        sim_options(rig->sim)->delay = 30 * CS_MS;
        rig_await_stage(rig_start(rig, FIRST), stages[i]);
        sim_reboot(rig->sim, rig_node(rig, "node00002"));
        for (int step = 0; step < 3000; step++) {
            rig_run(rig, 10 * CS_MS);
            assert_false(talk(rig, "node00002", "node00004"));
        }
        assert_rover(rig, true, false);
        rig_destroy(rig);
    }
}

static void the_public_sa_key_does_nothing_for_a_tenant(void **state)
{
    struct rig *rig = create(state, 0);

    sim_forbid_sm(rig->sim, rig_port(rig, "node00002", 1));
    sim_reboot(rig->sim, rig_node(rig, "node00002"));
    rig_run(rig, 60 * CS_SECOND);

    struct manager *master = start_with(rig, FIRST, ROVER_RED);
    struct sa_client tenant = sa_client_on(rig, "node00002");
    struct sa_client peer = sa_client_on(rig, "node00003");

    tenant.key = CONFIG_PUBLIC_KEY;
    assert_int_equal(offer(&peer, "theirs", 1, 0, SA_LEASE_FOREVER), 0);
    for (int is_insider = 0; is_insider < 2; is_insider++) {
        memset(tenant.wanted, 0, sizeof(tenant.wanted));
        ib_put(tenant.wanted, SA_SERVICE_ID, 1);
        assert_int_equal(call(&tenant, DELETE, SERVICE, SA_SERVICE_BY_ID),
                         is_insider ? 0 : CALL_DENIED);
        reload(master, OPEN);
    }
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(a_tie_does_not_displace_a_master),
        IN_BOTH_FAMILIES(another_make_gets_tenants_only_if_it_is_allowed_or_ordered),
        IN_BOTH_FAMILIES(an_fm_without_the_policy_is_not_handed_the_subnet),
        IN_BOTH_FAMILIES(a_standbys_older_file_moves_nobody_back),
        IN_BOTH_FAMILIES(
            a_file_that_was_changed_waits_for_the_takeover_unless_a_later_change_comes),
        IN_BOTH_FAMILIES(a_failover_in_the_middle_of_a_reload_finishes_it),
        IN_BOTH_FAMILIES(a_trial_is_rolled_back_by_whoever_is_master_then),
        IN_BOTH_FAMILIES(taking_out_the_last_partition_takes_its_key_and_merges_nobody),
        IN_BOTH_FAMILIES(tenants_of_an_earlier_sm_stay_apart_through_power_cuts),
        IN_BOTH_FAMILIES(an_outdated_store_grants_nothing_that_live_ports_lack),
        IN_BOTH_FAMILIES(a_host_that_restarts_in_a_slow_sweep_is_not_let_in_with_its_factory_key),
        IN_BOTH_FAMILIES(an_outdated_store_grants_nothing_to_a_host_that_was_off),
        IN_BOTH_FAMILIES(a_doubt_ends_when_the_last_master_returns_with_the_same_policy),
        IN_BOTH_FAMILIES(after_a_power_cut_the_later_policy_wins_whoever_starts_first),
        IN_BOTH_FAMILIES(a_file_that_is_copied_late_is_no_change),
        IN_BOTH_FAMILIES(a_trial_that_another_master_confirmed_is_not_rolled_back),
        IN_BOTH_FAMILIES(a_host_that_is_named_during_a_failover_gets_its_key),
        IN_BOTH_FAMILIES(the_public_sa_key_does_nothing_for_a_tenant),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
