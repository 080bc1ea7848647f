/* Omni-Path's port counters. They are all long enough never to need clearing. */
#include "opa/private.h"

enum {
    DATA = IB_MAD_HEADER_SIZE,
    FLIT_BYTES = 8,
    ATTR_PORT_STATUS = 0x40,
    REQUEST_SIZE = DATA + 80, /* holds either attribute's request */

    STATUS_PORT = IB_BYTES(0, 1),
    STATUS_QUALITY = IB_BITS(209, 5, 3),
    STATUS_SIZE = 210, /* up to the last field that is read */
};

/* LocalLinkIntegrityErrors is left out: here it counts replays, which a sound link has too. The
 * link's quality stands for it. */
static const ib_field fields[FABRIC_COUNTERS] = {
    [FABRIC_SENT_BYTES] = IB_BYTES(8, 8),        [FABRIC_RECEIVED_BYTES] = IB_BYTES(16, 8),
    [FABRIC_SENT_PACKETS] = IB_BYTES(24, 8),     [FABRIC_RECEIVED_PACKETS] = IB_BYTES(32, 8),
    [FABRIC_SEND_WAITS] = IB_BYTES(56, 8),       [FABRIC_PKEY_ERRORS] = IB_BYTES(128, 8),
    [FABRIC_DISCARDS] = IB_BYTES(144, 8),        [FABRIC_RECEIVE_ERRORS] = IB_BYTES(176, 8),
    [FABRIC_BUFFER_OVERRUNS] = IB_BYTES(184, 8), [FABRIC_LINK_RECOVERIES] = IB_BYTES(200, 4),
    [FABRIC_LINK_DOWNS] = IB_BYTES(204, 4),
};

static size_t frame(uint8_t *mad, const struct ib_pma_query *query, uint32_t tid)
{
    bool is_status = query->question != IB_PMA_CLASS_PORT_INFO;

    ib_mad_start(mad, REQUEST_SIZE, OPA_BASE_VERSION, UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET,
                 is_status ? ATTR_PORT_STATUS : UMAD_ATTR_CLASS_PORT_INFO, tid);
    if (!is_status)
        return REQUEST_SIZE;
    ib_put(mad, IB_MAD_MODIFIER, opa_modifier(OPA_MOD_COUNT, 1));
    ib_put(mad + DATA, STATUS_PORT, query->port);
    return REQUEST_SIZE;
}

static unsigned read_capabilities(const struct ib_mad *reply)
{
    (void)reply;
    return IB_PMA_WIDE;
}

static bool read_counters(const struct ib_mad *reply, const struct ib_pma_query *query,
                          struct fabric_reading *reading)
{
    const uint8_t *data = reply->data + DATA;

    if (reply->length < DATA + STATUS_SIZE || ib_get(data, STATUS_PORT) != query->port)
        return false;
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (fields[counter])
            ib_pma_take_wide(reading, counter, ib_get(data, fields[counter]), FLIT_BYTES);
    }
    reading->link_quality = (uint8_t)ib_get(data, STATUS_QUALITY);
    return true;
}

const struct ib_pma opa_pma = {
    .frame = frame,
    .read_capabilities = read_capabilities,
    .read_counters = read_counters,
};
