/* sim/model/timers.h - the queue of everything that is going to happen, soonest first.
 * Timers that are due together fire in the order in which they were set. */
#ifndef FM_SIM_MODEL_TIMERS_H
#define FM_SIM_MODEL_TIMERS_H

#include "cs/clock.h"

#include <stdbool.h>
#include <stddef.h>

struct sim;
struct sim_timer;

typedef void sim_timer_fn(struct sim *sim, struct sim_timer *timer);

/* Lies inside whatever it times. Zeroed, it is idle. */
struct sim_timer {
    sim_timer_fn *fire;
    uint32_t place;        /* in the heap, counted from 1; 0 when idle */
    bool heads_allocation; /* free() it if the queue is cleared first */
};

#define SIM_OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct sim_timers {
    struct sim_timer_entry *heap;
    size_t count;
    size_t capacity;
    uint64_t serial;
};

/* Moves the timer if it is already set. */
void sim_timers_set(struct sim_timers *timers, struct sim_timer *timer, cs_time due,
                    sim_timer_fn *fire);
void sim_timers_cancel(struct sim_timers *timers, struct sim_timer *timer);
cs_time sim_timers_next_due(const struct sim_timers *timers);
/* Takes the soonest timer off a queue that is not empty. */
struct sim_timer *sim_timers_pop(struct sim_timers *timers);
void sim_timers_clear(struct sim_timers *timers);

#endif
