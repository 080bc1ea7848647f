/* sm/sweep/runner.h - takes one sweep through the stages of its plan, and records what each cost.
 */
#ifndef FM_SM_SWEEP_RUNNER_H
#define FM_SM_SWEEP_RUNNER_H

#include "sm/sweep/stages.h"

struct sm_runner {
    const struct sm_plan *plan; /* NULL between sweeps */
    struct sm_pass pass;
    struct sm_sweep_record record;
    size_t stage;
    enum sm_step last_step;
    bool interrupted;
    cs_time progressed_at;         /* when it last sent anything or finished a stage */
    struct sm_cost at_stage_start; /* the clock and the running totals */
};

void sm_runner_start(struct sm_runner *runner, const struct sm_plan *plan, struct sm_memory *memory,
                     cs_time now);

/* Makes at most one step, so that the caller reads the clock between stages that compute.
 * True once the sweep is over; otherwise 'due' is when to call again. */
bool sm_runner_step(struct sm_runner *runner, cs_time now, cs_time *due);
/* Ends the sweep where it is. */
void sm_runner_interrupt(struct sm_runner *runner, cs_time now);
/* Frees the pass, after its outcome has been taken. */
void sm_runner_clear(struct sm_runner *runner);

const char *sm_runner_stage_name(const struct sm_runner *runner);

#endif
