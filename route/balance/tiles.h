/* route/balance/tiles.h - moves the LIDs of a few LFT blocks, a few switches at a time.
 *
 * A step pays for each table that it touches: that is copied, compared and published. A step of
 * whole LIDs touches most tables for one block each. A tile touches few, and is one wave of writes.
 */
#ifndef FM_ROUTE_BALANCE_TILES_H
#define FM_ROUTE_BALANCE_TILES_H

#include "route/balance/move.h"

enum {
    /* A switch takes its blocks one after the other, and a repair may be waiting. */
    ROUTE_TILE_BLOCKS = 16
};

/* The entries that are yet to move. It outlasts repairs, and routers. Starts zeroed. */
struct route_tiles {
    struct route_pending_block *blocks; /* those of switches without hosts first */
    size_t count, room;
    size_t next, kept; /* in the pass over them that is under way */
    bool has_progressed;
    bool stays_above;                  /* a switch without hosts has moved an entry in it */
    bool has_given_up;                 /* on some entry */
    uint64_t moved[ROUTE_TILE_BLOCKS]; /* LIDs, as bits, by block number modulo that */
};

/* Lists what differs for these LIDs, which are in order and within ROUTE_TILE_BLOCKS blocks. */
void route_tiles_start(struct route_tiles *tiles, const struct route_mover *mover,
                       const fabric_lid *lids, uint32_t count);
void route_tiles_free(struct route_tiles *tiles);

/* Moves the next tile, except for the LIDs of the trees. 'is_new' gets each LID that has not moved
 * since the start. */
void route_tiles_move(struct route_tiles *tiles, struct route_mover *mover,
                      const struct route_trees *trees, bool *is_new);

#endif
