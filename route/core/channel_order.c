#include "route/core/cost.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>

#define IDLE_WEIGHT 1e-3F

static size_t weight_count(const struct route_graph *graph)
{
    return (size_t)graph->link_count * graph->lanes * graph->most_links;
}

static float *weight_of(const struct route_dep_weights *weights, struct route_dep dep)
{
    const struct route_graph *graph = weights->graph;
    size_t first = (size_t)route_dep_from(graph, dep) * graph->most_links;

    return &weights->of_dep[first + graph->links[dep.out].slot];
}

struct route_dep_weights route_weights_create(const struct route_graph *graph)
{
    return (struct route_dep_weights){graph, cs_alloc(weight_count(graph), sizeof(float)),
                                      route_dep_set_create(graph)};
}

void route_weights_free(struct route_dep_weights *weights)
{
    free(weights->of_dep);
    route_dep_set_free(&weights->busy);
}

void route_weights_add(struct route_dep_weights *weights, const struct route_sink_tree *tree)
{
    const struct route_graph *graph = weights->graph;
    float weight = tree->dest->weight;

    for (uint32_t i = 1; i < tree->routed; i++) {
        uint32_t at = tree->order[i];
        struct route_dep after[2];
        unsigned count = route_deps_after(graph, tree->links, tree->links[at], 0, after);
        /* With several lanes, traffic in transit is counted at the switch that it comes from. */
        uint32_t senders[2] = {graph->lanes > 1 ? graph->switches[at].hosts : tree->flows[at],
                               tree->flows[at]};

        for (unsigned hop = 0; hop < count; hop++) {
            *weight_of(weights, after[hop]) += IDLE_WEIGHT + weight * (float)senders[hop];
            if (tree->dest->weight && senders[hop])
                route_dep_set_add(&weights->busy, after[hop]);
        }
    }
}

void route_weights_decay(struct route_dep_weights *weights, float factor)
{
    size_t count = weight_count(weights->graph);

    for (size_t i = 0; i < count; i++)
        weights->of_dep[i] *= factor;
}

/* A neighbour in the CDG, which should come earlier (a positive weight) or later. */
struct pull {
    double key;
    float weight;
};

struct orderer {
    struct route_cdg *cdg;
    const struct route_dep_weights *weights;
    double *keys; /* for each channel: its position, as a real number */
    struct cs_random random;

    /* Of the channel that is being placed. */
    struct pull *pulls;
    size_t pull_count;
    double earliest, latest;
};

static void add_pull(struct orderer *orderer, struct route_dep dep, bool leads_here)
{
    const struct route_graph *graph = orderer->weights->graph;
    double key = orderer->keys[leads_here ? route_dep_from(graph, dep) : route_dep_to(graph, dep)];
    float weight = *weight_of(orderer->weights, dep);

    if (!route_dep_set_has(&orderer->cdg->admitted, dep)) {
        if (weight > 0)
            orderer->pulls[orderer->pull_count++] =
                (struct pull){key, leads_here ? weight : -weight};
    } else if (leads_here) {
        orderer->earliest = CS_MAX(orderer->earliest, key);
    } else {
        orderer->latest = CS_MIN(orderer->latest, key);
    }
}

static void gather_pulls(struct orderer *orderer, uint32_t link, unsigned lane)
{
    const struct route_graph *graph = orderer->weights->graph;

    orderer->pull_count = 0;
    orderer->earliest = -1;
    orderer->latest = orderer->cdg->channel_count;
    ROUTE_EACH_LINK_OF(out, graph, graph->links[link].to)
        add_pull(orderer, (struct route_dep){link, out, lane}, false);
    ROUTE_EACH_LINK_OF(other, graph, route_link_from(graph, link)) {
        uint32_t in = graph->links[other].back;

        for (unsigned before = 0; graph->links[in].onward_lane == lane && before < graph->lanes;
             before++)
            add_pull(orderer, (struct route_dep){in, link, before}, true);
    }
}

static void sort_pulls(struct pull *pulls, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pull pull = pulls[i];
        size_t hole = i;

        for (; hole && pulls[hole - 1].key > pull.key; hole--)
            pulls[hole] = pulls[hole - 1];
        pulls[hole] = pull;
    }
}

/* Picks a random point in the best interval, so that the order does not settle too early. */
static void place_channel(struct orderer *orderer, uint32_t channel)
{
    enum {
        PLACES = 1024,
        MARGIN = PLACES / 2,
    };
    unsigned lanes = orderer->weights->graph->lanes;
    double start = orderer->keys[channel], end = start;
    double gain = 0, best = -1e300;

    gather_pulls(orderer, channel / lanes, channel % lanes);
    sort_pulls(orderer->pulls, orderer->pull_count);
    for (size_t i = 0; i <= orderer->pull_count; i++) {
        double from = i ? CS_MAX(orderer->pulls[i - 1].key, orderer->earliest) : orderer->earliest;
        double to = i < orderer->pull_count ? CS_MIN(orderer->pulls[i].key, orderer->latest)
                                            : orderer->latest;

        gain += i ? orderer->pulls[i - 1].weight : 0;
        if (from < to && gain > best) {
            best = gain;
            start = from;
            end = to;
        }
    }

    double share =
        (double)(MARGIN + cs_random_below(&orderer->random, PLACES)) / (PLACES + 2 * MARGIN);
    double key = start + (end - start) * share;
    if (start < key && key < end)
        orderer->keys[channel] = key;
}

