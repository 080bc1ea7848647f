/* The sweep's machine: takes requests, traps and the election's word, and runs one job at a time.
 */
#include "sm/sm.h"

#include "cs/alloc.h"
#include "cs/mailbox.h"
#include "policy/policy.h"
#include "sm/admission/admission.h"
#include "sm/discover/discover.h"
#include "sm/discover/traps.h"
#include "sm/jobs/audit.h"
#include "sm/jobs/jobs.h"
#include "sm/jobs/repair.h"
#include "sm/jobs/schedule.h"
#include "sm/plan/reload.h"
#include "sm/plan/routes.h"
#include "sm/program/program.h"
#include "sm/stored_model/stored_model.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_RESTARTS = 8
};

/* Each snapshot costs the SA a new view, which a storm of joins should not pay for each batch. */
#define SNAPSHOT_DELAY (100 * CS_MS)

/* What other threads ask for. */
enum request {
    SET_PORT,
    CHECK_PORT,
    SWEEP,
    RELOAD,
    REBALANCE, /* one for each kind */
    REQUESTS = REBALANCE + SM_REBALANCE_KINDS,
};

struct sm {
    struct sm_env env;
    struct cs_wakeup *wakeup;
    struct cs_mailbox *mailbox;
    atomic_bool cancelled, disturbed, has_progressed;
    _Atomic cs_time progressed_at; /* CS_NEVER between jobs */
    pthread_mutex_t election_lock; /* keeps an older config from coming last */

    struct sm_model model;
    struct sm_plan plan;
    struct sm_m_keys m_keys;
    struct sm_suspects suspects;
    struct sm_mastership mastership;
    struct sm_groups groups;
    struct sm_balance balance;
    struct sm_repair repair;
    struct sm_workloads workloads;
    struct cs_log_limit membership_limit;
    struct sm_parts parts;

    struct sm_model_writer *writer; /* NULL while this SM is not in charge */
    uint64_t recalled_term;         /* the last in which the stored model was tried */

    struct sm_traps *traps;
    struct sm_status *status;
    struct sm_schedule schedule;
    struct sm_runner runner;
    struct cs_mail taken[REQUESTS];
    struct sm_served serving, served; /* by the full sweep under way, and so far */
    uint64_t term_seen;
    cs_time next_snapshot; /* CS_NEVER unless groups have changed since the last */
    unsigned restarts;     /* of full sweeps, in a row */
    cs_counter *light_sweeps, *group_sweeps;
};

static bool is_in_charge(const struct sm *sm, const struct sm_role *role)
{
    return role->state == IB_SM_MASTER && role->term == sm->model.term;
}

/* As in struct sm_model_origin. */
static uint64_t settings_of(const struct sm *sm)
{
    return cs_hash(&sm->repair.digest, sizeof(sm->repair.digest));
}

static bool is_reloading(const struct sm *sm)
{
    return sm->serving.reloads != sm->served.reloads || sm_has_reloaded_ports(&sm->model);
}

/* ---- Starting a job ---- */

static void start(struct sm *sm, const struct sm_job *job, const struct sm_role *role, cs_time now)
{
    sm_runner_start(&sm->runner, job, (struct sm_cause){.role = *role}, now);
}

static void start_sweep(struct sm *sm, enum sm_sweep_kind kind, const struct sm_role *role,
                        cs_time now)
{
    static const struct sm_job *const jobs[] = {
        [SM_FULL] = &sm_full_sweep, [SM_LIGHT] = &sm_light_sweep, [SM_PULSE] = &sm_pulse};
    struct sm_cause cause = {.hurried = sm->schedule.urgent,
                             .thorough = sm->taken[SWEEP].ticket != sm->served.requests,
                             .is_reload = sm->schedule.is_reloaded && !sm->schedule.is_demanded,
                             .role = *role};

    sm_runner_start(&sm->runner, jobs[kind], cause, now);
    snprintf(sm->runner.record.reason, SM_REASON_SIZE, "%s", sm->schedule.reason);
    sm_schedule_started(&sm->schedule, kind);
    if (kind == SM_LIGHT)
        cs_count(sm->light_sweeps);
    if (kind != SM_FULL)
        return;
    sm_repair_note_start(&sm->runner.sweep);
    sm->serving.requests = sm->taken[SWEEP].ticket;
    for (size_t i = 0; i < SM_REBALANCE_KINDS; i++)
        sm->balance.asked[i] = sm->taken[REBALANCE + i].ticket;
}

