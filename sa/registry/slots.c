#include "sa/registry/slots.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct sa_index_link {
    uint32_t previous;
    uint32_t next;
};

uint32_t sa_store_add(struct sa_store *store, void *item)
{
    uint32_t slot = store->spare_count ? store->spare[--store->spare_count] : store->end++;

    store->items =
        (void **)cs_grow((void *)store->items, &store->capacity, store->end, sizeof(void *));
    store->items[slot] = item;
    return slot;
}

void sa_store_remove(struct sa_store *store, uint32_t slot)
{
    free(store->items[slot]);
    store->items[slot] = NULL;
    store->spare =
        cs_grow(store->spare, &store->spare_capacity, store->spare_count + 1, sizeof(slot));
    store->spare[store->spare_count++] = slot;
}

void sa_store_clear(struct sa_store *store)
{
    for (uint32_t slot = 0; slot < store->end; slot++)
        free(store->items[slot]);
    free((void *)store->items);
    free(store->spare);
    *store = (struct sa_store){0};
}

void sa_index_add(struct sa_index *index, uint64_t hash, uint32_t slot)
{
    uint32_t head = cs_map_get(&index->heads, hash);

    index->links = cs_grow(index->links, &index->capacity, slot + 1, sizeof(*index->links));
    index->links[slot] = (struct sa_index_link){.previous = SA_NO_SLOT, .next = head};
    if (head != SA_NO_SLOT)
        index->links[head].previous = slot;
    cs_map_put(&index->heads, hash, slot);
}

void sa_index_remove(struct sa_index *index, uint64_t hash, uint32_t slot)
{
    struct sa_index_link link = index->links[slot];

    if (link.next != SA_NO_SLOT)
        index->links[link.next].previous = link.previous;
    if (link.previous != SA_NO_SLOT)
        index->links[link.previous].next = link.next;
    else if (link.next != SA_NO_SLOT)
        cs_map_put(&index->heads, hash, link.next);
    else
        cs_map_remove(&index->heads, hash);
}

uint32_t sa_index_next(const struct sa_index *index, uint32_t slot)
{
    return index->links[slot].next;
}

void sa_index_clear(struct sa_index *index)
{
    cs_map_clear(&index->heads);
    free(index->links);
    *index = (struct sa_index){0};
}
