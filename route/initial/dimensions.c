/* Dimension order, for a fabric that is a Cartesian product: a torus, a mesh or a
 * hypercube, even with links missing.
 *
 * Opposite sides of a square lie in one dimension, and adjacent sides in two. So the squares alone
 * tell the dimensions, however the switches are named and cabled. */
#include "route/initial/initial.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    MOST_DIMENSIONS = 16,
    LEAST_PERCENT_IN_SQUARES = 75,
};

/* Two adjacent sides of a square; or the two links of a path. */
struct corner {
    uint32_t first, second;
};

/* The paths of two hops to a switch, from the one that is being looked at. */
struct paths {
    uint32_t from; /* plus 1 */
    unsigned count;
    uint32_t direct; /* a link to it, or ROUTE_NONE */
    struct corner both[2];
};

struct grid {
    const struct route_graph *graph;
    struct paths *paths; /* for each switch */
    struct corner *corners;
    size_t corner_count, corner_room;
    uint32_t neighbours; /* of all switches together */
    uint8_t dimension_count;

    /* For each link. */
    uint32_t *parents;   /* a union-find forest of those that run side by side */
    uint8_t *dimensions; /* from 1; 0 if it is in no square */
    int32_t *ranks;      /* in the order of channels */

    uint32_t *depths; /* for each switch: hops from the root */
};

static uint32_t class_of(const struct grid *grid, uint32_t link)
{
    while (grid->parents[link] != link)
        link = grid->parents[link] = grid->parents[grid->parents[link]];
    return link;
}

static void unite(struct grid *grid, uint32_t a, uint32_t b)
{
    grid->parents[class_of(grid, a)] = class_of(grid, b);
}

static struct paths *paths_to(struct grid *grid, uint32_t from, uint32_t link)
{
    struct paths *paths = &grid->paths[grid->graph->links[link].to];

    if (paths->from != from + 1)
        *paths = (struct paths){.from = from + 1, .direct = ROUTE_NONE};
    return paths;
}

/* Paths over parallel links count as one. */
static void add_path(const struct grid *grid, struct paths *paths, struct corner path)
{
    const struct route_link *links = grid->graph->links;

    for (unsigned i = 0; i < CS_MIN(paths->count, 2); i++) {
        if (links[paths->both[i].first].to == links[path.first].to)
            return;
    }
    if (paths->count < 2)
        paths->both[paths->count] = path;
    paths->count++;
}

/* In a product, a switch that is two hops away in two dimensions has exactly two such paths. */
static void find_squares_at(struct grid *grid, uint32_t at)
{
    const struct route_graph *graph = grid->graph;

    ROUTE_EACH_LINK_OF(first, graph, at) {
        struct paths *near = paths_to(grid, at, first);

        unite(grid, first, graph->links[first].back);
        if (near->direct != ROUTE_NONE)
            unite(grid, first, near->direct);
        else
            grid->neighbours++;
        near->direct = first;
        ROUTE_EACH_LINK_OF(second, graph, graph->links[first].to)
            add_path(grid, paths_to(grid, at, second), (struct corner){first, second});
    }
    ROUTE_EACH_LINK_OF(first, graph, at) {
        ROUTE_EACH_LINK_OF(second, graph, graph->links[first].to) {
            struct paths *far = paths_to(grid, at, second);

            if (far->count != 2 || far->direct != ROUTE_NONE || graph->links[second].to <= at)
                continue;
            far->count = 0;
            unite(grid, far->both[0].first, far->both[1].second);
            unite(grid, far->both[0].second, far->both[1].first);
            *CS_APPEND(grid->corners, grid->corner_count, grid->corner_room) = far->both[0];
        }
    }
}

/* Colours the classes so that the sides of each corner differ. The one with the fewest choices goes
 * first (DSATUR), since missing links leave some classes with few corners. */
static bool assign_dimensions(struct grid *grid, uint32_t *classes, uint32_t count)
{
    uint32_t *across = cs_alloc(grid->graph->link_count, sizeof(*across)); /* sets of dimensions */
    const struct corner *end = grid->corners + grid->corner_count;

    while (count && grid->dimension_count <= MOST_DIMENSIONS) {
        uint32_t *next = classes;

        for (uint32_t *other = classes; other < classes + count; other++) {
            if (__builtin_popcount(across[*other]) > __builtin_popcount(across[*next]))
                next = other;
        }

        uint32_t class = *next;
        unsigned lowest_free = (unsigned)__builtin_ctz(~across[class]);

        *next = classes[--count];
        grid->dimensions[class] = (uint8_t)(lowest_free + 1);
        grid->dimension_count = CS_MAX(grid->dimension_count, grid->dimensions[class]);
        for (const struct corner *corner = grid->corners; corner < end; corner++) {
            if (corner->first == class)
                across[corner->second] |= 1U << lowest_free;
            if (corner->second == class)
                across[corner->first] |= 1U << lowest_free;
        }
    }
    free(across);
    return grid->dimension_count <= MOST_DIMENSIONS;
}

