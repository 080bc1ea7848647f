#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "cs/random.h"
#include "sa/registry/journal.h"

#include <stdlib.h>
#include <string.h>

#define QUOTA_FACTOR 4 /* a requester may hold this many times the MLIDs that are left */

/* IPv6 makes a solicited-node group for each address, which would use up the MLIDs. Those of a
 * partition share this many; an adapter drops what comes for an MGID that it has not joined. */
enum {
    SOLICITED_MLIDS = 16
};

struct sa_mlid {
    uint32_t group_count;
    uint64_t sharing_key;
};

static size_t mlid_index(const struct sa_group *group)
{
    return ib_get(group->record, SA_MEMBER_MLID) - SA_FIRST_MLID;
}

/* The same for groups that may share an MLID; 0 for one that needs its own. */
static uint64_t sharing_key(const uint8_t *record)
{
    uint64_t partition = ib_get(record, SA_MEMBER_PKEY) & FABRIC_PKEY_BASE;

    if (ib_get(record, SA_MGID_SIGNATURE) != SA_SIGNATURE_IPV6 ||
        ib_get(record, SA_MGID_SOLICITED) != SA_SOLICITED_NODE)
        return 0;
    return partition * SOLICITED_MLIDS +
           cs_mix(ib_get(record, SA_MGID_SOLICITED_HOST)) % SOLICITED_MLIDS;
}

/* The lowest free one, which keeps the switches' tables short. */
static uint32_t choose_mlid(struct sa_groups *groups, uint64_t key, size_t mlid_count)
{
    uint32_t shared = key ? cs_map_get(&groups->shared_mlids, key) : SA_NO_SLOT;

    if (shared != SA_NO_SLOT)
        return shared;
    while (groups->first_free < groups->mlid_capacity &&
           groups->mlids[groups->first_free].group_count)
        groups->first_free++;
    return groups->first_free < mlid_count ? (uint32_t)groups->first_free : SA_NO_SLOT;
}

static void list_at_port(struct sa_groups *groups, struct sa_group *group,
                         const struct sa_member *member)
{
    struct sa_endport *endport = member->endport;
    size_t count = endport->joined_count++;

    /* It doubles from 1, since most ports have only a few. */
    if (!(count & (count - 1))) {
        struct sa_joined *more = cs_alloc(CS_MAX(2 * count, 1), sizeof(*more));

        if (count)
            memcpy(more, endport->joined, count * sizeof(*more));
        free(endport->joined);
        endport->joined = more;
    }
    endport->joined[count] = (struct sa_joined){group, member->guid};
    sa_endports_note_news(groups->endports, endport);
}

/* The last one takes its place. */
static void unlist_at_port(struct sa_groups *groups, const struct sa_group *group,
                           const struct sa_member *member)
{
    struct sa_endport *endport = member->endport;
    size_t at = --endport->joined_count;

    while (endport->joined[at].group != group || endport->joined[at].guid != member->guid)
        at--;
    endport->joined[at] = endport->joined[endport->joined_count];
    sa_endports_note_news(groups->endports, endport);
}

struct sa_group *sa_find_group(const struct sa_groups *groups, const uint8_t *mgid)
{
    SA_EACH_INDEXED(slot, &groups->by_mgid, cs_hash(mgid, SA_GID_SIZE)) {
        struct sa_group *group = groups->slots.items[slot];

        if (memcmp(group->record, mgid, SA_GID_SIZE) == 0)
            return group;
    }
    return NULL;
}

struct sa_group *sa_find_group_at(const struct sa_groups *groups, uint16_t mlid)
{
    return sa_slots_at(&groups->slots, cs_map_get(&groups->by_mlid.heads, mlid - SA_FIRST_MLID));
}

static struct sa_group *add_at(struct sa_groups *groups, const uint8_t *record, uint32_t index)
{
    struct sa_group *group = cs_alloc(1, sizeof(*group));
    uint64_t key = sharing_key(record);

    memcpy(group->record, record, sizeof(group->record));
    ib_put(group->record, SA_MEMBER_MLID, SA_FIRST_MLID + index);
    group->slot = sa_slots_add(&groups->slots, group);
    groups->mlids =
        cs_grow(groups->mlids, &groups->mlid_capacity, index + 1, sizeof(*groups->mlids));
    if (groups->mlids[index].group_count++ == 0 && key &&
        cs_map_get(&groups->shared_mlids, key) == SA_NO_SLOT) {
        groups->mlids[index].sharing_key = key;
        cs_map_put(&groups->shared_mlids, key, index);
    }
    sa_journal_group(groups->journal, group->record, true);
    sa_index_add(&groups->by_mgid, cs_hash(record, SA_GID_SIZE), group->slot);
    sa_index_add(&groups->by_mlid, index, group->slot);
    if (groups->announce)
        groups->announce(groups->listener, UMAD_SM_MGID_CREATED_TRAP, group);
    return group;
}

