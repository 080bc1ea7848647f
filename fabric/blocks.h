/* fabric/blocks.h - what the blocks of a node's tables mean, and where each is kept.
 * Every getter returns NULL for a block that was neither read nor written. */
#ifndef FM_FABRIC_BLOCKS_H
#define FM_FABRIC_BLOCKS_H

#include "fabric/fabric.h"

enum {
    FABRIC_SLS = 16,
    FABRIC_VL_ARB_BLOCK = 32,
    FABRIC_VL_ARB_BLOCKS = 4, /* two of the low table, then two of the high */
    FABRIC_FIRST_MLID = 0xc000,
    FABRIC_MLIDS = 0x3fff,
    FABRIC_MFT_BLOCK = 32,
    FABRIC_MFT_POSITION = 16, /* ports in one mask */
    FABRIC_MFT_POSITIONS = 16,
    FABRIC_ALIAS_BLOCK = 8,
    FABRIC_ALIAS_BLOCKS = 32,
    FABRIC_CHANNEL_MAPS = 5, /* of each port */
    FABRIC_CHANNEL_MAP_SIZE = 32,
    FABRIC_BUFFERS_SIZE = 132,
};

struct fabric_sl2vl {
    uint8_t vls[FABRIC_SLS];
};

struct fabric_vl_arb {
    struct {
        uint8_t vl;
        uint8_t weight;
    } entries[FABRIC_VL_ARB_BLOCK];
};

/* For each of 32 MLIDs, the ports of one position. */
struct fabric_mft_block {
    uint16_t masks[FABRIC_MFT_BLOCK];
};

/* A port's part in a multicast group. */
struct fabric_join {
    uint16_t group;    /* the MLID less FABRIC_FIRST_MLID */
    uint16_t receives; /* otherwise it only sends */
};

struct fabric_joins {
    const struct fabric_join *items; /* in no order; a group may be there twice */
    size_t count;
};

/* Those that are the only block of a table, which may be NULL. */
static inline struct fabric_joins fabric_joins(const struct fabric_table *table)
{
    return (struct fabric_joins){fabric_table_get(table, 0),
                                 fabric_table_block_size(table) / sizeof(struct fabric_join)};
}

/* Slot 0 of block 0 is the port's own GUID. */
struct fabric_aliases {
    uint64_t guids[FABRIC_ALIAS_BLOCK];
};

/* Only Omni-Path has these two, and only opa/ looks inside. */
struct fabric_channel_map {
    uint8_t entries[FABRIC_CHANNEL_MAP_SIZE];
};

struct fabric_buffers {
    uint8_t bytes[FABRIC_BUFFERS_SIZE];
};

union fabric_block {
    struct fabric_sl2vl sl2vl;
    struct fabric_vl_arb arbitration;
    struct fabric_mft_block mft;
    struct fabric_aliases aliases;
    struct fabric_channel_map channel_map;
    struct fabric_buffers buffers;
};

/* One block of one of a node's tables. */
struct fabric_block_id {
    enum fabric_table_kind kind;
    fabric_port_id port; /* the output for SL2VL, and port 0 for an MFT */
    uint32_t number; /* the input for SL2VL; for an MFT, block x FABRIC_MFT_POSITIONS + position */
};

size_t fabric_block_size(enum fabric_table_kind kind);
/* Where it is in its node's table. */
uint32_t fabric_block_index(const struct fabric *fabric, struct fabric_block_id id);
const void *fabric_block(const struct fabric *fabric, struct fabric_block_id id);
bool fabric_block_holds(const struct fabric *fabric, struct fabric_block_id id, const void *wanted);
/* All that are the port's own, or map SLs to or from it. */
void fabric_forget_blocks(struct fabric *fabric, fabric_port_id port);

static inline unsigned fabric_mft_positions(const struct fabric_node *node)
{
    return node->info.port_count / FABRIC_MFT_POSITION + 1U;
}

static inline uint32_t fabric_mft_index(const struct fabric_node *node, uint32_t block,
                                        unsigned position)
{
    return block * fabric_mft_positions(node) + position;
}

/* 'in' is a port number, and 0 on a host. */
static inline uint32_t fabric_sl2vl_index(const struct fabric *fabric, unsigned in,
                                          fabric_port_id out)
{
    const struct fabric_node *node = fabric_node_of(fabric, out);
    unsigned inputs = fabric_is_switch(node) ? node->info.port_count + 1U : 1;

    return fabric_port(fabric, out)->number * inputs + in;
}

/* The data of the port's last PortInfo reply, as it was on the wire. */
static inline const uint8_t *fabric_port_image(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_table_get(fabric_node_of(fabric, port)->tables[FABRIC_PORT_IMAGES],
                            fabric_port(fabric, port)->number);
}

