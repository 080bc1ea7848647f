/* What the watchdog sees of a machine that is inside one long step. */
#include "cs/thread.h"
#include "tests/support/testing.h"

struct slow_machine {
    struct cs_wakeup *has_begun;
    struct cs_wakeup *may_end;
    atomic_bool has_progressed;
};

static cs_time run(void *self, cs_time now)
{
    struct slow_machine *machine = self;

    (void)now;
    cs_wakeup_signal(machine->has_begun);
    cs_wakeup_wait(machine->may_end, CS_NEVER);
    return CS_NEVER;
}

static void a_step_is_stuck_only_since_its_last_sign_of_life(void **state)
{
    struct slow_machine slow = {cs_wakeup_create(), cs_wakeup_create(), false};
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct cs_driver *driver =
        cs_driver_start((struct cs_machine){"slow", wakeup, run, &slow, &slow.has_progressed});

    (void)state;
    cs_wakeup_wait(slow.has_begun, CS_NEVER);

    cs_time later = cs_now() + 100 * CS_SECOND;
    assert_true(cs_driver_busy_for(driver, later) >= 100 * CS_SECOND);
    slow.has_progressed = true;
    assert_int_equal(cs_driver_busy_for(driver, later), 0);
    assert_int_equal(cs_driver_busy_for(driver, later + CS_SECOND), CS_SECOND);
    cs_wakeup_signal(slow.may_end);
    cs_driver_stop(driver);
    cs_wakeup_destroy(wakeup);
    cs_wakeup_destroy(slow.has_begun);
    cs_wakeup_destroy(slow.may_end);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_stuck_only_since_its_last_sign_of_life),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
