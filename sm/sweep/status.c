#include "sm/sweep/status.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "sm/discover/changes.h"
#include "sm/discover/trust.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct sm_status {
    const struct sm_env *env;
    struct cs_log_limit problem_limit, summary_limit, move_limit;
    struct sm_change_limits change_limits;
    cs_counter *full_sweeps, *incremental_sweeps, *routes_moved;
    uint64_t reloads_served;

    pthread_mutex_t lock; /* the sweep's thread needs it only to write */
    struct sm_report report;
};

struct sm_status *sm_status_create(const struct sm_env *env)
{
    struct sm_status *status = cs_alloc(1, sizeof(*status));

    status->env = env;
    status->full_sweeps = cs_counters_get(env->counters, "sweep.full");
    status->incremental_sweeps = cs_counters_get(env->counters, "sweep.incremental");
    status->routes_moved = cs_counters_get(env->counters, "route.healthy_moved");
    pthread_mutex_init(&status->lock, NULL);
    return status;
}

void sm_status_destroy(struct sm_status *status)
{
    fabric_release(status->report.fabric);
    pthread_mutex_destroy(&status->lock);
    free(status);
}

void sm_status_show_stage(struct sm_status *status, const char *stage)
{
    if (status->report.stage == stage)
        return;
    pthread_mutex_lock(&status->lock);
    status->report.stage = stage;
    pthread_mutex_unlock(&status->lock);
}

static void log_summary(struct sm_status *status, const struct sm_runner *runner,
                        enum cs_log_level level, cs_time now)
{
    const struct sm_sweep_record *record = &runner->record;
    struct fabric_census census = fabric_census(runner->pass.fabric);

    cs_log_limited(status->env->log, &status->summary_limit, now, level,
                   "sweep %" PRIu64 " (%s): %u switch%s, %u host%s, %u of %u links Active; wrote "
                   "%" PRIu64 " table block%s; %" PRIu64 " SMPs, %" PRIu64 " resent, %.1f ms",
                   record->number, record->reason, census.switches,
                   census.switches == 1 ? "" : "es", census.hosts, cs_plural(census.hosts),
                   census.active_links, census.links, record->blocks_written,
                   cs_plural(record->blocks_written), record->total.smps, record->total.retries,
                   (double)record->total.time / (double)CS_MS);
}

static void log_moves(struct sm_status *status, const struct sm_pass *pass, cs_time now)
{
    *status->routes_moved += pass->routes_moved;
    if (pass->routes_moved)
        cs_log_limited(status->env->log, &status->move_limit, now, CS_LOG_WARNING,
                       "%" PRIu64 " working route%s had to move, to stay free of credit loops",
                       pass->routes_moved, cs_plural(pass->routes_moved));
    if (pass->routes_paused)
        cs_log_limited(status->env->log, &status->move_limit, now, CS_LOG_WARNING,
                       "%" PRIu64 " working route%s paused while the tables were written, since "
                       "old and new together could have formed a credit loop",
                       pass->routes_paused, cs_plural(pass->routes_paused));
}

/* Returns whether there was anything new to say. */
static bool log_outcome(struct sm_status *status, const struct sm_runner *runner, cs_time now)
{
    const struct sm_pass *pass = &runner->pass;
    const struct cs_log *log = status->env->log;
    const struct sm_report *before = &status->report;
    bool news = pass->blocks_written || (pass->term && pass->term != before->swept_term);

    if (before->port_is_down && pass->discovered)
        cs_log(log, CS_LOG_INFO, "the local port is up again");
    if (pass->discovered && pass->previous)
        news |= sm_log_changes(pass->previous, pass->fabric, log, &status->change_limits, now) > 0;
    else
        news |= pass->discovered;
    log_moves(status, pass, now);
    if (runner->interrupted)
        return true;
    fabric_findings_log_new(&pass->problems, &before->problems, log, &status->problem_limit, now);
    if (before->problems.faults && !before->port_is_down && !pass->problems.faults &&
        runner->record.completed)
        cs_log_limited(log, &status->problem_limit, now, CS_LOG_INFO, "no fault is left");
    log_summary(status, runner, news ? CS_LOG_INFO : CS_LOG_DEBUG, now);
    return news;
}

