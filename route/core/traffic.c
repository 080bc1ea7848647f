#include "route/core/router.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

/* ---- Effective bandwidth ---- */

/* Each switch and computer has a LID, so there are fewer. */
#define NO_SWITCH UINT16_MAX

struct experiment {
    const struct route_job *job;
    const struct route_graph *graph;
    const struct route_dests *dests;
    const struct route_lfts *lfts;
    enum route_pattern pattern;
    unsigned samples;
    struct route_shares *results; /* for each sample */
    float *rates;    /* for each computer, over that of the fastest link between switches */
    float *slowness; /* for each port */
    uint16_t
        *beyond; /* for each port, the switch there. It is small enough to stay in the cache. */
};

struct flow {
    uint16_t sender;
    uint16_t at;
    uint16_t egress;
    uint16_t lid;
    uint8_t exit;
};

struct crossing {
    uint32_t sender;
    uint32_t port; /* as in the graph's 'link_at_port' */
};

struct trial {
    struct flow *under_way;
    uint32_t flow_count;
    struct crossing *crossings;
    size_t crossing_count, crossing_room;
    /* For each sender: */
    float *demand;
    float *congestion; /* what its busiest link is asked for, over its rate; 0 until it arrives */
};

/* Shifts are drawn from equal parts of the range, since near ones fare better than far ones. */
static uint32_t *choose_receivers(const struct experiment *experiment, uint32_t sample)
{
    uint32_t count = experiment->dests->computer_count;
    uint32_t *receivers = cs_alloc(count, sizeof(*receivers));
    struct cs_random random = {sample};
    uint64_t span = count - 1;
    uint64_t shift = 1 + (sample * span + cs_random_below(&random, span)) / experiment->samples;

    for (uint32_t i = 0; i < count; i++)
        receivers[i] = (uint32_t)(i + shift - (i + shift < count ? 0 : count));
    for (uint32_t i = count - 1; experiment->pattern == ROUTE_PERMUTATIONS && i > 0; i--) {
        uint64_t other = cs_random_below(&random, i + 1);
        uint32_t kept = receivers[i];

        receivers[i] = receivers[other];
        receivers[other] = kept;
    }
    return receivers;
}

/* All flows take one hop. The tables are read in a loop of their own, so that the processor can
 * wait for many of those cache misses at once. */
static void advance(const struct experiment *experiment, struct trial *trial)
{
    struct flow *end = trial->under_way + trial->flow_count;

    trial->crossings = cs_grow(trial->crossings, &trial->crossing_room,
                               trial->crossing_count + trial->flow_count, sizeof(struct crossing));
    for (struct flow *flow = trial->under_way; flow < end; flow++)
        flow->exit = experiment->lfts->exits[flow->at][flow->lid];

    const struct route_graph graph = *experiment->graph;
    struct crossing *crossing = trial->crossings + trial->crossing_count;
    struct flow *kept = trial->under_way;

    for (const struct flow *next = trial->under_way; next < end; next++) {
        struct flow flow = *next;
        const struct route_switch *from = &graph.switches[flow.at];
        uint32_t port = from->first_port + (flow.exit <= from->port_count ? flow.exit : 0);

        if (flow.at != flow.egress && experiment->beyond[port] != NO_SWITCH) {
            *crossing++ = (struct crossing){flow.sender, port};
            flow.at = experiment->beyond[port];
            *kept = flow;
            kept += flow.at != flow.egress;
        }
        trial->congestion[flow.sender] = flow.at == flow.egress ? 1.0F : 0.0F;
    }
    trial->crossing_count = (size_t)(crossing - trial->crossings);
    trial->flow_count = (uint32_t)(kept - trial->under_way);
}

static struct route_shares shares_in(const struct experiment *experiment, struct trial *trial)
{
    const struct crossing *end = trial->crossings + trial->crossing_count;
    float *asked = cs_alloc(experiment->graph->port_count, sizeof(*asked));
    uint32_t count = experiment->dests->computer_count;
    struct route_shares shares = {.slowest = 1};

    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++)
        asked[crossing->port] += trial->demand[crossing->sender];
    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++) {
        float *congestion = &trial->congestion[crossing->sender];
        float here = asked[crossing->port] * experiment->slowness[crossing->port];

        *congestion = *congestion > 0 ? CS_MAX(*congestion, here) : 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        double share = trial->congestion[i] > 0 ? 1 / (double)trial->congestion[i] : 0;

        shares.mean += share;
        shares.slowest = CS_MIN(shares.slowest, share);
    }
    free(asked);
    shares.mean /= count;
    return shares;
}

