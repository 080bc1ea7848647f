/* Several subnet managers on one fabric, in virtual time. */
#include "tests/support/rig.h"

static bool is_handover(const uint8_t *mad)
{
    return ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_SM_INFO &&
           ib_get(mad, IB_MAD_MODIFIER) == IB_SM_HANDOVER;
}

/* Sends Set(SMInfo) from host "b" to host "a" of two_switches(). */
static struct sim_client *send_command(struct rig *rig, enum ib_sm_control what, uint64_t key)
{
    struct sim_client *client = sim_open(rig->sim, rig_port(rig, "b", 1));
    int agent = sim_register(
        client, &(struct sim_registration){.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                           .class_version = IB_SMP_CLASS_VERSION});
    struct ib_smp smp = {UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, {2, {0, 1, 1}}, .block = what};
    uint8_t mad[IB_MAD_MAX];
    size_t length = ib_infiniband.frame(mad, &smp, 1);

    ib_infiniband.write_sm(mad + IB_SMP_DATA,
                           &(struct ib_sm_info){.guid = 9, .key = key, .state = IB_SM_MASTER});
    sim_send(client, agent, &(struct sim_address){.lid = IB_PERMISSIVE_LID}, mad, length, 100, 0);
    rig_run(rig, 10 * CS_MS);
    return client;
}

/* Returns the status of the reply. */
static uint64_t command(struct rig *rig, enum ib_sm_control what, uint64_t key)
{
    struct sim_client *client = send_command(rig, what, key);
    struct sim_message *reply = sim_receive(client);

    assert_non_null(reply);
    assert_int_equal(reply->status, 0);

    uint64_t status = ib_get(reply->mad, IB_SMP_STATUS);
    free(reply);
    sim_close(client);
    return status;
}

static void a_call_waits_until_the_sm_knows_its_own_guid(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct sm *sm = rig_start(rig, "a")->sm;
    uint64_t guid = fabric_port(rig->fabric, rig_port(rig, "a", 1))->guid;
    struct ib_sm_info info;

    (void)state;
    /* Takes back what the rig has told it. */
    sm_set_port(sm, 0);
    sm_election_identify(sm_election_in(sm), 0);

    struct sim_client *client = send_command(rig, IB_SM_HANDOVER, CONFIG_PUBLIC_KEY);
    assert_null(sim_receive(client));
    sm_set_port(sm, guid);
    rig_run(rig, 10 * CS_MS);

    struct sim_message *reply = sim_receive(client);
    assert_non_null(reply);
    assert_true(ib_infiniband.read_sm(reply->mad + IB_SMP_DATA, &info));
    assert_int_equal(info.guid, guid);
    free(reply);
    rig_destroy(rig);
}

static void a_lesser_sm_stands_by_and_writes_nothing(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_set(rig, "Priority", "5");

    struct manager *master = rig_bring_up(rig, "c");
    rig_set(rig, "Priority", "4");
    rig_set(rig, "Subnet/Lmc", "2");

    struct manager *standby = rig_start(rig, "a");
    sim_options(rig->sim)->request_loss = sim_options(rig->sim)->response_loss = 10;
    sim_flap(rig->sim, rig_port(rig, "left", 7), 20, 60 * CS_SECOND);
    rig_run(rig, 3600 * CS_SECOND);
    assert_int_equal(state_of(master), IB_SM_MASTER);
    assert_int_equal(state_of(standby), IB_SM_STANDBY);
    assert_int_equal(standby->report.role.other.info.priority, 5);
    assert_int_equal(standby->sets, 0);
    rig_destroy(rig);
}