static void remember(struct sm_pass *pass)
{
    struct sm_memory *memory = pass->memory;

    if (!pass->recalled)
        sm_recall_epochs(pass);
    sm_trust_end(pass);
    fabric_index_lids(pass->fabric);
    fabric_index_names(pass->fabric);
    fabric_release(memory->fabric);
    memory->fabric = fabric_share(pass->fabric);
    memory->term = pass->recalled ? pass->term : 0;
    pass->previous = NULL;
}

bool sm_status_conclude(struct sm_status *status, struct sm_runner *runner,
                        uint64_t requests_served, cs_time now)
{
    struct sm_pass *pass = &runner->pass;
    struct sm_report *report = &status->report;
    struct fabric *replaced = report->fabric;

    runner->record.number = report->last_sweep.number + 1;
    cs_count(pass->incremental ? status->incremental_sweeps : status->full_sweeps);

    bool news = log_outcome(status, runner, now);
    if (pass->discovered)
        remember(pass);
    if (runner->record.completed)
        sm_env_serve(status->env, pass->fabric);

    pthread_mutex_lock(&status->lock);
    report->fabric = pass->port_is_down ? NULL : fabric_share(pass->memory->fabric);
    if (pass->survey && !runner->interrupted)
        report->swept_term = pass->role.state == IB_SM_MASTER ? pass->role.term : 0;
    report->port_is_down = pass->port_is_down;
    report->requests_served = requests_served;
    report->reloads_served = status->reloads_served;
    report->last_sweep = runner->record;
    report->drifting = pass->memory->balance.drifting;
    if (!runner->interrupted)
        report->problems = pass->problems;
    /* A master's sweep that stops early leaves the old routes in force. */
    if (pass->routing[0] || pass->role.state != IB_SM_MASTER)
        memcpy(report->routing, pass->routing, sizeof(report->routing));
    report->census = fabric_census(report->fabric);
    pthread_mutex_unlock(&status->lock);

    fabric_release(replaced);
    if (status->env->swept)
        status->env->swept(status->env->listener);
    return news;
}

void sm_status_show_rebalance(struct sm_status *status, enum sm_rebalance_kind kind,
                              const struct sm_rebalance *outcome)
{
    if (kind == SM_REBALANCE && !outcome->refusal)
        cs_log(status->env->log, CS_LOG_INFO,
               "rebalanced on request: %" PRIu64
               " route%s moved; the busiest link's load went from %" PRIu64 " to %" PRIu64,
               outcome->routes_moved, cs_plural(outcome->routes_moved),
               outcome->before.max_link_load, outcome->after.max_link_load);
    pthread_mutex_lock(&status->lock);
    status->report.rebalances[kind] = *outcome;
    pthread_mutex_unlock(&status->lock);
}

void sm_status_show_reloads(struct sm_status *status, uint64_t served)
{
    status->reloads_served = served;
}

void sm_status_show_fabric(struct sm_status *status, struct fabric *fabric)
{
    struct fabric *replaced = status->report.fabric;

    sm_env_serve(status->env, fabric);
    pthread_mutex_lock(&status->lock);
    status->report.fabric = fabric_share(fabric);
    pthread_mutex_unlock(&status->lock);
    fabric_release(replaced);
}

struct fabric_census sm_status_census(const struct sm_status *status)
{
    return status->report.census;
}

void sm_status_read(struct sm_status *status, struct sm_report *report)
{
    pthread_mutex_lock(&status->lock);
    *report = status->report;
    fabric_share(report->fabric);
    pthread_mutex_unlock(&status->lock);
}
