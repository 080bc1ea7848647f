/* The sweep's machine: takes orders, traps and the election's word; runs one sweep at a time. */
#include "sm/sm.h"

#include "cs/alloc.h"
#include "policy/policy.h"
#include "sm/discover/inherited.h"
#include "sm/sweep/reload.h"
#include "sm/sweep/schedule.h"
#include "sm/sweep/status.h"
#include "sm/sync/takeover.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RESTARTS = 8
};

/* Each snapshot costs a copy of the model, which a storm of joins should not pay for each batch. */
#define SNAPSHOT_DELAY (100 * CS_MS)

/* What other threads have asked for. */
struct orders {
    bool has_port;
    uint64_t port_guid;
    uint64_t port_changes;
    uint64_t port_checks;
    uint64_t sweep_requests;
    uint64_t reloads;
    uint64_t rebalance_requests[SM_REBALANCE_KINDS];
};

struct sm {
    struct sm_env env;
    struct cs_wakeup *wakeup;
    atomic_bool cancelled;
    atomic_bool disturbed;
    struct sm_memory memory;
    struct sm_traps *traps;
    struct sm_status *status;
    struct sm_schedule schedule;
    struct sm_runner runner;
    struct orders taken;
    uint64_t term_seen;
    uint64_t requests_served;
    uint64_t reloads_applied, reloads_served;
    uint64_t rebalances_served[SM_REBALANCE_KINDS];
    cs_time next_snapshot; /* CS_NEVER unless groups have changed since the last */
    bool model_is_served;  /* the last model is of a sweep that ran to its end */
    cs_counter *light_sweeps, *group_sweeps;

    unsigned restarts; /* of full sweeps, in a row */

    /* Of the sweep under way. */
    enum sm_sweep_kind kind;
    struct orders serving;
    _Atomic cs_time progressed_at; /* CS_NEVER between sweeps */

    pthread_mutex_t lock; /* guards the rest */
    struct orders orders;
};

static enum sm_upkeep upkeep_after(const struct sm *sm, bool has_switches)
{
    const struct sm_pass *pass = &sm->runner.pass;

    if (pass->port_is_down)
        return SM_UPKEEP_NEED_PORT;
    if (sm->env.observe)
        return SM_UPKEEP_SPARING;
    if (pass->role.state == IB_SM_STANDBY || pass->role.state == IB_SM_NOT_ACTIVE)
        return pass->problems.inherited ? SM_UPKEEP_SPARING : SM_UPKEEP_NONE;
    if (pass->problems.faults || pass->role.state == IB_SM_DISCOVERING)
        return SM_UPKEEP_RETRY;
    return has_switches ? SM_UPKEEP_LIGHT : SM_UPKEEP_FULL;
}

/* For a full sweep that ran to its end, or stopped by itself. */
static void settle_balance(struct sm *sm, cs_time now)
{
    const struct sm_pass *pass = &sm->runner.pass;
    bool completed = sm->runner.record.completed;
    struct sm_rebalance outcome;

    for (enum sm_rebalance_kind kind = 0; kind < SM_REBALANCE_KINDS; kind++) {
        if (!sm_balance_take_outcome(pass, completed, kind, &outcome))
            continue;
        outcome.served = sm->rebalances_served[kind] = sm->serving.rebalance_requests[kind];
        sm_status_show_rebalance(sm->status, kind, &outcome);
    }
    sm_balance_plan_drift(pass, completed, now);
}

static void schedule_unserved(struct sm *sm, cs_time now)
{
    if (sm->requests_served != sm->taken.sweep_requests)
        sm_schedule_demand(&sm->schedule, now, "requested");
    if (sm->reloads_served != sm->reloads_applied)
        sm_schedule_demand(&sm->schedule, now, "new settings");
    for (size_t kind = 0; kind < SM_REBALANCE_KINDS; kind++) {
        if (sm->rebalances_served[kind] != sm->taken.rebalance_requests[kind])
            sm_schedule_demand(&sm->schedule, now, "rebalancing");
    }
    sm_schedule_demand(&sm->schedule, sm->memory.balance.next_step, "routes drift back to balance");
}

static void finish_group_sweep(struct sm *sm, cs_time now)
{
    if (sm->runner.pass.problems.faults)
        sm_schedule_alarm(&sm->schedule, now, "a group could not be written");
    sm->next_snapshot = cs_earlier(sm->next_snapshot, now + SNAPSHOT_DELAY);
    sm->progressed_at = CS_NEVER;
    sm_runner_clear(&sm->runner);
}

