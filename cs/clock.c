#include "cs/clock.h"

#include <time.h>

cs_time cs_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (cs_time)now.tv_sec * CS_SECOND + (cs_time)now.tv_nsec / 1000;
}
