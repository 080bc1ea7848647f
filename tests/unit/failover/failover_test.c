/* What carries over from one master to the next, and when a standby takes over. */
#include "ib/codes.h"
#include "sm/program/program.h"
#include "sm/sync/sync.h"
#include "sm/sync/wire.h"
#include "tests/support/registrant.h"

#include <stdio.h>

/* Its owner passes over keys of the size that these tests use. */
#define SPARE_KIND STORE_SEALED_KEYS

enum {
    STANDBYS = 200,
    REBOOTS = 5,
    RECORDED = 32,
    SEALED_END = 224,
    ALIAS = 0x1234,
    ALIAS_SLOT = 1,
    BY_ALIAS_SLOT = SA_BY_LID | SA_ALIAS_BY_BLOCK | 1 << (SA_ALIAS_FIRST_SLOT_BIT + ALIAS_SLOT),
};

static struct manager *start_with(struct rig *rig, const char *node, const char *priority)
{
    rig_set(rig, "Priority", priority);

    struct manager *manager = rig_start(rig, node);
    rig_run(rig, 3 * CS_SECOND);
    return manager;
}

static struct sm_listed listed_by(struct manager *manager, const char *node)
{
    struct sm_list sms = sm_election_list(sm_election_in(manager->sm));
    struct sm_listed found = {0};

    for (size_t i = 0; i < sms.count; i++) {
        if (sms.items[i].peer.guid == guid_of(manager->rig, node))
            found = sms.items[i];
    }
    free(sms.items);
    assert_int_not_equal(found.peer.guid, 0);
    return found;
}

/* Returns the refusal, or NULL. */
static const char *hand_over(struct manager *manager, const char *node)
{
    uint64_t request =
        sm_election_hand_over(sm_election_in(manager->sm), node ? guid_of(manager->rig, node) : 0);

    for (unsigned i = 0; rig_report(manager)->role.handovers_served < request; i++) {
        assert_true(i < 3000);
        rig_run(manager->rig, 10 * CS_MS);
    }
    return manager->report.role.handover_refusal;
}

static void put_record(struct manager *manager, uint32_t number)
{
    uint8_t value[300] = {(uint8_t)number};

    assert_true(store_put(manager->env.store, SPARE_KIND, STORE_BYTES(number),
                          (struct store_bytes){value, number % sizeof(value)}));
}

static void expect_in_other(void *other, struct store_bytes key, struct store_bytes value)
{
    uint8_t copy[STORE_LONGEST_VALUE];
    const struct manager *manager = other;
    bool found = false;

    for (enum store_kind kind = 0; kind < STORE_KINDS; kind++)
        found |= store_get(manager->env.store, kind, key, copy, value.size) &&
                 memcmp(copy, value.data, value.size) == 0;
    assert_true(found);
}

static void assert_same_state(struct manager *master, struct manager *standby)
{
    for (enum store_kind kind = 0; kind < STORE_KINDS; kind++) {
        if (!(STORE_REPLICATED & STORE_BIT(kind)))
            continue;
        assert_int_equal(store_count(standby->env.store, kind),
                         store_count(master->env.store, kind));
        store_each(master->env.store, kind, expect_in_other, standby);
    }
}

/* None of it would come back by reregistration, since clients take no notice of that. The first
 * group leaves a gap, which a master that numbered afresh would fill. */
static void register_all(struct sa_client *b)
{
    assert_int_equal(join(b, IPV4, 1, FULL), 0);
    assert_int_equal(join(b, IPV4, 2, FULL), 0);
    assert_int_equal(leave(b, IPV4, 1, FULL), 0);
    assert_int_equal(offer(b, "db", 7, 9, SA_LEASE_FOREVER), 0);
    memset(b->wanted, 0, sizeof(b->wanted));
    ib_put(b->wanted, SA_RECORD_LID, lid_of(b->rig, "b"));
    ib_put(b->wanted, IB_BYTES(SA_BLOCK_AT + 8 * ALIAS_SLOT, 8), ALIAS);
    assert_int_equal(call(b, SET, ALIASES, BY_ALIAS_SLOT), 0);
    rig_run(b->rig, 10 * CS_MS);
    assert_int_equal(subscribe(b, UMAD_SM_MGID_CREATED_TRAP, true), 0);
}

static void assert_all_registered(struct sa_client *b)
{
    struct rig *rig = b->rig;
    struct sa_client c = sa_client_on(rig, "c");

    assert_null(sim_receive(b->qp));
    c.key = CONFIG_PUBLIC_KEY;
    name_group(&c, IPV4, 2, FULL);
    assert_int_equal(count_records_or_fail(&c, MEMBER, SA_MEMBER_BY(MGID)), 1);
    assert_int_equal(ib_get(c.records, SA_MEMBER_GUID), guid_of(rig, "b"));
    assert_int_equal(ib_get(c.records, SA_MEMBER_MLID), SA_FIRST_MLID + 2);
    assert_true(sim_mft_forwards(rig->sim, rig_node(rig, "left"), SA_FIRST_MLID + 2, 2));
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_int_equal(c.records[SA_SERVICE_KEY_AT], 9);
    ib_put(c.wanted, SA_RECORD_LID, lid_of(rig, "b"));
    assert_true(count_records_or_fail(&c, ALIASES, SA_BY_LID) > 0);
    assert_int_equal(ib_get(c.records, IB_BYTES(SA_BLOCK_AT + 8 * ALIAS_SLOT, 8)), ALIAS);

    assert_int_equal(join(&c, IPV4, 3, FULL), 0);
    rig_run(rig, 10 * CS_MS);

    struct sim_message *report = sim_receive(b->qp);
    assert_non_null(report);
    assert_int_equal(ib_get(report->mad, IB_MAD_METHOD), UMAD_METHOD_REPORT);
    free(report);
}

