/* Routes for a scheduler's jobs, judged from the simulated switches' tables. */
#include "tests/support/workloads.h"

enum {
    LIDS_COMPARED = 1024,
    MOST_JOBS = 8,
};

struct site {
    struct rig *rig;
    struct manager *manager;
    struct cs_random random;
    uint64_t cold; /* of the routes before the first job */
    struct test_job jobs[MOST_JOBS];
    size_t count;
};

static uint8_t *read_lfts(struct rig *rig)
{
    uint8_t *all = cs_alloc(rig->fabric->node_count, LIDS_COMPARED);

    FABRIC_EACH_NODE(id, rig->fabric) {
        if (fabric_is_switch(fabric_node(rig->fabric, id)))
            memcpy(all + (size_t)id * LIDS_COMPARED, sim_lft(rig->sim, id), LIDS_COMPARED);
    }
    return all;
}

static bool is_computer(const struct rig *rig, fabric_port_id port)
{
    return fabric_role_of(fabric_node_of(rig->fabric, port)) == FABRIC_COMPUTER;
}

static uint64_t hash_computers_routes(struct rig *rig)
{
    uint64_t hash = 0;

    FABRIC_EACH_END_PORT(from, rig->fabric) {
        FABRIC_EACH_END_PORT(to, rig->fabric) {
            if (!is_computer(rig, from) || !is_computer(rig, to))
                continue;

            struct test_route route = rig_route(rig, from, to);
            for (const fabric_port_id *exit = route.exits; *exit != FABRIC_NONE; exit++)
                hash = cs_mix(hash + *exit);
        }
    }
    return hash;
}

static const char *first_host(const struct rig *rig)
{
    return fabric_node(rig->fabric, 0)->description;
}

static struct site open_site_on(struct rig *rig)
{
    sim_options(rig->sim)->watch = true;

    struct site site = {rig, rig_bring_up(rig, first_host(rig)), .random = {rig->seed}};
    site.cold = hash_computers_routes(rig);
    return site;
}

static struct site open_site(const char *shape, uint64_t seed)
{
    return open_site_on(rig_create(generate(shape, seed, 0), seed));
}

static struct test_job *plan_job(struct site *site, unsigned servers)
{
    site->jobs[site->count] =
        rig_scatter_job(site->rig, &site->random, servers, site->jobs, site->count);
    return &site->jobs[site->count++];
}

static struct sm_workload_order add_job(struct site *site, unsigned servers)
{
    return rig_change_job(site->manager, plan_job(site, servers), false);
}

static void remove_all(struct site *site)
{
    while (site->count)
        assert_true(rig_change_job(site->manager, &site->jobs[--site->count], true).is_news);
    assert_int_equal(store_count(site->manager->env.store, STORE_WORKLOAD), 0);
}

static void close_site(struct site *site)
{
    rig_assert_sound(site->rig);
    rig_destroy(site->rig);
}

static void remove_all_and_expect_no_trace(struct site *site)
{
    remove_all(site);
    assert_int_equal(hash_computers_routes(site->rig), site->cold);
    assert_int_equal(rig_routes_paused(site->rig), 0);
    close_site(site);
}

static unsigned most_flows(struct site *site)
{
    return rig_most_ring_flows(site->rig, site->jobs, site->count);
}

/* A two-level tree with one job whose ring collides until it is routed for. */
static struct site open_site_with_job(uint64_t seed)
{
    struct site site = open_site("ft2:16+aggregation", seed);

    plan_job(&site, MOST_TEST_SERVERS);
    assert_true(most_flows(&site) > 1);
    rig_change_job(site.manager, site.jobs, false);
    assert_int_equal(most_flows(&site), 1);
    return site;
}

/* Whether the tables differ in nothing but entries for the job's own LIDs. */
static bool only_its_lids_moved(struct rig *rig, uint8_t *before, const struct test_job *job)
{
    FABRIC_EACH_NODE(id, rig->fabric) {
        for (unsigned i = 0; fabric_is_switch(fabric_node(rig->fabric, id)) && i < job->count;
             i++) {
            uint64_t lid = ib_get(sim_port_info(rig->sim, job->ports[i]), IB_PORT_LID);

            before[(size_t)id * LIDS_COMPARED + lid] = sim_lft(rig->sim, id)[lid];
        }
    }

    uint8_t *now = read_lfts(rig);
    bool is_same = memcmp(now, before, (size_t)rig->fabric->node_count * LIDS_COMPARED) == 0;
    free(now);
    return is_same;
}

