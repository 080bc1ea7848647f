/* The port-counter poller beside a whole SM, in virtual time. */
#include "health/poller.h"
#include "opa/family.h"
#include "tests/support/rig.h"

#define INTERVAL (2 * CS_SECOND)
#define STEP (2 * CS_MS)

enum {
    LIVE_PORTS = 12, /* of two_switches() */
    EDR_BYTES_PER_MS = 12500000,
};

struct bench {
    struct rig *rig;
    struct manager *manager;
    struct health_poller *poller;
    cs_time due;
    unsigned gets, sets;
};

static bool count_queries(void *self, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct bench *bench = self;
    uint64_t method = ib_get(mad, IB_MAD_METHOD);

    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_PERF_MGMT) {
        bench->gets += method == UMAD_METHOD_GET;
        bench->sets += method == UMAD_METHOD_SET;
    }
    return true;
}

static void attach(struct bench *bench, struct manager *manager)
{
    bench->manager = manager;
    bench->poller = health_poller_create(&manager->env, manager->sm, &bench->rig->config);
    sim_tap(bench->rig->sim, count_queries, bench);
}

static void set_up(struct bench *bench, const struct ib_family *family, struct fabric *fabric)
{
    *bench = (struct bench){.rig = rig_create_in(family, fabric, 1)};
    rig_set(bench->rig, "Health/Interval", "2s");
}

static void start(struct bench *bench, const struct ib_family *family)
{
    set_up(bench, family, two_switches());
    attach(bench, rig_bring_up(bench->rig, "a"));
}

static void stop(struct bench *bench)
{
    health_poller_destroy(bench->poller);
    rig_destroy(bench->rig);
}

static void run_for(struct bench *bench, cs_time duration)
{
    struct cs_machine machine = health_poller_machine(bench->poller);
    cs_time end = sim_now(bench->rig->sim) + duration;

    for (cs_time now; (now = sim_now(bench->rig->sim)) < end; rig_run(bench->rig, STEP)) {
        if (cs_wakeup_wait(machine.wakeup, 0) || bench->due <= now)
            bench->due = machine.run(machine.self, now);
    }
}

static void run_rounds(struct bench *bench, unsigned count)
{
    uint64_t wanted = health_poller_progress(bench->poller).rounds + count;
    cs_time limit = sim_now(bench->rig->sim) + CS_SECOND * 60 * count;

    while (health_poller_progress(bench->poller).rounds < wanted) {
        assert_true(sim_now(bench->rig->sim) < limit);
        run_for(bench, STEP);
    }
}

static struct health_counts counts_of(struct bench *bench, const char *node, unsigned number)
{
    const struct fabric *fabric = rig_report(bench->manager)->fabric;
    struct health_counts counts;

    assert_true(health_get_counts(health_poller_db(bench->poller), fabric,
                                  port_named(fabric, node, number), &counts));
    return counts;
}

static bool has_errors(struct bench *bench, const char *node, unsigned number)
{
    struct health_counts counts = counts_of(bench, node, number);

    return health_has_errors(&counts);
}

static void plant(struct bench *bench, const char *counter, uint32_t amount)
{
    assert_true(sim_add_errors(bench->rig->sim, rig_port(bench->rig, "right", 7), counter, amount));
}

static const struct {
    const struct ib_family *family;
    enum sim_pma pma;
} agents[] = {{&ib_infiniband, SIM_PMA_WIDE},
              {&ib_infiniband, SIM_PMA_WIDE_DATA},
              {&ib_infiniband, SIM_PMA_NARROW},
              {&opa_omni_path, SIM_PMA_WIDE}};

static void start_with_agent(struct bench *bench, size_t index)
{
    start(bench, agents[index].family);
    sim_limit_pma(bench->rig->sim, rig_node(bench->rig, "right"), agents[index].pma);
}

