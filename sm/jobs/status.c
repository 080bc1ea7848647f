/* Keeps, logs and publishes the outcome of each full sweep. */
#include "sm/jobs/jobs.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sm_status {
    const struct sm_env *env;
    struct cs_log_limit problem_limit, summary_limit, move_limit;
    /* One switch's links must not use up the allowance for the next switch. */
    struct cs_log_limit switch_limit, lost_link_limit, change_limit;
    cs_counter *full_sweeps, *incremental_sweeps, *narrow_sweeps, *routes_moved;
    bool has_news; /* of the sweep that is yet to be concluded */

    pthread_mutex_t lock; /* the sweep's thread needs it only to write */
    struct sm_report report;
};

struct sm_status *sm_status_create(const struct sm_env *env)
{
    struct sm_status *status = cs_alloc(1, sizeof(*status));

    status->env = env;
    status->full_sweeps = cs_counters_get(env->counters, "sweep.full");
    status->incremental_sweeps = cs_counters_get(env->counters, "sweep.incremental");
    status->narrow_sweeps = cs_counters_get(env->counters, "sweep.narrow");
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

/* ---- What discovery has found ---- */

struct comparison {
    struct sm_status *status;
    const struct sm_sweep *sweep;
    const struct fabric *has, *lacks;
    const char *verb;
    enum cs_log_level level;
};

#define LOG(comparison, limit, ...) \
    cs_log_limited((comparison)->status->env->log, limit, (comparison)->sweep->now, __VA_ARGS__)

static void log_switches(const struct comparison *comparison)
{
    const struct fabric *fabric = comparison->has;

    FABRIC_EACH_CHANGED_NODE(id, comparison->sweep->changes) {
        unsigned hosts = 0;

        if (id >= fabric->node_count || !fabric_is_switch(fabric_node(fabric, id)) ||
            fabric_find_node(comparison->lacks, fabric_node(fabric, id)->info.guid) != FABRIC_NONE)
            continue;
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id))
            hosts += fabric_computer_on(fabric, port) != FABRIC_NONE;
        LOG(comparison, &comparison->status->switch_limit, comparison->level,
            "switch %s: %s, with %u host%s", comparison->verb, fabric_node_title(fabric, id).text,
            hosts, cs_plural(hosts));
    }
}

static void log_links(const struct comparison *comparison, struct cs_log_limit *limit)
{
    const struct fabric *fabric = comparison->has;

    FABRIC_EACH_CHANGED_PORT(port, fabric, comparison->sweep->changes) {
        fabric_port_id peer = fabric_peer(fabric, port);
        const struct fabric_port_info *info = &fabric_port(fabric, port)->info;

        if (peer == FABRIC_NONE || peer < port ||
            fabric_has_same_link(fabric, port, comparison->lacks))
            continue;
        comparison->status->has_news = true;
        LOG(comparison, limit, comparison->level, "link %s: %s to %s, %ux %s", comparison->verb,
            fabric_port_name(fabric, port).text, fabric_port_name(fabric, peer).text, info->width,
            fabric_speed_name(info->speed));
    }
}

static void log_new_rate(const struct comparison *found, fabric_port_id id)
{
    const struct fabric *fabric = found->has;
    const struct fabric_port *port = fabric_port(fabric, id);
    const struct fabric_port_info *old = &fabric_port(found->lacks, id)->info;
    uint32_t rate = fabric_link_rate(&port->info);

    if (port->peer == FABRIC_NONE || port->peer < id ||
        port->peer != fabric_peer(found->lacks, id) || !rate || !fabric_link_rate(old) ||
        rate == fabric_link_rate(old))
        return;
    found->status->has_news = true;
    LOG(found, &found->status->change_limit,
        rate < fabric_link_rate(old) ? CS_LOG_WARNING : CS_LOG_INFO,
        "link changed from %ux %s to %ux %s: %s to %s", old->width, fabric_speed_name(old->speed),
        port->info.width, fabric_speed_name(port->info.speed), fabric_port_name(fabric, id).text,
        fabric_port_name(fabric, port->peer).text);
}

