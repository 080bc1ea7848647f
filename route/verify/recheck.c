/* Brings a finished check up to date. It finds for itself what differs in the model, the LIDs and
 * the tables, and leaves what the full check would. Where that is no quicker, it runs the full one.
 */
#include "route/verify/state.h"

#include "cs/alloc.h"
#include "fabric/changes.h"

#include <stdlib.h>
#include <string.h>

enum {
    COST_OF_AN_ENTRY = 64, /* that has changed, in entries of a full check */
    FEW_ENTRIES = 1024,
    MOST_SEARCHES = 32, /* through all of a switch's LIDs; then checking it whole is quicker */
};

/* What is left to do about a switch. */
enum mark {
    CHECK_WHOLE = 1 << 0, /* it has a broken entry, other links, or much in doubt */
    HAS_OTHER_LINKS = 1 << 1,
    HAS_GAINED_LINKS = 1 << 2,
    HAS_OTHER_TREES = 1 << 3,
    HAS_OTHER_LIDS = 1 << 4,
};

struct new_table {
    fabric_node_id node;
    struct fabric_lft *table; /* once that is put in, the old one */
    struct route_lft_diff diff;
};

/* A dependency that has lost a LID or a tree. Others may still have it. */
struct doubt {
    struct route_port_dep dep;
    fabric_node_id node;
    fabric_lid near; /* where the search for another starts */
};

struct ids {
    uint32_t *all;
    size_t count, room;
};

struct update {
    struct route_checker *checker;
    struct fabric *before;
    bool has_other_switches, has_other_links, has_other_hosts;
    struct ids marked;     /* switches */
    struct ids nodes;      /* switches that differ in the model */
    struct ids owners;     /* ports whose LIDs may leave elsewhere */
    struct ids moved_lids; /* that do */
    struct new_table *tables;
    size_t table_count, table_room;
    struct doubt *doubts;
    size_t doubt_count, doubt_room;
    struct route_unranked unranked;
};

static void append(struct ids *ids, uint32_t id)
{
    *CS_APPEND(ids->all, ids->count, ids->room) = id;
}

static void mark(struct update *update, fabric_node_id id, unsigned marks)
{
    if (id == FABRIC_NONE)
        return;
    if (!update->checker->nodes[id].marks)
        append(&update->marked, id);
    update->checker->nodes[id].marks |= marks;
}

/* ---- What differs ---- */

/* Returns false if it is too much. */
static bool compare_tables(struct update *update, const struct route_job *job,
                           struct fabric_lft *const *tables)
{
    const struct route_checker *checker = update->checker;
    uint64_t limit = FEW_ENTRIES + checker->switch_count * job->top / COST_OF_AN_ENTRY;
    uint64_t entries = 0;

    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        const struct fabric_lft *old = checker->nodes[id].table;

        if (tables[id] == old || (!tables[id] && old == checker->empty_lft) ||
            !fabric_is_switch(fabric_node(job->fabric, id)))
            continue;

        struct new_table *new = CS_APPEND(update->tables, update->table_count, update->table_room);
        new->node = id;
        new->table = route_check_extend(checker, tables[id]);
        new->diff = route_lft_diff(old, new->table, job->top);
        for (size_t i = 0; i < new->diff.count; i++)
            entries += (unsigned)__builtin_popcountll(new->diff.blocks[i].entries);
        if (entries > limit)
            return false;
    }
    return true;
}

static void *grown(void *items, size_t count, size_t needed, size_t size)
{
    void *more = cs_alloc(needed, size);

    memcpy(more, items, count * size);
    free(items);
    return more;
}

static void make_room(struct route_checker *checker, const struct fabric *before,
                      const struct fabric *fabric)
{
    size_t ports = before->port_count;
    size_t words = (size_t)checker->cdg.lanes * checker->cdg.words * sizeof(uint64_t);

    if (fabric->port_count == ports)
        return;
    checker->nodes =
        grown(checker->nodes, before->node_count, fabric->node_count, sizeof(*checker->nodes));
    checker->hops = grown(checker->hops, ports, fabric->port_count, sizeof(*checker->hops));
    checker->lids = grown(checker->lids, ports, fabric->port_count, sizeof(*checker->lids));
    checker->cdg.exits = grown(checker->cdg.exits, ports, fabric->port_count, words);
    if (checker->groups.exits)
        checker->groups.exits = grown(checker->groups.exits, ports, fabric->port_count, words);
    if (checker->ranks)
        checker->ranks =
            grown(checker->ranks, ports, fabric->port_count, checker->cdg.lanes * sizeof(uint32_t));
}

