/* Whatever a fabric has been through, its routes come back to those of a cold start, or near them.
 * The simulator judges every write for credit loops. FM_TEST_SEEDS=FIRST-LAST runs other seeds. */
#include "health/judge.h"
#include "sm/plan/plan.h"
#include "tests/support/workloads.h"

enum {
    SEEDS = 11,
    MISHAPS = 6,
};

struct history {
    struct rig *rig;
    struct manager *manager;
    const char *seat;
    struct cs_random random;
    fabric_port_id cuts[2 * MISHAPS];
    size_t cut_count;
};

static uint64_t below(struct history *history, uint64_t limit)
{
    return cs_random_below(&history->random, limit);
}

/* ---- The routes of a cold start ---- */

struct comparison {
    struct route_quality now, cold;
    uint64_t differing; /* entries */
    bool is_tree;
};

/* Neighbouring aggregation nodes stay on the cable that they have. */
static bool is_for_sharp(const struct fabric *fabric, fabric_lid lid)
{
    fabric_port_id port = fabric_find_lid(fabric, lid);

    return port != FABRIC_NONE &&
           fabric_role_of(fabric_node_of(fabric, port)) == FABRIC_AGGREGATION_NODE;
}

static struct comparison compare_with_cold(struct manager *manager)
{
    const struct fabric *live = rig_report(manager)->fabric;
    struct fabric *fabric = fabric_copy(live);
    struct fabric_lids *lids = cs_alloc(fabric->port_count, sizeof(*lids));
    struct route_job job = {
        .fabric = fabric, .lids = lids, .lanes = (unsigned)manager->env.config.lanes};
    struct comparison comparison = {.now = route_measure(live, job.hints, false)};

    FABRIC_EACH_END_PORT(port, fabric)
        lids[port] = sm_lids_of(fabric, port);
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_node *node = fabric_edit_node(fabric, id);

        job.top = node->lft ? node->lft->top : job.top;
        fabric_lft_release(node->lft);
        node->lft = NULL;
    }

    struct route_tables cold = route_unicast(&job, ROUTE_INITIAL);
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_lft *lft = cold.by_node[id];

        fabric_edit_node(fabric, id)->lft = fabric_lft_share(cold.by_node[id]);
        for (fabric_lid lid = 1; lft && lid <= job.top; lid++)
            comparison.differing += lft->exits[lid] != FABRIC_NO_EXIT && !is_for_sharp(live, lid) &&
                                    lft->exits[lid] != fabric_node(live, id)->lft->exits[lid];
    }
    comparison.cold = route_measure(fabric, job.hints, false);
    comparison.is_tree = strstr(cold.description, "fat tree");
    route_tables_free(&cold);
    fabric_release(fabric);
    free(lids);
    return comparison;
}

static void assert_within(struct manager *manager, const struct comparison *found, double share)
{
    const struct route_quality *now = &found->now, *cold = &found->cold;

    if ((double)now->max_link_load > (1 + share) * (double)cold->max_link_load ||
        now->shift_bandwidth < (1 - share) * cold->shift_bandwidth ||
        now->slowest_in_shifts < (1 - CS_MAX(share, 0.1)) * cold->slowest_in_shifts ||
        now->random_bandwidth < (1 - share) * cold->random_bandwidth ||
        now->unreachable_pairs != cold->unreachable_pairs)
        fail_msg("seed %" PRIu64 ", %s: load %" PRIu64 ", shifts %.3f; from cold %" PRIu64 ", %.3f",
                 manager->rig->seed, manager->report.routing, now->max_link_load,
                 now->shift_bandwidth, cold->max_link_load, cold->shift_bandwidth);
}

/* Until a review that was owed has had its time, and any drift has ended. */
static void settle(struct manager *manager)
{
    rig_run(manager->rig, manager->env.config.sweep_interval + 5 * CS_SECOND);
    rig_await_calm(manager);
}

/* A Set that crosses a fault on its way may break a route, but never close a credit loop. */
static void assert_no_loop_so_far(struct rig *rig)
{
    const struct sim_finding *loops = sim_rule_finding(rig->sim, SIM_RULE_CREDIT_LOOPED);

    if (loops->count)
        fail_msg("seed %" PRIu64 ": %s", rig->seed, loops->first);
    sim_forgive(rig->sim);
}

static void assert_near_cold(struct manager *manager)
{
    struct comparison found = compare_with_cold(manager);

    assert_within(manager, &found, found.is_tree ? 0.02 : 0.15);
    rig_assert_sound(manager->rig);
}

/* ---- Mishaps ---- */

