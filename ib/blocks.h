/* ib/blocks.h - InfiniBand's layout of the table blocks in fabric/blocks.h. */
#ifndef FM_IB_BLOCKS_H
#define FM_IB_BLOCKS_H

#include "ib/family.h"

void ib_read_block(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                   union fabric_block *to);
void ib_write_block(enum fabric_table_kind kind, uint32_t number, uint8_t *data, const void *block);

#endif
