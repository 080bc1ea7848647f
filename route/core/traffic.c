#include "route/core/load.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>

/* ---- Effective bandwidth ---- */

struct experiment {
    const struct route_graph *graph;
    const struct route_dests *dests;
    const struct route_lfts *lfts;
    enum route_pattern pattern;
    unsigned samples;
    double *results; /* for each sample */
};

struct flow {
    uint32_t sender;
    uint32_t at;
    uint32_t egress;
    fabric_lid lid;
    uint8_t exit;
};

struct crossing {
    uint32_t sender;
    uint32_t link;
};

struct trial {
    struct flow *under_way;
    uint32_t flow_count;
    struct crossing *crossings;
    size_t crossing_count, crossing_room;
    uint32_t *congestion; /* for each sender: the flows on its busiest link; 0 until it arrives */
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
        receivers[i] = (uint32_t)((i + shift) % count);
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
    trial->flow_count = 0;
    for (struct flow *flow = trial->under_way; flow < end; flow++) {
        uint32_t link = route_link_at(experiment->graph, flow->at, flow->exit);

        if (flow->at == flow->egress) {
            trial->congestion[flow->sender] = 1;
        } else if (link != ROUTE_NONE) {
            trial->crossings[trial->crossing_count++] = (struct crossing){flow->sender, link};
            flow->at = experiment->graph->links[link].to;
            trial->under_way[trial->flow_count++] = *flow;
        }
    }
}

/* A flow gets an equal share of its busiest link. */
static double mean_share(const struct experiment *experiment, struct trial *trial)
{
    const struct crossing *end = trial->crossings + trial->crossing_count;
    uint32_t *flows = cs_alloc(experiment->graph->link_count, sizeof(*flows));
    uint32_t count = experiment->dests->computer_count;
    double shares = 0;

    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++)
        flows[crossing->link]++;
    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++) {
        uint32_t *congestion = &trial->congestion[crossing->sender];

        *congestion = *congestion ? CS_MAX(*congestion, flows[crossing->link]) : 0;
    }
    for (uint32_t i = 0; i < count; i++)
        shares += trial->congestion[i] ? 1 / (double)trial->congestion[i] : 0;
    free(flows);
    return shares / count;
}

static void run_sample(void *context, unsigned worker, uint32_t sample)
{
    const struct experiment *experiment = context;
    const struct route_dest *computers = experiment->dests->all;
    uint32_t count = experiment->dests->computer_count;
    uint32_t *receivers = choose_receivers(experiment, sample);
    struct trial trial = {
        .under_way = cs_alloc(count, sizeof(struct flow)),
        .flow_count = count,
        .congestion = cs_alloc(count, sizeof(uint32_t)),
    };

    (void)worker;
    for (uint32_t i = 0; i < count; i++) {
        const struct route_dest *to = &computers[receivers[i]];

        trial.under_way[i] = (struct flow){i, computers[i].egress, to->egress, .lid = to->lid};
    }
    for (uint32_t hops = 0; trial.flow_count && hops < experiment->graph->switch_count; hops++)
        advance(experiment, &trial);
    experiment->results[sample] = mean_share(experiment, &trial);
    free(trial.under_way);
    free(trial.crossings);
    free(trial.congestion);
    free(receivers);
}

double route_bandwidth(const struct route_job *job, const struct route_graph *graph,
                       const struct route_dests *dests, const struct route_lfts *lfts,
                       enum route_pattern pattern, unsigned samples)
{
    if (dests->computer_count < 2)
        return 0;

    struct experiment experiment = {graph,   dests,   lfts,
                                    pattern, samples, cs_alloc(samples, sizeof(double))};
    double sum = 0;

    cs_parallel(route_workers(job, (uint64_t)samples * dests->computer_count), samples, run_sample,
                &experiment);
    for (unsigned sample = 0; sample < samples; sample++)
        sum += experiment.results[sample];
    free(experiment.results);
    return sum / samples;
}

/* ---- Flow counts for all shifts ---- */

enum {
    MOST_COUNTS = 16 << 20
};

