#include "route/core/heap.h"

#include "cs/alloc.h"

void route_heap_push(struct route_heap *heap, struct route_offer offer)
{
    size_t hole = heap->count++;

    if (heap->count > heap->room)
        heap->offers = cs_grow(heap->offers, &heap->room, heap->count, sizeof(offer));
    while (hole && offer.price < heap->offers[(hole - 1) / 2].price) {
        heap->offers[hole] = heap->offers[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap->offers[hole] = offer;
}

struct route_offer route_heap_pop(struct route_heap *heap)
{
    struct route_offer *offers = heap->offers;
    struct route_offer cheapest = offers[0];
    struct route_offer last = offers[--heap->count];
    size_t hole = 0;

    for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
        child += child + 1 < heap->count && offers[child + 1].price < offers[child].price;
        if (last.price <= offers[child].price)
            break;
        offers[hole] = offers[child];
        hole = child;
    }
    offers[hole] = last;
    return cheapest;
}