static void add_switch(struct update *update, fabric_node_id id, struct fabric_lft *table)
{
    struct route_checker *checker = update->checker;
    struct route_checked_switch *node = &checker->nodes[id];

    node->table = route_check_extend(checker, table);
    node->exits = node->table->exits;
    FABRIC_EACH_SLOT_OF(port, fabric_node(checker->job.fabric, id))
        checker->hops[port] = (struct route_hop){.next = FABRIC_NONE};
    mark(update, id, CHECK_WHOLE | HAS_OTHER_LINKS | HAS_GAINED_LINKS | HAS_OTHER_TREES);
}

static void remove_switch(struct route_checker *checker, fabric_node_id id)
{
    struct route_checked_switch *node = &checker->nodes[id];

    for (unsigned number = 0; number <= node->port_count; number++) {
        checker->hops[node->first_port + number] = (struct route_hop){0};
        route_port_cdg_clear(&checker->cdg, node->first_port + number);
    }
    checker->frozen_switches -= node->is_frozen;
    checker->broken_switches -= node->broken > 0;
    fabric_lft_release(node->table);
    free(node->diff.blocks);
    *node = (struct route_checked_switch){0};
}

/* Returns false if the ids mean something else now, or a switch is too large for the graph. */
static bool has_same_ids(const struct route_checker *checker, const struct fabric *fabric)
{
    const struct fabric *before = checker->snapshot;

    if (!fabric_follows(before, fabric))
        return false;
    FABRIC_EACH_DIFFERING_NODE(id, before, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);
        const struct fabric_node *was = id < before->node_count ? fabric_node(before, id) : node;

        if (node->first_port != was->first_port || node->info.port_count != was->info.port_count ||
            (fabric_is_switch(node) &&
             route_port_cdg_words(node->info.port_count) > checker->cdg.words))
            return false;
    }
    return true;
}

static void list_switches(struct route_checker *checker)
{
    size_t room = 0;

    free(checker->switches);
    checker->switches = NULL;
    checker->switch_count = 0;
    for (fabric_node_id id = 0; id < checker->job.fabric->node_count; id++) {
        if (checker->nodes[id].table)
            *CS_APPEND(checker->switches, checker->switch_count, room) = id;
    }
}

static void read_nodes(struct update *update, struct fabric_lft *const *tables)
{
    struct route_checker *checker = update->checker;

    FABRIC_EACH_DIFFERING_NODE(id, update->before, checker->job.fabric) {
        const struct fabric_node *seen = fabric_node(checker->job.fabric, id);
        struct route_checked_switch *node = &checker->nodes[id];
        bool was_in_sight = node->is_in_sight;

        update->has_other_switches |= fabric_is_switch(seen) != (node->table != NULL);
        if (!fabric_is_switch(seen)) {
            if (node->table)
                remove_switch(checker, id);
            continue;
        }
        if (!node->table)
            add_switch(update, id, tables ? tables[id] : seen->lft);
        route_check_read_node(checker, id);
        append(&update->nodes, id);
        if (node->is_in_sight != was_in_sight) {
            update->has_other_links = true;
            mark(update, id, HAS_GAINED_LINKS);
        }
    }
    if (update->has_other_switches)
        list_switches(checker);
}

static void read_hop(struct update *update, fabric_port_id port)
{
    struct route_checker *checker = update->checker;
    fabric_node_id id = fabric_port(checker->job.fabric, port)->node;
    struct route_hop was = checker->hops[port];
    struct route_hop hop = checker->hops[port] = route_check_read_hop(checker, port);
    bool is_same = route_is_same_hop(was, hop);

    if ((hop.is_live && !was.is_live) || (!is_same && (hop.is_live || hop.joins_switches)))
        mark(update, id, HAS_GAINED_LINKS);
    if (is_same)
        return;
    update->has_other_links = true;
    mark(update, id, CHECK_WHOLE | HAS_OTHER_LINKS | HAS_OTHER_TREES);
    mark(update, hop.next, HAS_OTHER_TREES);
}