enum change {
    KILLED,
    STOPPED,
    ASKED,
    OUTRANKED,
    RESTARTED,
    CHANGES,
};

static void registrations_outlive_every_change_of_master(void **state)
{
    (void)state;
    for (enum change change = 0; change < CHANGES; change++) {
        struct rig *rig = rig_create(two_switches(), change);
        struct manager *master = start_with(rig, "a", "5");
        struct manager *next = change <= ASKED ? start_with(rig, "d", "1") : NULL;
        struct sa_client b = sa_client_on(rig, "b");
        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

        register_all(&b);
        if (change == KILLED)
            rig_run(rig, 10 * CS_MS);
        if (change == KILLED || change == RESTARTED)
            rig_kill(master);
        else if (change == STOPPED)
            rig_stop(master);
        else if (change == ASKED)
            assert_null(hand_over(master, "d"));
        if (!next)
            next = start_with(rig, change == RESTARTED ? "a" : "d", "9");
        rig_run(rig, 2 * SM_GROUPS_GRACE);
        assert_int_equal(state_of(next), IB_SM_MASTER);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
        assert_all_registered(&b);
        rig_destroy(rig);
    }
}

static void a_host_that_restarted_meanwhile_loses_its_registrations_but_not_its_lid(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");
    uint16_t lids[] = {lid_of(rig, "b"), lid_of(rig, "d")};

    (void)state;
    register_all(&b);
    rig_kill(rig->managers[0]);
    sim_reboot(rig->sim, rig_node(rig, "b"));
    sim_reboot(rig->sim, rig_node(rig, "d"));
    sim_unlink(rig->sim, rig_port(rig, "b", 1));
    rig_run(rig, 10 * CS_SECOND);

    struct manager *master = rig_bring_up(rig, "a");
    assert_int_equal(lid_of(rig, "d"), lids[1]);
    rig_kill(master);
    sim_relink(rig->sim, rig_port(rig, "b", 1));
    master = rig_bring_up(rig, "a");
    assert_int_equal(lid_of(rig, "b"), lids[0]);

    register_all(&b);
    rig_kill(master);
    sim_reboot(rig->sim, rig_node(rig, "b"));
    rig_run(rig, 10 * CS_SECOND);
    master = rig_bring_up(rig, "a");
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 0);
    assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 1);
    for (enum store_kind kind = STORE_MEMBER; kind <= STORE_ALIAS; kind++)
        assert_int_equal(store_count(master->env.store, kind), 0);
    rig_destroy(rig);
}

static void stored_groups_follow_a_config_that_changed_meanwhile(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    assert_int_equal(join(&b, IPV4, 1, FULL), 0);
    rig_configure(rig, "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey>"
                       "<Full>All</Full><Mtu>1024</Mtu></Partition></Partitions>");
    rig_restart(rig->managers[0], "a");
    assert_int_equal(count_records_or_fail(&b, MEMBER, 0), 2);
    for (size_t i = 0; i < b.count; i++)
        assert_int_equal(ib_get(b.records + i * b.size, SA_MEMBER_MTU), ib_mtu_code(1024));
    rig_destroy(rig);
}

static cs_time time_to_serve(struct manager *manager)
{
    struct rig *rig = manager->rig;
    cs_time since = sim_now(rig->sim);

    while (rig_report(manager)->swept_term != manager->report.role.term) {
        assert_true(sim_now(rig->sim) < since + 60 * CS_SECOND);
        rig_run(rig, 10 * CS_MS);
    }
    return sim_now(rig->sim) - since;
}

static void a_standby_serves_soon_on_either_family(void **state)
{
    const struct ib_family *families[] = {&ib_infiniband, &opa_omni_path};
    const cs_time limits[] = {400 * CS_MS, 100 * CS_MS, 2500 * CS_MS};

    (void)state;
    for (size_t run = 0; run < 2 * CS_COUNT(limits); run++) {
        struct rig *rig = rig_create_in(families[run % 2], two_switches(), run);
        struct manager *master = start_with(rig, "a", "5");
        struct manager *standby = start_with(rig, "d", "1");

        assert_int_equal(listed_by(master, "d").copy, SM_COPY_CURRENT);
        assert_same_state(master, standby);
        if (run / 2 == 0)
            rig_kill(master);
        else if (run / 2 == 1)
            rig_stop(master);
        else
            sim_unlink(rig->sim, rig_port(rig, "a", 1));
        assert_in_range(time_to_serve(standby), 1, limits[run / 2]);
        rig_destroy(rig);
    }
}

