#include "route/core/grow.h"

#include "cs/alloc.h"

#include <math.h>

#include <stdlib.h>

/* Where length comes first, a hop outweighs any load, and a needless search any length. */
#define LONG_HOP 1000.0F
#define LAST_RESORT (16 * LONG_HOP)

/* What a switch gives to keep its old link, which saves writing its table. */
#define PRICE_OF_A_WRITE 0.3F

struct candidate {
    float price;
    uint32_t at;
};

/* A binary heap of switches, the cheapest first. One may be in it several times. */
struct heap {
    struct candidate *offers;
    size_t count;
    size_t room;
};

static void heap_push(struct heap *heap, struct candidate offer)
{
    size_t hole = heap->count++;

    if (heap->count > heap->room)
        heap->offers = cs_grow(heap->offers, &heap->room, heap->count, sizeof(offer));
    while (hole && offer.price < heap->offers[(hole - 1) / 2].price) {
        heap->offers[hole] = heap->offers[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap->offers[hole] = offer;
}

static struct candidate heap_pop(struct heap *heap)
{
    struct candidate *offers = heap->offers;
    struct candidate cheapest = offers[0];
    struct candidate last = offers[--heap->count];
    size_t hole = 0;

    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        child += child + 1 < heap->count && offers[child + 1].price < offers[child].price;
        if (last.price <= offers[child].price)
            break;
        offers[hole] = offers[child];
        hole = child;
    }
    offers[hole] = last;
    return cheapest;
}

struct route_grower {
    struct route_router *router;
    struct route_column *column;
    const struct route_prices *prices;
    bool is_free;
    float hop;
    float toll;
    int64_t effort_floor; /* below this, searches are kept for switches that have no other way */

    /* For each switch. */
    uint32_t *wishes; /* its old link, while it has no route */
    float *fares;     /* hops and tolls on its route */
    float *offers;    /* the lowest in the heap */
    uint32_t *gaps;
    uint32_t gap_count;

    struct heap heap;
    float crowding[UINT8_MAX + 1];
};

struct route_grower *route_grower_create(struct route_router *router)
{
    struct route_grower *grower = cs_alloc(1, sizeof(*grower));
    uint32_t count = router->graph.switch_count;

    grower->router = router;
    grower->column = &router->column;
    grower->effort_floor = router->turns.effort / 2;
    grower->wishes = cs_alloc(count, sizeof(*grower->wishes));
    grower->fares = cs_alloc(count, sizeof(*grower->fares));
    grower->offers = cs_alloc(count, sizeof(*grower->offers));
    grower->gaps = cs_alloc(count, sizeof(*grower->gaps));
    return grower;
}

void route_grower_free(struct route_grower *grower)
{
    free(grower->wishes);
    free(grower->fares);
    free(grower->offers);
    free(grower->gaps);
    free(grower->heap.offers);
    free(grower);
}

static uint32_t link_or_wish(const struct route_grower *grower, uint32_t at)
{
    return route_column_delivers(grower->column, at) ? grower->column->links[at]
                                                     : grower->wishes[at];
}

/* Traffic that waits behind a gap is expected to go on as it did, until its switch decides. */
static void send_on(struct route_grower *grower, uint32_t link, int32_t hosts)
{
    while (hosts && link != ROUTE_NONE) {
        uint32_t at = grower->router->graph.links[link].to;

        grower->column->flows[at] += (uint32_t)hosts;
        link = link_or_wish(grower, at);
    }
}

static bool wishes_end(const struct route_grower *grower, uint32_t at)
{
    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        if (grower->wishes[at] == ROUTE_NONE)
            return true;
        at = grower->router->graph.links[grower->wishes[at]].to;
    }
    return false;
}

static void find_gaps(struct route_grower *grower)
{
    const struct route_graph *graph = &grower->router->graph;
    struct route_column *column = grower->column;
    uint32_t island = graph->switches[column->target->home].island;

    grower->gap_count = 0;
    ROUTE_EACH_SWITCH(at, graph) {
        if (route_column_delivers(column, at)) {
            grower->fares[at] = grower->hop * (float)column->depths[at];
            continue;
        }
        grower->wishes[at] = column->links[at];
        grower->offers[at] = INFINITY;
        column->links[at] = ROUTE_NONE;
        if (graph->switches[at].island == island)
            grower->gaps[grower->gap_count++] = at;
    }
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!wishes_end(grower, *gap))
            grower->wishes[*gap] = ROUTE_NONE;
    }
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++)
        send_on(grower, grower->wishes[*gap], graph->switches[*gap].hosts);
}

