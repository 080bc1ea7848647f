/* Metrics in Prometheus's text format. Those of the daemon and the whole fabric come from the
 * answers that fmctl gets, so that the two cannot disagree. */
#include "cs/alloc.h"
#include "daemon/http/http.h"

#include <event2/buffer.h>
#include <string.h>

static void declare_metric(struct evbuffer *out, const char *name, const char *type,
                           const char *help)
{
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static const struct {
    unsigned counters; /* a FABRIC_COUNTER_BIT for each that is added up */
    const char *name;
    const char *help;
} sums[] = {
    {FABRIC_COUNTER_BIT(FABRIC_SENT_BYTES), "fm_port_sent_bytes_total",
     "Data that the port has sent."},
    {FABRIC_COUNTER_BIT(FABRIC_RECEIVED_BYTES), "fm_port_received_bytes_total",
     "Data that the port has received."},
    {FABRIC_COUNTER_BIT(FABRIC_SEND_WAITS), "fm_port_send_wait_ticks_total",
     "Ticks in which the port had data to send but no credit."},
    {FABRIC_COUNTER_BIT(FABRIC_DISCARDS), "fm_port_discarded_packets_total",
     "Packets that the port has dropped instead of sending."},
    {FABRIC_COUNTER_BIT(FABRIC_COUNTERS) - FABRIC_COUNTER_BIT(FABRIC_SYMBOL_ERRORS),
     "fm_port_link_errors_total", "The port's errors of all kinds that tell of the cable."},
};

struct label {
    char text[2 * sizeof(struct fabric_name)];
};

/* Names are already valid UTF-8 on one line. */
static struct label node_label(const struct fabric *fabric, fabric_port_id port)
{
    struct fabric_name name = fabric_node_name(fabric, fabric_port(fabric, port)->node);
    struct label label;
    size_t length = 0;

    for (const char *at = name.text; *at; at++) {
        if (*at == '"' || *at == '\\')
            label.text[length++] = '\\';
        label.text[length++] = *at;
    }
    label.text[length] = '\0';
    return label;
}

/* Leaves the braces open. */
static void begin_series(struct evbuffer *out, const char *name, const struct fabric *fabric,
                         fabric_port_id port)
{
    evbuffer_add_printf(out, "%s{guid=\"" FABRIC_GUID "\",node=\"%s\",port=\"%u\"", name,
                        fabric_node_of(fabric, port)->info.guid, node_label(fabric, port).text,
                        fabric_port(fabric, port)->number);
}

static bool read_counts(const struct daemon_request *request, fabric_port_id port,
                        struct health_counts *counts)
{
    const struct fabric *fabric = request->report->fabric;

    return fabric_peer(fabric, port) != FABRIC_NONE &&
           health_get_counts(health_poller_db(request->state->poller), fabric, port, counts);
}

/* Zeros are left out, since they would be eight series for every port. A counter that appears with
 * its first errors hides them from rate(), so these are gauges. */
static void write_port_errors(const struct daemon_request *request, struct evbuffer *out)
{
    static const char name[] = "fm_port_recent_errors";
    const struct fabric *fabric = request->report->fabric;
    struct health_counts counts;
    cs_time now = cs_now();

    declare_metric(out, name, "gauge",
                   "A port's errors of the last 30 to 60 minutes; absent for none.");
    if (!fabric)
        return;

    struct fabric_changes nodes =
        health_find_remarkable(health_poller_db(request->state->poller), fabric);
    FABRIC_EACH_CHANGED_PORT(port, fabric, &nodes) {
        if (!read_counts(request, port, &counts) ||
            !health_is_current(&counts, fabric_port(fabric, port), now))
            continue;
        for (enum fabric_counter counter = FABRIC_DISCARDS; counter < FABRIC_COUNTERS; counter++) {
            if (!counts.recent[counter])
                continue;
            begin_series(out, name, fabric, port);
            evbuffer_add_printf(out, ",kind=\"%s\"} %" PRIu32 "\n", fabric_counter_name(counter),
                                counts.recent[counter]);
        }
    }
    fabric_changes_free(&nodes);
}

static void write_capacities(const struct fabric *fabric, struct evbuffer *out)
{
    static const char name[] = "fm_port_capacity_bytes_per_second";

    declare_metric(out, name, "gauge",
                   "The nominal rate of the port's link; the labels name its other end.");
    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (port->peer == FABRIC_NONE || !fabric_link_rate(&port->info))
            continue;
        begin_series(out, name, fabric, id);
        evbuffer_add_printf(out, ",peer=\"%s\",peer_port=\"%u\"} %" PRIu64 "\n",
                            node_label(fabric, port->peer).text,
                            fabric_port(fabric, port->peer)->number,
                            (uint64_t)fabric_link_rate(&port->info) * DAEMON_BYTES_PER_MEGABIT);
    }
}

