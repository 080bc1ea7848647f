#include "route/core/load.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIDS_PER_PIECE = 32, /* divides an LFT block */
};

/* What one switch does with one LID. */
struct entry {
    uint32_t link;
    uint32_t next : 24; /* the switch itself, if it has no link */
    uint32_t slot : 8;
};

struct part {
    struct route_usage found;
    struct route_sink_tree tree;
    struct entry *tile; /* for each LID of the piece, one for each switch */
    uint32_t *senders;  /* for each switch: its hosts */
    uint32_t *counts;   /* scratch space for sorting by depth */

    /* Of the tree's routes from hosts. */
    uint64_t links_crossed;
    unsigned most_links;
};

struct tracer {
    const struct route_job *job;
    const struct route_graph *graph;
    const struct route_dests *dests;
    const struct route_lfts *lfts;
    const bool *wanted;    /* for each LID; NULL for all */
    struct entry *entries; /* for each port, like the graph's 'link_at_port' */
    bool *needs_repair;
    struct part parts[CS_MOST_WORKERS];
};

/* Odd, so that the tile's rows do not compete for the same cache lines. */
static size_t tile_row(const struct route_graph *graph)
{
    return graph->switch_count | 1;
}

static bool needs_repair(const struct route_sink_tree *tree, const struct route_lfts *lfts)
{
    const struct route_dest *dest = tree->dest;

    if (!route_sink_spans(tree) || lfts->exits[dest->egress][dest->lid] != dest->exit)
        return true;
    for (uint32_t at = 0; tree->graph->component_count > 1 && at < lfts->count; at++) {
        if (!route_sink_delivers(tree, at) && lfts->exits[at][dest->lid] != FABRIC_NO_EXIT)
            return true;
    }
    return false;
}

/* Transposes a piece of the LFTs. Reading them switch by switch is far quicker than LID by LID. */
static inline void fill_tile(const struct tracer *tracer, struct entry *tile, fabric_lid first,
                             unsigned lids)
{
    const struct route_graph graph = *tracer->graph;

    ROUTE_EACH_SWITCH(at, &graph) {
        const uint8_t *exits = tracer->lfts->exits[at] + first;
        const struct entry *by_port = &tracer->entries[graph.switches[at].first_port];
        unsigned last_port = graph.switches[at].port_count;

        route_prefetch_block(tracer->lfts->exits, &graph, at, first);
        for (unsigned i = 0; i < lids; i++)
            tile[i * tile_row(&graph) + at] = by_port[exits[i] <= last_port ? exits[i] : 0];
    }
}

static void sort_by_depth(struct part *part)
{
    struct route_sink_tree *tree = &part->tree;
    uint32_t *starts = memset(part->counts, 0, (tree->routed + 1) * sizeof(*starts));

    part->links_crossed = part->most_links = 0;
    for (const uint32_t *at = tree->order; at < tree->order + tree->routed; at++) {
        uint32_t depth = part->senders[*at] ? tree->depths[*at] : 0;

        starts[tree->depths[*at] + 1]++;
        part->links_crossed += (uint64_t)part->senders[*at] * depth;
        part->most_links = CS_MAX(part->most_links, depth);
    }
    for (uint32_t depth = 1; depth < tree->routed; depth++)
        starts[depth] += starts[depth - 1];
    ROUTE_EACH_SWITCH(at, tree->graph) {
        if (route_sink_delivers(tree, at))
            tree->order[starts[tree->depths[at]]++] = at;
    }
}

/* Routes to the hosts on one switch mostly have the same lengths. Then the previous tree's order of
 * switches still holds, and nothing needs tracing. */
static void load_tree(struct part *part, const struct route_dest *dest, const struct entry *entries)
{
    struct route_sink_tree *tree = &part->tree;
    uint32_t count = tree->graph->switch_count;
    const uint32_t *depths = tree->depths;
    uint32_t *links = tree->links;
    uint32_t steps_nearer = 0;

    for (uint32_t at = 0; at < count; at++) {
        links[at] = entries[at].link;
        steps_nearer += depths[entries[at].next] + 1 == depths[at];
    }
    links[dest->egress] = ROUTE_NONE;

    bool is_alike =
        tree->routed == count && tree->order[0] == dest->egress && steps_nearer == count - 1;
    tree->dest = dest;
    if (!is_alike) {
        route_sink_trace(tree);
        sort_by_depth(part);
    }
}

