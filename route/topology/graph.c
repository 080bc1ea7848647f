#include "route/topology/topology.h"

#include "cs/alloc.h"
#include "fabric/names.h"
#include "route/lanes.h"

#include <stdlib.h>
#include <string.h>

static int by_name(const void *left, const void *right, void *context)
{
    const struct fabric *fabric = context;
    fabric_node_id a = ((const struct route_switch *)left)->node;
    fabric_node_id b = ((const struct route_switch *)right)->node;
    int order = fabric_compare_nodes(fabric_node(fabric, a), fabric_node(fabric, b));

    return order ? order : CS_COMPARE(a, b);
}

static void list_switches(struct route_graph *graph, const struct fabric *fabric)
{
    graph->node_count = fabric->node_count;
    graph->switches = cs_alloc(fabric->node_count, sizeof(*graph->switches));
    graph->switch_of_node = cs_alloc(fabric->node_count, sizeof(*graph->switch_of_node));
    for (fabric_node_id id = 0; id < fabric->node_count; id++) {
        graph->switch_of_node[id] = ROUTE_NONE;
        if (fabric_is_switch(fabric_node(fabric, id)))
            graph->switches[graph->switch_count++].node = id;
    }
    qsort_r(graph->switches, graph->switch_count, sizeof(*graph->switches), by_name,
            (void *)fabric);
    ROUTE_EACH_SWITCH(at, graph)
        graph->switch_of_node[graph->switches[at].node] = at;
}

bool route_is_routed(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_is_trunk(fabric, port) && !fabric_port(fabric, port)->wanted.unrouted &&
           !fabric_port(fabric, fabric_peer(fabric, port))->wanted.unrouted;
}

static uint32_t rate_of(const struct fabric *fabric, const struct fabric_port *near)
{
    return CS_MIN(fabric_link_rate(&near->info),
                  fabric_link_rate(&fabric_port(fabric, near->peer)->info));
}

uint8_t route_count_hosts(struct route_switch *at, const struct fabric *fabric)
{
    uint8_t computers = 0;
    uint32_t rates = 0;

    at->built_ins = at->aggregation_nodes = 0;
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, at->node)) {
        fabric_port_id host = fabric_host_on(fabric, port);

        if (host == FABRIC_NONE)
            continue;

        enum fabric_role role = fabric_role_of(fabric_node_of(fabric, host));
        computers += role == FABRIC_COMPUTER;
        rates += role == FABRIC_COMPUTER ? rate_of(fabric, fabric_port(fabric, port)) : 0;
        at->built_ins += role != FABRIC_COMPUTER;
        at->aggregation_nodes += role == FABRIC_AGGREGATION_NODE;
    }
    if (computers)
        at->host_rate = rates / computers;
    return computers;
}

static void add_links(struct route_graph *graph, const struct fabric *fabric,
                      struct route_switch *from)
{
    const struct fabric_node *node = fabric_node(fabric, from->node);

    from->port_count = node->info.port_count;
    from->is_frozen = fabric_lft_is_frozen(node);
    from->hosts = from->computers = route_count_hosts(from, fabric);
    from->first_link = graph->link_count;
    graph->link_at_port[from->first_port] = ROUTE_NONE;
    FABRIC_EACH_PORT_OF(port, node) {
        uint32_t *link = &graph->link_at_port[from->first_port + fabric_port(fabric, port)->number];

        *link = route_is_routed(fabric, port) ? graph->link_count++ : ROUTE_NONE;
        if (*link != ROUTE_NONE) {
            graph->links[*link] = (struct route_link){
                .to = graph->switch_of_node[fabric_neighbour(fabric, port)],
                .port = fabric_port(fabric, port)->number,
                .slot = (uint8_t)(*link - from->first_link),
            };
        }
    }
    from->end_link = graph->link_count;
    graph->most_links = CS_MAX(graph->most_links, from->end_link - from->first_link);
}

/* A link of unknown rate counts as one of the fastest. */
static float slowness_at(const struct route_graph *graph, uint32_t rate)
{
    return rate ? (float)graph->fastest / (float)rate : 1;
}

float route_slowness(const struct route_graph *graph, const struct fabric *fabric,
                     fabric_port_id port)
{
    return slowness_at(graph, rate_of(fabric, fabric_port(fabric, port)));
}

static void pair(struct route_graph *graph, struct route_link *link, uint32_t back)
{
    link->back = back;
    link->far_port = graph->links[back].port;
    link->onward_lane = (uint8_t)route_transit_lane(graph->lanes, link->far_port);
}

static void pair_links(struct route_graph *graph, const struct fabric *fabric)
{
    uint32_t *rates = cs_alloc(graph->link_count, sizeof(*rates));

    ROUTE_EACH_SWITCH(at, graph) {
        ROUTE_EACH_LINK_OF(id, graph, at) {
            struct route_link *link = &graph->links[id];
            const struct fabric_port *near = fabric_port(
                fabric, fabric_node(fabric, graph->switches[at].node)->first_port + link->port);
            const struct fabric_port *far = fabric_port(fabric, near->peer);

            pair(graph, link, route_link_at(graph, link->to, far->number));
            rates[id] = rate_of(fabric, near);
            graph->fastest = CS_MAX(graph->fastest, rates[id]);
        }
    }
    for (uint32_t id = 0; id < graph->link_count; id++)
        graph->links[id].slowness = slowness_at(graph, rates[id]);
    free(rates);
}