static bool is_same_range(struct fabric_lids a, struct fabric_lids b)
{
    return a.first == b.first && a.count == b.count;
}

static void compare_lids(struct update *update, const struct fabric_lids *lids, fabric_port_id port)
{
    if (port != FABRIC_NONE && !is_same_range(lids[port], update->checker->lids[port]))
        append(&update->owners, port);
}

static void read_ports(struct update *update, const struct fabric_lids *lids)
{
    const struct fabric *fabric = update->checker->job.fabric;

    FABRIC_EACH_DIFFERING_PORT(id, update->before, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);
        const struct fabric_port *was =
            id < update->before->port_count ? fabric_port(update->before, id) : NULL;

        if (!was || was->peer != port->peer || was->on_switch != port->on_switch ||
            was->unseen != port->unseen) {
            update->has_other_hosts = true;
            append(&update->owners, id);
        }
        update->checker->unseen_ports += port->unseen != FABRIC_SEEN;
        update->checker->unseen_ports -= was && was->unseen != FABRIC_SEEN;
        compare_lids(update, lids, id);
        if (!port->on_switch)
            continue;
        read_hop(update, id);
        /* Whether a link is live depends on both ends. */
        if (port->faces_switch)
            read_hop(update, port->peer);
        if (!port->number)
            append(&update->nodes, port->node);
    }
}

/* ---- LIDs ---- */

static void note_lids_of(struct update *update, fabric_node_id id)
{
    const struct fabric *fabric = update->checker->job.fabric;

    FABRIC_EACH_SLOT_OF(port, fabric_node(fabric, id)) {
        append(&update->owners, port);
        if (fabric_host_on(fabric, port) != FABRIC_NONE)
            append(&update->owners, fabric_host_on(fabric, port));
    }
    mark(update, id, CHECK_WHOLE | HAS_OTHER_LIDS);
}

/* Of two switches that are newly connected, at least one was not connected to the first of their
 * component. Its entries and its LIDs are checked again. */
static void find_components(struct update *update)
{
    struct route_checker *checker = update->checker;
    uint32_t *olds = cs_alloc(checker->switch_count, sizeof(*olds));
    struct cs_map firsts = {0};
    uint32_t component = 0, first = 0;

    for (size_t i = 0; i < checker->switch_count; i++)
        olds[i] = checker->nodes[checker->switches[i]].component;
    route_check_components(checker);
    for (size_t i = 0; i < checker->switch_count; i++) {
        uint32_t now = checker->nodes[checker->switches[i]].component;

        if (now && olds[i] && now != component) {
            if (cs_map_get(&firsts, now) == CS_MAP_NONE)
                cs_map_put(&firsts, now, olds[i]);
            first = cs_map_get(&firsts, component = now);
        }
        if (now && olds[i] ? olds[i] != first : now != olds[i])
            note_lids_of(update, checker->switches[i]);
    }
    cs_map_clear(&firsts);
    free(olds);
}

/* Those of ports that differ have been compared. An unseen port's LIDs are not in the model. */
static void read_lids(struct update *update, const struct fabric_lids *lids)
{
    const struct fabric *fabric = update->checker->job.fabric;

    FABRIC_EACH_DIFFERING_ENDPOINT(id, update->before, fabric)
        compare_lids(update, lids, fabric_endpoint(fabric, id)->port);
    if (!update->checker->unseen_ports)
        return;
    FABRIC_EACH_PORT(port, fabric)
        compare_lids(update, lids, port);
}

static fabric_port_id exit_of(const struct route_checker *checker, fabric_lid lid)
{
    return checker->nodes[checker->egresses[lid].node].first_port + checker->egresses[lid].exit;
}

static bool keeps_its_egress(const struct route_checker *checker, fabric_port_id port,
                             struct fabric_lids lids)
{
    if (!is_same_range(lids, checker->lids[port]))
        return false;
    if (!lids.count)
        return true;
    if (lids.first > checker->job.top)
        return false;

    struct route_egress now = route_check_egress_of(checker, port);
    struct route_egress was = checker->egresses[lids.first];
    return was.owner == port && was.node == now.node && was.exit == now.exit &&
           !(checker->nodes[now.node].marks & HAS_OTHER_LIDS);
}

