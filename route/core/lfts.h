/* route/core/lfts.h - the LFTs being worked on, and the view of them for one destination: its sink
 * tree, the links by which all switches forward that LID. */
#ifndef FM_ROUTE_CORE_LFTS_H
#define FM_ROUTE_CORE_LFTS_H

#include "route/topology/targets.h"

/* One for each switch of the graph. Each is copied on its first change, so a repair copies few. */
struct route_rows {
    struct fabric_lft **tables;
    uint8_t **exits; /* each reaches up to the top */
    bool *is_shared;
    uint32_t count;
};

/* Rows that drop everything. */
struct route_rows route_rows_empty(const struct route_graph *graph, fabric_lid top);
struct route_rows route_rows_present(const struct route_graph *graph, const struct fabric *fabric,
                                     fabric_lid top);
struct route_rows route_rows_share(const struct route_rows *model);
void route_rows_free(struct route_rows *rows);

void route_rows_unshare(struct route_rows *rows, uint32_t at);

static inline void route_rows_set(struct route_rows *rows, uint32_t at, fabric_lid lid,
                                  uint8_t exit)
{
    if (rows->exits[at][lid] == exit)
        return;
    if (rows->is_shared[at])
        route_rows_unshare(rows, at);
    rows->exits[at][lid] = exit;
}

struct route_column {
    const struct route_graph *graph;
    const struct route_target *target;

    /* For each switch. */
    uint32_t *links;  /* by which it forwards the LID, or ROUTE_NONE */
    uint32_t *depths; /* hops to the home; ROUTE_NONE if its route does not get there */
    uint32_t *flows;  /* hosts whose routes pass through or start here */

    /* The switches whose routes get there, each after the one that it forwards to. */
    uint32_t *order;
    uint32_t routed;

    uint32_t *scratch;
};

struct route_column route_column_create(const struct route_graph *graph);
void route_column_free(struct route_column *column);

/* Takes the links from the tables, and traces them. */
void route_column_read(struct route_column *column, const struct route_rows *rows,
                       const struct route_target *target);
void route_column_copy(struct route_column *to, const struct route_column *from);
/* Works out all the rest from the links. */
void route_column_trace(struct route_column *column);
/* A switch whose route does not get there is made to drop the LID. */
void route_column_write(const struct route_column *column, struct route_rows *rows);

/* Adds the column's traffic, 'sign' times, to each link's load. */
void route_column_count(const struct route_column *column, int64_t *loads, int sign);
/* The lanes, as bits, on which the LID's packets leave a switch. */
unsigned route_column_lanes(const struct route_column *column, uint32_t at);

static inline bool route_column_delivers(const struct route_column *column, uint32_t at)
{
    return column->depths[at] != ROUTE_NONE;
}

/* Whether every switch that is connected to the home has a route. */
static inline bool route_column_is_whole(const struct route_column *column)
{
    const struct route_graph *graph = column->graph;

    return column->routed == graph->island_sizes[graph->switches[column->target->home].island];
}

/* For a switch that has a link. */
static inline uint32_t route_column_next(const struct route_column *column, uint32_t at)
{
    return column->graph->links[column->links[at]].to;
}

#endif
