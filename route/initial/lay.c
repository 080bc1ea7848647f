#include "route/initial/lay.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUCKETS = 1024
};

/* In a bucket's list. A switch may be in several. */
struct waiting {
    uint32_t at;
    uint32_t next;
};

struct route_layer {
    const struct route_graph *graph;
    const struct route_cdg *cdg;
    struct route_sink_tree *tree;
    struct route_costs costs;
    struct route_terms terms;

    /* For each switch. */
    float *keys;      /* the least that its route costs, with the penalties */
    float *penalties; /* on its route */
    uint32_t *ways;   /* the link that gave that key */
    bool *has_route;

    /* No hop costs less than a bucket is wide, so a bucket needs no order. */
    uint32_t buckets[BUCKETS];
    uint32_t bucket;
    struct waiting *waiting;
    uint32_t waiting_count;

    float sharing[UINT8_MAX + 1];
};

struct route_layer *route_layer_create(const struct route_router *router)
{
    struct route_layer *layer = cs_alloc(1, sizeof(*layer));
    const struct route_graph *graph = &router->graph;

    layer->graph = graph;
    layer->cdg = &router->cdg;
    layer->keys = cs_alloc(graph->switch_count, sizeof(*layer->keys));
    layer->penalties = cs_alloc(graph->switch_count, sizeof(*layer->penalties));
    layer->ways = cs_alloc(graph->switch_count, sizeof(*layer->ways));
    layer->has_route = cs_alloc(graph->switch_count, sizeof(*layer->has_route));
    layer->waiting = cs_alloc(graph->link_count + 1, sizeof(*layer->waiting));
    return layer;
}

void route_layer_free(struct route_layer *layer)
{
    free(layer->keys);
    free(layer->penalties);
    free(layer->ways);
    free(layer->has_route);
    free(layer->waiting);
    free(layer);
}

static inline bool is_backward(const struct route_layer *layer, struct route_dep dep)
{
    return layer->cdg->positions[route_dep_from(layer->graph, dep)] >=
           layer->cdg->positions[route_dep_to(layer->graph, dep)];
}

/* 'link' leads to a switch with a route. */
static inline float penalty_of(const struct route_layer *layer, uint32_t link)
{
    struct route_dep after[2];
    unsigned count = route_deps_after(layer->graph, layer->tree->links, link, 0, after);
    bool any = count && is_backward(layer, after[0]);

    if (count > 1)
        any |= is_backward(layer, after[1]);

    const uint8_t *dimensions = layer->terms.dimensions;
    bool turns_back = dimensions && count && dimensions[after[0].out] &&
                      dimensions[link] > dimensions[after[0].out];
    return (any ? layer->terms.penalty : 0) + (turns_back ? layer->terms.turn_back : 0);
}

static void enqueue(struct route_layer *layer, uint32_t at, uint32_t link, float key)
{
    uint32_t bucket = (uint32_t)CS_MIN(key / ROUTE_HOP_COST, BUCKETS - 1);
    uint32_t *first = &layer->buckets[CS_MAX(bucket, layer->bucket)];

    layer->keys[at] = key;
    layer->ways[at] = link;
    layer->waiting[layer->waiting_count] = (struct waiting){at, *first};
    *first = layer->waiting_count++;
}

/* ROUTE_NONE after the last. */
static uint32_t dequeue(struct route_layer *layer)
{
    for (; layer->bucket < BUCKETS; layer->bucket++) {
        for (uint32_t *first = &layer->buckets[layer->bucket]; *first != ROUTE_NONE;) {
            struct waiting waiting = layer->waiting[*first];

            *first = waiting.next;
            if (!layer->has_route[waiting.at])
                return waiting.at;
        }
    }
    return ROUTE_NONE;
}

/* A switch's links, by whether the far end has a route. */
struct neighbours {
    uint32_t routed[FABRIC_MAX_PORTS + 1], open[FABRIC_MAX_PORTS + 1];
    unsigned routed_count, open_count;
};

static void sort_neighbours(const struct route_layer *layer, uint32_t at,
                            struct neighbours *neighbours)
{
    const struct route_graph graph = *layer->graph;
    unsigned routed = 0, open = 0;

    ROUTE_EACH_LINK_OF(link, &graph, at) {
        bool has_route = layer->has_route[graph.links[link].to];

        neighbours->routed[routed] = neighbours->open[open] = link;
        routed += has_route;
        open += !has_route;
    }
    neighbours->routed_count = routed;
    neighbours->open_count = open;
}

static void choose(struct route_layer *layer, uint32_t at, const struct neighbours *neighbours)
{
    const struct route_link *links = layer->graph->links;
    struct route_offer offers[FABRIC_MAX_PORTS];

    route_cost_of_sharing(&layer->costs, layer->tree, at, layer->sharing);
    for (unsigned i = 0; i < neighbours->routed_count; i++) {
        uint32_t link = neighbours->routed[i];
        float fixed = penalty_of(layer, link) + layer->sharing[links[link].port];

        offers[i] = (struct route_offer){link, fixed + layer->penalties[links[link].to],
                                         fixed + layer->keys[links[link].to] +
                                             route_cost_of_link(&layer->costs, link, 0, 0)};
    }

    const struct route_offer *best = route_cheapest_offer(&layer->costs, layer->tree, at, offers,
                                                          neighbours->routed_count, INFINITY);
    float penalty = penalty_of(layer, best->link);

    layer->tree->links[at] = best->link;

    uint32_t next = route_sink_next(layer->tree, at);
    layer->penalties[at] = layer->penalties[next] + penalty;
    layer->keys[at] = layer->keys[next] + penalty +
                      route_cost_of_link(&layer->costs, layer->tree->links[at], 0, 0);
}

__attribute__((flatten)) static void settle(struct route_layer *layer, uint32_t at)
{
    const struct route_link *links = layer->graph->links;
    struct route_sink_tree *tree = layer->tree;
    struct neighbours neighbours;

    sort_neighbours(layer, at, &neighbours);
    if (!layer->terms.is_rough && at != tree->dest->egress) {
        choose(layer, at, &neighbours);
        route_send_on(tree, at, (int32_t)tree->flows[at]);
    } else {
        tree->links[at] = layer->ways[at];
    }
    layer->has_route[at] = true;
    for (unsigned i = 0; i < neighbours.open_count; i++) {
        const struct route_link *link = &links[neighbours.open[i]];
        float key = layer->keys[at] + route_cost_of_link(&layer->costs, link->back, 0, 0) +
                    penalty_of(layer, link->back);

        if (key < layer->keys[link->to])
            enqueue(layer, link->to, link->back, key);
    }
}

void route_lay(struct route_layer *layer, struct route_sink_tree *tree,
               const struct route_costs *costs, struct route_terms terms)
{
    const struct route_graph *graph = layer->graph;
    uint32_t left = graph->component_sizes[graph->switches[tree->dest->egress].component];

    layer->tree = tree;
    layer->costs = *costs;
    layer->terms = terms;
    layer->bucket = layer->waiting_count = 0;
    memset(layer->buckets, UINT8_MAX, sizeof(layer->buckets));
    ROUTE_EACH_SWITCH(at, graph) {
        tree->links[at] = ROUTE_NONE;
        tree->flows[at] = graph->switches[at].hosts;
        layer->keys[at] = INFINITY;
        layer->penalties[at] = 0;
        layer->has_route[at] = false;
    }
    enqueue(layer, tree->dest->egress, ROUTE_NONE, 0);
    for (uint32_t at; left-- && (at = dequeue(layer)) != ROUTE_NONE;)
        settle(layer, at);
    route_sink_trace(tree);
}
