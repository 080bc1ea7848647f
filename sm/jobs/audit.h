/* sm/jobs/audit.h - the job that repeats the full check of the LFTs in force when the SM is idle.
 * Sweeps prove only what has changed, so this is what would show a mistake in that. */
#ifndef FM_SM_JOBS_AUDIT_H
#define FM_SM_JOBS_AUDIT_H

#include "sm/stage/runner.h"

/* It sends nothing, and gives way to a trap. On a difference it asks for a sweep. */
extern const struct sm_job sm_audit;
/* For a master between jobs. Lets the checker take in what the last one has written, so that the
 * next repair need not. Returns when the job is due. */
cs_time sm_audit_prepare(struct sm_plan *plan, const struct sm_model *model, cs_time now);

#endif
