/* fabric/table.h - a node's table of equal blocks, each of which is known or not.
 * Snapshots share tables; a change to a shared one is made to a copy. NULL is an empty table. */
#ifndef FM_FABRIC_TABLE_H
#define FM_FABRIC_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct fabric_table;

struct fabric_table *fabric_table_share(struct fabric_table *table);
void fabric_table_release(struct fabric_table *table);

/* No block from this index on is known. */
uint32_t fabric_table_length(const struct fabric_table *table);
size_t fabric_table_block_size(const struct fabric_table *table);
/* NULL if the block is not known. */
const void *fabric_table_get(const struct fabric_table *table, uint32_t index);
/* The block, to be changed until the table's next change. One that was not known is now, and is
 * all zero. 'size' is the same for all of a table's blocks. */
void *fabric_table_edit(struct fabric_table **table, uint32_t index, size_t size);
void fabric_table_put(struct fabric_table **table, uint32_t index, const void *block, size_t size);
void fabric_table_forget(struct fabric_table **table, uint32_t index);

/* For a block that is being written: it is not known until it is confirmed. */
void fabric_table_propose(struct fabric_table **table, uint32_t index, const void *block,
                          size_t size);
const void *fabric_table_proposal(const struct fabric_table *table, uint32_t index);
void fabric_table_confirm(struct fabric_table **table, uint32_t index);

#endif