/* A product has fewer classes than switches, and none that forms a corner with itself. */
static bool classes_form_dimensions(struct grid *grid)
{
    uint32_t *classes = cs_alloc(grid->graph->link_count, sizeof(*classes));
    bool *is_listed = cs_alloc(grid->graph->link_count, sizeof(*is_listed));
    uint32_t count = 0;
    bool fits = true;

    for (size_t i = 0; i < grid->corner_count; i++) {
        uint32_t sides[] = {grid->corners[i].first, grid->corners[i].second};

        fits &= sides[0] != sides[1];
        for (unsigned side = 0; side < 2; side++) {
            if (!is_listed[sides[side]])
                classes[count++] = sides[side];
            is_listed[sides[side]] = true;
        }
    }
    fits = fits && count < grid->graph->switch_count && assign_dimensions(grid, classes, count);
    free(classes);
    free(is_listed);
    return fits;
}

/* False unless the fabric is a product of lines and rings. A HyperX does better by negotiation. */
static bool find_dimensions(struct grid *grid)
{
    uint8_t *dimensions = grid->dimensions;
    uint32_t in_squares = 0;

    for (uint32_t link = 0; link < grid->graph->link_count; link++)
        grid->parents[link] = link;
    ROUTE_EACH_SWITCH(at, grid->graph)
        find_squares_at(grid, at);
    for (size_t i = 0; i < grid->corner_count; i++)
        grid->corners[i] = (struct corner){class_of(grid, grid->corners[i].first),
                                           class_of(grid, grid->corners[i].second)};
    if (!classes_form_dimensions(grid))
        return false;
    for (uint32_t link = 0; link < grid->graph->link_count; link++) {
        dimensions[link] = dimensions[class_of(grid, link)];
        in_squares += dimensions[link] != 0;
    }
    return grid->neighbours <= 2 * grid->dimension_count * grid->graph->switch_count &&
           grid->corner_count &&
           100 * (uint64_t)in_squares >=
               LEAST_PERCENT_IN_SQUARES * (uint64_t)grid->graph->link_count;
}

/* With all links there, each turn from one dimension into another is the corner of a square. A
 * square has eight turns, and is listed twice. Parallel links make too many turns, which only
 * costs time. */
static bool lacks_links(const struct grid *grid)
{
    const struct route_graph *graph = grid->graph;
    size_t turns = 0;

    for (uint32_t in = 0; in < graph->link_count; in++) {
        ROUTE_EACH_LINK_OF(out, graph, graph->links[in].to)
            turns += grid->dimensions[in] != grid->dimensions[out];
    }
    return turns != 4 * grid->corner_count;
}

/* Numbers the switches of the line or ring through 'start' in one dimension, outwards from it. */
static void number_line(const struct grid *grid, uint32_t start, uint8_t dimension,
                        uint32_t *numbers, uint32_t *queue)
{
    const struct route_graph *graph = grid->graph;
    uint32_t count = 1;

    queue[0] = start;
    numbers[start] = 1;
    for (uint32_t i = 0; i < count; i++) {
        ROUTE_EACH_LINK_OF(link, graph, queue[i]) {
            uint32_t to = graph->links[link].to;

            if (grid->dimensions[link] == dimension && !numbers[to]) {
                queue[count++] = to;
                numbers[to] = count;
            }
        }
    }
}

/* Within a dimension the order is that of up/down routes. It breaks a ring at the switch that is
 * farthest from the root, and leaves one alone that a missing link has broken. */
static void rank_links(struct grid *grid, const uint32_t *nearest_first, uint32_t reached)
{
    const struct route_graph *graph = grid->graph;
    uint32_t *queue = cs_alloc(graph->switch_count, sizeof(*queue));
    int32_t count = (int32_t)graph->switch_count;

    for (uint8_t dimension = 0; dimension <= grid->dimension_count; dimension++) {
        uint32_t *numbers = cs_alloc(graph->switch_count, sizeof(*numbers));

        for (uint32_t i = 0; i < reached + graph->switch_count; i++) {
            uint32_t at = i < reached ? nearest_first[i] : i - reached;

            if (!numbers[at])
                number_line(grid, at, dimension, numbers, queue);
        }
        for (uint32_t link = 0; link < graph->link_count; link++) {
            int32_t from = (int32_t)numbers[route_link_from(graph, link)];
            bool is_up = (int32_t)numbers[graph->links[link].to] < from;

            if (grid->dimensions[link] == dimension)
                grid->ranks[link] = dimension * (2 * count + 1) + (is_up ? -from : from);
        }
        free(numbers);
    }
    free(queue);
}

