/* config/diff.h - how two configs differ, setting by setting. */
#ifndef FM_CONFIG_DIFF_H
#define FM_CONFIG_DIFF_H

#include "config/config.h"

struct config_change {
    char *path;   /* as config_each() gives it */
    char *before; /* NULL if the group, partition or class is new */
    char *after;  /* NULL if it is gone */
};

/* In order of path. A change in the key file comes last, as "keys", without its values. */
struct config_diff {
    size_t count;
    struct config_change *changes;
};

struct config_diff config_compare(const struct config *before, const struct config *after);
void config_diff_free(struct config_diff *diff);
/* Whether a setting whose path starts so has changed. */
bool config_diff_touches(const struct config_diff *diff, const char *start);

bool config_needs_restart(const char *path);

#endif
