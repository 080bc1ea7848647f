#include "daemon/state/state.h"

#include "cs/alloc.h"
#include "sm/facts.h"
#include "sm/plan/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    SWEEPS_KEPT = 100,
};

struct daemon_monitor {
    const struct sm_env *env;
    struct sm *sm;
    const struct config *config;
    uint64_t term; /* as master, in which the stored history was taken up */
    bool is_copy;
    struct health_db *db;
    struct health_lost_links lost_links;

    /* These go by the config, and are NULL until they are needed. */
    struct sa_view *view;
    struct sm_watch *watch;
    json_t *warnings;

    pthread_mutex_t lock; /* guards the sweeps */
    struct sm_sweep_record sweeps[SWEEPS_KEPT];
    uint64_t sweeps_noted;
    bool last_had_no_fabric;
};

struct daemon_monitor *daemon_monitor_create(const struct sm_env *env, struct sm *sm,
                                             struct health_db *db, const struct config *config)
{
    struct daemon_monitor *monitor = cs_alloc(1, sizeof(*monitor));

    monitor->env = env;
    monitor->sm = sm;
    monitor->config = config;
    monitor->db = db;
    pthread_mutex_init(&monitor->lock, NULL);
    return monitor;
}

static void drop_view(struct daemon_monitor *monitor)
{
    sa_view_release(monitor->view);
    sm_watch_destroy(monitor->watch);
    json_decref(monitor->warnings);
    monitor->view = NULL;
    monitor->watch = NULL;
    monitor->warnings = NULL;
}

void daemon_monitor_reconfigure(struct daemon_monitor *monitor)
{
    struct sa_view *last = monitor->view;
    struct sa_view *next =
        last ? sa_view_after(last, monitor->config, last->family, last->fabric) : NULL;

    drop_view(monitor);
    monitor->view = next;
}

