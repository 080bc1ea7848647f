/* The lasting model: stable ids, shared snapshots, and sweeps that walk only the changes. */
#include "cs/text.h"
#include "fabric/concerns.h"
#include "tests/support/orders.h"

#include <stdlib.h>
#include <string.h>

static struct fabric *snapshot_of(struct manager *manager)
{
    return fabric_share(rig_report(manager)->fabric);
}

static void a_node_that_returns_gets_its_ids_back(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct fabric *first = snapshot_of(manager);
    fabric_node_id leaf = node_named(first, "leaf003");

    (void)state;
    rig_unplug(rig, rig_node(rig, "leaf003"), true);
    rig_await_calm(manager);
    assert_true(fabric_is_away(fabric_node(rig_report(manager)->fabric, leaf)));
    assert_int_equal(manager->report.census.switches, 11);
    rig_unplug(rig, rig_node(rig, "leaf003"), false);
    rig_await_calm(manager);

    const struct fabric *last = rig_report(manager)->fabric;
    assert_int_equal(last->port_count, first->port_count);
    assert_int_equal(last->endpoint_count, first->endpoint_count);
    FABRIC_EACH_PORT(port, first) {
        assert_int_equal(fabric_port(last, port)->guid, fabric_port(first, port)->guid);
        assert_int_equal(fabric_port(last, port)->endpoint, fabric_port(first, port)->endpoint);
        assert_int_equal(fabric_peer(last, port), fabric_peer(first, port));
    }
    fabric_release(first);
    rig_destroy(rig);
}

