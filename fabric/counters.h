/* fabric/counters.h - what ports count, in terms that both fabric families share. */
#ifndef FM_FABRIC_COUNTERS_H
#define FM_FABRIC_COUNTERS_H

#include <stdint.h>

enum fabric_counter {
    FABRIC_SENT_BYTES,
    FABRIC_RECEIVED_BYTES,
    FABRIC_SENT_PACKETS,
    FABRIC_RECEIVED_PACKETS,
    FABRIC_SEND_WAITS, /* ticks in which it had data but no credit; their length is the device's */
    FABRIC_DISCARDS,
    FABRIC_LINK_DOWNS,
    FABRIC_PKEY_ERRORS,

    /* These tell of the cable. */
    FABRIC_SYMBOL_ERRORS,
    FABRIC_RECEIVE_ERRORS,
    FABRIC_LINK_RECOVERIES,
    FABRIC_INTEGRITY_ERRORS,
    FABRIC_BUFFER_OVERRUNS,
    FABRIC_COUNTERS,
};

#define FABRIC_COUNTER_BIT(counter) (1U << (counter))

/* What a port's counters held at one time. The four masks have a bit for each counter. */
struct fabric_reading {
    uint64_t values[FABRIC_COUNTERS];
    unsigned offered;
    unsigned wide;
    unsigned full; /* a short counter stops at its top */
    unsigned nearly_full;
    uint8_t link_quality; /* 1 (bad) to 5 (excellent); 0 if the port does not say */
};

/* As JSON keys and metric names have it: "symbol_errors". */
const char *fabric_counter_name(enum fabric_counter counter);

#endif
