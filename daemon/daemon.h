/* daemon/daemon.h - what main.c starts and keeps informed: the threads, and systemd. */
#ifndef FM_DAEMON_DAEMON_H
#define FM_DAEMON_DAEMON_H

#include "cs/thread.h"
#include "daemon/state/state.h"

/* threads.c: creates the daemon's state, and runs the sweep, the election, the SA and the poller on
 * a thread each. For the main thread. */

enum daemon_machine {
    DAEMON_SWEEP,
    DAEMON_ELECTION,
    DAEMON_SA,
    DAEMON_POLLER,
    DAEMON_MACHINES
};

struct daemon_threads {
    /* The caller fills in these. */
    struct event_base *loop;
    struct daemon_options *options;
    struct cs_log *log;
    struct daemon_events *events;
    void (*wake)(void *listener); /* from any thread, when there is news for the main one */
    void *listener;

    struct sm_env env;
    struct daemon_state state;
    struct cs_driver *drivers[DAEMON_MACHINES];
};

/* On failure nothing is left to stop. */
bool daemon_threads_start(struct daemon_threads *threads, struct cs_error *error);
void daemon_threads_stop(struct daemon_threads *threads);

/* systemd.c: what systemd is told: the log, a status line and the watchdog's pings. Outside systemd
 * the log goes to stderr, and the rest does nothing. */

struct cs_log daemon_open_log(enum cs_log_level level);

struct daemon_notifier {
    cs_time watchdog; /* systemd's period; 0 if it has no watchdog */
    bool stuck;
    char line[FABRIC_FINDING_SIZE + 128];
};

/* Sends the status line if it has changed. */
void daemon_notify_status(struct daemon_notifier *notifier, const struct daemon_state *state);
/* Pings, unless a thread or the sweep has made no progress for half of the watchdog's period. */
void daemon_notify_alive(struct daemon_notifier *notifier, struct cs_driver *const *drivers,
                         size_t count, const struct sm *sm, const struct cs_log *log);

#endif
