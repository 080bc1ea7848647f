/* sm/jobs/review.h - compares the routes with the initial ones, some time after they have changed.
 * It is no job: it sends nothing, and its search runs beside whatever else the SM does. */
#ifndef FM_SM_JOBS_REVIEW_H
#define FM_SM_JOBS_REVIEW_H

#include "sm/jobs/search.h"

struct sm_status;

/* Starts zeroed. */
struct sm_review {
    cs_time due;      /* 0 unless something has changed since the last search began */
    cs_time latest;   /* to which further changes can put it off */
    uint64_t term;    /* the last in which a sweep completed as master */
    bool may_drift;   /* fm itself has put the routes where they are */
    bool is_promised; /* balancing is under way, and one is owed unless that gets to its end */

    cs_time for_hosts_at;  /* when the last was due that returning hosts caused */
    unsigned times_longer; /* than usual, that one waited */

    struct sm_search *search;
    bool is_cancelled;
};

/* After a sweep or a step: owes a review if the routes or the links have changed. */
void sm_review_note(struct sm_review *review, const struct sm_sweep *sweep,
                    struct sm_status *status);
/* The same for any other reason. */
void sm_review_owe(struct sm_review *review, const struct sm_sweep *sweep);
/* A search for balance begins, which takes the place of a review. */
void sm_review_make_way(struct sm_review *review, const struct sm_sweep *sweep);
/* Balancing has ended. If it was cut off, a review is left to tell how far it got. */
void sm_review_settle(struct sm_review *review, const struct sm_sweep *sweep, bool was_cut_off);

/* Between jobs, and not while routes move. Returns when it is next due. If it starts a drift, that
 * gets 'aim'. */
cs_time sm_review_run(struct sm_review *review, struct sm_plan *plan, struct sm_status *status,
                      const atomic_bool *disturbed, struct route_aim *aim, cs_time now);

#endif
