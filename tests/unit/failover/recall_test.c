/* The stored model: that it equals the master's, and what the next master does with it. */
#include "sm/stored_model/records.h"
#include "tests/support/chaos.h"
#include "tests/support/registrant.h"

#define SHAPE "ft3:8"
#define MASTER "node00000"
#define STANDBY "node00100"
#define ASKER "node00050"
#define OTHER "node00051"
#define M_KEY UINT64_C(0x1122334455667788)
#define TWO_TENANTS                                                                   \
    "<Groups><Group><Name>reds</Name><Description>node0005*</Description></Group>"    \
    "</Groups><Partitions><Partition><Name>red</Name><PKey>1</PKey><Full>reds</Full>" \
    "</Partition></Partitions>"

enum {
    HOSTS = 128,
    SPARE_SMPS = 60,
    PATH_SIZE = 64,
};

static void assert_same_table(const struct fabric_table *live, const struct fabric_table *stored)
{
    for (uint32_t i = 0; i < CS_MAX(fabric_table_length(live), fabric_table_length(stored)); i++) {
        assert_int_equal(!fabric_table_get(live, i), !fabric_table_get(stored, i));
        if (fabric_table_get(live, i))
            assert_memory_equal(fabric_table_get(live, i), fabric_table_get(stored, i),
                                fabric_table_block_size(live));
    }
}

static void assert_same_port(const struct fabric *live, fabric_port_id id,
                             const struct fabric *stored)
{
    fabric_port_id same = fabric_counterpart(live, id, stored);
    const struct fabric_port *a = fabric_port(live, id), *b = fabric_port(stored, same);

    assert_int_equal(a->guid, b->guid);
    assert_int_equal(
        a->peer == FABRIC_NONE ? FABRIC_NONE : fabric_counterpart(live, a->peer, stored), b->peer);
    if (a->peer == FABRIC_NONE && !a->guid)
        return;
    assert_true(fabric_same_settings(&a->info.settings, &b->info.settings));
    assert_int_equal(a->info.state, b->info.state);
    assert_int_equal(a->info.capabilities, b->info.capabilities);
    assert_int_equal(fabric_link_rate(&a->info), fabric_link_rate(&b->info));
    assert_int_equal(b->info.m_key.value, 0);
    assert_int_equal(fabric_pkey_count(live, id), fabric_pkey_count(stored, same));
    if (fabric_pkeys(live, id))
        assert_memory_equal(fabric_pkeys(live, id), fabric_pkeys(stored, same),
                            fabric_pkey_count(live, id) * sizeof(uint16_t));
}

static void assert_holds_model_of(struct manager *holder, struct manager *master)
{
    const struct fabric *live = rig_report(master)->fabric;
    struct fabric *stored =
        sm_stored_model_read(&holder->env, fabric_port(live, live->local_port)->guid);
    size_t nodes = 0;

    assert_non_null(stored);
    FABRIC_EACH_NODE(id, live) {
        const struct fabric_node *a = fabric_node(live, id);
        fabric_node_id same = fabric_find_node(stored, a->info.guid);

        assert_int_not_equal(same, FABRIC_NONE);

        const struct fabric_node *b = fabric_node(stored, same);
        assert_true(fabric_same_node_info(&a->info, &b->info));
        assert_string_equal(a->description, b->description);
        for (fabric_lid lid = 0; lid <= fabric_top_lid(live); lid++)
            assert_int_equal(fabric_lft_exit(a->lft, lid), fabric_lft_exit(b->lft, lid));
        assert_same_table(a->tables[FABRIC_SWITCH_IMAGE], b->tables[FABRIC_SWITCH_IMAGE]);
        assert_same_table(a->tables[FABRIC_SL2VL], b->tables[FABRIC_SL2VL]);
        assert_same_table(a->tables[FABRIC_MFT], b->tables[FABRIC_MFT]);
        FABRIC_EACH_SLOT_OF(port, a)
            assert_same_port(live, port, stored);
        nodes++;
    }
    assert_int_equal(stored->node_count, nodes);
    fabric_release(stored);
}

