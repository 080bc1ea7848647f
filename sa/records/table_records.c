/* The records of ports' and switches' tables. A block that the SM never wrote reads as zeros. */
#include "cs/alloc.h"
#include "fabric/blocks.h"
#include "sa/records/query.h"

#include <string.h>

enum {
    WORD = 2,
    VL_BITS = 4,
};

static void put_words(uint8_t *record, const uint16_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ib_put(record + SA_BLOCK_AT, IB_BYTES(i * WORD, WORD), words[i]);
}

void sa_list_lft(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct fabric_node *node = sa_switch_of(query, end_port);

    for (uint32_t block = 0; node && node->lft && block < node->lft->block_count; block++) {
        /* An unconfirmed block is shown empty, so that a broken route does not look sound. */
        const struct fabric_lft *held = node->lft->confirmed[block] ? node->lft : NULL;
        uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

        ib_put(record, query->format->fields->lid, lid);
        ib_put(record, query->format->fields->lft_block, block);
        for (unsigned i = 0; i < FABRIC_LFT_BLOCK; i++)
            record[SA_BLOCK_AT + i] = fabric_lft_exit(held, block * FABRIC_LFT_BLOCK + i);
        sa_add_if_match(query, record);
    }
}

const struct sa_handler sa_lft_handler = {UMAD_SA_ATTR_LINEAR_FT_REC, &sa_lft_layout,
                                          .list_port = sa_list_lft};

static bool forwards_any(const struct fabric_node *node, uint32_t block)
{
    static const struct fabric_mft_block empty;

    for (unsigned position = 0; position < fabric_mft_positions(node); position++) {
        const struct fabric_mft_block *masks = fabric_mft_block(node, block, position);

        if (masks && memcmp(masks, &empty, sizeof(empty)) != 0)
            return true;
    }
    return false;
}

static void list_mft(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct fabric_node *node = sa_switch_of(query, end_port);
    uint32_t mlids = node ? CS_MIN(node->switch_info.mft_capacity, FABRIC_MLIDS) : 0;
    uint32_t used = (mlids + FABRIC_MFT_BLOCK - 1) / FABRIC_MFT_BLOCK;

    query->cost += used / FABRIC_MFT_BLOCK;
    while (used && !forwards_any(node, used - 1))
        used--;
    for (uint32_t block = 0; block < used; block++) {
        for (unsigned position = 0; position < fabric_mft_positions(node); position++) {
            const struct fabric_mft_block *masks = fabric_mft_block(node, block, position);
            uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

            ib_put(record, SA_RECORD_LID, lid);
            ib_put(record, SA_MFT_POSITION, position);
            ib_put(record, SA_MFT_BLOCK, block);
            if (masks)
                put_words(record, masks->masks, FABRIC_MFT_BLOCK);
            sa_add_if_match(query, record);
        }
    }
}

const struct sa_handler sa_mft_handler = {UMAD_SA_ATTR_MCAST_FT_REC, &sa_mft_layout,
                                          .list_port = list_mft};

static void list_sl2vl(struct sa_query *query, uint64_t lid, unsigned in, fabric_port_id out)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_lane_map *map = fabric_lane_map(fabric, in, out);
    uint8_t record[SA_SL2VL_SIZE] = {0};

    ib_put(record, SA_RECORD_LID, lid);
    ib_put(record, SA_SL2VL_IN, in);
    ib_put(record, SA_SL2VL_OUT,
           fabric_on_switch(fabric, out) ? fabric_port(fabric, out)->number : 0);
    for (unsigned sl = 0; map && sl < FABRIC_SLS; sl++)
        ib_put(record, IB_BITS(SA_BLOCK_AT, sl * VL_BITS, VL_BITS), map->vls[sl]);
    sa_add_if_match(query, record);
}

static void list_sl2vl_tables(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(out, fabric, end_port) {
        SA_EACH_PORT_BEHIND(in, fabric, end_port)
            list_sl2vl(query, lid, in - end_port, out);
    }
}

const struct sa_handler sa_sl2vl_handler = {UMAD_SA_ATTR_SLVL_REC, &sa_sl2vl_layout,
                                            .list_port = list_sl2vl_tables,
                                            .by_switch_port = SA_SL2VL_BY_PORTS};

static void list_arbitration(struct sa_query *query, uint64_t lid, fabric_port_id port,
                             unsigned block)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_arbitration *table = fabric_arbitration(fabric, port, block);
    uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

    ib_put(record, SA_RECORD_LID, lid);
    ib_put(record, SA_PORT_NUMBER, fabric_port(fabric, port)->number);
    ib_put(record, SA_ARBITRATION_BLOCK, block + 1);
    for (unsigned i = 0; table && i < FABRIC_ARBITRATION_BLOCK; i++) {
        record[SA_BLOCK_AT + i * WORD] = table->entries[i].vl;
        record[SA_BLOCK_AT + i * WORD + 1] = table->entries[i].weight;
    }
    sa_add_if_match(query, record);
}

static void list_arbitrations(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);

    SA_EACH_PORT_BEHIND(port, query->view->fabric, end_port) {
        for (unsigned block = 0; block < FABRIC_ARBITRATION_BLOCKS; block++)
            list_arbitration(query, lid, port, block);
    }
}

const struct sa_handler sa_arbitration_handler = {UMAD_SA_ATTR_VL_ARB_REC, &sa_arbitration_layout,
                                                  .list_port = list_arbitrations,
                                                  .by_switch_port = SA_ARBITRATION_BY_PORT};

void sa_list_pkeys(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        unsigned count = fabric_pkeys(fabric, port) ? fabric_pkey_count(fabric, port) : 0;

        for (unsigned first = 0; first < count; first += IB_PKEY_BLOCK) {
            uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

            ib_put(record, fields->lid, lid);
            ib_put(record, fields->pkey_block, first / IB_PKEY_BLOCK);
            ib_put(record, fields->pkey_port, fabric_port(fabric, port)->number);
            put_words(record, fabric_pkeys(fabric, port) + first,
                      CS_MIN(count - first, IB_PKEY_BLOCK));
            sa_add_if_match(query, record);
        }
    }
}

const struct sa_handler sa_pkey_handler = {
    UMAD_SA_ATTR_PKEY_TABLE_REC, &sa_pkey_layout, .list_port = sa_list_pkeys,
    .by_switch_port = SA_PKEY_BY_PORT, .managers_only = true};