static void jobs_move_only_their_own_routes_safely_on_any_fabric(void **state)
{
    static const char *const shapes[] = {"ft2:8+aggregation", "ft3:6",         "rails:16,2,4",
                                         "torus:4,4",         "random:12,4,3", "dragonfly:3,2,1",
                                         "hyperx:3,3"};
    struct seeds seeds = seeds_to_run(28);
    uint64_t moved = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct rig *rig =
            rig_create_in(seed % 2 ? &ib_infiniband : &opa_omni_path,
                          generate(shapes[seed % CS_COUNT(shapes)], seed, seed % 3 ? 0 : 5), seed);

        rig_set(rig, "Routing/Lanes", seed % 5 ? "1" : "3");
        rig_set(rig, "Subnet/Lmc", seed % 4 ? "0" : "1");

        struct site site = open_site_on(rig);
        for (unsigned i = 0; i < 3; i++) {
            uint8_t *before = read_lfts(rig);
            struct test_job *job = plan_job(&site, 7);
            unsigned without = most_flows(&site);
            struct sm_workload_order outcome = rig_change_job(site.manager, job, false);

            assert_true(only_its_lids_moved(rig, before, job));
            assert_in_range(outcome.most_flows, 1, most_flows(&site));
            assert_true(most_flows(&site) <= without);
            assert_true(outcome.most_flows <= outcome.most_flows_before);
            moved += outcome.routes_moved;
            free(before);
        }
        rig_assert_sound(rig);
        remove_all(&site);
        assert_int_equal(rig_routes_paused(rig), 0);
        assert_int_equal(counted(site.manager->env.counters, "check.differences"), 0);
        close_site(&site);
    }
    assert_true(moved > 0);
}

static void a_full_two_level_tree_gives_one_job_a_link_for_each_flow(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct site site = open_site("ft2:10", seed);
        uint64_t smps = rig_smps(site.rig);
        struct sm_workload_order outcome = add_job(&site, 50);

        assert_true(outcome.most_flows_before > 1);
        assert_int_equal(outcome.most_flows, 1);
        assert_int_equal(most_flows(&site), 1);
        assert_in_range(rig_smps(site.rig) - smps, 1, 2 * outcome.blocks_written + 2);
        remove_all_and_expect_no_trace(&site);
    }
}

static void a_job_that_the_usual_routes_suit_moves_nothing(void **state)
{
    struct site site = open_site("ft3:6", 1);
    struct test_job *job = &site.jobs[site.count++];

    (void)state;
    for (; job->count < 54; job->count++)
        job->ports[job->count] = fabric_node(site.rig->fabric, job->count)->first_port + 1;
    assert_int_equal(rig_change_job(site.manager, job, false).blocks_written, 0);
    remove_all_and_expect_no_trace(&site);
}

static void a_new_job_replaces_each_that_shares_a_host_or_its_id(void **state)
{
    struct site site = open_site("ft2:12", 1);

    (void)state;
    for (unsigned id = 0; id < 4; id++) {
        plan_job(&site, 16)->id = id;
        rig_change_job(site.manager, &site.jobs[id], false);
    }
    assert_false(rig_change_job(site.manager, &site.jobs[3], false).is_news);

    struct test_job next = {3, 2, {site.jobs[0].ports[5], site.jobs[2].ports[9]}};
    assert_string_equal(rig_change_job(site.manager, &next, false).replaced, "0 2 3");
    assert_false(rig_change_job(site.manager, &site.jobs[0], true).is_news);
    site.jobs[0] = next;
    site.count = 2;
    remove_all_and_expect_no_trace(&site);
}

static bool takes(const struct test_route *route, fabric_port_id a, fabric_port_id b)
{
    for (const fabric_port_id *exit = route->exits; *exit != FABRIC_NONE; exit++) {
        if (*exit == a || *exit == b)
            return true;
    }
    return false;
}

