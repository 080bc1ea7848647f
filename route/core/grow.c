/* Completes a sink tree by Dijkstra's algorithm, outwards from the switches that have a route,
 * within what the CDG admits. */
#include "route/core/cost.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* In a repair, a hop outweighs any load, and a needless cycle search any path length. */
#define LONG_HOP 1000.0F
#define SEARCH_PENALTY (LONG_HOP / 4)
#define LAST_RESORT (16 * LONG_HOP)

/* The discount on a switch's old link, since keeping it saves an LFT write. */
#define LFT_WRITE_COST 0.3F

struct candidate {
    float cost;
    uint32_t at;
};

/* A binary heap of switches, the cheapest first. One may be in it several times. */
struct heap {
    struct candidate *items;
    size_t count;
    size_t room;
};

static void heap_push(struct heap *heap, struct candidate item)
{
    size_t hole = heap->count++;

    if (heap->count > heap->room)
        heap->items = cs_grow(heap->items, &heap->room, heap->count, sizeof(item));
    while (hole && item.cost < heap->items[(hole - 1) / 2].cost) {
        heap->items[hole] = heap->items[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap->items[hole] = item;
}

static struct candidate heap_pop(struct heap *heap)
{
    struct candidate *items = heap->items;
    struct candidate cheapest = items[0];
    struct candidate last = items[--heap->count];
    size_t hole = 0;

    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        child += child + 1 < heap->count && items[child + 1].cost < items[child].cost;
        if (last.cost <= items[child].cost)
            break;
        items[hole] = items[child];
        hole = child;
    }
    items[hole] = last;
    return cheapest;
}

/* What a switch's route cost, for so many hosts' traffic. */
struct onward {
    uint32_t round;
    uint32_t traffic;
    float cost;
};

struct route_grower {
    struct route_router *router;
    struct route_sink_tree *tree;
    const struct route_costs *costs;
    int64_t budget_floor; /* below this, only switches with no other path may search */
    uint32_t round;       /* counts the fillings of gaps */

    /* For each switch. */
    struct onward *onward;
    uint32_t *old_links; /* its old link, while it has no route */
    float *distances;    /* hops and penalties on its route */
    float *keys;         /* the lowest in the heap */
    uint32_t *gaps;
    uint32_t gap_count;

    struct heap heap;
    float sharing[UINT8_MAX + 1];
};

struct route_grower *route_grower_create(struct route_router *router)
{
    struct route_grower *grower = cs_alloc(1, sizeof(*grower));
    uint32_t count = router->graph.switch_count;

    grower->router = router;
    grower->tree = &router->tree;
    grower->budget_floor = router->cdg.budget / 2;
    grower->old_links = cs_alloc(count, sizeof(*grower->old_links));
    grower->distances = cs_alloc(count, sizeof(*grower->distances));
    grower->keys = cs_alloc(count, sizeof(*grower->keys));
    grower->onward = cs_alloc(count, sizeof(*grower->onward));
    grower->gaps = cs_alloc(count, sizeof(*grower->gaps));
    return grower;
}

void route_grower_free(struct route_grower *grower)
{
    free(grower->old_links);
    free(grower->distances);
    free(grower->keys);
    free(grower->onward);
    free(grower->gaps);
    free(grower->heap.items);
    free(grower);
}

/* A gap is a switch without a route. Its traffic is taken to follow its old link meanwhile. */
static void send_on(struct route_grower *grower, uint32_t link, int32_t hosts)
{
    while (hosts && link != ROUTE_NONE) {
        uint32_t at = grower->router->graph.links[link].to;

        grower->tree->flows[at] += (uint32_t)hosts;
        link =
            route_sink_delivers(grower->tree, at) ? grower->tree->links[at] : grower->old_links[at];
    }
}

static bool old_links_end(const struct route_grower *grower, uint32_t at)
{
    for (unsigned hops = 0; hops < FABRIC_MAX_HOPS; hops++) {
        if (grower->old_links[at] == ROUTE_NONE)
            return true;
        at = grower->router->graph.links[grower->old_links[at]].to;
    }
    return false;
}

static void open_gap(struct route_grower *grower, uint32_t at)
{
    grower->old_links[at] = grower->tree->links[at];
    grower->keys[at] = INFINITY;
    grower->tree->links[at] = ROUTE_NONE;
}

static void send_into_gaps(struct route_grower *grower)
{
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!old_links_end(grower, *gap))
            grower->old_links[*gap] = ROUTE_NONE;
    }
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++)
        send_on(grower, grower->old_links[*gap], grower->router->graph.switches[*gap].hosts);
}

