#include "route/core/cost.h"

#include "cs/alloc.h"

#include <string.h>

#define COLLISION_COST 0.5 /* of colliding with as many flows in a shift as the mean link has */
#define STEEPNESS 3.0F
#define SHARING_COST 0.5F
#define ROUNDING 1.00001F
#define SIBLING_COST 6.0F

struct route_costs route_costs_now(const struct route_router *router, float knee_share)
{
    const struct route_graph *graph = &router->graph;
    double total = 0;
    double peak = route_peak_load(graph, router->usage.loads);

    for (uint32_t link = 0; link < graph->link_count; link++)
        total += (double)router->usage.loads[link] * graph->links[link].slowness;
    if (total <= 0) {
        /* Nothing is routed yet, so assume that each pair of hosts crosses one link. */
        double hosts = router->dests.computer_count + 1.0;

        total = hosts * hosts * ROUTE_FIRST_LID_WEIGHT;
        peak = total;
    }

    double scale = graph->link_count / total;
    return (struct route_costs){router,       router->usage.loads,
                                (float)scale, (float)(peak * scale) * knee_share,
                                INFINITY,     STEEPNESS};
}

void route_costs_cap(struct route_costs *costs)
{
    costs->headroom =
        (float)route_peak_load(&costs->router->graph, costs->loads) * costs->scale * ROUNDING -
        costs->knee;
}

float route_cost_of_loads(const struct route_costs *costs, const struct route_sink_tree *tree,
                          uint32_t at, uint32_t link, float limit)
{
    const struct route_link *links = tree->graph->links;
    float weight = CS_MAX(tree->dest->weight, 1);
    float added = weight * (float)CS_MAX(tree->flows[at], 1);
    float cost = route_cost_of_link(costs, link, 0, added);

    for (uint32_t on = links[link].to; tree->links[on] != ROUTE_NONE;
         on = route_sink_next(tree, on)) {
        if (on == at || cost >= limit)
            return INFINITY;
        cost += route_cost_of_link(costs, tree->links[on], weight * (float)tree->flows[on], added);
    }
    return cost;
}

float route_cost_of_shifts(const struct route_costs *costs, const struct route_sink_tree *tree,
                           uint32_t at, uint32_t link, float limit)
{
    const struct route_shifts *shifts = &costs->router->shifts;

    if (!route_shifts_cover(shifts, tree->dest))
        return 0;
    return ROUTE_SHIFT_COST * route_shifts_loss(shifts, tree, at, link, limit / ROUTE_SHIFT_COST);
}

float route_cost_of_path(const struct route_costs *costs, const struct route_sink_tree *tree,
                         uint32_t at, uint32_t link, float limit)
{
    float cost = route_cost_of_loads(costs, tree, at, link, limit);

    return cost < limit ? cost + route_cost_of_shifts(costs, tree, at, link, limit - cost) : cost;
}

/* The most promising one is priced first, so that its cost rules out most of the others. */
struct route_offer *route_cheapest_offer(const struct route_costs *costs,
                                         const struct route_sink_tree *tree, uint32_t at,
                                         struct route_offer *offers, unsigned count, float limit)
{
    struct route_offer *cheapest = NULL;
    unsigned first = 0;

    for (unsigned i = 1; i < count; i++)
        first = offers[i].cost < offers[first].cost ? i : first;
    for (unsigned i = 0; i < count; i++) {
        struct route_offer *offer = &offers[i == 0 ? first : i == first ? 0 : i];

        if (offer->cost >= limit)
            continue;

        float cost = route_cost_of_shifts(costs, tree, at, offer->link, limit - offer->cost);
        if (offer->cost + cost >= limit)
            continue;
        cost += offer->extra;
        cost += route_cost_of_loads(costs, tree, at, offer->link, limit - cost);
        if (cost < limit) {
            limit = offer->cost = cost;
            cheapest = offer;
        }
    }
    return cheapest;
}

/* Two destinations d ranks apart both get this switch's traffic in (computers - d) shifts. */
static void cost_neighbours(const struct route_costs *costs, const struct route_sink_tree *tree,
                            uint32_t at, float by_port[UINT8_MAX + 1])
{
    const struct route_dests *dests = &costs->router->dests;
    const uint8_t *exits = costs->router->lfts.exits[at];
    uint32_t count = dests->computer_count;
    uint32_t ahead = tree->dest->rank;
    uint32_t behind = tree->dest->rank;
    float unit = SHARING_COST / (float)tree->flows[at];

    for (uint32_t shifts = tree->graph->switches[at].computers; shifts-- > 1;) {
        ahead = ahead + 1 < count ? ahead + 1 : 0;
        behind = behind ? behind - 1 : count - 1;
        by_port[exits[dests->all[ahead].lid]] += unit * (float)shifts;
        by_port[exits[dests->all[behind].lid]] += unit * (float)shifts;
    }
}

void route_cost_of_sharing(const struct route_costs *costs, const struct route_sink_tree *tree,
                           uint32_t at, float by_port[UINT8_MAX + 1])
{
    const struct route_switch *from = &tree->graph->switches[at];
    const struct route_dest *dest = tree->dest;
    const uint8_t *siblings = costs->router->lfts.exits[at] + dest->lid - dest->offset;

    memset(by_port, 0, (from->port_count + 1U) * sizeof(*by_port));
    if (!from->hosts || !dest->weight)
        return;

    float sibling_cost =
        SIBLING_COST * (float)from->hosts / (float)tree->flows[at] / (float)dest->weight;
    for (unsigned offset = 0; offset < dest->lids; offset++)
        by_port[siblings[offset]] += offset == dest->offset ? 0 : sibling_cost;
    if (dest->rank != ROUTE_NONE && !dest->offset && !costs->router->shifts.flows)
        cost_neighbours(costs, tree, at, by_port);
}

double route_cost_of_tree(const struct route_costs *costs, const struct route_sink_tree *tree)
{
    const struct route_shifts *shifts = &costs->router->shifts;
    float sharing[UINT8_MAX + 1];
    double cost = 0;

    ROUTE_EACH_ROUTED(at, tree) {
        uint32_t link = tree->links[*at];
        float traffic = (float)tree->dest->weight * (float)tree->flows[*at];

        if (!tree->flows[*at])
            continue;
        route_cost_of_sharing(costs, tree, *at, sharing);
        cost += (double)tree->flows[*at] * (route_cost_of_link(costs, link, 0, traffic) +
                                            sharing[tree->graph->links[link].port]);
    }
    if (route_shifts_cover(shifts, tree->dest))
        cost += COLLISION_COST * costs->scale * ROUTE_FIRST_LID_WEIGHT * shifts->computer_count *
                route_shifts_collisions(shifts, tree);
    return cost;
}
