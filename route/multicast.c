#include "route/multicast.h"

#include "cs/alloc.h"
#include "route/core/mft.h"
#include "route/unseen/unseen.h"

#include <stdlib.h>

/* A switch's part in the group that is being added. */
struct junction {
    uint32_t visit; /* the other fields count only if this is the current visit */
    uint32_t branches;
    fabric_node_id last_branch;
    bool has_members;
    bool is_stem; /* at or above the switch where all branches meet, so its uplink is pruned */
};

struct route_multicast {
    const struct fabric *fabric;
    struct route_trees trees;
    struct fabric_lft **lfts;
    struct route_unseen_groups *unseen;   /* takes the trees' place, unless it is NULL */
    fabric_port_id *uplinks[ROUTE_TREES]; /* for each node; found when first needed */
    struct fabric_table **tables;
    struct junction *junctions;
    fabric_node_id *visited;
    uint32_t visited_count;
    uint32_t visit;
};

struct route_multicast *route_multicast_create(const struct route_job *job,
                                               struct fabric_lft *const *lfts,
                                               const bool *is_frozen)
{
    const struct fabric *fabric = job->fabric;
    struct route_multicast *multicast = cs_alloc(1, sizeof(*multicast));

    multicast->fabric = fabric;
    multicast->trees = job->trees;
    multicast->lfts = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *));
    multicast->tables = cs_alloc(fabric->node_count, sizeof(struct fabric_table *));
    multicast->junctions = cs_alloc(fabric->node_count, sizeof(*multicast->junctions));
    multicast->visited = cs_alloc(fabric->node_count, sizeof(*multicast->visited));
    FABRIC_EACH_NODE(id, fabric) {
        multicast->lfts[id] =
            fabric_lft_share(lfts && lfts[id] ? lfts[id] : fabric_node(fabric, id)->lft);
        if (fabric_is_switch(fabric_node(fabric, id)))
            route_mft_take_block(fabric, multicast->tables, id, 0);
    }
    if (is_frozen)
        multicast->unseen = route_unseen_groups_create(fabric, job->lanes, multicast->lfts,
                                                       is_frozen, multicast->tables);
    return multicast;
}

void route_multicast_destroy(struct route_multicast *multicast)
{
    if (!multicast)
        return;
    route_unseen_groups_destroy(multicast->unseen);
    FABRIC_EACH_NODE(id, multicast->fabric) {
        fabric_table_release(multicast->tables[id]);
        fabric_lft_release(multicast->lfts[id]);
    }
    free(multicast->lfts);
    for (size_t tree = 0; tree < ROUTE_TREES; tree++)
        free(multicast->uplinks[tree]);
    free(multicast->visited);
    free(multicast->junctions);
    free(multicast->tables);
    free(multicast);
}

/* LFTs that could not all be written may hold a forwarding loop. */
static void break_cycles(const struct fabric *fabric, fabric_port_id *uplinks)
{
    fabric_node_id *walked_from = cs_alloc(fabric->node_count, sizeof(*walked_from));

    FABRIC_EACH_NODE(start, fabric) {
        fabric_node_id node = start;

        while (uplinks[node] != FABRIC_NONE && !walked_from[node]) {
            walked_from[node] = start + 1;
            node = fabric_neighbour(fabric, uplinks[node]);
        }
        if (walked_from[node] == start + 1)
            uplinks[node] = FABRIC_NONE;
    }
    free(walked_from);
}

static const fabric_port_id *uplinks_for(struct route_multicast *multicast, uint32_t group)
{
    const struct fabric *fabric = multicast->fabric;
    size_t tree = (FABRIC_FIRST_MLID + group) % ROUTE_TREES;
    fabric_lid lid = multicast->unseen ? 0 : multicast->trees.lids[tree];

    if (multicast->uplinks[tree])
        return multicast->uplinks[tree];

    fabric_port_id *uplinks = cs_alloc(fabric->node_count, sizeof(*uplinks));
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_lft *lft = lid ? multicast->lfts[id] : NULL;
        fabric_port_id exit = fabric_port_at(fabric, id, fabric_lft_exit(lft, lid));
        bool leads_on = exit != FABRIC_NONE && fabric_is_trunk(fabric, exit) &&
                        !fabric_port(fabric, exit)->wanted.unrouted;

        uplinks[id] = leads_on ? exit : FABRIC_NONE;
    }
    break_cycles(fabric, uplinks);
    return multicast->uplinks[tree] = uplinks;
}

