/* How InfiniBand's performance agents are asked for port counters. */
#include "ib/family.h"

enum {
    DATA = 64,
    WORD_BYTES = 4,
    ATTR_PORT_COUNTERS = 0x12,
    ATTR_PORT_COUNTERS_EXTENDED = 0x1d,

    CAP_EXTENDED = 1 << 9,
    CAP_EXTENDED_WITHOUT_IETF = 1 << 10,
    CAP_XMIT_WAIT = 1 << 12,
    CAP2_ALL_EXTENDED = 1 << 1,

    PORT_SELECT = IB_BYTES(1, 1),
    COUNTER_SELECT = IB_BYTES(2, 2),
    COUNTER_SELECT2 = IB_BYTES(18, 1),
    SELECT_BITS = 16, /* higher ones are in CounterSelect2 */
    WIDE_ERRORS_AT = 72,
};

static const struct {
    ib_field narrow;
    uint8_t select_bit;
    uint8_t wide_at;
} layout[FABRIC_COUNTERS] = {
    [FABRIC_SENT_BYTES] = {IB_BYTES(24, 4), 12, 8},
    [FABRIC_RECEIVED_BYTES] = {IB_BYTES(28, 4), 13, 16},
    [FABRIC_SENT_PACKETS] = {IB_BYTES(32, 4), 14, 24},
    [FABRIC_RECEIVED_PACKETS] = {IB_BYTES(36, 4), 15, 32},
    [FABRIC_SEND_WAITS] = {IB_BYTES(40, 4), 16, 168},
    [FABRIC_DISCARDS] = {IB_BYTES(14, 2), 6, 120},
    [FABRIC_LINK_DOWNS] = {IB_BYTES(7, 1), 2, 88},
    [FABRIC_PKEY_ERRORS] = {IB_BYTES(17, 1), 8, 136},
    [FABRIC_SYMBOL_ERRORS] = {IB_BYTES(4, 2), 0, 72},
    [FABRIC_RECEIVE_ERRORS] = {IB_BYTES(8, 2), 3, 96},
    [FABRIC_LINK_RECOVERIES] = {IB_BYTES(6, 1), 1, 80},
    [FABRIC_INTEGRITY_ERRORS] = {IB_BITS(19, 0, 4), 9, 144},
    [FABRIC_BUFFER_OVERRUNS] = {IB_BITS(19, 4, 4), 10, 152},
};

static void select_for_clearing(uint8_t *mad, unsigned counters)
{
    uint32_t selected = 0;

    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (counters & FABRIC_COUNTER_BIT(counter))
            selected |= 1U << layout[counter].select_bit;
    }
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_SET);
    ib_put(mad + DATA, COUNTER_SELECT, selected);
    ib_put(mad + DATA, COUNTER_SELECT2, selected >> SELECT_BITS);
}

static size_t frame(uint8_t *mad, const struct ib_pma_query *query, uint32_t tid)
{
    static const uint16_t attributes[] = {
        [IB_PMA_CLASS_PORT_INFO] = UMAD_ATTR_CLASS_PORT_INFO,
        [IB_PMA_READ_NARROW] = ATTR_PORT_COUNTERS,
        [IB_PMA_READ_WIDE] = ATTR_PORT_COUNTERS_EXTENDED,
        [IB_PMA_CLEAR_NARROW] = ATTR_PORT_COUNTERS,
    };

    ib_mad_start(mad, IB_MAD_SIZE, UMAD_BASE_VERSION, UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET,
                 attributes[query->question], tid);
    if (query->question != IB_PMA_CLASS_PORT_INFO)
        ib_put(mad + DATA, PORT_SELECT, query->port);
    if (query->question == IB_PMA_CLEAR_NARROW)
        select_for_clearing(mad, query->counters);
    return IB_MAD_SIZE;
}

static unsigned read_capabilities(const struct ib_mad *reply)
{
    uint64_t mask = ib_get(reply->data + DATA, IB_CLASS_CAPABILITIES);
    uint64_t mask2 = ib_get(reply->data + DATA, IB_CLASS_CAPABILITIES2);
    unsigned waits = mask & CAP_XMIT_WAIT ? IB_PMA_WAITS : 0;

    if (!(mask & (CAP_EXTENDED | CAP_EXTENDED_WITHOUT_IETF)))
        return waits | IB_PMA_NARROW;
    return waits | IB_PMA_WIDE | (mask2 & CAP2_ALL_EXTENDED ? 0 : IB_PMA_NARROW);
}

static uint64_t scaled(enum fabric_counter counter, uint64_t value, unsigned unit)
{
    return counter == FABRIC_SENT_BYTES || counter == FABRIC_RECEIVED_BYTES ? value * unit : value;
}

void ib_pma_take_wide(struct fabric_reading *reading, enum fabric_counter counter, uint64_t value,
                      unsigned unit)
{
    unsigned bit = FABRIC_COUNTER_BIT(counter);

    /* No port counts that far, so it stands for a counter that is not there. */
    if (value == UINT64_MAX)
        return;
    reading->values[counter] = scaled(counter, value, unit);
    reading->offered |= bit;
    reading->wide |= bit;
    reading->full &= ~bit;
    reading->nearly_full &= ~bit;
}

static void take_narrow(struct fabric_reading *reading, enum fabric_counter counter,
                        const uint8_t *data)
{
    uint64_t value = ib_get(data, layout[counter].narrow);
    uint64_t top = ib_field_mask(layout[counter].narrow);
    unsigned bit = FABRIC_COUNTER_BIT(counter);

    reading->values[counter] = scaled(counter, value, WORD_BYTES);
    reading->offered |= bit;
    reading->full |= value == top ? bit : 0;
    reading->nearly_full |= value > top - top / 4 ? bit : 0;
}

static bool read_counters(const struct ib_mad *reply, const struct ib_pma_query *query,
                          struct fabric_reading *reading)
{
    const uint8_t *data = reply->data + DATA;

    if (reply->length < IB_MAD_SIZE || ib_get(data, PORT_SELECT) != query->port)
        return false;
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        unsigned at = layout[counter].wide_at;

        if (query->question == IB_PMA_READ_WIDE) {
            if (at < WIDE_ERRORS_AT || !(query->abilities & IB_PMA_NARROW))
                ib_pma_take_wide(reading, counter, ib_get(data, IB_BYTES(at, 8)), WORD_BYTES);
        } else if (counter != FABRIC_SEND_WAITS || (query->abilities & IB_PMA_WAITS)) {
            take_narrow(reading, counter, data);
        }
    }
    return true;
}

const struct ib_pma ib_infiniband_pma = {
    .frame = frame,
    .read_capabilities = read_capabilities,
    .read_counters = read_counters,
};
