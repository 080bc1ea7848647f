#include "mai/mai.h"
#include "tests/support/rig.h"

#include "cs/thread.h"

#include <stdio.h>

#define WHOLE_HEADER ((struct mai_header){0xff, 0xff, 0xff, 0xff, 0xffff, 0})

struct bench {
    struct cs_counters *counters;
    struct mai *mai;
    struct cs_wakeup *wakeup;
    struct cs_queue *queue;
    atomic_bool flag;
};

static const struct mai_header lft_reply = {UMAD_BASE_VERSION,      UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                            IB_SMP_CLASS_VERSION,   UMAD_METHOD_GET_RESP,
                                            UMAD_SM_ATTR_LINEAR_FT, 0};

static struct bench bench_create(size_t room)
{
    struct bench bench = {.counters = cs_counters_create(), .wakeup = cs_wakeup_create()};

    bench.mai = mai_create(bench.counters);
    bench.queue = cs_queue_create(room, bench.wakeup);
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    mai_destroy_queue(bench->mai, bench->queue);
    cs_wakeup_destroy(bench->wakeup);
    mai_destroy(bench->mai);
    cs_counters_destroy(bench->counters);
}

static void deliver(struct mai *mai, struct mai_header header, enum mai_event event, size_t length)
{
    uint8_t data[IB_MAD_SIZE] = {header.base_version, header.mgmt_class, header.class_version,
                                 header.method};

    ib_put(data, IB_MAD_ATTRIBUTE, header.attribute);

    struct ib_mad *mad = ib_mad_take(mai_buffers(mai), data, length);
    mad->returned = event == MAI_RETURNED;
    mai_deliver(mai, mad);
}

static bool install(struct bench *bench, const char *name, struct mai_header mask)
{
    return mai_create_filter(bench->mai, &(struct mai_filter){name, MAI_ARRIVED, lft_reply, mask,
                                                              bench->queue, &bench->flag});
}

static void every_field_and_the_event_must_match(void **state)
{
    struct bench bench = bench_create(16);
    struct mai_header others[] = {lft_reply, lft_reply, lft_reply, lft_reply, lft_reply, lft_reply};

    (void)state;
    others[0].base_version = 0x80;
    others[1].mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
    others[2].class_version = 2;
    others[3].method = UMAD_METHOD_GET;
    others[4].attribute = UMAD_SM_ATTR_MCAST_FT;
    others[5].attribute |= 0x100;
    install(&bench, "exact", WHOLE_HEADER);
    for (size_t i = 0; i < CS_COUNT(others); i++)
        deliver(bench.mai, others[i], MAI_ARRIVED, IB_MAD_SIZE);
    deliver(bench.mai, lft_reply, MAI_RETURNED, IB_MAD_HEADER_SIZE);
    deliver(bench.mai, lft_reply, MAI_ARRIVED, IB_MAD_HEADER_SIZE - 1);
    assert_false(cs_wakeup_wait(bench.wakeup, 0) || bench.flag);
    deliver(bench.mai, lft_reply, MAI_ARRIVED, IB_MAD_SIZE);
    assert_true(cs_wakeup_wait(bench.wakeup, 0) && bench.flag);
    assert_int_equal(counted(bench.counters, "filter.exact.matched"), 1);
    assert_int_equal(counted(bench.counters, "mai.unmatched"), 7);
    assert_int_equal(counted(bench.counters, "mai.too_short"), 1);
    bench_destroy(&bench);
}

static void filters_come_by_name_and_go_with_their_queue(void **state)
{
    struct bench bench = bench_create(1);
    struct bench other = {.mai = bench.mai, .queue = cs_queue_create(1, bench.wakeup)};

    (void)state;
    assert_true(install(&other, "first", WHOLE_HEADER));
    assert_true(install(&bench, "any", (struct mai_header){0}));
    assert_false(install(&bench, "first", WHOLE_HEADER));
    deliver(bench.mai, lft_reply, MAI_ARRIVED, IB_MAD_SIZE);
    mai_destroy_queue(bench.mai, other.queue);
    deliver(bench.mai, lft_reply, MAI_ARRIVED, IB_MAD_SIZE);
    deliver(bench.mai, (struct mai_header){0}, MAI_ARRIVED, IB_MAD_SIZE);
    assert_int_equal(counted(bench.counters, "filter.first.matched"), 1);
    assert_int_equal(counted(bench.counters, "filter.any.matched"), 1);
    assert_int_equal(counted(bench.counters, "filter.any.dropped"), 1);
    bench_destroy(&bench);
}

static void *deliver_many(void *mai)
{
    for (int i = 0; i < 20000; i++)
        deliver(mai, lft_reply, MAI_ARRIVED, IB_MAD_SIZE);
    return NULL;
}

