#include "route/unicast.h"

#include "cs/alloc.h"
#include "route/core/load.h"

#include <stdlib.h>

static uint64_t load_per_link(uint64_t load, uint64_t links)
{
    return links ? (load + links - 1) / links : 0;
}

/* A lower bound on the busiest link's load, in host pairs. It is the larger of a switch's own
 * traffic spread over its links, and all traffic on shortest paths spread over all links. */
static uint64_t load_bound(const struct route_graph *graph)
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
        at_a_switch = CS_MAX(at_a_switch, load_per_link(leaving, route_degree(graph, at)));
    }
    free(queue);
    free(distances);
    return CS_MAX(at_a_switch, load_per_link(crossings, graph->link_count));
}

enum {
    SAMPLES = 100
};

/* The first LID of each host on a switch. */
static struct fabric_lids *list_lids(const struct fabric *fabric, fabric_lid *top)
{
    struct fabric_lids *lids = cs_alloc(fabric->port_count, sizeof(*lids));

    *top = 0;
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_node(fabric, id)->lft)
            *top = CS_MAX(*top, fabric_node(fabric, id)->lft->top);
    }
    FABRIC_EACH_PORT(port, fabric) {
        fabric_lid lid = fabric_lid_of(fabric, port);

        if (!fabric_on_switch(fabric, port) && lid && lid <= *top)
            lids[port] = (struct fabric_lids){lid, 1};
    }
    return lids;
}

static void sum_up(const struct fabric *fabric, const struct route_graph *graph,
                   const struct route_usage *usage, struct route_quality *quality)
{
    uint64_t hosts = 0, reachable = usage->pairs;

    ROUTE_EACH_SWITCH(at, graph) {
        const struct route_switch *from = &graph->switches[at];

        hosts += from->hosts;
        reachable += (uint64_t)from->hosts * from->hosts - from->hosts;
        ROUTE_EACH_LINK_OF(link, graph, at) {
            uint64_t load = (uint64_t)usage->loads[link] / ROUTE_FIRST_LID_WEIGHT;

            if (load > quality->max_link_load) {
                quality->max_link_load = load;
                quality->busiest_link = fabric_port_at(fabric, from->node, graph->links[link].port);
            }
        }
    }
    quality->pairs = hosts * hosts - hosts;
    quality->unreachable_pairs = quality->pairs - reachable;
    if (reachable) {
        quality->mean_hops = 1 + (double)usage->links_crossed / (double)reachable;
        quality->most_hops = 1 + usage->most_links;
    }
}

struct route_quality route_measure(const struct fabric *fabric, struct route_hints hints,
                                   bool can_wait)
{
    struct route_job job = {.fabric = fabric, .hints = hints, .can_wait = can_wait};
    struct fabric_lids *lids = list_lids(fabric, &job.top);

    job.lids = lids;

    struct route_graph graph = route_graph_build(fabric, 1);
    struct route_dests dests = route_dests_list(&job, &graph);
    struct route_lfts lfts = route_lfts_present(&graph, fabric, job.top);
    struct route_usage usage = route_loads_of(&job, &graph, &dests, &lfts);
    struct route_quality quality = {
        .busiest_link = FABRIC_NONE,
        .load_bound = load_bound(&graph),
        .shift_bandwidth = route_bandwidth(&job, &graph, &dests, &lfts, ROUTE_SHIFTS, SAMPLES),
        .random_bandwidth =
            route_bandwidth(&job, &graph, &dests, &lfts, ROUTE_PERMUTATIONS, SAMPLES),
    };

    sum_up(fabric, &graph, &usage, &quality);
    route_usage_free(&usage);
    route_lfts_free(&lfts);
    route_dests_free(&dests);
    route_graph_free(&graph);
    free(lids);
    return quality;
}
