#include "route/choices.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    UNREACHABLE = INT32_MAX
};

struct route_choices route_choices_create(const struct route_graph *graph)
{
    return (struct route_choices){
        .steps = cs_alloc(graph->switch_count, sizeof(struct route_step)),
        .links = cs_alloc(graph->link_count, sizeof(uint32_t)),
        .distance = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .descends = cs_alloc(graph->switch_count, sizeof(bool)),
    };
}

void route_choices_free(struct route_choices *choices)
{
    free(choices->steps);
    free(choices->links);
    free(choices->distance);
    free(choices->descends);
}

static bool is_allowed(const struct route_choices *choices, uint32_t from, uint32_t to, bool down)
{
    return down ? to > from && choices->descends[to] : to < from;
}

static uint32_t distance_by(const struct route_choices *choices, const struct route_graph *graph,
                            uint32_t rank, bool down)
{
    const struct route_switch *from = &graph->switches[rank];
    uint32_t distance = UNREACHABLE;

    for (uint32_t link = from->first_link; link < from->end_link; link++) {
        uint32_t to = graph->links[link].to;

        if (is_allowed(choices, rank, to, down))
            distance = CS_MIN(distance, choices->distance[to] + 1);
    }
    return distance;
}

static void measure(struct route_choices *choices, const struct route_graph *graph,
                    uint32_t destination)
{
    for (uint32_t rank = 0; rank < graph->switch_count; rank++)
        choices->descends[rank] = rank == destination;
    choices->distance[destination] = 0;
    for (uint32_t rank = destination; rank-- > 0;) {
        choices->distance[rank] = distance_by(choices, graph, rank, true);
        choices->descends[rank] = choices->distance[rank] != UNREACHABLE;
    }
    for (uint32_t rank = 0; rank < graph->switch_count; rank++) {
        if (!choices->descends[rank])
            choices->distance[rank] = distance_by(choices, graph, rank, false);
    }
}

static void add_step(struct route_choices *choices, const struct route_graph *graph, uint32_t rank)
{
    const struct route_switch *from = &graph->switches[rank];
    uint32_t first = choices->step_count ? choices->steps[choices->step_count - 1].end : 0;
    uint32_t end = first;

    for (uint32_t link = from->first_link; link < from->end_link; link++) {
        uint32_t to = graph->links[link].to;

        if (is_allowed(choices, rank, to, choices->descends[rank]) &&
            choices->distance[to] + 1 == choices->distance[rank])
            choices->links[end++] = link;
    }
    if (end > first)
        choices->steps[choices->step_count++] = (struct route_step){rank, first, end};
}

void route_choices_find(struct route_choices *choices, const struct route_graph *graph,
                        uint32_t destination)
{
    measure(choices, graph, destination);
    choices->step_count = 0;
    for (uint32_t rank = graph->switch_count; rank-- > 0;) {
        if (!choices->descends[rank])
            add_step(choices, graph, rank);
    }
    for (uint32_t rank = 0; rank < destination; rank++) {
        if (choices->descends[rank])
            add_step(choices, graph, rank);
    }
}
