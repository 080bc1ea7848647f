#include "sa/registry/slots.h"

#include "cs/alloc.h"

#include <stdlib.h>

uint32_t sa_slots_add(struct sa_slots *slots, void *item)
{
    uint32_t slot = slots->spare_count ? slots->spare[--slots->spare_count] : slots->end++;

    slots->items =
        (void **)cs_grow((void *)slots->items, &slots->capacity, slots->end, sizeof(void *));
    slots->items[slot] = item;
    return slot;
}

void sa_slots_remove(struct sa_slots *slots, uint32_t slot)
{
    free(slots->items[slot]);
    slots->items[slot] = NULL;
    slots->spare =
        cs_grow(slots->spare, &slots->spare_capacity, slots->spare_count + 1, sizeof(slot));
    slots->spare[slots->spare_count++] = slot;
}

void sa_slots_clear(struct sa_slots *slots)
{
    for (uint32_t slot = 0; slot < slots->end; slot++)
        free(slots->items[slot]);
    free((void *)slots->items);
    free(slots->spare);
    *slots = (struct sa_slots){0};
}

void sa_numbers_add(struct sa_numbers *list, uint32_t item)
{
    *CS_APPEND(list->items, list->count, list->room) = item;
}

static int compare_numbers(const void *a, const void *b)
{
    return CS_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void sa_numbers_sort(struct sa_numbers *list)
{
    size_t count = 0;

    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_numbers);
    for (size_t i = 0; i < list->count; i++) {
        if (!count || list->items[i] != list->items[count - 1])
            list->items[count++] = list->items[i];
    }
    list->count = count;
}

void sa_numbers_clear(struct sa_numbers *list)
{
    free(list->items);
    *list = (struct sa_numbers){0};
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

void sa_index_clear(struct sa_index *index)
{
    cs_map_clear(&index->heads);
    free(index->links);
    *index = (struct sa_index){0};
}