static uint64_t add_up(const struct health_counts *counts, unsigned counters)
{
    uint64_t sum = 0;

    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (counters & FABRIC_COUNTER_BIT(counter))
            sum += counts->totals[counter];
    }
    return sum;
}

void daemon_write_port_metrics(const struct daemon_request *request, struct evbuffer *out)
{
    const struct fabric *fabric = request->report->fabric;
    struct health_counts counts;

    if (!fabric)
        return;
    write_capacities(fabric, out);
    for (size_t i = 0; i < CS_COUNT(sums); i++) {
        declare_metric(out, sums[i].name, "counter", sums[i].help);
        FABRIC_EACH_PORT(port, fabric) {
            if (!read_counts(request, port, &counts) || !(counts.offered & sums[i].counters))
                continue;
            begin_series(out, sums[i].name, fabric, port);
            evbuffer_add_printf(out, "} %" PRIu64 "\n", add_up(&counts, sums[i].counters));
        }
    }
}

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
    declare_metric(out, name, "gauge", help);
    evbuffer_add_printf(out, "%s %.15g\n", name, value);
}

/* A series for each value that status[key] can have. 'values' end with NULL. */
static void write_choice(struct evbuffer *out, const json_t *status, const char *key,
                         const char *help, const char *const *values)
{
    const char *current = json_string_value(json_object_get(status, key));
    char name[sizeof("fm_health")];

    snprintf(name, sizeof(name), "fm_%s", key);
    declare_metric(out, name, "gauge", help);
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

static void write_sweep(const struct sm_sweep_record *sweep, struct evbuffer *out)
{

    declare_metric(out, "fm_sweeps_total", "counter",
                   "Sweeps that read more than the switches' PortStateChange.");
    evbuffer_add_printf(out, "fm_sweeps_total %" PRIu64 "\n", sweep->number);
    if (!sweep->number)
        return;
    write_gauge(out, "fm_last_sweep_timestamp_seconds", "When the last such sweep ended.",
                (double)(cs_calendar() - (cs_now() - sweep->ended)) / (double)CS_SECOND);
    write_gauge(out, "fm_last_sweep_duration_seconds", "How long it took.",
                (double)sweep->total.time / (double)CS_SECOND);
    write_gauge(out, "fm_last_sweep_packets", "The SMPs that it sent.", (double)sweep->total.smps);
}

static void write_findings(const struct daemon_request *request, struct evbuffer *out)
{
    json_t *health = daemon_answer_health(request);
    const json_t *counts = json_object_get(health, "counts");

    declare_metric(out, "fm_findings", "gauge", "What fmctl health finds.");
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
    declare_metric(out, "fm_build_info", "gauge", "Always 1; the label is fm's version.");
    evbuffer_add_printf(out, "fm_build_info{version=\"" FM_VERSION "\"} 1\n");
    write_status(request, out);
    write_sweep(&request->report->last_sweep, out);
    write_findings(request, out);
    declare_metric(out, "fm_daemon_events_total", "counter", "What fmctl counters lists.");
    cs_counters_each(request->state->counters, write_counter, out);
    write_port_errors(request, out);
}