static void run_sample(void *context, unsigned worker, uint32_t sample)
{
    const struct experiment *experiment = context;

    if (route_is_cancelled(experiment->job))
        return;

    const struct route_dest *computers = experiment->dests->all;
    uint32_t count = experiment->dests->computer_count;
    uint32_t *receivers = choose_receivers(experiment, sample);
    struct trial trial = {
        .under_way = cs_alloc(count, sizeof(struct flow)),
        .flow_count = count,
        .demand = cs_alloc(count, sizeof(float)),
        .congestion = cs_alloc(count, sizeof(float)),
    };

    (void)worker;
    /* In the order of the receivers, the flows keep to one page of each table at a time. */
    for (uint32_t i = 0; i < count; i++) {
        const struct route_dest *to = &computers[receivers[i]];

        trial.under_way[receivers[i]] =
            (struct flow){(uint16_t)i, (uint16_t)computers[i].egress, (uint16_t)to->egress,
                          .lid = (uint16_t)to->lid};
        trial.demand[i] = CS_MIN(experiment->rates[i], experiment->rates[receivers[i]]);
    }
    for (uint32_t hops = 0; trial.flow_count && hops < experiment->graph->switch_count; hops++)
        advance(experiment, &trial);
    experiment->results[sample] = shares_in(experiment, &trial);
    free(trial.under_way);
    free(trial.crossings);
    free(trial.demand);
    free(trial.congestion);
    free(receivers);
}

uint32_t route_host_rate(const struct fabric *fabric, const struct route_graph *graph,
                         const struct route_dest *dest)
{
    fabric_node_id node = graph->switches[dest->egress].node;
    fabric_port_id port = node == FABRIC_NONE ? node : fabric_port_at(fabric, node, dest->exit);
    uint32_t rate = 0;

    if (graph->fastest && port != FABRIC_NONE && fabric_peer(fabric, port) != FABRIC_NONE)
        rate = fabric_link_rate(&fabric_port(fabric, port)->info);
    return rate ? rate : CS_MAX(graph->fastest, 1);
}

static void list_links_and_rates(struct experiment *experiment)
{
    const struct route_graph *graph = experiment->graph;
    const struct route_dests *dests = experiment->dests;

    experiment->beyond = cs_alloc(graph->port_count, sizeof(uint16_t));
    experiment->slowness = cs_alloc(graph->port_count, sizeof(float));
    experiment->rates = cs_alloc(dests->computer_count, sizeof(float));
    for (uint32_t port = 0; port < graph->port_count; port++) {
        uint32_t link = graph->link_at_port[port];

        experiment->beyond[port] = link == ROUTE_NONE ? NO_SWITCH : (uint16_t)graph->links[link].to;
        experiment->slowness[port] = link == ROUTE_NONE ? 1 : graph->links[link].slowness;
    }
    for (uint32_t i = 0; i < dests->computer_count; i++)
        experiment->rates[i] =
            (float)route_host_rate(experiment->job->fabric, graph, &dests->all[i]) /
            (float)CS_MAX(graph->fastest, 1);
}

struct route_shares route_bandwidth(const struct route_job *job, const struct route_graph *graph,
                                    const struct route_dests *dests, const struct route_lfts *lfts,
                                    enum route_pattern pattern, unsigned samples)
{
    struct route_shares sum = {0};

    if (dests->computer_count < 2)
        return sum;

    struct experiment experiment = {
        job, graph, dests, lfts, pattern, samples, .results = cs_alloc(samples, sizeof(sum))};

    list_links_and_rates(&experiment);
    cs_parallel(route_workers(job, (uint64_t)samples * dests->computer_count), samples, run_sample,
                &experiment);
    for (unsigned sample = 0; sample < samples; sample++) {
        sum.mean += experiment.results[sample].mean;
        sum.slowest += experiment.results[sample].slowest;
    }
    free(experiment.results);
    free(experiment.rates);
    free(experiment.slowness);
    free(experiment.beyond);
    return (struct route_shares){sum.mean / samples, sum.slowest / samples};
}

