/* `fmctl nodes`, `links`, `lft`, `path` and `export`: the fabric, from the latest snapshot. */
#include "cs/alloc.h"
#include "daemon/control/answers.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"
#include "fabric/walk.h"
#include "health/judge.h"

#include <stdlib.h>
#include <string.h>

bool daemon_find_node(const struct daemon_request *request, const char *name,
                      struct fabric_match *match)
{
    if (fabric_lookup(request->report->fabric, name, match, request->error))
        return true;

    struct health_context context =
        daemon_monitor_context(request->state->monitor, request->report, NULL);
    struct health_subject absent;

    if (!health_find_subject(&context, name, &absent, request->error))
        return false;

    fabric_node_id node = fabric_port(absent.fabric, absent.match.port)->node;
    bool has_other_port =
        fabric_find_node(request->report->fabric, fabric_node(absent.fabric, node)->info.guid) !=
        FABRIC_NONE;
    struct fabric_name what = has_other_port ? fabric_port_name(absent.fabric, absent.match.port)
                                             : fabric_node_title(absent.fabric, node);

    return cs_fail(request->error, "%s is not in the fabric now; `fmctl explain` says why",
                   what.text);
}

static json_t *json_name(const struct fabric *fabric, fabric_port_id port)
{
    return json_string(fabric_node_name(fabric, fabric_port(fabric, port)->node).text);
}

/* Switches first, then by name. */
static int compare_nodes(const struct fabric *fabric, fabric_node_id left, fabric_node_id right)
{
    const struct fabric_node *a = fabric_node(fabric, left);
    const struct fabric_node *b = fabric_node(fabric, right);

    if (fabric_is_switch(a) != fabric_is_switch(b))
        return fabric_is_switch(a) ? -1 : 1;

    int order = strverscmp(fabric_node_label(fabric, left), fabric_node_label(fabric, right));
    return order ? order : fabric_compare_nodes(a, b);
}

static int in_listing_order(const void *left, const void *right, void *fabric)
{
    return compare_nodes(fabric, *(const fabric_node_id *)left, *(const fabric_node_id *)right);
}

typedef json_t *port_describer(const struct daemon_request *request, fabric_port_id port);

static void add_row(json_t *rows, json_t *row)
{
    if (row)
        json_array_append_new(rows, row);
}

static void add_ports_of(const struct daemon_request *request, fabric_node_id node,
                         port_describer *describe, json_t *rows)
{
    FABRIC_EACH_SLOT_OF(port, fabric_node(request->report->fabric, node))
        add_row(rows, describe(request, port));
}

static void add_all_ports(const struct daemon_request *request, port_describer *describe,
                          json_t *rows)
{
    struct fabric *fabric = request->report->fabric;
    fabric_node_id *nodes = cs_alloc(fabric->node_count, sizeof(*nodes));
    size_t count = 0;

    FABRIC_EACH_NODE(id, fabric)
        nodes[count++] = id;
    qsort_r(nodes, count, sizeof(*nodes), in_listing_order, fabric);
    for (size_t i = 0; i < count; i++)
        add_ports_of(request, nodes[i], describe, rows);
    free(nodes);
}

/* Lists what 'describe' returns, unless that is NULL: for the port or the node that the first
 * argument names, or else for all. */
static json_t *list_ports(const struct daemon_request *request, const char *key,
                          port_describer *describe, bool of_cables)
{
    const struct fabric *fabric = request->report->fabric;
    const char *name = request->arguments[0];
    struct fabric_match match;

    if (name && !daemon_find_node(request, name, &match))
        return NULL;

    json_t *rows = json_array();
    if (!name)
        add_all_ports(request, describe, rows);
    else if (match.named_port == FABRIC_NONE)
        add_ports_of(request, fabric_port(fabric, match.port)->node, describe, rows);
    else
        add_row(rows, describe(request, of_cables ? match.named_port : match.port));
    return json_pack("{so}", key, rows);
}

/* A switch's port 0 may have no state of its own, so its best port speaks for it. */
static enum fabric_port_state state_of(const struct fabric *fabric, fabric_port_id end_port)
{
    enum fabric_port_state state = FABRIC_STATE_UNKNOWN;

    if (!fabric_on_switch(fabric, end_port))
        return fabric_port(fabric, end_port)->info.state;
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, end_port))
        state = CS_MAX(state, fabric_port(fabric, port)->info.state);
    return state;
}

