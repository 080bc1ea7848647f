/* fabric/levels.h - arranges any fabric in levels, as a person would draw it. It serves pictures
 * and schedulers; routing has its own, stricter idea of a tree. */
#ifndef FM_FABRIC_LEVELS_H
#define FM_FABRIC_LEVELS_H

#include "fabric/fabric.h"

enum {
    FABRIC_LEAF_LEVEL = 1
};

struct fabric_levels {
    uint32_t *of;           /* for each node; 0 unless it is a switch */
    fabric_node_id *upward; /* the switches, by level and then by name */
    size_t switch_count;
};

/* Leaves are the switches with hosts, except spines that have a few. Any other switch is as high
 * as it is far from a leaf. So a torus has one level. */
struct fabric_levels fabric_levels_find(const struct fabric *fabric);
void fabric_levels_free(struct fabric_levels *levels);

#endif
