#include "sm/jobs/review.h"

#include "cs/alloc.h"
#include "sm/facts.h"
#include "sm/jobs/jobs.h"

/* Many a cable that goes is back within this time, or is followed by its neighbours. */
#define LEAST_DELAY (3 * CS_SECOND)

/* The delay grows with the tables, as the time for routing them does. */
enum {
    ENTRIES_FOR_A_SECOND = 400000,
    /* Each further change puts it off again, up to this many times as long in all. */
    MOST_DELAYS = 10,
    MOST_TIMES_LONGER_FOR_HOSTS = 100,
};

static cs_time delay(const struct sm_plan *plan)
{
    return LEAST_DELAY + (cs_time)(sm_count_lft_entries(plan) * CS_SECOND / ENTRIES_FOR_A_SECOND);
}

static void schedule(struct sm_review *review, const struct sm_plan *plan, cs_time now,
                     unsigned times_longer)
{
    cs_time wait = delay(plan), latest = now + CS_MAX(times_longer, MOST_DELAYS) * wait;

    review->latest = review->due ? cs_earlier(review->latest, latest) : latest;
    review->due = cs_earlier(now + times_longer * wait, review->latest);
}

static void remember(struct sm_review *review, const struct sm_env *env, enum sm_routes_past past)
{
    review->may_drift = past == SM_ROUTES_UPSET;
    sm_fact_set(env->store, SM_FACT_ROUTES, past);
}

static void cancel(struct sm_review *review)
{
    sm_search_let_go(&review->search);
    review->is_cancelled = true;
}

static void owe(struct sm_review *review, const struct sm_sweep *sweep, unsigned times_longer)
{
    schedule(review, sweep->plan, sweep->now, times_longer);
    remember(review, sweep->env, SM_ROUTES_UPSET);
}

void sm_review_owe(struct sm_review *review, const struct sm_sweep *sweep)
{
    owe(review, sweep, 1);
}

/* Where some return while others are away, the routes must not follow each of them. So such reviews
 * wait longer and longer, for as long as they keep coming. */
static void owe_for_hosts(struct sm_review *review, const struct sm_sweep *sweep)
{
    bool is_in_a_row =
        review->times_longer &&
        sweep->now < review->for_hosts_at + MOST_TIMES_LONGER_FOR_HOSTS * delay(sweep->plan);

    review->times_longer =
        is_in_a_row ? CS_MIN(4 * review->times_longer, MOST_TIMES_LONGER_FOR_HOSTS) : 1;
    owe(review, sweep, review->times_longer);
    review->for_hosts_at = review->due;
}

void sm_review_make_way(struct sm_review *review, const struct sm_sweep *sweep)
{
    cancel(review);
    review->due = 0;
    review->is_promised = true;
    remember(review, sweep->env, SM_ROUTES_UPSET);
}

void sm_review_settle(struct sm_review *review, const struct sm_sweep *sweep, bool was_cut_off)
{
    review->is_promised = false;
    if (review->due)
        return;
    remember(review, sweep->env, SM_ROUTES_SETTLED);
    if (was_cut_off)
        schedule(review, sweep->plan, sweep->now, 1);
}

/* What another SM has routed stays as it is, even where this one has had to mend it. */
static void begin_term(struct sm_review *review, const struct sm_sweep *sweep)
{
    uint64_t past = sm_fact(sweep->env->store, SM_FACT_ROUTES);

    review->term = sweep->role.term;
    review->may_drift = false;
    if (past == SM_ROUTES_UPSET || (past == SM_ROUTES_SETTLED && sweep->plan->routing.is_upset))
        sm_review_owe(review, sweep);
    else
        schedule(review, sweep->plan, sweep->now, 1);
}

void sm_review_note(struct sm_review *review, const struct sm_sweep *sweep,
                    struct sm_status *status)
{
    struct sm_routing *routing = &sweep->plan->routing;

    if (sweep->role.state != IB_SM_MASTER) {
        cancel(review);
        review->due = 0;
        review->is_promised = false;
        sm_status_show_shortfall(status, NULL);
        return;
    }
    if (sweep->end != SM_COMPLETED)
        return;
    if (routing->bringing_up) {
        review->term = sweep->role.term;
        cancel(review);
        review->due = 0;
        sm_review_settle(review, sweep, false);
        sm_status_show_shortfall(status, NULL);
    } else if (review->term != sweep->role.term) {
        begin_term(review, sweep);
    } else if (routing->is_upset) {
        sm_review_owe(review, sweep);
    } else if (routing->has_old_hosts && !review->due) {
        owe_for_hosts(review, sweep);
    }
    routing->is_upset = routing->has_old_hosts = false;
}

static void conclude(struct sm_review *review, struct sm_plan *plan, struct sm_status *status,
                     const struct route_shortfall *shortfall)
{
    bool is_short = route_falls_short(shortfall);

    plan->routing.drifting = is_short && review->may_drift && plan->env->config.rebalance_rate;
    sm_status_show_shortfall(status, plan->routing.drifting ? NULL : shortfall);
    *cs_counters_get(plan->env->counters, "route.reviews") += 1;
    if (!is_short && !review->due)
        remember(review, plan->env, SM_ROUTES_SETTLED);
}

cs_time sm_review_run(struct sm_review *review, struct sm_plan *plan, struct sm_status *status,
                      const atomic_bool *disturbed, struct route_aim *aim, cs_time now)
{
    if (review->is_promised)
        schedule(review, plan, now, 1);
    review->is_promised = false;
    if (!review->search && (!review->due || review->due > now))
        return review->due ? review->due : CS_NEVER;
    if (!review->search) {
        review->due = 0;
        review->is_cancelled = false;
        review->search = sm_search_start(plan, (struct sm_search_order){.is_review = true},
                                         &(struct route_aim){0});
    }
    if (!sm_search_wait(review->search, disturbed))
        return now;

    struct sm_search_result result = sm_search_end(review->search);
    review->search = NULL;
    if (!review->is_cancelled)
        conclude(review, plan, status, &result.shortfall);
    route_aim_free(plan->routing.drifting ? aim : &result.aim);
    if (plan->routing.drifting)
        *aim = result.aim;
    return now;
}