/* ---- Flow counts for all shifts ---- */

enum {
    MOST_COUNTS = 16 << 20,
    HUGE_PAGE = 2 << 20,
    RUN = 8, /* counts that fit a vector register */
};

/* Computers on one switch with consecutive ranks. Their flows to one destination take the same
 * path, and their counts lie side by side, so they are handled at once. */
struct route_rank_run {
    uint32_t first;
    uint32_t length;
};

static bool continues_run(const struct route_dests *dests, uint32_t rank, uint32_t first)
{
    return rank < dests->computer_count && rank < first + RUN &&
           dests->all[rank].egress == dests->all[first].egress;
}

static void list_runs(struct route_shifts *shifts, const struct route_graph *graph,
                      const struct route_dests *dests)
{
    struct route_rank_run *by_rank = cs_alloc(dests->computer_count, sizeof(*by_rank));
    uint32_t count = 0;

    for (uint32_t rank = 0; rank < dests->computer_count; count++) {
        uint32_t first = rank;

        while (continues_run(dests, rank, first))
            rank++;
        by_rank[count] = (struct route_rank_run){first, rank - first};
        shifts->first_runs[dests->all[first].egress]++;
    }
    ROUTE_EACH_SWITCH(at, graph)
        shifts->first_runs[at + 1] += shifts->first_runs[at];
    while (count--)
        shifts->runs[--shifts->first_runs[dests->all[by_rank[count].first].egress]] =
            by_rank[count];
    free(by_rank);
}

bool route_shifts_fit(const struct route_router *router)
{
    return !router->job->saves_memory &&
           (uint64_t)router->dests.computer_count * router->graph.link_count <= MOST_COUNTS;
}

/* They are read at random, so large pages save many misses of the TLB. */
static uint16_t *create_counts(size_t count)
{
    uint8_t *room = cs_alloc(count, sizeof(uint16_t));
    size_t skipped = -(uintptr_t)room % HUGE_PAGE;

    if (count * sizeof(uint16_t) > skipped + HUGE_PAGE)
        madvise(room + skipped, (count * sizeof(uint16_t) - skipped) / HUGE_PAGE * HUGE_PAGE,
                MADV_HUGEPAGE);
    return (uint16_t *)room;
}

struct route_shifts route_shifts_create(const struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    uint32_t count = router->dests.computer_count;

    if (!route_shifts_fit(router))
        return (struct route_shifts){0};

    struct route_shifts shifts = {
        .flows = create_counts((size_t)count * graph->link_count + RUN),
        .computer_count = count,
        .runs = cs_alloc(count, sizeof(struct route_rank_run)),
        .first_runs = cs_alloc(graph->switch_count + 1, sizeof(uint32_t)),
    };
    struct route_sink_tree tree = route_sink_create(graph);

    list_runs(&shifts, graph, &router->dests);
    for (uint32_t rank = 0; rank < count && !route_is_cancelled(router->job); rank++) {
        route_sink_read(&tree, &router->lfts, &router->dests.all[rank]);
        route_shifts_count(&shifts, &tree, 1);
    }
    route_sink_free(&tree);
    return shifts;
}

void route_shifts_free(struct route_shifts *shifts)
{
    free(shifts->flows);
    free(shifts->runs);
    free(shifts->first_runs);
    *shifts = (struct route_shifts){0};
}

#define EACH_RUN_OF(run, shifts, at)                                                     \
    for (const struct route_rank_run *(run) = (shifts)->runs + (shifts)->first_runs[at]; \
         (run) < (shifts)->runs + (shifts)->first_runs[(at) + 1]; (run)++)

/* The counts of link 0 for the run's flows. They never wrap around, since the destination is on
 * another switch. */
static uint16_t *counts_of(const struct route_shifts *shifts, const struct route_rank_run *run,
                           const struct route_sink_tree *tree)
{
    uint32_t to = tree->dest->rank;

    return shifts->flows + run->first - to + (run->first < to ? shifts->computer_count : 0);
}

