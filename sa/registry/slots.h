/* sa/registry/slots.h - what the registries keep their entries in. Both start zeroed. Not locked.
 */
#ifndef FM_SA_REGISTRY_SLOTS_H
#define FM_SA_REGISTRY_SLOTS_H

#include "cs/map.h"

#define SA_NO_SLOT CS_MAP_NONE

/* An entry keeps its slot for life, so a scan may pause while entries come and go. */
struct sa_store {
    void **items; /* NULL where a slot is free */
    uint32_t end;
    size_t capacity;
    uint32_t *spare;
    size_t spare_count;
    size_t spare_capacity;
};

/* Takes over 'item', which came from the heap, and returns its slot. */
uint32_t sa_store_add(struct sa_store *store, void *item);
/* Frees the item. */
void sa_store_remove(struct sa_store *store, uint32_t slot);
void sa_store_clear(struct sa_store *store);

static inline void *sa_store_at(const struct sa_store *store, uint64_t slot)
{
    return slot < store->end ? store->items[slot] : NULL;
}

static inline size_t sa_store_count(const struct sa_store *store)
{
    return store->end - store->spare_count;
}

/* Finds the slots that were filed under a hash. The caller tells true matches from false. */
struct sa_index {
    struct cs_map heads;
    struct sa_index_link *links;
    size_t capacity;
};

void sa_index_add(struct sa_index *index, uint64_t hash, uint32_t slot);
void sa_index_remove(struct sa_index *index, uint64_t hash, uint32_t slot);
/* It may be asked for the slot after one that has just been removed. */
uint32_t sa_index_next(const struct sa_index *index, uint32_t slot);
void sa_index_clear(struct sa_index *index);

#define SA_EACH_FILED(slot, index, hash)                                          \
    for (uint32_t slot = cs_map_get(&(index)->heads, hash); (slot) != SA_NO_SLOT; \
         (slot) = sa_index_next(index, slot))

#endif