static void list_ranks(struct route_shifts *shifts, const struct route_graph *graph,
                       const struct route_dests *dests)
{
    for (uint32_t rank = 0; rank < dests->computer_count; rank++)
        shifts->first_ranks[dests->all[rank].egress]++;
    ROUTE_EACH_SWITCH(at, graph)
        shifts->first_ranks[at + 1] += shifts->first_ranks[at];
    for (uint32_t rank = dests->computer_count; rank-- > 0;)
        shifts->ranks[--shifts->first_ranks[dests->all[rank].egress]] = rank;
}

struct route_shifts route_shifts_create(const struct route_graph *graph,
                                        const struct route_dests *dests,
                                        const struct route_lfts *lfts)
{
    uint32_t count = dests->computer_count;

    if ((uint64_t)count * graph->link_count > MOST_COUNTS)
        return (struct route_shifts){0};

    struct route_shifts shifts = {
        .flows = cs_alloc((size_t)count * graph->link_count, sizeof(uint16_t)),
        .computer_count = count,
        .ranks = cs_alloc(count, sizeof(uint32_t)),
        .first_ranks = cs_alloc(graph->switch_count + 1, sizeof(uint32_t)),
    };
    struct route_sink_tree tree = route_sink_create(graph);

    list_ranks(&shifts, graph, dests);
    for (uint32_t rank = 0; rank < count; rank++) {
        route_sink_read(&tree, lfts, &dests->all[rank]);
        route_shifts_count(&shifts, &tree, 1);
    }
    route_sink_free(&tree);
    return shifts;
}

void route_shifts_free(struct route_shifts *shifts)
{
    free(shifts->flows);
    free(shifts->ranks);
    free(shifts->first_ranks);
    *shifts = (struct route_shifts){0};
}

static uint16_t *flows_of(const struct route_shifts *shifts, uint32_t link, uint32_t from,
                          uint32_t to)
{
    uint32_t shift = to >= from ? to - from : to + shifts->computer_count - from;

    return &shifts->flows[(size_t)link * shifts->computer_count + shift];
}

void route_shifts_count(struct route_shifts *shifts, const struct route_sink_tree *tree, int sign)
{
    if (!route_shifts_cover(shifts, tree->dest))
        return;
    ROUTE_EACH_ROUTED(at, tree) {
        for (uint32_t i = shifts->first_ranks[*at]; i < shifts->first_ranks[*at + 1]; i++) {
            for (uint32_t on = *at; tree->links[on] != ROUTE_NONE; on = route_sink_next(tree, on))
                *flows_of(shifts, tree->links[on], shifts->ranks[i], tree->dest->rank) += sign;
        }
    }
}

float route_shifts_loss(const struct route_shifts *shifts, const struct route_sink_tree *tree,
                        uint32_t at, uint32_t link)
{
    uint32_t first = shifts->first_ranks[at];
    uint32_t end = shifts->first_ranks[at + 1];
    float loss = 0;

    for (uint32_t i = first; i < end; i++) {
        float congestion = 1;

        for (uint32_t on = link; on != ROUTE_NONE; on = tree->links[tree->graph->links[on].to])
            congestion =
                CS_MAX(congestion,
                       tree->graph->links[on].slowness *
                           (float)(*flows_of(shifts, on, shifts->ranks[i], tree->dest->rank) + 1));
        loss += (congestion - 1) / congestion;
    }
    return end > first ? loss / (float)(end - first) : 0;
}

double route_shifts_collisions(const struct route_shifts *shifts,
                               const struct route_sink_tree *tree)
{
    double collisions = 0;

    ROUTE_EACH_ROUTED(at, tree) {
        for (uint32_t i = shifts->first_ranks[*at]; i < shifts->first_ranks[*at + 1]; i++) {
            for (uint32_t on = *at; tree->links[on] != ROUTE_NONE; on = route_sink_next(tree, on))
                collisions +=
                    (double)tree->graph->links[tree->links[on]].slowness *
                    *flows_of(shifts, tree->links[on], shifts->ranks[i], tree->dest->rank);
        }
    }
    return collisions;
}
