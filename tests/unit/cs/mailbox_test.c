#include "cs/mailbox.h"
#include "tests/support/testing.h"

enum {
    FIRST,
    SECOND,
    KINDS,
};

static void count_release(void *releases)
{
    ++*(unsigned *)releases;
}

static void requests_of_one_kind_coalesce(void **state)
{
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct cs_mailbox *mailbox = cs_mailbox_create(KINDS, wakeup);
    struct cs_mail mail[KINDS];

    (void)state;
    assert_int_equal(cs_mailbox_post(mailbox, SECOND, 7), 1);
    assert_int_equal(cs_mailbox_post(mailbox, SECOND, 8), 2);
    assert_true(cs_wakeup_wait(wakeup, 0));
    cs_mailbox_take(mailbox, mail);
    assert_false(mail[FIRST].is_new);
    assert_true(mail[SECOND].is_new);
    assert_int_equal(mail[SECOND].ticket, 2);
    cs_mailbox_take(mailbox, mail);
    assert_false(mail[SECOND].is_new);
    assert_int_equal(mail[SECOND].value, 8);
    cs_mailbox_destroy(mailbox);
    cs_wakeup_destroy(wakeup);
}

static void only_objects_that_are_not_taken_are_released(void **state)
{
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct cs_mailbox *mailbox = cs_mailbox_create(KINDS, wakeup);
    struct cs_mail mail[KINDS];
    unsigned replaced = 0, taken = 0, left = 0;

    (void)state;
    cs_mailbox_post_object(mailbox, FIRST, &replaced, count_release);
    cs_mailbox_post_object(mailbox, FIRST, &taken, count_release);
    cs_mailbox_take(mailbox, mail);
    assert_ptr_equal(mail[FIRST].object, &taken);
    cs_mailbox_post_object(mailbox, FIRST, &left, count_release);
    cs_mailbox_destroy(mailbox);
    assert_int_equal(replaced, 1);
    assert_int_equal(taken, 0);
    assert_int_equal(left, 1);
    cs_wakeup_destroy(wakeup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_of_one_kind_coalesce),
        cmocka_unit_test(only_objects_that_are_not_taken_are_released),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