static struct test_route ring_route(struct site *site, unsigned place)
{
    const struct test_job *job = site->jobs;

    return rig_route(site->rig, job->ports[place], job->ports[(place + 1) % job->count]);
}

/* Returns the end of the cable. Flows that did not cross it must stay. */
static fabric_port_id cut_under_ring(struct site *site)
{
    struct test_route before[MOST_TEST_SERVERS];
    fabric_port_id port = FABRIC_NONE;

    for (unsigned i = 0; i < site->jobs->count; i++) {
        before[i] = ring_route(site, i);
        port = before[i].exits[1] == FABRIC_NONE ? port : before[i].exits[0];
    }

    fabric_port_id peer = fabric_peer(site->rig->fabric, port);
    sim_unlink(site->rig->sim, port);
    rig_run(site->rig, CS_SECOND / 2);
    for (unsigned i = 0; i < site->jobs->count; i++) {
        struct test_route after = ring_route(site, i);

        assert_true(takes(&before[i], port, peer) || !memcmp(&after, &before[i], sizeof(after)));
    }
    return port;
}

static void await_drift(struct site *site)
{
    rig_run(site->rig, 10 * CS_SECOND);
    rig_await_calm(site->manager);
}

static void a_cut_is_healed_with_the_ring_in_mind_and_the_drift_spares_it(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct site site = open_site_with_job(seed);
        fabric_port_id port = cut_under_ring(&site);

        assert_int_equal(most_flows(&site), 1);
        sim_relink(site.rig->sim, port);
        await_drift(&site);
        assert_int_equal(most_flows(&site), 1);
        assert_int_equal(rig_rebalance(site.manager, SM_REBALANCE).routes_moved, 0);
        if (seed % 2)
            site.manager = rig_restart(site.manager, first_host(site.rig));
        remove_all_and_expect_no_trace(&site);
    }
}

static void jobs_come_and_go_while_routes_drift(void **state)
{
    struct rig *rig = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    rig_set(rig, "Routing/RebalanceRate", "1");

    struct site site = open_site_on(rig);
    add_job(&site, 32);
    sim_reboot(rig->sim, rig_node(rig, "spine003"));
    while (!rig_report(site.manager)->drifting)
        rig_run(rig, CS_SECOND / 10);
    rig_run(rig, 3 * CS_SECOND);
    remove_all(&site);
    add_job(&site, 48);
    assert_true(rig_report(site.manager)->drifting);
    await_drift(&site);
    assert_int_equal(most_flows(&site), 1);
    remove_all_and_expect_no_trace(&site);
}

static void routes_afresh_and_a_power_cut_give_jobs_their_routes_again(void **state)
{
    struct site site = open_site_with_job(1);

    (void)state;
    assert_true(rig_rebalance(site.manager, SM_AFRESH).routes_moved > 0);
    rig_await_calm(site.manager);
    assert_int_equal(most_flows(&site), 1);

    rig_kill(site.manager);
    FABRIC_EACH_NODE(id, site.rig->fabric)
        sim_reboot(site.rig->sim, id);
    rig_run(site.rig, 60 * CS_SECOND);
    site.manager = rig_bring_up(site.rig, first_host(site.rig));
    rig_await_calm(site.manager);
    assert_int_equal(most_flows(&site), 1);
    remove_all_and_expect_no_trace(&site);
}

static void a_successor_keeps_the_jobs_and_takes_their_routes_back(void **state)
{
    struct site site = open_site_with_job(2);
    struct manager *standby = rig_start(site.rig, "node00077");
    struct test_job other = {1, 1, {site.jobs->ports[0]}};

    (void)state;
    rig_run(site.rig, 5 * CS_SECOND);
    assert_non_null(rig_await_job(standby, rig_order_job(standby, &other, false)).refusal);

    uint64_t writes = rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT);
    rig_kill(site.manager);
    site.manager = standby;
    await_drift(&site);
    assert_int_equal(state_of(standby), IB_SM_MASTER);
    assert_int_equal(rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT), writes);
    assert_false(route_falls_short(&rig_report(standby)->shortfall));
    remove_all_and_expect_no_trace(&site);
}

