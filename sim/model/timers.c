#include "sim/model/timers.h"

#include "cs/alloc.h"

#include <stdlib.h>

struct sim_timer_entry {
    cs_time due;
    uint64_t serial;
    struct sim_timer *timer;
};

static bool sooner(const struct sim_timer_entry *a, const struct sim_timer_entry *b)
{
    return a->due != b->due ? a->due < b->due : a->serial < b->serial;
}

static void put(struct sim_timers *timers, size_t place, struct sim_timer_entry entry)
{
    timers->heap[place] = entry;
    entry.timer->place = (uint32_t)place;
}

/* Fills the hole at 'place' with 'entry', moving it up or down to where it belongs. */
static void settle(struct sim_timers *timers, size_t place, struct sim_timer_entry entry)
{
    const struct sim_timer_entry *heap = timers->heap;

    for (; place > 1 && sooner(&entry, &heap[place / 2]); place /= 2)
        put(timers, place, heap[place / 2]);
    for (size_t child = place * 2; child <= timers->count; place = child, child *= 2) {
        if (child < timers->count && sooner(&heap[child + 1], &heap[child]))
            child++;
        if (!sooner(&heap[child], &entry))
            break;
        put(timers, place, heap[child]);
    }
    put(timers, place, entry);
}

void sim_timers_set(struct sim_timers *timers, struct sim_timer *timer, cs_time due,
                    sim_timer_fn *fire)
{
    size_t place = timer->place ? timer->place : ++timers->count;

    timers->heap =
        cs_grow(timers->heap, &timers->capacity, timers->count + 1, sizeof(*timers->heap));
    timer->fire = fire;
    settle(timers, place, (struct sim_timer_entry){due, timers->serial++, timer});
}

void sim_timers_cancel(struct sim_timers *timers, struct sim_timer *timer)
{
    if (!timer->place)
        return;

    struct sim_timer_entry last = timers->heap[timers->count--];
    if (last.timer != timer)
        settle(timers, timer->place, last);
    timer->place = 0;
}

cs_time sim_timers_next_due(const struct sim_timers *timers)
{
    return timers->count ? timers->heap[1].due : CS_NEVER;
}

struct sim_timer *sim_timers_pop(struct sim_timers *timers)
{
    struct sim_timer *timer = timers->heap[1].timer;

    sim_timers_cancel(timers, timer);
    return timer;
}

void sim_timers_clear(struct sim_timers *timers)
{
    for (size_t place = 1; place <= timers->count; place++) {
        struct sim_timer *timer = timers->heap[place].timer;

        timer->place = 0;
        if (timer->heads_allocation)
            free(timer);
    }
    free(timers->heap);
    *timers = (struct sim_timers){0};
}
