/* The job that moves working routes to better places, a step at a time. Healing comes first: the
 * search runs beside it, and a step is as short as a repair. */
#include "sm/jobs/jobs.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "sm/discover/discover.h"
#include "sm/facts.h"
#include "sm/jobs/workloads.h"
#include "sm/plan/routes.h"

#include <stdlib.h>

#define DRIFT_INTERVAL CS_SECOND

enum {
    /* In a row, so that neither a trap storm nor a flapping link puts balancing off for good. */
    MOST_YIELDS = 3,
    MOST_GOALS_LOST = 3,
    /* A step of the drift moves as many LIDs as have this many entries, but at least an LFT
     * block's. */
    ENTRIES_IN_A_STEP = 100000,
};

static bool is_wanted(const struct sm_balance *balance, enum sm_rebalance_kind kind)
{
    return balance->asked[kind] != balance->served[kind];
}

/* Where both kinds are asked for, each is served in its turn. */
static enum sm_rebalance_kind next_rebalance(const struct sm_balance *balance)
{
    return is_wanted(balance, SM_AFRESH) ? SM_AFRESH : SM_REBALANCE;
}

static enum sm_rebalance_kind next_dry_run(const struct sm_balance *balance)
{
    return is_wanted(balance, SM_AFRESH_DRY_RUN) ? SM_AFRESH_DRY_RUN : SM_DRY_RUN;
}

static bool wants_rebalance(const struct sm_balance *balance)
{
    return is_wanted(balance, next_rebalance(balance));
}

static bool wants_dry_run(const struct sm_balance *balance)
{
    return is_wanted(balance, next_dry_run(balance));
}

static bool is_running(const struct sm_search *search)
{
    return search && !sm_search_is_over(search);
}

/* Whether the search or the goal is for what is wanted now. */
static bool is_goal_current(const struct sm_balance *balance)
{
    return wants_rebalance(balance) == (balance->goal_request != 0) &&
           next_rebalance(balance) == balance->goal_kind;
}

static bool is_dry_run_current(const struct sm_balance *balance)
{
    return is_wanted(balance, balance->dry_run_kind) &&
           balance->dry_run_request == balance->asked[balance->dry_run_kind];
}

/* A search may take minutes, in which the other jobs must get their turn. */
cs_time sm_balance_due(const struct sm_balance *balance)
{
    if (wants_dry_run(balance) && !(is_running(balance->dry_run) && is_dry_run_current(balance)))
        return 0;
    if (is_running(balance->search) && is_goal_current(balance))
        return CS_NEVER;
    return wants_rebalance(balance) ? 0 : balance->next_step;
}

cs_time sm_balance_idle(struct sm_balance *balance, struct sm_plan *plan, struct sm_status *status,
                        cs_time now)
{
    struct sm_search *running = is_running(balance->search) ? balance->search : balance->dry_run;

    if (is_running(running)) {
        sm_search_wait(running, balance->disturbed);
        return now;
    }
    if (plan->routing.drifting || wants_rebalance(balance) || wants_dry_run(balance))
        return sm_balance_due(balance);

    cs_time due =
        sm_review_run(&balance->review, plan, status, balance->disturbed, &balance->aim, now);
    if (plan->routing.drifting)
        balance->next_step = now;
    return due;
}

bool sm_balance_gives_way(const struct sm_balance *balance)
{
    return balance->yields < MOST_YIELDS;
}

bool sm_balance_is_starting_afresh(const struct sm_balance *balance)
{
    return is_wanted(balance, SM_AFRESH);
}

void sm_balance_spare(struct sm_balance *balance, const struct route_workload *workload)
{
    if (!balance->search && !route_goal_has_moves(&balance->goal))
        return;
    if (!balance->is_spared)
        balance->is_spared = cs_alloc(FABRIC_MAX_UNICAST_LID + 1, sizeof(bool));
    for (size_t i = 0; i < (size_t)workload->servers * workload->rails; i++)
        balance->is_spared[workload->members[i].lid] = true;
}

void sm_balance_free(struct sm_balance *balance)
{
    free(balance->is_spared);
    sm_search_destroy(balance->search);
    sm_search_destroy(balance->dry_run);
    sm_search_destroy(balance->review.search);
    route_goal_free(&balance->goal);
    route_aim_free(&balance->aim);
}

