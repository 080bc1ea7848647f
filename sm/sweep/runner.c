#include "sm/sweep/runner.h"

static struct cs_dispatch *dispatch_of(const struct sm_runner *runner)
{
    return sm_requester_dispatch(runner->pass.memory->requester);
}

static struct sm_cost running_totals(const struct sm_runner *runner, cs_time now)
{
    struct cs_dispatch_totals totals = cs_dispatch_totals(dispatch_of(runner));

    return (struct sm_cost){.time = now, .smps = totals.sends, .retries = totals.resends};
}

void sm_runner_start(struct sm_runner *runner, const struct sm_plan *plan, struct sm_memory *memory,
                     cs_time now)
{
    runner->plan = plan;
    runner->record = (struct sm_sweep_record){0};
    runner->stage = 0;
    runner->interrupted = false;
    runner->progressed_at = now;
    runner->last_step = SM_AGAIN;
    sm_pass_begin(&runner->pass, memory, plan->start);
    runner->pass.began_at = now;
    runner->at_stage_start = running_totals(runner, now);
}

static void record_stage(struct sm_runner *runner, cs_time now)
{
    struct sm_sweep_record *record = &runner->record;
    struct sm_cost totals = running_totals(runner, now);
    struct sm_cost cost = {
        .time = totals.time - runner->at_stage_start.time,
        .smps = totals.smps - runner->at_stage_start.smps,
        .retries = totals.retries - runner->at_stage_start.retries,
    };

    record->stages[record->stage_count].name = sm_runner_stage_name(runner);
    record->stages[record->stage_count++].cost = cost;
    record->total.time += cost.time;
    record->total.smps += cost.smps;
    record->total.retries += cost.retries;
    record->blocks_written = runner->pass.blocks_written;
    record->ended = runner->progressed_at = now;
    runner->at_stage_start = totals;
}

/* False if there is none. */
static bool go_to_next_stage(struct sm_runner *runner)
{
    runner->pass.round = 0;
    while (++runner->stage < runner->plan->count) {
        const struct sm_stage *stage = &runner->plan->stages[runner->stage];

        if (!stage->applies || stage->applies(&runner->pass))
            return true;
    }
    runner->record.completed = true;
    return false;
}

bool sm_runner_step(struct sm_runner *runner, cs_time now, cs_time *due)
{
    uint64_t sent = running_totals(runner, now).smps;

    *due = sm_requester_run(runner->pass.memory->requester, now);
    if (running_totals(runner, now).smps != sent)
        runner->progressed_at = now;
    if (!cs_dispatch_idle(dispatch_of(runner)))
        return false;
    *due = now;
    runner->pass.resends = runner->record.total.retries + running_totals(runner, now).retries -
                           runner->at_stage_start.retries;
    if (runner->last_step == SM_DONE || runner->last_step == SM_STOP) {
        bool stop = runner->last_step == SM_STOP;

        record_stage(runner, now);
        runner->last_step = SM_AGAIN;
        return stop || !go_to_next_stage(runner);
    }
    runner->pass.now = now;
    runner->last_step = runner->plan->stages[runner->stage].step(&runner->pass);
    runner->pass.round++;
    if (runner->last_step == SM_WAITING)
        *due = runner->pass.wake_at ? runner->pass.wake_at : CS_NEVER;
    return false;
}

void sm_runner_interrupt(struct sm_runner *runner, cs_time now)
{
    runner->interrupted = true;
    record_stage(runner, now);
}

void sm_runner_clear(struct sm_runner *runner)
{
    if (runner->plan)
        sm_pass_end(&runner->pass);
    runner->plan = NULL;
}

const char *sm_runner_stage_name(const struct sm_runner *runner)
{
    return runner->plan->stages[runner->stage].name;
}
