#include "cs/request/dispatch.h"
#include "tests/support/testing.h"

static const struct cs_retry_policy stepped = {35 * CS_MS, 250 * CS_MS, 3};

static void waits_grow_in_steps_with_a_fifth_of_jitter(void **state)
{
    enum {
        UNCUT_SENDS = 5
    };
    cs_time least[UNCUT_SENDS] = {CS_NEVER, CS_NEVER, CS_NEVER, CS_NEVER, CS_NEVER};
    cs_time most[UNCUT_SENDS] = {0};
    struct cs_random random = {1};

    (void)state;
    for (int run = 0; run < 2000; run++) {
        struct cs_retry retry = {0};

        for (int send = 0; send < UNCUT_SENDS; send++) {
            cs_time wait = cs_retry_next(&retry, &stepped, 0, &random);

            least[send] = CS_MIN(least[send], wait);
            most[send] = CS_MAX(most[send], wait);
        }
    }
    for (cs_time send = 0; send < UNCUT_SENDS; send++) {
        cs_time nominal = (send + 1) * stepped.step;

        assert_in_range(least[send], nominal * 80 / 100, nominal * 81 / 100);
        assert_in_range(most[send], nominal * 119 / 100, nominal * 120 / 100);
    }
}

static void the_budget_ends_the_retries(void **state)
{
    struct cs_random random = {2};

    (void)state;
    for (int run = 0; run < 2000; run++) {
        struct cs_retry retry = {0};
        cs_time total = 0;
        cs_time last = 0;

        for (cs_time wait; (wait = cs_retry_next(&retry, &stepped, 0, &random)); total += wait)
            last = wait;
        assert_in_range(retry.sends, 6, 7);
        /* The last wait is cut to what is left, but never below one step. */
        assert_in_range(total, 750 * CS_MS, 750 * CS_MS + stepped.step - 1);
        assert_true(last >= stepped.step);
    }
}

static void without_a_step_the_retries_are_plain(void **state)
{
    struct cs_retry_policy plain = {0, 200 * CS_MS, 4};
    struct cs_random random = {3};
    struct cs_retry retry = {0};

    (void)state;
    for (int send = 0; send < 4; send++)
        assert_int_equal(cs_retry_next(&retry, &plain, 0, &random), 200 * CS_MS);
    assert_int_equal(cs_retry_next(&retry, &plain, 0, &random), 0);
}

static void a_least_wait_is_kept_and_spends_the_budget(void **state)
{
    struct cs_random random = {4};
    struct cs_retry retry = {0};

    (void)state;
    assert_int_equal(cs_retry_next(&retry, &stepped, 400 * CS_MS, &random), 400 * CS_MS);
    assert_int_equal(cs_retry_next(&retry, &stepped, 400 * CS_MS, &random), 400 * CS_MS);
    assert_int_equal(cs_retry_next(&retry, &stepped, 400 * CS_MS, &random), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_grow_in_steps_with_a_fifth_of_jitter),
        cmocka_unit_test(the_budget_ends_the_retries),
        cmocka_unit_test(without_a_step_the_retries_are_plain),
        cmocka_unit_test(a_least_wait_is_kept_and_spends_the_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
