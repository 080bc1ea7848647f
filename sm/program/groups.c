#include "sm/program/groups.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* Far more memberships than any fabric has; junk could stand for more than memory holds. */
enum {
    MOST_OLD_MEMBERS = 1 << 22
};

struct sm_old_member {
    uint64_t guid;
    uint32_t group;
    bool receives;
    bool outlasts_grace;
};

void sm_seen_free(struct sm_seen *seen)
{
    fabric_release(seen->fabric);
    sa_updates_release(seen->updates);
    *seen = (struct sm_seen){0};
}

void sm_mft_plan_free(struct sm_mft_plan *plan)
{
    route_multicast_destroy(plan->trees);
    fabric_changes_free(&plan->due);
    fabric_changes_free(&plan->frozen);
    *plan = (struct sm_mft_plan){0};
}

void sm_groups_forget(struct sm_groups *groups)
{
    sm_mft_plan_free(&groups->mfts);
    sm_seen_free(&groups->seen_by_mfts);
    sm_seen_free(&groups->seen_by_aliases);
}

void sm_groups_free(struct sm_groups *groups)
{
    sm_groups_forget(groups);
    sa_updates_release(groups->latest);
    cs_map_clear(&groups->slots);
    free(groups->old_members);
    cs_map_clear(&groups->aliased);
    fabric_changes_free(&groups->aliases_due);
    fabric_changes_free(&groups->untold);
}

/* ---- The members that an earlier SM served ---- */

static void add_old_member(struct sm_groups *groups, struct sm_old_member old)
{
    if (groups->old_count == MOST_OLD_MEMBERS)
        return;
    *CS_APPEND(groups->old_members, groups->old_count, groups->old_room) = old;
}

static bool cannot_rejoin(const struct fabric *fabric, fabric_port_id port)
{
    return port != FABRIC_NONE && !fabric_port(fabric, port)->info.can_reregister &&
           !fabric_port(fabric, port)->confirmed.registered;
}

static int compare_old_members(const void *left, const void *right)
{
    const struct sm_old_member *a = left, *b = right;

    return CS_COMPARE(a->guid, b->guid);
}

static void inherit_entry(struct sm_groups *groups, const struct fabric *fabric,
                          const struct fabric_node *node, uint32_t group)
{
    bool is_used = false;
    bool has_hosts = false;

    for (unsigned number = 0; number <= node->info.port_count; number++) {
        fabric_port_id port = node->first_port + number;
        fabric_port_id member = number ? fabric_host_on(fabric, port) : port;
        bool is_live = member != FABRIC_NONE &&
                       (!number || fabric_port(fabric, member)->info.state == FABRIC_ACTIVE);

        has_hosts |= number && is_live;
        if (!fabric_mft_has(fabric, node->tables[FABRIC_MFT], group, port))
            continue;
        is_used = true;
        if (is_live)
            add_old_member(groups, (struct sm_old_member){fabric_port(fabric, member)->guid, group,
                                                          true, cannot_rejoin(fabric, member)});
    }
    /* A host that only sends leaves no other trace than its switch's being on the tree. */
    if (is_used && has_hosts)
        add_old_member(groups, (struct sm_old_member){fabric_port(fabric, node->first_port)->guid,
                                                      group, false, false});
}

void sm_groups_inherit(struct sm_groups *groups, const struct fabric *fabric, cs_time now)
{
    bool any_known = true;

    sm_groups_forget(groups);
    groups->old_count = 0;
    groups->grace_ends = now + SM_GROUPS_GRACE;
    for (uint32_t group = 0; any_known && group < FABRIC_MLIDS; group++) {
        any_known = false;
        FABRIC_EACH_NODE(id, fabric) {
            if (!fabric_mft_block(fabric_node(fabric, id), group / FABRIC_MFT_BLOCK, 0))
                continue;
            any_known = true;
            inherit_entry(groups, fabric, fabric_node(fabric, id), group);
        }
    }
    if (groups->old_count)
        qsort(groups->old_members, groups->old_count, sizeof(*groups->old_members),
              compare_old_members);
}

