/* A lost link is repaired at once, whatever long sweep is under way, and that sweep loses nothing.
 */
#include "sm/plan/plan.h"
#include "tests/support/registrant.h"

#include <stdio.h>

#define MASTER "node00000"
#define POLICY(pkey)                                                                             \
    "<Groups><Group><Name>reds</Name><Description>node0[0-9][0-9][0-9][02468]*</Description></"  \
    "Group>"                                                                                     \
    "<Group><Name>blues</Name><Description>node0[0-9][0-9][0-9][13579]*</Description></Group></" \
    "Groups>"                                                                                    \
    "<Partitions><Partition><Name>red</Name><PKey>" pkey "</PKey><Full>reds</Full></Partition>"  \
    "<Partition><Name>blue</Name><PKey>2</PKey><Full>blues</Full></Partition></Partitions>"      \
    "<Routing><RebalanceRate>0</RebalanceRate></Routing>"

enum work {
    IDLE,
    REQUESTED_SWEEP,
    RELOAD,
    SILENT_NODE,
    GROWTH,
    WORKS,
};

static struct manager *bring_up_slow(const struct ib_family *family, const char *shape,
                                     const char *lanes, uint64_t seed)
{
    struct rig *rig = rig_create_in(family, generate(shape, 1, 0), seed);

    rig_configure(rig, POLICY("5"));
    rig_set(rig, "Routing/Lanes", lanes);

    struct manager *manager = rig_bring_up(rig, MASTER);
    rig_await_calm(manager);
    sim_options(rig->sim)->service_time = CS_MS;
    sim_options(rig->sim)->watch = true;
    return manager;
}

static bool is_in_last_pods(const struct rig *rig, fabric_node_id spine)
{
    const char *name = fabric_node(rig->fabric, spine)->description;

    return strncmp(name, "spine", strlen("spine")) == 0 && strcmp(name, "spine04") > 0;
}

static void unplug_last_pods(struct rig *rig, bool out)
{
    FABRIC_EACH_NODE(id, rig->fabric) {
        if (is_in_last_pods(rig, id))
            rig_unplug(rig, id, out);
    }
}

static void begin(struct manager *manager, enum work work)
{
    struct rig *rig = manager->rig;

    if (work == REQUESTED_SWEEP) {
        sm_request_sweep(manager->sm);
    } else if (work == RELOAD) {
        uint64_t lanes = rig->config.lanes;

        rig_configure(rig, POLICY("3"));
        rig->config.lanes = lanes;
        rig_reload(manager, NULL);
    } else if (work == SILENT_NODE) {
        sim_mute(rig->sim, rig_node(rig, "node00013"), true);
        sm_request_sweep(manager->sm);
        rig_await_sweep(manager);
        rig_await_stage(manager, "discover");
    } else if (work == GROWTH) {
        unplug_last_pods(rig, true);
        rig_await_calm(manager);
        unplug_last_pods(rig, false);
        rig_await_stage(manager, "discover");
    }
}

static cs_time time_to_repair(struct rig *rig, const char *node, unsigned port)
{
    const struct sim_counts *counts = sim_counts(rig->sim);

    assert_true(sim_unlink(rig->sim, rig_port(rig, node, port)));
    while (!counts->first_repair) {
        assert_true(sim_now(rig->sim) < counts->last_unlink + 60 * CS_SECOND);
        rig_run(rig, CS_MS);
    }
    return counts->first_repair - counts->last_unlink;
}

static unsigned repairs_ahead(const struct manager *manager)
{
    return rig_times_logged(manager, "(a repair ahead of other work)");
}

static void assert_all_is_done(struct manager *manager, enum work work)
{
    struct rig *rig = manager->rig;

    sim_mute(rig->sim, rig_node(rig, "node00013"), false);
    rig_await_calm(manager);
    rig_assert_sound(rig);
    assert_int_equal(rig_report(manager)->census.hosts, fabric_census(rig->fabric).hosts);
    assert_true(manager->report.requests_served >= (work == REQUESTED_SWEEP));
    FABRIC_EACH_END_PORT(port, rig->fabric) {
        if (rig_key(rig, port, 5) || rig_key(rig, port, 3))
            assert_int_equal(rig_key(rig, port, work == RELOAD ? 5 : 3), 0);
    }
    assert_true(rig_can_talk(rig, rig_port(rig, "node00002", 1), rig_port(rig, "node00004", 1)));
    assert_false(rig_can_talk(rig, rig_port(rig, "node00002", 1), rig_port(rig, "node00003", 1)));
}

