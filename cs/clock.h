/* cs/clock.h - monotonic time in microseconds.
 * Only code that drives a thread reads the clock; state machines are told the time. */
#ifndef FM_CS_CLOCK_H
#define FM_CS_CLOCK_H

#include <stdint.h>

typedef uint64_t cs_time;

#define CS_MS UINT64_C(1000)
#define CS_SECOND (1000 * CS_MS)
#define CS_NEVER UINT64_MAX

cs_time cs_now(void);

/* Microseconds since 1970. It may jump. */
uint64_t cs_calendar(void);

static inline cs_time cs_earlier(cs_time a, cs_time b)
{
    return a < b ? a : b;
}

#endif
