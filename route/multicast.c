#include "route/multicast.h"

#include "cs/alloc.h"
#include "route/core/mft.h"
#include "route/unseen/unseen.h"

#include <stdlib.h>

/* Both ends are kept, since a link is taken out of the plan after its cable has gone. */
struct uplink {
    fabric_port_id port, peer; /* FABRIC_NONE at a root */
};

static const struct uplink no_uplink = {FABRIC_NONE, FABRIC_NONE};

struct station {
    struct uplink uplinks[ROUTE_TREES];
    unsigned port_count;
    struct fabric_table *memberships[]; /* by port number */
};

/* A switch's part in a group that has members at it, or below it. */
struct junction {
    uint32_t group;
    fabric_node_id node;
    uint32_t members;
    uint32_t branches;
    fabric_node_id branch; /* the XOR of the switches below, and so the only one if there is one */
};

struct route_multicast {
    const struct fabric *fabric;
    struct route_trees trees;
    struct route_unseen_groups *unseen; /* takes the trees' place, unless it is NULL */
    struct fabric_changes *changed;
    bool is_found[ROUTE_TREES]; /* a tree's uplinks are found when first needed */
    bool had_cycle;

    uint32_t node_count;
    struct fabric_lft **lfts; /* NULL for the present ones */
    struct station **stations;
    struct fabric_table **tables;

    struct junction *junctions;
    size_t junction_count, junction_room;
    struct cs_map by_place;
    uint32_t group_end;
};

struct route_multicast *route_multicast_create(const struct route_job *job,
                                               struct fabric_lft *const *lfts,
                                               const bool *is_frozen,
                                               struct fabric_changes *changed)
{
    const struct fabric *fabric = job->fabric;
    struct route_multicast *multicast = cs_alloc(1, sizeof(*multicast));

    multicast->fabric = fabric;
    multicast->trees = job->trees;
    multicast->changed = changed;
    multicast->node_count = fabric->node_count;
    if (lfts || is_frozen)
        multicast->lfts = cs_alloc(fabric->node_count, sizeof(struct fabric_lft *));
    multicast->stations = cs_alloc(fabric->node_count, sizeof(struct station *));
    multicast->tables = cs_alloc(fabric->node_count, sizeof(struct fabric_table *));
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);
        size_t ports_size = (node->info.port_count + 1U) * sizeof(struct fabric_table *);

        if (!fabric_is_switch(node))
            continue;
        if (multicast->lfts)
            multicast->lfts[id] = fabric_lft_share(lfts && lfts[id] ? lfts[id] : node->lft);
        multicast->stations[id] = cs_alloc(1, sizeof(struct station) + ports_size);
        multicast->stations[id]->port_count = node->info.port_count;
        route_mft_take_block(fabric, multicast->tables, id, 0);
        fabric_changes_add(changed, id);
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
    for (fabric_node_id id = 0; id < multicast->node_count; id++) {
        struct station *station = multicast->stations[id];

        for (unsigned number = 0; station && number <= station->port_count; number++)
            fabric_table_release(station->memberships[number]);
        free(station);
        fabric_table_release(multicast->tables[id]);
        if (multicast->lfts)
            fabric_lft_release(multicast->lfts[id]);
    }
    free(multicast->lfts);
    free(multicast->stations);
    free(multicast->tables);
    free(multicast->junctions);
    cs_map_clear(&multicast->by_place);
    free(multicast);
}

/* ---- The spanning trees ---- */

static size_t tree_of(uint32_t group)
{
    return (FABRIC_FIRST_MLID + group) % ROUTE_TREES;
}

static struct uplink uplink_by_lft(const struct route_multicast *multicast, size_t tree,
                                   fabric_node_id id)
{
    const struct fabric *fabric = multicast->fabric;
    fabric_lid lid = multicast->unseen ? 0 : multicast->trees.lids[tree];
    const struct fabric_lft *lft =
        multicast->lfts ? multicast->lfts[id] : fabric_node(fabric, id)->lft;
    fabric_port_id exit = lid ? fabric_port_at(fabric, id, fabric_lft_exit(lft, lid)) : FABRIC_NONE;

    if (exit == FABRIC_NONE || !fabric_is_trunk(fabric, exit) ||
        fabric_port(fabric, exit)->wanted.unrouted)
        return no_uplink;
    return (struct uplink){exit, fabric_peer(fabric, exit)};
}