static void the_best_sm_ends_up_master_in_any_start_order(void **state)
{
    static const char *const hosts[] = {"a", "b", "d"};

    (void)state;
    for (uint64_t run = 0; run < 27; run++) {
        struct rig *rig = rig_create(two_switches(), run);
        struct manager *managers[3];
        cs_time gaps[] = {0, 300, 5 * CS_SECOND};
        size_t favourite = run / 9;

        for (size_t i = 0; i < 3; i++) {
            size_t host = (run + i) % 3;

            rig_set(rig, "Priority", host == favourite ? "9" : "1");
            managers[host] = rig_start(rig, hosts[host]);
            rig_run(rig, gaps[run / 3 % 3]);
        }
        rig_run(rig, 30 * CS_SECOND);
        for (size_t host = 0; host < 3; host++)
            assert_int_equal(state_of(managers[host]),
                             host == favourite ? IB_SM_MASTER : IB_SM_STANDBY);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_handover_moves_no_lid_and_no_route(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *old = rig_bring_up(rig, "node00000");
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

    (void)state;
    rig_set(rig, "Priority", "1");
    rig_bring_up(rig, "node00020");
    assert_int_equal(state_of(old), IB_SM_STANDBY);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
    rig_destroy(rig);
}

static void a_standby_takes_over_from_a_master_that_is_gone(void **state)
{
    (void)state;
    for (int unplugged = 0; unplugged < 2; unplugged++) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *master = rig_bring_up(rig, "a");
        struct manager *standby = rig_start(rig, "d");

        rig_run(rig, 5 * CS_SECOND);
        if (unplugged)
            sim_unlink(rig->sim, rig_port(rig, "a", 1));
        else
            rig_kill(master);
        rig_run(rig, 6 * CS_SECOND);
        assert_int_equal(state_of(standby), IB_SM_MASTER);
        assert_int_equal(rig_field(rig, "b", 1, IB_PORT_SM_LID),
                         rig_field(rig, "d", 1, IB_PORT_LID));
        rig_destroy(rig);
    }
}

static bool lose_handovers(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)context, (void)from, (void)length;
    return !is_handover(mad);
}