static void the_master_says_once_that_a_standby_is_gone(void **state)
{
    (void)state;
    for (int by_cable = 0; by_cable < 2; by_cable++) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *master = start_with(rig, "a", "5");
        struct manager *standby = start_with(rig, "d", "1");

        assert_int_equal(rig_times_logged(master, "is gone"), 0);
        if (by_cable)
            sim_unlink(rig->sim, rig_port(rig, "d", 1));
        else
            rig_kill(standby);
        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(rig_times_logged(master, "is gone"), 1);
        rig_destroy(rig);
    }
}

static void a_master_that_has_stopped_is_taken_for_no_standby_and_no_other_make(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "5");
    struct manager *heir = start_with(rig, "d", "1");

    (void)state;
    /* The daemon answers on while it drains its port. */
    sm_election_retire(sm_election_in(master->sm));
    rig_run(rig, 200 * CS_MS);
    rig_lose_traps(rig);
    rig_kill(master);
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(listed_by(heir, "a").copy, SM_COPY_SILENT);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_times_logged(heir, "is gone"), 0);
    rig_destroy(rig);
}

static void an_fm_in_the_place_of_another_make_is_asked_at_once_and_waited_for(void **state)
{
    struct store *store = store_create();
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct sm_sender *feed = sm_sender_create(1, store, wakeup);

    (void)state;
    sm_sender_note_foreign(feed, CS_SECOND);
    assert_true(sm_sender_is_settled(feed, 0));
    assert_non_null(sm_sender_run(feed, &(struct sm_config_digest){0}, CS_SECOND));
    assert_false(sm_sender_is_settled(feed, 0));
    sm_sender_destroy(feed);
    cs_wakeup_destroy(wakeup);
    store_destroy(store);
}

static void an_hour_of_loss_changes_no_role_and_no_copy(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3; seed++) {
        struct rig *rig = rig_create(two_switches(), seed);
        struct manager *master = start_with(rig, "a", "5");
        struct manager *standbys[] = {start_with(rig, "c", "2"), start_with(rig, "d", "1")};
        struct cs_random random = {seed};
        uint64_t term = rig_report(master)->role.term;

        sim_options(rig->sim)->request_loss = sim_options(rig->sim)->response_loss = 10;
        sim_options(rig->sim)->reorder = 5;
        for (unsigned second = 0; second < 3600; second++) {
            uint32_t number = (uint32_t)cs_random_below(&random, 500);

            if (second % 3)
                put_record(master, number);
            else
                store_remove(master->env.store, SPARE_KIND, STORE_BYTES(number));
            rig_run(rig, CS_SECOND);
        }
        rig_run(rig, 10 * CS_SECOND);
        assert_int_equal(rig_report(master)->role.term, term);
        for (size_t i = 0; i < CS_COUNT(standbys); i++) {
            assert_int_equal(rig_times_logged(standbys[i], "now master"), 0);
            assert_int_equal(standbys[i]->sets, 0);
            assert_same_state(master, standbys[i]);
        }
        rig_destroy(rig);
    }
}

static cs_time never(void *self, cs_time now)
{
    (void)self, (void)now;
    return CS_NEVER;
}

static void a_busy_master_keeps_the_subnet_and_a_frozen_one_loses_it(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "5");
    struct manager *standby = start_with(rig, "d", "1");

    (void)state;
    master->machines[1].run = master->machines[2].run = never;
    rig_run(rig, 600 * CS_SECOND);
    assert_int_equal(rig_times_logged(standby, "looking for a master"), 0);
    master->machines[0].run = never;
    assert_in_range(time_to_serve(standby), 2 * CS_SECOND, 5 * CS_SECOND);
    rig_destroy(rig);
}

