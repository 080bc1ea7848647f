/* The multicast trees, the SA and the lost links follow each change, and end as if they had been
 * made anew. */
#include "health/judge.h"
#include "route/multicast.h"
#include "sm/plan/watch.h"
#include "tests/support/registrant.h"

static const char *const shapes[] = {"ft2:6", "ft3:4", "torus:3,4", "random:10,4,1"};

static fabric_port_id any_switch_port(const struct fabric *fabric, struct cs_random *random)
{
    for (;;) {
        fabric_port_id port = (fabric_port_id)cs_random_below(random, fabric->port_count);

        if (fabric_on_switch(fabric, port))
            return port;
    }
}

/* ---- The plan alone ---- */

enum {
    GROUPS = 3 * FABRIC_MFT_BLOCK,
    TREE_LIDS = 3,
};

/* Each switch sends each LID to some switch with a lower id, or nowhere, so there is no cycle. */
static void reroute(struct fabric *fabric, fabric_node_id id, struct cs_random *random)
{
    struct fabric_node *node = fabric_edit_node(fabric, id);

    fabric_lft_release(node->lft);
    node->lft = fabric_lft_create(TREE_LIDS);
    for (int tries = 0; tries < 40; tries++) {
        unsigned number = 1 + (unsigned)cs_random_below(random, node->info.port_count);
        fabric_port_id port = node->first_port + number;

        if (fabric_is_trunk(fabric, port) && fabric_neighbour(fabric, port) < id)
            node->lft->exits[1 + tries % TREE_LIDS] = (uint8_t)number;
    }
}

static struct fabric_table *any_joins(struct cs_random *random)
{
    struct fabric_join joins[3];
    size_t count = cs_random_below(random, CS_COUNT(joins) + 1);
    struct fabric_table *table = NULL;

    for (size_t i = 0; i < count; i++)
        joins[i] = (struct fabric_join){(uint16_t)(cs_random_below(random, 6) * 17 % GROUPS),
                                        cs_random_below(random, 3) != 0};
    if (count)
        fabric_table_put(&table, 0, joins, count * sizeof(*joins));
    return table;
}

static bool is_same_table(const struct fabric_table *a, const struct fabric_table *b)
{
    for (uint32_t i = 0; i < CS_MAX(fabric_table_length(a), fabric_table_length(b)); i++) {
        const void *ours = fabric_table_get(a, i), *theirs = fabric_table_get(b, i);

        if (ours && theirs ? memcmp(ours, theirs, sizeof(struct fabric_mft_block)) != 0
                           : ours != theirs)
            return false;
    }
    return true;
}

static struct route_multicast *plan_anew(const struct route_job *job,
                                         struct fabric_table *const *joins,
                                         struct fabric_changes *changed)
{
    struct route_multicast *plan = route_multicast_create(job, NULL, NULL, changed);

    FABRIC_EACH_PORT(port, job->fabric) {
        if (joins[port])
            route_multicast_put(plan, port, joins[port]);
    }
    return plan;
}

/* Members come and go, switches get other routes, and cables move to ports that had members. */
static void change_something(struct fabric *fabric, struct fabric_table **joins,
                             struct fabric_changes *switches, struct cs_random *random)
{
    fabric_port_id port = any_switch_port(fabric, random), other = any_switch_port(fabric, random);
    fabric_port_id ends[] = {port, other, fabric_peer(fabric, port), fabric_peer(fabric, other)};
    uint64_t kind = cs_random_below(random, 10);

    if (kind == 0 && fabric_port(fabric, port)->number && fabric_port(fabric, other)->number &&
        port != other) {
        fabric_unlink(fabric, port);
        fabric_unlink(fabric, other);
        fabric_link(fabric, port, other);
    }
    for (size_t i = 0; i < (kind ? 1 : CS_COUNT(ends)); i++) {
        if (ends[i] == FABRIC_NONE || !fabric_on_switch(fabric, ends[i]))
            continue;
        fabric_changes_add(switches, fabric_port(fabric, ends[i])->node);
        if (kind < 3)
            reroute(fabric, fabric_port(fabric, ends[i])->node, random);
        fabric_table_release(joins[ends[i]]);
        joins[ends[i]] =
            fabric_switch_port_of(fabric, ends[i]) == FABRIC_NONE ? any_joins(random) : NULL;
    }
}

