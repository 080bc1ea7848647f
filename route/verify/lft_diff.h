/* route/verify/lft_diff.h - compares and searches LFTs many entries at a time. */
#ifndef FM_ROUTE_VERIFY_LFT_DIFF_H
#define FM_ROUTE_VERIFY_LFT_DIFF_H

#include "fabric/lft.h"

#include <stddef.h>

struct route_block_diff {
    uint64_t entries; /* as bits */
    uint32_t block;
};

struct route_lft_diff {
    struct route_block_diff *blocks; /* in order; the caller frees them */
    size_t count;
};

/* The LIDs up to 'top' for which fabric_lft_exit() differs. 'a' must reach that far. */
struct route_lft_diff route_lft_diff(const struct fabric_lft *a, const struct fabric_lft *b,
                                     fabric_lid top);

#define ROUTE_EACH_LID_IN(lid, block, entries)                                             \
    for (uint64_t left_##lid = (entries), lid;                                             \
         left_##lid &&                                                                     \
         ((lid) = (block)*FABRIC_LFT_BLOCK + (unsigned)__builtin_ctzll(left_##lid), true); \
         left_##lid &= left_##lid - 1)

/* One exit of the switch that has these entries. */
struct route_lft_exit {
    const uint8_t *exits;
    uint8_t exit;
};

/* The first LID from 'first' up to 'last' that takes both, or a higher one than 'last'. */
fabric_lid route_lft_find(struct route_lft_exit a, struct route_lft_exit b, fabric_lid first,
                          fabric_lid last);

#endif