static void the_state_of_the_larger_part_outlasts_a_split(void **state)
{
    (void)state;
    for (int frozen = 0; frozen < 2; frozen++) {
        struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
        struct manager *first = start_with(rig, "node00000", "9");
        struct manager *second = start_with(rig, "node00020", "1");
        struct sa_client host = sa_client_on(rig, "node00010");
        struct cs_machine machines[RIG_MACHINES];

        memcpy(machines, first->machines, sizeof(machines));
        assert_int_equal(offer(&host, "before", 1, 0, SA_LEASE_FOREVER), 0);
        rig_run(rig, CS_SECOND);
        for (size_t i = 0; frozen && i < RIG_MACHINES; i++)
            first->machines[i].run = never;
        for (unsigned port = 5; !frozen && port <= 8; port++)
            assert_true(sim_unlink(rig->sim, rig_port(rig, "leaf000", port)));
        rig_run(rig, 20 * CS_SECOND);
        assert_int_equal(state_of(second), IB_SM_MASTER);
        assert_int_equal(offer(&host, "during", 2, 0, SA_LEASE_FOREVER), 0);

        memcpy(first->machines, machines, sizeof(machines));
        memset(first->due, 0, sizeof(first->due));
        for (unsigned port = 5; port <= 8; port++)
            sim_relink(rig->sim, rig_port(rig, "leaf000", port));
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(state_of(first), IB_SM_MASTER);
        assert_int_equal(state_of(second), IB_SM_STANDBY);
        assert_int_equal(count_records_or_fail(&host, SERVICE, 0), 2);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void sweeps_that_stop_at_a_rival_master_lose_no_registration(void **state)
{
    (void)state;
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);
    struct manager *master = start_with(rig, "node00020", "9");
    struct sa_client host = sa_client_on(rig, "node00010");

    for (unsigned port = 5; port <= 8; port++)
        assert_true(sim_unlink(rig->sim, rig_port(rig, "leaf000", port)));
    rig_run(rig, 20 * CS_SECOND);
    assert_int_equal(offer(&host, "kept", 1, 0, SA_LEASE_FOREVER), 0);

    /* With a secret key of its own, it does not hand over. */
    rig->config.secrets.sm_key = 0x1234;

    struct manager *rival = start_with(rig, "node00000", "1");
    for (unsigned port = 5; port <= 8; port++)
        sim_relink(rig->sim, rig_port(rig, "leaf000", port));
    rig_run(rig, 2 * CS_SECOND);
    assert_true(rig_has_finding(master, FINDING_RIVAL_MASTER, NULL));
    rig_kill(rival);
    rig_await_calm(master);
    assert_int_equal(count_records_or_fail(&host, SERVICE, 0), 1);
    rig_destroy(rig);
}

static void what_a_standby_read_before_the_master_died_is_read_again(void **state)
{
    struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);
    struct manager *master = start_with(rig, "node00000", "9");
    fabric_port_id late = rig_port(rig, "node00003", 1);

    (void)state;
    rig_await_calm(master);

    struct manager *standby = start_with(rig, "node00006", "1");
    rig_await_calm(standby);
    sim_unlink(rig->sim, late);
    rig_await_calm(master);
    /* This holds up the standby's sweep, after it has seen the link down. */
    sim_mute(rig->sim, rig_node(rig, "node00005"), true);
    sm_request_sweep(standby->sm);
    rig_run(rig, 10 * CS_MS);
    sim_relink(rig->sim, late);
    while (rig_field(rig, "node00003", 1, IB_PORT_STATE) != FABRIC_ACTIVE)
        rig_run(rig, CS_MS);
    rig_kill(master);
    rig_run(rig, 500 * CS_MS);
    sim_mute(rig->sim, rig_node(rig, "node00005"), false);
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(rig_report(standby)->role.state, IB_SM_MASTER);
    assert_int_not_equal(
        fabric_find_port(rig_report(standby)->fabric, fabric_port(rig->fabric, late)->guid),
        FABRIC_NONE);
    rig_destroy(rig);
}

static void a_master_that_wakes_is_not_one_of_two_for_long(void **state)
{
    (void)state;
    for (cs_time frozen_for = 6 * CS_SECOND; frozen_for < 30 * CS_SECOND;
         frozen_for += 3 * CS_SECOND) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *first = start_with(rig, "a", "9");
        struct manager *second = start_with(rig, "d", "1");
        struct cs_machine machines[RIG_MACHINES];

        memcpy(machines, first->machines, sizeof(machines));
        for (size_t i = 0; i < RIG_MACHINES; i++)
            first->machines[i].run = never;
        rig_run(rig, frozen_for);
        assert_int_equal(state_of(second), IB_SM_MASTER);
        memcpy(first->machines, machines, sizeof(machines));
        memset(first->due, 0, sizeof(first->due));
        sm_request_sweep(first->sm);
        rig_run(rig, 2 * CS_SECOND);
        assert_int_not_equal(state_of(first) == IB_SM_MASTER, state_of(second) == IB_SM_MASTER);
        rig_destroy(rig);
    }
}

static void only_the_best_two_are_warm_and_old_records_go(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "9");
    struct manager *third = start_with(rig, "b", "1");

    (void)state;
    put_record(master, 1);
    put_record(master, 2);

    struct manager *first = start_with(rig, "c", "3");
    start_with(rig, "d", "2");
    store_remove(master->env.store, SPARE_KIND, STORE_BYTES((uint32_t){1}));
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(listed_by(master, "b").copy, SM_COPY_NONE);
    assert_true(listed_by(master, "b").knows_settings);
    assert_int_equal(listed_by(master, "d").copy, SM_COPY_CURRENT);
    assert_true(store_get(third->env.store, SPARE_KIND, STORE_BYTES((uint32_t){1}), NULL, 0));
    rig_kill(first);
    rig_run(rig, 3 * CS_SECOND);
    assert_int_equal(listed_by(master, "b").copy, SM_COPY_CURRENT);
    assert_same_state(master, third);
    rig_destroy(rig);
}