static void cut(struct history *history)
{
    for (uint64_t count = 1 + below(history, 2); count; count--)
        history->cuts[history->cut_count++] = rig_cut_any_trunk(history->rig, &history->random);
}

static void mend(struct history *history)
{
    if (history->cut_count)
        sim_relink(history->rig->sim, history->cuts[--history->cut_count]);
}

static void reboot_switches(struct history *history, uint64_t one_in, cs_time apart)
{
    FABRIC_EACH_NODE(id, history->rig->fabric) {
        if (!fabric_is_switch(fabric_node(history->rig->fabric, id)) || below(history, one_in))
            continue;
        sim_reboot(history->rig->sim, id);
        rig_run(history->rig, below(history, apart));
    }
    rig_run(history->rig, sim_options(history->rig->sim)->boot_time);
}

static void reboot_some_switches(struct history *history)
{
    reboot_switches(history, 8, 4 * CS_SECOND);
}

static void cycle_the_power(struct history *history)
{
    reboot_switches(history, 1, CS_SECOND / 10);
}

static void restart_manager(struct history *history)
{
    rig_kill(history->manager);
    history->manager = rig_start(history->rig, history->seat);
}

/* On the first switch that has no host, in place of one of its cables. */
static void add_host_on_spine(struct fabric *fabric)
{
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port) ||
            fabric_has_hosts(fabric, fabric_node_of(fabric, port)))
            continue;
        fabric_unlink(fabric, port);
        fabric_link(fabric, port, fabric_port_at(fabric, add_host(fabric, "storage", 1), 1));
        return;
    }
}

static struct history begin(uint64_t seed, const char *rate)
{
    static const char *const shapes[] = {
        "ft2:8",     "ft3:6+aggregation",      "rails:16,2,4+aggregation",
        "torus:4,5", "ft2:12+aggregation",     "dragonfly:3,2,2",
        "ft3:4",     "hyperx:4,3+aggregation", "torus:3,3,3+aggregation",
        "ft3:6,2",   "random:16,4,2"};
    struct history history = {.random = {cs_mix(seed)}};
    struct fabric *fabric = generate(shapes[seed % CS_COUNT(shapes)], seed, seed % 3 ? 0 : 4);
    const struct ib_family *family = below(&history, 5) ? &ib_infiniband : &opa_omni_path;

    if (seed % 4 == 0)
        add_host_on_spine(fabric);
    history.rig = rig_create_in(family, fabric, seed);
    history.seat = fabric_node(history.rig->fabric, 0)->description;
    rig_set(history.rig, "Routing/RebalanceRate", rate);
    rig_set(history.rig, "Routing/Lanes", below(&history, 3) ? "1" : "3");
    rig_set(history.rig, "Subnet/Lmc", below(&history, 5) ? "0" : "1");
    rig_set(history.rig, "Links/FlapLimit", "0");
    history.manager = rig_bring_up(history.rig, history.seat);
    sim_options(history.rig->sim)->watch = true;
    if (below(&history, 2))
        sim_start_hosts(history.rig->sim);
    return history;
}

static void go_through_mishaps(struct history *history)
{
    static void (*const mishaps[])(struct history *) = {
        cut, cut, mend, mend, reboot_some_switches, cycle_the_power, restart_manager};

    for (unsigned i = 0; i < MISHAPS; i++) {
        void (*mishap)(struct history *) = mishaps[below(history, CS_COUNT(mishaps))];

        mishap(history);
        rig_run(history->rig, below(history, 6 * CS_SECOND));
    }
    assert_no_loop_so_far(history->rig);
    settle(history->manager);
}

static void any_fabric_comes_back_near_its_cold_figures_and_then_rests(void **state)
{
    struct seeds seeds = seeds_to_run(SEEDS);

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct history history = begin(seed, "64");

        go_through_mishaps(&history);
        assert_near_cold(history.manager);
        while (history.cut_count)
            mend(&history);
        settle(history.manager);
        assert_near_cold(history.manager);

        uint64_t reviews = counted(history.manager->env.counters, "route.reviews");
        uint64_t written = rig_sets_of(history.rig, UMAD_SM_ATTR_LINEAR_FT);
        settle(history.manager);
        assert_int_equal(counted(history.manager->env.counters, "route.reviews"), reviews);
        restart_manager(&history);
        settle(history.manager);
        assert_int_equal(rig_sets_of(history.rig, UMAD_SM_ATTR_LINEAR_FT), written);
        rig_destroy(history.rig);
    }
}

