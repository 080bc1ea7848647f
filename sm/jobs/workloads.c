#include "sm/jobs/workloads.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "sm/discover/discover.h"
#include "sm/jobs/jobs.h"

#include <stdlib.h>
#include <string.h>

/* A prolog waits for the answer, so no fault may hold it up for long. */
#define ROUTING_PATIENCE (5 * CS_SECOND)
#define FIRST_RETRY (10 * CS_SECOND)
#define LAST_RETRY (600 * CS_SECOND)
#define STORE_PATIENCE CS_SECOND
#define STORE_POLL (CS_MS / 2)

enum {
    MOST_FAILURES = 3 /* of one task, each of which costs a sweep */
};

struct sm_workloads sm_workloads_create(struct cs_wakeup *wakeup)
{
    return (struct sm_workloads){
        .orders =
            cs_orders_create(SM_MOST_WORKLOAD_ORDERS, sizeof(struct sm_workload_order), wakeup)};
}

void sm_workloads_free(struct sm_workloads *workloads)
{
    while (sm_workloads_are_awaited(workloads)) {
        struct sm_workload_order *order = cs_orders_at(workloads->orders, ++workloads->taken);

        sm_workload_free(&order->workload);
    }
    cs_orders_destroy(workloads->orders);
    sm_roll_free(&workloads->roll);
}

bool sm_workloads_are_awaited(const struct sm_workloads *workloads)
{
    return cs_orders_placed(workloads->orders) != workloads->taken;
}

/* ---- Orders ---- */

/* NULL if there is none. */
static struct sm_workload_order *order_under_way(const struct sm_workloads *workloads)
{
    return workloads->taken == workloads->done ? NULL
                                               : cs_orders_at(workloads->orders, workloads->taken);
}

static bool is_the_same(const struct sm_workload *a, const struct sm_workload *b)
{
    return a->servers == b->servers && a->rails == b->rails &&
           memcmp(a->guids, b->guids, sm_workload_size(a) * sizeof(*a->guids)) == 0;
}

static void end_rivals(struct sm_roll *roll, const struct sm_env *env,
                       struct sm_workload_order *order)
{
    char *ids;
    size_t size;
    FILE *out = cs_stream_open(&ids, &size);

    sm_roll_end_rivals(roll, env->store, &order->workload, out);
    cs_stream_close(out);
    while (size >= sizeof(order->replaced))
        size = (size_t)((char *)memrchr(ids, ' ', size) - ids);
    memcpy(order->replaced, ids, size);
    free(ids);
}

static void obey(struct sm_roll *roll, struct sm_plan *plan, struct sm_workload_order *order,
                 cs_time now)
{
    struct sm_enrolled *known = sm_roll_find(roll, order->workload.id);

    if (order->removes) {
        order->is_news = known != NULL;
        if (known)
            sm_roll_end(roll, known, plan->env->store);
    } else if (!known && roll->count >= SM_MOST_WORKLOADS) {
        order->refusal = "there are too many jobs; see fmctl job list";
    } else if (!known || !is_the_same(&known->stored, &order->workload)) {
        order->is_news = true;
        end_rivals(roll, plan->env, order);
        order->workload.added = (uint64_t)(now + plan->env->calendar);
        sm_roll_add(roll, plan, &order->workload);
    } else {
        known->not_before = 0;
    }
}

/* Only a master is given the plan. */
static void take_order(struct sm_workloads *workloads, struct sm_plan *plan, cs_time now)
{
    struct sm_workload_order *order = cs_orders_at(workloads->orders, ++workloads->taken);

    if (plan)
        obey(&workloads->roll, plan, order, now);
    free(order->workload.hosts);
    free(order->workload.guids);
    order->workload.hosts = NULL;
    order->workload.guids = NULL;
}

/* Whoever is told that an order is done relies on its outlasting a crash. */
static cs_time answer_orders(struct sm_workloads *workloads, const struct sm_env *env, cs_time now)
{
    uint64_t served = cs_orders_served(workloads->orders), before = served;

    for (; served < workloads->done; served++) {
        const struct sm_workload_order *order = cs_orders_at(workloads->orders, served + 1);

        if (now < order->patience_ends &&
            store_durability(env->store, order->store_mark) == STORE_SAVING)
            break;
    }
    if (served != before) {
        cs_orders_serve(workloads->orders, served);
        if (env->swept)
            env->swept(env->listener);
    }
    return served < workloads->done ? now + STORE_POLL : CS_NEVER;
}

static void refuse_orders(struct sm_workloads *workloads, cs_time now)
{
    while (workloads->done < workloads->seen) {
        if (!order_under_way(workloads))
            take_order(workloads, NULL, now);
        order_under_way(workloads)->refusal = "this SM is no longer master";
        workloads->done++;
    }
}

