/* Between the old tables and the new, no working route breaks and no credit loop forms. */
#include "fabric/walk.h"
#include "route/transition.h"
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

struct passage {
    struct route_fixture *fixture;
    struct cs_random *random;
    struct fabric *seen; /* with the tables that the switches hold by now */
    bool *worked;        /* for each switch and LID */
};

static bool works(const struct passage *passage, fabric_node_id from, fabric_lid lid)
{
    struct fabric_trace trace;

    return fabric_trace(passage->seen, fabric_node(passage->seen, from)->first_port, lid, &trace);
}

static void assert_sound(struct passage *passage)
{
    struct route_job job = passage->fixture->job;
    struct fabric_lft **tables = cs_alloc(passage->seen->node_count, sizeof(struct fabric_lft *));
    struct route_verdict verdict;

    FABRIC_EACH_NODE(id, passage->seen) {
        tables[id] = fabric_node(passage->seen, id)->lft;
        for (fabric_lid lid = 1; tables[id] && lid <= job.top; lid++) {
            bool *worked = &passage->worked[id * (job.top + 1) + lid];

            assert_true(works(passage, id, lid) >= *worked);
            *worked = works(passage, id, lid);
        }
    }
    job.trees = (struct route_trees){0};
    route_check(&job, tables, &verdict, NULL);
    assert_false(verdict.has_loop);
    free(tables);
}

/* Each unconfirmed block arrives with that chance. Returns how many did. */
static unsigned deliver(struct passage *passage, unsigned percent)
{
    unsigned delivered = 0;

    FABRIC_EACH_NODE(id, passage->seen) {
        struct fabric_lft *held = fabric_node(passage->fixture->fabric, id)->lft;
        struct fabric_lft *seen = fabric_node(passage->seen, id)->lft;

        for (size_t block = 0; held && seen && block < held->block_count; block++) {
            if (held->confirmed[block] || cs_random_below(passage->random, 100) >= percent)
                continue;
            memcpy(seen->exits + block * FABRIC_LFT_BLOCK, held->exits + block * FABRIC_LFT_BLOCK,
                   FABRIC_LFT_BLOCK);
            held->confirmed[block] = true;
            delivered++;
        }
    }
    assert_sound(passage);
    return delivered;
}

/* Only a route that does not start at a host's switch, or that is counted as paused, may break. */
static void withdraw(struct passage *passage, struct route_waves *waves,
                     const struct route_overlap *overlap)
{
    fabric_lid top = passage->fixture->job.top;

    for (size_t i = 0; i < overlap->count; i++) {
        struct route_entry entry = overlap->withdrawals[i];
        struct fabric_lft *table = route_waves_edit(waves, entry.node);

        table->exits[entry.lid] = FABRIC_NO_EXIT;
        table->confirmed[entry.lid / FABRIC_LFT_BLOCK] = false;
        FABRIC_EACH_NODE(id, passage->seen) {
            if (overlap->routes_paused ||
                !fabric_has_hosts(passage->seen, fabric_node(passage->seen, id)) ||
                fabric_on_switch(passage->seen, fabric_find_lid(passage->seen, entry.lid)))
                passage->worked[id * (top + 1) + entry.lid] = false;
        }
    }
    deliver(passage, 100);
}

/* Returns whether it had to withdraw entries. */
static bool change_in_waves(struct route_fixture *fixture, struct route_checker *checker,
                            enum route_mode mode, struct cs_random *random)
{
    struct fabric *fabric = fixture->fabric;
    struct passage passage = {fixture, random, fabric_copy(fabric),
                              cs_alloc(fabric->node_count, fixture->job.top + 1)};

    route_fixture_plan_and_assert(fixture, mode);
    assert_true(
        route_recheck(checker, fabric, &fixture->job, fixture->plan.by_node, &fixture->verdict));
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_lft *present = fabric_node(fabric, id)->lft;

        if (present)
            fabric_edit_node(passage.seen, id)->lft = fabric_lft_copy(present);
        fabric_lft_release(present);
    }
    assert_sound(&passage);

    struct route_overlap overlap =
        route_overlap_find(&fixture->job, checker, fixture->plan.by_node, false);
    struct route_waves *waves = route_waves_create(fabric, checker, fixture->plan.by_node);
    bool withdraws = overlap.count > 0;
    withdraw(&passage, waves, &overlap);
    route_overlap_free(&overlap);
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_node(fabric, id)->lft && !route_waves_is_settled(waves, id))
            route_waves_start(waves, id);
    }
    if (withdraws)
        deliver(&passage, 100);
    do
        route_waves_step(waves);
    while (deliver(&passage, 50) + deliver(&passage, 100));
    FABRIC_EACH_NODE(id, fabric) {
        if (!fabric_node(fabric, id)->lft)
            continue;
        assert_memory_equal(fabric_node(passage.seen, id)->lft->exits,
                            fixture->plan.by_node[id]->exits, fixture->job.top + 1);
        assert_ptr_equal(fabric_node(fabric, id)->lft, fixture->plan.by_node[id]);
    }
    route_waves_destroy(waves);
    fabric_release(passage.seen);
    free(passage.worked);
    return withdraws;
}

static void repairs_and_drift_are_safe_in_whatever_order_a_wave_arrives(void **state)
{
    enum {
        SEEDS = 60,
        CUTS = 3
    };
    static const char *const shapes[] = {"ft3:4", "ft2:8", "torus:4,5", "dragonfly:3,2,1",
                                         "random:16,4,1"};
    unsigned unavoidable = 0, withdrawals = 0;

    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct route_fixture fixture =
            route_fixture_create(generate(shapes[seed % CS_COUNT(shapes)], seed, 0), 0);
        struct cs_random random = {seed};
        struct route_checker *checker = route_checker_create();
        fabric_port_id ends[CUTS][2];

        fixture.keeps_cache = seed % 2;
        fixture.job.lanes = seed % 3 ? 1 : 3;
        route_fixture_route_and_assert(&fixture, ROUTE_REPAIR);
        for (unsigned cut = 0; cut < CUTS; cut++) {
            ends[cut][0] = route_fixture_any_trunk(&fixture, &random);
            ends[cut][1] = fabric_peer(fixture.fabric, ends[cut][0]);
            fabric_unlink(fixture.fabric, ends[cut][0]);
            withdrawals += change_in_waves(&fixture, checker, ROUTE_REPAIR, &random);
            unavoidable += fixture.plan.overlap_may_loop;
        }
        for (unsigned cut = 0; cut < CUTS; cut++)
            fabric_link(fixture.fabric, ends[cut][0], ends[cut][1]);
        change_in_waves(&fixture, checker, ROUTE_REPAIR, &random);
        change_in_waves(&fixture, checker, ROUTE_DRIFT, &random);
        assert_false(fixture.plan.overlap_may_loop);
        route_checker_destroy(checker);
        route_fixture_destroy(&fixture);
    }
    assert_in_range(withdrawals, unavoidable + 1, SEEDS * CUTS - 1);
    assert_in_range(unavoidable, 0, SEEDS * CUTS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repairs_and_drift_are_safe_in_whatever_order_a_wave_arrives),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
