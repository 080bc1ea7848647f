#include "route/topology/lattice.h"

enum {
    /* Some of them may be next to a missing link. */
    SAMPLED_SWITCHES = 32
};

struct neighbours {
    uint32_t all[FABRIC_MAX_PORTS];
    unsigned count;
};

static bool are_linked(const struct route_graph *graph, uint32_t a, uint32_t b)
{
    ROUTE_EACH_LINK_OF(link, graph, a) {
        if (graph->links[link].to == b)
            return true;
    }
    return false;
}

static struct neighbours neighbours_of(const struct route_graph *graph, uint32_t at)
{
    struct neighbours neighbours = {0};

    ROUTE_EACH_LINK_OF(link, graph, at) {
        bool is_new = true;

        for (unsigned i = 0; i < neighbours.count; i++)
            is_new &= neighbours.all[i] != graph->links[link].to;
        if (is_new)
            neighbours.all[neighbours.count++] = graph->links[link].to;
    }
    return neighbours;
}

/* Takes out the first neighbour and those that form a full mesh with it. Returns how many. */
static unsigned take_clique(const struct route_graph *graph, struct neighbours *left)
{
    struct neighbours clique = {0};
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

static bool fills_graph(const struct route_graph *graph, const struct route_lattice *lattice)
{
    uint64_t product = 1;

    for (unsigned i = 0; i < lattice->dimensions && product <= graph->switch_count; i++)
        product *= lattice->sizes[i];
    return product == graph->switch_count;
}

/* Whether two neighbours of 'at' have another neighbour in common. */
static bool form_a_square(const struct route_graph *graph, uint32_t at, uint32_t a, uint32_t b)
{
    ROUTE_EACH_LINK_OF(link, graph, a) {
        if (graph->links[link].to != at && are_linked(graph, graph->links[link].to, b))
            return true;
    }
    return false;
}

static struct route_lattice as_hyperx(const struct route_graph *graph, uint32_t at)
{
    struct route_lattice lattice = {.kind = ROUTE_HYPERX};
    struct neighbours left = neighbours_of(graph, at);

    while (left.count && lattice.dimensions < ROUTE_MOST_DIMENSIONS) {
        uint32_t first = left.all[0];

        lattice.sizes[lattice.dimensions++] = take_clique(graph, &left) + 1;
        for (unsigned i = 0; i < left.count; i++) {
            if (!form_a_square(graph, at, first, left.all[i]))
                return (struct route_lattice){0};
        }
    }
    return !left.count && fills_graph(graph, &lattice) ? lattice : (struct route_lattice){0};
}

/* The neighbour of 'at' that shares no square with 'from', if there is just one. */
static uint32_t straight_on(const struct route_graph *graph, uint32_t from, uint32_t at)
{
    struct neighbours neighbours = neighbours_of(graph, at);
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
        uint32_t next = straight_on(graph, from, at);

        if (next == ROUTE_NONE || length == graph->switch_count)
            return 0;
        from = at;
        at = next;
    }
    return length;
}

/* A ring of four is all squares, so it shows as two dimensions of two. */
static struct route_lattice as_torus(const struct route_graph *graph, uint32_t at)
{
    struct route_lattice lattice = {.kind = ROUTE_TORUS};
    struct neighbours neighbours = neighbours_of(graph, at);
    unsigned pairs = 0;

    if (neighbours.count > ROUTE_MOST_DIMENSIONS)
        return (struct route_lattice){0};
    for (const uint32_t *next = neighbours.all; next < neighbours.all + neighbours.count; next++) {
        uint32_t opposite = straight_on(graph, *next, at);

        if (opposite == ROUTE_NONE)
            pairs++;
        else if (*next < opposite)
            lattice.sizes[lattice.dimensions++] = follow_ring(graph, at, *next);
    }
    if (!lattice.dimensions)
        return (struct route_lattice){0};
    for (; pairs; pairs -= pairs > 1 ? 2 : 1)
        lattice.sizes[lattice.dimensions++] = pairs > 1 ? 4 : 2;
    return fills_graph(graph, &lattice) ? lattice : (struct route_lattice){0};
}

static uint32_t largest_clique(const struct route_graph *graph, uint32_t at)
{
    struct neighbours left = neighbours_of(graph, at);
    uint32_t largest = 1;

    while (left.count) {
        uint32_t size = take_clique(graph, &left) + 1;

        largest = size > largest ? size : largest;
    }
    return largest;
}

/* Most switches must belong to a full mesh of one size, which a random graph's do not. */
static struct route_lattice as_dragonfly(const struct route_graph *graph, uint32_t step)
{
    enum {
        SMALLEST_GROUP = 4
    };
    uint32_t largest = 0, samples = 0, agreeing = 0;

    for (uint32_t at = 0; at < graph->switch_count; at += step, samples++) {
        uint32_t size = largest_clique(graph, at);

        agreeing = size > largest ? 1 : agreeing + (size == largest);
        largest = size > largest ? size : largest;
    }
    if (largest < SMALLEST_GROUP || graph->switch_count % largest || 4 * agreeing < samples)
        return (struct route_lattice){0};
    return (struct route_lattice){ROUTE_DRAGONFLY, 2, {graph->switch_count / largest, largest}};
}

struct route_lattice route_lattice_find(const struct route_graph *graph)
{
    uint32_t step = graph->switch_count / SAMPLED_SWITCHES + 1;

    for (uint32_t at = 0; at < graph->switch_count; at += step) {
        struct route_lattice lattice = as_torus(graph, at);

        if (lattice.kind == ROUTE_IRREGULAR)
            lattice = as_hyperx(graph, at);
        if (lattice.kind != ROUTE_IRREGULAR)
            return lattice;
    }
    return as_dragonfly(graph, step);
}
