#include "route/core/lfts.h"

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

#define UNSEEN (ROUTE_NONE - 1)

struct route_column route_column_create(const struct route_graph *graph)
{
    return (struct route_column){
        .graph = graph,
        .links = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .depths = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .flows = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .order = cs_alloc(graph->switch_count, sizeof(uint32_t)),
        .scratch = cs_alloc(graph->switch_count, sizeof(uint32_t)),
    };
}

void route_column_free(struct route_column *column)
{
    free(column->links);
    free(column->depths);
    free(column->flows);
    free(column->order);
    free(column->scratch);
}

void route_column_read(struct route_column *column, const struct route_rows *rows,
                       const struct route_target *target)
{
    const struct route_graph graph = *column->graph;
    uint32_t *restrict links = column->links;
    fabric_lid lid = target->lid;

    column->target = target;
    ROUTE_EACH_SWITCH(at, &graph)
        links[at] = route_link_at(&graph, at, rows->exits[at][lid]);
    links[target->home] = ROUTE_NONE;
    route_column_trace(column);
}

void route_column_copy(struct route_column *to, const struct route_column *from)
{
    size_t size = from->graph->switch_count * sizeof(uint32_t);

    to->target = from->target;
    to->routed = from->routed;
    memcpy(to->links, from->links, size);
    memcpy(to->depths, from->depths, size);
    memcpy(to->flows, from->flows, size);
    memcpy(to->order, from->order, size);
}

/* A switch counts as lost from the moment that it is visited, so that a loop ends the walk too. */
static void find_depths(struct route_column *column, const uint32_t *nexts)
{
    uint32_t count = column->graph->switch_count;
    uint32_t *restrict depths = column->depths;
    uint32_t *restrict order = column->order;
    uint32_t routed = 1;

    order[0] = column->target->home;
    depths[order[0]] = 0;
    for (uint32_t start = 0; start < count; start++) {
        uint32_t length = 0;
        uint32_t at = start;

        for (; depths[at] == UNSEEN; at = nexts[at], length++)
            depths[at] = ROUTE_NONE;
        if (depths[at] == ROUTE_NONE)
            continue;

        uint32_t base = depths[at];
        at = start;
        for (uint32_t left = length; left > 0; left--, at = nexts[at]) {
            depths[at] = base + left;
            order[routed + left - 1] = at;
        }
        routed += length;
    }
    column->routed = routed;
}

void route_column_trace(struct route_column *column)
{
    const struct route_graph graph = *column->graph;
    uint32_t *restrict nexts = column->scratch;
    uint32_t *restrict flows = column->flows;

    ROUTE_EACH_SWITCH(at, &graph) {
        uint32_t link = column->links[at];

        nexts[at] = link == ROUTE_NONE ? at : graph.links[link].to;
        flows[at] = graph.switches[at].hosts;
        column->depths[at] = UNSEEN;
    }
    find_depths(column, nexts);
    for (uint32_t i = column->routed - 1; i > 0; i--)
        flows[nexts[column->order[i]]] += flows[column->order[i]];
}

void route_column_write(const struct route_column *column, struct route_rows *rows)
{
    const struct route_target *target = column->target;

    ROUTE_EACH_SWITCH(at, column->graph) {
        uint8_t exit = FABRIC_NO_EXIT;

        if (at == target->home)
            exit = target->exit;
        else if (route_column_delivers(column, at))
            exit = column->graph->links[column->links[at]].port;
        route_rows_set(rows, at, target->lid, exit);
    }
}

void route_column_count(const struct route_column *column, int64_t *loads, int sign)
{
    int64_t weight = (int64_t)sign * column->target->weight;

    for (uint32_t i = 1; weight && i < column->routed; i++) {
        uint32_t at = column->order[i];

        loads[column->links[at]] += weight * column->flows[at];
    }
}

unsigned route_column_lanes(const struct route_column *column, uint32_t at)
{
    const struct route_graph *graph = column->graph;
    unsigned lanes = 1;

    if (graph->lanes == 1)
        return lanes;
    ROUTE_EACH_LINK_OF(link, graph, at) {
        uint32_t inward = graph->links[link].back;

        if (column->links[graph->links[link].to] == inward)
            lanes |= 1U << graph->links[inward].onward_lane;
    }
    return lanes;
}
