/* tests/support/witness.h - a host that registers things, and knows which of them the subnet
 * managers owe it: those that every manager which might take over has in its store. */
#ifndef FM_TESTS_SUPPORT_WITNESS_H
#define FM_TESTS_SUPPORT_WITNESS_H

#include "tests/support/registrant.h"

enum {
    WITNESS_MOST_CLAIMS = 16
};

struct witness {
    struct caller caller;
    uint64_t marks; /* given out so far */
    size_t count;
    struct claim {
        enum store_kind kind;
        uint64_t mark; /* eight bytes that show in its record, and in no other of its kind */
    } claims[WITNESS_MOST_CLAIMS];
};

/* Tries a join, a service or a subscription. What the SA grants becomes a claim. */
void witness_register(struct witness *witness, struct cs_random *random);
/* Gives up the claims that this store does not have. */
void witness_trust_only(struct witness *witness, struct store *store);
/* Asks the SA for each claim, and returns their number. */
size_t witness_assert_claims(struct witness *witness);

#endif
