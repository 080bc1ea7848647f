/* The router against the checker, and the checker against tables that are known to be wrong. */
#include "cs/random.h"
#include "fabric/walk.h"
#include "route/check.h"
#include "route/unicast.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

struct bench {
    struct fabric *fabric;
    struct route_lids *lids;
    struct route_job job;
    struct route_tables tables;
    struct route_verdict verdict;
};

static struct bench bench_create(struct fabric *fabric, uint8_t lmc)
{
    struct bench bench = {fabric, cs_alloc(fabric->port_count, sizeof(struct route_lids)),
                          .job = {0}};
    fabric_lid next = 1U << lmc;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_end_port(fabric, port))
            continue;
        fabric->ports[port].info.settings.lid = next;
        fabric->ports[port].info.settings.lmc = lmc;
        bench.lids[port] = (struct route_lids){next, 1U << lmc};
        next += 1U << lmc;
    }
    fabric_index_lids(fabric);
    bench.job = (struct route_job){.fabric = fabric, .lids = bench.lids, .top = next - 1};
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    route_tables_free(&bench->tables);
    fabric_release(bench->fabric);
    free(bench->lids);
}

static bool check(struct bench *bench)
{
    return route_check(&bench->job, bench->tables.by_node, &bench->verdict);
}

/* Routes, checks, and gives the tables to the switches. */
static void route(struct bench *bench, enum route_mode mode)
{
    struct route_job job = bench->job;

    route_tables_free(&bench->tables);
    bench->tables = route_unicast(&job, mode);
    if (!check(bench))
        fail_msg("%s", bench->verdict.finding.message);
    FABRIC_EACH_NODE(id, bench->fabric) {
        struct fabric_lft *lft = bench->tables.by_node[id];

        fabric_lft_release(bench->fabric->nodes[id].lft);
        bench->fabric->nodes[id].lft = fabric_lft_share(lft);
        if (lft)
            memset(lft->confirmed, true, lft->block_count);
    }
}

static uint8_t *entry(struct bench *bench, const char *at, const char *to, unsigned port)
{
    fabric_lid lid = bench->lids[port_named(bench->fabric, to, port)].first;

    return &bench->tables.by_node[node_named(bench->fabric, at)]->exits[lid];
}

static bool join(struct fabric *fabric, fabric_node_id a, fabric_node_id b)
{
    fabric_port_id ends[2] = {FABRIC_NONE, FABRIC_NONE};

    FABRIC_EACH_PORT_OF(port, &fabric->nodes[a]) {
        if (fabric->ports[port].peer == FABRIC_NONE)
            ends[0] = port;
    }
    FABRIC_EACH_PORT_OF(port, &fabric->nodes[b]) {
        if (fabric->ports[port].peer == FABRIC_NONE && port != ends[0])
            ends[1] = port;
    }
    if (ends[0] == FABRIC_NONE || ends[1] == FABRIC_NONE)
        return false;
    fabric_link(fabric, ends[0], ends[1]);
    return true;
}

/* Connected, with parallel links, loopback cables, and switches with no host. */
static struct fabric *tangle(struct cs_random *random)
{
    struct fabric *fabric = fabric_create();
    fabric_node_id switches = 1 + (fabric_node_id)cs_random_below(random, 24);

    for (fabric_node_id id = 0; id < switches; id++) {
        add_switch(fabric, "switch", 10);
        while (id && !join(fabric, id, (fabric_node_id)cs_random_below(random, id)))
            continue;
    }
    for (uint64_t i = cs_random_below(random, 3 * switches); i > 0; i--)
        join(fabric, cs_random_below(random, switches), cs_random_below(random, switches));
    for (uint64_t i = cs_random_below(random, 2 * switches); i > 0; i--)
        join(fabric, add_host(fabric, "host", 1), cs_random_below(random, switches));
    return fabric;
}

static void assert_all_delivered(const struct bench *bench)
{
    struct fabric_trace trace;

    FABRIC_EACH_PORT(from, bench->fabric) {
        for (fabric_lid lid = 1; bench->lids[from].count && lid <= bench->job.top; lid++) {
            if (fabric_find_lid(bench->fabric, lid) != FABRIC_NONE)
                assert_true(fabric_trace(bench->fabric, from, lid, &trace));
        }
    }
}

static void any_connected_fabric_is_routed_without_a_loop(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct cs_random random = {seed};
        struct bench bench = bench_create(tangle(&random), seed % 4 == 0);

        route(&bench, ROUTE_AFRESH);
        assert_all_delivered(&bench);

        /* Whatever the switches hold, keeping it must be safe. */
        FABRIC_EACH_NODE(id, bench.fabric) {
            for (fabric_lid lid = 0; bench.fabric->nodes[id].lft && lid <= bench.job.top; lid++)
                bench.fabric->nodes[id].lft->exits[lid] = (uint8_t)cs_random_below(&random, 12);
        }
        route(&bench, ROUTE_KEEPING);
        assert_all_delivered(&bench);

        /* These cuts may split the fabric; each part is then routed alone. */
        for (int cut = 0; cut < 4; cut++) {
            fabric_unlink(bench.fabric, cs_random_below(&random, bench.fabric->port_count));
            route(&bench, ROUTE_KEEPING);
        }
        bench_destroy(&bench);
    }
}