static void after_any_mishaps_the_stored_model_is_the_masters(void **state)
{
    struct seeds seeds = seeds_to_run(40);

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct chaos *chaos = chaos_create(seed);
        struct manager *master = NULL;

        for (int i = 0; i < 6; i++)
            chaos_strike_and_assert(chaos);
        chaos_recover_and_assert(chaos);
        rig_run(chaos->rig, CS_SECOND);
        for (size_t i = 0; i < chaos->seat_count; i++) {
            if (chaos->seats[i].manager && state_of(chaos->seats[i].manager) == IB_SM_MASTER)
                master = chaos->seats[i].manager;
        }
        assert_non_null(master);
        for (size_t i = 0; i < chaos->seat_count; i++) {
            if (chaos->seats[i].manager)
                assert_holds_model_of(chaos->seats[i].manager, master);
        }
        chaos_destroy(chaos);
    }
}

static size_t count_changes(struct store_follower *follower)
{
    struct store_change change;
    size_t count = 0;

    while (store_take(follower, &change))
        count++;
    return count;
}

static void a_change_stores_only_what_it_changed(void **state)
{
    struct rig *rig = rig_create(generate("ft3:16", 1, 0), 1);
    struct manager *master = rig_bring_up(rig, MASTER);
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct store_follower *follower = store_follow(master->env.store, STORE_MODEL, wakeup);
    struct cs_random random = {1};

    (void)state;
    rig_await_calm(master);

    size_t all = count_changes(follower);
    sim_unlink(rig->sim, rig_port(rig, ASKER, 1));
    rig_await_calm(master);
    assert_in_range(count_changes(follower), 2, 4);
    rig_cut_any_trunk(rig, &random);
    rig_await_calm(master);
    assert_in_range(count_changes(follower), 3, all / 20);
    assert_holds_model_of(master, master);
    store_unfollow(follower);
    cs_wakeup_destroy(wakeup);
    rig_destroy(rig);
}

/* ---- Taking over ---- */

struct pair {
    struct rig *rig;
    struct manager *master, *standby;
};

static struct pair start_pair(struct rig *rig)
{
    rig_set(rig, "Priority", "5");

    struct manager *master = rig_bring_up(rig, MASTER);
    rig_set(rig, "Priority", "1");

    struct manager *standby = rig_start(rig, STANDBY);
    rig_run(rig, 5 * CS_SECOND);
    sim_options(rig->sim)->service_time = CS_MS;
    sim_options(rig->sim)->delay = 75 * CS_MS / 1000;
    return (struct pair){rig, master, standby};
}

static uint64_t recalls(const struct manager *manager)
{
    return counted(manager->env.counters, "sweep.recalled");
}

static void await_recall(struct manager *manager)
{
    for (unsigned i = 0; !recalls(manager); i++) {
        assert_true(i < 5000);
        rig_run(manager->rig, CS_MS);
    }
}

static uint16_t ask_for_path(struct sa_client *client)
{
    ib_put(client->wanted, IB_PATH_SLID, lid_of(client->rig, ASKER));
    ib_put(client->wanted, IB_PATH_DLID, lid_of(client->rig, OTHER));
    return call(client, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID | IB_PATH_BY_DLID);
}

static void assert_same_path(struct sa_client *client, const uint8_t *record, size_t size)
{
    assert_int_equal(ask_for_path(client), 0);
    assert_memory_equal(client->records, record, size);
}

enum ending {
    KILLED,
    STOPPED,
    UNPLUGGED,
    ENDINGS,
};

