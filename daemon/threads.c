#include "daemon/daemon.h"

#include "daemon/control/answers.h"
#include "store/store.h"

#include <time.h>
#include <unistd.h>

enum {
    RETIREMENT_POLL_NS = 2 * 1000 * 1000
};

static void reconfigure(void *self)
{
    struct daemon_threads *threads = self;

    threads->log->level = (enum cs_log_level)threads->options->config.log_level;
    daemon_monitor_reconfigure(threads->state.monitor);
    health_poller_reconfigure(threads->state.poller, threads->state.config);
}

static void configure_sa(void *self, const struct config *config)
{
    sa_reconfigure(((struct daemon_threads *)self)->state.sa, config);
}

/* An observer may run beside the service, so it leaves the state directory alone. */
static bool open_store(struct daemon_threads *threads, struct cs_error *error)
{
    struct daemon_state *state = &threads->state;

    state->store = store_create();
    if (threads->options->observe)
        return true;
    state->disk = store_disk_open(state->store, threads->options->state_dir, threads->log, error);
    if (!state->disk)
        store_destroy(state->store);
    return state->disk != NULL;
}

static void on_swept(void *self)
{
    struct daemon_threads *threads = self;

    daemon_monitor_note_sweep(threads->state.monitor);
    threads->wake(threads->listener);
}

static void create_manager(struct daemon_threads *threads)
{
    struct daemon_state *state = &threads->state;

    state->counters = cs_counters_create();
    state->mai = mai_create(state->counters);
    threads->env = (struct sm_env){
        .config = config_share(state->config),
        .observe = threads->options->observe,
        .seed = cs_now() ^ (uint64_t)getpid(),
        .calendar = cs_calendar() - cs_now(),
        .family = &ib_infiniband,
        .mai = state->mai,
        .log = threads->log,
        .counters = state->counters,
        .store = state->store,
        .served = fabric_snapshot_slot_create(),
        .swept = on_swept,
        .configured = configure_sa,
        .listener = threads,
    };
    state->sa =
        sa_create(state->config, state->mai, threads->env.served, state->store, state->counters);
    threads->env.exchange = sa_exchange_of(state->sa);
    state->sm = sm_create(&threads->env);
}

bool daemon_threads_start(struct daemon_threads *threads, struct cs_error *error)
{
    struct daemon_state *state = &threads->state;

    *state = (struct daemon_state){
        .options = threads->options, .config = &threads->options->config, .log = threads->log};
    if (!open_store(threads, error))
        return false;
    state->events = threads->events;
    daemon_events_keep_in(state->events, state->store);
    create_manager(threads);
    state->poller = health_poller_create(&threads->env, state->sm, state->config);
    state->monitor = daemon_monitor_create(&threads->env, state->sm,
                                           health_poller_db(state->poller), state->config);
    state->port = daemon_port_create(threads->loop, &threads->env, state->config, state->sm,
                                     state->disk ? threads->options->state_dir : NULL);
    state->planner = daemon_planner_create(threads->wake, threads->listener);
    state->reloader = daemon_reloader_create(threads->loop, threads->options, &threads->env,
                                             state->sm, reconfigure, threads);
    threads->drivers[DAEMON_SWEEP] = cs_driver_start(sm_sweep_machine(state->sm));
    threads->drivers[DAEMON_ELECTION] = cs_driver_start(sm_election_of(state->sm));
    threads->drivers[DAEMON_SA] = cs_driver_start(sa_machine(state->sa));
    threads->drivers[DAEMON_POLLER] = cs_driver_start(health_poller_machine(state->poller));
    return true;
}

/* Returns once a standby has the subnet, or within a second. */
static void retire(struct sm *sm)
{
    cs_time deadline = cs_now() + SM_LONGEST_RETIREMENT;

    sm_election_retire(sm_election_in(sm));
    while (!sm_election_role(sm_election_in(sm)).retired && cs_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = RETIREMENT_POLL_NS}, NULL);
}

/* The election outlasts IsSM: an SM that finds IsSM, and then gets no SMInfo, holds up its
 * sweep for all of its retries. Our successor is sweeping just now. */
static void stop_machines(struct daemon_threads *threads)
{
    struct cs_machine election = sm_election_of(threads->state.sm);

    for (enum daemon_machine machine = 0; machine < DAEMON_MACHINES; machine++) {
        if (machine != DAEMON_ELECTION)
            cs_driver_stop(threads->drivers[machine]);
    }
    daemon_port_drain(threads->state.port);
    cs_driver_stop(threads->drivers[DAEMON_ELECTION]);
    /* For the calls that its thread had not come to. */
    election.run(election.self, cs_now());
}

void daemon_threads_stop(struct daemon_threads *threads)
{
    struct daemon_state *state = &threads->state;

    retire(state->sm);
    sm_cancel(state->sm);
    daemon_planner_destroy(state->planner);
    daemon_reloader_destroy(state->reloader);
    stop_machines(threads);
    daemon_port_destroy(state->port);
    daemon_monitor_destroy(state->monitor);
    health_poller_destroy(state->poller);
    sm_destroy(state->sm);
    sa_destroy(state->sa);
    fabric_snapshot_slot_destroy(threads->env.served);
    mai_destroy(state->mai);
    config_release(&threads->env.config);
    cs_counters_destroy(state->counters);
    daemon_events_keep_in(state->events, NULL);
    if (state->disk)
        store_disk_close(state->disk);
    store_destroy(state->store);
}
