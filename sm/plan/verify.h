/* sm/plan/verify.h - what the proof of routes keeps from one sweep to the next. */
#ifndef FM_SM_PLAN_VERIFY_H
#define FM_SM_PLAN_VERIFY_H

struct sm_proof;

/* Accepts NULL. */
void sm_proof_free(struct sm_proof *proof);

#endif
