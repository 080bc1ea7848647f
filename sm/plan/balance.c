/* Moves working routes to better places, one step in each sweep. Healing comes first: a step
 * gives way to a trap. */
#include "sm/sweep/stages.h"

#include "cs/text.h"
#include "route/verify/check.h"
#include "sm/facts.h"
#include "sm/plan/routing.h"

#define DRIFT_INTERVAL CS_SECOND

enum {
    MOST_YIELDS = 3,       /* in a row, so that a trap storm cannot put balancing off for good */
    MOST_FALSE_STARTS = 8, /* of a dry run, which a trap sends back to its beginning */
    MOST_STEPS = 40, /* of one rebalance, well above what it takes; a drift may move as many LIDs */
};

bool sm_balance_gives_way(const struct sm_pass *pass)
{
    return pass->alarmed && pass->memory->balance.yields < MOST_YIELDS;
}

/* False if the step had to give way; its plan is then incomplete. */
static bool plan_step(struct sm_pass *pass, const struct fabric *fabric, uint32_t limit)
{
    struct sm_memory *memory = pass->memory;
    struct route_job job = sm_routing_job(pass);

    job.fabric = fabric;
    job.drift_limit = limit;
    if (memory->balance.yields < MOST_YIELDS)
        job.cancelled = memory->disturbed;
    if (!sm_balance_gives_way(pass))
        sm_routing_plan(pass, &job, ROUTE_DRIFT);
    if (!sm_balance_gives_way(pass) && !route_is_cancelled(&job))
        return true;
    memory->balance.yields++;
    return false;
}

static struct route_quality measure(const struct sm_pass *pass, const struct fabric *fabric)
{
    return route_measure(fabric, pass->hints);
}

static void count_step(struct sm_rebalance *outcome, const struct route_tables *plan)
{
    outcome->steps++;
    outcome->lids_moved += plan->lids_changed;
    outcome->routes_moved += plan->routes_moved;
}

static void conclude(struct sm_pass *pass, enum sm_rebalance_kind kind, const struct fabric *fabric)
{
    struct sm_rebalance *outcome = &pass->memory->balance.under_way[kind];

    outcome->after = outcome->steps ? measure(pass, fabric) : outcome->before;
    pass->memory->balance.yields = 0;
    pass->rebalanced[kind] = true;
}

static void end_drift(struct sm_pass *pass)
{
    struct sm_balance *balance = &pass->memory->balance;

    if (balance->drifted)
        cs_log(pass->env->log, CS_LOG_INFO, "routes have drifted back to balance, in %u step%s",
               balance->drifted, cs_plural(balance->drifted));
    balance->drifting = false;
    balance->drifted = balance->yields = 0;
}

/* A sweep that has healed something publishes that first. */
static bool may_move_routes(const struct sm_pass *pass)
{
    return !pass->blocks_written && !pass->fabric_moved && !pass->sweep_again &&
           sm_routing_is_in_force(pass);
}

bool sm_wants_balance(struct sm_pass *pass)
{
    pass->rerouted = false;
    return (pass->may_drift || pass->rebalancing[SM_REBALANCE]) && may_move_routes(pass);
}

static bool has_gone_on_too_long(const struct sm_pass *pass)
{
    const struct sm_balance *balance = &pass->memory->balance;

    if (pass->rebalancing[SM_REBALANCE])
        return balance->under_way[SM_REBALANCE].steps == MOST_STEPS;
    return balance->drifted > MOST_STEPS * (pass->top / pass->env->config.rebalance_rate + 1);
}

enum sm_step sm_balance(struct sm_pass *pass)
{
    struct sm_balance *balance = &pass->memory->balance;
    struct sm_rebalance *outcome = &balance->under_way[SM_REBALANCE];
    bool at_once = pass->rebalancing[SM_REBALANCE];

    pass->balancing = true;
    if (at_once && !outcome->steps)
        outcome->before = measure(pass, pass->fabric);
    if (!plan_step(pass, pass->fabric, at_once ? 0 : (uint32_t)pass->env->config.rebalance_rate))
        return SM_DONE;
    pass->rerouted = pass->plan.lids_changed && !has_gone_on_too_long(pass);
    if (pass->rerouted && at_once) {
        count_step(outcome, &pass->plan);
    } else if (pass->rerouted) {
        balance->drifted++;
    } else {
        end_drift(pass);
        if (at_once)
            conclude(pass, SM_REBALANCE, pass->fabric);
    }
    return SM_DONE;
}

