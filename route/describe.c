#include "route/describe.h"

#include "cs/alloc.h"
#include "route/topology/lattice.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Cuts the text short if need be. */
__attribute__((format(printf, 2, 3))) static void append(char *text, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + length, ROUTE_DESCRIPTION_SIZE - length, format, arguments);
    va_end(arguments);
}

struct level {
    uint32_t switches;
    uint32_t fewest_up, most_up; /* links, of one switch */
    uint64_t links_up;
    bool has_cross_links;
};

static struct level *count_levels(const struct route_graph *graph, const struct route_shape *shape)
{
    struct level *levels = cs_alloc(shape->level_count, sizeof(*levels));

    ROUTE_EACH_SWITCH(at, graph) {
        struct level *level = &levels[shape->levels[at]];
        uint32_t up = 0;

        if (!route_degree(graph, at))
            continue;
        ROUTE_EACH_LINK_OF(link, graph, at) {
            up += shape->levels[graph->links[link].to] > shape->levels[at];
            level->has_cross_links |= shape->levels[graph->links[link].to] == shape->levels[at];
        }
        level->fewest_up = level->switches++ ? CS_MIN(level->fewest_up, up) : up;
        level->most_up = CS_MAX(level->most_up, up);
        level->links_up += up;
    }
    return levels;
}

static void describe_tree(const struct route_graph *graph, const struct route_shape *shape,
                          char *text)
{
    struct level *levels = count_levels(graph, shape);
    uint64_t computers = 0, above_leaves = 0, narrowest = UINT64_MAX;
    bool is_uneven = false, has_cross_links = false;

    append(text, "fat tree of ");
    for (const struct level *level = levels; level < levels + shape->level_count; level++) {
        append(text, "%s%u", level == levels ? "" : " + ", level->switches);
        has_cross_links |= level->has_cross_links;
        is_uneven |= level->fewest_up != level->most_up;
        narrowest = level->links_up ? CS_MIN(narrowest, level->links_up) : narrowest;
    }
    append(text, " switches%s", shape->has_given_roots ? " under the given roots" : "");
    ROUTE_EACH_SWITCH(at, graph) {
        computers += route_degree(graph, at) ? graph->switches[at].computers : 0;
        above_leaves += shape->levels[at] ? graph->switches[at].computers : 0;
    }
    if (10 * computers / 11 >= narrowest)
        append(text, ", oversubscribed %.1f:1", (double)computers / (double)narrowest);
    append(text, "%s%s", is_uneven ? ", some links missing" : "",
           above_leaves ? ", hosts on spines" : "");
    append(text, "%s", has_cross_links ? ", links within a level" : "");
    free(levels);
}

static void describe_lattice(const struct route_graph *graph, char *text)
{
    struct route_lattice lattice = route_lattice_find(graph);

    if (lattice.kind == ROUTE_IRREGULAR) {
        append(text, "irregular graph of %u switches", graph->switch_count);
    } else if (lattice.kind == ROUTE_DRAGONFLY) {
        append(text, "dragonfly of %u groups of %u switches", lattice.sizes[0], lattice.sizes[1]);
    } else {
        bool is_line = lattice.dimensions == 1;

        if (lattice.kind == ROUTE_TORUS)
            append(text, "%s of ", is_line ? "ring" : "torus");
        else
            append(text, "%s of ", is_line ? "full mesh" : "HyperX");
        for (unsigned i = 0; i < lattice.dimensions; i++)
            append(text, "%s%u", i ? " x " : "", lattice.sizes[i]);
        append(text, " switches");
    }
}

static void describe_features(const struct route_graph *graph, char *text)
{
    uint32_t *seen_by = cs_alloc(graph->switch_count, sizeof(*seen_by));
    bool has_parallel_links = false, has_mixed_speeds = false, has_aggregation_nodes = false;

    ROUTE_EACH_SWITCH(at, graph) {
        has_aggregation_nodes |= graph->switches[at].hosts != graph->switches[at].computers;
        ROUTE_EACH_LINK_OF(link, graph, at) {
            has_parallel_links |= seen_by[graph->links[link].to] == at + 1;
            seen_by[graph->links[link].to] = at + 1;
            has_mixed_speeds |= graph->links[link].slowness > 1;
        }
    }
    append(text, "%s%s%s", has_aggregation_nodes ? ", aggregation nodes" : "",
           has_parallel_links ? ", parallel links" : "", has_mixed_speeds ? ", mixed speeds" : "");
    free(seen_by);
}

void route_describe(const struct route_graph *graph, const struct route_shape *shape,
                    char text[ROUTE_DESCRIPTION_SIZE])
{
    text[0] = '\0';
    if (graph->switch_count < 2) {
        append(text, graph->switch_count ? "one switch" : "none needed: there is no switch");
        return;
    }
    if (shape->levels)
        describe_tree(graph, shape, text);
    else
        describe_lattice(graph, text);
    describe_features(graph, text);
    append(text, "; balanced routes %s, on %u lane%s",
           shape->levels ? "up and then down" : "by loop-free turns", graph->lanes,
           graph->lanes > 1 ? "s" : "");
}
