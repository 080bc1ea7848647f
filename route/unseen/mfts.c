/* Multicast beside switches whose MFTs are not known, or cannot be written. No other tree would fit
 * theirs, so each group keeps the tree in force, and new members are grafted onto it. */
#include "route/unseen/unseen.h"

#include "cs/alloc.h"
#include "route/core/mft.h"
#include "route/verify/port_cdg.h"

#include <stdlib.h>
#include <string.h>

struct route_unseen_groups {
    const struct fabric *fabric;
    struct fabric_table **mfts;
    struct route_unseen_cdg *cdg;
    uint32_t group;
    /* For each node. */
    bool *is_frozen;
    bool *is_joined;
    bool *is_stale;          /* it sends to neighbours that send it nothing, and to no host */
    bool *is_reached;        /* by the breadth-first search */
    fabric_port_id *parents; /* the port by which the search came; FABRIC_NONE at its start */
    fabric_node_id *queue;
};

static bool has(const struct route_unseen_groups *groups, fabric_port_id port)
{
    return fabric_mft_has(groups->fabric, groups->mfts[fabric_port(groups->fabric, port)->node],
                          groups->group, port);
}

static bool had(const struct route_unseen_groups *groups, fabric_port_id port)
{
    return fabric_mft_forwards(groups->fabric, groups->group, port);
}

/* A frozen switch may send over a link by which nothing is sent to it. */
static bool has_link(const struct route_unseen_groups *groups, fabric_port_id port)
{
    return route_switch_beyond(groups->fabric, port) != FABRIC_NONE &&
           (has(groups, port) || has(groups, fabric_peer(groups->fabric, port)));
}

static void put_link(struct route_unseen_groups *groups, fabric_port_id port, bool is_in)
{
    const struct fabric *fabric = groups->fabric;
    const fabric_port_id ends[] = {port, route_end_in_sight(fabric, port)};

    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        if (ends[i] != FABRIC_NONE && !groups->is_frozen[fabric_port(fabric, ends[i])->node])
            route_mft_put(fabric, groups->mfts, groups->group, ends[i], is_in);
    }
    if (is_in)
        route_unseen_cdg_try_link(groups->cdg, groups->mfts, groups->group, port);
}

static void keep_link(struct route_unseen_groups *groups, fabric_port_id port)
{
    if (!had(groups, port) || groups->is_stale[fabric_port(groups->fabric, port)->node])
        return;
    put_link(groups, port, true);
    if (!route_unseen_cdg_settle(groups->cdg))
        put_link(groups, port, false);
}

static bool is_usable(const struct fabric *fabric, fabric_port_id port)
{
    return route_switch_beyond(fabric, port) != FABRIC_NONE &&
           !fabric_port(fabric, port)->wanted.unrouted;
}

/* Marks the piece of the tree in force that the switch is on as reached, and maybe as stale. */
static void classify_piece(struct route_unseen_groups *groups, fabric_node_id start)
{
    const struct fabric *fabric = groups->fabric;
    bool has_host = false, is_one_sided = false;
    size_t count = 0;

    groups->is_reached[groups->queue[count++] = start] = true;
    for (size_t i = 0; i < count; i++) {
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, groups->queue[i])) {
            fabric_node_id next = route_live_switch_beyond(fabric, port);

            if (!had(groups, port))
                continue;
            has_host |= fabric_host_on(fabric, port) != FABRIC_NONE;
            if (next == FABRIC_NONE)
                continue;
            if (!had(groups, fabric_peer(fabric, port)))
                is_one_sided |= fabric_node(fabric, next)->tables[FABRIC_MFT] &&
                                !groups->is_frozen[next] &&
                                fabric_link_state(fabric, port) == FABRIC_ACTIVE;
            else if (!groups->is_reached[next])
                groups->is_reached[groups->queue[count++] = next] = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        groups->is_stale[groups->queue[i]] = is_one_sided && !has_host;
}

static void keep_tree(struct route_unseen_groups *groups)
{
    const struct fabric *fabric = groups->fabric;

    /* Another SM may have left entries on switches that are on none of its trees. */
    memset(groups->is_reached, false, fabric->node_count);
    FABRIC_EACH_NODE(node, fabric) {
        if (fabric_is_switch_in_sight(fabric_node(fabric, node)) && !groups->is_reached[node])
            classify_piece(groups, node);
    }
    FABRIC_EACH_PORT(port, fabric) {
        fabric_node_id node = fabric_port(fabric, port)->node;

        if (groups->is_frozen[node] && fabric_is_switch_in_sight(fabric_node(fabric, node)) &&
            had(groups, port) &&
            (fabric_port(fabric, port)->unseen ||
             route_live_switch_beyond(fabric, port) != FABRIC_NONE))
            route_mft_put(fabric, groups->mfts, groups->group, port, true);
    }
    /* Even these must be tried: a frozen switch may feed them. */
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_port(fabric, port)->unseen)
            keep_link(groups, port);
    }
    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id peer = fabric_peer(fabric, port);

        if (peer <= port && fabric_is_switch_in_sight(fabric_node_of(fabric, port)) &&
            is_usable(fabric, port) && had(groups, peer))
            keep_link(groups, port);
    }
}

