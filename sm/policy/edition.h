/* sm/policy/edition.h - the subnet's policy as it is stored: which text is in force, and its
 * history. */
#ifndef FM_SM_POLICY_EDITION_H
#define FM_SM_POLICY_EDITION_H

#include "policy/policy.h"
#include "store/store.h"

/* Whether another master may have had a later policy. */
enum sm_doubt {
    SM_NO_DOUBT = 0,
    /* These two are yet to be held against the live ports. */
    SM_DOUBT_SLIGHT = 1, /* the copy may lack the last moment */
    SM_DOUBT_UNCHECKED = 2,
    SM_DOUBT_OF_ABSENT = 3, /* they agree, but say nothing of the hosts that are off */
    SM_DOUBT_FIRM = 4,      /* they do not agree, so it takes a reload */
};

struct sm_policy_text {
    uint64_t digest, size;
    uint64_t undoes_partitions;
};

/* All zero if the store has none. Stored as it is, so fields may only be added at its end. */
struct sm_edition {
    uint64_t number;
    uint64_t doubt;
    uint64_t is_applied; /* the last sweep found no fault, so all live ports hold it */
    struct sm_policy_text text;
    struct sm_policy_text confirmed; /* what returns when a trial ends */
    uint64_t trial_ends;             /* by the calendar; 0 if nothing is on trial */
    uint64_t trial_length;
    struct policy_version version;
};

struct sm_edition sm_edition_read(struct store *store);

/* 'texts' are those that the store may lack. The edition goes first, so that a standby which gets
 * only a part knows that it has missed something. */
void sm_edition_write(struct store *store, const struct sm_edition *edition,
                      const char *const *texts, size_t count);

struct sm_policy_text sm_policy_text_of(const char *text, bool undoes_partitions);

/* For the caller to free; NULL if the store lacks any of it. */
char *sm_policy_text_get(struct store *store, struct sm_policy_text text);

/* Makes it the next edition, with that text. */
void sm_edition_advance(struct sm_edition *edition, struct sm_policy_text text);

/* The same in two stores that hold the same policy, whole. 0 if there is none. */
uint64_t sm_edition_stamp(struct store *store);

#endif