static void find_gaps(struct route_grower *grower)
{
    const struct route_graph *graph = &grower->router->graph;
    struct route_sink_tree *tree = grower->tree;
    uint32_t component = graph->switches[tree->dest->egress].component;

    grower->gap_count = 0;
    ROUTE_EACH_SWITCH(at, graph) {
        if (route_sink_delivers(tree, at)) {
            grower->distances[at] = LONG_HOP * (float)tree->depths[at];
            continue;
        }
        open_gap(grower, at);
        if (graph->switches[at].component == component)
            grower->gaps[grower->gap_count++] = at;
    }
    send_into_gaps(grower);
}

static float penalty_of(const struct route_grower *grower, uint32_t at, uint32_t link)
{
    const struct route_router *router = grower->router;
    enum route_dep_state state = route_cdg_classify_after(&router->cdg, grower->tree->links, link);

    if (state == ROUTE_DEP_ADMITTED || (state == ROUTE_DEP_FORWARD && grower->tree->dest->weight))
        return 0;
    if (state == ROUTE_DEP_BLOCKED)
        return INFINITY;

    bool is_worth_a_search = router->graph.switches[at].hosts && grower->tree->dest->weight &&
                             router->cdg.budget > grower->budget_floor;
    return is_worth_a_search ? SEARCH_PENALTY : LAST_RESORT;
}

/* 'link' leads to a switch with a route. */
static float distance_by(const struct route_grower *grower, uint32_t at, uint32_t link)
{
    return grower->distances[grower->router->graph.links[link].to] + LONG_HOP +
           penalty_of(grower, at, link);
}

static void relax(struct route_grower *grower, uint32_t at, float cost)
{
    if (cost < grower->keys[at]) {
        grower->keys[at] = cost;
        heap_push(&grower->heap, (struct candidate){cost, at});
    }
}

static void relax_all(struct route_grower *grower, uint32_t at)
{
    const struct route_graph *graph = &grower->router->graph;
    float lowest = INFINITY;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;

        if (route_sink_delivers(grower->tree, to) && grower->distances[to] + LONG_HOP < lowest) {
            float distance = distance_by(grower, at, link);

            lowest = CS_MIN(lowest, distance);
        }
    }
    grower->keys[at] = INFINITY;
    relax(grower, at, lowest);
}

struct choice {
    uint32_t link;
    float distance;
    float cost;  /* without the distance */
    float total; /* with that, and with what sharing the port and writing the entry cost */
};

struct option {
    uint32_t link;
    float first_cost; /* of the link alone */
    float extra;      /* for sharing the port and writing the entry */
    float bound;      /* its total is no less */
};

/* As gaps are filled, routes mostly get dearer. So what one cost an earlier gap with no more
 * traffic is taken as a bound, which spares most options a closer look. */
static float least_onward(const struct route_grower *grower, uint32_t at, uint32_t traffic)
{
    const struct onward *known = &grower->onward[at];

    if (known->round == grower->round && known->traffic <= traffic)
        return known->cost;
    return ROUTE_HOP_COST * (float)grower->tree->depths[at];
}

/* Returns how many there are. The most promising is the first. */
static unsigned list_options(const struct route_grower *grower, uint32_t at, struct option *options)
{
    const struct route_graph *graph = &grower->router->graph;
    const struct route_sink_tree *tree = grower->tree;
    const struct route_costs costs = *grower->costs;
    uint32_t traffic = CS_MAX(tree->flows[at], 1);
    float added = (float)CS_MAX(tree->dest->weight, 1) * (float)traffic;
    float lowest = INFINITY;
    unsigned count = 0, best = 0;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;

        if (!route_sink_delivers(tree, to))
            continue;

        struct option option = {link, route_cost_of_link(&costs, link, 0, added),
                                .extra = grower->sharing[graph->links[link].port]};
        option.extra -= link == grower->old_links[at] ? LFT_WRITE_COST : 0;
        option.bound = grower->distances[to] + LONG_HOP + option.extra +
                       (option.first_cost + least_onward(grower, to, traffic));
        best = option.bound < lowest ? count : best;
        lowest = CS_MIN(lowest, option.bound);
        options[count++] = option;
    }
    if (best) {
        struct option first = options[0];

        options[0] = options[best];
        options[best] = first;
    }
    return count;
}

