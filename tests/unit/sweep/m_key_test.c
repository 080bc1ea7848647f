/* M_Keys on a fabric that enforces them, in virtual time. */
#include "config/config.h"
#include "tests/support/orders.h"

#define LEASE (60 * CS_SECOND)
#define SECRET_SM_KEY 0x55

static const char *const modes[] = {"shared", "per-port"};

/* Each generation is the only one in the key file. */
static void use_keys(struct rig *rig, const char *mode, unsigned level, uint8_t generation)
{
    rig->config.secrets = config_secrets_defaults();
    rig->config.secrets.m_key = UINT64_C(0x5ec2e70000000000) + generation;
    memset(&rig->config.secrets.m_key_secret, generation, CONFIG_SECRET_SIZE);
    rig->config.m_key_protection = level;
    rig->config.m_key_lease = LEASE;
    rig_set(rig, "Security/MKey", mode);
}

static struct manager *bring_up(void **state, const char *mode, unsigned level)
{
    struct rig *rig = rig_create_in(*state, two_switches(), 1);

    use_keys(rig, mode, level, 1);
    return rig_bring_up(rig, "a");
}

static unsigned ports_with_wanted_key(struct rig *rig)
{
    unsigned count = 0;

    FABRIC_EACH_PORT(port, rig->fabric) {
        struct config_m_keys keys = config_m_keys_wanted(&rig->config);
        uint64_t wanted = config_m_key_for(&keys, fabric_port(rig->fabric, port)->guid);
        const uint8_t *info = sim_port_info(rig->sim, port);

        count +=
            fabric_is_end_port(rig->fabric, port) && ib_get(info, IB_PORT_M_KEY) == wanted &&
            ib_get(info, IB_PORT_M_KEY_PROTECT) == (wanted ? rig->config.m_key_protection : 0) &&
            ib_get(info, IB_PORT_M_KEY_LEASE) == (wanted ? LEASE / CS_SECOND : 0);
    }
    return count;
}

static void assert_all_keyed(struct manager *manager)
{
    struct rig *rig = manager->rig;

    rig_await_calm(manager);
    assert_int_equal(ports_with_wanted_key(rig),
                     manager->report.census.hosts + manager->report.census.switches);
    assert_int_equal(manager->report.census.hosts + manager->report.census.switches, 6);
    assert_int_equal(rig_times_logged(manager, "5ec2e7"), 0);
    rig_assert_sound(rig);
}

static uint64_t violations(const struct rig *rig)
{
    return sim_counts(rig->sim)->drops[SIM_DROP_M_KEY];
}

static void keys_cost_no_request_and_fm_never_sends_a_wrong_one(void **state)
{
    struct manager *manager = bring_up(state, "off", 0);
    uint64_t sets_without_keys = manager->sets;

    rig_destroy(manager->rig);
    for (unsigned i = 0; i < 4 * CS_COUNT(modes); i++) {
        manager = bring_up(state, modes[i % 2], i / 2);

        struct rig *rig = manager->rig;
        assert_int_equal(manager->sets, sets_without_keys);
        assert_in_range(rig_time_to_heal(rig, "left", 7), 0, 10 * CS_MS);
        sim_relink(rig->sim, rig_port(rig, "left", 7));
        sim_reboot(rig->sim, rig_node(rig, "right"));
        rig_run(rig, 2 * LEASE);
        assert_all_keyed(manager);
        manager = rig_restart(manager, "a");
        assert_all_keyed(manager);
        assert_int_equal(violations(rig), 0);
        assert_int_equal(rig_field(rig, "c", 1, IB_PORT_M_KEY) ==
                             rig_field(rig, "d", 1, IB_PORT_M_KEY),
                         i % 2 == 0);
        rig_destroy(rig);
    }
}

static void a_reload_changes_keys_levels_and_modes(void **state)
{
    static const struct {
        const char *mode;
        unsigned level;
        uint8_t generation;
    } steps[] = {{"shared", 1, 1},   {"shared", 2, 1},   {"shared", 2, 2}, {"per-port", 3, 2},
                 {"per-port", 1, 3}, {"per-port", 2, 3}, {"off", 0, 3}};
    struct manager *manager = bring_up(state, "off", 0);
    struct rig *rig = manager->rig;
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

    for (size_t i = 0; i < CS_COUNT(steps); i++) {
        uint64_t sets = manager->sets;

        use_keys(rig, steps[i].mode, steps[i].level, steps[i].generation);
        rig_reload(manager, NULL);
        rig_run(rig, 100 * CS_MS);
        assert_int_equal(ports_with_wanted_key(rig), 6);
        assert_int_equal(manager->sets - sets, 6);
        assert_all_keyed(manager);
    }
    assert_int_equal(violations(rig), 0);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_int_equal(rig_times_logged(manager, "removing the M_Key from 6 live ports"), 1);
    rig_destroy(rig);
}