static void a_handover_on_request_lasts_while_the_old_master_stands_by(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *a = start_with(rig, "a", "9");

    (void)state;
    assert_contains(hand_over(a, NULL), "no standby");

    struct manager *b = start_with(rig, "b", "5");
    start_with(rig, "c", "4");

    struct manager *d = start_with(rig, "d", "1");
    assert_contains(hand_over(b, NULL), "not master");
    assert_contains(hand_over(a, "left"), "cannot take over");
    put_record(a, 1);
    assert_null(hand_over(a, "d"));
    rig_run(rig, 120 * CS_SECOND);
    assert_int_equal(state_of(d), IB_SM_MASTER);
    assert_true(store_get(d->env.store, SPARE_KIND, STORE_BYTES((uint32_t){1}), NULL, 0));

    assert_null(hand_over(d, NULL));
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(listed_by(a, "a").peer.info.priority, 9);
    assert_null(hand_over(a, "d"));
    rig_run(rig, 30 * CS_SECOND);
    rig_stop(a);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(state_of(b), IB_SM_MASTER);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_frozen_standby_is_not_handed_the_subnet(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "9");
    struct manager *frozen = start_with(rig, "b", "5");
    struct manager *sound = start_with(rig, "d", "1");

    (void)state;
    for (size_t i = 0; i < RIG_MACHINES; i++)
        frozen->machines[i].run = never;
    rig_run(rig, 4 * CS_SECOND);
    assert_non_null(hand_over(master, "b"));
    assert_int_equal(rig_times_logged(master, "handing over"), 0);
    rig_stop(master);
    assert_int_equal(rig_times_logged(sound, "handed over"), 1);
    rig_destroy(rig);
}

static bool lose_mirror_of_b(void *rig, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)length;
    return from != rig_port(rig, "b", 1) || ib_get(mad, IB_MAD_CLASS) != IB_CLASS_SYNC;
}

static void a_master_that_stops_prefers_a_standby_with_a_copy(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "9");
    struct manager *warm = start_with(rig, "d", "1");

    (void)state;
    sim_tap(rig->sim, lose_mirror_of_b, rig);
    rig_set(rig, "Priority", "5");
    rig_start(rig, "b");
    rig_run(rig, 500 * CS_MS);
    assert_true(listed_by(master, "b").copy < SM_COPY_CURRENT);
    rig_stop(master);
    assert_int_equal(rig_times_logged(warm, "handed over"), 1);
    rig_destroy(rig);
}

static void a_master_that_returns_takes_over_unless_priority_is_elevated(void **state)
{
    (void)state;
    for (int elevated = 0; elevated < 2; elevated++) {
        struct rig *rig = rig_create(two_switches(), 1);

        rig_set(rig, "Failover/ElevatedPriority", elevated ? "14" : "0");

        struct manager *first = start_with(rig, "a", "9");
        struct manager *second = start_with(rig, "d", "1");
        rig_stop(first);
        assert_int_equal(state_of(second), IB_SM_MASTER);
        rig_set(rig, "Priority", "9");
        first = rig_start(rig, "a");
        for (unsigned step = 0; step < 3000; step++) {
            rig_run(rig, 10 * CS_MS);
            if (state_of(first) != IB_SM_MASTER && state_of(second) != IB_SM_MASTER)
                rig_run(rig, CS_MS);
            assert_int_not_equal(state_of(first) == IB_SM_MASTER, state_of(second) == IB_SM_MASTER);
        }
        assert_int_equal(state_of(elevated ? second : first), IB_SM_MASTER);
        rig_destroy(rig);
    }
}

static void both_name_the_sections_that_differ_and_policy_decides(void **state)
{
    static const char *const policies[] = {"take-over", "stand-by"};

    (void)state;
    for (size_t refuses = 0; refuses < 2; refuses++) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *master = start_with(rig, "a", "5");

        rig_set(rig, "Failover/OnMismatch", policies[refuses]);
        rig_set(rig, "SweepInterval", "7s");

        struct manager *standby = start_with(rig, "d", "1");
        assert_int_equal(listed_by(master, "d").differing, 0);
        rig_set(rig, "Links/HoqLife", "2s");
        rig_set(rig, "SA/MaxGroups", "99");
        rig_reload(standby, NULL);
        rig_run(rig, 3 * CS_SECOND);
        assert_int_equal(rig_times_logged(master, "this one's in Links, SA\n"), 1);
        assert_int_equal(rig_times_logged(standby, "this one's in Links, SA\n"), 1);
        assert_int_equal(listed_by(standby, "a").differing, listed_by(master, "d").differing);
        rig_stop(master);
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(state_of(standby) == IB_SM_MASTER, !refuses);
        rig_set(rig, "Failover/OnMismatch", "take-over");
        rig_reload(standby, NULL);
        rig_run(rig, 15 * CS_SECOND);
        assert_int_equal(state_of(standby), IB_SM_MASTER);
        rig_destroy(rig);
    }
}

