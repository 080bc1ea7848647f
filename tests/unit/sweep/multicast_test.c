/* Multicast tables: what they deliver, and that no write ever lets a packet circle. */
#include "route/multicast.h"
#include "sm/program/program.h"
#include "tests/support/registrant.h"

enum {
    UNUSED_GROUP = FABRIC_MFT_BLOCK - 1
};

static bool forwards(struct rig *rig, fabric_port_id port, unsigned group)
{
    const struct fabric_port *exit = fabric_port(rig->fabric, port);

    return sim_mft_forwards(rig->sim, exit->node, (uint16_t)(FABRIC_FIRST_MLID + group),
                            exit->number);
}

static bool carries(struct rig *rig, fabric_port_id port, unsigned group)
{
    return fabric_is_trunk(rig->fabric, port) && forwards(rig, port, group) &&
           ib_get(sim_port_info(rig->sim, port), IB_PORT_STATE) == FABRIC_ACTIVE;
}

static void assert_all_joined(struct rig *rig)
{
    struct sim_verdict verdict;

    rig_assert_sound(rig);
    sim_judge(rig->sim, 0, &verdict);
    assert_true(verdict.memberships >= verdict.hosts && verdict.groups > 1);
}

static struct manager *bring_up_with_hosts(struct rig *rig)
{
    struct manager *manager = rig_bring_up(rig, "node00000");

    sim_start_hosts(rig->sim);
    rig_run(rig, 5 * CS_SECOND);
    assert_all_joined(rig);
    return manager;
}

static fabric_port_id link_of_broadcast_tree(struct rig *rig, struct cs_random *random)
{
    for (;;) {
        fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);

        if (carries(rig, port, 0))
            return port;
    }
}

static void joins_are_written_in_batches_without_a_sweep(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t sweeps = rig_report(manager)->last_sweep.number;
    uint64_t routes = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

    (void)state;
    sim_start_hosts(rig->sim);
    rig_run(rig, 5 * CS_SECOND);
    assert_all_joined(rig);
    assert_int_equal(rig_report(manager)->last_sweep.number, sweeps);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), routes);
    assert_in_range(counted(manager->env.counters, "sweep.groups"), 1,
                    manager->report.census.hosts / 4);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT);
    sm_request_sweep(manager->sm);
    rig_await_sweep(manager);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT), written);
    rig_destroy(rig);
}

static void no_write_makes_a_loop_as_trees_change(void **state)
{
    static const char *const shapes[] = {"ft2:6", "ft3:4", "torus:3,4", "random:10,4,1"};

    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct rig *rig = rig_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 0), seed);
        struct manager *manager = bring_up_with_hosts(rig);
        struct cs_random random = {seed};

        sim_options(rig->sim)->reorder = 30;
        sim_options(rig->sim)->watch = true;
        for (int round = 0; round < 3; round++) {
            fabric_port_id cut = link_of_broadcast_tree(rig, &random);

            sim_unlink(rig->sim, cut);
            rig_run(rig, rig->config.sweep_interval + CS_SECOND);
            assert_all_joined(rig);
            sim_relink(rig->sim, cut);
            rig_await_calm(manager);
            assert_all_joined(rig);
        }
        assert_int_equal(sim_counts(rig->sim)->reregistrations, 0);
        rig_destroy(rig);
    }
}

static void a_table_that_cannot_be_written_closes_no_loop(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct rig *rig = rig_create(generate("torus:3,4", seed, 0), seed);
        struct manager *manager = bring_up_with_hosts(rig);
        struct cs_random random = {seed};
        fabric_node_id stuck = fabric_port(rig->fabric, link_of_broadcast_tree(rig, &random))->node;

        sim_options(rig->sim)->watch = true;
        sim_refuse_set(rig->sim, stuck, UMAD_SM_ATTR_MCAST_FT, SIM_ANY_MODIFIER, 1000000);
        for (int cuts = 0; cuts < 3; cuts++) {
            sim_unlink(rig->sim, link_of_broadcast_tree(rig, &random));
            rig_run(rig, CS_SECOND);
        }
        sim_refuse_set(rig->sim, stuck, UMAD_SM_ATTR_MCAST_FT, SIM_ANY_MODIFIER, 0);
        rig_run(rig, rig->config.sweep_interval);
        rig_await_calm(manager);
        assert_all_joined(rig);
        rig_destroy(rig);
    }
}

static bool lose_joins(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)context, (void)from, (void)length;
    return ib_get(mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM;
}

static void a_new_master_serves_the_old_members_for_a_while(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    fabric_port_id gate = fabric_peer(rig->fabric, rig_port(rig, "node00021", 1));

    (void)state;
    rig_kill(bring_up_with_hosts(rig));
    rig_wipe_store(rig, "node00000");
    sim_tap(rig->sim, lose_joins, NULL);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT);
    rig_start(rig, "node00000");
    rig_run(rig, SM_GROUPS_GRACE - CS_SECOND);
    assert_true(forwards(rig, gate, 0));
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT), written);
    rig_run(rig, 2 * CS_SECOND);
    FABRIC_EACH_PORT(port, rig->fabric)
        assert_false(fabric_on_switch(rig->fabric, port) && forwards(rig, port, 0));
    rig_destroy(rig);
}