static void run_until_keyed(struct rig *rig, unsigned ports)
{
    cs_time limit = sim_now(rig->sim) + CS_SECOND;

    while (ports_with_wanted_key(rig) < ports) {
        assert_true(sim_now(rig->sim) < limit);
        rig_run(rig, 1);
    }
}

/* The key file has moved on once more, so only the store knows the two keys that ports hold. */
static void a_crash_in_mid_change_needs_no_lease(void **state)
{
    for (unsigned i = 0; i < 12; i++) {
        struct manager *manager = bring_up(state, modes[i % 2], 1 + i / 2 % 2);
        struct rig *rig = manager->rig;

        use_keys(rig, modes[i % 2], 1 + i / 2 % 2, 2);
        rig_reload(manager, NULL);
        run_until_keyed(rig, 1 + i / 4 * 2);
        rig_kill(manager);
        use_keys(rig, modes[i % 2], 1 + i / 2 % 2, 3);
        manager = rig_start(rig, "a");
        rig_run(rig, LEASE / 10);
        assert_int_equal(ports_with_wanted_key(rig), 6);
        assert_all_keyed(manager);
        rig_destroy(rig);
    }
}

static void a_host_that_reboots_in_mid_change_is_set_up_anew(void **state)
{
    struct manager *manager = bring_up(state, "shared", 1);
    struct rig *rig = manager->rig;
    struct sim_options *options = sim_options(rig->sim);

    options->boot_time = options->train_time = options->reset_time = 1;
    for (uint8_t delay = 0; delay < 30; delay++) {
        use_keys(rig, "shared", 1, delay + 2);
        rig_reload(manager, NULL);
        rig_run(rig, delay);
        sim_reboot(rig->sim, rig_node(rig, "d"));
        assert_all_keyed(manager);
    }
    rig_destroy(rig);
}

static void a_change_survives_loss(void **state)
{
    for (uint8_t i = 0; i < 4; i++) {
        struct manager *manager = bring_up(state, modes[i % 2], 1 + i / 2);
        struct rig *rig = manager->rig;

        sim_options(rig->sim)->request_loss = sim_options(rig->sim)->response_loss = 10;
        for (uint8_t generation = 2; generation < 12; generation++) {
            use_keys(rig, modes[i % 2], 1 + i / 2, generation);
            rig_reload(manager, NULL);
            rig_run(rig, LEASE / 4);
            assert_int_equal(ports_with_wanted_key(rig), 6);
        }

        /* Once it is over, a resend is no cause to try an old key. */
        uint64_t so_far = violations(rig);
        for (int sweeps = 0; sweeps < 5; sweeps++) {
            sm_request_sweep(manager->sm);
            rig_run(rig, LEASE / 4);
        }
        assert_int_equal(violations(rig), so_far);
        sim_options(rig->sim)->request_loss = sim_options(rig->sim)->response_loss = 0;
        assert_all_keyed(manager);
        rig_destroy(rig);
    }
}

static void a_host_that_missed_changes_comes_back(void **state)
{
    for (unsigned i = 0; i < 4; i++) {
        struct manager *manager = bring_up(state, modes[i % 2], 1 + i / 2);
        struct rig *rig = manager->rig;

        sim_unlink(rig->sim, rig_port(rig, "d", 1));
        for (uint8_t generation = 2; generation <= 6; generation++) {
            use_keys(rig, modes[i % 2], 1 + i / 2, generation);
            rig_reload(manager, NULL);
            rig_await_calm(manager);
        }
        sim_relink(rig->sim, rig_port(rig, "d", 1));
        rig_run(rig, LEASE / 4);
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        assert_all_keyed(manager);
        rig_destroy(rig);
    }
}

static uint64_t key_of(struct rig *rig, const char *node)
{
    return rig_field(rig, node, 0, IB_PORT_M_KEY);
}

