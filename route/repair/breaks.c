/* Repairs the routes that crossed lost links, reading only their entries and those beside them. */
#include "route/repair/cache.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* The depths of a switch that is not in the part of the sink tree at hand, and of one that is being
 * read. */
#define UNREAD (ROUTE_NONE - 1)
#define QUEUED (ROUTE_NONE - 2)

enum {
    /* A whole sink tree is read if it has at most so many switches for each link of the gaps. */
    WORTH_READING = 4
};

struct span {
    uint32_t first, end;
};

/* A switch that sent a LID over a lost link, and all whose routes lead to it. They are the gaps. */
struct subtree {
    struct span gaps;
    uint32_t next; /* of the same LID, counted from 1; or 0 */
};

/* How a gap was filled. */
struct step {
    uint32_t at, link, depth;
};

struct route_breaks {
    struct route_router *router;
    const bool *is_lost;
    uint32_t *first_subtrees; /* for each LID, counted from 1; or 0 */
    ROUTE_LIST_OF(struct subtree) subtrees;
    ROUTE_LIST_OF(uint32_t) gaps;

    /* The last repair of a LID without traffic: for the hosts of each switch, and then for the
     * switches' own LIDs with each number of gaps. */
    struct span *precedents;
    ROUTE_LIST_OF(struct step) steps;

    /* Scratch space. */
    struct route_flows flows;
    struct route_sink_tree part;
    uint32_t *gaps_of_lid;
};

/* All take one hop at a time, so that the processor can wait for many LFTs at once. */
void route_flows_finish(struct route_flows *flows)
{
    const struct route_graph graph = flows->router->graph;
    uint8_t *const *exits = flows->router->lfts.exits;
    int64_t *loads = flows->router->usage.loads;

    while (flows->count) {
        struct route_flow *end = flows->all + flows->count, *kept = flows->all;

        for (struct route_flow *flow = flows->all; flow < end; flow++)
            flow->exit = exits[flow->at][flow->lid];
        for (const struct route_flow *flow = flows->all; flow < end; flow++) {
            uint32_t link = route_link_at(&graph, flow->at, flow->exit);

            if (link == ROUTE_NONE)
                continue;
            loads[link] += flow->load;
            *kept = *flow;
            kept++->at = graph.links[link].to;
        }
        flows->count = (uint32_t)(kept - flows->all);
    }
}

/* Lists the subtree in the part's 'order', and returns its size. One that hangs from it by another
 * lost link counts for itself. */
static uint32_t walk_subtree(struct route_breaks *breaks, uint32_t top, fabric_lid lid)
{
    const struct route_graph *graph = &breaks->router->graph;
    uint8_t *const *exits = breaks->router->lfts.exits;
    struct route_sink_tree *part = &breaks->part;
    uint32_t count = 1;

    part->order[0] = top;
    for (uint32_t i = 0; i < count; i++) {
        const struct route_switch *at = &graph->switches[part->order[i]];
        const struct route_link *end = &graph->links[at->end_link];

        part->flows[part->order[i]] = at->hosts;
        for (const struct route_link *link = &graph->links[at->first_link]; link < end; link++) {
            if (exits[link->to][lid] != link->far_port || breaks->is_lost[link->back] ||
                link->to == part->order[i])
                continue;
            part->links[link->to] = link->back;
            part->order[count++] = link->to;
        }
    }
    return count;
}

static void add_subtree(struct route_breaks *breaks, uint32_t top, const struct route_dest *dest)
{
    struct route_router *router = breaks->router;
    struct route_sink_tree *part = &breaks->part;
    uint32_t count = walk_subtree(breaks, top, dest->lid);
    uint32_t first = (uint32_t)breaks->gaps.count;

    for (const uint32_t *at = part->order + count - 1; at > part->order; at--) {
        router->usage.loads[part->links[*at]] -= (int64_t)dest->weight * part->flows[*at];
        part->flows[route_sink_next(part, *at)] += part->flows[*at];
    }
    if (dest->weight && part->flows[top])
        route_flows_add(&breaks->flows, top, dest, -(int32_t)part->flows[top]);

    breaks->gaps.count += count;
    breaks->gaps.items =
        cs_grow(breaks->gaps.items, &breaks->gaps.room, breaks->gaps.count, sizeof(uint32_t));
    memcpy(&breaks->gaps.items[first], part->order, count * sizeof(uint32_t));
    ROUTE_PUT(breaks->subtrees,
              ((struct subtree){{first, first + count}, breaks->first_subtrees[dest->lid]}));
    breaks->first_subtrees[dest->lid] = (uint32_t)breaks->subtrees.count;
}