static void a_better_sm_that_abstains_waits_until_the_settings_agree(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "1");

    (void)state;
    rig_set(rig, "Failover/OnMismatch", "stand-by");
    rig_set(rig, "SA/MaxGroups", "99");

    struct manager *better = start_with(rig, "d", "9");
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_times_logged(master, "handing over"), 0);
    rig_set(rig, "Priority", "1");
    rig_reload(master, NULL);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(state_of(better), IB_SM_MASTER);
    rig_destroy(rig);
}

static void strangers_get_neither_the_subnet_nor_its_state(void **state)
{
    (void)state;
    for (int by_list = 0; by_list < 2; by_list++) {
        struct rig *rig = rig_create(two_switches(), 1);
        char *list =
            cs_format("<Security><AllowedManagers>" FABRIC_GUID "</AllowedManagers></Security>",
                      guid_of(rig, "a"));

        rig_configure(rig, by_list ? list : "");
        rig->config.secrets.sm_key = by_list ? CONFIG_PUBLIC_KEY : 77;

        struct manager *master = start_with(rig, "a", "1");
        rig_configure(rig, "");

        struct manager *stranger = start_with(rig, "d", "15");
        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(state_of(master), IB_SM_MASTER);
        assert_int_equal(rig_times_logged(master, "is ignored"), 1);
        assert_int_equal(store_count(stranger->env.store, STORE_LEASE), 0);
        assert_contains(hand_over(master, "d"), "cannot take over");

        /* Nor when it has made itself master of a part. */
        sim_unlink(rig->sim, rig_port(rig, "left", 7));
        sim_unlink(rig->sim, rig_port(rig, "left", 8));
        rig_run(rig, 10 * CS_SECOND);
        assert_int_equal(state_of(stranger), IB_SM_MASTER);
        sim_relink(rig->sim, rig_port(rig, "left", 7));
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(state_of(master), IB_SM_MASTER);
        assert_int_equal(rig_field(rig, "c", 1, IB_PORT_SM_LID), lid_of(rig, "a"));
        free(list);
        rig_destroy(rig);
    }
}

static void a_standby_stays_warm_when_only_the_master_changes_the_m_key(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig->config.secrets.sm_key = 77;
    rig->config.secrets.m_key = 5;
    rig->config.m_key = CONFIG_M_KEY_SHARED;

    struct manager *master = start_with(rig, "a", "5");
    struct manager *standby = start_with(rig, "d", "1");
    rig->config.secrets.m_key = 6;
    rig_set(rig, "Priority", "5");
    rig_reload(master, NULL);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_field(rig, "d", 1, IB_PORT_M_KEY), 6);
    assert_int_equal(listed_by(master, "d").copy, SM_COPY_CURRENT);
    rig_stop(master);
    assert_in_range(time_to_serve(standby), 0, 5 * CS_SECOND);
    assert_int_equal(rig_field(rig, "b", 1, IB_PORT_SM_LID), lid_of(rig, "d"));
    rig_destroy(rig);
}

struct recording {
    uint8_t mads[RECORDED][IB_MAD_SIZE];
    size_t count;
};

static bool record_requests(void *self, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct recording *recording = self;

    (void)from;
    if (ib_get(mad, IB_MAD_CLASS) == IB_CLASS_SYNC &&
        ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET && recording->count < RECORDED)
        memcpy(recording->mads[recording->count++], mad, CS_MIN(length, IB_MAD_SIZE));
    return true;
}

static void deliver(struct manager *manager, const uint8_t *mad)
{
    struct ib_mad *copy = ib_mad_take(mai_buffers(manager->env.mai), mad, IB_MAD_SIZE);

    copy->from = (struct ib_address){.lid = lid_of(manager->rig, "b"), .qp = SA_QP};
    mai_deliver(manager->env.mai, copy);
    rig_run(manager->rig, CS_MS);
}

static void messages_cannot_be_read_changed_or_played_again(void **state)
{
    static const char secret[] = "a secret value";
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "5");
    struct recording recording = {0};
    uint32_t key = 1;

    (void)state;
    store_put(master->env.store, SPARE_KIND, STORE_BYTES(key), STORE_BYTES(secret));
    sim_tap(rig->sim, record_requests, &recording);

    struct manager *standby = start_with(rig, "d", "1");
    sim_tap(rig->sim, NULL, NULL);
    assert_in_range(recording.count, 4, RECORDED);
    assert_null(memmem(recording.mads, sizeof(recording.mads), secret, strlen(secret)));
    assert_same_state(master, standby);
    store_remove(master->env.store, SPARE_KIND, STORE_BYTES(key));
    rig_run(rig, CS_SECOND);
    for (size_t i = 0; i < recording.count; i++)
        deliver(standby, recording.mads[i]);
    assert_int_equal(counted(standby->env.counters, "copy.refused"), 0);
    assert_int_equal(listed_by(standby, "d").copy, SM_COPY_CURRENT);
    assert_same_state(master, standby);

    for (size_t at = IB_MAD_HEADER_SIZE; at < SEALED_END; at++) {
        recording.mads[0][at] ^= 1;
        deliver(standby, recording.mads[0]);
        recording.mads[0][at] ^= 1;
    }
    assert_int_equal(counted(standby->env.counters, "copy.refused"),
                     SEALED_END - IB_MAD_HEADER_SIZE);
    rig_destroy(rig);
}

