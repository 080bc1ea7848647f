#include "sim/model/pma.h"

#include "cs/alloc.h"
#include "sim/model/tables.h"
#include "sim/model/traps.h"

#include <string.h>
#include <strings.h>

enum {
    PMA_CLASS_VERSION = 1,
    PMA_DATA = 64,
    PMA_RESPONSE_TIME = 16,
    ATTR_PORT_COUNTERS = 0x12,
    PORT_COUNTERS_SIZE = 44,
    PORT_SELECT = IB_BYTES(1, 1),
    COUNTER_SELECT = IB_BYTES(2, 2),
    FIRST_COUNTER_BYTE = 4,
};

/* In the order of their bits in CounterSelect. */
static const struct counter {
    const char *name;
    ib_field field;
    uint16_t trap;
} counters[] = {
    {"SymbolErrorCounter", IB_BYTES(4, 2), 0},
    {"LinkErrorRecoveryCounter", IB_BYTES(6, 1), 0},
    {"LinkDownedCounter", IB_BYTES(7, 1), 0},
    {"PortRcvErrors", IB_BYTES(8, 2), 0},
    {"PortRcvRemotePhysicalErrors", IB_BYTES(10, 2), 0},
    {"PortRcvSwitchRelayErrors", IB_BYTES(12, 2), 0},
    {"PortXmitDiscards", IB_BYTES(14, 2), 0},
    {"PortXmitConstraintErrors", IB_BYTES(16, 1), 0},
    {"PortRcvConstraintErrors", IB_BYTES(17, 1), 0},
    {"LocalLinkIntegrityErrors", IB_BITS(19, 0, 4), UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP},
    {"ExcessiveBufferOverrunErrors", IB_BITS(19, 4, 4), UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP},
    {"VL15Dropped", IB_BYTES(22, 2), 0},
};

static uint8_t *counters_of(struct sim *sim, fabric_port_id port)
{
    return sim_table_at(&sim->ports[port].counters, 0, PORT_COUNTERS_SIZE);
}

bool sim_add_errors(struct sim *sim, fabric_port_id port, const char *counter, uint32_t amount)
{
    for (const struct counter *known = counters; known < counters + CS_COUNT(counters); known++) {
        if (strcasecmp(known->name, counter) != 0)
            continue;

        /* Counters stop at their largest value. */
        uint8_t *values = counters_of(sim, port);
        uint64_t sum = ib_get(values, known->field) + amount;
        ib_put(values, known->field, CS_MIN(sum, ib_field_mask(known->field)));
        if (known->trap)
            sim_trap_raise(sim, port, known->trap);
        return true;
    }
    return false;
}

void sim_pma_count_link_down(struct sim *sim, fabric_port_id port)
{
    sim_add_errors(sim, port, "LinkDownedCounter", 1);
}

static uint16_t port_counters(struct sim *sim, const struct sim_packet *packet, uint8_t *data)
{
    const struct fabric *fabric = sim->fabric;
    unsigned number = (unsigned)ib_get(data, PORT_SELECT);
    fabric_port_id port = fabric_port_at(fabric, fabric->ports[packet->at].node, number);

    if (port == FABRIC_NONE || (number == 0 && !sim_on_switch(sim, port)))
        return UMAD_STATUS_INVALID_ATTR_VALUE;

    uint8_t *values = counters_of(sim, port);
    for (size_t i = 0; i < CS_COUNT(counters); i++) {
        if (sim_method(packet->mad) == UMAD_METHOD_SET && (ib_get(data, COUNTER_SELECT) >> i & 1))
            ib_put(values, counters[i].field, 0);
    }
    memcpy(data + FIRST_COUNTER_BYTE, values + FIRST_COUNTER_BYTE,
           PORT_COUNTERS_SIZE - FIRST_COUNTER_BYTE);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t class_port_info(uint8_t *data)
{
    memset(data, 0, IB_CLASS_PORT_INFO_SIZE);
    ib_put(data, IB_CLASS_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(data, IB_CLASS_VERSION, PMA_CLASS_VERSION);
    ib_put(data, IB_CLASS_RESP_TIME, PMA_RESPONSE_TIME);
    return UMAD_STATUS_SUCCESS;
}

void sim_pma_receive(struct sim *sim, struct sim_packet *packet)
{
    uint64_t attribute = ib_get(packet->mad, IB_MAD_ATTRIBUTE);
    uint16_t status = UMAD_STATUS_ATTR_NOT_SUPPORTED;

    if (ib_get(packet->mad, IB_MAD_CLASS_VERSION) != PMA_CLASS_VERSION)
        status = UMAD_STATUS_BAD_VERSION;
    else if (attribute == UMAD_ATTR_CLASS_PORT_INFO)
        status = class_port_info(packet->mad + PMA_DATA);
    else if (attribute == ATTR_PORT_COUNTERS)
        status = port_counters(sim, packet, packet->mad + PMA_DATA);
    sim_packet_answer(sim, packet, status, sim->options.service_time);
}