/* One pass from the farthest switches inwards. */
static void add_loads(struct part *part, const struct entry *entries)
{
    const struct route_sink_tree *tree = &part->tree;
    uint32_t *restrict flows =
        memcpy(tree->flows, part->senders, tree->graph->switch_count * sizeof(*flows));
    int64_t *restrict loads = part->found.loads;
    int64_t weight = tree->dest->weight;

    for (uint32_t i = tree->routed - 1; i > 0; i--) {
        uint32_t at = tree->order[i];

        if (flows[at]) {
            flows[entries[at].next] += flows[at];
            loads[entries[at].link] += weight * flows[at];
        }
    }
}

/* Nearly every dependency is known already, and a read is cheaper than a write. */
static inline void add_dep(struct route_dep_set *set, uint32_t channel, unsigned slot)
{
    uint64_t *word = &set->bits[(size_t)channel * set->words + slot / ROUTE_WORD_BITS];
    uint64_t bit = UINT64_C(1) << slot % ROUTE_WORD_BITS;

    if (!(*word & bit))
        *word |= bit;
}

static void add_deps(struct part *part, const struct entry *entries)
{
    const struct route_sink_tree *tree = &part->tree;
    const struct route_graph graph = *tree->graph;
    struct route_dep_set deps = part->found.deps;
    const uint32_t *depths = tree->depths;

    ROUTE_EACH_SWITCH(at, &graph) {
        if (depths[at] < 2 || depths[at] == ROUTE_NONE)
            continue;

        struct entry next = entries[entries[at].next];
        add_dep(&deps, entries[at].link * graph.lanes, next.slot);
        if (graph.lanes > 1 && depths[at] > 2)
            add_dep(&deps, next.link * graph.lanes + graph.links[entries[at].link].onward_lane,
                    entries[next.next].slot);
    }
}

static void add_dead_ends(struct part *part)
{
    const struct route_sink_tree *tree = &part->tree;

    ROUTE_EACH_SWITCH(at, tree->graph) {
        struct route_dep after[2];

        if (route_sink_delivers(tree, at) || tree->links[at] == ROUTE_NONE)
            continue;
        for (unsigned i = route_deps_after(tree->graph, tree->links, tree->links[at], 0, after);
             i > 0; i--)
            route_dep_set_add(&part->found.dead_ends, after[i - 1]);
    }
}

static void add_lengths(struct part *part)
{
    const struct route_dest *dest = part->tree.dest;

    part->found.entries += part->tree.routed - 1;
    if (!dest->weight || dest->offset)
        return;
    part->found.pairs += part->tree.flows[dest->egress] - part->senders[dest->egress];
    part->found.links_crossed += part->links_crossed;
    part->found.most_links = CS_MAX(part->found.most_links, part->most_links);
}