static void every_kind_of_agent_gives_each_counter_its_own_count(void **state)
{
    static const char *const names[FABRIC_COUNTERS] = {
        [FABRIC_SENT_PACKETS] = "PortXmitPkts",
        [FABRIC_RECEIVED_PACKETS] = "PortRcvPkts",
        [FABRIC_SEND_WAITS] = "PortXmitWait",
        [FABRIC_DISCARDS] = "PortXmitDiscards",
        [FABRIC_LINK_DOWNS] = "LinkDownedCounter",
        [FABRIC_PKEY_ERRORS] = "PortRcvConstraintErrors",
        [FABRIC_SYMBOL_ERRORS] = "SymbolErrorCounter",
        [FABRIC_RECEIVE_ERRORS] = "PortRcvErrors",
        [FABRIC_LINK_RECOVERIES] = "LinkErrorRecoveryCounter",
        [FABRIC_INTEGRITY_ERRORS] = "LocalLinkIntegrityErrors",
        [FABRIC_BUFFER_OVERRUNS] = "ExcessiveBufferOverrunErrors",
    };
    struct bench bench;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(agents); i++) {
        bool is_opa = agents[i].family == &opa_omni_path;

        start_with_agent(&bench, i);
        for (unsigned counter = FABRIC_SENT_PACKETS; counter < FABRIC_COUNTERS; counter++)
            plant(&bench, names[counter], counter);
        run_rounds(&bench, 2);
        assert_int_equal(health_poller_progress(bench.poller).ports_read, LIVE_PORTS);

        struct health_counts counts = counts_of(&bench, "right", 7);
        for (unsigned counter = FABRIC_SENT_PACKETS; counter < FABRIC_COUNTERS; counter++) {
            bool lacks =
                is_opa && (counter == FABRIC_SYMBOL_ERRORS || counter == FABRIC_INTEGRITY_ERRORS);

            assert_int_equal(counts.offered >> counter & 1, !lacks);
            assert_int_equal(counts.totals[counter], lacks ? 0 : counter);
        }
        /* Nobody knows how old they are. */
        assert_false(health_has_errors(&counts));
        stop(&bench);
    }
}

static void totals_grow_through_full_counters_and_outside_resets(void **state)
{
    struct bench bench;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(agents); i++) {
        start_with_agent(&bench, i);
        run_rounds(&bench, 1);
        for (unsigned round = 0; round < 4; round++) {
            plant(&bench, "PortRcvErrors", 60000);
            run_rounds(&bench, 1);
        }
        assert_int_equal(bench.sets, agents[i].pma == SIM_PMA_WIDE ? 0 : 4);
        plant(&bench, "PortRcvErrors", 500);
        run_rounds(&bench, 1);
        assert_int_equal(counted(bench.manager->env.counters, "pma.outside_resets"), 0);
        sim_reset_counters(bench.rig->sim, rig_port(bench.rig, "right", 7));
        plant(&bench, "PortRcvErrors", 7);
        run_rounds(&bench, 1);
        assert_int_equal(counts_of(&bench, "right", 7).totals[FABRIC_RECEIVE_ERRORS], 240507);
        assert_int_equal(counted(bench.manager->env.counters, "pma.outside_resets"), 1);
        assert_int_equal(rig_times_logged(bench.manager, "link has errors"), 1);
        stop(&bench);
    }
}

static void load_is_measured_or_marked_as_a_lower_bound(void **state)
{
    struct bench bench;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(agents); i++) {
        start_with_agent(&bench, i);
        sim_load(bench.rig->sim, rig_port(bench.rig, "right", 7), 80, 0);
        sim_load(bench.rig->sim, rig_port(bench.rig, "right", 8), 10, 50);
        run_rounds(&bench, 3);

        struct health_counts busy = counts_of(&bench, "right", 7);
        struct health_counts stalled = counts_of(&bench, "right", 8);
        double load = counts_of(&bench, "left", 7).received_bytes_per_second / EDR_BYTES_PER_MS;
        assert_in_range(load, 795, 805);
        assert_int_equal(busy.saturated, agents[i].pma == SIM_PMA_NARROW);
        assert_in_range(busy.sent_bytes_per_second / EDR_BYTES_PER_MS, busy.saturated ? 600 : 795,
                        805);
        assert_false(health_is_congested(&busy));
        assert_true(health_is_congested(&stalled));
        stop(&bench);
    }
}

static void errors_count_only_while_the_link_stays_up(void **state)
{
    struct bench bench;

    (void)state;
    start(&bench, &ib_infiniband);
    run_rounds(&bench, 1);
    plant(&bench, "SymbolErrorCounter", 5000);
    run_rounds(&bench, 1);
    assert_true(has_errors(&bench, "right", 7));

    plant(&bench, "SymbolErrorCounter", 5000);
    sim_flap(bench.rig->sim, rig_port(bench.rig, "right", 7), 1, 0);
    run_rounds(&bench, 2);
    assert_false(has_errors(&bench, "right", 7));
    stop(&bench);
}

