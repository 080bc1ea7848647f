#include "route/core/improve.h"

#include "cs/alloc.h"

#include <math.h>
#include <stdlib.h>

struct route_improver route_improver_create(struct route_router *router, float least_gain)
{
    return (struct route_improver){
        .prices = route_prices_now(router, ROUTE_KNEE_TO_LOWER_PEAK),
        .turns = &router->turns,
        .least_gain = least_gain,
        .onward = cs_alloc(router->graph.switch_count, sizeof(float)),
    };
}

void route_improver_free(struct route_improver *improver)
{
    free(improver->onward);
}

static void send_on(struct route_column *column, uint32_t at, int32_t hosts)
{
    while (hosts && column->links[at] != ROUTE_NONE) {
        at = route_column_next(column, at);
        column->flows[at] += (uint32_t)hosts;
    }
}

static bool is_blocked(const struct route_improver *improver, const struct route_column *column,
                       uint32_t link)
{
    const struct route_turns *turns = &improver->prices.router->turns;

    return route_turns_judge_after(turns, column->links, link) == ROUTE_TURN_BLOCKED;
}

/* Whether the switch's link, just changed, fits both the way on and those who forward to it. */
static bool fits(const struct route_improver *improver, const struct route_column *column,
                 uint32_t at)
{
    const struct route_graph *graph = column->graph;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t inward = graph->links[link].back;

        if (column->links[graph->links[link].to] == inward && is_blocked(improver, column, inward))
            return false;
    }
    if (!improver->turns)
        return true;
    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t from = graph->links[link].to;
        uint32_t inward = graph->links[link].back;

        if (column->links[from] == inward &&
            !route_turns_admit_after(improver->turns, column->links, inward,
                                     route_column_lanes(column, from)))
            return false;
    }
    return route_turns_admit_after(improver->turns, column->links, column->links[at],
                                   route_column_lanes(column, at));
}

struct move {
    uint32_t link;
    float price;
};

/* The links that are cheaper than 'limit', and at most one hop longer. Returns how many. */
static unsigned list_moves(struct route_improver *improver, const struct route_column *column,
                           uint32_t at, float limit, struct move *moves)
{
    const struct route_graph *graph = column->graph;
    uint32_t hosts = column->flows[at];
    /* An idle entry only ever gets shorter, so that it can attract traffic again. */
    uint32_t deepest = hosts ? column->depths[at] : column->depths[at] - 2;
    unsigned count = 0;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;
        float price = improver->crowding[graph->links[link].port];

        if (column->depths[to] > deepest || link == column->links[at] ||
            price + route_price_link(&improver->prices, link, 0, 0) + improver->onward[to] >= limit)
            continue;
        improver->steps += column->depths[at];
        price += route_price_way(&improver->prices, column, at, link, limit - price);
        if (price < limit && !is_blocked(improver, column, link))
            moves[count++] = (struct move){link, price};
    }
    return count;
}

static struct move take_cheapest(struct move *moves, unsigned *count)
{
    struct move *cheapest = moves;

    for (struct move *move = moves; move < moves + *count; move++)
        cheapest = move->price < cheapest->price ? move : cheapest;

    struct move taken = *cheapest;
    *cheapest = moves[--*count];
    return taken;
}

static float improve_switch(struct route_improver *improver, struct route_column *column,
                            uint32_t at)
{
    uint32_t hosts = column->flows[at];
    uint32_t old = column->links[at];
    struct move moves[FABRIC_MAX_PORTS];
    float gain = 0;

    send_on(column, at, -(int32_t)hosts);
    route_price_crowding(&improver->prices, column, at, improver->crowding);

    float price = improver->crowding[column->graph->links[old].port] +
                  route_price_way(&improver->prices, column, at, old, INFINITY);
    unsigned count =
        list_moves(improver, column, at, hosts ? price - improver->least_gain : INFINITY, moves);
    while (count) {
        struct move move = take_cheapest(moves, &count);

        column->links[at] = move.link;
        if (fits(improver, column, at)) {
            gain = (price - move.price) * (float)CS_MAX(hosts, 1);
            break;
        }
        column->links[at] = old;
    }
    send_on(column, at, (int32_t)hosts);
    return gain;
}

static bool has_a_shorter_way(const struct route_column *column, uint32_t at)
{
    const struct route_graph *graph = column->graph;
    uint32_t depth = column->depths[at];

    ROUTE_EACH_LINK_OF(link, graph, at) {
        if (column->depths[graph->links[link].to] + 1 < depth)
            return true;
    }
    return false;
}

static void follow_link(struct route_improver *improver, struct route_column *column, uint32_t at)
{
    uint32_t next = route_column_next(column, at);
    float own = (float)column->target->weight * (float)column->flows[at];

    column->depths[at] = column->depths[next] + 1;
    improver->onward[at] =
        improver->onward[next] + route_price_link(&improver->prices, column->links[at], own, 0);
}

float route_improve(struct route_improver *improver, struct route_column *column)
{
    const uint32_t *end = column->order + column->routed;
    bool has_moved = false;
    float gain = 0;

    improver->onward[column->target->home] = 0;
    for (const uint32_t *at = column->order + 1; at < end; at++)
        follow_link(improver, column, *at);
    for (const uint32_t *at = column->order + 1; at < end; at++) {
        uint32_t old = column->links[*at];

        if (has_moved)
            follow_link(improver, column, *at);
        if (column->flows[*at] || (column->depths[*at] > 2 && has_a_shorter_way(column, *at)))
            gain += improve_switch(improver, column, *at);
        if (column->links[*at] != old) {
            follow_link(improver, column, *at);
            has_moved = true;
        }
    }
    improver->steps += column->graph->link_count;
    if (has_moved)
        route_column_trace(column);
    return gain;
}