static void weigh(struct route_grower *grower, uint32_t at, const struct option *option,
                  struct choice *best)
{
    const struct route_sink_tree *tree = grower->tree;
    float distance = distance_by(grower, at, option->link);
    float fixed = distance + option->extra;

    if (fixed >= best->total)
        return;

    float cost = route_cost_of_path(grower->costs, tree, at, option->link, INFINITY);
    /* Collisions in shifts depend on who sends. */
    if (cost < INFINITY && !route_shifts_cover(&grower->router->shifts, tree->dest))
        grower->onward[tree->graph->links[option->link].to] =
            (struct onward){grower->round, CS_MAX(tree->flows[at], 1), cost - option->first_cost};
    if (fixed + cost < best->total)
        *best = (struct choice){option->link, distance, cost, fixed + cost};
}

static struct choice choose(struct route_grower *grower, uint32_t at)
{
    struct option options[FABRIC_MAX_PORTS];
    struct choice best = {.link = ROUTE_NONE, .total = INFINITY};

    route_cost_of_sharing(grower->costs, grower->tree, at, grower->sharing);

    unsigned count = list_options(grower, at, options);
    for (const struct option *option = options; option < options + count; option++) {
        if (option->bound < best.total)
            weigh(grower, at, option, &best);
    }
    return best;
}

static void attach(struct route_grower *grower, uint32_t at, uint32_t link, float distance)
{
    struct route_sink_tree *tree = grower->tree;

    if (link != grower->old_links[at]) {
        send_on(grower, grower->old_links[at], -(int32_t)tree->flows[at]);
        send_on(grower, link, (int32_t)tree->flows[at]);
        /* No other route should rely on an entry that may never be written. */
        if (grower->router->graph.switches[at].is_frozen)
            distance += 2 * LAST_RESORT;
    }
    tree->links[at] = link;
    tree->depths[at] = tree->depths[route_sink_next(tree, at)] + 1;
    tree->order[tree->routed++] = at;
    grower->distances[at] = distance;
}

/* 'cost' is that of the switch's own route. */
static void relax_neighbours(struct route_grower *grower, uint32_t at, float cost)
{
    const struct route_graph *graph = &grower->router->graph;

    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t from = graph->links[link].to;
        uint32_t inward = graph->links[link].back;

        if (route_sink_delivers(grower->tree, from))
            continue;

        float rest = cost + route_cost_of_link(grower->costs, inward, 0, 0);
        if (grower->distances[at] + LONG_HOP + rest < grower->keys[from])
            relax(grower, from, distance_by(grower, from, inward) + rest);
    }
}

static void settle(struct route_grower *grower, uint32_t at)
{
    int32_t hosts = (int32_t)grower->tree->flows[at];

    send_on(grower, grower->old_links[at], -hosts);

    struct choice best = choose(grower, at);
    send_on(grower, grower->old_links[at], hosts);

    if (best.link != ROUTE_NONE &&
        route_cdg_admit_after(&grower->router->cdg, grower->tree->links, best.link, 1)) {
        attach(grower, at, best.link, best.distance);
        relax_neighbours(grower, at, best.cost);
    } else if (best.link != ROUTE_NONE) {
        relax_all(grower, at);
    } else {
        grower->keys[at] = INFINITY;
    }
}

static void fill_gaps(struct route_grower *grower)
{
    grower->round++;
    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!route_sink_delivers(grower->tree, *gap))
            relax_all(grower, *gap);
    }
    while (grower->heap.count) {
        struct candidate next = heap_pop(&grower->heap);

        if (!route_sink_delivers(grower->tree, next.at) && next.cost == grower->keys[next.at])
            settle(grower, next.at);
    }
}

static bool may_take_escape_link(const struct route_grower *grower, uint32_t at)
{
    return !route_sink_delivers(grower->tree, at) && grower->old_links[at] == ROUTE_NONE &&
           grower->router->escape.links[at] != ROUTE_NONE;
}

/* Routes to a switch carry almost nothing, yet their dependencies might later block hosts' routes.
 * So they follow the escape tree where they can, which is also quick. */
