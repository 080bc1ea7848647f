#include "sm/stage/runner.h"

#include "cs/alloc.h"

#include <assert.h>
#include <stdlib.h>

static struct cs_dispatch *dispatch_of(const struct sm_runner *runner)
{
    return sm_requester_dispatch(runner->sweep.parts.requester);
}

static struct sm_cost running_totals(const struct sm_runner *runner, cs_time now)
{
    struct cs_dispatch_totals totals = cs_dispatch_totals(dispatch_of(runner));

    return (struct sm_cost){.time = now, .smps = totals.sends, .retries = totals.resends};
}

/* False if there is none. */
static bool begin_next_stage(struct sm_runner *runner)
{
    struct sm_sweep *sweep = &runner->sweep;

    while (!runner->stage) {
        const struct sm_phase *phase =
            runner->phase < SM_MOST_PHASES ? runner->job->phases[runner->phase] : NULL;

        if (!phase)
            return false;
        if (runner->next_stage == SM_STAGES_IN_A_PHASE || !phase->stages[runner->next_stage] ||
            (!runner->next_stage && phase->applies && !phase->applies(sweep))) {
            runner->phase++;
            runner->next_stage = 0;
            continue;
        }

        const struct sm_stage *stage = phase->stages[runner->next_stage++];
        if (!stage->applies || stage->applies(sweep))
            runner->stage = stage;
    }
    runner->step = 0;
    sweep->state = cs_alloc(1, runner->stage->state_size);
    return true;
}

static void end_stage(struct sm_runner *runner, cs_time now)
{
    struct sm_sweep_record *record = &runner->record;
    struct sm_cost totals = running_totals(runner, now);
    struct sm_cost cost = {
        .time = totals.time - runner->at_stage_start.time,
        .smps = totals.smps - runner->at_stage_start.smps,
        .retries = totals.retries - runner->at_stage_start.retries,
    };

    if (!runner->stage)
        return;
    assert(record->stage_count < SM_MOST_STAGES);
    record->stages[record->stage_count].name = runner->stage->name;
    record->stages[record->stage_count++].cost = cost;
    record->total.time += cost.time;
    record->total.smps += cost.smps;
    record->total.retries += cost.retries;
    runner->at_stage_start = totals;
    if (runner->stage->free_state)
        runner->stage->free_state(runner->sweep.state);
    free(runner->sweep.state);
    runner->stage = NULL;
}

static void end_job(struct sm_runner *runner, enum sm_end end, cs_time now)
{
    end_stage(runner, now);
    sm_requester_reset(runner->sweep.parts.requester);
    sm_drop_routes(runner->sweep.plan);
    runner->sweep.end = end;
    runner->sweep.now = now;
    runner->record.completed = end == SM_COMPLETED;
    runner->record.blocks_written = runner->sweep.written.lft_blocks;
    runner->record.ended = now;
}

void sm_runner_start(struct sm_runner *runner, const struct sm_job *job, struct sm_cause cause,
                     cs_time now)
{
    struct sm_sweep *sweep = &runner->sweep;
    uint64_t term = sweep->parts.model->term;

    *sweep = (struct sm_sweep){
        .env = sweep->env,
        .plan = sweep->plan,
        .parts = sweep->parts,
        .cause = cause,
        .role = cause.role,
        .began_at = now,
        .now = now,
        .in_charge = cause.role.state == IB_SM_MASTER && cause.role.term == term,
        .term = job->access == SM_AMENDS_MODEL ? term : 0,
    };
    runner->record = (struct sm_sweep_record){0};
    sm_runner_follow(runner, job, now);
}

void sm_runner_follow(struct sm_runner *runner, const struct sm_job *job, cs_time now)
{
    runner->job = job;
    runner->sweep.end = SM_UNDER_WAY;
    runner->phase = runner->next_stage = 0;
    runner->last_step = SM_AGAIN;
    runner->progressed_at = now;
    runner->at_stage_start = running_totals(runner, now);
    sm_model_open(&runner->sweep, job->access);
    begin_next_stage(runner);
}

/* After a step that is done. False if the job is over. */
static bool go_on(struct sm_runner *runner, cs_time now)
{
    runner->last_step = SM_AGAIN;
    runner->progressed_at = now;
    runner->sweep.wake_at = 0;
    if (++runner->step < SM_MOST_STEPS && runner->stage->steps[runner->step])
        return true;
    end_stage(runner, now);
    return begin_next_stage(runner);
}

bool sm_runner_step(struct sm_runner *runner, cs_time now, cs_time *due)
{
    struct sm_sweep *sweep = &runner->sweep;
    uint64_t sent = running_totals(runner, now).smps;

    *due = sm_requester_run(sweep->parts.requester, now);
    if (running_totals(runner, now).smps != sent)
        runner->progressed_at = now;
    sweep->resends = runner->record.total.retries + running_totals(runner, now).retries -
                     runner->at_stage_start.retries;
    if (sweep->is_misled) {
        sweep->is_misled = false;
        sm_sweep_again(sweep, SM_FABRIC_MOVED);
        end_job(runner, SM_INTERRUPTED, now);
        return true;
    }
    if (!cs_dispatch_idle(dispatch_of(runner)))
        return false;
    *due = sweep->now = now;
    if (runner->last_step == SM_STOP) {
        end_job(runner, SM_STOPPED, now);
    } else if (runner->stage && runner->last_step != SM_DONE) {
        runner->last_step = runner->stage->steps[runner->step](sweep);
        if (runner->last_step == SM_WAITING)
            *due = sweep->wake_at ? sweep->wake_at : CS_NEVER;
    } else if (!runner->stage || !go_on(runner, now)) {
        end_job(runner, SM_COMPLETED, now);
    }
    return sweep->end != SM_UNDER_WAY;
}

void sm_runner_interrupt(struct sm_runner *runner, cs_time now)
{
    end_job(runner, SM_INTERRUPTED, now);
}