static void a_cut_waits_for_no_long_sweep(void **state)
{
    static const cs_time moments[WORKS] = {[REQUESTED_SWEEP] = 300 * CS_MS,
                                           [RELOAD] = 12 * CS_MS,
                                           [SILENT_NODE] = 300 * CS_MS,
                                           [GROWTH] = 300 * CS_MS};
    cs_time idle = 0;

    (void)state;
    for (enum work work = IDLE; work < WORKS; work++) {
        struct manager *manager = bring_up_slow(&ib_infiniband, "ft3:12", "1", 1);

        begin(manager, work);
        rig_run(manager->rig, moments[work]);
        assert_int_equal(rig_report(manager)->stage != NULL, work != IDLE);

        cs_time time = time_to_repair(manager->rig, "leaf02-03", 9);
        idle = work == IDLE ? time : idle;
        /* A switch on the way has new links, so all its ports are read. */
        assert_in_range(time, 1, (work == GROWTH ? 5 : 3) * idle);
        assert_all_is_done(manager, work);
        rig_destroy(manager->rig);
    }
}

static void a_cut_does_not_wait_for_pods_that_come_one_by_one(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct manager *manager = bring_up_slow(&ib_infiniband, "ft3:12", "1", seed);
        struct rig *rig = manager->rig;
        cs_time idle = time_to_repair(rig, "leaf01-03", 9);

        unplug_last_pods(rig, true);
        rig_await_calm(manager);
        FABRIC_EACH_NODE(id, rig->fabric) {
            if (!is_in_last_pods(rig, id))
                continue;
            rig_unplug(rig, id, false);
            rig_run(rig, (cs_time)(4 + seed) * CS_MS);
        }
        /* The first discovery was dropped, and the second has found the new switches. */
        while (rig_report(manager)->last_sweep.completed)
            rig_await_sweep(manager);
        rig_run(rig, 200 * CS_MS);
        assert_in_range(time_to_repair(rig, "leaf02-03", 9), 1, 5 * idle);
        assert_all_is_done(manager, GROWTH);
        assert_int_equal(repairs_ahead(manager), 1);
        rig_destroy(rig);
    }
}

static void a_host_that_goes_down_interrupts_nothing(void **state)
{
    struct manager *manager = bring_up_slow(&ib_infiniband, "ft3:12", "1", 1);

    (void)state;
    begin(manager, REQUESTED_SWEEP);
    rig_await_stage(manager, "read-lft");
    sim_unlink(manager->rig->sim, rig_port(manager->rig, "node00100", 1));
    rig_await_calm(manager);
    assert_true(counted(manager->env.counters, "lookout.sent") > 0);
    assert_int_equal(repairs_ahead(manager), 0);
    rig_destroy(manager->rig);
}