static void a_whole_fat_tree_gets_shortest_routes_in_balance(void **state)
{
    enum {
        HOSTS = 128,
        HOSTS_PER_LEAF = 4
    };
    struct bench bench = bench_create(generate("ft3:8", 1, 0), 0);
    unsigned *loads = cs_alloc(bench.fabric->port_count, sizeof(*loads));
    struct fabric_trace trace;

    (void)state;
    route(&bench, ROUTE_AFRESH);
    for (fabric_node_id from = 0; from < HOSTS; from++) {
        for (fabric_node_id to = 0; to < HOSTS; to++) {
            fabric_lid lid = bench.lids[fabric_port_at(bench.fabric, to, 1)].first;

            assert_true(
                fabric_trace(bench.fabric, fabric_port_at(bench.fabric, from, 1), lid, &trace));
            assert_in_range(trace.hops, 0, 6);
            for (unsigned hop = 1; hop + 1 < trace.hops; hop++)
                assert_in_range(++loads[trace.exits[hop]], 1, HOSTS - HOSTS_PER_LEAF);
        }
    }
    free(loads);
    bench_destroy(&bench);
}

static void a_ports_lids_take_different_links(void **state)
{
    struct bench bench = bench_create(two_switches(), 1);

    (void)state;
    route(&bench, ROUTE_AFRESH);
    assert_int_not_equal(entry(&bench, "left", "c", 1)[0], entry(&bench, "left", "c", 1)[1]);
    bench_destroy(&bench);
}

static void the_checker_finds_each_kind_of_wrong_entry(void **state)
{
    static const struct {
        const char *at;
        uint8_t exit;
        bool loops;
    } cases[] = {
        {"left", FABRIC_NO_EXIT, false},
        {"left", 0, false},
        {"left", 1, false},
        {"left", 5, false},
        {"left", 200, false},
        {"right", 2, false},
        {"right", 0, false},
        {"right", 7, true},
    };
    struct bench bench = bench_create(two_switches(), 0);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        route(&bench, ROUTE_AFRESH);
        *entry(&bench, cases[i].at, "c", 1) = cases[i].exit;
        assert_false(check(&bench));
        assert_int_equal(bench.verdict.broken_entries, 1);
        assert_int_equal(bench.verdict.has_loop, cases[i].loops);
    }
    route(&bench, ROUTE_AFRESH);
    bench.fabric->ports[port_named(bench.fabric, "left", 7)].unrouted = true;
    assert_false(check(&bench));
    bench.fabric->ports[port_named(bench.fabric, "left", 7)].unrouted = false;
    bench.lids[port_named(bench.fabric, "a", 1)] = bench.lids[port_named(bench.fabric, "b", 1)];
    assert_false(check(&bench));
    assert_contains(bench.verdict.finding.message, "given twice");
    bench_destroy(&bench);
}

static void the_checker_finds_a_credit_loop_among_routes_that_all_deliver(void **state)
{
    static const char *const ring[] = {"p", "q", "r", "s"};
    struct fabric *fabric = fabric_create();

    (void)state;
    for (size_t i = 0; i < 4; i++)
        add_switch(fabric, ring[i], 2);
    for (size_t i = 0; i < 4; i++)
        cable(fabric, ring[i], 1, ring[(i + 1) % 4], 2);

    struct bench bench = bench_create(fabric, 0);
    route(&bench, ROUTE_AFRESH);
    for (size_t i = 0; i < 4; i++)
        *entry(&bench, ring[i], ring[(i + 2) % 4], 0) = 1;
    assert_all_delivered(&bench);
    assert_false(check(&bench));
    assert_int_equal(bench.verdict.broken_entries, 0);
    assert_contains(bench.verdict.finding.message, "a credit loop runs through");
    bench_destroy(&bench);
}

static void a_cancelled_job_never_passes(void **state)
{
    struct bench bench = bench_create(two_switches(), 0);
    atomic_bool cancelled = true;

    (void)state;
    bench.job.cancelled = &cancelled;

    struct route_tables tables = route_unicast(&bench.job, ROUTE_AFRESH);
    assert_false(route_check(&bench.job, tables.by_node, &bench.verdict));
    route_tables_free(&tables);
    bench_destroy(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_connected_fabric_is_routed_without_a_loop),
        cmocka_unit_test(a_whole_fat_tree_gets_shortest_routes_in_balance),
        cmocka_unit_test(a_ports_lids_take_different_links),
        cmocka_unit_test(the_checker_finds_each_kind_of_wrong_entry),
        cmocka_unit_test(the_checker_finds_a_credit_loop_among_routes_that_all_deliver),
        cmocka_unit_test(a_cancelled_job_never_passes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