static void play_with_plan(struct fabric *fabric, struct cs_random *random)
{
    struct fabric_table **joins = cs_alloc(fabric->port_count, sizeof(struct fabric_table *));
    struct route_job job = {.fabric = fabric};
    struct fabric_changes changed = {0}, ignored = {0};

    for (size_t tree = 0; tree < ROUTE_TREES; tree++)
        job.trees.lids[tree] = 1 + tree % TREE_LIDS;

    struct route_multicast *lasting = plan_anew(&job, joins, &changed);
    struct route_multicast *last = plan_anew(&job, joins, &ignored);
    for (int round = 0; round < 200; round++) {
        struct fabric_changes switches = {0};

        fabric_changes_free(&changed);
        for (uint64_t left = 1 + cs_random_below(random, 4); left > 0; left--)
            change_something(fabric, joins, &switches, random);
        assert_true(route_multicast_follow(lasting, &job, &switches));
        FABRIC_EACH_CHANGED_PORT(port, fabric, &switches)
            route_multicast_put(lasting, port, joins[port]);

        struct route_multicast *fresh = plan_anew(&job, joins, &ignored);
        FABRIC_EACH_NODE(id, fabric) {
            const struct fabric_table *wanted = route_multicast_table(fresh, id);

            assert_true(is_same_table(route_multicast_table(lasting, id), wanted));
            assert_true(fabric_changes_have(&changed, id) ||
                        is_same_table(route_multicast_table(last, id), wanted));
        }
        route_multicast_destroy(last);
        last = fresh;
        fabric_changes_free(&switches);
    }
    route_multicast_destroy(last);
    route_multicast_destroy(lasting);
    FABRIC_EACH_PORT(port, fabric)
        fabric_table_release(joins[port]);
    free(joins);
    fabric_changes_free(&changed);
    fabric_changes_free(&ignored);
}

static void a_plan_that_lasts_is_the_one_made_anew(void **state)
{
    struct seeds seeds = seeds_to_run(12);

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct fabric *fabric = generate(shapes[seed % CS_COUNT(shapes)], seed, 0);

        play_with_plan(fabric, &(struct cs_random){seed});
        fabric_release(fabric);
    }
}

/* ---- A whole manager ---- */

static fabric_port_id any_host(struct rig *rig, struct cs_random *random)
{
    for (;;) {
        fabric_port_id port = fabric_host_on(rig->fabric, any_switch_port(rig->fabric, random));

        if (port != FABRIC_NONE && port != rig_port(rig, "node00000", 1))
            return port;
    }
}

static void cause_mishap(struct rig *rig, struct cs_random *random, fabric_port_id *unplugged)
{
    fabric_port_id host = any_host(rig, random), other = any_host(rig, random);
    uint64_t kind = cs_random_below(random, 5);

    if (*unplugged != FABRIC_NONE)
        sim_relink(rig->sim, *unplugged);
    *unplugged = FABRIC_NONE;
    if (kind == 0)
        sim_reboot(rig->sim, fabric_port(rig->fabric, host)->node);
    else if (kind == 1 && host != other)
        rig_swap_cables(rig, host, other);
    else if (kind == 2)
        sim_unlink(rig->sim, *unplugged = host);
    else
        *unplugged = rig_cut_any_trunk(rig, random);
}

static uint64_t full_plans(const struct manager *manager)
{
    return counted(manager->env.counters, "multicast.full_plans");
}