static void members_stay_in_their_groups_when_a_reload_gives_way(void **state)
{
    struct manager *manager = bring_up_slow(&ib_infiniband, "ft3:12", "1", 1);
    struct rig *rig = manager->rig;
    struct sa_client blue = sa_client_on(rig, "node00003");

    (void)state;
    assert_int_equal(join(&blue, BLUE, BROADCAST, FULL), 0);
    rig_configure(
        rig,
        "<Groups><Group><Name>blues</Name><Description>node0[0-9][0-9][0-9][13579]*</Description>"
        "</Group></Groups><Partitions><Partition><Name>blue</Name><PKey>2</PKey>"
        "<Full>blues</Full></Partition><Partition><Name>more</Name><PKey>4</PKey>"
        "<Full>all</Full></Partition></Partitions>"
        "<Routing><RebalanceRate>0</RebalanceRate></Routing>");
    rig_reload(manager, NULL);
    rig_await_stage(manager, "pkeys");
    time_to_repair(rig, "leaf02-03", 9);
    rig_await_calm(manager);
    assert_int_equal(repairs_ahead(manager), 1);
    assert_int_equal(store_count(manager->env.store, STORE_MEMBER), 1);
    rig_destroy(rig);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void __real_sm_plan_routes(struct sm_plan *plan);
void __wrap_sm_plan_routes(struct sm_plan *plan);

/* The cables that come out during the next routings of more than the fabric's first pods. */
static struct {
    struct rig *rig;
    fabric_port_id cables[2];
    size_t left;
    bool was_incremental; /* the last routing of the first pods alone */
} mishaps;

void __wrap_sm_plan_routes(struct sm_plan *plan)
{
    bool has_grown = fabric_census(plan->fabric).switches > 100;

    if (mishaps.left && has_grown) {
        sim_unlink(mishaps.rig->sim, mishaps.cables[--mishaps.left]);
        sim_run(mishaps.rig->sim, sim_now(mishaps.rig->sim) + 5 * CS_MS);
        /* As the receive thread would. */
        *(atomic_bool *)plan->cancelled = true;
    }
    __real_sm_plan_routes(plan);
    if (!has_grown)
        mishaps.was_incremental = plan->routes.tables.is_incremental;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void the_routing_of_switches_never_seen_before_gives_way(void **state)
{
    struct rig *rig = rig_create(generate("ft3:12", 1, 0), 1);

    (void)state;
    rig_configure(rig, "<Routing><HostOrder>node00001 node00420 node00431</HostOrder></Routing>");
    unplug_last_pods(rig, true);

    struct manager *manager = rig_start(rig, MASTER);
    rig_run(rig, 10 * CS_SECOND);
    sim_options(rig->sim)->service_time = CS_MS;
    mishaps.rig = rig;
    mishaps.cables[1] = rig_port(rig, "node00020", 1);
    mishaps.cables[0] = rig_port(rig, "leaf02-03", 9);
    mishaps.left = 2;
    unplug_last_pods(rig, false);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(mishaps.left, 0);
    assert_true(mishaps.was_incremental);
    assert_int_equal(repairs_ahead(manager), 1);
    assert_in_range(sim_counts(rig->sim)->first_repair - sim_counts(rig->sim)->last_unlink, 1,
                    100 * CS_MS);
    assert_int_equal(rig_report(manager)->census.hosts, 431);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void cuts_at_any_moment_of_any_work_leave_all_sound(void **state)
{
    static const char *const shapes[] = {"ft3:8", "torus:4,4", "random:14,4,1"};
    struct seeds seeds = seeds_to_run(160);
    unsigned repairs = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct cs_random random = {seed};
        size_t shape = cs_random_below(&random, CS_COUNT(shapes));
        enum work work = REQUESTED_SWEEP + cs_random_below(&random, shape ? 3 : 4);
        struct manager *manager =
            bring_up_slow(cs_random_below(&random, 3) ? &ib_infiniband : &opa_omni_path,
                          shapes[shape], cs_random_below(&random, 2) ? "1" : "4", seed);
        struct rig *rig = manager->rig;
        fabric_port_id cuts[2];

        begin(manager, work);
        for (size_t i = 0; i < CS_COUNT(cuts); i++) {
            rig_run(rig,
                    cs_random_below(&random, (cs_random_below(&random, 2) ? 20 : 200) * CS_MS));
            cuts[i] = rig_cut_any_trunk(rig, &random);
        }
        if (seed % 5 == 0) {
            rig_run(rig, cs_random_below(&random, 40 * CS_MS));
            repairs += repairs_ahead(manager);
            rig_kill(manager);
            manager = rig_start(rig, MASTER);
            work = work == REQUESTED_SWEEP ? IDLE : work;
        }
        rig_run(rig, 5 * CS_SECOND);
        for (size_t i = 0; i < CS_COUNT(cuts); i++)
            sim_relink(rig->sim, cuts[i]);
        assert_all_is_done(manager, work);
        repairs += repairs_ahead(manager);
        rig_destroy(rig);
    }
    assert_true(repairs > (seeds.last - seeds.first) / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_waits_for_no_long_sweep),
        cmocka_unit_test(a_cut_does_not_wait_for_pods_that_come_one_by_one),
        cmocka_unit_test(a_host_that_goes_down_interrupts_nothing),
        cmocka_unit_test(members_stay_in_their_groups_when_a_reload_gives_way),
        cmocka_unit_test(the_routing_of_switches_never_seen_before_gives_way),
        cmocka_unit_test(cuts_at_any_moment_of_any_work_leave_all_sound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
