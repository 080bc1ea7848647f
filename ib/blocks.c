#include "ib/blocks.h"

#include <string.h>

#define LANE(sl) IB_BITS(0, (sl)*4, 4)
#define MASK(i) IB_BYTES((i)*2, 2)
#define GUID(i) IB_BYTES((i)*8, 8)

_Static_assert(sizeof(struct fabric_arbitration) == IB_SMP_DATA_SIZE, "laid out as on the wire");

void ib_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                   union fabric_block *to)
{
    (void)number;
    for (unsigned sl = 0; kind == FABRIC_LANE_MAPS && sl < FABRIC_SLS; sl++)
        to->lane_map.vls[sl] = ib_get(data, LANE(sl));
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        to->mft.masks[i] = ib_get(data, MASK(i));
    for (unsigned i = 0; kind == FABRIC_ALIASES && i < FABRIC_ALIAS_BLOCK; i++)
        to->aliases.guids[i] = ib_get(data, GUID(i));
    if (kind == FABRIC_ARBITRATION)
        memcpy(&to->arbitration, data, sizeof(to->arbitration));
}

void ib_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data, const void *block)
{
    const struct fabric_lane_map *lane_map = block;
    const struct fabric_mft_block *mft = block;
    const struct fabric_aliases *aliases = block;

    (void)number;
    for (unsigned sl = 0; kind == FABRIC_LANE_MAPS && sl < FABRIC_SLS; sl++)
        ib_put(data, LANE(sl), lane_map->vls[sl]);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        ib_put(data, MASK(i), mft->masks[i]);
    for (unsigned i = 0; kind == FABRIC_ALIASES && i < FABRIC_ALIAS_BLOCK; i++)
        ib_put(data, GUID(i), aliases->guids[i]);
    if (kind == FABRIC_ARBITRATION)
        memcpy(data, block, sizeof(struct fabric_arbitration));
}