static void take_over(const struct ib_family *family, enum ending ending, bool is_hardened)
{
    struct rig *rig = rig_create_in(family, generate(SHAPE, 1, 0), ending);
    static const char *const mute[] = {"spine03-01", "node00007", "node00090"};
    uint8_t path[PATH_SIZE];

    if (is_hardened) {
        rig_configure(rig, TWO_TENANTS);
        rig->config.secrets.sm_key = 77;
        rig->config.secrets.m_key = M_KEY;
        rig->config.m_key = CONFIG_M_KEY_SHARED;
        rig->config.m_key_protection = SM_M_KEY_GUARDS_GETS;
    }

    struct pair pair = start_pair(rig);
    struct sa_client client = sa_client_on(rig, ASKER);
    assert_int_equal(ask_for_path(&client), 0);
    memcpy(path, client.records, sizeof(path));
    for (size_t i = 0; i < CS_COUNT(mute); i++)
        sim_mute(rig->sim, rig_node(rig, mute[i]), true);

    uint64_t sent = counted(pair.standby->env.counters, "sweep.sent");
    uint64_t lft_sets = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    if (ending == UNPLUGGED)
        sim_unlink(rig->sim, rig_port(rig, MASTER, 1));
    (ending == STOPPED ? rig_stop : rig_kill)(pair.master);
    await_recall(pair.standby);
    if (ending != STOPPED)
        assert_in_range(counted(pair.standby->env.counters, "sweep.sent") - sent, HOSTS,
                        2 * HOSTS + SPARE_SMPS);
    assert_in_range(sim_counts(rig->sim)->reregistrations, HOSTS - 3, HOSTS);
    assert_same_path(&client, path, sizeof(path));
    assert_int_equal(rig_report(pair.standby)->swept_term, 0);
    assert_int_equal(offer(&client, "early", 7, 9, SA_LEASE_FOREVER), 0);

    for (size_t i = 0; i < CS_COUNT(mute); i++)
        sim_mute(rig->sim, rig_node(rig, mute[i]), false);
    rig_await_calm(pair.standby);
    rig_assert_sound(rig);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), lft_sets);
    assert_true(sim_counts(rig->sim)->reregistrations < 2 * HOSTS - 3);
    assert_same_path(&client, path, sizeof(path));
    assert_int_equal(store_count(pair.standby->env.store, STORE_SERVICE), 1);
    rig_destroy(rig);
}

static void a_standby_answers_for_two_smps_a_host(void **state)
{
    (void)state;
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        for (int is_hardened = 0; is_hardened <= 1; is_hardened++) {
            take_over(&ib_infiniband, ending, is_hardened);
            take_over(&opa_omni_path, ending, is_hardened);
        }
    }
}

static void a_restart_answers_before_it_reads_and_writes_nothing(void **state)
{
    struct rig *rig = rig_create(generate(SHAPE, 1, 0), 1);
    struct manager *master = rig_bring_up(rig, MASTER);
    struct sa_client client = sa_client_on(rig, ASKER);

    (void)state;
    rig_await_calm(master);
    sim_options(rig->sim)->service_time = CS_MS;
    rig_kill(master);
    master = rig_start(rig, MASTER);
    await_recall(master);
    assert_int_equal(master->sets, 0);
    assert_int_equal(ask_for_path(&client), 0);
    assert_in_range(counted(master->env.counters, "sweep.sent"), 1, SPARE_SMPS);
    rig_destroy(rig);
}

static void what_changed_unseen_is_put_right_by_the_sweep(void **state)
{
    struct pair pair = start_pair(rig_create(generate(SHAPE, 1, 0), 1));
    struct rig *rig = pair.rig;
    struct sa_client client = sa_client_on(rig, ASKER);
    struct cs_random random = {1};

    (void)state;
    assert_int_equal(offer(&client, "db", 7, 9, SA_LEASE_FOREVER), 0);
    rig_run(rig, CS_SECOND);
    rig_kill(pair.master);
    rig_swap_cables(rig, rig_port(rig, ASKER, 1), rig_port(rig, "node00020", 1));
    rig_cut_any_trunk(rig, &random);
    await_recall(pair.standby);
    assert_int_not_equal(rig_field(rig, ASKER, 1, IB_PORT_SM_LID), lid_of(rig, STANDBY));
    rig_await_calm(pair.standby);
    rig_assert_sound(rig);
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
    assert_int_equal(store_count(pair.standby->env.store, STORE_SERVICE), 0);
    rig_destroy(rig);
}