static void snapshots_share_what_has_not_changed_and_never_change(void **state)
{
    struct rig *rig = rig_create(generate("ft3:16", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    struct fabric *before = snapshot_of(manager);
    struct fabric *copy = fabric_copy(before);
    uint32_t shared = 0;

    (void)state;
    rig_unplug(rig, rig_node(rig, "node00700"), true);
    rig_await_sweep(manager);
    FABRIC_EACH_PORT(port, before) {
        shared += fabric_port(before, port) == fabric_port(rig_report(manager)->fabric, port);
        assert_memory_equal(fabric_port(before, port), fabric_port(copy, port),
                            sizeof(struct fabric_port));
    }
    assert_in_range(shared, before->port_count * 3 / 4, before->port_count - 1);
    fabric_release(before);
    fabric_release(copy);
    rig_destroy(rig);
}

static void lent_pages_are_copied_only_when_edited_or_reclaimed(void **state)
{
    struct fabric *model = generate("ft2:16", 1, 0);
    fabric_port_id last = model->port_count - 1;

    (void)state;
    fabric_edit_port(model, 0)->epoch = 1;
    fabric_lend(model);

    struct fabric *snapshot = fabric_snapshot(model);
    FABRIC_EACH_PORT(port, model)
        assert_ptr_equal(fabric_port(model, port), fabric_port(snapshot, port));
    fabric_edit_port(model, 0)->epoch = 2;
    assert_int_equal(fabric_port(snapshot, 0)->epoch, 1);
    assert_ptr_equal(fabric_port(model, last), fabric_port(snapshot, last));

    fabric_reclaim(model);
    const struct fabric_port *held = fabric_port(model, last);
    assert_ptr_not_equal(held, fabric_port(snapshot, last));
    assert_ptr_equal(held, fabric_edit_port(model, last));
    assert_int_equal(fabric_pages_next_difference(&model->ports, &snapshot->ports, 0), 0);
    assert_int_equal(fabric_pages_next_difference(&model->ports, &snapshot->ports, 1), FABRIC_NONE);
    fabric_release(model);
    fabric_release(snapshot);
}

static void snapshots_share_their_concerns_until_those_change(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    rig_obey(manager, SM_DRAIN, "spine000");
    rig_await_calm(manager);

    struct fabric *before = snapshot_of(manager);
    rig_unplug(rig, rig_node(rig, "node00007"), true);
    rig_await_calm(manager);
    assert_ptr_not_equal(rig_report(manager)->fabric, before);
    assert_ptr_equal(rig_report(manager)->fabric->concerns, before->concerns);

    rig_obey(manager, SM_UNDRAIN, "spine000");
    rig_obey(manager, SM_DRAIN, "spine001");
    rig_await_calm(manager);
    assert_string_equal(rig_report(manager)->fabric->concerns[0].near.description, "spine001");
    assert_string_equal(before->concerns[0].near.description, "spine000");
    fabric_release(before);
    rig_destroy(rig);
}

static void ports_with_the_same_p_keys_share_a_table(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    const struct fabric *fabric = rig_report(rig_bring_up(rig, "node00000"))->fabric;
    const uint16_t *keys[2];

    (void)state;
    for (size_t i = 0; i < 2; i++) {
        fabric_node_id node = node_named(fabric, i ? "node00006" : "node00005");

        keys[i] = fabric_pkeys(fabric, fabric_port_at(fabric, node, 1));
    }
    assert_non_null(keys[0]);
    assert_ptr_equal(keys[0], keys[1]);
    rig_destroy(rig);
}

static void compacting_keeps_all_but_the_ids_of_what_is_away(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    rig_unplug(rig, rig_node(rig, "leaf001"), true);
    rig_await_calm(manager);

    const struct fabric *old = rig_report(manager)->fabric;
    struct fabric *compact = fabric_compact(old);
    assert_int_equal(compact->node_count, old->node_count - 5);
    assert_int_equal(compact->local_port, fabric_counterpart(old, old->local_port, compact));
    FABRIC_EACH_PORT(port, compact) {
        fabric_port_id was = fabric_counterpart(compact, port, old);

        assert_true(fabric_peer(old, was) == FABRIC_NONE ||
                    fabric_has_same_link(old, was, compact));
        assert_ptr_equal(fabric_pkeys(compact, port), fabric_pkeys(old, was));
        assert_ptr_equal(fabric_node_of(compact, port)->lft, fabric_node_of(old, was)->lft);
        if (fabric_is_end_port(old, was))
            assert_int_equal(fabric_find_lid(compact, fabric_lid_of(old, was)), port);
    }
    fabric_release(compact);
    rig_destroy(rig);
}

/* A drained switch is reached late in the walk, and must still be asked before it is passed. */
static void a_cut_at_a_drained_switch_takes_one_sweep(void **state)
{
    (void)state;
    for (unsigned number = 2; number <= 8; number++) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), number);
        struct manager *manager = rig_bring_up(rig, "node00000");

        rig_set(rig, "Routing/RebalanceRate", "0");
        rig_reload(manager, NULL);
        rig_obey(manager, SM_DRAIN, "spine000");
        rig_await_calm(manager);

        uint64_t sweeps = rig_report(manager)->last_sweep.number;
        sim_unlink(rig->sim, rig_port(rig, "spine000", number));
        rig_await_calm(manager);
        assert_int_equal(rig_report(manager)->last_sweep.number, sweeps + 1);
        rig_destroy(rig);
    }
}

/* ---- A sweep that reads everything defines the answer ---- */

static void configure_at_random(struct rig *rig, struct cs_random *random)
{
    static const char *const partitions[] = {
        "",
        "<Groups><Group><Name>r</Name><Description>red*</Description></Group></Groups>"
        "<Partitions><Partition><Name>red</Name><PKey>0x10</PKey><Full>r</Full></Partition></"
        "Partitions>",
    };
    char *xml = cs_format(
        "%s%s%s%s", partitions[cs_random_below(random, 2)],
        cs_random_below(random, 2) ? "<QoS><Class><Name>b</Name><SL>3</SL></Class></QoS>" : "",
        cs_random_below(random, 2) ? "<Routing><Lanes>2</Lanes></Routing>" : "",
        cs_random_below(random, 2) ? "<Links><MaxMtu>2048</MaxMtu><HoqLife>67ms</HoqLife></Links>"
                                   : "");

    rig_configure(rig, xml);
    rig_set(rig, "Links/FlapLimit", "0");
    rig->config.m_key = cs_random_below(random, 2) ? CONFIG_M_KEY_SHARED : CONFIG_M_KEY_OFF;
    rig->config.secrets.m_key = 0x1234;
    free(xml);
}

