/* The whole fabric for the page; web/page/api.js describes it. Rows are arrays, since keys would
 * be most of a large fabric's megabytes. */
#include "cs/alloc.h"
#include "daemon/http/http.h"
#include "fabric/concerns.h"
#include "fabric/levels.h"

#include <math.h>
#include <stdlib.h>

enum {
    PERCENT = 100,
};

static fabric_lid first_lid(const struct fabric *fabric, const struct fabric_node *node)
{
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_is_end_port(fabric, port))
            return fabric_lid_of(fabric, port);
    }
    return fabric_lid_of(fabric, node->first_port);
}

static json_t *describe_node(const struct fabric *fabric, fabric_node_id id, uint32_t level)
{
    const struct fabric_node *node = fabric_node(fabric, id);

    return json_pack("[s o i i b]", fabric_node_name(fabric, id).text,
                     daemon_json_guid(node->info.guid), (int)level, (int)first_lid(fabric, node),
                     node->silent);
}

static const char *condition_of(const struct fabric *fabric, fabric_port_id port)
{
    for (enum fabric_concern_kind kind = 0; kind < FABRIC_CONCERN_KINDS; kind++) {
        if (fabric_has_concern(fabric_port(fabric, port), kind))
            return fabric_concern_name(kind);
    }
    return fabric_state_name(fabric_link_state(fabric, port));
}

/* The busier direction, in percent of the link's rate; null if it is not known. */
static json_t *describe_load(const struct daemon_request *request, fabric_port_id port)
{
    const struct fabric *fabric = request->report->fabric;
    const fabric_port_id ends[] = {port, fabric_peer(fabric, port)};
    double capacity =
        (double)fabric_link_rate(&fabric_port(fabric, port)->info) * DAEMON_BYTES_PER_MEGABIT;
    double busiest = -1;

    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        struct health_counts counts;

        if (health_get_counts(health_poller_db(request->state->poller), fabric, ends[i], &counts) &&
            counts.has_rates)
            busiest = fmax(busiest,
                           fmaxf(counts.sent_bytes_per_second, counts.received_bytes_per_second));
    }
    if (busiest < 0 || capacity == 0)
        return json_null();
    return json_integer(lround(fmin(busiest / capacity, 1) * PERCENT));
}

/* 'rows' has each node's place in the list of nodes. */
static json_t *describe_link(const struct daemon_request *request, fabric_port_id id,
                             const int *rows)
{
    const struct fabric *fabric = request->report->fabric;
    const struct fabric_port *near = fabric_port(fabric, id);
    const struct fabric_port *far = fabric_port(fabric, near->peer);

    return json_pack("[i i i i s o o]", rows[near->node], near->number, rows[far->node],
                     far->number, condition_of(fabric, id),
                     daemon_json_gbps(fabric_link_rate(&near->info)), describe_load(request, id));
}

json_t *daemon_answer_map(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    struct fabric_levels levels = fabric_levels_find(fabric);
    json_t *nodes = json_array();
    json_t *links = json_array();
    int *rows = cs_alloc(fabric->node_count, sizeof(*rows));

    FABRIC_EACH_NODE(id, fabric) {
        rows[id] = (int)json_array_size(nodes);
        json_array_append_new(nodes, describe_node(fabric, id, levels.of[id]));
    }
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_peer(fabric, port) != FABRIC_NONE && port < fabric_peer(fabric, port))
            json_array_append_new(links, describe_link(request, port, rows));
    }
    free(rows);
    fabric_levels_free(&levels);
    return json_pack("{sI so so}", "sweep", (json_int_t)request->report->last_sweep.number, "nodes",
                     nodes, "links", links);
}
