/* sm/plan/verify.h - what the proof of routes keeps from one sweep to the next. */
#ifndef FM_SM_PLAN_VERIFY_H
#define FM_SM_PLAN_VERIFY_H

#include "route/verify/check.h"
#include "sm/plan/plan.h"

struct sm_proof {
    struct route_checker *checker;

    /* For the full check that is repeated when the SM is idle; see sm/jobs/audit.c. */
    struct route_check_counts counted; /* as the counters show them */
    uint64_t changes_audited;
    cs_time audit_at; /* 0 if none is due */
    bool differs;     /* the last one found that the checker was wrong */
    struct cs_error difference;
};

/* Accepts NULL. */
void sm_proof_free(struct sm_proof *proof);
/* For verified routes: the checker, with the LFTs that all switches end with and the model as it is
 * now. NULL if the SM is cancelled. */
struct route_checker *sm_current_checker(struct sm_plan *plan);

#endif
