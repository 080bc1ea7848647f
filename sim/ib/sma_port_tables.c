/* The tables that belong to a port: P_Keys, SL-to-VL maps, VL arbitration and alias GUIDs. */
#include "cs/alloc.h"
#include "ib/vendor_wire.h"
#include "sim/ib/ib.h"
#include "sim/ib/lanes.h"
#include "sim/model/client.h"
#include "sim/model/tables.h"

#include <string.h>

enum {
    LOW_BYTE = 0xff,
    LOW_HALF = 0xffff,
    ALL_OUTPUTS = 1 << 16,
    ALL_INPUTS = 1 << 17,
    ARBITRATION_BLOCKS = 4, /* two of the low table, then two of the high */
    ARBITRATION_BLOCK = 32,
    ARBITRATION_ENTRY_SIZE = 2,
    FACTORY_WEIGHT = 32,
    GUID_BLOCK = 8,
};

/* A host ignores the port number in these attributes' modifiers. */
static fabric_port_id table_port(const struct sim_smp *smp, unsigned number)
{
    return sim_sma_port(smp, sim_on_switch(smp->sim, smp->end_port) ? number : 0);
}

/* Whether a Set holds anything past the first 'used' bytes, which would be lost. */
static bool overflows(const struct sim_smp *smp, size_t used)
{
    for (size_t i = used; smp->set && i < IB_SMP_DATA_SIZE; i++) {
        if (smp->data[i])
            return true;
    }
    return false;
}

/* The switch inside IBM's adapters announces one that it does not have. */
static bool lacks_table(const struct sim_smp *smp, fabric_port_id port)
{
    return fabric_node(smp->sim->fabric, smp->node)->info.vendor_id == IB_VENDOR_IBM &&
           sim_is_external(smp->sim, port);
}

uint16_t sim_ib_pkeys(struct sim_smp *smp)
{
    fabric_port_id port = table_port(smp, smp->modifier >> 16);
    size_t first = (size_t)(smp->modifier & LOW_HALF) * IB_PKEY_BLOCK;

    if (port == FABRIC_NONE || first >= sim_pkey_capacity(smp->sim, port) || lacks_table(smp, port))
        return sim_sma_beyond_capacity(smp);

    size_t count = CS_MIN(sim_pkey_capacity(smp->sim, port) - first, IB_PKEY_BLOCK);
    if (smp->set && smp->sim->nodes[smp->node].is_qib)
        sim_qib_admit_pkeys(smp->sim, port, smp->data);
    else if (overflows(smp, count * sizeof(uint16_t)))
        return sim_sma_beyond_capacity(smp);
    sim_exchange_pkeys(smp->sim, port, first, count, smp->data, smp->set);
    return UMAD_STATUS_SUCCESS;
}

static void store_switch_sl2vl(const struct sim_smp *smp, unsigned in, fabric_port_id out)
{
    const struct fabric_node *node = fabric_node(smp->sim->fabric, smp->node);

    for (unsigned output = 0; output <= node->info.port_count; output++) {
        if (node->first_port + output != out && !(smp->modifier & ALL_OUTPUTS))
            continue;
        for (unsigned input = 0; input <= node->info.port_count; input++) {
            if (input == in || (smp->modifier & ALL_INPUTS))
                sim_sl2vl_write(smp->sim, node->first_port + output, input, smp->data);
        }
    }
}