static void a_restart_between_any_two_writes_loses_neither_the_job_nor_the_way_back(void **state)
{
    (void)state;
    for (uint64_t writes = 0; writes < 24; writes += 3) {
        struct site site = open_site("ft2:16", writes);
        uint64_t before = rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT);

        FABRIC_EACH_NODE(id, site.rig->fabric)
            sim_slow(site.rig->sim, id, CS_MS);
        rig_order_job(site.manager, plan_job(&site, MOST_TEST_SERVERS), false);
        while (rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT) <= before + writes)
            rig_run(site.rig, CS_MS / 50);
        site.manager = rig_restart(site.manager, first_host(site.rig));
        rig_await_calm(site.manager);
        assert_int_equal(most_flows(&site), 1);
        remove_all_and_expect_no_trace(&site);
    }
}

static void a_mute_switch_delays_no_job(void **state)
{
    struct site site = open_site("ft2:16", 3);
    fabric_node_id spine = rig_node(site.rig, "spine002"), leaf = rig_node(site.rig, "leaf005");

    (void)state;
    sim_mute(site.rig->sim, spine, true);
    sim_mute(site.rig->sim, leaf, true);
    sm_request_sweep(site.manager->sm);
    rig_await_sweep(site.manager);
    assert_true(rig_report(site.manager)->problems.faults > 0);

    cs_time began = sim_now(site.rig->sim);
    struct sm_workload_order outcome = add_job(&site, 48);
    assert_true(outcome.most_flows < outcome.most_flows_before);
    assert_true(sim_now(site.rig->sim) - began < CS_SECOND / 10);
    sim_mute(site.rig->sim, spine, false);
    sim_mute(site.rig->sim, leaf, false);
    rig_run(site.rig, 60 * CS_SECOND);
    remove_all_and_expect_no_trace(&site);
}

static void a_switch_that_has_just_fallen_silent_stops_no_job(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct site site = open_site("ft2:16", seed);
        fabric_node_id leaf = rig_node(site.rig, "leaf005");

        sim_mute(site.rig->sim, leaf, true);
        assert_true(add_job(&site, 64).routes_moved > 0);
        assert_true(add_job(&site, 32).routes_moved > 0);
        assert_false(rig_report(site.manager)->fabric->has_unseen_switches);
        sim_mute(site.rig->sim, leaf, false);
        rig_run(site.rig, 60 * CS_SECOND);
        remove_all_and_expect_no_trace(&site);
    }
}

static void a_job_gets_its_routes_once_a_switch_takes_them(void **state)
{
    struct site site = open_site("ft2:16", 1);
    fabric_node_id leaf = rig_node(site.rig, "leaf005");

    (void)state;
    sim_refuse_set(site.rig->sim, leaf, UMAD_SM_ATTR_LINEAR_FT, SIM_ANY_MODIFIER, 100000);
    rig_await_job(site.manager, rig_order_job(site.manager, plan_job(&site, 64), false));
    rig_run(site.rig, 60 * CS_SECOND);
    sim_refuse_set(site.rig->sim, leaf, UMAD_SM_ATTR_LINEAR_FT, SIM_ANY_MODIFIER, 0);
    rig_run(site.rig, 200 * CS_SECOND);
    assert_int_equal(most_flows(&site), 1);
    remove_all(&site);
    close_site(&site);
}

static void a_restart_in_the_middle_of_a_removal_finishes_it(void **state)
{
    (void)state;
    for (uint64_t writes = 0; writes < 12; writes += 3) {
        struct site site = open_site_with_job(writes);
        uint64_t before = rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT);

        rig_order_job(site.manager, &site.jobs[--site.count], true);
        while (rig_sets_of(site.rig, UMAD_SM_ATTR_LINEAR_FT) <= before + writes)
            rig_run(site.rig, 1);
        site.manager = rig_restart(site.manager, first_host(site.rig));
        rig_await_calm(site.manager);
        remove_all_and_expect_no_trace(&site);
    }
}

