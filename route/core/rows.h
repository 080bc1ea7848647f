/* route/core/rows.h - the tables being worked on, one row for each switch of the graph.
 * A row is the switch's present table until it is first changed, so a repair copies few. */
#ifndef FM_ROUTE_CORE_ROWS_H
#define FM_ROUTE_CORE_ROWS_H

#include "route/topology/graph.h"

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

#endif