static void follow_escape_tree(struct route_grower *grower, uint32_t at)
{
    const struct route_router *router = grower->router;
    struct route_sink_tree *tree = grower->tree;
    uint32_t *below = tree->scratch;

    for (; may_take_escape_link(grower, at); at = router->graph.links[router->escape.links[at]].to)
        *below++ = at;
    for (; below > tree->scratch; at = *below) {
        uint32_t link = router->escape.links[*--below];

        if (!route_sink_delivers(tree, at) || grower->distances[at] >= LAST_RESORT ||
            route_cdg_classify_after(&router->cdg, tree->links, link) != ROUTE_DEP_ADMITTED)
            return;
        attach(grower, *below, link, grower->distances[at] + LONG_HOP);
    }
}

static void repair_gaps(struct route_grower *grower)
{
    for (uint32_t i = 0; !grower->tree->dest->weight && i < grower->gap_count; i++)
        follow_escape_tree(grower, grower->gaps[i]);
    fill_gaps(grower);
}

static bool may_keep(struct route_grower *grower, uint32_t link)
{
    struct route_cdg *cdg = &grower->router->cdg;
    const struct route_sink_tree *tree = grower->tree;

    if (!tree->dest->weight)
        return route_cdg_classify_after(cdg, tree->links, link) == ROUTE_DEP_ADMITTED;
    return route_cdg_admit_after(cdg, tree->links, link, 1);
}

void route_prune(struct route_grower *grower)
{
    struct route_sink_tree *tree = grower->tree;
    bool any = false;

    for (uint32_t i = 1; i < tree->routed; i++) {
        uint32_t at = tree->order[i];

        if (!route_sink_delivers(tree, route_sink_next(tree, at))) {
            tree->depths[at] = ROUTE_NONE;
        } else if (!may_keep(grower, tree->links[at])) {
            tree->links[at] = tree->depths[at] = ROUTE_NONE;
            any = true;
        }
    }
    if (any)
        route_sink_trace(tree);
}

/* The link along the escape tree from a switch towards the egress switch. */
static uint32_t escape_link(const struct route_router *router, uint32_t at, uint32_t egress)
{
    const struct route_link *links = router->graph.links;

    for (uint32_t up = router->escape.links[egress]; up != ROUTE_NONE;
         up = router->escape.links[links[up].to]) {
        if (links[up].to == at)
            return links[up].back;
    }
    return router->escape.links[at];
}

/* Forces one gap's route onto the escape tree. It is never pruned again, so growing ends. */
static void pin_first_gap(struct route_grower *grower)
{
    struct route_sink_tree *tree = grower->tree;
    uint32_t egress = tree->dest->egress;
    uint32_t at = ROUTE_NONE;

    for (uint32_t *gap = grower->gaps; gap < grower->gaps + grower->gap_count; gap++) {
        if (!route_sink_delivers(tree, *gap)) {
            at = at == ROUTE_NONE ? *gap : at;
            tree->links[*gap] = grower->old_links[*gap];
        }
    }
    for (; at != egress; at = route_sink_next(tree, at))
        tree->links[at] = escape_link(grower->router, at, egress);
    route_sink_trace(tree);
}

bool route_grow_gaps(struct route_grower *grower, const struct route_costs *costs,
                     struct route_sink_tree *part, const uint32_t *gaps, uint32_t gap_count)
{
    uint32_t known = part->routed;

    grower->costs = costs;
    grower->tree = part;
    grower->gap_count = gap_count;
    for (uint32_t i = 0; i < known; i++)
        grower->distances[part->order[i]] = LONG_HOP * (float)part->depths[part->order[i]];
    for (uint32_t i = 0; i < gap_count; i++) {
        grower->gaps[i] = gaps[i];
        open_gap(grower, grower->gaps[i]);
    }
    send_into_gaps(grower);
    repair_gaps(grower);
    grower->tree = &grower->router->tree;
    return part->routed == known + gap_count;
}

void route_grow(struct route_grower *grower, const struct route_costs *costs)
{
    grower->costs = costs;
    while (!route_sink_spans(grower->tree)) {
        find_gaps(grower);
        repair_gaps(grower);
        if (route_sink_spans(grower->tree)) {
            route_sink_trace(grower->tree);
        } else {
            pin_first_gap(grower);
            route_prune(grower);
        }
    }
}
