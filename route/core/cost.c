#include "route/core/cost.h"

#include "cs/alloc.h"

#include <math.h>
#include <string.h>

#define SHIFT_PRICE 3.43F /* of losing all bandwidth in a shift */
#define MEETING_PRICE 0.5 /* of meeting as many flows in a shift as the mean link has */
#define CROWDING_PRICE 0.5F
#define ROUNDING 1.00001F
#define SIBLING_PRICE 6.0F

struct route_prices route_prices_now(const struct route_router *router, float knee_share)
{
    const struct route_graph *graph = &router->graph;
    double total = 0;
    double peak = route_peak_load(graph, router->survey.loads);

    for (uint32_t link = 0; link < graph->link_count; link++)
        total += (double)router->survey.loads[link] * graph->links[link].slowness;
    if (total <= 0) {
        /* Nothing is routed yet, so take one link for each pair of hosts. */
        double hosts = router->targets.computer_count + 1.0;

        total = hosts * hosts * ROUTE_FIRST_LID_WEIGHT;
        peak = total;
    }

    double scale = graph->link_count / total;
    return (struct route_prices){router, router->survey.loads, (float)scale,
                                 (float)(peak * scale) * knee_share, INFINITY};
}

void route_prices_cap(struct route_prices *prices)
{
    prices->headroom =
        (float)route_peak_load(&prices->router->graph, prices->loads) * prices->scale * ROUNDING -
        prices->knee;
}

float route_price_way(const struct route_prices *prices, const struct route_column *column,
                      uint32_t at, uint32_t link, float limit)
{
    const struct route_shifts *shifts = &prices->router->shifts;
    const struct route_link *links = column->graph->links;
    float weight = CS_MAX(column->target->weight, 1);
    float added = weight * (float)CS_MAX(column->flows[at], 1);
    float price = route_price_link(prices, link, 0, added);

    for (uint32_t on = links[link].to; column->links[on] != ROUTE_NONE;
         on = route_column_next(column, on)) {
        if (on == at || price >= limit)
            return INFINITY;
        price +=
            route_price_link(prices, column->links[on], weight * (float)column->flows[on], added);
    }
    if (price < limit && route_shifts_cover(shifts, column->target))
        price += SHIFT_PRICE * route_shifts_loss(shifts, column, at, link);
    return price;
}

/* When every host sends to the one k places on, two targets that are d apart get traffic from this
 * switch at once for (computers - d) values of k. */
static void price_neighbours(const struct route_prices *prices, const struct route_column *column,
                             uint32_t at, float by_port[UINT8_MAX + 1])
{
    const struct route_targets *targets = &prices->router->targets;
    const uint8_t *exits = prices->router->rows.exits[at];
    uint32_t count = targets->computer_count;
    uint32_t ahead = column->target->place;
    uint32_t behind = column->target->place;
    float unit = CROWDING_PRICE / (float)column->flows[at];

    for (uint32_t shifts = column->graph->switches[at].computers; shifts-- > 1;) {
        ahead = ahead + 1 < count ? ahead + 1 : 0;
        behind = behind ? behind - 1 : count - 1;
        by_port[exits[targets->all[ahead].lid]] += unit * (float)shifts;
        by_port[exits[targets->all[behind].lid]] += unit * (float)shifts;
    }
}

void route_price_crowding(const struct route_prices *prices, const struct route_column *column,
                          uint32_t at, float by_port[UINT8_MAX + 1])
{
    const struct route_switch *from = &column->graph->switches[at];
    const struct route_target *target = column->target;
    const uint8_t *siblings = prices->router->rows.exits[at] + target->lid - target->offset;

    memset(by_port, 0, (from->port_count + 1U) * sizeof(*by_port));
    if (!from->hosts || !target->weight)
        return;

    float sibling_price =
        SIBLING_PRICE * (float)from->hosts / (float)column->flows[at] / (float)target->weight;
    for (unsigned offset = 0; offset < target->lids; offset++)
        by_port[siblings[offset]] += offset == target->offset ? 0 : sibling_price;
    if (target->place != ROUTE_NONE && !target->offset && !prices->router->shifts.flows)
        price_neighbours(prices, column, at, by_port);
}

double route_price_column(const struct route_prices *prices, const struct route_column *column)
{
    const struct route_shifts *shifts = &prices->router->shifts;
    float crowding[UINT8_MAX + 1];
    double price = 0;

    for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
        uint32_t link = column->links[*at];
        float traffic = (float)column->target->weight * (float)column->flows[*at];

        if (!column->flows[*at])
            continue;
        route_price_crowding(prices, column, *at, crowding);
        price += (double)column->flows[*at] * (route_price_link(prices, link, 0, traffic) +
                                               crowding[column->graph->links[link].port]);
    }
    if (route_shifts_cover(shifts, column->target))
        price += MEETING_PRICE * prices->scale * ROUTE_FIRST_LID_WEIGHT * shifts->computer_count *
                 route_shifts_meetings(shifts, column);
    return price;
}
