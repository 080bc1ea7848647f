#include "route/unicast.h"

#include "cs/alloc.h"
#include "route/core/load.h"

#include <math.h>
#include <stdlib.h>

/* What the pairs of computers ask for, added up, in Mb/s. */
struct demand {
    uint64_t *on_link;
    uint64_t *leaving;  /* each switch, from its own computers */
    uint64_t crossings; /* of all links, if every path were a shortest one */
};

static uint64_t rate_of(const struct route_graph *graph, uint32_t link)
{
    return (uint64_t)llround(CS_MAX(graph->fastest, 1) / (double)graph->links[link].slowness);
}

static uint64_t load_of(uint64_t demand, uint64_t rate)
{
    return rate ? (demand + rate - 1) / rate : 0;
}

/* Adds 'rate' for each pair of the graph's hosts. */
static void add_demand(struct demand *demand, const struct route_graph *graph,
                       const struct route_usage *usage, uint64_t rate)
{
    uint32_t *distances = cs_alloc(graph->switch_count, sizeof(*distances));
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));

    for (uint32_t link = 0; link < graph->link_count; link++)
        demand->on_link[link] += rate * ((uint64_t)usage->loads[link] / ROUTE_FIRST_LID_WEIGHT);
    ROUTE_EACH_SWITCH(at, graph) {
        uint64_t sent = rate * graph->switches[at].hosts;

        if (!sent)
            continue;
        queue[0] = at;

        uint32_t reached = route_graph_distances(graph, queue, 1, distances);
        for (uint32_t i = 1; i < reached; i++) {
            uint64_t to_there = sent * graph->switches[queue[i]].hosts;

            demand->leaving[at] += to_there;
            demand->crossings += to_there * distances[queue[i]];
        }
    }
    free(queue);
    free(distances);
}

/* Takes the computers of at most that rate out of the traffic. Returns the least rate of the
 * others, or 0 if there are none. */
static uint32_t leave_out_up_to(uint32_t rate, const struct fabric *fabric,
                                struct route_graph *graph, struct route_dests *dests)
{
    uint32_t next = 0;

    for (struct route_dest *dest = dests->all; dest < dests->all + dests->computer_count; dest++) {
        uint32_t own = route_host_rate(fabric, graph, dest);

        if (own > rate) {
            next = next ? CS_MIN(next, own) : own;
        } else if (dest->weight) {
            dest->weight = 0;
            graph->switches[dest->egress].hosts--;
        }
    }
    return next;
}

/* The bound is the larger of a switch's own traffic spread over its links, and all traffic on
 * shortest paths spread over all links. */
static void find_busiest(const struct fabric *fabric, const struct route_graph *graph,
                         const struct demand *demand, struct route_quality *quality)
{
    uint64_t all_rates = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        uint64_t own_rates = 0;

        ROUTE_EACH_LINK_OF(link, graph, at) {
            uint64_t load = load_of(demand->on_link[link], rate_of(graph, link));

            own_rates += rate_of(graph, link);
            if (load > quality->max_link_load) {
                quality->max_link_load = load;
                quality->busiest_link =
                    fabric_port_at(fabric, graph->switches[at].node, graph->links[link].port);
            }
        }
        quality->load_bound = CS_MAX(quality->load_bound, load_of(demand->leaving[at], own_rates));
        all_rates += own_rates;
    }
    quality->load_bound = CS_MAX(quality->load_bound, load_of(demand->crossings, all_rates));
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

static void count_pairs(const struct route_graph *graph, const struct route_usage *usage,
                        struct route_quality *quality)
{
    uint64_t hosts = 0, reachable = usage->pairs;

    ROUTE_EACH_SWITCH(at, graph) {
        const struct route_switch *from = &graph->switches[at];

        hosts += from->hosts;
        reachable += (uint64_t)from->hosts * from->hosts - from->hosts;
    }
    quality->pairs = hosts * hosts - hosts;
    quality->unreachable_pairs = quality->pairs - reachable;
    if (reachable) {
        quality->mean_hops = 1 + (double)usage->links_crossed / (double)reachable;
        quality->most_hops = 1 + usage->most_links;
    }
}

/* All pairs ask for the slowest computers' rate, the pairs of the others for the step to the next
 * rate as well, and so on. So it takes one pass for each speed, and leaves the graph no hosts. */
static void measure_loads(const struct route_job *job, struct route_graph *graph,
                          struct route_dests *dests, const struct route_lfts *lfts,
                          struct route_quality *quality)
{
    struct demand demand = {.on_link = cs_alloc(graph->link_count, sizeof(uint64_t)),
                            .leaving = cs_alloc(graph->switch_count, sizeof(uint64_t))};
    uint32_t counted = 0;

    do {
        uint32_t rate = leave_out_up_to(counted, job->fabric, graph, dests);

        if (counted && !rate)
            break;

        struct route_usage usage = route_loads_of(job, graph, dests, lfts);
        if (!counted)
            count_pairs(graph, &usage, quality);
        add_demand(&demand, graph, &usage, rate - counted);
        route_usage_free(&usage);
        counted = rate;
    } while (counted);
    find_busiest(job->fabric, graph, &demand, quality);
    free(demand.on_link);
    free(demand.leaving);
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
    struct route_shares shifts =
        route_bandwidth(&job, &graph, &dests, &lfts, ROUTE_SHIFTS, SAMPLES);
    struct route_shares random =
        route_bandwidth(&job, &graph, &dests, &lfts, ROUTE_PERMUTATIONS, SAMPLES);
    struct route_quality quality = {
        .busiest_link = FABRIC_NONE,
        .shift_bandwidth = shifts.mean,
        .random_bandwidth = random.mean,
        .slowest_in_shifts = shifts.slowest,
        .slowest_at_random = random.slowest,
    };

    measure_loads(&job, &graph, &dests, &lfts, &quality);
    route_lfts_free(&lfts);
    route_dests_free(&dests);
    route_graph_free(&graph);
    free(lids);
    return quality;
}
