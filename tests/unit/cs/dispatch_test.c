/* The context pool and its dispatcher, in virtual time. */
#include "cs/request/dispatch.h"
#include "tests/support/testing.h"

enum {
    MOST_SENDS = 4096,
    MOST_TARGETS = 128,
};

struct send {
    struct cs_request request;
    uint32_t tid;
    cs_time at;
    cs_time wait;
    bool over;
};

struct bench {
    struct cs_counters *counters;
    struct cs_dispatch *dispatch;
    cs_time now;
    bool sending_fails;
    struct send sends[MOST_SENDS];
    size_t send_count;
    unsigned given_up;
};

static bool record_send(void *owner, struct cs_context *context)
{
    struct bench *bench = owner;

    assert_true(bench->send_count < MOST_SENDS);
    bench->sends[bench->send_count++] =
        (struct send){context->request, context->tid, bench->now, context->wait, false};
    return !bench->sending_fails;
}

static void record_giving_up(void *owner, const struct cs_request *request)
{
    (void)request;
    ((struct bench *)owner)->given_up++;
}

static struct bench *bench_create(unsigned total, unsigned per_target)
{
    struct bench *bench = cs_alloc(1, sizeof(*bench));

    bench->counters = cs_counters_create();
    bench->dispatch = cs_dispatch_create(&(struct cs_dispatch_setup){
        .name = "test",
        .counters = bench->counters,
        .limits = {{35 * CS_MS, 250 * CS_MS, 3}, total, per_target},
        .owner = bench,
        .send = record_send,
        .give_up = record_giving_up,
    });
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    cs_dispatch_destroy(bench->dispatch);
    cs_counters_destroy(bench->counters);
    free(bench);
}

static void submit(struct bench *bench, uint32_t target, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        cs_dispatch_submit(bench->dispatch, &(struct cs_request){.target = target, .index = i});
}

static cs_time run(struct bench *bench)
{
    return cs_dispatch_run(bench->dispatch, bench->now);
}

static struct cs_context *end_send(struct bench *bench, size_t index)
{
    struct cs_context *context = cs_dispatch_match(bench->dispatch, bench->sends[index].tid);

    assert_non_null(context);
    bench->sends[index].over = true;
    return context;
}

static void answer(struct bench *bench, size_t index)
{
    cs_dispatch_answered(bench->dispatch, end_send(bench, index), bench->now);
    run(bench);
}

static void time_out(struct bench *bench, size_t index)
{
    bench->now = CS_MAX(bench->now, bench->sends[index].at + bench->sends[index].wait);
    cs_dispatch_returned(bench->dispatch, end_send(bench, index), bench->now);
    run(bench);
}

/* CS_NO_TARGET counts all. */
static unsigned in_flight(const struct bench *bench, uint32_t target)
{
    unsigned count = 0;

    for (size_t i = 0; i < bench->send_count; i++)
        count += !bench->sends[i].over &&
                 (target == CS_NO_TARGET || bench->sends[i].request.target == target);
    return count;
}

static void the_window_grows_to_its_limits_and_stays_full(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    for (uint32_t target = 0; target < 40; target++)
        submit(bench, target, 10);
    run(bench);
    assert_int_equal(in_flight(bench, CS_NO_TARGET), CS_LEAST_WINDOW);
    for (size_t i = 0; i < 400; i++) {
        answer(bench, i);
        if (i < 300)
            assert_int_equal(in_flight(bench, CS_NO_TARGET), CS_MIN(CS_LEAST_WINDOW + i + 1, 32));
        /* The nodes take turns. */
        assert_int_equal(bench->sends[i].request.target, i % 40);
    }
    assert_true(cs_dispatch_idle(bench->dispatch));
    assert_int_equal(run(bench), CS_NEVER);
    bench_destroy(bench);
}

static void one_node_never_gets_more_than_its_limit(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    submit(bench, 5, 100);
    run(bench);
    for (size_t i = 0; i < 98; i++) {
        assert_int_equal(in_flight(bench, 5), 2);
        assert_int_equal(bench->sends[i].request.index, i);
        answer(bench, i);
    }
    bench_destroy(bench);
}

static void an_exhausted_pool_makes_callers_wait_and_loses_nothing(void **state)
{
    struct bench *bench = bench_create(3, 2);
    unsigned answered[MOST_TARGETS] = {0};

    (void)state;
    for (uint32_t target = 0; target < MOST_TARGETS; target++)
        submit(bench, target, 8);
    run(bench);
    for (size_t i = 0; i < bench->send_count; i++) {
        assert_in_range(in_flight(bench, CS_NO_TARGET), 1, 3);
        if (i % 7 == 0) {
            time_out(bench, i);
        } else {
            assert_false(answered[bench->sends[i].request.target] >> bench->sends[i].request.index &
                         1);
            answered[bench->sends[i].request.target] |= 1U << bench->sends[i].request.index;
            answer(bench, i);
        }
    }
    for (size_t target = 0; target < MOST_TARGETS; target++)
        assert_int_equal(answered[target], 0xff);
    assert_int_equal(bench->given_up, 0);
    bench_destroy(bench);
}

