#include "route/graph.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    UNREACHED = INT32_MAX
};

struct candidate {
    fabric_node_id node;
    uint64_t guid;
    uint32_t hosts;
    uint32_t neighbours;
    bool is_edge;
    bool was_root;
    uint32_t depth;
};

static bool is_routed(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_is_trunk(fabric, port) && !fabric->ports[port].unrouted;
}

/* 'counted_by' is scratch space for each node, so that parallel links count once. */
static struct candidate describe(const struct fabric *fabric, fabric_node_id id,
                                 fabric_node_id *counted_by)
{
    const struct fabric_node *node = &fabric->nodes[id];
    struct candidate candidate = {.node = id, .guid = node->info.guid};

    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_host_on(fabric, port) != FABRIC_NONE) {
            candidate.hosts++;
        } else if (is_routed(fabric, port) &&
                   counted_by[fabric_neighbour(fabric, port)] != id + 1) {
            counted_by[fabric_neighbour(fabric, port)] = id + 1;
            candidate.neighbours++;
        }
    }
    return candidate;
}

static struct candidate *list_switches(const struct fabric *fabric, uint64_t root_guid,
                                       uint32_t *count)
{
    struct candidate *list = cs_alloc(fabric->node_count, sizeof(*list));
    fabric_node_id *counted_by = cs_alloc(fabric->node_count, sizeof(*counted_by));
    uint32_t most_hosts = 0;

    *count = 0;
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(&fabric->nodes[id]))
            list[(*count)++] = describe(fabric, id, counted_by);
    }
    for (uint32_t i = 0; i < *count; i++)
        most_hosts = CS_MAX(most_hosts, list[i].hosts);
    /* A spine with a stray host or an aggregation node is not at the edge. */
    for (uint32_t i = 0; i < *count; i++) {
        list[i].was_root = list[i].guid == root_guid;
        list[i].is_edge = list[i].was_root || 2 * list[i].hosts >= most_hosts;
    }
    free(counted_by);
    return list;
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* The best root is an edge switch with many neighbours. Seen from a leaf, every shortest path of
 * a fat tree goes up and then down; seen from a spine, only those through that spine do. */
static int by_merit_as_root(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->is_edge != b->is_edge)
        return compare(b->is_edge, a->is_edge);
    if (a->neighbours != b->neighbours)
        return compare(b->neighbours, a->neighbours);
    if (a->was_root != b->was_root)
        return compare(b->was_root, a->was_root);
    return compare(a->guid, b->guid);
}

static int by_depth(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    return a->depth != b->depth ? compare(a->depth, b->depth) : compare(a->guid, b->guid);
}

static void measure_from(const struct fabric *fabric, fabric_node_id root, uint32_t *depths,
                         fabric_node_id *queue)
{
    size_t queued = 0;

    depths[root] = 0;
    queue[queued++] = root;
    for (size_t next = 0; next < queued; next++) {
        FABRIC_EACH_PORT_OF(port, &fabric->nodes[queue[next]]) {
            if (is_routed(fabric, port) && depths[fabric_neighbour(fabric, port)] == UNREACHED) {
                depths[fabric_neighbour(fabric, port)] = depths[queue[next]] + 1;
                queue[queued++] = fabric_neighbour(fabric, port);
            }
        }
    }
}

static void sort_by_rank(const struct fabric *fabric, struct candidate *list, uint32_t count)
{
    uint32_t *depths = cs_alloc(fabric->node_count, sizeof(*depths));
    fabric_node_id *queue = cs_alloc(count, sizeof(*queue));

    FABRIC_EACH_NODE(id, fabric)
        depths[id] = UNREACHED;
    qsort(list, count, sizeof(*list), by_merit_as_root);
    for (uint32_t i = 0; i < count; i++) {
        if (depths[list[i].node] == UNREACHED)
            measure_from(fabric, list[i].node, depths, queue);
        list[i].depth = depths[list[i].node];
    }
    qsort(list, count, sizeof(*list), by_depth);
    free(queue);
    free(depths);
}

struct route_graph route_graph_build(const struct fabric *fabric, uint64_t root_guid)
{
    struct route_graph graph = {0};
    struct candidate *list = list_switches(fabric, root_guid, &graph.switch_count);
    uint32_t *rank_of = cs_alloc(fabric->node_count, sizeof(*rank_of));

    sort_by_rank(fabric, list, graph.switch_count);
    for (uint32_t rank = 0; rank < graph.switch_count; rank++)
        rank_of[list[rank].node] = rank;

    graph.switches = cs_alloc(graph.switch_count, sizeof(*graph.switches));
    graph.links = cs_alloc(fabric->port_count, sizeof(*graph.links));
    for (uint32_t rank = 0; rank < graph.switch_count; rank++) {
        struct route_switch *added = &graph.switches[rank];

        added->node = list[rank].node;
        added->hosts = list[rank].hosts;
        added->first_link = graph.link_count;
        FABRIC_EACH_PORT_OF(port, &fabric->nodes[added->node]) {
            if (is_routed(fabric, port)) {
                graph.links[graph.link_count++] = (struct route_link){
                    .to = rank_of[fabric_neighbour(fabric, port)],
                    .port = fabric->ports[port].number,
                };
            }
        }
        added->end_link = graph.link_count;
    }
    free(rank_of);
    free(list);
    return graph;
}

void route_graph_free(struct route_graph *graph)
{
    free(graph->switches);
    free(graph->links);
}