static int by_id(const void *left, const void *right)
{
    return CS_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void move_egresses(struct update *update, const struct fabric_lids *lids)
{
    struct route_checker *checker = update->checker;
    struct ids *owners = &update->owners;
    fabric_port_id last = FABRIC_NONE;
    size_t count = 0;
    bool is_calm = !update->table_count && !update->has_other_links &&
                   !update->has_other_switches && !checker->broken_switches;

    if (!is_calm)
        cs_map_clear(&checker->departed);
    if (owners->count)
        qsort(owners->all, owners->count, sizeof(*owners->all), by_id);
    for (size_t i = 0; i < owners->count; last = owners->all[i++]) {
        fabric_port_id port = owners->all[i];
        struct fabric_lids old = checker->lids[port];

        if (port == last || keeps_its_egress(checker, port, lids[port]))
            continue;
        for (fabric_lid lid = old.first; lid < old.first + old.count; lid++) {
            if (lid > checker->job.top || checker->egresses[lid].owner != port)
                continue;
            if (is_calm)
                cs_map_put(&checker->departed, lid, exit_of(checker, lid));
            checker->egresses[lid] = (struct route_egress){FABRIC_NONE, FABRIC_NONE, 0};
        }
        checker->lids[port] = lids[port];
        owners->all[count++] = port;
    }
    owners->count = count;
    for (size_t i = 0; i < count; i++) {
        struct fabric_lids new = lids[owners->all[i]];

        route_check_add_egresses(checker, owners->all[i]);
        for (fabric_lid lid = new.first; lid < new.first + new.count; lid++) {
            if (lid <= checker->job.top && checker->egresses[lid].node != FABRIC_NONE &&
                cs_map_get(&checker->departed, lid) != exit_of(checker, lid))
                append(&update->moved_lids, lid);
        }
    }
}

/* ---- Dependencies ---- */

/* They are visited twice: as they were, to take them out, and as they are, to put them in. */
enum pass {
    OLD,
    NEW,
};

static void visit(struct update *update, enum pass pass, struct doubt at, unsigned lanes)
{
    struct route_checker *checker = update->checker;

    if (at.dep.exit > checker->nodes[checker->hops[at.dep.port].next].port_count)
        return;
    for (; lanes; lanes &= lanes - 1) {
        at.dep.lane = (uint8_t)__builtin_ctz(lanes);
        if (route_port_cdg_has(&checker->cdg, at.dep) == (pass == NEW))
            continue;
        if (pass == OLD) {
            route_port_cdg_remove(&checker->cdg, at.dep);
            *CS_APPEND(update->doubts, update->doubt_count, update->doubt_room) = at;
            continue;
        }
        route_port_cdg_add(&checker->cdg, at.dep);
        if (!route_ranks_fit(checker, at.dep))
            *CS_APPEND(update->unranked.ports, update->unranked.count, update->unranked.room) =
                at.dep.port;
    }
}

static bool feeds(const struct route_checker *checker, fabric_port_id in, fabric_lid lid)
{
    struct route_hop hop = checker->hops[in];

    return hop.next != FABRIC_NONE && checker->nodes[hop.next].exits[lid] == hop.arrival;
}

/* The lanes, as bits, on which the LID leaves the switch by the port. */
static unsigned lanes_of(const struct route_checker *checker, fabric_node_id id, fabric_port_id out,
                         fabric_lid lid)
{
    unsigned lanes = 1;

    if (checker->cdg.lanes == 1)
        return lanes;
    ROUTE_EACH_HOP_OF(in, &checker->nodes[id]) {
        if (feeds(checker, in, lid))
            lanes |= 1U << route_lane_after(checker, route_far_end_of(checker, in), out);
    }
    return lanes;
}

/* The dependency from the link by which the LID leaves the switch. Returns the switch behind it. */
static fabric_node_id visit_link(struct update *update, enum pass pass, fabric_node_id id,
                                 fabric_lid lid)
{
    const struct route_checker *checker = update->checker;
    fabric_port_id out = route_port_of(&checker->nodes[id], checker->nodes[id].exits[lid]);
    fabric_node_id next = route_next_of(checker, out);

    if (next != FABRIC_NONE)
        visit(update, pass, (struct doubt){{out, 0, checker->nodes[next].exits[lid]}, id, lid},
              lanes_of(checker, id, out, lid));
    return next;
}

/* All in which the entries have a part. With several lanes, one decides those of the next link. */
static void visit_block(struct update *update, enum pass pass, fabric_node_id id,
                        struct route_block_diff changed, struct route_feeders *feeders)
{
    const struct route_checker *checker = update->checker;
    const struct route_checked_switch *node = &checker->nodes[id];

    if (!changed.block)
        changed.entries &= ~UINT64_C(1);
    ROUTE_EACH_LID_IN(lid, changed.block, changed.entries) {
        fabric_node_id next = visit_link(update, pass, id, lid);

        if (next != FABRIC_NONE && checker->cdg.lanes > 1)
            visit_link(update, pass, next, lid);
        if (pass == NEW && route_check_is_broken(checker, id, lid))
            mark(update, id, CHECK_WHOLE);
        if (node->exits[lid] > node->port_count)
            changed.entries &= ~(UINT64_C(1) << lid % FABRIC_LFT_BLOCK);
    }
    route_lft_find_feeders(feeders, changed);
    for (size_t i = 0; i < feeders->count; i++) {
        ROUTE_EACH_LID_IN(lid, changed.block, feeders->entries[i])
            visit_link(update, pass, checker->hops[feeders->ports[i]].next, lid);
    }
}

static void visit_entries(struct update *update, enum pass pass)
{
    const struct route_checker *checker = update->checker;
    struct route_feeders feeders;

    for (size_t i = 0; i < update->table_count; i++) {
        const struct new_table *new = &update->tables[i];

        feeders.count = 0;
        ROUTE_EACH_HOP_OF(in, &checker->nodes[new->node]) {
            struct route_hop hop = checker->hops[in];

            if (hop.next != FABRIC_NONE)
                route_feeders_add(&feeders, in, checker->nodes[hop.next].exits, hop.arrival);
        }
        for (size_t block = 0; block < new->diff.count; block++)
            visit_block(update, pass, new->node, new->diff.blocks[block], &feeders);
    }
}

/* From each link of a tree to the others, at the switches whose trees change. */
static void visit_trees(struct update *update, enum pass pass)
{
    const struct route_checker *checker = update->checker;

    for (size_t i = 0; i < update->marked.count; i++) {
        const struct route_checked_switch *node = &checker->nodes[update->marked.all[i]];

        if (!(node->marks & HAS_OTHER_TREES))
            continue;
        ROUTE_EACH_HOP_OF(in, node) {
            fabric_node_id from = checker->hops[in].next;

            if (!checker->hops[in].trees || from == FABRIC_NONE)
                continue;

            fabric_port_id port = route_far_end_of(checker, in);
            ROUTE_EACH_HOP_OF(out, node) {
                if (checker->hops[in].trees & checker->hops[out].trees && out != in &&
                    checker->hops[port].next != FABRIC_NONE)
                    visit(update, pass,
                          (struct doubt){{port, 0, (uint8_t)(out - node->first_port)}, from, 1},
                          pass == OLD ? (1U << checker->cdg.lanes) - 1
                                      : route_check_tree_lanes(checker, from, port, out));
            }
        }
    }
}

static void read_tree_exits(struct update *update, fabric_node_id id)
{
    struct route_checker *checker = update->checker;
    struct route_checked_switch was = checker->nodes[id];

    if (!route_check_read_tree_exits(checker, id))
        return;
    mark(update, id, HAS_OTHER_TREES);
    for (unsigned tree = 0; tree < ROUTE_TREES; tree++) {
        uint8_t exit = checker->nodes[id].tree_exits[tree];

        if (exit == was.tree_exits[tree])
            continue;
        mark(update, route_next_of(checker, route_port_of(&was, exit)), HAS_OTHER_TREES);
        mark(update, route_next_of(checker, route_port_of(&was, was.tree_exits[tree])),
             HAS_OTHER_TREES);
    }
}

static bool has_tree_lid(const struct route_checker *checker, struct route_lft_diff diff)
{
    for (size_t i = 0; i < diff.count; i++) {
        for (unsigned tree = 0; tree < ROUTE_TREES; tree++) {
            fabric_lid lid = checker->job.trees.lids[tree];

            if (lid / FABRIC_LFT_BLOCK == diff.blocks[i].block &&
                diff.blocks[i].entries >> lid % FABRIC_LFT_BLOCK & 1)
                return true;
        }
    }
    return false;
}

static void put_in_tables(struct update *update)
{
    for (struct new_table *new = update->tables; new != update->tables + update->table_count;
         new ++) {
        struct route_checked_switch *node = &update->checker->nodes[new->node];
        struct fabric_lft *old = node->table;

        node->table = new->table;
        node->exits = node->table->exits;
        new->table = old;
        if (has_tree_lid(update->checker, new->diff))
            read_tree_exits(update, new->node);
    }
}

static void move_trees(struct update *update, const struct route_trees *trees)
{
    struct route_checker *checker = update->checker;

    if (memcmp(trees, &checker->job.trees, sizeof(*trees)) != 0 || update->has_other_switches) {
        checker->job.trees = *trees;
        ROUTE_EACH_CHECKED_SWITCH(id, checker)
            read_tree_exits(update, id);
    }
    visit_trees(update, OLD);
    for (size_t i = 0; i < update->marked.count; i++) {
        fabric_node_id id = update->marked.all[i];

        if (!(checker->nodes[id].marks & HAS_OTHER_TREES))
            continue;
        route_check_mark_trees(checker, id);
        if (checker->cdg.lanes > 1)
            mark(update, id, CHECK_WHOLE);
    }
}

static bool has_lid_between(struct route_checker *checker, struct doubt doubt, fabric_lid first,
                            fabric_lid last)
{
    struct route_checked_switch *node = &checker->nodes[doubt.node];
    struct route_lft_exit here = {node->exits, (uint8_t)(doubt.dep.port - node->first_port)};
    struct route_lft_exit there = {checker->nodes[checker->hops[doubt.dep.port].next].exits,
                                   doubt.dep.exit};
    fabric_lid lid = route_lft_find(here, there, first, last);

    while (lid <= last && doubt.dep.lane &&
           !(lanes_of(checker, doubt.node, doubt.dep.port, lid) >> doubt.dep.lane & 1))
        lid = route_lft_find(here, there, lid + 1, last);
    node->searched += lid - first;
    return lid <= last;
}

static bool still_holds(struct route_checker *checker, struct doubt doubt)
{
    fabric_port_id out =
        checker->nodes[checker->hops[doubt.dep.port].next].first_port + doubt.dep.exit;

    return route_check_tree_lanes(checker, doubt.node, doubt.dep.port, out) >> doubt.dep.lane & 1 ||
           has_lid_between(checker, doubt, doubt.near, checker->job.top) ||
           has_lid_between(checker, doubt, 1, doubt.near - 1);
}

static void settle_doubts(struct update *update)
{
    struct route_checker *checker = update->checker;

    for (size_t i = 0; i < update->doubt_count; i++) {
        struct doubt doubt = update->doubts[i];
        const struct route_checked_switch *node = &checker->nodes[doubt.node];

        if (node->marks & CHECK_WHOLE || route_port_cdg_has(&checker->cdg, doubt.dep))
            continue;
        if (still_holds(checker, doubt))
            route_port_cdg_add(&checker->cdg, doubt.dep);
        if (node->searched > MOST_SEARCHES * checker->job.top)
            mark(update, doubt.node, CHECK_WHOLE);
    }
    for (size_t i = 0; i < update->doubt_count; i++)
        checker->nodes[update->doubts[i].node].searched = 0;
}

/* ---- The rest ---- */

/* Only a switch with no broken entry is known not to have one among those that stay. */
static void find_broken(struct update *update)
{
    const struct route_checker *checker = update->checker;
    bool may_have_healed =
        checker->broken_switches &&
        (update->owners.count || update->has_other_links || update->has_other_switches);

    for (size_t i = 0; i < update->table_count; i++) {
        if (checker->nodes[update->tables[i].node].broken)
            mark(update, update->tables[i].node, CHECK_WHOLE);
    }
    if (!may_have_healed && !update->moved_lids.count)
        return;
    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        bool is_broken = checker->nodes[id].broken;

        for (size_t i = 0; !is_broken && i < update->moved_lids.count; i++)
            is_broken |= route_check_is_broken(checker, id, update->moved_lids.all[i]);
        if (is_broken)
            mark(update, id, CHECK_WHOLE);
    }
}