static void a_full_plan_writes_nothing_after_hosts_and_cables_came_and_went(void **state)
{
    struct seeds seeds = seeds_to_run(8);
    uint64_t rounds = 0, replanned = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct rig *rig = rig_create_in(seed / 4 % 2 ? &opa_omni_path : &ib_infiniband,
                                        generate(shapes[seed % CS_COUNT(shapes)], seed, 0), seed);
        struct cs_random random = {seed};
        fabric_port_id unplugged = FABRIC_NONE;

        rig_set(rig, "Routing/RebalanceRate", "0");
        rig_set(rig, "Links/FlapLimit", "0");

        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_options(rig->sim)->hosts_ipv6 = true;
        sim_start_hosts(rig->sim);
        for (int round = 0; round < 3; round++) {
            for (int mishaps = 0; mishaps < 4; mishaps++, rounds++) {
                uint64_t before = full_plans(manager);

                cause_mishap(rig, &random, &unplugged);
                rig_run(rig, cs_random_below(&random, 3 * CS_SECOND));
                replanned += full_plans(manager) != before;
            }
            rig_run(rig, 40 * CS_SECOND);
            rig_assert_sound(rig);

            uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT), plans = full_plans(manager);
            uint64_t tops = rig_sets_of(rig, UMAD_SM_ATTR_SWITCH_INFO);
            sm_request_sweep(manager->sm);
            rig_await_sweep(manager);
            assert_true(full_plans(manager) > plans);
            assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT), written);
            assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_SWITCH_INFO), tops);
        }
        rig_destroy(rig);
    }
    /* Only when a tree has to take another root. */
    assert_in_range(replanned, 0, rounds / 2);
}

static void a_host_that_reboots_makes_no_full_plan(void **state)
{
    struct rig *rig = rig_create(generate("ft3:4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t plans = full_plans(manager);

    (void)state;
    sim_options(rig->sim)->hosts_ipv6 = true;
    sim_start_hosts(rig->sim);
    rig_run(rig, 5 * CS_SECOND);

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT);
    sim_reboot(rig->sim, rig_node(rig, "node00009"));
    rig_run(rig, 20 * CS_SECOND);
    rig_assert_sound(rig);
    assert_true(rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT) > written);
    assert_int_equal(full_plans(manager), plans);
    rig_destroy(rig);
}

/* ---- Views and lost links, on a model that is edited at random ---- */

static void set_any_keys(struct fabric *fabric, fabric_port_id port, struct cs_random *random)
{
    uint16_t keys[8];
    struct fabric_table *table = NULL;

    for (size_t i = 0; i < CS_COUNT(keys); i++)
        keys[i] = (uint16_t)(cs_random_below(random, 2) * cs_random_below(random, 5) |
                             cs_random_below(random, 2) * FABRIC_PKEY_FULL);
    fabric_table_put(&table, 0, keys, sizeof(keys));
    fabric_set_pkeys(fabric, port, table);
}

static void plug_in(struct fabric *fabric, const struct fabric *cabling, fabric_port_id port)
{
    fabric_port_id host = fabric_host_on(cabling, port);

    if (host != FABRIC_NONE) {
        fabric_add_node(fabric, &fabric_node_of(cabling, host)->info);
        fabric_set_port_guid(fabric, host, fabric_port(cabling, host)->guid);
    }
    fabric_link(fabric, port, fabric_peer(cabling, port));
}

static void pull_out(struct fabric *fabric, const struct fabric *cabling, fabric_port_id port)
{
    fabric_unlink(fabric, port);
    if (fabric_host_on(cabling, port) != FABRIC_NONE)
        fabric_remove_node(fabric, fabric_neighbour(cabling, port));
}

static void edit_something(struct fabric *fabric, const struct fabric *cabling,
                           struct cs_random *random)
{
    fabric_port_id port = any_switch_port(fabric, random), peer = fabric_peer(cabling, port);
    uint64_t kind = cs_random_below(random, 4);

    if (kind == 0 && peer != FABRIC_NONE) {
        (fabric_peer(fabric, port) == FABRIC_NONE ? plug_in : pull_out)(fabric, cabling, port);
    } else if (kind == 1) {
        fabric_edit_port(fabric, port)->info.mtu_capacity =
            cs_random_below(random, 40) ? 4096 : 512;
        fabric_edit_node_of(fabric, port)->switch_info.mft_capacity =
            cs_random_below(random, 10) ? 1024 : 64;
    } else if (fabric_peer(fabric, port) != FABRIC_NONE) {
        set_any_keys(fabric, fabric_end_port_of(fabric, peer), random);
    }
}

static uint16_t key_in_table(const struct fabric *fabric, fabric_port_id port, uint16_t pkey)
{
    uint16_t found = 0;

    for (size_t i = 0; fabric_is_end_port(fabric, port) && i < fabric_pkey_count(fabric, port); i++)
        found |= (fabric_pkeys(fabric, port)[i] & FABRIC_PKEY_BASE) == pkey && pkey
                     ? fabric_pkeys(fabric, port)[i]
                     : 0;
    return found;
}