/* 1 for each computer of the run, and then 0. */
static const uint16_t *members_of(const struct route_rank_run *run)
{
    static const uint16_t ones[2 * RUN] = {1, 1, 1, 1, 1, 1, 1, 1};

    return ones + RUN - run->length;
}

void route_shifts_count(struct route_shifts *shifts, const struct route_sink_tree *tree, int sign)
{
    const struct route_link *links = tree->graph->links;
    size_t row = shifts->computer_count;

    if (!route_shifts_cover(shifts, tree->dest))
        return;
    ROUTE_EACH_ROUTED(at, tree) {
        EACH_RUN_OF(run, shifts, *at)
        {
            uint16_t *counts = counts_of(shifts, run, tree);
            uint16_t change[RUN];

            for (size_t i = 0; i < RUN; i++)
                change[i] = (uint16_t)(sign * members_of(run)[i]);
            for (uint32_t on = tree->links[*at]; on != ROUTE_NONE; on = tree->links[links[on].to]) {
                for (size_t i = 0; i < RUN; i++)
                    counts[on * row + i] += change[i];
            }
        }
    }
}

/* Raises each flow's congestion to what it meets on one link. */
static inline void meet(float congestion[RUN], const uint16_t *counts, float slowness)
{
    for (size_t i = 0; i < RUN; i++) {
        float here = slowness * (float)(counts[i] + 1);

        congestion[i] = here > congestion[i] ? here : congestion[i];
    }
}

/* The shares of a link that the run's flows get, added up. */
static inline float shares_of(const struct route_rank_run *run, const float congestion[RUN])
{
    float shares[RUN];

    for (size_t i = 0; i < RUN; i++)
        shares[i] = (float)members_of(run)[i] / congestion[i];
    for (size_t i = 0; i < RUN / 2; i++)
        shares[i] += shares[i + RUN / 2];
    return (shares[0] + shares[2]) + (shares[1] + shares[3]);
}

/* Where ranks go round the switches, as on rails, each run is one computer. */
static float share_of_one(const struct route_sink_tree *tree, const uint16_t *counts, size_t row,
                          uint32_t link)
{
    const struct route_link *links = tree->graph->links;
    float congestion = 1;

    for (uint32_t on = link; on != ROUTE_NONE; on = tree->links[links[on].to])
        congestion = CS_MAX(congestion, links[on].slowness * (float)(counts[on * row] + 1));
    return 1 / congestion;
}

float route_shifts_loss(const struct route_shifts *shifts, const struct route_sink_tree *tree,
                        uint32_t at, uint32_t link, float limit)
{
    const struct route_link *links = tree->graph->links;
    float senders = tree->graph->switches[at].computers;
    size_t row = shifts->computer_count;
    float lost = 0;

    EACH_RUN_OF(run, shifts, at)
    {
        const uint16_t *counts = counts_of(shifts, run, tree);
        float congestion[RUN] = {0};

        lost += (float)run->length;
        if (run->length == 1) {
            lost -= share_of_one(tree, counts, row, link);
            if (lost >= limit * senders)
                return INFINITY;
            continue;
        }
        meet(congestion, counts + link * row, links[link].slowness);
        if (limit < 1 && lost - shares_of(run, congestion) >= limit * senders)
            return INFINITY;
        for (uint32_t on = link; (on = tree->links[links[on].to]) != ROUTE_NONE;)
            meet(congestion, counts + on * row, links[on].slowness);
        lost -= shares_of(run, congestion);
    }
    return senders > 0 ? lost / senders : 0;
}

double route_shifts_collisions(const struct route_shifts *shifts,
                               const struct route_sink_tree *tree)
{
    const struct route_link *links = tree->graph->links;
    size_t row = shifts->computer_count;
    double collisions = 0;

    ROUTE_EACH_ROUTED(at, tree) {
        EACH_RUN_OF(run, shifts, *at)
        {
            const uint16_t *counts = counts_of(shifts, run, tree);

            for (uint32_t on = tree->links[*at]; on != ROUTE_NONE; on = tree->links[links[on].to]) {
                unsigned others = 0;

                for (size_t i = 0; i < run->length; i++)
                    others += counts[on * row + i];
                collisions += (double)links[on].slowness * others;
            }
        }
    }
    return collisions;
}