static void afresh_reaches_the_cold_routes_and_its_dry_run_tells_what_pauses(void **state)
{
    struct seeds seeds = seeds_to_run(SEEDS);
    uint64_t paused = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct history history = begin(seed, "0");

        go_through_mishaps(&history);

        uint64_t sets = history.manager->sets, before = rig_routes_paused(history.rig);
        struct sm_rebalance planned = rig_rebalance(history.manager, SM_AFRESH_DRY_RUN);
        assert_int_equal(history.manager->sets, sets);

        struct sm_rebalance done = rig_rebalance(history.manager, SM_AFRESH);
        struct comparison found = compare_with_cold(history.manager);
        assert_null(done.refusal);
        assert_int_equal(found.differing, 0);
        assert_int_equal(planned.after.max_link_load, found.cold.max_link_load);
        assert_int_equal(done.routes_paused, rig_routes_paused(history.rig) - before);
        assert_int_equal(planned.routes_paused, done.routes_paused);
        assert_int_equal(rig_rebalance(history.manager, SM_AFRESH).lids_moved, 0);
        rig_assert_sound(history.rig);
        paused += done.routes_paused;
        rig_destroy(history.rig);
    }
    assert_true(paused > 0 || seeds.last - seeds.first < SEEDS - 1);
}

/* Until LFTs are being written, after so many steps. False if the request is served before. */
static bool await_step(struct manager *manager, uint64_t request, unsigned steps)
{
    uint64_t first = rig_report(manager)->last_sweep.number, written = 0;

    while (rig_report(manager)->rebalances[SM_AFRESH].served < request) {
        uint64_t now = rig_sets_of(manager->rig, UMAD_SM_ATTR_LINEAR_FT);

        if (written && now > written && manager->report.last_sweep.number > first + steps)
            return true;
        written = now;
        rig_run(manager->rig, CS_MS / 100);
    }
    return false;
}

static void afresh_is_safe_whatever_happens_on_the_way(void **state)
{
    struct seeds seeds = seeds_to_run(SEEDS);
    unsigned struck = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct history history = begin(seed, "0");
        struct rig *rig = history.rig;

        reboot_switches(&history, 4, CS_SECOND);
        if (seed % 4 == 3)
            rig_start(rig, fabric_node(rig->fabric, 1)->description);
        settle(history.manager);

        struct manager *other = seed % 4 == 3 ? rig->managers[1] : NULL;
        if (other && state_of(other) == IB_SM_MASTER) {
            other = history.manager;
            history.manager = rig->managers[1];
        }

        uint64_t request = sm_request_rebalance(history.manager->sm, SM_AFRESH);
        struck += await_step(history.manager, request, (unsigned)below(&history, 4));
        if (other) {
            rig_kill(history.manager);
            history.manager = other;
        } else if (seed % 4 == 2) {
            restart_manager(&history);
        } else if (seed % 4 == 1) {
            cut(&history);
        } else {
            fabric_node_id mute =
                fabric_port(rig->fabric,
                            fabric_peer(rig->fabric, fabric_port_at(rig->fabric, 7, 1)))
                    ->node;

            sim_mute(rig->sim, mute, true);
            rig_run(rig, 20 * CS_SECOND);
            sim_mute(rig->sim, mute, false);
        }
        rig_run(rig, 30 * CS_SECOND);
        assert_no_loop_so_far(rig);
        settle(history.manager);
        rig_assert_sound(rig);
        assert_null(rig_rebalance(history.manager, SM_AFRESH).refusal);
        assert_int_equal(compare_with_cold(history.manager).differing, 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
    assert_true(2 * struck > seeds.last - seeds.first);
}

static void a_cut_whose_repair_is_good_enough_moves_nothing_and_is_reviewed_later(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16+aggregation", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");

    (void)state;
    settle(manager);
    sim_unlink(rig->sim, rig_port(rig, "leaf005", 12));
    rig_run(rig, 2 * CS_SECOND);
    assert_int_equal(counted(manager->env.counters, "route.reviews"), 0);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    settle(manager);
    assert_int_equal(counted(manager->env.counters, "route.reviews"), 1);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_near_cold(manager);
    rig_destroy(rig);
}

static void faults_put_a_review_off_but_not_for_good(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);
    struct cs_random random = {1};
    unsigned cuts = 0;

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "0");

    struct manager *manager = rig_bring_up(rig, "node00000");
    for (; cuts < 30 && !counted(manager->env.counters, "route.reviews"); cuts++) {
        rig_cut_any_trunk(rig, &random);
        rig_run(rig, 2 * CS_SECOND);
    }
    assert_in_range(cuts, 10, 20);
    rig_destroy(rig);
}