static void note_unranked(struct update *update, fabric_node_id id)
{
    const struct route_checker *checker = update->checker;
    struct route_unranked *unranked = &update->unranked;

    ROUTE_EACH_HOP_OF(port, &checker->nodes[id]) {
        if (checker->hops[port].next == FABRIC_NONE)
            continue;
        *CS_APPEND(unranked->ports, unranked->count, unranked->room) = port;
        /* The lane on which a dependency ends depends on the link there. */
        if (checker->nodes[id].marks & HAS_OTHER_LINKS)
            *CS_APPEND(unranked->ports, unranked->count, unranked->room) =
                route_far_end_of(checker, port);
    }
}

static void check_marked_switches(struct update *update)
{
    struct route_checker *checker = update->checker;
    struct ids whole = {0};

    for (size_t i = 0; i < update->marked.count; i++) {
        fabric_node_id id = update->marked.all[i];

        if (checker->nodes[id].marks & HAS_GAINED_LINKS)
            route_groups_follow(checker, id, NULL);
        if (checker->nodes[id].marks & CHECK_WHOLE) {
            append(&whole, id);
            note_unranked(update, id);
        }
        checker->nodes[id].marks = 0;
    }
    route_check_switches(checker, whole.all, whole.count);
    checker->counts.switches += whole.count;
    free(whole.all);
}

