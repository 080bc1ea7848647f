/* Faults on a running fabric, in virtual time. */
#include "cs/random.h"
#include "tests/support/rig.h"

enum {
    SAVED_LIDS = 256
};

struct saved_tables {
    uint8_t (*exits)[SAVED_LIDS];
};

static struct saved_tables save_tables(struct rig *rig)
{
    struct saved_tables saved = {cs_alloc(rig->fabric->node_count, SAVED_LIDS)};

    FABRIC_EACH_NODE(id, rig->fabric) {
        if (fabric_is_switch(fabric_node(rig->fabric, id)))
            memcpy(saved.exits[id], sim_lft(rig->sim, id), SAVED_LIDS);
    }
    return saved;
}

static unsigned blocks_changed_since(struct rig *rig, struct saved_tables saved)
{
    unsigned changed = 0;

    FABRIC_EACH_NODE(id, rig->fabric) {
        for (size_t at = 0; fabric_is_switch(fabric_node(rig->fabric, id)) && at < SAVED_LIDS;
             at += FABRIC_LFT_BLOCK)
            changed +=
                memcmp(saved.exits[id] + at, sim_lft(rig->sim, id) + at, FABRIC_LFT_BLOCK) != 0;
    }
    return changed;
}

/* Fails on a Set of a block that the switch holds already. */
static bool refuse_needless_writes(void *context, fabric_port_id from, const uint8_t *mad,
                                   size_t length)
{
    struct rig *rig = context;
    fabric_node_id node = fabric_port(rig->fabric, from)->node;

    (void)length;
    if (ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_SET ||
        ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_LINEAR_FT)
        return true;
    for (uint64_t hop = 1; hop <= ib_get(mad, IB_SMP_HOP_COUNT); hop++)
        node = fabric_neighbour(rig->fabric,
                                fabric_port_at(rig->fabric, node, mad[IB_SMP_INITIAL_PATH + hop]));
    assert_memory_not_equal(sim_lft(rig->sim, node) +
                                ib_get(mad, IB_MAD_MODIFIER) * FABRIC_LFT_BLOCK,
                            mad + IB_SMP_DATA, FABRIC_LFT_BLOCK);
    return true;
}

static void a_cut_link_is_healed_at_once_with_only_the_blocks_that_differ(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct saved_tables saved = save_tables(rig);
    cs_time cut_at = sim_now(rig->sim);

    (void)state;
    sim_tap(rig->sim, refuse_needless_writes, rig);
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 12));
    rig_await_calm(manager);
    rig_assert_sound(rig);
    assert_true(sim_counts(rig->sim)->last_set - cut_at < 100 * CS_MS);
    assert_int_not_equal(blocks_changed_since(rig, saved), 0);
    assert_true(sim_counts(rig->sim)->traps_repressed > 0);
    assert_int_equal(rig_times_logged(manager, "link lost: "), 1);
    assert_contains(manager->logged, "(trap 128, a link changed at ");

    /* The routes to hosts go back to where they were. */
    sim_relink(rig->sim, rig_port(rig, "leaf003", 12));
    rig_run(rig, 10 * CS_SECOND);
    FABRIC_EACH_PORT(port, rig->fabric) {
        uint64_t lid = ib_get(sim_port_info(rig->sim, port), IB_PORT_LID);

        if (fabric_on_switch(rig->fabric, port) || !fabric_is_end_port(rig->fabric, port))
            continue;
        FABRIC_EACH_NODE(id, rig->fabric)
            assert_true(!strstr(fabric_node(rig->fabric, id)->description, "leaf") ||
                        sim_lft(rig->sim, id)[lid] == saved.exits[id][lid]);
    }
    free(saved.exits);
    rig_destroy(rig);
}