/* Why no routes can move now, or NULL. 'may_pass' tells whether that should soon end. */
static const char *find_obstacle(const struct sm_parts *parts, bool *may_pass)
{
    const struct sm_model *model = parts->model;

    *may_pass = !model->fabric->has_unseen_switches;
    if (model->fabric->has_unseen_switches)
        return "the LFT of a switch that does not answer is not known";
    if (!model->is_in_force || model->is_all_changed)
        return "the last sweep could not finish";
    if (sm_balance_is_starting_afresh(parts->balance))
        return "all routes are being laid afresh";
    return NULL;
}

/* The one whose routes the order waits for, or NULL. */
static struct sm_enrolled *awaited_by(const struct sm_roll *roll,
                                      const struct sm_workload_order *order)
{
    struct sm_enrolled *next = sm_roll_next(roll, CS_NEVER);

    if (order->refusal || order->obstacle || !next)
        return NULL;
    if (next->task == ROUTE_WITHDRAW)
        return next;

    struct sm_enrolled *own = sm_roll_find(roll, order->workload.id);
    return own && own->has_task ? own : NULL;
}

static uint32_t most_flows_of(struct sm_roll *roll, const struct sm_plan *plan,
                              struct sm_enrolled *enrolled)
{
    return route_judge_rings(&roll->loads, plan->routing.cache, &enrolled->routes, false)
        .most_flows;
}

static void finish_order(struct sm_workloads *workloads, const struct sm_plan *plan,
                         const char *obstacle, cs_time now)
{
    struct sm_workload_order *order = order_under_way(workloads);
    struct sm_enrolled *own = sm_roll_find(&workloads->roll, order->workload.id);

    if (awaited_by(&workloads->roll, order))
        order->obstacle = obstacle ? obstacle : "the routes could not be written in time";
    if (own && !obstacle && workloads->roll.is_counted)
        order->most_flows = most_flows_of(&workloads->roll, plan, own);
    if (!order->most_flows_before)
        order->most_flows_before = order->most_flows;
    order->store_mark = store_mark(plan->env->store);
    order->patience_ends = now + STORE_PATIENCE;
    store_hurry(plan->env->store);
    workloads->done++;
    if (order->left_out)
        cs_log_limited(plan->env->log, &workloads->warning_limit, now, CS_LOG_WARNING,
                       "job %s is routed without %u name%s that no server here has, such as \"%s\"",
                       order->workload.id, order->left_out, cs_plural(order->left_out),
                       order->first_left_out.text);
    if (order->is_news)
        cs_log(plan->env->log, CS_LOG_DEBUG, "job %s %s: %" PRIu64 " route%s moved",
               order->workload.id, order->removes ? "removed" : "added", order->routes_moved,
               cs_plural(order->routes_moved));
}

/* As sm_workloads_prepare(), for a master that knows the tables. */
static cs_time choose_work(const struct sm_parts *parts, struct sm_plan *plan, cs_time now)
{
    struct sm_workloads *workloads = parts->workloads;
    struct sm_roll *roll = &workloads->roll;
    bool may_pass;
    const char *obstacle = find_obstacle(parts, &may_pass);

    for (;;) {
        if (!obstacle)
            sm_roll_follow(roll, plan);

        const struct sm_workload_order *order = order_under_way(workloads);
        struct sm_enrolled *next = order ? awaited_by(roll, order) : sm_roll_next(roll, now);

        if (order &&
            (!next || !may_pass || (now >= order->patience_ends && (obstacle || next->failures)))) {
            finish_order(workloads, plan, obstacle, now);
        } else if (!order && workloads->taken < workloads->seen) {
            take_order(workloads, plan, now);
        } else if (obstacle || !next) {
            return order ? order->patience_ends : obstacle ? CS_NEVER : sm_roll_due(roll);
        } else {
            workloads->at_hand = next;
            return 0;
        }
    }
}

cs_time sm_workloads_prepare(const struct sm_parts *parts, struct sm_plan *plan,
                             const struct sm_role *role, cs_time now)
{
    struct sm_workloads *workloads = parts->workloads;
    bool is_master = role->state == IB_SM_MASTER;
    cs_time due = CS_NEVER;

    for (uint64_t placed = cs_orders_placed(workloads->orders); workloads->seen < placed;) {
        struct sm_workload_order *order = cs_orders_at(workloads->orders, ++workloads->seen);

        order->patience_ends = now + ROUTING_PATIENCE;
    }
    if (workloads->term && (!is_master || workloads->term != role->term)) {
        sm_roll_free(&workloads->roll);
        workloads->term = 0;
    }
    if (!is_master) {
        plan->routing.news = (struct sm_route_news){0};
        refuse_orders(workloads, now);
    } else if (role->term == parts->model->term) {
        if (!workloads->term)
            sm_roll_load(&workloads->roll, plan->env->store);
        workloads->term = role->term;
        due = choose_work(parts, plan, now);
    }
    return cs_earlier(due, answer_orders(workloads, plan->env, now));
}

