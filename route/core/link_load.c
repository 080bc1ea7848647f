#include "route/core/link_load.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIDS_PER_PIECE = 32, /* a whole number of them make a block */
    PREFETCH_DISTANCE = 4,
};

/* What one switch does with one LID. */
struct entry {
    uint32_t link;
    uint32_t next : 24; /* the switch itself, if it has no link */
    uint32_t slot : 8;
};

struct share {
    struct route_survey found;
    struct route_column column;
    struct entry *tile; /* for each LID of the piece, one for each switch */
    uint32_t *senders;  /* for each switch: its hosts */
    uint32_t *counts;   /* scratch space for sorting by depth */

    /* Of the column's routes from hosts. */
    uint64_t links_crossed;
    unsigned most_links;
};

struct surveyor {
    const struct route_job *job;
    const struct route_graph *graph;
    const struct route_targets *targets;
    const struct route_rows *rows;
    const bool *wanted;    /* for each LID; NULL for all */
    struct entry *entries; /* for each port, like the graph's 'link_at_port' */
    bool *is_flawed;
    struct share shares[CS_MOST_WORKERS];
};

/* Odd, so that the rows do not compete for the same lines of the cache. */
static size_t tile_row(const struct route_graph *graph)
{
    return graph->switch_count | 1;
}

static bool is_flawed(const struct route_column *column, const struct route_rows *rows)
{
    const struct route_target *target = column->target;

    if (!route_column_is_whole(column) || rows->exits[target->home][target->lid] != target->exit)
        return true;
    for (uint32_t at = 0; column->graph->island_count > 1 && at < rows->count; at++) {
        if (!route_column_delivers(column, at) && rows->exits[at][target->lid] != FABRIC_NO_EXIT)
            return true;
    }
    return false;
}

/* Reads the tables along their rows, which is far quicker than down their columns. */
static inline void fill_tile(const struct surveyor *surveyor, struct entry *tile, fabric_lid first,
                             unsigned lids)
{
    const struct route_graph graph = *surveyor->graph;

    ROUTE_EACH_SWITCH(at, &graph) {
        const uint8_t *exits = surveyor->rows->exits[at] + first;
        const struct entry *by_port = &surveyor->entries[graph.switches[at].first_port];
        unsigned last_port = graph.switches[at].port_count;

        __builtin_prefetch(
            surveyor->rows->exits[CS_MIN(at + PREFETCH_DISTANCE, graph.switch_count - 1)] + first);
        for (unsigned i = 0; i < lids; i++)
            tile[i * tile_row(&graph) + at] = by_port[exits[i] <= last_port ? exits[i] : 0];
    }
}

static void sort_by_depth(struct share *share)
{
    struct route_column *column = &share->column;
    uint32_t *starts = memset(share->counts, 0, (column->routed + 1) * sizeof(*starts));

    share->links_crossed = share->most_links = 0;
    for (const uint32_t *at = column->order; at < column->order + column->routed; at++) {
        uint32_t depth = share->senders[*at] ? column->depths[*at] : 0;

        starts[column->depths[*at] + 1]++;
        share->links_crossed += (uint64_t)share->senders[*at] * depth;
        share->most_links = CS_MAX(share->most_links, depth);
    }
    for (uint32_t depth = 1; depth < column->routed; depth++)
        starts[depth] += starts[depth - 1];
    ROUTE_EACH_SWITCH(at, column->graph) {
        if (route_column_delivers(column, at))
            column->order[starts[column->depths[at]]++] = at;
    }
}

/* The routes to the hosts on one switch mostly have the same lengths. Then the last one's order of
 * switches will do, and nothing needs tracing. */
static void take_column(struct share *share, const struct route_target *target,
                        const struct entry *entries)
{
    struct route_column *column = &share->column;
    uint32_t count = column->graph->switch_count;
    const uint32_t *depths = column->depths;
    uint32_t *links = column->links;
    uint32_t steps_nearer = 0;

    for (uint32_t at = 0; at < count; at++) {
        links[at] = entries[at].link;
        steps_nearer += depths[entries[at].next] + 1 == depths[at];
    }
    links[target->home] = ROUTE_NONE;

    bool is_alike =
        column->routed == count && column->order[0] == target->home && steps_nearer == count - 1;
    column->target = target;
    if (!is_alike) {
        route_column_trace(column);
        sort_by_depth(share);
    }
}