static void trace_piece(void *context, unsigned worker, uint32_t piece)
{
    struct tracer *tracer = context;
    struct part *part = &tracer->parts[worker];
    fabric_lid first = piece * LIDS_PER_PIECE;

    if (route_is_cancelled(tracer->job))
        return;
    if (!tracer->wanted)
        fill_tile(tracer, part->tile, first, LIDS_PER_PIECE);
    for (fabric_lid lid = first; lid < first + LIDS_PER_PIECE && lid <= tracer->job->top; lid++) {
        struct entry *entries = part->tile + (lid - first) * tile_row(tracer->graph);
        uint32_t index = tracer->dests->by_lid[lid];

        if (index == ROUTE_NONE || (tracer->wanted && !tracer->wanted[lid]))
            continue;
        if (tracer->wanted)
            fill_tile(tracer, entries, lid, 1);
        load_tree(part, &tracer->dests->all[index], entries);
        tracer->needs_repair[index] = needs_repair(&part->tree, tracer->lfts);
        add_loads(part, entries);
        add_deps(part, entries);
        add_lengths(part);
        if (tracer->needs_repair[index])
            add_dead_ends(part);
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

static struct part part_create(const struct route_graph *graph)
{
    struct part part = {
        .found.loads = cs_alloc(graph->link_count, sizeof(int64_t)),
        .found.deps = route_dep_set_create(graph),
        .found.dead_ends = route_dep_set_create(graph),
        .tree = route_sink_create(graph),
        .tile = cs_alloc(LIDS_PER_PIECE * tile_row(graph), sizeof(struct entry)),
        .senders = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .counts = cs_alloc(graph->switch_count + 1, sizeof(uint32_t)),
    };

    ROUTE_EACH_SWITCH(at, graph)
        part.senders[at] = graph->switches[at].hosts;
    return part;
}

static void merge(struct route_usage *into, const struct route_usage *from, uint32_t link_count)
{
    for (uint32_t link = 0; link < link_count; link++)
        into->loads[link] += from->loads[link];
    route_dep_set_merge(&into->deps, &from->deps);
    route_dep_set_merge(&into->dead_ends, &from->dead_ends);
    into->entries += from->entries;
    into->pairs += from->pairs;
    into->links_crossed += from->links_crossed;
    into->most_links = CS_MAX(into->most_links, from->most_links);
}

struct route_usage route_usage_of(const struct route_job *job, const struct route_graph *graph,
                                  const struct route_dests *dests, const struct route_lfts *lfts,
                                  const bool *wanted)
{
    struct tracer tracer = {job,
                            graph,
                            dests,
                            lfts,
                            wanted,
                            list_entries(graph),
                            .needs_repair = cs_alloc(dests->count, sizeof(bool))};
    unsigned workers = route_workers(job, (uint64_t)graph->switch_count * dests->count);

    for (unsigned worker = 0; worker < workers; worker++)
        tracer.parts[worker] = part_create(graph);
    cs_parallel(workers, job->top / LIDS_PER_PIECE + 1, trace_piece, &tracer);

    struct route_usage usage = tracer.parts[0].found;
    for (unsigned worker = 1; worker < workers; worker++) {
        merge(&usage, &tracer.parts[worker].found, graph->link_count);
        route_usage_free(&tracer.parts[worker].found);
    }
    for (struct part *part = tracer.parts; part < tracer.parts + workers; part++) {
        route_sink_free(&part->tree);
        free(part->tile);
        free(part->senders);
        free(part->counts);
    }

    free(tracer.entries);
    usage.needs_repair = tracer.needs_repair;
    return usage;
}

/* ---- The hosts' traffic alone ---- */

/* The traffic to the LIDs of one LFT block, which all takes one hop at a time. It visits only the
 * entries that carry some, and each switch's together. */
struct front {
    uint64_t *lids;  /* for each switch, as bits: those that it has traffic for */
    uint16_t *hosts; /* for each of its entries: how many send that */
};

struct spreader {
    const struct route_graph *graph;
    const struct route_lfts *lfts;
    struct entry *entries;
    struct route_usage usage;
    struct front now, next;

    /* Of the block. */
    fabric_lid first;
    uint8_t weights[FABRIC_LFT_BLOCK];
    uint64_t first_lids;
    uint64_t *arrivals; /* for each switch: the LIDs that leave there */
};

/* Passes on what the switch has for 'lids'. False if a route ends there. */
static inline bool pass_on(struct spreader *spreader, uint32_t at, uint64_t lids,
                           const uint16_t *hosts)
{
    const struct route_switch *from = &spreader->graph->switches[at];
    const struct entry *by_port = &spreader->entries[from->first_port];
    const uint8_t *exits = spreader->lfts->exits[at] + spreader->first;
    int64_t *restrict loads = spreader->usage.loads;
    struct front next = spreader->next;
    unsigned last_port = from->port_count;
    uint64_t crossed = 0, first_lids = spreader->first_lids;

    for (lids &= ~spreader->arrivals[at]; lids; lids &= lids - 1) {
        unsigned i = (unsigned)__builtin_ctzll(lids);
        struct entry entry = by_port[exits[i] <= last_port ? exits[i] : 0];
        uint32_t count = hosts ? hosts[i] : from->hosts;

        if (entry.link == ROUTE_NONE)
            return false;
        loads[entry.link] += (int64_t)count * spreader->weights[i];
        next.hosts[(size_t)entry.next * FABRIC_LFT_BLOCK + i] += (uint16_t)count;
        next.lids[entry.next] |= UINT64_C(1) << i;
        crossed += first_lids >> i & 1 ? count : 0;
    }
    spreader->usage.links_crossed += crossed;
    return true;
}

/* Returns the LIDs that hosts send to. */
static uint64_t open_block(struct spreader *spreader, const struct route_dests *dests,
                           uint64_t senders)
{
    uint64_t lids = 0;

    spreader->first_lids = 0;
    memset(spreader->arrivals, 0, spreader->graph->switch_count * sizeof(*spreader->arrivals));
    for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++) {
        const struct route_dest *dest = route_dest_of(dests, spreader->first + i);

        if (!dest || !dest->weight)
            continue;
        lids |= UINT64_C(1) << i;
        spreader->weights[i] = dest->weight;
        spreader->arrivals[dest->egress] |= UINT64_C(1) << i;
        if (dest->offset)
            continue;
        spreader->first_lids |= UINT64_C(1) << i;
        spreader->usage.pairs += senders - spreader->graph->switches[dest->egress].hosts;
    }
    return lids;
}

/* False if some route does not deliver. */
static bool spread_block(struct spreader *spreader, uint64_t lids)
{
    const struct route_graph *graph = spreader->graph;

    ROUTE_EACH_SWITCH(at, graph) {
        route_prefetch_block(spreader->lfts->exits, graph, at, spreader->first);
        if (graph->switches[at].hosts && !pass_on(spreader, at, lids, NULL))
            return false;
    }
    for (unsigned hops = 1; lids; hops++) {
        struct front now = spreader->next;

        spreader->next = spreader->now;
        spreader->now = now;
        lids = 0;
        ROUTE_EACH_SWITCH(at, graph) {
            uint16_t *hosts = now.hosts + (size_t)at * FABRIC_LFT_BLOCK;

            if (!now.lids[at])
                continue;
            if (hops > graph->switch_count || !pass_on(spreader, at, now.lids[at], hosts))
                return false;
            lids |= now.lids[at];
            now.lids[at] = 0;
            memset(hosts, 0, FABRIC_LFT_BLOCK * sizeof(*hosts));
        }
        if (lids & spreader->first_lids)
            spreader->usage.most_links = CS_MAX(spreader->usage.most_links, hops);
    }
    return true;
}

static struct front front_create(const struct route_graph *graph)
{
    return (struct front){cs_alloc(graph->switch_count, sizeof(uint64_t)),
                          cs_alloc(graph->switch_count, FABRIC_LFT_BLOCK * sizeof(uint16_t))};
}

static void front_free(struct front *front)
{
    free(front->lids);
    free(front->hosts);
}

struct route_usage route_loads_of(const struct route_job *job, const struct route_graph *graph,
                                  const struct route_dests *dests, const struct route_lfts *lfts)
{
    struct spreader spreader = {
        .graph = graph,
        .lfts = lfts,
        .entries = list_entries(graph),
        .usage.loads = cs_alloc(graph->link_count, sizeof(int64_t)),
        .now = front_create(graph),
        .next = front_create(graph),
        .arrivals = cs_alloc(graph->switch_count, sizeof(uint64_t)),
    };
    uint64_t senders = 0;
    bool all_deliver = true;

    ROUTE_EACH_SWITCH(at, graph)
        senders += graph->switches[at].hosts;
    for (; all_deliver && spreader.first <= job->top && !route_is_cancelled(job);
         spreader.first += FABRIC_LFT_BLOCK)
        all_deliver = spread_block(&spreader, open_block(&spreader, dests, senders));
    front_free(&spreader.now);
    front_free(&spreader.next);
    free(spreader.entries);
    free(spreader.arrivals);
    if (all_deliver)
        return spreader.usage;
    /* A route that breaks must not count on its way there either. */
    route_usage_free(&spreader.usage);
    return route_usage_of(job, graph, dests, lfts, NULL);
}

/* ---- Routes that need no repair ---- */

/* Adds the dependencies of one switch's entries on its neighbours'. Returns how many of them hand
 * their LID to no switch. */
static uint32_t add_deps_at(struct route_dep_set *deps, const struct route_dests *dests,
                            const struct route_lfts *lfts, uint32_t at)
{
    const struct route_graph *graph = deps->graph;
    bool(*is_taken)[UINT8_MAX + 1] =
        cs_alloc(graph->switches[at].port_count + 1U, sizeof(*is_taken));
    const uint8_t *exits = lfts->exits[at], *beyond[UINT8_MAX + 1] = {NULL};
    const uint32_t *by_lid = dests->by_lid;
    uint32_t ends = 0;

    ROUTE_EACH_CABLE_OF(link, graph, at)
        beyond[graph->links[link].port] = lfts->exits[graph->links[link].to];
    for (fabric_lid lid = 1, top = dests->top; lid <= top; lid++) {
        if (by_lid[lid] == ROUTE_NONE)
            continue;
        if (beyond[exits[lid]])
            is_taken[exits[lid]][beyond[exits[lid]][lid]] = true;
        else
            ends++;
    }
    ROUTE_EACH_CABLE_OF(in, graph, at) {
        ROUTE_EACH_CABLE_OF(out, graph, graph->links[in].to) {
            if (is_taken[graph->links[in].port][graph->links[out].port])
                route_dep_set_add(deps, (struct route_dep){in, out, 0});
        }
    }
    free(is_taken);
    return ends;
}

/* If each LID ends only at its own port and the dependencies have no cycle, every route delivers.
 */
static bool find_deps_if_sound(const struct route_job *job, const struct route_dests *dests,
                               const struct route_lfts *lfts, struct route_dep_set *deps)
{
    const struct route_graph *graph = deps->graph;
    uint32_t ends = 0;

    for (const struct route_dest *dest = dests->all; dest < dests->all + dests->count; dest++) {
        if (lfts->exits[dest->egress][dest->lid] != dest->exit ||
            route_link_at(graph, dest->egress, dest->exit) != ROUTE_NONE)
            return false;
    }
    ROUTE_EACH_SWITCH(at, graph) {
        ends += add_deps_at(deps, dests, lfts, at);
        if (ends > dests->count || route_is_cancelled(job))
            return false;
    }

    struct route_cdg cdg = route_cdg_create(graph);
    bool is_acyclic = route_cdg_adopt(&cdg, deps);

    route_cdg_free(&cdg);
    return is_acyclic;
}

bool route_usage_if_sound(const struct route_job *job, const struct route_graph *graph,
                          const struct route_dests *dests, const struct route_lfts *lfts,
                          struct route_usage *usage)
{
    struct route_dep_set deps = route_dep_set_create(graph);

    if (graph->lanes > 1 || !find_deps_if_sound(job, dests, lfts, &deps)) {
        route_dep_set_free(&deps);
        return false;
    }
    route_usage_free(usage);
    *usage = route_loads_of(job, graph, dests, lfts);
    usage->deps = deps;
    usage->dead_ends = route_dep_set_create(graph);
    usage->needs_repair = cs_alloc(dests->count, sizeof(bool));
    usage->entries = (uint64_t)dests->count * (graph->switch_count - 1);
    return true;
}

void route_usage_free(struct route_usage *usage)
{
    free(usage->loads);
    route_dep_set_free(&usage->deps);
    route_dep_set_free(&usage->dead_ends);
    free(usage->needs_repair);
    *usage = (struct route_usage){0};
}

double route_peak_load(const struct route_graph *graph, const int64_t *loads)
{
    double peak = 0;

    for (uint32_t link = 0; link < graph->link_count; link++)
        peak = CS_MAX(peak, (double)loads[link] * graph->links[link].slowness);
    return peak;
}