static json_t *describe_end_port(const struct daemon_request *request, fabric_port_id id)
{
    const struct fabric *fabric = request->report->fabric;
    const struct fabric_port *port = fabric_port(fabric, id);
    const struct fabric_node *node = fabric_node_of(fabric, id);

    if (!fabric_is_end_port(fabric, id))
        return NULL;

    json_t *row = json_object();
    json_object_set_new(row, "name", json_name(fabric, id));
    json_object_set_new(row, "type", json_string(fabric_type_name(node->info.type)));
    json_object_set_new(row, "guid", daemon_json_guid(node->info.guid));
    json_object_set_new(row, "port", json_integer(port->number));
    json_object_set_new(row, "port_guid", daemon_json_guid(port->guid));
    json_object_set_new(row, "lid", json_integer(port->info.settings.lid));
    json_object_set_new(row, "lmc", json_integer(port->info.settings.lmc));
    json_object_set_new(row, "state", json_string(fabric_state_name(state_of(fabric, id))));
    json_object_set_new(row, "silent", json_boolean(node->silent));
    json_object_set_new(row, "runs_sm", json_boolean(port->info.runs_sm));
    return row;
}

json_t *daemon_answer_nodes(const struct daemon_request *request)
{
    return list_ports(request, "nodes", describe_end_port, false);
}

json_t *daemon_describe_link(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);
    json_t *row = json_object();

    json_object_set_new(row, "from", json_name(fabric, id));
    json_object_set_new(row, "from_guid", daemon_json_guid(fabric_node_of(fabric, id)->info.guid));
    json_object_set_new(row, "from_port", json_integer(port->number));
    json_object_set_new(row, "to", json_name(fabric, port->peer));
    json_object_set_new(row, "to_guid",
                        daemon_json_guid(fabric_node_of(fabric, port->peer)->info.guid));
    json_object_set_new(row, "to_port", json_integer(fabric_port(fabric, port->peer)->number));
    json_object_set_new(row, "state",
                        json_string(fabric_state_name(fabric_link_state(fabric, id))));
    json_object_set_new(row, "width",
                        port->info.width ? json_integer(port->info.width) : json_null());
    json_object_set_new(row, "speed", json_string(fabric_speed_name(port->info.speed)));
    json_object_set_new(row, "gbps", daemon_json_gbps(fabric_link_rate(&port->info)));
    json_object_set_new(row, "mtu", json_integer(port->info.settings.mtu));
    json_object_set_new(row, "vls", json_integer(fabric_port_vls(fabric, id)));
    return row;
}

/* Each link once: from the named node, or else from the end that is listed first. */
static json_t *describe_link_once(const struct daemon_request *request, fabric_port_id id)
{
    const struct fabric *fabric = request->report->fabric;
    const struct fabric_port *port = fabric_port(fabric, id);

    if (port->peer == FABRIC_NONE)
        return NULL;

    int order = compare_nodes(fabric, port->node, fabric_neighbour(fabric, id));
    bool is_first_end = order == 0 ? id < port->peer : order < 0 || request->arguments[0];
    return is_first_end ? daemon_describe_link(fabric, id) : NULL;
}

json_t *daemon_answer_links(const struct daemon_request *request)
{
    return list_ports(request, "links", describe_link_once, true);
}

static json_t *describe_entry(const struct fabric *fabric, fabric_node_id node, fabric_lid lid)
{
    const struct fabric_lft *lft = fabric_node(fabric, node)->lft;
    fabric_port_id owner = fabric_find_lid(fabric, lid);
    fabric_port_id exit = fabric_port_at(fabric, node, lft->exits[lid]);
    fabric_port_id next = exit == FABRIC_NONE ? FABRIC_NONE : fabric_peer(fabric, exit);

    return json_pack("{si si so so sb}", "lid", (int)lid, "port", lft->exits[lid], "next",
                     next == FABRIC_NONE ? json_null() : json_name(fabric, next), "destination",
                     owner == FABRIC_NONE ? json_null() : json_name(fabric, owner), "confirmed",
                     lft->confirmed[lid / FABRIC_LFT_BLOCK]);
}