/* Returns whether it is over. A trap that has come already allows no wait. */
static bool await(struct sm_sweep *sweep, struct sm_search *search)
{
    bool is_over =
        sm_search_wait(search, sweep->is_alarmed ? NULL : sweep->parts.balance->disturbed);

    sweep->gave_way = !is_over && (sweep->is_alarmed || *sweep->plan->cancelled ||
                                   sm_workloads_are_awaited(sweep->parts.workloads));
    return is_over;
}

/* ---- The goal ---- */

static void give_up_goal(struct sm_balance *balance)
{
    route_goal_free(&balance->goal);
    balance->is_outdated = balance->search != NULL;
    if (balance->search)
        sm_search_cancel(balance->search);
}

static void start_search(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;
    bool is_done =
        (balance->goal.moves.are_the_last && !balance->is_upset && !balance->is_spared) ||
        balance->goals == SM_MOST_GOALS;
    struct sm_search_order order = {.measures = balance->goal_request && !balance->has_before,
                                    .finds_goal = !is_done,
                                    .measures_if_balanced = balance->goal_request,
                                    .is_afresh =
                                        balance->goal_request && sm_is_afresh(balance->goal_kind)};

    route_goal_free(&balance->goal);
    if (!is_done)
        sm_review_make_way(&balance->review, sweep);
    balance->is_swept = balance->is_upset = balance->is_outdated = false;
    free(balance->is_spared);
    balance->is_spared = NULL;
    balance->search = sm_search_start(sweep->plan, order, &balance->aim);
}

static void end_balancing(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;

    if (balance->drifted)
        cs_log(sweep->env->log, CS_LOG_INFO, "routes have drifted back to balance, in %u step%s",
               balance->drifted, cs_plural(balance->drifted));
    sweep->plan->routing.drifting = false;
    balance->is_over[balance->goal_kind] = balance->goal_request;
    sm_review_settle(&balance->review, sweep, balance->goals == SM_MOST_GOALS);
    balance->drifted = balance->goals = balance->goals_lost = 0;
    balance->quota = 0;
    route_aim_free(&balance->aim);
}

/* Returns whether its result holds. */
static bool end_search(struct sm_balance *balance, const struct sm_plan *plan)
{
    bool is_rewired = balance->is_swept && sm_search_has_other_links(balance->search, plan->fabric);
    bool still_fits = !balance->is_swept || sm_search_still_fits(balance->search, plan);
    struct sm_search_result result = sm_search_end(balance->search);
    struct sm_rebalance *outcome = &balance->under_way[balance->goal_kind];

    if (!balance->is_outdated)
        sm_roll_adopt(plan->workloads, &result.workloads, plan->env->store);
    sm_roll_copy_free(&result.workloads);
    balance->search = NULL;
    balance->aim = result.aim;
    balance->goal = result.goal;
    if (balance->is_outdated || (!still_fits && result.goal.moves.are_inseparable)) {
        route_goal_free(&balance->goal);
        return false;
    }
    if (balance->goal_request) {
        outcome->before = balance->has_before ? outcome->before : result.quality;
        outcome->after = result.quality;
        balance->has_before = true;
        route_goal_sort(&balance->goal);
    }
    balance->goals += route_goal_has_moves(&balance->goal);
    return route_goal_has_moves(&balance->goal) || !is_rewired;
}

/* False if the search goes on, or the routes are balanced. */
static bool find_goal(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;

    while (!route_goal_has_moves(&balance->goal)) {
        if (!balance->search)
            start_search(sweep);
        if (!await(sweep, balance->search))
            return false;
        if (end_search(balance, sweep->plan) && !route_goal_has_moves(&balance->goal)) {
            end_balancing(sweep);
            return false;
        }
    }
    return true;
}

/* ---- A step ---- */

static bool is_step_due(const struct sm_sweep *sweep)
{
    const struct sm_balance *balance = sweep->parts.balance;

    return !sweep->again && (wants_rebalance(balance) ||
                             (sweep->plan->routing.drifting && balance->next_step <= sweep->now));
}

/* The router refuses where the fabric has changed too much. The next search starts from there. */
static void plan_step(struct sm_sweep *sweep, uint32_t most_lids)
{
    struct sm_balance *balance = sweep->parts.balance;
    struct sm_plan *plan = sweep->plan;
    struct route_job job = sm_routing_job(plan);
    struct route_tables tables;

    /* Once begun, a short step is over sooner than the router could take it back. */
    sweep->cause.gives_way &= balance->goal.moves.are_inseparable;
    balance->goal.is_spared = balance->is_spared;
    plan->routing.news.is_laid_anew |=
        balance->goal.moves.are_inseparable || sm_balance_is_starting_afresh(balance);
    if (route_goal_step(&balance->goal, &job, most_lids, &tables))
        plan->routes = (struct sm_routes){
            .state = SM_ROUTES_PLANNED, .tables = tables, .lanes = job.lanes, .by_choice = true};
    balance->goals_lost = 0;
}

