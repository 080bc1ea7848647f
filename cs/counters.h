/* cs/counters.h - named event counters, cheap enough to stay on. Safe from any thread. */
#ifndef FM_CS_COUNTERS_H
#define FM_CS_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

typedef _Atomic uint64_t cs_counter;
struct cs_counters;

struct cs_counters *cs_counters_create(void);
void cs_counters_destroy(struct cs_counters *counters);

/* The counter of that name, made on first use. It lives as long as 'counters'. */
cs_counter *cs_counters_get(struct cs_counters *counters, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Visits every counter in name order. */
void cs_counters_each(struct cs_counters *counters,
                      void (*visit)(void *context, const char *name, uint64_t value),
                      void *context);

static inline void cs_count(cs_counter *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

#endif