static void a_job_waits_in_the_store_for_a_switch_that_was_never_read(void **state)
{
    struct site site = open_site("ft2:16", 3);
    fabric_node_id spine = rig_node(site.rig, "spine002");

    (void)state;
    rig_kill(site.manager);
    rig_wipe_store(site.rig, first_host(site.rig));
    sim_mute(site.rig->sim, spine, true);
    site.manager = rig_start(site.rig, first_host(site.rig));
    rig_run(site.rig, 30 * CS_SECOND);
    assert_non_null(
        rig_await_job(site.manager, rig_order_job(site.manager, plan_job(&site, 64), false))
            .obstacle);
    assert_int_equal(hash_computers_routes(site.rig), site.cold);
    sim_mute(site.rig->sim, spine, false);
    rig_run(site.rig, 120 * CS_SECOND);
    assert_int_equal(most_flows(&site), 1);
    remove_all(&site);
    close_site(&site);
}

static void a_job_that_cannot_be_routed_is_answered_and_given_up(void **state)
{
    struct fabric *fabric = fabric_create();

    (void)state;
    add_host(fabric, "a", 1);
    add_host(fabric, "b", 1);
    cable(fabric, "a", 1, "b", 1);

    struct rig *rig = rig_create(fabric, 1);
    struct manager *manager = rig_bring_up(rig, "a");
    struct test_job job = {1, 2, {rig_port(rig, "a", 1), rig_port(rig, "b", 1)}};

    assert_null(rig_await_job(manager, rig_order_job(manager, &job, false)).refusal);
    rig_await_calm(manager);
    assert_true(rig_await_job(manager, rig_order_job(manager, &job, true)).is_news);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

struct damage {
    struct store *store;
    struct cs_random *random;
};

static void damage_record(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct damage *damage = context;
    uint8_t *bytes = cs_copy(value.data, value.size, 1);
    uint64_t kind = cs_random_below(damage->random, 8);

    bytes[cs_random_below(damage->random, value.size)] ^= kind == 0 ? 0x41 : 0;
    store_put(damage->store, STORE_WORKLOAD, key,
              (struct store_bytes){bytes, kind == 1 ? value.size / 2 : value.size});
    if (kind == 2)
        store_remove(damage->store, STORE_WORKLOAD, key);
    free(bytes);
}

static void damaged_records_cost_only_their_own_jobs(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct site site = open_site("ft2:8", seed);
        struct store *store = site.manager->env.store;

        while (site.count < 4)
            add_job(&site, 8);
        rig_kill(site.manager);
        store_each(store, STORE_WORKLOAD, damage_record, &(struct damage){store, &site.random});
        site.manager = rig_bring_up(site.rig, first_host(site.rig));
        while (site.count)
            rig_change_job(site.manager, &site.jobs[--site.count], true);
        assert_int_equal(store_count(store, STORE_WORKLOAD), 0);
        close_site(&site);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_move_only_their_own_routes_safely_on_any_fabric),
        cmocka_unit_test(a_full_two_level_tree_gives_one_job_a_link_for_each_flow),
        cmocka_unit_test(a_job_that_the_usual_routes_suit_moves_nothing),
        cmocka_unit_test(a_new_job_replaces_each_that_shares_a_host_or_its_id),
        cmocka_unit_test(a_cut_is_healed_with_the_ring_in_mind_and_the_drift_spares_it),
        cmocka_unit_test(jobs_come_and_go_while_routes_drift),
        cmocka_unit_test(routes_afresh_and_a_power_cut_give_jobs_their_routes_again),
        cmocka_unit_test(a_successor_keeps_the_jobs_and_takes_their_routes_back),
        cmocka_unit_test(a_restart_between_any_two_writes_loses_neither_the_job_nor_the_way_back),
        cmocka_unit_test(a_mute_switch_delays_no_job),
        cmocka_unit_test(a_switch_that_has_just_fallen_silent_stops_no_job),
        cmocka_unit_test(a_job_gets_its_routes_once_a_switch_takes_them),
        cmocka_unit_test(a_restart_in_the_middle_of_a_removal_finishes_it),
        cmocka_unit_test(a_job_waits_in_the_store_for_a_switch_that_was_never_read),
        cmocka_unit_test(a_job_that_cannot_be_routed_is_answered_and_given_up),
        cmocka_unit_test(damaged_records_cost_only_their_own_jobs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
