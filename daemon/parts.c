#include "daemon/parts.h"

#include "daemon/events.h"
#include "daemon/managers.h"
#include "daemon/monitor.h"
#include "daemon/plan.h"
#include "daemon/reload.h"
#include "store/disk.h"

#include <unistd.h>

static void reconfigure(void *self)
{
    struct daemon_parts *parts = self;
    const struct config *config = &parts->options->config;

    parts->log->level = (enum cs_log_level)config->log_level;
    daemon_monitor_reconfigure(parts->view.monitor, config);
}

static void configure_sa(void *self, const struct config *config)
{
    sa_reconfigure(((struct daemon_parts *)self)->view.sa, config);
}

/* An observer may run beside the service, so it leaves the state directory alone. */
static bool open_store(struct daemon_parts *parts, struct cs_error *error)
{
    struct daemon_view *view = &parts->view;

    view->store = store_create();
    if (parts->options->observe)
        return true;
    view->disk = store_disk_open(view->store, parts->options->state_dir, parts->log, error);
    if (!view->disk)
        store_destroy(view->store);
    return view->disk != NULL;
}

static void on_swept(void *self)
{
    struct daemon_parts *parts = self;

    daemon_monitor_note_sweep(parts->view.monitor);
    parts->wake(parts->listener);
}

static void create_manager(struct daemon_parts *parts)
{
    struct daemon_view *view = &parts->view;

    view->counters = cs_counters_create();
    parts->env = (struct sm_env){
        .config = config_share(view->config),
        .observe = parts->options->observe,
        .seed = cs_now() ^ (uint64_t)getpid(),
        .calendar = cs_calendar() - cs_now(),
        .family = &ib_infiniband,
        .mai = mai_create(view->counters),
        .log = parts->log,
        .counters = view->counters,
        .store = view->store,
        .served = fabric_snapshot_slot_create(),
        .swept = on_swept,
        .configured = configure_sa,
        .listener = parts,
    };
    view->sa = sa_create(&parts->env.config, parts->env.mai, parts->env.served, view->counters);
    sa_use_store(view->sa, view->store);
    parts->env.exchange = sa_exchange_of(view->sa);
    view->sm = sm_create(&parts->env);
}

bool daemon_parts_start(struct daemon_parts *parts, struct cs_error *error)
{
    struct daemon_view *view = &parts->view;

    *view = (struct daemon_view){
        .options = parts->options, .config = &parts->options->config, .log = parts->log};
    if (!open_store(parts, error))
        return false;
    view->events = parts->events;
    daemon_events_keep_in(view->events, view->store);
    create_manager(parts);
    view->monitor = daemon_monitor_create(&parts->env, view->sm);
    view->keeper = daemon_keeper_create(parts->loop, &parts->env, view->config, view->sm,
                                        view->disk ? parts->options->state_dir : NULL);
    view->planner = daemon_planner_create(parts->env.mai, parts->wake, parts->listener);
    view->reloader = daemon_reloader_create(parts->loop, parts->options, &parts->env, view->sm,
                                            reconfigure, parts);
    parts->drivers[DAEMON_SWEEP] = cs_driver_start(sm_sweep_machine(view->sm));
    parts->drivers[DAEMON_ELECTION] = cs_driver_start(sm_election_of(view->sm));
    parts->drivers[DAEMON_SA] = cs_driver_start(sa_machine(view->sa));
    parts->drivers[DAEMON_POLLER] =
        cs_driver_start(health_poller_machine(daemon_monitor_poller(view->monitor)));
    return true;
}

/* The election outlasts IsSM: an SM that finds IsSM, and then gets no SMInfo, holds up its
 * sweep for all of its retries. Our successor is sweeping just now. */
static void stop_machines(struct daemon_parts *parts)
{
    struct cs_machine election = sm_election_of(parts->view.sm);

    for (enum daemon_machine machine = 0; machine < DAEMON_MACHINES; machine++) {
        if (machine != DAEMON_ELECTION)
            cs_driver_stop(parts->drivers[machine]);
    }
    daemon_keeper_drain(parts->view.keeper);
    cs_driver_stop(parts->drivers[DAEMON_ELECTION]);
    /* For the calls that its thread had not come to. */
    election.run(election.self, cs_now());
}

void daemon_parts_stop(struct daemon_parts *parts)
{
    struct daemon_view *view = &parts->view;

    daemon_retire(view->sm);
    sm_cancel(view->sm);
    daemon_planner_destroy(view->planner);
    daemon_reloader_destroy(view->reloader);
    stop_machines(parts);
    daemon_keeper_destroy(view->keeper);
    daemon_monitor_destroy(view->monitor);
    sm_destroy(view->sm);
    sa_destroy(view->sa);
    fabric_snapshot_slot_destroy(parts->env.served);
    mai_destroy(parts->env.mai);
    config_release(&parts->env.config);
    cs_counters_destroy(view->counters);
    daemon_events_keep_in(view->events, NULL);
    if (view->disk)
        store_disk_close(view->disk);
    store_destroy(view->store);
}