static uint32_t spread_from(const struct route_graph *graph, uint32_t *queue, uint32_t queued,
                            uint32_t *distances)
{
    for (uint32_t i = 0; i < queued; i++)
        distances[queue[i]] = 0;
    for (uint32_t next = 0; next < queued && queued < graph->switch_count; next++) {
        uint32_t at = queue[next];
        uint32_t end = graph->switches[at].end_link;

        for (uint32_t link = graph->switches[at].first_link; link < end; link++) {
            uint32_t to = graph->links[link].to;

            if (distances[to] == ROUTE_NONE) {
                distances[to] = distances[at] + 1;
                queue[queued++] = to;
            }
        }
    }
    return queued;
}

uint32_t route_graph_distances(const struct route_graph *graph, uint32_t *queue,
                               uint32_t start_count, uint32_t *distances)
{
    ROUTE_EACH_SWITCH(at, graph)
        distances[at] = ROUTE_NONE;
    return spread_from(graph, queue, start_count, distances);
}

void route_graph_find_components(struct route_graph *graph)
{
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    uint32_t *distances = cs_alloc(graph->switch_count, sizeof(*distances));

    free(graph->component_sizes);
    graph->component_sizes = cs_alloc(graph->switch_count, sizeof(*graph->component_sizes));
    graph->component_count = 0;
    route_graph_distances(graph, queue, 0, distances);
    ROUTE_EACH_SWITCH(at, graph) {
        if (distances[at] != ROUTE_NONE)
            continue;
        queue[0] = at;

        uint32_t size = spread_from(graph, queue, 1, distances);
        for (uint32_t i = 0; i < size; i++)
            graph->switches[queue[i]].component = graph->component_count;
        graph->component_sizes[graph->component_count++] = size;
    }
    free(distances);
    free(queue);
}

struct route_neighbours route_neighbours_of(const struct route_graph *graph, uint32_t at)
{
    struct route_neighbours neighbours = {0};

    ROUTE_EACH_CABLE_OF(link, graph, at) {
        bool is_new = true;

        for (unsigned i = 0; i < neighbours.count; i++)
            is_new &= neighbours.all[i] != graph->links[link].to;
        if (is_new)
            neighbours.all[neighbours.count++] = graph->links[link].to;
    }
    return neighbours;
}

unsigned route_lanes_for(unsigned wanted)
{
    return CS_MIN(CS_MAX(wanted, 1), ROUTE_MOST_LANES);
}

struct route_graph route_graph_build(const struct fabric *fabric, unsigned lanes)
{
    struct route_graph graph = {
        .links = cs_alloc(fabric->port_count, sizeof(struct route_link)),
        .link_at_port = cs_alloc(fabric->port_count, sizeof(uint32_t)),
        .lanes = route_lanes_for(lanes),
    };

    list_switches(&graph, fabric);
    ROUTE_EACH_SWITCH(at, &graph) {
        graph.switches[at].first_port = graph.port_count;
        add_links(&graph, fabric, &graph.switches[at]);
        graph.port_count += graph.switches[at].port_count + 1U;
    }
    pair_links(&graph, fabric);
    route_graph_find_components(&graph);
    return graph;
}

static void lose_link(struct route_graph *graph, uint32_t at, uint32_t link)
{
    struct route_link *lost = &graph->links[link];

    graph->link_at_port[graph->switches[at].first_port + lost->port] = ROUTE_NONE;
    graph->switches[at].lost_links++;
    lost->to = at;
    lost->back = link;
}

void route_graph_lose_cable(struct route_graph *graph, uint32_t link)
{
    struct route_link forth = graph->links[link];

    lose_link(graph, route_link_from(graph, link), link);
    lose_link(graph, forth.to, forth.back);
}

/* The array has room for a link at every port. */
uint32_t route_graph_insert_link(struct route_graph *graph, struct route_exit exit)
{
    struct route_switch *from = &graph->switches[exit.at];
    uint32_t link = from->end_link++;

    for (uint32_t other = 0; other < graph->link_count; other++)
        graph->links[other].back += graph->links[other].back >= link;
    for (uint32_t *other = graph->link_at_port; other < graph->link_at_port + graph->port_count;
         other++)
        *other += *other >= link && *other != ROUTE_NONE;
    for (uint32_t later = exit.at + 1; later < graph->switch_count; later++) {
        graph->switches[later].first_link++;
        graph->switches[later].end_link++;
    }
    memmove(&graph->links[link + 1], &graph->links[link],
            (graph->link_count++ - link) * sizeof(*graph->links));
    graph->links[link] =
        (struct route_link){.port = exit.port, .slot = (uint8_t)(link - from->first_link)};
    graph->most_links = CS_MAX(graph->most_links, from->end_link - from->first_link);
    lose_link(graph, exit.at, link);
    return link;
}

static void restore_link(struct route_graph *graph, uint32_t at, uint32_t link, uint32_t back)
{
    graph->link_at_port[graph->switches[at].first_port + graph->links[link].port] = link;
    graph->switches[at].lost_links--;
    graph->links[back].to = at;
    pair(graph, &graph->links[link], back);
}

void route_graph_restore_cable(struct route_graph *graph, uint32_t link, uint32_t back,
                               float slowness)
{
    uint32_t far = graph->links[back].to;

    restore_link(graph, graph->links[link].to, link, back);
    restore_link(graph, far, back, link);
    graph->links[link].slowness = graph->links[back].slowness = slowness;
}

void route_graph_free(struct route_graph *graph)
{
    free(graph->switches);
    free(graph->links);
    free(graph->link_at_port);
    free(graph->switch_of_node);
    free(graph->component_sizes);
}