/* If a long sweep has given way to it, or is about to start while a trap waits. */
static bool start_repair(struct sm *sm, const struct sm_role *role, cs_time now)
{
    bool is_long = sm->taken[SWEEP].ticket != sm->served.requests || is_reloading(sm);

    if (!(sm->repair.is_due || (is_long && sm->schedule.urgent && sm->restarts < MOST_RESTARTS)) ||
        !is_in_charge(sm, role) || !sm_can_repair_alone(&sm->parts))
        return false;
    sm->restarts++;
    sm_repair_begin(&sm->parts);
    sm_runner_start(&sm->runner, &sm_repair_sweep,
                    (struct sm_cause){.hurried = true, .repairs_only = true, .role = *role}, now);
    snprintf(sm->runner.record.reason, SM_REASON_SIZE, "a repair ahead of other work");
    sm->schedule.urgent = false;
    return true;
}

/* Once for each change of role, ahead of the sweep that reads the whole fabric. */
static bool start_recall(struct sm *sm, const struct sm_role *role, cs_time now)
{
    if ((role->state != IB_SM_DISCOVERING && role->state != IB_SM_MASTER) ||
        role->term == sm->recalled_term || role->term == sm->mastership.led_term)
        return false;
    sm->recalled_term = role->term;
    sm->model.recalled = sm_recall_model(&sm->env, role, sm->m_keys.own_guid, settings_of(sm));
    if (!sm->model.recalled)
        return false;
    start(sm, &sm_recall, role, now);
    return true;
}

static bool can_balance(const struct sm *sm, const struct sm_role *role)
{
    return is_in_charge(sm, role) && sm->model.is_in_force && !sm->model.is_all_changed &&
           !sm->cancelled && sm_lfts_are_writable(sm->model.fabric, &sm->model.changes);
}

/* It shows as an incremental sweep, with the findings of the last one. */
static void start_balancing(struct sm *sm, struct sm_cause cause, cs_time now)
{
    cause.gives_way = sm_balance_gives_way(&sm->balance);
    sm_runner_start(&sm->runner, &sm_balancing, cause, now);
    sm->runner.sweep.incremental = true;
    sm->runner.sweep.findings = sm_status_last(sm->status)->problems;
    snprintf(sm->runner.record.reason, SM_REASON_SIZE, "%s",
             sm_balance_due(&sm->balance) ? "routes drift back to balance" : "rebalancing");
}

/* It is not listed among the sweeps, which it would crowd out. */
static cs_time start_workload(struct sm *sm, const struct sm_role *role, cs_time now)
{
    cs_time due = sm_workloads_prepare(&sm->parts, &sm->plan, role, now);

    if (!due)
        start(sm, &sm_workload_routing, role, now);
    return due;
}

static cs_time groups_due(const struct sm *sm, cs_time now)
{
    if (sm->plan.routing.is_midway || sm->groups.term != sm->model.term)
        return CS_NEVER;

    struct sa_updates *updates = sa_exchange_updates(sm->env.exchange);
    cs_time due = sm_groups_due(&sm->groups, updates, now);

    sa_updates_release(updates);
    return due;
}

/* Returns when it is next due. */
static cs_time store_model(struct sm *sm, cs_time now)
{
    if (!sm->model.is_in_force)
        return CS_NEVER;
    if (!sm->writer)
        sm->writer = sm_model_writer_create(&sm->env);
    return sm_model_writer_step(sm->writer, sm_status_last(sm->status)->fabric, settings_of(sm))
               ? now
               : CS_NEVER;
}

