/* tests/support/registration_check.h - a host that registers things, and knows which of them the
 * subnet managers owe it: those that every manager which might take over has in its store. */
#ifndef FM_TESTS_SUPPORT_REGISTRATION_CHECK_H
#define FM_TESTS_SUPPORT_REGISTRATION_CHECK_H

#include "tests/support/registrant.h"

enum {
    REGISTRATION_CHECK_MOST_CLAIMS = 16
};

struct registration_check {
    struct sa_client client;
    uint64_t marks; /* given out so far */
    size_t count;
    struct claim {
        enum store_kind kind;
        uint64_t mark; /* eight bytes that show in its record, and in no other of its kind */
    } claims[REGISTRATION_CHECK_MOST_CLAIMS];
};

/* Tries a join, a service or a subscription. What the SA grants becomes a claim. */
void registration_check_add(struct registration_check *registrations, struct cs_random *random);
/* Gives up the claims that this store does not have. */
void registration_check_keep_stored(struct registration_check *registrations, struct store *store);
/* Asks the SA for each claim, and returns their number. */
size_t registration_check_assert_all(struct registration_check *registrations);

#endif
