/* daemon/http/http.h - the HTTP listener, its connections and what it serves. */
#ifndef FM_DAEMON_HTTP_HTTP_H
#define FM_DAEMON_HTTP_HTTP_H

#include "cs/counters.h"
#include "daemon/control/answers.h"

#include <event2/http.h>
#include <stdbool.h>

/* server.c: the listener for metrics and the page, on the main thread's event loop. */

struct daemon_http;

/* 'state' must outlive the result, which keeps its 'http_error' current. */
struct daemon_http *daemon_http_create(struct event_base *loop, struct daemon_state *state);
void daemon_http_destroy(struct daemon_http *http);

/* Opens, moves or closes the listener as the config in force says, and tries again what has failed.
 * Call it each second. Returns whether a connection has ended or a reply was freed meanwhile. */
bool daemon_http_tend(struct daemon_http *http);

/* conn_limit.c: bounds an HTTP server's connections, which libevent 2.1 does not. The oldest makes
 * room for a new one, so that clients that linger cannot lock others out. */

struct daemon_conn_limit;

struct daemon_conn_limit *daemon_conn_limit_create(struct evhttp *server,
                                                   struct cs_counters *counters);
/* Free the server first. */
void daemon_conn_limit_destroy(struct daemon_conn_limit *limit);
/* Closes the sockets that the server is done with, and the oldest if too much waits to be sent.
 * Returns whether a connection has ended since the last call. */
bool daemon_conn_limit_tidy(struct daemon_conn_limit *limit);

/* site.c: what the HTTP listener serves. Nothing here changes the fabric or the daemon. */

/* Counters are in bytes, and links' rates in Mb/s. */
enum {
    DAEMON_BYTES_PER_MEGABIT = 1000 * 1000 / 8
};

struct daemon_site;

struct daemon_site *daemon_site_create(struct event_base *loop, const struct daemon_state *state);
/* Before its server is freed. */
void daemon_site_destroy(struct daemon_site *site);

void daemon_site_serve(struct daemon_site *site, struct evhttp_request *request);
void daemon_site_refuse(struct evhttp_request *request, int status, const char *sentence);
/* Frees the replies that are too old to be sent again. Returns whether there were any. */
bool daemon_site_tidy(struct daemon_site *site);

/* The daemon, the fabric as a whole, and the ports that have counted errors. */
void daemon_write_metrics(const struct daemon_request *request, struct evbuffer *out);
/* The traffic of every port: far more series, so a scrape of its own. */
void daemon_write_port_metrics(const struct daemon_request *request, struct evbuffer *out);
daemon_answer daemon_answer_map;

/* The files of web/page, which tools/embed compiles in. The last has no name. */
struct daemon_page_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
};
extern const struct daemon_page_file daemon_page_files[];

#endif
