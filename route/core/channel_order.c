#include "route/core/channel_order.h"

#include "cs/alloc.h"
#include "cs/random.h"

#include <stdlib.h>

#define IDLE_WEIGHT 1e-3F

static size_t weight_count(const struct route_graph *graph)
{
    return (size_t)graph->link_count * graph->lanes * graph->most_links;
}

static float *weight_of(const struct route_tally *tally, struct route_turn turn)
{
    const struct route_graph *graph = tally->graph;
    size_t first = (size_t)route_turn_from(graph, turn) * graph->most_links;

    return &tally->weights[first + graph->links[turn.out].slot];
}

struct route_tally route_tally_create(const struct route_graph *graph)
{
    return (struct route_tally){graph, cs_alloc(weight_count(graph), sizeof(float)),
                                route_turn_set_create(graph)};
}

void route_tally_free(struct route_tally *tally)
{
    free(tally->weights);
    route_turn_set_free(&tally->busy);
}

void route_tally_add(struct route_tally *tally, const struct route_column *column)
{
    const struct route_graph *graph = tally->graph;
    float weight = column->target->weight;

    for (uint32_t i = 1; i < column->routed; i++) {
        uint32_t at = column->order[i];
        struct route_turn after[2];
        unsigned count = route_turns_after(graph, column->links, column->links[at], 0, after);
        /* With several lanes, traffic in transit is counted at the switch that it comes from. */
        uint32_t senders[2] = {graph->lanes > 1 ? graph->switches[at].hosts : column->flows[at],
                               column->flows[at]};

        for (unsigned turn = 0; turn < count; turn++) {
            *weight_of(tally, after[turn]) += IDLE_WEIGHT + weight * (float)senders[turn];
            if (column->target->weight && senders[turn])
                route_turn_set_add(&tally->busy, after[turn]);
        }
    }
}

void route_tally_fade(struct route_tally *tally, float factor)
{
    size_t count = weight_count(tally->graph);

    for (size_t i = 0; i < count; i++)
        tally->weights[i] *= factor;
}

/* A channel that another would rather be behind (a positive weight) or before. */
struct pull {
    double rank;
    float weight;
};

struct sifter {
    struct route_turns *turns;
    const struct route_tally *tally;
    double *ranks; /* for each channel; like its position, with room between */
    struct cs_random random;

    /* Of the channel that is being placed. */
    struct pull *pulls;
    size_t pull_count;
    double earliest, latest;
};

static void note_turn(struct sifter *sifter, struct route_turn turn, bool leads_here)
{
    const struct route_graph *graph = sifter->tally->graph;
    double rank =
        sifter->ranks[leads_here ? route_turn_from(graph, turn) : route_turn_to(graph, turn)];
    float weight = *weight_of(sifter->tally, turn);

    if (!route_turn_set_has(&sifter->turns->admitted, turn)) {
        if (weight > 0)
            sifter->pulls[sifter->pull_count++] =
                (struct pull){rank, leads_here ? weight : -weight};
    } else if (leads_here) {
        sifter->earliest = CS_MAX(sifter->earliest, rank);
    } else {
        sifter->latest = CS_MIN(sifter->latest, rank);
    }
}

static void gather_pulls(struct sifter *sifter, uint32_t link, unsigned lane)
{
    const struct route_graph *graph = sifter->tally->graph;

    sifter->pull_count = 0;
    sifter->earliest = -1;
    sifter->latest = sifter->turns->channel_count;
    ROUTE_EACH_LINK_OF(out, graph, graph->links[link].to)
        note_turn(sifter, (struct route_turn){link, out, lane}, false);
    ROUTE_EACH_LINK_OF(other, graph, route_link_from(graph, link)) {
        uint32_t in = graph->links[other].back;

        for (unsigned before = 0; graph->links[in].onward_lane == lane && before < graph->lanes;
             before++)
            note_turn(sifter, (struct route_turn){in, link, before}, true);
    }
}

static void sort_pulls(struct pull *pulls, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pull pull = pulls[i];
        size_t hole = i;

        for (; hole && pulls[hole - 1].rank > pull.rank; hole--)
            pulls[hole] = pulls[hole - 1];
        pulls[hole] = pull;
    }
}

