#include "sim/model/pma.h"

#include "cs/alloc.h"
#include "sim/model/link.h"
#include "sim/model/tables.h"
#include "sim/model/traps.h"

#include <string.h>
#include <strings.h>

enum {
    PMA_RESPONSE_TIME = 16,
    PACKET_BYTES = 2048,
    TICK_BYTES = 8, /* a tick of waiting lasts as long as these take */
    BITS_PER_BYTE = 8,
    WHOLE = 100,
};

static const struct {
    const char *name;
    uint16_t trap;
} known[SIM_COUNTERS] = {
    [SIM_SYMBOL_ERRORS] = {"SymbolErrorCounter", 0},
    [SIM_LINK_RECOVERIES] = {"LinkErrorRecoveryCounter", 0},
    [SIM_LINK_DOWNS] = {"LinkDownedCounter", 0},
    [SIM_RCV_ERRORS] = {"PortRcvErrors", 0},
    [SIM_REMOTE_ERRORS] = {"PortRcvRemotePhysicalErrors", 0},
    [SIM_RELAY_ERRORS] = {"PortRcvSwitchRelayErrors", 0},
    [SIM_XMIT_DISCARDS] = {"PortXmitDiscards", 0},
    [SIM_XMIT_CONSTRAINT_ERRORS] = {"PortXmitConstraintErrors", 0},
    [SIM_RCV_CONSTRAINT_ERRORS] = {"PortRcvConstraintErrors", 0},
    [SIM_INTEGRITY_ERRORS] = {"LocalLinkIntegrityErrors", UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP},
    [SIM_BUFFER_OVERRUNS] = {"ExcessiveBufferOverrunErrors", UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP},
    [SIM_VL15_DROPS] = {"VL15Dropped", 0},
    [SIM_XMIT_DATA] = {"PortXmitData", 0},
    [SIM_RCV_DATA] = {"PortRcvData", 0},
    [SIM_XMIT_PACKETS] = {"PortXmitPkts", 0},
    [SIM_RCV_PACKETS] = {"PortRcvPkts", 0},
    [SIM_XMIT_WAIT] = {"PortXmitWait", 0},
};

static struct sim_counters *stored(struct sim *sim, fabric_port_id port)
{
    return (void *)sim_table_at(&sim->ports[port].counters, 0, sizeof(struct sim_counters));
}

static void add(struct sim *sim, fabric_port_id port, enum sim_counter counter, uint64_t amount)
{
    stored(sim, port)->narrow[counter] += amount;
    stored(sim, port)->wide[counter] += amount;
}

static void count_traffic(struct sim *sim, fabric_port_id port)
{
    struct sim_traffic *traffic = &sim->ports[port].traffic;
    cs_time elapsed = sim->now - traffic->counted_until;
    unsigned unit = sim->family->data_unit;

    traffic->counted_until = sim->now;
    if (!(traffic->sending || traffic->waiting) || sim_state(sim, port) != FABRIC_ACTIVE)
        return;

    uint64_t capacity = sim_link_rate(sim, port) * elapsed / BITS_PER_BYTE;
    uint64_t bytes = capacity * traffic->sending / WHOLE;
    add(sim, port, SIM_XMIT_DATA, bytes / unit);
    add(sim, port, SIM_XMIT_PACKETS, bytes / PACKET_BYTES);
    add(sim, port, SIM_XMIT_WAIT, capacity * traffic->waiting / WHOLE / TICK_BYTES);
    add(sim, sim_peer(sim, port), SIM_RCV_DATA, bytes / unit);
    add(sim, sim_peer(sim, port), SIM_RCV_PACKETS, bytes / PACKET_BYTES);
}

struct sim_counters *sim_counters_of(struct sim *sim, fabric_port_id port)
{
    if (sim_peer(sim, port) != FABRIC_NONE) {
        count_traffic(sim, port);
        count_traffic(sim, sim_peer(sim, port));
    }
    return stored(sim, port);
}

bool sim_load(struct sim *sim, fabric_port_id port, unsigned sending, unsigned waiting)
{
    if (sim_peer(sim, port) == FABRIC_NONE || sending + waiting > WHOLE)
        return false;
    count_traffic(sim, port);
    sim->ports[port].traffic.sending = (uint8_t)sending;
    sim->ports[port].traffic.waiting = (uint8_t)waiting;
    return true;
}

bool sim_add_errors(struct sim *sim, fabric_port_id port, const char *counter, uint32_t amount)
{
    for (enum sim_counter id = 0; id < SIM_COUNTERS; id++) {
        if (strcasecmp(known[id].name, counter) != 0)
            continue;
        add(sim, port, id, amount);
        if (known[id].trap)
            sim_trap_raise(sim, port, known[id].trap);
        return true;
    }
    return false;
}

void sim_reset_counters(struct sim *sim, fabric_port_id port)
{
    *sim_counters_of(sim, port) = (struct sim_counters){0};
}

void sim_limit_pma(struct sim *sim, fabric_node_id node, enum sim_pma pma)
{
    sim->nodes[node].pma = pma;
}

void sim_pma_count_link_down(struct sim *sim, fabric_port_id port)
{
    count_traffic(sim, port);
    add(sim, port, SIM_LINK_DOWNS, 1);
}

void sim_put_counter(uint8_t *data, ib_field field, uint64_t value)
{
    ib_put(data, field, CS_MIN(value, ib_field_mask(field)));
}

void sim_pma_put_class_info(uint8_t *data, uint8_t version)
{
    memset(data, 0, IB_CLASS_PORT_INFO_SIZE);
    ib_put(data, IB_CLASS_BASE_VERSION, version);
    ib_put(data, IB_CLASS_VERSION, version);
    ib_put(data, IB_CLASS_RESP_TIME, PMA_RESPONSE_TIME);
}

void sim_pma_receive(struct sim *sim, struct sim_packet *packet)
{
    const struct sim_node *node = sim_node_of(sim, packet->at);

    if (node->mute)
        sim_packet_drop(sim, packet, SIM_DROP_MUTE);
    else if (node->pma == SIM_PMA_NONE || !sim->family->serve_pma)
        sim_packet_drop(sim, packet, SIM_DROP_NO_AGENT);
    else
        sim_packet_answer(sim, packet, sim->family->serve_pma(sim, packet),
                          sim->options.service_time);
}
