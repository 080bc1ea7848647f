/* policy/draft.h - builds a policy from its items, and lists the items of one:
 *
 *     struct policy_draft *draft = policy_draft_start(base);
 *     struct policy_item item = policy_blank_item(POLICY_PARTITION);
 *
 *     item.name = "red";
 *     item.partition.pkey = 0x10;
 *     item.partition.full = policy_draft_keep(draft, groups);
 *     policy_draft_add(draft, POLICY_PARTITION, item);
 *     policy = policy_draft_finish(draft, report, context);
 *
 * The caller checks each value and word, and keeps to the limits POLICY_MOST_*. Finishing checks
 * that the items fit together. */
#ifndef FM_POLICY_DRAFT_H
#define FM_POLICY_DRAFT_H

#include "policy/policy.h"

/* The built-in group that holds only the port of the master SM. */
#define POLICY_SM_GROUP "sm"
/* The name of the default partition and of the class with SL 0, unless they are given another. */
#define POLICY_DEFAULT_NAME "default"

enum policy_item_kind {
    POLICY_GROUP,
    POLICY_PARTITION,
    POLICY_CLASS,
    POLICY_PATH_RULE,
    POLICY_MULTICAST_GROUP,
    POLICY_ITEM_KINDS,
};

struct policy_path_rule {
    const char *name;
    struct cs_names from;
    struct cs_names to;
    struct cs_names service_ids;
    struct cs_names pkeys;
    struct cs_names qos_classes;
    struct cs_names used_pkeys;
    struct policy_path_terms terms; /* finishing fills in its 'rule' and 'pkeys' */
};

/* Each of the structs in the union begins with its name. */
struct policy_item {
    union {
        const char *name;
        struct policy_group group;
        struct policy_partition partition;
        struct policy_class class;
        struct policy_path_rule rule;
        struct policy_multicast_group multicast;
    };
    long line; /* where it was given, for messages; may be 0 */
    bool is_built_in;
};

/* An item with every default, and no name. */
struct policy_item policy_blank_item(enum policy_item_kind kind);

/* Groups are in order of name, partitions of P_Key, classes of SL, and rules as they were added. */
size_t policy_item_count(const struct policy *policy, enum policy_item_kind kind);
const struct policy_item *policy_item_at(const struct policy *policy, enum policy_item_kind kind,
                                         size_t index);

/* The same words in the same order. */
bool policy_same_names(const struct cs_names *a, const struct cs_names *b);

struct policy_draft;

/* Starts with the items of 'base', which may be policy_built_in(). */
struct policy_draft *policy_draft_start(const struct policy *base);
/* A copy that lasts as long as the policy, as every list of an item must. */
struct cs_names policy_draft_keep(struct policy_draft *draft, struct cs_names words);
/* Copies the name. */
void policy_draft_add(struct policy_draft *draft, enum policy_item_kind kind,
                      struct policy_item item);
void policy_draft_discard(struct policy_draft *draft);

/* Ends the draft. Returns the policy, for the caller to release, or else reports the first errors
 * and returns NULL. 'report' may be NULL. */
typedef void policy_reporter(void *context, long line, const char *message);
const struct policy *policy_draft_finish(struct policy_draft *draft, policy_reporter *report,
                                         void *context);

struct policy_mgid_prefix {
    uint8_t bytes[16];
    unsigned length; /* in bits */
};

/* A word of a class's 'mgids', such as ff12:601b::/32. */
bool policy_parse_mgid_prefix(const char *text, struct policy_mgid_prefix *prefix);

#endif
