/* route/verify/lft_diff.h - compares and searches LFTs many entries at a time. */
#ifndef FM_ROUTE_VERIFY_LFT_DIFF_H
#define FM_ROUTE_VERIFY_LFT_DIFF_H

#include "route/job.h"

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

/* One exit of the switch that has these entries. */
struct route_lft_exit {
    const uint8_t *exits;
    uint8_t exit;
};

/* The neighbours of a switch, each with its exit that leads there. */
struct route_feeders {
    struct route_lft_exit exits[UINT8_MAX];
    uint32_t ports[UINT8_MAX];   /* for the caller */
    uint64_t entries[UINT8_MAX]; /* the result */
    size_t count;
};

static inline void route_feeders_add(struct route_feeders *feeders, uint32_t port,
                                     const uint8_t *exits, uint8_t exit)
{
    feeders->exits[feeders->count] = (struct route_lft_exit){exits, exit};
    feeders->ports[feeders->count++] = port;
}

/* Finds for each neighbour those of the block's LIDs that it sends to the switch. */
void route_lft_find_feeders(struct route_feeders *feeders, struct route_block_diff among);
/* Those of a block's entries that take the exit, as bits. */
uint64_t route_lft_select(struct route_lft_exit exit, uint32_t block);
/* The first LID from 'first' up to 'last' that takes both, or a higher one than 'last'. */
fabric_lid route_lft_find(struct route_lft_exit a, struct route_lft_exit b, fabric_lid first,
                          fabric_lid last);

#endif
