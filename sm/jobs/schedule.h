/* sm/jobs/schedule.h - decides which sweep is next, and when. Pure: it is told the time. */
#ifndef FM_SM_JOBS_SCHEDULE_H
#define FM_SM_JOBS_SCHEDULE_H

#include "sm/stage/sweep.h"

enum sm_sweep_kind {
    SM_FULL,
    SM_LIGHT,
    SM_PULSE,
    SM_SWEEP_KINDS,
};

/* What the fabric needs between changes. */
enum sm_upkeep {
    SM_UPKEEP_NONE,      /* a standby: only its own port is watched */
    SM_UPKEEP_LIGHT,     /* a master */
    SM_UPKEEP_FULL,      /* a master with no switch to tell it of changes */
    SM_UPKEEP_SPARING,   /* an observer, which cannot use the switches' change flags */
    SM_UPKEEP_RETRY,     /* something is wrong */
    SM_UPKEEP_NEED_PORT, /* the local port is down */
};

struct sm_schedule {
    cs_time interval;
    cs_time due[SM_SWEEP_KINDS];
    char reason[SM_REASON_SIZE]; /* for the next full sweep */
    bool urgent;                 /* that sweep follows a change */
    bool is_reloaded;            /* it is to apply new settings */
    bool is_demanded;            /* or it is wanted for some other cause than those two */
    cs_time retry_delay;
    cs_time hold; /* grows while alarms keep turning out false */
    cs_time last_ended;
};

struct sm_schedule sm_schedule_create(cs_time interval);

/* A person or the election wants a full sweep now. */
void sm_schedule_demand(struct sm_schedule *schedule, cs_time now, const char *reason);
void sm_schedule_reload(struct sm_schedule *schedule, cs_time now);
/* The fabric may have changed. Any number of alarms make one sweep. */
void sm_schedule_alarm(struct sm_schedule *schedule, cs_time now, const char *reason);
/* The sweep under way has seen to the alarms that came during it. Demands must be made again. */
void sm_schedule_withdraw(struct sm_schedule *schedule);

/* The sweep that is due first. */
enum sm_sweep_kind sm_schedule_next(const struct sm_schedule *schedule);
void sm_schedule_started(struct sm_schedule *schedule, enum sm_sweep_kind kind);

struct sm_sweep_end {
    enum sm_sweep_kind kind;
    enum sm_upkeep upkeep;
    cs_time duration;
    bool false_alarm;
    cs_time looked_at; /* when every switch was last asked, if this sweep has not; or else 0 */
};

void sm_schedule_ended(struct sm_schedule *schedule, struct sm_sweep_end end, cs_time now);

#endif
