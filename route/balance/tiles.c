#include "route/balance/tiles.h"

#include "cs/alloc.h"

#include <stdlib.h>

/* In entries. A tile is about as much work as the repair of one cable in a large fabric. */
enum {
    WORK_OF_A_BLOCK = 8,
    WORK_OF_A_TILE = 10000,
};

struct route_pending_block {
    uint64_t entries; /* as bits */
    fabric_node_id node;
    uint16_t block;
    bool has_hosts;
};

struct choice {
    const struct route_dest *dest;
    uint32_t at;
};

struct tile {
    struct route_tiles *tiles;
    struct route_mover *mover;
    const struct route_trees *trees;
    struct choice *choices;
    size_t count, room;
    uint32_t work;
};

static void list_blocks(struct route_tiles *tiles, const struct route_mover *mover, uint32_t at,
                        uint32_t first, const uint64_t *wanted)
{
    const struct route_switch *from = &mover->router->graph.switches[at];

    for (uint32_t i = 0; i < ROUTE_TILE_BLOCKS && from->node != FABRIC_NONE; i++) {
        uint64_t entries = wanted[i] ? wanted[i] & route_mover_compare(mover, at, first + i) : 0;

        if (entries)
            *CS_APPEND(tiles->blocks, tiles->count, tiles->room) = (struct route_pending_block){
                entries, from->node, (uint16_t)(first + i), from->hosts};
    }
}

void route_tiles_start(struct route_tiles *tiles, const struct route_mover *mover,
                       const fabric_lid *lids, uint32_t count)
{
    const struct route_router *router = mover->router;
    uint32_t first = lids[0] / FABRIC_LFT_BLOCK;
    uint64_t wanted[ROUTE_TILE_BLOCKS] = {0};

    route_tiles_free(tiles);
    for (const fabric_lid *lid = lids; lid < lids + count; lid++) {
        if (route_dest_of(&router->dests, *lid))
            wanted[*lid / FABRIC_LFT_BLOCK - first] |= UINT64_C(1) << *lid % FABRIC_LFT_BLOCK;
    }
    for (int has_hosts = 0; has_hosts < 2; has_hosts++) {
        ROUTE_EACH_SWITCH(at, &router->graph) {
            if ((router->graph.switches[at].hosts > 0) == has_hosts)
                list_blocks(tiles, mover, at, first, wanted);
        }
    }
}

void route_tiles_free(struct route_tiles *tiles)
{
    free(tiles->blocks);
    *tiles = (struct route_tiles){0};
}

/* Returns whether it has to wait. */
static bool choose_entry(struct tile *tile, uint32_t at, fabric_lid lid)
{
    struct route_mover *mover = tile->mover;
    const struct route_dest *dest = route_dest_of(&mover->router->dests, lid);

    tile->work++;
    if (at == ROUTE_NONE || !dest || !route_mover_aim_at(mover, dest, at))
        return false;
    if (!route_mover_is_ready(mover, at))
        return true;
    if (!route_names_a_tree(tile->trees, lid) && route_mover_admit(mover))
        *CS_APPEND(tile->choices, tile->count, tile->room) = (struct choice){dest, at};
    else
        tile->tiles->has_given_up = true;
    return false;
}

static void choose_in_next_block(struct tile *tile)
{
    struct route_tiles *tiles = tile->tiles;
    struct route_pending_block pending = tiles->blocks[tiles->next++];
    uint32_t at = route_switch_of(&tile->mover->router->graph, pending.node);
    size_t earlier = tile->count;

    ROUTE_EACH_LID_IN(lid, pending.block, pending.entries) {
        if (!choose_entry(tile, at, (fabric_lid)lid))
            pending.entries &= ~(UINT64_C(1) << lid % FABRIC_LFT_BLOCK);
    }
    if (pending.entries)
        tiles->blocks[tiles->kept++] = pending;
    if (tile->count > earlier) {
        tile->work += WORK_OF_A_BLOCK;
        tiles->has_progressed = true;
        tiles->stays_above |= !pending.has_hosts;
    }
}

/* The routes from hosts lead over the other switches. They wait until those are done, so that each
 * of their blocks is written once. */
static bool is_pass_over(const struct route_tiles *tiles)
{
    return tiles->next == tiles->count ||
           (tiles->stays_above && tiles->blocks[tiles->next].has_hosts);
}

/* After a repair, some entries wait for others that never move. */
static void end_pass(struct route_tiles *tiles)
{
    while (tiles->next < tiles->count)
        tiles->blocks[tiles->kept++] = tiles->blocks[tiles->next++];
    tiles->has_given_up |= !tiles->has_progressed && tiles->kept;
    tiles->count = tiles->has_progressed ? tiles->kept : 0;
    tiles->next = tiles->kept = 0;
    tiles->has_progressed = tiles->stays_above = false;
}

/* All are chosen by the LFTs in force, since their blocks arrive in any order. */
static void choose(struct tile *tile)
{
    struct route_tiles *tiles = tile->tiles;

    while (tiles->count && tile->work < WORK_OF_A_TILE) {
        choose_in_next_block(tile);
        if (!is_pass_over(tiles))
            continue;
        end_pass(tiles);
        if (tile->count)
            return;
    }
}

void route_tiles_move(struct route_tiles *tiles, struct route_mover *mover,
                      const struct route_trees *trees, bool *is_new)
{
    struct tile tile = {tiles, mover, .trees = trees};

    choose(&tile);
    for (size_t i = 0; i < tile.count; i++) {
        fabric_lid lid = tile.choices[i].dest->lid;
        uint64_t *moved = &tiles->moved[lid / FABRIC_LFT_BLOCK % ROUTE_TILE_BLOCKS];
        uint64_t bit = UINT64_C(1) << lid % FABRIC_LFT_BLOCK;

        route_mover_aim_at(mover, tile.choices[i].dest, tile.choices[i].at);
        route_move(mover);
        is_new[lid] |= !(*moved & bit);
        *moved |= bit;
    }
    free(tile.choices);
}
