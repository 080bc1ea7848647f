/* health/tally.h - turns the readings of one port's counters into totals, rates and recent counts.
 * Pure. */
#ifndef FM_HEALTH_TALLY_H
#define FM_HEALTH_TALLY_H

#include "cs/clock.h"
#include "fabric/counters.h"

#include <stdbool.h>

/* What is known of a port's counters. */
struct health_counts {
    cs_time read_at;
    unsigned offered; /* a FABRIC_COUNTER_BIT for each counter that the port has */
    /* What it held when it was first read, and all that it has counted since. They never fall. */
    uint64_t totals[FABRIC_COUNTERS];
    /* In the last 30 to 60 minutes, and since the link last came up. */
    uint32_t recent[FABRIC_COUNTERS];

    /* Between the last two readings. */
    bool has_rates;
    bool saturated; /* a counter stood at its top, so the true figures are higher */
    float sent_bytes_per_second;
    float received_bytes_per_second;
    float waits_per_second;

    uint8_t congested_readings; /* in a row */
    uint8_t link_quality;       /* 1 (bad) to 5 (excellent); 0 if the port does not say */
};

#endif
