/* fm's main thread: signals, timers, the control socket and HTTP, until it is told to stop. */
#include "cs/alloc.h"
#include "daemon/control/answers.h"
#include "daemon/daemon.h"
#include "daemon/http/http.h"
#include "daemon/protocol/socket.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define TICK CS_SECOND

enum {
    PINGS_PER_PERIOD = 4
};

enum source {
    TERMINATE,
    INTERRUPT,
    HANG_UP,
    TIMER,
    SWEPT,
    SOURCES
};

struct daemon {
    struct cs_log log;
    struct daemon_events *events;
    struct daemon_threads threads;

    struct event_base *loop;
    struct event *sources[SOURCES];
    int swept; /* an eventfd: the sweep's thread wakes the loop with it */
    struct daemon_control *control;
    struct daemon_http *http;
    struct daemon_notifier notifier;
    bool had_clients; /* in the last tick */
    int exit_status;
};

static void on_signal(evutil_socket_t number, short what, void *self)
{
    struct daemon *daemon = self;

    (void)what;
    if (number == SIGHUP) {
        json_t *outcome = json_object();

        daemon_reload(daemon->threads.state.reloader, 0, outcome);
        json_decref(outcome);
        return;
    }
    cs_log(&daemon->log, CS_LOG_INFO, "stopping on %s; the fabric keeps its tables",
           number == SIGTERM ? "SIGTERM" : "SIGINT");
    event_base_loopbreak(daemon->loop);
}

static void handle_changes(struct daemon *daemon)
{
    daemon_reload_tend(daemon->threads.state.reloader);
    daemon_monitor_tend(daemon->threads.state.monitor);
    daemon_control_resume(daemon->control);
    daemon_notify_status(&daemon->notifier, &daemon->threads.state);
}

static void on_timer(evutil_socket_t unused, short what, void *self)
{
    struct daemon *daemon = self;

    (void)unused, (void)what;
    if (!daemon_port_tend(daemon->threads.state.port)) {
        daemon->exit_status = EXIT_FAILURE;
        event_base_loopbreak(daemon->loop);
    }

    /* The allocator keeps the memory that large answers have used. This waits a tick, since
     * libevent frees a closed stream's buffers only in its next turn. */
    if (daemon->had_clients)
        malloc_trim(0);
    daemon->had_clients = daemon_http_tend(daemon->http);
    daemon->had_clients |= daemon_control_take_activity(daemon->control);

    daemon_events_tend(daemon->events);
    daemon_notify_alive(&daemon->notifier, daemon->threads.drivers, DAEMON_MACHINES,
                        daemon->threads.state.sm, &daemon->log);
    handle_changes(daemon);
}

static void on_swept(evutil_socket_t descriptor, short what, void *self)
{
    eventfd_t count;

    (void)what;
    eventfd_read(descriptor, &count);
    handle_changes(self);
}

static void wake_loop(void *self)
{
    eventfd_write(((struct daemon *)self)->swept, 1);
}

static void open_loop(struct daemon *daemon)
{
    cs_time period;

    if (sd_watchdog_enabled(0, &period) <= 0)
        period = 0;
    daemon->notifier.watchdog = period;

    cs_time tick = period ? CS_MIN(TICK, period / PINGS_PER_PERIOD) : TICK;
    struct timeval every = {(time_t)(tick / CS_SECOND), (suseconds_t)(tick % CS_SECOND)};
    struct event_base *loop = daemon->loop = event_base_new();

    daemon->swept = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (!loop || daemon->swept < 0)
        abort();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    daemon->sources[TERMINATE] = evsignal_new(loop, SIGTERM, on_signal, daemon);
    daemon->sources[INTERRUPT] = evsignal_new(loop, SIGINT, on_signal, daemon);
    daemon->sources[HANG_UP] = evsignal_new(loop, SIGHUP, on_signal, daemon);
    daemon->sources[TIMER] = event_new(loop, -1, EV_PERSIST, on_timer, daemon);
    daemon->sources[SWEPT] = event_new(loop, daemon->swept, EV_READ | EV_PERSIST, on_swept, daemon);
    for (enum source source = 0; source < SOURCES; source++)
        event_add(daemon->sources[source], source == TIMER ? &every : NULL);
}

static void close_loop(struct daemon *daemon)
{
    for (enum source source = 0; source < SOURCES; source++)
        event_free(daemon->sources[source]);
    close(daemon->swept);
    event_base_free(daemon->loop);
}

static void log_warning(void *log, const char *warning)
{
    cs_log(log, CS_LOG_WARNING, "%s", warning);
}

static void serve(struct daemon *daemon, int listener)
{
    struct daemon_state *state = &daemon->threads.state;

    daemon->http = daemon_http_create(daemon->loop, state);
    daemon->control = daemon_control_create(daemon->loop, listener, state);
    if (daemon_port_tend(state->port)) {
        handle_changes(daemon);
        sd_notify(0, "READY=1");
        event_base_dispatch(daemon->loop);
        sd_notify(0, "STOPPING=1\nSTATUS=stopping");
    } else {
        daemon->exit_status = EXIT_FAILURE;
    }
    daemon_control_destroy(daemon->control);
    daemon_http_destroy(daemon->http);
}

/* False if it could not start. */
static bool listen_and_serve(struct daemon *daemon, struct daemon_options *options,
                             struct cs_error *error)
{
    struct daemon_socket socket;

    if (!daemon_socket_listen(options->run_dir, &socket, error))
        return false;
    daemon->threads = (struct daemon_threads){.loop = daemon->loop,
                                              .options = options,
                                              .log = &daemon->log,
                                              .events = daemon->events,
                                              .wake = wake_loop,
                                              .listener = daemon};

    bool started = daemon_threads_start(&daemon->threads, error);
    if (started) {
        serve(daemon, socket.listener);
        daemon_threads_stop(&daemon->threads);
    }
    daemon_socket_close(&socket);
    return started;
}

static int run(struct daemon_options *options)
{
    struct daemon daemon = {.log = daemon_open_log((enum cs_log_level)options->config.log_level)};
    struct cs_error error;

    daemon.events = daemon_events_create(&daemon.log);
    open_loop(&daemon);
    cs_log(&daemon.log, CS_LOG_INFO, "fm " FM_VERSION " starts%s with %s",
           options->observe ? ", only to observe," : "",
           options->config_file ? options->config_file : "its default settings");
    config_each_warning(&options->config, log_warning, &daemon.log);
    if (!listen_and_serve(&daemon, options, &error)) {
        cs_log(&daemon.log, CS_LOG_ERROR, "%s", error.message);
        daemon.exit_status = EXIT_FAILURE;
    }
    close_loop(&daemon);
    daemon_events_destroy(daemon.events);
    return daemon.exit_status;
}

int main(int argc, char **argv)
{
    struct daemon_options options = {0};
    int status;

    if (daemon_read_options(argc, argv, &options, &status))
        status = run(&options);
    config_release(&options.config);
    return status;
}
