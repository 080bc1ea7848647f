/* The checker that is kept from one check to the next, against the full one. */
#include "fabric/blocks.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

enum {
    SPARE_PORTS = 512,
    SPARE_LIDS = 6,
};

struct trial {
    struct route_fixture fixture;
    struct fabric *fabric;
    struct cs_random random;
    struct route_checker *checker;
    struct fabric_lft **tables; /* the router's, spoilt by some changes */
    fabric_port_id first_ports; /* at the start */
    unsigned passed, broken, looping;
};

static uint32_t below(struct trial *trial, uint32_t limit)
{
    return (uint32_t)cs_random_below(&trial->random, limit);
}

static fabric_node_id any_switch(struct trial *trial)
{
    fabric_node_id id;

    do
        id = below(trial, trial->fabric->node_count);
    while (!fabric_is_switch(fabric_node(trial->fabric, id)));
    return id;
}

static fabric_port_id any_port_of(struct trial *trial, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(trial->fabric, id);

    return node->first_port + 1 + below(trial, node->info.port_count);
}

static fabric_port_id any_port(struct trial *trial)
{
    return any_port_of(trial, any_switch(trial));
}

static void put_table(struct trial *trial, fabric_node_id id, struct fabric_lft *table)
{
    fabric_lft_release(trial->tables[id]);
    trial->tables[id] = table;
}

/* As the SM does, it changes the model too. */
static void give_lids(struct trial *trial, fabric_port_id port, struct fabric_lids lids)
{
    trial->fixture.lids[port] = lids;
    if (fabric_port(trial->fabric, port)->endpoint == FABRIC_NONE)
        fabric_edit_port(trial->fabric, port)->epoch++;
    else
        fabric_edit_endpoint_on(trial->fabric, port)->wanted.lids = lids;
}

static struct fabric_lids unused_lid(struct trial *trial)
{
    fabric_lid lid = 1 + below(trial, trial->fixture.job.top);

    FABRIC_EACH_PORT(port, trial->fabric) {
        struct fabric_lids lids = trial->fixture.lids[port];

        if (lid >= lids.first && lid < lids.first + lids.count)
            return (struct fabric_lids){0};
    }
    return (struct fabric_lids){lid, 1};
}

/* ---- Changes ---- */

static void route(struct trial *trial, enum route_mode mode)
{
    struct route_tables plan = route_unicast(&trial->fixture.job, mode);

    trial->fixture.job.trees = plan.trees;
    for (fabric_node_id id = 0; id < plan.node_count; id++) {
        put_table(trial, id, fabric_lft_share(plan.by_node[id]));
        if (!plan.by_node[id])
            continue;
        memset(plan.by_node[id]->confirmed, true, plan.by_node[id]->block_count);
        fabric_lft_release(fabric_node(trial->fabric, id)->lft);
        fabric_edit_node(trial->fabric, id)->lft = fabric_lft_share(plan.by_node[id]);
    }
    route_tables_free(&plan);
}

static void cut(struct trial *trial)
{
    fabric_port_id port = any_port(trial);
    fabric_port_id host = fabric_host_on(trial->fabric, port);

    if (host != FABRIC_NONE)
        trial->fixture.lids[host] = (struct fabric_lids){0};
    fabric_unlink(trial->fabric, port);
}

static fabric_port_id any_free_port(struct trial *trial)
{
    for (unsigned tries = 0; tries < 64; tries++) {
        fabric_port_id port = any_port(trial);

        if (fabric_peer(trial->fabric, port) == FABRIC_NONE)
            return port;
    }
    return FABRIC_NONE;
}

static void plug_in(struct trial *trial, fabric_port_id port)
{
    fabric_port_id other = any_free_port(trial);

    if (port != FABRIC_NONE && other != FABRIC_NONE && other != port &&
        fabric_peer(trial->fabric, port) == FABRIC_NONE)
        fabric_link(trial->fabric, port, other);
}

static void add_cable(struct trial *trial)
{
    plug_in(trial, any_free_port(trial));
}

