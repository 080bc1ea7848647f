#include "fabric/table.h"

#include "cs/alloc.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct fabric_table {
    atomic_uint references;
    uint32_t length;
    size_t block_size;
    alignas(uint64_t) uint8_t blocks[]; /* and after them a flag for each: it is known */
};

static uint8_t *flags_of(const struct fabric_table *table)
{
    return (uint8_t *)table->blocks + table->length * table->block_size;
}

struct fabric_table *fabric_table_share(struct fabric_table *table)
{
    if (table)
        atomic_fetch_add(&table->references, 1);
    return table;
}

void fabric_table_release(struct fabric_table *table)
{
    if (table && atomic_fetch_sub(&table->references, 1) == 1)
        free(table);
}

uint32_t fabric_table_length(const struct fabric_table *table)
{
    return table ? table->length : 0;
}

size_t fabric_table_block_size(const struct fabric_table *table)
{
    return table ? table->block_size : 0;
}

const void *fabric_table_get(const struct fabric_table *table, uint32_t index)
{
    if (!table || index >= table->length || !flags_of(table)[index])
        return NULL;
    return table->blocks + index * table->block_size;
}

/* Returns a table that nobody else holds, with room for the block. */
static struct fabric_table *own(struct fabric_table *old, uint32_t index, size_t size)
{
    uint32_t length = fabric_table_length(old);

    if (old && index < length && atomic_load(&old->references) == 1)
        return old;
    if (index >= length)
        length = CS_MAX(index + 1, length + length / 2);

    struct fabric_table *table = cs_alloc(1, sizeof(*table) + length * (size + 1));
    atomic_init(&table->references, 1);
    table->length = length;
    table->block_size = size;
    if (old) {
        memcpy(table->blocks, old->blocks, old->length * size);
        memcpy(flags_of(table), flags_of(old), old->length);
    }
    fabric_table_release(old);
    return table;
}

void *fabric_table_edit(struct fabric_table **table, uint32_t index, size_t size)
{
    *table = own(*table, index, size);

    uint8_t *block = (*table)->blocks + index * size;
    if (!flags_of(*table)[index])
        memset(block, 0, size);
    flags_of(*table)[index] = true;
    return block;
}

void fabric_table_put(struct fabric_table **table, uint32_t index, const void *block, size_t size)
{
    const void *known = fabric_table_get(*table, index);

    if (!known || memcmp(known, block, size) != 0)
        memcpy(fabric_table_edit(table, index, size), block, size);
}

void fabric_table_forget(struct fabric_table **table, uint32_t index)
{
    if (!fabric_table_get(*table, index))
        return;
    *table = own(*table, index, (*table)->block_size);
    flags_of(*table)[index] = false;
}

void fabric_table_propose(struct fabric_table **table, uint32_t index, const void *block,
                          size_t size)
{
    memcpy(fabric_table_edit(table, index, size), block, size);
    flags_of(*table)[index] = false;
}

const void *fabric_table_proposal(const struct fabric_table *table, uint32_t index)
{
    return table->blocks + index * table->block_size;
}

void fabric_table_confirm(struct fabric_table **table, uint32_t index)
{
    *table = own(*table, index, (*table)->block_size);
    flags_of(*table)[index] = true;
}
