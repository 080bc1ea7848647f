/* daemon/threads.h - creates the daemon's state, and runs the sweep, the election, the SA and the
 * poller on a thread each. For the main thread. */
#ifndef FM_DAEMON_THREADS_H
#define FM_DAEMON_THREADS_H

#include "cs/thread.h"
#include "daemon/state/state.h"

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

#endif