/* One pass from the farthest switches inwards. */
static void note_traffic(struct share *share, const struct entry *entries)
{
    const struct route_column *column = &share->column;
    uint32_t *restrict flows =
        memcpy(column->flows, share->senders, column->graph->switch_count * sizeof(*flows));
    int64_t *restrict loads = share->found.loads;
    int64_t weight = column->target->weight;

    for (uint32_t i = column->routed - 1; i > 0; i--) {
        uint32_t at = column->order[i];

        if (flows[at]) {
            flows[entries[at].next] += flows[at];
            loads[entries[at].link] += weight * flows[at];
        }
    }
}

/* Nearly every turn is known already, and a look is cheaper than a write. */
static inline void note_turn(struct route_turn_set *set, uint32_t channel, unsigned slot)
{
    uint64_t *word = &set->bits[(size_t)channel * set->words + slot / ROUTE_WORD_BITS];
    uint64_t bit = UINT64_C(1) << slot % ROUTE_WORD_BITS;

    if (!(*word & bit))
        *word |= bit;
}

static void note_turns(struct share *share, const struct entry *entries)
{
    const struct route_column *column = &share->column;
    const struct route_graph graph = *column->graph;
    struct route_turn_set turns = share->found.turns;
    const uint32_t *depths = column->depths;

    ROUTE_EACH_SWITCH(at, &graph) {
        if (depths[at] < 2 || depths[at] == ROUTE_NONE)
            continue;

        struct entry next = entries[entries[at].next];
        note_turn(&turns, entries[at].link * graph.lanes, next.slot);
        if (graph.lanes > 1 && depths[at] > 2)
            note_turn(&turns, next.link * graph.lanes + graph.links[entries[at].link].onward_lane,
                      entries[next.next].slot);
    }
}

static void note_dead_ends(struct share *share)
{
    const struct route_column *column = &share->column;

    ROUTE_EACH_SWITCH(at, column->graph) {
        struct route_turn after[2];

        if (route_column_delivers(column, at) || column->links[at] == ROUTE_NONE)
            continue;
        for (unsigned i =
                 route_turns_after(column->graph, column->links, column->links[at], 0, after);
             i > 0; i--)
            route_turn_set_add(&share->found.dead_ends, after[i - 1]);
    }
}

static void note_lengths(struct share *share)
{
    const struct route_target *target = share->column.target;

    share->found.entries += share->column.routed - 1;
    if (!target->weight || target->offset)
        return;
    share->found.pairs += share->column.flows[target->home] - share->senders[target->home];
    share->found.links_crossed += share->links_crossed;
    share->found.most_links = CS_MAX(share->found.most_links, share->most_links);
}

static void survey_piece(void *context, unsigned worker, uint32_t piece)
{
    struct surveyor *surveyor = context;
    struct share *share = &surveyor->shares[worker];
    fabric_lid first = piece * LIDS_PER_PIECE;

    if (route_is_cancelled(surveyor->job))
        return;
    if (!surveyor->wanted)
        fill_tile(surveyor, share->tile, first, LIDS_PER_PIECE);
    for (fabric_lid lid = first; lid < first + LIDS_PER_PIECE && lid <= surveyor->job->top; lid++) {
        struct entry *entries = share->tile + (lid - first) * tile_row(surveyor->graph);
        uint32_t index = surveyor->targets->by_lid[lid];

        if (index == ROUTE_NONE || (surveyor->wanted && !surveyor->wanted[lid]))
            continue;
        if (surveyor->wanted)
            fill_tile(surveyor, entries, lid, 1);
        take_column(share, &surveyor->targets->all[index], entries);
        surveyor->is_flawed[index] = is_flawed(&share->column, surveyor->rows);
        note_traffic(share, entries);
        note_turns(share, entries);
        note_lengths(share);
        if (surveyor->is_flawed[index])
            note_dead_ends(share);
    }
}