json_t *daemon_answer_lft(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    struct fabric_match match;

    if (!daemon_find_node(request, request->arguments[0], &match))
        return NULL;

    fabric_node_id id = fabric_port(fabric, match.port)->node;
    const struct fabric_node *node = fabric_node(fabric, id);
    if (!node->lft)
        return daemon_refuse(request, "\"%s\" %s", fabric_node_name(fabric, id).text,
                             fabric_is_switch(node) ? "has no known LFT" : "is not a switch");

    json_t *entries = json_array();
    for (fabric_lid lid = 1; lid <= node->lft->top; lid++) {
        if (node->lft->exits[lid] != FABRIC_NO_EXIT)
            json_array_append_new(entries, describe_entry(fabric, id, lid));
    }
    return json_pack("{so so si so}", "switch", json_name(fabric, match.port), "guid",
                     daemon_json_guid(node->info.guid), "top", (int)node->lft->top, "entries",
                     entries);
}

static json_t *describe_end(const struct fabric *fabric, struct fabric_match match)
{
    return json_pack("{so so si}", "name", json_name(fabric, match.port), "port_guid",
                     daemon_json_guid(fabric_port(fabric, match.port)->guid), "lid",
                     (int)match.lid);
}

/* Null if packets arrive. */
static json_t *describe_obstacle(const struct fabric *fabric, const struct fabric_trace *trace)
{
    for (unsigned hop = 0; hop < trace->hops; hop++) {
        if (fabric_link_state(fabric, trace->exits[hop]) != FABRIC_ACTIVE)
            return json_sprintf("the link at %s is not Active",
                                fabric_port_name(fabric, trace->exits[hop]).text);
    }

    fabric_node_id adaptive = fabric_trace_find_adaptive(fabric, trace);
    if (adaptive != FABRIC_NONE)
        return json_sprintf("\"%s\" may route adaptively", fabric_node_name(fabric, adaptive).text);
    if (trace->end == FABRIC_DELIVERED)
        return json_null();
    return json_sprintf("at \"%s\", %s",
                        fabric_node_name(fabric, fabric_port(fabric, trace->reached)->node).text,
                        fabric_trace_end_name(trace->end));
}

json_t *daemon_answer_path(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    struct fabric_match from;
    struct fabric_match to;
    struct fabric_trace trace;

    if (!daemon_find_node(request, request->arguments[0], &from) ||
        !daemon_find_node(request, request->arguments[1], &to))
        return NULL;
    fabric_trace(fabric, from.port, to.lid, &trace);

    json_t *obstacle = describe_obstacle(fabric, &trace);
    json_t *hops = json_array();
    for (unsigned hop = 0; hop < trace.hops; hop++)
        json_array_append_new(hops, daemon_describe_link(fabric, trace.exits[hop]));
    return json_pack("{so so sb sb so si so so}", "from", describe_end(fabric, from), "to",
                     describe_end(fabric, to), "delivered", json_is_null(obstacle), "adaptive",
                     fabric_trace_find_adaptive(fabric, &trace) != FABRIC_NONE, "obstacle",
                     obstacle, "mtu", trace.mtu, "gbps", daemon_json_gbps(trace.rate), "hops",
                     hops);
}

json_t *daemon_describe_member(const struct fabric *fabric, uint64_t port_guid)
{
    fabric_port_id port = fabric_find_port(fabric, port_guid);
    bool known = port != FABRIC_NONE;

    return json_pack("{so so? so? so}", "name", daemon_json_owner(fabric, port_guid), "port",
                     known ? json_integer(fabric_port(fabric, port)->number) : NULL, "lid",
                     known ? json_integer(fabric_lid_of(fabric, port)) : NULL, "port_guid",
                     daemon_json_guid(port_guid));
}

/* With the argument "described", nodes go by their own descriptions and not by the name map. */
json_t *daemon_answer_dump(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    const char *naming = request->arguments[0];
    struct fabric *unmapped = NULL;
    char *text;
    size_t size;
    FILE *out = cs_stream_open(&text, &size);

    if (fabric->name_map && naming && strcmp(naming, "described") == 0) {
        fabric = unmapped = fabric_copy(fabric);
        fabric_use_name_map(unmapped, NULL);
    }
    fabric_dump_write(fabric, out);
    fabric_release(unmapped);
    cs_stream_close(out);

    json_t *answer = json_pack("{ss%}", "text", text, size);
    free(text);
    return answer;
}