static void assert_view_is_right(const struct sa_view *view)
{
    struct sa_view *fresh = sa_view_of(view->config, view->family, view->fabric);

    assert_int_equal(view->trunk_mtu, fresh->trunk_mtu);
    assert_int_equal(view->mlid_count, fresh->mlid_count);
    FABRIC_EACH_PORT(port, view->fabric) {
        for (uint16_t pkey = 0; pkey < 5; pkey++)
            assert_int_equal(sa_key_held(view, port, pkey), key_in_table(view->fabric, port, pkey));
    }
    sa_view_release(fresh);
}

/* Each in a group of its own, by one of its GUIDs. */
static struct config naming_all_hosts(const struct fabric *fabric)
{
    char *xml;
    size_t size;
    FILE *out = cs_stream_open(&xml, &size);

    fprintf(out, "<Partitions><Partition><Name>red</Name><PKey>2</PKey><Full>all</Full></Partition>"
                 "</Partitions><Groups>");
    FABRIC_EACH_END_PORT(port, fabric) {
        const struct fabric_node_info *info = &fabric_node_of(fabric, port)->info;
        const char *element = port % 3 ? "Guid" : "SystemGuid";
        uint64_t guids[] = {info->system_guid, info->guid, fabric_port(fabric, port)->guid};

        fprintf(out, "<Group><Name>g%u</Name><%s>0x%" PRIx64 "</%s></Group>", port, element,
                guids[port % 3], element);
    }
    fprintf(out, "</Groups>");
    cs_stream_close(out);

    struct config config = config_of(xml);
    free(xml);
    return config;
}

/* Returns how many warnings it has. */
static unsigned check_watch(struct sm_watch *lasting, const struct sa_view *view)
{
    struct sm_watch *watches[] = {lasting, sm_watch_create(view->config)};
    struct fabric_findings *found = cs_alloc(2, sizeof(*found));

    for (size_t i = 0; i < CS_COUNT(watches); i++) {
        sm_watch_follow(watches[i], view);
        sm_watch_report(watches[i], view, &found[i]);
    }

    unsigned count = found[0].listed;
    assert_int_equal(count, found[1].listed);
    for (unsigned i = 0; i < count; i++)
        assert_string_equal(found[0].items[i].text, found[1].items[i].text);
    sm_watch_destroy(watches[1]);
    free(found);
    return count;
}

static void views_warnings_and_lost_links_follow_the_snapshots(void **state)
{
    struct fabric *cabling = generate("ft2:4", 1, 0), *model = fabric_copy(cabling);
    struct config config = naming_all_hosts(cabling);
    struct sm_watch *watch = sm_watch_create(&config);
    unsigned warnings = 0;
    struct health_lost_links lost = {0};
    struct cs_random random = {1};
    struct sa_view *view = NULL;

    (void)state;
    for (int round = 0; round < 3000; round++) {
        for (uint64_t left = round ? cs_random_below(&random, 4) : 0; left > 0; left--)
            edit_something(model, cabling, &random);

        struct fabric *snapshot = fabric_snapshot(model);
        struct sa_view *next = sa_view_after(view, &config, &ib_infiniband, snapshot);
        assert_view_is_right(next);
        if (view)
            assert_view_is_right(view);
        sa_view_release(view);
        view = next;
        warnings += check_watch(watch, view);
        health_lost_links_update(&lost, snapshot, CS_SECOND);
        assert_int_equal(fabric_census(lost.links).links + fabric_census(snapshot).links,
                         fabric_census(cabling).links);
        fabric_release(snapshot);
    }
    assert_true(warnings > 0);
    sm_watch_destroy(watch);
    config_release(&config);
    health_lost_links_free(&lost);
    sa_view_release(view);
    fabric_release(model);
    fabric_release(cabling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_that_lasts_is_the_one_made_anew),
        cmocka_unit_test(a_full_plan_writes_nothing_after_hosts_and_cables_came_and_went),
        cmocka_unit_test(a_host_that_reboots_makes_no_full_plan),
        cmocka_unit_test(views_warnings_and_lost_links_follow_the_snapshots),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