static void loss_halves_the_window_once(void **state)
{
    struct bench *bench = bench_create(32, 2);
    size_t next = 0;

    (void)state;
    submit(bench, CS_NO_TARGET, 500);
    run(bench);
    while (next < 100)
        answer(bench, next++);
    for (int lost = 0; lost < 5; lost++)
        time_out(bench, next++);
    while (next < 170)
        answer(bench, next++);
    assert_int_equal(counted(bench->counters, "test.window_shrunk"), 1);
    assert_in_range(in_flight(bench, CS_NO_TARGET), 16, 18);
    bench_destroy(bench);
}

static void a_silent_node_gets_a_long_last_try_and_then_no_more(void **state)
{
    struct bench *bench = bench_create(32, 1);

    (void)state;
    submit(bench, 0, 50);
    run(bench);
    for (size_t i = 0; i < bench->send_count; i++) {
        assert_true(i == 0 || bench->sends[i].tid != bench->sends[i - 1].tid);
        time_out(bench, i);
    }
    assert_in_range(bench->send_count, 7, 8);
    assert_int_equal(bench->sends[bench->send_count - 1].wait, CS_LAST_TRY);
    assert_int_equal(bench->given_up, 50);
    assert_true(cs_dispatch_idle(bench->dispatch));
    bench_destroy(bench);
}

static void silent_nodes_hold_up_nobody_else(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    for (uint32_t target = 0; target < CS_LEAST_WINDOW; target++)
        submit(bench, target, 1);
    submit(bench, 99, 200);
    run(bench);
    for (size_t i = 0; i < CS_LEAST_WINDOW; i++)
        time_out(bench, i);
    for (size_t i = 0; i < bench->send_count; i++) {
        if (bench->sends[i].request.target == 99)
            answer(bench, i);
    }
    assert_int_equal(bench->send_count, 2 * CS_LEAST_WINDOW + 200);
    assert_true(bench->now < 50 * CS_MS);
    bench_destroy(bench);
}

static void a_slow_node_is_waited_for_from_then_on(void **state)
{
    struct bench *bench = bench_create(32, 1);
    size_t send = 0;

    (void)state;
    submit(bench, 0, 2);
    run(bench);
    while (bench->sends[send].wait < 400 * CS_MS)
        time_out(bench, send++);
    bench->now += 400 * CS_MS;
    answer(bench, send);
    assert_int_equal(bench->sends[send + 1].wait, 800 * CS_MS);
    bench_destroy(bench);
}

static void the_safety_net_catches_a_send_that_never_comes_back(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    submit(bench, 0, 1);

    cs_time due = run(bench);
    assert_int_equal(due, bench->sends[0].wait + CS_SECOND);
    bench->now = due - 1;
    run(bench);
    assert_int_equal(bench->send_count, 1);
    for (bench->now = due; bench->now != CS_NEVER;)
        bench->now = run(bench);
    assert_int_equal(counted(bench->counters, "test.aged"), bench->send_count);
    assert_int_equal(bench->given_up, 1);
    bench_destroy(bench);
}

static void a_send_that_fails_waits_before_the_next(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    bench->sending_fails = true;
    submit(bench, 0, 1);
    bench->now = run(bench);
    assert_int_equal(bench->now, bench->sends[0].wait);
    bench->sending_fails = false;
    run(bench);
    answer(bench, 1);
    assert_int_equal(counted(bench->counters, "test.send_failed"), 1);
    assert_int_equal(counted(bench->counters, "test.aged"), 0);
    bench_destroy(bench);
}

static void late_and_duplicate_replies_are_counted_and_harmless(void **state)
{
    struct bench *bench = bench_create(32, 2);

    (void)state;
    submit(bench, 0, 1);
    run(bench);
    time_out(bench, 0);
    assert_null(cs_dispatch_match(bench->dispatch, bench->sends[0].tid));
    answer(bench, 1);
    assert_null(cs_dispatch_match(bench->dispatch, bench->sends[1].tid));

    submit(bench, 0, 5);
    run(bench);
    cs_dispatch_reset(bench->dispatch);
    assert_null(cs_dispatch_match(bench->dispatch, bench->sends[2].tid));
    assert_int_equal(counted(bench->counters, "test.late_or_duplicate"), 3);
    assert_true(cs_dispatch_idle(bench->dispatch));
    bench_destroy(bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_grows_to_its_limits_and_stays_full),
        cmocka_unit_test(one_node_never_gets_more_than_its_limit),
        cmocka_unit_test(an_exhausted_pool_makes_callers_wait_and_loses_nothing),
        cmocka_unit_test(loss_halves_the_window_once),
        cmocka_unit_test(a_silent_node_gets_a_long_last_try_and_then_no_more),
        cmocka_unit_test(silent_nodes_hold_up_nobody_else),
        cmocka_unit_test(a_slow_node_is_waited_for_from_then_on),
        cmocka_unit_test(the_safety_net_catches_a_send_that_never_comes_back),
        cmocka_unit_test(a_send_that_fails_waits_before_the_next),
        cmocka_unit_test(late_and_duplicate_replies_are_counted_and_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
