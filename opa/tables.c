#include "opa/tables.h"

#include "opa/blocks.h"

#include <string.h>

enum {
    MFT_POSITIONS = 4
};

static bool copy(uint8_t *data, const void *block, size_t size)
{
    if (block)
        memcpy(data, block, size);
    return block != NULL;
}

static bool channel_map(const struct fabric *fabric, fabric_port_id port, enum opa_channel_map map,
                        uint8_t *data)
{
    return copy(data, fabric_channel_map(fabric, port, map), OPA_MAP_SIZE);
}

/* Preemption is never enabled, so its two sections are empty. */
static bool arbitration(const struct fabric *fabric, fabric_port_id port, uint32_t section,
                        uint8_t *data)
{
    if (section >= OPA_ARBITRATION_SECTIONS || !fabric_arbitration(fabric, port, 0))
        return false;
    memset(data, 0, OPA_VL_ARBITRATION_SIZE);
    if (section <= OPA_ARBITRATION_HIGH)
        copy(data, fabric_arbitration(fabric, port, section * FABRIC_ARBITRATION_BLOCKS / 2),
             sizeof(struct fabric_arbitration));
    return true;
}

/* Unless lanes are managed, a switch leaves every SC as it is. */
static bool sc_to_sc(const struct fabric *fabric, fabric_port_id out, uint32_t in, uint8_t *data)
{
    const struct fabric_node *node = fabric_node_of(fabric, out);

    if (!fabric_is_switch(node) || !fabric->ports[out].number || !in || in > node->info.port_count)
        return false;

    const struct fabric_lane_map *map = fabric_lane_map(fabric, in, out);
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++)
        data[sc] = (uint8_t)sc;
    if (map)
        opa_write_block(FABRIC_LANE_MAPS, in, data, map);
    return true;
}

static bool mft(const struct fabric_node *node, uint32_t index, uint8_t *data)
{
    uint8_t wide[FABRIC_MFT_BLOCK * sizeof(uint64_t)] = {0};
    unsigned per_block = FABRIC_MFT_BLOCK / OPA_MFT_BLOCK;
    uint32_t block = index / MFT_POSITIONS;
    unsigned first = index % MFT_POSITIONS * OPA_MFT_PARTS;
    bool known = false;

    for (unsigned part = first; part < first + OPA_MFT_PARTS; part++) {
        const struct fabric_mft_block *masks = part < fabric_mft_positions(node)
                                                   ? fabric_mft_block(node, block / per_block, part)
                                                   : NULL;

        if (masks)
            opa_write_block(FABRIC_MFT, part, wide, masks);
        known |= masks != NULL;
    }
    return known &&
           copy(data, wide + block % per_block * OPA_TABLE_BLOCK_SIZE, OPA_TABLE_BLOCK_SIZE);
}

bool opa_table_block(const struct fabric *fabric, fabric_port_id port, uint16_t attribute,
                     uint32_t index, uint8_t *data)
{
    switch (attribute) {
    case OPA_ATTR_SL_TO_SC:
        return channel_map(fabric, port, OPA_SL_TO_SC, data);
    case OPA_ATTR_SC_TO_SL:
        return channel_map(fabric, port, OPA_SC_TO_SL, data);
    case OPA_ATTR_SC_TO_VLT:
        return channel_map(fabric, port, OPA_SC_TO_VLT, data);
    case OPA_ATTR_SC_TO_VLNT:
        return channel_map(fabric, port, OPA_SC_TO_VLNT, data);
    case OPA_ATTR_BUFFER_CONTROL:
        return copy(data, fabric_buffers(fabric, port), OPA_BUFFER_CONTROL_SIZE);
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return arbitration(fabric, port, index, data);
    case OPA_ATTR_SC_TO_SC:
        return sc_to_sc(fabric, port, index, data);
    case UMAD_SM_ATTR_MCAST_FT:
        return mft(fabric_node_of(fabric, port), index, data);
    default:
        return false;
    }
}