/* The proof of the transition and the waves would otherwise compare the same tables again. */
static void keep_diffs(struct update *update)
{
    for (struct new_table *new = update->tables; new != update->tables + update->table_count;
         new ++) {
        struct route_checked_switch *node = &update->checker->nodes[new->node];

        free(node->diff.blocks);
        node->knows_diff = new->table == node->held && node->held->top == update->checker->job.top;
        node->diff = node->knows_diff ? new->diff : (struct route_lft_diff){0};
        if (node->knows_diff)
            new->diff.blocks = NULL;
    }
}

struct route_lft_diff route_check_diff(const struct route_checker *checker, fabric_node_id id,
                                       const struct fabric_lft *held,
                                       const struct fabric_lft *wanted)
{
    const struct route_checked_switch *node = &checker->nodes[id];

    if (!node->knows_diff || held != node->held || wanted != node->table)
        return route_lft_diff(held, wanted, held->top);
    return (struct route_lft_diff){
        cs_copy(node->diff.blocks, node->diff.count, sizeof(*node->diff.blocks)), node->diff.count};
}

static void update_free(struct update *update)
{
    for (size_t i = 0; i < update->table_count; i++) {
        fabric_lft_release(update->tables[i].table);
        free(update->tables[i].diff.blocks);
    }
    fabric_release(update->before);
    free(update->tables);
    free(update->doubts);
    free(update->marked.all);
    free(update->nodes.all);
    free(update->owners.all);
    free(update->moved_lids.all);
}

