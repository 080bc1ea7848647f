#include "route/core/shifts.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    MOST_COUNTS = 16 << 20
};

static void list_places(struct route_shifts *shifts, const struct route_graph *graph,
                        const struct route_targets *targets)
{
    for (uint32_t place = 0; place < targets->computer_count; place++)
        shifts->first_places[targets->all[place].home]++;
    ROUTE_EACH_SWITCH(at, graph)
        shifts->first_places[at + 1] += shifts->first_places[at];
    for (uint32_t place = targets->computer_count; place-- > 0;)
        shifts->places[--shifts->first_places[targets->all[place].home]] = place;
}

struct route_shifts route_shifts_create(const struct route_graph *graph,
                                        const struct route_targets *targets,
                                        const struct route_rows *rows)
{
    uint32_t count = targets->computer_count;

    if ((uint64_t)count * graph->link_count > MOST_COUNTS)
        return (struct route_shifts){0};

    struct route_shifts shifts = {
        .flows = cs_alloc((size_t)count * graph->link_count, sizeof(uint16_t)),
        .computer_count = count,
        .places = cs_alloc(count, sizeof(uint32_t)),
        .first_places = cs_alloc(graph->switch_count + 1, sizeof(uint32_t)),
    };
    struct route_column column = route_column_create(graph);

    list_places(&shifts, graph, targets);
    for (uint32_t place = 0; place < count; place++) {
        route_column_read(&column, rows, &targets->all[place]);
        route_shifts_count(&shifts, &column, 1);
    }
    route_column_free(&column);
    return shifts;
}

void route_shifts_free(struct route_shifts *shifts)
{
    free(shifts->flows);
    free(shifts->places);
    free(shifts->first_places);
    *shifts = (struct route_shifts){0};
}

static uint16_t *flows_of(const struct route_shifts *shifts, uint32_t link, uint32_t from,
                          uint32_t to)
{
    uint32_t shift = to >= from ? to - from : to + shifts->computer_count - from;

    return &shifts->flows[(size_t)link * shifts->computer_count + shift];
}

void route_shifts_count(struct route_shifts *shifts, const struct route_column *column, int sign)
{
    if (!route_shifts_cover(shifts, column->target))
        return;
    for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
        for (uint32_t i = shifts->first_places[*at]; i < shifts->first_places[*at + 1]; i++) {
            for (uint32_t on = *at; column->links[on] != ROUTE_NONE;
                 on = route_column_next(column, on))
                *flows_of(shifts, column->links[on], shifts->places[i], column->target->place) +=
                    sign;
        }
    }
}

float route_shifts_loss(const struct route_shifts *shifts, const struct route_column *column,
                        uint32_t at, uint32_t link)
{
    uint32_t first = shifts->first_places[at];
    uint32_t end = shifts->first_places[at + 1];
    float loss = 0;

    for (uint32_t i = first; i < end; i++) {
        float crowd = 1;

        for (uint32_t on = link; on != ROUTE_NONE; on = column->links[column->graph->links[on].to])
            crowd = CS_MAX(
                crowd,
                column->graph->links[on].slowness *
                    (float)(*flows_of(shifts, on, shifts->places[i], column->target->place) + 1));
        loss += (crowd - 1) / crowd;
    }
    return end > first ? loss / (float)(end - first) : 0;
}

double route_shifts_meetings(const struct route_shifts *shifts, const struct route_column *column)
{
    double meetings = 0;

    for (const uint32_t *at = column->order + 1; at < column->order + column->routed; at++) {
        for (uint32_t i = shifts->first_places[*at]; i < shifts->first_places[*at + 1]; i++) {
            for (uint32_t on = *at; column->links[on] != ROUTE_NONE;
                 on = route_column_next(column, on))
                meetings +=
                    (double)column->graph->links[column->links[on]].slowness *
                    *flows_of(shifts, column->links[on], shifts->places[i], column->target->place);
        }
    }
    return meetings;
}