static void mark_served(struct sm *sm)
{
    /* One whose model was discarded has read no table. */
    if (sm->runner.pass.discovered || !sm->runner.pass.fabric_moved)
        sm->requests_served = sm->serving.sweep_requests;
    /* A sweep that has to start again may not have got to the new settings. */
    if (sm->runner.record.completed ||
        !(sm->runner.pass.fabric_moved || sm->runner.pass.sweep_again))
        sm->reloads_served = sm->reloads_applied;
    sm_status_show_reloads(sm->status, sm->reloads_served);
    if (sm->runner.record.completed && !sm->runner.pass.problems.faults)
        sm->env.config.undoes_partitions = false;
}

static void finish_scheduled_sweep(struct sm *sm, cs_time now)
{
    struct sm_pass *pass = &sm->runner.pass;
    struct sm_sweep_end end = {.kind = sm->kind, .duration = sm->runner.record.total.time};
    bool sweep_again =
        pass->fabric_moved || pass->sweep_again || (sm->kind == SM_LIGHT && pass->problems.faults);

    if (sm->kind == SM_FULL && pass->discovered)
        sm_report_inherited(pass);
    if (sm->kind == SM_FULL)
        sm_guard_conclude(pass, sm->runner.interrupted, sm->runner.record.completed, now);
    if (sm->kind == SM_FULL && !sm->runner.interrupted)
        settle_balance(sm, now);
    /* A sweep that was cut short before it could write leaves the last model in force. */
    if (sm->kind == SM_FULL && (!sm->runner.interrupted || pass->recalled)) {
        if (!sm->runner.interrupted)
            mark_served(sm);

        bool found_news = sm_status_conclude(sm->status, &sm->runner, sm->requests_served, now);

        sm->model_is_served = sm->runner.record.completed;
        end.false_alarm = pass->hurried && !found_news;
    }
    if (sm->kind == SM_FULL && sm->runner.record.completed &&
        !sm_suspects_are_waiting(&sm->memory.suspects))
        sm_schedule_withdraw(&sm->schedule);
    if (sm->kind == SM_FULL && sm->runner.record.completed)
        sm_takeover_conclude(pass);
    if (sm->kind == SM_FULL)
        sm->restarts = 0;
    sm->progressed_at = CS_NEVER;
    sm_status_show_stage(sm->status, NULL);
    if (pass->port_is_down)
        sm_election_restart(sm->memory.election);
    end.upkeep = upkeep_after(sm, sm_status_census(sm->status).switches > 0);
    sm_schedule_ended(&sm->schedule, end, now);
    if (sweep_again)
        sm_schedule_alarm(&sm->schedule, now, "a change that no trap announced");
    schedule_unserved(sm, now);
    sm_runner_clear(&sm->runner);
}

static void finish_sweep(struct sm *sm, cs_time now)
{
    if (sm->kind == SM_GROUPS)
        finish_group_sweep(sm, now);
    else
        finish_scheduled_sweep(sm, now);
}

static void interrupt_sweep(struct sm *sm, cs_time now)
{
    if (!sm->runner.plan)
        return;
    sm_runner_interrupt(&sm->runner, now);
    finish_sweep(sm, now);
}

static void start_sweep(struct sm *sm, enum sm_sweep_kind kind, cs_time now)
{
    static const struct sm_plan *const plans[] = {
        [SM_FULL] = &sm_full_sweep, [SM_LIGHT] = &sm_light_sweep, [SM_PULSE] = &sm_pulse};

    sm_runner_start(&sm->runner, plans[kind], &sm->memory, now);
    sm->kind = kind;
    sm->runner.pass.thorough = sm->taken.sweep_requests != sm->requests_served;
    sm->serving = sm->taken;
    sm->runner.pass.may_drift = sm->memory.balance.next_step <= now;
    for (size_t i = 0; i < SM_REBALANCE_KINDS; i++)
        sm->runner.pass.rebalancing[i] =
            sm->taken.rebalance_requests[i] != sm->rebalances_served[i];
    sm->runner.pass.hurried = sm->schedule.urgent;
    memcpy(sm->runner.record.reason, sm->schedule.reason, SM_REASON_SIZE);
    sm_schedule_started(&sm->schedule, kind);
    if (kind == SM_LIGHT)
        cs_count(sm->light_sweeps);
}

