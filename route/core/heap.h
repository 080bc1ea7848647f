/* route/core/heap.h - switches by price, the cheapest first. One may be in it several times. */
#ifndef FM_ROUTE_CORE_HEAP_H
#define FM_ROUTE_CORE_HEAP_H

#include <stddef.h>
#include <stdint.h>

struct route_offer {
    float price;
    uint32_t at;
};

/* Starts zeroed; free 'offers' at the end. */
struct route_heap {
    struct route_offer *offers;
    size_t count;
    size_t room;
};

void route_heap_push(struct route_heap *heap, struct route_offer offer);
/* The heap must not be empty. */
struct route_offer route_heap_pop(struct route_heap *heap);

#endif
