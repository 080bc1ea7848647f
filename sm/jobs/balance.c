/* The job that moves working routes to better places, a step at a time. Healing comes first: a step
 * gives way to a trap. */
#include "sm/jobs/jobs.h"

#include "cs/text.h"
#include "sm/discover/discover.h"
#include "sm/facts.h"

#define DRIFT_INTERVAL CS_SECOND

enum {
    MOST_YIELDS = 3,       /* in a row, so that a trap storm cannot put balancing off for good */
    MOST_FALSE_STARTS = 8, /* of a dry run, which a trap sends back to its beginning */
    MOST_STEPS = 40, /* of one rebalance, well above what it takes; a drift may move as many LIDs */
};

static bool is_wanted(const struct sm_balance *balance, enum sm_rebalance_kind kind)
{
    return balance->asked[kind] != balance->served[kind];
}

cs_time sm_balance_due(const struct sm_balance *balance)
{
    return is_wanted(balance, SM_REBALANCE) || is_wanted(balance, SM_DRY_RUN) ? 0
                                                                              : balance->next_step;
}

bool sm_balance_gives_way(const struct sm_balance *balance)
{
    return balance->yields < MOST_YIELDS;
}

/* False if the step had to give way; its plan is then incomplete. */
static bool plan_step(struct sm_sweep *sweep, struct sm_plan *plan, uint32_t limit)
{
    const atomic_bool *cancelled =
        sweep->cause.gives_way ? sweep->parts.balance->disturbed : plan->cancelled;

    return !sm_is_to_give_way(sweep) && sm_plan_balancing_step(plan, limit, cancelled);
}

static struct route_quality measure(const struct sm_plan *plan)
{
    return route_measure(plan->fabric, plan->routing.hints, true);
}

static void count_step(struct sm_rebalance *outcome, const struct route_tables *tables)
{
    outcome->steps++;
    outcome->lids_moved += tables->lids_changed;
    outcome->routes_moved += tables->routes_moved;
}

static void finish(struct sm_balance *balance, enum sm_rebalance_kind kind,
                   const struct sm_plan *plan)
{
    struct sm_rebalance *outcome = &balance->under_way[kind];

    outcome->after = outcome->steps ? measure(plan) : outcome->before;
    balance->is_over[kind] = true;
}

/* ---- A step ---- */

static bool is_step_due(const struct sm_sweep *sweep)
{
    const struct sm_balance *balance = sweep->parts.balance;

    return !sweep->again && (is_wanted(balance, SM_REBALANCE) ||
                             (sweep->plan->routing.drifting && balance->next_step <= sweep->now));
}

static bool has_gone_on_too_long(const struct sm_sweep *sweep)
{
    const struct sm_balance *balance = sweep->parts.balance;

    if (is_wanted(balance, SM_REBALANCE))
        return balance->under_way[SM_REBALANCE].steps == MOST_STEPS;
    return balance->drifted >
           MOST_STEPS * (sweep->plan->top / sweep->env->config.rebalance_rate + 1);
}

static void end_drift(struct sm_sweep *sweep)
{
    struct sm_balance *balance = sweep->parts.balance;

    if (balance->drifted)
        cs_log(sweep->env->log, CS_LOG_INFO, "routes have drifted back to balance, in %u step%s",
               balance->drifted, cs_plural(balance->drifted));
    sweep->plan->routing.drifting = false;
    balance->drifted = 0;
}

static enum sm_step take_step(struct sm_sweep *sweep)
{
    struct sm_plan *plan = sweep->plan;
    struct sm_balance *balance = sweep->parts.balance;
    struct sm_rebalance *outcome = &balance->under_way[SM_REBALANCE];
    bool at_once = is_wanted(balance, SM_REBALANCE);

    if (at_once && !outcome->steps)
        outcome->before = measure(plan);
    sweep->gave_way =
        !plan_step(sweep, plan, at_once ? 0 : (uint32_t)sweep->env->config.rebalance_rate);
    if (sweep->gave_way) {
        sm_drop_routes(plan);
    } else if (!plan->routes.tables.lids_changed || has_gone_on_too_long(sweep)) {
        sm_drop_routes(plan);
        end_drift(sweep);
        if (at_once)
            finish(balance, SM_REBALANCE, plan);
    } else if (at_once) {
        count_step(outcome, &plan->routes.tables);
    } else {
        balance->drifted++;
    }
    return SM_DONE;
}

/* ---- A dry run: the same steps, each applied to a copy of the model in place of the fabric ----
 */

struct trial {
    struct sm_plan plan; /* owns only its fabric and its routes */
    struct fabric_findings findings;
};

