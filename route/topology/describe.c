/* Names the topology for `fmctl status`. Tori, HyperX and dragonflies are told apart by the
 * neighbourhoods of a few switches. They are all routed in the same way. */
#include "route/topology/topology.h"

#include "cs/alloc.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Tori, HyperX and dragonflies ---- */

enum lattice_kind {
    IRREGULAR,
    TORUS,
    HYPERX,    /* with one dimension, every switch is linked to every other */
    DRAGONFLY, /* the sizes are the number of groups, and the switches in each */
};

enum {
    MOST_DIMENSIONS = 16,
    SAMPLED_SWITCHES = 32, /* some may be next to a missing link */
};

struct lattice {
    enum lattice_kind kind;
    unsigned dimensions;
    uint32_t sizes[MOST_DIMENSIONS];
};

static bool are_linked(const struct route_graph *graph, uint32_t a, uint32_t b)
{
    ROUTE_EACH_CABLE_OF(link, graph, a) {
        if (graph->links[link].to == b)
            return true;
    }
    return false;
}

/* Takes out the first neighbour and those that form a full mesh with it. Returns how many. */
static unsigned take_clique(const struct route_graph *graph, struct route_neighbours *left)
{
    struct route_neighbours clique = {0};
    unsigned kept = 0;

    for (unsigned i = 0; i < left->count; i++) {
        bool belongs = true;

        for (unsigned member = 0; belongs && member < clique.count; member++)
            belongs = are_linked(graph, left->all[i], clique.all[member]);
        if (belongs)
            clique.all[clique.count++] = left->all[i];
        else
            left->all[kept++] = left->all[i];
    }
    left->count = kept;
    return clique.count;
}

/* Switches without computers may be attached to it. */
static bool fills_graph(const struct route_graph *graph, const struct lattice *lattice)
{
    uint64_t product = 1, with_hosts = 0;

    ROUTE_EACH_SWITCH(at, graph)
        with_hosts += graph->switches[at].hosts > 0;
    for (unsigned i = 0; i < lattice->dimensions && product <= graph->switch_count; i++)
        product *= lattice->sizes[i];
    return product == route_switches_present(graph) ||
           (product == with_hosts && 2 * product > route_switches_present(graph));
}

/* Whether two neighbours of 'at' have another neighbour in common. */
static bool form_a_square(const struct route_graph *graph, uint32_t at, uint32_t a, uint32_t b)
{
    ROUTE_EACH_CABLE_OF(link, graph, a) {
        if (graph->links[link].to != at && are_linked(graph, graph->links[link].to, b))
            return true;
    }
    return false;
}

static struct lattice as_hyperx(const struct route_graph *graph, uint32_t at)
{
    struct lattice lattice = {.kind = HYPERX};
    struct route_neighbours left = route_neighbours_of(graph, at);

    while (left.count && lattice.dimensions < MOST_DIMENSIONS) {
        uint32_t first = left.all[0];

        lattice.sizes[lattice.dimensions++] = take_clique(graph, &left) + 1;
        for (unsigned i = 0; i < left.count; i++) {
            if (!form_a_square(graph, at, first, left.all[i]))
                return (struct lattice){0};
        }
    }
    return !left.count && fills_graph(graph, &lattice) ? lattice : (struct lattice){0};
}

uint32_t route_straight_on(const struct route_graph *graph, uint32_t from, uint32_t at)
{
    struct route_neighbours neighbours = route_neighbours_of(graph, at);
    uint32_t found = ROUTE_NONE;

    for (const uint32_t *next = neighbours.all; next < neighbours.all + neighbours.count; next++) {
        if (*next == from || form_a_square(graph, at, *next, from))
            continue;
        if (found != ROUTE_NONE)
            return ROUTE_NONE;
        found = *next;
    }
    return found;
}

/* The length of the straight ring from 'start' through 'second', or 0. */
static uint32_t follow_ring(const struct route_graph *graph, uint32_t start, uint32_t second)
{
    uint32_t length = 1;

    for (uint32_t from = start, at = second; at != start; length++) {
        uint32_t next = route_straight_on(graph, from, at);

        if (next == ROUTE_NONE || length == graph->switch_count)
            return 0;
        from = at;
        at = next;
    }
    return length;
}

/* A ring of four is all squares, so it shows as two dimensions of two. */
static struct lattice as_torus(const struct route_graph *graph, uint32_t at)
{
    struct lattice lattice = {.kind = TORUS};
    struct route_neighbours neighbours = route_neighbours_of(graph, at);
    unsigned pairs = 0;

