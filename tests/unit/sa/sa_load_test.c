/* The SA under a storm of joins, under a noisy host, and under requests that make no sense. */
#include "sa/fair_queue.h"
#include "tests/support/sa_client.h"

static void assert_all_get_one_copy(struct rig *rig, uint32_t hosts)
{
    struct sim_verdict verdict;

    sim_judge(rig->sim, 0, &verdict);
    if (!verdict.sound || !verdict.clean)
        fail_msg("%s", verdict.summary);
    assert_int_equal(verdict.memberships, 5 * hosts);
    assert_true(verdict.groups > hosts * 9 / 10);
}

static void thousands_of_hosts_boot_at_once(void **state)
{
    enum {
        HOSTS = 3456
    };
    struct rig *rig = rig_create(generate("ft3:24", 1, 0), 1);
    struct cs_random random = {1};

    (void)state;
    sim_options(rig->sim)->hosts_ipv6 = true;
    sim_start_hosts(rig->sim);

    struct manager *manager = rig_start(rig, "node00000");
    rig_await_calm(manager);
    assert_int_equal(sim_counts(rig->sim)->hosts_joined, HOSTS);
    assert_int_equal(sa_counted(rig, "dropped_overload"), 0);
    assert_all_get_one_copy(rig, HOSTS);

    uint64_t mft_sets = rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT);
    for (unsigned cut = 0; cut < 300; cut++)
        rig_cut_any_trunk(rig, &random);
    rig_await_sweep(manager);
    rig_await_calm(manager);
    assert_true(rig_sets_of(rig, UMAD_SM_ATTR_MCAST_FT) > mft_sets);
    assert_int_equal(sim_counts(rig->sim)->reregistrations, 0);
    assert_all_get_one_copy(rig, HOSTS);
    rig_destroy(rig);
}

static enum sa_admission add(struct sa_fair_queue *queue, fabric_lid source, uint32_t tid)
{
    struct ib_mad mad = {.length = IB_MAD_SIZE};

    ib_put(mad.data, IB_MAD_TID_LOW, tid);
    return sa_fair_queue_add(queue, sa_request_create(&mad, source));
}

static void when_too_many_wait_the_noisy_lose_theirs(void **state)
{
    struct sa_fair_queue *queue = sa_fair_queue_create(100, 60);
    unsigned served[23] = {0};
    struct sa_request *request;

    (void)state;
    for (uint32_t tid = 0; tid < 1000; tid++) {
        add(queue, 21, tid);
        add(queue, 22, tid);
    }
    for (uint32_t tid = 0; tid < 3; tid++) {
        for (fabric_lid quiet = 1; quiet <= 20; quiet++) {
            assert_int_equal(add(queue, quiet, tid), SA_ONE_WAS_SHED);
            assert_int_equal(add(queue, quiet, tid), SA_ALREADY_WAITING);
            add(queue, 21, 1000 + tid * 20 + quiet);
        }
    }
    for (unsigned turn = 0; (request = sa_fair_queue_begin(queue)); turn++) {
        if (request->source <= 20)
            assert_int_equal(turn / 22, served[request->source]);
        served[request->source]++;
        sa_fair_queue_finish(queue, request);
        free(request);
    }
    for (fabric_lid quiet = 1; quiet <= 20; quiet++)
        assert_int_equal(served[quiet], 3);
    assert_int_equal(served[21] + served[22], 40);
    free(queue);
}

struct order {
    uint64_t replies;
    uint64_t before_the_quiet_one;
};

static bool note_replies(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct order *order = context;

    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM || ib_get(mad, IB_MAD_METHOD) < 0x80)
        return true;
    if (ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SA_ATTR_SLVL_REC)
        order->before_the_quiet_one = order->replies;
    order->replies++;
    return true;
}

/* The quiet host asks last, for a table; the noisy one asks for many short or long things. */
static void more_ports_than_there_is_room_for_are_served_in_turn(void **state)
{
    enum {
        ROOM = 16384,
        ROUNDS = 4
    };
    struct sa_fair_queue *queue = sa_fair_queue_create(ROOM, 8);
    struct sa_request *request;
    size_t served = 0;

    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (fabric_lid lid = 1; lid <= FABRIC_MAX_UNICAST_LID; lid++)
            assert_int_equal(add(queue, lid, round),
                             !round && lid <= ROOM ? SA_ADMITTED : SA_ONE_WAS_SHED);
    }
    while ((request = sa_fair_queue_begin(queue))) {
        assert_int_equal(request->source, ++served);
        sa_fair_queue_finish(queue, request);
        free(request);
    }
    assert_int_equal(served, ROOM);
    free(queue);
}

