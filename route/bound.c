#include "route/bound.h"

#include "cs/alloc.h"
#include "route/graph.h"

#include <stdlib.h>
#include <string.h>

/* From one switch, to the hosts on all others that it can reach. */
struct reach {
    uint64_t hosts;
    uint64_t links_crossed;
};

/* 'depths' and 'queue' are scratch space. A depth of 0 means not reached. */
static struct reach reach_from(const struct route_graph *graph, uint32_t start, uint32_t *depths,
                               uint32_t *queue)
{
    struct reach reach = {0};
    size_t queued = 0;

    memset(depths, 0, graph->switch_count * sizeof(*depths));
    depths[start] = 1;
    queue[queued++] = start;
    for (size_t next = 0; next < queued; next++) {
        const struct route_switch *from = &graph->switches[queue[next]];

        for (uint32_t link = from->first_link; link < from->end_link; link++) {
            uint32_t to = graph->links[link].to;

            if (depths[to])
                continue;
            depths[to] = depths[queue[next]] + 1;
            queue[queued++] = to;
            reach.hosts += graph->switches[to].hosts;
            reach.links_crossed += (uint64_t)graph->switches[to].hosts * (depths[to] - 1);
        }
    }
    return reach;
}

static uint64_t spread(uint64_t load, uint64_t links)
{
    return links ? (load + links - 1) / links : 0;
}

uint64_t route_load_bound(const struct fabric *fabric)
{
    struct route_graph graph = route_graph_build(fabric, 0);
    uint32_t *depths = cs_alloc(graph.switch_count, sizeof(*depths));
    uint32_t *queue = cs_alloc(graph.switch_count, sizeof(*queue));
    uint64_t at_a_switch = 0;
    uint64_t crossings = 0;

    for (uint32_t rank = 0; rank < graph.switch_count; rank++) {
        const struct route_switch *from = &graph.switches[rank];

        if (!from->hosts)
            continue;

        struct reach reach = reach_from(&graph, rank, depths, queue);
        uint64_t own = spread(from->hosts * reach.hosts, from->end_link - from->first_link);
        at_a_switch = CS_MAX(at_a_switch, own);
        crossings += from->hosts * reach.links_crossed;
    }

    uint64_t overall = spread(crossings, graph.link_count);
    free(queue);
    free(depths);
    route_graph_free(&graph);
    return CS_MAX(at_a_switch, overall);
}
