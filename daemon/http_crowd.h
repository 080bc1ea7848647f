/* daemon/http_crowd.h - bounds an HTTP server's connections, which libevent 2.1 does not.
 * The oldest makes room for a new one, so that clients that linger cannot lock others out. */
#ifndef FM_DAEMON_HTTP_CROWD_H
#define FM_DAEMON_HTTP_CROWD_H

#include "cs/counters.h"

#include <event2/http.h>
#include <stdbool.h>

struct daemon_crowd;

struct daemon_crowd *daemon_crowd_create(struct evhttp *server, struct cs_counters *counters);
/* Free the server first. */
void daemon_crowd_destroy(struct daemon_crowd *crowd);
/* Closes the sockets that the server is done with, and the oldest if too much waits to be sent. */
void daemon_crowd_tidy(struct daemon_crowd *crowd);

/* Whether a connection has ended since the last call. */
bool daemon_crowd_take_activity(struct daemon_crowd *crowd);

#endif
