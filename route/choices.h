/* route/choices.h - the links by which each switch may forward to one destination switch.
 *
 * No route goes down and then up, so no ring of links can wait on itself. A table cannot tell how
 * a packet arrived; therefore a switch that can reach the destination by going only down always
 * does, and only such switches are entered from above. Within that rule, choices are shortest. */
#ifndef FM_ROUTE_CHOICES_H
#define FM_ROUTE_CHOICES_H

#include "route/graph.h"

/* One switch's choices: links[first] up to links[end]. */
struct route_step {
    uint32_t rank;
    uint32_t first;
    uint32_t end;
};

struct route_choices {
    /* Every switch that can reach the destination, before any that it forwards to. */
    struct route_step *steps;
    uint32_t step_count;
    uint32_t *links; /* indexes into the graph's */

    /* Scratch space, by rank. */
    uint32_t *distance;
    bool *descends;
};

struct route_choices route_choices_create(const struct route_graph *graph);
void route_choices_free(struct route_choices *choices);
void route_choices_find(struct route_choices *choices, const struct route_graph *graph,
                        uint32_t destination);

#endif
