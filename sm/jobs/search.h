/* sm/jobs/search.h - the long computations of balancing. Each runs on a thread of its own, on a
 * snapshot, so that a repair neither waits for it nor undoes it. */
#ifndef FM_SM_JOBS_SEARCH_H
#define FM_SM_JOBS_SEARCH_H

#include "route/balance/goal.h"
#include "sm/report.h"
#include "sm/workload/roll.h"

enum {
    SM_MOST_GOALS = 40 /* of one drift or rebalance, well above what it takes */
};

struct sm_search_order {
    bool measures;             /* the routes in force */
    bool finds_goal;           /* the next one */
    bool measures_if_balanced; /* that is, if there is none */
    bool is_dry_run;           /* of a whole rebalance, in place of all that */
    bool is_afresh;            /* the goal, or that rebalance */
    bool is_review;            /* in place of all that, too */
};

struct sm_search_result {
    struct route_goal goal;
    struct sm_roll_copy workloads; /* with their detours from that goal */
    struct route_aim aim;
    struct route_quality quality;
    struct sm_rebalance dry_run;
    struct route_shortfall shortfall;
};

struct sm_search;

/* Takes the aim, and hands it back in the result. */
struct sm_search *sm_search_start(struct sm_plan *plan, struct sm_search_order order,
                                  struct route_aim *aim);
bool sm_search_is_over(const struct sm_search *search);
/* Returns that after a few milliseconds at most, and at once if 'disturbed' is set or NULL. A small
 * fabric's search is short, and is waited for until 'disturbed' is set. */
bool sm_search_wait(struct sm_search *search, const atomic_bool *disturbed);
/* Whether routes may now use other links between switches than in its snapshot. */
bool sm_search_has_other_links(const struct sm_search *search, const struct fabric *fabric);
/* Whether whole tables for its snapshot would do for the plan's fabric: at most, hosts have left.
 */
bool sm_search_still_fits(const struct sm_search *search, const struct sm_plan *plan);
/* It is then soon over, with a result that is of no use. */
void sm_search_cancel(struct sm_search *search);
/* Waits until it is over, and frees it. The caller owns the result. */
struct sm_search_result sm_search_end(struct sm_search *search);
/* Cancels it, and frees the result too. Accepts NULL. */
void sm_search_destroy(struct sm_search *search);
/* Cancels it, and destroys it if that takes no wait. It is then NULL, as it may be already. */
void sm_search_let_go(struct sm_search **search);

/* What the work of a search grows with. */
uint64_t sm_count_lft_entries(const struct sm_plan *plan);

#endif
