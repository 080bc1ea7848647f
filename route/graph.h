/* route/graph.h - the switches and the links between them, ranked from a root.
 * A hop to a switch of lower rank is "up", and any other is "down". */
#ifndef FM_ROUTE_GRAPH_H
#define FM_ROUTE_GRAPH_H

#include "fabric/fabric.h"

struct route_link {
    uint32_t to; /* a rank */
    uint8_t port;
};

struct route_switch {
    fabric_node_id node;
    uint32_t hosts;
    uint32_t first_link;
    uint32_t end_link;
};

struct route_graph {
    struct route_switch *switches; /* by rank */
    struct route_link *links;      /* each switch's, in port order */
    uint32_t switch_count;
    uint32_t link_count;
};

/* The result depends on the cabling and the GUIDs, not on the order of discovery. Each connected
 * part has one root, and every other switch has a link up. The switch with
 * 'root_guid', if any, counts as an edge switch and wins a tie, whichever of its hosts are up. */
struct route_graph route_graph_build(const struct fabric *fabric, uint64_t root_guid);
void route_graph_free(struct route_graph *graph);

#endif