static void hosts_that_reboot_keep_no_drift_going(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 4), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    unsigned seconds_drifting = 0;

    (void)state;
    sim_reboot(rig->sim, rig_node(rig, "spine002"));
    for (fabric_node_id second = 0; second < 40; second++) {
        rig_unplug(rig, 1 + 3 * second, true);
        rig_run(rig, CS_SECOND / 2);
        if (second >= 3)
            rig_unplug(rig, 1 + 3 * (second - 3), false);
        rig_run(rig, CS_SECOND / 2);
        seconds_drifting += rig_report(manager)->drifting;
    }
    assert_in_range(seconds_drifting, 1, 15);
    rig_destroy(rig);
}

/* The routes from one host to each port, all zero for a port that is no live host's. */
static struct test_route *routes_from(struct rig *rig, fabric_port_id from)
{
    struct test_route *routes = cs_alloc(rig->fabric->port_count, sizeof(*routes));

    FABRIC_EACH_END_PORT(to, rig->fabric) {
        if (fabric_role_of(fabric_node_of(rig->fabric, to)) == FABRIC_COMPUTER &&
            fabric_peer(rig->fabric, to) != FABRIC_NONE)
            routes[to] = rig_route(rig, from, to);
    }
    return routes;
}

static void switch_off(struct rig *rig, const char *server, bool is_off)
{
    FABRIC_EACH_NODE(id, rig->fabric) {
        if (strstr(fabric_node(rig->fabric, id)->description, server))
            rig_unplug(rig, id, is_off);
    }
}

static void a_drift_while_a_server_is_off_leaves_the_others_their_routes(void **state)
{
    static const char *const cases[][4] = {
        /* the shape, the SM's host, the server, a spine */
        {"rails:32,4,8", "gpu001 mlx5_0", "gpu003", "spine02"},
        {"rails:32,4,8+aggregation", "gpu032 mlx5_3", "gpu011", "spine05"},
        {"ft2:16", "node00000", "node00009", "spine002"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct rig *rig = rig_create(generate(cases[i][0], 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, cases[i][1]);
        fabric_port_id seat = rig_port(rig, cases[i][1], 1);

        switch_off(rig, cases[i][2], true);
        settle(manager);

        struct test_route *before = routes_from(rig, seat);
        sim_reboot(rig->sim, rig_node(rig, cases[i][3]));
        settle(manager);

        struct test_route *after = routes_from(rig, seat);
        assert_memory_equal(before, after, rig->fabric->port_count * sizeof(*after));
        switch_off(rig, cases[i][2], false);
        settle(manager);
        assert_near_cold(manager);
        free(before);
        free(after);
        rig_destroy(rig);
    }
}

static bool health_warns(struct manager *manager)
{
    struct fabric_findings findings = {0};

    health_judge_routes(&rig_report(manager)->shortfall, &findings);

    bool warns = fabric_findings_count(&findings, FABRIC_WARNING);
    fabric_findings_free(&findings);
    return warns;
}

static void routes_that_may_not_drift_are_reported_until_they_are_mended(void **state)
{
    (void)state;
    for (int is_inherited = 0; is_inherited < 2; is_inherited++) {
        struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

        rig_set(rig, "Routing/RebalanceRate", "0");

        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_reboot(rig->sim, rig_node(rig, "spine002"));
        settle(manager);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
        if (is_inherited) {
            rig_kill(manager);
            rig_wipe_store(rig, "node00000");
            rig_set(rig, "Routing/RebalanceRate", "64");
            manager = rig_bring_up(rig, "node00000");
        }
        settle(manager);
        assert_true(health_warns(manager));
        assert_int_equal(manager->report.shortfall.initial.max_link_load,
                         compare_with_cold(manager).cold.max_link_load);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        rig_rebalance(manager, SM_AFRESH);
        assert_false(health_warns(manager));
        settle(manager);
        assert_false(health_warns(manager));
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_fabric_comes_back_near_its_cold_figures_and_then_rests),
        cmocka_unit_test(afresh_reaches_the_cold_routes_and_its_dry_run_tells_what_pauses),
        cmocka_unit_test(afresh_is_safe_whatever_happens_on_the_way),
        cmocka_unit_test(a_cut_whose_repair_is_good_enough_moves_nothing_and_is_reviewed_later),
        cmocka_unit_test(faults_put_a_review_off_but_not_for_good),
        cmocka_unit_test(hosts_that_reboot_keep_no_drift_going),
        cmocka_unit_test(a_drift_while_a_server_is_off_leaves_the_others_their_routes),
        cmocka_unit_test(routes_that_may_not_drift_are_reported_until_they_are_mended),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
