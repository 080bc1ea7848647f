/* route/topology/graph.h - the switches and the links between them, numbered densely.
 * The numbers depend on names, GUIDs and cabling, never on the order of discovery. */
#ifndef FM_ROUTE_TOPOLOGY_GRAPH_H
#define FM_ROUTE_TOPOLOGY_GRAPH_H

#include "fabric/fabric.h"

#define ROUTE_NONE UINT32_MAX

/* One direction of a cable. */
struct route_link {
    uint32_t to;
    uint32_t back;       /* the other direction */
    float slowness;      /* the fastest link's rate over this one's */
    uint8_t port;        /* by which it leaves its switch */
    uint8_t slot;        /* its index among that switch's links */
    uint8_t onward_lane; /* that its packets take on their next link */
};

struct route_switch {
    uint32_t first_link;
    uint32_t end_link;
    uint32_t first_port; /* into 'link_at_port' */
    uint32_t component;  /* the same for all connected switches */
    fabric_node_id node;
    uint8_t port_count;
    uint8_t hosts;
    uint8_t computers; /* hosts, without aggregation nodes */
    bool is_frozen;    /* its LFT may not be writable */
};

struct route_graph {
    struct route_switch *switches; /* in name order */
    struct route_link *links;      /* each switch's, in port order */
    uint32_t *link_at_port;
    uint32_t *switch_of_node; /* ROUTE_NONE for a host */
    uint32_t *component_sizes;
    uint32_t switch_count;
    uint32_t link_count;
    uint32_t port_count;
    uint32_t component_count;
    unsigned most_links; /* of one switch */
    unsigned lanes;
};

#define ROUTE_EACH_SWITCH(at, graph) for (uint32_t at = 0; (at) < (graph)->switch_count; (at)++)
#define ROUTE_EACH_LINK_OF(link, graph, at)                \
    for (uint32_t link = (graph)->switches[at].first_link; \
         (link) < (graph)->switches[at].end_link; (link)++)

struct route_graph route_graph_build(const struct fabric *fabric, unsigned lanes);
void route_graph_free(struct route_graph *graph);

/* Breadth-first search: hops from the nearest start to each switch, or ROUTE_NONE. 'queue' has room
 * for every switch and begins with the starts. It ends up with all that were reached, nearest
 * first, whose number is returned. */
uint32_t route_graph_distances(const struct route_graph *graph, uint32_t *queue,
                               uint32_t start_count, uint32_t *distances);

static inline uint32_t route_link_at(const struct route_graph *graph, uint32_t at, unsigned port)
{
    const struct route_switch *from = &graph->switches[at];

    return port <= from->port_count ? graph->link_at_port[from->first_port + port] : ROUTE_NONE;
}

static inline uint32_t route_link_from(const struct route_graph *graph, uint32_t link)
{
    return graph->links[graph->links[link].back].to;
}

static inline unsigned route_degree(const struct route_graph *graph, uint32_t at)
{
    return graph->switches[at].end_link - graph->switches[at].first_link;
}

#endif
