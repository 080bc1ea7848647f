#include "cs/clock.h"

#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (cs_time)now.tv_sec * CS_SECOND + (cs_time)now.tv_nsec / 1000;
}

cs_time cs_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t cs_calendar(void)
{
    return read_clock(CLOCK_REALTIME);
}