static void a_link_that_keeps_dropping_is_not_forgiven(void **state)
{
    struct fabric_reading reading = {.offered = FABRIC_COUNTER_BIT(FABRIC_SYMBOL_ERRORS) |
                                                FABRIC_COUNTER_BIT(FABRIC_LINK_DOWNS)};
    struct fabric_reading training = reading;
    struct fabric_port port = {.epoch = 1};
    struct health_tally erring = {0};
    struct health_tally restarting = {0};

    (void)state;
    for (unsigned minute = 0; minute < 300; minute++) {
        cs_time now = CS_SECOND * 60 * minute;
        bool is_bad = minute < 200;
        bool drops = is_bad && minute % 4 == 3;

        port.epoch += drops;
        assert_true(minute < 30 || health_is_current(&erring.counts, &port, now));
        reading.values[FABRIC_LINK_DOWNS] += drops;
        reading.values[FABRIC_SYMBOL_ERRORS] += is_bad ? 20 : 0;
        health_tally_take(&erring, &reading, &port, now);
        if (minute >= 30 && (is_bad || minute >= 260)) {
            assert_int_equal(health_has_errors(&erring.counts), is_bad);
            assert_int_equal(health_keeps_dropping(&erring.counts, now), is_bad);
        }

        training.values[FABRIC_LINK_DOWNS] += drops;
        training.values[FABRIC_SYMBOL_ERRORS] += drops ? 5000 : 0;
        health_tally_take(&restarting, &training, &port, now);
        assert_false(health_has_errors(&restarting.counts));
    }
}

static void recent_errors_fade_within_an_hour(void **state)
{
    struct fabric_reading reading = {.offered = FABRIC_COUNTER_BIT(FABRIC_SYMBOL_ERRORS)};
    struct fabric_port port = {.epoch = 1};
    struct health_tally trickle = {0};
    struct health_tally burst = {0};

    (void)state;
    for (unsigned minute = 0; minute < 600; minute++) {
        cs_time now = CS_SECOND * 60 * minute;

        reading.values[FABRIC_SYMBOL_ERRORS] = minute;
        health_tally_take(&trickle, &reading, &port, now);
        assert_false(health_has_errors(&trickle.counts));

        reading.values[FABRIC_SYMBOL_ERRORS] = minute < 100 ? 0 : 200;
        health_tally_take(&burst, &reading, &port, now);
        if (minute < 130 || minute >= 160)
            assert_int_equal(health_has_errors(&burst.counts), minute >= 100 && minute < 130);
    }
}

static void the_rate_is_kept_even_with_loss(void **state)
{
    struct bench bench;

    (void)state;
    set_up(&bench, &ib_infiniband, generate("ft2:8", 1, 0));
    rig_set(bench.rig, "Health/Rate", "30");
    attach(&bench, rig_bring_up(bench.rig, "node00000"));
    sim_options(bench.rig->sim)->request_loss = 10;
    run_for(&bench, 2 * INTERVAL);
    for (unsigned second = 0; second < 10; second++) {
        bench.gets = 0;
        run_for(&bench, CS_SECOND);
        assert_in_range(bench.gets, 1, 31);
    }
    stop(&bench);
}

static void nothing_is_sent_while_a_sweep_is_under_way(void **state)
{
    struct bench bench;

    (void)state;
    set_up(&bench, &ib_infiniband, generate("ft2:8", 1, 0));
    rig_set(bench.rig, "Health/Rate", "50");
    attach(&bench, rig_bring_up(bench.rig, "node00000"));
    run_for(&bench, INTERVAL + CS_SECOND);
    sim_slow(bench.rig->sim, rig_node(bench.rig, "spine001"), 100 * CS_MS);
    sm_request_sweep(bench.manager->sm);
    run_for(&bench, 30 * CS_MS);

    unsigned before = bench.gets;
    cs_time began = sim_now(bench.rig->sim);
    while (rig_report(bench.manager)->stage) {
        assert_int_equal(bench.gets, before);
        run_for(&bench, STEP);
    }
    assert_true(sim_now(bench.rig->sim) > began + 200 * CS_MS);
    run_for(&bench, CS_SECOND);
    assert_true(before > 0 && bench.gets > before);
    stop(&bench);
}

static bool is_silent(struct bench *bench, const char *node, unsigned number)
{
    const struct fabric *fabric = rig_report(bench->manager)->fabric;

    return health_has_fallen_silent(health_poller_db(bench->poller), fabric,
                                    port_named(fabric, node, number));
}

static void a_node_with_no_agent_is_rarely_asked_and_never_reported(void **state)
{
    struct bench bench;

    (void)state;
    start(&bench, &ib_infiniband);
    sim_limit_pma(bench.rig->sim, rig_node(bench.rig, "c"), SIM_PMA_NONE);

    size_t logged = strlen(bench.manager->logged);
    run_rounds(&bench, 20);
    assert_in_range(counted(bench.manager->env.counters, "pma.unanswered"), 3, 3 * 4);
    assert_int_equal(health_poller_progress(bench.poller).ports_read, LIVE_PORTS - 1);
    assert_false(is_silent(&bench, "c", 1));
    assert_string_equal(bench.manager->logged + logged, "");
    stop(&bench);
}