    if (neighbours.count > MOST_DIMENSIONS)
        return (struct lattice){0};
    for (const uint32_t *next = neighbours.all; next < neighbours.all + neighbours.count; next++) {
        uint32_t opposite = route_straight_on(graph, *next, at);

        if (opposite == ROUTE_NONE)
            pairs++;
        else if (*next < opposite)
            lattice.sizes[lattice.dimensions++] = follow_ring(graph, at, *next);
    }
    if (!lattice.dimensions)
        return (struct lattice){0};
    for (; pairs; pairs -= pairs > 1 ? 2 : 1)
        lattice.sizes[lattice.dimensions++] = pairs > 1 ? 4 : 2;
    return fills_graph(graph, &lattice) ? lattice : (struct lattice){0};
}

static uint32_t largest_clique(const struct route_graph *graph, uint32_t at)
{
    struct route_neighbours left = route_neighbours_of(graph, at);
    uint32_t largest = 1;

    while (left.count) {
        uint32_t size = take_clique(graph, &left) + 1;

        largest = CS_MAX(largest, size);
    }
    return largest;
}

/* Most switches must belong to a full mesh of one size, which a random graph's do not. */
static struct lattice as_dragonfly(const struct route_graph *graph, uint32_t step)
{
    enum {
        SMALLEST_GROUP = 4
    };
    uint32_t count = route_switches_present(graph);
    uint32_t largest = 0, samples = 0, agreeing = 0;

    for (uint32_t at = 0; at < graph->switch_count; at += step, samples++) {
        uint32_t size = largest_clique(graph, at);

        agreeing = size > largest ? 1 : agreeing + (size == largest);
        largest = CS_MAX(largest, size);
    }
    if (largest < SMALLEST_GROUP || count % largest || 4 * agreeing < samples)
        return (struct lattice){0};
    return (struct lattice){DRAGONFLY, 2, {count / largest, largest}};
}

static struct lattice find_lattice(const struct route_graph *graph)
{
    uint32_t step = graph->switch_count / SAMPLED_SWITCHES + 1;

    for (uint32_t at = 0; at < graph->switch_count; at += step) {
        struct lattice lattice = as_torus(graph, at);

        if (lattice.kind == IRREGULAR)
            lattice = as_hyperx(graph, at);
        if (lattice.kind != IRREGULAR)
            return lattice;
    }
    return as_dragonfly(graph, step);
}

/* ---- The text ---- */

#define OVERSUBSCRIBED 1.1

struct level {
    uint32_t switches;
    uint32_t fewest_up, most_up; /* links, of one switch */
    double capacity;             /* of the links up, in those of the fastest rate */
};

struct census {
    struct level *levels;
    uint32_t outlying;
    double demand; /* of the leaves' computers, likewise */
    bool has_hosts_on_spines, has_cross_links;
};

static double demand_of(const struct route_graph *graph, const struct route_switch *leaf)
{
    return leaf->computers *
           (leaf->host_rate && graph->fastest ? (double)leaf->host_rate / graph->fastest : 1);
}

static void count_switch(const struct route_graph *graph, const struct route_shape *shape,
                         uint32_t at, uint32_t typical, struct census *census)
{
    const struct route_switch *own = &graph->switches[at];
    struct level *level = &census->levels[shape->levels[at]];
    double capacity = 0;
    uint32_t up = 0;

    ROUTE_EACH_CABLE_OF(link, graph, at) {
        uint32_t to = graph->links[link].to;

        if (route_shape_is_outlying(shape, to))
            continue;
        census->has_cross_links |= shape->levels[to] == shape->levels[at];
        if (shape->levels[to] > shape->levels[at]) {
            capacity += 1 / graph->links[link].slowness;
            up++;
        }
    }
    level->switches++;
    if (shape->levels[at]) {
        census->has_hosts_on_spines |= own->computers > 0;
    } else {
        /* One leaf's spare capacity is of no use to another. */
        capacity = CS_MIN(capacity, demand_of(graph, own));
        census->demand += demand_of(graph, own);
    }
    level->capacity += capacity;
    if (shape->levels[at] || !route_is_a_service_leaf(own->computers, typical)) {
        level->fewest_up = CS_MIN(level->fewest_up, up);
        level->most_up = CS_MAX(level->most_up, up);
    }
}

static struct census take_census(const struct route_graph *graph, const struct route_shape *shape)
{
    struct census census = {.levels = cs_alloc(shape->level_count, sizeof(struct level))};
    uint32_t typical = graph->switches[route_typical_switch(graph)].computers;

