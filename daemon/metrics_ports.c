/* Metrics with a series for each port. */
#include "daemon/metrics.h"

#include "cs/alloc.h"
#include "daemon/monitor.h"

enum {
    BYTES_PER_MEGABIT = 1000 * 1000 / 8
};

static const struct {
    enum fabric_counter counter;
    const char *name;
    const char *help;
} traffic[] = {
    {FABRIC_SENT_BYTES, "fm_port_sent_bytes_total", "Data that the port has sent."},
    {FABRIC_RECEIVED_BYTES, "fm_port_received_bytes_total", "Data that the port has received."},
    {FABRIC_SEND_WAITS, "fm_port_send_waits_total",
     "Ticks in which the port had data to send but no credit."},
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

static bool read_counts(const struct daemon_question *question, fabric_port_id port,
                        struct health_counts *counts)
{
    const struct fabric *fabric = question->report->fabric;

    return fabric->ports[port].peer != FABRIC_NONE &&
           daemon_port_counts(question->view, fabric, port, counts);
}

void daemon_write_port_errors(const struct daemon_question *question, struct evbuffer *out)
{
    static const char name[] = "fm_port_errors_total";
    const struct fabric *fabric = question->report->fabric;
    struct health_counts counts;

    daemon_declare_metric(out, name, "counter", "A port's errors; absent while there are none.");
    if (!fabric)
        return;
    FABRIC_EACH_PORT(port, fabric) {
        if (!read_counts(question, port, &counts))
            continue;
        for (enum fabric_counter counter = FABRIC_DISCARDS; counter < FABRIC_COUNTERS; counter++) {
            if (!counts.totals[counter])
                continue;
            begin_series(out, name, fabric, port);
            evbuffer_add_printf(out, ",kind=\"%s\"} %" PRIu64 "\n", fabric_counter_name(counter),
                                counts.totals[counter]);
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
                            (uint64_t)fabric_link_rate(&port->info) * BYTES_PER_MEGABIT);
    }
}

void daemon_write_port_metrics(const struct daemon_question *question, struct evbuffer *out)
{
    const struct fabric *fabric = question->report->fabric;
    struct health_counts counts;

    if (!fabric)
        return;
    write_capacities(fabric, out);
    for (size_t i = 0; i < CS_COUNT(traffic); i++) {
        daemon_declare_metric(out, traffic[i].name, "counter", traffic[i].help);
        FABRIC_EACH_PORT(port, fabric) {
            if (!read_counts(question, port, &counts) ||
                !(counts.offered & FABRIC_COUNTER_BIT(traffic[i].counter)))
                continue;
            begin_series(out, traffic[i].name, fabric, port);
            evbuffer_add_printf(out, "} %" PRIu64 "\n", counts.totals[traffic[i].counter]);
        }
    }
}
