/* The router that lasts between jobs repairs as well as a fresh one does. */
#include "route/repair/repair.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

enum {
    MOST_CUTS = 64
};

struct run {
    struct route_fixture fixture;
    struct fabric *fabric;
    struct cs_random random;
    struct fabric_changes changed;
    fabric_port_id cuts[MOST_CUTS][2];
    unsigned cut_count;
};

static void note(struct run *run, fabric_port_id port)
{
    fabric_changes_add(&run->changed, fabric_port(run->fabric, port)->node);
    if (fabric_peer(run->fabric, port) != FABRIC_NONE)
        fabric_changes_add(&run->changed, fabric_neighbour(run->fabric, port));
}

static void cut(struct run *run, fabric_port_id port)
{
    if (port == FABRIC_NONE || fabric_peer(run->fabric, port) == FABRIC_NONE ||
        run->cut_count == MOST_CUTS)
        return;
    run->cuts[run->cut_count][0] = port;
    run->cuts[run->cut_count++][1] = fabric_peer(run->fabric, port);
    note(run, port);
    fabric_unlink(run->fabric, port);
}

/* Takes one end from each of two cut cables, which may be the same. */
static void plug(struct run *run, unsigned first, unsigned second)
{
    fabric_port_id a = run->cuts[first][0], b = run->cuts[second][1];

    run->cuts[second][1] = run->cuts[first][1];
    memmove(run->cuts[first], run->cuts[--run->cut_count], sizeof(run->cuts[0]));
    if (fabric_is_away(fabric_node_of(run->fabric, a)) ||
        fabric_is_away(fabric_node_of(run->fabric, b)))
        return;
    fabric_link(run->fabric, a, b);
    note(run, a);
}

static void remove_switch(struct run *run, fabric_node_id id)
{
    FABRIC_EACH_SLOT_OF(port, fabric_node(run->fabric, id)) {
        note(run, port);
        run->fixture.lids[port].count = 0;
    }
    fabric_remove_node(run->fabric, id);
}

static fabric_port_id any_socket(struct run *run)
{
    fabric_port_id chosen = FABRIC_NONE;
    uint64_t seen = 0;

    FABRIC_EACH_PORT(port, run->fabric) {
        if (fabric_host_on(run->fabric, port) != FABRIC_NONE &&
            fabric_on_switch(run->fabric, port) && cs_random_below(&run->random, ++seen) == 0)
            chosen = port;
    }
    return chosen;
}

static void renumber_host(struct run *run, fabric_port_id socket)
{
    struct fabric_lids *lids = &run->fixture.lids[fabric_peer(run->fabric, socket)];

    lids->first = run->fixture.job.top + 1;
    run->fixture.job.top += lids->count;
    note(run, socket);
}

static void freeze_or_thaw(struct run *run, fabric_port_id port)
{
    fabric_edit_node_of(run->fabric, port)->lft_stuck ^= true;
    note(run, port);
}

static void start(struct run *run, struct fabric *fabric, uint64_t seed, uint8_t lmc)
{
    *run = (struct run){route_fixture_create(fabric, lmc), fabric, .random = {seed}};
    run->fixture.keeps_cache = true;
    run->fixture.job.changed = &run->changed;
}

static void end(struct run *run)
{
    fabric_changes_free(&run->changed);
    route_fixture_destroy(&run->fixture);
}

static void route(struct run *run)
{
    route_fixture_route_and_assert(&run->fixture, ROUTE_REPAIR);
    fabric_changes_free(&run->changed);
}

/* Whether the tables in force take a LID from a switch to its owner. */
static bool delivers(const struct run *run, fabric_node_id node, fabric_lid lid)
{
    const struct fabric *fabric = run->fabric;

    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        fabric_port_id exit =
            fabric_port_at(fabric, node, fabric_lft_exit(fabric_node(fabric, node)->lft, lid));

        if (exit == FABRIC_NONE || fabric_peer(fabric, exit) == FABRIC_NONE)
            return false;
        if (!fabric_is_trunk(fabric, exit)) {
            struct fabric_lids lids = run->fixture.lids[fabric_peer(fabric, exit)];

            return lid >= lids.first && lid < lids.first + lids.count;
        }
        node = fabric_neighbour(fabric, exit);
    }
    return false;
}

