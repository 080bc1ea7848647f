/* daemon/state/state.h - everything that the main thread can reach. daemon/threads.c fills it in,
 * and requests are answered from it. */
#ifndef FM_DAEMON_STATE_STATE_H
#define FM_DAEMON_STATE_STATE_H

#include "daemon/state/events.h"
#include "daemon/state/local_port.h"
#include "daemon/state/monitor.h"
#include "daemon/state/reload.h"
#include "sa/sa.h"

struct daemon_state {
    const struct daemon_options *options;
    struct daemon_reloader *reloader;
    struct daemon_planner *planner;
    struct daemon_monitor *monitor;
    struct daemon_events *events;
    struct store *store;
    struct store_disk *disk; /* NULL for an observer */
    struct sm *sm;
    struct sa *sa;
    struct daemon_port *port;
    struct cs_counters *counters;
    const struct config *config; /* in force */
    const struct cs_log *log;
    struct cs_error http_error; /* why it does not listen although it should; else empty */
};

#endif