static void strike(struct manager *manager, struct cs_random *random)
{
    struct rig *rig = manager->rig;
    fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);
    fabric_node_id node = fabric_port(rig->fabric, port)->node;

    if (node == rig_node(rig, "node00000"))
        return;
    switch (cs_random_below(random, 6)) {
    case 0:
        if (fabric_peer(rig->fabric, port) != rig_port(rig, "node00000", 1))
            sim_unlink(rig->sim, port);
        break;
    case 1:
        FABRIC_EACH_PORT(any, rig->fabric)
            sim_relink(rig->sim, any);
        break;
    case 2:
        sim_reboot(rig->sim, node);
        break;
    case 3:
        if (!fabric_on_switch(rig->fabric, port))
            sim_describe(rig->sim, node, cs_random_below(random, 2) ? "red" : "blue");
        break;
    case 4:
        sim_flap(rig->sim, port, 1, CS_MS);
        break;
    default:
        configure_at_random(rig, random);
        rig_reload(manager, NULL);
    }
}

static uint64_t sets_but_of_mfts(const struct manager *manager)
{
    return manager->sets - rig_sets_of(manager->rig, UMAD_SM_ATTR_MCAST_FT);
}

static void assert_that_a_full_sweep_finds_nothing_new(struct manager *manager)
{
    struct sm_report before = *rig_report(manager);
    uint64_t sets = sets_but_of_mfts(manager);

    sm_request_sweep(manager->sm);
    rig_await_sweep(manager);

    const struct sm_report *after = rig_report(manager);
    assert_int_equal(sets_but_of_mfts(manager), sets);
    assert_memory_equal(&after->census, &before.census, sizeof(before.census));
    assert_int_equal(after->problems.listed, before.problems.listed);
    for (unsigned i = 0; i < before.problems.listed; i++)
        assert_string_equal(after->problems.items[i].text, before.problems.items[i].text);
}

static void incremental_sweeps_leave_nothing_for_a_full_one(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:4", "torus:3,3"};
    struct seeds seeds = seeds_to_run(12);

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct cs_random random = {seed};
        struct rig *rig = rig_create_in(seed % 2 ? &opa_omni_path : &ib_infiniband,
                                        generate(shapes[seed % 3], seed, 0), seed);

        configure_at_random(rig, &random);

        struct manager *manager = rig_bring_up(rig, "node00000");
        for (int round = 0; round < 4; round++) {
            for (int i = 0; i < 5; i++) {
                strike(manager, &random);
                rig_run(rig, cs_random_below(&random, 2) ? 20 * CS_SECOND
                                                         : cs_random_below(&random, CS_MS));
            }
            rig_run(rig, 30 * CS_SECOND);
            rig_await_calm(manager);
            assert_that_a_full_sweep_finds_nothing_new(manager);
        }
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_returns_gets_its_ids_back),
        cmocka_unit_test(snapshots_share_what_has_not_changed_and_never_change),
        cmocka_unit_test(lent_pages_are_copied_only_when_edited_or_reclaimed),
        cmocka_unit_test(snapshots_share_their_concerns_until_those_change),
        cmocka_unit_test(ports_with_the_same_p_keys_share_a_table),
        cmocka_unit_test(compacting_keeps_all_but_the_ids_of_what_is_away),
        cmocka_unit_test(a_cut_at_a_drained_switch_takes_one_sweep),
        cmocka_unit_test(incremental_sweeps_leave_nothing_for_a_full_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
