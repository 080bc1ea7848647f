/* Which groups a port is in, and which P_Keys it gets. A port costs a few hash lookups, a try of
 * each pattern, and work for each group and partition that it is in; the others cost nothing. */
#include "policy/private.h"

#include "cs/alloc.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define NO_MEMBER UINT32_MAX

static void set_add(struct policy_set *set, size_t member)
{
    set->words[member / 64] |= UINT64_C(1) << member % 64;
}

static bool set_has(const struct policy_set *set, size_t member)
{
    return set->words[member / 64] >> member % 64 & 1;
}

/* The least member that is at least 'from' and below 'end', or NO_MEMBER. */
static uint32_t set_next(const struct policy_set *set, size_t from, size_t end)
{
    while (from < end && !(set->words[from / 64] >> from % 64))
        from = (from / 64 + 1) * 64;
    if (from < end)
        from += (size_t)__builtin_ctzll(set->words[from / 64] >> from % 64);
    return from < end ? (uint32_t)from : NO_MEMBER;
}

bool policy_in_any(const struct policy_indexes *groups, const struct policy_set *inside)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (set_has(inside, groups->items[i]))
            return true;
    }
    return false;
}

void policy_link(struct policy_index *index, enum policy_relation relation, uint64_t key,
                 size_t target)
{
    struct cs_map *first = &index->first_link[relation];
    struct policy_link link = {(uint32_t)target, cs_map_get(first, key)};

    cs_map_put(first, key, (uint32_t)index->link_count);
    *CS_APPEND(index->links, index->link_count, index->link_capacity) = link;
}

static void add_linked(const struct policy_index *index, enum policy_relation relation,
                       uint64_t key, struct policy_set *set)
{
    uint32_t at = cs_map_get(&index->first_link[relation], key);

    for (; at != CS_MAP_NONE; at = index->links[at].next)
        set_add(set, index->links[at].target);
}

static void add_pattern(struct policy_patterns *list, struct policy_pattern pattern)
{
    *CS_APPEND(list->items, list->count, list->capacity) = pattern;
}

static void index_guids(struct policy_index *index, enum policy_relation relation,
                        const struct cs_names *words, uint32_t rank)
{
    for (size_t i = 0; i < words->count; i++) {
        uint64_t guid;

        if (cs_parse_number(words->items[i], &guid))
            policy_link(index, relation, guid, rank);
    }
}

static void index_description(struct policy_index *index, const char *description, uint32_t rank)
{
    if (strpbrk(description, "*?[\\")) {
        add_pattern(&index->patterns, (struct policy_pattern){rank, description, NULL});
        return;
    }
    policy_link(index, POLICY_LITERAL, cs_hash(description, strlen(description)),
                index->literals.count);
    add_pattern(&index->literals, (struct policy_pattern){rank, description, NULL});
}

static const struct policy_entry *group_of_rank(const struct policy *policy, uint32_t rank)
{
    return &policy->lists[POLICY_GROUP].items[policy->group_order.items[rank]];
}

void policy_index_group(struct policy_index *index, const struct policy_entry *entry, uint32_t rank)
{
    const struct policy_group *group = &entry->item.group;

    index_guids(index, POLICY_GUID, &group->guids, rank);
    index_guids(index, POLICY_PORT_GUID, &group->port_guids, rank);
    index_guids(index, POLICY_SYSTEM_GUID, &group->system_guids, rank);
    if (entry->group.port_guids.count)
        add_pattern(&index->patterns,
                    (struct policy_pattern){rank, NULL, &entry->group.port_guids});
    for (size_t i = 0; i < group->descriptions.count; i++)
        index_description(index, group->descriptions.items[i], rank);
    for (size_t i = 0; i < group->types.count; i++) {
        for (unsigned type = FABRIC_HOST; type <= FABRIC_ROUTER; type++) {
            if (strcmp(group->types.items[i], fabric_type_name(type)) == 0)
                policy_link(index, POLICY_NODE_TYPE, type, rank);
        }
    }
    if (strcmp(group->name, POLICY_SM_GROUP) == 0)
        policy_link(index, POLICY_IS_LOCAL, true, rank);
}

void policy_index_groups(struct policy *policy)
{
    for (uint32_t rank = 0; rank < policy->group_order.count; rank++) {
        const struct policy_entry *entry = group_of_rank(policy, rank);

        policy_index_group(&policy->index, entry, rank);
        for (size_t i = 0; i < entry->group.included.count; i++)
            policy_link(&policy->index, POLICY_INCLUDED_BY, entry->group.included.items[i], rank);
    }
}

void policy_index_free(struct policy_index *index)
{
    for (size_t i = 0; i < POLICY_RELATIONS; i++)
        cs_map_clear(&index->first_link[i]);
    free(index->links);
    free(index->literals.items);
    free(index->patterns.items);
}

static void match_literal(const struct policy_index *index, const char *text,
                          struct policy_set *matched)
{
    uint32_t at = cs_map_get(&index->first_link[POLICY_LITERAL], cs_hash(text, strlen(text)));

    for (; at != CS_MAP_NONE; at = index->links[at].next) {
        const struct policy_pattern *literal = &index->literals.items[index->links[at].target];

        if (strcmp(literal->description, text) == 0)
            set_add(matched, literal->rank);
    }
}