/* The jobs of a master between sweeps. Starts one that is due, or returns when one will be. */
static cs_time start_idle_job(struct sm *sm, const struct sm_role *role, cs_time now)
{
    cs_time leases = sm_leases_due(&sm->env, &sm->m_keys);
    cs_time balance = sm_balance_due(&sm->balance);
    cs_time groups = groups_due(sm, now);
    cs_time stored = CS_NEVER, audit = CS_NEVER;

    if (balance <= now && !can_balance(sm, role))
        balance = CS_NEVER;
    /* The next step of a rebalance would outdate both at once. */
    if (balance > now) {
        stored = store_model(sm, now);
        audit = sm->schedule.urgent ? CS_NEVER : sm_audit_prepare(&sm->plan, &sm->model, now);
    }
    if (leases <= now) {
        start(sm, &sm_lease_renewal, role, now);
    } else if (balance <= now) {
        start_balancing(sm, (struct sm_cause){.role = *role}, now);
    } else if (groups <= now) {
        start(sm, &sm_group_sweep, role, now);
        cs_count(sm->group_sweeps);
    } else if (audit <= now) {
        start(sm, &sm_audit, role, now);
    } else if (stored > now && !sm->schedule.urgent && can_balance(sm, role)) {
        balance = sm_balance_idle(&sm->balance, &sm->plan, sm->status, now);
    }
    return cs_earlier(cs_earlier(cs_earlier(leases, audit), stored), cs_earlier(balance, groups));
}

/* Starts the job that is due, or returns when one will be. */
static cs_time start_next(struct sm *sm, const struct sm_role *role, cs_time now)
{
    const char *reason;
    cs_time due = sm_admission_due(sm->parts.admission, role->state == IB_SM_MASTER, &reason);

    if (due <= now)
        sm_schedule_demand(&sm->schedule, now, reason);
    if (sm->next_snapshot <= now) {
        sm->next_snapshot = CS_NEVER;
        if (is_in_charge(sm, role) && sm->model.is_in_force)
            sm_status_show_fabric(sm->status, sm->model.fabric);
    }

    enum sm_sweep_kind next = sm_schedule_next(&sm->schedule);
    if (sm->schedule.due[SM_FULL] <= now &&
        (start_recall(sm, role, now) || start_repair(sm, role, now)))
        return now;
    /* The lighter sweeps compare the fabric with a model, so they need one. */
    if (sm->schedule.due[next] <= now)
        start_sweep(sm, sm->model.fabric ? next : SM_FULL, role, now);
    else
        due = cs_earlier(due, start_workload(sm, role, now));
    if (!sm->runner.job && is_in_charge(sm, role))
        due = cs_earlier(due, start_idle_job(sm, role, now));
    return cs_earlier(cs_earlier(due, sm->schedule.due[next]), sm->next_snapshot);
}

/* ---- After a job ---- */

static enum sm_upkeep upkeep_after(const struct sm *sm, const struct sm_sweep *sweep)
{
    if (sweep->port_is_down)
        return SM_UPKEEP_NEED_PORT;
    if (sm->env.observe)
        return SM_UPKEEP_SPARING;
    if (sweep->role.state == IB_SM_STANDBY || sweep->role.state == IB_SM_NOT_ACTIVE)
        return sweep->findings.inherited ? SM_UPKEEP_SPARING : SM_UPKEEP_NONE;
    if (sweep->findings.faults || sweep->role.state == IB_SM_DISCOVERING)
        return SM_UPKEEP_RETRY;
    return sm_status_last(sm->status)->census.switches ? SM_UPKEEP_LIGHT : SM_UPKEEP_FULL;
}

static void schedule_unserved(struct sm *sm, const struct sm_sweep *sweep)
{
    if (sweep->again)
        sm_schedule_alarm(&sm->schedule, sweep->now, "a change that no trap announced");
    if (sm->served.requests != sm->taken[SWEEP].ticket)
        sm_schedule_demand(&sm->schedule, sweep->now, "requested");
    if (is_reloading(sm))
        sm_schedule_reload(&sm->schedule, sweep->now);
    for (size_t kind = 0; kind < SM_REBALANCE_KINDS; kind++) {
        uint64_t ticket = sm->taken[REBALANCE + kind].ticket;

        if (ticket != sm->balance.served[kind] &&
            (ticket != sm->balance.asked[kind] || !can_balance(sm, &sweep->role)))
            sm_schedule_demand(&sm->schedule, sweep->now, "rebalancing");
    }
}

static void schedule_after(struct sm *sm, enum sm_sweep_kind kind, bool false_alarm)
{
    const struct sm_sweep *sweep = &sm->runner.sweep;
    struct sm_sweep_end end = {kind, upkeep_after(sm, sweep), sm->runner.record.total.time,
                               false_alarm, sweep->is_narrow ? sm->model.paths.looked_at : 0};

    if (sweep->port_is_down)
        sm_election_restart(sm->parts.election);
    sm_schedule_ended(&sm->schedule, end, sweep->now);
}