/* No dependency leads to lane 0 if there are others, so that comes first. */
static int in_dimension_order(const void *left, const void *right, void *context)
{
    const struct grid *grid = context;
    unsigned lanes = grid->graph->lanes;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    if (!(a % lanes) != !(b % lanes))
        return a % lanes ? 1 : -1;
    if (grid->ranks[a / lanes] != grid->ranks[b / lanes])
        return CS_COMPARE(grid->ranks[a / lanes], grid->ranks[b / lanes]);
    return CS_COMPARE(a, b);
}

/* The LID of a switch with the most links, or NULL. */
static const struct route_dest *choose_root(const struct route_router *router)
{
    const struct route_dest *root = NULL;

    for (uint32_t i = 0; i < router->dests.count; i++) {
        const struct route_dest *dest = &router->dests.all[i];

        if (!dest->exit && !dest->offset && !router->graph.switches[dest->egress].is_frozen &&
            (!root || route_degree(&router->graph, dest->egress) >
                          route_degree(&router->graph, root->egress)))
            root = dest;
    }
    return root;
}

/* By shortest paths, the lowest dimension first. */
static void route_to_root(const struct grid *grid, struct route_router *router,
                          const struct route_dest *root)
{
    const struct route_graph *graph = grid->graph;

    ROUTE_EACH_SWITCH(at, graph) {
        uint32_t best = ROUTE_NONE;

        ROUTE_EACH_LINK_OF(link, graph, at) {
            if (grid->depths[graph->links[link].to] < grid->depths[at] &&
                (best == ROUTE_NONE || grid->dimensions[link] < grid->dimensions[best]))
                best = link;
        }
        if (best != ROUTE_NONE)
            route_lfts_set(&router->lfts, at, root->lid, graph->links[best].port);
    }
}

static void admit_forward_deps(const struct grid *grid, struct route_cdg *cdg)
{
    const struct route_graph *graph = grid->graph;

    for (uint32_t channel = 0; channel < cdg->channel_count; channel++) {
        uint32_t in = channel / graph->lanes;

        ROUTE_EACH_LINK_OF(out, graph, graph->links[in].to) {
            struct route_dep dep = {in, out, channel % graph->lanes};

            if (graph->links[out].to != route_link_from(graph, in) &&
                route_cdg_classify(cdg, dep) == ROUTE_DEP_FORWARD)
                route_cdg_admit(cdg, dep);
        }
    }
}

/* The escape tree leads against the dimensions on its way out. It is fitted in while all forward
 * dependencies are admitted, so that they stay forward. */
static void order_channels(struct grid *grid, struct route_router *router,
                           const struct route_dest *root)
{
    struct route_cdg *cdg = &router->cdg;
    uint32_t *queue = cs_alloc(router->graph.switch_count, sizeof(*queue));

    queue[0] = router->escape.root = root->egress;
    rank_links(grid, queue, route_graph_distances(grid->graph, queue, 1, grid->depths));
    free(queue);
    qsort_r(cdg->channels, cdg->channel_count, sizeof(*cdg->channels), in_dimension_order, grid);
    for (uint32_t position = 0; position < cdg->channel_count; position++)
        cdg->positions[cdg->channels[position]] = position;
    route_to_root(grid, router, root);
    admit_forward_deps(grid, cdg);
    route_find_escape_tree(router);
    route_cdg_clear(cdg);
}

struct route_grid route_order_by_dimension(struct route_router *router)
{
    const struct route_graph *graph = &router->graph;
    const struct route_dest *root = choose_root(router);
    struct grid grid = {
        .graph = graph,
        .paths = cs_alloc(graph->switch_count, sizeof(struct paths)),
        .parents = cs_alloc(graph->link_count, sizeof(uint32_t)),
        .dimensions = cs_alloc(graph->link_count, sizeof(uint8_t)),
        .ranks = cs_alloc(graph->link_count, sizeof(int32_t)),
        .depths = cs_alloc(graph->switch_count, sizeof(uint32_t)),
    };
    struct route_grid found = {ROUTE_NO_GRID, NULL};

    if (root && find_dimensions(&grid)) {
        order_channels(&grid, router, root);
        found = (struct route_grid){lacks_links(&grid) ? ROUTE_DAMAGED_GRID : ROUTE_WHOLE_GRID,
                                    grid.dimensions};
    } else {
        free(grid.dimensions);
    }
    free(grid.paths);
    free(grid.corners);
    free(grid.parents);
    free(grid.ranks);
    free(grid.depths);
    return found;
}