    for (uint32_t level = 0; level < shape->level_count; level++)
        census.levels[level].fewest_up = UINT32_MAX;
    ROUTE_EACH_SWITCH(at, graph) {
        if (!route_degree(graph, at))
            continue;
        if (route_shape_is_outlying(shape, at))
            census.outlying++;
        else
            count_switch(graph, shape, at, typical, &census);
    }
    return census;
}

static void describe_tree(const struct route_graph *graph, const struct route_shape *shape,
                          FILE *out)
{
    struct census census = take_census(graph, shape);
    const struct level *levels = census.levels;
    double narrowest = census.demand;
    bool is_uneven = false;

    fprintf(out, "fat tree of ");
    for (const struct level *level = levels; level < levels + shape->level_count; level++) {
        fprintf(out, "%s%u", level == levels ? "" : " + ", level->switches);
        is_uneven |= level->fewest_up < level->most_up;
        narrowest = level->capacity > 0 ? CS_MIN(narrowest, level->capacity) : narrowest;
    }
    fprintf(out, " switches%s", shape->has_given_roots ? " under the given roots" : "");
    if (census.outlying)
        fprintf(out, ", %u more attached", census.outlying);
    if (census.demand > OVERSUBSCRIBED * narrowest)
        fprintf(out, ", oversubscribed %.1f:1", census.demand / narrowest);
    fprintf(out, "%s%s%s", is_uneven ? ", some links missing" : "",
            census.has_hosts_on_spines ? ", hosts on spines" : "",
            census.has_cross_links ? ", links within a level" : "");
    free(census.levels);
}

static void describe_lattice(const struct route_graph *graph, FILE *out)
{
    struct lattice lattice = find_lattice(graph);

    if (lattice.kind == IRREGULAR) {
        fprintf(out, "irregular graph of %u switches", route_switches_present(graph));
    } else if (lattice.kind == DRAGONFLY) {
        fprintf(out, "dragonfly of %u groups of %u switches", lattice.sizes[0], lattice.sizes[1]);
    } else {
        bool is_line = lattice.dimensions == 1;

        if (lattice.kind == TORUS)
            fprintf(out, "%s of ", is_line ? "ring" : "torus");
        else
            fprintf(out, "%s of ", is_line ? "full mesh" : "HyperX");
        for (unsigned i = 0; i < lattice.dimensions; i++)
            fprintf(out, "%s%u", i ? " x " : "", lattice.sizes[i]);
        fprintf(out, " switches");
    }
}

static void describe_features(const struct route_graph *graph, FILE *out)
{
    uint32_t *seen_by = cs_alloc(graph->switch_count, sizeof(*seen_by));
    bool has_parallel_links = false, has_mixed_speeds = false;
    bool has_aggregation_nodes = false, has_router_nodes = false;

    ROUTE_EACH_SWITCH(at, graph) {
        has_aggregation_nodes |= graph->switches[at].aggregation_nodes > 0;
        has_router_nodes |= graph->switches[at].built_ins > graph->switches[at].aggregation_nodes;
        ROUTE_EACH_CABLE_OF(link, graph, at) {
            has_parallel_links |= seen_by[graph->links[link].to] == at + 1;
            seen_by[graph->links[link].to] = at + 1;
            has_mixed_speeds |= graph->links[link].slowness > 1;
        }
    }
    fprintf(out, "%s%s%s%s", has_aggregation_nodes ? ", aggregation nodes" : "",
            has_router_nodes ? ", router nodes" : "", has_parallel_links ? ", parallel links" : "",
            has_mixed_speeds ? ", mixed speeds" : "");
    free(seen_by);
}

void route_describe(const struct route_graph *graph, const struct route_shape *shape,
                    char text[ROUTE_DESCRIPTION_SIZE])
{
    /* The stream cuts the text short if need be, and ends it with a NUL. */
    FILE *out = fmemopen(text, ROUTE_DESCRIPTION_SIZE, "w");

    if (!out)
        abort();
    if (route_switches_present(graph) < 2) {
        fputs(graph->switch_count ? "one switch" : "none needed: there is no switch", out);
    } else {
        if (shape->levels)
            describe_tree(graph, shape, out);
        else
            describe_lattice(graph, out);
        describe_features(graph, out);
        fprintf(out, "; balanced %s, on %u lane%s",
                shape->levels ? "up/down routes"
                              : "routes with an acyclic channel dependency graph",
                graph->lanes, graph->lanes > 1 ? "s" : "");
    }
    fclose(out);
}
