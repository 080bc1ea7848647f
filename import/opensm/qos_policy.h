/* import/opensm/qos_policy.h - qos-policy.conf, taken apart but not yet understood. */
#ifndef FM_IMPORT_OPENSM_QOS_POLICY_H
#define FM_IMPORT_OPENSM_QOS_POLICY_H

#include "import/private.h"

enum opensm_block_kind {
    OPENSM_PORT_GROUP,
    OPENSM_LEVEL,
    OPENSM_MATCH_RULE,
    OPENSM_ULPS,
};

/* A line "key: value". Both lie in the file's text. */
struct opensm_entry {
    char *key;
    char *value;
    struct import_place place;
};

struct opensm_block {
    enum opensm_block_kind kind;
    struct import_place place;
    struct opensm_entry *entries;
    size_t count;
    size_t capacity;
    const char *name;         /* NULL if it has none */
    const char *group;        /* what a port group has become */
    struct import_item terms; /* and what a level has */
};

struct opensm_policy {
    struct opensm_block *blocks;
    size_t count;
    size_t capacity;
};

bool opensm_is_policy_section(const char *line);
/* Each entry has a key that belongs in its block. Release the policy also on failure. */
bool opensm_parse_policy(struct import_draft *draft, struct import_lines *lines,
                         struct opensm_policy *policy, struct cs_error *error);
void opensm_policy_release(struct opensm_policy *policy);

#endif