static void a_noisy_host_delays_only_itself(void **state)
{
    struct rig *rig = rig_create(generate("ft2:8", 1, 0), 1);

    (void)state;
    rig_bring_up(rig, "node00000");

    struct sa_client noisy = sa_client_on(rig, "node00001");
    struct sa_client quiet = sa_client_on(rig, "node00002");
    for (unsigned long_ones = 0; long_ones <= 1; long_ones++) {
        struct order order = {0};
        uint64_t shed = sa_counted(rig, "dropped_overload");

        sim_tap(rig->sim, note_replies, &order);
        for (unsigned i = 0; i < 3000; i++)
            sa_client_send(&noisy, long_ones ? GET_TABLE : GET,
                           long_ones ? UMAD_SA_ATTR_PATH_REC : UMAD_ATTR_CLASS_PORT_INFO, 0);
        assert_int_equal(count_records_or_fail(&quiet, UMAD_SA_ATTR_SLVL_REC, 0), 32 + 12 * 9 * 9);
        rig_run(rig, CS_SECOND);
        assert_true(order.before_the_quiet_one < order.replies / 2);
        assert_int_equal(sa_counted(rig, "dropped_overload") - shed, 3001 - order.replies);
        assert_true(order.replies < 2000);
    }
    sim_tap(rig->sim, NULL, NULL);
    rig_destroy(rig);
}

static void add_outcome(void *sum, const char *name, uint64_t value)
{
    if (strncmp(name, "sa.", strlen("sa.")) == 0)
        *(uint64_t *)sum += value;
}

static void deliver(struct rig *rig, const uint8_t *bytes, size_t length, uint16_t lid)
{
    struct mai *mai = rig->managers[0]->env.mai;
    struct ib_mad *mad = ib_mad_take(mai_buffers(mai), bytes, length);

    mad->from = (struct ib_address){.lid = lid, .qp = SA_QP};
    mai_deliver(mai, mad);
}

/* Real GIDs and LIDs among the noise let requests get past the first checks. */
static void scramble(struct rig *rig, struct cs_random *random, uint8_t *mad)
{
    static const uint8_t methods[] = {GET,    SET,  SET,  SET,  GET_TABLE, GET_TABLE,
                                      DELETE, 0x13, 0x14, 0x06, 0x55};
    static const uint8_t attributes[] = {0x01, 0x02, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17,
                                         0x18, 0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0x3a,
                                         0xf3, 0x03, 0x30, 0x31, 0x38, 0x38, 0x38};
    uint8_t *record = mad + IB_SA_DATA;
    const char host[] = {(char)('a' + cs_random_below(random, 4)), '\0'};
    uint64_t noise = cs_random_below(random, 3) ? cs_random_below(random, 12) : IB_MAD_MAX;

    memset(mad, 0, IB_MAD_MAX);
    record[0] = cs_random_below(random, 2) ? SA_MULTICAST_BYTE : 0;
    record[1] = (uint8_t)cs_random_below(random, 8);
    for (size_t at = 8 + 8 * cs_random_below(random, 2); at < 48; at += SA_GID_SIZE) {
        ib_put(record + at, SA_GID_PREFIX, FABRIC_DEFAULT_PREFIX);
        ib_put(record + at, SA_GID_GUID, guid_of(rig, host));
    }
    ib_put(record, SA_MEMBER_PKEY, cs_random_below(random, 2) ? UINT16_MAX : lid_of(rig, host));
    ib_put(record, SA_MEMBER_JOIN_STATE, cs_random_next(random));
    while (noise--)
        record[cs_random_below(random, 200)] =
            (uint8_t)(cs_random_next(random) >> cs_random_below(random, 64));
    ib_put(mad, IB_MAD_BASE_VERSION, cs_random_below(random, 50) ? UMAD_BASE_VERSION : 9);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_ADM);
    ib_put(mad, IB_MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, methods[cs_random_below(random, CS_COUNT(methods))]);
    ib_put(mad, IB_MAD_TID, cs_random_next(random));
    ib_put(mad, IB_MAD_ATTRIBUTE, attributes[cs_random_below(random, CS_COUNT(attributes))]);
    ib_put(mad, IB_MAD_MODIFIER, cs_random_next(random));
    ib_put(mad, IB_SA_KEY, cs_random_below(random, 20) ? cs_random_below(random, 2) : 2);

    uint64_t some = cs_random_next(random);
    uint64_t others = cs_random_next(random);
    uint64_t masks[] = {some & others, some | others, some & others & UINT8_MAX, some & 3,
                        UINT64_MAX};
    ib_put(mad, IB_SA_COMPONENT_MASK, masks[cs_random_below(random, CS_COUNT(masks))]);
}

