/* These come from the answers that fmctl gets, so that the two cannot disagree. */
#include "daemon/http/metrics.h"

#include "cs/alloc.h"
#include "daemon/state/monitor.h"

#include <string.h>
#include <time.h>

#define NANOSECONDS 1e9

static const struct {
    const char *name;
    const char *key; /* in the status */
    const char *help;
} figures[] = {
    {"fm_priority", "priority", "The priority of this SM."},
    {"fm_observing", "observing", "1 if this fm only observes."},
    {"fm_switches", "switches", "Switches in the subnet."},
    {"fm_hosts", "hosts", "Ports of hosts in the subnet."},
    {"fm_routers", "routers", "Ports of routers in the subnet."},
    {"fm_links", "links", "Links that have trained."},
    {"fm_active_links", "active_links", "Links that are Active."},
    {"fm_routes_drifting", "drifting", "1 while routes are moving back to balance."},
};

static void write_gauge(struct evbuffer *out, const char *name, const char *help, double value)
{
    daemon_declare_metric(out, name, "gauge", help);
    evbuffer_add_printf(out, "%s %.15g\n", name, value);
}

/* A series for each value that status[key] can have. 'values' end with NULL. */
static void write_choice(struct evbuffer *out, const json_t *status, const char *key,
                         const char *help, const char *const *values)
{
    const char *current = json_string_value(json_object_get(status, key));
    char name[sizeof("fm_health")];

    snprintf(name, sizeof(name), "fm_%s", key);
    daemon_declare_metric(out, name, "gauge", help);
    for (; *values; values++)
        evbuffer_add_printf(out, "%s{%s=\"%s\"} %d\n", name, key, *values,
                            strcmp(*values, current) == 0);
}

static void write_status(const struct daemon_request *request, struct evbuffer *out)
{
    static const char *const states[] = {"discovering", "standby", "master", "not-active", NULL};
    static const char *const healths[] = {"healthy", "degraded", "starting", "down", NULL};
    json_t *status = daemon_answer_status(request);

    write_choice(out, status, "state", "1 for the role that this SM has.", states);
    write_choice(out, status, "health", "1 for the health that fmctl status gives.", healths);
    for (size_t i = 0; i < CS_COUNT(figures); i++) {
        const json_t *value = json_object_get(status, figures[i].key);

        write_gauge(out, figures[i].name, figures[i].help,
                    json_is_true(value) ? 1 : json_number_value(value));
    }
    json_decref(status);
}

static void write_identity(struct evbuffer *out)
{
    daemon_declare_metric(out, "fm_build_info", "gauge", "Always 1; the label is fm's version.");
    evbuffer_add_printf(out, "fm_build_info{version=\"" FM_VERSION "\"} 1\n");
}

static void write_sweep(const struct sm_sweep_record *sweep, struct evbuffer *out)
{
    struct timespec now;

    daemon_declare_metric(out, "fm_sweeps_total", "counter",
                          "Sweeps that looked for changes beyond the switches' flags.");
    evbuffer_add_printf(out, "fm_sweeps_total %" PRIu64 "\n", sweep->number);
    if (!sweep->number)
        return;
    clock_gettime(CLOCK_REALTIME, &now);
    write_gauge(out, "fm_last_sweep_timestamp_seconds", "When the last such sweep ended.",
                (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS -
                    (double)(cs_now() - sweep->ended) / (double)CS_SECOND);
    write_gauge(out, "fm_last_sweep_duration_seconds", "How long it took.",
                (double)sweep->total.time / (double)CS_SECOND);
    write_gauge(out, "fm_last_sweep_packets", "The SMPs that it sent.", (double)sweep->total.smps);
}

static void write_findings(const struct daemon_request *request, struct evbuffer *out)
{
    json_t *health = daemon_answer_health(request);
    const json_t *counts = json_object_get(health, "counts");

    daemon_declare_metric(out, "fm_findings", "gauge", "What fmctl health finds.");
    for (enum fabric_finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
        const json_t *of_kind = json_object_get(counts, fabric_finding_kind_name(kind));

        for (enum fabric_severity severity = 0; severity < FABRIC_SEVERITIES; severity++) {
            const char *name = fabric_severity_name(severity);

            evbuffer_add_printf(out, "fm_findings{kind=\"%s\",severity=\"%s\"} %.0f\n",
                                fabric_finding_kind_name(kind), name,
                                json_number_value(json_object_get(of_kind, name)));
        }
    }
    json_decref(health);
}

static void write_counter(void *out, const char *name, uint64_t value)
{
    evbuffer_add_printf(out, "fm_daemon_events_total{event=\"%s\"} %" PRIu64 "\n", name, value);
}

void daemon_write_metrics(const struct daemon_request *request, struct evbuffer *out)
{
    write_identity(out);
    write_status(request, out);
    write_sweep(&request->report->last_sweep, out);
    write_findings(request, out);
    daemon_declare_metric(out, "fm_daemon_events_total", "counter", "What fmctl counters lists.");
    cs_counters_each(request->state->counters, write_counter, out);
    daemon_write_port_errors(request, out);
}
