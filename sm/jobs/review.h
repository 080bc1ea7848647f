/* sm/jobs/review.h - compares the routes with the initial ones, some time after they have changed.
 * It is no job: it sends nothing, and its search runs beside whatever else the SM does. */
#ifndef FM_SM_JOBS_REVIEW_H
#define FM_SM_JOBS_REVIEW_H

#include "sm/jobs/search.h"

struct sm_status;

/* Starts zeroed. */
struct sm_review {
    cs_time due;     /* 0 if none is owed */
    uint64_t upsets; /* so far */
    uint64_t term;   /* the last in which a sweep completed as master */
    bool may_drift;  /* fm itself has put the routes where they are */

    struct sm_search *search;
    uint64_t upsets_seen; /* by that */
    bool is_cancelled;
};

/* After a sweep or a step: owes a review if the routes or the links have changed. */
void sm_review_note(struct sm_review *review, const struct sm_sweep *sweep,
                    struct sm_status *status);
/* Owes one for routes that are about to move, in case they do not get all the way. */
void sm_review_owe(struct sm_review *review, const struct sm_sweep *sweep);
/* Balancing has done all that it can, for the fabric as it was after so many upsets. If it was cut
 * off, a review is left to tell how far it got. */
void sm_review_settle(struct sm_review *review, const struct sm_sweep *sweep, uint64_t upsets,
                      bool was_cut_off);
/* The one under way is dropped, and stays owed. */
void sm_review_cancel(struct sm_review *review);

/* Between jobs, and not while routes move. Returns when it is next due. If it starts a drift, that
 * gets 'aim'. */
cs_time sm_review_run(struct sm_review *review, struct sm_plan *plan, struct sm_status *status,
                      const atomic_bool *disturbed, struct route_aim *aim, cs_time now);

#endif