static struct entry *list_entries(const struct route_graph *graph)
{
    struct entry *entries = cs_alloc(graph->port_count, sizeof(*entries));

    ROUTE_EACH_SWITCH(at, graph) {
        struct entry *by_port = &entries[graph->switches[at].first_port];

        for (unsigned port = 0; port <= graph->switches[at].port_count; port++)
            by_port[port] = (struct entry){.link = ROUTE_NONE, .next = at};
        ROUTE_EACH_LINK_OF(link, graph, at)
            by_port[graph->links[link].port] =
                (struct entry){link, graph->links[link].to, graph->links[link].slot};
    }
    return entries;
}

static struct share share_create(const struct route_graph *graph)
{
    struct share share = {
        .found.loads = cs_alloc(graph->link_count, sizeof(int64_t)),
        .found.turns = route_turn_set_create(graph),
        .found.dead_ends = route_turn_set_create(graph),

        .column = route_column_create(graph),
        .tile = cs_alloc(LIDS_PER_PIECE * tile_row(graph), sizeof(struct entry)),
        .senders = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .counts = cs_alloc(graph->switch_count + 1, sizeof(uint32_t)),
    };

    ROUTE_EACH_SWITCH(at, graph)
        share.senders[at] = graph->switches[at].hosts;
    return share;
}

/* Leaves what it found. */
static void share_free(struct share *share)
{
    route_column_free(&share->column);
    free(share->tile);
    free(share->senders);
    free(share->counts);
}

static void merge(struct route_survey *into, const struct route_survey *from, uint32_t link_count)
{
    for (uint32_t link = 0; link < link_count; link++)
        into->loads[link] += from->loads[link];
    route_turn_set_merge(&into->turns, &from->turns);
    route_turn_set_merge(&into->dead_ends, &from->dead_ends);

    into->entries += from->entries;
    into->pairs += from->pairs;
    into->links_crossed += from->links_crossed;
    into->most_links = CS_MAX(into->most_links, from->most_links);
}

struct route_survey route_survey_some(const struct route_job *job, const struct route_graph *graph,
                                      const struct route_targets *targets,
                                      const struct route_rows *rows, const bool *wanted)
{
    struct surveyor surveyor = {job,
                                graph,
                                targets,
                                rows,
                                wanted,
                                list_entries(graph),
                                .is_flawed = cs_alloc(targets->count, sizeof(bool))};
    unsigned workers = route_workers(job, (uint64_t)graph->switch_count * targets->count);

    for (unsigned worker = 0; worker < workers; worker++)
        surveyor.shares[worker] = share_create(graph);
    cs_parallel(workers, job->top / LIDS_PER_PIECE + 1, survey_piece, &surveyor);

    struct route_survey survey = surveyor.shares[0].found;
    for (unsigned worker = 1; worker < workers; worker++) {
        merge(&survey, &surveyor.shares[worker].found, graph->link_count);
        route_survey_free(&surveyor.shares[worker].found);
    }
    for (unsigned worker = 0; worker < workers; worker++)
        share_free(&surveyor.shares[worker]);

    free(surveyor.entries);
    survey.is_flawed = surveyor.is_flawed;
    return survey;
}

struct route_survey route_survey(const struct route_job *job, const struct route_graph *graph,
                                 const struct route_targets *targets, const struct route_rows *rows)
{
    return route_survey_some(job, graph, targets, rows, NULL);
}

void route_survey_free(struct route_survey *survey)
{
    free(survey->loads);
    route_turn_set_free(&survey->turns);
    route_turn_set_free(&survey->dead_ends);

    free(survey->is_flawed);
    *survey = (struct route_survey){0};
}

double route_peak_load(const struct route_graph *graph, const int64_t *loads)
{
    double peak = 0;

    for (uint32_t link = 0; link < graph->link_count; link++)
        peak = CS_MAX(peak, (double)loads[link] * graph->links[link].slowness);
    return peak;
}
