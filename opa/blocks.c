#include "opa/blocks.h"

#include <string.h>

_Static_assert(sizeof(struct fabric_channel_map) == OPA_MAP_SIZE, "as on the wire");
_Static_assert(sizeof(struct fabric_buffers) == OPA_BUFFER_CONTROL_SIZE, "as on the wire");

/* The 16 bits of an MLID's 64 that a block of the model stands for. */
static ib_field mask_part(unsigned entry, uint32_t number)
{
    unsigned part = number % IB_MFT_POSITIONS % OPA_MFT_PARTS;

    return IB_BYTES((entry * OPA_MFT_PARTS + OPA_MFT_PARTS - 1 - part) * 2, 2);
}

/* Of the kinds that are kept as they are on the wire, or 0. */
static size_t plain_size(enum fabric_table_kind kind)
{
    if (kind == FABRIC_ARBITRATION)
        return sizeof(struct fabric_arbitration);
    if (kind == FABRIC_BUFFERS)
        return sizeof(struct fabric_buffers);
    return kind == FABRIC_CHANNELS ? sizeof(struct fabric_channel_map) : 0;
}

/* The management SC drops a packet, so it must not pass for the label of the same number. */
static uint8_t read_label(const uint8_t *map, unsigned label)
{
    unsigned sc = map[opa_sc_of(label)] & OPA_MAP_MASK;

    return sc == OPA_MANAGEMENT_SC ? OPA_SC_OF_LAST_LABEL : opa_label_of(sc);
}

void opa_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                    union fabric_block *to)
{
    for (unsigned label = 0; kind == FABRIC_LANE_MAPS && label < FABRIC_SLS; label++)
        to->lane_map.vls[label] = read_label(data, label);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        to->mft.masks[i] = ib_get(data, mask_part(i, number));
    memcpy(to, data, plain_size(kind));
}

/* An SC that is no label goes as label 0 does, so that it cannot break the order of lanes. */
static void write_lane_map(uint8_t *data, const struct fabric_lane_map *map)
{
    for (unsigned sc = 0; sc < OPA_MAP_SIZE; sc++) {
        unsigned next = map->vls[opa_label_of(sc) < FABRIC_SLS ? opa_label_of(sc) : 0];
        bool drops = sc == OPA_MANAGEMENT_SC || next == OPA_SC_OF_LAST_LABEL;

        data[sc] = drops ? OPA_MANAGEMENT_SC : opa_sc_of(next);
    }
}

void opa_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data, const void *block)
{
    const struct fabric_mft_block *mft = block;

    if (kind == FABRIC_LANE_MAPS)
        write_lane_map(data, block);
    for (unsigned i = 0; kind == FABRIC_MFT && i < FABRIC_MFT_BLOCK; i++)
        ib_put(data, mask_part(i, number), mft->masks[i]);
    memcpy(data, block, plain_size(kind));
}