/* Anywhere in the best stretch will do, and chance keeps the order from setting too early. */
static void place_channel(struct sifter *sifter, uint32_t channel)
{
    enum {
        PLACES = 1024,
        MARGIN = PLACES / 2,
    };
    unsigned lanes = sifter->tally->graph->lanes;
    double start = sifter->ranks[channel], end = start;
    double gain = 0, best = -1e300;

    gather_pulls(sifter, channel / lanes, channel % lanes);
    sort_pulls(sifter->pulls, sifter->pull_count);
    for (size_t i = 0; i <= sifter->pull_count; i++) {
        double from = i ? CS_MAX(sifter->pulls[i - 1].rank, sifter->earliest) : sifter->earliest;
        double to =
            i < sifter->pull_count ? CS_MIN(sifter->pulls[i].rank, sifter->latest) : sifter->latest;

        gain += i ? sifter->pulls[i - 1].weight : 0;
        if (from < to && gain > best) {
            best = gain;
            start = from;
            end = to;
        }
    }

    double share =
        (double)(MARGIN + cs_random_below(&sifter->random, PLACES)) / (PLACES + 2 * MARGIN);
    double rank = start + (end - start) * share;
    if (start < rank && rank < end)
        sifter->ranks[channel] = rank;
}

static int by_rank(const void *left, const void *right, void *context)
{
    const double *ranks = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    if (ranks[a] != ranks[b])
        return ranks[a] < ranks[b] ? -1 : 1;
    return (a > b) - (a < b);
}

struct weighed_turn {
    struct route_turn turn;
    float weight;
};

/* Those with any weight. */
static struct weighed_turn *list_turns(const struct route_tally *tally, size_t *count)
{
    const struct route_graph *graph = tally->graph;
    struct weighed_turn *list = cs_alloc(1, sizeof(*list));
    size_t room = 1;

    *count = 0;
    for (uint32_t channel = 0; channel < graph->link_count * graph->lanes; channel++) {
        ROUTE_EACH_LINK_OF(out, graph, graph->links[channel / graph->lanes].to) {
            struct route_turn turn = {channel / graph->lanes, out, channel % graph->lanes};

            if (*weight_of(tally, turn) > 0) {
                list = cs_grow(list, &room, *count + 1, sizeof(*list));
                list[(*count)++] = (struct weighed_turn){turn, *weight_of(tally, turn)};
            }
        }
    }
    return list;
}

static double backward_share(const struct route_turns *turns, const struct route_tally *tally)
{
    size_t count;
    struct weighed_turn *list = list_turns(tally, &count);
    double total = 0, backward = 0;

    for (size_t i = 0; i < count; i++) {
        total += list[i].weight;
        if (route_turns_judge(turns, list[i].turn) > ROUTE_TURN_FORWARD)
            backward += list[i].weight;
    }
    free(list);
    return total > 0 ? backward / total : 0;
}

double route_sift(struct route_turns *turns, const struct route_tally *tally, unsigned rounds)
{
    const struct route_graph *graph = tally->graph;
    uint32_t count = turns->channel_count;
    struct sifter sifter = {
        .turns = turns,
        .tally = tally,
        .ranks = cs_alloc(count, sizeof(double)),
        .pulls = cs_alloc((size_t)graph->most_links * (graph->lanes + 1), sizeof(struct pull)),
    };

    for (unsigned round = 0; round < rounds; round++) {
        for (uint32_t channel = 0; channel < count; channel++)
            sifter.ranks[channel] = turns->positions[channel];
        for (uint32_t channel = 0; channel < count; channel++)
            place_channel(&sifter, channel);
        qsort_r(turns->channels, count, sizeof(*turns->channels), by_rank, sifter.ranks);
        for (uint32_t position = 0; position < count; position++)
            turns->positions[turns->channels[position]] = position;
    }
    free(sifter.ranks);
    free(sifter.pulls);
    return backward_share(turns, tally);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct weighed_turn *a = left;
    const struct weighed_turn *b = right;

    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->turn.in != b->turn.in)
        return a->turn.in < b->turn.in ? -1 : 1;
    if (a->turn.out != b->turn.out)
        return a->turn.out < b->turn.out ? -1 : 1;
    return (int)a->turn.lane - (int)b->turn.lane;
}

/* The order is a good one, and a search may upset it, so the forward turns come before any search.
 */
void route_admit_heaviest(struct route_turns *turns, const struct route_tally *tally)
{
    size_t count;
    struct weighed_turn *list = list_turns(tally, &count);

    qsort(list, count, sizeof(*list), heaviest_first);
    for (size_t i = 0; i < count; i++) {
        if (route_turn_set_has(&tally->busy, list[i].turn) &&
            route_turns_judge(turns, list[i].turn) == ROUTE_TURN_FORWARD)
            route_turns_admit(turns, list[i].turn);
    }
    for (size_t i = 0; i < count; i++)
        route_turns_admit(turns, list[i].turn);
    free(list);
}
