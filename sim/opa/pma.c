#include "sim/opa/pma.h"

#include "cs/alloc.h"
#include "opa/wire.h"

#include <string.h>

enum {
    DATA = IB_MAD_HEADER_SIZE,
    ATTR_PORT_STATUS = 0x40,
    ATTR_CLEAR_PORT_STATUS = 0x41,
    CLASS_INFO_SIZE = 80,

    STATUS_PORT = IB_BYTES(0, 1),
    STATUS_VLS = IB_BYTES(4, 4),
    STATUS_COUNTERS_AT = 8,
    STATUS_QUALITY = IB_BITS(209, 5, 3),
    STATUS_SIZE = 216,
    STATUS_SIZE_PER_VL = 112,
    KNOWN_VLS = 0x80ff,

    CLEAR_PORT_MASK_SIZE = 32,
    CLEAR_SELECT = IB_BYTES(32, 4),
    CLEAR_SIZE = 40,
};

/* The bits of CounterSelectMask run down from the top, in the order of the counters. */
static const struct {
    enum sim_counter counter;
    ib_field field;
    unsigned select_bit;
} shown[] = {
    {SIM_XMIT_DATA, IB_BYTES(8, 8), 31},
    {SIM_RCV_DATA, IB_BYTES(16, 8), 30},
    {SIM_XMIT_PACKETS, IB_BYTES(24, 8), 29},
    {SIM_RCV_PACKETS, IB_BYTES(32, 8), 28},
    {SIM_XMIT_WAIT, IB_BYTES(56, 8), 25},
    {SIM_RCV_CONSTRAINT_ERRORS, IB_BYTES(128, 8), 16},
    {SIM_RELAY_ERRORS, IB_BYTES(136, 8), 15},
    {SIM_XMIT_DISCARDS, IB_BYTES(144, 8), 14},
    {SIM_XMIT_CONSTRAINT_ERRORS, IB_BYTES(152, 8), 13},
    {SIM_REMOTE_ERRORS, IB_BYTES(160, 8), 12},
    {SIM_INTEGRITY_ERRORS, IB_BYTES(168, 8), 11},
    {SIM_RCV_ERRORS, IB_BYTES(176, 8), 10},
    {SIM_BUFFER_OVERRUNS, IB_BYTES(184, 8), 9},
    {SIM_LINK_RECOVERIES, IB_BYTES(200, 4), 7},
    {SIM_LINK_DOWNS, IB_BYTES(204, 4), 6},
};

/* An HFI answers only for the port by which it was asked, which it also calls 0. */
static fabric_port_id port_meant(const struct sim *sim, const struct sim_packet *packet,
                                 unsigned number)
{
    const struct fabric_port *asked = fabric_port(sim->fabric, packet->at);

    if (sim_on_switch(sim, packet->at))
        return fabric_port_at(sim->fabric, asked->node, number);
    return number == 0 || number == asked->number ? packet->at : FABRIC_NONE;
}

static uint16_t serve_status(struct sim *sim, struct sim_packet *packet)
{
    uint8_t *data = packet->mad + DATA;
    fabric_port_id port = port_meant(sim, packet, (unsigned)ib_get(data, STATUS_PORT));
    uint64_t vls = ib_get(data, STATUS_VLS);
    size_t size = STATUS_SIZE + (size_t)__builtin_popcountll(vls) * STATUS_SIZE_PER_VL;

    if (port == FABRIC_NONE || (vls & ~(uint64_t)KNOWN_VLS))
        return UMAD_STATUS_INVALID_ATTR_VALUE;

    const struct sim_counters *counters = sim_counters_of(sim, port);
    memset(data + STATUS_COUNTERS_AT, 0, size - STATUS_COUNTERS_AT);
    ib_put(data, STATUS_PORT, fabric_port(sim->fabric, port)->number);
    for (size_t i = 0; i < CS_COUNT(shown); i++)
        sim_put_counter(data, shown[i].field, counters->wide[shown[i].counter]);
    if (sim_state(sim, port) != FABRIC_DOWN)
        ib_put(data, STATUS_QUALITY, SIM_BEST_QUALITY - sim->ports[port].cable.quality_lost);
    packet->length = DATA + size;
    return UMAD_STATUS_SUCCESS;
}

static uint16_t serve_clear(struct sim *sim, struct sim_packet *packet)
{
    const uint8_t *data = packet->mad + DATA;

    for (unsigned number = 0; number <= FABRIC_MAX_PORTS; number++) {
        if (!(data[CLEAR_PORT_MASK_SIZE - 1 - number / 8] >> number % 8 & 1))
            continue;

        fabric_port_id port = port_meant(sim, packet, number);
        if (port == FABRIC_NONE)
            return UMAD_STATUS_INVALID_ATTR_VALUE;
        for (size_t i = 0; i < CS_COUNT(shown); i++) {
            if (ib_get(data, CLEAR_SELECT) >> shown[i].select_bit & 1)
                sim_counters_of(sim, port)->wide[shown[i].counter] = 0;
        }
    }
    packet->length = DATA + CLEAR_SIZE;
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_opa_serve_pma(struct sim *sim, struct sim_packet *packet)
{
    uint64_t attribute = ib_get(packet->mad, IB_MAD_ATTRIBUTE);
    uint32_t modifier = (uint32_t)ib_get(packet->mad, IB_MAD_MODIFIER);
    bool is_get = sim_method(packet->mad) == UMAD_METHOD_GET;

    if (ib_get(packet->mad, IB_MAD_BASE_VERSION) != OPA_BASE_VERSION ||
        ib_get(packet->mad, IB_MAD_CLASS_VERSION) != OPA_CLASS_VERSION)
        return UMAD_STATUS_BAD_VERSION;
    if (attribute == UMAD_ATTR_CLASS_PORT_INFO && is_get) {
        sim_pma_put_class_info(packet->mad + DATA, OPA_CLASS_VERSION);
        packet->length = DATA + CLASS_INFO_SIZE;
        return UMAD_STATUS_SUCCESS;
    }
    if (attribute != (is_get ? ATTR_PORT_STATUS : ATTR_CLEAR_PORT_STATUS))
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (opa_modifier_get(modifier, OPA_MOD_COUNT) != 1)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    return is_get ? serve_status(sim, packet) : serve_clear(sim, packet);
}
