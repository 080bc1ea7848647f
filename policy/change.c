/* Which ports get other keys by one policy than by another. */
#include "policy/private.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A port's keys can differ only if it is in a group that has changed, or that has another part in a
 * partition. Then it is on the own lists of that group, or of one that the group includes. */
struct policy_change {
    const struct policy *before, *after;
    struct policy_index suspects; /* those lists, by both policies and all with rank 0 */
    bool has_suspects, suspects_all;

    /* Of the ports that were asked about. */
    bool is_gained[FABRIC_PKEY_BASE + 1], is_lost[FABRIC_PKEY_BASE + 1];
    bool hands_key_over;
    bool is_held[UINT16_MAX + 1]; /* all false between calls */
};

struct side {
    struct policy_change *change;
    const struct policy *policy, *other;
    bool *is_suspect; /* for each group */
};

bool policy_same_names(const struct cs_names *a, const struct cs_names *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    }
    return a->count == b->count;
}

static bool is_same_group(const struct policy_group *a, const struct policy_group *b)
{
    return policy_same_names(&a->guids, &b->guids) &&
           policy_same_names(&a->descriptions, &b->descriptions) &&
           policy_same_names(&a->types, &b->types) &&
           policy_same_names(&a->included, &b->included) &&
           policy_same_names(&a->port_guids, &b->port_guids) &&
           policy_same_names(&a->system_guids, &b->system_guids) &&
           policy_same_names(&a->port_numbers, &b->port_numbers) &&
           policy_same_names(&a->excepted, &b->excepted);
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, ((const struct policy_entry *)entry)->item.name);
}

static const struct policy_entry *find_group(const struct policy *policy, const char *name)
{
    const struct policy_entries *groups = &policy->lists[POLICY_GROUP];

    return bsearch(name, groups->items, groups->count, sizeof(*groups->items), compare_name);
}

static void suspect(const struct side *side, size_t index)
{
    const struct policy_entry *entry = &side->policy->lists[POLICY_GROUP].items[index];

    if (side->is_suspect[index])
        return;
    side->is_suspect[index] = side->change->has_suspects = true;
    policy_index_group(&side->change->suspects, entry, 0);
    for (size_t i = 0; i < entry->group.included.count; i++)
        suspect(side, entry->group.included.items[i]);
}

/* Both are in order of name. */
static void compare_groups(const struct side *side)
{
    size_t others = policy_group_count(side->other);

    for (size_t i = 0, at = 0; i < policy_group_count(side->policy); i++) {
        const struct policy_group *group = policy_group_at(side->policy, i);
        int order = 1;

        while (at < others &&
               (order = strcmp(policy_group_at(side->other, at)->name, group->name)) < 0)
            at++;
        if (order != 0 || !is_same_group(group, policy_group_at(side->other, at)))
            suspect(side, i);
    }
}

/* The lists are sorted. If they were not, it would only suspect more. */
static void compare_members(const struct side *side, const struct cs_names *groups,
                            const struct cs_names *others)
{
    for (size_t i = 0, at = 0; i < groups->count; i++) {
        int order = 1;

        while (at < others->count && (order = strcmp(others->items[at], groups->items[i])) < 0)
            at++;
        if (order != 0)
            suspect(side, (size_t)(find_group(side->policy, groups->items[i]) -
                                   side->policy->lists[POLICY_GROUP].items));
    }
}

static void compare_partitions(const struct side *side)
{
    static const struct policy_partition none;

    for (size_t i = 0; i < policy_partition_count(side->policy); i++) {
        const struct policy_partition *ours = policy_partition_at(side->policy, i);
        const struct policy_partition *theirs =
            policy_find_partition(side->other, (uint16_t)ours->pkey);

        if (!theirs || theirs->enforce != ours->enforce) {
            /* Every port is in the default partition, whether listed or not. */
            side->change->suspects_all |= ours->pkey == FABRIC_PKEY_DEFAULT;
            theirs = &none;
        }
        compare_members(side, &ours->full, &theirs->full);
        compare_members(side, &ours->limited, &theirs->limited);
        compare_members(side, &ours->both, &theirs->both);
        compare_members(side, &ours->index_zero, &theirs->index_zero);
    }
}

struct policy_change *policy_compare(const struct policy *before, const struct policy *after)
{
    struct policy_change *change = cs_alloc(1, sizeof(*change));
    struct side sides[] = {{change, before, after, NULL}, {change, after, before, NULL}};

    change->before = before;
    change->after = after;
    /* Without partitions, no port is filtered. */
    change->suspects_all = !before->has_partitions || !after->has_partitions;
    for (size_t i = 0; i < CS_COUNT(sides) && !change->suspects_all; i++) {
        sides[i].is_suspect = cs_alloc(policy_group_count(sides[i].policy), sizeof(bool));
        compare_groups(&sides[i]);
        compare_partitions(&sides[i]);
        free(sides[i].is_suspect);
    }
    return change;
}

void policy_change_free(struct policy_change *change)
{
    policy_index_free(&change->suspects);
    free(change);
}

bool policy_change_may_matter(const struct policy_change *change)
{
    return change->has_suspects || change->suspects_all;
}

/* Marks the partitions of the keys that only 'keys' has. */
static void mark_own_keys(struct policy_change *change, const struct policy_port_keys *keys,
                          const struct policy_port_keys *others, bool *marks)
{
    for (size_t i = 0; i < others->count; i++)
        change->is_held[others->keys[i]] = true;
    for (size_t i = 0; i < keys->count; i++) {
        unsigned base = keys->keys[i] & FABRIC_PKEY_BASE;

        marks[base] |= !change->is_held[keys->keys[i]];
        change->hands_key_over |= change->is_gained[base] && change->is_lost[base];
    }
    for (size_t i = 0; i < others->count; i++)
        change->is_held[others->keys[i]] = false;
}

bool policy_change_hands_key_over(const struct policy_change *change)
{
    return change->hands_key_over;
}

bool policy_change_concerns(struct policy_change *change, const struct fabric *fabric,
                            fabric_port_id port)
{
    struct policy_set matched = {{0}};
    struct policy_port_keys old, new;

    policy_match(&change->suspects, 1, fabric, port, &matched);
    if (!matched.words[0] && !change->suspects_all)
        return false;
    policy_port_keys(change->before, fabric, port, &old);
    policy_port_keys(change->after, fabric, port, &new);
    mark_own_keys(change, &new, &old, change->is_gained);
    mark_own_keys(change, &old, &new, change->is_lost);
    return old.count != new.count || old.enforce != new.enforce ||
           old.index_zero_chosen != new.index_zero_chosen ||
           memcmp(old.keys, new.keys, old.count * sizeof(*old.keys)) != 0;
}
