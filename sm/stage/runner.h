/* sm/stage/runner.h - takes one job through its phases and stages, and records what each cost. */
#ifndef FM_SM_STAGE_RUNNER_H
#define FM_SM_STAGE_RUNNER_H

#include "sm/stage/sweep.h"

enum {
    SM_MOST_PHASES = 8,
    SM_STAGES_IN_A_PHASE = 12,
    SM_MOST_STAGES = 56, /* of a job */
};

struct sm_phase {
    bool (*applies)(const struct sm_sweep *sweep); /* NULL if always */
    const struct sm_stage *stages[SM_STAGES_IN_A_PHASE];
};

#define SM_PHASE(...) (&(const struct sm_phase){.stages = {__VA_ARGS__}})

struct sm_job {
    enum sm_access access;
    const struct sm_phase *phases[SM_MOST_PHASES];
};

struct sm_cost {
    cs_time time;
    uint64_t smps;
    uint64_t retries;
};

struct sm_sweep_record {
    uint64_t number; /* 0 if there has been none */
    char reason[SM_REASON_SIZE];
    cs_time ended;
    bool completed; /* it ran to its last stage */
    uint64_t blocks_written;
    struct sm_cost total;
    size_t stage_count;
    struct {
        const char *name;
        struct sm_cost cost;
    } stages[SM_MOST_STAGES];
};

struct sm_runner {
    const struct sm_job *job; /* NULL between jobs */
    struct sm_sweep sweep;
    struct sm_sweep_record record;
    const struct sm_stage *stage; /* NULL once there is none left */
    size_t phase, next_stage, step;
    enum sm_step last_step;
    cs_time progressed_at;         /* when it last sent anything or finished a step */
    struct sm_cost at_stage_start; /* the clock and the running totals */
};

/* The sweep's env, plan and parts stay from job to job. */
void sm_runner_start(struct sm_runner *runner, const struct sm_job *job, struct sm_cause cause,
                     cs_time now);
/* Starts a job that goes on from the outcome and the record of the one that has just ended. */
void sm_runner_follow(struct sm_runner *runner, const struct sm_job *job, cs_time now);
/* Makes at most one step, so that the caller reads the clock between steps that compute.
 * True once the job is over; otherwise 'due' is when to call again. */
bool sm_runner_step(struct sm_runner *runner, cs_time now, cs_time *due);
/* Ends the job where it is. Later replies change nothing. */
void sm_runner_interrupt(struct sm_runner *runner, cs_time now);

#endif
