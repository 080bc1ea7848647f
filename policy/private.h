/* policy/private.h - a policy as it is compiled for quick answers. Only for policy/. */
#ifndef FM_POLICY_PRIVATE_H
#define FM_POLICY_PRIVATE_H

#include "cs/map.h"
#include "policy/draft.h"

#include <stdatomic.h>

enum {
    POLICY_BUILT_IN_GROUPS = 5,
    POLICY_SET_WORDS = (POLICY_MOST_GROUPS + POLICY_BUILT_IN_GROUPS) / 64 + 1,
};

_Static_assert(POLICY_MOST_PARTITIONS <= POLICY_MOST_GROUPS, "a set can hold the partitions too");

struct policy_indexes {
    size_t count;
    uint32_t *items;
};

/* An item, with its names resolved and its ranges sorted. */
struct policy_entry {
    struct policy_item item;
    size_t place; /* among those of its kind, as they were added */
    union {
        struct {
            struct policy_indexes included, excepted;
            struct policy_ranges port_guids; /* only ranges; single GUIDs are in the index */
            struct policy_ranges port_numbers;
        } group;
        struct {
            size_t class_index;
            bool has_class;
        } partition;
        struct {
            struct policy_indexes from, to;
            struct policy_ranges service_ids, pkeys, qos_classes;
        } rule;
    };
};

struct policy_entries {
    size_t count, capacity;
    struct policy_entry *items;
};

/* What the index maps. */
enum policy_relation {
    /* From something about a port to the ranks of the groups that list it: */
    POLICY_GUID, /* of the port or its node */
    POLICY_PORT_GUID,
    POLICY_SYSTEM_GUID,
    POLICY_NODE_TYPE,
    POLICY_IS_LOCAL,
    /* from the hash of a description to places in 'literals'; */
    POLICY_LITERAL,
    /* from a group to the ranks of those that include it; */
    POLICY_INCLUDED_BY,
    /* and from a group to the partitions that list it. */
    POLICY_FULL_IN,
    POLICY_LIMITED_IN,
    POLICY_BOTH_IN,
    POLICY_INDEX_ZERO_IN,
    POLICY_RELATIONS,
};

struct policy_link {
    uint32_t target;
    uint32_t next; /* with the same relation and key, or CS_MAP_NONE */
};

struct policy_patterns {
    size_t count, capacity;
    struct policy_pattern {
        uint32_t rank;
        const char *description; /* NULL for the group's ranges of port GUIDs */
        const struct policy_ranges *port_guids;
    } * items;
};

struct policy_index {
    struct cs_map first_link[POLICY_RELATIONS];
    struct policy_link *links;
    size_t link_count, link_capacity;
    struct policy_patterns literals; /* descriptions without a wildcard */
    struct policy_patterns patterns; /* what every port must be tried against, in order of rank */
};

struct policy_id_range {
    struct cs_range ids;
    size_t class_index;
};

struct policy_class_prefix {
    struct policy_mgid_prefix mgid;
    size_t class_index;
};

struct policy {
    atomic_uint references;
    const struct policy *base; /* holds the lists of the items that came from it; NULL only in the
                                  built-in policy, whose references are not counted */
    void **blocks;             /* are freed with the policy */
    size_t block_count, block_capacity;

    struct policy_entries lists[POLICY_ITEM_KINDS];
    bool has_partitions;
    struct policy_indexes group_order; /* by rank: each group comes after those that it names */
    size_t groups_of_rules;            /* the path rules depend only on this many of the first */
    struct policy_index index;
    uint8_t class_of_sl[POLICY_SLS];
    uint16_t named_sls; /* a bit for each */
    size_t range_count;
    struct policy_id_range *ranges; /* in order */
    size_t prefix_count;
    struct policy_class_prefix *prefixes; /* longest first */
};

/* Of groups or partitions, by index. */
struct policy_set {
    uint64_t words[POLICY_SET_WORDS];
};

/* Has a block from cs_alloc() freed with the policy, and returns it. */
void *policy_own(struct policy *policy, void *block);
/* Checks, sorts and indexes the items. False if it has reported an error. */
bool policy_compile(struct policy *policy, policy_reporter *report, void *context);

void policy_link(struct policy_index *index, enum policy_relation relation, uint64_t key,
                 size_t target);
/* Enters the groups' lists into the index, once the groups are ranked. */
void policy_index_groups(struct policy *policy);
/* The same for what one group says of ports, and not of other groups. */
void policy_index_group(struct policy_index *index, const struct policy_entry *entry,
                        uint32_t rank);
void policy_index_free(struct policy_index *index);
/* Adds the ranks of the groups whose own lists have the port. It may leave out those from 'ranks'
 * on. */
void policy_match(const struct policy_index *index, size_t ranks, const struct fabric *fabric,
                  fabric_port_id port, struct policy_set *matched);

/* The groups that a port is in, of those with a rank below 'ranks'. */
void policy_find_groups(const struct policy *policy, size_t ranks, const struct fabric *fabric,
                        fabric_port_id port, struct policy_set *inside);
bool policy_in_any(const struct policy_indexes *groups, const struct policy_set *inside);

/* For ranges that are sorted and do not overlap. */
bool policy_ranges_hold(const struct policy_ranges *ranges, uint64_t number);

#endif