/* FABRIC_NONE for a root. */
static fabric_node_id above(const struct route_multicast *multicast, size_t tree, fabric_node_id id)
{
    fabric_port_id peer = multicast->stations[id]->uplinks[tree].peer;

    return peer == FABRIC_NONE ? FABRIC_NONE : fabric_port(multicast->fabric, peer)->node;
}

static fabric_node_id root_of(const struct route_multicast *multicast, size_t tree,
                              fabric_node_id id)
{
    for (fabric_node_id next; (next = above(multicast, tree, id)) != FABRIC_NONE;)
        id = next;
    return id;
}

/* LFTs that could not all be written may hold a forwarding loop. */
static void break_cycles(struct route_multicast *multicast, size_t tree)
{
    fabric_node_id *walked_from = cs_alloc(multicast->node_count, sizeof(*walked_from));

    for (fabric_node_id start = 0; start < multicast->node_count; start++) {
        fabric_node_id node = start;

        if (!multicast->stations[start])
            continue;
        while (above(multicast, tree, node) != FABRIC_NONE && !walked_from[node]) {
            walked_from[node] = start + 1;
            node = above(multicast, tree, node);
        }
        if (walked_from[node] == start + 1) {
            multicast->stations[node]->uplinks[tree] = no_uplink;
            multicast->had_cycle = true;
        }
    }
    free(walked_from);
}

static void find_tree(struct route_multicast *multicast, size_t tree)
{
    if (multicast->is_found[tree])
        return;
    for (fabric_node_id id = 0; id < multicast->node_count; id++) {
        if (multicast->stations[id])
            multicast->stations[id]->uplinks[tree] = uplink_by_lft(multicast, tree, id);
    }
    break_cycles(multicast, tree);
    multicast->is_found[tree] = true;
}

/* ---- Junctions. A pointer to one is good until the next comes or goes. ---- */

static uint64_t place_of(uint32_t group, fabric_node_id node)
{
    return (uint64_t)group << 32 | node;
}

static struct junction *find_junction(const struct route_multicast *multicast, uint32_t group,
                                      fabric_node_id node)
{
    uint32_t at = cs_map_get(&multicast->by_place, place_of(group, node));

    return at == CS_MAP_NONE ? NULL : &multicast->junctions[at];
}

static struct junction *need_junction(struct route_multicast *multicast, uint32_t group,
                                      fabric_node_id node)
{
    struct junction *junction = find_junction(multicast, group, node);

    if (junction)
        return junction;
    cs_map_put(&multicast->by_place, place_of(group, node), (uint32_t)multicast->junction_count);
    junction = CS_APPEND(multicast->junctions, multicast->junction_count, multicast->junction_room);
    *junction = (struct junction){.group = group, .node = node};
    multicast->group_end = CS_MAX(multicast->group_end, group + 1);
    return junction;
}

static void remove_junction(struct route_multicast *multicast, struct junction *junction)
{
    const struct junction *last = &multicast->junctions[--multicast->junction_count];

    cs_map_put(&multicast->by_place, place_of(last->group, last->node),
               (uint32_t)(junction - multicast->junctions));
    cs_map_remove(&multicast->by_place, place_of(junction->group, junction->node));
    *junction = *last;
}

/* ---- The tables ---- */

static void drop_unused_block(struct route_multicast *multicast, fabric_node_id id, uint32_t block)
{
    const struct fabric_node *node = fabric_node(multicast->fabric, id);

    if (!block)
        return;
    for (unsigned position = 0; position < fabric_mft_positions(node); position++) {
        if (!fabric_mft_block_is_empty(
                fabric_table_get(multicast->tables[id], fabric_mft_index(node, block, position))))
            return;
    }
    for (uint32_t entry = 0; entry < FABRIC_MFT_BLOCK; entry++) {
        const struct junction *junction =
            find_junction(multicast, block * FABRIC_MFT_BLOCK + entry, id);

        if (junction && junction->members)
            return;
    }
    for (unsigned position = 0; position < fabric_mft_positions(node); position++)
        fabric_table_forget(&multicast->tables[id], fabric_mft_index(node, block, position));
}

static void put_port(struct route_multicast *multicast, uint32_t group, fabric_port_id port,
                     bool is_in)
{
    fabric_node_id node = fabric_port(multicast->fabric, port)->node;

    route_mft_put(multicast->fabric, multicast->tables, group, port, is_in);
    if (!is_in)
        drop_unused_block(multicast, node, group / FABRIC_MFT_BLOCK);
    fabric_changes_add(multicast->changed, node);
}

