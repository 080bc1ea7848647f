/* daemon/metrics.h - metrics in Prometheus's text format; see docs/operate/monitoring.md. */
#ifndef FM_DAEMON_METRICS_H
#define FM_DAEMON_METRICS_H

#include "daemon/answers.h"

#include <event2/buffer.h>

/* The daemon, the fabric as a whole, and the ports that have counted errors. */
void daemon_write_metrics(const struct daemon_question *question, struct evbuffer *out);
/* The traffic of every port: far more series, so a scrape of its own. */
void daemon_write_port_metrics(const struct daemon_question *question, struct evbuffer *out);

/* For daemon_write_metrics(). */
void daemon_write_port_errors(const struct daemon_question *question, struct evbuffer *out);

static inline void daemon_declare_metric(struct evbuffer *out, const char *name, const char *type,
                                         const char *help)
{
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

#endif