static void find_subtrees(struct route_breaks *breaks, uint32_t link, const bool *is_doubted)
{
    const struct route_router *router = breaks->router;
    uint32_t at = route_link_from(&router->graph, link);
    const uint8_t *exits = router->lfts.exits[at];
    const uint8_t *end = exits + router->dests.top + 1;

    if (router->graph.switches[at].node == FABRIC_NONE)
        return;
    for (const uint8_t *entry = exits;
         (entry = memchr(entry, router->graph.links[link].port, (size_t)(end - entry))); entry++) {
        fabric_lid lid = (fabric_lid)(entry - exits);

        if (!(is_doubted && is_doubted[lid]) && !route_is_cancelled(router->job))
            add_subtree(breaks, at, route_dest_of(&router->dests, lid));
    }
}

struct route_breaks *route_breaks_find(struct route_router *router,
                                       const struct route_survey *survey)
{
    struct route_breaks *breaks = cs_alloc(1, sizeof(*breaks));

    breaks->router = router;
    breaks->flows.router = router;
    breaks->is_lost = survey->is_lost;
    breaks->first_subtrees = cs_alloc(router->job->top + 1, sizeof(uint32_t));
    breaks->precedents = cs_alloc(2 * (size_t)router->graph.switch_count, sizeof(struct span));
    breaks->part = route_sink_create(&router->graph);
    breaks->gaps_of_lid = cs_alloc(router->graph.switch_count, sizeof(uint32_t));
    for (size_t i = 0; i < survey->lost_links.count; i++)
        find_subtrees(breaks, survey->lost_links.items[i], survey->is_doubted);
    route_flows_finish(&breaks->flows);
    ROUTE_EACH_SWITCH(at, &router->graph)
        breaks->part.depths[at] = UNREAD;
    return breaks;
}

void route_breaks_free(struct route_breaks *breaks)
{
    free(breaks->first_subtrees);
    free(breaks->subtrees.items);
    free(breaks->gaps.items);
    free(breaks->precedents);
    free(breaks->steps.items);
    route_sink_free(&breaks->part);
    free(breaks->gaps_of_lid);
    free(breaks);
}

bool route_is_broken(const struct route_breaks *breaks, fabric_lid lid)
{
    return breaks->first_subtrees[lid];
}

/* ---- The part of a sink tree that a repair needs ---- */

struct gaps {
    uint32_t *all; /* the open ones first */
    uint32_t count, open;
    uint32_t with_hosts;
    uint32_t with_a_choice; /* that have hosts, and might keep their link */
    bool any_frozen;
};

static struct gaps list_gaps(struct route_breaks *breaks, fabric_lid lid)
{
    const struct route_switch *switches = breaks->router->graph.switches;
    struct gaps gaps = {.all = breaks->gaps_of_lid};

    for (uint32_t next = breaks->first_subtrees[lid]; next;) {
        const struct subtree *subtree = &breaks->subtrees.items[next - 1];

        for (uint32_t i = subtree->gaps.first; i < subtree->gaps.end; i++) {
            const struct route_switch *gap = &switches[breaks->gaps.items[i]];

            gaps.all[gaps.count++] = breaks->gaps.items[i];
            gaps.with_hosts += gap->hosts > 0;
            gaps.with_a_choice += gap->hosts && i > subtree->gaps.first;
            gaps.any_frozen |= gap->is_frozen;
        }
        next = subtree->next;
    }
    gaps.open = gaps.count;
    return gaps;
}

static void start_part(struct route_breaks *breaks, const struct route_dest *dest,
                       const struct gaps *gaps)
{
    const struct route_graph *graph = &breaks->router->graph;
    struct route_sink_tree *part = &breaks->part;

    part->dest = dest;
    part->order[0] = dest->egress;
    part->routed = 1;
    part->links[dest->egress] = ROUTE_NONE;
    part->depths[dest->egress] = part->flows[dest->egress] = 0;
    for (const uint32_t *at = gaps->all; at < gaps->all + gaps->count; at++) {
        part->links[*at] = route_link_at(graph, *at, breaks->router->lfts.exits[*at][dest->lid]);
        part->depths[*at] = ROUTE_NONE;
        part->flows[*at] = graph->switches[*at].hosts;
    }
}

