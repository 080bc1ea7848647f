/* import/opensm/mentions.h - from lists of ports in which the last mention of a port counts, to
 * groups in which the lowest value does. */
#ifndef FM_IMPORT_OPENSM_MENTIONS_H
#define FM_IMPORT_OPENSM_MENTIONS_H

#include "import/draft.h"

enum import_who {
    IMPORT_ALL,
    IMPORT_HOSTS,
    IMPORT_SWITCHES,
    IMPORT_ROUTERS,
    IMPORT_SM,
    IMPORT_ONE_PORT,
};

struct import_mention {
    enum import_who who;
    uint64_t guid;
    uint32_t value;
};

/* A zeroed struct has none; free 'items' in the end. */
struct import_mentions {
    struct import_mention *items;
    size_t count;
    size_t capacity;
};

void import_mention(struct import_mentions *mentions, struct import_mention mention);

struct import_grouper {
    /* The name to give a group of ports with this value, for the caller to free. */
    char *(*name)(void *context, uint32_t value);
    void (*take)(void *context, uint32_t value, const char *group);
    void *context;
    uint32_t last_wanted; /* the ports with a higher value are only left out of the others */
    bool reuses;          /* groups that were made for another purpose */
};

/* Hands over groups such that, of those which a port is in, the lowest value is that of its last
 * mention. */
void import_group_mentions(struct import_draft *draft, const struct import_mentions *mentions,
                           const struct import_grouper *grouper);

#endif