static void any_request_gets_a_status_or_is_counted(void **state)
{
    enum {
        REQUESTS = 60000
    };
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    struct cs_random random = {1};
    uint64_t before = 0;
    uint64_t after = 0;
    uint8_t mad[IB_MAD_MAX];

    (void)state;
    cs_counters_each(manager->env.counters, add_outcome, &before);
    for (unsigned i = 0; i < REQUESTS; i++) {
        size_t odd_length = IB_MAD_HEADER_SIZE + cs_random_below(&random, i % 2 ? 300 : 2000);

        scramble(rig, &random, mad);
        deliver(rig, mad, i % 3 ? IB_MAD_SIZE : odd_length,
                (uint16_t)(1 + cs_random_below(&random, 7)));
        if (i % 16 == 0)
            rig_run(rig, CS_MS);
        if (i % 10000 == 0)
            sim_reboot(rig->sim, rig_node(rig, "c"));
    }
    rig_run(rig, CS_SECOND);
    cs_counters_each(manager->env.counters, add_outcome, &after);
    assert_int_equal(after - before, REQUESTS);
    assert_true(sa_counted(rig, "dropped_malformed") > 0 && sa_counted(rig, "answered") > 1000);

    struct sa_listing listing =
        sa_list(manager->sa, SA_LIST_GROUPS | SA_LIST_SERVICES | SA_LIST_ALIASES);
    assert_true(listing.group_count > 1 && listing.service_count > 0 && listing.alias_count > 0);
    sa_listing_free(&listing);
    rig_destroy(rig);
}

static bool keep_status(void *status, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)from, (void)length;
    if (ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_ADM)
        *(uint64_t *)status = ib_get(mad, IB_MAD_STATUS);
    return true;
}

static void a_request_that_is_cut_short_is_not_guessed_at(void **state)
{
    static const struct {
        uint8_t version, method;
        uint16_t attribute, components, length, status;
    } cases[] = {
        {2, GET, UMAD_SA_ATTR_NODE_REC, SA_BY_LID, IB_SA_DATA - 1, CALL_NO_REPLY},
        {2, GET, UMAD_SA_ATTR_NODE_REC, SA_BY_LID, IB_SA_DATA + 1, CALL_INVALID},
        {2, GET, UMAD_SA_ATTR_NODE_REC, SA_BY_LID, IB_SA_DATA + 2, CALL_NO_RECORDS},
        {2, GET, UMAD_SA_ATTR_PATH_REC, 0x30, IB_SA_DATA + 43, CALL_INVALID},
        {2, SET, UMAD_SA_ATTR_SERVICE_REC, 3, IB_SA_DATA + 175, CALL_INVALID},
        {2, SET, UMAD_SA_ATTR_SERVICE_REC, 3, IB_SA_DATA + 176, 0},
        {2, SET, UMAD_ATTR_INFORM_INFO, 0, IB_SA_DATA + 35, CALL_INVALID},
        {1, GET, UMAD_ATTR_CLASS_PORT_INFO, 0, IB_MAD_SIZE, UMAD_STATUS_BAD_VERSION},
    };
    struct rig *rig = rig_create(two_switches(), 1);
    uint64_t status;

    (void)state;
    rig_bring_up(rig, "a");
    sim_tap(rig->sim, keep_status, &status);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, cases[i].version,
                                    cases[i].method};

        ib_put(mad, IB_MAD_TID, i);
        ib_put(mad, IB_MAD_ATTRIBUTE, cases[i].attribute);
        ib_put(mad, IB_SA_COMPONENT_MASK, cases[i].components);
        status = CALL_NO_REPLY;
        deliver(rig, mad, cases[i].length, lid_of(rig, "b"));
        rig_run(rig, CS_MS);
        assert_int_equal(status, cases[i].status);
    }
    assert_int_equal(sa_counted(rig, "dropped_malformed"), 1);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_hosts_boot_at_once),
        cmocka_unit_test(when_too_many_wait_the_noisy_lose_theirs),
        cmocka_unit_test(more_ports_than_there_is_room_for_are_served_in_turn),
        cmocka_unit_test(a_noisy_host_delays_only_itself),
        cmocka_unit_test(any_request_gets_a_status_or_is_counted),
        cmocka_unit_test(a_request_that_is_cut_short_is_not_guessed_at),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