static bool refuse_switch_keys_to_d(void *context, fabric_port_id from, const uint8_t *mad,
                                    size_t length)
{
    struct rig *rig = context;
    uint64_t key = ib_get(mad, IB_SMP_M_KEY);

    (void)length;
    if (from == rig_port(rig, "a", 1) &&
        ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        ib_get(mad, IB_SMP_HOP_COUNT) == 3 && mad[IB_SMP_INITIAL_PATH + 3] == 2)
        assert_true(key != key_of(rig, "left") && key != key_of(rig, "right"));
    return true;
}

static void new_cables_come_up_and_a_silent_host_learns_no_key(void **state)
{
    struct manager *manager = bring_up(state, "per-port", 2);
    struct rig *rig = manager->rig;

    sim_tap(rig->sim, refuse_switch_keys_to_d, rig);
    sim_mute(rig->sim, rig_node(rig, "d"), true);
    sim_flap(rig->sim, rig_port(rig, "d", 1), 1, CS_SECOND);
    sim_connect(rig->sim, rig_port(rig, "left", 5), rig_port(rig, "right", 6));
    rig_run(rig, LEASE / 4);
    assert_int_equal(rig_field(rig, "left", 5, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(ports_with_wanted_key(rig), 6);
    sim_mute(rig->sim, rig_node(rig, "d"), false);
    assert_all_keyed(manager);
    rig_destroy(rig);
}

static void a_new_master_finds_the_old_key_in_its_key_file(void **state)
{
    for (unsigned i = 0; i < 4; i++) {
        struct manager *manager = bring_up(state, modes[i % 2], 1 + i / 2);
        struct rig *rig = manager->rig;
        struct config_secrets old = rig->config.secrets;

        rig_kill(manager);
        use_keys(rig, modes[i % 2], 1 + i / 2, 2);
        rig->config.secrets.old_m_key = old.m_key;
        rig->config.secrets.old_m_key_secret = old.m_key_secret;
        rig->config.cabling_plan = rig->fabric;
        manager = rig_start(rig, "c");
        rig_run(rig, LEASE / 4);
        assert_int_equal(ports_with_wanted_key(rig), 6);
        assert_all_keyed(manager);
        rig_destroy(rig);
    }
}

struct pair {
    struct manager *master, *standby;
    struct config old; /* which the standby still has */
};

/* Starts both by the rig's config, and gives only the master the next M_Key. */
static struct pair leave_standby_behind(struct rig *rig, const char *mode, unsigned level)
{
    struct pair pair;

    rig->config.cabling_plan = rig->fabric;
    pair.master = rig_bring_up(rig, "a");
    pair.old = rig->config;
    pair.standby = rig_start(rig, "c");
    rig_run(rig, 10 * CS_SECOND);
    use_keys(rig, mode, level, 2);
    rig->config.secrets.sm_key = pair.old.secrets.sm_key;
    rig->config.secrets.peer_secret = pair.old.secrets.peer_secret;
    rig_reload(pair.master, NULL);
    return pair;
}

static void a_standby_with_the_old_key_file_takes_over_after_a_change(void **state)
{
    for (unsigned i = 0; i < 4; i++) {
        struct rig *rig = rig_create_in(*state, two_switches(), 1);

        use_keys(rig, modes[i % 2], 1 + i / 2, 1);
        rig->config.secrets.peer_secret.bytes[0] = 1;

        struct pair pair = leave_standby_behind(rig, modes[i % 2], 1 + i / 2);
        rig_run(rig, LEASE / 2);
        assert_int_equal(rig_report(pair.standby)->role.state, IB_SM_STANDBY);
        assert_int_equal(ports_with_wanted_key(rig), 6);
        rig_kill(pair.master);
        rig->config = pair.old;
        rig_run(rig, LEASE / 2);
        assert_int_equal(ports_with_wanted_key(rig), 6);
        assert_all_keyed(pair.standby);
        rig_destroy(rig);
    }
}

static void a_standby_that_restarts_with_the_old_key_file_is_handed_the_subnet(void **state)
{
    for (unsigned i = 0; i < 4; i++) {
        struct rig *rig = rig_create_in(*state, two_switches(), 1);

        use_keys(rig, modes[i % 2], 1 + i / 2, 1);
        rig->config.secrets.sm_key = SECRET_SM_KEY;

        struct pair pair = leave_standby_behind(rig, modes[i % 2], 1 + i / 2);
        rig_run(rig, 10 * CS_SECOND);
        rig_kill(pair.standby);
        rig->config = pair.old;
        pair.standby = rig_start(rig, "c");
        rig_run(rig, LEASE / 2);
        assert_int_equal(rig_times_logged(pair.master, "is ignored"), 0);
        assert_int_equal(rig_times_logged(pair.master, "had been replaced"), 0);
        rig_stop(pair.master);
        assert_int_equal(rig_times_logged(pair.standby, "handed over"), 1);
        rig_run(rig, LEASE / 2);
        assert_int_equal(rig_times_logged(pair.standby, "had been replaced"), 1);
        rig_destroy(rig);
    }
}

static void the_need_for_a_plan_is_named_only_where_it_exists(void **state)
{
    for (unsigned level = 1; level <= 2; level++) {
        struct manager *manager = bring_up(state, "per-port", level);

        assert_int_equal(rig_has_finding(manager, FINDING_STANDBY_NEEDS_PLAN, NULL),
                         level == 2 && *state == &ib_infiniband);
        rig_destroy(manager->rig);
    }
}

static void a_lost_key_is_named_and_the_lease_ends_it(void **state)
{
    for (unsigned level = 1; level <= 2; level++) {
        struct manager *manager = bring_up(state, "shared", level);
        struct rig *rig = manager->rig;

        rig_plant(rig, "d", 1, IB_PORT_M_KEY, 0xf0e1);
        sm_request_sweep(manager->sm);
        rig_run(rig, LEASE / 2);
        assert_true(rig_has_finding(
            manager, level == 1 ? FINDING_SMP_UNANSWERED : FINDING_NODE_UNRESPONSIVE, "M_Key"));
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_run(rig, LEASE);
        assert_all_keyed(manager);
        rig_destroy(rig);
    }
}

/* As `ibportstate` on a neighbouring host would, without the key. */
static void knock_at_neighbour(struct rig *rig, const char *host)
{
    struct sim_client *client = sim_open(rig->sim, rig_port(rig, host, 1));
    struct ib_smp smp = {.method = UMAD_METHOD_SET,
                         .attribute = UMAD_SM_ATTR_PORT_INFO,
                         .route = {.hops = 2, .exits = {0, 1, 2}}};
    int agent = sim_register(client, &(struct sim_registration){UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                                                IB_SMP_CLASS_VERSION, .smi = true});
    uint8_t mad[IB_MAD_MAX];
    size_t length = ib_infiniband.frame(mad, &smp, 1);

    sim_send(client, agent, &(struct sim_address){.lid = IB_PERMISSIVE_LID}, mad, length, 100, 0);
    rig_run(rig, CS_SECOND);
    sim_close(client);
}

static void a_lease_that_a_stranger_starts_never_runs_out(void **state)
{
    struct manager *manager = bring_up(state, "shared", 2);
    struct rig *rig = manager->rig;

    rig->config.sweep_interval = 10 * LEASE;
    rig_reload(manager, NULL);
    rig_await_sweep(manager);
    rig_lose_traps(rig);
    for (uint64_t knocks = 1; knocks <= 3; knocks++) {
        knock_at_neighbour(rig, "c");
        assert_int_equal(violations(rig), knocks);
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_M_KEY_PROTECT), 2);
        rig_run(rig, 2 * LEASE);
    }
    assert_all_keyed(manager);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(keys_cost_no_request_and_fm_never_sends_a_wrong_one),
        IN_BOTH_FAMILIES(a_reload_changes_keys_levels_and_modes),
        IN_BOTH_FAMILIES(a_crash_in_mid_change_needs_no_lease),
        IN_BOTH_FAMILIES(a_host_that_reboots_in_mid_change_is_set_up_anew),
        IN_BOTH_FAMILIES(a_change_survives_loss),
        IN_BOTH_FAMILIES(a_host_that_missed_changes_comes_back),
        cmocka_unit_test_prestate(new_cables_come_up_and_a_silent_host_learns_no_key,
                                  (void *)&ib_infiniband),
        IN_BOTH_FAMILIES(a_new_master_finds_the_old_key_in_its_key_file),
        IN_BOTH_FAMILIES(a_standby_with_the_old_key_file_takes_over_after_a_change),
        IN_BOTH_FAMILIES(a_standby_that_restarts_with_the_old_key_file_is_handed_the_subnet),
        IN_BOTH_FAMILIES(the_need_for_a_plan_is_named_only_where_it_exists),
        IN_BOTH_FAMILIES(a_lost_key_is_named_and_the_lease_ends_it),
        cmocka_unit_test_prestate(a_lease_that_a_stranger_starts_never_runs_out,
                                  (void *)&ib_infiniband),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