static void assert_only_broken_routes_change(const struct run *run)
{
    const struct route_fixture *fixture = &run->fixture;
    bool *differs = cs_alloc(fixture->job.top + 1, sizeof(bool));
    uint32_t lids = 0;

    FABRIC_EACH_NODE(id, run->fabric) {
        const struct fabric_lft *held = fabric_node(run->fabric, id)->lft;
        const struct fabric_lft *planned = fixture->plan.by_node[id];
        bool any = false;

        for (fabric_lid lid = 1; planned && lid <= fixture->job.top; lid++) {
            if (planned->exits[lid] == fabric_lft_exit(held, lid))
                continue;
            lids += !differs[lid];
            differs[lid] = any = true;
            assert_false(fabric_has_hosts(run->fabric, fabric_node(run->fabric, id)) &&
                         delivers(run, id, lid));
        }
        assert_true(any || planned == held || (planned && held && planned->top != held->top));
    }
    assert_int_equal(fixture->plan.lids_changed, lids);
    free(differs);
}

static void assert_books_are_right(const struct run *run)
{
    const struct route_router *router = route_cache_router(run->fixture.cache);
    const struct route_graph *graph = &router->graph;
    struct route_usage usage =
        route_usage_of(&run->fixture.job, graph, &router->dests, &router->lfts, NULL);

    for (uint32_t link = 0; link < graph->link_count; link++)
        assert_int_equal(router->usage.loads[link], usage.loads[link]);
    for (size_t i = 0; i < (size_t)graph->link_count * graph->lanes * usage.deps.words; i++)
        assert_int_equal(usage.deps.bits[i] & ~router->cdg.admitted.bits[i], 0);
    for (uint32_t i = 0; i < router->dests.count; i++)
        assert_false(usage.needs_repair[i]);
    route_usage_free(&usage);
}

static void cause_a_mishap(struct run *run)
{
    fabric_port_id trunk = route_fixture_any_trunk(&run->fixture, &run->random);
    fabric_port_id socket = any_socket(run);
    unsigned some_cut = run->cut_count ? cs_random_below(&run->random, run->cut_count) : 0;
    uint64_t kind = cs_random_below(&run->random, 16);

    if (kind < 4)
        cut(run, trunk);
    else if (kind < 7)
        cut(run, socket);
    else if (kind < 12 && run->cut_count)
        plug(run, some_cut, some_cut);
    else if (kind == 12 && run->cut_count)
        plug(run, some_cut, cs_random_below(&run->random, run->cut_count));
    else if (kind == 13 && trunk != FABRIC_NONE)
        remove_switch(run, fabric_port(run->fabric, trunk)->node);
    else if (kind == 14 && socket != FABRIC_NONE)
        renumber_host(run, socket);
    else if (kind == 15 && trunk != FABRIC_NONE)
        freeze_or_thaw(run, trunk);
}

static void write_tables(struct run *run, unsigned percent)
{
    FABRIC_EACH_NODE(id, run->fabric) {
        struct fabric_node *node = fabric_edit_node(run->fabric, id);

        if (cs_random_below(&run->random, 100) >= percent)
            continue;
        fabric_lft_release(node->lft);
        node->lft = fabric_lft_share(run->fixture.plan.by_node[id]);
    }
}

