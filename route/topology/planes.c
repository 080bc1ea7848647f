#include "route/topology/planes.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* The tree is put together from the top, one level at a time. */
struct builder {
    const struct route_graph *graph;
    const struct route_shape *shape;
    struct route_plane *planes;

    /* For each switch. */
    uint32_t *leaders; /* a forest, in which each connected part has one root */
    uint32_t *parts;   /* the root of its part, when its own level had been added */
    uint32_t *numbers; /* for such a root: its plane's number, plus 1 */
    uint32_t *counts;  /* for a root now: the planes in its part */
};

static uint32_t part_of(uint32_t *leaders, uint32_t at)
{
    while (leaders[at] != at)
        at = leaders[at] = leaders[leaders[at]];
    return at;
}

/* The newcomer becomes the root, so that a part's counts start from nothing at each level. */
static void add_switch(struct builder *builder, uint32_t at)
{
    const uint32_t *levels = builder->shape->levels;

    ROUTE_EACH_LINK_OF(link, builder->graph, at) {
        uint32_t to = builder->graph->links[link].to;

        if (levels[to] > levels[at])
            builder->leaders[part_of(builder->leaders, to)] = part_of(builder->leaders, at);
    }
}

/* Level 'first' to 'end' of the upward order, below the one that reaches to 'end_above'. */
static void add_level(struct builder *builder, uint32_t first, uint32_t end, uint32_t end_above)
{
    const uint32_t *upward = builder->shape->upward;

    for (uint32_t i = first; i < end; i++)
        add_switch(builder, upward[i]);
    for (uint32_t i = end; i < end_above; i++) {
        uint32_t *number = &builder->numbers[builder->parts[upward[i]]];

        if (!*number)
            *number = ++builder->counts[part_of(builder->leaders, upward[i])];
        builder->planes[upward[i]].number = *number - 1;
    }
    for (uint32_t i = first; i < end; i++) {
        builder->parts[upward[i]] = part_of(builder->leaders, upward[i]);
        builder->planes[upward[i]].above = builder->counts[builder->parts[upward[i]]];
    }
}

struct route_plane *route_planes_find(const struct route_graph *graph,
                                      const struct route_shape *shape)
{
    uint32_t count = graph->switch_count;
    struct builder builder = {
        .graph = graph,
        .shape = shape,
        .planes = cs_alloc(count, sizeof(struct route_plane)),
        .leaders = cs_alloc(count, sizeof(uint32_t)),
        .parts = cs_alloc(count, sizeof(uint32_t)),
        .numbers = cs_alloc(count, sizeof(uint32_t)),
        .counts = cs_alloc(count, sizeof(uint32_t)),
    };

    ROUTE_EACH_SWITCH(at, graph)
        builder.leaders[at] = at;
    for (uint32_t end = count, end_above = count; end > 0;) {
        uint32_t first = end - 1;

        while (first &&
               shape->levels[shape->upward[first - 1]] == shape->levels[shape->upward[first]])
            first--;
        add_level(&builder, first, end, end_above);
        end_above = end;
        end = first;
    }
    free(builder.leaders);
    free(builder.parts);
    free(builder.numbers);
    free(builder.counts);
    return builder.planes;
}
