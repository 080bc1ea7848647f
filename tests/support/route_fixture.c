#include "tests/support/route_fixture.h"

#include "fabric/walk.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

struct route_fixture route_fixture_create(struct fabric *fabric, uint8_t lmc)
{
    struct route_fixture fixture = {
        .fabric = fabric, .lids = cs_alloc(fabric->port_count, sizeof(struct fabric_lids))};
    fabric_lid next = 1U << lmc;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_end_port(fabric, port))
            continue;
        fabric_edit_port(fabric, port)->info.settings.lid = next;
        fabric_edit_port(fabric, port)->info.settings.lmc = lmc;
        fixture.lids[port] = (struct fabric_lids){next, 1U << lmc};
        next += 1U << lmc;
    }
    fabric_index_lids(fabric);
    fixture.job = (struct route_job){.fabric = fabric, .lids = fixture.lids, .top = next - 1};
    return fixture;
}

void route_fixture_destroy(struct route_fixture *fixture)
{
    route_goal_free(&fixture->goal);
    route_aim_free(&fixture->aim);
    route_keep_cache(&fixture->cache, NULL);
    route_tables_free(&fixture->plan);
    fabric_release(fixture->fabric);
    free(fixture->lids);
}

bool route_fixture_check(struct route_fixture *fixture)
{
    return route_check(&fixture->job, fixture->plan.by_node, &fixture->verdict, NULL);
}

static struct route_tables plan_step(struct route_fixture *fixture)
{
    struct route_goal *goal = &fixture->goal;
    struct route_tables plan;

    if (!route_goal_has_moves(goal)) {
        route_goal_free(goal);
        *goal = route_goal_find(&fixture->job, &fixture->aim);
    }
    if (route_goal_has_moves(goal) &&
        route_goal_step(goal, &fixture->job, fixture->step_limit ? fixture->step_limit : UINT32_MAX,
                        &plan))
        return plan;
    route_aim_free(&fixture->aim);
    return route_unicast(&fixture->job, ROUTE_REPAIR);
}

void route_fixture_plan_and_assert(struct route_fixture *fixture, enum route_mode mode)
{
    route_tables_free(&fixture->plan);
    fixture->plan = mode == ROUTE_DRIFT ? plan_step(fixture) : route_unicast(&fixture->job, mode);
    fixture->job.trees = fixture->plan.trees;
    route_keep_cache(&fixture->cache, fixture->keeps_cache || route_goal_has_moves(&fixture->goal)
                                          ? &fixture->plan
                                          : NULL);
    fixture->job.cache = fixture->cache;
    if (!route_fixture_check(fixture))
        fail_msg("%s", fixture->verdict.finding.message);
}

void route_fixture_route_and_assert(struct route_fixture *fixture, enum route_mode mode)
{
    route_fixture_plan_and_assert(fixture, mode);
    FABRIC_EACH_NODE(id, fixture->fabric) {
        struct fabric_lft *lft = fixture->plan.by_node[id];

        fabric_lft_release(fabric_node(fixture->fabric, id)->lft);
        fabric_edit_node(fixture->fabric, id)->lft = fabric_lft_share(lft);
        if (lft)
            memset(lft->confirmed, true, lft->block_count);
    }
}

unsigned route_fixture_drift_and_assert(struct route_fixture *fixture)
{
    for (unsigned steps = 0; steps < 200; steps++) {
        route_fixture_route_and_assert(fixture, ROUTE_DRIFT);
        if (!fixture->plan.lids_changed)
            return steps;
        fixture->overlaps += fixture->plan.overlap_may_loop;
        fixture->most_lids_changed = CS_MAX(fixture->most_lids_changed, fixture->plan.lids_changed);
    }
    fail_msg("the routes on this %s never come to rest", fixture->plan.description);
    return 0;
}

uint8_t *route_fixture_entry(struct route_fixture *fixture, const char *at, const char *to,
                             unsigned port)
{
    fabric_lid lid = fixture->lids[port_named(fixture->fabric, to, port)].first;

    return &fixture->plan.by_node[node_named(fixture->fabric, at)]->exits[lid];
}

void route_fixture_assert_all_delivered(const struct route_fixture *fixture)
{
    struct fabric_trace trace;

    FABRIC_EACH_PORT(from, fixture->fabric) {
        for (fabric_lid lid = 1; fixture->lids[from].count && lid <= fixture->job.top; lid++) {
            if (fabric_find_lid(fixture->fabric, lid) != FABRIC_NONE)
                assert_true(fabric_trace(fixture->fabric, from, lid, &trace));
        }
    }
}

fabric_port_id route_fixture_any_trunk(const struct route_fixture *fixture,
                                       struct cs_random *random)
{
    fabric_port_id chosen = FABRIC_NONE;
    uint64_t seen = 0;

    FABRIC_EACH_PORT(port, fixture->fabric) {
        if (fabric_is_trunk(fixture->fabric, port) && cs_random_below(random, ++seen) == 0)
            chosen = port;
    }
    return chosen;
}

static bool join(struct fabric *fabric, fabric_node_id a, fabric_node_id b)
{
    fabric_port_id ends[2] = {FABRIC_NONE, FABRIC_NONE};

    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, a)) {
        if (fabric_peer(fabric, port) == FABRIC_NONE)
            ends[0] = port;
    }
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, b)) {
        if (fabric_peer(fabric, port) == FABRIC_NONE && port != ends[0])
            ends[1] = port;
    }
    if (ends[0] == FABRIC_NONE || ends[1] == FABRIC_NONE)
        return false;
    fabric_link(fabric, ends[0], ends[1]);
    return true;
}

struct fabric *tangle(struct cs_random *random)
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