struct sa_group *sa_groups_add(struct sa_groups *groups, const uint8_t *record, size_t mlid_count)
{
    uint32_t index = choose_mlid(groups, sharing_key(record), mlid_count);

    return index == SA_NO_SLOT ? NULL : add_at(groups, record, index);
}

/* A group whose MLID is out of range is dropped: any free MLID may belong to one restored later. */
struct sa_group *sa_groups_restore(struct sa_groups *groups, const uint8_t *record,
                                   size_t mlid_count)
{
    uint64_t index = ib_get(record, SA_MEMBER_MLID) - SA_FIRST_MLID;

    return index < mlid_count ? add_at(groups, record, (uint32_t)index) : NULL;
}

static void journal_member(const struct sa_groups *groups, const struct sa_group *group,
                           const struct sa_member *member, uint8_t join_state)
{
    struct sa_stored_member stored = {group->record, member->guid, member->registrar->guid,
                                      join_state, member->proxy};

    sa_journal_member(groups->journal, &stored);
}

static void remove_group(struct sa_groups *groups, struct sa_group *group)
{
    size_t index = mlid_index(group);

    for (size_t i = 0; i < group->member_count; i++) {
        group->members[i].registrar->memberships--;
        journal_member(groups, group, &group->members[i], 0);
        unlist_at_port(groups, group, &group->members[i]);
    }
    sa_journal_group(groups->journal, group->record, false);
    if (--groups->mlids[index].group_count == 0) {
        groups->first_free = CS_MIN(groups->first_free, index);
        cs_map_remove(&groups->shared_mlids, groups->mlids[index].sharing_key);
        groups->mlids[index].sharing_key = 0;
    }
    sa_index_remove(&groups->by_mgid, cs_hash(group->record, SA_GID_SIZE), group->slot);
    sa_index_remove(&groups->by_mlid, index, group->slot);
    cs_map_clear(&group->by_guid);
    free(group->members);
    sa_slots_remove(&groups->slots, group->slot);
}

static void end_if_empty(struct sa_groups *groups, struct sa_group *group)
{
    if (group->full_members || group->permanent)
        return;
    if (groups->announce)
        groups->announce(groups->listener, UMAD_SM_MGID_DESTROYED_TRAP, group);
    remove_group(groups, group);
}

struct sa_member *sa_find_member(const struct sa_group *group, uint64_t guid)
{
    uint32_t index = cs_map_get(&group->by_guid, guid);

    return index == CS_MAP_NONE ? NULL : &group->members[index];
}

/* An MGID can give away a host's address, and tenants are limited members of one partition. */
bool sa_can_see_group(const struct sa_view *view, fabric_port_id port, const struct sa_group *group)
{
    uint16_t held = sa_key_held(view, port, ib_get(group->record, SA_MEMBER_PKEY));

    if (port == view->fabric->local_port || (held & FABRIC_PKEY_FULL))
        return true;
    return held &&
           (group->permanent || sa_find_member(group, fabric_port(view->fabric, port)->guid));
}

/* The last member takes its place. */
static void remove_member(struct sa_groups *groups, struct sa_group *group,
                          struct sa_member *member)
{
    const struct sa_member *last = &group->members[--group->member_count];

    journal_member(groups, group, member, 0);
    member->registrar->memberships--;
    group->full_members -= (member->join_state & SA_JOIN_FULL) != 0;
    cs_map_put(&group->by_guid, last->guid, (uint32_t)(member - group->members));
    cs_map_remove(&group->by_guid, member->guid);
    unlist_at_port(groups, group, member);
    *member = *last;
}

void sa_groups_restore_member(struct sa_groups *groups, struct sa_group *group,
                              struct sa_member member)
{
    group->members =
        cs_grow(group->members, &group->capacity, group->member_count + 1, sizeof(member));
    cs_map_put(&group->by_guid, member.guid, (uint32_t)group->member_count);
    group->members[group->member_count++] = member;
    group->full_members += (member.join_state & SA_JOIN_FULL) != 0;
    member.registrar->memberships++;
    journal_member(groups, group, &member, member.join_state);
    list_at_port(groups, group, &member);
}

void sa_groups_put_member(struct sa_groups *groups, struct sa_group *group, struct sa_member member)
{
    struct sa_member *old = sa_find_member(group, member.guid);

    if (old && old->join_state == member.join_state && old->endport == member.endport &&
        old->registrar == member.registrar && old->proxy == member.proxy)
        return;
    if (old)
        remove_member(groups, group, old);
    if (member.join_state)
        sa_groups_restore_member(groups, group, member);
    end_if_empty(groups, group);
}

static bool may_stay(const struct sa_group *group, const struct sa_member *member,
                     const struct sa_endports *endports, const struct sa_view *view)
{
    if (sa_find_endport(endports, member->guid) != member->endport || member->registrar->gone)
        return false;
    if (member->endport->is_away)
        return true;

    /* A table that could not be read this time is no reason to cut a host off. */
    fabric_port_id port = fabric_find_port(view->fabric, member->endport->guid);
    return !fabric_pkeys(view->fabric, port) ||
           sa_key_held(view, port, ib_get(group->record, SA_MEMBER_PKEY));
}