static void forget_part(struct route_sink_tree *part, const struct gaps *gaps)
{
    for (uint32_t i = 0; i < gaps->count; i++)
        part->depths[gaps->all[i]] = UNREAD;
    for (uint32_t i = 0; i < part->routed; i++)
        part->depths[part->order[i]] = UNREAD;
}

static inline void queue(struct route_sink_tree *part, uint32_t at)
{
    if (part->depths[at] == UNREAD) {
        part->depths[at] = QUEUED;
        part->order[part->routed++] = at;
    }
}

static void find_depths(struct route_sink_tree *part, uint32_t first)
{
    const uint32_t *nexts = part->scratch;

    for (uint32_t i = part->routed; i-- > first;) {
        uint32_t at = part->order[i], hops = 0;

        for (; part->depths[at] == QUEUED; at = nexts[at])
            hops++;
        part->depths[part->order[i]] = part->depths[at] + hops;
    }
}

/* Reads the working routes of the switches that were queued from index 'first' on. It takes a hop
 * of all at a time, so that the processor can wait for many LFTs at once.
 *
 * To know what flows on those routes already would take a search of the whole tree. So that counts
 * among the other destinations' loads. */
static void read_queued(struct route_breaks *breaks, uint32_t first)
{
    const struct route_graph graph = breaks->router->graph;
    uint8_t *const *exits = breaks->router->lfts.exits;
    struct route_sink_tree *part = &breaks->part;
    const uint32_t *order = part->order;
    uint32_t *restrict links = part->links;
    uint32_t *restrict nexts = part->scratch;
    fabric_lid lid = part->dest->lid;

    for (uint32_t start = first, end; start < (end = part->routed); start = end) {
        for (const uint32_t *at = order + start; at < order + end; at++)
            links[*at] = graph.switches[*at].first_port + exits[*at][lid];
        for (const uint32_t *at = order + start; at < order + end; at++) {
            links[*at] = graph.link_at_port[links[*at]];
            nexts[*at] = graph.links[links[*at]].to;
            part->flows[*at] = 0;
            __builtin_prefetch(&breaks->router->usage.loads[links[*at]]);
        }
        for (const uint32_t *at = order + start; at < order + end; at++)
            queue(part, nexts[*at]);
    }
    find_depths(part, first);
}

static void read_neighbours(struct route_breaks *breaks, const struct gaps *gaps)
{
    const struct route_graph *graph = &breaks->router->graph;
    uint32_t first = breaks->part.routed;

    for (const uint32_t *at = gaps->all; at < gaps->all + gaps->open; at++) {
        const struct route_link *link = &graph->links[graph->switches[*at].first_link];

        for (const struct route_link *end = &graph->links[graph->switches[*at].end_link];
             link < end; link++)
            queue(&breaks->part, link->to);
    }
    read_queued(breaks, first);
}

/* ---- Gaps that carry no traffic ---- */

/* Most gaps are entries that no host uses. They need a short route and no balance, and the LIDs of
 * one switch mostly break alike. So one search serves them all. */
static struct span *precedent_of(const struct route_breaks *breaks, const struct gaps *gaps)
{
    const struct route_dest *dest = breaks->part.dest;

    return &breaks->precedents[dest->weight ? dest->egress
                                            : breaks->router->graph.switch_count + gaps->count];
}

static void repeat_step(struct route_breaks *breaks, const struct step *step)
{
    struct route_cdg *cdg = &breaks->router->cdg;
    struct route_sink_tree *part = &breaks->part;
    uint32_t to = part->graph->links[step->link].to;
    enum route_dep_state worst = part->dest->weight ? ROUTE_DEP_FORWARD : ROUTE_DEP_ADMITTED;

    if (part->depths[step->at] != ROUTE_NONE)
        return;
    if (part->depths[to] == UNREAD) {
        queue(part, to);
        read_queued(breaks, part->routed - 1);
    }
    if (part->depths[to] >= step->depth)
        return;

    enum route_dep_state state = route_cdg_classify_after(cdg, part->links, step->link);
    if (state > worst ||
        (state != ROUTE_DEP_ADMITTED && !route_cdg_admit_after(cdg, part->links, step->link, 1)))
        return;
    part->links[step->at] = step->link;
    part->depths[step->at] = part->depths[to] + 1;
    part->order[part->routed++] = step->at;
}