/* Leaves a master that knows nothing of "node00021", and cannot ask it. */
static struct rig *inherit_a_port_without_reregister(void)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    rig_plant(rig, "node00021", 1, IB_PORT_CAPABILITIES,
              rig_field(rig, "node00021", 1, IB_PORT_CAPABILITIES) & ~IB_CAP_CLIENT_REREGISTER);
    rig_kill(bring_up_with_hosts(rig));
    rig_wipe_store(rig, "node00000");
    rig_start(rig, "node00000");
    rig_run(rig, 2 * SM_GROUPS_GRACE);
    return rig;
}

static void a_port_that_cannot_be_asked_to_rejoin_can_still_leave(void **state)
{
    struct rig *rig = inherit_a_port_without_reregister();
    fabric_port_id gate = fabric_peer(rig->fabric, rig_port(rig, "node00021", 1));
    struct sa_client client = sa_client_on(rig, "node00021");

    (void)state;
    assert_int_equal(join(&client, IPV4, BROADCAST, FULL), 0);
    rig_run(rig, CS_SECOND);
    assert_true(forwards(rig, gate, 0));
    assert_int_equal(leave(&client, IPV4, BROADCAST, FULL), 0);
    rig_run(rig, CS_SECOND);
    assert_false(forwards(rig, gate, 0));
    rig_destroy(rig);
}

static void a_port_that_cannot_be_asked_to_rejoin_is_served_while_its_link_lasts(void **state)
{
    struct rig *rig = inherit_a_port_without_reregister();
    fabric_port_id gate = fabric_peer(rig->fabric, rig_port(rig, "node00021", 1));
    struct cs_counters *counters = rig->managers[0]->env.counters;
    uint64_t sweeps = counted(counters, "sweep.groups");

    (void)state;
    rig_run(rig, SM_GROUPS_GRACE);
    assert_true(forwards(rig, gate, 0));
    assert_int_equal(counted(counters, "sweep.groups"), sweeps);

    sim_tap(rig->sim, lose_joins, NULL);
    for (int back = 0; back < 2; back++) {
        (back ? sim_relink : sim_unlink)(rig->sim, gate);
        rig_run(rig, 5 * CS_SECOND);
    }
    assert_false(forwards(rig, gate, 0));
    rig_destroy(rig);
}

static void hosts_reregister_once_after_a_restart_or_being_cut_off(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    const struct sim_counts *counts = sim_counts(rig->sim);
    struct manager *manager = rig_restart(bring_up_with_hosts(rig), "node00000");

    (void)state;
    sim_reboot(rig->sim, rig_node(rig, "node00009"));
    rig_run(rig, 2 * SM_GROUPS_GRACE);
    assert_int_equal(counts->reregistrations, 32);
    assert_all_joined(rig);

    for (int back = 0; back < 2; back++) {
        for (unsigned port = 5; port <= 8; port++)
            (back ? sim_relink : sim_unlink)(rig->sim, rig_port(rig, "leaf003", port));
        rig_run(rig, 5 * CS_SECOND);
    }
    rig_await_calm(manager);
    assert_int_equal(counts->reregistrations, 32 + 4);
    assert_all_joined(rig);
    rig_destroy(rig);
}

static void a_port_that_was_cut_off_rejoins_though_its_host_stayed_known(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    add_host(fabric, "node00000", 1);
    cable(fabric, "node00000", 1, "left", 3);
    add_host(fabric, "both", 2);
    cable(fabric, "both", 1, "left", 4);
    cable(fabric, "both", 2, "right", 4);

    struct rig *rig = rig_create(fabric, 1);
    struct manager *manager = bring_up_with_hosts(rig);
    for (int back = 0; back < 2; back++) {
        for (unsigned port = 7; port <= 8; port++)
            (back ? sim_relink : sim_unlink)(rig->sim, rig_port(rig, "right", port));
        rig_run(rig, 5 * CS_SECOND);
    }
    rig_await_calm(manager);
    assert_int_equal(sim_counts(rig->sim)->reregistrations, 3);
    assert_all_joined(rig);
    rig_destroy(rig);
}

static void junk_is_wiped_before_a_link_comes_up(void **state)
{
    struct rig *rig = rig_create(generate("torus:3,3", 1, 0), 1);

    (void)state;
    rig_await_stage(rig_start(rig, "node00000"), "arm");
    FABRIC_EACH_PORT(port, rig->fabric)
        assert_false(fabric_on_switch(rig->fabric, port) && forwards(rig, port, UNUSED_GROUP));
    rig_destroy(rig);
}