static void take_orders(struct sm *sm, cs_time now)
{
    pthread_mutex_lock(&sm->lock);
    struct orders orders = sm->orders;
    pthread_mutex_unlock(&sm->lock);

    if (orders.port_changes != sm->taken.port_changes) {
        interrupt_sweep(sm, now);
        sm->memory.guard->keys.own_guid = orders.port_guid;
        sm_schedule_demand(&sm->schedule, now, "the port was opened");
    }
    if (orders.sweep_requests != sm->taken.sweep_requests)
        sm_schedule_demand(&sm->schedule, now, "requested");
    if (memcmp(orders.rebalance_requests, sm->taken.rebalance_requests,
               sizeof(orders.rebalance_requests)) != 0)
        sm_schedule_demand(&sm->schedule, now, "rebalancing");
    if (orders.port_checks != sm->taken.port_checks)
        sm->schedule.due[SM_PULSE] = now;
    sm->taken = orders;
}

/* From two threads. The lock keeps an older config from coming last. */
static void configure_election(struct sm *sm)
{
    pthread_mutex_lock(&sm->lock);
    struct config config = sm_policy_config(sm->memory.policy);
    sm_election_reconfigure(sm->memory.election, &config);
    pthread_mutex_unlock(&sm->lock);
    config_release(&config);
}

static void put_in_force(struct sm *sm)
{
    sm->memory.policy_serial = sm_policy_serial(sm->memory.policy);

    struct config next = sm_policy_config(sm->memory.policy);
    sm_reload_prepare(&sm->memory, &next);
    config_release(&sm->env.config);
    sm->env.config = next;

    struct sm_config_digest digest = sm_config_digest_of(&next);
    sm->memory.policy_digest = sm_config_digest_policy(&digest);
    sm->schedule.interval = next.sweep_interval;
    configure_election(sm);
    if (sm->env.configured)
        sm->env.configured(sm->env.listener, &next);
}

/* Only between sweeps, so that each runs by one config. Returns when it is next due. */
static cs_time follow_policy(struct sm *sm, const struct sm_role *role, cs_time now)
{
    struct sm_memory *memory = &sm->memory;
    bool leads = role->state == IB_SM_MASTER && role->term == memory->succeeded_term;

    if (leads && role->term == memory->term && sm->model_is_served && sm_merge_offer(memory, now))
        sm_schedule_demand(&sm->schedule, now, "the other part's state came");

    cs_time due = leads ? sm_policy_lead(memory->policy, now) : CS_NEVER;
    bool was_reloaded = sm->taken.reloads != sm->reloads_applied;
    if (sm_policy_serial(memory->policy) != memory->policy_serial) {
        put_in_force(sm);
        was_reloaded |= leads;
    }
    if (was_reloaded)
        sm_schedule_demand(&sm->schedule, now, "new settings");
    sm->reloads_applied = sm->taken.reloads;
    return due;
}

/* This comes before any reply is looked at, so that none counts once the role is lost. */
static void follow_election(struct sm *sm, const struct sm_role *role, cs_time now)
{
    bool before_own_election = sm->runner.plan == &sm_full_sweep && !sm->runner.pass.term;
    bool is_master = role->state == IB_SM_MASTER;

    if (role->term == sm->term_seen)
        return;
    if (!is_master)
        sm_env_serve(&sm->env, NULL);
    if (before_own_election)
        return;
    sm->term_seen = role->term;
    if (is_master && role->term == (sm->runner.pass.term ? sm->runner.pass.term : sm->memory.term))
        return;
    sm->runner.pass.role = *role;
    interrupt_sweep(sm, now);
    if (is_master || role->state == IB_SM_DISCOVERING)
        sm_schedule_demand(&sm->schedule, now,
                           is_master ? "became master" : "looking for a master");
}

/* When a link breaks in mid-sweep, every request whose route used it runs through all its retries.
 * Discovering again is far quicker. The limit lets a sweep finish on a fabric that never rests. */
static bool should_start_over(const struct sm *sm, cs_time now)
{
    const struct cs_dispatch *dispatch = sm_requester_dispatch(sm->memory.requester);
    bool is_wanted = sm->schedule.due[SM_FULL] <= now;

    if (sm->kind != SM_FULL)
        return is_wanted;
    if (sm->restarts == MOST_RESTARTS)
        return false;
    return cs_dispatch_clogged(dispatch) ||
           (is_wanted && sm->schedule.urgent && cs_dispatch_stragglers(dispatch));
}

static void start_over(struct sm *sm, cs_time now)
{
    unsigned restarts = sm->restarts + (sm->kind == SM_FULL);

    interrupt_sweep(sm, now);
    sm->restarts = restarts;
    if (sm->schedule.due[SM_FULL] > now)
        sm_schedule_alarm(&sm->schedule, now, "many requests went unanswered");
}

