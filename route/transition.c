#include "route/transition.h"

#include <string.h>

static bool block_is_known(const struct fabric_lft *lft, uint32_t block)
{
    return lft && block < lft->block_count && lft->confirmed[block];
}

/* The whole block counts, also above the top: those entries come alive when the top rises. */
static bool same_block(const struct fabric_lft *a, const struct fabric_lft *b, uint32_t block)
{
    size_t start = (size_t)block * FABRIC_LFT_BLOCK;

    return memcmp(a->exits + start, b->exits + start, FABRIC_LFT_BLOCK) == 0;
}

static void keep_live_entries(const struct fabric_lft *present, struct fabric_lft *table,
                              uint32_t block)
{
    for (fabric_lid lid = block * FABRIC_LFT_BLOCK; lid < (block + 1) * FABRIC_LFT_BLOCK; lid++) {
        uint8_t exit = fabric_lft_exit(present, lid);

        if (exit != FABRIC_NO_EXIT && fabric_lft_exit(table, lid) != FABRIC_NO_EXIT)
            table->exits[lid] = exit;
    }
}

struct fabric_lft *route_transition_start(const struct fabric_lft *present,
                                          struct fabric_lft *wanted)
{
    if (!present)
        return fabric_lft_share(wanted);

    struct fabric_lft *table = fabric_lft_create(wanted->top);
    memcpy(table->exits, wanted->exits, (size_t)table->block_count * FABRIC_LFT_BLOCK);
    for (uint32_t block = 0; block < table->block_count; block++) {
        if (!block_is_known(present, block))
            continue;
        if (!same_block(present, table, block))
            keep_live_entries(present, table, block);
        table->confirmed[block] = same_block(present, table, block);
    }
    return table;
}

static bool way_is_ready(const struct fabric *fabric, struct fabric_lft *const *wanted,
                         fabric_node_id from, fabric_lid lid)
{
    /* The wanted tables have been checked, so this ends. */
    for (fabric_node_id node = from;;) {
        fabric_port_id exit = fabric_port_at(fabric, node, fabric_lft_exit(wanted[node], lid));

        if (exit == FABRIC_NONE || !fabric_is_trunk(fabric, exit))
            return true;
        node = fabric_neighbour(fabric, exit);
        if (!wanted[node])
            return true;

        const struct fabric_lft *held = fabric->nodes[node].lft;
        if (lid > held->top)
            return true;
        /* A block that changes in this very wave is unconfirmed, so it is waited for as well. */
        if (held->exits[lid] != wanted[node]->exits[lid] ||
            !held->confirmed[lid / FABRIC_LFT_BLOCK])
            return false;
    }
}

static void advance_block(struct fabric *fabric, struct fabric_lft *const *wanted,
                          fabric_node_id node, uint32_t block)
{
    struct fabric_lft *held = fabric->nodes[node].lft;

    for (fabric_lid lid = block * FABRIC_LFT_BLOCK; lid < (block + 1) * FABRIC_LFT_BLOCK; lid++) {
        if (held->exits[lid] != wanted[node]->exits[lid] &&
            way_is_ready(fabric, wanted, node, lid)) {
            held->exits[lid] = wanted[node]->exits[lid];
            held->confirmed[block] = false;
        }
    }
}

void route_transition_step(struct fabric *fabric, struct fabric_lft *const *wanted)
{
    FABRIC_EACH_NODE(node, fabric) {
        const struct fabric_lft *held = fabric->nodes[node].lft;

        for (uint32_t block = 0; wanted[node] && block <= held->top / FABRIC_LFT_BLOCK; block++) {
            if (!same_block(held, wanted[node], block))
                advance_block(fabric, wanted, node, block);
        }
    }
}