static void a_node_that_stops_answering_is_reported_once(void **state)
{
    struct bench bench;

    (void)state;
    start(&bench, &opa_omni_path);
    run_rounds(&bench, 1);
    sim_mute(bench.rig->sim, rig_node(bench.rig, "c"), true);
    run_rounds(&bench, 1);
    assert_false(is_silent(&bench, "c", 1));
    run_rounds(&bench, 3);
    assert_true(is_silent(&bench, "c", 1));
    sim_mute(bench.rig->sim, rig_node(bench.rig, "c"), false);
    run_rounds(&bench, 1);
    assert_false(is_silent(&bench, "c", 1));
    assert_int_equal(rig_times_logged(bench.manager, "no longer answers"), 1);
    assert_int_equal(rig_times_logged(bench.manager, "answers again"), 1);
    stop(&bench);
}

static void a_standby_asks_nothing_and_an_observer_clears_nothing(void **state)
{
    struct bench bench;

    (void)state;
    for (unsigned observes = 0; observes < 2; observes++) {
        set_up(&bench, &ib_infiniband, two_switches());
        rig_set(bench.rig, "Priority", "9");
        rig_bring_up(bench.rig, "a");
        rig_set(bench.rig, "Priority", "1");
        bench.rig->observe = observes;
        attach(&bench, rig_start(bench.rig, "d"));
        sim_limit_pma(bench.rig->sim, rig_node(bench.rig, "right"), SIM_PMA_NARROW);
        plant(&bench, "PortRcvErrors", 70000);
        run_for(&bench, 4 * INTERVAL);
        assert_int_equal(bench.gets > 0, observes);
        assert_int_equal(bench.sets, 0);
        assert_true(!observes || counts_of(&bench, "right", 7).saturated);
        stop(&bench);
    }
}

static void a_reload_stops_and_starts_the_polling(void **state)
{
    struct bench bench;

    (void)state;
    start(&bench, &ib_infiniband);
    rig_set(bench.rig, "Health/Interval", "0s");
    health_poller_reconfigure(bench.poller, &bench.rig->config);
    run_for(&bench, 15 * CS_SECOND);
    assert_int_equal(bench.gets, 0);
    rig_set(bench.rig, "Health/Interval", "1s");
    health_poller_reconfigure(bench.poller, &bench.rig->config);
    run_rounds(&bench, 1);
    stop(&bench);
}

static void replies_that_are_short_or_about_another_port_are_not_believed(void **state)
{
    struct ib_pma_query query = {IB_PMA_READ_WIDE, .port = 3, .abilities = IB_PMA_WIDE};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(agents); i++) {
        const struct ib_pma *pma = agents[i].family->pma;
        struct ib_pma_query other = {IB_PMA_READ_WIDE, .port = 4, .abilities = IB_PMA_WIDE};
        struct fabric_reading reading = {0};
        struct ib_mad reply = {.length = 200};

        pma->frame(reply.data, &query, 1);
        assert_false(pma->read_counters(&reply, &query, &reading));
        reply.length = IB_MAD_SIZE;
        assert_false(pma->read_counters(&reply, &other, &reading));
        assert_int_equal(reading.offered, 0);
        assert_true(pma->read_counters(&reply, &query, &reading));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_agent_gives_each_counter_its_own_count),
        cmocka_unit_test(totals_grow_through_full_counters_and_outside_resets),
        cmocka_unit_test(load_is_measured_or_marked_as_a_lower_bound),
        cmocka_unit_test(errors_count_only_while_the_link_stays_up),
        cmocka_unit_test(a_link_that_keeps_dropping_is_not_forgiven),
        cmocka_unit_test(recent_errors_fade_within_an_hour),
        cmocka_unit_test(the_rate_is_kept_even_with_loss),
        cmocka_unit_test(nothing_is_sent_while_a_sweep_is_under_way),
        cmocka_unit_test(a_node_with_no_agent_is_rarely_asked_and_never_reported),
        cmocka_unit_test(a_node_that_stops_answering_is_reported_once),
        cmocka_unit_test(a_standby_asks_nothing_and_an_observer_clears_nothing),
        cmocka_unit_test(a_reload_stops_and_starts_the_polling),
        cmocka_unit_test(replies_that_are_short_or_about_another_port_are_not_believed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