static void a_host_that_another_sm_serves_is_left_to_the_sweep(void **state)
{
    struct pair pair = start_pair(rig_create(generate(SHAPE, 1, 0), 1));
    struct rig *rig = pair.rig;

    (void)state;
    rig_kill(pair.master);
    rig_plant(rig, ASKER, 1, IB_PORT_SM_LID, lid_of(rig, OTHER));
    await_recall(pair.standby);
    assert_int_equal(rig_field(rig, ASKER, 1, IB_PORT_SM_LID), lid_of(rig, OTHER));
    rig_await_calm(pair.standby);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

enum obstacle {
    OTHER_SETTINGS,
    SERVED_BY_ANOTHER,
    ROUTED_BY_ANOTHER,
    LINK_BOUNCED,
    LACKS_A_BLOCK,
    OBSTACLES,
};

static void a_model_that_may_mislead_is_not_used(void **state)
{
    (void)state;
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++) {
        struct rig *rig = rig_create(generate(SHAPE, 1, 0), 1);
        struct manager *master = rig_bring_up(rig, MASTER);
        struct store *store = master->env.store;

        rig_await_calm(master);
        rig_kill(master);
        if (obstacle == OTHER_SETTINGS)
            rig_configure(rig, TWO_TENANTS);
        else if (obstacle == SERVED_BY_ANOTHER)
            rig_plant(rig, MASTER, 1, IB_PORT_SM_LID, lid_of(rig, OTHER));
        else if (obstacle == ROUTED_BY_ANOTHER)
            sim_lft(rig->sim, rig_node(rig, "leaf00-00"))[lid_of(rig, OTHER)] = FABRIC_NO_EXIT;
        else if (obstacle == LINK_BOUNCED)
            sim_flap(rig->sim, rig_port(rig, MASTER, 1), 1, 20 * CS_MS);
        else
            sm_frame_remove(store, STORE_LFTS, 1);
        rig_run(rig, CS_SECOND);
        master = rig_bring_up(rig, MASTER);
        assert_int_equal(recalls(master), 0);
        rig_destroy(rig);
    }
}

static void a_false_alarm_takes_nothing_over(void **state)
{
    struct pair pair = start_pair(rig_create(generate(SHAPE, 1, 0), 1));
    struct rig *rig = pair.rig;
    const struct fabric_node *leaf = fabric_node(rig->fabric, rig_node(rig, "leaf00-00"));

    (void)state;
    /* One of these cuts breaks the route of the standby's polls. */
    FABRIC_EACH_PORT_OF(port, leaf) {
        if (!fabric_is_trunk(rig->fabric, port))
            continue;
        sim_unlink(rig->sim, port);
        rig_run(rig, 6 * CS_SECOND);
        sim_relink(rig->sim, port);
        rig_run(rig, CS_SECOND);
    }
    assert_true(rig_times_logged(pair.standby, "looking for a master") > 0);
    assert_int_equal(rig_times_logged(pair.standby, "now master"), 0);
    rig_destroy(rig);
}

static void a_master_that_the_stored_model_lacks_keeps_the_subnet(void **state)
{
    (void)state;
    for (uint64_t key = 77; key <= 78; key++) {
        struct rig *rig = rig_create(generate(SHAPE, 1, 0), 1);

        rig->config.secrets.sm_key = 77;

        struct manager *old = rig_bring_up(rig, MASTER);
        rig_await_calm(old);
        sim_options(rig->sim)->service_time = CS_MS;
        rig_kill(old);
        rig->config.secrets.sm_key = key;

        struct manager *newcomer = rig_start(rig, STANDBY);
        rig_await_stage(newcomer, "read-lft");
        rig->config.secrets.sm_key = 77;
        old = rig_start(rig, MASTER);
        rig_run(rig, 20 * CS_SECOND);
        assert_int_equal(recalls(old), 1);
        assert_int_equal(state_of(old), IB_SM_STANDBY);
        assert_int_equal(state_of(newcomer), IB_SM_MASTER);
        rig_destroy(rig);
    }
}

