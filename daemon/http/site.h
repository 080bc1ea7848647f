/* daemon/http/site.h - what the HTTP listener serves. Nothing here changes the fabric or the
 * daemon. */
#ifndef FM_DAEMON_HTTP_SITE_H
#define FM_DAEMON_HTTP_SITE_H

#include "daemon/control/answers.h"

#include <event2/http.h>

/* Counters are in bytes, and links' rates in Mb/s. */
enum {
    DAEMON_BYTES_PER_MEGABIT = 1000 * 1000 / 8
};

struct daemon_site;

struct daemon_site *daemon_site_create(const struct daemon_state *state);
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