static unsigned exits_for(struct route_multicast *multicast, const struct fabric *fabric)
{
    unsigned count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_mft_block *block =
            fabric_table_get(route_multicast_table(multicast, id), 0);

        count += block ? (unsigned)__builtin_popcount(block->masks[0]) : 0;
    }
    return count;
}

static void put_member(struct route_multicast *multicast, const struct fabric *fabric,
                       const char *host, bool receives)
{
    struct fabric_table *table = NULL;

    fabric_table_put(&table, 0, &(struct fabric_join){0, receives}, sizeof(struct fabric_join));
    route_multicast_put(multicast, fabric_peer(fabric, port_named(fabric, host, 1)), table);
    fabric_table_release(table);
}

static void a_tree_is_pruned_to_its_members(void **state)
{
    /* The tree hangs from the last leaf. Each link counts twice, and each receiver once. */
    static const struct {
        const char *other;
        bool receives;
        unsigned exits;
    } cases[] = {{"node00000", true, 1},
                 {"node00001", true, 2},
                 {"node00001", false, 1},
                 {"node00005", true, 6},
                 {"node00031", false, 5}};
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    const struct fabric *fabric = rig_report(rig_bring_up(rig, "node00000"))->fabric;
    struct route_trees trees = {{(fabric_lid)rig_field(rig, "node00031", 1, IB_PORT_LID)}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric_changes changed = {0};
        struct route_multicast *multicast = route_multicast_create(
            &(struct route_job){.fabric = fabric, .trees = trees}, NULL, NULL, &changed);

        put_member(multicast, fabric, cases[i].other, cases[i].receives);
        put_member(multicast, fabric, "node00000", true);
        assert_int_equal(exits_for(multicast, fabric), cases[i].exits);
        route_multicast_destroy(multicast);
        fabric_changes_free(&changed);
    }
    rig_destroy(rig);
}

static void post_alias(struct manager *manager, uint64_t port_guid, uint64_t guid)
{
    uint64_t aliases[] = {[9] = guid};
    struct sa_registered port = {.guid = port_guid};
    struct sa_updates draft = {0};

    if (guid)
        fabric_table_put(&port.aliases, 0, aliases, sizeof(aliases));
    sa_draft_put(&draft, 0, port);
    sa_exchange_post_updates(manager->env.exchange, sa_updates_of(&draft));
    fabric_pages_free(&draft.ports);
    rig_run(manager->rig, CS_MS);
}

static void an_alias_is_written_to_its_port_and_cleared(void **state)
{
    static const uint64_t alias = 0x0014050000000001;
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    fabric_port_id port = rig_port(rig, "c", 1);

    (void)state;
    post_alias(manager, fabric_port(rig->fabric, port)->guid, alias);
    assert_true(sim_has_guid(rig->sim, port, alias));
    post_alias(manager, fabric_port(rig->fabric, port)->guid, alias);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_GUID_INFO), 1);
    post_alias(manager, 0, 0);
    assert_false(sim_has_guid(rig->sim, port, alias));
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void an_alias_that_ends_during_a_sweep_is_cleared(void **state)
{
    static const uint64_t alias = 0x0014050000000001;

    (void)state;
    for (int flaps = 0; flaps < 2; flaps++) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *manager = rig_bring_up(rig, "a");
        fabric_port_id port = rig_port(rig, "c", 1);

        post_alias(manager, fabric_port(rig->fabric, port)->guid, alias);
        if (flaps)
            sim_flap(rig->sim, port, 1, CS_SECOND);
        else
            sm_request_sweep(manager->sm);
        rig_await_stage(manager, "discover");
        post_alias(manager, 0, 0);
        rig_run(rig, 30 * CS_SECOND);
        assert_false(sim_has_guid(rig->sim, port, alias));
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joins_are_written_in_batches_without_a_sweep),
        cmocka_unit_test(no_write_makes_a_loop_as_trees_change),
        cmocka_unit_test(a_table_that_cannot_be_written_closes_no_loop),
        cmocka_unit_test(a_new_master_serves_the_old_members_for_a_while),
        cmocka_unit_test(a_port_that_cannot_be_asked_to_rejoin_is_served_while_its_link_lasts),
        cmocka_unit_test(a_port_that_cannot_be_asked_to_rejoin_can_still_leave),
        cmocka_unit_test(hosts_reregister_once_after_a_restart_or_being_cut_off),
        cmocka_unit_test(a_port_that_was_cut_off_rejoins_though_its_host_stayed_known),
        cmocka_unit_test(junk_is_wiped_before_a_link_comes_up),
        cmocka_unit_test(a_tree_is_pruned_to_its_members),
        cmocka_unit_test(an_alias_is_written_to_its_port_and_cleared),
        cmocka_unit_test(an_alias_that_ends_during_a_sweep_is_cleared),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
