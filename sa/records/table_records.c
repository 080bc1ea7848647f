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

void sa_list_mft(struct sa_query *query, fabric_port_id end_port)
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

void sa_list_sl2vl(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(out, fabric, end_port) {
        SA_EACH_PORT_BEHIND(in, fabric, end_port) {
            const struct fabric_sl2vl *map = fabric_sl2vl(fabric, in - end_port, out);
            uint8_t record[SA_SL2VL_SIZE] = {0};

            ib_put(record, SA_RECORD_LID, lid);
            ib_put(record, SA_SL2VL_IN, in - end_port);
            ib_put(record, SA_SL2VL_OUT, out - end_port);
            for (unsigned sl = 0; map && sl < FABRIC_SLS; sl++)
                ib_put(record, IB_BITS(SA_BLOCK_AT, sl * VL_BITS, VL_BITS), map->vls[sl]);
            sa_add_if_match(query, record);
        }
    }
}

void sa_list_arbitration(struct sa_query *query, fabric_port_id end_port)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_lid lid = sa_lid_of(query->view, end_port);

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        for (unsigned block = 0; block < FABRIC_VL_ARB_BLOCKS; block++) {
            const struct fabric_vl_arb *table = fabric_vl_arb(fabric, port, block);
            uint8_t record[SA_BLOCK_RECORD_SIZE] = {0};

            ib_put(record, SA_RECORD_LID, lid);
            ib_put(record, SA_PORT_NUMBER, fabric_port(fabric, port)->number);
            ib_put(record, SA_ARBITRATION_BLOCK, block + 1);
            if (table)
                memcpy(record + SA_BLOCK_AT, table->entries, sizeof(table->entries));
            sa_add_if_match(query, record);
        }
    }
}

void sa_list_pkeys(struct sa_query *query, fabric_port_id end_port)
{
    fabric_lid lid = sa_lid_of(query->view, end_port);
    const struct sa_fields *fields = query->format->fields;
    const struct fabric *fabric = query->view->fabric;

    SA_EACH_PORT_BEHIND(port, fabric, end_port) {
        unsigned count = fabric_pkey_count(fabric, port);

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
