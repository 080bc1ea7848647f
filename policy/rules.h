/* policy/rules.h - the policy as it is read, and as it is compiled for quick answers. */
#ifndef FM_POLICY_RULES_H
#define FM_POLICY_RULES_H

#include "config/settings.h"
#include "policy/policy.h"

enum config_item_kind {
    CONFIG_GROUP,
    CONFIG_PARTITION,
    CONFIG_CLASS,
    CONFIG_PATH_RULE,
    CONFIG_MULTICAST_GROUP,
    CONFIG_ITEM_KINDS,
};

enum {
    CONFIG_BUILT_IN_GROUPS = 5
};

struct config_path_rule {
    const char *name;
    struct config_names from;
    struct config_names to;
    struct config_names service_ids;
    struct config_names pkeys;
    struct config_names qos_classes;

    struct config_names used_pkeys;
    /* Each has one word or none. */
    struct config_names sl;
    struct config_names max_mtu;
    struct config_names max_rate;
    struct config_names lifetime;
};

struct config_indexes {
    size_t count;
    uint32_t *items;
};

/* Each of the structs in the union begins with its name. */
struct config_item {
    union {
        const char *name;
        struct config_group group;
        struct config_partition partition;
        struct config_class class;
        struct config_path_rule rule;
        struct config_multicast_group multicast;
    };
    long line;    /* 0 if it is built in */
    size_t place; /* among its kind in the file */

    /* Compiled: of a group, */
    struct config_indexes included;
    struct config_indexes excepted;
    struct config_ranges port_guids;
    struct config_ranges port_numbers;
    /* of a partition, */
    struct config_indexes full;
    struct config_indexes limited;
    struct config_indexes both;
    struct config_indexes index_zero;
    size_t class_index;
    bool has_class;
    /* and of a rule. */
    struct config_indexes from;
    struct config_indexes to;
    struct config_ranges service_ids;
    struct config_ranges pkeys;
    struct config_ranges qos_classes;
    struct config_path_terms terms;
};

struct config_items {
    size_t count;
    struct config_item *items;
};

struct config_id_range {
    struct config_range ids;
    size_t class_index;
};

struct config_mgid_prefix {
    uint8_t bytes[16];
    unsigned length; /* in bits */
    size_t class_index;
};

/* Groups are in order of name, partitions of P_Key and classes of SL, so the file's order
 * matters only for rules. */
struct config_policy {
    struct config_items lists[CONFIG_ITEM_KINDS];
    bool has_partitions;
    struct config_indexes group_order;     /* each group comes after those that it names */
    struct config_indexes groups_of_rules; /* the part of that which the rules depend on */
    uint8_t class_of_sl[CONFIG_SLS];
    size_t range_count;
    struct config_id_range *ranges; /* in order */
    size_t prefix_count;
    struct config_mgid_prefix *prefixes; /* longest first */
};

/* The built-in group that holds only the port of the master SM. */
#define CONFIG_SM_GROUP "sm"

/* One element of an item. A NULL default means that it must be given. */
struct config_field {
    struct config_setting setting;
    /* For a list: checks a word, and rewrites it in the one form that is hashed. */
    bool (*normalise)(const struct config_field *field, char *word, size_t size,
                      struct cs_error *error);
    enum {
        CONFIG_SET,
        CONFIG_SEQUENCE, /* the order of the words counts */
        CONFIG_LINES,    /* each element is one word, spaces and all */
        CONFIG_OPTION,   /* one such word or none, of 'option_kind' */
    } shape;
    enum config_kind option_kind;
    bool has_ranges;
    bool has_pkeys;
};

struct config_item_form {
    const char *section;
    const char *element;
    const struct config_field *fields; /* the first is Name */
    size_t field_count;
    size_t most;
};

extern const struct config_item_form config_item_forms[CONFIG_ITEM_KINDS];

/* An item with every default, and no name. */
struct config_item config_blank_item(enum config_item_kind kind);

bool config_parse_mgid_prefix(const char *text, struct config_mgid_prefix *prefix);
bool config_prefix_covers(const struct config_mgid_prefix *prefix, const uint8_t mgid[16]);

/* Sets inside[g] for each group in 'order', which must have each after those that it names. */
void config_judge_groups(const struct config_policy *policy, const struct config_indexes *order,
                         const struct fabric *fabric, fabric_port_id port, bool *inside);
bool config_in_any(const struct config_indexes *groups, const bool *inside);

/* Where mistakes go. */
struct config_critic {
    const char *path;
    struct config_errors *errors;
};

void config_complain(const struct config_critic *critic, long line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds what is built in to the items that were read, checks them, and sets config->policy. */
void config_compile(struct config *config, const struct config_items read[CONFIG_ITEM_KINDS],
                    const struct config_critic *critic);
/* The policy in force, which is a built-in one if the file gave none. */
const struct config_policy *config_policy_of(const struct config *config);

#endif