/* For a full sweep that ran to its end, or stopped by itself. */
static void settle(struct sm *sm, struct sm_sweep *sweep)
{
    bool completed = sweep->end == SM_COMPLETED;

    sm_m_keys_conclude(&sm->m_keys, completed, sweep->findings.faults);
    sm_settle_orders(sweep);
    sm_balance_conclude(sweep, sm->status);
    /* One whose model was discarded has read no table. */
    if (sweep->progress != SM_BEGUN || !sm_has_moved(sweep))
        sm->served.requests = sm->serving.requests;
    /* A sweep that has to start again may not have got to the new settings. */
    if ((completed || !sweep->again) && !sm_has_reloaded_ports(&sm->model))
        sm->served.reloads = sm->serving.reloads;
    if (completed && !sweep->findings.faults)
        sm->env.config.undoes_partitions = false;
}

/* After a full sweep and its maintenance. */
static void conclude_sweep(struct sm *sm, struct sm_sweep *sweep)
{
    bool false_alarm = false;

    if (sweep->end != SM_INTERRUPTED)
        settle(sm, sweep);
    /* It has edited every page, and others hold the old ones until they see its snapshot. */
    if (sweep->end == SM_COMPLETED && !sweep->incremental)
        fabric_lend(sweep->fabric);
    if (sweep->end != SM_INTERRUPTED || sm_keeps_model(sweep)) {
        false_alarm =
            !sm_status_conclude(sm->status, &sm->runner, sm->served) && sweep->cause.hurried;
        sm->model.is_in_force = sweep->end == SM_COMPLETED;
    }
    if (sweep->end == SM_COMPLETED) {
        if (!sm_suspects_are_waiting(&sm->suspects))
            sm_schedule_withdraw(&sm->schedule);
        sm_takeover_conclude(sweep);
        sm_mfts_catch_up(sweep);
    }
    sm_repair_note_end(sweep);
    sm->restarts = 0;
    schedule_after(sm, SM_FULL, false_alarm);
}

/* It counts as stopped, since the fabric is not yet as it should be. */
static void conclude_repair(struct sm *sm, struct sm_sweep *sweep)
{
    sm_repair_conclude(sweep);
    if (sweep->end == SM_COMPLETED)
        sweep->end = SM_STOPPED;
    if (sm_keeps_model(sweep))
        sm_status_conclude(sm->status, &sm->runner, sm->served);
    sm_schedule_demand(&sm->schedule, sweep->now, "after a repair");
}

static void conclude_balancing(struct sm *sm, struct sm_sweep *sweep)
{
    bool has_failed = sweep->findings.faults > sm_status_last(sm->status)->problems.faults;

    sm_balance_note_step(sweep);
    if (sweep->end != SM_INTERRUPTED)
        sm_balance_conclude(sweep, sm->status);
    sm_status_conclude(sm->status, &sm->runner, sm->served);
    sm->model.is_in_force = sweep->end == SM_COMPLETED && !sweep->again;
    if (has_failed || sweep->end != SM_COMPLETED)
        sm_schedule_alarm(&sm->schedule, sweep->now, "balancing was cut short");
}

static void conclude_workload(struct sm *sm, struct sm_sweep *sweep)
{
    sm->model.is_in_force = sm_workloads_conclude(&sm->runner);
    if (!sm->model.is_in_force) {
        sm_schedule_alarm(&sm->schedule, sweep->now, "a job's routes were cut short");
        return;
    }
    sm_status_show_fabric(sm->status, sweep->fabric);
}

/* While the model is still open. */
static void review_model(struct sm *sm, struct sm_sweep *sweep)
{
    if (sweep->progress != SM_BEGUN)
        sm_report_inherited(sweep);
    if (sweep->progress == SM_READ_BACK && sweep->term)
        sm_note_late_drops(sweep);
    if (sm_keeps_model(sweep)) {
        sm_status_log_changes(sm->status, sweep);
        sm_suspects_dismiss(&sm->suspects);
    }
}