static bool is_dry_run_due(const struct sm_sweep *sweep)
{
    return is_wanted(sweep->parts.balance, SM_DRY_RUN) && !sweep->again &&
           !sweep->written.lft_blocks;
}

static enum sm_step begin_trial(struct sm_sweep *sweep)
{
    struct trial *trial = sweep->state;

    trial->plan = *sweep->plan;
    trial->plan.fabric = fabric_copy(sweep->fabric);
    trial->plan.findings = &trial->findings;
    sweep->parts.balance->under_way[SM_DRY_RUN] =
        (struct sm_rebalance){.before = measure(&trial->plan)};
    return SM_DONE;
}

static void apply_routes(struct sm_plan *plan)
{
    FABRIC_EACH_NODE(id, plan->fabric) {
        if (!plan->routes.tables.by_node[id])
            continue;

        struct fabric_node *node = fabric_edit_node(plan->fabric, id);
        fabric_lft_release(node->lft);
        node->lft = fabric_lft_copy(plan->routes.tables.by_node[id]);
        for (uint32_t block = 0; block < node->lft->block_count; block++)
            node->lft->confirmed[block] = true;
    }
}

static enum sm_step try_step(struct sm_sweep *sweep)
{
    struct sm_plan *plan = &((struct trial *)sweep->state)->plan;
    struct sm_balance *balance = sweep->parts.balance;
    struct sm_rebalance *outcome = &balance->under_way[SM_DRY_RUN];

    if (sweep->is_alarmed) {
        balance->is_over[SM_DRY_RUN] = ++balance->false_starts == MOST_FALSE_STARTS;
        outcome->refusal = "traps keep interrupting it; try again when the fabric is quiet";
        return SM_DONE;
    }
    /* The next round shows whether the trap that cancelled a step calls for a sweep. */
    if (!plan_step(sweep, plan, 0)) {
        sweep->cause.gives_way = ++balance->yields < MOST_YIELDS;
        return SM_AGAIN;
    }
    balance->yields = 0;
    sweep->cause.gives_way = true;
    if (plan->routes.tables.lids_changed && !sm_check_routes(plan))
        outcome->refusal = "the balanced routes failed their check";
    if (!plan->routes.tables.lids_changed || outcome->refusal || outcome->steps == MOST_STEPS) {
        finish(balance, SM_DRY_RUN, plan);
        return SM_DONE;
    }
    count_step(outcome, &plan->routes.tables);
    outcome->blocks_written += sm_count_lft_blocks(plan);
    apply_routes(plan);
    return SM_AGAIN;
}

static void free_trial(void *state)
{
    struct trial *trial = state;

    sm_drop_routes(&trial->plan);
    fabric_release(trial->plan.fabric);
}

/* ---- The job ---- */

static bool may_have_changed(const struct sm_sweep *sweep)
{
    return !sweep->cause.follows_sweep;
}

static const struct sm_phase check = {may_have_changed, {&sm_check_local_port, &sm_check_switches}};
static const struct sm_stage step = {"balance", is_step_due, .steps = {take_step}};
static const struct sm_stage dry_run = {"dry-run", is_dry_run_due, .steps = {begin_trial, try_step},
                                        sizeof(struct trial), free_trial};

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
    if (!sm_routes_are_in_force(sweep->fabric))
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
    if (kind == SM_DRY_RUN)
        balance->false_starts = 0;
}

void sm_balance_conclude(const struct sm_sweep *sweep, struct sm_status *status)
{
    struct sm_balance *balance = sweep->parts.balance;
    struct sm_routing *routing = &sweep->plan->routing;
    const char *refusal = obstacle(sweep);

    for (enum sm_rebalance_kind kind = 0; kind < SM_REBALANCE_KINDS; kind++)
        answer(balance, kind, refusal, status);
    routing->bringing_up &= sweep->end != SM_COMPLETED;
    if (sweep->role.state != IB_SM_MASTER) {
        routing->drifting = false;
        routing->description[0] = '\0';
    }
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

    if (is_wanted(balance, SM_REBALANCE))
        balance->under_way[SM_REBALANCE].blocks_written += sweep->written.lft_blocks;
    if (sweep->gave_way || !sweep->again)
        balance->yields = sweep->gave_way ? balance->yields + 1 : 0;
    /* A step that found the fabric changed stays due, and follows the sweep that comes of it. */
    if (balance->next_step <= sweep->began_at && (sweep->cause.follows_sweep || !sweep->again))
        balance->next_step = sweep->now + DRIFT_INTERVAL;
}