static void it_follows_any_run_of_faults_and_returns(void **state)
{
    static const char *const shapes[] = {"ft2:8", "ft3:6", "torus:4,4", "ft3:4", NULL};
    static const unsigned lane_counts[] = {1, 1, 2, 8};
    unsigned steps = 0, incremental = 0;

    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        const char *shape = shapes[seed % CS_COUNT(shapes)];
        struct run run;

        start(&run, shape ? generate(shape, seed, 0) : tangle(&(struct cs_random){seed}), seed,
              seed % 3 == 0);
        run.fixture.job.lanes = lane_counts[seed % CS_COUNT(lane_counts)];
        for (unsigned early = 0; early < seed % 7 / 2; early++)
            cut(&run,
                early ? any_socket(&run) : route_fixture_any_trunk(&run.fixture, &run.random));
        route(&run);
        for (unsigned step = 0; step < 24; step++, steps++) {
            bool is_balancing = cs_random_below(&run.random, 24) == 0;

            for (uint64_t more = cs_random_below(&run.random, 8) / 6 + 1; more > 0; more--)
                cause_a_mishap(&run);
            route_fixture_plan_and_assert(&run.fixture, is_balancing ? ROUTE_DRIFT : ROUTE_REPAIR);
            fabric_changes_free(&run.changed);
            incremental += run.fixture.plan.is_incremental;
            if (run.fixture.plan.is_incremental)
                assert_only_broken_routes_change(&run);
            if (run.fixture.cache)
                assert_books_are_right(&run);
            write_tables(&run, cs_random_below(&run.random, 6) ? 100 : 50);
        }
        end(&run);
    }
    assert_in_range(incremental, steps / 2, steps);
}

static struct route_quality measure_plan(const struct run *run, const struct route_tables *plan)
{
    struct fabric *copy = fabric_copy(run->fabric);

    FABRIC_EACH_NODE(id, copy) {
        fabric_lft_release(fabric_node(copy, id)->lft);
        fabric_edit_node(copy, id)->lft = fabric_lft_share(plan->by_node[id]);
    }

    struct route_quality quality = route_measure(copy, (struct route_hints){0}, false);
    fabric_release(copy);
    return quality;
}

struct tally {
    double peak, hops, shifts, permutations, moved;
};

static void add_up(struct tally *tally, const struct run *run, const struct route_tables *plan)
{
    struct route_quality quality = measure_plan(run, plan);

    assert_int_equal(quality.unreachable_pairs, 0);
    tally->peak += (double)quality.max_link_load;
    tally->hops += quality.mean_hops;
    tally->shifts += quality.shift_bandwidth;
    tally->permutations += quality.random_bandwidth;
    tally->moved += (double)plan->routes_moved;
}

/* Both repair the same tables at each step. */
static void it_balances_as_well_as_a_fresh_router(void **state)
{
    static const char *const shapes[] = {"ft2:16",    "ft3:8",           "ft3:12",
                                         "torus:6,6", "dragonfly:4,2,2", "hyperx:4,4"};

    (void)state;
    for (size_t shape = 0; shape < CS_COUNT(shapes); shape++) {
        struct tally kept = {0}, fresh = {0};
        unsigned incremental = 0;

        for (uint64_t seed = 0; seed < 32; seed++) {
            struct run run;

            start(&run, generate(shapes[shape], seed, 0), seed, 0);
            run.fixture.job.lanes = 1 + seed % 2;
            route(&run);
            for (unsigned step = 0; step < 4; step++) {
                struct route_job job = run.fixture.job;

                cut(&run, route_fixture_any_trunk(&run.fixture, &run.random));
                job.cache = NULL;

                struct route_tables plan = route_unicast(&job, ROUTE_REPAIR);
                add_up(&fresh, &run, &plan);
                route(&run);
                add_up(&kept, &run, &run.fixture.plan);
                assert_string_equal(run.fixture.plan.description, plan.description);
                incremental += run.fixture.plan.is_incremental;
                route_tables_free(&plan);
            }
            end(&run);
        }
        assert_in_range(incremental, 40, 128);
        assert_true(kept.peak <= 1.005 * fresh.peak && kept.hops <= 1.001 * fresh.hops);
        assert_true(kept.shifts >= 0.999 * fresh.shifts);
        assert_true(kept.permutations >= 0.999 * fresh.permutations);
        assert_true(kept.moved <= fresh.moved);
    }
}

