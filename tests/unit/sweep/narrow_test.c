/* Sweeps that ask only the switches that are concerned: what they cost, and what they must not
 * miss.
 */
#include "cs/alloc.h"
#include "fabric/concerns.h"
#include "fabric/names.h"
#include "opa/wire.h"
#include "tests/support/orders.h"
#include "tests/support/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough for a trap that had no route to be sent again. */
#define SETTLING (3 * CS_SECOND / 2)

static struct manager *bring_up(const struct ib_family *family, const char *shape, uint64_t seed)
{
    struct rig *rig = rig_create_in(family, generate(shape, 1, 0), seed);

    rig_set(rig, "SweepInterval", "1h");
    rig_set(rig, "Routing/RebalanceRate", "0");
    rig_set(rig, "Links/FlapLimit", "0");
    /* Then only a request that runs into a cut is sent again. */
    sim_options(rig->sim)->vl15_depth = 64;
    return rig_bring_up(rig, "node00000");
}

static uint64_t count_of(struct manager *manager, const char *counter)
{
    return counted(manager->env.counters, counter);
}

static uint64_t wide_sweeps(struct manager *manager)
{
    return rig_report(manager)->last_sweep.number - count_of(manager, "sweep.narrow");
}

static uint64_t smps_besides_tables(const struct rig *rig)
{
    return rig_smps(rig) - rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) -
           rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT);
}

/* What was brought up to date by the change, against what is made from nothing. */
static void assert_model_is_right(struct manager *manager)
{
    const struct fabric *model = rig_report(manager)->fabric;
    struct fabric_census census = fabric_census(model);
    struct fabric *fresh = fabric_copy(model);

    assert_memory_equal(&manager->report.census, &census, sizeof(census));
    assert_int_equal(fabric_top_lid(model), fabric_top_lid(fresh));
    for (fabric_lid lid = 0; lid <= fabric_top_lid(fresh) + 1; lid++)
        assert_int_equal(fabric_find_lid(model, lid), fabric_find_lid(fresh, lid));
    FABRIC_EACH_NODE(id, manager->rig->fabric) {
        const struct fabric_node *node = fabric_node(manager->rig->fabric, id);
        struct fabric_match match;

        assert_int_equal(fabric_knows(model, node->description, &match),
                         fabric_find_node(model, node->info.guid) != FABRIC_NONE);
    }
    fabric_release(fresh);
}

static void no_cable_takes_a_wide_sweep_or_runs_a_request_into_the_cut(void **state)
{
    static const char *const shapes[] = {"ft3:4", "ft2:6", "torus:3,4", "dragonfly:3,2,1"};

    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct manager *manager = bring_up(*state, shapes[i], i);
        struct rig *rig = manager->rig;
        uint64_t wide = wide_sweeps(manager), resent = count_of(manager, "sweep.resent");
        unsigned links = manager->report.census.links;

        sim_options(rig->sim)->watch = true;
        FABRIC_EACH_PORT(port, rig->fabric) {
            fabric_port_id peer = fabric_peer(rig->fabric, port);

            if (peer == FABRIC_NONE || peer < port || port == rig_port(rig, "node00000", 1) ||
                peer == rig_port(rig, "node00000", 1))
                continue;
            for (unsigned is_back = 0; is_back < 2; is_back++) {
                assert_true((is_back ? sim_relink : sim_unlink)(rig->sim, port));
                rig_run(rig, 5 * SETTLING);
                assert_int_equal(rig_report(manager)->census.active_links, links - !is_back);
                assert_model_is_right(manager);
            }
        }
        rig_assert_sound(rig);
        assert_int_equal(wide_sweeps(manager), wide);
        assert_int_equal(count_of(manager, "sweep.resent"), resent);
        rig_destroy(rig);
    }
}

static void a_cut_or_a_host_costs_few_smps_on_the_largest_switches(void **state)
{
    static const struct {
        const char *node;
        unsigned port, most_when_out, most_for_both;
    } cables[] = {{"leaf000", 29, 100, 200}, {"leaf000", 56, 100, 200}, {"leaf009", 29, 100, 200},
                  {"leaf009", 56, 100, 200}, {"leaf000", 28, 60, 60},   {"leaf009", 28, 60, 60}};
    struct manager *manager = bring_up(&ib_infiniband, "ft2:56", 1);
    struct rig *rig = manager->rig;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cables); i++) {
        fabric_port_id port = rig_port(rig, cables[i].node, cables[i].port);
        uint64_t before = smps_besides_tables(rig);

        sim_unlink(rig->sim, port);
        rig_run(rig, SETTLING);
        assert_in_range(smps_besides_tables(rig) - before, 1, cables[i].most_when_out);
        sim_relink(rig->sim, port);
        rig_run(rig, SETTLING);
        assert_in_range(smps_besides_tables(rig) - before, 1, cables[i].most_for_both);
    }
    assert_int_equal(rig_report(manager)->census.active_links, fabric_census(rig->fabric).links);
    rig_destroy(rig);
}