static void log_nodes_that_stayed(const struct comparison *found)
{
    FABRIC_EACH_CHANGED_NODE(id, found->sweep->changes) {
        const struct fabric_node *node = fabric_node(found->has, id);
        const struct fabric_node *was = fabric_node_before(found->lacks, found->has, id);

        if (!was)
            continue;
        FABRIC_EACH_PORT_OF(port, node)
            log_new_rate(found, port);
        if (node->description[0] && was->description[0] &&
            strcmp(node->description, was->description) != 0)
            LOG(found, &found->status->change_limit, CS_LOG_INFO,
                "node renamed: \"%s\" (" FABRIC_GUID ") is now \"%s\"", was->description,
                node->info.guid, node->description);
    }
}

void sm_status_log_changes(struct sm_status *status, const struct sm_sweep *sweep)
{
    struct comparison lost = {status,        sweep,  sweep->previous,
                              sweep->fabric, "lost", CS_LOG_WARNING};
    struct comparison found = {status, sweep, sweep->fabric, sweep->previous, "found", CS_LOG_INFO};

    if (status->report.port_is_down)
        cs_log(status->env->log, CS_LOG_INFO, "the local port is up again");
    status->has_news = !sweep->previous;
    if (!sweep->previous)
        return;
    log_switches(&lost);
    log_switches(&found);
    log_links(&lost, &status->lost_link_limit);
    log_links(&found, &status->change_limit);
    log_nodes_that_stayed(&found);
}

/* ---- The outcome ---- */

static void log_summary(struct sm_status *status, enum cs_log_level level, cs_time now)
{
    const struct sm_sweep_record *record = &status->report.last_sweep;
    struct fabric_census census = status->report.census;

    cs_log_limited(status->env->log, &status->summary_limit, now, level,
                   "sweep %" PRIu64 " (%s): %u switch%s, %u host%s, %u of %u links Active; wrote "
                   "%" PRIu64 " LFT block%s; %" PRIu64 " SMPs, %" PRIu64 " resent, %.1f ms",
                   record->number, record->reason, census.switches,
                   census.switches == 1 ? "" : "es", census.hosts, cs_plural(census.hosts),
                   census.active_links, census.links, record->blocks_written,
                   cs_plural(record->blocks_written), record->total.smps, record->total.retries,
                   (double)record->total.time / (double)CS_MS);
}

static void log_moves(struct sm_status *status, const struct sm_sweep *sweep)
{
    uint64_t moved = sweep->written.routes_moved, paused = sweep->written.routes_paused;

    *status->routes_moved += moved;
    if (moved)
        cs_log_limited(status->env->log, &status->move_limit, sweep->now, CS_LOG_WARNING,
                       "%" PRIu64 " working route%s had to move, to stay free of credit loops",
                       moved, cs_plural(moved));
    if (paused)
        cs_log_limited(status->env->log, &status->move_limit, sweep->now, CS_LOG_WARNING,
                       "%" PRIu64 " working route%s paused while the LFTs were written, since "
                       "old and new together could have formed a credit loop",
                       paused, cs_plural(paused));
}

static void log_findings(struct sm_status *status, const struct sm_sweep *sweep)
{
    const struct cs_log *log = status->env->log;
    const struct sm_report *before = &status->report;

    fabric_findings_log_new(&sweep->findings, &before->problems, log, &status->problem_limit,
                            sweep->now);
    if (before->problems.faults && !before->port_is_down && !sweep->findings.faults &&
        sweep->end == SM_COMPLETED)
        cs_log_limited(log, &status->problem_limit, sweep->now, CS_LOG_INFO, "no fault is left");
}

