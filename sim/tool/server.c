#include "sim/tool/server.h"

#include "cs/alloc.h"
#include "sim/tool/host.h"

#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    /* The model may run this far ahead of the clock: a sleep that short would take far longer. */
    LEAD = 50,
    NANOSECONDS = 1000,
    ACCEPT_PAUSE = 10 * CS_MS,
};

#define LOCK_NAME "fmsim.lock"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

void server_catch_up(struct server *server)
{
    sim_run(server->sim, cs_now() - server->epoch);
}

static void set_alarm(struct server *server, cs_time due)
{
    cs_time real = server->epoch + due;
    struct itimerspec setting = {
        .it_value = {(time_t)(real / CS_SECOND), (long)(real % CS_SECOND * NANOSECONDS)}};

    /* An alarm that is too early does no harm, and most timeouts never come to pass. */
    if (due >= server->alarm_time)
        return;
    server->alarm_time = due;
    timerfd_settime(server->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void on_alarm(evutil_socket_t alarm, short what, void *context)
{
    struct server *server = context;
    uint64_t expirations;

    (void)what;
    if (read(alarm, &expirations, sizeof(expirations)) > 0)
        server->alarm_time = CS_NEVER;
}

void server_run_ahead(struct server *server)
{
    server_catch_up(server);

    cs_time horizon = cs_now() - server->epoch + LEAD;
    while (sim_next_due(server->sim) <= horizon)
        sim_run(server->sim, sim_next_due(server->sim));
}

static void settle(struct server *server)
{
    server_run_ahead(server);
    command_finish_checks(server);

    /* A program that hears of a change must find it in its files. */
    hosts_refresh(server);
    connections_flush(server);
    set_alarm(server, server->changed_hosts ? sim_now(server->sim) : sim_next_due(server->sim));
}

static void on_stop(evutil_socket_t number, short what, void *context)
{
    (void)number;
    (void)what;
    event_base_loopbreak(context);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket,
                      struct sockaddr *address, int length, void *context)
{
    (void)listener;
    (void)address;
    (void)length;
    connection_accept(context, socket);
}

/* Out of descriptors: the caller waits in the backlog until another has left. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)listener;
    (void)context;
    usleep(ACCEPT_PAUSE);
}

static void loop(struct server *server)
{
    struct event *alarm =
        event_new(server->events, server->alarm, EV_READ | EV_PERSIST, on_alarm, server);
    struct event *stops[CS_COUNT(stop_signals)];

    event_add(alarm, NULL);
    for (size_t i = 0; i < CS_COUNT(stops); i++) {
        stops[i] = evsignal_new(server->events, stop_signals[i], on_stop, server->events);
        event_add(stops[i], NULL);
    }
    puts("ready");
    fflush(stdout);
    do
        settle(server);
    while (event_base_loop(server->events, EVLOOP_ONCE) == 0 &&
           !event_base_got_break(server->events));

    while (!TAILQ_EMPTY(&server->connections))
        connection_close(TAILQ_FIRST(&server->connections));
    for (size_t i = 0; i < CS_COUNT(stops); i++)
        event_free(stops[i]);
    event_free(alarm);
}

static bool listen_and_loop(struct server *server, int directory, struct cs_error *error)
{
    struct sockaddr_un address = sim_socket_address(directory);

    unlinkat(directory, SIM_SOCKET_NAME, 0);

    struct evconnlistener *listener = evconnlistener_new_bind(
        server->events, on_accept, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN,
        (struct sockaddr *)&address, sizeof(address));
    if (!listener)
        return cs_fail(error, "cannot listen in %s: %s", server->directory, strerror(errno));
    evconnlistener_set_error_cb(listener, on_accept_error);
    hosts_start(server);
    loop(server);
    hosts_stop(server);
    evconnlistener_free(listener);
    unlinkat(directory, SIM_SOCKET_NAME, 0);
    return true;
}

/* The lock file, held, or -1. The directory itself stays free: fm locks its run directory. */
static int take_lock(int directory)
{
    for (;;) {
        int lock = openat(directory, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                          S_IRUSR | S_IWUSR);
        struct stat status;

        if (lock < 0)
            return -1;

        /* A server that has just stopped may have removed the file that was opened here. */
        bool held = flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &status) == 0;
        if (held && status.st_nlink)
            return lock;

        int cause = errno;
        close(lock);
        errno = cause;
        if (!held)
            return -1;
    }
}

/* The directory, open, or -1. */
static int claim(const char *path, int *lock, struct cs_error *error)
{
    bool exists = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
    int directory = exists ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    *lock = directory < 0 ? -1 : take_lock(directory);
    if (*lock >= 0)
        return directory;
    if (errno == EWOULDBLOCK)
        cs_fail(error, "another fmsim is serving in %s", path);
    else
        cs_fail(error, "cannot use the directory %s: %s", path, strerror(errno));
    if (directory >= 0)
        close(directory);
    return -1;
}

static void allow_many_clients(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool server_run(struct sim *sim, const char *directory, struct cs_error *error)
{
    int lock;
    int claimed = claim(directory, &lock, error);

    if (claimed < 0)
        return false;

    struct server server = {
        .sim = sim,
        .directory = cs_strdup(directory),
        .events = event_base_new(),
        .epoch = cs_now() - sim_now(sim),
        .alarm = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
        .alarm_time = CS_NEVER,
    };
    TAILQ_INIT(&server.connections);
    TAILQ_INIT(&server.unsent);
    signal(SIGPIPE, SIG_IGN);
    allow_many_clients();

    bool served = server.events && server.alarm >= 0
                      ? listen_and_loop(&server, claimed, error)
                      : cs_fail(error, "cannot wait for events: %s", strerror(errno));
    if (server.events)
        event_base_free(server.events);
    if (server.alarm >= 0)
        close(server.alarm);
    unlinkat(claimed, LOCK_NAME, 0);
    close(lock);
    close(claimed);
    free(server.directory);
    return served;
}