static uint64_t smps_of_stage(struct manager *manager, const char *name)
{
    const struct sm_sweep_record *sweep = &rig_report(manager)->last_sweep;
    uint64_t smps = 0;

    for (size_t i = 0; i < sweep->stage_count; i++)
        smps += strcmp(sweep->stages[i].name, name) == 0 ? sweep->stages[i].cost.smps : 0;
    return smps;
}

/* Each of the 12 pods would have to be asked, if its leaves were written by directed route. */
static void writes_go_by_lid_as_soon_as_the_way_back_is_mended(void **state)
{
    struct manager *manager = bring_up(&ib_infiniband, "ft3:12", 1);
    struct rig *rig = manager->rig;
    uint64_t resent = count_of(manager, "sweep.resent");

    (void)state;
    for (unsigned number = 7; number < 12; number++) {
        sim_unlink(rig->sim, rig_port(rig, "leaf00-00", number));
        rig_await_sweep(manager);

        uint64_t blocks = rig_report(manager)->last_sweep.blocks_written;
        assert_in_range(smps_of_stage(manager, "lft"), blocks, blocks + 6);
        assert_true(blocks > 0);
        rig_run(rig, 2 * SETTLING);
    }
    assert_int_equal(count_of(manager, "sweep.resent"), resent);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static fabric_node_id any_node_but_the_own(const struct rig *rig, struct cs_random *random)
{
    fabric_port_id own = rig_port(rig, "node00000", 1);

    for (;;) {
        fabric_node_id node = (fabric_node_id)cs_random_below(random, rig->fabric->node_count);

        if (node != fabric_port(rig->fabric, own)->node &&
            node != fabric_neighbour(rig->fabric, own))
            return node;
    }
}

static void one_change_at_a_time_leaves_nothing_for_a_light_sweep_or_a_full_one(void **state)
{
    static const char *const shapes[] = {"ft3:4", "torus:3,4", "random:14,3,2", "hyperx:3,3",
                                         "torus:7"};
    struct seeds seeds = seeds_to_run(10);

    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct manager *manager = bring_up(*state, shapes[seed % CS_COUNT(shapes)], seed);
        struct rig *rig = manager->rig;
        struct cs_random random = {cs_mix(seed)};
        fabric_node_id out = FABRIC_NONE;

        sim_options(rig->sim)->watch = true;
        sim_options(rig->sim)->delay = cs_random_below(&random, 2) * 5 * CS_MS;
        for (int round = 0; round < 8; round++) {
            fabric_node_id node = out == FABRIC_NONE ? any_node_but_the_own(rig, &random) : out;

            if (out == FABRIC_NONE && cs_random_below(&random, 2)) {
                sim_reboot(rig->sim, node);
            } else {
                rig_unplug(rig, node, out == FABRIC_NONE);
                out = out == FABRIC_NONE ? node : FABRIC_NONE;
            }
            rig_run(rig, 10 * CS_SECOND);
            rig_assert_sound(rig);
            assert_model_is_right(manager);
        }
        assert_true(count_of(manager, "sweep.narrow") > 0);

        uint64_t written =
            rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) + rig_sets_of(rig, UMAD_SM_ATTR_PORT_INFO);
        sm_request_sweep(manager->sm);
        rig_await_sweep(manager);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) +
                             rig_sets_of(rig, UMAD_SM_ATTR_PORT_INFO),
                         written);
        rig_destroy(rig);
    }
}

/* ---- Lost traps ---- */

struct watch {
    struct rig *rig;
    struct cs_random random;
    unsigned percent_of_traps_lost;
    bool *is_moved; /* for each port: no NodeInfo has been asked across its new cable */
    unsigned sets_by_lid;
};

