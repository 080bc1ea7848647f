/* sm/jobs/balance.h - the job that moves working routes to better places. */
#ifndef FM_SM_JOBS_BALANCE_H
#define FM_SM_JOBS_BALANCE_H

#include "sm/jobs/review.h"

struct sm_balance {
    const atomic_bool *disturbed;       /* the SM is cancelled, or a trap is waiting */
    uint64_t asked[SM_REBALANCE_KINDS]; /* the last requests that a full sweep has begun after */
    uint64_t served[SM_REBALANCE_KINDS];
    struct sm_rebalance under_way[SM_REBALANCE_KINDS];
    bool is_over[SM_REBALANCE_KINDS];
    cs_time next_step; /* of the drift, or CS_NEVER */
    uint64_t quota;    /* the LIDs that it may still move before the next */
    unsigned drifted;  /* steps so far */
    unsigned yields;   /* steps in a row that gave way to a trap */

    /* Either a search is under way, or steps are taken towards its goal. */
    struct sm_search *search;
    struct route_goal goal;
    struct route_aim aim;
    bool *is_spared;       /* for each LID: a workload has moved it since; NULL if none has */
    uint64_t goal_request; /* the rebalance that they are for, or 0 for the drift */
    enum sm_rebalance_kind goal_kind; /* of that rebalance */
    bool is_swept;                    /* a sweep has ended since the search began */
    bool is_upset;                    /* one that changed links or routes */
    bool is_outdated;                 /* their result is to be dropped */
    bool is_unbroken;                 /* the last job was a step that found the fabric as it was */
    bool has_before;                  /* the rebalance has measured the routes that it began with */
    unsigned goals;                   /* that were begun */
    unsigned goals_lost;              /* in a row, to repairs */

    struct sm_search *dry_run;
    uint64_t dry_run_request;
    enum sm_rebalance_kind dry_run_kind;

    struct sm_review review;
};

void sm_balance_free(struct sm_balance *balance);

/* One step of the drift or of a rebalance, or the start or the end of a search. */
extern const struct sm_job sm_balancing;
/* 0 for a request, and CS_NEVER while it waits for a search. */
cs_time sm_balance_due(const struct sm_balance *balance);
/* While no job is due, and routes could be balanced: sees to the searches that run between jobs.
 * Returns when it is next due. */
cs_time sm_balance_idle(struct sm_balance *balance, struct sm_plan *plan, struct sm_status *status,
                        cs_time now);
/* Whether a rebalance is taking all routes back to the initial ones. */
bool sm_balance_is_starting_afresh(const struct sm_balance *balance);
/* The goal at hand, or being searched for, knows nothing of the workload's new routes. */
void sm_balance_spare(struct sm_balance *balance, const struct route_workload *workload);
/* Whether the next step is to stop for the sake of a trap. */
bool sm_balance_gives_way(const struct sm_balance *balance);
/* Stores whether routes are yet to be balanced, for the next master. */
void sm_balance_remember(const struct sm_sweep *sweep);
/* After this job, however it has ended. */
void sm_balance_note_step(const struct sm_sweep *sweep);
/* After a full sweep or a step that was not interrupted: answers requests, and times the drift. */
void sm_balance_conclude(const struct sm_sweep *sweep, struct sm_status *status);

#endif
