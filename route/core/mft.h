/* route/core/mft.h - edits the MFTs being planned. 'mfts' has a table for each node. */
#ifndef FM_ROUTE_CORE_MFT_H
#define FM_ROUTE_CORE_MFT_H

#include "fabric/blocks.h"

/* Makes every position of the block part of the plan. */
static inline void route_mft_take_block(const struct fabric *fabric, struct fabric_table **mfts,
                                        fabric_node_id id, uint32_t block)
{
    const struct fabric_node *node = fabric_node(fabric, id);

    for (unsigned position = fabric_mft_positions(node); position-- > 0;)
        fabric_table_edit(&mfts[id], fabric_mft_index(node, block, position),
                          sizeof(struct fabric_mft_block));
}

static inline void route_mft_put(const struct fabric *fabric, struct fabric_table **mfts,
                                 uint32_t group, fabric_port_id port, bool is_in)
{
    const struct fabric_port *out = fabric_port(fabric, port);
    uint32_t index = fabric_mft_index(fabric_node(fabric, out->node), group / FABRIC_MFT_BLOCK,
                                      out->number / FABRIC_MFT_POSITION);
    unsigned bit = 1U << out->number % FABRIC_MFT_POSITION;

    route_mft_take_block(fabric, mfts, out->node, group / FABRIC_MFT_BLOCK);

    struct fabric_mft_block *block = fabric_table_edit(&mfts[out->node], index, sizeof(*block));
    uint16_t *mask = &block->masks[group % FABRIC_MFT_BLOCK];
    *mask = (uint16_t)(is_in ? *mask | bit : *mask & ~bit);
}

#endif