/* Or on a fabric that never rests no workload would be routed, and no route balanced. */
static void start_ahead_of_next_sweep(struct sm *sm, struct sm_role role, cs_time now)
{
    if (!sm->cancelled)
        start_workload(sm, &role, now);
    if (!sm->runner.job && sm_balance_due(&sm->balance) <= now && can_balance(sm, &role))
        start_balancing(sm, (struct sm_cause){.follows_sweep = true, .role = role}, now);
}

/* May start the job that has to follow at once. */
static void finish_job(struct sm *sm)
{
    const struct sm_job *job = sm->runner.job;
    struct sm_sweep *sweep = &sm->runner.sweep;
    bool is_sweep = job == &sm_full_sweep || job == &sm_maintenance;

    sm_lookout_reset(sm->repair.lookout);
    if (job->access == SM_DISCOVERS)
        review_model(sm, sweep);
    sm_model_close(sweep, job->access);
    if (job == &sm_full_sweep && sweep->end == SM_COMPLETED && sm_has_maintenance(sweep)) {
        sm_runner_follow(&sm->runner, &sm_maintenance, sweep->now);
        return;
    }
    if (is_sweep) {
        conclude_sweep(sm, sweep);
    } else if (job == &sm_repair_sweep) {
        conclude_repair(sm, sweep);
    } else if (job == &sm_balancing) {
        conclude_balancing(sm, sweep);
    } else if (job == &sm_workload_routing) {
        conclude_workload(sm, sweep);
    } else if (job == &sm_group_sweep) {
        if (sweep->findings.faults)
            sm_schedule_alarm(&sm->schedule, sweep->now, "a group could not be written");
        sm->next_snapshot = cs_earlier(sm->next_snapshot, sweep->now + SNAPSHOT_DELAY);
    } else if (job == &sm_recall) {
        sm->recalled_term = CS_MAX(sm->recalled_term, sweep->term);
        sweep->again = SM_NOT_AGAIN;
    } else if (job != &sm_lease_renewal && job != &sm_audit) {
        if (job == &sm_light_sweep && sweep->findings.faults)
            sm_sweep_again(sweep, SM_SWEEP_AGAIN);
        schedule_after(sm, job == &sm_light_sweep ? SM_LIGHT : SM_PULSE, false);
    }
    schedule_unserved(sm, sweep);
    sm->runner.job = NULL;
    sm->progressed_at = CS_NEVER;
    if (is_sweep && sweep->end == SM_COMPLETED && !sweep->again)
        start_ahead_of_next_sweep(sm, sweep->role, sweep->now);
    if (!sm->runner.job)
        sm_status_show_stage(sm->status, NULL);
}

static void interrupt_job(struct sm *sm, cs_time now)
{
    if (!sm->runner.job)
        return;
    sm_runner_interrupt(&sm->runner, now);
    finish_job(sm);
}

/* ---- What comes in ---- */

static void take_requests(struct sm *sm, cs_time now)
{
    const struct cs_mail *taken = sm->taken;

    cs_mailbox_take(sm->mailbox, sm->taken);
    if (taken[SET_PORT].is_new) {
        interrupt_job(sm, now);
        sm->m_keys.own_guid = taken[SET_PORT].value;
        sm_schedule_demand(&sm->schedule, now, "the port was opened");
    }
    if (taken[SWEEP].is_new)
        sm_schedule_demand(&sm->schedule, now, "requested");
    for (size_t kind = 0; kind < SM_REBALANCE_KINDS; kind++) {
        if (taken[REBALANCE + kind].is_new)
            sm_schedule_demand(&sm->schedule, now, "rebalancing");
    }
    if (taken[CHECK_PORT].is_new)
        sm->schedule.due[SM_PULSE] = now;
}

/* From two threads. */
static void configure_election(struct sm *sm)
{
    pthread_mutex_lock(&sm->election_lock);
    struct config config = sm_policy_config(sm->parts.policy);
    sm_election_reconfigure(sm->parts.election, &config);
    pthread_mutex_unlock(&sm->election_lock);
    config_release(&config);
}