static void add_a_host(struct trial *trial)
{
    fabric_port_id port = any_port_of(trial, add_host(trial->fabric, "new", 1));

    plug_in(trial, port);
    if (fabric_peer(trial->fabric, port) != FABRIC_NONE)
        trial->fixture.lids[port] = unused_lid(trial);
}

static void move_a_host(struct trial *trial)
{
    fabric_port_id host = fabric_host_on(trial->fabric, any_port(trial));

    if (host == FABRIC_NONE || any_free_port(trial) == FABRIC_NONE)
        return;
    fabric_unlink(trial->fabric, host);
    plug_in(trial, host);
    if (fabric_peer(trial->fabric, host) == FABRIC_NONE)
        trial->fixture.lids[host] = (struct fabric_lids){0};
}

/* One that is away comes back with its ids. */
static void add_a_switch(struct trial *trial)
{
    struct fabric_node_info info = {
        .guid = 0xabc000 + trial->fabric->node_count, .type = FABRIC_SWITCH, .port_count = 4};

    for (fabric_node_id id = 0; id < trial->fabric->node_count; id++) {
        if (fabric_is_away(fabric_node(trial->fabric, id)))
            info = fabric_node(trial->fabric, id)->info;
    }
    info.type = FABRIC_SWITCH;

    fabric_node_id id = fabric_add_node(trial->fabric, &info);
    trial->fixture.lids[fabric_node(trial->fabric, id)->first_port] = unused_lid(trial);
    for (unsigned cables = below(trial, 4); cables > 0; cables--)
        plug_in(trial, any_port_of(trial, id));
}

static void remove_a_switch(struct trial *trial)
{
    fabric_node_id id = any_switch(trial);

    if (fabric_census(trial->fabric).switches < 3)
        return;
    FABRIC_EACH_SLOT_OF(port, fabric_node(trial->fabric, id)) {
        fabric_port_id host = fabric_host_on(trial->fabric, port);

        trial->fixture.lids[host == FABRIC_NONE ? port : host] = (struct fabric_lids){0};
    }
    fabric_remove_node(trial->fabric, id);
    put_table(trial, id, NULL);
}

static void toggle_link_use(struct trial *trial)
{
    fabric_port_id port = any_port(trial);

    if (fabric_is_trunk(trial->fabric, port))
        fabric_set_unrouted(trial->fabric, port,
                            !fabric_port(trial->fabric, port)->wanted.unrouted);
}

static void toggle_port_state(struct trial *trial)
{
    for (unsigned i = 0; i < 8; i++)
        fabric_edit_port(trial->fabric, any_port(trial))->info.state =
            below(trial, 4) ? FABRIC_ACTIVE : FABRIC_ARMED;
}

static void swap_lids(struct trial *trial)
{
    fabric_port_id a = below(trial, trial->first_ports);
    fabric_port_id b = below(trial, trial->first_ports);
    struct fabric_lids was = trial->fixture.lids[a];

    if (was.count && trial->fixture.lids[b].count) {
        give_lids(trial, a, trial->fixture.lids[b]);
        give_lids(trial, b, was);
    }
}

static void assert_same_answer(struct trial *trial);

/* Half of the time, something else changes while it is away. */
static void reboot_a_host(struct trial *trial)
{
    fabric_port_id port = any_port(trial);
    fabric_port_id host = fabric_host_on(trial->fabric, port);

    if (host == FABRIC_NONE)
        return;

    struct fabric_lids lids = trial->fixture.lids[host];
    assert_same_answer(trial);
    fabric_unlink(trial->fabric, host);
    give_lids(trial, host, (struct fabric_lids){0});
    assert_same_answer(trial);
    if (below(trial, 2)) {
        fabric_node_id id = any_switch(trial);

        put_table(trial, id, fabric_lft_create(trial->fixture.job.top));
        assert_same_answer(trial);
        route(trial, ROUTE_REPAIR);
        assert_same_answer(trial);
    }
    if (below(trial, 3))
        fabric_link(trial->fabric, host, port);
    else
        plug_in(trial, host);
    if (fabric_peer(trial->fabric, host) != FABRIC_NONE)
        give_lids(trial, host, lids);
}