static void follow_directed_route(struct watch *watch, fabric_port_id at, const uint8_t *mad)
{
    const struct fabric *fabric = watch->rig->fabric;
    const uint8_t *exits =
        mad + (watch->rig->family == &ib_infiniband ? IB_SMP_INITIAL_PATH : OPA_SMP_INITIAL_PATH);
    unsigned hops = ib_get(mad, IB_SMP_HOP_COUNT);

    for (unsigned hop = 1; hop <= hops; hop++) {
        fabric_port_id exit = fabric_port_at(fabric, fabric_port(fabric, at)->node, exits[hop]);

        if (exit == FABRIC_NONE || fabric_peer(fabric, exit) == FABRIC_NONE)
            return;
        at = fabric_peer(fabric, exit);
        if (ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET && watch->is_moved[exit])
            fail_msg("seed %" PRIu64 ": a Set crosses the moved cable at %s", watch->rig->seed,
                     fabric_port_name(fabric, exit).text);
        if (hop == hops && ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_NODE_INFO)
            watch->is_moved[exit] = watch->is_moved[at] = false;
    }
}

static bool watch_smps(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct watch *watch = context;
    uint64_t method = ib_get(mad, IB_MAD_METHOD);

    (void)length;
    if (method == UMAD_METHOD_TRAP)
        return cs_random_below(&watch->random, 100) >= watch->percent_of_traps_lost;
    if (ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_LID_ROUTED)
        watch->sets_by_lid += method == UMAD_METHOD_SET;
    else if (ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE && watch->is_moved &&
             (method == UMAD_METHOD_GET || method == UMAD_METHOD_SET))
        follow_directed_route(watch, from, mad);
    return true;
}

static fabric_port_id any_port(struct watch *watch, bool of_host)
{
    const struct fabric *fabric = watch->rig->fabric;

    for (;;) {
        fabric_port_id port = (fabric_port_id)cs_random_below(&watch->random, fabric->port_count);

        if (of_host ? !fabric_on_switch(fabric, port) && fabric_peer(fabric, port) != FABRIC_NONE &&
                          port != rig_port(watch->rig, "node00000", 1)
                    : fabric_is_trunk(fabric, port))
            return port;
    }
}

/* Two cables of one switch, so that the directed routes over them still lead somewhere. */
static void swap_unnoticed(struct watch *watch, fabric_port_id port)
{
    const struct fabric *fabric = watch->rig->fabric;
    fabric_port_id other = port;

    FABRIC_EACH_PORT_OF(next, fabric_node_of(fabric, port)) {
        if (next != port && fabric_peer(fabric, next) != FABRIC_NONE &&
            fabric_is_trunk(fabric, next) == fabric_is_trunk(fabric, port) &&
            fabric_peer(fabric, next) != rig_port(watch->rig, "node00000", 1))
            other = next;
    }
    if (other == port)
        return;
    watch->percent_of_traps_lost = 100;
    rig_swap_cables(watch->rig, port, other);
    watch->is_moved[port] = watch->is_moved[fabric_peer(fabric, port)] = true;
    watch->is_moved[other] = watch->is_moved[fabric_peer(fabric, other)] = true;
    rig_run(watch->rig, CS_SECOND);
    watch->percent_of_traps_lost = 0;
}

static void no_set_crosses_a_cable_that_was_moved_unnoticed(void **state)
{
    struct seeds seeds = seeds_to_run(30);
    uint64_t narrow = 0, sets_by_lid = 0;

    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct manager *manager = bring_up(*state, seed % 2 ? "ft3:6" : "torus:4,4", seed);
        struct rig *rig = manager->rig;
        struct watch watch = {
            rig, {cs_mix(seed)}, .is_moved = cs_alloc(rig->fabric->port_count, sizeof(bool))};

        sim_options(rig->sim)->watch = true;
        sim_options(rig->sim)->traps_repeat = false;
        sim_tap(rig->sim, watch_smps, &watch);
        for (int round = 0; round < 3; round++) {
            fabric_port_id host = any_port(&watch, true), trunk = any_port(&watch, false);
            fabric_port_id gate = fabric_peer(rig->fabric, host);
            fabric_port_id last = fabric_node_of(rig->fabric, gate)->first_port +
                                  fabric_node_of(rig->fabric, gate)->info.port_count;

            swap_unnoticed(&watch, seed % 3 && fabric_is_trunk(rig->fabric, last)
                                       ? last
                                       : any_port(&watch, false));
            /* This may clear the only sign of it. */
            sim_flap(rig->sim, host, 1, CS_MS);
            rig_run(rig, CS_SECOND);
            sim_unlink(rig->sim, trunk);
            rig_run(rig, 5 * CS_SECOND);
            sim_relink(rig->sim, trunk);
            rig_run(rig, 5 * CS_SECOND);
        }
        rig_run(rig, 2 * rig->config.sweep_interval);
        rig_assert_sound(rig);
        assert_model_is_right(manager);
        narrow += count_of(manager, "sweep.narrow");
        sets_by_lid += watch.sets_by_lid;
        free(watch.is_moved);
        rig_destroy(rig);
    }
    assert_true(narrow > 0);
    assert_int_equal(sets_by_lid > 0, *state == &ib_infiniband);
}