/* Returns when it is next due. */
static cs_time go_on(struct sm *sm, const struct sm_role *role, cs_time now)
{
    cs_time due;

    sm->runner.pass.role = *role;
    sm->runner.pass.alarmed = sm->schedule.urgent && sm->schedule.due[SM_FULL] <= now;
    if (sm->kind == SM_FULL)
        sm_status_show_stage(sm->status, sm_runner_stage_name(&sm->runner));
    /* Routing can take long. While a step runs, the thread's driver watches for signs of life. */
    sm->progressed_at = CS_NEVER;
    if (sm_runner_step(&sm->runner, now, &due)) {
        finish_sweep(sm, now);
        return now;
    }
    if (sm->runner.last_step != SM_DONE)
        sm->progressed_at = sm->runner.progressed_at;
    if (should_start_over(sm, now)) {
        start_over(sm, now);
        return now;
    }
    return sm->schedule.due[SM_FULL] > now ? cs_earlier(due, sm->schedule.due[SM_FULL]) : due;
}

static cs_time groups_due(const struct sm *sm, bool is_in_charge, cs_time now)
{
    if (!is_in_charge || sm->memory.tables_unproved || sm->memory.groups.term != sm->memory.term)
        return CS_NEVER;

    struct sa_updates *updates = sa_exchange_updates(sm->env.exchange);
    cs_time due = sm_groups_due(&sm->memory.groups, updates, now);

    sa_updates_release(updates);
    return due;
}

static cs_time ask_guard(struct sm *sm, const struct sm_role *role, cs_time now)
{
    const char *reason;
    cs_time due = sm_guard_due(sm->memory.guard, role->state == IB_SM_MASTER, &reason);

    if (due <= now)
        sm_schedule_demand(&sm->schedule, now, reason);
    return due;
}

/* Starts the sweep that is due, or returns when one will be. */
static cs_time start_next(struct sm *sm, const struct sm_role *role, cs_time now)
{
    cs_time guard = ask_guard(sm, role, now);
    enum sm_sweep_kind next = sm_schedule_next(&sm->schedule);
    bool is_in_charge = role->state == IB_SM_MASTER && role->term == sm->memory.term;
    cs_time groups = groups_due(sm, is_in_charge, now);

    if (sm->next_snapshot <= now) {
        sm->next_snapshot = CS_NEVER;
        if (is_in_charge && sm->model_is_served)
            sm_status_show_fabric(sm->status, sm->memory.fabric);
    }
    if (sm->schedule.due[next] <= now) {
        /* The lighter sweeps compare the fabric with a model, so they need one. */
        start_sweep(sm, sm->memory.fabric ? next : SM_FULL, now);
        sm->runner.pass.began_as_standby = role->state == IB_SM_STANDBY;
    } else if (groups <= now) {
        sm_runner_start(&sm->runner, &sm_group_sweep, &sm->memory, now);
        sm->kind = SM_GROUPS;
        cs_count(sm->group_sweeps);
    }
    return cs_earlier(cs_earlier(sm->schedule.due[next], groups),
                      cs_earlier(sm->next_snapshot, guard));
}

static cs_time run(void *self, cs_time now)
{
    struct sm *sm = self;
    struct sm_role role = sm_election_role(sm->memory.election);
    char reason[SM_REASON_SIZE];

    take_orders(sm, now);
    follow_election(sm, &role, now);
    sm->disturbed = false;
    if (sm->cancelled)
        sm->disturbed = true;
    if (sm_traps_handle(sm->traps, role.state == IB_SM_MASTER, sm->memory.fabric, now, reason))
        sm_schedule_alarm(&sm->schedule, now, reason);

    if (!sm->runner.plan) {
        /* With nothing in flight, this only counts stray replies. */
        sm_requester_run(sm->memory.requester, now);

        cs_time trial_ends = follow_policy(sm, &role, now);
        if (!sm->taken.has_port || sm->cancelled)
            return CS_NEVER;

        cs_time due = start_next(sm, &role, now);
        if (!sm->runner.plan)
            return cs_earlier(due, trial_ends);
    }
    return go_on(sm, &role, now);
}

struct sm *sm_create(const struct sm_env *env)
{
    struct sm *sm = cs_alloc(1, sizeof(*sm));

