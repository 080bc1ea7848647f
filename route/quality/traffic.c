#include "route/quality/traffic.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>

struct experiment {
    const struct route_graph *graph;
    const struct route_targets *targets;
    const struct route_rows *rows;
    enum route_pattern pattern;
    unsigned samples;
    double *results; /* for each sample */
};

struct flow {
    uint32_t sender;
    uint32_t at;
    uint32_t home;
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
    uint32_t *crowds; /* for each sender: the flows on its most crowded link; 0 until it arrives */
};

/* Shifts are drawn from equal parts of the range, since near ones fare better than far ones. */
static uint32_t *choose_receivers(const struct experiment *experiment, uint32_t sample)
{
    uint32_t count = experiment->targets->computer_count;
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
        flow->exit = experiment->rows->exits[flow->at][flow->lid];
    trial->flow_count = 0;
    for (struct flow *flow = trial->under_way; flow < end; flow++) {
        uint32_t link = route_link_at(experiment->graph, flow->at, flow->exit);

        if (flow->at == flow->home) {
            trial->crowds[flow->sender] = 1;
        } else if (link != ROUTE_NONE) {
            trial->crossings[trial->crossing_count++] = (struct crossing){flow->sender, link};
            flow->at = experiment->graph->links[link].to;
            trial->under_way[trial->flow_count++] = *flow;
        }
    }
}

/* A flow gets its share of its most crowded link. */
static double mean_share(const struct experiment *experiment, struct trial *trial)
{
    const struct crossing *end = trial->crossings + trial->crossing_count;
    uint32_t *flows = cs_alloc(experiment->graph->link_count, sizeof(*flows));
    uint32_t count = experiment->targets->computer_count;
    double shares = 0;

    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++)
        flows[crossing->link]++;
    for (const struct crossing *crossing = trial->crossings; crossing < end; crossing++) {
        uint32_t *crowd = &trial->crowds[crossing->sender];

        *crowd = *crowd ? CS_MAX(*crowd, flows[crossing->link]) : 0;
    }
    for (uint32_t i = 0; i < count; i++)
        shares += trial->crowds[i] ? 1 / (double)trial->crowds[i] : 0;
    free(flows);
    return shares / count;
}

static void run_sample(void *context, unsigned worker, uint32_t sample)
{
    const struct experiment *experiment = context;
    const struct route_target *computers = experiment->targets->all;
    uint32_t count = experiment->targets->computer_count;
    uint32_t *receivers = choose_receivers(experiment, sample);
    struct trial trial = {
        .under_way = cs_alloc(count, sizeof(struct flow)),
        .flow_count = count,
        .crowds = cs_alloc(count, sizeof(uint32_t)),
    };

    (void)worker;
    for (uint32_t i = 0; i < count; i++) {
        const struct route_target *to = &computers[receivers[i]];

        trial.under_way[i] = (struct flow){i, computers[i].home, to->home, .lid = to->lid};
    }
    for (uint32_t hops = 0; trial.flow_count && hops < experiment->graph->switch_count; hops++)
        advance(experiment, &trial);
    experiment->results[sample] = mean_share(experiment, &trial);
    free(trial.under_way);
    free(trial.crossings);
    free(trial.crowds);
    free(receivers);
}

double route_bandwidth(const struct route_graph *graph, const struct route_targets *targets,
                       const struct route_rows *rows, enum route_pattern pattern, unsigned samples)
{
    if (targets->computer_count < 2)
        return 0;

    struct experiment experiment = {graph,   targets, rows,
                                    pattern, samples, cs_alloc(samples, sizeof(double))};
    double sum = 0;

    cs_parallel(cs_workers_for((uint64_t)samples * targets->computer_count), samples, run_sample,
                &experiment);
    for (unsigned sample = 0; sample < samples; sample++)
        sum += experiment.results[sample];
    free(experiment.results);
    return sum / samples;
}
