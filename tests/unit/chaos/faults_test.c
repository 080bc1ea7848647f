/* Random fabrics go through random faults, while the simulator watches every write.
 * FM_TEST_SEEDS=FIRST-LAST runs other seeds. */
#include "tests/support/rig.h"

#include <stdio.h>

enum {
    SEEDS = 200,
    OMNI_PATH_SEEDS = 60,
    FAULTS = 5,
    MOST_CUTS = 4 * FAULTS,
    TANGLE_PORTS = 10,
};

#define SM_HOST "node00000"
#define POLICY                                                                    \
    "<Partitions><Partition><Name>storage</Name><PKey>7</PKey><Full>hosts</Full>" \
    "<Enforce>yes</Enforce></Partition></Partitions>"                             \
    "<QoS><Class><Name>storage</Name><SL>3</SL><Partition>storage</Partition></Class></QoS>"

struct trial {
    struct rig *rig;
    struct manager *manager;
    struct cs_random random;
    fabric_port_id cuts[MOST_CUTS];
    size_t cut_count;
    fabric_node_id unplugged;
};

static unsigned below(struct cs_random *random, uint64_t bound)
{
    return (unsigned)cs_random_below(random, bound);
}

static fabric_port_id free_port_of(const struct fabric *fabric, fabric_node_id node)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, node)) {
        if (fabric_peer(fabric, port) == FABRIC_NONE)
            return port;
    }
    return FABRIC_NONE;
}

static void join(struct fabric *fabric, fabric_node_id a, fabric_node_id b)
{
    fabric_port_id ends[] = {free_port_of(fabric, a), free_port_of(fabric, b)};

    if (a != b && ends[0] != FABRIC_NONE && ends[1] != FABRIC_NONE)
        fabric_link(fabric, ends[0], ends[1]);
}

/* Switches with unequal numbers of hosts, some with none, and with parallel links. */
static struct fabric *tangle(struct cs_random *random)
{
    struct fabric *fabric = fabric_create();
    unsigned switches = 3 + below(random, 8);
    char name[16];

    for (unsigned i = 0; i < switches; i++) {
        snprintf(name, sizeof(name), "sw%02u", i);
        add_switch(fabric, name, TANGLE_PORTS);
        if (i)
            join(fabric, i, i - 1 - below(random, CS_MIN(i, 3)));
    }
    for (unsigned i = 0; i < 2 * switches; i++) {
        snprintf(name, sizeof(name), "node%05u", i);
        join(fabric, add_host(fabric, name, 1), below(random, switches));
    }
    for (unsigned i = 0; i < switches; i++) {
        fabric_node_id ends[] = {below(random, switches), below(random, switches)};

        for (unsigned cables = 1 + below(random, 3); cables > 0; cables--)
            join(fabric, ends[0], ends[1]);
    }
    return fabric;
}

static struct fabric *any_fabric(struct cs_random *random)
{
    static const char *const shapes[] = {"ft2:6",         "ft2:8",         "ft3:4",
                                         "torus:3,4",     "torus:4,4",     "hyperx:3,3",
                                         "random:10,4,1", "random:14,3,2", "dragonfly:3,2,1"};
    unsigned shape = below(random, CS_COUNT(shapes) + 2);
    double damage = below(random, 2) ? 10 : 0;

    if (shape >= CS_COUNT(shapes))
        return tangle(random);
    return generate(shapes[shape], cs_random_next(random), damage);
}

static bool is_managers_own(const struct rig *rig, fabric_node_id node)
{
    fabric_port_id own = rig_port(rig, SM_HOST, 1);

    return node == fabric_port(rig->fabric, own)->node ||
           node == fabric_neighbour(rig->fabric, own);
}

static fabric_node_id any_other_node(struct trial *trial)
{
    for (;;) {
        fabric_port_id port = below(&trial->random, trial->rig->fabric->port_count);
        fabric_node_id node = fabric_port(trial->rig->fabric, port)->node;

        if (!is_managers_own(trial->rig, node))
            return node;
    }
}

static void cut_links(struct trial *trial)
{
    const struct fabric *fabric = trial->rig->fabric;
    size_t wanted = trial->cut_count + (below(&trial->random, 3) ? 1 : 3);

    for (unsigned tries = 0; tries < fabric->port_count && trial->cut_count < wanted; tries++) {
        fabric_port_id port = below(&trial->random, fabric->port_count);

        if (fabric_is_trunk(fabric, port) && sim_unlink(trial->rig->sim, port))
            trial->cuts[trial->cut_count++] = port;
    }
}

static void mend_link(struct trial *trial)
{
    if (trial->cut_count)
        sim_relink(trial->rig->sim, trial->cuts[--trial->cut_count]);
}

static void pull_or_restore_node(struct trial *trial)
{
    bool out = trial->unplugged == FABRIC_NONE;
    fabric_node_id node = out ? any_other_node(trial) : trial->unplugged;

    rig_unplug(trial->rig, node, out);
    trial->unplugged = out ? node : FABRIC_NONE;
}

static void reboot_node(struct trial *trial)
{
    sim_reboot(trial->rig->sim, any_other_node(trial));
    rig_run(trial->rig, sim_options(trial->rig->sim)->boot_time);
}

static void rebalance(struct trial *trial)
{
    assert_null(rig_rebalance(trial->manager, SM_REBALANCE).refusal);
}