struct route_unseen_groups *route_unseen_groups_create(const struct fabric *fabric, unsigned lanes,
                                                       struct fabric_lft *const *lfts,
                                                       const bool *is_frozen,
                                                       struct fabric_table **mfts)
{
    struct route_unseen_groups *groups = cs_alloc(1, sizeof(*groups));
    uint32_t end = 0;

    *groups = (struct route_unseen_groups){
        .fabric = fabric,
        .mfts = mfts,
        .cdg = route_unseen_cdg_create(fabric, lanes),
        .is_frozen = cs_copy(is_frozen, fabric->node_count, sizeof(bool)),
        .is_joined = cs_alloc(fabric->node_count, sizeof(bool)),
        .is_stale = cs_alloc(fabric->node_count, sizeof(bool)),
        .is_reached = cs_alloc(fabric->node_count, sizeof(bool)),
        .parents = cs_alloc(fabric->node_count, sizeof(fabric_port_id)),
        .queue = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
    };
    route_unseen_cdg_begin(groups->cdg, lfts, false);
    FABRIC_EACH_NODE(id, fabric)
        end = CS_MAX(end, fabric_mft_end(fabric_node(fabric, id)));
    for (; groups->group < end; groups->group++)
        keep_tree(groups);
    return groups;
}

void route_unseen_groups_destroy(struct route_unseen_groups *groups)
{
    if (!groups)
        return;
    route_unseen_cdg_destroy(groups->cdg);
    free(groups->is_frozen);
    free(groups->is_joined);
    free(groups->is_stale);
    free(groups->is_reached);
    free(groups->parents);
    free(groups->queue);
    free(groups);
}

/* Marks the switch and all that the tree joins it to in sight. Lists them, and returns how many. */
static size_t mark_piece(struct route_unseen_groups *groups, fabric_node_id start, bool *marks)
{
    const struct fabric *fabric = groups->fabric;
    size_t count = 0;

    marks[start] = true;
    groups->queue[count++] = start;
    for (size_t i = 0; i < count; i++) {
        groups->parents[groups->queue[i]] = FABRIC_NONE;
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, groups->queue[i])) {
            fabric_node_id next = route_switch_beyond(fabric, port);

            if (!has_link(groups, port) || marks[next])
                continue;
            marks[next] = true;
            groups->queue[count++] = next;
        }
    }
    return count;
}

static bool is_on_a_piece(const struct route_unseen_groups *groups, fabric_node_id node)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(groups->fabric, node)) {
        if (has_link(groups, port))
            return true;
    }
    return false;
}

static void put_path(struct route_unseen_groups *groups, fabric_port_id last, bool is_in)
{
    for (fabric_port_id port = last; port != FABRIC_NONE;
         port = groups->parents[fabric_port(groups->fabric, port)->node])
        put_link(groups, port, is_in);
}

/* Takes the shortest safe path that crosses no other piece, as that could form a cycle. */
static bool graft(struct route_unseen_groups *groups, fabric_node_id start)
{
    const struct fabric *fabric = groups->fabric;

    memset(groups->is_reached, false, fabric->node_count);
    for (size_t i = 0, count = mark_piece(groups, start, groups->is_reached); i < count; i++) {
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, groups->queue[i])) {
            fabric_node_id next = route_switch_beyond(fabric, port);

            if (!is_usable(fabric, port) || groups->is_reached[next] ||
                groups->is_frozen[groups->queue[i]] || groups->is_frozen[next])
                continue;
            if (groups->is_joined[next]) {
                put_path(groups, port, true);
                if (route_unseen_cdg_settle(groups->cdg))
                    return true;
                put_path(groups, port, false);
            } else if (!is_on_a_piece(groups, next)) {
                groups->is_reached[next] = true;
                groups->parents[next] = port;
                groups->queue[count++] = next;
            }
        }
    }
    return false;
}

void route_unseen_groups_join(struct route_unseen_groups *groups, uint32_t group,
                              const fabric_node_id *switches, size_t count)
{
    const struct fabric *fabric = groups->fabric;
    bool has_begun = false;

    groups->group = group;
    memset(groups->is_joined, false, fabric->node_count);
    /* The pieces that lead to unseen switches are taken to be joined there. */
    FABRIC_EACH_PORT(port, fabric) {
        if (!fabric_port(fabric, port)->unseen || !has(groups, port))
            continue;
        mark_piece(groups, fabric_port(fabric, port)->node, groups->is_joined);
        has_begun = true;
    }
    for (const fabric_node_id *node = switches; node < switches + count; node++) {
        if (groups->is_joined[*node] || !fabric_is_switch_in_sight(fabric_node(fabric, *node)) ||
            (has_begun && !graft(groups, *node)))
            continue;
        mark_piece(groups, *node, groups->is_joined);
        has_begun = true;
    }
}
