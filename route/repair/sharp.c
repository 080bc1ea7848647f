#include "route/repair/sharp.h"

#include "cs/alloc.h"
#include "route/core/cost.h"
#include "route/repair/repair.h"

#include <stdlib.h>

struct pairer {
    struct route_router *router;
    fabric_lid *lids; /* for each switch: the first of its aggregation node, or 0 */
    uint32_t *cables; /* for each neighbour of the switch at hand: its best link so far */
    struct route_grower *grower; /* made when first needed */
    struct route_costs costs;
};

/* The same for both directions of a cable. The escape tree's comes second, since the dependencies
 * of the routes that go on by it are admitted already. */
static unsigned merit_of(const struct pairer *pairer, uint32_t link)
{
    enum {
        IN_FORCE = 1,
        IN_ESCAPE_TREE = 1 << 2,
        CANNOT_CHANGE = 1 << 3,
        IN_FORCE_BOTH_WAYS = 1 << 5,
    };
    const struct route_router *router = pairer->router;
    const struct route_graph *graph = &router->graph;
    uint32_t ways[] = {link, graph->links[link].back};
    unsigned merit = 0, in_force = 0;

    for (const uint32_t *way = ways; way < ways + CS_COUNT(ways); way++) {
        const struct route_link *cable = &graph->links[*way];
        uint32_t from = route_link_from(graph, *way);

        merit += router->escape.links[from] == *way ? IN_ESCAPE_TREE : 0;
        if (route_exit_in_force(router, from, pairer->lids[cable->to]) != cable->port)
            continue;
        in_force++;
        merit += graph->switches[from].is_frozen ? CANNOT_CHANGE : IN_FORCE;
    }
    return merit + (in_force == CS_COUNT(ways) ? IN_FORCE_BOTH_WAYS : 0);
}

/* Of two links between the same switches. Both ends come to the same answer. */
static bool is_better(const struct pairer *pairer, uint32_t a, uint32_t b)
{
    const struct route_link *links = pairer->router->graph.links;
    unsigned merit_a = merit_of(pairer, a), merit_b = merit_of(pairer, b);

    if (merit_a != merit_b)
        return merit_a > merit_b;
    if (links[a].slowness != links[b].slowness)
        return links[a].slowness < links[b].slowness;
    return CS_MIN(a, links[a].back) < CS_MIN(b, links[b].back);
}

/* The links that neighbours must take to the destination, and do not. Returns how many. */
static unsigned list_changes(struct pairer *pairer, const struct route_dest *dest, uint32_t *links)
{
    const struct route_graph *graph = &pairer->router->graph;
    unsigned count = 0;

    ROUTE_EACH_CABLE_OF(link, graph, dest->egress)
        pairer->cables[graph->links[link].to] = link;
    ROUTE_EACH_CABLE_OF(link, graph, dest->egress) {
        uint32_t to = graph->links[link].to;

        if (pairer->lids[to] && link != pairer->cables[to] &&
            is_better(pairer, link, pairer->cables[to]))
            pairer->cables[to] = link;
    }
    ROUTE_EACH_CABLE_OF(link, graph, dest->egress) {
        const struct route_link *out = &graph->links[link];

        if (pairer->lids[out->to] && pairer->cables[out->to] == link &&
            !graph->switches[out->to].is_frozen &&
            pairer->router->lfts.exits[out->to][dest->lid] != out->far_port)
            links[count++] = out->back;
    }
    return count;
}

/* Returns how many the tree has. */
static unsigned list_sharp_hops(const struct route_sink_tree *tree, uint32_t *links)
{
    unsigned count = 0;

    ROUTE_EACH_CABLE_OF(link, tree->graph, tree->dest->egress) {
        const struct route_link *out = &tree->graph->links[link];

        if (tree->links[out->to] == out->back &&
            route_is_sharp_hop(tree->graph, tree->dest, out->back))
            links[count++] = out->back;
    }
    return count;
}

/* The routes that pass those neighbours follow them, or else find another way. False, with nothing
 * changed, if that way would move one of the neighbours in turn. */
static bool try_changes(struct pairer *pairer, const struct route_dest *dest, const uint32_t *links,
                        unsigned count)
{
    struct route_router *router = pairer->router;
    struct route_sink_tree *tree = &router->tree;

    if (!pairer->grower) {
        pairer->grower = route_grower_create(router);
        pairer->costs = route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK);
    }
    route_sink_read(tree, &router->lfts, dest);
    for (unsigned i = 0; i < count; i++)
        tree->links[route_link_from(&router->graph, links[i])] = links[i];
    route_sink_trace(tree);

    uint32_t hops[FABRIC_MAX_PORTS];
    unsigned hop_count = list_sharp_hops(tree, hops);

    ROUTE_EACH_ROUTED(at, tree)
        route_cdg_admit_after(&router->cdg, tree->links, tree->links[*at], 1);
    route_prune(pairer->grower);
    route_grow(pairer->grower, &pairer->costs);
    for (unsigned i = 0; i < hop_count; i++) {
        if (tree->links[route_link_from(&router->graph, hops[i])] != hops[i])
            return false;
    }
    route_close(router);
    return true;
}

static void pair(struct pairer *pairer, const struct route_dest *dest)
{
    uint32_t links[FABRIC_MAX_PORTS];
    unsigned count = list_changes(pairer, dest, links);

    if (!count || try_changes(pairer, dest, links, count))
        return;
    for (unsigned i = 0; count > 1 && i < count; i++)
        try_changes(pairer, dest, &links[i], 1);
}

static bool is_paired(const struct route_dest *dest)
{
    return dest->is_aggregation_node && !dest->departed;
}

void route_pair_aggregation_nodes(struct route_router *router, const bool *is_marked)
{
    const struct route_dests *dests = &router->dests;
    const struct route_dest *first = dests->all + dests->computer_count;
    const struct route_dest *end = dests->all + dests->count;
    struct pairer pairer = {
        .router = router,
        .lids = cs_alloc(router->graph.switch_count, sizeof(fabric_lid)),
        .cables = cs_alloc(router->graph.switch_count, sizeof(uint32_t)),
    };

    /* The routes beside a switch that was never read must stay as they are. */
    if (router->job->fabric->has_unseen_switches)
        end = first;
    for (const struct route_dest *dest = first; dest < end; dest++) {
        if (is_paired(dest) && !dest->offset)
            pairer.lids[dest->egress] = dest->lid;
    }
    for (const struct route_dest *dest = first; dest < end && !route_is_cancelled(router->job);
         dest++) {
        if (is_paired(dest) && (!is_marked || is_marked[dest->egress]))
            pair(&pairer, dest);
    }
    if (pairer.grower)
        route_grower_free(pairer.grower);
    free(pairer.cables);
    free(pairer.lids);
}
