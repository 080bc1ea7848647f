/* Where keys go in a P_Key table. Queue pairs hold indexes into it, so a key that stays never
 * moves, but to or from index 0; and the index of a key that goes is the last to be used again. */
#include "sm/plan/pkeys.h"

#include <string.h>

/* 'size' if no entry has the key's bits under 'mask'. Partition 0 stands for an empty slot. */
static size_t find(const uint16_t *table, size_t size, uint16_t key, uint16_t mask)
{
    size_t index = 0;

    while (index < size && (table[index] ^ key) & mask)
        index++;
    return index;
}

bool sm_keys_have(const uint16_t *table, size_t size, uint16_t key)
{
    return find(table, size, key, UINT16_MAX) < size;
}

/* A key keeps its place, also if only its membership changes. */
static void keep_places(const struct policy_port_keys *wanted, const uint16_t *present,
                        uint16_t *table, size_t size, uint16_t mask)
{
    for (size_t i = 0; i < wanted->count; i++) {
        size_t index = find(present, size, wanted->keys[i], mask);

        if (index < size && !table[index] && find(table, size, wanted->keys[i], UINT16_MAX) == size)
            table[index] = wanted->keys[i];
    }
}

static size_t find_room(const uint16_t *present, const uint16_t *table, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (!table[index] && !(present[index] & FABRIC_PKEY_BASE))
            return index;
    }
    return find(table, size, 0, FABRIC_PKEY_BASE);
}

/* A port with both keys of the chosen partition may have either at index 0 already. */
static uint16_t first_key(const struct policy_port_keys *wanted, uint16_t present)
{
    bool is_same_partition = !((present ^ wanted->keys[0]) & FABRIC_PKEY_BASE);
    bool is_wanted = find(wanted->keys, wanted->count, present, UINT16_MAX) < wanted->count;

    return is_same_partition && is_wanted ? present : wanted->keys[0];
}

/* IPoIB's main interface goes by index 0, and stays down while that is empty. */
static void fill_index_zero(const struct policy_port_keys *wanted, uint16_t *table, size_t size)
{
    bool is_default_first =
        wanted->count && (wanted->keys[0] & FABRIC_PKEY_BASE) == FABRIC_PKEY_DEFAULT;

    if (table[0] || !is_default_first)
        return;

    size_t index = find(table, size, wanted->keys[0], UINT16_MAX);
    if (index < size)
        table[index] = 0;
    table[0] = wanted->keys[0];
}

uint16_t sm_keys_arrange(const struct policy_port_keys *wanted, const uint16_t *present,
                         uint16_t *table, size_t size)
{
    uint16_t left_out = 0;

    memset(table, 0, size * sizeof(*table));
    if (wanted->index_zero_chosen)
        table[0] = first_key(wanted, present[0]);
    keep_places(wanted, present, table, size, UINT16_MAX);
    keep_places(wanted, present, table, size, FABRIC_PKEY_BASE);
    fill_index_zero(wanted, table, size);
    for (size_t i = 0; i < wanted->count; i++) {
        uint16_t key = wanted->keys[i];

        if (find(table, size, key, UINT16_MAX) < size)
            continue;

        size_t index = i == 0 && !table[0] ? 0 : find_room(present, table, size);
        /* Without the default key, the port could not reach the SA. */
        if (index == size && (key & FABRIC_PKEY_BASE) == FABRIC_PKEY_DEFAULT)
            index = size - 1;
        if (index < size)
            table[index] = key;
    }
    for (size_t i = 0; i < wanted->count && !left_out; i++) {
        if (find(table, size, wanted->keys[i], UINT16_MAX) == size)
            left_out = wanted->keys[i];
    }
    return left_out;
}
