#include "sm/jobs/schedule.h"

#include "cs/alloc.h"

#include <stdio.h>

#define PULSE_INTERVAL CS_SECOND
#define FIRST_RETRY (100 * CS_MS)
#define FIRST_HOLD (20 * CS_MS)
#define LONGEST_HOLD (2 * CS_SECOND)

/* An observer keeps the fabric busy for at most one part in this many. */
enum {
    OBSERVER_DUTY = 20
};

struct sm_schedule sm_schedule_create(cs_time interval)
{
    return (struct sm_schedule){.interval = interval, .due = {CS_NEVER, CS_NEVER, CS_NEVER}};
}

static void want_full(struct sm_schedule *schedule, cs_time when, const char *reason)
{
    if (when >= schedule->due[SM_FULL])
        return;
    schedule->due[SM_FULL] = when;
    snprintf(schedule->reason, sizeof(schedule->reason), "%s", reason);
}

void sm_schedule_demand(struct sm_schedule *schedule, cs_time now, const char *reason)
{
    want_full(schedule, now, reason);
    schedule->is_demanded = true;
}

void sm_schedule_reload(struct sm_schedule *schedule, cs_time now)
{
    want_full(schedule, now, "new settings");
    schedule->is_reloaded = true;
}

void sm_schedule_alarm(struct sm_schedule *schedule, cs_time now, const char *reason)
{
    if (now > schedule->last_ended + 2 * LONGEST_HOLD)
        schedule->hold = 0;
    want_full(schedule, CS_MAX(now, schedule->last_ended + schedule->hold), reason);
    schedule->urgent = true;
}

void sm_schedule_withdraw(struct sm_schedule *schedule)
{
    schedule->urgent = schedule->is_reloaded = schedule->is_demanded = false;
    schedule->due[SM_FULL] = CS_NEVER;
}

enum sm_sweep_kind sm_schedule_next(const struct sm_schedule *schedule)
{
    enum sm_sweep_kind next = SM_FULL;

    for (enum sm_sweep_kind kind = SM_FULL; kind < SM_SWEEP_KINDS; kind++) {
        if (schedule->due[kind] < schedule->due[next])
            next = kind;
    }
    return next;
}

/* Each kind does all that the lighter ones do. */
void sm_schedule_started(struct sm_schedule *schedule, enum sm_sweep_kind kind)
{
    if (kind == SM_FULL)
        schedule->urgent = schedule->is_reloaded = schedule->is_demanded = false;
    for (; kind < SM_SWEEP_KINDS; kind++)
        schedule->due[kind] = CS_NEVER;
}

static cs_time doubled(cs_time delay, cs_time first, cs_time longest)
{
    cs_time next = delay ? 2 * delay : first;

    return CS_MIN(next, longest);
}

static void plan_upkeep(struct sm_schedule *schedule, struct sm_sweep_end end, cs_time now)
{
    cs_time interval = schedule->interval;
    cs_time next_look = end.looked_at ? CS_MAX(now, end.looked_at + interval) : now + interval;

    schedule->retry_delay =
        end.upkeep == SM_UPKEEP_RETRY ? doubled(schedule->retry_delay, FIRST_RETRY, interval) : 0;
    switch (end.upkeep) {
    case SM_UPKEEP_NONE:
        break;
    case SM_UPKEEP_LIGHT:
        schedule->due[SM_LIGHT] = next_look;
        break;
    case SM_UPKEEP_FULL:
        want_full(schedule, now + interval, "periodic");
        break;
    case SM_UPKEEP_SPARING:
        want_full(schedule, now + CS_MAX(interval, OBSERVER_DUTY * end.duration), "periodic");
        break;
    case SM_UPKEEP_RETRY:
        want_full(schedule, cs_earlier(now + schedule->retry_delay, next_look),
                  "retry after a fault");
        break;
    case SM_UPKEEP_NEED_PORT:
        want_full(schedule, now + PULSE_INTERVAL, "the local port was down");
        break;
    }
}

void sm_schedule_ended(struct sm_schedule *schedule, struct sm_sweep_end end, cs_time now)
{
    if (end.kind == SM_FULL) {
        schedule->hold = end.false_alarm ? doubled(schedule->hold, FIRST_HOLD, LONGEST_HOLD) : 0;
        schedule->last_ended = now;
        /* An alarm that came during the sweep waits like a later one. */
        if (schedule->urgent)
            schedule->due[SM_FULL] = now + schedule->hold;
    }
    if (end.kind != SM_PULSE)
        plan_upkeep(schedule, end, now);
    if (end.upkeep != SM_UPKEEP_NEED_PORT)
        schedule->due[SM_PULSE] = cs_earlier(schedule->due[SM_PULSE], now + PULSE_INTERVAL);
}