static void only_the_sm_that_was_asked_can_refuse_a_copy(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "5");
    struct manager *standby = start_with(rig, "d", "1");
    struct recording recording = {0};

    (void)state;
    standby->machines[0].run = never;
    sim_tap(rig->sim, record_requests, &recording);
    put_record(master, 1);
    rig_run(rig, CS_MS);
    assert_int_equal(recording.count, 1);
    sm_sync_write_refusal(recording.mads[0], UMAD_STATUS_BAD_VERSION);
    deliver(master, recording.mads[0]);
    assert_int_equal(counted(master->env.counters, "copy.refused"), 1);
    assert_int_equal(listed_by(master, "d").copy, SM_COPY_CURRENT);
    rig_destroy(rig);
}

struct spoiler {
    struct store *store;
    enum store_kind kind;
    struct cs_random random;
};

static void add_spoiled_copies(void *self, struct store_bytes key, struct store_bytes value)
{
    struct spoiler *spoiler = self;
    uint8_t bytes[STORE_LONGEST_KEY + STORE_LONGEST_VALUE];

    for (unsigned copy = 0; copy < 20; copy++) {
        size_t size = copy % 4 ? value.size : cs_random_below(&spoiler->random, value.size);

        memcpy(bytes, key.data, key.size);
        memcpy(bytes + key.size, value.data, value.size);
        bytes[cs_random_below(&spoiler->random, key.size + size)] =
            (uint8_t)cs_random_next(&spoiler->random);
        store_put(spoiler->store, spoiler->kind, (struct store_bytes){bytes, key.size},
                  (struct store_bytes){bytes + key.size, size});
    }
}

static void junk_in_the_store_does_no_harm(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct rig *rig = bring_up("");
        struct sa_client b = sa_client_on(rig, "b");
        struct spoiler spoiler = {rig->managers[0]->env.store, .random = {seed}};

        register_all(&b);
        rig_kill(rig->managers[0]);
        for (spoiler.kind = STORE_LEASE; spoiler.kind <= STORE_ALIAS; spoiler.kind++)
            store_each(spoiler.store, spoiler.kind, add_spoiled_copies, &spoiler);

        struct manager *master = rig_start(rig, "a");
        rig_await_calm(master);
        assert_int_equal(sim_counts(rig->sim)->lid_changes, 0);
        assert_int_equal(join(&b, IPV4, BROADCAST, FULL), 0);
        rig_destroy(rig);
    }
}

static void without_the_mirror_a_standby_shadows_the_sa(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *master = start_with(rig, "a", "5");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    rig->config.secrets.peer_secret.bytes[0] = 1;

    struct manager *standby = start_with(rig, "d", "1");
    assert_int_equal(listed_by(master, "d").copy, SM_COPY_OTHER_KEY);
    for (unsigned group = 1; group <= 100; group++)
        assert_int_equal(join(&b, IPV4, group, FULL), 0);
    assert_int_equal(offer(&b, "db", 7, 0, SA_LEASE_FOREVER), 0);
    assert_int_equal(subscribe(&b, UMAD_SM_MGID_CREATED_TRAP, true), 0);
    rig_run(rig, 6 * CS_SECOND);
    assert_int_equal(leave(&b, IPV4, 1, FULL), 0);
    rig_run(rig, 6 * CS_SECOND);
    assert_int_equal(listed_by(standby, "d").copy, SM_COPY_OTHER_KEY);
    assert_int_equal(store_count(standby->env.store, STORE_LEASE), 0);
    rig_kill(master);
    rig_run(rig, CS_SECOND);
    assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 100);
    name_group(&c, IPV4, 100, FULL);
    assert_int_equal(count_records_or_fail(&c, MEMBER, SA_MEMBER_BY(MGID)), 1);
    assert_int_equal(ib_get(c.records, SA_MEMBER_MLID), SA_FIRST_MLID + 100);
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_int_equal(count_records_or_fail(&c, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 1);
    rig_destroy(rig);
}

static void a_shadow_counts_however_soon_after_it_the_master_dies(void **state)
{
    (void)state;
    for (cs_time delay = 0; delay < 400 * CS_MS; delay += 50 * CS_MS) {
        struct rig *rig = rig_create(two_switches(), 1);
        struct manager *master = start_with(rig, "a", "5");
        struct sa_client b = sa_client_on(rig, "b");
        struct sa_client c = sa_client_on(rig, "c");

        assert_int_equal(offer(&b, "db", 7, 0, SA_LEASE_FOREVER), 0);
        rig->config.secrets.peer_secret.bytes[0] = 1;
        rig_set(rig, "Priority", "1");
        sim_options(rig->sim)->delay = CS_MS;

        struct manager *standby = rig_start(rig, "d");
        for (unsigned i = 0; !store_count(standby->env.store, STORE_SERVICE); i++) {
            assert_true(i < 10000);
            rig_run(rig, CS_MS);
        }
        rig_run(rig, delay);
        rig_kill(master);
        rig_await_calm(standby);
        assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
        rig_destroy(rig);
    }
}

