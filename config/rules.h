/* config/rules.h - the policy as it is read, and as it is compiled for quick answers. */
#ifndef FM_CONFIG_RULES_H
#define FM_CONFIG_RULES_H

#include "config/policy.h"
#include "config/settings.h"

enum config_item_kind {
    CONFIG_GROUP,
    CONFIG_PARTITION,
    CONFIG_CLASS,
    CONFIG_ITEM_KINDS,
};

struct config_indexes {
    size_t count;
    uint32_t *items;
};

/* A group, partition or class. Each of the three structs begins with its name. */
struct config_item {
    union {
        const char *name;
        struct config_group group;
        struct config_partition partition;
        struct config_class class;
    };
    long line; /* 0 if it is built in */

    /* Compiled. */
    struct config_indexes included;
    struct config_indexes full;
    struct config_indexes limited;
    struct config_indexes index_zero;
    size_t class_index; /* of a partition */
    bool has_class;
};

struct config_items {
    size_t count;
    struct config_item *items;
};

struct config_id_range {
    uint64_t first;
    uint64_t last;
    size_t class_index;
};

struct config_mgid_prefix {
    uint8_t bytes[16];
    unsigned length; /* in bits */
    size_t class_index;
};

/* Groups are in order of name, partitions of P_Key and classes of SL, so the file's order never
 * matters. */
struct config_policy {
    struct config_items lists[CONFIG_ITEM_KINDS];
    bool has_partitions;
    uint32_t *group_order; /* each group comes after those that it includes */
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
    /* For a list: checks a word, and rewrites it in the one form that is hashed. May be NULL. */
    bool (*normalise)(char *word, size_t size, struct cs_error *error);
    bool whole_text; /* for a list: each element is one word, spaces and all */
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

bool config_parse_id_range(const char *text, struct config_id_range *range);
bool config_parse_mgid_prefix(const char *text, struct config_mgid_prefix *prefix);
bool config_prefix_covers(const struct config_mgid_prefix *prefix, const uint8_t mgid[16]);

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