/* Of a job, only what stays good after the call. */
static void keep_job(struct route_checker *checker, const struct route_job *job)
{
    checker->job = (struct route_job){.fabric = checker->snapshot,
                                      .lids = checker->lids,
                                      .top = job->top,
                                      .lanes = job->lanes,
                                      .trees = checker->job.trees,
                                      .workers = job->workers,
                                      .can_wait = job->can_wait,
                                      .has_progressed = job->has_progressed};
    checker->cdg.fabric = checker->groups.fabric = checker->snapshot;
}

/* Beside unseen switches, whether an entry is broken depends on more than the entry. */
static bool has_changed_beside_unseen(const struct update *update)
{
    bool has_other_entries = false;

    for (size_t i = 0; i < update->table_count; i++)
        has_other_entries |=
            update->tables[i].diff.count || update->tables[i].table == update->checker->empty_lft ||
            update->checker->nodes[update->tables[i].node].table == update->checker->empty_lft;
    return update->checker->job.fabric->has_unseen_switches &&
           (has_other_entries || update->has_other_switches || update->has_other_links ||
            update->has_other_hosts || update->owners.count);
}

/* With no 'tables', they stay. Returns false if it has given up; what is kept is then
 * either untouched or gone. */
static bool update_all(struct update *update, struct fabric *model, const struct route_job *job,
                       struct fabric_lft *const *tables)
{
    struct route_checker *checker = update->checker;

