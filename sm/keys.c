#include "sm/keys.h"

#include <string.h>

/* 'size' if the partition is not there. Partition 0 stands for an empty slot. */
static size_t find(const uint16_t *table, size_t size, uint16_t key)
{
    size_t index = 0;

    while (index < size && (table[index] ^ key) & FABRIC_PKEY_BASE)
        index++;
    return index;
}

static size_t find_room(const uint16_t *present, const uint16_t *table, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (!table[index] && !(present[index] & FABRIC_PKEY_BASE))
            return index;
    }
    return find(table, size, 0);
}

uint16_t sm_keys_arrange(const struct config_port_keys *wanted, const uint16_t *present,
                         uint16_t *table, size_t size)
{
    uint16_t left_out = 0;

    memset(table, 0, size * sizeof(*table));
    for (size_t i = wanted->index_zero_chosen; i < wanted->count; i++) {
        size_t index = find(present, size, wanted->keys[i]);

        if (index < size)
            table[index] = wanted->keys[i];
    }
    if (wanted->index_zero_chosen)
        table[0] = wanted->keys[0];
    for (size_t i = 0; i < wanted->count; i++) {
        uint16_t key = wanted->keys[i];

        if (find(table, size, key) < size)
            continue;

        size_t index = i == 0 && !table[0] ? 0 : find_room(present, table, size);
        /* Without the default key, the port could not reach the SA. */
        if (index == size && (key & FABRIC_PKEY_BASE) == FABRIC_PKEY_DEFAULT)
            index = size - 1;
        if (index < size)
            table[index] = key;
    }
    for (size_t i = 0; i < wanted->count && !left_out; i++) {
        if (find(table, size, wanted->keys[i]) == size)
            left_out = wanted->keys[i];
    }
    return left_out;
}