static void put_in_force(struct sm *sm)
{
    sm->mastership.policy_serial = sm_policy_serial(sm->parts.policy);

    struct sm_config_digest digest;
    struct config next = sm_policy_digested(sm->parts.policy, &digest);
    if (sm->model.fabric) {
        fabric_reclaim(sm->model.fabric);
        sm->model.is_all_changed |=
            !sm_plan_reload(&sm->plan, sm->model.fabric, &sm->model.reloaded, &next,
                            sm_policy_status(sm->parts.policy).doubt);
    }
    config_release(&sm->env.config);
    sm->env.config = next;
    sm->mastership.policy_digest = sm_config_digest_policy(&digest);
    sm->repair.digest = digest;
    sm->schedule.interval = next.sweep_interval;
    configure_election(sm);
    if (sm->env.configured)
        sm->env.configured(sm->env.listener, &next);
}

/* Only between jobs, so that each runs by one config. Returns when it is next due. */
static cs_time follow_policy(struct sm *sm, const struct sm_role *role, cs_time now)
{
    bool leads = role->state == IB_SM_MASTER && role->term == sm->mastership.succeeded_term;

    if (leads && is_in_charge(sm, role) && sm->model.is_in_force &&
        sm_merge_offer(&sm->env, &sm->parts, now))
        sm_schedule_demand(&sm->schedule, now, "the other part's state came");

    cs_time due = leads ? sm_policy_lead(sm->parts.policy, now) : CS_NEVER;
    bool was_reloaded = sm->taken[RELOAD].ticket != sm->serving.reloads;
    if (sm_policy_serial(sm->parts.policy) != sm->mastership.policy_serial) {
        put_in_force(sm);
        was_reloaded |= leads;
    }
    if (was_reloaded)
        sm_schedule_reload(&sm->schedule, now);
    sm->serving.reloads = sm->taken[RELOAD].ticket;
    return due;
}

/* This comes before any reply is looked at, so that none counts once the role is lost. */
static void follow_election(struct sm *sm, const struct sm_role *role, cs_time now)
{
    uint64_t term = sm->runner.job ? sm->runner.sweep.term : 0;
    bool is_master = role->state == IB_SM_MASTER;

    if (role->term == sm->term_seen)
        return;
    sm_model_writer_destroy(sm->writer);
    sm->writer = NULL;
    if (!is_master) {
        sm_env_serve(&sm->env, NULL);
        sm_groups_forget(&sm->groups);
    }
    /* A sweep that is yet to ask the election gets its word then. */
    if (sm->runner.job &&
        (sm->runner.job->access == SM_DISCOVERS || sm->runner.job == &sm_recall) && !term)
        return;
    sm->term_seen = role->term;
    if (is_master && role->term == (term ? term : sm->model.term))
        return;
    sm->runner.sweep.role = *role;
    interrupt_job(sm, now);
    if (is_master || role->state == IB_SM_DISCOVERING)
        sm_schedule_demand(&sm->schedule, now,
                           is_master ? "became master" : "looking for a master");
}

/* ---- The machine ---- */

/* Whether the job shows in the status, and is not dropped just because a full sweep is due. */
static bool is_major(const struct sm_job *job)
{
    return job->access == SM_DISCOVERS || job == &sm_maintenance || job == &sm_balancing ||
           job == &sm_workload_routing;
}

/* When a link breaks in mid-sweep, every request whose route used it runs through all its retries.
 * Discovering again is far quicker. The limit lets a sweep finish on a fabric that never rests. */
static bool should_start_over(const struct sm *sm, cs_time now)
{
    const struct cs_dispatch *dispatch = sm_requester_dispatch(sm->parts.requester);
    bool is_wanted = sm->schedule.due[SM_FULL] <= now;

    if (!is_major(sm->runner.job))
        return is_wanted && sm->runner.job != &sm_recall;
    if (sm->restarts == MOST_RESTARTS)
        return false;
    return cs_dispatch_clogged(dispatch) ||
           (is_wanted && sm->schedule.urgent && cs_dispatch_stragglers(dispatch));
}

static void start_over(struct sm *sm, cs_time now)
{
    unsigned restarts = sm->restarts + is_major(sm->runner.job);

    interrupt_job(sm, now);
    sm->restarts = restarts;
    if (sm->schedule.due[SM_FULL] > now)
        sm_schedule_alarm(&sm->schedule, now, "many requests went unanswered");
}

