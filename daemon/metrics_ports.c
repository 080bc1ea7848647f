/* Metrics with a series for each port. */
#include "daemon/http/metrics.h"

#include "cs/alloc.h"
#include "daemon/state/monitor.h"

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
    struct fabric_name name = fabric_node_name(fabric, fabric->ports[port].node);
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
                        fabric->ports[port].number);
}

static bool read_counts(const struct daemon_request *request, fabric_port_id port,
                        struct health_counts *counts)
{
    const struct fabric *fabric = request->report->fabric;

    return fabric->ports[port].peer != FABRIC_NONE &&
           daemon_port_counts(request->state, fabric, port, counts);
}

/* Zeros are left out, since they would be eight series for every port. A counter that appears with
 * its first errors hides them from rate(), so these are gauges. */
void daemon_write_port_errors(const struct daemon_request *request, struct evbuffer *out)
{
    static const char name[] = "fm_port_recent_errors";
    const struct fabric *fabric = request->report->fabric;
    struct health_counts counts;
    cs_time now = cs_now();

    daemon_declare_metric(out, name, "gauge",
                          "A port's errors of the last 30 to 60 minutes; absent for none.");
    if (!fabric)
        return;
    FABRIC_EACH_PORT(port, fabric) {
        if (!read_counts(request, port, &counts) ||
            !health_is_current(&counts, &fabric->ports[port], now))
            continue;
        for (enum fabric_counter counter = FABRIC_DISCARDS; counter < FABRIC_COUNTERS; counter++) {
            if (!counts.recent[counter])
                continue;
            begin_series(out, name, fabric, port);
            evbuffer_add_printf(out, ",kind=\"%s\"} %" PRIu32 "\n", fabric_counter_name(counter),
                                counts.recent[counter]);
        }
    }
}

static void write_capacities(const struct fabric *fabric, struct evbuffer *out)
{
    static const char name[] = "fm_port_capacity_bytes_per_second";

    daemon_declare_metric(out, name, "gauge",
                          "The nominal rate of the port's link; the labels name its other end.");
    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = &fabric->ports[id];

        if (port->peer == FABRIC_NONE || !fabric_link_rate(&port->info))
            continue;
        begin_series(out, name, fabric, id);
        evbuffer_add_printf(out, ",peer=\"%s\",peer_port=\"%u\"} %" PRIu64 "\n",
                            node_label(fabric, port->peer).text, fabric->ports[port->peer].number,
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
        daemon_declare_metric(out, sums[i].name, "counter", sums[i].help);
        FABRIC_EACH_PORT(port, fabric) {
            if (!read_counts(request, port, &counts) || !(counts.offered & sums[i].counters))
                continue;
            begin_series(out, sums[i].name, fabric, port);
            evbuffer_add_printf(out, "} %" PRIu64 "\n", add_up(&counts, sums[i].counters));
        }
    }
}