static void a_host_that_reboots_gets_the_very_same_tables(void **state)
{
    struct run run;

    (void)state;
    start(&run, generate("ft3:6", 1, 0), 1, 1);
    route(&run);
    for (unsigned step = 0; step < 8; step++) {
        if (step % 2)
            plug(&run, 0, 0);
        else
            cut(&run, any_socket(&run));
        route_fixture_plan_and_assert(&run.fixture, ROUTE_REPAIR);
        assert_true(run.fixture.plan.is_incremental);
        assert_false(run.fixture.plan.has_new_hosts);
        FABRIC_EACH_NODE(id, run.fabric)
            assert_ptr_equal(run.fixture.plan.by_node[id], fabric_node(run.fabric, id)->lft);
    }
    end(&run);
}

static void a_cut_keeps_the_routes_to_a_host_that_is_away(void **state)
{
    struct run run;

    (void)state;
    start(&run, generate("ft3:6", 1, 0), 1, 0);
    route(&run);
    cut(&run, any_socket(&run));
    for (unsigned step = 0; step < 6; step++) {
        cut(&run, route_fixture_any_trunk(&run.fixture, &run.random));
        route(&run);
    }
    plug(&run, 0, 0);
    route(&run);
    assert_int_equal(run.fixture.plan.lids_changed, 0);
    end(&run);
}

static void cables_that_it_has_never_seen_carry_later_repairs(void **state)
{
    struct run run;

    (void)state;
    start(&run, generate("ft2:8", 1, 0), 1, 0);
    run.fixture.job.lanes = 2;
    for (unsigned port = 5; port < 8; port++)
        cut(&run, port_named(run.fabric, "leaf003", port));
    route(&run);
    while (run.cut_count)
        plug(&run, 0, 0);
    route(&run);
    assert_true(run.fixture.plan.is_incremental && !run.fixture.plan.lids_changed);
    cut(&run, port_named(run.fabric, "leaf003", 8));
    route(&run);
    assert_true(run.fixture.plan.is_incremental);
    route_fixture_assert_all_delivered(&run.fixture);
    end(&run);
}

static void new_hosts_take_their_places_in_the_host_order(void **state)
{
    struct run run;

    (void)state;
    start(&run, generate("ft3:6", 1, 0), 1, 1);
    for (unsigned host = 0; host < 20; host++)
        cut(&run, any_socket(&run));
    route(&run);
    for (unsigned left = run.cut_count; left > 0; left--) {
        plug(&run, 0, 0);
        if (left % 3 == 1) {
            route(&run);
            assert_true(run.fixture.plan.is_incremental && run.fixture.plan.has_new_hosts);
        }
    }

    const struct route_dests *dests = &route_cache_router(run.fixture.cache)->dests;
    struct route_router *fresh = route_router_create(&run.fixture.job);

    assert_int_equal(dests->count, fresh->dests.count);
    for (uint32_t i = 0; i < dests->count; i++)
        assert_int_equal(dests->all[i].rank, route_dest_of(&fresh->dests, dests->all[i].lid)->rank);
    route_router_destroy(fresh);
    end(&run);
}

static void a_cancelled_repair_leaves_no_router_half_done(void **state)
{
    atomic_bool cancelled = true;
    struct run run;

    (void)state;
    start(&run, generate("ft3:6", 1, 0), 1, 0);
    route(&run);
    cut(&run, route_fixture_any_trunk(&run.fixture, &run.random));

    struct route_job job = run.fixture.job;
    job.cancelled = &cancelled;

    struct route_tables plan = route_unicast(&job, ROUTE_REPAIR);
    assert_false(plan.is_incremental || plan.cache);
    route_tables_free(&plan);
    route(&run);
    route_fixture_assert_all_delivered(&run.fixture);
    end(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_any_run_of_faults_and_returns),
        cmocka_unit_test(it_balances_as_well_as_a_fresh_router),
        cmocka_unit_test(a_host_that_reboots_gets_the_very_same_tables),
        cmocka_unit_test(a_cut_keeps_the_routes_to_a_host_that_is_away),
        cmocka_unit_test(cables_that_it_has_never_seen_carry_later_repairs),
        cmocka_unit_test(new_hosts_take_their_places_in_the_host_order),
        cmocka_unit_test(a_cancelled_repair_leaves_no_router_half_done),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
