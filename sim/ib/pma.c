/* InfiniBand's performance agent: PortCounters and PortCountersExtended. */
#include "sim/model/pma.h"

#include "sim/ib/ib.h"

#include <string.h>

enum {
    VERSION = 1,
    DATA = 64,
    ATTR_PORT_COUNTERS = 0x12,
    ATTR_PORT_COUNTERS_EXTENDED = 0x1d,

    CAP_EXTENDED_WITHOUT_IETF = 1 << 10,
    CAP_XMIT_WAIT = 1 << 12,
    CAP2_ALL_EXTENDED = 1 << 1,

    PORT_SELECT = IB_BYTES(1, 1),
    SELECT = IB_BYTES(2, 2),
    SELECT2 = IB_BYTES(18, 1),
    WIDE_SELECT2 = IB_BYTES(4, 4),
    WIDE_DATA_AT = 8,
    WIDE_ERRORS_AT = 72,
    WIDE_SIZE = 8,
};

static const ib_field narrow_fields[SIM_COUNTERS] = {
    [SIM_SYMBOL_ERRORS] = IB_BYTES(4, 2),
    [SIM_LINK_RECOVERIES] = IB_BYTES(6, 1),
    [SIM_LINK_DOWNS] = IB_BYTES(7, 1),
    [SIM_RCV_ERRORS] = IB_BYTES(8, 2),
    [SIM_REMOTE_ERRORS] = IB_BYTES(10, 2),
    [SIM_RELAY_ERRORS] = IB_BYTES(12, 2),
    [SIM_XMIT_DISCARDS] = IB_BYTES(14, 2),
    [SIM_XMIT_CONSTRAINT_ERRORS] = IB_BYTES(16, 1),
    [SIM_RCV_CONSTRAINT_ERRORS] = IB_BYTES(17, 1),
    [SIM_INTEGRITY_ERRORS] = IB_BITS(19, 0, 4),
    [SIM_BUFFER_OVERRUNS] = IB_BITS(19, 4, 4),
    [SIM_VL15_DROPS] = IB_BYTES(22, 2),
    [SIM_XMIT_DATA] = IB_BYTES(24, 4),
    [SIM_RCV_DATA] = IB_BYTES(28, 4),
    [SIM_XMIT_PACKETS] = IB_BYTES(32, 4),
    [SIM_RCV_PACKETS] = IB_BYTES(36, 4),
    [SIM_XMIT_WAIT] = IB_BYTES(40, 4),
};

static void serve_narrow(struct sim_counters *counters, uint8_t *data, bool clears)
{
    uint64_t selected = ib_get(data, SELECT) | ib_get(data, SELECT2) << SIM_XMIT_WAIT;

    for (enum sim_counter id = 0; id < SIM_COUNTERS; id++) {
        if (clears && (selected >> id & 1))
            counters->narrow[id] = 0;
        sim_put_counter(data, narrow_fields[id], counters->narrow[id]);
    }
}

/* A run of 64-bit counters, each with the next bit of 'selected'. */
static void serve_run(uint64_t *values, unsigned count, uint8_t *data, uint64_t selected)
{
    for (unsigned i = 0; i < count; i++) {
        if (selected >> i & 1)
            values[i] = 0;
        ib_put(data, IB_BYTES(i * WIDE_SIZE, WIDE_SIZE), values[i]);
    }
}

static void serve_wide(struct sim_counters *counters, uint8_t *data, bool clears, bool has_errors)
{
    uint64_t selected = clears ? ib_get(data, SELECT) : 0;
    uint64_t selected2 = clears ? ib_get(data, WIDE_SELECT2) : 0;

    memset(data + WIDE_DATA_AT, 0, IB_MAD_SIZE - DATA - WIDE_DATA_AT);
    serve_run(&counters->wide[SIM_XMIT_DATA], SIM_XMIT_WAIT - SIM_XMIT_DATA, data + WIDE_DATA_AT,
              selected);
    if (!has_errors)
        return;
    serve_run(counters->wide, SIM_XMIT_DATA, data + WIDE_ERRORS_AT, selected2);
    serve_run(&counters->wide[SIM_XMIT_WAIT], 1,
              data + WIDE_ERRORS_AT + (size_t)SIM_XMIT_DATA * WIDE_SIZE,
              selected2 >> SIM_XMIT_DATA);
}

static void serve_class_info(uint8_t *data, enum sim_pma pma)
{
    sim_pma_put_class_info(data, VERSION);
    ib_put(data, IB_CLASS_CAPABILITIES,
           CAP_XMIT_WAIT | (pma == SIM_PMA_NARROW ? 0 : CAP_EXTENDED_WITHOUT_IETF));
    ib_put(data, IB_CLASS_CAPABILITIES2, pma == SIM_PMA_WIDE ? CAP2_ALL_EXTENDED : 0);
}

uint16_t sim_ib_serve_pma(struct sim *sim, struct sim_packet *packet)
{
    enum sim_pma pma = sim_node_of(sim, packet->at)->pma;
    uint64_t attribute = ib_get(packet->mad, IB_MAD_ATTRIBUTE);
    bool clears = sim_method(packet->mad) == UMAD_METHOD_SET;
    uint8_t *data = packet->mad + DATA;

    if (ib_get(packet->mad, IB_MAD_CLASS_VERSION) != VERSION)
        return UMAD_STATUS_BAD_VERSION;
    if (attribute == UMAD_ATTR_CLASS_PORT_INFO) {
        serve_class_info(data, pma);
        return UMAD_STATUS_SUCCESS;
    }
    if (attribute != ATTR_PORT_COUNTERS &&
        (attribute != ATTR_PORT_COUNTERS_EXTENDED || pma == SIM_PMA_NARROW))
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;

    unsigned number = (unsigned)ib_get(data, PORT_SELECT);
    fabric_port_id port =
        fabric_port_at(sim->fabric, fabric_port(sim->fabric, packet->at)->node, number);
    if (port == FABRIC_NONE || (number == 0 && !sim_on_switch(sim, port)))
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    if (attribute == ATTR_PORT_COUNTERS)
        serve_narrow(sim_counters_of(sim, port), data, clears);
    else
        serve_wide(sim_counters_of(sim, port), data, clears, pma == SIM_PMA_WIDE);
    return UMAD_STATUS_SUCCESS;
}