static void no_write_breaks_or_loops_a_working_route(void **state)
{
    static const char *const shapes[] = {"ft3:4", "ft3:6", "torus:4,4", "dragonfly:3,2,1",
                                         "random:12,4,1"};

    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct cs_random random = {seed};
        fabric_port_id cut[2] = {0, 0};

        sim_options(rig->sim)->watch = true;
        sim_options(rig->sim)->reorder = 30;
        for (size_t i = 0; i < 8; i++) {
            fabric_port_id *port = &cut[i % 2];

            if (i >= 2)
                assert_true(sim_relink(rig->sim, *port));
            rig_run(rig, 3 * CS_SECOND);
            *port = rig_cut_any_trunk(rig, &random);
            rig_await_calm(manager);
            rig_assert_sound(rig);
        }
        rig_destroy(rig);
    }
}

static void a_returning_link_gets_no_route_until_it_is_active(void **state)
{
    struct rig *rig = rig_create(generate("torus:5,5", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    fabric_port_id port = rig_port(rig, "sw02-02", 4);

    (void)state;
    sim_unlink(rig->sim, port);
    rig_await_calm(manager);

    struct saved_tables saved = save_tables(rig);
    sim_relink(rig->sim, port);
    rig_await_stage(manager, "reroute");
    assert_int_equal(rig_field(rig, "sw02-02", 4, IB_PORT_STATE), FABRIC_ACTIVE);
    assert_int_equal(blocks_changed_since(rig, saved), 0);
    rig_await_calm(manager);
    assert_int_not_equal(blocks_changed_since(rig, saved), 0);
    rig_assert_sound(rig);
    free(saved.exits);
    rig_destroy(rig);
}

static void the_light_sweep_catches_lost_traps(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    rig_lose_traps(rig);
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 6));
    rig_run(rig, rig->config.sweep_interval + CS_SECOND);
    assert_contains(manager->logged, "a change that no trap announced");
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* Clearing a switch's change flag must not erase the only sign of a change. */
static void a_link_that_changes_at_any_stage_is_noticed(void **state)
{
    static const char *const stages[] = {"discover", "elect", "route",    "switches", "ports",
                                         "lft",      "arm",   "activate", "confirm"};

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(stages); i++) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), i);
        fabric_port_id port = rig_port(rig, "leaf003", 6);
        bool link_comes = i % 2;

        sim_options(rig->sim)->train_time = 1;
        rig_lose_traps(rig);
        if (link_comes)
            sim_unlink(rig->sim, port);
        rig_await_stage(rig_start(rig, "node00000"), stages[i / 2]);
        assert_true(link_comes ? sim_relink(rig->sim, port) : sim_unlink(rig->sim, port));
        rig_run(rig, 60 * CS_SECOND);
        /* A Set that crosses the cut on its way cannot be helped. */
        sim_forgive(rig->sim);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

