#include "daemon/state/monitor.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/state/events.h"
#include "health/explain.h"
#include "sm/facts.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    SWEEPS_KEPT = 100,
    USUAL_EVENTS = 100,
};

struct daemon_monitor {
    const struct sm_env *env;
    struct sm *sm;
    uint64_t term; /* as master, in which the stored history was taken up */
    struct health_poller *poller;
    struct health_lost_links lost_links;
    struct sa_view *view; /* NULL until it is needed */

    pthread_mutex_t lock; /* guards the sweeps */
    struct sm_sweep_record sweeps[SWEEPS_KEPT];
    uint64_t sweeps_noted;
    bool last_was_blind; /* it left no fabric */
};

struct daemon_monitor *daemon_monitor_create(const struct sm_env *env, struct sm *sm)
{
    struct daemon_monitor *monitor = cs_alloc(1, sizeof(*monitor));

    monitor->env = env;
    monitor->sm = sm;
    monitor->poller = health_poller_create(env, sm, &env->config);
    pthread_mutex_init(&monitor->lock, NULL);
    return monitor;
}

static void drop_view(struct daemon_monitor *monitor)
{
    sa_view_release(monitor->view);
    monitor->view = NULL;
}

void daemon_monitor_destroy(struct daemon_monitor *monitor)
{
    drop_view(monitor);
    health_lost_links_free(&monitor->lost_links);
    health_poller_destroy(monitor->poller);
    pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

void daemon_monitor_reconfigure(struct daemon_monitor *monitor, const struct config *config)
{
    drop_view(monitor);
    health_poller_reconfigure(monitor->poller, config);
}

struct health_poller *daemon_monitor_poller(struct daemon_monitor *monitor)
{
    return monitor->poller;
}

/* While the local port is down there is a sweep each second, which would push out all others. */
static bool repeats_last(const struct daemon_monitor *monitor, const struct sm_report *report)
{
    if (!monitor->sweeps_noted)
        return false;

    const struct sm_sweep_record *last =
        &monitor->sweeps[(monitor->sweeps_noted - 1) % SWEEPS_KEPT];
    return last->number == report->last_sweep.number ||
           (monitor->last_was_blind && !report->fabric &&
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
        monitor->last_was_blind = !report.fabric;
    }
    pthread_mutex_unlock(&monitor->lock);
    fabric_release(report.fabric);
}

static bool has_swept_as_master(const struct sm_report *report)
{
    return report->standing.state == IB_SM_MASTER && report->swept_term == report->standing.term;
}

static void catch_up(struct daemon_monitor *monitor, const struct sm_report *report)
{
    const struct sm_env *env = monitor->env;
    struct fabric *fabric = report->fabric;

    if (monitor->view && monitor->view->fabric != fabric)
        drop_view(monitor);
    if (!fabric)
        return;
    if (has_swept_as_master(report) && monitor->term != report->swept_term) {
        monitor->term = report->swept_term;
        health_lost_links_recall(&monitor->lost_links, env->store, env->calendar, cs_now());
        health_db_recall(health_poller_db(monitor->poller), fabric, cs_now());
    }
    /* What goes missing in a takeover is compared once the stored losses are here. */
    if (report->standing.state == IB_SM_MASTER && !has_swept_as_master(report))
        return;
    if (health_lost_links_update(&monitor->lost_links, fabric, cs_now()) &&
        has_swept_as_master(report))
        health_lost_links_save(&monitor->lost_links, env->store, env->calendar);
}

void daemon_monitor_tend(struct daemon_monitor *monitor)
{
    struct sm_report report;

    sm_read_report(monitor->sm, &report);
    catch_up(monitor, &report);
    fabric_release(report.fabric);
}

const struct sa_view *daemon_sa_view(const struct daemon_request *request)
{
    const struct daemon_state *view = request->state;
    struct daemon_monitor *monitor = view->monitor;

    catch_up(monitor, request->report);
    if (!monitor->view)
        monitor->view = sa_view_of(view->config, sa_family(view->sa), request->report->fabric);
    return monitor->view;
}

struct health_context daemon_health_context(const struct daemon_request *request,
                                            struct fabric_findings *findings)
{
    struct daemon_monitor *monitor = request->state->monitor;
    const struct sa_view *view = daemon_sa_view(request);
    /* A standby does not sweep, so it would never see a lost link come back. */
    static const struct health_lost_links none = {0};
    bool stands_by = request->report->standing.state == IB_SM_STANDBY;

    return (struct health_context){view, health_poller_db(monitor->poller),
                                   stands_by ? &none : &monitor->lost_links, cs_now(), findings};
}

bool daemon_find_node(const struct daemon_request *request, const char *name,
                      struct fabric_match *match)
{
    if (fabric_lookup(request->report->fabric, name, match, request->error))
        return true;

    struct health_context context = daemon_health_context(request, NULL);
    struct health_subject absent;

    if (!health_find_subject(&context, name, &absent, request->error))
        return false;

    fabric_node_id node = absent.fabric->ports[absent.match.port].node;
    bool has_other_port = fabric_find_node(request->report->fabric,
                                           absent.fabric->nodes[node].info.guid) != FABRIC_NONE;
    struct fabric_name what = has_other_port ? fabric_port_name(absent.fabric, absent.match.port)
                                             : fabric_node_title(absent.fabric, node);

    return cs_fail(request->error, "%s is not in the fabric now; `fmctl explain` says why",
                   what.text);
}

bool daemon_port_counts(const struct daemon_state *state, const struct fabric *fabric,
                        fabric_port_id port, struct health_counts *counts)
{
    return health_get_counts(health_poller_db(state->monitor->poller), fabric, port, counts);
}

json_t *daemon_answer_health_clear(const struct daemon_request *request)
{
    struct daemon_monitor *monitor = request->state->monitor;

    struct sm_roster roster = sm_election_roster(sm_election_in(monitor->sm));

    bool is_master = request->report->standing.state == IB_SM_MASTER;

    if (is_master && !sm_roster_has_ready(&roster))
        sm_fact_set(request->state->store, SM_FACT_HAD_STANDBY, false);
    free(roster.items);
    catch_up(monitor, request->report);
    health_lost_links_forget(&monitor->lost_links);
    health_db_forget_recent(health_poller_db(monitor->poller));
    if (is_master)
        store_remove_unput(monitor->env->store, STORE_BIT(STORE_LOSS) | STORE_BIT(STORE_ERRORS),
                           store_mark(monitor->env->store));
    cs_log(request->state->log, CS_LOG_INFO,
           "lost links and recent errors are forgotten, on request");
    return daemon_answer_health(request);
}

json_t *daemon_answer_sweeps(const struct daemon_request *request)
{
    struct daemon_monitor *monitor = request->state->monitor;
    json_t *list = json_array();

    pthread_mutex_lock(&monitor->lock);
    struct sm_sweep_record *sweeps = cs_copy(monitor->sweeps, SWEEPS_KEPT, sizeof(*sweeps));
    uint64_t noted = monitor->sweeps_noted;
    pthread_mutex_unlock(&monitor->lock);

    for (uint64_t i = noted - CS_MIN(noted, SWEEPS_KEPT); i < noted; i++)
        json_array_append_new(list, daemon_describe_sweep(&sweeps[i % SWEEPS_KEPT]));
    free(sweeps);
    return json_pack("{so}", "sweeps", list);
}

json_t *daemon_list_events(const struct daemon_state *state, uint64_t after, size_t most)
{
    return daemon_events_list(state->events, (struct daemon_event_filter){after, 0, most});
}

/* Its arguments are the members of a filter. */
json_t *daemon_answer_events(const struct daemon_request *request)
{
    uint64_t numbers[] = {0, 0, USUAL_EVENTS};

    for (size_t i = 0; i < CS_COUNT(numbers) && request->arguments[i]; i++) {
        if (!cs_parse_number(request->arguments[i], &numbers[i])) {
            cs_fail(request->error, "\"%s\" is not a number", request->arguments[i]);
            return NULL;
        }
    }
    return daemon_events_list(request->state->events,
                              (struct daemon_event_filter){numbers[0], numbers[1], numbers[2]});
}