static void hosts_are_asked_to_reregister_in_batches(void **state)
{
    struct rig *rig = rig_create(generate("ft2:24", 1, 0), 1);
    struct manager *master = rig_bring_up(rig, "node00000");
    uint64_t before = sim_counts(rig->sim)->reregistrations;

    (void)state;
    rig_kill(master);
    time_to_serve(rig_start(rig, "node00000"));

    uint64_t at_first = sim_counts(rig->sim)->reregistrations - before;
    rig_run(rig, CS_SECOND);
    assert_in_range(at_first, 1, 256);
    assert_in_range(sim_counts(rig->sim)->reregistrations - before, 288, 288 + 36);
    rig_destroy(rig);
}

static void two_hundred_standbys_leave_one_master_in_peace(void **state)
{
    struct rig *rig = rig_create(generate("ft2:22", 1, 0), 1);
    struct manager *master = start_with(rig, "node00000", "1");
    uint64_t term = rig_report(master)->role.term;
    char name[16];

    (void)state;
    rig_set(rig, "Priority", "0");
    for (unsigned host = 1; host <= STANDBYS; host++) {
        snprintf(name, sizeof(name), "node%05u", host);
        rig_start(rig, name);
        rig_run(rig, 20 * CS_MS);
    }
    rig_run(rig, 3 * CS_SECOND);

    uint64_t sweeps = rig_report(master)->last_sweep.number;
    for (unsigned host = 1; host <= REBOOTS; host++) {
        snprintf(name, sizeof(name), "node%05u", host);
        rig_kill(rig->managers[host]);
        sim_reboot(rig->sim, rig_node(rig, name));
        rig_run(rig, CS_SECOND);
        rig_start(rig, name);
    }
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(rig_report(master)->role.term, term);
    assert_in_range(master->report.last_sweep.number - sweeps, 1, 4 * REBOOTS);

    struct sm_list sms = sm_election_list(sm_election_in(master->sm));
    unsigned warm = 0;
    assert_int_equal(sms.count, STANDBYS + 1);
    for (size_t i = 1; i < sms.count; i++) {
        assert_int_equal(sms.items[i].peer.info.state, IB_SM_STANDBY);
        warm += sms.items[i].copy == SM_COPY_CURRENT;
    }
    assert_int_equal(warm, 2);
    free(sms.items);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registrations_outlive_every_change_of_master),
        cmocka_unit_test(a_host_that_restarted_meanwhile_loses_its_registrations_but_not_its_lid),
        cmocka_unit_test(stored_groups_follow_a_config_that_changed_meanwhile),
        cmocka_unit_test(a_standby_serves_soon_on_either_family),
        cmocka_unit_test(the_master_says_once_that_a_standby_is_gone),
        cmocka_unit_test(an_fm_in_the_place_of_another_make_is_asked_at_once_and_waited_for),
        cmocka_unit_test(a_master_that_has_stopped_is_taken_for_no_standby_and_no_other_make),
        cmocka_unit_test(an_hour_of_loss_changes_no_role_and_no_copy),
        cmocka_unit_test(a_busy_master_keeps_the_subnet_and_a_frozen_one_loses_it),
        cmocka_unit_test(the_state_of_the_larger_part_outlasts_a_split),
        cmocka_unit_test(sweeps_that_stop_at_a_rival_master_lose_no_registration),
        cmocka_unit_test(what_a_standby_read_before_the_master_died_is_read_again),
        cmocka_unit_test(a_master_that_wakes_is_not_one_of_two_for_long),
        cmocka_unit_test(only_the_best_two_are_warm_and_old_records_go),
        cmocka_unit_test(a_handover_on_request_lasts_while_the_old_master_stands_by),
        cmocka_unit_test(a_frozen_standby_is_not_handed_the_subnet),
        cmocka_unit_test(a_master_that_stops_prefers_a_standby_with_a_copy),
        cmocka_unit_test(only_the_sm_that_was_asked_can_refuse_a_copy),
        cmocka_unit_test(a_master_that_returns_takes_over_unless_priority_is_elevated),
        cmocka_unit_test(both_name_the_sections_that_differ_and_policy_decides),
        cmocka_unit_test(a_better_sm_that_abstains_waits_until_the_settings_agree),
        cmocka_unit_test(strangers_get_neither_the_subnet_nor_its_state),
        cmocka_unit_test(a_standby_stays_warm_when_only_the_master_changes_the_m_key),
        cmocka_unit_test(messages_cannot_be_read_changed_or_played_again),
        cmocka_unit_test(junk_in_the_store_does_no_harm),
        cmocka_unit_test(without_the_mirror_a_standby_shadows_the_sa),
        cmocka_unit_test(a_shadow_counts_however_soon_after_it_the_master_dies),
        cmocka_unit_test(hosts_are_asked_to_reregister_in_batches),
        cmocka_unit_test(two_hundred_standbys_leave_one_master_in_peace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