uint16_t sim_ib_sl2vl(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    bool on_switch = sim_on_switch(sim, smp->end_port);
    unsigned in = on_switch ? smp->modifier >> 8 & LOW_BYTE : 0;
    fabric_port_id out = table_port(smp, smp->modifier & LOW_BYTE);
    bool optimized = on_switch && (smp->modifier & (ALL_INPUTS | ALL_OUTPUTS));

    if (!sim_is_capable(sim, smp->end_port, IB_CAP_SL_MAPPING) ||
        (optimized && !ib_get(sim->nodes[smp->node].switch_info, IB_SWITCH_OPTIMIZED_SL2VL)))
        return sim_sma_unsupported(smp);
    if (out == FABRIC_NONE || sim_sma_port(smp, in) == FABRIC_NONE ||
        (smp->set && sim_is_base_port0(sim, out) && !(smp->modifier & ALL_OUTPUTS)))
        return sim_sma_beyond_capacity(smp);
    if (smp->set && on_switch)
        store_switch_sl2vl(smp, in, out);
    else if (smp->set)
        sim_sl2vl_write(sim, out, 0, smp->data);
    sim_sl2vl_read(sim, out, in, smp->data);
    return UMAD_STATUS_SUCCESS;
}

/* From the factory, each lane has the same weight in the low table. */
uint8_t *sim_vl_arbitration(struct sim *sim, fabric_port_id port)
{
    struct sim_table *table = &sim->ports[port].vl_arbitration;
    bool fresh = !table->bytes;
    uint8_t *entries = sim_table_at(table, 0, (size_t)ARBITRATION_BLOCKS * IB_SMP_DATA_SIZE);

    for (size_t vl = 0; fresh && vl < sim_lane_count(sim_get(sim, port, IB_PORT_VL_CAP)); vl++) {
        entries[vl * ARBITRATION_ENTRY_SIZE] = (uint8_t)vl;
        entries[vl * ARBITRATION_ENTRY_SIZE + 1] = FACTORY_WEIGHT;
    }
    return entries;
}

uint16_t sim_ib_vl_arbitration(struct sim_smp *smp)
{
    fabric_port_id port = table_port(smp, smp->modifier & LOW_HALF);
    unsigned block = (smp->modifier >> 16) - 1;

    if (port == FABRIC_NONE || block >= ARBITRATION_BLOCKS)
        return sim_sma_beyond_capacity(smp);
    if (sim_lane_count(sim_get(smp->sim, port, IB_PORT_VL_CAP)) == 1)
        return sim_sma_unsupported(smp);

    ib_field cap =
        block < ARBITRATION_BLOCKS / 2 ? IB_PORT_VL_ARB_LOW_CAP : IB_PORT_VL_ARB_HIGH_CAP;
    size_t capacity = sim_get(smp->sim, port, cap);
    size_t first = (size_t)(block % 2) * ARBITRATION_BLOCK;
    if (first >= capacity)
        return sim_sma_beyond_capacity(smp);

    size_t size = CS_MIN(capacity - first, ARBITRATION_BLOCK) * ARBITRATION_ENTRY_SIZE;
    uint8_t *entries = sim_vl_arbitration(smp->sim, port) + (size_t)block * IB_SMP_DATA_SIZE;
    if (smp->set)
        memcpy(entries, smp->data, size);
    memset(smp->data, 0, IB_SMP_DATA_SIZE);
    memcpy(smp->data, entries, size);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sim_ib_guids(struct sim_smp *smp)
{
    struct sim *sim = smp->sim;
    size_t capacity = sim_get(sim, smp->end_port, IB_PORT_GUID_CAP);
    size_t first = (size_t)smp->modifier * GUID_BLOCK;

    if (first >= capacity)
        return sim_sma_beyond_capacity(smp);

    size_t size = CS_MIN(capacity - first, GUID_BLOCK) * SIM_GUID_SIZE;
    if (overflows(smp, size))
        return sim_sma_beyond_capacity(smp);

    uint8_t *guids =
        sim_table_at(&sim->ports[smp->end_port].alias_guids, first * SIM_GUID_SIZE, size);
    if (smp->set) {
        memcpy(guids, smp->data, size);
        sim_clients_notify(sim, smp->end_port, SIM_GID_CHANGE);
    }
    if (first == 0)
        ib_put(guids, IB_BYTES(0, SIM_GUID_SIZE), fabric_port(sim->fabric, smp->end_port)->guid);
    memcpy(smp->data, guids, size);
    return UMAD_STATUS_SUCCESS;
}