static void end_grace(struct sm_groups *groups)
{
    struct sm_old_member *old = groups->old_members;
    size_t count = groups->old_count;

    groups->grace_ends = 0;
    groups->old_members = NULL;
    groups->old_count = groups->old_room = 0;
    for (size_t i = 0; i < count; i++) {
        if (old[i].outlasts_grace)
            add_old_member(groups, old[i]);
    }
    free(old);
    if (groups->old_count == count)
        return;
    sm_mft_plan_free(&groups->mfts);
    groups->is_unfinished = true;
}

static size_t first_old_member(const struct sm_groups *groups, uint64_t guid)
{
    size_t low = 0, high = groups->old_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (groups->old_members[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* ---- What has changed ---- */

cs_time sm_groups_due(const struct sm_groups *groups, const struct sa_updates *updates, cs_time now)
{
    if (updates != groups->seen_by_mfts.updates || groups->is_unfinished)
        return now;
    return cs_earlier(groups->old_count && groups->grace_ends ? groups->grace_ends : CS_NEVER,
                      groups->has_untold ? groups->next_batch : CS_NEVER);
}

static const struct fabric_pages *ports_of(const struct sa_updates *updates)
{
    static const struct fabric_pages none;

    return updates ? &updates->ports : &none;
}

void sm_groups_update(struct sm_groups *groups, struct sa_exchange *exchange, cs_time now)
{
    struct sa_updates *old = groups->latest, *new = sa_exchange_updates(exchange);

    FABRIC_EACH_DIFFERENCE(slot, ports_of(old), ports_of(new)) {
        uint64_t left = sa_updates_at(old, slot).guid, came = sa_updates_at(new, slot).guid;

        /* It may have moved to an earlier slot. */
        if (cs_map_get(&groups->slots, left) == slot)
            cs_map_remove(&groups->slots, left);
        if (came)
            cs_map_put(&groups->slots, came, slot);
    }
    sa_updates_release(old);
    groups->latest = new;
    if (groups->grace_ends && now >= groups->grace_ends)
        end_grace(groups);
}

struct sa_registered sm_registered_by(const struct sm_groups *groups, const struct fabric *fabric,
                                      fabric_port_id port)
{
    uint64_t guid = fabric_port(fabric, port)->guid;
    uint32_t slot = cs_map_get(&groups->slots, guid);

    if (slot == CS_MAP_NONE || fabric_find_port(fabric, guid) != port)
        return (struct sa_registered){0};
    return sa_updates_at(groups->latest, slot);
}

static void add_holder(struct fabric_changes *nodes, const struct fabric *fabric, uint64_t guid)
{
    fabric_port_id port = guid ? fabric_find_port(fabric, guid) : FABRIC_NONE;

    if (port != FABRIC_NONE)
        fabric_changes_add(nodes, fabric_port(fabric, port)->node);
}

/* In all that decides which groups and aliases it is to have, or its link's place in a tree. */
static bool is_alike(const struct fabric_port *a, const struct fabric_port *b)
{
    return a->guid == b->guid && a->node == b->node && a->peer == b->peer &&
           a->faces_switch == b->faces_switch && a->unseen == b->unseen &&
           a->wanted.unrouted == b->wanted.unrouted &&
           a->confirmed.registered == b->confirmed.registered &&
           a->info.can_reregister == b->info.can_reregister &&
           a->info.has_mft_top == b->info.has_mft_top &&
           a->info.guid_capacity == b->info.guid_capacity;
}

void sm_groups_compare(const struct sm_groups *groups, const struct sm_seen *seen,
                       const struct fabric *fabric, struct fabric_changes *nodes)
{
    FABRIC_EACH_DIFFERENCE(slot, ports_of(seen->updates), ports_of(groups->latest)) {
        add_holder(nodes, fabric, sa_updates_at(seen->updates, slot).guid);
        add_holder(nodes, fabric, sa_updates_at(groups->latest, slot).guid);
    }
    FABRIC_EACH_DIFFERING_PORT(port, seen->fabric, fabric) {
        const struct fabric_port *was =
            port < seen->fabric->port_count ? fabric_port(seen->fabric, port) : NULL;

        if (was && is_alike(was, fabric_port(fabric, port)))
            continue;
        fabric_changes_add(nodes, fabric_port(fabric, port)->node);
        if (was)
            add_holder(nodes, fabric, was->guid);
    }
}

void sm_groups_see(const struct sm_groups *groups, struct sm_seen *seen, struct fabric *fabric)
{
    sm_seen_free(seen);
    *seen = (struct sm_seen){fabric_snapshot(fabric), groups->latest};
    if (groups->latest)
        atomic_fetch_add(&groups->latest->references, 1);
}

/* ---- The members at one port of a switch ---- */

struct list {
    struct fabric_join *items;
    size_t count, room;
};

static void add_to(struct list *list, uint32_t group, bool receives)
{
    *CS_APPEND(list->items, list->count, list->room) =
        (struct fabric_join){(uint16_t)group, receives};
}

static bool has_joined(struct fabric_joins joined, uint32_t group)
{
    for (size_t i = 0; i < joined.count; i++) {
        if (joined.items[i].group == group)
            return true;
    }
    return false;
}

/* The SA speaks for a port that has joined, so that it can also leave. */
static void add_inherited(struct list *list, struct sm_groups *groups, const struct fabric *fabric,
                          fabric_port_id member, struct fabric_joins joined)
{
    uint64_t guid = fabric_port(fabric, member)->guid;

    for (size_t i = first_old_member(groups, guid);
         i < groups->old_count && groups->old_members[i].guid == guid; i++) {
        struct sm_old_member *old = &groups->old_members[i];

        old->outlasts_grace =
            old->outlasts_grace && cannot_rejoin(fabric, member) && !has_joined(joined, old->group);
        if (groups->grace_ends || old->outlasts_grace)
            add_to(list, old->group, old->receives);
    }
}

/* A switch's port whose host cannot be asked to join again: it keeps the groups that it has. */
static bool faces_silence(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id host = fabric_host_on(fabric, port);

    if (host == FABRIC_NONE)
        return fabric_port(fabric, port)->unseen == FABRIC_UNSEEN_HOST;
    return !fabric_port(fabric, host)->confirmed.registered && fabric_node_of(fabric, host)->silent;
}

static void add_held(struct list *list, const struct fabric *fabric, fabric_port_id port)
{
    for (uint32_t group = 0; group < fabric_mft_end(fabric_node_of(fabric, port)); group++) {
        if (fabric_mft_forwards(fabric, group, port))
            add_to(list, group, true);
    }
}

static void plan_port(struct sm_groups *groups, const struct fabric *fabric, fabric_port_id port,
                      struct route_multicast *plan)
{
    fabric_port_id member = fabric_port(fabric, port)->number ? fabric_host_on(fabric, port) : port;
    struct fabric_table *registered =
        member == FABRIC_NONE ? NULL : sm_registered_by(groups, fabric, member).memberships;
    struct fabric_joins joined = fabric_joins(registered);
    struct fabric_table *all = NULL;
    struct list list = {0};

    if (member != FABRIC_NONE)
        add_inherited(&list, groups, fabric, member, joined);
    if (faces_silence(fabric, port))
        add_held(&list, fabric, port);
    for (size_t i = 0; list.count && i < joined.count; i++)
        add_to(&list, joined.items[i].group, joined.items[i].receives);
    if (list.count)
        fabric_table_put(&all, 0, list.items, list.count * sizeof(*list.items));
    route_multicast_put(plan, port, all ? all : registered);
    fabric_table_release(all);
    free(list.items);
}

void sm_groups_plan(struct sm_groups *groups, const struct fabric *fabric, fabric_node_id id,
                    struct route_multicast *plan)
{
    FABRIC_EACH_SLOT_OF(port, fabric_node(fabric, id))
        plan_port(groups, fabric, port, plan);
}