static int by_key(const void *left, const void *right, void *context)
{
    const double *keys = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    if (keys[a] != keys[b])
        return keys[a] < keys[b] ? -1 : 1;
    return CS_COMPARE(a, b);
}

struct weighted_dep {
    struct route_dep dep;
    float weight;
};

/* The dependencies that have any weight. */
static struct weighted_dep *list_deps(const struct route_dep_weights *weights, size_t *count)
{
    const struct route_graph *graph = weights->graph;
    struct weighted_dep *list = cs_alloc(1, sizeof(*list));
    size_t room = 1;

    *count = 0;
    for (uint32_t channel = 0; channel < graph->link_count * graph->lanes; channel++) {
        ROUTE_EACH_LINK_OF(out, graph, graph->links[channel / graph->lanes].to) {
            struct route_dep dep = {channel / graph->lanes, out, channel % graph->lanes};

            if (*weight_of(weights, dep) > 0) {
                list = cs_grow(list, &room, *count + 1, sizeof(*list));
                list[(*count)++] = (struct weighted_dep){dep, *weight_of(weights, dep)};
            }
        }
    }
    return list;
}

struct route_dep_set route_heavy_deps(const struct route_dep_weights *weights, float share)
{
    size_t count;
    struct weighted_dep *list = list_deps(weights, &count);
    struct route_dep_set set = route_dep_set_create(weights->graph);
    float heaviest = 0;

    for (size_t i = 0; i < count; i++)
        heaviest = CS_MAX(heaviest, list[i].weight);
    for (size_t i = 0; i < count; i++) {
        if (list[i].weight >= share * heaviest)
            route_dep_set_add(&set, list[i].dep);
    }
    free(list);
    return set;
}

static double backward_share(const struct route_cdg *cdg, const struct route_dep_weights *weights)
{
    size_t count;
    struct weighted_dep *list = list_deps(weights, &count);
    double total = 0, backward = 0;

    for (size_t i = 0; i < count; i++) {
        total += list[i].weight;
        if (route_cdg_classify(cdg, list[i].dep) > ROUTE_DEP_FORWARD)
            backward += list[i].weight;
    }
    free(list);
    return total > 0 ? backward / total : 0;
}

double route_order_channels(struct route_cdg *cdg, const struct route_dep_weights *weights,
                            unsigned rounds)
{
    const struct route_graph *graph = weights->graph;
    uint32_t count = cdg->channel_count;
    struct orderer orderer = {
        .cdg = cdg,
        .weights = weights,
        .keys = cs_alloc(count, sizeof(double)),
        .pulls = cs_alloc((size_t)graph->most_links * (graph->lanes + 1), sizeof(struct pull)),
    };

    for (unsigned round = 0; round < rounds; round++) {
        for (uint32_t channel = 0; channel < count; channel++)
            orderer.keys[channel] = cdg->positions[channel];
        for (uint32_t channel = 0; channel < count; channel++)
            place_channel(&orderer, channel);
        qsort_r(cdg->channels, count, sizeof(*cdg->channels), by_key, orderer.keys);
        for (uint32_t position = 0; position < count; position++)
            cdg->positions[cdg->channels[position]] = position;
    }
    free(orderer.keys);
    free(orderer.pulls);
    return backward_share(cdg, weights);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct weighted_dep *a = left;
    const struct weighted_dep *b = right;

    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->dep.in != b->dep.in)
        return a->dep.in < b->dep.in ? -1 : 1;
    if (a->dep.out != b->dep.out)
        return a->dep.out < b->dep.out ? -1 : 1;
    return (int)a->dep.lane - (int)b->dep.lane;
}

/* A search may upset the order, which is a good one. So forward dependencies are admitted first. */
void route_admit_heaviest(struct route_cdg *cdg, const struct route_dep_weights *weights)
{
    size_t count;
    struct weighted_dep *list = list_deps(weights, &count);

    qsort(list, count, sizeof(*list), heaviest_first);
    for (size_t i = 0; i < count; i++) {
        if (route_dep_set_has(&weights->busy, list[i].dep) &&
            route_cdg_classify(cdg, list[i].dep) == ROUTE_DEP_FORWARD)
            route_cdg_admit(cdg, list[i].dep);
    }
    for (size_t i = 0; i < count; i++)
        route_cdg_admit(cdg, list[i].dep);
    free(list);
}