/* False if the group had come to this switch before. */
static bool reach(struct route_multicast *multicast, fabric_node_id node)
{
    if (multicast->junctions[node].visit == multicast->visit)
        return false;
    multicast->junctions[node] = (struct junction){.visit = multicast->visit};
    multicast->visited[multicast->visited_count++] = node;
    return true;
}

static void climb(struct route_multicast *multicast, const fabric_port_id *uplinks,
                  fabric_node_id node)
{
    bool is_new = reach(multicast, node);

    multicast->junctions[node].has_members = true;
    while (is_new && uplinks[node] != FABRIC_NONE) {
        fabric_node_id above = fabric_neighbour(multicast->fabric, uplinks[node]);

        is_new = reach(multicast, above);
        multicast->junctions[above].branches++;
        multicast->junctions[above].last_branch = node;
        node = above;
    }
}

static void mark_stem(struct route_multicast *multicast, fabric_node_id root)
{
    struct junction *junction = &multicast->junctions[root];

    junction->is_stem = true;
    while (junction->branches == 1 && !junction->has_members) {
        junction = &multicast->junctions[junction->last_branch];
        junction->is_stem = true;
    }
}

void route_multicast_add(struct route_multicast *multicast, uint32_t group,
                         const struct route_member *members, size_t count)
{
    const struct fabric *fabric = multicast->fabric;
    const fabric_port_id *uplinks = uplinks_for(multicast, group);

    multicast->visit++;
    multicast->visited_count = 0;
    for (const struct route_member *member = members; member < members + count; member++) {
        fabric_port_id exit = fabric_on_switch(fabric, member->port)
                                  ? member->port
                                  : fabric_switch_port_of(fabric, member->port);

        if (exit == FABRIC_NONE)
            continue;
        if (member->receives)
            route_mft_put(fabric, multicast->tables, group, exit, true);
        else
            route_mft_take_block(fabric, multicast->tables, fabric_port(fabric, exit)->node,
                                 group / FABRIC_MFT_BLOCK);
        climb(multicast, uplinks, fabric_port(fabric, exit)->node);
    }
    if (multicast->unseen) {
        route_unseen_groups_join(multicast->unseen, group, multicast->visited,
                                 multicast->visited_count);
        return;
    }
    for (uint32_t i = 0; i < multicast->visited_count; i++) {
        if (uplinks[multicast->visited[i]] == FABRIC_NONE)
            mark_stem(multicast, multicast->visited[i]);
    }
    for (uint32_t i = 0; i < multicast->visited_count; i++) {
        fabric_node_id node = multicast->visited[i];

        if (!multicast->junctions[node].is_stem) {
            route_mft_put(fabric, multicast->tables, group, uplinks[node], true);
            route_mft_put(fabric, multicast->tables, group, fabric_peer(fabric, uplinks[node]),
                          true);
        }
    }
}

struct fabric_table **route_multicast_table(struct route_multicast *multicast, fabric_node_id node)
{
    return &multicast->tables[node];
}

bool route_multicast_on_tree(struct route_multicast *multicast, uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = multicast->fabric;
    const fabric_port_id *uplinks = uplinks_for(multicast, group);
    fabric_port_id peer = fabric_peer(fabric, port);

    if (multicast->unseen)
        return fabric_mft_has(fabric, multicast->tables[fabric_port(fabric, port)->node], group,
                              port);
    return peer != FABRIC_NONE && (uplinks[fabric_port(fabric, port)->node] == port ||
                                   uplinks[fabric_port(fabric, peer)->node] == peer);
}