void sa_groups_purge(struct sa_groups *groups, const struct sa_view *view)
{
    SA_EACH_ITEM(struct sa_group, group, slot, &groups->slots) {
        for (size_t i = group->member_count; i > 0; i--) {
            struct sa_member *member = &group->members[i - 1];

            if (!may_stay(group, member, groups->endports, view))
                remove_member(groups, group, member);
        }
        end_if_empty(groups, group);
    }
}

static void purge_port(struct sa_groups *groups, const struct sa_view *view,
                       const struct sa_endport *endport)
{
    /* A group that ends takes the port's other members in it along. */
    for (size_t i = endport->joined_count; i > 0; i = CS_MIN(i - 1, endport->joined_count)) {
        struct sa_group *group = endport->joined[i - 1].group;
        struct sa_member *member = sa_find_member(group, endport->joined[i - 1].guid);

        if (may_stay(group, member, groups->endports, view))
            continue;
        remove_member(groups, group, member);
        end_if_empty(groups, group);
    }
}

void sa_groups_purge_ports(struct sa_groups *groups, const struct sa_view *view,
                           const struct sa_numbers *slots)
{
    bool has_proxies = false;

    SA_EACH_LISTED(const struct sa_endport, endport, &groups->endports->slots, slots)
        purge_port(groups, view, endport);
    /* Joins for other ports are rare, and not listed. */
    SA_EACH_LISTED(const struct sa_endport, endport, &groups->endports->slots, slots)
        has_proxies |= endport->gone && endport->memberships;
    if (has_proxies)
        sa_groups_purge(groups, view);
}

void sa_groups_end_empty(struct sa_groups *groups)
{
    SA_EACH_ITEM(struct sa_group, group, slot, &groups->slots)
        end_if_empty(groups, group);
}

struct fabric_table *sa_memberships_of(const struct sa_endport *endport)
{
    struct fabric_table *table = NULL;

    if (!endport->joined_count)
        return NULL;

    struct fabric_join *memberships =
        fabric_table_edit(&table, 0, endport->joined_count * sizeof(*memberships));
    for (size_t i = 0; i < endport->joined_count; i++) {
        const struct sa_joined *joined = &endport->joined[i];

        memberships[i] = (struct fabric_join){
            (uint16_t)mlid_index(joined->group),
            (sa_find_member(joined->group, joined->guid)->join_state & SA_JOIN_RECEIVES) != 0};
    }
    return table;
}

void sa_groups_clear(struct sa_groups *groups)
{
    groups->journal = NULL;
    SA_EACH_ITEM(struct sa_group, group, slot, &groups->slots)
        remove_group(groups, group);
    free(groups->mlids);
    sa_slots_clear(&groups->slots);
    sa_index_clear(&groups->by_mgid);
    sa_index_clear(&groups->by_mlid);
    cs_map_clear(&groups->shared_mlids);
    *groups = (struct sa_groups){
        .endports = groups->endports, .announce = groups->announce, .listener = groups->listener};
}

bool sa_may_take_mlid(const struct sa_groups *groups, const struct sa_view *view, uint16_t pkey,
                      const struct sa_endport *requester, uint64_t *cost)
{
    size_t partitions = policy_partition_count(view->config->policy);
    size_t part = view->mlid_count / 2 / partitions;
    struct cs_map counts = {0};
    size_t unused = 0;
    size_t promised = 0;
    uint16_t own = pkey & FABRIC_PKEY_BASE;

    if (sa_slots_count(&groups->slots) < view->mlid_count / 2)
        return true;
    for (size_t index = 0; index < view->mlid_count; index++) {
        const struct sa_group *group = sa_find_group_at(groups, (uint16_t)(SA_FIRST_MLID + index));
        uint16_t holder = group ? ib_get(group->record, SA_MEMBER_PKEY) & FABRIC_PKEY_BASE : 0;

        if (group)
            cs_map_put(&counts, holder, sa_count_of(&counts, holder) + 1);
        else
            unused++;
    }
    for (size_t i = 0; partitions > 1 && i < partitions; i++) {
        uint16_t key =
            sa_pkey_of(view, policy_partition_at(view->config->policy, i)) & FABRIC_PKEY_BASE;

        promised += part - CS_MIN(part, sa_count_of(&counts, key));
    }

    bool is_owed_one = sa_partition_of(view, pkey) && sa_count_of(&counts, own) < part;
    size_t held = CS_MAX(requester->memberships, partitions > 1 ? sa_count_of(&counts, own) : 0);
    *cost += view->mlid_count;
    cs_map_clear(&counts);
    return (is_owed_one && partitions > 1) || (unused > promised && held < QUOTA_FACTOR * unused);
}