bool sm_status_conclude(struct sm_status *status, const struct sm_runner *runner,
                        struct sm_served served)
{
    const struct sm_sweep *sweep = &runner->sweep;
    struct sm_report *report = &status->report;
    struct fabric *replaced = report->fabric;
    struct fabric *fabric =
        sweep->fabric && !sweep->port_is_down ? fabric_snapshot(sweep->fabric) : NULL;
    struct fabric_census census = fabric_update_census(fabric, replaced, report->census);
    uint64_t number = report->last_sweep.number + 1;
    bool is_master = sweep->role.state == IB_SM_MASTER;
    bool is_whole = sweep->end != SM_INTERRUPTED;
    bool news = status->has_news || !is_whole || sweep->written.lft_blocks ||
                (sweep->term && sweep->term != report->swept_term);

    status->has_news = false;
    cs_count(sweep->incremental ? status->incremental_sweeps : status->full_sweeps);
    *status->narrow_sweeps += sweep->is_narrow && sweep->progress != SM_BEGUN;
    log_moves(status, sweep);
    if (is_whole)
        log_findings(status, sweep);
    if (sweep->end == SM_COMPLETED)
        sm_env_serve(status->env, fabric);

    pthread_mutex_lock(&status->lock);
    report->fabric = fabric;
    report->census = census;
    if (sweep->has_asked_election && is_whole)
        report->swept_term = is_master ? sweep->role.term : 0;
    report->port_is_down = sweep->port_is_down;
    report->requests_served = served.requests;
    report->reloads_served = served.reloads;
    report->last_sweep = runner->record;
    report->last_sweep.number = number;
    report->drifting = sweep->plan->routing.drifting;
    if (is_whole)
        report->problems = sweep->findings;
    snprintf(report->routing, sizeof(report->routing), "%s", sweep->plan->routing.description);
    pthread_mutex_unlock(&status->lock);

    if (is_whole)
        log_summary(status, news ? CS_LOG_INFO : CS_LOG_DEBUG, sweep->now);
    fabric_release(replaced);
    if (status->env->swept)
        status->env->swept(status->env->listener);
    return news;
}

void sm_status_show_rebalance(struct sm_status *status, enum sm_rebalance_kind kind,
                              const struct sm_rebalance *outcome)
{
    if (!sm_is_dry_run(kind) && !outcome->refusal)
        cs_log(status->env->log, CS_LOG_INFO,
               "rebalanced on request: %" PRIu64
               " route%s moved; the busiest link's load went from %" PRIu64 " to %" PRIu64,
               outcome->routes_moved, cs_plural(outcome->routes_moved),
               outcome->before.max_link_load, outcome->after.max_link_load);
    pthread_mutex_lock(&status->lock);
    status->report.rebalances[kind] = *outcome;
    pthread_mutex_unlock(&status->lock);
}

void sm_status_show_shortfall(struct sm_status *status, const struct route_shortfall *shortfall)
{
    pthread_mutex_lock(&status->lock);
    status->report.shortfall = shortfall ? *shortfall : (struct route_shortfall){0};
    pthread_mutex_unlock(&status->lock);
}

void sm_status_show_fabric(struct sm_status *status, struct fabric *model)
{
    struct fabric *replaced = status->report.fabric;
    struct fabric *fabric = fabric_snapshot(model);
    struct fabric_census census = fabric_update_census(fabric, replaced, status->report.census);

    sm_env_serve(status->env, fabric);
    pthread_mutex_lock(&status->lock);
    status->report.fabric = fabric;
    status->report.census = census;
    pthread_mutex_unlock(&status->lock);
    fabric_release(replaced);
}

const struct sm_report *sm_status_last(const struct sm_status *status)
{
    return &status->report;
}

void sm_status_read(struct sm_status *status, struct sm_report *report)
{
    pthread_mutex_lock(&status->lock);
    *report = status->report;
    fabric_share(report->fabric);
    pthread_mutex_unlock(&status->lock);
}