/* The same for SwitchInfo. */
static inline const uint8_t *fabric_switch_image(const struct fabric_node *node)
{
    return fabric_table_get(node->tables[FABRIC_SWITCH_IMAGE], 0);
}

static inline const struct fabric_sl2vl *fabric_sl2vl(const struct fabric *fabric, unsigned in,
                                                      fabric_port_id out)
{
    return fabric_table_get(fabric_node_of(fabric, out)->tables[FABRIC_SL2VL],
                            fabric_sl2vl_index(fabric, in, out));
}

static inline const struct fabric_vl_arb *fabric_vl_arb(const struct fabric *fabric,
                                                        fabric_port_id port, unsigned block)
{
    return fabric_table_get(fabric_node_of(fabric, port)->tables[FABRIC_VL_ARB],
                            fabric_port(fabric, port)->number * FABRIC_VL_ARB_BLOCKS + block);
}

static inline const struct fabric_mft_block *fabric_mft_block(const struct fabric_node *node,
                                                              uint32_t block, unsigned position)
{
    return fabric_table_get(node->tables[FABRIC_MFT], fabric_mft_index(node, block, position));
}

/* The most that the switch may hold at this index of its MFT. */
static inline const struct fabric_mft_block *fabric_mft_bound(const struct fabric_node *node,
                                                              uint32_t index)
{
    const struct fabric_mft_block *known = fabric_table_get(node->tables[FABRIC_MFT], index);

    return known ? known : fabric_table_get(node->tables[FABRIC_MFT_BOUNDS], index);
}

static inline uint32_t fabric_mft_index_of(const struct fabric *fabric, uint32_t group,
                                           fabric_port_id port)
{
    return fabric_mft_index(fabric_node_of(fabric, port), group / FABRIC_MFT_BLOCK,
                            fabric_port(fabric, port)->number / FABRIC_MFT_POSITION);
}

/* Accepts NULL. */
bool fabric_mft_block_is_empty(const struct fabric_mft_block *block);

static inline bool fabric_mft_block_has(const struct fabric_mft_block *block, uint32_t group,
                                        unsigned number)
{
    return block && block->masks[group % FABRIC_MFT_BLOCK] >> number % FABRIC_MFT_POSITION & 1;
}

/* Whether 'mft', a table of the port's switch, copies the group's packets to the port. */
static inline bool fabric_mft_has(const struct fabric *fabric, const struct fabric_table *mft,
                                  uint32_t group, fabric_port_id port)
{
    return fabric_mft_block_has(fabric_table_get(mft, fabric_mft_index_of(fabric, group, port)),
                                group, fabric_port(fabric, port)->number);
}

/* By what the switch may hold. OpenSM lowers the top, and leaves the entries above it. */
static inline bool fabric_mft_forwards(const struct fabric *fabric, uint32_t group,
                                       fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(fabric, port);
    fabric_lid top =
        fabric_port(fabric, node->first_port)->info.has_mft_top ? node->switch_info.mft_top : 0;

    return (!top || FABRIC_FIRST_MLID + group <= top) &&
           fabric_mft_block_has(fabric_mft_bound(node, fabric_mft_index_of(fabric, group, port)),
                                group, fabric_port(fabric, port)->number);
}

/* No group from this one on has a known entry at the switch. */
static inline uint32_t fabric_mft_end(const struct fabric_node *node)
{
    unsigned positions = fabric_mft_positions(node);

    return (fabric_table_length(node->tables[FABRIC_MFT]) + positions - 1) / positions *
           FABRIC_MFT_BLOCK;
}

static inline const struct fabric_aliases *fabric_aliases(const struct fabric *fabric,
                                                          fabric_port_id port, unsigned block)
{
    return fabric_table_get(fabric_node_of(fabric, port)->tables[FABRIC_ALIASES],
                            fabric_port(fabric, port)->number * FABRIC_ALIAS_BLOCKS + block);
}

static inline const struct fabric_channel_map *
fabric_channel_map(const struct fabric *fabric, fabric_port_id port, unsigned number)
{
    return fabric_table_get(fabric_node_of(fabric, port)->tables[FABRIC_CHANNELS],
                            fabric_port(fabric, port)->number * FABRIC_CHANNEL_MAPS + number);
}

static inline const struct fabric_buffers *fabric_buffers(const struct fabric *fabric,
                                                          fabric_port_id port)
{
    return fabric_table_get(fabric_node_of(fabric, port)->tables[FABRIC_BUFFERS],
                            fabric_port(fabric, port)->number);
}

#endif
