#include "fabric/levels.h"

#include "cs/alloc.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    SPINE_LEVEL = FABRIC_LEAF_LEVEL + 1,
    FULLER = 2, /* a leaf has more than this many times the hosts of a spine */
};

struct arrangement {
    const struct fabric *fabric;
    struct fabric_levels levels;
    unsigned *hosts; /* on each switch */
};

/* Whether it joins at least two switches that are much fuller than itself. */
static bool is_spine_with_hosts(const struct arrangement *work, fabric_node_id id)
{
    const struct fabric *fabric = work->fabric;
    fabric_node_id first = FABRIC_NONE;
    bool joins_two = false;
    unsigned trunks = 0;
    unsigned to_fuller = 0;

    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        if (!fabric_is_trunk(fabric, port))
            continue;
        trunks++;

        fabric_node_id other = fabric_neighbour(fabric, port);
        if (work->hosts[other] <= FULLER * work->hosts[id])
            continue;
        to_fuller++;
        if (first == FABRIC_NONE)
            first = other;
        joins_two |= other != first;
    }
    return joins_two && 2 * to_fuller >= trunks;
}

/* In a torus every switch has hosts, and one that has lost some has not become a spine. */
static bool has_leaves_side_by_side(const struct arrangement *work)
{
    const struct fabric *fabric = work->fabric;
    size_t trunks = 0;
    size_t level_ones = 0;

    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_is_trunk(fabric, port))
            continue;
        trunks++;
        level_ones += work->levels.of[fabric_port(fabric, port)->node] &&
                      work->levels.of[fabric_neighbour(fabric, port)];
    }
    return 2 * level_ones > trunks;
}

static void find_leaves(struct arrangement *work)
{
    struct fabric_levels *levels = &work->levels;

    for (size_t i = 0; i < levels->switch_count; i++) {
        fabric_node_id id = levels->upward[i];

        if (work->hosts[id] && !is_spine_with_hosts(work, id))
            levels->of[id] = FABRIC_LEAF_LEVEL;
    }
    if (!has_leaves_side_by_side(work))
        return;
    for (size_t i = 0; i < levels->switch_count; i++)
        levels->of[levels->upward[i]] = FABRIC_LEAF_LEVEL;
}

static void climb(struct arrangement *work)
{
    const struct fabric *fabric = work->fabric;
    struct fabric_levels *levels = &work->levels;
    fabric_node_id *queue = cs_alloc(levels->switch_count, sizeof(*queue));
    size_t count = 0;

    FABRIC_EACH_NODE(id, fabric) {
        if (levels->of[id])
            queue[count++] = id;
    }
    for (size_t next = 0; next < count; next++) {
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, queue[next])) {
            if (!fabric_is_trunk(fabric, port) || levels->of[fabric_neighbour(fabric, port)])
                continue;
            queue[count] = fabric_neighbour(fabric, port);
            levels->of[queue[count++]] = levels->of[queue[next]] + 1;
        }
    }
    free(queue);
}

static bool are_joined(const struct fabric *fabric, fabric_node_id a, fabric_node_id b)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, a)) {
        if (fabric_is_trunk(fabric, port) && fabric_neighbour(fabric, port) == b)
            return true;
    }
    return false;
}

static bool is_cabled_like(const struct fabric *fabric, fabric_node_id id, fabric_node_id leaf)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        if (fabric_is_trunk(fabric, port) &&
            !are_joined(fabric, leaf, fabric_neighbour(fabric, port)))
            return false;
    }
    return true;
}

/* A leaf whose hosts are all off is as far from the other leaves as a core switch is. */
static bool is_empty_leaf(const struct arrangement *work, fabric_node_id id)
{
    const struct fabric *fabric = work->fabric;
    fabric_node_id spine = FABRIC_NONE;

    if (work->levels.of[id] != SPINE_LEVEL + 1)
        return false;
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        if (fabric_is_trunk(fabric, port))
            spine = fabric_neighbour(fabric, port);
    }
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, spine)) {
        if (fabric_is_trunk(fabric, port) &&
            work->levels.of[fabric_neighbour(fabric, port)] == FABRIC_LEAF_LEVEL &&
            is_cabled_like(fabric, id, fabric_neighbour(fabric, port)))
            return true;
    }
    return false;
}

static int by_level_and_name(const void *left, const void *right, void *context)
{
    const struct arrangement *work = context;
    fabric_node_id a = *(const fabric_node_id *)left;
    fabric_node_id b = *(const fabric_node_id *)right;

    if (work->levels.of[a] != work->levels.of[b])
        return work->levels.of[a] < work->levels.of[b] ? -1 : 1;
    return fabric_compare_nodes(fabric_node(work->fabric, a), fabric_node(work->fabric, b));
}

struct fabric_levels fabric_levels_find(const struct fabric *fabric)
{
    struct arrangement work = {
        .fabric = fabric,
        .levels.of = cs_alloc(fabric->node_count, sizeof(*work.levels.of)),
        .levels.upward = cs_alloc(fabric->node_count, sizeof(*work.levels.upward)),
        .hosts = cs_alloc(fabric->node_count, sizeof(*work.hosts)),
    };
    struct fabric_levels *levels = &work.levels;

    FABRIC_EACH_NODE(id, fabric) {
        if (!fabric_is_switch(fabric_node(fabric, id)))
            continue;
        levels->upward[levels->switch_count++] = id;
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id))
            work.hosts[id] += fabric_computer_on(fabric, port) != FABRIC_NONE;
    }
    find_leaves(&work);
    climb(&work);
    for (size_t i = 0; i < levels->switch_count; i++) {
        fabric_node_id id = levels->upward[i];

        if (!levels->of[id] || is_empty_leaf(&work, id))
            levels->of[id] = FABRIC_LEAF_LEVEL;
    }
    qsort_r(levels->upward, levels->switch_count, sizeof(*levels->upward), by_level_and_name,
            &work);
    free(work.hosts);
    return work.levels;
}

void fabric_levels_free(struct fabric_levels *levels)
{
    free(levels->of);
    free(levels->upward);
    *levels = (struct fabric_levels){0};
}