/* Nearly all directed routes leave the SM's leaf by its first uplink. */
static void a_cut_in_mid_sweep_is_not_waited_out(void **state)
{
    static const char *const stages[] = {"discover", "pkeys", "ports", "lft", "activate"};

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(stages); i++) {
        struct rig *rig = rig_create(generate("ft2:24", 1, 0), i);
        struct manager *manager = rig_start(rig, "node00000");

        if (i % 2)
            rig_lose_traps(rig);
        rig_await_stage(manager, stages[i / 2]);
        for (uint64_t gets = sim_counts(rig->sim)->gets;
             i < 2 && sim_counts(rig->sim)->gets < gets + 600;)
            rig_run(rig, 20);

        cs_time cut_at = sim_now(rig->sim);
        sim_unlink(rig->sim, rig_port(rig, "leaf000", 13));
        rig_run(rig, 2 * CS_SECOND);
        rig_await_calm(manager);
        assert_in_range(sim_counts(rig->sim)->last_set, cut_at, cut_at + CS_SECOND);
        sim_forgive(rig->sim);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_second_cut_while_healing_is_healed_too(void **state)
{
    (void)state;
    for (cs_time gap = 100; gap < 20 * CS_MS; gap *= 2) {
        struct rig *rig = rig_create(generate("ft2:24", 1, 0), gap);
        struct manager *manager = rig_bring_up(rig, "node00000");

        sim_unlink(rig->sim, rig_port(rig, "leaf020", 20));
        rig_run(rig, gap);

        cs_time cut_at = sim_now(rig->sim);
        sim_unlink(rig->sim, rig_port(rig, "leaf000", 13));
        rig_await_calm(manager);
        assert_in_range(sim_counts(rig->sim)->last_set, cut_at, cut_at + CS_SECOND / 2);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void hosts_that_leave_and_return_move_no_route(void **state)
{
    struct rig *rig = rig_create(generate("torus:3,4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    fabric_lid top = fabric_top_lid(rig_report(manager)->fabric);

    (void)state;
    for (fabric_node_id host = 2; !fabric_is_switch(fabric_node(rig->fabric, host)); host += 2) {
        struct saved_tables saved = save_tables(rig);
        fabric_port_id ports[] = {fabric_port_at(rig->fabric, host, 1),
                                  fabric_port_at(rig->fabric, host + 1, 1)};

        sim_unlink(rig->sim, ports[0]);
        sim_unlink(rig->sim, ports[1]);
        rig_await_calm(manager);
        FABRIC_EACH_NODE(id, rig->fabric) {
            for (fabric_lid lid = 1; fabric_is_switch(fabric_node(rig->fabric, id)) && lid <= top;
                 lid++)
                assert_true(sim_lft(rig->sim, id)[lid] == saved.exits[id][lid] ||
                            sim_lft(rig->sim, id)[lid] == FABRIC_NO_EXIT);
        }
        sim_relink(rig->sim, ports[0]);
        sim_relink(rig->sim, ports[1]);
        rig_run(rig, 5 * CS_SECOND);
        free(saved.exits);
    }
    rig_destroy(rig);
}

static void hosts_that_boot_one_by_one_are_spread_over_the_spines(void **state)
{
    enum {
        HOSTS = 32,
        PER_LEAF = 4
    };

    (void)state;
    /* Each stride visits all the hosts in another order. */
    for (fabric_node_id stride = 1; stride < HOSTS; stride += 6) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), stride);
        unsigned spines_used[HOSTS / PER_LEAF] = {0};

        for (fabric_node_id host = 1; host < HOSTS; host++)
            sim_unlink(rig->sim, fabric_port_at(rig->fabric, host, 1));
        rig_bring_up(rig, "node00000");
        for (fabric_node_id i = 1; i < HOSTS; i++) {
            sim_relink(rig->sim, fabric_port_at(rig->fabric, i * stride % HOSTS, 1));
            rig_run(rig, 3 * CS_SECOND);
        }
        for (fabric_node_id host = PER_LEAF; host < HOSTS; host++) {
            uint64_t lid =
                ib_get(sim_port_info(rig->sim, fabric_port_at(rig->fabric, host, 1)), IB_PORT_LID);

            spines_used[host / PER_LEAF] |= 1U << sim_lft(rig->sim, rig_node(rig, "leaf000"))[lid];
        }
        for (size_t leaf = 1; leaf < CS_COUNT(spines_used); leaf++)
            assert_int_equal(__builtin_popcount(spines_used[leaf]), PER_LEAF);
        rig_destroy(rig);
    }
}

static void what_another_writer_changed_is_put_right(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    uint8_t *entry = &sim_lft(rig->sim, rig_node(rig, "left"))[rig_field(rig, "d", 1, IB_PORT_LID)];

    (void)state;
    /* Another SM has been here: it shows in the SM's LID. */
    *entry = 2;
    rig_plant(rig, "a", 1, IB_PORT_SM_LID, 99);
    rig_plant(rig, "c", 1, IB_PORT_PREFIX, 0xfec0000000000bad);
    rig_run(rig, 3 * CS_SECOND);
    assert_int_equal(rig_field(rig, "c", 1, IB_PORT_PREFIX), FABRIC_DEFAULT_PREFIX);
    rig_assert_sound(rig);

    /* With no such sign, it takes a person to ask. */
    *entry = 2;
    sm_request_sweep(manager->sm);
    rig_await_sweep(manager);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_rebooted_switch_is_written_whole(void **state)
{
    static const char *const switches[] = {"spine001", "leaf002", "leaf000"};
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_bring_up(rig, "node00000");
    for (size_t i = 0; i < CS_COUNT(switches); i++) {
        sim_reboot(rig->sim, rig_node(rig, switches[i]));
        rig_run(rig, 60 * CS_SECOND);
        rig_assert_sound(rig);
    }
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
    rig_destroy(rig);
}

static void a_refused_set_is_named_and_holds_only_its_own_link(void **state)
{
    static const struct {
        const char *node;
        uint16_t attribute;
        const char *problem;
    } cases[] = {
        {"c", UMAD_SM_ATTR_PORT_INFO, "port 1 refused Set(PortInfo) with status 0x001c"},
        {"c", UMAD_SM_ATTR_PKEY_TABLE, "port 1 refused Set(PKey)"},
        {"right", UMAD_SM_ATTR_LINEAR_FT, "port 0 refused Set(LFT)"},
        {"right", UMAD_SM_ATTR_SWITCH_INFO, "port 0 refused Set(SwitchInfo)"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct rig *rig = rig_create(two_switches(), 1);
        size_t count;

        sim_pkeys(rig->sim, rig_port(rig, "c", 1), &count)[1] = 0x8001;
        sim_refuse_set(rig->sim, rig_node(rig, cases[i].node), cases[i].attribute, SIM_ANY_MODIFIER,
                       3);

        struct manager *manager = rig_start(rig, "a");
        rig_await_sweep(manager);
        assert_true(rig_has_finding(manager, FINDING_SMP_REFUSED, cases[i].problem));
        assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_field(rig, "b", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_duplicate_guid_stays_in_init(void **state)
{
    /* Each twin is plugged in nearer to the SM than its original. */
    static const struct {
        const char *original;
        unsigned port;
    } cases[] = {{"d", 1}, {"right", 7}, {"right", 5}, {"right", 1}, {"left", 3}, {"a", 1}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric *fabric = two_switches();

        add_twin(fabric, "twin", node_named(fabric, cases[i].original));

        struct rig *rig = rig_create(fabric, 1);
        struct manager *manager = rig_bring_up(rig, "a");
        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

        sim_connect(rig->sim, rig_port(rig, "twin", cases[i].port), rig_port(rig, "left", 3));
        for (int restarts = 0; restarts < 2; restarts++) {
            rig_run(rig, 30 * CS_SECOND);
            assert_true(rig_has_finding(manager, FINDING_DUPLICATE_GUID, "behind \"left\""));
            assert_int_equal(manager->report.census.active_links, 6);
            rig_kill(manager);
            manager = rig_start(rig, "a");
        }
        assert_int_equal(rig_field(rig, "twin", cases[i].port, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        rig_destroy(rig);
    }
}

static void a_link_that_comes_or_goes_during_discovery_is_no_duplicate(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 400; i++) {
        struct rig *rig =
            rig_create_in(i / 2 % 2 ? &opa_omni_path : &ib_infiniband, two_switches(), 1);
        fabric_port_id port = rig_port(rig, "left", 8);
        bool link_comes = i % 2;

        sim_options(rig->sim)->train_time = 1;
        if (link_comes)
            sim_unlink(rig->sim, port);

        struct manager *manager = rig_start(rig, "a");
        rig_await_stage(manager, "discover");
        rig_run(rig, i / 4 * 4);
        assert_true(link_comes ? sim_relink(rig->sim, port) : sim_unlink(rig->sim, port));
        rig_run(rig, 3 * CS_SECOND);
        rig_await_calm(manager);
        assert_int_equal(rig_times_logged(manager, "duplicate GUID"), 0);
        assert_int_equal(rig_report(manager)->census.active_links, 5 + link_comes);
        rig_destroy(rig);
    }
}

static void an_hour_with_the_own_port_down_takes_two_lines(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    unsigned lines = rig_times_logged(manager, "\n");

    (void)state;
    sim_unlink(rig->sim, rig_port(rig, "a", 1));
    rig_run(rig, 3600 * CS_SECOND);
    assert_true(rig_report(manager)->port_is_down);
    assert_int_equal(manager->report.role.state, IB_SM_DISCOVERING);
    assert_int_equal(rig_times_logged(manager, "\n"), lines + 1);
    sim_relink(rig->sim, rig_port(rig, "a", 1));
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(rig_times_logged(manager, "the local port is up again"), 1);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_trap_storm_makes_few_sweeps_and_few_lines(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    sim_trap_storm(rig->sim, rig_port(rig, "leaf001", 1), UMAD_SM_LINK_STATE_CHANGED_TRAP, 20000,
                   CS_MS);
    sim_trap_storm(rig->sim, rig_port(rig, "leaf002", 1), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                   20000, CS_MS);
    rig_run(rig, 10 * CS_SECOND);
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 6));
    rig_run(rig, 3 * CS_SECOND);
    rig_assert_sound(rig);
    rig_run(rig, 10 * CS_SECOND);
    assert_true(counted(manager->env.counters, "trap.128") > 10000);
    assert_in_range(counted(manager->env.counters, "sweep.incremental"), 5, 40);
    assert_in_range(rig_times_logged(manager, "trap 129, link errors at \"leaf002\""), 1, 45);
    rig_destroy(rig);
}

static void disturb(struct rig *rig, struct cs_random *random)
{
    fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);
    fabric_node_id node = fabric_port(rig->fabric, port)->node;

    if (cs_random_below(random, 8) == 0 && node != rig_node(rig, "node00000"))
        sim_reboot(rig->sim, node);
    else if (!sim_unlink(rig->sim, port))
        sim_relink(rig->sim, port);
}

static void random_faults_on_random_fabrics_end_sound(void **state)
{
    static const char *const shapes[] = {"ft2:6", "ft3:4", "torus:3,4", "dragonfly:3,1,1",
                                         "random:10,4,1"};

    (void)state;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 5), seed);
        struct cs_random random = {seed};

        sim_options(rig->sim)->response_loss = (double)(seed % 3);
        rig_start(rig, "node00000");
        for (int fault = 0; fault < 20; fault++) {
            rig_run(rig, cs_random_below(&random, fault % 2 ? 3 * CS_SECOND : 3 * CS_MS));
            disturb(rig, &random);
        }
        sim_relink(rig->sim, rig_port(rig, "node00000", 1));
        sim_options(rig->sim)->response_loss = 0;
        rig_run(rig, 120 * CS_SECOND);
        /* Only the outcome is judged: a Set that crosses a fault on its way cannot be helped. */
        sim_forgive(rig->sim);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_link_is_healed_at_once_with_only_the_blocks_that_differ),
        cmocka_unit_test(no_write_breaks_or_loops_a_working_route),
        cmocka_unit_test(a_returning_link_gets_no_route_until_it_is_active),
        cmocka_unit_test(the_light_sweep_catches_lost_traps),
        cmocka_unit_test(a_link_that_changes_at_any_stage_is_noticed),
        cmocka_unit_test(a_cut_in_mid_sweep_is_not_waited_out),
        cmocka_unit_test(a_second_cut_while_healing_is_healed_too),
        cmocka_unit_test(hosts_that_leave_and_return_move_no_route),
        cmocka_unit_test(hosts_that_boot_one_by_one_are_spread_over_the_spines),
        cmocka_unit_test(what_another_writer_changed_is_put_right),
        cmocka_unit_test(a_rebooted_switch_is_written_whole),
        cmocka_unit_test(a_refused_set_is_named_and_holds_only_its_own_link),
        cmocka_unit_test(a_duplicate_guid_stays_in_init),
        cmocka_unit_test(a_link_that_comes_or_goes_during_discovery_is_no_duplicate),
        cmocka_unit_test(an_hour_with_the_own_port_down_takes_two_lines),
        cmocka_unit_test(a_trap_storm_makes_few_sweeps_and_few_lines),
        cmocka_unit_test(random_faults_on_random_fabrics_end_sound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
