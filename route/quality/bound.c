#include "route/quality/bound.h"

#include "cs/alloc.h"

#include <stdlib.h>

static uint64_t spread(uint64_t load, uint64_t links)
{
    return links ? (load + links - 1) / links : 0;
}

uint64_t route_load_bound(const struct route_graph *graph)
{
    uint32_t *distances = cs_alloc(graph->switch_count, sizeof(*distances));
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    uint64_t at_a_switch = 0;
    uint64_t crossings = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        uint64_t senders = graph->switches[at].hosts;
        uint64_t leaving = 0;

        if (!senders)
            continue;
        queue[0] = at;

        uint32_t reached = route_graph_distances(graph, queue, 1, distances);
        for (uint32_t i = 1; i < reached; i++) {
            uint64_t pairs = senders * graph->switches[queue[i]].hosts;

            leaving += pairs;
            crossings += pairs * distances[queue[i]];
        }
        at_a_switch = CS_MAX(at_a_switch, spread(leaving, route_degree(graph, at)));
    }
    free(queue);
    free(distances);
    return CS_MAX(at_a_switch, spread(crossings, graph->link_count));
}
