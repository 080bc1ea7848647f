/* daemon/state/events.h - the latest lines of the log, numbered, and kept across restarts.
 * Safe from any thread. */
#ifndef FM_DAEMON_STATE_EVENTS_H
#define FM_DAEMON_STATE_EVENTS_H

#include "cs/log.h"
#include "store/store.h"

#include <jansson.h>

enum {
    DAEMON_MOST_EVENTS = 10000,
    DAEMON_USUAL_EVENTS = 100, /* listed, unless more are asked for */
};

struct daemon_events;

/* Makes itself the recorder of 'log', which no other thread may be using yet. */
struct daemon_events *daemon_events_create(struct cs_log *log);
/* The log may not be used afterwards. */
void daemon_events_destroy(struct daemon_events *events);

/* Puts what the store has ahead of the events so far, and keeps them all there. NULL ends that. */
void daemon_events_keep_in(struct daemon_events *events, struct store *store);

/* Says how many a flood has left out. Call it every second or so. */
void daemon_events_tend(struct daemon_events *events);

struct daemon_event_filter {
    uint64_t after;    /* an id */
    uint64_t since_ms; /* since 1970 */
    size_t most;       /* the newest */
};

json_t *daemon_events_list(struct daemon_events *events, struct daemon_event_filter filter);

#endif