void daemon_monitor_destroy(struct daemon_monitor *monitor)
{
    drop_view(monitor);
    health_lost_links_free(&monitor->lost_links);
    pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

/* While the local port is down there is a sweep each second, which would push out all others. */
static bool repeats_last(const struct daemon_monitor *monitor, const struct sm_report *report)
{
    if (!monitor->sweeps_noted)
        return false;

    const struct sm_sweep_record *last =
        &monitor->sweeps[(monitor->sweeps_noted - 1) % SWEEPS_KEPT];
    return last->number == report->last_sweep.number ||
           (monitor->last_had_no_fabric && !report->fabric &&
            strcmp(last->reason, report->last_sweep.reason) == 0);
}

void daemon_monitor_note_sweep(struct daemon_monitor *monitor)
{
    struct sm_report report;

    sm_read_report(monitor->sm, &report);
    pthread_mutex_lock(&monitor->lock);
    if (report.last_sweep.number) {
        monitor->sweeps_noted += !repeats_last(monitor, &report);
        monitor->sweeps[(monitor->sweeps_noted - 1) % SWEEPS_KEPT] = report.last_sweep;
        monitor->last_had_no_fabric = !report.fabric;
    }
    pthread_mutex_unlock(&monitor->lock);
    fabric_release(report.fabric);
}

static bool has_swept_as_master(const struct sm_report *report)
{
    return report->role.state == IB_SM_MASTER && report->swept_term == report->role.term;
}

static void catch_up(struct daemon_monitor *monitor, const struct sm_report *report)
{
    const struct sm_env *env = monitor->env;
    struct fabric *fabric = report->fabric;

    if (monitor->is_copy)
        return;
    if (!fabric) {
        if (monitor->view)
            drop_view(monitor);
        return;
    }
    /* At once, or they would keep an old snapshot's tables in memory. */
    if (monitor->view && monitor->view->fabric != fabric) {
        struct sa_view *last = monitor->view;

        monitor->view = sa_view_after(last, monitor->config, mai_family(env->mai), fabric);
        sa_view_release(last);
        if (monitor->watch)
            sm_watch_follow(monitor->watch, monitor->view);
    }
    if (has_swept_as_master(report) && monitor->term != report->swept_term) {
        monitor->term = report->swept_term;
        health_lost_links_recall(&monitor->lost_links, env->store, env->calendar, cs_now());
        health_db_recall(monitor->db, fabric, cs_now());
    }
    /* Links that vanish during a takeover are compared once the stored lost links are loaded. */
    if (report->role.state == IB_SM_MASTER && !has_swept_as_master(report))
        return;
    if (health_lost_links_update(&monitor->lost_links, fabric, cs_now()) &&
        has_swept_as_master(report))
        health_lost_links_save(&monitor->lost_links, env->store, env->calendar);
}

struct daemon_monitor *daemon_monitor_copy(struct daemon_monitor *monitor,
                                           const struct sm_report *report,
                                           const struct config *config)
{
    struct daemon_monitor *copy =
        daemon_monitor_create(monitor->env, monitor->sm, monitor->db, config);

    catch_up(monitor, report);
    copy->is_copy = true;
    copy->lost_links = health_lost_links_copy(&monitor->lost_links);
    copy->view = monitor->view ? sa_view_share(monitor->view) : NULL;
    return copy;
}

void daemon_monitor_tend(struct daemon_monitor *monitor)
{
    struct sm_report report;

    sm_read_report(monitor->sm, &report);
    catch_up(monitor, &report);
    fabric_release(report.fabric);
}

const struct sa_view *daemon_monitor_view(struct daemon_monitor *monitor,
                                          const struct sm_report *report)
{
    catch_up(monitor, report);
    if (!monitor->view)
        monitor->view = sa_view_of(monitor->config, mai_family(monitor->env->mai), report->fabric);
    return monitor->view;
}

struct health_context daemon_monitor_context(struct daemon_monitor *monitor,
                                             const struct sm_report *report,
                                             struct fabric_findings *findings)
{
    const struct sa_view *view = daemon_monitor_view(monitor, report);
    /* A standby does not sweep, so it would never see a lost link come back. */
    static const struct health_lost_links none = {0};
    bool stands_by = report->role.state == IB_SM_STANDBY;

    return (struct health_context){view, monitor->db, stands_by ? &none : &monitor->lost_links,
                                   cs_now(), findings};
}

void daemon_monitor_warn_of_policy(struct daemon_monitor *monitor, const struct sm_report *report,
                                   struct fabric_findings *problems)
{
    const struct sa_view *view = daemon_monitor_view(monitor, report);

    if (!monitor->watch)
        monitor->watch = sm_watch_create(monitor->config);
    sm_watch_follow(monitor->watch, view);
    sm_watch_report(monitor->watch, view, problems);
}

static void keep_warning(void *warnings, const char *sentence)
{
    json_array_append_new(warnings, json_string_nocheck(sentence));
}

void daemon_monitor_warn_of_config(struct daemon_monitor *monitor, struct fabric_findings *problems)
{
    const json_t *warning;
    size_t i;

    if (!monitor->warnings) {
        monitor->warnings = json_array();
        config_each_warning(monitor->config, keep_warning, monitor->warnings);
    }
    json_array_foreach(monitor->warnings, i, warning)
        fabric_findings_add(problems, FABRIC_NOTICE, FINDING_CONFIG_WARNING, "%s",
                            json_string_value(warning));
}

void daemon_monitor_clear(struct daemon_monitor *monitor, const struct sm_report *report)
{
    struct store *store = monitor->env->store;
    struct sm_list sms = sm_election_list(sm_election_in(monitor->sm));
    bool is_master = report->role.state == IB_SM_MASTER;

    if (is_master && !sm_list_has_ready(&sms))
        sm_fact_set(store, SM_FACT_HAD_STANDBY, false);
    free(sms.items);
    catch_up(monitor, report);
    health_lost_links_forget(&monitor->lost_links);
    health_db_forget_recent(monitor->db);
    if (is_master)
        store_remove_older(store, STORE_BIT(STORE_LOSS) | STORE_BIT(STORE_ERRORS),
                           store_mark(store));
}

struct sm_sweep_record *daemon_monitor_sweeps(struct daemon_monitor *monitor, size_t *count)
{
    struct sm_sweep_record *sweeps = cs_alloc(SWEEPS_KEPT, sizeof(*sweeps));

    pthread_mutex_lock(&monitor->lock);
    *count = CS_MIN(monitor->sweeps_noted, SWEEPS_KEPT);
    for (size_t i = 0; i < *count; i++)
        sweeps[i] = monitor->sweeps[(monitor->sweeps_noted - *count + i) % SWEEPS_KEPT];
    pthread_mutex_unlock(&monitor->lock);
    return sweeps;
}