static void silence_a_switch(struct trial *trial)
{
    struct fabric_node *node = fabric_edit_node(trial->fabric, any_switch(trial));

    node->silent = node->lft && !node->silent;
}

static void join_a_group(struct trial *trial)
{
    uint32_t group = below(trial, 2) * 40;

    for (unsigned i = 0; i < 12; i++) {
        fabric_port_id port = any_port(trial);
        struct fabric_mft_block *block =
            fabric_table_edit(&fabric_edit_node_of(trial->fabric, port)->tables[FABRIC_MFT],
                              fabric_mft_index_of(trial->fabric, group, port), sizeof(*block));

        block->masks[group % FABRIC_MFT_BLOCK] ^=
            1U << fabric_port(trial->fabric, port)->number % FABRIC_MFT_POSITION;
    }
}

static void lower_an_mft_top(struct trial *trial)
{
    struct fabric_node *node = fabric_edit_node(trial->fabric, any_switch(trial));

    fabric_edit_port(trial->fabric, node->first_port)->info.has_mft_top = below(trial, 4);
    node->switch_info.mft_top = FABRIC_FIRST_MLID + below(trial, 2) * 64;
}

static void spoil_entries(struct trial *trial)
{
    fabric_node_id id = any_switch(trial);

    if (!trial->tables[id])
        return;

    struct fabric_lft *table = fabric_lft_draft(trial->tables[id]);
    for (unsigned entries = below(trial, 4) ? 1 : 50; entries > 0; entries--) {
        uint32_t exits = fabric_node(trial->fabric, id)->info.port_count + 2U;

        table->exits[below(trial, table->top + 1)] =
            below(trial, 8) ? (uint8_t)below(trial, exits) : FABRIC_NO_EXIT;
    }
    put_table(trial, id, table);
}

static void shorten_a_table(struct trial *trial)
{
    fabric_node_id id = any_switch(trial);
    struct fabric_lft *table =
        trial->tables[id] && below(trial, 2) ? fabric_lft_draft(trial->tables[id]) : NULL;

    if (table)
        table->top = below(trial, table->top + 1);
    put_table(trial, id, table);
}

static void choose_another_tree(struct trial *trial)
{
    trial->fixture.job.trees.lids[below(trial, ROUTE_TREES)] =
        below(trial, trial->fixture.job.top + 1);
}

/* ---- The comparison ---- */

static void assert_same_answer(struct trial *trial)
{
    const struct route_job *job = &trial->fixture.job;
    struct route_verdict kept, full;
    struct route_port_cdg cdg = {0};
    struct cs_error difference;
    bool passes = route_check(job, trial->tables, &full, &cdg);

    assert_int_equal(route_recheck(trial->checker, trial->fabric, job, trial->tables, &kept),
                     passes);
    assert_int_equal(kept.broken_entries, full.broken_entries);
    assert_int_equal(kept.has_loop, full.has_loop);
    assert_int_equal(kept.has_loop, route_port_cdg_find_cycle(&cdg) != FABRIC_NONE);
    assert_string_equal(kept.finding.message, full.finding.message);
    assert_true(route_port_cdg_is_subset(&cdg, route_checker_cdg(trial->checker)));
    assert_true(route_port_cdg_is_subset(route_checker_cdg(trial->checker), &cdg));
    if (route_checker_audit(trial->checker, job, trial->tables, &difference) != ROUTE_AUDIT_AGREES)
        fail_msg("%s", difference.message);
    route_port_cdg_free(&cdg);
    trial->passed += passes;
    trial->broken += full.broken_entries > 0;
    trial->looping += full.has_loop;
}

