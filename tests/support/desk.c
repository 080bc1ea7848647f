#include "tests/support/desk.h"

#include "fabric/walk.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

struct desk desk_create(struct fabric *fabric, uint8_t lmc)
{
    struct desk desk = {.fabric = fabric,
                        .lids = cs_alloc(fabric->port_count, sizeof(struct route_lids))};
    fabric_lid next = 1U << lmc;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_end_port(fabric, port))
            continue;
        fabric->ports[port].info.settings.lid = next;
        fabric->ports[port].info.settings.lmc = lmc;
        desk.lids[port] = (struct route_lids){next, 1U << lmc};
        next += 1U << lmc;
    }
    fabric_index_lids(fabric);
    desk.job = (struct route_job){.fabric = fabric, .lids = desk.lids, .top = next - 1};
    return desk;
}

void desk_destroy(struct desk *desk)
{
    route_keep_cache(&desk->cache, NULL);
    route_tables_free(&desk->plan);
    fabric_release(desk->fabric);
    free(desk->lids);
}

bool desk_check(struct desk *desk)
{
    return route_check(&desk->job, desk->plan.by_node, &desk->verdict);
}

void desk_plan(struct desk *desk, enum route_mode mode)
{
    route_tables_free(&desk->plan);
    desk->plan = route_unicast(&desk->job, mode);
    desk->job.trees = desk->plan.trees;
    route_keep_cache(&desk->cache, desk->keeps_cache ? &desk->plan : NULL);
    desk->job.cache = desk->cache;
    if (!desk_check(desk))
        fail_msg("%s", desk->verdict.finding.message);
}

void desk_route(struct desk *desk, enum route_mode mode)
{
    desk_plan(desk, mode);
    FABRIC_EACH_NODE(id, desk->fabric) {
        struct fabric_lft *lft = desk->plan.by_node[id];

        fabric_lft_release(desk->fabric->nodes[id].lft);
        desk->fabric->nodes[id].lft = fabric_lft_share(lft);
        if (lft)
            memset(lft->confirmed, true, lft->block_count);
    }
}

unsigned desk_drift(struct desk *desk)
{
    for (unsigned steps = 0; steps < 200; steps++) {
        desk_route(desk, ROUTE_DRIFT);
        if (!desk->plan.lids_changed)
            return steps;
        desk->overlaps += desk->plan.overlap_may_loop;
        desk->most_lids_changed = CS_MAX(desk->most_lids_changed, desk->plan.lids_changed);
    }
    fail_msg("the routes on this %s never come to rest", desk->plan.description);
    return 0;
}

uint8_t *desk_entry(struct desk *desk, const char *at, const char *to, unsigned port)
{
    fabric_lid lid = desk->lids[port_named(desk->fabric, to, port)].first;

    return &desk->plan.by_node[node_named(desk->fabric, at)]->exits[lid];
}

void desk_assert_all_delivered(const struct desk *desk)
{
    struct fabric_trace trace;

    FABRIC_EACH_PORT(from, desk->fabric) {
        for (fabric_lid lid = 1; desk->lids[from].count && lid <= desk->job.top; lid++) {
            if (fabric_find_lid(desk->fabric, lid) != FABRIC_NONE)
                assert_true(fabric_trace(desk->fabric, from, lid, &trace));
        }
    }
}

fabric_port_id desk_any_trunk(const struct desk *desk, struct cs_random *random)
{
    fabric_port_id chosen = FABRIC_NONE;
    uint64_t seen = 0;

    FABRIC_EACH_PORT(port, desk->fabric) {
        if (fabric_is_trunk(desk->fabric, port) && cs_random_below(random, ++seen) == 0)
            chosen = port;
    }
    return chosen;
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