static void a_handover_that_never_arrives_leaves_one_master(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *old = rig_bring_up(rig, "a");

    (void)state;
    sim_tap(rig->sim, lose_handovers, NULL);
    rig_set(rig, "Priority", "1");

    struct manager *heir = rig_start(rig, "d");
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(state_of(old), IB_SM_STANDBY);
    assert_int_equal(state_of(heir), IB_SM_MASTER);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_master_that_missed_a_better_sm_is_reminded(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *old = rig_bring_up(rig, "a");

    (void)state;
    sim_options(rig->sim)->traps_repeat = false;
    rig_lose_traps(rig);
    rig_set(rig, "Priority", "10");

    struct manager *heir = rig_start(rig, "d");
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(state_of(heir), IB_SM_STANDBY);
    sim_tap(rig->sim, NULL, NULL);
    rig_run(rig, 15 * CS_SECOND);
    assert_int_equal(state_of(heir), IB_SM_MASTER);
    assert_int_equal(state_of(old), IB_SM_STANDBY);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_sweep_that_waits_for_ever_counts_as_stalled(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    struct cs_wakeup *unheard = cs_wakeup_create();

    (void)state;
    rig_run(rig, 100 * CS_SECOND);
    assert_true(sm_stalled_for(manager->sm, sim_now(rig->sim)) < CS_MS);
    /* The election no longer hears of surveys. */
    manager->machines[0].wakeup = unheard;
    rig_run(rig, 100 * CS_SECOND);
    assert_true(sm_stalled_for(manager->sm, sim_now(rig->sim)) > 80 * CS_SECOND);
    cs_wakeup_destroy(unheard);
    rig_destroy(rig);
}

static void merged_subnets_end_with_one_master(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    sim_unlink(rig->sim, rig_port(rig, "left", 7));
    sim_unlink(rig->sim, rig_port(rig, "left", 8));

    struct manager *left = rig_start(rig, "a");
    struct manager *right = rig_start(rig, "c");
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(state_of(left), IB_SM_MASTER);
    assert_int_equal(state_of(right), IB_SM_MASTER);

    uint64_t sets = right->sets;
    sim_relink(rig->sim, rig_port(rig, "left", 7));
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(state_of(left), IB_SM_MASTER);
    assert_int_equal(state_of(right), IB_SM_STANDBY);
    assert_int_equal(right->sets, sets);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void replies_that_come_after_the_role_is_lost_change_nothing(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct manager *manager = rig_start(rig, "node00000");

    (void)state;
    sim_options(rig->sim)->delay = 5 * CS_MS;
    rig_await_stage(manager, "lft");
    rig_run(rig, 25 * CS_MS);

    uint64_t sets = manager->sets;
    uint64_t confirmed = counted(manager->env.counters, "filter.LFT.response.matched");
    uint64_t in_flight = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) - confirmed;
    assert_true(confirmed > 0 && in_flight > 0);

    sm_set_port(manager->sm, 0);
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(state_of(manager), IB_SM_DISCOVERING);
    assert_int_equal(manager->sets, sets);
    assert_int_equal(manager->report.last_sweep.blocks_written, confirmed);
    assert_int_equal(counted(manager->env.counters, "sweep.late_or_duplicate"), in_flight);
    assert_null(fabric_snapshot_slot_get(manager->env.served));
    rig_destroy(rig);
}

static void commands_need_the_key_and_the_right_state(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_set(rig, "Priority", "5");
    rig_bring_up(rig, "c");
    rig_set(rig, "Priority", "0");

    struct manager *standby = rig_start(rig, "a");
    rig_run(rig, CS_SECOND);
    assert_int_not_equal(command(rig, IB_SM_HANDOVER, CONFIG_PUBLIC_KEY + 1), 0);
    assert_int_not_equal(command(rig, IB_SM_STAND_BY, CONFIG_PUBLIC_KEY), 0);
    assert_int_not_equal(command(rig, 77, CONFIG_PUBLIC_KEY), 0);
    assert_int_equal(command(rig, IB_SM_ACKNOWLEDGE, CONFIG_PUBLIC_KEY), 0);
    assert_int_equal(state_of(standby), IB_SM_STANDBY);
    assert_int_equal(command(rig, IB_SM_DISABLE, CONFIG_PUBLIC_KEY), 0);
    assert_int_equal(state_of(standby), IB_SM_NOT_ACTIVE);
    assert_int_not_equal(command(rig, IB_SM_HANDOVER, CONFIG_PUBLIC_KEY), 0);
    assert_int_equal(command(rig, IB_SM_STAND_BY, CONFIG_PUBLIC_KEY), 0);
    rig_run(rig, CS_SECOND);
    assert_int_equal(state_of(standby), IB_SM_STANDBY);
    assert_int_equal(standby->sets, 0);
    rig_destroy(rig);
}

static void a_master_with_another_key_is_never_fought(void **state)
{
    struct sm_peers *survey = cs_alloc(1, sizeof(*survey) + sizeof(struct sm_peer));
    struct ib_sm_info self = {
        .guid = 1, .key = CONFIG_PUBLIC_KEY, .priority = 9, .state = IB_SM_DISCOVERING};

    (void)state;
    survey->count = 1;
    survey->peers[0] = (struct sm_peer){
        .guid = 2, .answered = true, .info = {.guid = 2, .key = 2, .state = IB_SM_MASTER}};
    assert_int_equal(sm_choose(&self, survey, 0).move, SM_FOLLOW);
    self.state = IB_SM_MASTER;
    assert_int_equal(sm_choose(&self, survey, 0).move, SM_CONTEST);

    /* Nor is the subnet handed to a stranger. */
    survey->peers[0].info.state = IB_SM_STANDBY;
    survey->peers[0].info.priority = 15;
    assert_int_equal(sm_choose(&self, survey, 0).move, SM_LEAD);
    survey->peers[0].info.key = CONFIG_PUBLIC_KEY;
    assert_int_equal(sm_choose(&self, survey, 0).move, SM_HAND_OVER);
    assert_int_equal(sm_choose(&self, survey, 2).move, SM_LEAD);
    free(survey);
}

static void an_observer_sees_the_tables_and_sends_no_set(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig->observe = true;

    struct manager *observer = rig_start(rig, "a");
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(sim_counts(rig->sim)->sets, 0);
    assert_int_equal(rig_report(observer)->census.links, 6);

    rig->observe = false;
    rig_bring_up(rig, "a");
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(state_of(observer), IB_SM_NOT_ACTIVE);
    assert_int_equal(observer->sets, 0);
    assert_true(observer->report.role.has_other);

    const struct fabric *seen = observer->report.fabric;
    const struct fabric_lft *lft = fabric_node(seen, node_named(seen, "right"))->lft;
    assert_memory_equal(lft->exits, sim_lft(rig->sim, rig_node(rig, "right")), lft->top + 1);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_waits_until_the_sm_knows_its_own_guid),
        cmocka_unit_test(a_lesser_sm_stands_by_and_writes_nothing),
        cmocka_unit_test(the_best_sm_ends_up_master_in_any_start_order),
        cmocka_unit_test(a_handover_moves_no_lid_and_no_route),
        cmocka_unit_test(a_standby_takes_over_from_a_master_that_is_gone),
        cmocka_unit_test(a_handover_that_never_arrives_leaves_one_master),
        cmocka_unit_test(a_master_that_missed_a_better_sm_is_reminded),
        cmocka_unit_test(a_sweep_that_waits_for_ever_counts_as_stalled),
        cmocka_unit_test(merged_subnets_end_with_one_master),
        cmocka_unit_test(replies_that_come_after_the_role_is_lost_change_nothing),
        cmocka_unit_test(commands_need_the_key_and_the_right_state),
        cmocka_unit_test(a_master_with_another_key_is_never_fought),
        cmocka_unit_test(an_observer_sees_the_tables_and_sends_no_set),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