/* Puts the plan's tables into the model, as if they had been written. */
static void pretend(struct fabric *fabric, const struct route_tables *plan,
                    struct sm_rebalance *outcome)
{
    FABRIC_EACH_NODE(id, fabric) {
        struct fabric_lft *present = fabric->nodes[id].lft;

        if (!plan->by_node[id])
            continue;

        struct fabric_lft *table = fabric_lft_copy(plan->by_node[id]);
        for (uint32_t block = 0; block < table->block_count; block++) {
            table->confirmed[block] = true;
            outcome->blocks_written += !fabric_lft_same_block(present, table, block);
        }
        fabric->nodes[id].lft = table;
        fabric_lft_release(present);
    }
}

bool sm_wants_dry_run(struct sm_pass *pass)
{
    return pass->rebalancing[SM_DRY_RUN] && may_move_routes(pass);
}

enum sm_step sm_dry_run(struct sm_pass *pass)
{
    struct sm_balance *balance = &pass->memory->balance;
    struct sm_rebalance *outcome = &balance->under_way[SM_DRY_RUN];
    struct route_verdict verdict;

    pass->balancing = true;
    if (pass->round == 0) {
        pass->scratch = fabric_copy(pass->fabric);
        *outcome = (struct sm_rebalance){.before = measure(pass, pass->scratch)};
    }
    if (pass->alarmed) {
        pass->rebalanced[SM_DRY_RUN] = ++balance->false_starts == MOST_FALSE_STARTS;
        outcome->refusal = "traps keep interrupting it; try again when the fabric is quiet";
        return SM_DONE;
    }
    /* The next round shows whether the trap that cancelled a step calls for a sweep. */
    if (!plan_step(pass, pass->scratch, 0))
        return SM_AGAIN;
    balance->yields = 0;

    struct route_job job = sm_routing_job(pass);
    job.trees = pass->plan.trees;
    if (pass->plan.lids_changed && !route_check(&job, pass->plan.by_node, &verdict))
        outcome->refusal = "the balanced routes failed their check";
    if (!pass->plan.lids_changed || outcome->refusal || outcome->steps == MOST_STEPS) {
        conclude(pass, SM_DRY_RUN, pass->scratch);
        return SM_DONE;
    }
    count_step(outcome, &pass->plan);
    pretend(pass->scratch, &pass->plan, outcome);
    return SM_AGAIN;
}

/* Why routes cannot be balanced, or NULL if the next sweep may. */
static const char *obstacle(const struct sm_pass *pass, bool completed)
{
    if (pass->role.state != IB_SM_MASTER || pass->env->observe)
        return "this SM is not master";
    if (pass->fabric_moved || pass->sweep_again || pass->gave_way)
        return NULL;
    if (!completed)
        return "the sweep could not finish; see the problems in the status";
    if (!sm_routing_is_in_force(pass))
        return "a switch cannot be written; see the problems in the status";
    return NULL;
}

bool sm_balance_take_outcome(const struct sm_pass *pass, bool completed,
                             enum sm_rebalance_kind kind, struct sm_rebalance *outcome)
{
    struct sm_rebalance *under_way = &pass->memory->balance.under_way[kind];
    const char *refusal = pass->rebalanced[kind] ? under_way->refusal : obstacle(pass, completed);

    if (!pass->rebalancing[kind] || !(pass->rebalanced[kind] || refusal))
        return false;
    *outcome = *under_way;
    outcome->refusal = refusal;
    *under_way = (struct sm_rebalance){0};
    if (kind == SM_DRY_RUN)
        pass->memory->balance.false_starts = 0;
    return true;
}

void sm_balance_remember(const struct sm_pass *pass)
{
    const struct sm_balance *balance = &pass->memory->balance;

    if (pass->role.state == IB_SM_MASTER && pass->role.term == pass->memory->succeeded_term)
        sm_fact_set(pass->env->store, SM_FACT_DRIFTING, balance->drifting || balance->bringing_up);
}

void sm_balance_plan_drift(const struct sm_pass *pass, bool completed, cs_time now)
{
    struct sm_balance *balance = &pass->memory->balance;

    balance->bringing_up &= !completed;
    balance->drifting &= pass->role.state == IB_SM_MASTER;
    sm_balance_remember(pass);
    /* The sweep that finds an obstacle gone takes the drift up again. */
    if (!balance->drifting || obstacle(pass, completed))
        balance->next_step = CS_NEVER;
    else if (pass->may_drift || balance->next_step == CS_NEVER)
        balance->next_step = now + DRIFT_INTERVAL;
}