static void filters_can_change_while_another_thread_delivers(void **state)
{
    struct bench bench = bench_create(8);
    pthread_t thread = cs_thread_start("deliver", deliver_many, bench.mai);
    struct ib_mad *mad;

    (void)state;
    for (int i = 0; i < 2000; i++) {
        install(&bench, "brief", WHOLE_HEADER);
        while ((mad = cs_queue_pop(bench.queue)))
            ib_mad_release(mad);
        mai_destroy_queue(bench.mai, bench.queue);
        bench.queue = cs_queue_create(8, bench.wakeup);
    }
    pthread_join(thread, NULL);
    assert_int_equal(counted(bench.counters, "filter.brief.matched") +
                         counted(bench.counters, "filter.brief.dropped") +
                         counted(bench.counters, "mai.unmatched"),
                     20000);
    bench_destroy(&bench);
}

static void add_matches(void *sum, const char *name, uint64_t value)
{
    if (strstr(name, ".matched"))
        *(uint64_t *)sum += value;
}

static void assert_only_taker(struct manager *manager, struct mai_header header,
                              enum mai_event event, const char *filter)
{
    char counter[64];
    uint64_t all_before = 0;
    uint64_t all_after = 0;

    snprintf(counter, sizeof(counter), "filter.%s.matched", filter);

    uint64_t before = counted(manager->env.counters, counter);
    cs_counters_each(manager->env.counters, add_matches, &all_before);
    deliver(manager->env.mai, header, event, IB_MAD_SIZE);
    cs_counters_each(manager->env.counters, add_matches, &all_after);
    assert_int_equal(counted(manager->env.counters, counter), before + 1);
    assert_int_equal(all_after, all_before + 1);
}

static void each_of_the_managers_filters_takes_only_its_own(void **state)
{
    static const struct {
        uint16_t attribute;
        const char *response, *error;
    } pairs[] = {
        {0x19, "LFT.response", "LFT.error"},
        {0x1b, "MFT.response", "MFT.error"},
        {0x17, "SL2VL.response", "SL2VL.error"},
        {0x18, "VLArb.response", "VLArb.error"},
        {0x16, "PKey.response", "PKey.error"},
        {0x15, "PortInfo.response", "PortInfo.error"},
        {0x14, "GUIDInfo.response", "GUIDInfo.error"},
        {0x12, "SwitchInfo.response", "SwitchInfo.error"},
        {0x11, "NodeInfo.response", "NodeInfo.error"},
        {0x10, "NodeDescription.response", "NodeDescription.error"},
        {0x20, "SMInfo.response", "SMInfo.error"},
    };
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_start(rig, "a");

    (void)state;
    for (size_t i = 0; i < CS_COUNT(pairs); i++) {
        assert_only_taker(manager, (struct mai_header){1, 0x81, 1, 0x81, pairs[i].attribute, 0},
                          MAI_ARRIVED, pairs[i].response);
        assert_only_taker(manager, (struct mai_header){1, 0x81, 1, 0x01, pairs[i].attribute, 0},
                          MAI_RETURNED, pairs[i].error);
        assert_only_taker(manager, (struct mai_header){1, 0x81, 1, 0x02, pairs[i].attribute, 0},
                          MAI_RETURNED, pairs[i].error);
        assert_only_taker(manager, (struct mai_header){1, 0x81, 1, 0x81, pairs[i].attribute, 0},
                          MAI_RETURNED, pairs[i].error);
    }
    assert_only_taker(manager, (struct mai_header){1, 0x81, 1, 0x01, 0x20, 0}, MAI_ARRIVED,
                      "SMInfo.request");
    assert_only_taker(manager, (struct mai_header){1, 0x01, 1, 0x02, 0x20, 0}, MAI_ARRIVED,
                      "SMInfo.request");
    assert_only_taker(manager, (struct mai_header){1, 0x01, 1, 0x05, 0x02, 0}, MAI_ARRIVED,
                      "Notice.trap");
    assert_only_taker(manager, (struct mai_header){1, 0x03, 2, 0x12, 0x20, 0}, MAI_ARRIVED,
                      "SA.request");

    /* An SA reply that nobody acknowledged bears the client's id, and must reach no pool. */
    deliver(manager->env.mai, (struct mai_header){1, 0x03, 2, 0x92, 0x11, 0}, MAI_RETURNED,
            IB_MAD_HEADER_SIZE);
    assert_int_equal(counted(manager->env.counters, "mai.unmatched"), 1);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_and_the_event_must_match),
        cmocka_unit_test(filters_come_by_name_and_go_with_their_queue),
        cmocka_unit_test(filters_can_change_while_another_thread_delivers),
        cmocka_unit_test(each_of_the_managers_filters_takes_only_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