static float toll_of(const struct route_grower *grower, uint32_t at, uint32_t link)
{
    const struct route_router *router = grower->router;
    enum route_turn_state state =
        route_turns_judge_after(&router->turns, grower->column->links, link);

    if (state == ROUTE_TURN_ADMITTED ||
        (state == ROUTE_TURN_FORWARD && grower->column->target->weight))
        return 0;
    if (grower->is_free)
        return grower->toll;
    if (state == ROUTE_TURN_BLOCKED)
        return INFINITY;

    bool is_worth_a_search = router->graph.switches[at].hosts && grower->column->target->weight &&
                             router->turns.effort > grower->effort_floor;
    return is_worth_a_search ? grower->toll : LAST_RESORT;
}

/* 'link' leads to a switch with a route. */
static float fare_by(const struct route_grower *grower, uint32_t at, uint32_t link)
{
    return grower->fares[grower->router->graph.links[link].to] + grower->hop +
           toll_of(grower, at, link);
}

static void offer(struct route_grower *grower, uint32_t at, float price)
{
    if (price < grower->offers[at]) {
        grower->offers[at] = price;
        heap_push(&grower->heap, (struct candidate){price, at});
    }
}

static void seek_offers(struct route_grower *grower, uint32_t at)
{
    const struct route_graph *graph = &grower->router->graph;
    float lowest = INFINITY;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;

        if (route_column_delivers(grower->column, to) && grower->fares[to] + grower->hop < lowest)
            lowest = fminf(lowest, fare_by(grower, at, link));
    }
    grower->offers[at] = INFINITY;
    offer(grower, at, lowest);
}

struct choice {
    uint32_t link;
    float fare;
    float price; /* without the fare */
};

static struct choice choose(struct route_grower *grower, uint32_t at)
{
    const struct route_graph *graph = &grower->router->graph;
    const struct route_column *column = grower->column;
    struct choice best = {.link = ROUTE_NONE};
    float lowest = INFINITY;

    route_price_crowding(grower->prices, column, at, grower->crowding);
    ROUTE_EACH_LINK_OF(link, graph, at) {
        if (!route_column_delivers(column, graph->links[link].to))
            continue;

        float fare = fare_by(grower, at, link);
        float fixed = fare + grower->crowding[graph->links[link].port];
        if (link == grower->wishes[at])
            fixed -= PRICE_OF_A_WRITE;
        if (fixed >= lowest)
            continue;

        float price = route_price_way(grower->prices, column, at, link, lowest - fixed);
        if (fixed + price < lowest) {
            lowest = fixed + price;
            best = (struct choice){link, fare, price};
        }
    }
    return best;
}

static void attach(struct route_grower *grower, uint32_t at, uint32_t link, float fare)
{
    struct route_column *column = grower->column;

    if (link != grower->wishes[at]) {
        send_on(grower, grower->wishes[at], -(int32_t)column->flows[at]);
        send_on(grower, link, (int32_t)column->flows[at]);
        /* No other route should rely on an entry that may never be written. */
        if (grower->router->graph.switches[at].is_frozen)
            fare += 2 * LAST_RESORT;
    }
    column->links[at] = link;
    column->depths[at] = column->depths[route_column_next(column, at)] + 1;
    column->routed++;
    grower->fares[at] = fare;
}

/* 'price' is that of the switch's own route. */
static void offer_to_neighbours(struct route_grower *grower, uint32_t at, float price)
{
    const struct route_graph *graph = &grower->router->graph;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t from = graph->links[link].to;
        uint32_t inward = graph->links[link].back;

        if (route_column_delivers(grower->column, from))
            continue;

        float rest = price + route_price_link(grower->prices, inward, 0, 0);
        if (grower->fares[at] + grower->hop + rest < grower->offers[from])
            offer(grower, from, fare_by(grower, from, inward) + rest);
    }
}

static void take_offer(struct route_grower *grower, uint32_t at)
{
    int32_t hosts = (int32_t)grower->column->flows[at];

    send_on(grower, grower->wishes[at], -hosts);

    struct choice best = choose(grower, at);
    send_on(grower, grower->wishes[at], hosts);

    if (best.link != ROUTE_NONE &&
        (grower->is_free ||
         route_turns_admit_after(&grower->router->turns, grower->column->links, best.link, 1))) {
        attach(grower, at, best.link, best.fare);
        offer_to_neighbours(grower, at, best.price);
    } else if (best.link != ROUTE_NONE) {
        seek_offers(grower, at);
    } else {
        grower->offers[at] = INFINITY;
    }
}

