#include "store/numbers.h"

#include "cs/alloc.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

static void swap_bytes(uint64_t *numbers, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*numbers); i++)
        numbers[i] = htobe64(numbers[i]);
}

void store_put_numbers(struct store *store, enum store_kind kind, struct store_bytes key,
                       const void *row, size_t size)
{
    uint64_t *value = cs_copy(row, size, 1);

    swap_bytes(value, size);
    store_put(store, kind, key, (struct store_bytes){value, size});
    free(value);
}

bool store_get_numbers(struct store *store, enum store_kind kind, struct store_bytes key, void *row,
                       size_t size)
{
    memset(row, 0, size);

    bool found = store_get(store, kind, key, row, size);
    swap_bytes(row, size);
    return found;
}

bool store_read_numbers(struct store_bytes value, void *row, size_t size)
{
    if (value.size < size)
        return false;
    swap_bytes(memcpy(row, value.data, size), size);
    return true;
}