/* Returns when it is next due. */
static cs_time go_on(struct sm *sm, const struct sm_role *role, cs_time now)
{
    cs_time due;

    sm->runner.sweep.role = *role;
    if (sm->runner.job == &sm_full_sweep && sm->restarts < MOST_RESTARTS &&
        sm_gives_way_to_repair(&sm->runner.sweep)) {
        unsigned restarts = sm->restarts;

        interrupt_job(sm, now);
        sm->restarts = restarts;
        sm_schedule_demand(&sm->schedule, now, "after a repair");
        return now;
    }
    sm->runner.sweep.is_alarmed = sm->schedule.urgent && sm->schedule.due[SM_FULL] <= now;
    if (is_major(sm->runner.job) && sm->runner.stage)
        sm_status_show_stage(sm->status, sm->runner.stage->name);
    /* Routing can take long. While a step runs, the thread's driver watches for signs of life. */
    sm->progressed_at = CS_NEVER;
    if (sm_runner_step(&sm->runner, now, &due)) {
        finish_job(sm);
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

static cs_time run(void *self, cs_time now)
{
    struct sm *sm = self;
    struct sm_role role = sm_election_role(sm->parts.election);
    char reason[SM_REASON_SIZE];

    take_requests(sm, now);
    follow_election(sm, &role, now);
    sm->disturbed = false;
    if (sm->cancelled)
        sm->disturbed = true;
    if (sm_traps_handle(sm->traps, role.state == IB_SM_MASTER, now, reason)) {
        sm_schedule_alarm(&sm->schedule, now, reason);
        if (sm->runner.job == &sm_full_sweep)
            sm_repair_note_trap(&sm->runner.sweep);
    }

    cs_time lookout_due = sm_lookout_run(sm->repair.lookout, now);
    if (!sm->runner.job) {
        /* With nothing in flight, this only counts stray replies. */
        sm_requester_run(sm->parts.requester, now);
        if (role.state == IB_SM_STANDBY)
            sm_plan_forget_routes(&sm->plan);

        cs_time trial_ends = follow_policy(sm, &role, now);
        if (!sm->taken[SET_PORT].value || sm->cancelled)
            return CS_NEVER;

        cs_time due = start_next(sm, &role, now);
        if (!sm->runner.job)
            return cs_earlier(due, trial_ends);
    }
    return cs_earlier(lookout_due, go_on(sm, &role, now));
}

struct sm *sm_create(const struct sm_env *env)
{
    struct sm *sm = cs_alloc(1, sizeof(*sm));
    struct sm_sweep *sweep = &sm->runner.sweep;

    sm->env = *env;
    sm->env.config = config_share(&env->config);
    sm->wakeup = cs_wakeup_create();
    sm->mailbox = cs_mailbox_create(REQUESTS, sm->wakeup);
    sm->progressed_at = sm->next_snapshot = CS_NEVER;
    sm->balance = (struct sm_balance){.disturbed = &sm->disturbed, .next_step = CS_NEVER};
    sm->workloads = sm_workloads_create(sm->wakeup);
    sm->plan = (struct sm_plan){.env = &sm->env,
                                .workloads = &sm->workloads.roll,
                                .lid_cache = sm_lid_cache_create(),
                                .cancelled = &sm->cancelled,
                                .has_progressed = &sm->has_progressed,
                                .lanes.count = 1};
    sweep->env = &sm->env;
    sweep->plan = &sm->plan;
    sm->repair.lookout = sm_lookout_create(&sm->env, &sm->parts, sm->wakeup);
    sm->parts = (struct sm_parts){
        .model = &sm->model,
        .requester = sm_create_requester(sweep, sm->wakeup),
        .m_keys = &sm->m_keys,
        .admission = sm_admission_create(&sm->env, sm->wakeup),
        .suspects = &sm->suspects,
        .mastership = &sm->mastership,
        .groups = &sm->groups,
        .balance = &sm->balance,
        .repair = &sm->repair,
        .workloads = &sm->workloads,
        .membership_limit = &sm->membership_limit,
        .overlaps = cs_counters_get(env->counters, "route.overlap_may_loop"),
        .routes_paused = cs_counters_get(env->counters, "route.paused"),
    };
    sm->parts.election = sm_election_create(&sm->env, sm->wakeup);
    sm->parts.policy = sm_policy_create(&sm->env);
    sweep->parts = sm->parts;
    sm->term_seen = sm_election_role(sm->parts.election).term;
    sm->traps = sm_traps_create(&sm->env, sm->wakeup, &sm->disturbed, &sm->parts);
    sm->status = sm_status_create(&sm->env);
    sm->schedule = sm_schedule_create(env->config.sweep_interval);
    sm->light_sweeps = cs_counters_get(env->counters, "sweep.light");
    sm->group_sweeps = cs_counters_get(env->counters, "sweep.groups");
    sa_exchange_watch_updates(env->exchange, sm->wakeup);
    pthread_mutex_init(&sm->election_lock, NULL);
    put_in_force(sm);
    return sm;
}

void sm_destroy(struct sm *sm)
{
    sa_exchange_watch_updates(sm->env.exchange, NULL);
    if (sm->runner.job) {
        sm_runner_interrupt(&sm->runner, sm->runner.sweep.now);
        sm_model_close(&sm->runner.sweep, sm->runner.job->access);
    }
    sm_model_writer_destroy(sm->writer);
    sm_balance_free(&sm->balance);
    sm_workloads_free(&sm->workloads);
    sm_groups_free(&sm->groups);
    sm_status_destroy(sm->status);
    sm_traps_destroy(sm->traps);
    sm_admission_destroy(sm->parts.admission);
    sm_election_destroy(sm->parts.election);
    sm_requester_destroy(sm->parts.requester);
    sm_repair_free(&sm->repair);
    sm_m_keys_conclude(&sm->m_keys, false, false);
    sm_plan_free(&sm->plan);
    sm_model_free(&sm->model);
    cs_mailbox_destroy(sm->mailbox);
    cs_wakeup_destroy(sm->wakeup);
    config_release(&sm->env.config);
    sm_policy_destroy(sm->parts.policy);
    pthread_mutex_destroy(&sm->election_lock);
    free(sm);
}

struct cs_machine sm_sweep_machine(struct sm *sm)
{
    return (struct cs_machine){.name = "sweep",
                               .wakeup = sm->wakeup,
                               .run = run,
                               .self = sm,
                               .has_progressed = &sm->has_progressed};
}

struct cs_machine sm_election_of(struct sm *sm)
{
    return sm_election_machine(sm->parts.election);
}

struct sm_election *sm_election_in(struct sm *sm)
{
    return sm->parts.election;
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

void sm_set_port(struct sm *sm, uint64_t guid)
{
    sm->env.family = mai_family(sm->env.mai);
    if (guid)
        sm_election_identify(sm->parts.election, guid);
    else
        sm_election_restart(sm->parts.election);
    cs_mailbox_post(sm->mailbox, SET_PORT, guid);
}

void sm_check_port(struct sm *sm)
{
    cs_mailbox_post(sm->mailbox, CHECK_PORT, 0);
}

uint64_t sm_request_sweep(struct sm *sm)
{
    return cs_mailbox_post(sm->mailbox, SWEEP, 0);
}

uint64_t sm_request_rebalance(struct sm *sm, enum sm_rebalance_kind kind)
{
    return cs_mailbox_post(sm->mailbox, REBALANCE + kind, 0);
}

uint64_t sm_reconfigure(struct sm *sm, const struct config *config, struct sm_reload reload)
{
    bool is_master = sm_election_role(sm->parts.election).state == IB_SM_MASTER;

    sm_policy_reload(sm->parts.policy, config, reload, is_master);
    configure_election(sm);
    return cs_mailbox_post(sm->mailbox, RELOAD, 0);
}

struct sm_policy *sm_policy_of(struct sm *sm)
{
    return sm->parts.policy;
}

struct sm_orders *sm_orders_of(struct sm *sm)
{
    return sm->parts.admission->orders;
}

uint64_t sm_order_workload(struct sm *sm, const struct sm_workload_order *order)
{
    uint64_t ticket = cs_orders_place(sm->workloads.orders, order);

    sm->disturbed = true;
    return ticket;
}

bool sm_workload_outcome(struct sm *sm, uint64_t ticket, struct sm_workload_order *outcome)
{
    *outcome =
        (struct sm_workload_order){.refusal = "the outcome is forgotten; see fmctl job list"};
    return cs_orders_outcome(sm->workloads.orders, ticket, outcome);
}

void sm_read_report(struct sm *sm, struct sm_report *report)
{
    sm_status_read(sm->status, report);
    report->role = sm_election_role(sm->parts.election);
}
