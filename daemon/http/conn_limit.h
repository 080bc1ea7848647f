/* daemon/http/conn_limit.h - bounds an HTTP server's connections, which libevent 2.1 does not.
 * The oldest makes room for a new one, so that clients that linger cannot lock others out. */
#ifndef FM_DAEMON_HTTP_CONN_LIMIT_H
#define FM_DAEMON_HTTP_CONN_LIMIT_H

#include "cs/counters.h"

#include <event2/http.h>
#include <stdbool.h>

struct daemon_conn_limit;

struct daemon_conn_limit *daemon_conn_limit_create(struct evhttp *server,
                                                   struct cs_counters *counters);
/* Free the server first. */
void daemon_conn_limit_destroy(struct daemon_conn_limit *limit);
/* Closes the sockets that the server is done with, and the oldest if too much waits to be sent. */
void daemon_conn_limit_tidy(struct daemon_conn_limit *limit);

/* Whether a connection has ended since the last call. */
bool daemon_conn_limit_take_activity(struct daemon_conn_limit *limit);

#endif
