/* sm/plan/balance.h - how routes get back to balance: by drifting, or at once when a person asks.
 */
#ifndef FM_SM_PLAN_BALANCE_H
#define FM_SM_PLAN_BALANCE_H

#include "route/quality.h"

enum sm_rebalance_kind {
    SM_REBALANCE,
    SM_DRY_RUN,
    SM_REBALANCE_KINDS,
};

struct sm_rebalance {
    uint64_t served;                    /* see sm_request_rebalance() */
    const char *refusal;                /* why it was not done, or not finished; NULL if it was */
    struct route_quality before, after; /* 'busiest_link' is of no use here */
    unsigned steps;
    uint64_t lids_moved; /* these three are summed over the steps */
    uint64_t routes_moved;
    uint64_t blocks_written;
};

struct sm_pass;

/* Stores whether routes are yet to be balanced, for the next master. */
void sm_balance_remember(const struct sm_pass *pass);

#endif