static void a_spine_or_a_pod_is_lost_in_one_sweep_though_half_the_traps_are(void **state)
{
    for (unsigned run = 0; run < 8; run++) {
        struct manager *manager = bring_up(*state, "ft3:8", run);
        struct rig *rig = manager->rig;
        struct watch watch = {rig, {cs_mix(run)}, .percent_of_traps_lost = 50};
        uint64_t wide = wide_sweeps(manager), resent = count_of(manager, "sweep.resent");
        uint64_t sweeps = manager->report.last_sweep.number;
        unsigned spines = run % 2 ? 4 : 1;
        char name[sizeof("spine00-00")];

        sim_tap(rig->sim, watch_smps, &watch);
        for (unsigned spine = 0; spine < spines; spine++) {
            snprintf(name, sizeof(name), "spine0%u-0%u", 1 + run / 2 % 4, spine);
            rig_unplug(rig, rig_node(rig, name), true);
        }
        rig_await_sweep(manager);
        assert_int_equal(rig_report(manager)->census.switches, run % 2 ? 72 : 79);
        assert_int_equal(wide_sweeps(manager), wide);
        assert_int_equal(count_of(manager, "sweep.resent"), resent);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
        sim_tap(rig->sim, NULL, NULL);
        rig_run(rig, 10 * CS_SECOND);
        assert_in_range(rig_report(manager)->last_sweep.number - sweeps, 1, 2);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        assert_model_is_right(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void the_light_sweep_finds_a_second_change_behind_one_trap_however_busy_the_sm(void **state)
{
    struct rig *rig = rig_create_in(*state, generate("ft2:8", 1, 0), 1);

    rig_set(rig, "Links/FlapLimit", "0");
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 1));
    sim_unlink(rig->sim, rig_port(rig, "leaf003", 8));
    rig_await_sweep(manager);
    assert_int_equal(rig_report(manager)->census.hosts, 32);
    sim_flap(rig->sim, rig_port(rig, "leaf005", 1), 9, CS_SECOND);
    rig_run(rig, rig->config.sweep_interval);
    assert_int_equal(rig_report(manager)->census.hosts, 31);
    rig_destroy(rig);
}

/* Its links are in Init again before the first trap arrives. */
static void a_switch_whose_links_all_restart_is_back_without_a_light_sweep(void **state)
{
    static const char *const names[] = {"leaf01-01", "spine00-00", "spine02-01", "core00-00"};

    for (size_t i = 0; i < CS_COUNT(names); i++) {
        struct manager *manager = bring_up(*state, "ft3:4", i);
        struct rig *rig = manager->rig;
        uint64_t wide = wide_sweeps(manager);

        sim_options(rig->sim)->delay = CS_MS;
        sim_options(rig->sim)->train_time = CS_MS / 10;
        rig_unplug(rig, rig_node(rig, names[i]), true);
        rig_unplug(rig, rig_node(rig, names[i]), false);
        rig_run(rig, 10 * CS_SECOND);
        assert_int_equal(rig_report(manager)->census.active_links,
                         fabric_census(rig->fabric).links);
        assert_int_equal(wide_sweeps(manager), wide);
        assert_model_is_right(manager);
        rig_destroy(rig);
    }
}

static void a_silent_switch_is_not_asked_before_a_repair_and_stays_a_fault(void **state)
{
    struct manager *manager = bring_up(*state, "ft3:6", 1);
    struct rig *rig = manager->rig;

    sim_mute(rig->sim, rig_node(rig, "spine03-01"), true);
    sm_request_sweep(manager->sm);
    rig_run(rig, 100 * CS_SECOND);
    rig_await_sweep(manager);

    struct fabric_findings before = rig_report(manager)->problems;
    uint64_t wide = wide_sweeps(manager);
    assert_true(rig_time_to_heal(rig, "leaf01-01", 6) < rig->config.min_resp_timeout / 2);
    rig_await_sweep(manager);
    assert_int_equal(wide_sweeps(manager), wide);
    assert_int_equal(manager->report.problems.faults, before.faults);
    assert_true(rig_has_finding(manager, FINDING_NODE_UNRESPONSIVE, NULL));
    sim_mute(rig->sim, rig_node(rig, "spine03-01"), false);
    rig_run(rig, 2 * rig->config.sweep_interval);
    rig_await_calm(manager);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* ---- The cabling plan ---- */

static void hash_concern(void *context, const struct fabric_concern *concern)
{
    uint64_t *hash = context;

    *hash = cs_mix(*hash + fabric_place_hash(&concern->near, concern->kind));
    *hash = cs_mix(*hash + fabric_place_hash(&concern->far, concern->kind));
    *hash = cs_mix(*hash + fabric_place_hash(&concern->other, concern->kind));
}

static void recable_at_random(struct fabric *fabric, const struct fabric *plan,
                              struct cs_random *random, struct fabric_changes *changes)
{
    fabric_port_id a = (fabric_port_id)cs_random_below(random, plan->port_count);
    fabric_port_id b = cs_random_below(random, 2)
                           ? fabric_peer(plan, a)
                           : (fabric_port_id)cs_random_below(random, fabric->port_count);
    const struct fabric_node *planned = fabric_node_of(plan, a);
    fabric_node_id node = fabric_port(fabric, a)->node;

    if (fabric_is_away(fabric_node(fabric, node))) {
        struct fabric_node_info info = planned->info;

        /* Now and then an adapter is replaced. */
        info.guid += cs_random_below(random, 8) ? 0 : cs_random_next(random);
        node = fabric_add_node(fabric, &info);
        fabric_rename(fabric, node, planned->description);
    } else if (!cs_random_below(random, 6)) {
        FABRIC_EACH_PORT_OF(port, planned)
            fabric_changes_add_link(changes, fabric, port);
        fabric_remove_node(fabric, node);
    } else if (b != FABRIC_NONE && a != b && !fabric_is_away(fabric_node_of(fabric, b)) &&
               fabric_port(fabric, a)->number && fabric_port(fabric, b)->number) {
        fabric_changes_add_link(changes, fabric, a);
        fabric_changes_add_link(changes, fabric, b);
        fabric_unlink(fabric, a);
        fabric_unlink(fabric, b);
        if (cs_random_below(random, 4))
            fabric_link(fabric, a, b);
    }
    fabric_changes_add(changes, node);
}

static void the_changes_alone_show_the_same_cables_to_differ_from_the_plan(void **state)
{
    unsigned pairings_kept = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct fabric *plan = generate("ft2:6", 1, 0), *fabric = fabric_copy(plan);
        struct cs_random random = {cs_mix(seed)};
        struct fabric_cabling cabling = {0};

        for (int round = 0; round < 200; round++) {
            struct fabric_changes changes = {0};
            uint64_t whole = 0, by_changes = 0;
            uint32_t pairings = cabling.pairings;

            fabric->epoch++;
            recable_at_random(fabric, plan, &random, &changes);
            fabric_compare_with_plan(fabric, plan, hash_concern, &whole);
            fabric_compare_again(&cabling, fabric, plan, &changes, hash_concern, &by_changes);
            assert_int_equal(by_changes, whole);
            pairings_kept += cabling.pairings == pairings;
            fabric_changes_free(&changes);
        }
        fabric_cabling_free(&cabling);
        fabric_release(fabric);
        fabric_release(plan);
    }
    assert_in_range(pairings_kept, 2000, 3999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(no_cable_takes_a_wide_sweep_or_runs_a_request_into_the_cut),
        cmocka_unit_test(a_cut_or_a_host_costs_few_smps_on_the_largest_switches),
        cmocka_unit_test(writes_go_by_lid_as_soon_as_the_way_back_is_mended),
        IN_BOTH_FAMILIES(one_change_at_a_time_leaves_nothing_for_a_light_sweep_or_a_full_one),
        IN_BOTH_FAMILIES(no_set_crosses_a_cable_that_was_moved_unnoticed),
        IN_BOTH_FAMILIES(a_spine_or_a_pod_is_lost_in_one_sweep_though_half_the_traps_are),
        IN_BOTH_FAMILIES(the_light_sweep_finds_a_second_change_behind_one_trap_however_busy_the_sm),
        IN_BOTH_FAMILIES(a_switch_whose_links_all_restart_is_back_without_a_light_sweep),
        IN_BOTH_FAMILIES(a_silent_switch_is_not_asked_before_a_repair_and_stays_a_fault),
        cmocka_unit_test(the_changes_alone_show_the_same_cables_to_differ_from_the_plan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