static enum sm_step take_step(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;
    enum sm_rebalance_kind kind = next_rebalance(balance);
    struct sm_rebalance *outcome = &balance->under_way[kind];
    const struct route_tables *tables = &sweep->plan->routes.tables;
    uint64_t request = is_wanted(balance, kind) ? balance->asked[kind] : 0;

    if (!is_goal_current(balance)) {
        give_up_goal(balance);
        balance->goals = 0;
        balance->has_before = outcome->steps > 0;
    }
    balance->goal_request = request;
    balance->goal_kind = kind;
    sweep->gave_way = sm_is_to_give_way(sweep);
    if (sweep->gave_way)
        return SM_DONE;
    /* A rebalance's later searches are short, and other jobs would only copy its half-way state. */
    if (!find_goal(sweep))
        return outcome->steps && balance->search && !sweep->gave_way ? SM_AGAIN : SM_DONE;
    if (request) {
        plan_step(sweep, UINT32_MAX);
        outcome->steps++;
        outcome->lids_moved += tables->lids_changed;
        outcome->routes_moved += tables->routes_moved;
        return SM_DONE;
    }
    if (!balance->quota) {
        balance->quota = sweep->env->config.rebalance_rate;
        balance->drifted++;
    }

    uint32_t taken = balance->goal.taken;
    uint32_t limit = CS_MAX(ENTRIES_IN_A_STEP / balance->goal.switch_count, FABRIC_LFT_BLOCK);
    plan_step(sweep, (uint32_t)CS_MIN(limit, balance->quota));
    balance->quota -= CS_MIN(balance->goal.taken - taken, balance->quota);
    if (!route_goal_has_moves(&balance->goal))
        balance->quota = 0;
    return SM_DONE;
}

/* ---- A dry run ---- */

static bool is_dry_run_due(const struct sm_sweep *sweep)
{
    return wants_dry_run(sweep->parts.balance) && !sweep->again && !sweep->written.lft_blocks &&
           !sweep->gave_way;
}

/* It tells of the fabric as it was when it began, which was after the request. */
static enum sm_step begin_dry_run(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;

    if (!balance->dry_run) {
        enum sm_rebalance_kind kind = balance->dry_run_kind = next_dry_run(balance);
        struct sm_search_order order = {.is_dry_run = true, .is_afresh = sm_is_afresh(kind)};

        balance->dry_run_request = balance->asked[kind];
        balance->dry_run = sm_search_start(sweep->plan, order, &(struct route_aim){0});
    }
    return SM_DONE;
}

static enum sm_step await_dry_run(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;
    enum sm_rebalance_kind kind = balance->dry_run_kind;
    bool is_current = is_dry_run_current(balance);

    if (!is_current)
        sm_search_cancel(balance->dry_run);
    sweep->gave_way = sm_is_to_give_way(sweep);
    if (sweep->gave_way || !await(sweep, balance->dry_run))
        return sweep->gave_way || is_current ? SM_DONE : SM_AGAIN;
    balance->under_way[kind] = sm_search_end(balance->dry_run).dry_run;
    balance->dry_run = NULL;
    balance->is_over[kind] = is_current;
    return SM_DONE;
}

/* ---- The job ---- */

static bool may_have_changed(const struct sm_sweep *sweep)
{
    return !sweep->cause.follows_sweep && !sweep->parts.balance->is_unbroken;
}

static const struct sm_phase check = {may_have_changed, {&sm_check_local_port, &sm_check_trunks}};
static const struct sm_stage step = {"balance", is_step_due, .steps = {take_step}};
static const struct sm_stage dry_run = {"dry-run", is_dry_run_due,
                                        .steps = {begin_dry_run, await_dry_run}};

const struct sm_job sm_balancing = {SM_AMENDS_MODEL,
                                    {&check, SM_PHASE(&step), &sm_commit, SM_PHASE(&dry_run)}};

void sm_balance_remember(const struct sm_sweep *sweep)
{
    const struct sm_routing *routing = &sweep->plan->routing;

    if (sweep->role.state == IB_SM_MASTER &&
        sweep->role.term == sweep->parts.mastership->succeeded_term)
        sm_fact_set(sweep->env->store, SM_FACT_DRIFTING, routing->drifting || routing->bringing_up);
}