static void follow_precedent(struct route_breaks *breaks, struct gaps *gaps)
{
    const struct span *precedent = precedent_of(breaks, gaps);

    for (uint32_t i = precedent->first; i < precedent->end; i++)
        repeat_step(breaks, &breaks->steps.items[i]);
    gaps->open = 0;
    for (uint32_t i = 0; i < gaps->count; i++) {
        uint32_t at = gaps->all[i];

        if (!route_sink_delivers(&breaks->part, at)) {
            gaps->all[i] = gaps->all[gaps->open];
            gaps->all[gaps->open++] = at;
        }
    }
}

/* The gaps are in the part's order as they were filled, among the switches that were read. */
static void set_precedent(struct route_breaks *breaks, const struct gaps *gaps)
{
    const struct route_sink_tree *part = &breaks->part;
    uint32_t *is_gap = part->scratch;
    uint32_t first = (uint32_t)breaks->steps.count;

    ROUTE_EACH_ROUTED(at, part)
        is_gap[*at] = false;
    for (uint32_t i = 0; i < gaps->count; i++)
        is_gap[gaps->all[i]] = true;
    ROUTE_EACH_ROUTED(at, part) {
        if (is_gap[*at])
            ROUTE_PUT(breaks->steps, ((struct step){*at, part->links[*at], part->depths[*at]}));
    }
    *precedent_of(breaks, gaps) = (struct span){first, (uint32_t)breaks->steps.count};
}

/* ---- Mending ---- */

static void write_gaps(struct route_router *router, const struct route_sink_tree *tree,
                       const struct gaps *gaps)
{
    for (const uint32_t *at = gaps->all; at < gaps->all + gaps->count; at++)
        route_lfts_set(&router->lfts, *at, tree->dest->lid,
                       router->graph.links[tree->links[*at]].port);
}

static bool mend_part(struct route_breaks *breaks, struct route_grower *grower,
                      const struct route_costs *costs, const struct route_dest *dest,
                      struct gaps *gaps)
{
    struct route_sink_tree *part = &breaks->part;
    bool is_idle = !dest->weight || !gaps->with_hosts;
    bool is_mended = true;

    start_part(breaks, dest, gaps);
    if (is_idle && !gaps->any_frozen)
        follow_precedent(breaks, gaps);
    if (gaps->open) {
        read_neighbours(breaks, gaps);
        is_mended = route_grow_gaps(grower, costs, part, gaps->all, gaps->open);
        if (is_mended && is_idle && !gaps->any_frozen)
            set_precedent(breaks, gaps);
    }
    if (is_mended)
        write_gaps(breaks->router, part, gaps);
    if (is_mended && !is_idle)
        route_sink_add_load(part, breaks->router->usage.loads, 1);
    forget_part(part, gaps);
    return is_mended;
}

static bool mend_whole(struct route_router *router, struct route_grower *grower,
                       const struct route_costs *costs, const struct route_dest *dest,
                       const struct gaps *gaps)
{
    route_open(router, dest);

    bool is_mended = route_grow_gaps(grower, costs, &router->tree, gaps->all, gaps->count);
    if (is_mended)
        write_gaps(router, &router->tree, gaps);
    else
        route_sink_read(&router->tree, &router->lfts, dest);
    route_sink_add_load(&router->tree, router->usage.loads, 1);
    return is_mended;
}

bool route_breaks_mend(struct route_breaks *breaks, struct route_grower *grower,
                       const struct route_costs *costs, const struct route_dest *dest)
{
    const struct route_graph *graph = &breaks->router->graph;
    struct gaps gaps = list_gaps(breaks, dest->lid);

    /* Hosts keep to the LID's other routes only if the flows on those are known. */
    if (dest->weight &&
        gaps.with_a_choice * graph->most_links * WORTH_READING >= graph->switch_count)
        return mend_whole(breaks->router, grower, costs, dest, &gaps);
    return mend_part(breaks, grower, costs, dest, &gaps);
}