static struct trial trial_create(struct fabric *fabric, uint8_t lmc, unsigned lanes)
{
    struct trial trial = {
        .fixture = route_fixture_create(fabric, lmc),
        .fabric = fabric,
        .checker = route_checker_create(),
        .tables = cs_alloc(fabric->node_count + SPARE_PORTS, sizeof(struct fabric_lft *)),
        .first_ports = fabric->port_count,
    };
    size_t room = fabric->port_count;

    trial.fixture.job.lids = trial.fixture.lids =
        cs_grow(trial.fixture.lids, &room, room + SPARE_PORTS, sizeof(struct fabric_lids));
    trial.fixture.job.top += SPARE_LIDS;
    trial.fixture.job.lanes = lanes;
    FABRIC_EACH_PORT(port, fabric)
        give_lids(&trial, port, trial.fixture.lids[port]);
    route(&trial, ROUTE_INITIAL);
    assert_same_answer(&trial);
    return trial;
}

static void trial_destroy(struct trial *trial)
{
    for (fabric_node_id id = 0; id < trial->fabric->node_count; id++)
        fabric_lft_release(trial->tables[id]);
    free(trial->tables);
    route_checker_destroy(trial->checker);
    route_fixture_destroy(&trial->fixture);
}

static void change_at_random(struct trial *trial)
{
    static void (*const changes[])(struct trial *) = {
        cut,
        cut,
        add_cable,
        add_cable,
        add_a_host,
        move_a_host,
        add_a_switch,
        remove_a_switch,
        toggle_link_use,
        toggle_port_state,
        swap_lids,
        join_a_group,
        join_a_group,
        lower_an_mft_top,
        spoil_entries,
        spoil_entries,
        shorten_a_table,
        choose_another_tree,
        reboot_a_host,
        reboot_a_host,
        silence_a_switch,
    };

    for (unsigned left = 1 + below(trial, 3); left > 0; left--)
        changes[below(trial, CS_COUNT(changes))](trial);
    if (!below(trial, 4))
        assert_true(route_checker_follow(trial->checker, trial->fabric, trial->fixture.lids) ||
                    trial->fabric->has_unseen_switches);
    if (below(trial, 2))
        route(trial, below(trial, 8) ? ROUTE_REPAIR : ROUTE_INITIAL);
}

static void every_verdict_and_graph_is_that_of_the_full_check(void **state)
{
    enum {
        STEPS = 25
    };
    static const char *const shapes[] = {"ft3:4",           "ft2:8",         "torus:4,5",
                                         "dragonfly:3,2,1", "random:16,4,1", NULL};
    struct seeds seeds = seeds_to_run(120);
    uint64_t steps = (seeds.last - seeds.first + 1) * STEPS;
    uint64_t incremental = 0, passed = 0, broken = 0, looping = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        const char *shape = shapes[seed % CS_COUNT(shapes)];
        struct cs_random random = {seed};
        struct trial trial = trial_create(shape ? generate(shape, seed, 0) : tangle(&random),
                                          seed % 5 ? 0 : 2, 1 + seed / CS_COUNT(shapes) % 4);

        trial.random = random;
        for (unsigned step = 0; step < STEPS; step++) {
            change_at_random(&trial);
            assert_same_answer(&trial);
        }
        incremental += route_checker_counts(trial.checker).incremental;
        passed += trial.passed;
        broken += trial.broken;
        looping += trial.looping;
        trial_destroy(&trial);
    }
    assert_true(incremental > steps * 9 / 10);
    assert_true(passed > steps / 4 && broken > steps / 4 && looping > steps / 25);
}

