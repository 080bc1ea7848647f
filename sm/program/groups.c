/* Who is to be in each multicast group. */
#include "sm/program/program.h"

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

void sm_groups_free(struct sm_groups *groups)
{
    sa_updates_release(groups->served);
    free(groups->old_members);
    free(groups->aliased.items);
}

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

    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->guid > b->guid) - (a->guid < b->guid);
}

static bool outlasts_grace(const struct sm_old_member *old, const struct fabric *fabric)
{
    return old->outlasts_grace && cannot_rejoin(fabric, fabric_find_port(fabric, old->guid));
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
}

cs_time sm_groups_due(const struct sm_groups *groups, const struct sa_updates *updates, cs_time now)
{
    if (updates != groups->served)
        return now;
    return cs_earlier(groups->old_count && groups->grace_ends ? groups->grace_ends : CS_NEVER,
                      groups->has_untold ? groups->next_batch : CS_NEVER);
}

struct members {
    const struct fabric *fabric;
    struct route_member *members;
    size_t count, room;
};

static void add_port(struct members *list, fabric_port_id port, bool receives)
{
    *CS_APPEND(list->members, list->count, list->room) = (struct route_member){port, receives};
}

static void add_guid(struct members *list, uint64_t guid, bool receives)
{
    fabric_port_id port = fabric_find_port(list->fabric, guid);

    if (port != FABRIC_NONE)
        add_port(list, port, receives);
}

/* A switch's port whose host cannot be asked to join again: it keeps the groups that it has. */
static bool faces_silence(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id host = fabric_host_on(fabric, port);

    if (host == FABRIC_NONE)
        return fabric_port(fabric, port)->unseen == FABRIC_UNSEEN_HOST;
    return fabric_node_of(fabric, host)->silent && !fabric_port(fabric, host)->confirmed.registered;
}

/* Returns the end of the groups that they may have. */
static uint32_t list_silent_members(struct members *silent)
{
    const struct fabric *fabric = silent->fabric;
    uint32_t end = 0;

    FABRIC_EACH_NODE(id, fabric) {
        if (!fabric_node(fabric, id)->tables[FABRIC_MFT])
            continue;
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
            if (!faces_silence(fabric, port))
                continue;
            add_port(silent, port, true);
            end = CS_MAX(end, fabric_mft_end(fabric_node(fabric, id)));
        }
    }
    return end;
}

void sm_groups_plan(const struct sm_groups *groups, const struct sa_updates *updates,
                    const struct fabric *fabric, cs_time now, struct route_multicast *plan)
{
    size_t wished = updates ? updates->mlid_count : 0;
    size_t old_members = groups->old_count;
    struct members list = {.fabric = fabric};
    struct members silent = {.fabric = fabric};
    size_t old = 0;

    uint32_t held = list_silent_members(&silent);

    for (uint32_t group = 0; group < wished || group < held || old < old_members; group++) {
        const struct sa_mcast_members *audience = group < wished ? updates->members[group] : NULL;

        list.count = 0;
        for (size_t i = 0; audience && i < audience->count; i++)
            add_guid(&list, audience->ports[i].guid, audience->ports[i].receives);
        for (; old < old_members && groups->old_members[old].group == group; old++) {
            if (now < groups->grace_ends || outlasts_grace(&groups->old_members[old], fabric))
                add_guid(&list, groups->old_members[old].guid, groups->old_members[old].receives);
        }
        for (size_t i = 0; i < silent.count; i++) {
            fabric_port_id port = silent.members[i].port;

            if (fabric_mft_forwards(fabric, group, port))
                add_port(&list, port, true);
        }
        if (list.count)
            route_multicast_add(plan, group, list.members, list.count);
    }
    free(list.members);
    free(silent.members);
}

/* The SA speaks for a port that has joined, so that it can also leave. */
static void forget_the_joined(struct sm_groups *groups, const struct sa_updates *updates)
{
    qsort(groups->old_members, groups->old_count, sizeof(*groups->old_members),
          compare_old_members);
    for (uint32_t group = 0; updates && group < updates->mlid_count; group++) {
        const struct sa_mcast_members *audience = updates->members[group];

        for (size_t i = 0; audience && i < audience->count; i++) {
            struct sm_old_member key = {.guid = audience->ports[i].guid, .group = group};
            struct sm_old_member *old = bsearch(&key, groups->old_members, groups->old_count,
                                                sizeof(key), compare_old_members);

            if (old)
                old->outlasts_grace = false;
        }
    }
}

void sm_groups_served(struct sm_groups *groups, struct sa_updates *updates,
                      const struct fabric *fabric, cs_time planned_at)
{
    bool any_outlasts = false;

    sa_updates_release(groups->served);
    groups->served = updates;
    for (size_t i = 0; i < groups->old_count; i++) {
        struct sm_old_member *old = &groups->old_members[i];

        old->outlasts_grace = outlasts_grace(old, fabric);
        any_outlasts |= old->outlasts_grace;
    }
    if (any_outlasts)
        forget_the_joined(groups, updates);
    if (planned_at < groups->grace_ends)
        return;
    groups->grace_ends = 0;
    if (any_outlasts)
        return;
    free(groups->old_members);
    groups->old_members = NULL;
    groups->old_count = groups->old_room = 0;
}