/* Why routes cannot be balanced, or NULL if the next job may. */
static const char *obstacle(const struct sm_sweep *sweep)
{
    if (sweep->role.state != IB_SM_MASTER || sweep->env->observe)
        return "this SM is not master";
    if (sweep->again || sweep->gave_way)
        return NULL;
    if (sweep->end != SM_COMPLETED)
        return "the sweep could not finish; see the problems in the status";
    if (!sm_lfts_are_writable(sweep->fabric, sweep->changes))
        return "a switch cannot be written; see the problems in the status";
    return NULL;
}

static void answer(struct sm_balance *balance, enum sm_rebalance_kind kind, const char *refusal,
                   struct sm_status *status)
{
    struct sm_rebalance *outcome = &balance->under_way[kind];

    if (!is_wanted(balance, kind) || !(balance->is_over[kind] || refusal))
        return;
    if (!balance->is_over[kind])
        outcome->refusal = refusal;
    outcome->served = balance->served[kind] = balance->asked[kind];
    sm_status_show_rebalance(status, kind, outcome);
    *outcome = (struct sm_rebalance){0};
    balance->is_over[kind] = false;
    if (kind == balance->goal_kind)
        balance->has_before = false;
}

/* After a repair the goal is still safe, but may no longer be the best. */
static void note_sweep(const struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;
    bool is_under_way = balance->search || route_goal_has_moves(&balance->goal);

    balance->is_swept = true;
    balance->is_upset |= sweep->plan->routing.is_upset;
    balance->is_unbroken = false;
    if (!is_under_way || balance->is_outdated)
        return;
    if (balance->goal.moves.are_inseparable ||
        (sweep->written.lft_blocks && balance->goals_lost++ < MOST_GOALS_LOST))
        give_up_goal(balance);
}

/* Frees what nobody is waiting for, without waiting for it. */
static void let_go(struct sm_balance *balance, bool may_drift)
{
    if (!may_drift && !wants_rebalance(balance)) {
        give_up_goal(balance);
        sm_search_let_go(&balance->search);
        route_aim_free(&balance->aim);
        balance->goals = 0;
    }
    if (!wants_dry_run(balance))
        sm_search_let_go(&balance->dry_run);
}

void sm_balance_conclude(const struct sm_sweep *sweep, struct sm_status *status)
{
    struct sm_balance *balance = sweep->parts.balance;
    struct sm_routing *routing = &sweep->plan->routing;
    const char *refusal = obstacle(sweep);

    if (sweep->progress != SM_BEGUN)
        note_sweep(sweep);
    sm_review_note(&balance->review, sweep, status);
    if (routing->drifting || balance->is_over[balance->goal_kind])
        sm_status_show_shortfall(status, NULL);
    for (enum sm_rebalance_kind kind = 0; kind < SM_REBALANCE_KINDS; kind++)
        answer(balance, kind, refusal, status);
    routing->bringing_up &= sweep->end != SM_COMPLETED;
    if (sweep->role.state != IB_SM_MASTER) {
        routing->drifting = false;
        routing->description[0] = '\0';
    }
    let_go(balance, routing->drifting && !refusal);
    sm_balance_remember(sweep);
    /* The sweep that finds an obstacle gone takes the drift up again. */
    if (!routing->drifting || refusal)
        balance->next_step = CS_NEVER;
    else if (balance->next_step == CS_NEVER)
        balance->next_step = sweep->now + DRIFT_INTERVAL;
}

void sm_balance_note_step(const struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;

    if (is_wanted(balance, balance->goal_kind)) {
        balance->under_way[balance->goal_kind].blocks_written += sweep->written.lft_blocks;
        balance->under_way[balance->goal_kind].routes_paused += sweep->written.routes_paused;
    }
    if (sweep->gave_way || !sweep->again)
        balance->yields = sweep->gave_way ? balance->yields + 1 : 0;
    balance->is_unbroken =
        sweep->end == SM_COMPLETED && !sweep->again && !sweep->gave_way &&
        (balance->quota || wants_rebalance(balance) || sm_balance_due(balance) == 0) &&
        !balance->is_over[balance->goal_kind] && !balance->is_over[balance->dry_run_kind];
    /* A step that found the fabric changed stays due, and follows the sweep that comes of it. */
    if (balance->next_step <= sweep->began_at && !balance->is_unbroken &&
        (sweep->cause.follows_sweep || !sweep->again))
        balance->next_step = sweep->now + DRIFT_INTERVAL;
}
