/* Dimension order, for a fabric that is a Cartesian product: a torus, a mesh or a
 * hypercube, even with links missing.
 *
 * Opposite sides of a square lie in one dimension, and adjacent sides in two. So the squares alone
 * tell the dimensions, however the switches are named and cabled. Links that belong to none, such
 * as those of a spare switch, have dimension 0. A route takes them only at its start or its end. */
#include "route/initial/initial.h"

#include "cs/alloc.h"
#include "route/initial/lay.h"

#include <stdlib.h>

enum {
    MOST_DIMENSIONS = 16,
    LEAST_PERCENT_IN_SQUARES = 75,
    MOST_PERCENT_OF_NEIGHBOURS = 102, /* of a torus's, since it may have a few stray cables */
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
    bool ignores_hostless; /* switches without computers are in no square */
    struct paths *paths;   /* for each switch */
    struct corner *corners;
    size_t corner_count, corner_room;
    uint32_t neighbours; /* of all switches together */
    uint8_t dimension_count;

    /* For each link. */
    uint32_t *parents; /* a union-find forest of those that run side by side */
    uint8_t *dimensions;
    int32_t *ranks; /* in the order of channels */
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

static bool is_ignored(const struct grid *grid, uint32_t at)
{
    return grid->ignores_hostless && !grid->graph->switches[at].hosts;
}

/* In a product, a switch that is two hops away in two dimensions has exactly two such paths. */
static void find_squares_at(struct grid *grid, uint32_t at)
{
    const struct route_graph *graph = grid->graph;

    ROUTE_EACH_LINK_OF(first, graph, at) {
        struct paths *near = paths_to(grid, at, first);

        if (is_ignored(grid, graph->links[first].to))
            continue;
        unite(grid, first, graph->links[first].back);
        if (near->direct != ROUTE_NONE)
            unite(grid, first, near->direct);
        else
            grid->neighbours++;
        near->direct = first;
        ROUTE_EACH_LINK_OF(second, graph, graph->links[first].to) {
            if (!is_ignored(grid, graph->links[second].to))
                add_path(grid, paths_to(grid, at, second), (struct corner){first, second});
        }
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
    ROUTE_EACH_SWITCH(at, grid->graph) {
        if (!is_ignored(grid, at))
            find_squares_at(grid, at);
    }
    for (size_t i = 0; i < grid->corner_count; i++)
        grid->corners[i] = (struct corner){class_of(grid, grid->corners[i].first),
                                           class_of(grid, grid->corners[i].second)};
    if (!classes_form_dimensions(grid))
        return false;
    for (uint32_t link = 0; link < grid->graph->link_count; link++) {
        dimensions[link] = dimensions[class_of(grid, link)];
        in_squares += dimensions[link] != 0;
    }

    uint64_t of_a_torus = 2 * (uint64_t)grid->dimension_count * grid->graph->switch_count;
    return 100 * (uint64_t)grid->neighbours <= MOST_PERCENT_OF_NEIGHBOURS * of_a_torus &&
           grid->corner_count &&
           100 * (uint64_t)in_squares >=
               LEAST_PERCENT_IN_SQUARES * (uint64_t)grid->graph->link_count;
}

/* The set of dimensions in which a switch has more neighbours than 'most'. */
static uint32_t dimensions_with_over(const struct grid *grid, uint32_t at, unsigned most)
{
    const struct route_link *links = grid->graph->links;
    unsigned counts[MOST_DIMENSIONS + 1] = {0};
    uint32_t set = 0;

    ROUTE_EACH_LINK_OF(link, grid->graph, at) {
        uint32_t first = grid->graph->switches[at].first_link;
        uint8_t dimension = grid->dimensions[link];

        while (links[first].to != links[link].to)
            first++;
        if (dimension && first == link && ++counts[dimension] > most)
            set |= 1U << dimension;
    }
    return set;
}

/* Missing links may leave another in no square. Mostly just one dimension has room for it. */
static void place_loose_links(struct grid *grid)
{
    const struct route_graph *graph = grid->graph;
    uint32_t *open = cs_alloc(graph->switch_count, sizeof(*open));
    uint32_t all = (2U << grid->dimension_count) - 2;

    ROUTE_EACH_SWITCH(at, graph)
        open[at] = graph->switches[at].hosts ? all & ~dimensions_with_over(grid, at, 1) : 0;
    for (uint32_t link = 0; link < graph->link_count; link++) {
        uint32_t room = open[route_link_from(graph, link)] & open[graph->links[link].to];

        if (!grid->dimensions[link] && __builtin_popcount(room) == 1)
            grid->dimensions[link] = (uint8_t)__builtin_ctz(room);
    }
    free(open);
}

static void grid_free(struct grid *grid)
{
    free(grid->corners);
    free(grid->dimensions);
    free(grid->ranks);
}

/* It has no dimensions unless the fabric is a grid. */
static struct grid grid_create(const struct route_graph *graph, bool ignores_hostless)
{
    struct grid grid = {
        .graph = graph,
        .ignores_hostless = ignores_hostless,
        .paths = cs_alloc(graph->switch_count, sizeof(struct paths)),
        .parents = cs_alloc(graph->link_count, sizeof(uint32_t)),
        .dimensions = cs_alloc(graph->link_count, sizeof(uint8_t)),
        .ranks = cs_alloc(graph->link_count, sizeof(int32_t)),
    };

    if (find_dimensions(&grid))
        place_loose_links(&grid);
    else
        grid.dimension_count = 0;
    free(grid.paths);
    free(grid.parents);
    return grid;
}

/* Less is more like a product of lines and rings, neither of which branches. */
static uint64_t complexity_of(const struct grid *grid)
{
    uint32_t branches = 0;

    if (!grid->dimension_count)
        return UINT64_MAX;
    ROUTE_EACH_SWITCH(at, grid->graph)
        branches += dimensions_with_over(grid, at, 2) != 0;
    return (uint64_t)grid->dimension_count << 32 | branches;
}

/* A switch without computers may be one of the grid's own. Or it is a spare, whose cables form
 * false squares. */
static struct grid find_grid(const struct route_graph *graph)
{
    struct grid grid = grid_create(graph, false);
    bool has_hostless = false;

    ROUTE_EACH_SWITCH(at, graph)
        has_hostless |= !graph->switches[at].hosts;
    if (!has_hostless)
        return grid;

    struct grid other = grid_create(graph, true);
    bool is_plainer = complexity_of(&other) < complexity_of(&grid);

    grid_free(is_plainer ? &grid : &other);
    return is_plainer ? other : grid;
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
            turns += grid->dimensions[in] && grid->dimensions[out] &&
                     grid->dimensions[in] != grid->dimensions[out];
    }
    return turns != 4 * grid->corner_count;
}

/* The switches in the order of a breadth-first search. */
struct numbering {
    uint32_t *numbers; /* for each switch, from 1; 0 until it is reached */
    uint32_t *queue;
    uint32_t count;
};

static void number_switch(struct numbering *numbering, uint32_t at)
{
    if (numbering->numbers[at])
        return;
    numbering->queue[numbering->count++] = at;
    numbering->numbers[at] = numbering->count;
}

/* Goes on from index 'first' of the queue, by links in a set of dimensions. */
static void number_onwards(const struct grid *grid, struct numbering *numbering, uint32_t first,
                           uint32_t dimensions)
{
    for (uint32_t i = first; i < numbering->count; i++) {
        ROUTE_EACH_LINK_OF(link, grid->graph, numbering->queue[i]) {
            if (dimensions >> grid->dimensions[link] & 1)
                number_switch(numbering, grid->graph->links[link].to);
        }
    }
}

/* Within a dimension the order is that of up/down routes, towards the plane that the other
 * dimensions span through the root. So each ring is broken opposite that plane, whatever is missing
 * elsewhere, and one that a missing link has broken is left alone. */
static void rank_links(struct grid *grid, uint32_t root, unsigned dimension)
{
    const struct route_graph *graph = grid->graph;
    struct numbering numbering = {cs_alloc(graph->switch_count, sizeof(uint32_t)),
                                  cs_alloc(graph->switch_count, sizeof(uint32_t)), 0};
    int32_t span = 2 * (int32_t)graph->switch_count + 1;
    uint32_t own = 1U << dimension;

    number_switch(&numbering, root);
    number_onwards(grid, &numbering, 0, ~(own | 1));
    number_onwards(grid, &numbering, 0, own);
    ROUTE_EACH_SWITCH(at, graph) {
        uint32_t first = numbering.count;

        number_switch(&numbering, at);
        number_onwards(grid, &numbering, first, own);
    }
    for (uint32_t link = 0; link < graph->link_count; link++) {
        int32_t from = (int32_t)numbering.numbers[route_link_from(graph, link)];
        bool is_up = (int32_t)numbering.numbers[graph->links[link].to] < from;
        int32_t place = dimension || is_up ? (int32_t)dimension : grid->dimension_count + 1;

        if (grid->dimensions[link] == dimension)
            grid->ranks[link] = place * span + (is_up ? -from : from);
    }
    free(numbering.numbers);
    free(numbering.queue);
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

/* The LID of the grid's first switch, or NULL. A missing link does not change the choice, since
 * most routes depend on it. */
static const struct route_dest *choose_root(const struct grid *grid,
                                            const struct route_router *router)
{
    ROUTE_EACH_SWITCH(at, grid->graph) {
        const struct route_dest *dest =
            route_dest_of(&router->dests, route_lid_of_switch(router, at));

        ROUTE_EACH_LINK_OF(link, grid->graph, at) {
            if (dest && grid->dimensions[link] && !grid->graph->switches[at].is_frozen)
                return dest;
        }
    }
    return NULL;
}

static void route_to_root(const struct grid *grid, struct route_router *router,
                          const struct route_dest *root)
{
    struct route_layer *layer = route_layer_create(router);
    struct route_costs costs = route_costs_now(router, ROUTE_KNEE_TO_HOLD_PEAK);

    route_open(router, root);
    route_lay(layer, &router->tree, &costs, route_in_dimension_order(grid->dimensions));
    route_close(router);
    route_layer_free(layer);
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
 * dependencies are admitted, so that they stay forward. If it does not fit, the order stays, and
 * route_complete() decides which routes give way. */
static void order_channels(struct grid *grid, struct route_router *router,
                           const struct route_dest *root)
{
    struct route_cdg *cdg = &router->cdg;

    router->escape.root = root->egress;
    for (unsigned dimension = 0; dimension <= grid->dimension_count; dimension++)
        rank_links(grid, root->egress, dimension);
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
    struct grid grid = find_grid(&router->graph);
    const struct route_dest *root = grid.dimension_count ? choose_root(&grid, router) : NULL;
    struct route_grid found = {ROUTE_NO_GRID, NULL};

    if (root) {
        order_channels(&grid, router, root);
        found = (struct route_grid){lacks_links(&grid) ? ROUTE_DAMAGED_GRID : ROUTE_WHOLE_GRID,
                                    grid.dimensions};
        grid.dimensions = NULL;
    }
    grid_free(&grid);
    return found;
}