static void fill_gaps(struct route_grower *grower)
{
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!route_column_delivers(grower->column, *gap))
            seek_offers(grower, *gap);
    }
    while (grower->heap.count) {
        struct candidate next = heap_pop(&grower->heap);

        if (!route_column_delivers(grower->column, next.at) &&
            next.price == grower->offers[next.at])
            take_offer(grower, next.at);
    }
}

/* Routes to a switch carry next to nothing, and a turn that they added might later block the hosts
 * that come up. So they take new ones only as a last resort. This is the quick way for most. */
static void lean_on_backbone(struct route_grower *grower)
{
    const struct route_router *router = grower->router;
    struct route_column *column = grower->column;

    ROUTE_EACH_SWITCH(i, &router->graph) {
        uint32_t at = router->backbone.order[i];
        uint32_t link = router->backbone.links[at];

        if (route_column_delivers(column, at) || grower->wishes[at] != ROUTE_NONE ||
            link == ROUTE_NONE)
            continue;

        uint32_t to = router->graph.links[link].to;
        if (route_column_delivers(column, to) && grower->fares[to] < LAST_RESORT &&
            route_turns_judge_after(&router->turns, column->links, link) == ROUTE_TURN_ADMITTED)
            attach(grower, at, link, grower->fares[to] + grower->hop);
    }
}

static bool may_keep(struct route_grower *grower, uint32_t link)
{
    struct route_turns *turns = &grower->router->turns;
    const struct route_column *column = grower->column;

    if (!column->target->weight)
        return route_turns_judge_after(turns, column->links, link) == ROUTE_TURN_ADMITTED;
    return route_turns_admit_after(turns, column->links, link, 1);
}

void route_prune(struct route_grower *grower)
{
    struct route_column *column = grower->column;
    bool any = false;

    for (uint32_t i = 1; i < column->routed; i++) {
        uint32_t at = column->order[i];

        if (!route_column_delivers(column, route_column_next(column, at))) {
            column->depths[at] = ROUTE_NONE;
        } else if (!may_keep(grower, column->links[at])) {
            column->links[at] = column->depths[at] = ROUTE_NONE;
            any = true;
        }
    }
    if (any)
        route_column_trace(column);
}

/* The link along the backbone from a switch towards the home. */
static uint32_t backbone_link(const struct route_router *router, uint32_t at, uint32_t home)
{
    const struct route_link *links = router->graph.links;

    for (uint32_t up = router->backbone.links[home]; up != ROUTE_NONE;
         up = router->backbone.links[links[up].to]) {
        if (links[up].to == at)
            return links[up].back;
    }
    return router->backbone.links[at];
}

/* A pinned switch is never cut again, as its whole route is pinned. So this ends. */
static void pin_first_gap(struct route_grower *grower)
{
    struct route_column *column = grower->column;
    uint32_t home = column->target->home;
    uint32_t at = ROUTE_NONE;

    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!route_column_delivers(column, *gap)) {
            at = at == ROUTE_NONE ? *gap : at;
            column->links[*gap] = grower->wishes[*gap];
        }
    }
    for (; at != home; at = route_column_next(column, at))
        column->links[at] = backbone_link(grower->router, at, home);
    route_column_trace(column);
}

void route_grow(struct route_grower *grower, const struct route_prices *prices)
{
    grower->prices = prices;
    grower->is_free = false;
    grower->hop = LONG_HOP;
    grower->toll = LONG_HOP / 4;
    while (!route_column_is_whole(grower->column)) {
        find_gaps(grower);
        if (!grower->column->target->weight)
            lean_on_backbone(grower);
        fill_gaps(grower);
        if (route_column_is_whole(grower->column)) {
            route_column_trace(grower->column);
        } else {
            pin_first_gap(grower);
            route_prune(grower);
        }
    }
}

void route_grow_freely(struct route_grower *grower, struct route_column *column,
                       const struct route_prices *prices, float toll)
{
    grower->column = column;
    grower->prices = prices;
    grower->is_free = true;
    grower->hop = 0;
    grower->toll = toll;
    ROUTE_EACH_SWITCH(at, &grower->router->graph)
        grower->column->links[at] = ROUTE_NONE;
    route_column_trace(grower->column);
    find_gaps(grower);
    fill_gaps(grower);
    route_column_trace(grower->column);
    grower->column = &grower->router->column;
}