static void restart_manager(struct trial *trial)
{
    const struct sim_counts *counts = sim_counts(trial->rig->sim);
    struct sim_counts before = *counts;

    trial->manager = rig_restart(trial->manager, SM_HOST);
    if (counts->sets_of[UMAD_SM_ATTR_LINEAR_FT] != before.sets_of[UMAD_SM_ATTR_LINEAR_FT] ||
        counts->sets_of[UMAD_SM_ATTR_SLVL_TABLE] != before.sets_of[UMAD_SM_ATTR_SLVL_TABLE] ||
        counts->lid_changes != before.lid_changes || counts->link_resets != before.link_resets)
        fail_msg("seed %" PRIu64 ": a restart changed the fabric", trial->rig->seed);
}

/* The full computation defines the answer: it must find nothing that healing has missed. */
static void compare_with_full_sweep(struct trial *trial)
{
    struct fabric_census census = rig_report(trial->manager)->census;
    uint64_t sets = trial->manager->sets;

    sm_request_sweep(trial->manager->sm);
    rig_await_sweep(trial->manager);
    assert_memory_equal(&rig_report(trial->manager)->census, &census, sizeof(census));
    if (trial->manager->sets != sets)
        fail_msg("seed %" PRIu64 ": a full sweep found more to write", trial->rig->seed);
}

static void settle(struct trial *trial)
{
    /* The trap's own route may be the broken one. */
    rig_run(trial->rig,
            trial->rig->config.sweep_interval + sim_options(trial->rig->sim)->train_time);
    rig_await_calm(trial->manager);
    rig_assert_sound(trial->rig);
}

static struct trial prepare(const struct ib_family *family, uint64_t seed)
{
    static const char *const lanes[] = {"1", "1", "2", "4", "8"};
    struct trial trial = {.random = {cs_mix(seed)}, .unplugged = FABRIC_NONE};

    trial.rig = rig_create_in(family, any_fabric(&trial.random), seed);
    if (below(&trial.random, 4) == 0)
        rig_configure(trial.rig, POLICY);
    rig_set(trial.rig, "Routing/Lanes", lanes[below(&trial.random, CS_COUNT(lanes))]);
    rig_set(trial.rig, "Subnet/Lmc", below(&trial.random, 4) ? "0" : "2");
    sim_options(trial.rig->sim)->reorder = below(&trial.random, 2) * 30;
    trial.manager = rig_bring_up(trial.rig, SM_HOST);
    if (below(&trial.random, 2))
        sim_start_hosts(trial.rig->sim);
    return trial;
}

static void run_watched(const struct ib_family *family, uint64_t seed)
{
    static void (*const faults[])(struct trial *) = {
        cut_links,
        cut_links,
        cut_links,
        mend_link,
        mend_link,
        pull_or_restore_node,
        pull_or_restore_node,
        reboot_node,
        rebalance,
        restart_manager,
    };
    struct trial trial = prepare(family, seed);

    sim_options(trial.rig->sim)->watch = true;
    for (unsigned i = 0; i < FAULTS; i++) {
        faults[below(&trial.random, CS_COUNT(faults))](&trial);
        settle(&trial);
    }
    compare_with_full_sweep(&trial);
    restart_manager(&trial);
    rig_destroy(trial.rig);
}

static void run_overlapping(const struct ib_family *family, uint64_t seed)
{
    static void (*const faults[])(struct trial *) = {cut_links, mend_link, pull_or_restore_node,
                                                     reboot_node};
    struct trial trial = prepare(family, seed);
    struct sim_options *options = sim_options(trial.rig->sim);

    options->request_loss = options->response_loss = below(&trial.random, 3);
    options->traps_repeat = below(&trial.random, 2);
    for (unsigned i = 0; i < FAULTS; i++) {
        faults[below(&trial.random, CS_COUNT(faults))](&trial);
        rig_run(trial.rig, below(&trial.random, CS_MS / 10 << below(&trial.random, 15)));
    }
    options->request_loss = options->response_loss = 0;
    rig_run(trial.rig, 60 * CS_SECOND);
    /* Only the outcome is judged: a Set that crosses a fault on its way cannot be helped. */
    sim_forgive(trial.rig->sim);
    settle(&trial);
    compare_with_full_sweep(&trial);
    rig_destroy(trial.rig);
}

static void run_seeds(void (*run)(const struct ib_family *family, uint64_t seed),
                      const struct ib_family *family, uint64_t count)
{
    struct seeds seeds = seeds_to_run(count);

    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        run(family, seed);
}

static void no_fault_leaves_a_pair_unreachable_or_a_credit_loop(void **state)
{
    (void)state;
    run_seeds(run_watched, &ib_infiniband, SEEDS);
}

static void faults_that_overlap_on_a_lossy_wire_end_sound(void **state)
{
    (void)state;
    run_seeds(run_overlapping, &ib_infiniband, SEEDS / 5);
}

static void no_fault_does_so_on_omni_path(void **state)
{
    (void)state;
    run_seeds(run_watched, &opa_omni_path, OMNI_PATH_SEEDS);
}

static void faults_that_overlap_end_sound_on_omni_path(void **state)
{
    (void)state;
    run_seeds(run_overlapping, &opa_omni_path, OMNI_PATH_SEEDS / 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_fault_leaves_a_pair_unreachable_or_a_credit_loop),
        cmocka_unit_test(faults_that_overlap_on_a_lossy_wire_end_sound),
        cmocka_unit_test(no_fault_does_so_on_omni_path),
        cmocka_unit_test(faults_that_overlap_end_sound_on_omni_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
