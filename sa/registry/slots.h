/* sa/registry/slots.h - the registries' containers: an array of slots, and a hash index into it.
 * Both start zeroed. Not locked. */
#ifndef FM_SA_REGISTRY_SLOTS_H
#define FM_SA_REGISTRY_SLOTS_H

#include "cs/map.h"

#define SA_NO_SLOT CS_MAP_NONE

/* An entry keeps its slot for life, so a scan may pause while entries come and go. */
struct sa_slots {
    void **items; /* NULL where a slot is free */
    uint32_t end;
    size_t capacity;
    uint32_t *spare;
    size_t spare_count;
    size_t spare_capacity;
};

/* Takes over 'item', which came from the heap, and returns its slot. */
uint32_t sa_slots_add(struct sa_slots *slots, void *item);
/* Frees the item. */
void sa_slots_remove(struct sa_slots *slots, uint32_t slot);
void sa_slots_clear(struct sa_slots *slots);

static inline void *sa_slots_at(const struct sa_slots *slots, uint64_t slot)
{
    return slot < slots->end ? slots->items[slot] : NULL;
}

static inline size_t sa_slots_count(const struct sa_slots *slots)
{
    return slots->end - slots->spare_count;
}

/* Declares 'slot' and 'item', and skips free slots. The body may remove the item, not break. */
#define SA_EACH_ITEM(type, item, slot, slots)                \
    for (uint32_t slot = 0; (slot) < (slots)->end; (slot)++) \
        for (__typeof__(type) *(item) = (slots)->items[slot]; (item); (item) = NULL)

/* Some slots, or other numbers. Starts zeroed. */
struct sa_numbers {
    uint32_t *items;
    size_t count, room;
};

void sa_numbers_add(struct sa_numbers *list, uint32_t item);
/* Leaves each once, in order. */
void sa_numbers_sort(struct sa_numbers *list);
void sa_numbers_clear(struct sa_numbers *list);

/* As SA_EACH_ITEM(), for the slots in a list, which may grow meanwhile. */
#define SA_EACH_LISTED(type, item, slots, list)                                               \
    for (size_t at_##item = 0; at_##item < (list)->count; at_##item++)                        \
        for (__typeof__(type) *(item) = sa_slots_at(slots, (list)->items[at_##item]); (item); \
             (item) = NULL)

/* Finds the slots that were added under a hash. The caller must rule out collisions. */
struct sa_index {
    struct cs_map heads;
    struct sa_index_link {
        uint32_t previous, next;
    } * links;
    size_t capacity;
};

void sa_index_add(struct sa_index *index, uint64_t hash, uint32_t slot);
void sa_index_remove(struct sa_index *index, uint64_t hash, uint32_t slot);
void sa_index_clear(struct sa_index *index);

/* The body may remove the slot. */
#define SA_EACH_INDEXED(slot, index, hash)                                        \
    for (uint32_t slot = cs_map_get(&(index)->heads, hash); (slot) != SA_NO_SLOT; \
         (slot) = (index)->links[slot].next)

/* For a map of counts. */
static inline uint32_t sa_count_of(const struct cs_map *counts, uint64_t key)
{
    uint32_t count = cs_map_get(counts, key);

    return count == CS_MAP_NONE ? 0 : count;
}

#endif