/* A description matches as a whole, or by its first word, which is the host's name. */
static void match_patterns(const struct policy_index *index, size_t ranks, const char *description,
                           uint64_t port_guid, struct policy_set *matched)
{
    char whole[FABRIC_DESCRIPTION_SIZE + 1] = "";
    char first_word[sizeof(whole)] = "";

    for (size_t i = 0; description[i]; i++)
        whole[i] = (char)tolower((unsigned char)description[i]);
    memcpy(first_word, whole, strcspn(whole, " "));
    if (index->literals.count) {
        match_literal(index, whole, matched);
        match_literal(index, first_word, matched);
    }
    for (size_t i = 0; i < index->patterns.count && index->patterns.items[i].rank < ranks; i++) {
        const char *pattern = index->patterns.items[i].description;
        uint32_t rank = index->patterns.items[i].rank;

        if (set_has(matched, rank))
            continue;
        if (pattern ? fnmatch(pattern, first_word, FNM_CASEFOLD) == 0 ||
                          fnmatch(pattern, description, FNM_CASEFOLD) == 0
                    : policy_ranges_hold(index->patterns.items[i].port_guids, port_guid))
            set_add(matched, rank);
    }
}

static bool keeps_out(const struct policy_entry *entry, const struct fabric_port *port,
                      const struct policy_set *inside)
{
    return policy_in_any(&entry->group.excepted, inside) ||
           (entry->group.port_numbers.count &&
            !policy_ranges_hold(&entry->group.port_numbers, port->number));
}

void policy_match(const struct policy_index *index, size_t ranks, const struct fabric *fabric,
                  fabric_port_id port, struct policy_set *matched)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);
    uint64_t guid = fabric_port(fabric, port)->guid;

    add_linked(index, POLICY_GUID, guid, matched);
    add_linked(index, POLICY_GUID, node->info.guid, matched);
    add_linked(index, POLICY_PORT_GUID, guid, matched);
    add_linked(index, POLICY_SYSTEM_GUID, node->info.system_guid, matched);
    add_linked(index, POLICY_NODE_TYPE, node->info.type, matched);
    add_linked(index, POLICY_IS_LOCAL, port == fabric->local_port, matched);
    if (index->literals.count || index->patterns.count)
        match_patterns(index, ranks, node->description, guid, matched);
}

void policy_find_groups(const struct policy *policy, size_t ranks, const struct fabric *fabric,
                        fabric_port_id port, struct policy_set *inside)
{
    const struct policy_index *index = &policy->index;
    struct policy_set matched = {{0}}; /* by rank */

    policy_match(index, ranks, fabric, port, &matched);

    /* In order of rank, a group's exceptions are known by its turn, and those that include it are
     * still to come. */
    *inside = (struct policy_set){{0}};
    for (uint32_t rank = 0; (rank = set_next(&matched, rank, ranks)) != NO_MEMBER; rank++) {
        if (keeps_out(group_of_rank(policy, rank), fabric_port(fabric, port), inside))
            continue;
        set_add(inside, policy->group_order.items[rank]);
        add_linked(index, POLICY_INCLUDED_BY, policy->group_order.items[rank], &matched);
    }
}

size_t policy_port_groups(const struct policy *policy, const struct fabric *fabric,
                          fabric_port_id port, uint32_t *inside)
{
    size_t end = policy_group_count(policy), count = 0;
    struct policy_set groups;

    policy_find_groups(policy, end, fabric, port, &groups);
    for (uint32_t group = 0; (group = set_next(&groups, group, end)) != NO_MEMBER; group++)
        inside[count++] = group;
    return count;
}

struct partitions {
    struct policy_set any, full, both, index_zero;
};

static void find_partitions(const struct policy *policy, const struct fabric *fabric,
                            fabric_port_id port, struct partitions *found)
{
    const struct policy_index *index = &policy->index;
    size_t count = policy_group_count(policy);
    struct policy_set inside;

    policy_find_groups(policy, count, fabric, port, &inside);
    for (uint32_t group = 0; (group = set_next(&inside, group, count)) != NO_MEMBER; group++) {
        add_linked(index, POLICY_LIMITED_IN, group, &found->any);
        add_linked(index, POLICY_FULL_IN, group, &found->full);
        add_linked(index, POLICY_BOTH_IN, group, &found->both);
        add_linked(index, POLICY_INDEX_ZERO_IN, group, &found->index_zero);
    }
    /* Without the default partition's key, a port could not reach the SA. */
    set_add(port == fabric->local_port ? &found->full : &found->any,
            policy_partition_count(policy) - 1);
    for (size_t i = 0; i <= policy_partition_count(policy) / 64; i++) {
        found->full.words[i] |= found->both.words[i];
        found->any.words[i] |= found->full.words[i];
    }
}

static void put_first(struct policy_port_keys *keys, uint16_t key)
{
    size_t index = 0;

    while (keys->keys[index] != key)
        index++;
    memmove(keys->keys + 1, keys->keys, index * sizeof(key));
    keys->keys[0] = key;
}

void policy_port_keys(const struct policy *policy, const struct fabric *fabric, fabric_port_id port,
                      struct policy_port_keys *keys)
{
    size_t count = policy_partition_count(policy);
    struct partitions found = {0};
    uint16_t chosen = 0;

    find_partitions(policy, fabric, port, &found);
    keys->count = 0;
    keys->enforce = policy->has_partitions;
    for (uint32_t i = 0; (i = set_next(&found.any, i, count)) != NO_MEMBER; i++) {
        const struct policy_partition *partition = policy_partition_at(policy, i);
        uint16_t key =
            (uint16_t)(partition->pkey | (set_has(&found.full, i) ? FABRIC_PKEY_FULL : 0));

        keys->keys[keys->count++] = key;
        if (set_has(&found.both, i))
            keys->keys[keys->count++] = (uint16_t)partition->pkey;
        keys->enforce &= partition->enforce != 0;
        if (partition->pkey == FABRIC_PKEY_DEFAULT)
            put_first(keys, key);
        if (!chosen && set_has(&found.index_zero, i))
            chosen = key;
    }
    keys->index_zero_chosen = chosen != 0;
    if (chosen)
        put_first(keys, chosen);
}
