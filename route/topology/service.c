/* Tells a tree's service hosts from the computers that run jobs, by where they are cabled. Their
 * names say nothing, and may fall anywhere in the host order. */
#include "route/topology/topology.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    /* Where more than one computer in so many breaks the pattern, they are part of it. */
    SERVICE_SHARE = 16,
    /* A leaf with at most this part of the typical number of computers holds only such hosts. */
    SERVICE_LEAF_SHARE = 4,
};

static int lowest_first(const void *left, const void *right)
{
    return CS_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The ranks on a leaf are evenly spaced: one apart, or as many as there are rails. Marks up to
 * 'surplus' at either end that lie farther out. */
static void mark_out_of_step(const uint32_t *ranks, uint32_t count, uint32_t surplus, bool *marks)
{
    uint32_t gaps[UINT8_MAX];

    for (uint32_t i = 1; i < count; i++)
        gaps[i - 1] = ranks[i] - ranks[i - 1];
    qsort(gaps, count - 1, sizeof(*gaps), lowest_first);

    uint32_t middle = ranks[count / 2], reach = gaps[(count - 2) / 2] * (count / 2);
    for (const uint32_t *low = ranks, *high = ranks + count - 1; surplus > 0; surplus--) {
        if (CS_MAX(middle - *low, *high - middle) <= reach)
            return;
        marks[middle - *low > *high - middle ? *low++ : *high--] = true;
    }
}

uint32_t *route_ranks_by_switch(const struct route_graph *graph, const struct route_dests *dests,
                                const bool *left_out, uint32_t *firsts)
{
    uint32_t *ranks = cs_alloc(dests->computer_count, sizeof(*ranks));

    for (uint32_t rank = 0; rank < dests->computer_count; rank++)
        firsts[dests->all[rank].egress] += !(left_out && left_out[rank]);
    ROUTE_EACH_SWITCH(at, graph)
        firsts[at + 1] += firsts[at];
    for (uint32_t rank = dests->computer_count; rank-- > 0;) {
        if (!(left_out && left_out[rank]))
            ranks[--firsts[dests->all[rank].egress]] = rank;
    }
    return ranks;
}

bool route_is_a_service_leaf(uint32_t computers, uint32_t typical)
{
    return SERVICE_LEAF_SHARE * computers <= typical;
}

bool *route_find_service_hosts(const struct route_graph *graph, const struct route_dests *dests,
                               const struct route_shape *shape)
{
    uint32_t typical = route_typical_switch(graph), usual = graph->switches[typical].computers;
    uint32_t *firsts = cs_alloc(graph->switch_count + 1, sizeof(*firsts));
    uint32_t *ranks = route_ranks_by_switch(graph, dests, NULL, firsts);
    bool *marks = cs_alloc(dests->computer_count, sizeof(*marks));
    uint32_t marked = 0;

    ROUTE_EACH_SWITCH(at, graph) {
        uint32_t count = firsts[at + 1] - firsts[at];

        if (route_shape_is_outlying(shape, at) || shape->levels[at] != shape->levels[typical] ||
            route_is_a_service_leaf(count, usual)) {
            for (uint32_t i = firsts[at]; i < firsts[at + 1]; i++)
                marks[ranks[i]] = true;
        } else if (count > usual && usual > 1) {
            mark_out_of_step(ranks + firsts[at], count, count - usual, marks);
        }
    }
    for (uint32_t rank = 0; rank < dests->computer_count; rank++)
        marked += marks[rank];
    free(ranks);
    free(firsts);
    if (marked && SERVICE_SHARE * marked <= dests->computer_count)
        return marks;
    free(marks);
    return NULL;
}