struct eavesdropper {
    struct rig *rig;
    uint64_t key; /* that is not its own */
    uint8_t switch_port;
    unsigned learnt;
};

/* On one switch, the last hop of a directed route says which host gets it. */
static bool eavesdrop(void *self, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct eavesdropper *host = self;

    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        ib_get(mad, IB_SMP_HOP_COUNT) == 3 && mad[IB_SMP_INITIAL_PATH + 3] == host->switch_port)
        host->learnt += ib_get(mad, IB_SMP_M_KEY) == host->key;
    return true;
}

static void a_host_in_anothers_place_does_not_learn_its_m_key(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig->config.secrets.sm_key = 77;
    memset(&rig->config.secrets.m_key_secret, 7, sizeof(rig->config.secrets.m_key_secret));
    rig->config.m_key = CONFIG_M_KEY_PER_PORT;
    rig_set(rig, "Priority", "5");

    struct manager *master = rig_bring_up(rig, "a");
    rig_set(rig, "Priority", "1");

    struct manager *standby = rig_start(rig, "b");
    rig_run(rig, 5 * CS_SECOND);

    struct eavesdropper d = {rig, rig_field(rig, "c", 1, IB_PORT_M_KEY), 1, 0};
    rig_kill(master);
    rig_swap_cables(rig, rig_port(rig, "c", 1), rig_port(rig, "d", 1));
    sim_tap(rig->sim, eavesdrop, &d);
    await_recall(standby);
    assert_int_equal(rig_field(rig, "a", 1, IB_PORT_SM_LID), lid_of(rig, "b"));
    rig_await_calm(standby);
    assert_int_equal(d.learnt, 0);
    rig_destroy(rig);
}

/* ---- The records ---- */

static bool assert_lacks_m_key(void *context, uint64_t name, struct store_bytes value)
{
    uint8_t key[sizeof(uint64_t)] = {0};

    (void)name;
    ib_put(key, IB_BYTES(0, 8), M_KEY);
    assert_null(memmem(value.data, value.size, key, sizeof(key)));
    ++*(size_t *)context;
    return true;
}

static void no_m_key_is_stored_with_the_model(void **state)
{
    (void)state;
    for (int is_omni_path = 0; is_omni_path <= 1; is_omni_path++) {
        struct rig *rig =
            rig_create_in(is_omni_path ? &opa_omni_path : &ib_infiniband, two_switches(), 1);
        size_t nodes = 0;

        rig->config.secrets.m_key = M_KEY;
        rig->config.m_key = CONFIG_M_KEY_SHARED;

        struct manager *master = rig_bring_up(rig, "a");
        rig_await_calm(master);
        assert_int_equal(
            fabric_port(master->report.fabric, master->report.fabric->local_port)->info.m_key.value,
            M_KEY);
        assert_true(sm_frames_each(master->env.store, STORE_NODE, assert_lacks_m_key, &nodes));
        assert_int_equal(nodes, 6);
        rig_destroy(rig);
    }
}

struct spoiler {
    struct sm_frames frames;
    enum store_kind kind;
    struct cs_random random;
};

static bool spoil(void *context, uint64_t name, struct store_bytes value)
{
    struct spoiler *spoiler = context;
    uint8_t *bytes = cs_copy(value.data, value.size, 1);
    uint64_t choice = cs_random_below(&spoiler->random, 40);
    /* The start of a node's frame decides how the rest is read. */
    size_t at = cs_random_below(&spoiler->random, choice % 2 ? value.size : 140);

    if (choice < 12)
        bytes[at] = (uint8_t)cs_random_next(&spoiler->random);
    if (choice == 12)
        sm_frame_remove(spoiler->frames.store, spoiler->kind, name);
    else
        sm_frame_put(&spoiler->frames, spoiler->kind, name,
                     (struct store_bytes){bytes, choice == 13 ? at : value.size});
    free(bytes);
    return true;
}

