#include "route/core/rows.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static struct route_rows create(uint32_t count)
{
    return (struct route_rows){
        .tables = cs_alloc(count, sizeof(struct fabric_lft *)),
        .exits = cs_alloc(count, sizeof(uint8_t *)),
        .is_shared = cs_alloc(count, sizeof(bool)),
        .count = count,
    };
}

/* 'model' may be NULL. */
static void put_copy(struct route_rows *rows, uint32_t at, const struct fabric_lft *model,
                     fabric_lid top)
{
    rows->tables[at] = fabric_lft_create(top);
    rows->exits[at] = rows->tables[at]->exits;
    rows->is_shared[at] = false;
    if (model)
        memcpy(rows->exits[at] + 1, model->exits + 1, CS_MIN(model->top, top));
}

static void put_shared(struct route_rows *rows, uint32_t at, struct fabric_lft *table)
{
    rows->tables[at] = fabric_lft_share(table);
    rows->exits[at] = table->exits;
    rows->is_shared[at] = true;
}

struct route_rows route_rows_empty(const struct route_graph *graph, fabric_lid top)
{
    struct route_rows rows = create(graph->switch_count);

    ROUTE_EACH_SWITCH(at, graph)
        put_copy(&rows, at, NULL, top);
    return rows;
}

/* Entries above the top come alive when it rises, so a table is shared only if it has none. */
static bool can_share(const struct fabric_lft *lft, fabric_lid top)
{
    if (!lft || lft->top != top || lft->exits[0] != FABRIC_NO_EXIT)
        return false;
    for (size_t lid = top + 1; lid < (size_t)lft->block_count * FABRIC_LFT_BLOCK; lid++) {
        if (lft->exits[lid] != FABRIC_NO_EXIT)
            return false;
    }
    return true;
}

struct route_rows route_rows_present(const struct route_graph *graph, const struct fabric *fabric,
                                     fabric_lid top)
{
    struct route_rows rows = create(graph->switch_count);

    ROUTE_EACH_SWITCH(at, graph) {
        struct fabric_lft *present = fabric->nodes[graph->switches[at].node].lft;

        if (can_share(present, top))
            put_shared(&rows, at, present);
        else
            put_copy(&rows, at, present, top);
    }
    return rows;
}

struct route_rows route_rows_share(const struct route_rows *model)
{
    struct route_rows rows = create(model->count);

    for (uint32_t at = 0; at < rows.count; at++)
        put_shared(&rows, at, model->tables[at]);
    return rows;
}

void route_rows_unshare(struct route_rows *rows, uint32_t at)
{
    struct fabric_lft *shared = rows->tables[at];

    put_copy(rows, at, shared, shared->top);
    fabric_lft_release(shared);
}

void route_rows_free(struct route_rows *rows)
{
    for (uint32_t at = 0; at < rows->count; at++)
        fabric_lft_release(rows->tables[at]);
    free(rows->tables);
    free(rows->exits);
    free(rows->is_shared);
    *rows = (struct route_rows){0};
}