static void put_uplink(struct route_multicast *multicast, uint32_t group, fabric_node_id node,
                       bool is_in)
{
    struct uplink uplink = multicast->stations[node]->uplinks[tree_of(group)];

    put_port(multicast, group, uplink.port, is_in);
    put_port(multicast, group, uplink.peer, is_in);
}

/* The stem leads from the root above 'node' to where all branches meet, and is pruned. It is put
 * back for each change, and pruned again afterwards. */
static void put_stem(struct route_multicast *multicast, uint32_t group, fabric_node_id node,
                     bool is_in)
{
    const struct junction *junction =
        find_junction(multicast, group, root_of(multicast, tree_of(group), node));

    while (junction && junction->branches == 1 && !junction->members) {
        put_uplink(multicast, group, junction->branch, is_in);
        junction = find_junction(multicast, group, junction->branch);
    }
}

/* These two make the switch a branch of those above it, or end that. */
static void graft(struct route_multicast *multicast, uint32_t group, fabric_node_id node)
{
    for (fabric_node_id next; (next = above(multicast, tree_of(group), node)) != FABRIC_NONE;
         node = next) {
        struct junction *junction = need_junction(multicast, group, next);

        put_uplink(multicast, group, node, true);
        junction->branch ^= node;
        if (junction->branches++ || junction->members)
            return;
    }
}

static void lop(struct route_multicast *multicast, uint32_t group, fabric_node_id node)
{
    for (fabric_node_id next; (next = above(multicast, tree_of(group), node)) != FABRIC_NONE;
         node = next) {
        struct junction *junction = need_junction(multicast, group, next);

        put_uplink(multicast, group, node, false);
        junction->branch ^= node;
        if (--junction->branches || junction->members)
            return;
        remove_junction(multicast, junction);
    }
}

/* ---- Members ---- */

static void add_member(struct route_multicast *multicast, uint32_t group, fabric_node_id node)
{
    struct junction *junction = find_junction(multicast, group, node);

    if (junction && junction->members) {
        junction->members++;
        return;
    }
    find_tree(multicast, tree_of(group));
    put_stem(multicast, group, node, true);
    need_junction(multicast, group, node)->members = 1;
    route_mft_take_block(multicast->fabric, multicast->tables, node, group / FABRIC_MFT_BLOCK);
    if (!junction)
        graft(multicast, group, node);
    put_stem(multicast, group, node, false);
}

static void remove_member(struct route_multicast *multicast, uint32_t group, fabric_node_id node)
{
    struct junction *junction = need_junction(multicast, group, node);

    if (junction->members > 1) {
        junction->members--;
        return;
    }
    put_stem(multicast, group, node, true);
    junction->members = 0;
    if (!junction->branches) {
        remove_junction(multicast, junction);
        lop(multicast, group, node);
    }
    put_stem(multicast, group, node, false);
    drop_unused_block(multicast, node, group / FABRIC_MFT_BLOCK);
}

void route_multicast_put(struct route_multicast *multicast, fabric_port_id port,
                         struct fabric_table *memberships)
{
    const struct fabric_port *exit = fabric_port(multicast->fabric, port);
    struct fabric_table **home = &multicast->stations[exit->node]->memberships[exit->number];
    struct fabric_joins old = fabric_joins(*home), new = fabric_joins(memberships);

    if (memberships == *home)
        return;
    /* The new ones come first, so that a group that stays keeps its tree. */
    for (size_t i = 0; i < new.count; i++)
        add_member(multicast, new.items[i].group, exit->node);
    for (size_t i = 0; i < old.count; i++) {
        put_port(multicast, old.items[i].group, port, false);
        remove_member(multicast, old.items[i].group, exit->node);
    }
    for (size_t i = 0; i < new.count; i++) {
        if (new.items[i].receives)
            route_mft_put(multicast->fabric, multicast->tables, new.items[i].group, port, true);
    }
    fabric_changes_add(multicast->changed, exit->node);
    fabric_table_release(*home);
    *home = fabric_table_share(memberships);
}

static int compare_junctions(const void *left, const void *right)
{
    const struct junction *a = left, *b = right;

    return CS_COMPARE(place_of(a->group, a->node), place_of(b->group, b->node));
}

void route_multicast_complete(struct route_multicast *multicast)
{
    size_t count = multicast->junction_count;

    if (!multicast->unseen || !count)
        return;

    struct junction *sorted = cs_copy(multicast->junctions, count, sizeof(*sorted));
    fabric_node_id *switches = cs_alloc(count, sizeof(*switches));
    qsort(sorted, count, sizeof(*sorted), compare_junctions);
    for (size_t i = 0, first = 0; i < count; i++) {
        switches[i] = sorted[i].node;
        if (i + 1 < count && sorted[i + 1].group == sorted[i].group)
            continue;
        route_unseen_groups_join(multicast->unseen, sorted[i].group, switches + first,
                                 i + 1 - first);
        first = i + 1;
    }
    free(switches);
    free(sorted);
}