static void a_damaged_model_does_no_harm(void **state)
{
    struct seeds seeds = seeds_to_run(150);
    uint64_t used = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct rig *rig =
            rig_create_in(seed % 2 ? &opa_omni_path : &ib_infiniband, two_switches(), seed);
        struct manager *master = rig_bring_up(rig, "a");
        struct spoiler spoiler = {{master->env.store, ZSTD_createCCtx(), 0}, .random = {seed}};
        struct sa_client client = sa_client_on(rig, "b");

        rig_await_calm(master);
        rig_kill(master);
        for (spoiler.kind = STORE_NODE; spoiler.kind <= STORE_LFTS; spoiler.kind++)
            sm_frames_each(spoiler.frames.store, spoiler.kind, spoil, &spoiler);
        ZSTD_freeCCtx(spoiler.frames.compressor);
        sim_options(rig->sim)->service_time = 5 * CS_MS;
        master = rig_start(rig, "a");
        rig_run(rig, 20 * CS_MS);
        client.key = SA_TRUSTED_KEY;
        for (int record = UMAD_SA_ATTR_NODE_REC; record <= UMAD_SA_ATTR_LINK_REC; record++)
            sa_client_send(&client, GET_TABLE, (uint16_t)record, 0);
        sa_client_send(&client, GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0);
        rig_await_calm(master);
        used += recalls(master);
        assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
        rig_assert_sound(rig);
        assert_holds_model_of(master, master);
        rig_destroy(rig);
    }
    assert_in_range(used, (seeds.last - seeds.first) / 5, seeds.last - seeds.first);
}

/* ---- The copy ---- */

static cs_time time_to_copy(struct manager *master, const char *node)
{
    struct rig *rig = master->rig;
    struct manager *standby = rig_start(rig, node);

    while (!store_count(standby->env.store, STORE_LEASE))
        rig_run(rig, CS_MS / 10);

    cs_time began = sim_now(rig->sim);
    while (!rig_times_logged(master, "has a current copy")) {
        assert_true(sim_now(rig->sim) < began + 60 * CS_SECOND);
        rig_run(rig, CS_MS / 10);
    }
    assert_holds_model_of(standby, master);
    return sim_now(rig->sim) - began;
}

static void the_copy_keeps_many_messages_in_flight(void **state)
{
    (void)state;
    for (int is_lossy = 0; is_lossy <= 1; is_lossy++) {
        struct rig *rig = rig_create(generate(SHAPE, 1, 0), 1);
        struct manager *master = rig_bring_up(rig, MASTER);
        struct sim_options *options = sim_options(rig->sim);

        options->delay = CS_MS;
        options->request_loss = options->response_loss = 3 * is_lossy;
        options->reorder = 10 * is_lossy;

        cs_time time = time_to_copy(master, STANDBY);
        cs_time one_at_a_time = counted(master->env.counters, "copy.sent") * 2 * options->delay;
        assert_true(time < one_at_a_time / (is_lossy ? 1 : 16));
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_any_mishaps_the_stored_model_is_the_masters),
        cmocka_unit_test(a_change_stores_only_what_it_changed),
        cmocka_unit_test(a_standby_answers_for_two_smps_a_host),
        cmocka_unit_test(a_restart_answers_before_it_reads_and_writes_nothing),
        cmocka_unit_test(what_changed_unseen_is_put_right_by_the_sweep),
        cmocka_unit_test(a_host_that_another_sm_serves_is_left_to_the_sweep),
        cmocka_unit_test(a_model_that_may_mislead_is_not_used),
        cmocka_unit_test(a_false_alarm_takes_nothing_over),
        cmocka_unit_test(a_master_that_the_stored_model_lacks_keeps_the_subnet),
        cmocka_unit_test(a_host_in_anothers_place_does_not_learn_its_m_key),
        cmocka_unit_test(no_m_key_is_stored_with_the_model),
        cmocka_unit_test(a_damaged_model_does_no_harm),
        cmocka_unit_test(the_copy_keeps_many_messages_in_flight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