/* ---- The job ---- */

static enum sm_step plan_routes(struct sm_sweep *sweep)
{
    struct sm_workloads *workloads = sweep->parts.workloads;
    struct sm_workload_order *order = order_under_way(workloads);
    struct sm_enrolled *enrolled = workloads->at_hand;
    struct sm_plan *plan = sweep->plan;
    struct route_job job = sm_routing_job(plan);
    struct route_tables tables;

    if (order && workloads->roll.is_counted && enrolled->task == ROUTE_PLACE)
        order->most_flows_before = most_flows_of(&workloads->roll, plan, enrolled);
    workloads->has_plan = workloads->roll.is_counted &&
                          route_workload_step(&job, &workloads->roll.loads, &enrolled->routes,
                                              enrolled->task, &tables);
    /* The next try has a router that is up to date. */
    if (!workloads->has_plan) {
        sm_plan_routes_again(plan);
        return SM_DONE;
    }
    plan->routes = (struct sm_routes){SM_ROUTES_PLANNED, tables, job.lanes, .by_choice = true,
                                      .for_workload = true};
    /* Before they are written, so that a successor can take them back. */
    sm_roll_note_routes(&workloads->roll, enrolled, plan->env->store);
    store_hurry(plan->env->store);
    sm_balance_spare(sweep->parts.balance, &enrolled->routes);
    if (order)
        order->routes_moved += tables.routes_moved;
    return SM_DONE;
}

static const struct sm_stage route = {"route-job", .steps = {plan_routes}};

const struct sm_job sm_workload_routing = {
    SM_AMENDS_MODEL, {SM_PHASE(&route, &sm_check_planned_switches), &sm_commit}};

/* Unlike any other task, the first placement is never given up. */
static void put_off(struct sm_workloads *workloads, const struct sm_sweep *sweep)
{
    struct sm_enrolled *enrolled = workloads->at_hand;

    if (!enrolled->retry_delay)
        cs_log_limited(sweep->env->log, &workloads->warning_limit, sweep->now, CS_LOG_WARNING,
                       "the routes for job %s could not be written, and will be tried again",
                       enrolled->stored.id);
    enrolled->retry_delay = CS_MIN(CS_MAX(2 * enrolled->retry_delay, FIRST_RETRY), LAST_RETRY);
    enrolled->not_before = sweep->now + enrolled->retry_delay;
    enrolled->failures = 0;
}

static void end_task(struct sm_workloads *workloads, const struct sm_sweep *sweep, bool is_done)
{
    struct sm_plan *plan = sweep->plan;
    struct sm_roll *roll = &workloads->roll;
    struct sm_enrolled *enrolled = workloads->at_hand;

    if (enrolled->task == ROUTE_WITHDRAW) {
        if (enrolled->routes.has_left_traces || !is_done)
            sm_review_owe(&sweep->parts.balance->review, sweep);
        sm_roll_drop(roll, enrolled, plan->env->store);
    } else if (is_done) {
        route_judge_rings(&roll->loads, plan->routing.cache, &enrolled->routes, true);
        enrolled->has_task = false;
        enrolled->stored.state = SM_WORKLOAD_PLACED;
        sm_roll_note_routes(roll, enrolled, plan->env->store);
    } else if (enrolled->stored.state == SM_WORKLOAD_NEW) {
        put_off(workloads, sweep);
    } else {
        enrolled->has_task = false;
    }
}

bool sm_workloads_conclude(const struct sm_runner *runner)
{
    const struct sm_sweep *sweep = &runner->sweep;
    struct sm_workloads *workloads = sweep->parts.workloads;
    struct sm_workload_order *order = order_under_way(workloads);
    struct sm_routing *routing = &sweep->plan->routing;
    bool is_in_force = sweep->end == SM_COMPLETED && !sweep->again && !routing->is_midway;
    bool is_done = is_in_force && workloads->has_plan && !routing->news.has_other_loads;

    for (size_t i = 0; order && i < runner->record.stage_count; i++) {
        if (runner->record.stages[i].cost.smps &&
            runner->record.stages[i].name != sm_check_planned_switches.name)
            order->write_time += runner->record.stages[i].cost.time;
    }
    if (order)
        order->blocks_written += sweep->written.lft_blocks;
    workloads->roll.is_counted &= is_done;
    /* Beside a switch that cannot be written, every plan may differ from the LFTs in force. */
    routing->news.is_rerouted = routing->news.is_laid_anew = false;
    if (is_done || ++workloads->at_hand->failures == MOST_FAILURES) {
        end_task(workloads, sweep, is_done);
        if (order && !is_done)
            order->obstacle = "the routes could not be written";
    }
    workloads->at_hand = NULL;
    return is_in_force;
}