/* ---- Links ---- */

#define EACH_GROUP_AT(group, multicast, tree, node)                           \
    for (uint32_t group = (uint32_t)(tree); (group) < (multicast)->group_end; \
         (group) += ROUTE_TREES)                                              \
        if (find_junction(multicast, group, node))

_Static_assert(FABRIC_FIRST_MLID % ROUTE_TREES == 0, "a tree's number is that of its first group");

/* Makes the switch a root. */
static void detach(struct route_multicast *multicast, size_t tree, fabric_node_id node)
{
    fabric_node_id parent = above(multicast, tree, node);

    if (parent == FABRIC_NONE)
        return;
    EACH_GROUP_AT(group, multicast, tree, node) {
        put_stem(multicast, group, parent, true);
        lop(multicast, group, node);
        put_stem(multicast, group, parent, false);
    }
    multicast->stations[node]->uplinks[tree] = no_uplink;
    EACH_GROUP_AT(group, multicast, tree, node)
        put_stem(multicast, group, node, false);
}

/* For a root. False if that would close a cycle. */
static bool attach(struct route_multicast *multicast, size_t tree, fabric_node_id node,
                   struct uplink uplink)
{
    if (uplink.port == FABRIC_NONE)
        return true;
    if (root_of(multicast, tree, fabric_port(multicast->fabric, uplink.peer)->node) == node)
        return false;
    /* Either port may have led to a host so far. */
    route_multicast_put(multicast, uplink.port, NULL);
    route_multicast_put(multicast, uplink.peer, NULL);
    EACH_GROUP_AT(group, multicast, tree, node)
        put_stem(multicast, group, node, true);
    multicast->stations[node]->uplinks[tree] = uplink;
    EACH_GROUP_AT(group, multicast, tree, node) {
        put_stem(multicast, group, node, true);
        graft(multicast, group, node);
        put_stem(multicast, group, node, false);
    }
    return true;
}

bool route_multicast_follow(struct route_multicast *multicast, const struct route_job *job,
                            const struct fabric_changes *switches)
{
    struct fabric_changes moved = {0};
    bool is_good = !multicast->had_cycle;

    for (size_t tree = 0; tree < ROUTE_TREES; tree++)
        is_good &=
            !multicast->is_found[tree] || job->trees.lids[tree] == multicast->trees.lids[tree];
    if (!is_good)
        return false;
    multicast->fabric = job->fabric;
    multicast->trees = job->trees;
    /* All old links go before any new one comes, which could close a cycle with them. */
    FABRIC_EACH_CHANGED_NODE(id, switches) {
        for (size_t tree = 0; tree < ROUTE_TREES; tree++) {
            struct uplink was = multicast->stations[id]->uplinks[tree];
            struct uplink is = multicast->is_found[tree] ? uplink_by_lft(multicast, tree, id) : was;

            if (is.port == was.port && is.peer == was.peer)
                continue;
            detach(multicast, tree, id);
            fabric_changes_add(&moved, id);
        }
    }
    FABRIC_EACH_CHANGED_NODE(id, &moved) {
        for (size_t tree = 0; tree < ROUTE_TREES && is_good; tree++) {
            if (multicast->is_found[tree] && above(multicast, tree, id) == FABRIC_NONE)
                is_good = attach(multicast, tree, id, uplink_by_lft(multicast, tree, id));
        }
    }
    fabric_changes_free(&moved);
    return is_good;
}

const struct fabric_table *route_multicast_table(const struct route_multicast *multicast,
                                                 fabric_node_id node)
{
    return multicast->tables[node];
}

bool route_multicast_on_tree(struct route_multicast *multicast, uint32_t group, fabric_port_id port)
{
    const struct fabric *fabric = multicast->fabric;
    fabric_node_id node = fabric_port(fabric, port)->node;
    size_t tree = tree_of(group);

    if (multicast->unseen)
        return fabric_mft_has(fabric, multicast->tables[node], group, port);
    find_tree(multicast, tree);
    return fabric_is_trunk(fabric, port) &&
           (multicast->stations[node]->uplinks[tree].port == port ||
            multicast->stations[fabric_neighbour(fabric, port)]->uplinks[tree].peer == port);
}
