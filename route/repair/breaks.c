/* Repairs the routes that crossed lost links, reading only their entries and those beside them. */
#include "route/repair/cache.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* The depth of a switch that is not in the part of the sink tree at hand. */
#define UNREAD (ROUTE_NONE - 1)

enum {
    /* A whole sink tree is read if it has at most so many switches for each link of the gaps. */
    WORTH_READING = 4
};

/* A switch that sent a LID over a lost link, and all whose routes lead to it. They are the gaps. */
struct subtree {
    uint32_t first_gap, end_gap;
    uint32_t next; /* of the same LID, counted from 1; or 0 */
};

struct route_breaks {
    struct route_router *router;
    const bool *is_lost;
    uint32_t *first_subtrees; /* for each LID, counted from 1; or 0 */
    ROUTE_LIST_OF(struct subtree) subtrees;
    ROUTE_LIST_OF(uint32_t) gaps;

    /* Scratch space. */
    struct route_sink_tree part;
    uint32_t *gaps_of_lid;
};

void route_add_to_path(struct route_router *router, uint32_t at, const struct route_dest *dest,
                       int64_t load)
{
    while (at != dest->egress) {
        uint32_t link = route_link_at(&router->graph, at, router->lfts.exits[at][dest->lid]);

        /* It starts in another component. */
        if (link == ROUTE_NONE)
            return;
        router->usage.loads[link] += load;
        at = router->graph.links[link].to;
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
        route_add_to_path(router, top, dest, -(int64_t)dest->weight * part->flows[top]);

    breaks->gaps.count += count;
    breaks->gaps.items =
        cs_grow(breaks->gaps.items, &breaks->gaps.room, breaks->gaps.count, sizeof(uint32_t));
    memcpy(&breaks->gaps.items[first], part->order, count * sizeof(uint32_t));
    ROUTE_PUT(breaks->subtrees,
              ((struct subtree){first, first + count, breaks->first_subtrees[dest->lid]}));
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
    breaks->is_lost = survey->is_lost;
    breaks->first_subtrees = cs_alloc(router->job->top + 1, sizeof(uint32_t));
    breaks->part = route_sink_create(&router->graph);
    breaks->gaps_of_lid = cs_alloc(router->graph.switch_count, sizeof(uint32_t));
    for (size_t i = 0; i < survey->lost_links.count; i++)
        find_subtrees(breaks, survey->lost_links.items[i], survey->is_doubted);
    ROUTE_EACH_SWITCH(at, &router->graph)
        breaks->part.depths[at] = UNREAD;
    return breaks;
}

void route_breaks_free(struct route_breaks *breaks)
{
    free(breaks->first_subtrees);
    free(breaks->subtrees.items);
    free(breaks->gaps.items);
    route_sink_free(&breaks->part);
    free(breaks->gaps_of_lid);
    free(breaks);
}

bool route_is_broken(const struct route_breaks *breaks, fabric_lid lid)
{
    return breaks->first_subtrees[lid];
}

/* Reads a working route as far as it is not known. What flows on it already would take a search of
 * the whole tree, so that counts among the other destinations' loads. */
static void read_route(struct route_breaks *breaks, uint32_t at)
{
    const struct route_graph *graph = &breaks->router->graph;
    uint8_t *const *exits = breaks->router->lfts.exits;
    struct route_sink_tree *part = &breaks->part;
    fabric_lid lid = part->dest->lid;
    uint32_t first = part->routed, end = first;

    for (; part->depths[at] == UNREAD; at = route_sink_next(part, at)) {
        part->links[at] = graph->link_at_port[graph->switches[at].first_port + exits[at][lid]];
        part->flows[at] = 0;
        part->order[end++] = at;
    }
    for (uint32_t i = first; i < end; i++)
        part->depths[part->order[i]] = part->depths[at] + end - i;
    part->routed = end;
}

struct gaps {
    const uint32_t *all;
    uint32_t count;
    uint32_t with_a_choice; /* that have hosts, and might keep their link */
};

static struct gaps list_gaps(struct route_breaks *breaks, fabric_lid lid)
{
    const struct route_switch *switches = breaks->router->graph.switches;
    struct gaps gaps = {.all = breaks->gaps_of_lid};

    for (uint32_t next = breaks->first_subtrees[lid]; next;) {
        const struct subtree *subtree = &breaks->subtrees.items[next - 1];

        for (uint32_t i = subtree->first_gap; i < subtree->end_gap; i++) {
            breaks->gaps_of_lid[gaps.count++] = breaks->gaps.items[i];
            gaps.with_a_choice += i > subtree->first_gap && switches[breaks->gaps.items[i]].hosts;
        }
        next = subtree->next;
    }
    return gaps;
}

static void read_part(struct route_breaks *breaks, const struct route_dest *dest, struct gaps gaps)
{
    const struct route_graph *graph = &breaks->router->graph;
    struct route_sink_tree *part = &breaks->part;

    part->dest = dest;
    part->order[0] = dest->egress;
    part->routed = 1;
    part->links[dest->egress] = ROUTE_NONE;
    part->depths[dest->egress] = part->flows[dest->egress] = 0;
    for (const uint32_t *at = gaps.all; at < gaps.all + gaps.count; at++) {
        part->links[*at] = route_link_at(graph, *at, breaks->router->lfts.exits[*at][dest->lid]);
        part->depths[*at] = ROUTE_NONE;
        part->flows[*at] = graph->switches[*at].hosts;
    }
    for (const uint32_t *at = gaps.all; at < gaps.all + gaps.count; at++) {
        const struct route_link *link = &graph->links[graph->switches[*at].first_link];

        for (const struct route_link *end = &graph->links[graph->switches[*at].end_link];
             link < end; link++) {
            if (part->depths[link->to] == UNREAD)
                read_route(breaks, link->to);
        }
    }
}

static void forget_part(struct route_sink_tree *part, struct gaps gaps)
{
    for (uint32_t i = 0; i < gaps.count; i++)
        part->depths[gaps.all[i]] = UNREAD;
    for (uint32_t i = 0; i < part->routed; i++)
        part->depths[part->order[i]] = UNREAD;
}

bool route_breaks_mend(struct route_breaks *breaks, struct route_grower *grower,
                       const struct route_costs *costs, const struct route_dest *dest)
{
    struct route_router *router = breaks->router;
    const struct route_graph *graph = &router->graph;
    struct gaps gaps = list_gaps(breaks, dest->lid);
    /* Hosts keep to the LID's other routes only if the flows on those are known. */
    bool reads_all = dest->weight &&
                     gaps.with_a_choice * graph->most_links * WORTH_READING >= graph->switch_count;
    struct route_sink_tree *tree = reads_all ? &router->tree : &breaks->part;

    if (reads_all)
        route_open(router, dest);
    else
        read_part(breaks, dest, gaps);

    bool is_mended = route_grow_gaps(grower, costs, tree, gaps.all, gaps.count);
    for (const uint32_t *at = gaps.all; is_mended && at < gaps.all + gaps.count; at++)
        route_lfts_set(&router->lfts, *at, dest->lid, graph->links[tree->links[*at]].port);
    if (reads_all && !is_mended)
        route_sink_read(tree, &router->lfts, dest);
    if (reads_all || is_mended)
        route_sink_add_load(tree, router->usage.loads, 1);
    if (!reads_all)
        forget_part(tree, gaps);
    return is_mended;
}