    if (!checker->snapshot || job->top != checker->job.top ||
        CS_MAX(job->lanes, 1) != checker->cdg.lanes || checker->bad_lids.broken_entries ||
        model->has_unseen_switches != checker->snapshot->has_unseen_switches ||
        !has_same_ids(checker, model) || (tables && !compare_tables(update, job, tables)))
        return false;

    update->before = checker->snapshot;
    checker->snapshot = fabric_snapshot(model);
    make_room(checker, update->before, model);
    keep_job(checker, job);

    read_nodes(update, tables);
    read_ports(update, job->lids);
    if (update->has_other_links || update->has_other_switches)
        find_components(update);
    read_lids(update, job->lids);
    move_egresses(update, job->lids);
    if (checker->bad_lids.broken_entries || has_changed_beside_unseen(update)) {
        route_check_clear(checker);
        return false;
    }
    visit_entries(update, OLD);
    put_in_tables(update);
    move_trees(update, &job->trees);
    visit_entries(update, NEW);
    visit_trees(update, NEW);
    find_broken(update);
    settle_doubts(update);
    for (size_t i = 0; i < update->nodes.count; i++) {
        if (!(checker->nodes[update->nodes.all[i]].marks & HAS_GAINED_LINKS))
            route_groups_follow(checker, update->nodes.all[i], update->before);
    }
    checker->counts.changes += update->marked.count || update->table_count || update->owners.count;
    check_marked_switches(update);
    checker->ranks = route_ranks_mend(checker, &checker->cdg, checker->ranks, update->unranked);
    keep_diffs(update);
    return true;
}

static bool try_update(struct route_checker *checker, struct fabric *model,
                       const struct route_job *job, struct fabric_lft *const *tables)
{
    struct update update = {.checker = checker};
    bool is_done = update_all(&update, model, job, tables);

    update_free(&update);
    return is_done;
}

/* A check that is cancelled leaves what was kept. */
static void start_afresh(struct route_checker *checker, struct fabric *model,
                         const struct route_job *job, struct fabric_lft *const *tables)
{
    struct route_checker fresh = {.counts = checker->counts};

    route_check_all(&fresh, job, tables);
    if (route_is_cancelled(job)) {
        route_check_clear(&fresh);
        return;
    }
    fresh.lids = cs_copy(job->lids, model->port_count, sizeof(*job->lids));
    fresh.snapshot = fabric_snapshot(model);
    fresh.counts.full++;
    keep_job(&fresh, job);
    route_check_clear(checker);
    *checker = fresh;
}

struct route_checker *route_checker_create(void)
{
    return cs_alloc(1, sizeof(struct route_checker));
}

void route_checker_destroy(struct route_checker *checker)
{
    if (checker)
        route_check_clear(checker);
    free(checker);
}

bool route_recheck(struct route_checker *checker, struct fabric *model, const struct route_job *job,
                   struct fabric_lft *const *tables, struct route_verdict *verdict)
{
    if (try_update(checker, model, job, tables))
        checker->counts.incremental++;
    else
        start_afresh(checker, model, job, tables);
    return !route_check_was_cancelled(job, verdict) && route_check_conclude(checker, verdict);
}

bool route_checker_follow(struct route_checker *checker, struct fabric *model,
                          const struct fabric_lids *lids)
{
    struct route_job job = checker->job;

    job.fabric = model;
    job.lids = lids;
    if (try_update(checker, model, &job, NULL))
        return true;
    route_check_clear(checker);
    return false;
}

void route_checker_prepare(struct route_checker *checker)
{
    if (checker->snapshot)
        route_groups_deps(checker);
}

void route_checker_forget(struct route_checker *checker)
{
    route_check_clear(checker);
}

struct route_check_counts route_checker_counts(const struct route_checker *checker)
{
    return checker->counts;
}

bool route_checker_has_frozen_lft(const struct route_checker *checker)
{
    return checker->frozen_switches > 0;
}

bool route_checker_is_in_force(const struct route_checker *checker)
{
    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        const struct route_checked_switch *node = &checker->nodes[id];

        if (node->held != node->table || !node->is_confirmed || node->is_to_be_rewritten)
            return false;
    }
    return !checker->frozen_switches;
}

const fabric_node_id *route_checker_switches(const struct route_checker *checker, size_t *count)
{
    *count = checker->switch_count;
    return checker->switches;
}

const struct route_port_cdg *route_checker_cdg(const struct route_checker *checker)
{
    return &checker->cdg;
}