static void a_cut_has_few_switches_checked_whole_and_a_reboot_none(void **state)
{
    struct trial trial = trial_create(generate("ft3:12", 1, 0), 0, 1);
    fabric_port_id port = FABRIC_NONE;

    (void)state;
    while (port == FABRIC_NONE || fabric_host_on(trial.fabric, port) == FABRIC_NONE)
        port = any_port(&trial);

    fabric_port_id host = fabric_peer(trial.fabric, port);
    struct fabric_lids lids = trial.fixture.lids[host];
    fabric_unlink(trial.fabric, host);
    trial.fixture.lids[host] = (struct fabric_lids){0};
    assert_same_answer(&trial);
    fabric_link(trial.fabric, host, port);
    trial.fixture.lids[host] = lids;
    assert_same_answer(&trial);
    assert_int_equal(route_checker_counts(trial.checker).switches, 0);

    for (unsigned cuts = 0; cuts < 10; cuts++) {
        fabric_unlink(trial.fabric, route_fixture_any_trunk(&trial.fixture, &trial.random));
        route(&trial, ROUTE_REPAIR);
        assert_same_answer(&trial);
    }
    assert_int_equal(trial.passed, 13);
    assert_int_equal(route_checker_counts(trial.checker).full, 1);
    assert_in_range(route_checker_counts(trial.checker).switches, 20, 40);
    trial_destroy(&trial);
}

static void what_cannot_be_followed_gets_the_full_check(void **state)
{
    struct trial trial = trial_create(generate("ft3:8", 1, 0), 0, 1);
    struct route_job *job = &trial.fixture.job;
    fabric_port_id first = fabric_find_lid(trial.fabric, 1);
    fabric_port_id trunk = route_fixture_any_trunk(&trial.fixture, &trial.random);
    uint64_t full = 1;

    (void)state;
    for (unsigned step = 0; step < 10; step++) {
        if (step == 0 || step == 1)
            give_lids(&trial, first, (struct fabric_lids){2 - step, 1});
        if (step == 2)
            job->lanes = 2;
        if (step == 3)
            job->top++;
        for (fabric_node_id id = 0; step == 4 && id < trial.fabric->node_count; id++)
            put_table(&trial, id, NULL);
        if (step == 5)
            route(&trial, ROUTE_INITIAL);
        if (step == 6) {
            fabric_unlink(trial.fabric, trunk);
            fabric_edit_port(trial.fabric, trunk)->unseen = FABRIC_UNSEEN_SWITCH;
            trial.fabric->has_unseen_switches = true;
        }
        while (step == 7 && route_checker_counts(trial.checker).full == full) {
            spoil_entries(&trial);
            route_recheck(trial.checker, trial.fabric, job, trial.tables, &trial.fixture.verdict);
        }
        if (step == 8)
            add_switch(trial.fabric, "large", 200);
        if (step == 9)
            route_checker_forget(trial.checker);
        if (step == 8)
            route_checker_follow(trial.checker, trial.fabric, job->lids);
        assert_same_answer(&trial);
        assert_int_equal(route_checker_counts(trial.checker).full, ++full);
    }
    trial_destroy(&trial);
}

static void the_audit_finds_a_shared_table_that_was_changed(void **state)
{
    struct trial trial = trial_create(generate("ft3:4", 1, 0), 0, 1);
    struct route_job *job = &trial.fixture.job;
    atomic_bool cancelled = true;
    struct cs_error difference;

    (void)state;
    trial.tables[any_switch(&trial)]->exits[1] = FABRIC_NO_EXIT;
    assert_true(
        route_recheck(trial.checker, trial.fabric, job, trial.tables, &trial.fixture.verdict));
    assert_int_equal(route_checker_audit(trial.checker, job, trial.tables, &difference),
                     ROUTE_AUDIT_DIFFERS);
    job->cancelled = &cancelled;
    assert_int_equal(route_checker_audit(trial.checker, job, trial.tables, &difference),
                     ROUTE_AUDIT_CANCELLED);
    assert_false(
        route_recheck(trial.checker, trial.fabric, job, trial.tables, &trial.fixture.verdict));
    trial_destroy(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_verdict_and_graph_is_that_of_the_full_check),
        cmocka_unit_test(a_cut_has_few_switches_checked_whole_and_a_reboot_none),
        cmocka_unit_test(what_cannot_be_followed_gets_the_full_check),
        cmocka_unit_test(the_audit_finds_a_shared_table_that_was_changed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
