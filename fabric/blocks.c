#include "fabric/blocks.h"

#include <string.h>

static const struct {
    size_t size;
    uint32_t for_each_port;
} kinds[FABRIC_TABLE_KINDS] = {
    [FABRIC_SL2VL] = {sizeof(struct fabric_sl2vl), 0},
    [FABRIC_VL_ARB] = {sizeof(struct fabric_vl_arb), FABRIC_VL_ARB_BLOCKS},
    [FABRIC_MFT] = {sizeof(struct fabric_mft_block), 0},
    [FABRIC_ALIASES] = {sizeof(struct fabric_aliases), FABRIC_ALIAS_BLOCKS},
    [FABRIC_CHANNELS] = {sizeof(struct fabric_channel_map), FABRIC_CHANNEL_MAPS},
    [FABRIC_BUFFERS] = {sizeof(struct fabric_buffers), 1},
};

size_t fabric_block_size(enum fabric_table_kind kind)
{
    return kinds[kind].size;
}

uint32_t fabric_block_index(const struct fabric *fabric, struct fabric_block_id id)
{
    if (id.kind == FABRIC_SL2VL)
        return fabric_sl2vl_index(fabric, id.number, id.port);
    if (id.kind == FABRIC_MFT)
        return fabric_mft_index(fabric_node_of(fabric, id.port), id.number / FABRIC_MFT_POSITIONS,
                                id.number % FABRIC_MFT_POSITIONS);
    return fabric_port(fabric, id.port)->number * kinds[id.kind].for_each_port + id.number;
}

const void *fabric_block(const struct fabric *fabric, struct fabric_block_id id)
{
    return fabric_table_get(fabric_node_of(fabric, id.port)->tables[id.kind],
                            fabric_block_index(fabric, id));
}

bool fabric_block_holds(const struct fabric *fabric, struct fabric_block_id id, const void *wanted)
{
    const void *known = fabric_block(fabric, id);

    return known && memcmp(known, wanted, kinds[id.kind].size) == 0;
}

bool fabric_mft_block_is_empty(const struct fabric_mft_block *block)
{
    static const struct fabric_mft_block empty;

    return !block || memcmp(block, &empty, sizeof(empty)) == 0;
}

void fabric_forget_blocks(struct fabric *fabric, fabric_port_id port)
{
    struct fabric_node *node = fabric_edit_node_of(fabric, port);
    struct fabric_table **sl2vl = &node->tables[FABRIC_SL2VL];
    unsigned number = fabric_port(fabric, port)->number;

    for (size_t kind = 0; kind < FABRIC_TABLE_KINDS; kind++) {
        for (uint32_t i = 0; node->tables[kind] && i < kinds[kind].for_each_port; i++)
            fabric_table_forget(&node->tables[kind], number * kinds[kind].for_each_port + i);
    }
    fabric_table_forget(sl2vl, fabric_sl2vl_index(fabric, 0, port));
    for (unsigned other = 0; fabric_is_switch(node) && other <= node->info.port_count; other++) {
        fabric_table_forget(sl2vl, fabric_sl2vl_index(fabric, other, port));
        fabric_table_forget(sl2vl, fabric_sl2vl_index(fabric, number, node->first_port + other));
    }
    node->confirmed.lanes = 0;
}
