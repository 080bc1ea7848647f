#include "fabric/counters.h"

const char *fabric_counter_name(enum fabric_counter counter)
{
    static const char *const names[FABRIC_COUNTERS] = {
        [FABRIC_SENT_BYTES] = "sent_bytes",
        [FABRIC_RECEIVED_BYTES] = "received_bytes",
        [FABRIC_SENT_PACKETS] = "sent_packets",
        [FABRIC_RECEIVED_PACKETS] = "received_packets",
        [FABRIC_SEND_WAITS] = "send_waits",
        [FABRIC_DISCARDS] = "discards",
        [FABRIC_LINK_DOWNS] = "link_downs",
        [FABRIC_PKEY_ERRORS] = "pkey_errors",
        [FABRIC_SYMBOL_ERRORS] = "symbol_errors",
        [FABRIC_RECEIVE_ERRORS] = "receive_errors",
        [FABRIC_LINK_RECOVERIES] = "link_recoveries",
        [FABRIC_INTEGRITY_ERRORS] = "integrity_errors",
        [FABRIC_BUFFER_OVERRUNS] = "buffer_overruns",
    };

    return names[counter];
}
