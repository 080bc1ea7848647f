/* daemon/http/server.h - the listener for metrics and the page, on the main thread's event loop. */
#ifndef FM_DAEMON_HTTP_SERVER_H
#define FM_DAEMON_HTTP_SERVER_H

#include "daemon/state/state.h"

struct daemon_http;

/* 'state' must outlive the result, which keeps its 'http_error' current. */
struct daemon_http *daemon_http_create(struct event_base *loop, struct daemon_state *state);
void daemon_http_destroy(struct daemon_http *http);

/* Opens, moves or closes the listener as the config in force says, and tries again what has failed.
 * Call it each second. Returns whether a connection has ended or a reply was freed meanwhile. */
bool daemon_http_tend(struct daemon_http *http);

#endif