    sm->env = *env;
    sm->env.config = config_share(&env->config);
    sm->wakeup = cs_wakeup_create();
    sm->progressed_at = CS_NEVER;
    sm->next_snapshot = CS_NEVER;
    sm->memory = (struct sm_memory){
        .env = &sm->env,
        .requester = sm_pass_create_requester(&sm->runner.pass, &sm->env, sm->wakeup),
        .leases = sm_lid_cache_create(),
        .guard = sm_guard_create(&sm->env, sm->wakeup),
        .cancelled = &sm->cancelled,
        .disturbed = &sm->disturbed,
        .overlaps = cs_counters_get(env->counters, "route.overlap_may_loop"),
        .routes_paused = cs_counters_get(env->counters, "route.paused"),
        .balance.next_step = CS_NEVER,
    };
    sm->memory.election = sm_election_create(&sm->env, sm->wakeup);
    sm->memory.policy = sm_policy_create(&sm->env);
    sm->term_seen = sm_election_role(sm->memory.election).term;
    sm->traps = sm_traps_create(&sm->env, sm->wakeup, &sm->disturbed, &sm->memory.suspects,
                                sm->memory.guard);
    sm->status = sm_status_create(&sm->env);
    sm->schedule = sm_schedule_create(env->config.sweep_interval);
    sm->light_sweeps = cs_counters_get(env->counters, "sweep.light");
    sm->group_sweeps = cs_counters_get(env->counters, "sweep.groups");
    sa_exchange_watch_updates(env->exchange, sm->wakeup);
    pthread_mutex_init(&sm->lock, NULL);
    put_in_force(sm);
    return sm;
}

void sm_destroy(struct sm *sm)
{
    sa_exchange_watch_updates(sm->env.exchange, NULL);
    sm_runner_clear(&sm->runner);
    sm_groups_free(&sm->memory.groups);
    sm_status_destroy(sm->status);
    sm_traps_destroy(sm->traps);
    sm_guard_destroy(sm->memory.guard);
    sm_election_destroy(sm->memory.election);
    sm_requester_destroy(sm->memory.requester);
    sm_lid_cache_destroy(sm->memory.leases);
    route_keep_cache(&sm->memory.route_cache, NULL);
    fabric_release(sm->memory.fabric);
    cs_wakeup_destroy(sm->wakeup);
    config_release(&sm->env.config);
    sm_policy_destroy(sm->memory.policy);
    pthread_mutex_destroy(&sm->lock);
    free(sm);
}

struct cs_machine sm_sweep_machine(struct sm *sm)
{
    return (struct cs_machine){.name = "sweep",
                               .wakeup = sm->wakeup,
                               .run = run,
                               .self = sm,
                               .has_progressed = &sm->memory.has_progressed};
}

struct cs_machine sm_election_of(struct sm *sm)
{
    return sm_election_machine(sm->memory.election);
}

struct sm_election *sm_election_in(struct sm *sm)
{
    return sm->memory.election;
}

cs_time sm_stalled_for(const struct sm *sm, cs_time now)
{
    cs_time since = sm->progressed_at;

    return now > since ? now - since : 0;
}

void sm_cancel(struct sm *sm)
{
    sm->cancelled = true;
    sm->disturbed = true;
}

static uint64_t order(struct sm *sm, uint64_t *count)
{
    pthread_mutex_lock(&sm->lock);
    uint64_t number = ++*count;
    pthread_mutex_unlock(&sm->lock);
    cs_wakeup_signal(sm->wakeup);
    return number;
}

void sm_set_port(struct sm *sm, uint64_t guid)
{
    sm->env.family = mai_family(sm->env.mai);
    if (guid)
        sm_election_identify(sm->memory.election, guid);
    else
        sm_election_restart(sm->memory.election);
    pthread_mutex_lock(&sm->lock);
    sm->orders.has_port = guid != 0;
    sm->orders.port_guid = guid;
    sm->orders.port_changes++;
    pthread_mutex_unlock(&sm->lock);
    cs_wakeup_signal(sm->wakeup);
}

void sm_check_port(struct sm *sm)
{
    order(sm, &sm->orders.port_checks);
}

uint64_t sm_request_sweep(struct sm *sm)
{
    return order(sm, &sm->orders.sweep_requests);
}

uint64_t sm_request_rebalance(struct sm *sm, enum sm_rebalance_kind kind)
{
    return order(sm, &sm->orders.rebalance_requests[kind]);
}

uint64_t sm_reconfigure(struct sm *sm, const struct config *config, struct sm_reload reload)
{
    bool is_master = sm_election_role(sm->memory.election).state == IB_SM_MASTER;

    sm_policy_reload(sm->memory.policy, config, reload, is_master);
    configure_election(sm);
    return order(sm, &sm->orders.reloads);
}

struct sm_policy *sm_policy_of(struct sm *sm)
{
    return sm->memory.policy;
}

struct sm_orders *sm_orders_of(struct sm *sm)
{
    return sm->memory.guard->orders;
}

void sm_read_report(struct sm *sm, struct sm_report *report)
{
    sm_status_read(sm->status, report);
    report->role = sm_election_role(sm->memory.election);
}
